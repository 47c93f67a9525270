//! Turns a finished run's meters into its report.

use std::collections::BTreeMap;

use gpuiosim_sim_core::{Duration, Readings};

use super::report::{CacheStats, Cost, Report, Setup};
use super::run::System;
use super::standing::Standing;
use crate::base::Stage;
use crate::hardware::ssd;
use crate::stack::plan::Executor;
use crate::workload::{Amount, History, JobStats, StreamStats, Tally};

const SECONDS_PER_DAY: f64 = 86_400.0;

impl System<'_> {
    pub fn report(mut self) -> Report {
        if !self.world.demand.is_measuring {
            self.open_window();
        }
        let (machine, now, at_end) = (self.machine, self.world.now(), self.read_meters());
        let is_filling =
            self.unsettled_reservoir(&at_end, &self.window.readings).is_some_and(|change| change.held > 0.0);
        let passing_state = self.passing_state(&at_end);
        let (window, readings) = (now - self.window.opened, at_end.since(&self.window.readings));
        let busiest = readings
            .utilisations(window)
            .iter()
            .find(|used| !used.meter.is_slots)
            .map_or(0.0, |used| used.share);
        let standings = self.final_standings(busiest, is_filling);
        let carried = self.carried_by_each_source(&standings);
        let total = self.stats(window, &carried, 0..self.tenants.len());
        let streams = self.streams().enumerate().map(|(stream, tenants)| {
            let own_window = self.end_of(stream).unwrap_or(now).since(self.window.opened);
            (tenants[0].stream.to_owned(), self.stats(own_window, &carried, self.places_of(stream)))
        });
        let mut by_gpu = BTreeMap::<_, Vec<_>>::new();
        for (place, tenant) in self.tenants.iter().enumerate() {
            tenant.client.gpu.into_iter().for_each(|gpu| by_gpu.entry(gpu).or_default().push(place));
        }
        let gpus = by_gpu.into_iter().map(|(gpu, places)| {
            let name = machine.tree.name(machine.gpus[gpu].endpoint);
            (name.to_owned(), self.stats(window, &carried, places).all)
        });
        let gpus: BTreeMap<_, _> = gpus.collect();
        let stages =
            Stage::NAMES.into_iter().zip(self.world.demand.stages.totals()).filter(|&(_, time)| time > 0);
        let job = self.job_stats(window, &carried);
        let (resources, mut bottleneck, limits) = self.verdict(&readings, window, &standings, job.as_ref());
        let is_short = machine.scenario.workload.duration.is_some()
            && standings.iter().any(|one| !one.is_negligible && one.is_short());
        if bottleneck.resource == "workload.rate" && (is_filling && passing_state.is_some() || is_short) {
            bottleneck.reason =
                "The window is too short to tell whether the machine would keep up with the offered load."
                    .to_owned();
        }
        let lookups = readings.counter("cache.lookups");
        let targets = (machine.initiators..machine.nodes.len())
            .map(|node| (machine.nodes[node].name.clone(), self.cost(node..node + 1, window, &readings)));
        let per_gpu_second =
            |name| readings.counter(name) / seconds(window) / machine.gpus.len().max(1) as f64;
        let cost = Cost {
            gpu_fraction: per_gpu_second("cost.warp_slots"),
            gpu_issue_fraction: per_gpu_second("cost.issue_slots"),
            ..self.cost(0..machine.initiators, window, &readings)
        };
        let (mut notes, is_passing) =
            (self.notes(&standings, total.write.bytes, &readings), passing_state.is_some());
        notes.extend(passing_state);
        let is_passing = is_passing || self.writes_stay_in_cache(&readings);
        let history = History::merged(self.world.demand.sources.iter().map(|source| &source.history), now);
        let each_second = Amount { requests: total.all.iops, bytes: total.all.bandwidth_gb_s * 1e9 };
        let mut report = Report {
            format: Report::FORMAT,
            streams: streams.collect(),
            fairness: jain_index(&gpus.values().map(|part| part.bandwidth_gb_s).collect::<Vec<_>>()),
            gpus,
            setup: self.setup(readings.counter("cost.depth") / seconds(window)),
            stages_us: stages
                .map(|(name, time)| (name.to_owned(), time as f64 / 1e6 / total.all.requests as f64))
                .collect(),
            bottleneck,
            resources,
            limits,
            price: self.bill(&total.all, &cost),
            cost,
            targets: targets.collect(),
            cache: CacheStats {
                hit_ratio: (lookups > 0.0).then(|| readings.counter("cache.hits") / lookups),
            },
            doorbells_per_request: (total.all.requests > 0)
                .then(|| readings.counter("arch.doorbells") / total.all.requests as f64),
            job,
            collective: machine.collective_stats(&readings),
            write_amplification: ssd::write_amplification(&readings),
            counters: counters(&readings),
            notes,
            range: None,
            unsupported: Vec::new(),
            events: self.world.io.agenda.processed(),
            timeline: history.timeline(now, each_second),
            total,
        };
        self.mark(&mut report, &standings, is_passing);
        report
    }

    fn job_stats(&self, window: Duration, carried: &[[Amount; 3]]) -> Option<JobStats> {
        let places = (0..self.tenants.len()).filter(|&place| self.tenants[place].serves_application);
        let (mut job, own) = (self.job.as_ref()?.stats(&self.world), self.stats(window, carried, places));
        job.amplification = (own.all.bytes > 0).then(|| job.moved_bytes as f64 / own.all.bytes as f64);
        let capacity: f64 = self.machine.drives.iter().map(|drive| drive.params.capacity.0 as f64).sum();
        let written = own.write.bytes as f64 * self.tenants[0].client.stripe.copies as f64;
        job.drive_writes_per_day = written / capacity * SECONDS_PER_DAY / seconds(window);
        Some(job)
    }

    /// Each source's reads, writes and other requests, from which its rates are taken.
    fn carried_by_each_source(&self, standings: &[Standing]) -> Vec<[Amount; 3]> {
        let mut each: Vec<_> =
            self.world.demand.sources.iter().map(|source| source.tally.amounts()).collect();
        for (stream, carried) in self.carried(standings).into_iter().enumerate() {
            let (Some(carried), Standing { requests, bytes, .. }) = (carried, &standings[stream]) else {
                continue;
            };
            for place in self.places_of(stream) {
                let (tenant, reads) = (&self.tenants[place], self.tenants[place].params.read_share());
                each[place] = match *requests > 0.0 {
                    true => each[place].map(|own| Amount {
                        requests: own.requests / requests * carried.requests,
                        bytes: own.bytes / bytes.max(1.0) * carried.bytes,
                    }),
                    false => [reads, 1.0 - reads, 0.0].map(|share| carried.times(share * tenant.share())),
                };
            }
        }
        each
    }

    fn stats(
        &self,
        window: Duration,
        carried: &[[Amount; 3]],
        places: impl IntoIterator<Item = usize>,
    ) -> StreamStats {
        let (mut tally, mut sum) = (Tally::default(), [Amount::default(); 3]);
        for place in places {
            tally.merge(&self.world.demand.sources[place].tally);
            sum = std::array::from_fn(|kind| sum[kind] + carried[place][kind]);
        }
        tally.stats(window, sum)
    }

    fn cost(&self, nodes: std::ops::Range<usize>, window: Duration, readings: &Readings) -> Cost {
        let sum = |what| {
            self.machine.nodes[nodes.clone()]
                .iter()
                .map(|node| readings.counter(&format!("cost.{what}.{}", node.name)))
                .sum::<f64>()
        };
        Cost {
            cpu_cores: sum("cores") / seconds(window),
            host_dram_bytes: sum("dram") as u64,
            ..Cost::default()
        }
    }

    fn setup(&self, depth: f64) -> Setup {
        let arch = self.tenants[0].arch;
        let (mut threads, mut queues) = (0, vec![0; self.machine.drives.len()]);
        for (tenant, initiator) in self.tenants.iter().zip(&self.initiators) {
            let (own_threads, own_queues) = initiator.setup();
            threads += own_threads;
            tenant.client.drives.iter().for_each(|&drive| queues[drive] += own_queues);
        }
        let initiator = match (arch.executor, self.tenants[0].workers.call) {
            (Executor::Gpu(_), _) => arch.server().map_or("gpu", |server| server.name()),
            (Executor::Engine, _) => "engine",
            _ if !arch.has_drives() => "cpu",
            (_, Some(call)) => call.name(),
            (Executor::Cpu(threads), None) => threads.stack.name(),
        };
        Setup {
            initiator: initiator.to_owned(),
            threads,
            queues: queues.into_iter().max().unwrap_or(0),
            depth,
        }
    }
}

fn seconds(window: Duration) -> f64 {
    window.max(Duration(1)).as_secs()
}

fn jain_index(rates: &[f64]) -> Option<f64> {
    let squares: f64 = rates.iter().map(|rate| rate * rate).sum();
    (rates.len() > 1 && squares > 0.0)
        .then(|| rates.iter().sum::<f64>().powi(2) / (rates.len() as f64 * squares))
}

/// Counters under `cost` are integrals that the report shows in other ways.
fn counters(readings: &Readings) -> BTreeMap<String, BTreeMap<String, u64>> {
    let mut tables = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (name, value) in readings.counters() {
        if let Some((table, name)) = name.split_once('.').filter(|&(table, _)| table != "cost") {
            tables.entry(table.to_owned()).or_default().insert(name.to_owned(), value.round() as u64);
        }
    }
    tables
}
