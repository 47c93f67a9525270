//! The report of a run of fluids. Its meters are those of its probes, each weighted by the bytes that it stood for.

use std::collections::BTreeMap;

use gpuiosim_sim_core::{Duration, Meter, Readings, Time};

use super::probe::cores_with_threads;
use super::run::Run;
use crate::base::{Note, Op, Stage};
use crate::flow::{Carried, Prober};
use crate::system::activity::Activity;
use crate::system::findings::Findings;
use crate::system::notes;
use crate::system::report::Report;
use crate::system::tenants::Tenant;
use crate::workload::{Batch, Latency, Part, Running, StreamStats, Timeline};

/// An open loop that gets less than this share of what it offers falls behind.
const KEEPS_UP: f64 = 0.98;

/// Counters that the run itself knows better than its probes.
const COUNTED_HERE: [&str; 4] =
    ["cost.depth", "collective.all_reduces", "cost.collective_running", "cost.collective_time"];

/// Counters that end in the name of a node or a drive.
const OF_OWNERS: [&str; 3] = ["cost.cores.", "cost.dram.", "cost.programmed."];

/// Busy seconds, by a resource's name and its direction.
type Meters = BTreeMap<(String, &'static str), (Meter, f64)>;

/// Requests, their bytes, and the sum of their latencies in seconds, if that is known.
#[derive(Clone, Copy, Debug)]
struct Sum {
    requests: f64,
    bytes: f64,
    seconds: Option<f64>,
}

impl Default for Sum {
    fn default() -> Self {
        Self { requests: 0.0, bytes: 0.0, seconds: Some(0.0) }
    }
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        let seconds = self.seconds.zip(other.seconds).map(|(own, other)| own + other);
        Self { requests: self.requests + other.requests, bytes: self.bytes + other.bytes, seconds }
    }

    fn part(self, window: Duration) -> Part {
        let seconds = window.max(Duration(1)).as_secs();
        let mean = self.seconds.filter(|_| self.requests > 0.0).map(|sum| sum * 1e6 / self.requests);
        Part {
            requests: self.requests.round() as u64,
            bytes: self.bytes.round() as u64,
            elapsed_us: window.as_us(),
            iops: self.requests / seconds,
            bandwidth_gb_s: self.bytes / seconds / 1e9,
            latency_us: Latency { mean, ..Latency::default() },
        }
    }
}

/// What one tenant has done.
#[derive(Clone, Debug, Default)]
pub(super) struct Moved {
    /// An application's reads and writes.
    accesses: [Sum; 2],
    pub through_gpu: u64,
    /// What its lanes showed when the window opened.
    pub at_opening: (f64, f64),
    pub ended: Option<Time>,
}

impl Moved {
    pub fn record(&mut self, batch: &Batch, now: Time) {
        let requests = batch.asked.count as f64;
        let own = Sum {
            requests,
            bytes: batch.asked.bytes as f64,
            seconds: Some(requests * (now - batch.born).as_secs()),
        };
        let sum = &mut self.accesses[usize::from(batch.op != Op::Read)];
        *sum = sum.plus(own);
    }
}

