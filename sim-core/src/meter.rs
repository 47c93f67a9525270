//! What a model declares about each of its resources.

/// A kind of resource: how a report names it, and which keys change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Meter {
    /// What follows its owner's name: `dies` in `ssd3.dies`.
    pub name: &'static str,
    /// What it is, as a phrase for a sentence.
    pub what: &'static str,
    /// Whether it is held while other resources work, so that it fills whenever one of them does.
    pub is_slots: bool,
    /// Keys that each give it twice the capacity. With none, the key of its own name does.
    pub keys: &'static [&'static str],
    /// Whether those are costs, which must be halved to do that.
    pub are_costs: bool,
    /// The keys whose values decide how much it can do, where those are others than `keys`.
    pub rests_on: &'static [&'static str],
}

impl Meter {
    /// A resource that works on one thing after another, such as a link or a core.
    pub const fn server(name: &'static str, what: &'static str) -> Self {
        Self { name, what, is_slots: false, keys: &[], are_costs: false, rests_on: &[] }
    }

    /// A resource that is held while others work, such as tags.
    pub const fn slots(name: &'static str, what: &'static str) -> Self {
        Self { is_slots: true, ..Self::server(name, what) }
    }

    /// The same, where twice the value of any of these keys doubles it.
    pub const fn doubled_by(self, keys: &'static [&'static str]) -> Self {
        Self { keys, ..self }
    }

    /// The same, where half the value of any of these keys doubles it.
    pub const fn doubled_by_halving(self, keys: &'static [&'static str]) -> Self {
        Self { keys, are_costs: true, ..self }
    }

    /// The same, where these keys decide how much it can do.
    pub const fn resting_on(self, rests_on: &'static [&'static str]) -> Self {
        Self { rests_on, ..self }
    }

    /// The same in other words, as for a link's other direction.
    pub const fn described(self, what: &'static str) -> Self {
        Self { what, ..self }
    }

    /// The name of one that belongs to `owner`. Without an owner, its own name is whole.
    pub fn name_of(&self, owner: &str) -> String {
        if owner.is_empty() { self.name.to_owned() } else { format!("{owner}.{}", self.name) }
    }
}
