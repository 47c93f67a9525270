//! Takes a request through its steps on a CPU thread.

use std::ops::ControlFlow;

use gpuiosim_sim_core::Duration;

use super::{AfterStep, Context, CpuLayers, Step, Supply};
use crate::base::{Op, Request, RequestId, Role, Stage};
use crate::hardware::host::PAGE_BYTES;
use crate::stack::Piece;

fn pages(bytes: u64) -> u64 {
    bytes.div_ceil(PAGE_BYTES)
}

impl Context<'_> {
    /// Takes steps until the request leaves the thread. Breaks if its next step must wait for the core.
    #[inline(always)]
    pub(super) fn advance(mut self, layers: &mut CpuLayers) -> ControlFlow<()> {
        loop {
            let request = &self.world.io.requests[self.id];
            // CPU time piles up on the core without an event, until a step that others can see.
            let (stage, work) = match self.program.code.0[usize::from(request.step)].0 {
                Step::Work { stage, fixed, per_page } => (stage, fixed + per_page * pages(request.bytes)),
                Step::Build { fixed, per_page: Duration::ZERO } => (Stage::Submit, fixed),
                Step::Build { fixed, per_page } => {
                    let bytes = if request.op == Op::Trim { 0 } else { self.piece(request).bytes };
                    (Stage::Submit, fixed + per_page * pages(bytes))
                }
                _ if self.threads.is_behind(self.thread, self.now()) => return ControlFlow::Break(()),
                ref step => {
                    self.world.io.requests[self.id].step += 1;
                    let next = match *step {
                        Step::Issue => self.issue_next(),
                        Step::End => self.finish(),
                        step => self.act(step, layers),
                    };
                    match next {
                        AfterStep::Proceed => continue,
                        AfterStep::Leave => return ControlFlow::Continue(()),
                    }
                }
            };
            let end = self.occupy(work);
            let request = self.request();
            request.charge(stage, end);
            request.step += 1;
        }
    }

    /// The next command of a request.
    #[inline(always)]
    fn piece(&self, request: &Request) -> Piece {
        let Request { op, offset, bytes, progress, .. } = *request;
        match self.program.layout {
            Some(layout) if op != Op::Flush => layout.piece(offset, bytes, progress),
            _ => self.program.volume.stripe.piece(op, offset, bytes, progress),
        }
    }

    #[inline(always)]
    fn issue_next(&mut self) -> AfterStep {
        let request = &self.world.io.requests[self.id];
        if self.program.supply == Supply::Commands {
            return self.call(request.queue + self.thread);
        }
        let (progress, mut piece) = (request.progress, self.piece(request));
        if let Some(turn) = self.program.balancer.as_mut().filter(|_| request.op != Op::Flush) {
            *turn = (*turn + 1) % self.program.volume.stripe.drives as u32;
            piece.drive = *turn;
        }
        let command = self.program.volume.command(self.id, piece, self.thread, &mut self.world.io.requests);
        self.submit(command);
        // While it has more to issue a request waits for itself too, so that early completions do not end it.
        let request = self.request();
        request.pending = request.pending + u32::from(piece.next.is_some()) - u32::from(progress > 0);
        request.progress = piece.next.unwrap_or(0);
        if piece.next.is_none() {
            return AfterStep::Leave;
        }
        self.jump();
        AfterStep::Proceed
    }

    #[inline(always)]
    pub(super) fn submit(&mut self, command: RequestId) {
        let record = &mut self.world.io.requests[command];
        if command != self.id {
            record.role = Role::Command;
        }
        self.threads.submit(self.thread, command, record.queue, self.world);
    }

    /// Ends a request. If it is the last part of another, that one goes on.
    #[inline(always)]
    pub(super) fn finish(&mut self) -> AfterStep {
        if self.request().parent.is_none() {
            self.threads.retire(self.thread);
            match self.program.supply {
                Supply::Source => self.world.finish_request(self.id, Stage::Complete),
                _ => self.program.mailbox.finished.push_back(self.id),
            }
        } else if let Some(whole) = self.world.io.requests.join(self.id) {
            self.threads.start(self.thread, whole);
        }
        AfterStep::Leave
    }

    #[inline(never)]
    fn act(&mut self, step: Step, layers: &mut CpuLayers) -> AfterStep {
        let Request { op, offset, bytes, parent, .. } = *self.request();
        match step {
            Step::Memcpy(rate) => return self.memcpy(rate, false),
            Step::StoreToGpu(rate) => return self.store_to_gpu(rate),
            Step::Locked { stage, lock, work } => self.spend_locked(stage, lock, work),
            Step::Copy(written) => {
                let (gpu, address) =
                    (self.program.gpu.expect("a route through the host has a GPU"), self.request().address);
                let (place, mut copy) = self.copy_of(gpu.engines, op, address, bytes);
                (copy.stream, copy.delay) = (parent, gpu.delay(op, 1, bytes, written));
                return self.start_copy(place, copy);
            }
            Step::Sync(work) => self.sync(work),
            Step::Overlap { size, .. } if bytes <= size => {}
            Step::Overlap { size, piece } => {
                for start in (0..bytes).step_by(size as usize) {
                    self.spawn(piece, op, offset + start, size.min(bytes - start));
                }
                self.jump();
                return AfterStep::Leave;
            }
            Step::Jump => self.jump(),
            Step::Layer(step) => return layers.act(step, self),
            Step::Work { .. } | Step::Build { .. } | Step::Issue | Step::End => {
                unreachable!("the usual steps are taken inline")
            }
        }
        AfterStep::Proceed
    }
}
