//! Data-parallel training, as DLIO and MLPerf Storage emulate it.
//!
//! In each step every rank waits for a batch from its input pipeline, and computes. Then all meet at a barrier, wait for
//! the all-reduce if there is one, and now and then save a checkpoint. Left out: evaluation, an all-reduce that overlaps
//! the backward pass, and workers that wait for a core to decode on.

mod dataset;
mod failures;
mod loader;
mod params;
mod saver;
mod shape;

use gpuiosim_sim_core::{Bytes, Duration, RandomStream, Readings, Time, random_stream};
use rand::Rng;
use rand_distr::StandardNormal;

pub(crate) use params::TrainingParams;
pub(crate) use shape::{DRAIN_STREAM, SNAPSHOT_STREAM};

use super::job::{COMPUTE, JobEvent};
use super::{Access, Batch, JobStats, MOST_SECONDS, Running, Runtime, TraceError};
use crate::base::{Note, Op, percent};
use dataset::Dataset;
use loader::{Pipeline, Pipelines};
use saver::{SAVER_TAGS, Saver, Turn};

/// Saves that lengthen training by less than this share get no note.
const NOTABLE_STALL: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub(crate) enum TrainingEvent {
    Starts,
    /// The worker with this tag has decoded what it read.
    Decoded(u32),
    /// The slowest rank has computed its step, and the all-reduce has ended.
    Computed,
    Reduced,
    /// A GPU has sent its part of a checkpoint.
    Sent,
}

impl From<TrainingEvent> for JobEvent {
    fn from(event: TrainingEvent) -> Self {
        Self::Training(event)
    }
}

/// Where a rank runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RankPlace {
    pub node: usize,
    /// None if it is emulated.
    pub gpu: Option<usize>,
    /// What a step computes for.
    pub compute: Duration,
    /// The sources of its samples, of its checkpoints, of its snapshots, and of what is written to storage.
    pub reads: u16,
    pub saves: u16,
    pub snapshots: u16,
    pub drains: u16,
    /// Ranks have the same number if they save to the same drives.
    pub volume: usize,
}

/// The steps that count towards DLIO's figures: all but the first of each epoch, unless that is the only one.
#[derive(Default)]
struct Counted {
    steps: u64,
    time: Duration,
    compute: f64,
}

pub(crate) struct Training {
    params: TrainingParams,
    ranks: Vec<RankPlace>,
    has_all_reduce: bool,
    input: Option<(Pipelines, Vec<Pipeline>)>,
    pub saver: Option<Saver>,
    steps_per_epoch: u64,
    /// Both count from one. The epoch is past the last once training is over.
    epoch: u32,
    step: u64,
    /// The step under way: its start, the ranks that wait for their batch, their number, and its end so far.
    started: Time,
    is_waiting: Vec<bool>,
    waiting: usize,
    computed_at: Time,
    /// Seconds, over all ranks: in this step, in the whole job, and waiting for samples.
    step_compute: f64,
    compute: f64,
    starved: f64,
    counted: Counted,
    random: RandomStream,
}

impl Training {
    /// The architectures that read and that save make requests of these sizes.
    pub fn new(
        params: &TrainingParams,
        ranks: Vec<RankPlace>,
        [reads, saves]: [Bytes; 2],
        has_all_reduce: bool,
        seed: u64,
    ) -> Self {
        let steps_per_epoch = params.steps_per_epoch(ranks.len());
        let input = params.dataset.map(|data| {
            let all = Pipelines::new(
                Dataset::new(data, seed),
                ranks.len(),
                [params.batch(), steps_per_epoch],
                data.request_bytes(reads),
            );
            let each =
                (0..).zip(&ranks).map(|(rank, place)| Pipeline::new(rank, place.reads, &all)).collect();
            (all, each)
        });
        let start = input.as_ref().map_or(0, |input| input.0.dataset.extent()).next_multiple_of(saves.0);
        let saver = params.checkpoint.as_ref().map(|checkpoint| {
            Saver::new(
                checkpoint,
                &ranks,
                start,
                checkpoint.saves(params.epochs(), steps_per_epoch),
                checkpoint.request_bytes(saves, ranks.len()),
            )
        });
        Self {
            params: params.clone(),
            is_waiting: vec![false; ranks.len()],
            ranks,
            has_all_reduce,
            input,
            saver,
            steps_per_epoch,
            epoch: 0,
            step: steps_per_epoch,
            started: Time::ZERO,
            waiting: 0,
            computed_at: Time::ZERO,
            step_compute: 0.0,
            compute: 0.0,
            starved: 0.0,
            counted: Counted::default(),
            random: random_stream(seed, "training"),
        }
    }

