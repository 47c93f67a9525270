//! The `[workload]` and `[stream.NAME]` tables.

use std::collections::BTreeMap;

use gpuiosim_sim_core::{Bytes, Duration, Rate};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::app::{Applications, GnnParams, GraphParams, PhaseParams};
use super::serving::{DRAM_STREAMS, ServingParams};
use super::trace::{Pace, ReplayParams};
use super::training::TrainingParams;
use crate::base::Op;
use crate::base::extension::Named;
use crate::hardware::gpu::KernelParams;
use crate::hardware::nvme::Priority;
use crate::hardware::ssd::Reduction;
use crate::stack::plan::Plan;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WorkloadParams {
    /// The access pattern, by fio's name for it.
    pub pattern: Pattern,
    /// Share of `randrw` and `rw` requests that are reads.
    pub read_fraction: f64,
    /// Size of each request. A drive moves every 512 B sector that a request touches. For an application, the most that a GPU thread asks for at once.
    pub block_size: Bytes,
    /// Sizes that requests are drawn from, in place of `block_size`. Addresses are multiples of the smallest.
    pub block_sizes: Option<Vec<Bytes>>,
    /// How often each of `block_sizes` is drawn: a weight for each. Without it, equally.
    pub block_size_weights: Option<Vec<f64>>,
    /// Size of each write of `randrw` or `rw`, as in fio's `bs=4k,64k`. Without it, writes are as large as reads.
    pub write_block_size: Option<Bytes>,
    /// The address range, over all drives. Without it, their whole capacity.
    pub span: Option<Bytes>,
    /// Where the span starts. Without it, at zero.
    pub offset: Option<Bytes>,
    /// The files that each GPU's span is cut into. A sequential pattern goes through them side by side, and buffered I/O on one takes its locks. Without it: one for each CPU thread, as fio and gdsio have it, and else one.
    pub files: Option<u32>,
    /// Copies of a sequential pattern that each go through the same blocks, as fio's `numjobs` do with one `filename`. Without it, one.
    pub copies: Option<u32>,
    /// Requests of a random pattern that go in order from each address drawn, as in fio's `rw=randread:8`. Without it, one.
    pub run_length: Option<u32>,
    /// How random addresses are spread over the span.
    pub distribution: Distribution,
    /// Share of the span, from its start, that is hot under `hot-cold`.
    pub hot_span: f64,
    /// Share of requests that go to the hot part under `hot-cold`.
    pub hot_requests: f64,
    /// The exponent under `zipf`. The most popular block is the first.
    pub zipf_exponent: f64,
    /// From the start of one request to the start of the next under `strided`, rounded up to whole blocks.
    pub stride: Bytes,
    /// What is computed from each read, if only that is wanted, so that drives with an engine can do it. In an application it covers the reads of phases with no tile, and those of decoding.
    pub reduction: Option<Reduction>,
    /// Share of writes that are trims instead.
    pub trim_fraction: f64,
    /// Issue a flush after every Nth write.
    pub flush_every: Option<u32>,
    /// Requests that the application keeps in flight, in all. In an open loop it caps those issued, and the rest queue. Without it: 1 in a closed loop, 4,096 in an open one, and 4,096 for each GPU of an application, whose kernels it does not limit.
    pub outstanding: Option<u32>,
    /// Requests a second, in an open loop. Without it, the loop is closed.
    pub rate: Option<Rate>,
    /// How an open loop's arrivals are spaced.
    pub arrivals: Arrivals,
    /// Requests of an open loop that arrive together. The bursts are spaced so as to keep `rate`.
    pub burst: u32,
    /// Run this many requests, and measure from launch to the last completion.
    pub requests: Option<u64>,
    /// Measure for so long, after the warm-up. A further stream runs as long as `main`, unless its own `duration` or `requests` stops it.
    pub duration: Option<Duration>,
    /// Measure until the standard error of every stream's mean latency is at most this share of it, such as 0.01. Only `[workload]` can set it.
    pub precision: Option<f64>,
    /// Time before a timed run starts to measure. Without it: until three times the depth in requests have completed (100 in an open loop), buffers and caches have settled and, under `precision`, latency is level. A trace waits at most `duration`, and an open loop longer only for buffers. Under `precision`, three depths are always waited for.
    pub warmup: Option<Duration>,
    /// CPU threads of this stream. Without it, `arch.threads`.
    pub threads: Option<u32>,
    /// How the requests, the rate and `outstanding` are shared among the GPUs: a weight for each. Without it, equally.
    pub gpu_shares: Option<Vec<f64>>,
    /// The class of this stream's queues, under weighted arbitration.
    pub priority: Priority,
    /// A file of requests, replayed whole at its own times.
    pub trace: Option<String>,
    /// The format of the trace: `csv`, `mqsim`, `disksim`, `msr`, `alibaba`, `tencent`, `spc`, `blkparse`, `ftrace`, `biosnoop`, `fio-iolog` or `fio-lat`. Without it, it is detected.
    pub trace_format: Option<String>,
    /// How the trace is read and replayed.
    pub replay: ReplayParams,
    /// Makes this an application: the phases of each round, in order. Only `[workload]` can be one.
    pub phases: Option<Vec<String>>,
    /// The phases, by name.
    #[serde(default)]
    pub phase: BTreeMap<String, PhaseParams>,
    /// How many times the phases are gone through.
    pub rounds: u32,
    /// Ends a probe after so many, with its data laid out for all.
    #[serde(skip)]
    pub first_rounds: Option<u32>,
    /// The units of work that each GPU does in a round.
    pub items: f64,
    /// What those are called.
    pub unit: String,
    /// Makes this an application: a breadth-first search of a graph on the drives, or its connected components.
    pub graph: Option<GraphParams>,
    /// Makes this an application: a graph neural network, trained on sampled neighbourhoods whose features are on the drives.
    pub gnn: Option<GnnParams>,
    /// Makes this an application: a language model that is served, with its KV cache in GPU memory, host memory and storage.
    pub serving: Option<ServingParams>,
    /// Makes this an application: data-parallel training, with an input pipeline and checkpoints.
    pub training: Option<TrainingParams>,
    /// Makes this an application: one that the program has registered.
    #[schemars(with = "Option<String>")]
    pub application: Option<Named<Applications>>,
    /// The blocks of an application's kernels.
    pub kernel: KernelParams,
    /// Memory on each GPU in which an application keeps data from the drives: the cache of GPU threads, or a CPU's buffers and tiles. Without it nothing is kept, and any batch fits.
    pub memory: Option<Bytes>,
    /// Only for a `[stream.NAME]`: its own architecture. It starts from its `preset` or, if it has none, from `[arch]`. Without it, `[arch]` serves the stream.
    pub arch: Option<Plan>,
}

