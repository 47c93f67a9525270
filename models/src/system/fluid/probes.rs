//! Answers the fluid model's questions by probing the scale model, and keeps what the probes showed.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpuiosim_sim_core::{Duration, Meter, Rate};

use super::classes::{Asker, ClassSpec, Kind, Requests, State};
use super::exchanges;
use super::model::ScaleModel;
use super::probe::{self, Measured, Repeats};
use super::trial::{Machines, Probed, idle, trial};
use super::validity::BULK_BYTES;
use crate::flow::{BatchTimes, Class, ClassId, Load, Prober, ResourceDemand, Sample, SampleId, Scale, Scope};
use crate::hardware::host::HOST_CORES;
use crate::system::machine::Machine;
use crate::system::run::System;
use crate::system::tenants::Tenant;
use crate::system::verdict::FULL;
use crate::system::{SimError, resource_kind};

/// After so many events in all, a run probes only what it cannot do without.
const EVENTS_TO_REFINE: u64 = 60_000_000;
const COARSE_EVENTS_TO_REFINE: u64 = 10_000_000;
/// A resource that a class keeps less busy than this share of its busiest one is left out of its demands.
const SLIGHT: f64 = 0.1;
/// Drives share a load evenly if their mean is at least this share of the busiest.
const EVEN: f64 = 0.6;
/// Sizes within this factor of each other share a class.
const LIKE_SIZE: f64 = 1.15;
const AT_ONCE: Rate = Rate(1e9);

