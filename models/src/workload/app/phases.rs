//! An application written as phases: every rank runs each phase's steps in turn, round after round.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Bytes, Duration, RandomStream, Shuffle, Time, random_stream};
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::demand::{AppDemand, StepSize};
use super::{Access, AppStep, Application, MOST_DATA, Next};
use crate::base::Invalid;
use crate::hardware::gpu::{KernelParams, Work};
use crate::workload::addresses::Addresses;
use crate::workload::figures::JobStats;
use crate::workload::params::{Distribution, MOST_BYTES};
use crate::workload::{Region, WorkloadParams};

/// Data with no `offset` starts at a multiple of this.
const ALIGNMENT: u64 = 1 << 20;
const MOST_ACCESSES: u32 = 1 << 22;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PhaseParams {
    /// Kernels in the phase. Each reads, computes and writes as the other keys say. Without it, one.
    pub steps: Option<u32>,
    /// Run the phase only once in so many rounds. Without it, in each.
    pub every: Option<u32>,
    /// What each step reads, on each GPU.
    pub read: Option<AccessParams>,
    /// What each step writes, on each GPU.
    pub write: Option<AccessParams>,
    /// Whether a step's reads can be told before the kernels ahead of it have run, which prefetch needs. Without it, they can.
    pub known_ahead: Option<bool>,
    /// Whether GPU threads gather a step's reads in a kernel of their own, before the one that computes, as PyTorch's operators do. Without it, one kernel does both.
    pub gather: Option<bool>,
    /// Set it if only the kernel can tell what it reads. A CPU then loads every tile of this size that the reads touch, and keeps tiles in `workload.memory`.
    pub tile: Option<Bytes>,
    /// Time that each step computes for with the GPU to itself, whatever the GPU. It adds to that of `flops`, `instructions` and `hbm_bytes`, of which the longest counts.
    pub compute: Option<Duration>,
    /// Matrix operations in each step, at `gpu.tflops`.
    pub flops: Option<f64>,
    /// Instructions in each step, over all its threads.
    pub instructions: Option<f64>,
    /// GPU memory that each step's compute reads and writes.
    pub hbm_bytes: Option<Bytes>,
    /// Threads in a block. Without it, `workload.kernel.threads`.
    pub threads: Option<u32>,
    /// Registers that each thread needs. Without it, `workload.kernel.registers`.
    pub registers: Option<u32>,
    /// Shared memory that each block needs. Without it, `workload.kernel.shared_memory`.
    pub shared_memory: Option<Bytes>,
    /// Whether the GPUs send what they would write to the first, which writes it all.
    pub aggregate: Option<bool>,
    /// Whether the phase ends only once its writes are on the media.
    pub flush: Option<bool>,
    /// Whether the GPUs wait for each other at the end of the phase.
    pub barrier: Option<bool>,
    /// A further stream whose architecture, drives and threads move this phase's data, before and after its kernels. That stream makes no requests of its own. Without it, `[arch]` does.
    pub stream: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AccessParams {
    /// How many accesses.
    pub count: u32,
    /// The size of each.
    pub size: Bytes,
    /// The size of the data that they fall in. Without it, as much as the job accesses in all.
    pub span: Option<Bytes>,
    /// Where that data starts. Without it, after that of the accesses before.
    pub offset: Option<Bytes>,
    /// How they are spread, with the shape that `[workload]` gives. Popular items are scattered over the data. Without it they come in order, and each GPU starts in a part of its own.
    pub distribution: Option<Distribution>,
    /// Whether each step of the phase has an equal part of the data to itself and draws no item of it twice, as a layer chooses among its experts.
    pub by_step: Option<bool>,
}

impl PhaseParams {
    pub fn kernel(&self, usual: KernelParams) -> KernelParams {
        KernelParams {
            threads: self.threads.unwrap_or(usual.threads),
            registers: self.registers.unwrap_or(usual.registers),
            shared_memory: self.shared_memory.unwrap_or(usual.shared_memory),
        }
    }

    pub fn aggregates(&self) -> bool {
        self.aggregate == Some(true) && self.write.is_some()
    }

    fn work(&self) -> Work {
        Work {
            time: self.compute.unwrap_or_default(),
            flops: self.flops.unwrap_or(0.0),
            instructions: self.instructions.unwrap_or(0.0),
            hbm_bytes: self.hbm_bytes.unwrap_or_default().0 as f64,
        }
    }

    fn check(&self, table: &str, usual: KernelParams) -> Result<(), Invalid> {
        let key = |name: &str| format!("{table}.{name}");
        self.kernel(usual).check(table)?;
        let counts =
            [("steps", self.steps.unwrap_or(1), 1, 1 << 24), ("every", self.every.unwrap_or(1), 1, u32::MAX)];
        Invalid::unless_all_within(table, &counts)?;
        let Work { time, flops, instructions, hbm_bytes } = self.work();
        let amounts = [
            ("flops", flops, 0.0, 1e18),
            ("instructions", instructions, 0.0, 1e18),
            ("hbm_bytes", hbm_bytes, 0.0, 1e16),
        ];
        Invalid::unless_all_within(table, &amounts)?;
        Invalid::unless_within(&key("compute"), time, Duration::ZERO, Duration::from_secs(1e4))?;
        if let Some(tile) = self.tile {
            Invalid::unless_within(&key("tile"), tile, Bytes(4 << 10), Bytes(1 << 40))?;
        }
        for (name, accesses) in [("read", self.read), ("write", self.write)] {
            let Some(AccessParams { count, size, span, offset, .. }) = accesses else { continue };
            let key = |inner: &str| key(&format!("{name}.{inner}"));
            Invalid::unless_within(&key("count"), count, 1, MOST_ACCESSES)?;
            Invalid::unless_within(&key("size"), size, Bytes(1), Bytes(MOST_BYTES))?;
            Invalid::unless_within(&key("span"), span.unwrap_or(size), size, Bytes(MOST_DATA))?;
            Invalid::unless_within(&key("offset"), offset.unwrap_or_default(), Bytes(0), Bytes(MOST_DATA))?;
        }
        Ok(())
    }
}

pub(super) fn check(params: &WorkloadParams, ranks: usize) -> Result<(), Invalid> {
    let names = params.phases.as_deref().unwrap_or_default();
    if names.is_empty() {
        return Err(Invalid::new(
            "workload.phases",
            "lists no phase",
            "name the `[workload.phase.NAME]` tables to run, in order",
        ));
    }
    Invalid::unless_within("workload.rounds", params.rounds, 1, 1 << 24)?;
    Invalid::unless_within("workload.items", params.items, 0.0, 1e18)?;
    for name in names {
        let Some(phase) = params.phase.get(name) else {
            let help = format!("describe it in `[workload.phase.{name}]`, or remove it");
            return Err(Invalid::new("workload.phases", format!("lists `{name}`, which is no phase"), help));
        };
        let table = format!("workload.phase.{name}");
        phase.check(&table, params.kernel)?;
        if let Some(write) = phase.write.filter(|_| phase.aggregates()) {
            Invalid::unless_within(
                &format!("{table}.write.count"),
                write.count,
                1,
                MOST_ACCESSES / ranks as u32,
            )?;
        }
    }
    let soonest = names.iter().map(|name| params.phase[name].every.unwrap_or(1)).min();
    if let Some(soonest) = soonest.filter(|&soonest| soonest > params.rounds) {
        let problem = format!("is {}, but no phase runs before round {soonest}", params.rounds);
        return Err(Invalid::new("workload.rounds", problem, "raise it, or lower a phase's `every`"));
    }
    Ok(())
}

pub(super) fn demands(params: &WorkloadParams, tiled: bool) -> Vec<AppDemand> {
    let mut demands = Vec::new();
    for name in params.phases.iter().flatten() {
        let phase = &params.phase[name];
        let steps = f64::from(params.rounds / phase.every.unwrap_or(1)) * f64::from(phase.steps.unwrap_or(1));
        for (table, accesses, tile) in
            [("read", phase.read, phase.tile.filter(|_| tiled)), ("write", phase.write, None)]
        {
            let Some(AccessParams { count, size, span, .. }) = accesses.filter(|_| steps > 0.0) else {
                continue;
            };
            let (count, size) = (f64::from(count), size.0 as f64);
            let data = span.map_or(steps * count * size, |span| span.0 as f64);
            let bytes = tile.map_or(count * size, |tile| (count * size.max(tile.0 as f64)).min(data));
            demands.push(AppDemand {
                key: format!("workload.phase.{name}.{table}"),
                stream: phase.stream.clone(),
                writes: table == "write",
                step: StepSize { accesses: count, bytes },
                total: StepSize { accesses: steps * count, bytes: (steps * bytes).min(data) },
            });
        }
    }
    demands
}

/// One rank's way through the data that a phase reads or writes.
#[derive(Clone)]
struct Walk {
    region: Region,
    count: u32,
    addresses: Addresses,
    scatter: Option<Shuffle>,
    /// The blocks in each step's own part, if steps have parts.
    part: Option<u64>,
}

impl Walk {
    fn take(&mut self, count: u32, step: u32, random: &mut RandomStream) -> Vec<Access> {
        let mut taken = FxHashSet::default();
        let access = |_| {
            let mut block = self.addresses.next(1, random);
            if let Some(part) = self.part {
                // An item that is taken gives way to the next most popular.
                while (taken.len() as u64) < part && !taken.insert(block) {
                    block = (block + 1) % part;
                }
            }
            let block = self.scatter.map_or(block, |scatter| scatter.forward(block))
                + self.part.unwrap_or(0) * u64::from(step);
            Access { offset: self.region.address(block), bytes: self.region.block_size }
        };
        (0..count).map(access).collect()
    }
}

struct Rank {
    /// The reads and the writes of each phase.
    walks: Vec<[Option<Walk>; 2]>,
    random: RandomStream,
    /// The step that it is to plan next.
    round: u32,
    place: usize,
    step: u32,
    /// What it has planned, and whether each item is known ahead.
    planned: VecDeque<(Next, bool)>,
}

pub(super) struct Phases {
    params: WorkloadParams,
    phases: Vec<PhaseParams>,
    /// The phases of a round, by their place in `phases`.
    order: Vec<usize>,
    paths: Vec<usize>,
    ranks: Vec<Rank>,
    extent: u64,
}

impl Phases {
    pub fn new(params: &WorkloadParams, ranks: usize, seed: u64) -> Self {
        let listed = params.phases.as_deref().unwrap_or_default();
        let first = |name: &String| listed.iter().position(|other| other == name).unwrap_or(0);
        let order: Vec<_> = listed.iter().map(first).collect();
        let phases: Vec<_> = listed.iter().map(|name| params.phase[name].clone()).collect();
        let mut extent = 0u64;
        let mut lay_out = |index: usize, phase: &PhaseParams, accesses: AccessParams| {
            let runs = order.iter().filter(|&&other| other == index).count() * ranks;
            let factors =
                [params.rounds / phase.every.unwrap_or(1), phase.steps.unwrap_or(1), accesses.count];
            let all = factors
                .into_iter()
                .fold(runs as u64, |product, factor| product.saturating_mul(factor.into()));
            let size = accesses.size.0;
            let parts = if accesses.by_step == Some(true) { phase.steps.unwrap_or(1).into() } else { 1 };
            let blocks = accesses.span.map_or(all, |span| span.0 / size).clamp(parts, MOST_DATA / size);
            let start = accesses.offset.map_or(extent.next_multiple_of(ALIGNMENT), |offset| offset.0);
            extent = extent.max(start + blocks * size).min(4 * MOST_DATA);
            (accesses, Region { start, block_size: size, blocks }, blocks / parts)
        };
        let regions: Vec<_> = (phases.iter().enumerate())
            .map(|(index, phase)| {
                [phase.read, phase.write]
                    .map(|accesses| Some(lay_out(index, phase, accesses.filter(|_| order[index] == index)?)))
            })
            .collect();
        let rank = |rank: usize| {
            let walk = |(accesses, region, blocks): (AccessParams, Region, u64)| Walk {
                part: (accesses.by_step == Some(true)).then_some(blocks),
                region,
                count: accesses.count,
                addresses: Addresses::new(
                    accesses.distribution,
                    params,
                    Region { blocks, ..region },
                    Region { blocks, ..region }.part(rank, ranks),
                    1,
                ),
                scatter: matches!(accesses.distribution, Some(Distribution::Zipf | Distribution::HotCold))
                    .then(|| Shuffle::new(blocks, 1)),
            };
            Rank {
                walks: regions.iter().map(|both| both.map(|one| one.map(walk))).collect(),
                random: random_stream(seed, &format!("application.{rank}")),
                round: 0,
                place: 0,
                step: 0,
                planned: VecDeque::new(),
            }
        };
        let streams = params.streams();
        let path = |phase: &PhaseParams| {
            streams
                .iter()
                .position(|&name| Some(name) == phase.stream.as_deref())
                .map_or(0, |place| place + 1)
        };
        let paths = phases.iter().map(path).collect();
        let mut all = Self {
            params: params.clone(),
            ranks: (0..ranks).map(rank).collect(),
            phases,
            order,
            paths,
            extent,
        };
        (0..ranks).for_each(|rank| all.plan(rank));
        all
    }

    /// Plans a rank's steps until it has something to do, so that it can tell what comes next.
    fn plan(&mut self, index: usize) {
        let (ranks, rank) = (self.ranks.len() as u32, &mut self.ranks[index]);
        while rank.planned.is_empty() && rank.round < self.params.first_rounds.unwrap_or(self.params.rounds) {
            let number = self.order[rank.place];
            let phase = &self.phases[number];
            let is_due = (rank.round + 1).is_multiple_of(phase.every.unwrap_or(1));
            if is_due {
                let step = AppStep {
                    path: self.paths[number],
                    kernel: Some(phase.kernel(self.params.kernel)),
                    work: phase.work(),
                    is_gathered: phase.gather == Some(true),
                    ..AppStep::default()
                };
                rank.plan_step(step, phase, number, (index, ranks));
            }
            rank.step += 1;
            if is_due && rank.step < phase.steps.unwrap_or(1) {
                continue;
            }
            let ends = [(phase.flush, Next::Flush), (phase.barrier, Next::Barrier)];
            rank.planned.extend(
                ends.into_iter().filter(|end| is_due && end.0 == Some(true)).map(|end| (end.1, false)),
            );
            (rank.step, rank.place) = (0, (rank.place + 1) % self.order.len());
            rank.round += u32::from(rank.place == 0);
        }
    }
}

impl Rank {
    fn plan_step(
        &mut self,
        mut step: AppStep,
        phase: &PhaseParams,
        number: usize,
        (rank, ranks): (usize, u32),
    ) {
        let [reads, writes] = &mut self.walks[number];
        if let Some(walk) = reads {
            step.reads = walk.take(walk.count, self.step, &mut self.random);
            step.is_reducible = phase.tile.is_none();
            if let Some(tile) = phase.tile {
                step.tile(walk.region.start..walk.region.address(walk.region.blocks), tile.0);
            }
        }
        let is_known = phase.known_ahead != Some(false);
        match writes {
            Some(walk) if phase.aggregates() && ranks > 1 => {
                let mut all = AppStep { path: step.path, kernel: step.kernel, ..AppStep::default() };
                let items = if rank == 0 {
                    all.writes = walk.take(walk.count * ranks, self.step, &mut self.random);
                    [Next::Barrier, Next::Step(all)]
                } else {
                    [Next::Send(u64::from(walk.count) * walk.region.block_size), Next::Barrier]
                };
                self.planned.push_back((Next::Step(step), is_known));
                self.planned.extend(items.map(|item| (item, false)));
            }
            _ => {
                step.writes = writes
                    .as_mut()
                    .map(|walk| walk.take(walk.count, self.step, &mut self.random))
                    .unwrap_or_default();
                self.planned.push_back((Next::Step(step), is_known));
            }
        }
    }
}

impl Application for Phases {
    fn knows_next(&self, rank: usize) -> bool {
        self.ranks[rank].planned.front().is_some_and(|&(_, is_known)| is_known)
    }

    fn next(&mut self, rank: usize, _now: Time) -> Next {
        let next = self.ranks[rank].planned.pop_front().map_or(Next::Done, |(next, _)| next);
        self.plan(rank);
        next
    }

    fn extent(&self) -> u64 {
        self.extent
    }

    fn report(&self, job: &mut JobStats) {
        job.unit.clone_from(&self.params.unit);
        job.items = self.params.items * f64::from(self.params.rounds) * self.ranks.len() as f64;
    }
}
