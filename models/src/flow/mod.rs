//! Transfers as fluids: an event is the start or the end of one, whatever its size.
//!
//! This folder knows no hardware. A [`Prober`] runs the `burst` models briefly, and what their meters show is all that
//! is known of a path: its rate at each depth, what it takes of each resource, and how it fares beside others.
//! Transfers share resources by max-min fairness, weighted by their bytes in flight, as SimGrid's flows do.

mod cache;
mod channel;
mod curve;
mod engine;
mod lane;
mod leads;
mod ledger;
mod mixes;
mod rates;
mod reservoir;
mod sharing;
mod solver;

pub(crate) use cache::ObjectCache;
pub(crate) use channel::Discipline;
pub(crate) use engine::{Fluid, Transfer};
pub(crate) use lane::{Lane, Membership};
pub(crate) use ledger::Carried;
pub(crate) use reservoir::{Drain, ReservoirId, ReservoirSpec};

/// Requests that one probe stands for: those of one stream, direction and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SampleId(pub usize);

/// How many times the whole machine is the scale model that is probed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub nodes: f64,
    pub pool: f64,
    pub model_nodes: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    pub request_bytes: f64,
    /// Whether it ends in a pool that all nodes share.
    pub is_pooled: bool,
    /// Its tenants in the whole machine, and in the model.
    pub tenants: usize,
    pub model_tenants: u32,
    /// A probe with fewer requests in flight for each tenant would run other code.
    pub least_depth: u32,
    /// The most that one has in flight.
    pub most_depth: u32,
    /// The requests in flight that should fill the model. Deeper loads are probed only if these do not.
    pub filling_depth: u32,
    /// The bytes a second that each tenant of an open loop offers.
    pub offered: Option<f64>,
    /// Whether its depth never changes, so that a probe of that one depth may stand for all of a run.
    pub is_fixed: bool,
    /// Whether its transfers come and go in every length and mix, as a KV cache's do. No one of those decides the result, so
    /// its probes are shorter, one lead stands for all, and a mix is known by the ratio of its depths.
    pub is_coarse: bool,
    /// Whether it can be probed beside others. One that needs a buffer or a cache to be in some state cannot.
    pub mixes: bool,
}

/// So many requests in flight, dealt among the first so many of a class's tenants in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub class: ClassId,
    pub tenants: u32,
    pub depth: u32,
}

/// Whose a resource is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Node,
    /// The targets', which all nodes use alike.
    Pool,
    /// One for the whole machine, however large.
    Machine,
}

/// What a byte takes of a kind of resource, in one node or in the model's pool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ResourceDemand {
    pub kind: usize,
    pub scope: Scope,
    pub seconds: f64,
}

/// What one probe found.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    pub id: SampleId,
    pub seconds: f64,
    /// Bytes a second, for each load.
    pub rates: Vec<f64>,
    pub demands: Vec<ResourceDemand>,
    /// Whose resource was full, if any was.
    pub full: Option<Scope>,
    /// The utilisation of the busiest resource outside the pool.
    pub own_utilisation: f64,
}

/// The seconds that some requests take on an idle machine, or a part of those.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BatchTimes {
    /// Until the first request has ended.
    pub first_request: f64,
    /// Until all have: the first time, and when they follow on from others.
    pub first: f64,
    pub later: f64,
}

pub(crate) trait Prober {
    type Error;

    fn scale(&self) -> Scale;

    fn class(&self, id: ClassId) -> Class;

    /// Runs loads side by side until they are steady. With several, open loops keep their rates.
    fn steady(&mut self, loads: &[Load]) -> Result<Sample, Self::Error>;

    fn batch(&mut self, load: Load, requests: u32) -> Result<BatchTimes, Self::Error>;

    /// Whether probes that would only refine an answer can still be afforded.
    fn may_refine(&self) -> bool;
}
