//! Serving a language model, with a prefix cache in GPU memory, host memory and storage.
//!
//! A router deals prompts to the replicas, which share the tiers below GPU memory. It is after vLLM and its offloading
//! connector: a prompt's blocks are written through to every tier after its prefill, and its answer's are not kept.
//! Left out: tokenising, separate nodes for prefill and decode, and turns that wait for the answer before them.

mod hbm;
mod model;
mod mover;
mod params;
mod prompts;
mod replica;
mod shard;
mod store;
mod store_rate;
mod tally;

use std::cmp::Reverse;

use gpuiosim_sim_core::{Duration, RandomStream, Readings, Time, random_stream};

pub use model::{Attention, Experts, ModelShape};
pub(crate) use mover::{Layout, Mover, Region};
pub(crate) use params::{Admit, DRAM_STREAMS, PrefixIn, ServingParams, key};
pub(crate) use prompts::Grain;
pub use prompts::{PromptTrace, TracedPrompt};
pub(crate) use replica::{ReplicaSpec, TierLink};
pub(crate) use shard::{Interconnect, Roofline, Shard};
pub(crate) use store::Store;
pub(crate) use store_rate::stored_tokens;
pub use tally::PromptRecord;
pub(crate) use tally::prompts_wait_for_io;

use super::figures::ModelStats;
use super::job::{COMPUTE, JobEvent};
use super::{JobStats, Running, Runtime, TraceError};
use crate::base::{Note, Op};
use mover::Cargo;
use params::Routing;
use prompts::{Prompt, Prompts};
use replica::{Replica, SSD, TAGS, TIERS};
use store::Slotted;
use tally::Tally;

#[derive(Clone, Copy, Debug)]
pub(crate) enum ServingEvent {
    Starts,
    Arrives,
    StepEnds(u16),
}

impl From<ServingEvent> for JobEvent {
    fn from(event: ServingEvent) -> Self {
        Self::Serving(event)
    }
}

/// What all the replicas use.
struct Shared {
    params: ServingParams,
    shard: Shard,
    grain: Grain,
    stores: Vec<Store>,
    tally: Tally,
    random: RandomStream,
    /// The next prompt to arrive.
    next: Option<Prompt>,
}

impl Shared {
    /// No prompt arrives before this.
    fn next_arrival(&self) -> Time {
        self.next.as_ref().map_or(Time::NEVER, |prompt| prompt.arrival)
    }

    /// The token at which a prompt's hits end in each tier. Its last block is computed even if it is cached, for its logits.
    fn hit_ends(&self, prompt: &Prompt, near: usize, further: &[Vec<Slotted>; TIERS]) -> [u32; 1 + TIERS] {
        let (most, mut entries) =
            (prompt.cacheable.min((prompt.input - 1) / self.grain.block * self.grain.block), 0);
        [near, further[0].len(), further[1].len()].map(|own| {
            entries += own as u32;
            most.min(entries * self.grain.entry)
        })
    }
}

pub(crate) struct Serving {
    shared: Shared,
    prompts: Prompts,
    replicas: Vec<Replica>,
    /// The prompts that have arrived, of so many in all.
    arrived: u64,
    all: u64,
    started: Time,
    /// Whether an event will bring the next one.
    is_expected: bool,
    is_flushing: bool,
    pub notes: Vec<Note>,
}

impl Serving {
    /// The trace, if there is one, has `all` prompts.
    pub fn new(
        params: &ServingParams,
        (trace, all): (Option<Box<dyn PromptTrace>>, u64),
        specs: Vec<ReplicaSpec>,
        stores: Vec<Store>,
        seed: u64,
    ) -> Self {
        let (prompts, shard) = (Prompts::new(params, trace, seed), Shard::of(params));
        let entry_bytes = shard.token_bytes * u64::from(prompts.grain.entry);
        let shared = Shared {
            params: params.clone(),
            shard,
            grain: prompts.grain,
            stores,
            tally: Tally::new(params),
            random: random_stream(seed, "application.attention"),
            next: None,
        };
        let mut serving = Self {
            shared,
            prompts,
            replicas: (0..)
                .zip(specs)
                .map(|(number, spec)| Replica::new(number, spec, entry_bytes))
                .collect(),
            arrived: 0,
            all,
            started: Time::ZERO,
            is_expected: false,
            is_flushing: false,
            notes: Vec::new(),
        };
        params
            .prefix_in
            .filter(|_| params.trace.is_none())
            .into_iter()
            .for_each(|tier| serving.preload(tier));
        serving
    }

