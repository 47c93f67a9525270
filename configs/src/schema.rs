//! The valid keys and their types, read from the JSON Schema of the models' parameters.

use std::sync::{Mutex, PoisonError};

use gpuiosim_models::{Scenario, extend};
use serde_json::Value as Json;

use crate::{Error, key, suggest};

/// The schema, which is made again when another extension has been registered.
fn current() -> &'static Json {
    static LATEST: Mutex<Option<(usize, &Json)>> = Mutex::new(None);
    let (mut latest, extensions) =
        (LATEST.lock().unwrap_or_else(PoisonError::into_inner), extend::registered().len());
    latest.take_if(|(known, _)| *known != extensions);
    latest
        .get_or_insert_with(|| (extensions, Box::leak(Box::new(schemars::schema_for!(Scenario).to_value()))))
        .1
}

/// Deeper than any table of the models. It bounds walks of a schema that refers to itself.
const DEEPEST: usize = 6;

/// A key's place in the schema.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub schema: &'static Json,
    /// The parameter's doc comment.
    pub help: &'static str,
    /// Whether a config may go without it.
    pub optional: bool,
}

/// What a key holds.
pub(crate) enum Shape {
    /// A table with fixed keys.
    Table,
    /// A table whose keys the user names.
    Map,
    /// An array, with its length if that is fixed.
    List(Node, Option<u64>),
    Choice(Vec<&'static str>),
    Integer {
        least: i64,
        most: i64,
    },
    Float {
        least: f64,
        most: f64,
    },
    Flag,
    Text,
    /// A quantity, or anything else that only its own parser can judge.
    Other,
}

impl Node {
    pub fn root() -> Self {
        Self::new(current(), false)
    }

    /// Looks through references, and through the `null` that makes a value optional.
    fn new(mut schema: &'static Json, optional: bool) -> Self {
        let mut help = None;
        loop {
            help = help.or(schema["description"].as_str());
            let target = schema["$ref"].as_str().and_then(|path| current().pointer(path.strip_prefix('#')?));
            let mut real = array(&schema["anyOf"]).iter().filter(|choice| choice["type"] != "null");
            let only = real.next().filter(|_| real.next().is_none());
            match target.or(only) {
                Some(inner) => schema = inner,
                None => return Self { schema, help: help.unwrap_or_default(), optional },
            }
        }
    }

    /// The node of a dotted key.
    pub fn of(dotted: &str) -> Option<Self> {
        dotted.split('.').filter(|name| !name.is_empty()).try_fold(Self::root(), Self::child)
    }

    pub fn child(self, name: &str) -> Option<Self> {
        match self.schema["properties"].get(name) {
            Some(schema) => {
                Some(Self::new(schema, !array(&self.schema["required"]).iter().any(|key| key == name)))
            }
            None => self.entry(),
        }
    }

    fn entry(self) -> Option<Self> {
        Some(&self.schema["additionalProperties"]).filter(|e| e.is_object()).map(|e| Self::new(e, true))
    }

