//! What every cache of data is made of: a directory of lines, an eviction policy, and a table of misses in flight.

mod directory;
mod eviction;
mod long_use;
mod misses;

pub(crate) use directory::Directory;
pub(crate) use eviction::EvictionKind;
pub use eviction::{Eviction, register_eviction};
pub(crate) use long_use::{OldLines, Order, Replacement, Traffic};
pub(crate) use misses::Misses;
