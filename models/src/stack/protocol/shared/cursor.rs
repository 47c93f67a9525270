//! A submission tail or a completion head, with its marks and its lock.
//!
//! The holder clears marks one atomic at a time. It is simulated in runs, and looks again at the end of each.
//! Its pace depends on which half of L2 the marks are in, so one holder catches up with the marks where another does not.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Server, Time};

use super::{Phase, SharedEvent, SharedQueues, costs};
use crate::hardware::gpu::WarpOps;
use crate::stack::executor::gpu::{GpuEvent, WarpContext};

/// The most marks in a run, and the most waiters among which the next winner of a lock is sought.
const RUN: usize = 32;
/// Marks are 32 B apart, and each 4 KiB of memory has its home in one half of L2.
const MARKS_PER_PAGE: u32 = 128;

/// The half of L2 that an SM or a page belongs to. The GPU's own hash is not published. Parity shares any regular
/// stride evenly, as that must.
fn half_of(number: u32) -> u32 {
    number.count_ones() % 2
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ring {
    Submission,
    Completion,
}

#[derive(Default)]
pub(super) struct Cursor {
    /// The number of the first slot in `slots`.
    position: u32,
    /// The lane of each slot that has not been cleared, and whether it is marked.
    slots: VecDeque<(u32, bool)>,
    marked: u32,
    /// The lanes whose marks the holder has cleared.
    cleared: Vec<u32>,
    holder: Option<u32>,
    /// When the last holder's unlock takes effect.
    free_at: Time,
    is_try_pending: bool,
    pub walking: Server,
}

impl Cursor {
    /// Gives the next slot to a lane.
    pub fn add(&mut self, lane: u32) -> u32 {
        self.slots.push_back((lane, false));
        self.position.wrapping_add(self.slots.len() as u32 - 1)
    }

    /// Slots past the position that other threads see.
    pub fn unpublished(&self) -> u32 {
        (self.slots.len() + self.cleared.len()) as u32
    }

    /// The lane of the first slot, if a new holder would find its mark.
    fn claimant(&self) -> Option<u32> {
        self.slots
            .front()
            .filter(|&&(_, is_marked)| is_marked && self.holder.is_none())
            .map(|&(lane, _)| lane)
    }
}

impl SharedQueues {
    fn cursor(&mut self, queue: u32, ring: Ring) -> &mut Cursor {
        &mut self.queues[queue as usize].cursors[ring as usize]
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, index: u32, ring: Ring, gpu: &mut WarpContext) {
        let lane = self.lanes[index as usize];
        let cursor = self.cursor(lane.queue, ring);
        cursor.slots[lane.slot.wrapping_sub(cursor.position) as usize].1 = true;
        cursor.marked += 1;
        self.park(index, Phase::Marked(ring), gpu.now(), gpu);
        self.try_lock(index, ring, gpu);
        self.expect_winner(lane.queue, ring, gpu);
    }

    pub(super) fn try_lock(&mut self, index: u32, ring: Ring, gpu: &mut WarpContext) {
        let queue = self.lanes[index as usize].queue;
        let cursor = self.cursor(queue, ring);
        if cursor.claimant().is_none() || cursor.free_at > gpu.now() {
            return;
        }
        cursor.holder = Some(index);
        // Waiters try the head's lock with an atomic each, and the winner's queues behind theirs.
        let rivals = if ring == Ring::Completion { cursor.marked - 1 } else { 0 };
        let locked = self.run(index, 1, costs::LOCK, gpu).max(gpu.model.word_time(rivals));
        self.walk(queue, ring, gpu.now() + locked, gpu);
    }

    /// Wakes only the waiter that will poll first once the lock is free.
    fn expect_winner(&mut self, queue: u32, ring: Ring, gpu: &mut WarpContext) {
        let cursor = &mut self.queues[queue as usize].cursors[ring as usize];
        if gpu.warps.spec.polls_are_events || cursor.is_try_pending || cursor.claimant().is_none() {
            return;
        }
        let free_at = cursor.free_at.max(gpu.now());
        let waiters = cursor.slots.iter().take(RUN).filter(|&&(_, is_marked)| is_marked);
        if let Some(time) =
            waiters.map(|&(lane, _)| gpu.first_poll(self.lanes[lane as usize].since, free_at)).min()
        {
            cursor.is_try_pending = true;
            gpu.schedule(time, GpuEvent::Shared(SharedEvent::Tried(queue, ring)));
        }
    }

    pub(super) fn tried(&mut self, queue: u32, ring: Ring, gpu: &mut WarpContext) {
        let cursor = self.cursor(queue, ring);
        cursor.is_try_pending = false;
        if let Some(lane) = cursor.claimant() {
            self.try_lock(lane, ring, gpu);
            self.expect_winner(queue, ring, gpu);
        }
    }

    /// From `start`, the holder clears the marks that it sees now or, if there are none, goes on to the doorbell.
    pub(super) fn walk(&mut self, queue: u32, ring: Ring, start: Time, gpu: &mut WarpContext) {
        let lap = gpu.io.queues[(gpu.warps.spec.volume.first_queue + queue).index()].spec.depth as usize;
        let covers = if self.service.is_some() { lap.div_ceil(super::service::SQ_PARTS) } else { lap };
        let cursor = self.cursor(queue, ring);
        let holder = cursor.holder.expect("only a holder walks");
        let position = cursor.position;
        let page = queue + position % lap as u32 / MARKS_PER_PAGE;
        let most =
            RUN.min(covers - cursor.cleared.len()).min((MARKS_PER_PAGE - position % MARKS_PER_PAGE) as usize);
        let run = cursor.slots.iter().take(most).take_while(|&&(_, is_marked)| is_marked).count() as u32;
        if run == 0 {
            let freed = if ring == Ring::Completion { cursor.cleared.len() as u32 } else { 0 };
            // Nothing waits for the atomics that pass the freed slots' turns on, so they cost as stores do.
            let stores = self.costs.ring.stores + if self.variant.in_order { 0 } else { freed };
            let rings_at =
                start + self.run_on_marks(holder, page, WarpOps { stores, ..self.costs.ring }, gpu);
            return gpu.schedule(rings_at, GpuEvent::Shared(SharedEvent::Rang(queue, ring)));
        }
        cursor.cleared.extend(cursor.slots.drain(..run as usize).map(|(lane, _)| lane));
        (cursor.position, cursor.marked) = (cursor.position.wrapping_add(run), cursor.marked - run);
        let ops = costs::clear(run, self.variant.in_order && ring == Ring::Completion);
        let clearing = self.run_on_marks(holder, page, ops, gpu);
        let end = self.cursor(queue, ring).walking.serve(start, clearing);
        gpu.schedule(end, GpuEvent::Shared(SharedEvent::Walked(queue, ring)));
        if !self.variant.in_order {
            return;
        }
        // With no ids to look after, a waiter goes on as soon as its own mark is cleared.
        let first = self.cursor(queue, ring).cleared.len() - run as usize;
        for place in 0..run {
            let lane = self.cursor(queue, ring).cleared[first + place as usize];
            let cleared_at = end - clearing * (run - 1 - place).into() / run.into();
            if ring == Ring::Completion {
                self.consume(queue, 1, cleared_at, gpu);
            }
            if lane != holder {
                self.wake(lane, cleared_at, gpu);
            }
        }
    }

    /// The time that a holder takes over `ops`, whose atomics are on marks in one page.
    #[inline(always)]
    fn run_on_marks(&self, holder: u32, page: u32, ops: WarpOps, gpu: &mut WarpContext) -> Duration {
        let sm = gpu.warps.warp_of(holder) % gpu.model.sm_count();
        let is_near = half_of(sm) == half_of(page);
        let (mean, spread) = (self.run(holder, 1, ops, gpu), self.atomic_spread * ops.atomics.into());
        if is_near { mean.saturating_sub(spread) } else { mean + spread }
    }

    /// Takes so many completions off the ring. The submission slots that this frees are seen at `time`.
    pub(super) fn consume(&mut self, queue: u32, count: usize, time: Time, gpu: &mut WarpContext) {
        let id = gpu.warps.spec.volume.first_queue + queue;
        for _ in 0..count {
            gpu.io.queues[id.index()].consume();
        }
        if self.variant.in_order {
            self.queues[queue as usize].granted -= count as u32;
        }
        while self.has_turn(queue, gpu)
            && let Some(lane) = self.queues[queue as usize].awaiting_turn.pop_front()
        {
            self.queues[queue as usize].granted += 1;
            self.wake(lane, time, gpu);
        }
    }

    /// Whether the next ticket's submission slot is free.
    pub(super) fn has_turn(&self, queue: u32, gpu: &WarpContext) -> bool {
        let pair = &gpu.io.queues[(gpu.warps.spec.volume.first_queue + queue).index()];
        self.queues[queue as usize].granted
            < if self.variant.in_order { pair.spec.depth - 1 } else { pair.room() }
    }

    /// The holder rings one doorbell for all that it cleared, publishes the position, and unlocks.
    pub(super) fn ring(&mut self, queue: u32, ring: Ring, gpu: &mut WarpContext) {
        let (id, in_order) = (gpu.warps.spec.volume.first_queue + queue, self.variant.in_order);
        let holder = self.cursor(queue, ring).holder.take().expect("only a holder rings");
        let published = gpu.now() + self.run(holder, 1, costs::RELEASE, gpu);
        let unlocked = published + self.run(holder, 1, self.costs.unlock, gpu);
        let cursor = self.cursor(queue, ring);
        cursor.free_at = unlocked;
        let mut cleared = std::mem::take(&mut cursor.cleared);
        if ring == Ring::Submission {
            cleared.iter().for_each(|&lane| gpu.io.queues[id.index()].push(self.lanes[lane as usize].queued));
            self.queues[queue as usize].granted -= if in_order { 0 } else { cleared.len() as u32 };
            gpu.io.ring_sq_doorbell(id);
        } else {
            self.consume(queue, if in_order { 0 } else { cleared.len() }, gpu.now(), gpu);
            gpu.io.ring_cq_doorbell(id);
        }
        if !in_order {
            cleared.iter().filter(|&&lane| lane != holder).for_each(|&lane| self.wake(lane, published, gpu));
        }
        cleared.clear();
        self.cursor(queue, ring).cleared = cleared;
        self.unlocked(holder, unlocked, gpu);
        self.expect_winner(queue, ring, gpu);
    }

    /// The holder has unlocked. It looks at its own mark at once, and tries again if that is still set.
    fn unlocked(&mut self, holder: u32, time: Time, gpu: &mut WarpContext) {
        let lane = &mut self.lanes[holder as usize];
        let Phase::Marked(ring) = lane.phase else { unreachable!("a holder waits for its mark") };
        let position = self.queues[lane.queue as usize].cursors[ring as usize].position;
        lane.since = time;
        if (lane.slot.wrapping_sub(position) as i32) < 0 {
            self.wake(holder, time + Duration(1), gpu);
        }
    }
}
