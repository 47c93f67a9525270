//! The event queue: a two-level timing wheel, with a heap for the far future.
//!
//! Events come out in time order, and ties in the order that they were scheduled. A slot of the coarse wheel is as
//! long as the whole fine wheel, whose slots are kept sorted. Both are aligned to their span, so an event moves down
//! a level before any later one can land beside it, which keeps ties in order. As in a calendar queue (Brown, 1988),
//! the slots' width follows the density of events. That changes the cost, and never the order.

mod wheel;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU32;

use crate::{Time, prefetch};
use wheel::{Coarse, Fine, SLOT_BITS};

/// The node with this index holds no event, and its time never comes.
const NONE: u32 = 0;
/// A fine slot is 2 to the power of this in picoseconds: at first, and at most.
const FIRST_SHIFT: u32 = 12;
const MOST_SHIFT: u32 = 18;
/// The least work between two looks at the width. Tests look often.
const TUNING_WORK: u64 = if cfg!(test) { 8 } else { 1 << 14 };

#[repr(align(32))]
struct Node<E> {
    time: u64,
    next: u32,
    event: Option<E>,
}

/// An event that the queue holds, and whose time is not yet known.
///
/// It lets an event be written once, in its place, however far its cause has to travel. Use it once.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(NonZeroU32);

/// Pending events, and the current time.
pub struct EventQueue<E> {
    now: u64,
    nodes: Vec<Node<E>>,
    free: u32,
    /// The ends of the list of events that come before all others, and take no time.
    first_told: u32,
    last_told: u32,
    /// The fine wheel's earliest node, and its time. Known ahead, it lets the processor start on the next event early.
    earliest: (u32, u64),
    shift: u32,
    fine: Fine,
    coarse: Coarse,
    far: BinaryHeap<Reverse<(u64, u64, u32)>>,
    far_pushes: u64,
    /// Since the last look at the width: the work that wide slots have caused, and that narrow ones have.
    crowding: u64,
    moves: u64,
    scheduled: u64,
    taken: u64,
}

impl<E: Copy> Default for EventQueue<E> {
    fn default() -> Self {
        Self {
            now: 0,
            nodes: vec![Node { time: u64::MAX, next: NONE, event: None }],
            free: NONE,
            first_told: NONE,
            last_told: NONE,
            earliest: (NONE, u64::MAX),
            shift: FIRST_SHIFT,
            fine: Fine::new(),
            coarse: Coarse::new(),
            far: BinaryHeap::new(),
            far_pushes: 0,
            crowding: 0,
            moves: 0,
            scheduled: 0,
            taken: 0,
        }
    }
}

impl<E: Copy> EventQueue<E> {
    /// The time of the last event taken.
    #[inline]
    pub fn now(&self) -> Time {
        Time(self.now)
    }

    /// How many scheduled events have been taken. Those that were told do not count.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// How many scheduled events are still to come.
    pub fn pending(&self) -> u64 {
        self.scheduled - self.taken
    }

    /// Whether an event has been told and not yet taken.
    pub fn has_told(&self) -> bool {
        self.first_told != NONE
    }

    /// Schedules an event.
    ///
    /// # Panics
    /// If `time` has passed.
    #[inline(always)]
    pub fn push(&mut self, time: Time, event: E) {
        let ticket = self.hold(event);
        self.schedule(time, ticket);
    }

    /// Keeps an event until it is scheduled or told.
    // Inlined, the event is written straight into its node. Built on the stack and copied, it stalls the processor.
    #[inline(always)]
    pub fn hold(&mut self, event: E) -> Ticket {
        let index = NonZeroU32::new(self.free).unwrap_or_else(|| self.grow());
        let node = &mut self.nodes[index.get() as usize];
        self.free = std::mem::replace(&mut node.next, NONE);
        node.event = Some(event);
        Ticket(index)
    }

    #[cold]
    fn grow(&mut self) -> NonZeroU32 {
        let index =
            NonZeroU32::new(self.nodes.len() as u32).expect("there is always a node that stands for none");
        self.nodes.push(Node { time: 0, next: NONE, event: None });
        index
    }

