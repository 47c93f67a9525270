//! The scenario that a probe runs: the scale model, with a stream for each of its loads.

use gpuiosim_sim_core::{Bytes, Duration, Rate};

use super::classes::{Asker, CACHED_SPAN, ClassSpec, Kind, Requests, Scatter, State};
use crate::base::Op;
use crate::flow::{Class, Load};
use crate::stack::layer::buffered::WRITE_BACK_BYTES;
use crate::stack::plan::{CacheStart, Plan};
use crate::system::machine::Machine;
use crate::system::scenario::Scenario;
use crate::system::tenants::Tenant;
use crate::workload::{MAIN_STREAM, Pattern, WorkloadParams};

/// Workers read their own data set, but at least so many files each, and so much that their page cache has none of it.
const UNCACHED_BYTES: u64 = 64 * CACHED_SPAN;
const WORKERS_FILES: u64 = 16;

/// One load of a probe, with its class and the first tenant of its stream.
pub(super) struct Probed<'a> {
    pub load: Load,
    pub spec: ClassSpec<'a>,
    pub class: Class,
    pub first: &'a Tenant<'a>,
}

/// The scale model, and the machine that it stands for.
#[derive(Clone, Copy)]
pub(super) struct Machines<'a> {
    pub model: &'a Machine<'a>,
    pub real: &'a Machine<'a>,
}

impl Machines<'_> {
    /// The model's share of data that lies on all the drives of a plan.
    fn shrunk(self, plan: &Plan, bytes: u64) -> u64 {
        let drives = |machine: &Machine| {
            if plan.is_pooled() { machine.pooled_drives().len() } else { machine.pooled_drives().start }
        };
        if plan.has_drives() {
            (bytes as f64 * drives(self.model).max(1) as f64 / drives(self.real).max(1) as f64) as u64
        } else {
            bytes
        }
    }
}

impl Probed<'_> {
    /// Whether it is probed as the application that it is, since how its files lie decides what is read ahead.
    fn is_training(&self) -> bool {
        matches!(self.spec.kind, Kind::Application(Requests { asker: Asker::Workers, .. }))
            && self.spec.state == State::Sustained
    }

    /// Whether it reads what the application has written.
    fn reads_back(&self) -> bool {
        matches!(
            self.spec.kind,
            Kind::Application(Requests { op: Op::Read, asker: Asker::Shards { .. } | Asker::Blocks(_), .. })
        )
    }

    /// Whether chance decides how much work a number of its requests is.
    pub fn has_unlike_requests(&self) -> bool {
        let own = self.first.params;
        self.spec.kind == Kind::Pattern && (own.block_sizes.is_some() || own.read_share().fract() != 0.0)
    }

    /// A pattern keeps its name, and so its random numbers. No name in a config has a dot.
    pub fn stream_name(&self, number: usize) -> String {
        if self.spec.kind == Kind::Pattern || self.is_training() {
            self.spec.stream.to_owned()
        } else {
            format!("probe.{number}")
        }
    }

    fn workers(&self, machines: Machines, plan: &Plan) -> WorkloadParams {
        let (Load { tenants, depth, .. }, own) = (self.load, self.first.params);
        let training = own.training.as_ref().expect("only training has workers");
        let (ranks, workers) = match tenants == self.class.model_tenants {
            true => (depth, 1),
            false => (tenants, (depth + tenants / 2) / tenants),
        };
        let size = training.dataset.map_or(1, |data| data.sample_size.0 * data.samples_per_file());
        let room = if plan.is_pooled() {
            machines.shrunk(plan, self.first.client.stripe.capacity)
        } else {
            self.first.client.stripe.capacity
        };
        let least = (WORKERS_FILES * u64::from(depth)).max(if plan.has_page_cache() {
            UNCACHED_BYTES / size
        } else {
            0
        });
        let files =
            training.dataset.map_or(0, |data| data.files).max(least).min(room / size / 2).max(depth.into());
        WorkloadParams {
            training: Some(training.only_reading(ranks, workers, files)),
            ..own.as_plain_pattern()
        }
    }

    fn pattern(&self, machines: Machines, plan: &Plan) -> WorkloadParams {
        let own = self.first.params.without_an_end();
        let (op, asker) = match self.spec.kind {
            Kind::Pattern => {
                let span = own.span.or(machines.real.scenario.workload.span);
                return WorkloadParams { span: span.map(|span| Bytes(machines.shrunk(plan, span.0))), ..own };
            }
            Kind::Application(requests) => (requests.op, requests.asker),
            Kind::WriteBack | Kind::AllReduce => (Op::Write, Asker::Steps(None)),
        };
        let (scattered, files) = match asker {
            Asker::Steps(scatter) | Asker::Blocks(scatter) => (scatter, Some(1)),
            Asker::Shards { threads } => {
                (None, Some((self.load.depth / self.load.tenants).div_ceil(threads)))
            }
            Asker::Workers => (None, None),
        };
        WorkloadParams {
            pattern: match (op, scattered) {
                (Op::Read, None) => Pattern::Read,
                (Op::Read, Some(_)) => Pattern::Randread,
                (_, None) => Pattern::Write,
                (_, Some(_)) => Pattern::Randwrite,
            },
            block_size: Bytes(self.class.request_bytes as u64),
            span: match self.spec.state {
                State::Cached => Some(Bytes(CACHED_SPAN)),
                _ => scattered.filter(|_| op == Op::Write || !plan.has_page_cache()).map(
                    |Scatter { span, .. }| Bytes(machines.shrunk(plan, span).max(CACHED_SPAN.min(span))),
                ),
            },
            run_length: scattered.map(|scatter| scatter.run_length),
            // An application's buffered writers take no lock on their file.
            files: files.filter(|_| op == Op::Read || !plan.has_page_cache()),
            ..own.as_plain_pattern()
        }
    }

    /// Each of a node's tenants that writes has a thread for write-back, which takes all that its queue has room for.
    fn flushers(&self, real: &Machine) -> u32 {
        let tenants = self.first.shares.len().div_ceil(real.initiators);
        let training = real.scenario.workload.training.as_ref().filter(|_| self.first.serves_application);
        let room = (u64::from(self.first.arch.queues.depth) * WRITE_BACK_BYTES) as f64;
        let saved = training.and_then(|training| training.saved_in_a_node(real.initiators));
        saved
            .map_or(tenants, |(savers, bytes)| savers.min((bytes as f64 / room).round() as usize))
            .clamp(1, tenants) as u32
    }

    /// It has this share of its tenants' threads.
    fn stream(&self, machines: Machines, plan: &Plan, threads: f64) -> WorkloadParams {
        let (Self { load, spec, class, first }, mut params) = (self, self.pattern(machines, plan));
        params.outstanding = Some(load.depth);
        params.threads = match spec.kind {
            _ if spec.has_a_thread_for_each() && plan.is_on_cpu() => Some(load.depth),
            Kind::WriteBack => Some(load.tenants * self.flushers(machines.real)),
            Kind::Pattern if class.is_fixed && load.tenants as usize == class.tenants => params.threads,
            _ if first.cpu_threads() == 0 => params.threads,
            _ => Some(((f64::from(first.cpu_threads()) * threads).round() as u32).max(1) * load.tenants),
        };
        let keeps_shares = class.is_fixed && load.tenants >= class.model_tenants;
        if first.client.gpu.is_some() && spec.kind != Kind::WriteBack && !keeps_shares {
            params.gpu_shares =
                Some((0..machines.model.gpus.len() as u32).map(|gpu| (gpu < load.tenants).into()).collect());
        }
        params
    }
}

