//! What another crate can add to the models: layers, queue protocols, eviction policies and collection policies.

pub use crate::base::cache::{Eviction, register_eviction};
pub use crate::base::extension::{Counters, Registered, registered};
pub use crate::hardware::ssd::{CollectionPolicy, Superblock, register_collection};
pub use crate::stack::layer::interface::{Layer, LayerContext, LayerIo, WorkCost};
pub use crate::stack::plan::{register_layer, register_queue_protocol};
pub use crate::stack::protocol::{Command, Gpu, Ops, QueueProtocol};
pub use crate::system::violations;
