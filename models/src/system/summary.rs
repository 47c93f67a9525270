//! Turns a finished run's meters into its report.

use std::collections::BTreeMap;

use gpuiosim_sim_core::{Duration, Readings, Time};

use super::run::System;
use super::tenants::Tenant;
use crate::arch::InitiatorKind;
use crate::request::Stage;
use crate::workload::{Source, Tally};
use crate::{CacheStats, Cost, JobStats, Report, Setup, StreamStats, ssd};

const SECONDS_PER_DAY: f64 = 86_400.0;

impl System<'_> {
    pub fn report(mut self) -> Report {
        let now = self.world.now();
        let (window, readings) = (now - self.opened.0, self.read_meters().since(&self.opened.1));
        let machine = self.machine;
        let total = self.stats(window, |_| true);
        let streams = machine.scenario.streams().map(|(name, _)| {
            (name.to_owned(), self.stats(self.own_window(name), |tenant| tenant.stream == name))
        });
        let at_work = (0..machine.gpus.len())
            .filter(|&gpu| self.tenants.iter().any(|tenant| tenant.client.gpu == Some(gpu)));
        let gpus: BTreeMap<_, _> = at_work
            .map(|gpu| {
                (
                    machine.tree.name(machine.gpus[gpu].endpoint).to_owned(),
                    self.stats(window, |tenant| tenant.client.gpu == Some(gpu)).all,
                )
            })
            .collect();
        let stages =
            Stage::NAMES.into_iter().zip(self.world.workload.stages.totals()).filter(|&(_, time)| time > 0);
        let job = self.job_stats(window);
        let (resources, bottleneck) = self.verdict(&readings, window, job.as_ref());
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
        Report {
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
            notes: self.notes(&total, &readings),
            events: self.world.agenda.processed(),
            timeline: self.world.workload.throughput.timeline(now),
            total,
        }
    }

    fn job_stats(&self, window: Duration) -> Option<JobStats> {
        let (mut job, own) =
            (self.job.as_ref()?.stats(&self.world), self.stats(window, |tenant| tenant.takes_errands));
        job.amplification = (own.all.bytes > 0).then(|| job.moved_bytes as f64 / own.all.bytes as f64);
        let capacity: f64 = self.machine.drives.iter().map(|drive| drive.params.capacity.0 as f64).sum();
        let written = own.write.bytes as f64 * self.tenants[0].client.stripe.copies as f64;
        job.drive_writes_per_day = written / capacity * SECONDS_PER_DAY / seconds(window);
        Some(job)
    }

    /// The window, up to a stream's last completion if it has run out.
    fn own_window(&self, stream: &str) -> Duration {
        self.end_of(stream).unwrap_or(self.world.now()).since(self.opened.0)
    }

    pub(super) fn sources_of(&self, stream: &str) -> impl Iterator<Item = (&Tenant<'_>, &Source)> {
        self.tenants
            .iter()
            .zip(&self.world.workload.sources)
            .filter(move |(tenant, _)| tenant.stream == stream)
    }

    /// A stream's last completion, if it has run out. An application may always ask for more.
    pub(super) fn end_of(&self, stream: &str) -> Option<Time> {
        self.sources_of(stream).try_fold(Time::ZERO, |end, (tenant, source)| {
            (source.is_finished() && !tenant.takes_errands).then(|| end.max(source.last_completion))
        })
    }

    fn stats(&self, window: Duration, includes: impl Fn(&Tenant) -> bool) -> StreamStats {
        let mut tally = Tally::default();
        let sources = self.tenants.iter().zip(&self.world.workload.sources);
        sources.filter(|(tenant, _)| includes(tenant)).for_each(|(_, source)| tally.merge(&source.tally));
        tally.stats(window)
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
        let initiator = match (arch.initiator, self.tenants[0].workers.call) {
            (InitiatorKind::Gpu, _) => arch.server().map_or("gpu", |server| server.name()),
            (InitiatorKind::Engine, _) => "engine",
            _ if !arch.has_drives() => "cpu",
            (_, Some(call)) => call.name(),
            (_, None) => arch.stack.name(),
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
