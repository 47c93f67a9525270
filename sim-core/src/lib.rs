//! The simulation engine of gpuiosim. It knows no hardware.
//!
//! This crate is an implementation detail: the stable interface is the `gpuiosim` crate.

mod histogram;
mod meter;
mod prefetch;
mod queue;
mod random;
mod readings;
mod resource;
mod shuffle;
mod slab;
mod time;
mod units;

pub use histogram::Latencies;
pub use meter::Meter;
pub use prefetch::prefetch;
pub use queue::{EventQueue, Ticket};
pub use random::{RandomStream, random_stream};
pub use readings::{Readings, Reservoir, Utilisation};
pub use resource::{Gauge, Pipe, Pool, Server};
pub use shuffle::Shuffle;
pub use slab::Slab;
pub use time::{Clock, Duration, Time};
pub use units::{Bandwidth, Bytes, Cycles, Frequency, QuantityError, Rate};