    /// Schedules an event that is held.
    ///
    /// # Panics
    /// If `time` has passed.
    #[inline(never)]
    pub fn schedule(&mut self, time: Time, ticket: Ticket) {
        assert!(time.0 >= self.now, "an event was scheduled in the past");
        let index = ticket.0.get();
        self.nodes[index as usize].time = time.0;
        self.scheduled += 1;
        let tick = time.0 >> self.shift;
        if (tick ^ self.now >> self.shift) >> SLOT_BITS != 0 {
            return self.file_later(index, time.0, self.now);
        }
        if time.0 < self.earliest.1 {
            self.earliest = (index, time.0);
        }
        if !self.fine.occupy(tick, index) {
            self.share_slot(tick, index);
        }
    }

    /// Has a held event come now, before every scheduled one, and after those told earlier.
    #[inline]
    pub fn tell(&mut self, ticket: Ticket) {
        let index = ticket.0.get();
        match std::mem::replace(&mut self.last_told, index) {
            _ if self.first_told == NONE => self.first_told = index,
            last => self.nodes[last as usize].next = index,
        }
    }

    /// Takes the next event, and moves the time to it.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<&E> {
        let mut index = self.first_told;
        if index == NONE {
            if self.earliest.0 == NONE && !self.refill_fine_wheel() {
                return None;
            }
            (index, self.now) = self.earliest;
            self.fine.take_first(self.now >> self.shift, self.nodes[index as usize].next);
            self.find_earliest();
            self.taken += 1;
        } else {
            self.first_told = self.nodes[index as usize].next;
        }
        let node = &mut self.nodes[index as usize];
        node.next = std::mem::replace(&mut self.free, index);
        node.event.as_ref()
    }

    #[inline(always)]
    fn find_earliest(&mut self) {
        let index = self.fine.first();
        self.earliest = (index, self.nodes[index as usize].time);
    }

    #[inline(never)]
    fn share_slot(&mut self, tick: u64, index: u32) {
        self.crowding += 1 + self.fine.insert(tick, index, &mut self.nodes);
        if self.is_time_to_tune() {
            self.tune();
        }
    }

    #[inline(always)]
    fn file_fine(&mut self, index: u32, time: u64) {
        let tick = time >> self.shift;
        if !self.fine.occupy(tick, index) {
            self.crowding += 1 + self.fine.insert(tick, index, &mut self.nodes);
        }
    }

    /// Puts a node on the coarse wheel, if that spans both it and `reference`, or else in the heap.
    #[inline(never)]
    fn file_later(&mut self, index: u32, time: u64, reference: u64) {
        let shift = self.shift + SLOT_BITS;
        if (time ^ reference) >> shift >> SLOT_BITS != 0 {
            self.far_pushes += 1;
            self.moves += 4;
            self.far.push(Reverse((time, self.far_pushes, index)));
        } else {
            self.coarse.push(time >> shift, index);
        }
    }

    /// Puts a node on the finest level whose span holds both it and `reference`.
    fn file(&mut self, index: u32, reference: u64) {
        let time = self.nodes[index as usize].time;
        if (time ^ reference) >> self.shift >> SLOT_BITS == 0 {
            self.file_fine(index, time);
        } else {
            self.file_later(index, time, reference);
        }
    }

    /// Moves to the wheels what they span of the heap.
    fn file_far(&mut self, reference: u64) {
        while let Some(&Reverse((time, _, index))) = self.far.peek()
            && (time ^ reference) >> self.shift >> (2 * SLOT_BITS) == 0
        {
            self.far.pop();
            self.file(index, reference);
        }
    }

    /// Says whether there was an event to fill it with.
    #[inline(never)]
    fn refill_fine_wheel(&mut self) -> bool {
        if self.is_time_to_tune() {
            self.tune();
            if self.earliest.0 != NONE {
                return true;
            }
        }
        if let Some(list) = self.coarse.take_slot() {
            list.iter().for_each(|&index| prefetch(&self.nodes[index as usize]));
            list.iter().for_each(|&index| self.file_fine(index, self.nodes[index as usize].time));
            self.moves += list.len() as u64;
            self.coarse.give_back(list);
        } else if let Some(&Reverse((first, ..))) = self.far.peek() {
            self.file_far(first);
        }
        self.find_earliest();
        self.earliest.0 != NONE
    }

    /// Filing every event again costs no more than the work that has called for it.
    #[inline]
    fn is_time_to_tune(&self) -> bool {
        self.crowding + self.moves > TUNING_WORK + 4 * self.pending()
    }

    /// Halves or doubles the slots, if their width has cost far more one way than the other.
    #[cold]
    fn tune(&mut self) {
        let (crowding, moves) = (std::mem::take(&mut self.crowding), std::mem::take(&mut self.moves));
        let shift = match self.shift {
            1.. if crowding > moves => self.shift - 1,
            ..MOST_SHIFT if moves > 4 * crowding => self.shift + 1,
            _ => return,
        };
        let mut filed = Vec::new();
        while let index @ 1.. = self.fine.first() {
            let node = &mut self.nodes[index as usize];
            self.fine.take_first(node.time >> self.shift, std::mem::replace(&mut node.next, NONE));
            filed.push(index);
        }
        filed.extend(std::iter::from_fn(|| self.coarse.take_slot()).flatten());
        self.shift = shift;
        filed.into_iter().for_each(|index| self.file(index, self.now));
        self.file_far(self.now);
        self.find_earliest();
        (self.crowding, self.moves) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Delays of every magnitude, and round ones so that ties are common on every level.
    fn delay() -> impl Strategy<Value = u64> {
        prop_oneof![(0..42u32, any::<u64>()).prop_map(|(bits, n)| n % (1 << bits)), 0..3u64]
    }

    proptest! {
        #[test]
        fn events_come_out_as_from_a_binary_heap(
            steps in prop::collection::vec((delay(), 0..40u32, 0..3usize), 1..600),
        ) {
            let mut queue = EventQueue::default();
            let mut heap = BinaryHeap::new();
            for (order, &(delay, rounding, pops)) in steps.iter().enumerate() {
                let mut time = queue.now().0 + delay;
                if order % 2 == 0 {
                    time = time.next_multiple_of(1 << rounding);
                }
                queue.push(Time(time), order);
                heap.push(Reverse((time, order)));
                let pops = if order + 1 == steps.len() { heap.len() + 1 } else { pops / 2 };
                for _ in 0..pops {
                    let popped = queue.pop().copied().map(|event| Reverse((queue.now().0, event)));
                    prop_assert_eq!(popped, heap.pop());
                }
            }
        }
    }

    #[test]
    fn what_is_told_comes_first_in_its_own_order_and_is_not_counted() {
        let mut queue = EventQueue::default();
        let [late, first, second] = ["late", "first", "second"].map(|event| queue.hold(event));
        queue.push(Time(0), "scheduled");
        queue.schedule(Time(0), late);
        [first, second].into_iter().for_each(|ticket| queue.tell(ticket));
        let order: Vec<_> = std::iter::from_fn(|| queue.pop().copied()).collect();
        assert_eq!((order, queue.taken()), (vec!["first", "second", "scheduled", "late"], 2));
    }

    #[test]
    fn slots_narrow_for_dense_events_and_widen_for_sparse_ones() {
        let shift_for = |gap: u64| {
            let mut queue = EventQueue::default();
            (0..64).for_each(|index| queue.push(Time(index * gap), ()));
            for _ in 0..20_000 {
                queue.pop();
                queue.push(Time(queue.now().0 + 64 * gap), ());
            }
            queue.shift
        };
        assert!(shift_for(10) < FIRST_SHIFT && shift_for(1_000_000) > FIRST_SHIFT);
    }

    #[test]
    #[should_panic(expected = "in the past")]
    fn an_event_in_the_past_is_a_bug() {
        let mut queue = EventQueue::default();
        queue.push(Time(10), ());
        queue.pop();
        queue.push(Time(9), ());
    }
}
