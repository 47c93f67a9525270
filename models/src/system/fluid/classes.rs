//! What each class of requests is.

use gpuiosim_sim_core::Bytes;

use super::exchanges;
use super::model::ScaleModel;
use crate::base::{Leg, Op};
use crate::flow::Class;
use crate::stack::layer::buffered::WRITE_BACK_BYTES;
use crate::stack::plan::Plan;
use crate::system::machine::Machine;
use crate::system::scenario::Scenario;
use crate::system::tenants::Tenant;
use crate::workload::WorkloadParams;

/// So many bytes in flight for each drive fill a Gen5 drive for over half a millisecond.
const FILLING_BYTES: u64 = 8 << 20;
/// A path with few drives, or none, may still be a long one.
const FEWEST_DRIVES: u64 = 4;
/// The data that a probe of hits goes round. Its cache has twice that room, and a probe of misses or of sustained writes no more.
pub(super) const CACHED_SPAN: u64 = 1 << 30;

/// Requests that fall at random in data of this size, in runs of so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scatter {
    pub span: u64,
    pub run_length: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Asker {
    /// Kernels, whose batches the stream's threads share.
    Steps(Option<Scatter>),
    /// A queue of a KV cache's transfers, which keeps one depth in flight.
    Blocks(Option<Scatter>),
    /// A data set's workers, each of which waits for its one request.
    Workers,
    /// So many such threads for each file of a checkpoint.
    Shards { threads: u32 },
}

/// An application's requests of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Requests {
    pub op: Op,
    pub bytes: u64,
    pub leg: Leg,
    pub asker: Asker,
    /// The lanes of a warp that have one, if each warp asks only for its own.
    pub lanes: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Those of a synthetic stream, as they are.
    Pattern,
    Application(Requests),
    /// The page cache's writes.
    WriteBack,
    /// What the GPUs of a node send in an all-reduce.
    AllReduce,
}

/// What has memory, as a class finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Buffers and SLC caches are full, and an application's reads miss.
    Sustained,
    /// The SLC caches have room.
    IntoSlc,
    /// The drives' buffers have room, or the page cache has.
    IntoBuffer,
    /// The page cache has the data.
    Cached,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ClassSpec<'a> {
    pub stream: &'a str,
    pub kind: Kind,
    pub state: State,
    /// The CPU threads of each tenant, where that is fewer than others of the stream have.
    pub threads: Option<u32>,
}

impl WorkloadParams {
    /// The mean bytes of a synthetic request, flushes included.
    pub(super) fn bytes_per_request(&self) -> f64 {
        let flushes = self.flush_every.map_or(0.0, |every| (1.0 - self.read_share()) / f64::from(every));
        self.mean_data_bytes() / (1.0 + flushes)
    }
}

impl<'a> ClassSpec<'a> {
    pub fn new(stream: &'a str, kind: Kind, state: State) -> Self {
        Self { stream, kind, state, threads: None }
    }

    pub fn plan(&self, scenario: &Scenario) -> Plan {
        let plan = match (scenario.arch_of(self.stream), self.kind) {
            (plan, Kind::Application(_)) => &plan.with_whole_reads(),
            (plan, _) => plan,
        };
        match self.kind {
            Kind::Pattern | Kind::AllReduce => plan.clone(),
            Kind::WriteBack => plan.of_write_back(),
            Kind::Application(Requests { leg: Leg::Storage, .. }) => plan.ending_in_host(),
            Kind::Application(Requests { leg: Leg::Copy, .. }) => plan.of_copies(),
            Kind::Application(Requests { lanes, .. }) if self.state == State::IntoBuffer => {
                plan.with_lanes(lanes)
            }
            Kind::Application(Requests { lanes, .. }) => {
                plan.with_page_cache_of(Bytes(2 * CACHED_SPAN)).with_lanes(lanes)
            }
        }
    }

    pub fn has_a_thread_for_each(&self) -> bool {
        matches!(self.kind, Kind::Application(Requests { asker: Asker::Workers | Asker::Shards { .. }, .. }))
    }

    /// `own` are the tenants of its stream, for which `first` stands.
    pub fn class(&self, machine: &Machine, model: &ScaleModel, own: &[Tenant], first: &Tenant) -> Class {
        let (scenario, plan) = (machine.scenario, self.plan(machine.scenario));
        let request_bytes = match self.kind {
            Kind::Pattern => first.params.bytes_per_request(),
            Kind::Application(requests) => requests.bytes as f64,
            Kind::AllReduce => return exchanges::all_reduce_class(machine, model),
            Kind::WriteBack => scenario.arch_of(self.stream).largest_command().min(WRITE_BACK_BYTES) as f64,
        };
        let drives = machine.peers_of(&first.client.drives).len() as f64
            / if plan.is_pooled() { model.scale.pool } else { model.scale.nodes };
        let filling = FILLING_BYTES * (drives as u64).max(FEWEST_DRIVES);
        let is_shared = plan.is_on_cpu() && self.kind != Kind::WriteBack && !self.has_a_thread_for_each();
        // Probes load the GPUs evenly, and the solver gives each its share.
        let tenants = first.params.gpu_shares.as_ref().map_or(own.len(), Vec::len);
        let model_tenants = match self.kind {
            Kind::WriteBack => model.scale.model_nodes as f64,
            _ => (tenants as f64 / model.scale.nodes).ceil(),
        };
        Class {
            request_bytes,
            is_pooled: plan.is_pooled(),
            tenants: if self.kind == Kind::WriteBack { machine.initiators } else { tenants },
            model_tenants: model_tenants as u32,
            // With one request each, threads would call cuFile in another way.
            least_depth: if is_shared { first.workers.count * first.workers.capacity.min(2) } else { 1 },
            most_depth: first.depth() as u32,
            filling_depth: (filling as f64 / request_bytes).ceil().max(2.0) as u32,
            offered: first.params.rate.map(|rate| rate.0 * request_bytes / own.len() as f64),
            is_fixed: self.kind == Kind::Pattern && first.params.gpu_shares.is_none(),
            is_coarse: match self.kind {
                Kind::Application(requests) => matches!(requests.asker, Asker::Blocks(_)),
                Kind::WriteBack => first.serves_application && scenario.workload.serving.is_some(),
                _ => false,
            },
            mixes: !matches!(self.state, State::IntoBuffer | State::Cached)
                && (plan.has_drives() || self.kind == Kind::Pattern),
        }
    }
}
