//! Which line is in which slot. Any line can use any slot, and only the slots that are used take memory.

use std::ops::{Index, IndexMut};

use super::{Eviction, EvictionKind, OldLines, Replacement, Traffic};
use crate::base::NeighbourMap;
use crate::base::extension::Extensions;

/// Each line has a `State` of its cache's own.
pub(crate) struct Directory<State> {
    pub capacity: usize,
    pub policy: Box<dyn Eviction>,
    /// What long use has left in the slots that the run has not used.
    pub past: Option<OldLines>,
    slots: Vec<(u64, State)>,
    index: NeighbourMap<u32>,
    /// Slots whose lines have been removed.
    vacant: Vec<u32>,
}

/// Where a new line has gone.
pub(crate) struct Insertion<State> {
    pub slot: u32,
    /// The slots that were tried for it, and the line that it has displaced.
    pub tries: u32,
    pub victim: Option<(u64, State)>,
}

impl<State> Default for Directory<State> {
    fn default() -> Self {
        Self::new(0, EvictionKind::Clock, &Extensions::default())
    }
}

impl<State> Directory<State> {
    pub fn new(lines: u64, kind: EvictionKind, extensions: &Extensions) -> Self {
        let (capacity, policy) = (lines.min(u32::MAX.into()) as usize, kind.policy(extensions));
        Self {
            capacity,
            policy,
            past: None,
            slots: Vec::new(),
            index: NeighbourMap::default(),
            vacant: Vec::new(),
        }
    }

    /// With clock eviction, and as long use by `traffic` would leave it.
    pub fn clock(lines: u64, line_bytes: u64, traffic: &[Traffic]) -> Self {
        let past = OldLines::new(traffic, line_bytes, lines.min(u32::MAX.into()), Replacement::Clock);
        Self { past, ..Self::new(lines, EvictionKind::Clock, &Extensions::default()) }
    }

    /// The lines that the run has brought in.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn slot_of(&self, line: u64) -> Option<u32> {
        self.index.get(&line).copied()
    }

    pub fn line_in(&self, slot: u32) -> u64 {
        self.slots[slot as usize].0
    }

    pub fn state_of(&mut self, line: u64) -> Option<&mut State> {
        self.slot_of(line).map(|slot| &mut self[slot])
    }

    /// Whether a line that has no slot was there before the run, and if so whether it was dirty.
    pub fn old_line(&self, line: u64) -> Option<bool> {
        self.past.as_ref().filter(|past| past.holds(line, self.len())).map(|past| past.is_dirty(line))
    }

    /// The line of the past that gives up an unused slot to `line`, and whether it was dirty.
    pub fn old_victim(&self, line: u64) -> Option<(u64, bool)> {
        let past = self.past.as_ref()?;
        past.victim(line).map(|victim| (victim, past.is_dirty(victim)))
    }

    /// Gives a line a slot that has none, even if that is past the capacity.
    pub fn add(&mut self, line: u64, state: State) -> u32 {
        let slot = self.vacant.pop().unwrap_or(self.slots.len() as u32);
        match self.slots.get_mut(slot as usize) {
            Some(vacant) => *vacant = (line, state),
            None => self.slots.push((line, state)),
        }
        self.index.insert(line, slot);
        self.policy.filled(slot, line);
        slot
    }

    /// Gives a line a slot, and passes over the lines that `keeps` picks. If it picks all, the directory grows.
    pub fn insert(
        &mut self,
        line: u64,
        state: State,
        mut keeps: impl FnMut(u64, &State) -> bool,
    ) -> Insertion<State> {
        let (count, mut slot) = (self.slots.len(), 0);
        let most_tries = if self.len() < self.capacity { 0 } else { 4 * count };
        for tries in 1..=most_tries {
            // A policy from another crate may never name the one slot that can go.
            slot = if tries <= 2 * count { self.policy.candidate() } else { (slot + 1) % count as u32 };
            let Some((old, held)) = self.slots.get(slot as usize) else {
                panic!("the eviction policy named slot {slot} of {count}")
            };
            if !keeps(*old, held) {
                let victim = std::mem::replace(&mut self.slots[slot as usize], (line, state));
                self.index.remove(&victim.0);
                self.index.insert(line, slot);
                self.policy.filled(slot, line);
                return Insertion { slot, tries: tries as u32, victim: Some(victim) };
            }
        }
        Insertion { slot: self.add(line, state), tries: 0, victim: None }
    }

    /// Says whether the line had a slot.
    pub fn remove(&mut self, line: u64) -> bool {
        self.index.remove(&line).map(|slot| self.vacant.push(slot)).is_some()
    }
}

impl<State> Index<u32> for Directory<State> {
    type Output = State;
    fn index(&self, slot: u32) -> &State {
        &self.slots[slot as usize].1
    }
}

impl<State> IndexMut<u32> for Directory<State> {
    fn index_mut(&mut self, slot: u32) -> &mut State {
        &mut self.slots[slot as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full_of(lines: u64) -> Directory<()> {
        let mut directory = Directory::clock(lines, 4096, &[]);
        (0..lines).for_each(|line| assert!(directory.insert(line, (), |_, _| false).victim.is_none()));
        directory
    }

    #[test]
    fn a_victim_is_neither_kept_nor_recently_hit() {
        let mut directory = full_of(3);
        directory.policy.hit(1);
        let Insertion { slot, tries, victim } = directory.insert(7, (), |line, _| line == 0);
        assert_eq!((slot, tries, victim), (2, 2, Some((2, ()))));
        assert_eq!([2, 7].map(|line| directory.slot_of(line)), [None, Some(2)]);
    }

    #[test]
    fn it_grows_while_every_line_is_kept_and_uses_a_removed_lines_slot_again() {
        let mut directory = full_of(2);
        assert_eq!(directory.insert(5, (), |_, _| true).slot, 2);
        assert!(directory.remove(0) && directory.remove(1) && !directory.remove(1));
        assert_eq!((directory.insert(6, (), |_, _| false).slot, directory.len()), (1, 2));
    }
}
