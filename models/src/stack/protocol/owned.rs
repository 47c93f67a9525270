//! A thin client: each warp owns a queue pair on every drive, so it takes no ticket and no lock.
//!
//! The lanes write their entries side by side, one fence covers them all, and the warp rings each queue that
//! it wrote once. It polls the heads of those queues, and acknowledges their completions together. This is our
//! own design: no source specifies one.

use gpuiosim_sim_core::Time;

use super::{GpuEvent, WarpContext, WarpProtocol, Warps};
use crate::base::{QueueId, RequestId, Stage};
use crate::hardware::gpu::WarpOps;

/// Load the tail, store the 64 B entry in four parts, fence, and store the doorbell.
const SUBMIT: WarpOps = WarpOps { loads: 1, stores: 5, fences: 1, ..WarpOps::NONE };
/// Load the entry's status, and store the head.
const CONSUME: WarpOps = WarpOps { loads: 1, stores: 1, ..WarpOps::NONE };

#[derive(Default)]
struct Wait {
    since: Time,
    /// Commands that have completed and that no poll has seen, and how many more are to come.
    unseen: Vec<RequestId>,
    to_come: u32,
}

#[derive(Default)]
pub(crate) struct OwnedQueues {
    waits: Vec<Wait>,
}

impl OwnedQueues {
    fn see(command: RequestId, time: Time, gpu: &mut WarpContext) {
        let lane = gpu.io.requests[command].worker;
        let done = time + gpu.run(gpu.warps.warp_of(lane), 1, CONSUME);
        gpu.io.requests[command].charge(Stage::Complete, done);
        gpu.lane_done(lane, done);
    }
}

impl WarpProtocol for OwnedQueues {
    fn queue_choice(&self, warp: u32, _sm: u32) -> u32 {
        warp
    }

    fn polled_sectors(&self, lanes: u32, drives: u32) -> u32 {
        lanes.min(drives)
    }

    fn issue(&mut self, warp: u32, gpu: &mut WarpContext) {
        self.waits.resize_with(gpu.warps.len() as usize, Wait::default);
        let written = gpu.now() + gpu.run(warp, gpu.warps.lanes(warp).len() as u32, SUBMIT);
        gpu.schedule(written, GpuEvent::Written(warp));
    }

    fn handle(&mut self, event: GpuEvent, gpu: &mut WarpContext) {
        let GpuEvent::Written(warp) = event else { unreachable!("owned queues have one event") };
        for &command in gpu.warps.commands(warp) {
            gpu.io.queues[gpu.io.requests[command].queue.index()].push(command);
        }
        for &command in gpu.warps.commands(warp) {
            gpu.io.ring_sq_doorbell(gpu.io.requests[command].queue);
        }
        let wait = &mut self.waits[warp as usize];
        (wait.since, wait.to_come) = (gpu.now(), gpu.warps.commands(warp).len() as u32);
        gpu.keep_polling(warp, wait.since);
    }

    fn completed(&mut self, _queue: QueueId, command: RequestId, gpu: &mut WarpContext) {
        let wait = &mut self.waits[gpu.warps.warp_of(gpu.io.requests[command].worker) as usize];
        wait.to_come -= 1;
        if gpu.warps.spec.polls_are_events {
            wait.unseen.push(command);
        } else {
            Self::see(command, gpu.first_poll(wait.since, gpu.now()), gpu);
        }
    }

    fn poll(&mut self, warp: u32, gpu: &mut WarpContext) {
        let wait = &mut self.waits[warp as usize];
        wait.unseen.drain(..).for_each(|command| Self::see(command, gpu.now(), gpu));
        if wait.to_come > 0 {
            gpu.keep_polling(warp, wait.since);
        }
    }

    fn rejoined(&mut self, warp: u32, gpu: &mut WarpContext) {
        for &command in gpu.warps.commands(warp) {
            let queue = gpu.io.requests[command].queue;
            if std::iter::from_fn(|| gpu.io.queues[queue.index()].consume()).count() > 0 {
                gpu.io.ring_cq_doorbell(queue);
            }
        }
    }

    fn queues_used(&self, warps: &Warps) -> u32 {
        warps.len()
    }
}
