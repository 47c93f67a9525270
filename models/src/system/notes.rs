//! What the reader of a report should know about the run.

use gpuiosim_sim_core::{Bytes, Readings};

use super::run::System;
use super::tenants::Tenant;
use crate::arch::{Evidence, InitiatorKind};
use crate::workload::{Settling, Source};
use crate::{Note, Scenario, StreamStats, ssd};

/// A timed window should hold at least so many times the depth in requests.
const DEPTHS_PER_WINDOW: u64 = 10;
/// A rate that differs by this share from the one that Little's law gives is far off.
const FAR_OFF: f64 = 0.1;

impl System<'_> {
    pub fn notes(&self, total: &StreamStats, readings: &Readings) -> Vec<Note> {
        let scenario = self.machine.scenario;
        let mut notes: Vec<_> = self.initiators.iter().flat_map(|initiator| initiator.notes()).collect();
        notes.extend(self.world.workload.sources.iter().flat_map(Source::notes));
        scenario.streams().for_each(|(stream, _)| self.note_demand(stream, &mut notes));
        let depth: u64 = self.world.workload.sources.iter().map(|source| source.in_flight.level()).sum();
        if total.all.requests == 0 {
            notes.push(Note::new("nothing-measured", "No request completed in the window. Make it longer."));
        } else if scenario.workload.duration.is_some() && total.all.requests < DEPTHS_PER_WINDOW * depth {
            let implied = total.all.latency_us.mean.map(|us| depth as f64 / us * 1e6);
            let implied = implied.filter(|iops| (iops / total.all.iops - 1.0).abs() > FAR_OFF);
            let text = format!(
                "Only {} requests completed in the window, with {depth} in flight at its edges, so rates may be off by that many, and may even exceed a link's.{} Make it longer, or set `workload.precision`.",
                total.all.requests,
                implied.map_or(String::new(), |iops| format!(
                    " The depth and the mean latency imply {iops:.0} a second."
                ))
            );
            notes.push(Note::new("short-window", text));
        }
        if let Some((source, error)) = self.world.workload.settling.as_ref().and_then(Settling::shortfall) {
            let (table, error) = (Scenario::stream_table(self.tenants[source].stream), error * 100.0);
            let text =
                format!("The mean latency of `{table}` did not settle: its standard error is {error:.1} %.");
            notes.push(Note::new("not-stable", text));
        }
        let cache = scenario.line_cache().or(scenario
            .arch
            .cache
            .filter(|_| scenario.arch.has_page_cache() || scenario.arch.has_drive_cache()));
        let cache = cache.or(scenario.arch.other_cache());
        // An application's figures are those of the whole job, and make no claim to be steady.
        if let Some(capacity) = cache.filter(|_| self.job.is_none()) {
            let (dirtied, written) =
                (readings.counter("cache.dirtied"), readings.counter("cache.written_back"));
            if written < 0.9 * dirtied {
                let text = "Writes completed in the cache faster than they reached the drives, so their figures are not sustained ones.";
                notes.push(Note::new("writes-in-cache", text));
            } else if readings.counter("cache.evictions") == 0.0 && readings.counter("cache.hits") > 0.0 {
                let text =
                    format!("The cache of {capacity} never filled, so its hit ratio is not a steady one.");
                notes.push(Note::new("cache-not-full", text));
            }
        }
        let has_none = scenario.arch.initiator == InitiatorKind::Gpu && scenario.arch.cache == Some(Bytes(0));
        if let Some(memory) = scenario.workload.memory.filter(|_| has_none && self.job.is_some()) {
            let text = format!(
                "The application has {memory} of GPU memory to keep data in, but `arch.cache` is 0B, so every access goes to the drives."
            );
            notes.push(Note::new("no-cache", text));
        }
        if let Some(drive) = self.machine.drives.first() {
            notes.extend(ssd::notes(drive.params, self.machine.counts.ssd, readings));
        }
        notes.extend(scenario.archs().filter_map(|arch| arch.evidence).map(Evidence::note));
        notes.extend(super::remote::overrun_note(readings));
        let mut seen = Vec::new();
        notes.retain(|note| {
            !seen.contains(note) && {
                seen.push(note.clone());
                true
            }
        });
        notes
    }

    fn note_demand(&self, stream: &str, notes: &mut Vec<Note>) {
        let own = || self.sources_of(stream);
        let table = Scenario::stream_table(stream);
        let lag = own().filter_map(|(_, source)| self.lag(source)).max();
        if let Some(lag) = lag {
            let text = format!(
                "The load of `{table}` cannot be sustained: by the end its requests waited {lag} for a thread, and latency grows with the length of the run."
            );
            notes.push(Note::new("overloaded", text));
        }
        if self.end_of(stream).is_some_and(|end| end < self.opened.0) {
            let text = format!(
                "`{table}` ended in the warm-up, so none of it is measured. Give it more to do, or set `workload.warmup`."
            );
            notes.push(Note::new("nothing-measured", text));
        }
        let on_cpu =
            || own().map(|(tenant, _)| tenant).filter(|tenant| tenant.arch.initiator == InitiatorKind::Cpu);
        let threads: u32 = on_cpu().map(|tenant| tenant.workers.count).sum();
        let asked = on_cpu().next().map(|tenant| tenant.params.threads.unwrap_or(tenant.arch.threads));
        if let Some(asked) = asked.filter(|&asked| asked < threads) {
            let text = format!(
                "`{table}` has {threads} threads in place of {asked}, because each GPU or node that it runs on needs its own."
            );
            notes.push(Note::new("threads-raised", text));
        }
        let presses = |tenant: &Tenant| lag.is_some() || !tenant.params.is_open_loop();
        if let Some((key, why)) = own().find_map(|(tenant, _)| tenant.workers.cap.filter(|_| presses(tenant)))
        {
            let (depth, asked): (u64, u32) = (
                own().map(|(tenant, _)| tenant.depth()).sum(),
                own().map(|(tenant, _)| tenant.outstanding).sum(),
            );
            let text = format!(
                "Only {depth} of the {asked} requests of `{table}.outstanding` can be in flight, because {why} (`{key}`)."
            );
            notes.push(Note::new("depth-capped", text));
        }
    }
}