pub(super) struct Probes<'a> {
    machine: &'a Machine<'a>,
    tenants: &'a [Tenant<'a>],
    pub model: &'a ScaleModel,
    model_machine: Machine<'a>,
    classes: Vec<(ClassSpec<'a>, Class, &'a Tenant<'a>)>,
    /// Each kind of resource, and its direction.
    kinds: Vec<(String, &'static str)>,
    pub samples: Vec<Arc<Measured>>,
    gathering: Option<f64>,
    lone_writes: BTreeMap<ClassId, [Duration; 2]>,
    pub events: u64,
}

impl<'a> Probes<'a> {
    pub fn new(
        machine: &'a Machine<'a>,
        tenants: &'a [Tenant<'a>],
        model: &'a ScaleModel,
    ) -> Result<Self, SimError> {
        let (model_machine, (classes, kinds, samples)) = (Machine::new(&model.scenario)?, Default::default());
        Ok(Self {
            machine,
            tenants,
            model,
            model_machine,
            classes,
            kinds,
            samples,
            gathering: None,
            lone_writes: BTreeMap::new(),
            events: 0,
        })
    }

    pub fn class_of(&mut self, spec: ClassSpec<'a>) -> ClassId {
        let is_like = |known: &ClassSpec| match (known.kind, spec.kind) {
            (Kind::Application(mut known_requests), Kind::Application(requests)) => {
                let ratio = std::mem::replace(&mut known_requests.bytes, requests.bytes) as f64
                    / requests.bytes as f64;
                ClassSpec { kind: Kind::Application(known_requests), ..*known } == spec
                    && ratio.max(ratio.recip()) <= LIKE_SIZE
            }
            _ => *known == spec,
        };
        ClassId(self.classes.iter().position(|known| is_like(&known.0)).unwrap_or_else(|| {
            let mut streams = self.tenants.chunk_by(|a, b| a.stream == b.stream);
            let own = streams.find(|own| own[0].stream == spec.stream).expect("a class has a stream");
            let stands_for =
                |tenant: &&Tenant| spec.threads.is_none_or(|threads| threads == tenant.cpu_threads());
            let first = own
                .iter()
                .rev()
                .filter(stands_for)
                .max_by_key(|tenant| tenant.cpu_threads())
                .unwrap_or(&own[0]);
            self.classes.push((spec, spec.class(self.machine, self.model, own, first), first));
            self.classes.len() - 1
        }))
    }

    /// The bytes a second at which each GPU of a node sends to the first.
    pub fn gathering_rate(&mut self) -> Result<f64, SimError> {
        if self.gathering.is_none() {
            let (mut scenario, senders) =
                (idle(&self.model_machine), exchanges::senders(&self.model_machine));
            scenario.collective.size = None;
            let measured = probe::measure(&scenario, "gathering", &senders, exchanges::probe_gathering)?;
            (self.events, self.gathering) = (self.events + measured.events, Some(measured.rate()));
        }
        Ok(self.gathering.unwrap_or_default())
    }

    /// How long one write takes on an idle machine, and how long a flush that follows it.
    fn lone_write(&mut self, spec: ClassSpec<'a>) -> Result<[Duration; 2], SimError> {
        let class = self.class_of(spec);
        if !self.lone_writes.contains_key(&class) {
            let loads = self.probed(&[Load { class, tenants: 1, depth: 1 }]);
            let mut scenario = trial(self.machines(), &loads, Some(2));
            let own = scenario.stream.get_mut(&loads[0].stream_name(0)).expect("a trial has its load");
            // A closed loop would find a steady drive's buffer full.
            (own.flush_every, own.outstanding, own.rate) = (Some(1), Some(1), Some(AT_ONCE));
            let measured =
                probe::measure(&scenario, "batch", &[], |system| probe::in_batches(system, Repeats::Never))?;
            self.events += measured.events;
            self.lone_writes
                .insert(class, [measured.first_request, measured.first_batch - measured.first_request]);
        }
        Ok(self.lone_writes[&class])
    }

    pub fn write_latency(&mut self, stream: &'a str, writes: Requests) -> Result<Duration, SimError> {
        Ok(self.lone_write(ClassSpec::new(stream, Kind::Application(writes), State::IntoBuffer))?[0])
    }

    /// The time by which the media lag behind a buffer: that of flushing one small write.
    pub fn media_lag(&mut self, stream: &'a str, writes: Requests) -> Result<Duration, SimError> {
        let small = Requests { bytes: BULK_BYTES, asker: Asker::Steps(None), lanes: None, ..writes };
        Ok(self.lone_write(ClassSpec::new(stream, Kind::Application(small), State::IntoSlc))?[1])
    }

    fn machines(&self) -> Machines<'_> {
        Machines { model: &self.model_machine, real: self.machine }
    }

    fn probed(&self, loads: &[Load]) -> Vec<Probed<'a>> {
        let probed = |&load: &Load| {
            let (spec, class, first) = self.classes[load.class.0];
            Probed { load, spec, class, first }
        };
        loads.iter().map(probed).collect()
    }

    fn sample(&mut self, measured: Arc<Measured>, loads: &[Probed]) -> Sample {
        let counts_cores = !loads[0].spec.has_a_thread_for_each();
        let (seconds, mut busiest) = (measured.window.as_secs(), BTreeMap::new());
        let (mut full, mut own_utilisation) = ((FULL, None), f64::MIN_POSITIVE);
        for (name, meter, busy) in measured.readings.meters().filter(|reading| !reading.1.is_slots) {
            let (scope, share) =
                (self.model.scope(name.rsplit_once('.').unwrap_or_default().0, Some(meter)), busy / seconds);
            own_utilisation = own_utilisation.max(if scope == Scope::Node { share } else { 0.0 });
            // The meter of a host's cores is a mean over those that have a thread, so it is no share of the node.
            let is_cores = meter == HOST_CORES;
            if share >= full.0
                && (counts_cores || !is_cores)
                && !has_an_idler_twin(&measured, name, meter, busy)
            {
                full = (share, Some(scope));
            }
            if !is_cores {
                let most = busiest.entry((scope, resource_kind(name), meter.what)).or_insert(0.0f64);
                *most = most.max(share);
            }
        }
        // One full drive, as under a file with one stripe, would be no less full in a larger pool.
        let links = measured
            .readings
            .meters()
            .filter(|(name, meter, _)| !meter.is_slots && resource_kind(name) == "ssd.link");
        let (all, busiest_link) =
            links.fold((0.0, 0.0f64), |(all, most), (.., busy)| (all + busy, most.max(busy)));
        let is_even = all >= EVEN * busiest_link * self.model_machine.pooled_drives().len() as f64;
        let full = full.1.map(|scope| if scope == Scope::Pool && !is_even { Scope::Node } else { scope });
        let rate = measured.rate();
        let tops: BTreeMap<_, _> = [Scope::Node, Scope::Pool, Scope::Machine]
            .map(|scope| {
                (scope, busiest.iter().filter(|one| one.0.0 == scope).map(|one| *one.1).fold(0.0, f64::max))
            })
            .into();
        let mut demands = Vec::new();
        for ((scope, kind, what), share) in
            busiest.into_iter().filter(|(key, share)| *share > SLIGHT * tops[&key.0])
        {
            let kind = (kind, what);
            let place = self.kinds.iter().position(|known| *known == kind).unwrap_or(self.kinds.len());
            self.kinds.extend((place == self.kinds.len()).then_some(kind));
            let carried = if scope == Scope::Node { rate / measured.nodes as f64 } else { rate };
            demands.push(ResourceDemand { kind: place, scope, seconds: share.min(1.0) / carried });
        }
        let rate_of = |(number, one): (usize, &Probed)| {
            measured.rates.get(&one.stream_name(number)).copied().unwrap_or(rate)
        };
        let (id, rates) =
            (SampleId(self.samples.len()), loads.iter().enumerate().map(rate_of).collect::<Vec<_>>());
        self.samples.push(measured);
        Sample { id, seconds, rates, demands, full, own_utilisation }
    }
}