impl Run<'_> {
    /// A tenant's bytes in the window, and the seconds that its requests were in flight.
    fn in_window(&self, place: usize) -> (f64, f64) {
        let (now, before) = (self.moved_in_lanes(place), self.moved[place].at_opening);
        (now.0 - before.0, now.1 - before.1)
    }

    /// A tenant's reads, its writes, and all its requests.
    fn sums(&self, place: usize) -> [Sum; 3] {
        let (params, [reads, writes]) = (self.tenants[place].params, self.moved[place].accesses);
        if self.tenants[place].serves_application {
            return [reads, writes, reads.plus(writes)];
        }
        let (bytes, in_flight) = self.in_window(place);
        // Little's law gives the mean of a closed loop, but not that of its reads apart from its writes.
        let all = Sum {
            requests: bytes / params.bytes_per_request(),
            bytes,
            seconds: Some(in_flight).filter(|_| !params.is_open_loop()),
        };
        let part = |share: f64| Sum {
            requests: share * bytes / params.mean_data_bytes(),
            bytes: share * bytes,
            seconds: if share == 0.0 { Some(0.0) } else { all.seconds.filter(|_| share == 1.0) },
        };
        [part(params.read_share()), part(1.0 - params.read_share()), all]
    }

    fn stats(&self, window: Duration, places: &[usize]) -> StreamStats {
        let add = |sum: [Sum; 3], own: [Sum; 3]| std::array::from_fn(|kind| sum[kind].plus(own[kind]));
        let [read, write, all] = places.iter().map(|&place| self.sums(place)).fold(Default::default(), add);
        StreamStats { all: all.part(window), read: read.part(window), write: write.part(window) }
    }

    /// The meters of the model over some time, in seconds of all that each stands for; its counters; and its stages.
    /// They are from the probes that write, or from the rest.
    fn in_model(&mut self, carried: &Carried, writes: bool) -> (Meters, Readings, [f64; Stage::COUNT]) {
        let cores = cores_with_threads(self.machine, self.tenants);
        let (has_drives, is_served) =
            (!self.machine.drives.is_empty(), self.machine.scenario.workload.serving.is_some());
        let (mut meters, mut counters, mut stages) =
            (BTreeMap::new(), Readings::default(), [0.0; Stage::COUNT]);
        for (sample, bytes) in
            self.fluid.prober().samples.iter().zip(&carried.samples).filter(|(sample, bytes)| {
                **bytes > 0.0 && writes == (sample.readings.counter("ssd.written_bytes") > 0.0)
            })
        {
            let (times, mut own) = (bytes / sample.bytes(), BTreeMap::new());
            for (name, meter, busy) in sample.readings.meters() {
                let most = &mut own.entry((name, meter.what)).or_insert((meter, 0.0f64)).1;
                *most = most.max(busy / sample.thinning(meter, cores));
            }
            for ((name, what), (meter, busy)) in own {
                meters.entry((name.to_owned(), what)).or_insert((meter, 0.0)).1 += busy * times;
            }
            // A target's threads poll, so its cores do not grow with the bytes.
            let is_polled = |name: &str| name.starts_with("cost.cores.target");
            sample
                .readings
                .sums()
                .filter(|(name, _)| !is_polled(name))
                .for_each(|(name, count)| counters.count(name, count * times));
            // Copies beside storage are none of the requests that are reported.
            let times = if has_drives && sample.readings.counter("ssd.commands") == 0.0 && is_served {
                0.0
            } else {
                times
            };
            stages.iter_mut().zip(sample.stages).for_each(|(sum, time)| *sum += time * times);
        }
        (meters, counters, stages)
    }

    /// Each node's bytes over the mean: of reads, and of writes. Targets have the mean.
    fn unevenness(&self) -> [Vec<f64>; 2] {
        [0, 1].map(|kind| {
            let mut bytes = vec![0.0; self.machine.initiators];
            (0..self.tenants.len())
                .for_each(|place| bytes[self.tenants[place].client.node] += self.sums(place)[kind].bytes);
            let mean = bytes.iter().sum::<f64>() / bytes.len() as f64;
            bytes.into_iter().map(|own| if mean > 0.0 { own / mean } else { 1.0 }).collect()
        })
    }

    /// Those of the whole machine. The devices of a node share its load evenly, and so do the targets.
    fn readings(&mut self, window: Duration) -> (Readings, [f64; Stage::COUNT]) {
        let (mut carried, model) = (self.fluid.ledger.total(), self.fluid.prober().model);
        carried.add(&self.opened.1, -1.0);
        let (mut busy, mut readings, mut all_stages) =
            (Meters::new(), Readings::default(), [0.0; Stage::COUNT]);
        let mut probed_depth = 0.0;
        for (writes, unevenness) in [false, true].into_iter().zip(self.unevenness()) {
            let (meters, counters, stages) = self.in_model(&carried, writes);
            let share =
                |node: Option<usize>| node.and_then(|node| unevenness.get(node)).copied().unwrap_or(1.0);
            for ((name, what), (meter, seconds)) in meters {
                let (owner, part) = name.rsplit_once('.').unwrap_or_default();
                for (node, real) in model.stood_for(owner) {
                    let name = if real.is_empty() { name.clone() } else { format!("{real}.{part}") };
                    busy.entry((name, what)).or_insert((meter, 0.0)).1 +=
                        seconds * share(node) / model.times(owner, Some(meter));
                }
            }
            probed_depth += counters.counter("cost.depth");
            for (name, count) in counters.counters().filter(|counter| !COUNTED_HERE.contains(&counter.0)) {
                match OF_OWNERS.into_iter().find_map(|what| Some((what, name.strip_prefix(what)?))) {
                    Some((what, owner)) => model.stood_for(owner).into_iter().for_each(|(node, real)| {
                        readings
                            .count(format!("{what}{real}"), count * share(node) / model.times(owner, None))
                    }),
                    None => readings.count(name, count),
                }
            }
            all_stages.iter_mut().zip(stages).for_each(|(sum, time)| *sum += time);
        }
        for ((name, _), (meter, seconds)) in busy {
            readings.busy_as(name, meter, seconds.min(window.as_secs()));
        }
        self.add_pollers(window, &mut readings);
        self.all_reduces.iter().for_each(|all_reduces| all_reduces.read_meters(&mut readings));
        readings.count("cost.depth", (0..self.tenants.len()).map(|place| self.depth_seconds(place)).sum());
        self.add_waiting_warps(window, probed_depth, &mut readings);
        (readings, all_stages)
    }

    /// An open loop has fewer requests in flight than it may, and how many is not known.
    fn depth_seconds(&self, place: usize) -> f64 {
        if self.tenants[place].params.is_open_loop() || self.tenants[place].is_dram_tier() {
            0.0
        } else {
            self.in_window(place).1
        }
    }

    /// A thread that polls holds its core whether or not anything moves.
    fn add_pollers(&self, window: Duration, readings: &mut Readings) {
        let mut pollers = vec![self.machine.scenario.target.threads; self.machine.nodes.len()];
        pollers[..self.machine.initiators].fill(0);
        let polling = self.tenants.iter().filter(|tenant| tenant.polls());
        polling.for_each(|tenant| pollers[tenant.client.node] += tenant.cpu_threads());
        for (node, pollers) in self.machine.nodes.iter().zip(pollers) {
            readings.highest(format!("cost.cores.{}", node.name), f64::from(pollers) * window.as_secs());
        }
    }

    /// A probe need be no deeper than fills the path, but each further request keeps its warp polling.
    fn add_waiting_warps(&self, window: Duration, probed_depth: f64, readings: &mut Readings) {
        let waits = |tenant: &Tenant| {
            let is_closed = tenant.region.is_some() && !tenant.params.is_open_loop();
            is_closed && tenant.arch.is_on_gpu() && !tenant.arch.is_asynchronous()
        };
        if probed_depth > 0.0 && self.tenants.iter().all(waits) {
            let (times, all) = (
                readings.counter("cost.depth") / probed_depth,
                window.as_secs() * self.machine.gpus.len() as f64,
            );
            for name in ["cost.warp_slots", "cost.issue_slots"] {
                let probed = readings.counter(name);
                readings.count(name, (probed * times).min(all) - probed);
            }
        }
    }

    fn timeline(&mut self) -> Timeline {
        let cores = cores_with_threads(self.machine, self.tenants);
        let (probes, is_job) = (self.fluid.prober(), self.machine.scenario.workload.is_application());
        let times =
            |name: &str, meter| probes.model.times(name.rsplit_once('.').unwrap_or_default().0, Some(meter));
        let per_byte: Vec<_> = probes
            .samples
            .iter()
            .map(|sample| {
                (
                    Activity::of(&sample.readings, |name, meter| {
                        times(name, meter) * sample.thinning(meter, cores)
                    }),
                    sample.bytes().recip(),
                )
            })
            .collect();
        let (ledger, seconds) = (&self.fluid.ledger, self.fluid.ledger.interval.as_secs());
        let activity = |carried: &Carried| {
            let parts = per_byte.iter().zip(&carried.samples);
            parts.fold(Activity::default(), |sum, ((activity, each), bytes)| sum.plus(activity, each * bytes))
        };
        let intervals = || ledger.ended.iter().chain(is_job.then_some(&ledger.current));
        let mut timeline = Timeline {
            interval_us: ledger.interval.as_us(),
            iops: intervals().map(|carried| carried.requests / seconds).collect(),
            bandwidth_gb_s: intervals().map(|carried| carried.bytes / seconds / 1e9).collect(),
            ..Timeline::default()
        };
        if is_job {
            timeline.add_activity(&intervals().map(activity).collect::<Vec<_>>());
        }
        timeline
    }

    pub fn report(mut self, job: Option<&dyn Running<Self>>) -> Report {
        let (machine, tenants, now) = (self.machine, self.tenants, self.fluid.now());
        let window = now - self.opened.0;
        let (mut readings, shares) = self.readings(window);
        let stats = job.map(|job| job.stats(&mut self));
        job.iter().for_each(|job| {
            job.read_meters(&|gpu| machine.tree.name(machine.gpus[gpu].endpoint).to_owned(), &mut readings)
        });
        let (mut first, mut stream_windows, mut notes, mut pressing) = (0, Vec::new(), Vec::new(), None);
        for own in tenants.chunk_by(|a, b| a.stream == b.stream) {
            let places: Vec<_> = (first..first + own.len()).collect();
            let ends = places.iter().map(|&place| self.moved[place].ended.unwrap_or(now));
            let own_window = ends.max().unwrap_or(now).since(self.opened.0);
            let shortfall = own[0].params.rate.map(|rate| self.stats(own_window, &places).all.iops / rate.0);
            let overload = shortfall
                .filter(|&share| share < KEEPS_UP && own_window > Duration::ZERO)
                .map(|share| notes::backlog_grows(1.0 - share));
            pressing = pressing.or(Some(&own[0]).filter(|_| shortfall.is_none() || overload.is_some()));
            notes::note_demand(own, overload, &mut notes);
            stream_windows.push(own_window);
            first += own.len();
        }
        let all = (0..tenants.len()).map(|place| self.sums(place)[2]).fold(Sum::default(), Sum::plus);
        let each = all.seconds.unwrap_or(0.0) * 1e12 / shares.iter().sum::<f64>().max(1.0);
        let workers = |tenant: &Tenant| {
            (
                u64::from(tenant.workers.count) * u64::from(tenant.workers.lanes.max(1)),
                tenant.workers.queues.into(),
            )
        };
        let findings = Findings {
            machine,
            tenants,
            window,
            stream_windows,
            readings,
            stats: &|window, places| self.stats(window, places),
            stages: shares.map(|share| share * each),
            workers: tenants.iter().map(workers).collect(),
            pressing,
            was_full: false,
            streams_use_nvlink: true,
        };
        let mut report = findings.report(stats);
        notes.extend(
            machine.notes(&findings.readings).into_iter().chain(job.iter().flat_map(|job| job.notes())),
        );
        let timeline = self.timeline();
        let probes = self.fluid.prober();
        notes.extend(probes.samples.iter().flat_map(|sample| sample.notes.clone()));
        notes.extend(model_note(probes.scale().nodes.max(probes.scale().pool)));
        (report.events, report.notes, report.timeline) = (probes.events, notes::each_once(notes), timeline);
        report.events += self.fluid.steps;
        report
    }
}

fn model_note(times: f64) -> Option<Note> {
    let text = format!(
        "The paths were probed on a model of the machine that is up to {times:.0} times smaller. Like nodes, and like targets, are taken to share their load evenly."
    );
    (times > 1.0).then(|| Note::new("scale-model", text))
}
