//! Finds why a key has no effect, in a time that does not grow with the number of such keys.

use std::collections::BTreeMap;

use gpuiosim_models::Scenario;

use crate::key;

/// Each unused key or table, with its place in the scenario's list and its reason.
pub struct UnusedKeys(BTreeMap<String, (usize, &'static str)>);

impl UnusedKeys {
    /// Those of a scenario.
    pub fn of(scenario: &Scenario) -> Self {
        let listed = scenario.unused().into_iter().enumerate().rev();
        Self(listed.map(|(place, unused)| (unused.key, (place, unused.reason))).collect())
    }

    /// Whether a key has an effect.
    pub fn is_used(&self, dotted: &str) -> bool {
        self.reason(dotted).is_none()
    }

    /// The first reason that is given for a key, or for a table that holds it.
    pub fn reason(&self, dotted: &str) -> Option<&'static str> {
        let tables = std::iter::once(dotted).chain(key::tables(dotted));
        tables.filter_map(|table| self.0.get(table)).min().map(|&(_, reason)| reason)
    }
}
