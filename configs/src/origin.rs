//! Where a value was set.

use std::sync::Arc;

use crate::Location;
use crate::source::Source;

/// Ends the comment of a value that `import` wrote, and no user did.
pub(crate) const IMPORTED: &str = "(imported)";
/// Ends the comment of a preset's fitted value in a saved config, with that value and `)`. A new fit changes the
/// preset's value and not its comment, so only this can tell whether the user has changed the copy.
pub(crate) const SAVED_AS: &str = " (saved as ";

#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: Source,
    /// Counted from 1. None for an argument.
    pub line_and_column: Option<(usize, usize)>,
    /// That line, for errors to show.
    pub line: Option<Arc<str>>,
    /// The trailing comment, which in a preset says where the number comes from.
    pub comment: Option<Arc<str>>,
}

impl Origin {
    pub fn argument(text: String) -> Self {
        Self { source: Source::Argument(text), line_and_column: None, line: None, comment: None }
    }

    /// The place at byte `offset` of `text`.
    pub fn within(source: &Source, text: &str, offset: usize) -> Self {
        Self::among(source, text, &line_starts(text), offset)
    }

    /// The same, for a text whose [`line_starts`] are known.
    pub fn among(source: &Source, text: &str, starts: &[usize], offset: usize) -> Self {
        let line = starts.partition_point(|&start| start <= offset);
        let column = text.get(starts[line - 1]..offset).map_or(0, |before| before.chars().count()) + 1;
        let shown = Location::shown(&text[starts[line - 1]..starts.get(line).copied().unwrap_or(text.len())]);
        Self {
            source: source.clone(),
            line_and_column: Some((line, column)),
            line: shown.map(Arc::from),
            comment: None,
        }
    }

    /// The comment, and apart from it the value that it [was saved as](SAVED_AS), in TOML.
    pub fn reason_and_saved_value(&self) -> (Option<&str>, Option<&str>) {
        let comment = self.comment.as_deref();
        match comment.and_then(|comment| comment.strip_suffix(')')?.rsplit_once(SAVED_AS)) {
            Some((reason, value)) => (Some(reason), Some(value)),
            None => (comment, None),
        }
    }

    /// The source and the comment, as `show` prints them.
    pub fn credit(&self) -> String {
        let place = match (&self.source, self.line_and_column) {
            (Source::Preset(name), _) => (*name).to_owned(),
            (source, Some((line, _))) => format!("{source}:{line}"),
            (source, None) => source.to_string(),
        };
        match &self.comment {
            Some(comment) => [&place, ": ", comment].concat(),
            None => place,
        }
    }
}

impl From<&Origin> for Location {
    fn from(origin: &Origin) -> Self {
        let whole = origin.source.path().map_or_else(|| Self::named(&origin.source), Self::file);
        match origin.line_and_column {
            Some((line, column)) => {
                whole.line(line as u64).column(column).showing(origin.line.as_deref().unwrap_or_default())
            }
            None => whole,
        }
    }
}

pub(crate) fn line_starts(text: &str) -> Vec<usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}
