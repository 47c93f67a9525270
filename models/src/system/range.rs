//! How sure a report's figures are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The 80 % intervals of a report's main figures, and the assumptions that they come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Range {
    /// The path of the figure that the drivers are of.
    pub lead: String,
    /// The assumptions that move it, most first.
    pub drivers: Vec<Driver>,
    #[serde(flatten)]
    figures: BTreeMap<String, Node>,
}

/// The values between which a real machine's figure lies four times in five.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// One machine in ten is below it.
    pub low: f64,
    /// One in ten is above it.
    pub high: f64,
}

/// Values that are uncertain together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Driver {
    /// The first of their keys.
    pub key: String,
    /// Their share of the variance that all assumptions give the lead figure.
    pub share: f64,
    /// What they describe.
    pub group: String,
    /// The lead figure at the slow and at the fast end of their ranges.
    pub ends: [f64; 2],
}

/// A path's dots nest, as in the rest of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Node {
    Figure(Interval),
    Table(BTreeMap<String, Node>),
}

impl Range {
    /// The interval of the figure at this path.
    pub fn get(&self, path: &str) -> Option<Interval> {
        let mut table = &self.figures;
        for name in path.split('.') {
            match table.get(name)? {
                Node::Figure(interval) => return Some(*interval),
                Node::Table(inner) => table = inner,
            }
        }
        None
    }

    #[doc(hidden)]
    pub fn insert(&mut self, path: &str, interval: Interval) {
        let (mut table, mut names) = (&mut self.figures, path.split('.'));
        let last = names.next_back().unwrap_or_default();
        for name in names {
            let Node::Table(inner) = table.entry(name.to_owned()).or_insert(Node::Table(BTreeMap::new()))
            else {
                return;
            };
            table = inner;
        }
        table.insert(last.to_owned(), Node::Figure(interval));
    }
}
