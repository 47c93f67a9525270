//! One brief run of the `burst` models. It needs rates and meters, and no tails, so it ends sooner than a timed run.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Add;
use std::sync::{Arc, Mutex};

use gpuiosim_sim_core::{Duration, Meter, Rate, Readings, Reservoir, Time};

use crate::base::{Note, Stage};
use crate::hardware::host::HOST_CORES;
use crate::system::machine::Machine;
use crate::system::run::{System, always};
use crate::system::scenario::Scenario;
use crate::system::tenants::{Tenant, apportion};
use crate::system::verdict::FULL;
use crate::system::{SimError, pilot, resource_kind, tenants};
use crate::workload::{Amount, NoTraces, Source, WANDERINGS};

/// A warm-up and a window each last for at least so many times every stream's depth, and for so many bytes.
const WARM_UP_DEPTHS: f64 = 2.0;
const WINDOW_DEPTHS: f64 = 2.0;
const WARM_UP_BYTES: f64 = 100e6;
const WINDOW_BYTES: f64 = 100e6;
/// A window grows by this factor until the rates agree.
const GROWTH: f64 = 1.6;
const PRECISION: f64 = 0.01;
const USUAL: Care =
    Care { windows: 1, events: MOST_EVENTS, agreements: 2, precision: PRECISION, is_sustained: true };
const THOROUGH: Care = Care { windows: 3, events: 3 * MOST_EVENTS, ..USUAL };
const COARSE: Care = Care { windows: 4, events: MOST_EVENTS / 8, agreements: 1, precision: 0.03, ..USUAL };
/// A batch is repeated until there have been so many bytes, or so many repeats.
const BATCHES_BYTES: f64 = 300e6;
const MOST_BATCHES: u64 = 16;
/// For a mean, or for tenants to drift apart.
const FEWEST_REPEATS: u64 = 3;
/// Each part gives up after so many events.
const MOST_EVENTS: u64 = 8_000_000;
/// A buffer that keeps less than this share of what it is given is as full as it gets.
const SETTLED: f64 = 0.03;
/// The probes that a process keeps, for the other runs of a sweep, a search or a comparison.
const MOST_KEPT: usize = 512;

#[derive(Clone, Copy)]
struct Care {
    /// It starts with so many times the least window, and gives up after so many events.
    windows: u32,
    events: u64,
    /// So many times running, a longer window must move no rate by more than this share.
    agreements: u32,
    precision: f64,
    /// Whether what is written in the window must also reach the drives in it.
    is_sustained: bool,
}

pub(super) struct Measured {
    pub window: Duration,
    pub first_request: Duration,
    pub first_batch: Duration,
    pub readings: Readings,
    /// Each stream's bytes a second, by its name.
    pub rates: BTreeMap<String, f64>,
    /// The nodes that had tenants, and the cores of the first that had a thread.
    pub nodes: usize,
    pub cores: f64,
    pub stages: [f64; Stage::COUNT],
    pub events: u64,
    /// What the software had to say, such as that it fell back to another route.
    pub notes: Vec<Note>,
}

/// Of the first node.
pub(super) fn cores_with_threads(machine: &Machine, tenants: &[Tenant]) -> f64 {
    let threads: u32 = tenants.iter().filter(|tenant| tenant.client.node == 0).map(Tenant::cpu_threads).sum();
    threads.clamp(1, machine.scenario.host.cores).into()
}

impl Measured {
    /// How many times thinner a meter's work is spread in a run that has so many cores with a thread.
    pub fn thinning(&self, meter: Meter, cores: f64) -> f64 {
        if meter == HOST_CORES { cores / self.cores } else { 1.0 }
    }

    pub fn rate(&self) -> f64 {
        self.rates.values().sum()
    }

    pub fn bytes(&self) -> f64 {
        self.rate() * self.window.as_secs()
    }
}

/// What `how` finds of a scenario, from an earlier run in this process if there was one. `name` tells the ways apart.
pub(super) fn measure(
    scenario: &Scenario,
    name: &str,
    gatherings: &[(usize, usize)],
    how: fn(System) -> Result<Measured, SimError>,
) -> Result<Arc<Measured>, SimError> {
    remembered(scenario, name, |machine| {
        how(System::with_gatherings(machine, &tenants::tenants(machine)?, &NoTraces, gatherings)?)
    })
}

/// The same for a scenario that stands for all of a run, and so starts as that would under `burst`.
pub(super) fn measure_whole(
    scenario: &Scenario,
    name: &str,
    how: fn(System) -> Result<Measured, SimError>,
) -> Result<Arc<Measured>, SimError> {
    remembered(scenario, name, |machine| {
        let mut tenants = tenants::tenants(machine)?;
        pilot::weigh(machine, &mut tenants, &NoTraces)?;
        how(System::new(machine, &tenants, &NoTraces)?)
    })
}

