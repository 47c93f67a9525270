//! BaM's queue protocol (Qureshi et al., ASPLOS 2023): thousands of threads share each queue pair.
//!
//! A thread draws a ticket, waits for its slot, writes its entry and marks it. Whoever holds the tail's lock
//! clears consecutive marks and rings one doorbell for them all. Completions are marked and acknowledged in
//! the same way. Neither the size of a batch nor a queue's rate is a parameter. `[variant]` selects variants.
//!
//! A thread that would take a lock only to find nothing to clear is not simulated.

mod costs;
mod cursor;
mod extra_read;
mod params;
mod service;

use std::collections::VecDeque;

use gpuiosim_sim_core::{Clock, Cycles, Duration, Meter, Readings, Time, prefetch};

use super::{GpuEvent, WarpContext, WarpProtocol, Warps};
use crate::base::{Op, QueueId, RequestId, Stage};
use crate::hardware::gpu::{GpuParams, WarpOps};
use crate::stack::plan::{Ordering, Plan};
use costs::Costs;
use cursor::{Cursor, Ring};
use extra_read::ExtraRead;
pub(crate) use params::SharedParams;
use service::ServiceWarps;

/// For each [`Ring`].
const WALKS: [Meter; 2] = [
    Meter::server("queues", "the walk over a submission queue's marks, one atomic a command")
        .doubled_by(QUEUE_KEYS),
    Meter::server("queues", "the walk over a completion queue's marks, one atomic a command")
        .doubled_by(QUEUE_KEYS),
];
const QUEUE_KEYS: &[&str] = &["arch.queues", "arch.queue_depth"];

/// Lanes that are one after another, and a cursor by its queue's place and its ring.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SharedEvent {
    /// The lanes draw their tickets.
    Claimed { first: u32, count: u8 },
    /// Those of the lanes that have been writing their entries set their marks.
    Filled { first: u32, count: u8 },
    /// The lane marks its completion.
    Found(u32),
    /// The lane has retired a read, and looks whether an extra read has covered it.
    Retired(u32),
    /// The first waiter to poll since the lock was freed tries it.
    Tried(u32, Ring),
    /// The holder has cleared a run of marks, and looks again.
    Walked(u32, Ring),
    /// The holder rings the doorbell.
    Rang(u32, Ring),
    /// A service warp has taken completions from the queue.
    Serviced(u32),
}

/// What a lane is doing, or waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Running,
    Turn,
    Filling,
    /// Its mark to be cleared.
    Marked(Ring),
    Completion,
    ExtraRead,
}

#[derive(Clone, Copy, Debug, Default)]
struct Lane {
    phase: Phase,
    /// When its wait began or, while it is filling, when it will set its mark.
    since: Time,
    /// When what it waits for happens, once that is known. Only polls that are events need it.
    changes_at: Option<Time>,
    /// Its own command, and the one that it has in a queue: that, or an extra read.
    command: RequestId,
    queued: RequestId,
    /// Its queue's place in the volume, and its slot in the ring that it is waiting on.
    queue: u32,
    slot: u32,
    /// Its completion's slot, and how many unconsumed ones were ahead of it when it came.
    completion: Option<(u32, u32)>,
    /// What it drew for the extra read.
    number: u64,
}

#[derive(Default)]
struct Queue {
    cursors: [Cursor; 2],
    /// Lanes whose tickets are for slots still in use.
    awaiting_turn: VecDeque<u32>,
    /// Tickets that have had their turn and that no doorbell has covered or, without ids, that are not retired.
    granted: u32,
}

pub(crate) struct SharedQueues {
    lanes: Vec<Lane>,
    queues: Vec<Queue>,
    extra_read: Option<ExtraRead>,
    service: Option<ServiceWarps>,
    variant: SharedParams,
    costs: Costs,
    step: Duration,
    atomic_spread: Duration,
    /// From a line's home in L2 to an SM. A poll sees only what was there so long before it ends.
    way_back: Duration,
    /// Under lockstep, for each warp: the lanes that wait for the others, and when the last of them came.
    barriers: Vec<(u32, Time)>,
}

impl SharedQueues {
    pub fn new(warps: &Warps, arch: &Plan, variant: SharedParams, step: Cycles, gpu: &GpuParams) -> Self {
        let queues = std::iter::repeat_with(Queue::default).take(warps.spec.queue_count()).collect();
        Self {
            lanes: Vec::new(),
            queues,
            extra_read: (arch.queues.ordering == Ordering::ExtraRead).then(ExtraRead::default),
            service: warps
                .spec
                .is_asynchronous
                .then(|| ServiceWarps::new(arch.service_warps(), warps.spec.queue_count(), gpu.l2_time())),
            variant,
            costs: Costs::new(variant),
            step: Clock::new(gpu.clock).time(step),
            atomic_spread: Clock::new(gpu.clock).time(gpu.atomic_spread),
            way_back: Clock::new(gpu.clock).time(gpu.atomic_latency) / 2,
            barriers: Vec::new(),
        }
    }