    pub fn dataset_extent(&self) -> u64 {
        self.input.as_ref().map_or(0, |input| input.0.dataset.extent())
    }

    /// The files that a source reads or writes, each once.
    pub fn files_of(&self, source: u16) -> impl Iterator<Item = (Op, Access)> + use<> {
        let dataset = self
            .input
            .as_ref()
            .map(|input| input.0.dataset)
            .filter(|_| self.ranks.iter().any(|rank| rank.reads == source));
        let mut written = Vec::new();
        if let Some(saver) = &self.saver {
            let files = || {
                saver
                    .writers
                    .iter()
                    .filter(|writer| writer.place.drains == source)
                    .flat_map(|writer| &writer.files)
            };
            written.extend(
                (0..saver.kept)
                    .flat_map(|kept| files().map(move |&file| (Op::Write, saver.in_place(file, kept)))),
            );
        }
        let read = dataset
            .into_iter()
            .flat_map(|dataset| (0..dataset.params.files).map(move |file| (Op::Read, dataset.file(file))));
        written.into_iter().chain(read)
    }

    fn next_step(&mut self, runtime: &mut impl Runtime) {
        if self.step == self.steps_per_epoch {
            (self.epoch, self.step) = (self.epoch + 1, 0);
            if self.epoch > self.params.epochs() {
                return self.wind_up(runtime);
            }
            if let Some((all, each)) = &mut self.input {
                all.epoch = self.epoch;
                each.iter_mut().for_each(|pipeline| pipeline.restart(all));
            }
        }
        if (runtime.now() - Time::ZERO).as_secs() > MOST_SECONDS {
            let error = TraceError::new("the training would run for over 46 days")
                .help("give it fewer epochs or steps");
            return runtime.end_job(Err(error));
        }
        (self.step, self.started, self.waiting, self.step_compute) =
            (self.step + 1, runtime.now(), self.ranks.len(), 0.0);
        self.is_waiting.fill(true);
        (0..self.ranks.len()).for_each(|rank| self.try_to_compute(rank, runtime));
    }

    fn try_to_compute(&mut self, rank: usize, runtime: &mut impl Runtime) {
        if !(self.is_waiting[rank]
            && self.input.as_mut().is_none_or(|(all, each)| each[rank].take(all, runtime)))
        {
            return;
        }
        let jitter = self
            .params
            .compute_spread
            .map_or(0.0, |spread| spread.as_secs() * self.random.sample::<f64, _>(StandardNormal));
        let (now, seconds) = (runtime.now(), (self.ranks[rank].compute.as_secs() + jitter).max(0.0));
        (self.is_waiting[rank], self.waiting) = (false, self.waiting - 1);
        self.starved += (now - self.started).as_secs();
        self.step_compute += seconds;
        self.computed_at = self.computed_at.max(now + Duration::from_secs(seconds));
        if self.waiting == 0 {
            runtime.tell_job_at(self.computed_at, TrainingEvent::Computed.into());
        }
    }

    fn end_step(&mut self, runtime: &mut impl Runtime) {
        self.compute += self.step_compute;
        if self.step > 1 || self.steps_per_epoch == 1 {
            self.counted.steps += 1;
            self.counted.time += runtime.now() - self.started;
            self.counted.compute += self.step_compute;
        }
        let is_due = self
            .params
            .checkpoint
            .as_ref()
            .is_some_and(|when| when.is_due(self.epoch, self.step, self.steps_per_epoch));
        match self.saver.as_mut().filter(|_| is_due) {
            Some(saver) => saver.save(runtime),
            None => self.next_step(runtime),
        }
    }

    fn turn(&mut self, turn: Turn, runtime: &mut impl Runtime) {
        if turn.may_train {
            self.next_step(runtime);
        } else if turn.is_idle && self.epoch > self.params.epochs() {
            self.wind_up(runtime);
        }
    }

    /// After the last step: the last save drains, and then come the restores.
    fn wind_up(&mut self, runtime: &mut impl Runtime) {
        if self.saver.as_mut().is_none_or(|saver| saver.is_idle() && !saver.restore(runtime)) {
            runtime.end_job(Ok(()));
        }
    }

