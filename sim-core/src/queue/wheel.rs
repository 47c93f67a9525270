//! The two wheels: slots of events, each with a bitmap of those in use.

use super::{NONE, Node};

pub(super) const SLOT_BITS: u32 = 12;
const SLOTS: usize = 1 << SLOT_BITS;

fn slot_of(tick: u64) -> usize {
    tick as usize % SLOTS
}

/// A bit for each slot, and one for each word of those.
struct Used {
    words: [u64; SLOTS / 64],
    summary: u64,
}

impl Used {
    const NONE: Self = Self { words: [0; SLOTS / 64], summary: 0 };

    /// Marks a slot, and says whether it was free.
    #[inline(always)]
    fn claim(&mut self, slot: usize) -> bool {
        let (word, bit) = (slot / 64, 1 << (slot % 64));
        let was_free = self.words[word] & bit == 0;
        self.words[word] |= bit;
        self.summary |= 1 << word;
        was_free
    }

    /// The last slot, if none is in use.
    #[inline(always)]
    fn earliest(&self) -> usize {
        let word = (self.summary | 1 << 63).trailing_zeros() as usize;
        word * 64 + (self.words[word] | 1 << 63).trailing_zeros() as usize
    }

    /// Frees the earliest slot if it is empty. That cannot be predicted, so it is not branched on.
    #[inline(always)]
    fn release(&mut self, earliest: usize, is_empty: bool) {
        let word = &mut self.words[earliest / 64];
        *word &= word.wrapping_sub(is_empty.into());
        self.summary &= self.summary.wrapping_sub((*word == 0).into());
    }
}

/// `first` is `NONE` while it is not in use.
#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

/// Slots of linked nodes, each in the order of time.
pub(super) struct Fine {
    slots: Box<[Ends; SLOTS]>,
    used: Used,
}

impl Fine {
    pub fn new() -> Self {
        Self { slots: Box::new([Ends { first: NONE, last: NONE }; SLOTS]), used: Used::NONE }
    }

    /// Gives a node its slot if that is free, and says whether it was.
    #[inline(always)]
    pub fn occupy(&mut self, tick: u64, node: u32) -> bool {
        let was_free = self.used.claim(slot_of(tick));
        if was_free {
            self.slots[slot_of(tick)] = Ends { first: node, last: node };
        }
        was_free
    }

    /// Puts a node in a slot that is in use, after all that are no later. Gives how many it had to pass.
    #[inline]
    pub fn insert<E>(&mut self, tick: u64, node: u32, nodes: &mut [Node<E>]) -> u64 {
        let (time, slot) = (nodes[node as usize].time, &mut self.slots[slot_of(tick)]);
        if nodes[slot.last as usize].time <= time {
            nodes[std::mem::replace(&mut slot.last, node) as usize].next = node;
            return 0;
        }
        let (mut before, mut after, mut passed) = (NONE, slot.first, 0);
        while nodes[after as usize].time <= time {
            (before, after, passed) = (after, nodes[after as usize].next, passed + 1);
        }
        nodes[node as usize].next = after;
        *(if before == NONE { &mut slot.first } else { &mut nodes[before as usize].next }) = node;
        passed
    }

    /// The earliest node, or `NONE`.
    #[inline(always)]
    pub fn first(&self) -> u32 {
        self.slots[self.used.earliest()].first
    }

    /// Takes out the earliest node, which is at `tick` and is linked to `next`.
    #[inline(always)]
    pub fn take_first(&mut self, tick: u64, next: u32) {
        self.slots[slot_of(tick)].first = next;
        self.used.release(slot_of(tick), next == NONE);
    }
}

/// Slots of nodes in the order that they came. They are lists, not links, so that many can be fetched at once.
pub(super) struct Coarse {
    slots: Box<[Vec<u32>]>,
    used: Used,
    spare: Vec<Vec<u32>>,
}

impl Coarse {
    pub fn new() -> Self {
        Self { slots: vec![Vec::new(); SLOTS].into(), used: Used::NONE, spare: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, tick: u64, node: u32) {
        let list = &mut self.slots[slot_of(tick)];
        if list.is_empty() {
            self.used.claim(slot_of(tick));
            *list = self.spare.pop().unwrap_or_default();
        }
        list.push(node);
    }

    /// Empties the earliest slot in use. Its list should be given back.
    #[inline]
    pub fn take_slot(&mut self) -> Option<Vec<u32>> {
        let slot = Some(self.used.earliest()).filter(|_| self.used.summary != 0)?;
        self.used.release(slot, true);
        Some(std::mem::take(&mut self.slots[slot]))
    }

    #[inline]
    pub fn give_back(&mut self, mut list: Vec<u32>) {
        list.clear();
        // Lists go round the slots, so each would in time grow to the size of the largest crowd.
        self.spare.extend((list.capacity() <= SLOTS / 2).then_some(list));
    }
}