    fn preload(&mut self, tier: PrefixIn) {
        for prefix in self.prompts.prefixes() {
            for replica in &mut self.replicas {
                match (tier, &replica.spec.tiers) {
                    (PrefixIn::Hbm, _) => {
                        replica.hbm.hold(0, &prefix, 0);
                        replica.hbm.release(&prefix, 0);
                    }
                    (PrefixIn::Dram, [Some(link), _]) | (PrefixIn::Ssd, [_, Some(link)]) => {
                        self.shared.stores[link.store].preload(&prefix)
                    }
                    _ => {}
                }
            }
        }
    }

    fn read_next(&mut self) -> Result<(), TraceError> {
        let later =
            |prompt: Prompt| Prompt { arrival: prompt.arrival + (self.started - Time::ZERO), ..prompt };
        self.shared.next = self.prompts.next()?.map(later);
        Ok(())
    }

    /// A prompt's replica, and the tokens that it is expected to prefill there.
    fn route(&self, prompt: &Prompt) -> (usize, u32) {
        let (count, turn) = (self.replicas.len(), self.arrived as usize);
        if self.shared.params.routing != Some(Routing::Prefix) {
            return (turn % count, prompt.input);
        }
        let weighed = (turn..turn + count).map(|turn| {
            let replica = &self.replicas[turn % count];
            let (near, further) = replica.hits(prompt, &self.shared);
            let misses = prompt.input - self.shared.hit_ends(prompt, near, &further)[TIERS];
            ((replica.backlog + u64::from(misses), Reverse(near), replica.prompts()), (turn % count, misses))
        });
        weighed.min_by_key(|one| one.0).expect("there is a replica").1
    }

    /// Hands the prompts that are due to their replicas.
    fn take_arrivals(&mut self, runtime: &mut impl Runtime) -> Result<(), TraceError> {
        let (now, mut given) = (runtime.now(), Vec::new());
        let most =
            self.shared.params.clients.map_or(u64::MAX, |most| self.shared.tally.ended + u64::from(most));
        while let Some(prompt) = self.shared.next.take_if(|next| next.arrival <= now && self.arrived < most) {
            let (replica, expected) = self.route(&prompt);
            self.replicas[replica].enqueue(Prompt { arrival: now, ..prompt }, expected);
            self.arrived += 1;
            given.push(replica);
            self.read_next()?;
        }
        let due = self.shared.next_arrival();
        if !self.is_expected && due > now && due != Time::NEVER {
            self.is_expected = true;
            runtime.tell_job_at(due, ServingEvent::Arrives.into());
        }
        given.into_iter().try_for_each(|replica| self.replicas[replica].go_on(&mut self.shared, runtime))
    }

    fn advance(&mut self, event: JobEvent, runtime: &mut impl Runtime) -> Result<(), TraceError> {
        let replica = match event {
            JobEvent::Serving(ServingEvent::Starts) => {
                self.replicas.iter_mut().for_each(|one| one.start(self.shared.params.starts_cold(), runtime));
                self.read_next()?;
                None
            }
            JobEvent::Serving(ServingEvent::Arrives) => {
                self.is_expected = false;
                None
            }
            JobEvent::Serving(ServingEvent::StepEnds(replica)) => {
                self.replicas[usize::from(replica)].end_step(&mut self.shared, runtime);
                Some(usize::from(replica))
            }
            JobEvent::Served(batch) => {
                let tag = runtime.batch(batch).tag;
                runtime.close_batch(batch);
                self.replicas[(tag / TAGS) as usize].served(tag, &mut self.shared, runtime);
                Some((tag / TAGS) as usize)
            }
            _ => unreachable!("serving has only its own events"),
        };
        self.take_arrivals(runtime)?;
        replica.map_or(Ok(()), |replica| self.replicas[replica].go_on(&mut self.shared, runtime))?;
        if self.shared.next.is_none() && self.shared.tally.ended == self.arrived {
            self.wind_up(runtime);
        }
        Ok(())
    }

