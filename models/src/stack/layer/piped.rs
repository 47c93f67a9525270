//! A route through a bounded pool of pinned memory, as in NVMMU (Zhang et al., PACT 2015) and DirectStorage.
//!
//! A request goes in pieces, so that one is copied while the next is read.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Gauge, Meter, Readings, Time};

use super::codec::CompressionParams;
use crate::base::{Op, Request, RequestId, Stage};
use crate::stack::SECTOR_BYTES;
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, Label, Step, Written};
use crate::stack::plan::{Plan, StagingLayer};

const POOL: Meter = Meter::slots("staging_pool", "the pinned memory that data passes through");

#[derive(Clone, Copy, Debug)]
pub(crate) enum PipedStep {
    /// Takes room in the pool of pinned memory, or gives it back.
    Reserve,
    Unreserve,
    /// Runs a routine on a read's compressed bytes.
    Compressed(Label),
    /// Has the GPU expand them, and learns that it has.
    Expand,
    Expanded,
}

pub(crate) struct Piped {
    staging: StagingLayer,
    compression: Option<CompressionParams>,
    /// Of the pool, for which pieces wait in turn.
    in_use: Gauge,
    waiting: VecDeque<(RequestId, u64)>,
}

impl Piped {
    pub fn new(plan: &Plan) -> Option<Self> {
        let (staging, compression) =
            (plan.layers.staging.filter(|_| plan.is_piped())?, plan.layers.compression);
        Some(Self { staging, compression, in_use: Gauge::default(), waiting: VecDeque::new() })
    }

    /// Whether the kernel starts the copies. It learns of their end by an interrupt, and pins nothing.
    pub fn is_in_kernel(&self) -> bool {
        self.staging.kernel_copy.is_some()
    }

    /// `io` moves a piece between the drives and pinned memory.
    pub fn code(&self, asm: &mut Assembler, op: Op, io: Code) -> Code {
        let (call, sync) = match self.staging.kernel_copy {
            Some(call) => (asm.work(Stage::GpuCopy, call), asm.work(Stage::GpuCopy, asm.host.interrupt)),
            None => (asm.copy_call(), asm.work(Stage::GpuCopy, asm.host.copy_sync)),
        };
        let copy = call.then(Step::Copy(Written::ToMemory));
        let mut piece = if op == Op::Read && self.compression.is_some() {
            let compressed = Code::from(PipedStep::Compressed(asm.routine(io.then(copy))));
            compressed.then(PipedStep::Expand).then(PipedStep::Expanded).then(sync)
        } else {
            io.under(op, copy.then(sync))
        };
        if self.staging.pool.is_some() {
            piece = Code::from(PipedStep::Reserve).then(piece).then(PipedStep::Unreserve);
        }
        asm.overlapped(self.staging.piece.0, piece)
    }

    pub fn act(&mut self, step: PipedStep, cpu: &mut Context) -> AfterStep {
        let (now, &mut Request { op, offset, bytes, .. }) = (cpu.now(), cpu.request());
        let codec = self.compression.filter(|_| op == Op::Read);
        let (start, stored) = codec.map_or((offset, bytes), |codec| {
            codec.stored(offset, bytes, SECTOR_BYTES, cpu.stripe().capacity)
        });
        let (warps, instructions) = codec.map_or((0, 0), |codec| codec.expansion(offset, bytes));
        // A piece that is larger than the pool takes all of it.
        let room = stored.min(self.pool_size());
        match step {
            PipedStep::Reserve if self.waiting.is_empty() && self.try_take(room, now) => {}
            PipedStep::Reserve => {
                self.waiting.push_back((cpu.id, room));
                return AfterStep::Leave;
            }
            PipedStep::Unreserve => {
                self.in_use.lower(now, room);
                while let Some(&(next, room)) = self.waiting.front()
                    && self.try_take(room, now)
                {
                    self.waiting.pop_front();
                    cpu.wake(next);
                }
            }
            PipedStep::Compressed(routine) => {
                // A job has counted the bytes that it asked for as moved.
                *cpu.moved() = (*cpu.moved() + stored).saturating_sub(bytes);
                cpu.spawn(routine, Op::Read, start, stored);
                return AfterStep::Leave;
            }
            PipedStep::Expand => {
                let end = cpu.gpu().start_shader(now, warps, instructions);
                cpu.request().charge(Stage::GpuCopy, end);
                return cpu.sleep_until(end);
            }
            PipedStep::Expanded => cpu.gpu().end_shader(now, warps),
        }
        AfterStep::Proceed
    }

    fn pool_size(&self) -> u64 {
        self.staging.pool.unwrap_or_default().0
    }

    fn try_take(&mut self, bytes: u64, now: Time) -> bool {
        let fits = self.in_use.level() + bytes <= self.pool_size();
        self.in_use.raise(now, if fits { bytes } else { 0 });
        fits
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        if let Some(size) = self.staging.pool {
            let share = self.in_use.area(now) / size.0 as f64;
            readings.busy("arch", POOL, share);
        }
    }
}
