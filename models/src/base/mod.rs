//! What all the models share: ids, the record of a request, the agenda, and the words for keys and notes. It names no device.

mod agenda;
pub(crate) mod cache;
pub(crate) mod extension;
mod ids;
mod keys;
mod neighbours;
mod note;
mod price;
mod request;

pub(crate) use agenda::Agenda;
pub(crate) use cache::{OldLines, Order, Replacement, Traffic};
pub(crate) use ids::{BatchId, Endpoint, QueueId, RequestId};
pub(crate) use keys::Obstacle;
pub use keys::{Invalid, Unused};
pub(crate) use neighbours::NeighbourMap;
pub use note::{Note, percent};
pub(crate) use price::{Price, PriceParams};
pub use request::Op;
pub(crate) use request::{Leg, PARITY_SPACE, Request, Requests, Role, Stage, Verb};
