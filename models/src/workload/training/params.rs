//! The `[workload.training]` table.

use gpuiosim_sim_core::{Bandwidth, Bytes, Duration};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shape::{CheckpointParams, DRAIN_STREAM, SNAPSHOT_STREAM};
use crate::base::Invalid;
use crate::hardware::host::PAGE_BYTES;
use crate::workload::params::MOST_BYTES;
use crate::workload::{AppDemand, MAIN_STREAM, MOST_SECONDS, StepSize};

const MOST_RANKS: u32 = 1 << 16;
const MOST_WORKERS: u32 = 1024;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrainingParams {
    /// Accelerators, each with its own share of the data. They are dealt to the GPUs or, if the data stops in host memory as under DLIO, to the nodes, and then need no GPU. Without it, one for each GPU.
    pub ranks: Option<u32>,
    /// Passes over the data. Without it, one.
    pub epochs: Option<u32>,
    /// The most steps in an epoch. Without it, as many as the data set fills.
    pub steps: Option<u64>,
    /// Samples that each rank takes in a step. Without it, one.
    pub batch: Option<u32>,
    /// Time that each step computes for, whatever the GPU. It adds to that of `flops`.
    pub compute: Option<Duration>,
    /// The standard deviation of that time, which is drawn for each rank and step. Without it, none.
    pub compute_spread: Option<Duration>,
    /// Matrix operations of each rank in a step, at `gpu.tflops`.
    pub flops: Option<f64>,
    /// The files that it trains on. Without them, steps wait for no data.
    pub dataset: Option<DatasetParams>,
    /// Saves the model's state. Without it, nothing is saved.
    pub checkpoint: Option<CheckpointParams>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatasetParams {
    /// How many files there are. Nodes with local drives each hold them all.
    pub files: u64,
    /// Samples in each. Without it, one.
    pub samples_per_file: Option<u32>,
    /// The mean size of a sample.
    pub sample_size: Bytes,
    /// The standard deviation of that size. Without it, none.
    pub sample_spread: Option<Bytes>,
    /// Whether each epoch takes the files in a new order. Without it, it does.
    pub shuffle: Option<bool>,
    /// How workers divide the reading. Without it, `pytorch`.
    pub loader: Option<LoaderKind>,
    /// Workers of each rank, each with one read in flight. With 0, a step reads its own batch.
    #[schemars(extend("what_if" = "double"))]
    pub workers: u32,
    /// Batches of each rank that may be ready or under way. Without it: two for each worker under `pytorch`, and two under `tensorflow`.
    pub prefetch: Option<u32>,
    /// The size of a worker's reads. Without it, `arch.request_size`.
    pub read_size: Option<Bytes>,
    /// A worker's time to open a file. Without it, none.
    pub open_time: Option<Duration>,
    /// Bytes that a worker checks and decodes in a second. Without it, that takes no time.
    pub decode_bandwidth: Option<Bandwidth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LoaderKind {
    /// As PyTorch's DataLoader: each worker builds whole batches, from samples anywhere in the data.
    Pytorch,
    /// As tf.data: each worker streams one file after another, and a batch takes samples from them in turn.
    Tensorflow,
}

impl DatasetParams {
    pub fn samples_per_file(&self) -> u64 {
        self.samples_per_file.unwrap_or(1).into()
    }

    pub fn streams_files(&self) -> bool {
        self.loader == Some(LoaderKind::Tensorflow)
    }

    /// The samples that a worker reads before it hands any over.
    pub fn run_samples(&self, batch: u64) -> u64 {
        if self.streams_files() {
            (batch / u64::from(self.workers.max(1))).clamp(1, self.samples_per_file())
        } else {
            1
        }
    }

    /// The mean bytes that a worker reads in order.
    fn run_bytes(&self) -> u64 {
        self.sample_size.0 * if self.streams_files() { self.samples_per_file() } else { 1 }
    }

    /// The size of a worker's requests, where the architecture's is `usual`: that which cuts a file of the mean size evenly.
    pub fn request_bytes(&self, usual: Bytes) -> u64 {
        let run = self.run_bytes();
        run.div_ceil(run.div_ceil(self.largest_request(usual))).next_multiple_of(PAGE_BYTES)
    }

    /// The same before it is evened out.
    pub fn largest_request(&self, usual: Bytes) -> u64 {
        self.read_size.unwrap_or(usual).0.min(self.run_bytes().next_multiple_of(PAGE_BYTES))
    }

    fn check(&self) -> Result<(), Invalid> {
        let table = "workload.training.dataset";
        let counts = [
            ("files", self.files, 1, 1 << 32),
            ("samples_per_file", self.samples_per_file(), 1, 1 << 24),
            ("workers", self.workers.into(), 0, MOST_WORKERS.into()),
            ("prefetch", self.prefetch.unwrap_or(1).into(), 1, 1 << 20),
        ];
        Invalid::unless_all_within(table, &counts)?;
        let sizes = [
            (
                "sample_size",
                self.sample_size,
                Bytes(1),
                Bytes((1 << 56) / (self.files * self.samples_per_file())),
            ),
            ("sample_spread", self.sample_spread.unwrap_or_default(), Bytes(0), self.sample_size),
            ("read_size", self.read_size.unwrap_or(Bytes(4 << 10)), Bytes(4 << 10), Bytes(MOST_BYTES)),
        ];
        Invalid::unless_all_within(table, &sizes)?;
        let decode = self.decode_bandwidth.unwrap_or(Bandwidth(1e9));
        Invalid::unless_within(
            &format!("{table}.decode_bandwidth"),
            decode,
            Bandwidth(1e6),
            Bandwidth(1e15),
        )?;
        Invalid::unless_within(
            &format!("{table}.open_time"),
            self.open_time.unwrap_or_default(),
            Duration::ZERO,
            Duration::from_secs(10.0),
        )
    }
}

impl TrainingParams {
    /// Its workers alone, so many for each of so many ranks, reading so many files as fast as they can and without end.
    pub fn only_reading(&self, ranks: u32, workers: u32, files: u64) -> Self {
        let dataset = self.dataset.expect("only a data set has workers");
        Self {
            ranks: Some(ranks),
            epochs: Some(1 << 20),
            steps: None,
            batch: Some(if dataset.streams_files() {
                dataset.run_samples(self.batch()) as u32 * workers
            } else {
                1
            }),
            compute: None,
            compute_spread: None,
            flops: None,
            dataset: Some(DatasetParams {
                files,
                workers,
                prefetch: Some(1 << 20),
                open_time: None,
                decode_bandwidth: None,
                ..dataset
            }),
            checkpoint: None,
        }
    }

    pub fn ranks(&self) -> usize {
        self.ranks.expect("a job that has been placed on its machine has its ranks") as usize
    }

    pub fn batch(&self) -> u64 {
        self.batch.unwrap_or(1).into()
    }

    pub fn epochs(&self) -> u32 {
        self.epochs.unwrap_or(1)
    }

    pub fn steps_per_epoch(&self, ranks: usize) -> u64 {
        let filled =
            self.dataset.map(|data| data.files * data.samples_per_file() / self.batch() / ranks as u64);
        filled.into_iter().chain(self.steps).min().unwrap_or(1)
    }

    /// The streams, besides `main`, that move its data.
    pub fn streams(&self) -> impl Iterator<Item = &str> {
        self.checkpoint.iter().flat_map(|checkpoint| {
            let derived = [SNAPSHOT_STREAM, DRAIN_STREAM].into_iter().filter(|_| checkpoint.snapshots());
            checkpoint.stream.as_deref().into_iter().chain(derived)
        })
    }

    /// The blocking threads that each rank has on a stream.
    pub fn threads_on(&self, stream: &str) -> u32 {
        let readers = self.dataset.filter(|_| stream == MAIN_STREAM).map_or(0, |data| data.workers.max(1));
        let saves =
            |checkpoint: &&CheckpointParams| stream != MAIN_STREAM || checkpoint.stream() == MAIN_STREAM;
        readers
            .saturating_add(self.checkpoint.as_ref().filter(saves).map_or(0, CheckpointParams::threads))
            .max(1)
    }

    /// The ranks that write files in the first of so many nodes, and the bytes of those files.
    pub fn saved_in_a_node(&self, nodes: usize) -> Option<(usize, u64)> {
        let (checkpoint, ranks) = (self.checkpoint.as_ref()?, self.ranks());
        let each =
            (0..ranks.div_ceil(nodes)).map(|rank| checkpoint.files(rank as u32, ranks).iter().sum::<u64>());
        let savers =
            if checkpoint.aggregates() { 1 } else { each.clone().filter(|&bytes| bytes > 0).count() };
        Some((savers, each.sum()))
    }

    /// What each of so many tenants reads and writes.
    pub fn demands(&self, tenants: usize) -> Vec<AppDemand> {
        let ranks = self.ranks();
        let steps = self.steps_per_epoch(ranks);
        let demand =
            |table: &str, stream: Option<&String>, writes, [size, count, distinct]: [f64; 3]| AppDemand {
                key: format!("workload.training.{table}"),
                stream: stream.cloned(),
                writes,
                step: StepSize { accesses: 1.0, bytes: size },
                total: StepSize {
                    accesses: count / tenants as f64,
                    bytes: size * count.min(distinct) / tenants as f64,
                },
            };
        let reads = self.dataset.map(|data| {
            let (each, samples) =
                (data.samples_per_file() as f64, (steps * self.batch()) as f64 * ranks as f64);
            let files = samples * f64::from(self.epochs()) / each;
            demand("dataset", None, false, [data.sample_size.0 as f64 * each, files, data.files as f64])
        });
        let saves = self.checkpoint.iter().flat_map(|checkpoint| {
            let all: u64 = (0..ranks as u32).flat_map(|rank| checkpoint.files(rank, ranks)).sum();
            let counts =
                [(true, checkpoint.saves(self.epochs(), steps)), (false, checkpoint.restores().into())];
            counts.map(|(writes, count)| {
                let shards = [count as f64, checkpoint.keep().into()].map(|count| count * tenants as f64);
                demand(
                    "checkpoint",
                    checkpoint.stream.as_ref(),
                    writes,
                    [all as f64 / tenants as f64, shards[0], shards[1]],
                )
            })
        });
        reads.into_iter().chain(saves).collect()
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let (table, ranks) = ("workload.training", self.ranks());
        let counts = [
            ("ranks", ranks as u64, 1, MOST_RANKS.into()),
            ("epochs", self.epochs().into(), 1, 1 << 20),
            ("steps", self.steps.unwrap_or(1), 1, 1 << 40),
            ("batch", self.batch(), 1, 1 << 24),
        ];
        Invalid::unless_all_within(table, &counts)?;
        let (compute, most) = (self.compute.unwrap_or_default(), Duration::from_secs(1e5));
        let times = [
            ("compute", compute, Duration::ZERO, most),
            ("compute_spread", self.compute_spread.unwrap_or_default(), Duration::ZERO, compute),
        ];
        Invalid::unless_all_within(table, &times)?;
        Invalid::unless_within("workload.training.flops", self.flops.unwrap_or(0.0), 0.0, 1e19)?;
        self.dataset.iter().try_for_each(DatasetParams::check)?;
        let steps = self.steps_per_epoch(ranks) as f64 * f64::from(self.epochs());
        if steps == 0.0 {
            let problem =
                format!("holds too few samples for one step, which takes {ranks} times {}", self.batch());
            return Err(Invalid::new(
                "workload.training.dataset.files",
                problem,
                "raise it, or lower `workload.training.batch`",
            ));
        }
        if steps * compute.as_secs() > MOST_SECONDS {
            return Err(Invalid::new(
                "workload.training.compute",
                "comes to over 46 days in all",
                "lower it, or the epochs or the steps",
            ));
        }
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        checkpoint.check(ranks)?;
        if checkpoint.restores() > 0 && checkpoint.saves(self.epochs(), self.steps_per_epoch(ranks)) == 0 {
            let help = "save sooner, by `every` or `first_epoch`, or train for longer";
            return Err(Invalid::new(
                "workload.training.checkpoint",
                "is never saved, so there is nothing to restore",
                help,
            ));
        }
        Ok(())
    }
}
