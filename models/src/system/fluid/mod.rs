//! Runs a scenario under the `flow` fidelity: it cuts the machine down, probes that, and moves the workload as fluids.

mod classes;
mod exchanges;
mod hits;
mod kernel;
mod lanes;
mod model;
mod probe;
mod probes;
mod report;
mod rounds;
mod run;
mod runtime;
mod trial;
mod validity;

pub(super) use run::simulate;
pub(super) use validity::{BULK_BYTES, check};
