//! Writes a resolved config as TOML or JSON.

use std::fmt::Write;
use std::sync::LazyLock;

use gpuiosim_models::{Note, Scenario};
use serde_json::{Map, json};
use toml::{Table, Value};

use crate::assumptions::assumptions;
use crate::basis::Basis;
use crate::key;
use crate::layer::{FORMAT, UNSET};
use crate::origin::SAVED_AS;
use crate::provenance::Inputs;
use crate::schema::Node;
use crate::setting::{Settings, displaces, nest};
use crate::source::Source;
use crate::stack::DEFAULTS;

/// Origins line up at this column, unless a value reaches past it.
const COMMENT_COLUMN: usize = 34;

pub(crate) fn toml(settings: &Settings, machine: &[String], notes: &[Note]) -> String {
    let mut text = String::from("# A resolved gpuiosim config. Each comment gives a value's origin.\n");
    let notes: Vec<_> = notes.iter().map(|note| format!("note ({}): {}", note.code, note.text)).collect();
    for block in [machine, &notes].into_iter().filter(|block| !block.is_empty()) {
        text += "#\n";
        text.extend(block.iter().flat_map(|lines| lines.split('\n')).map(|line| comment(line) + "\n"));
    }
    text += &format!("\nformat = {FORMAT}\n");
    static TABLES: LazyLock<Table> = LazyLock::new(|| nest(&DEFAULTS));
    write_table(&mut text, settings, "", &nest(settings), Some(&TABLES));
    text
}

fn write_table(
    text: &mut String,
    settings: &Settings,
    table: &str,
    values: &Table,
    defaults: Option<&Table>,
) {
    let fields = Node::of(table).map(Node::fields).unwrap_or_default();
    let mut entries: Vec<_> = values.iter().collect();
    entries.sort_by_cached_key(|(name, _)| fields.iter().position(|field| field == name));

    let mut lines = String::new();
    for (name, value) in entries.iter().filter(|(_, value)| !value.is_table()) {
        let setting = &settings[&key::join(table, name)];
        let (start, mut origin) = (lines.len(), setting.origin.credit());
        let _ = write!(lines, "{} = {value}", quoted(name));
        if matches!(setting.origin.source, Source::Preset(_)) && setting.basis() == Basis::Fitted {
            let _ = write!(origin, "{SAVED_AS}{value})");
        }
        let padding = " ".repeat(1 + COMMENT_COLUMN.saturating_sub(lines[start..].chars().count()));
        lines.extend([&padding, &comment(&origin), "\n"]);
    }
    // The base presets will lie under this file too, so what they have and this config lacks is taken away.
    for name in defaults.into_iter().flat_map(Table::keys).filter(|name| !values.contains_key(*name)) {
        if !settings.values().any(|setting| displaces(setting, &key::join(table, name))) {
            lines += &format!("{} = \"{UNSET}\"\n", quoted(name));
        }
    }
    if !table.is_empty() && (!lines.is_empty() || values.is_empty()) {
        *text += &format!("\n[{}]\n", table.split('.').map(quoted).collect::<Vec<_>>().join("."));
    }
    *text += &lines;
    for (name, value) in entries {
        if let Value::Table(inner) = value {
            let defaults = defaults.and_then(|defaults| defaults.get(name)?.as_table());
            write_table(text, settings, &key::join(table, name), inner, defaults);
        }
    }
}

pub(crate) fn quoted(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { Value::from(name).to_string() }
}

pub(crate) fn comment(text: &str) -> String {
    let mut line = ["# ", &text.replace(char::is_control, " ")].concat();
    line.truncate(line.trim_end().len());
    line
}

pub(crate) fn json(settings: &Settings, scenario: &Scenario, notes: &[Note]) -> String {
    let assumptions = assumptions(Inputs { settings, scenario });
    let origins = settings.values().map(|setting| {
        let member = assumptions.iter().flat_map(|group| &group.members).find(|member| member.key == setting.key);
        let range = member.map(|member| json!({ "slow": member.at(1.0), "fast": member.at(-1.0) }));
        let origin = &setting.origin;
        let source = match &origin.source {
            Source::Preset(name) => (*name).to_owned(),
            other => other.to_string(),
        };
        let line = origin.line_and_column.map(|(line, _)| line);
        (setting.key.clone(), json!({ "source": source, "line": line, "comment": origin.comment.as_deref(), "basis": setting.basis(), "range": range }))
    });
    let document = json!({
        "format": FORMAT,
        "config": nest(settings),
        "origins": origins.collect::<Map<_, _>>(),
        "devices": scenario.devices(),
        "machine": scenario.describe(),
        "notes": notes,
    });
    format!("{document:#}")
}