    /// The worker with this tag has read, or has decoded too.
    fn has_read(&mut self, tag: u32, is_decoded: bool, runtime: &mut impl Runtime) {
        let (all, each) = self.input.as_mut().expect("only a data set has workers");
        let rank = (tag / all.workers()) as usize;
        if is_decoded || !each[rank].has_to_decode(tag, runtime) {
            each[rank].decoded(tag, all, runtime);
            self.try_to_compute(rank, runtime);
        }
    }

    fn has_saved(&mut self, writer: Option<usize>, runtime: &mut impl Runtime) {
        let turn = self.saver.as_mut().expect("only a checkpoint is saved").served(writer, runtime);
        self.turn(turn, runtime);
    }
}

impl<R: Runtime> Running<R> for Training {
    fn start(&mut self, time: Time, runtime: &mut R) {
        runtime.tell_job_at(time, TrainingEvent::Starts.into());
    }

    fn handle(&mut self, event: JobEvent, runtime: &mut R) {
        match event {
            JobEvent::Served(batch) => {
                let &Batch { tag, .. } = runtime.batch(batch);
                runtime.close_batch(batch);
                match tag.checked_sub(SAVER_TAGS) {
                    Some(writer) => self.has_saved(Some(writer as usize), runtime),
                    None => self.has_read(tag, false, runtime),
                }
            }
            JobEvent::Training(TrainingEvent::Starts) => self.next_step(runtime),
            JobEvent::Training(TrainingEvent::Decoded(tag)) => self.has_read(tag, true, runtime),
            JobEvent::Training(TrainingEvent::Computed) if self.has_all_reduce => runtime.all_reduce(),
            JobEvent::Training(TrainingEvent::Computed | TrainingEvent::Reduced) => self.end_step(runtime),
            JobEvent::Training(TrainingEvent::Sent) => self.has_saved(None, runtime),
            _ => unreachable!("training launches no kernels"),
        }
    }

    fn extent(&self) -> u64 {
        self.saver.as_ref().map_or(self.dataset_extent(), |saver| saver.extent)
    }

    fn notes(&self) -> Vec<Note> {
        let (stall, counted) =
            (self.saver.as_ref().map_or(0.0, |saver| saver.stall.as_secs()), self.counted.time.as_secs());
        let text = format!(
            "As in DLIO, the accelerator utilisation and the samples a second leave saves out. Those make training {} longer.",
            percent(stall / counted)
        );
        Vec::from_iter(
            (self.input.is_some() && stall > NOTABLE_STALL * counted)
                .then(|| Note::new("saves-not-counted", text)),
        )
    }

    fn read_meters(&self, name_of_gpu: &dyn Fn(usize) -> String, readings: &mut Readings) {
        for gpu in self.ranks.iter().filter_map(|rank| rank.gpu) {
            readings.busy(&name_of_gpu(gpu), COMPUTE, self.compute / self.ranks.len() as f64);
        }
    }

    fn stats(&self, runtime: &mut R) -> JobStats {
        let (time, ranks, saver) = (runtime.now() - Time::ZERO, self.ranks.len() as f64, self.saver.as_ref());
        let compute_us = self.compute * 1e6 / ranks;
        let stalled_us = self.starved * 1e6 / ranks + saver.map_or(0.0, |saver| saver.waited().as_us());
        let (each_step, steps) = (
            self.params.batch() as f64 * ranks,
            self.steps_per_epoch as f64 * f64::from(self.params.epochs()),
        );
        let (seconds, compute, counted_steps) = match self.input {
            Some(_) => (self.counted.time, self.counted.compute, self.counted.steps as f64),
            None => (time, self.compute, steps),
        };
        let seconds = seconds.max(Duration(1)).as_secs();
        JobStats {
            time_us: time.as_us(),
            compute_us,
            stalled_us,
            idle_us: (time.as_us() - compute_us - stalled_us).max(0.0),
            gpu_utilisation: (compute / ranks / seconds).min(1.0),
            unit: "samples".to_owned(),
            items: each_step * steps,
            rate: each_step * counted_steps / seconds,
            checkpoint: saver.and_then(|saver| saver.stats(self.ranks.len())),
            figures: [("ranks".to_owned(), ranks), ("steps".to_owned(), steps)].into(),
            ..JobStats::default()
        }
    }
}
