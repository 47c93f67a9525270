//! Layers, applications, queue protocols, and policies for eviction, GC and placement, of your own.
//!
//! Implement a trait for a struct whose fields are its TOML keys, register it, and call [`main`](crate::main) or use
//! [`Config`](crate::Config). The struct derives `serde::Deserialize` and `schemars::JsonSchema`, of schemars 1.
//!
//! ```
//! use gpuiosim::extend::{self, CollectionPolicy, Superblock};
//!
//! /// The least valid data, with a penalty for wear.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct WearAware {
//!     /// The score that each erase costs.
//!     penalty: f64,
//! }
//!
//! impl CollectionPolicy for WearAware {
//!     fn score(&self, candidate: Superblock) -> f64 {
//!         1.0 - candidate.valid - self.penalty * f64::from(candidate.erases)
//!     }
//! }
//!
//! extend::register_collection::<WearAware>("wear-aware", "penalty = 0.01 # choice");
//! let config = gpuiosim::Config::load("example/default")?.set("workload.requests=100")?;
//! let report = config.set("ssd.ftl.collection=wear-aware")?.set("extension.wear-aware.penalty=0.05")?.run()?;
//! assert!(extend::violations(&report, 100).is_empty());
//! # Ok::<(), gpuiosim::Error>(())
//! ```

pub use gpuiosim_models::extend::{
    AppStep, Application, CollectionPolicy, Command, Counters, Eviction, Gpu, Layer, LayerContext, LayerIo,
    Next, Ops, Placement, QueueProtocol, Superblock, WorkCost, register_application, register_collection,
    register_eviction, register_layer, register_placement, register_queue_protocol, violations,
};
pub use gpuiosim_sim_core::{Bandwidth, Bytes, Duration, Meter, Time};
