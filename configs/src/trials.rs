//! What `--tune` and `explain` try of each key, as the key's own declaration says.

use serde_json::Value as Json;

use crate::schema::Node;

/// What `explain` does to a setting.
#[derive(Clone, Debug)]
pub enum Trial {
    /// `"what_if" = "double"`: doubles it for as long as that pays.
    Double,
    /// `"what_if" = { "to": VALUE, "why": WORDS }`: gives it its best value.
    Best {
        /// As it would follow `--set KEY=`.
        value: String,
        /// What that is, in a few words.
        why: &'static str,
    },
}

fn spelling(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The keys with `"tune" = [VALUE, ...]`, and those values.
pub fn tuned() -> Vec<(String, Vec<String>)> {
    let values = |all: &Json| all.as_array().into_iter().flatten().map(spelling).collect();
    Node::root().declaring("", "tune").into_iter().map(|(key, all)| (key, values(all))).collect()
}

/// The keys with a `"what_if"`.
pub fn what_ifs() -> Vec<(String, Trial)> {
    let trial = |declared: &'static Json| match declared.get("to") {
        Some(to) => {
            Trial::Best { value: spelling(to), why: declared["why"].as_str().unwrap_or("its best value") }
        }
        None if declared == "double" => Trial::Double,
        None => panic!("`what_if` is {declared}, but must be \"double\" or have a \"to\""),
    };
    Node::root().declaring("", "what_if").into_iter().map(|(key, declared)| (key, trial(declared))).collect()
}
