//! A sweep's `results.csv`: how it is read back, and what can be drawn from it.

mod baseline;
mod chart;
mod draw;
mod groups;
mod save;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use csv::StringRecord;
use gpuiosim_configs::vary::{Quantity, canonical, is_key};
use gpuiosim_configs::version::{self, Newer};
use gpuiosim_configs::{Error, Location, Row, Table, suggest};
use gpuiosim_models::Report;
use gpuiosim_validation::spreadsheet::original;
use gpuiosim_validation::support::{self, Support};

use crate::build_name;
pub use chart::{Chart, Kind};

pub(crate) const SEED: &str = "seed";

/// The column that has a key's values as plain numbers in the base unit, if they are written with a unit.
pub(crate) fn base_column(key: &str) -> Option<String> {
    let unit = match Quantity::of(key)? {
        Quantity::Count | Quantity::Number => return None,
        Quantity::Size => "bytes",
        Quantity::Cycles => "cycles",
        Quantity::Duration => "s",
        Quantity::Bandwidth => "bytes_per_s",
        Quantity::Frequency => "hz",
        Quantity::Rate => "per_s",
    };
    Some(format!("{key}_{unit}"))
}

/// A preset's name is no number, though it may look like one.
fn holds_presets(key: &str) -> bool {
    key.ends_with(".preset")
}

fn is_heading(name: &str) -> bool {
    name == version::COLUMN || is_key(name)
}

/// Whether a spreadsheet added this row below one of our tables. Each of our rows with a figure has a status.
fn is_total(table: &Table, row: &Row) -> bool {
    row.is_labelled_total()
        && table.column(version::COLUMN).is_some()
        && table.column("status").is_none_or(|status| !row.at(status).starts_with(char::is_alphabetic))
}

/// Refuses a table that has a row from a later release. What else is wrong with it is left to its reader.
pub(crate) fn refuse_newer(path: &Path) -> Result<(), Error> {
    // Opening a pipe would wait for ever.
    let Some(mut table) = path.is_file().then(|| Table::open(path, is_heading).ok()).flatten() else {
        return Ok(());
    };
    let Some(column) = table.column(version::COLUMN) else { return Ok(()) };
    while let Some(Ok(row)) = table.next() {
        if let Some(newer) =
            Newer::of_cell(row.at(column), Report::FORMAT).filter(|_| !is_total(&table, &row))
        {
            return Err(newer.refusal_of(path));
        }
    }
    Ok(())
}

/// Gives a decimal point to the numbers of a column that has decimal commas. Other columns stay as they are.
fn with_points(table: &Table, name: &str, column: usize, rows: &mut [Row]) -> Result<(), Error> {
    let cells = || rows.iter().map(|row| row.at(column));
    let is_number = |cell: &str| cell.is_empty() || cell.replace(',', "").parse::<f64>().is_ok();
    let is_list = is_key(name) && Quantity::of(name).is_none();
    if is_list || !cells().any(|cell| cell.contains(',')) || !cells().all(is_number) {
        return Ok(());
    }
    for (row, number) in rows.iter().zip(table.numbers(cells())).filter(|(row, _)| !row.at(column).is_empty())
    {
        number.map_err(|why| {
            Error::refused(format!("the `{name}` `{}` {why}", row.at(column)))
                .at(Location::file(table.path()).line(row.line))
                .help("save the numbers without thousands separators, and with one kind of decimal mark")
        })?;
    }
    for row in rows {
        let cell = |(index, cell): (usize, &str)| {
            if index == column { cell.replace(',', ".") } else { cell.to_owned() }
        };
        row.cells = row.cells.iter().enumerate().map(cell).collect();
    }
    Ok(())
}

fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::refused(format!("cannot read `{}`: {cause}", path.display()))
        .help("give the results.csv of a sweep, or its folder")
}

/// Some of the columns of a CSV file.
#[derive(Debug)]
pub(crate) struct Sheet {
    /// The words that a figure shows for a column or a value.
    labels: Vec<(String, String)>,
    /// Those of the whole file.
    headings: Vec<String>,
    /// Those that were kept, the keys first.
    columns: Vec<String>,
    keys: usize,
    rows: Vec<StringRecord>,
}

impl Sheet {
    /// Reads the columns that are config keys, the build, the marks, and the other columns that are `wanted`.
    pub fn read(path: &Path, wanted: impl Fn(&str) -> bool) -> Result<Self, Error> {
        if !path.metadata().map_err(|cause| unreadable(path, &cause))?.is_file() {
            return Err(unreadable(path, &"it is not a regular file"));
        }
        refuse_newer(path)?;
        Self::of_table(Table::open(path, is_heading)?, wanted)
    }

    /// The same from an open file, which errors call `path`.
    pub fn of(path: &Path, file: &File, wanted: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let file = file.try_clone().map_err(|cause| unreadable(path, &cause))?;
        Self::of_table(Table::new(path, file, is_heading)?, wanted)
    }