/// The model with nothing to do. Its streams stay, idle, so that it keeps its devices.
pub(super) fn idle(model: &Machine) -> Scenario {
    let mut scenario = model.scenario.clone();
    for params in scenario.stream.values_mut().chain([&mut scenario.workload]) {
        *params = WorkloadParams { outstanding: Some(0), ..params.without_an_end().as_plain_pattern() };
    }
    (scenario.workload.precision, scenario.arch.startup) = (Some(1.0), Duration::ZERO);
    scenario
}

/// With `requests`, the one load is counted.
pub(super) fn trial(machines: Machines, loads: &[Probed], requests: Option<u32>) -> Scenario {
    let (mut scenario, real) = (idle(machines.model), machines.real.scenario);
    let is = |state| loads.iter().any(|one| one.spec.state == state);
    let precision = scenario.workload.precision.filter(|_| requests.is_none());
    for (number, one) in loads.iter().enumerate() {
        let (mut plan, name) = (one.spec.plan(real), one.stream_name(number));
        plan.startup = Duration::ZERO;
        let sharers = loads
            .iter()
            .filter(|other| other.spec.stream == one.spec.stream && other.spec.kind != Kind::WriteBack);
        let threads =
            f64::from(one.load.depth) / sharers.map(|other| f64::from(other.load.depth)).sum::<f64>();
        let mut params = if one.is_training() {
            one.workers(machines, &plan)
        } else {
            one.stream(machines, &plan, threads)
        };
        let offered = one.class.offered.filter(|_| loads.len() > 1);
        params.rate =
            offered.map(|offered| Rate(offered / one.class.request_bytes * f64::from(one.load.tenants)));
        params.requests = requests.map(u64::from);
        // A batch that is in flight all at once falls on threads and warps that have room for more.
        if requests == Some(one.load.depth) && one.first.serves_application && !one.first.is_blocking {
            params.outstanding =
                Some(one.load.depth.max(one.first.outstanding.saturating_mul(one.load.tenants)));
        }
        // The lanes of warps that have no request take no buffer.
        for gpu in scenario
            .gpu_type
            .values_mut()
            .chain([&mut scenario.gpu])
            .filter(|_| one.first.serves_application && plan.is_on_gpu())
        {
            gpu.bar1 = Bytes(u64::MAX);
        }
        if name == MAIN_STREAM {
            (scenario.workload, scenario.arch) = (params, plan);
        } else {
            // The streams of one architecture share its caches and its queues.
            let is_mains = one.spec.kind == Kind::Pattern && real.arch_owner(one.spec.stream) == MAIN_STREAM;
            scenario.stream.insert(name, WorkloadParams { arch: (!is_mains).then_some(plan), ..params });
        }
    }
    (scenario.workload.precision, scenario.collective.size) = (precision, None);
    scenario.arch.cache_start = match loads[0].spec.kind {
        _ if is(State::Cached) => Some(CacheStart::Warm),
        _ if is(State::IntoBuffer) => Some(CacheStart::Cold),
        Kind::Pattern => real.arch.cache_start,
        _ => None,
    };
    for ssd in scenario.ssd_type.values_mut().chain([&mut scenario.ssd]) {
        if loads.iter().any(Probed::reads_back) {
            ssd.fill_if_fresh();
        }
        match is(State::IntoBuffer) {
            true => ssd.make_buffer_endless(),
            false if !is(State::IntoSlc) => ssd.ftl.slc_cache = Bytes(0),
            false => ssd.empty_slc_cache(),
        }
    }
    scenario
}
