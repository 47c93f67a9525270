//! Service warps, as in AGILE (Yang et al., SC 2025): they alone poll the completion queues, so a thread that has
//! submitted can go on, and no thread waits for a queue entry that only it could free.
//!
//! Each goes round its share of the queues. Its lanes take one entry each, and pass it to the thread that waits.
//! A thread holds its SQ slot until then.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Meter, Readings, Server, Time};

use super::{Phase, SharedEvent, SharedQueues};
use crate::hardware::gpu::WarpOps;
use crate::stack::executor::gpu::{GpuEvent, WarpContext};

const SERVICE_WARPS: Meter = Meter::slots("service_warps", "the warps that take the completions");

/// Load an entry, release its submission slot and the waiter's flag, and store the doorbell.
const SERVE: WarpOps = WarpOps { loads: 1, atomics: 2, stores: 1, fences: 1, ..WarpOps::NONE };

/// The CQEs that one doorbell acknowledges, and the parts of the SQ of which one doorbell covers at most one (AGILE's source).
const CQES_PER_DOORBELL: u32 = 32;
pub(super) const SQ_PARTS: usize = 16;

pub(super) struct ServiceWarps {
    warps: Vec<Server>,
    /// The time to look at a queue that has nothing.
    look: Duration,
    /// For each queue, the lanes whose completions no service warp has taken.
    completed: Vec<VecDeque<u32>>,
    /// For each queue, the CQEs that no doorbell has acknowledged.
    unrung: Vec<u32>,
}

impl ServiceWarps {
    pub fn new(warps: u32, queues: usize, look: Duration) -> Self {
        Self {
            warps: vec![Server::default(); queues.min(warps as usize)],
            look,
            unrung: vec![0; queues],
            completed: vec![VecDeque::new(); queues],
        }
    }

    /// The warp that has a queue comes round to it, after those that it has yet to serve.
    fn visit(&mut self, queue: u32, gpu: &mut WarpContext) {
        let (count, now) = (self.warps.len() as u32, gpu.now());
        let (number, lap) = (queue % count, self.look * (self.completed.len() as u64).div_ceil(count.into()));
        let work = gpu.model.run(now, gpu.warps.spec.sm(number), gpu.warps.spec.lanes, SERVE);
        let server = &mut self.warps[number as usize];
        let first = server.free_at() + self.look * u64::from(queue / count);
        let start =
            if server.free_at() > now { now } else { first + lap * now.since(first).0.div_ceil(lap.0) };
        gpu.schedule(server.serve(start, work), GpuEvent::Shared(SharedEvent::Serviced(queue)));
    }

    pub fn completed(&mut self, queue: u32, lane: u32, gpu: &mut WarpContext) {
        self.completed[queue as usize].push_back(lane);
        if self.completed[queue as usize].len() == 1 {
            self.visit(queue, gpu);
        }
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        for warp in &self.warps {
            // A busier warp takes more entries in each visit, so it is at work long before it is the limit.
            readings.busy("arch", SERVICE_WARPS, warp.busy(now));
        }
    }
}

impl SharedQueues {
    pub(super) fn serviced(&mut self, queue: u32, gpu: &mut WarpContext) {
        let Some(service) = &mut self.service else { unreachable!("only service warps serve") };
        let completed = &mut service.completed[queue as usize];
        let lanes: Vec<_> = completed.drain(..completed.len().min(gpu.warps.spec.lanes as usize)).collect();
        if !completed.is_empty() {
            service.visit(queue, gpu);
        }
        let (id, unrung) = (gpu.warps.spec.volume.first_queue + queue, &mut service.unrung[queue as usize]);
        *unrung += lanes.len() as u32;
        let rings = *unrung >= CQES_PER_DOORBELL.min(gpu.io.queues[id.index()].spec.depth / 2);
        *unrung *= u32::from(!rings);
        self.consume(queue, lanes.len(), gpu.now(), gpu);
        if rings {
            gpu.io.ring_cq_doorbell(id);
        }
        for index in lanes {
            self.lanes[index as usize].completion = Some((0, 0));
            if self.lanes[index as usize].phase == Phase::Completion {
                self.wake(index, gpu.now(), gpu);
            }
        }
    }
}
