//! What the reader of a report should know about the run.

use gpuiosim_sim_core::{Bytes, Duration, Readings};

use super::machine::Machine;
use super::run::System;
use super::scenario::Scenario;
use super::standing::Standing;
use super::tenants::Tenant;
use crate::base::{Note, percent};
use crate::hardware::ssd;
use crate::stack::plan::Evidence;
use crate::workload::{MAIN_STREAM, Source};

impl System<'_> {
    pub fn notes(&self, standings: &[Standing], written_bytes: u64, readings: &Readings) -> Vec<Note> {
        let scenario = self.machine.scenario;
        let mut notes: Vec<_> =
            self.all_initiators().iter().flat_map(|initiator| initiator.notes()).collect();
        notes.extend(self.world.demand.sources.iter().flat_map(Source::notes));
        for (tenants, standing) in self.streams().zip(standings) {
            note_demand(tenants, sign_of_overload(standing), &mut notes);
            notes.extend(self.doubt_note(tenants[0].stream, tenants[0].params, standing));
        }
        if self.writes_stay_in_cache(readings) {
            let text = "Writes completed in the cache faster than they reached the drives, so their figures are not sustained ones.";
            notes.push(Note::new("writes-in-cache", text));
        } else if let Some(capacity) = self.cache_size()
            && !scenario.starts_from_long_use()
            && readings.counter("cache.evictions") == 0.0
            && (1.0..readings.counter("cache.lookups")).contains(&readings.counter("cache.hits"))
        {
            let text =
                format!("The cache of {capacity} was still filling, so its hit ratio is not a steady one.");
            notes.push(Note::new("cache-not-full", text));
        } else if self.cache_size().is_some()
            && readings.counter("ssd.written_bytes") < 0.5 * written_bytes as f64
        {
            let share = percent(readings.counter("ssd.written_bytes") / written_bytes as f64);
            let text = format!(
                "Only {share} of what is written reaches the drives: the rest overwrites data in the cache."
            );
            notes.push(Note::new("writes-in-cache", text));
        }
        let has_none = scenario.arch.layers.gpu_cache.is_some_and(|cache| cache.capacity == Some(Bytes(0)))
            && !scenario.arch.maps_flash();
        if let Some(memory) = scenario.workload.memory.filter(|_| has_none && self.job.is_some()) {
            let text = format!(
                "The application has {memory} of GPU memory to keep data in, but `arch.cache` gives the GPU no cache, so every access goes to the drives."
            );
            notes.push(Note::new("no-cache", text));
        }
        notes.extend(self.machine.notes(readings));
        each_once(notes)
    }

    /// The architecture's cache. An application's figures are those of the whole job, and make no claim to be steady.
    fn cache_size(&self) -> Option<Bytes> {
        let (scenario, arch) = (self.machine.scenario, &self.machine.scenario.arch);
        scenario
            .line_cache(MAIN_STREAM)
            .map(|cache| cache.capacity)
            .or(arch.outer_cache())
            .filter(|_| self.job.is_none())
    }

    pub(super) fn writes_stay_in_cache(&self, readings: &Readings) -> bool {
        self.cache_size().is_some()
            && readings.counter("cache.written_back") < 0.9 * readings.counter("cache.dirtied")
    }
}