fn remembered(
    scenario: &Scenario,
    name: &str,
    run: impl FnOnce(&Machine) -> Result<Measured, SimError>,
) -> Result<Arc<Measured>, SimError> {
    static KEPT: Mutex<BTreeMap<u64, Arc<Measured>>> = Mutex::new(BTreeMap::new());
    let kept = || KEPT.lock().expect("nothing panics while it holds the lock");
    let mut hasher = DefaultHasher::new();
    (name, format!("{scenario:?}")).hash(&mut hasher);
    let key = hasher.finish();
    if let Some(known) = kept().get(&key) {
        return Ok(known.clone());
    }
    let measured = Arc::new(run(&Machine::new(scenario)?)?);
    let mut kept = kept();
    if kept.len() == MOST_KEPT {
        kept.clear();
    }
    kept.insert(key, measured.clone());
    Ok(measured)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeats {
    Never,
    /// In step, for the mean of a batch whose work is drawn at random.
    ForMean,
    /// Each tenant waits for the others.
    InStep,
    /// Each goes on as soon as it can, so that they drift apart.
    Apart,
}

/// Runs a counted stream to its end, and a short one again and again, as an application's steps would.
///
/// It keeps the time of the first apart, since nothing has read ahead for it. The window is the mean time of the rest.
pub(super) fn in_batches(mut system: System, repeats: Repeats) -> Result<Measured, SimError> {
    let (tenants, params) = (system.tenants, system.tenants[0].params);
    let requests = params.requests.expect("a batch is counted");
    let needs_more = repeats == Repeats::ForMean || repeats == Repeats::Apart && tenants.len() > 1;
    let fewest = if needs_more { FEWEST_REPEATS } else { 0 };
    let most = if repeats == Repeats::Never { 0 } else { MOST_BATCHES };
    let further = ((BATCHES_BYTES / (requests as f64 * params.mean_data_bytes())) as u64).clamp(fewest, most);
    let mut left = vec![further; tenants.len()];
    let (mut first_request, mut first_ends) = (Duration::ZERO, Vec::new());
    system.world.demand.finished = Some(Vec::new());
    system.open_window();
    system.start();
    while system.world.demand.sources.iter().any(|source| !source.is_finished()) {
        (system.world.demand.outcome, system.world.demand.unfinished) = (None, 1);
        system.run_until(u64::MAX, |system| system.world.demand.outcome.is_some())?;
        if let Some((first, _)) = system.world.demand.finished.take().iter().flatten().next() {
            first_request = first.charged - Time::ZERO;
        }
        let is_idle: Vec<_> = system.world.demand.sources.iter().map(Source::is_finished).collect();
        for (place, tenant) in
            tenants.iter().enumerate().filter(|_| repeats == Repeats::Apart || !is_idle.contains(&false))
        {
            if is_idle[place] && left[place] > 0 {
                first_ends.extend((left[place] == further).then_some((place, system.world.now())));
                left[place] -= 1;
                system.world.demand.sources[place].resume(apportion(
                    requests,
                    &tenant.shares,
                    tenant.place,
                ))?;
                system.initiators[place].offer(&mut system.world);
            }
        }
    }
    let (now, sources) = (system.world.now(), &system.world.demand.sources);
    let end = |place: usize| if repeats == Repeats::Apart { sources[place].last_completion } else { now };
    let repeating: f64 = first_ends.iter().map(|&(place, first)| end(place).since(first).as_secs()).sum();
    let first_batch = first_ends.last().map_or(now, |last| last.1) - Time::ZERO;
    let window = match further * first_ends.len() as u64 {
        0 => first_batch,
        batches => Duration::from_secs(repeating / batches as f64),
    };
    let first_batch =
        if repeats == Repeats::ForMean { (now - Time::ZERO) / (further + 1) } else { first_batch };
    Ok(Measured { first_request, first_batch, window, ..system.measured() })
}

/// Runs an application, whose time is the window.
pub(super) fn to_its_end(mut system: System) -> Result<Measured, SimError> {
    system.open_window();
    system.start();
    system.run_until(u64::MAX, |system| system.world.demand.outcome.is_some())?;
    system.world.demand.outcome.take().transpose()?;
    Ok(system.measured())
}

/// Runs streams until their rates are known, with buffers that cannot fill.
pub(super) fn briefly(mut system: System) -> Result<Measured, SimError> {
    system.warm_up()?;
    system.measure(Care { is_sustained: false, ..USUAL })
}

/// The same, once the buffers are full.
pub(super) fn until_steady(system: System) -> Result<Measured, SimError> {
    settled(system)?.measure(USUAL)
}

/// The same with more care, for loads that last for a whole run.
pub(super) fn at_length(system: System) -> Result<Measured, SimError> {
    settled(system)?.measure(THOROUGH)
}

/// The same with less, for loads that come and go.
pub(super) fn coarsely(system: System) -> Result<Measured, SimError> {
    settled(system)?.measure(COARSE)
}

/// Whether a buffer has kept more than a little of what it was given.
fn fills(change: &Reservoir) -> bool {
    change.held > SETTLED * change.taken
}

fn settled(mut system: System) -> Result<System, SimError> {
    system.warm_up()?;
    while system.world.io.agenda.processed() < MOST_EVENTS {
        let completed = |system: &System| {
            (0..system.streams().count()).map(|stream| system.done(stream).requests).sum::<f64>()
        };
        let (now, earlier, before) = (system.world.now(), completed(&system), system.read_meters());
        let end = now + (now - Time::ZERO) / 4;
        let depth: f64 = system.closed_loops().map(|(_, depth)| depth).sum();
        system.run_until(MOST_EVENTS, |system| {
            system.world.now() >= end && completed(system) >= earlier + depth
        })?;
        if !system.is_filling(&before) {
            break;
        }
    }
    Ok(system)
}

impl System<'_> {
    pub(super) fn run_until(&mut self, events: u64, is_done: impl Fn(&Self) -> bool) -> Result<(), SimError> {
        let end = self.world.io.agenda.processed().saturating_add(events);
        while !is_done(self) && self.world.io.agenda.processed() < end {
            self.take_events(&mut always)?;
        }
        Ok(())
    }

    /// The place and the depth of each.
    fn closed_loops(&self) -> impl Iterator<Item = (usize, f64)> {
        let closed = self.streams().enumerate().filter(|(_, own)| !own[0].params.is_open_loop());
        closed.map(|(stream, own)| match &own[0].params.training {
            Some(training) => {
                (stream, training.ranks() as f64 * f64::from(training.threads_on(own[0].stream)))
            }
            None => (stream, own.iter().map(|tenant| tenant.depth() as f64).sum()),
        })
    }

    /// Whether the streams have had so many times their depths, and so many bytes, since their batches began.
    fn has_had(&self, depths: f64, bytes: f64) -> bool {
        (0..self.streams().count()).map(|stream| self.done(stream).bytes).sum::<f64>() >= bytes
            && self.closed_loops().all(|(stream, depth)| self.done(stream).requests >= depths * depth)
    }

    fn done(&self, stream: usize) -> Amount {
        let (demand, places) = (&self.world.demand, self.places_of(stream));
        let (tenant, requests) = (&self.tenants[places.start], demand.means.total(stream).requests);
        match tenant.serves_application {
            true => demand.sources[places]
                .iter()
                .map(|source| source.app_ios_done)
                .fold(Amount::default(), Add::add),
            false => Amount { requests, bytes: requests * tenant.params.bytes_per_request() },
        }
    }

    fn warm_up(&mut self) -> Result<(), SimError> {
        self.restart_batches();
        self.start();
        self.run_until(u64::MAX, |system| system.has_had(1.0, 0.0))?;
        // Requests gather at the slowest drive, which gets only its share of each depth.
        let depths = if self.machine.has_unlike_drives() {
            WARM_UP_DEPTHS.max(self.machine.drives.len() as f64)
        } else {
            WARM_UP_DEPTHS
        };
        self.run_until(MOST_EVENTS, |system| system.has_had(depths, WARM_UP_BYTES))
    }

    fn measure(mut self, care: Care) -> Result<Measured, SimError> {
        self.open_window();
        self.world.demand.review_at = 0;
        let dirt_before = self.dirt();
        self.run_until(u64::MAX, |system| system.has_had(1.0, 1.0))?;
        let (last_event, mut bytes) =
            (self.world.io.agenda.processed() + care.events, WINDOW_BYTES * f64::from(care.windows));
        let (mut rates, mut agreements) = (Vec::new(), 0);
        while agreements < care.agreements && self.world.io.agenda.processed() < last_event {
            let depths = WINDOW_DEPTHS * bytes / WINDOW_BYTES / f64::from(care.windows);
            self.run_until(last_event - self.world.io.agenda.processed(), |system| {
                system.has_had(depths, bytes)
            })?;
            let earlier = std::mem::replace(&mut rates, self.rates());
            let agrees = |(stream, _): (usize, _)| {
                earlier.get(stream).is_some_and(|rate| (rates[stream] / rate - 1.0).abs() <= care.precision)
            };
            (agreements, bytes) =
                (if self.closed_loops().all(agrees) { agreements + 1 } else { 0 }, bytes * GROWTH);
        }
        // Programs end in waves, so a buffer that is still filling may have seemed full.
        while care.is_sustained
            && self.is_filling(&self.window.readings)
            && self.world.io.agenda.processed() < last_event
        {
            let end = self.world.now() + (self.world.now() - self.window.opened) / 2;
            self.run_until(last_event - self.world.io.agenda.processed(), |system| system.world.now() > end)?;
        }
        // A page cache writes back in waves, so the window ends where it began in one.
        self.run_until(if care.is_sustained { MOST_EVENTS } else { 0 }, |system| {
            let [dirtied, kept] = [0, 1].map(|place| system.dirt()[place] - dirt_before[place]);
            kept.abs() <= SETTLED * dirtied
        })?;
        let passed_on = if care.is_sustained { self.share_passed_on() } else { 1.0 };
        let writes = |own: &&[Tenant]| !own[0].params.is_open_loop() && own[0].params.may_write();
        let writers: Vec<_> = self.streams().filter(writes).map(|own| own[0].stream.to_owned()).collect();
        let mut measured = self.measured();
        measured
            .rates
            .iter_mut()
            .filter(|(name, _)| writers.contains(name))
            .for_each(|(_, rate)| *rate *= passed_on);
        Ok(measured)
    }

    /// A probe may give up while a buffer still fills in front of full drives. Only this share of its writes could go on.
    fn share_passed_on(&self) -> f64 {
        let (readings, before) = (self.read_meters(), &self.window.readings);
        let filling = readings.reservoirs_since(before).filter(fills);
        let share: f64 = filling.map(|change| 1.0 - change.held / change.taken).product();
        let full = FULL * (self.world.now() - self.window.opened).as_secs();
        let is_full = |(name, meter, busy): (&str, Meter, f64)| {
            resource_kind(name).starts_with("ssd.") && !meter.is_slots && busy >= full
        };
        if share > 0.0 && readings.since(before).meters().any(is_full) { share } else { 1.0 }
    }

    /// Whether any buffer has been filling since these readings.
    fn is_filling(&self, before: &Readings) -> bool {
        self.read_meters().reservoirs_since(before).any(|change| fills(&change))
    }

    /// The pages that have been dirtied in all page caches, and those that still are.
    fn dirt(&self) -> [f64; 2] {
        [0, 1].map(|place| self.world.page_caches.iter().map(|cache| cache.dirt()[place] as f64).sum())
    }

    /// By Little's law, so that it does not matter how far the requests at the window's edges had come.
    fn rates(&self) -> Vec<f64> {
        let seconds = (self.world.now() - self.window.opened).as_secs();
        let rate = |(stream, own): (usize, &[Tenant])| {
            let (standing, params) = (self.standing(stream), own[0].params);
            // An open loop gets what it offers, unless it falls further short than chance would have it.
            let keeps_up = |rate: &Rate| {
                let arrivals = rate.0 * seconds;
                standing.requests
                    >= (1.0 - 2.0 * PRECISION) * arrivals
                        - WANDERINGS * (arrivals * f64::from(params.burst)).sqrt()
            };
            match params.rate {
                _ if own[0].serves_application => self.done(stream).bytes / seconds,
                Some(rate) if keeps_up(&rate) => rate.0 * params.bytes_per_request(),
                Some(_) => standing.bytes / seconds,
                None => standing.bytes / seconds / (1.0 + standing.edge_excess),
            }
        };
        self.streams().enumerate().map(rate).collect()
    }

    pub(super) fn measured(self) -> Measured {
        let window = self.world.now() - self.window.opened;
        let at_work = self
            .tenants
            .iter()
            .zip(&self.world.demand.sources)
            .filter(|(_, source)| source.last_completion > Time::ZERO);
        let mut nodes: Vec<_> = at_work.map(|(tenant, _)| tenant.client.node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let at_end = self.read_meters();
        Measured {
            window,
            first_request: Duration::ZERO,
            first_batch: window,
            rates: self.streams().map(|own| own[0].stream.to_owned()).zip(self.rates()).collect(),
            nodes: nodes.len(),
            cores: cores_with_threads(self.machine, self.tenants),
            stages: self.world.demand.stages.totals().map(|time| time as f64),
            notes: self.initiators.iter().flat_map(|initiator| initiator.notes()).collect(),
            // A page of the cache costs about as much to simulate as an event.
            events: self.world.io.agenda.processed() + at_end.counter("cache.lookups") as u64,
            readings: at_end.since(&self.window.readings),
        }
    }
}
