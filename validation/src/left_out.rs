//! The values that the joint fit gives the parts' presets, with all machines and without each.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use gpuiosim_configs::{Error, Resolved, Table, vary};

/// The group of the testbeds that are scored with values that were fitted without them.
pub const GROUP: &str = "left-out";

/// The value of each key of a preset. `without` names the machine that was left out, if one was.
pub(crate) static FITTED: LazyLock<Vec<BTreeMap<String, String>>> =
    LazyLock::new(|| Table::built_in(include_str!("../data/fitted.csv")));

/// The config as it would be if the presets had been fitted without this testbed.
pub(crate) fn without(testbed: &str, resolved: Resolved) -> Result<Resolved, Error> {
    let own = FITTED
        .iter()
        .filter(|row| row["without"] == testbed && vary::is_from(&resolved, &row["key"], &row["preset"]));
    let values: Vec<_> =
        own.map(|row| (row["key"].clone(), vary::value_of(&row["key"], &row["value"]))).collect();
    if values.is_empty() { Ok(resolved) } else { vary::with(&resolved, values) }
}