    /// A table's fixed keys, in the order of their declaration.
    pub fn fields(self) -> Vec<&'static str> {
        self.schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys())
            .map(String::as_str)
            .collect()
    }

    pub fn is_table(self) -> bool {
        matches!(self.shape(), Shape::Table | Shape::Map)
    }

    pub fn shape(self) -> Shape {
        let schema = self.schema;
        let variants = || array(&schema["oneOf"]).iter().chain([schema]);
        let names = |variant: &'static Json| array(&variant["enum"]).iter().chain(variant.get("const"));
        let all_named = array(&schema["oneOf"]).iter().all(|variant| names(variant).next().is_some());
        let choices: Vec<_> = variants().flat_map(names).filter_map(Json::as_str).collect();
        if all_named && !choices.is_empty() {
            return Shape::Choice(choices);
        }
        let types = array(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Json::as_str);
        match types.filter(|&name| name != "null").collect::<Vec<_>>()[..] {
            ["object"] => self.entry().map_or(Shape::Table, |_| Shape::Map),
            ["array"] => Shape::List(
                Self { help: self.help, ..Self::new(&schema["items"], false) },
                schema["maxItems"].as_u64().filter(|&most| schema["minItems"] == most),
            ),
            ["integer"] => {
                let widest = if schema["format"] == "uint32" { u32::MAX.into() } else { i64::MAX };
                let least = schema["minimum"].as_i64().unwrap_or(i64::MIN);
                Shape::Integer { least, most: schema["maximum"].as_i64().unwrap_or(widest) }
            }
            ["number"] => Shape::Float {
                least: schema["minimum"].as_f64().unwrap_or(f64::MIN),
                most: schema["maximum"].as_f64().unwrap_or(f64::MAX),
            },
            ["boolean"] => Shape::Flag,
            ["string"] => Shape::Text,
            _ => Shape::Other,
        }
    }

    /// The keys in this table, and in those inside it, that are declared with an attribute, each with its value.
    pub fn declaring(self, table: &str, attribute: &str) -> Vec<(String, &'static Json)> {
        let within = |name| {
            let (dotted, own) = (key::join(table, name), self.schema["properties"][name].get(attribute));
            let child = self.child(name).filter(|_| dotted.split('.').count() < DEEPEST);
            let inner = child.map(|child| child.declaring(&dotted, attribute)).unwrap_or_default();
            own.map(|value| (dotted, value)).into_iter().chain(inner)
        };
        self.fields().into_iter().flat_map(within).collect()
    }

    /// The kind of quantity that it is, such as `size` or `link`.
    pub fn unit(self) -> Option<&'static str> {
        self.schema["format"].as_str()
    }

    /// The choices that have a doc comment, with it.
    pub fn described_choices(self) -> Vec<(&'static str, &'static str)> {
        let described = |choice: &'static Json| choice["const"].as_str().zip(choice["description"].as_str());
        array(&self.schema["oneOf"]).iter().filter_map(described).collect()
    }

    /// The error for a `name` that this table, whose key is `table`, does not have.
    pub fn unknown(self, table: &str, name: &str) -> Error {
        let mut siblings = self.fields();
        siblings.extend(key::preset_kind(table).map(|_| key::PRESET));
        siblings.extend(["extends", key::SWEEP].into_iter().filter(|_| table.is_empty()));
        let elsewhere: Vec<_> = keys().into_iter().filter(|known| key::split(known).1 == name).collect();
        let nearest = suggest::nearest(name, &siblings).map(|sibling| key::join(table, sibling));
        let help = match nearest {
            _ if name == "extends" => "`extends` goes at the top of a file, above the first table".to_owned(),
            _ if name == key::SWEEP => "`[sweep]` is a top-level table of a file; or use `--vary`".to_owned(),
            None if table == key::EXTENSION && siblings.is_empty() => {
                "this program has no extensions: use the one that registers it".to_owned()
            }
            Some(nearest) => suggest::did_you_mean(&[vec![nearest], elsewhere].concat()),
            None if !elsewhere.is_empty() => suggest::did_you_mean(&elsewhere),
            None => format!("use {}", suggest::either(&siblings)),
        };
        Error::refused(format!("unknown key `{}`", key::join(table, name))).help(help)
    }
}

fn array(json: &'static Json) -> &'static [Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The node of a dotted key, or the error for the first part of it that is unknown.
pub(crate) fn find(dotted: &str) -> Result<Node, Error> {
    let mut parts = dotted.split('.').filter(|name| !name.is_empty());
    let found = parts.try_fold((String::new(), Node::root()), |(table, node), name| match node.child(name) {
        Some(child) => Ok((key::join(&table, name), child)),
        None if node.is_table() => Err(node.unknown(&table, name)),
        None => Err(Error::refused(format!("unknown key `{dotted}`")).help(suggest::did_you_mean(&[table]))),
    });
    found.map(|(_, node)| node)
}

/// The error for a dotted key in which a table is unknown, if a whole key is near it.
pub(crate) fn misspelt(dotted: &str) -> Option<Error> {
    let keys = keys();
    let same_name =
        keys.iter().map(String::as_str).filter(|known| key::split(known).1 == key::split(dotted).1);
    let nearest = suggest::nearest(dotted, &same_name.collect::<Vec<_>>())?;
    Some(Error::refused(format!("unknown key `{dotted}`")).help(suggest::did_you_mean(&[nearest])))
}

/// Every fixed key and table.
fn keys() -> Vec<String> {
    let mut keys = vec![String::new()];
    let mut next = 0;
    while let Some(table) = keys.get(next).cloned() {
        if table.split('.').count() < DEEPEST {
            let fields = Node::of(&table).map(Node::fields).unwrap_or_default();
            keys.extend(fields.iter().map(|name| key::join(&table, name)));
        }
        next += 1;
    }
    keys.split_off(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_help_text() {
        fn check(json: &Json, checked: &mut usize) {
            for (name, field) in json["properties"].as_object().into_iter().flatten() {
                assert!(field["description"].as_str().is_some_and(|help| !help.is_empty()), "{name}");
                *checked += 1;
            }
            json.as_object().into_iter().flat_map(|map| map.values()).for_each(|inner| check(inner, checked));
        }
        let mut checked = 0;
        check(current(), &mut checked);
        assert!(checked > 100, "only {checked} keys were found");
    }
}
