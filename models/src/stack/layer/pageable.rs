//! Copies between pageable memory and the GPU, which the driver takes through pinned memory of its own.
//!
//! A small one has room beside its command. Larger ones take turns at one set of buffers for each GPU, in which the
//! CPU copies one piece while the engine moves another.

use gpuiosim_sim_core::{Clock, Meter};

use crate::base::{Op, Stage};
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, Step, Written};
use crate::stack::plan::StagingLayer;

pub(crate) const STAGING: Meter =
    Meter::slots("staging", "the driver's buffers for pageable memory, which copies take in turn")
        .doubled_by(&["host.memcpy_bandwidth", "host.unstage_bandwidth"]);
/// The largest copy that does not wait for those (CUDA's programming guide, on concurrent execution).
const SMALL_COPY: u64 = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum StagingStep {
    /// Jumps if the request is large.
    IsLarge,
    /// Takes the buffers, which are a pool of one, or gives them back.
    Acquire(usize),
    Release(usize),
}

pub(crate) fn copy(asm: &mut Assembler, op: Op, staging: StagingLayer, pool: usize) -> Code {
    let piece = |asm: &Assembler, written| match op {
        Op::Read => Code::from(asm.memcpy()).then(Step::Copy(written)),
        _ => Code::from(Step::Copy(written))
            .then(asm.work(Stage::GpuCopy, asm.host.copy_sync))
            .then(Step::Memcpy(Clock::per_byte(asm.host.unstage_bandwidth))),
    };
    let (small, large) = (piece(asm, Written::ToCache), piece(asm, Written::ToMemory));
    let large = Code::from(StagingStep::Acquire(pool))
        .then(asm.overlapped(staging.piece.0, large))
        .then(StagingStep::Release(pool));
    asm.awaited(small.or_if(StagingStep::IsLarge, large))
}

impl StagingStep {
    pub fn act(self, cpu: &mut Context) -> AfterStep {
        let (id, now) = (cpu.id, cpu.now());
        match self {
            Self::IsLarge if cpu.request().bytes > SMALL_COPY => cpu.jump(),
            Self::IsLarge => {}
            Self::Acquire(pool) if cpu.buffer_pool(pool).acquire(id, now) => {}
            Self::Acquire(_) => return AfterStep::Leave,
            Self::Release(pool) => {
                if let Some(next) = cpu.buffer_pool(pool).release(now) {
                    cpu.wake_from(next, Stage::GpuCopy);
                }
            }
        }
        AfterStep::Proceed
    }
}