    fn of_table(mut table: Table, wanted: impl Fn(&str) -> bool) -> Result<Self, Error> {
        // If even the version's heading has another case, that was done to all. Else it may be a stream's name.
        let is_recased =
            table.column(version::COLUMN).is_some_and(|at| table.headings.at(at) != version::COLUMN);
        let heading =
            |cell| if is_recased { original(cell).to_lowercase() } else { original(cell).to_owned() };
        let headings: Vec<_> = table.headings.cells.iter().map(heading).collect();
        let (mut kept, others): (Vec<_>, Vec<_>) =
            (0..headings.len()).partition(|&index| is_key(&headings[index]));
        let keys = kept.len();
        kept.extend(others.into_iter().filter(|&index| {
            [build_name::COLUMN, support::COLUMN].contains(&&*headings[index]) || wanted(&headings[index])
        }));
        let marks = headings.iter().position(|name| name == support::COLUMN);
        let mut rows = Vec::new();
        while let Some(row) = table.next().transpose()? {
            if is_total(&table, &row) {
                continue;
            }
            if row.cells.iter().skip(headings.len()).any(|cell| !cell.is_empty()) {
                let problem = format!("line {} has more cells than there are headings", row.line);
                return Err(unreadable(table.path(), &problem));
            }
            let cell = |index: usize| original(row.at(index));
            // A row may name hundreds of columns, of which only a few are kept.
            let support = Support::of_cell(marks.map_or("", cell));
            let marked =
                kept.iter().map(|&index| headings[index].as_str()).filter(|name| !support.covers(name));
            let marked = support::cell(marked);
            let cells = kept.iter().map(|&index| if Some(index) == marks { &marked } else { cell(index) });
            let mut exact = StringRecord::with_capacity(cells.clone().map(str::len).sum(), kept.len());
            exact.extend(cells);
            rows.push(Row { line: row.line, cells: exact });
        }
        if rows.is_empty() {
            return Err(unreadable(table.path(), &"it has no rows"));
        }
        let columns: Vec<_> = kept.iter().map(|&index| headings[index].clone()).collect();
        for (column, name) in columns.iter().enumerate() {
            with_points(&table, name, column, &mut rows)?;
        }
        Ok(Self {
            labels: Vec::new(),
            columns,
            headings,
            keys,
            rows: rows.into_iter().map(|row| row.cells).collect(),
        })
    }

    pub fn keys(&self) -> &[String] {
        &self.columns[..self.keys]
    }

    /// Whether its rows are of an application, whose job's time matters most.
    pub fn has_job(&self) -> bool {
        self.headings.iter().any(|name| name.starts_with("job."))
    }

    /// The column that names each row's marked columns. A table of an earlier release, or of a user's, has none.
    fn marks(&self) -> Option<usize> {
        self.columns.iter().position(|name| name == support::COLUMN)
    }

    /// What a row's window cannot support.
    pub fn support<'a>(&self, row: &'a StringRecord) -> Support<'a> {
        Support::of_cell(self.marks().map_or("", |column| &row[column]))
    }

    /// The build that made a row. None if nothing ran it, or the table is not a sweep's.
    pub fn build<'a>(&self, row: &'a StringRecord) -> Option<&'a str> {
        let has = |name: &str| self.headings.iter().any(|heading| heading == name);
        match self.columns.iter().position(|name| name == build_name::COLUMN) {
            Some(column) => Some(&row[column]).filter(|build| !build.is_empty()),
            None => {
                (has(version::COLUMN) && (has("status") || has("runs"))).then_some(build_name::UNRECORDED)
            }
        }
    }

    /// The builds that made these rows, unless this build made them all.
    pub fn builds_to_mark<'a>(&self, rows: impl IntoIterator<Item = &'a StringRecord>) -> Vec<&'a str> {
        let builds = rows.into_iter().filter_map(|row| self.build(row)).flat_map(str::split_whitespace);
        let builds = Vec::from_iter(builds.collect::<BTreeSet<_>>());
        if build_name::has_other(&builds) { builds } else { Vec::new() }
    }

    pub fn rows(&self) -> &[StringRecord] {
        &self.rows
    }

    pub fn column(&self, name: &str) -> Result<usize, Error> {
        let found = self.columns.iter().position(|column| column == name);
        found.ok_or_else(|| suggest::unknown("column", name, self.headings.iter().map(String::as_str)))
    }

    /// A row's values in `columns`. A bare number gets its key, since it would say nothing alone.
    fn name(&self, row: &StringRecord, columns: &[usize]) -> String {
        let part = |&column: &usize| {
            let (key, value) = (self.columns[column].as_str(), &row[column]);
            match self.label(value) {
                Some(label) => label.to_owned(),
                None if holds_presets(key) && value != "unset" => value.trim_end_matches(".toml").to_owned(),
                None if value.parse::<f64>().is_ok() || ["true", "false", "unset"].contains(&value) => {
                    format!("{}={value}", self.label(key).unwrap_or(key))
                }
                None => value.to_owned(),
            }
        };
        columns.iter().map(part).collect::<Vec<_>>().join(", ")
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().rfind(|label| label.0 == name).map(|label| label.1.as_str())
    }

    /// Refuses a label for what is neither a column nor a value.
    fn with_labels(self, labels: &[(String, String)]) -> Result<Self, Error> {
        let has = |name: &str| {
            self.columns.iter().any(|own| own == name) || self.rows.iter().flatten().any(|cell| cell == name)
        };
        match labels.iter().find(|label| !has(&label.0)) {
            Some((name, _)) => {
                Err(Error::refused(format!("`{name}` is neither a column nor a value that this figure has"))
                    .help("spell it as results.csv does"))
            }
            None => Ok(Self { labels: labels.to_vec(), ..self }),
        }
    }

    /// The rows that have each of these values in its column, however it is spelt.
    fn matching(&self, filters: &[(String, String)]) -> Result<Vec<&StringRecord>, Error> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        for (name, value) in filters {
            let (column, wanted) = (self.column(name)?, canonical(name, value));
            let known = groups::distinct(&rows, column);
            let is_same = |text: &str| {
                canonical(name, text) == wanted || text.parse::<f64>().is_ok_and(|n| value.parse() == Ok(n))
            };
            let same: Vec<_> = known.iter().copied().filter(|text| is_same(text)).collect();
            if same.is_empty() {
                return Err(suggest::unknown(&format!("row whose `{name}` is"), value, known));
            }
            rows.retain(|row| same.contains(&&row[column]));
        }
        Ok(rows)
    }
}