    /// The job is over once what it has stored is on the media.
    fn wind_up(&mut self, runtime: &mut impl Runtime) {
        let is_idle = |replicas: &[Replica]| replicas.iter().flat_map(Replica::movers).all(Mover::is_idle);
        if is_idle(&self.replicas) && !std::mem::replace(&mut self.is_flushing, true) {
            for replica in &mut self.replicas {
                if replica.spec.tiers[SSD].as_ref().is_some_and(|link| link.movers[1].bytes > 0) {
                    replica.push(SSD, Op::Flush, None, Cargo::Flush, runtime);
                }
            }
        }
        if is_idle(&self.replicas) {
            runtime.end_job(Ok(()));
        }
    }
}

impl<R: Runtime> Running<R> for Serving {
    fn start(&mut self, time: Time, runtime: &mut R) {
        self.started = time;
        runtime.tell_job_at(time, ServingEvent::Starts.into());
    }

    fn handle(&mut self, event: JobEvent, runtime: &mut R) {
        if let Err(error) = self.advance(event, runtime) {
            runtime.end_job(Err(error));
        }
    }

    fn extent(&self) -> u64 {
        let links = self.replicas.iter().filter_map(|replica| replica.spec.tiers[SSD].as_ref());
        let regions = links.flat_map(|link| &link.movers[0].paths);
        regions.map(|(_, region)| region.start + region.bytes).max().unwrap_or(0)
    }

    fn share_done(&self) -> Option<f64> {
        (self.all > 0).then(|| self.shared.tally.ended as f64 / self.all as f64)
    }

    fn keep_prompts(&mut self) {
        self.shared.tally.records = Some(Vec::new());
    }

    fn prompts(&self) -> &[PromptRecord] {
        self.shared.tally.records.as_deref().unwrap_or_default()
    }

    fn notes(&self) -> Vec<Note> {
        [self.notes.clone(), self.prompts.notes()].concat()
    }

    fn read_meters(&self, name_of_gpu: &dyn Fn(usize) -> String, readings: &mut Readings) {
        for replica in &self.replicas {
            replica
                .spec
                .gpus
                .iter()
                .for_each(|&gpu| readings.busy(&name_of_gpu(gpu), COMPUTE, replica.computing));
        }
    }

    fn stats(&self, runtime: &mut R) -> JobStats {
        let (now, model) = (runtime.now(), self.shared.shard.model);
        let mut stats = match self.all {
            0 => JobStats {
                unit: "loads".to_owned(),
                items: self.replicas.len() as f64,
                ..JobStats::default()
            },
            _ => self.shared.tally.stats(),
        };
        let time = (now - Time::ZERO).max(Duration(1));
        let mean_us = |seconds: &dyn Fn(&Replica) -> f64| {
            self.replicas.iter().map(seconds).sum::<f64>() * 1e6 / self.replicas.len() as f64
        };
        let (compute_us, launch_us) = (mean_us(&|one| one.computing), mean_us(&|one| one.launching));
        let waiting_us = (mean_us(&|one| one.has_work.area(now)) - compute_us - launch_us).max(0.0);
        let links = |tier: usize| self.replicas.iter().filter_map(move |one| one.spec.tiers[tier].as_ref());
        let paths = links(SSD).flat_map(|link| &link.movers[0].paths);
        for (direction, name) in ["dram_loaded_bytes", "dram_stored_bytes"].into_iter().enumerate() {
            let bytes = links(0).map(|link| link.movers[direction].bytes as f64).reduce(|a, b| a + b);
            stats.figures.extend(bytes.map(|bytes| (name.to_owned(), bytes)));
        }
        if self.shared.params.starts_cold() {
            let ready = self.replicas.iter().filter_map(|one| one.ready).max().unwrap_or(now);
            stats.figures.insert("cold_start_us".to_owned(), (ready - Time::ZERO).as_us());
        }
        stats.figures.insert("replicas".to_owned(), self.replicas.len() as f64);
        JobStats {
            time_us: time.as_us(),
            compute_us,
            launch_us,
            stalled_us: waiting_us,
            idle_us: (time.as_us() - compute_us - launch_us - waiting_us).max(0.0),
            gpu_utilisation: compute_us / time.as_us(),
            kernels: self.replicas.iter().map(|one| one.steps * one.spec.gpus.len() as u64).sum(),
            moved_bytes: paths.map(|(path, _)| *runtime.moved(path.source)).sum(),
            rate: stats.items / time.as_secs(),
            model: Some(ModelStats {
                parameters: model.parameters,
                kv_bytes_per_token: model.cached().token_bytes,
                weight_bytes: model.weight_bytes,
            }),
            ..stats
        }
    }
}
