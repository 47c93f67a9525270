//! The extensions that this program has. It is the one piece of global state, and a run only reads it.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{PoisonError, RwLock};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{Deserialize, Deserializer, Error};
use serde_json::{Value as Json, json};

static REGISTRY: RwLock<Vec<&'static Registered>> = RwLock::new(Vec::new());

/// Words of the config language. A longer list would break programs, so it never grows.
const RESERVED: [&str; 2] = ["preset", "unset"];

type BadKey = serde_path_to_error::Error<serde_json::Error>;

/// An extension that this program has.
#[derive(Debug)]
pub struct Registered {
    /// The value that chooses it, and the name of its table.
    pub name: &'static str,
    /// The end of the keys that choose it, such as `arch.protocol`.
    pub key: &'static str,
    /// The TOML of its keys' defaults.
    pub defaults: &'static str,
    /// Whether its key has a built-in value of the same name, which it hides.
    pub hides_built_in: bool,
    pub(super) schema: fn(&mut SchemaGenerator) -> Schema,
    /// Makes a box of its seam's trait object from its table.
    pub(super) build: fn(&Json) -> Result<Box<dyn Any>, BadKey>,
}

/// A place at which extensions plug in.
pub(crate) trait Seam: Copy + Eq {
    const KEY: &str;
    /// What one is called.
    const NOUN: &str;
    type Part: ?Sized + 'static;
}

macro_rules! seam {
    ($(#[$doc:meta])* $register:ident, $seam:ident, $key:literal, $part:ident) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) struct $seam;

        impl $crate::base::extension::Seam for $seam {
            const KEY: &str = $key;
            const NOUN: &str = stringify!($part);
            type Part = dyn $part;
        }

        $(#[$doc])*
        ///
        /// The type's fields are the keys of `[extension.NAME]`, and their doc comments are their help. Mark its state
        /// `#[serde(skip)]`. `defaults` is TOML with a line for each key, such as `batch = 8 # choice`.
        ///
        /// If a built-in value has the same name, this one takes its place, and a report that uses it has a note.
        ///
        /// # Panics
        ///
        /// If another extension has the name, or it is `preset` or `unset`, or is not made of small letters, digits
        /// and hyphens.
        pub fn $register<T>(name: &'static str, defaults: &'static str)
        where
            T: $part + serde::de::DeserializeOwned + schemars::JsonSchema + 'static,
        {
            $crate::base::extension::register::<$seam, T>(name, defaults, |keys| {
                let part: Box<dyn $part> = Box::new(serde_path_to_error::deserialize::<_, T>(keys)?);
                Ok(Box::new(part))
            });
        }
    };
}

pub(crate) use seam;

/// Adds an extension whose keys are those of `T`, and which `build` makes into its seam's trait object.
pub(crate) fn register<S: Seam + HasBuiltIns, T: JsonSchema>(
    name: &'static str,
    defaults: &'static str,
    build: fn(&Json) -> Result<Box<dyn Any>, BadKey>,
) {
    let hides_built_in = S::is_built_in(name);
    let extension = Registered { name, key: S::KEY, defaults, hides_built_in, schema: T::json_schema, build };
    let mut all = REGISTRY.write().unwrap_or_else(PoisonError::into_inner);
    let is_plain =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    assert!(is_plain, "the name of an extension has only small letters, digits and hyphens, unlike `{name}`");
    assert!(
        !RESERVED.contains(&name) && all.iter().all(|other| other.name != name),
        "the name `{name}` is taken"
    );
    all.push(Box::leak(Box::new(extension)));
}

/// The extensions so far, in the order of their registration.
pub fn registered() -> Vec<&'static Registered> {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// A config's choice of an extension.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Named<S>(pub &'static str, PhantomData<S>);

impl<S> fmt::Debug for Named<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl<S: Seam> Named<S> {
    pub fn find(name: &str) -> Option<Self> {
        let found = registered().into_iter().find(|known| known.name == name && known.key == S::KEY);
        found.map(|known| Self(known.name, PhantomData))
    }
}

impl<'de, S: Seam> Deserialize<'de> for Named<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, noun) = (String::deserialize(deserializer)?, S::NOUN.to_lowercase());
        Self::find(&name)
            .ok_or_else(|| D::Error::custom(format!("this program has registered no {noun} named `{name}`")))
    }
}

/// A seam knows its built-in names from the enum that has them, if it has any.
pub(crate) trait HasBuiltIns {
    fn is_built_in(_name: &str) -> bool {
        false
    }
}

/// Makes an enum of built-in choices read a seam's extensions too, as its variant `Extension`.
///
/// The enum names itself as serde's `remote`, so that its derived reader is an inherent function. An extension is
/// looked for first: a program must keep its own part when a later release builds in one of the same name.
macro_rules! extensible {
    ($choice:ident, $seam:ident) => {
        impl<'de> serde::Deserialize<'de> for $choice {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let name = String::deserialize(deserializer)?;
                match $crate::base::extension::Named::find(&name) {
                    Some(extension) => Ok(Self::Extension(extension)),
                    None => Self::deserialize(serde::de::value::StrDeserializer::new(&name)),
                }
            }
        }

        impl $crate::base::extension::HasBuiltIns for $seam {
            fn is_built_in(name: &str) -> bool {
                use serde::de::value::{Error, StrDeserializer};
                $choice::deserialize(StrDeserializer::<Error>::new(name)).is_ok()
            }
        }
    };
}
pub(crate) use extensible;

/// Adds a seam's extensions to the schema of the enum that chooses among them.
pub(crate) fn add_choices<S: Seam>(schema: &mut Schema) {
    let Some(Json::Array(choices)) = schema.get_mut("oneOf") else { return };
    for extension in registered().into_iter().filter(|extension| extension.key == S::KEY) {
        let own = (extension.schema)(&mut SchemaGenerator::default());
        let help = own.get("description").cloned().unwrap_or_else(|| "An extension.".into());
        choices.retain(|choice| choice["const"] != extension.name);
        choices.push(json!({ "type": "string", "const": extension.name, "description": help }));
    }
}
