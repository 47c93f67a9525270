//! What another crate can add to the models: queue protocols, eviction policies and collection policies.

mod counters;
mod invariants;
mod registry;
mod table;

pub use crate::arch::gpu::{Command, Eviction, Gpu, Ops, QueueProtocol};
pub use crate::ssd::{CollectionPolicy, Superblock};
pub use counters::Counters;
pub(crate) use counters::report;
pub use invariants::violations;
pub(crate) use registry::{Collectors, Evictors, HasBuiltIns, Named, Protocols, add_choices, extensible};
pub use registry::{Registered, register_collection, register_eviction, register_queue_protocol, registered};
pub(crate) use table::Extensions;
