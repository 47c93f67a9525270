//! A kernel as three spells that overlap: its own reads, its compute, and its own writes.
//!
//! Compute starts when the first read ends, and the warps that get their data last still have all theirs to do.
//! The first warps to finish start the writes, and the last ones' writes take a request's latency.

use gpuiosim_sim_core::{Duration, Time};

use super::run::Run;
use crate::base::{Leg, Op};
use crate::stack::plan::Ordering;
use crate::workload::job::{JobEvent, Load, LoadPiece, RankSpec};
use crate::workload::{Batch, RunningKernel, Runtime};

/// The moments of a kernel, which stand where a `JobEvent` has an SM.
const FIRST_READ: u32 = 0;
const FIRST_WARP: u32 = 1;
const LAST_WARP: u32 = 2;
const LAST_WRITE: u32 = 3;

pub(super) struct FluidKernel {
    rank: u16,
    /// When its first read ended.
    fed: Option<Time>,
    /// The seconds of its compute here, of one wave of its warps, and with the GPU to itself.
    seconds: f64,
    wave: f64,
    compute_time: f64,
    /// Those that have not started.
    writes: Vec<LoadPiece>,
    has_writes: bool,
    /// Its batches and its moments that are still to come.
    unfinished: u32,
}

impl FluidKernel {
    fn ask(&mut self, op: Op, pieces: &[LoadPiece], run: &mut Run) {
        let batch = Batch::new(self.rank, op, LoadPiece::asked(pieces), 0, run.now());
        *run.moved(self.rank) += batch.asked.bytes;
        let batch = run.open_batch(batch);
        run.order(batch, Leg::Whole, pieces.iter().map(|piece| piece.access));
        self.unfinished += 1;
    }

    fn expect(&mut self, moment: u32, seconds: f64, run: &mut Run) {
        run.tell_job_at(run.now() + Duration::from_secs(seconds), JobEvent::Computed(self.rank, moment));
        self.unfinished += 1;
    }

    /// When the first warps got their data, which is now unless they had it.
    fn feed(&mut self, run: &mut Run) -> Time {
        if self.fed.is_none() {
            self.expect(FIRST_WARP, self.wave, run);
        }
        *self.fed.get_or_insert(run.now())
    }

    fn feed_last(&mut self, run: &mut Run) {
        let computing = (run.now() - self.feed(run)).as_secs();
        self.expect(LAST_WARP, (self.seconds - computing).max(self.wave), run);
    }

    fn start_writes(&mut self, run: &mut Run) {
        let writes = std::mem::take(&mut self.writes);
        if !writes.is_empty() {
            self.ask(Op::Write, &writes, run);
        }
    }
}

impl RunningKernel<Run<'_>> for FluidKernel {
    fn launch(spec: &RankSpec, load: &mut Load, run: &mut Run) -> Self {
        let waves =
            (LoadPiece::asked(&load.own_reads).bytes as f64 / run.bytes_in_flight(spec.rank)).max(1.0);
        let seconds = spec.time_beside_io_code(load);
        let mut kernel = Self {
            rank: spec.rank,
            fed: None,
            seconds,
            wave: seconds / waves,
            compute_time: spec.compute_time(load),
            has_writes: !load.own_writes.is_empty(),
            writes: std::mem::take(&mut load.own_writes),
            unfinished: 0,
        };
        if load.own_reads.is_empty() {
            kernel.feed_last(run);
            return kernel;
        }
        // Reads end together if one further read must follow them all.
        let is_watched = run.tenants[usize::from(spec.rank)].arch.queues.ordering != Ordering::ExtraRead
            && (seconds > 0.0 || !kernel.writes.is_empty());
        run.on_first_request = is_watched.then_some(JobEvent::Computed(spec.rank, FIRST_READ));
        kernel.unfinished += u32::from(is_watched);
        kernel.ask(Op::Read, &load.own_reads, run);
        kernel
    }

    fn served(&mut self, op: Op, _: u32, run: &mut Run) {
        self.unfinished -= 1;
        if op == Op::Read {
            self.feed_last(run);
        }
    }

    fn computed(&mut self, moment: u32, run: &mut Run) {
        self.unfinished -= 1;
        match moment {
            FIRST_READ => _ = self.feed(run),
            FIRST_WARP => self.start_writes(run),
            LAST_WARP => {
                self.start_writes(run);
                if self.has_writes
                    && let Some(latency) = run.write_latency(self.rank)
                {
                    self.expect(LAST_WRITE, latency.as_secs(), run);
                }
            }
            _ => {}
        }
    }

    fn ended(&self) -> Option<f64> {
        (self.unfinished == 0).then_some(self.compute_time)
    }
}