/// The name of the stream that `[workload]` describes.
pub(crate) const MAIN_STREAM: &str = "main";
pub(crate) const OPEN_LOOP_OUTSTANDING: u32 = 4096;
/// A request counts once for each piece of this size towards the least that a window holds, since it is their mean.
pub(crate) const PIECE_BYTES: u64 = 64 << 10;
/// A window holds at least this many over the precision, so that at 1 % its p99 rests on 50 of them.
pub(crate) const LEAST_PIECES: f64 = 50.0;
/// The largest request.
pub(super) const MOST_BYTES: u64 = 1 << 32;
/// The latest arrival, or end of a job: well inside what 64-bit picoseconds can count.
pub(crate) const MOST_SECONDS: f64 = 4e6;

impl WorkloadParams {
    /// Reads the main stream. An application runs to its end, and takes no notice of the keys that pace a pattern.
    pub fn main<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut params = Self::deserialize(deserializer)?;
        if params.is_application() {
            (params.requests, params.duration, params.precision, params.warmup) = (None, None, None, None);
            (params.rate, params.gpu_shares) = (None, None);
        }
        Ok(params)
    }

    pub fn is_application(&self) -> bool {
        self.phases.is_some()
            || self.graph.is_some()
            || self.gnn.is_some()
            || self.serving.is_some()
            || self.application.is_some()
            || self.training.is_some()
    }

    /// The further streams that this application names, each once. They make no requests of their own.
    pub fn streams(&self) -> Vec<&str> {
        let phases = self.phases.iter().flatten().filter_map(|name| self.phase.get(name));
        let named = phases
            .filter_map(|phase| phase.stream.as_deref())
            .chain(self.graph_loader())
            .chain(self.training.iter().flat_map(TrainingParams::streams))
            .chain(
                DRAM_STREAMS
                    .into_iter()
                    .filter(|_| self.serving.as_ref().is_some_and(|own| own.keeps(own.cache.dram))),
            );
        let mut names: Vec<_> = named.filter(|&name| name != MAIN_STREAM).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The stream that reads a graph's edges before the kernels run.
    pub fn graph_loader(&self) -> Option<&str> {
        self.graph.as_ref()?.loaded_by.as_deref()
    }

    /// Whether its ranks keep in step.
    pub fn has_barriers(&self) -> bool {
        self.training.is_some()
            || self.phase.values().any(|phase| phase.barrier == Some(true) || phase.aggregates())
    }

    /// The phases of a round, in order. Their names must have been checked.
    pub(crate) fn round(&self) -> impl Iterator<Item = &PhaseParams> {
        self.phases.iter().flatten().map(|name| &self.phase[name])
    }

    /// Whether the phases that a stream moves read at random, or write at random.
    pub fn draws_addresses(&self, stream: &str, op: Op) -> bool {
        self.round().any(|phase| {
            phase.stream.as_deref().unwrap_or(MAIN_STREAM) == stream
                && (if op == Op::Read { phase.read } else { phase.write })
                    .is_some_and(|own| own.distribution.is_some_and(|how| how != Distribution::Strided))
        })
    }

    /// The size of the smallest access of any phase.
    pub(crate) fn smallest_access(&self) -> Option<u64> {
        self.round().flat_map(|phase| [phase.read, phase.write]).flatten().map(|access| access.size.0).min()
    }

    /// The same requests, for as long as a run lasts.
    pub fn without_an_end(&self) -> Self {
        Self { requests: None, duration: None, precision: None, warmup: None, ..self.clone() }
    }

    /// A closed loop of one size over all the drives, with no application.
    pub fn as_plain_pattern(&self) -> Self {
        Self {
            block_sizes: None,
            write_block_size: None,
            copies: None,
            run_length: None,
            span: None,
            offset: None,
            files: None,
            distribution: Distribution::Uniform,
            reduction: None,
            trim_fraction: 0.0,
            flush_every: None,
            rate: None,
            gpu_shares: None,
            phases: None,
            phase: BTreeMap::new(),
            rounds: 1,
            items: 1.0,
            graph: None,
            gnn: None,
            serving: None,
            training: None,
            application: None,
            memory: None,
            ..self.clone()
        }
    }

    /// Whether no block of a synthetic pattern is more popular than another.
    pub fn is_spread_evenly(&self) -> bool {
        self.is_sequential() || !matches!(self.distribution, Distribution::HotCold | Distribution::Zipf)
    }

    pub fn is_open_loop(&self) -> bool {
        if self.trace.is_some() { self.replay.pace == Pace::Recorded } else { self.rate.is_some() }
    }

    /// Whether the stream stops by itself.
    pub fn has_an_end(&self) -> bool {
        self.requests.is_some() || self.trace.is_some() || self.duration.is_some()
    }

    /// Whether the run is measured after a warm-up, and ends with requests in flight.
    pub fn is_timed(&self) -> bool {
        self.duration.is_some() || self.precision.is_some()
    }

    pub fn outstanding(&self) -> u32 {
        self.outstanding.unwrap_or(if self.is_open_loop() || self.is_application() {
            OPEN_LOOP_OUTSTANDING
        } else {
            1
        })
    }

    pub fn is_sequential(&self) -> bool {
        matches!(self.pattern, Pattern::Read | Pattern::Write | Pattern::Rw)
    }

    /// The copies that each go through the same blocks.
    pub(super) fn copies_in_order(&self) -> u32 {
        self.copies.filter(|_| self.is_sequential()).unwrap_or(1)
    }

    /// The bytes of all requests while an ordered pattern goes once over a span. The reads and the writes of `rw` each walk it.
    pub(crate) fn pass_bytes(&self, span: u64) -> u64 {
        let faster =
            if self.pattern == Pattern::Rw { self.read_share().max(1.0 - self.read_share()) } else { 1.0 };
        (span as f64 * f64::from(self.copies_in_order()) / faster) as u64
    }

    /// The requests that go in order from each address drawn.
    pub(super) fn requests_in_a_run(&self) -> u32 {
        self.run_length.filter(|_| !self.is_sequential()).unwrap_or(1)
    }

    pub(super) fn is_mixed(&self) -> bool {
        matches!(self.pattern, Pattern::Randrw | Pattern::Rw)
    }

    pub fn read_share(&self) -> f64 {
        match self.pattern {
            Pattern::Read | Pattern::Randread => 1.0,
            Pattern::Write | Pattern::Randwrite => 0.0,
            Pattern::Randrw | Pattern::Rw => self.read_fraction,
        }
    }

    /// The size of each kind of request, and its share of the requests.
    pub fn sizes(&self) -> impl Iterator<Item = (u64, f64)> {
        let writes = self.write_size().map(|size| (size, 1.0 - self.read_fraction));
        let rest = writes.map_or(1.0, |_| self.read_fraction);
        self.drawn_sizes().map(move |(size, share)| (size, share * rest)).chain(writes)
    }

    /// The size of writes, if they have one of their own.
    pub(super) fn write_size(&self) -> Option<u64> {
        self.write_block_size.filter(|_| self.is_mixed()).map(|size| size.0)
    }

    /// The sizes that all other requests are drawn from, and their shares of those.
    pub(super) fn drawn_sizes(&self) -> impl Iterator<Item = (u64, f64)> {
        let sizes = self.block_sizes.as_deref().unwrap_or(std::slice::from_ref(&self.block_size));
        let weights = self.block_size_weights.as_ref().filter(|_| self.block_sizes.is_some());
        let weight = move |index: usize| weights.map_or(1.0, |weights| weights[index]);
        let total: f64 = (0..sizes.len()).map(weight).sum();
        sizes.iter().enumerate().map(move |(index, size)| (size.0, weight(index) / total))
    }

    pub fn mean_size(&self) -> u64 {
        self.sizes().map(|(size, share)| size as f64 * share).sum::<f64>().round() as u64
    }

    /// The mean of what a request moves, which for a trim is nothing.
    pub fn mean_data_bytes(&self) -> f64 {
        self.mean_size() as f64 * (1.0 - (1.0 - self.read_share()) * self.trim_fraction)
    }

    pub fn may_write(&self) -> bool {
        self.trace.is_some() || self.is_application() || self.read_share() < 1.0
    }

    /// Whether an application could write, as far as can be told without going through it.
    pub fn application_may_write(&self) -> bool {
        self.serving.as_ref().is_some_and(|serving| serving.prompts > 0 || serving.trace.is_some())
            || self.application.is_some()
            || self.training.as_ref().is_some_and(|training| training.checkpoint.is_some())
            || self.phase.values().any(|phase| phase.write.is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pattern {
    /// Sequential reads.
    Read,
    /// Sequential writes.
    Write,
    /// Random reads.
    Randread,
    /// Random writes.
    Randwrite,
    /// Random reads and writes, mixed by `read_fraction`.
    Randrw,
    /// Sequential reads and sequential writes, mixed by `read_fraction`. Each have a position of their own.
    Rw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Distribution {
    /// Every block is as likely as any other.
    Uniform,
    /// `hot_requests` of the requests go to `hot_span` of the span.
    HotCold,
    /// The n-th block's popularity falls as n to the power of `zipf_exponent`.
    Zipf,
    /// Requests are `stride` apart, and each lap of the span starts one block further on.
    Strided,
    /// Every block once, in a random order, and then again in another.
    Shuffled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Arrivals {
    /// Independent arrivals.
    Poisson,
    /// Equal gaps.
    Even,
}
