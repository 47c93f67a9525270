//! Writes the preset that a calibration gives.
//!
//! If a drive's key was named, it is a preset for `[ssd]` that holds the whole drive, so that any machine can take
//! it. Otherwise it is a config that extends the testbed.

use std::collections::BTreeMap;

use gpuiosim_configs::Error;
use serde_json::Value;

use super::{Calibration, FORMAT, Request, parameter, resolved};
use crate::measurement::distinct;
use crate::{Errors, Measurement, Role, Score};

/// Keys of `[ssd]` that say how a testbed uses its drives, or what stood behind the drive before this fit.
const NOT_THE_DRIVES: [&str; 4] = ["ssd.count", "ssd.state", "ssd.rest", "ssd.validated"];

/// Each key, with its value in TOML and its comment.
type Lines = BTreeMap<String, (String, String)>;

fn toml_of(value: &Value) -> String {
    match value {
        Value::Array(entries) => format!("[{}]", entries.iter().map(toml_of).collect::<Vec<_>>().join(", ")),
        other => toml::Value::try_from(other).map_or_else(|_| other.to_string(), |value| value.to_string()),
    }
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(char::is_control, " ")).trim_end().to_owned() + "\n"
}

/// The keys that the new preset must carry over: those of `--set`, and for a drive all that are not defaults.
fn inherited(testbed: &Measurement, request: &Request, is_drive: bool) -> Result<Lines, Error> {
    let shown = resolved(&Measurement { set: String::new(), ..testbed.clone() }, request.set)?;
    let line = |(key, origin): (&String, &Value)| {
        let source = origin["source"].as_str()?;
        let is_set = source.starts_with("--set");
        let is_within = |table: &&str| {
            key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let is_kept = match is_drive {
            true if is_within(&"ssd") => {
                !source.starts_with("base/") && !NOT_THE_DRIVES.iter().any(is_within)
            }
            true => is_set && is_within(&"host"),
            false => is_set,
        };
        let value = key.split('.').try_fold(&shown["config"], |table, name| table.get(name))?;
        let given = request.origins.iter().find(|(own, _)| own == key).map(|(_, why)| *why);
        let why = origin["comment"].as_str().or(given).unwrap_or("choice");
        (is_kept && !value.is_object()).then(|| (key.clone(), (toml_of(value), why.to_owned())))
    };
    let mut lines: Lines = shown["origins"].as_object().into_iter().flatten().filter_map(line).collect();
    // A resolved config has no trace of a choice of preset, or of a key that was taken away.
    for (key, value) in request.set.iter().filter_map(|assignment| assignment.split_once('=')) {
        let (key, value) = (key.trim(), value.trim().trim_matches('"'));
        if !is_drive && (key.ends_with(".preset") || value == "unset") {
            lines.insert(key.to_owned(), (toml_of(&value.into()), "choice".to_owned()));
        }
    }
    Ok(lines)
}

fn header(calibration: &Calibration, testbeds: &str, request: &Request) -> String {
    let mut lines =
        vec![format!("Fitted to {testbeds}"), String::new(), request.command.to_owned(), String::new()];
    for part in calibration.errors.iter().filter(|part| part.name.ends_with("after")) {
        let median = |what: &str, errors: Option<Errors>| {
            errors.map(|errors| format!("{:.1} % on {} {what}", 100.0 * errors.median, errors.rows))
        };
        let medians: Vec<_> =
            [median("figures", part.figures), median("tails", part.p99)].into_iter().flatten().collect();
        lines.push(format!("Median error of the rows {}: {}.", part.name, medians.join(", and ")));
    }
    lines.extend(calibration.warnings.iter().map(|note| format!("warning ({}): {}", note.code, note.text)));
    lines.extend([String::new(), "The rows that it was fitted to, and what it gives for them:".to_owned()]);
    for Score { row, error, .. } in calibration.scores.rows.iter().filter(|score| score.row.role == Role::Fit)
    {
        let error = 100.0 * error.unwrap_or(f64::NAN);
        lines.push(format!("  {} = {} ({error:+.1} %; {}): {}", row.metric, row.value, row.source, row.set));
    }
    lines.iter().map(|line| comment(line)).collect()
}

pub(super) fn write(
    calibration: &Calibration,
    settings: &BTreeMap<String, String>,
    request: &Request,
) -> Result<String, Error> {
    let used: Vec<_> =
        calibration.scores.rows.iter().map(|score| &score.row).filter(|row| row.role == Role::Fit).collect();
    let sources = distinct(used.iter().map(|row| row.source.as_str()).filter(|source| !source.is_empty()));
    let from = if sources.is_empty() { used[0].testbed.clone() } else { sources.join(", ") };
    let is_drive = !request.parameters.is_empty() && settings.keys().any(|key| key.starts_with("ssd."));

    let mut lines = inherited(used[0], request, is_drive)?;
    for (key, value) in settings {
        let own = calibration.parameters.iter().filter(|fitted| parameter::key_of(&fitted.name).0 == key);
        let widest = own.map(|fitted| fitted.uncertainty).try_fold(0.0, |widest, one| Some(one?.max(widest)));
        let why = match widest {
            Some(share) => {
                format!("fitted: to {} rows of {from}, within {:.0} %", used.len(), (100.0 * share).ceil())
            }
            None => format!("assumed: the rows of {from} do not determine it"),
        };
        lines.insert(key.clone(), (value.clone(), why));
    }

    let testbeds = distinct(used.iter().map(|row| row.testbed.as_str())).join(", ");
    let mut text =
        header(calibration, &format!("{from}, on {testbeds}"), request) + &format!("\nformat = {FORMAT}\n");
    if !is_drive {
        // The preset may be saved anywhere.
        let parent = &used[0].config;
        let parent = parent.canonicalize().unwrap_or_else(|_| parent.clone());
        text += &format!("extends = {}\n", toml_of(&parent.to_string_lossy().into()));
    }
    let mut tables = BTreeMap::<&str, String>::new();
    for (key, (value, why)) in &lines {
        let (table, name) = key.rsplit_once('.').unwrap_or(("", key));
        *tables.entry(table).or_default() += &format!("{name} = {value} {}", comment(why));
    }
    for (table, lines) in tables {
        text += &if table.is_empty() { lines } else { format!("\n[{table}]\n{lines}") };
    }
    Ok(text)
}