impl Machine<'_> {
    /// What holds of the drives and the architectures, under whichever fidelity.
    pub(super) fn notes(&self, readings: &Readings) -> Vec<Note> {
        let has_trace = self.scenario.streams().any(|(_, params)| params.trace.is_some());
        let mut notes = self
            .drives
            .first()
            .map_or(Vec::new(), |drive| ssd::notes(drive.params, self.counts.ssd, has_trace, readings));
        notes.extend(self.scenario.archs().filter_map(|arch| arch.evidence).map(Evidence::note));
        notes.extend(self.unequal_drives());
        notes.extend(self.one_step_epochs());
        notes.extend(self.shared_gpus());
        notes.extend(super::off_spec::notes(self));
        notes.extend(super::remote::overrun_note(readings));
        notes
    }

    /// Workers start afresh in each epoch, so nothing is prefetched for its first step.
    fn one_step_epochs(&self) -> Option<Note> {
        let training = self.scenario.workload.training.as_ref().filter(|own| own.dataset.is_some())?;
        let text = "Each epoch has one step, for which nothing is read ahead, so no drive keeps the GPUs busy. \
                    Raise `workload.training.dataset.files`.";
        (training.steps.is_none() && training.steps_per_epoch(training.ranks()) == 1)
            .then(|| Note::new("one-step-epochs", text))
    }

    fn shared_gpus(&self) -> Option<Note> {
        let (ranks, gpus) = (self.scenario.workload.training.as_ref()?.ranks(), self.gpus.len());
        let text = format!(
            "{ranks} ranks compute as if each had a GPU, but share the links and copy engines of {gpus}. Raise `gpu.count`."
        );
        (self.scenario.arch.uses_gpu() && ranks > gpus).then(|| Note::new("shared-gpus", text))
    }

    /// A stripe takes as much of each drive as its smallest has.
    fn unequal_drives(&self) -> Option<Note> {
        let kinds = [self.drives_of(0), self.pooled_drives().collect()];
        let mut ends = kinds.iter().filter_map(|drives| {
            let sizes = || drives.iter().map(|&drive| self.drives[drive].params.capacity);
            sizes().min().zip(sizes().max())
        });
        let (least, most) = ends.find(|(least, most)| least < most)?;
        let text = format!(
            "The drives hold from {least} to {most}. A stripe uses only as much of each as the smallest of its drives holds."
        );
        Some(Note::new("unequal-drives", text))
    }
}

pub(super) fn each_once(notes: Vec<Note>) -> Vec<Note> {
    notes.into_iter().fold(Vec::new(), |mut seen, note| {
        if !seen.contains(&note) {
            seen.push(note);
        }
        seen
    })
}

pub(super) fn backlog_grows(share: f64) -> String {
    format!("its backlog grows by {:.1} % of what arrives", 100.0 * share)
}

fn sign_of_overload(standing: &Standing) -> Option<String> {
    standing.is_overloaded.then(|| match standing.backlog_growth {
        Some(share) => backlog_grows(share),
        None if standing.lag == Duration::ZERO => {
            "a resource is full, and work piles up before it".to_owned()
        }
        None => format!("by the end its requests waited {} for a thread", standing.lag),
    })
}

/// `overload` is the sign that the stream is overloaded, if it is.
pub(super) fn note_demand(tenants: &[Tenant], overload: Option<String>, notes: &mut Vec<Note>) {
    let table = Scenario::stream_table(tenants[0].stream);
    if let Some(sign) = &overload {
        let text = format!(
            "The load of `{table}` cannot be sustained: {sign}, and latency grows with the length of the run."
        );
        notes.push(Note::new("overloaded", text));
    }
    let on_cpu = || tenants.iter().filter(|tenant| tenant.arch.is_on_cpu());
    let threads: u32 = on_cpu().map(|tenant| tenant.workers.count).sum();
    let asked = on_cpu().next().and_then(|tenant| tenant.params.threads.or(tenant.arch.host_threads()));
    if let Some(asked) = asked.filter(|&asked| asked < threads && !tenants[0].is_blocking) {
        let text = format!(
            "`{table}` has {threads} threads in place of {asked}, because each GPU or node that it runs on needs its own."
        );
        notes.push(Note::new("threads-raised", text));
    }
    let presses = |tenant: &Tenant| overload.is_some() || !tenant.params.is_open_loop();
    if let Some((key, why)) = tenants.iter().find_map(|tenant| tenant.workers.cap.filter(|_| presses(tenant)))
    {
        let (depth, asked): (u64, u32) = (
            tenants.iter().map(|tenant| tenant.depth()).sum(),
            tenants.iter().map(|tenant| tenant.outstanding).sum(),
        );
        let text = format!(
            "Only {depth} of the {asked} requests of `{table}.outstanding` can be in flight, because {why} (`{key}`)."
        );
        notes.push(Note::new("depth-capped", text));
    }
}
