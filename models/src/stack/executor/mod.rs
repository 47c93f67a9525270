//! Who runs the software, and what a step costs them: CPU threads, warps, and DMA engines.

pub(crate) mod cpu;
pub(crate) mod engine;
pub(crate) mod gpu;
