//! The parts of a report that say what the workload got.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The requests of one stream or of all, and their reads and writes apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamStats {
    /// Requests of every kind.
    #[serde(flatten)]
    pub all: Part,
    /// Reads.
    pub read: Part,
    /// Writes.
    pub write: Part,
}

/// The application requests of some kind that completed in the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// How many.
    pub requests: u64,
    /// The bytes that they asked for.
    pub bytes: u64,
    /// The length of the window.
    pub elapsed_us: f64,
    /// Requests a second.
    pub iops: f64,
    /// 10^9 bytes a second.
    pub bandwidth_gb_s: f64,
    /// Their latency.
    pub latency_us: Latency,
}

/// A latency distribution. Each figure is None if there were no requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latency {
    /// The mean.
    pub mean: Option<f64>,
    /// The median.
    pub p50: Option<f64>,
    /// The 99th percentile.
    pub p99: Option<f64>,
    /// The 99.9th percentile.
    pub p999: Option<f64>,
    /// The slowest request.
    pub max: Option<f64>,
}

/// How an application fared. The five parts of its time are means over the GPUs, and sum to `time_us`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobStats {
    /// From the start until the last GPU is done and what it wrote is on the media.
    pub time_us: f64,
    /// What its kernels would take with their data at hand.
    pub compute_us: f64,
    /// What I/O code takes of the SMs' issue slots, polling included, and all of any SMs set aside for it.
    pub io_code_us: f64,
    /// Waiting for data.
    pub stalled_us: f64,
    /// Launching kernels, and learning of their ends and their needs.
    pub launch_us: f64,
    /// Waiting for work to arrive, or for other GPUs.
    pub idle_us: f64,
    /// The share of its time that is compute. For training on a data set it is DLIO's accelerator utilisation, without saves and the first step of each epoch.
    pub gpu_utilisation: f64,
    /// Kernels launched.
    pub kernels: u64,
    /// Bytes that the architecture moved into and out of GPU memory.
    pub moved_bytes: u64,
    /// Those over the bytes that the application asked for. None if it asked for none.
    pub amplification: Option<f64>,
    /// What it writes in a day at this pace, over the capacity of the drives.
    pub drive_writes_per_day: f64,
    /// What its units of work are called: `edges`, `tokens` or `samples`.
    pub unit: String,
    /// How many of them it did.
    pub items: f64,
    /// How many in a second.
    pub rate: f64,
    /// The prompts that were served. None unless a model is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompts: Option<u64>,
    /// Their tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// The model that is served or loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelStats>,
    /// What it would have taken to compute the tokens that hit, over all GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_hours_saved: Option<f64>,
    /// The machine's price, its worn drives and its power over the run, for a million tokens of inputs and answers together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dollars_per_million_tokens: Option<f64>,
    /// From a prompt's arrival to its first token. None unless a model is served.
    pub time_to_first_token_us: Option<Latency>,
    /// Between the tokens of an answer. None unless a model is served.
    pub time_between_tokens_us: Option<Latency>,
    /// Its saves. None unless a training job made any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<CheckpointStats>,
    /// What else the application measured, by name.
    pub figures: BTreeMap<String, f64>,
}

/// The tokens of the prompts that were served.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Of their inputs.
    pub input: u64,
    /// Of their answers.
    pub output: u64,
    /// Input tokens that were not computed, by the tier where they lay.
    pub hit: TierTokens,
    /// All those over `input`.
    pub hit_ratio: f64,
}

/// Tokens in each tier of a KV cache.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TierTokens {
    /// GPU memory.
    pub hbm: u64,
    /// Host memory.
    pub dram: u64,
    /// Local drives, or a pool.
    pub ssd: u64,
}

/// A whole language model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelStats {
    /// Its parameters.
    pub parameters: u64,
    /// The size of its weights.
    pub weight_bytes: u64,
    /// What its KV cache grows by with each token.
    pub kv_bytes_per_token: u64,
}

/// One save of a training job's state. Times are means over the saves, and the slowest rank counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointStats {
    /// Its size, over all ranks.
    pub bytes: u64,
    /// How many saves there were.
    pub saves: u64,
    /// How long training stands still, with any wait for the save before.
    pub stall_us: f64,
    /// From the same start until all of it is on the media.
    pub durable_us: f64,
    /// To read one back. None if none was.
    pub restore_us: Option<f64>,
    /// The training between saves that loses the least time. None without a rate of failures.
    pub best_interval_us: Option<f64>,
    /// The share of GPU time that saves, failures and restores then take.
    pub lost_share: Option<f64>,
}

/// Throughput in equal intervals from the start of the run. A last, partial interval is left out, but for an
/// application, where it counts as idle after the end.
///
/// Requests that complete in a wave are spread over the time that they were in flight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The length of each interval.
    pub interval_us: f64,
    /// Requests a second in each.
    pub iops: Vec<f64>,
    /// 10^9 bytes a second in each.
    pub bandwidth_gb_s: Vec<f64>,
    /// For an application, the same for each tier in use: `drive_reads`, `drive_writes`, `page_cache_hits`, `host_dram` and `all_reduce`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tiers_gb_s: BTreeMap<String, Vec<f64>>,
    /// For an application, the utilisation of the busiest resource of each kind, such as `gpu.link`, if it ever reaches a twentieth of the highest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub utilisation: BTreeMap<String, Vec<f64>>,
}