    /// The time that so many lanes, from `first`, take over `ops`.
    #[inline(always)]
    fn run(&self, first: u32, lanes: u32, ops: WarpOps, gpu: &mut WarpContext) -> Duration {
        let round_trips = ops.loads + ops.misses + ops.atomics + ops.fences;
        gpu.run(gpu.warps.warp_of(first), lanes, ops) + self.step * round_trips.into()
    }

    /// A lane ends a phase at `time`. Gives the lanes that go on, and when. A lane on the extra read is by itself.
    #[inline(always)]
    fn rejoin(&mut self, index: u32, time: Time, gpu: &WarpContext) -> (std::ops::Range<u32>, Time) {
        let (lane, warp) = (&self.lanes[index as usize], gpu.warps.warp_of(index));
        if !self.variant.lockstep || lane.queued != lane.command {
            return (index..index + 1, time);
        }
        let (lanes, (waiting, latest)) = (gpu.warps.lanes(warp), &mut self.barriers[warp as usize]);
        (*waiting, *latest) = ((*waiting + 1) % lanes.len() as u32, time.max(*latest));
        (if *waiting == 0 { lanes } else { 0..0 }, *latest)
    }

    /// Starts lanes of one warp on the commands in their `queued`, at `time`.
    fn claim(&mut self, first: u32, count: u32, time: Time, gpu: &mut WarpContext) {
        // The lanes' atomics on one counter are served one at a time.
        let drawing = if self.variant.warp_tickets { 1 } else { count };
        let claimed = time + self.run(first, drawing, self.costs.claim, gpu) + gpu.model.word_time(drawing);
        gpu.schedule(claimed, GpuEvent::Shared(SharedEvent::Claimed { first, count: count as u8 }));
    }

    fn draw_tickets(&mut self, first: u32, count: u8, gpu: &mut WarpContext) {
        let filled = gpu.now() + self.run(first, count.into(), costs::FILL, gpu);
        for index in first..first + u32::from(count) {
            let has_turn = self.has_turn(self.lanes[index as usize].queue, gpu);
            let lane = &mut self.lanes[index as usize];
            let queue = &mut self.queues[lane.queue as usize];
            lane.slot = queue.cursors[Ring::Submission as usize].add(index);
            let pair = &mut gpu.io.queues[(gpu.warps.spec.volume.first_queue + lane.queue).index()];
            if has_turn {
                queue.granted += 1;
                (lane.phase, lane.since) = (Phase::Filling, filled);
            } else {
                pair.full_waits += 1;
                queue.awaiting_turn.push_back(index);
                self.park(index, Phase::Turn, gpu.now(), gpu);
            }
        }
        gpu.schedule(filled, GpuEvent::Shared(SharedEvent::Filled { first, count }));
    }

    /// A lane starts to poll at `since`.
    #[inline(always)]
    fn park(&mut self, index: u32, phase: Phase, since: Time, gpu: &mut WarpContext) {
        let lane = &mut self.lanes[index as usize];
        (lane.phase, lane.since, lane.changes_at) = (phase, since, None);
        gpu.keep_polling(index, since);
    }

    /// What a lane waits for happens at `change`.
    fn wake(&mut self, index: u32, change: Time, gpu: &mut WarpContext) {
        let lane = &mut self.lanes[index as usize];
        if gpu.warps.spec.polls_are_events {
            lane.changes_at = Some(change);
        } else {
            let seen = gpu.first_poll(lane.since, change);
            self.resume(index, seen, gpu);
        }
    }

    /// A lane's poll that ends at `time` sees the change. That may be ahead, so this touches nothing shared.
    fn resume(&mut self, index: u32, time: Time, gpu: &mut WarpContext) {
        match std::mem::take(&mut self.lanes[index as usize].phase) {
            Phase::Turn => {
                let filled = time + self.run(index, 1, costs::FILL, gpu);
                let lane = &mut self.lanes[index as usize];
                (lane.phase, lane.since) = (Phase::Filling, filled);
                gpu.schedule(lane.since, GpuEvent::Shared(SharedEvent::Filled { first: index, count: 1 }));
            }
            Phase::Marked(Ring::Submission) => {
                let submitted = time + self.run(index, 1, self.costs.submitted, gpu);
                let (lanes, since) = self.rejoin(index, submitted, gpu);
                for index in lanes {
                    if self.service.is_some() {
                        gpu.hand_off(index);
                    }
                    self.park(index, Phase::Completion, since, gpu);
                    if self.lanes[index as usize].completion.is_some() {
                        self.wake(index, since, gpu);
                    }
                }
            }
            Phase::Completion if self.service.is_some() => {
                gpu.io.requests[self.lanes[index as usize].queued].charge(Stage::Complete, time);
                gpu.lane_done(index, time);
            }
            Phase::Completion => {
                let (lane, ahead);
                lane = &mut self.lanes[index as usize];
                (lane.slot, ahead) = lane.completion.take().expect("a lane wakes for its completion");
                // With ids, it reads past the completions of other threads.
                let ops =
                    WarpOps { loads: if self.variant.in_order { 0 } else { ahead }, ..self.costs.found };
                let (lanes, found) = self.rejoin(index, time + self.run(index, 1, ops, gpu), gpu);
                lanes.for_each(|index| gpu.schedule(found, GpuEvent::Shared(SharedEvent::Found(index))));
            }
            Phase::Marked(Ring::Completion) => {
                let command = self.lanes[index as usize].queued;
                let retired = time + self.run(index, 1, self.costs.retire, gpu);
                gpu.io.requests[command].charge(Stage::Complete, retired);
                if self.extra_read.is_some() && gpu.io.requests[command].op == Op::Read {
                    let looked = retired + self.run(index, 1, costs::DRAW, gpu);
                    gpu.schedule(looked, GpuEvent::Shared(SharedEvent::Retired(index)));
                } else {
                    gpu.lane_done(index, retired);
                }
            }
            Phase::ExtraRead => self.after_extra_read_wait(index, time, gpu),
            Phase::Running | Phase::Filling => unreachable!("only a waiting lane is woken"),
        }
    }
}