/// Whether this is one of a target's NICs, and another has room. A closed loop keeps to its threads, and so to their
/// connections, so a deeper one may yet use the other.
fn has_an_idler_twin(measured: &Measured, name: &str, meter: Meter, busy: f64) -> bool {
    let Some((node, _)) = name.split_once(".nic").filter(|_| name.starts_with("target")) else {
        return false;
    };
    let mut twins: BTreeMap<&str, f64> = BTreeMap::new();
    for (other, _, busy) in measured.readings.meters().filter(|other| other.1 == meter) {
        if other.split_once(".nic").is_some_and(|(own, _)| own == node) {
            twins.entry(other).and_modify(|most| *most = most.max(busy)).or_insert(busy);
        }
    }
    twins.values().any(|&other| other < FULL * FULL * busy)
}

impl Prober for Probes<'_> {
    type Error = SimError;

    fn scale(&self) -> Scale {
        self.model.scale
    }

    fn class(&self, id: ClassId) -> Class {
        self.classes[id.0].1
    }

    fn steady(&mut self, loads: &[Load]) -> Result<Sample, SimError> {
        let loads = self.probed(loads);
        let scenario = || trial(self.machines(), &loads, None);
        let measured =
            match loads[0].spec.state {
                _ if loads[0].spec.kind == Kind::AllReduce => {
                    let mut scenario = idle(&self.model_machine);
                    scenario.collective.period = None;
                    // A ring leaves each leaf once, however many nodes share its uplinks.
                    if let Some(each) = self.machine.scenario.net.nodes_per_leaf.filter(|&each| {
                        self.machine.initiators > each as usize && self.model.scale.nodes > 1.0
                    }) {
                        scenario.net.nodes_per_leaf = Some(1);
                        scenario.net.oversubscription /= f64::from(each);
                    }
                    probe::measure(&scenario, "all-reduce", &[], exchanges::probe_all_reduce)?
                }
                State::IntoBuffer => probe::measure(&scenario(), "briefly", &[], probe::briefly)?,
                _ if loads.iter().all(|one| one.class.is_fixed) => {
                    probe::measure_whole(&scenario(), "at length", probe::at_length)?
                }
                _ if loads.iter().all(|one| one.class.is_coarse) => {
                    probe::measure(&scenario(), "coarsely", &[], probe::coarsely)?
                }
                _ => probe::measure(&scenario(), "steady", &[], probe::until_steady)?,
            };
        self.events += measured.events;
        Ok(self.sample(measured, &loads))
    }

    fn batch(&mut self, load: Load, requests: u32) -> Result<BatchTimes, SimError> {
        let loads = self.probed(&[load]);
        let scenario = trial(self.machines(), &loads, Some(requests));
        let (name, how): (_, fn(System) -> _) = match self.machine.scenario.workload.has_barriers() {
            _ if loads[0].has_unlike_requests() => {
                ("mean batch", |system| probe::in_batches(system, Repeats::ForMean))
            }
            _ if loads[0].spec.kind == Kind::Pattern => {
                ("batch", |system| probe::in_batches(system, Repeats::Never))
            }
            true => ("batches in step", |system| probe::in_batches(system, Repeats::InStep)),
            false => ("batches", |system| probe::in_batches(system, Repeats::Apart)),
        };
        let measured = probe::measure(&scenario, name, &[], how)?;
        self.events += measured.events;
        let [first_request, first, later] =
            [measured.first_request, measured.first_batch, measured.window].map(Duration::as_secs);
        Ok(BatchTimes { first_request, first, later })
    }

    fn may_refine(&self) -> bool {
        let is_coarse = self.classes.iter().all(|known| known.1.is_coarse);
        self.events < if is_coarse { COARSE_EVENTS_TO_REFINE } else { EVENTS_TO_REFINE }
    }
}
