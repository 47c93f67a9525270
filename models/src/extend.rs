//! What another crate can add to the models: layers, applications, queue protocols, and policies for eviction, GC and placement.

pub use crate::base::cache::{Eviction, register_eviction};
pub use crate::base::extension::{Counters, Registered, registered};
pub use crate::hardware::ssd::{
    CollectionPolicy, Placement, Superblock, register_collection, register_placement,
};
pub use crate::stack::layer::interface::{Layer, LayerContext, LayerIo, WorkCost};
pub use crate::stack::plan::{register_layer, register_queue_protocol};
pub use crate::stack::protocol::{Command, Gpu, Ops, QueueProtocol};
pub use crate::system::violations;
pub use crate::workload::{AppStep, Application, Next, register_application};