impl WarpProtocol for SharedQueues {
    fn queue_choice(&self, _warp: u32, sm: u32) -> u32 {
        sm
    }

    /// The head and the next entry of each queue in use.
    fn polled_sectors(&self, lanes: u32, drives: u32) -> u32 {
        2 * lanes.min(drives)
    }

    fn issue(&mut self, warp: u32, gpu: &mut WarpContext) {
        self.lanes.resize((gpu.warps.len() * gpu.warps.spec.lanes) as usize, Lane::default());
        self.barriers.resize(gpu.warps.len() as usize, Default::default());
        let lanes = gpu.warps.lanes(warp);
        for (index, &command) in lanes.clone().zip(gpu.warps.commands(warp)) {
            let queue = gpu.io.requests[command].queue - gpu.warps.spec.volume.first_queue;
            prefetch(&self.queues[queue as usize]);
            prefetch(&gpu.io.queues[gpu.io.requests[command].queue.index()]);
            self.lanes[index as usize] = Lane { command, queued: command, queue, ..Lane::default() };
        }
        self.claim(lanes.start, lanes.len() as u32, gpu.now(), gpu);
    }

    fn completed(&mut self, _queue: QueueId, command: RequestId, gpu: &mut WarpContext) {
        let index = gpu.io.requests[command].worker;
        let lane = &mut self.lanes[index as usize];
        if let Some(service) = &mut self.service {
            return service.completed(lane.queue, index, gpu);
        }
        let cursor = &mut self.queues[lane.queue as usize].cursors[Ring::Completion as usize];
        let ahead = cursor.unpublished();
        lane.completion = Some((cursor.add(index), ahead));
        if lane.phase == Phase::Completion {
            self.wake(index, gpu.now() + self.way_back, gpu);
        }
    }

    fn handle(&mut self, event: GpuEvent, gpu: &mut WarpContext) {
        let GpuEvent::Shared(event) = event else { unreachable!("shared queues have only their own events") };
        match event {
            SharedEvent::Claimed { first, count } => self.draw_tickets(first, count, gpu),
            SharedEvent::Filled { first, count } => {
                for index in first..first + u32::from(count) {
                    let lane = &self.lanes[index as usize];
                    if (lane.phase, lane.since) == (Phase::Filling, gpu.now()) {
                        self.mark(index, Ring::Submission, gpu);
                    }
                }
            }
            SharedEvent::Found(index) => {
                if self.extra_read.is_some()
                    && gpu.io.requests[self.lanes[index as usize].queued].op == Op::Read
                {
                    self.found_read(index, gpu);
                }
                self.mark(index, Ring::Completion, gpu);
            }
            SharedEvent::Serviced(queue) => self.serviced(queue, gpu),
            SharedEvent::Retired(index) => self.retired_read(index, gpu),
            SharedEvent::Tried(queue, ring) => self.tried(queue, ring, gpu),
            SharedEvent::Walked(queue, ring) => self.walk(queue, ring, gpu.now(), gpu),
            SharedEvent::Rang(queue, ring) => self.ring(queue, ring, gpu),
        }
    }

    fn poll(&mut self, index: u32, gpu: &mut WarpContext) {
        let Lane { phase, since, changes_at, .. } = self.lanes[index as usize];
        if changes_at.is_some_and(|change| change <= gpu.now()) {
            return self.resume(index, gpu.now(), gpu);
        }
        if let (Phase::Marked(ring), None) = (phase, changes_at) {
            self.try_lock(index, ring, gpu);
        }
        gpu.keep_polling(index, since);
    }

    fn queues_used(&self, warps: &Warps) -> u32 {
        warps.spec.volume.queues_per_drive.min(warps.len())
    }

    fn read_meters(&self, now: Time, readings: &mut Readings) {
        for (ring, meter) in WALKS.into_iter().enumerate() {
            self.queues
                .iter()
                .for_each(|queue| readings.busy("arch", meter, queue.cursors[ring].walking.busy(now)));
        }
        self.service.iter().for_each(|service| service.read_meters(now, readings));
        if let Some(extra_read) = &self.extra_read {
            readings.count("arch.extra_reads", extra_read.reads as f64);
        }
    }
}
