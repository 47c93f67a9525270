//! The lines in one GPU's cache: their states, their reference counts, and the warps that wait for them.
//!
//! Any line can use any slot. A line that is asked for while it is being written back is read again at once,
//! without waiting for the write.

use gpuiosim_sim_core::{Gauge, Meter, Readings, Server, Time};
use rustc_hash::FxHashMap;

use super::eviction::{Eviction, EvictionKind};
use super::starved::Starved;
use super::tier::{Tier, TierParams};
use crate::base::extension::Extensions;
use crate::base::{OldLines, Replacement, Traffic, extension};

const HELD: Meter = Meter::slots("cache", "the lines of the cache that threads hold")
    .doubled_by(&["arch.cache", "workload.memory"]);
const COUNTER: Meter = Meter::server("cache_counter", "the counter that every probe of the cache adds to")
    .doubled_by(&["gpu.word_atomic_rate"]);

/// A warp, by its initiator and its number.
pub(crate) type Waiter = (u16, u32);

#[derive(Clone, Copy)]
struct Slot {
    line: u64,
    /// Bytes of its fill that are still to land and, once there are none, when it becomes valid.
    unfilled: u64,
    valid_at: Time,
    references: u32,
    is_dirty: bool,
}

/// What a probe finds. It holds a reference to the slot.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Found {
    /// The line has a slot, and is valid from this time if that is known yet. It cost the policy so many atomics.
    Present { valid_at: Option<Time>, atomics: u32 },
    /// The prober is to fill the slot, which it found after so many tries, and first to write back this line.
    /// With a tier, the victim may go to host memory, and the line may be there.
    Absent { tries: u32, dirty_victim: Option<u64>, demotes: bool, promotes: bool },
}

#[derive(Default)]
pub(crate) struct Counts {
    pub lookups: u64,
    pub hits: u64,
    /// Lookups that another lane's or warp's fill served.
    pub waits: u64,
    pub fills: u64,
    pub evictions: u64,
    pub dirtied: u64,
    pub written_back: u64,
}

pub(crate) struct LineCache {
    pub line_size: u64,
    capacity: usize,
    slots: Vec<Slot>,
    index: FxHashMap<u64, u32>,
    kind: EvictionKind,
    eviction: Box<dyn Eviction>,
    tier: Option<Tier>,
    past: Option<OldLines>,
    /// Slots with a reference.
    held: Gauge,
    /// Slots that have been dirtied, and how many are dirty now.
    dirtied: Vec<u32>,
    dirty: usize,
    waiting: FxHashMap<u32, Vec<Waiter>>,
    /// Warps that found every slot held.
    pub starved: Starved,
    /// The statistics counter that every probe adds to.
    pub counter: Server,
    pub counts: Counts,
}

impl LineCache {
    pub fn new(
        capacity: u64,
        line_size: u64,
        kind: EvictionKind,
        tier: Option<TierParams>,
        extensions: &Extensions,
    ) -> Self {
        let (slots, index, held, dirtied, dirty, waiting, starved, counter, counts) = Default::default();
        let (capacity, eviction) = ((capacity / line_size) as usize, kind.policy(extensions));
        Self {
            line_size,
            capacity,
            slots,
            index,
            kind,
            eviction,
            tier: tier.map(|tier| Tier::new(&tier, capacity as u64)),
            past: None,
            held,
            dirtied,
            dirty,
            waiting,
            starved,
            counter,
            counts,
        }
    }

    /// Has it start as long use by `traffic` would leave it, by calculation.
    pub fn start_after(&mut self, traffic: &[Traffic]) {
        let replacement = match self.kind {
            EvictionKind::Fifo => Replacement::Fifo,
            EvictionKind::Clock => Replacement::Clock,
            EvictionKind::Lru | EvictionKind::Extension(_) => Replacement::Lru,
        };
        let (line_size, reach) = (self.line_size, self.reach() as u64);
        self.past = OldLines::new(traffic, line_size, self.capacity as u64, replacement);
        self.tier
            .iter_mut()
            .for_each(|tier| tier.past = OldLines::new(traffic, line_size, reach, Replacement::Lru));
    }

    /// Gives an absent line a slot if it was there before the run.
    #[inline(never)]
    fn inherit(&mut self, line: u64, now: Time) -> Option<u32> {
        let is_dirty = self.past.as_ref().filter(|past| past.holds(line, self.slots.len()))?.is_dirty(line);
        let number = self.slots.len() as u32;
        self.slots.push(Slot { line, unfilled: 0, valid_at: now, references: 0, is_dirty });
        self.dirty += usize::from(is_dirty);
        self.dirtied.extend(is_dirty.then_some(number));
        self.index.insert(line, number);
        self.eviction.filled(number, line);
        Some(number)
    }

    /// Lets bytes pass through the cache before the run. Says whether as many lines have been evicted as it holds.
    pub fn warm(&mut self, offset: u64, bytes: u64, has_written: bool) -> bool {
        for line in offset / self.line_size..(offset + bytes).div_ceil(self.line_size) {
            let (slot, _) = self.probe(line, Time::ZERO).expect("nothing holds a line before the run");
            self.slots[slot as usize].unfilled = 0;
            self.release(slot, has_written, Time::ZERO);
        }
        self.counts.evictions >= self.reach() as u64
    }

    /// The lines that it and its tier hold.
    pub fn reach(&self) -> usize {
        self.capacity + self.tier.as_ref().map_or(0, Tier::capacity)
    }

    /// Takes a reference to a line's slot. None if the line has none and every slot is held.
    pub fn probe(&mut self, line: u64, now: Time) -> Option<(u32, Found)> {
        if let Some(number) = self.index.get(&line).copied().or_else(|| self.inherit(line, now)) {
            if let Some(tier) = &mut self.tier {
                tier.probe(line);
            }
            let Slot { unfilled, valid_at, .. } = self.hold(number, now);
            let found = Found::Present {
                valid_at: (unfilled == 0).then_some(valid_at),
                atomics: self.eviction.hit(number),
            };
            return Some((number, found));
        }
        if !self.has_free_slot() {
            return None;
        }
        let (promotes, mut demotes) = (
            self.tier.as_mut().is_some_and(|tier| tier.probe(line) || tier.inherits(line, self.slots.len())),
            false,
        );
        let fresh =
            Slot { line, unfilled: self.line_size, valid_at: Time::ZERO, references: 0, is_dirty: false };
        let (mut number, mut tries, mut dirty_victim) = (self.slots.len() as u32, 0, None);
        if self.slots.len() < self.capacity {
            self.slots.push(fresh);
            // The slots that the run has not used hold lines of the past.
            if let Some((past, victim)) = self.past.as_ref().and_then(|past| Some((past, past.victim(line)?)))
            {
                (tries, dirty_victim) = (1, Some(victim).filter(|&victim| past.is_dirty(victim)));
                demotes = self.tier.as_mut().is_some_and(Tier::evict_past);
                self.counts.evictions += 1;
                self.counts.written_back += u64::from(dirty_victim.is_some());
            }
        } else {
            while tries == 0 || self.keeps(number) {
                let is_patient = (tries as usize) < 2 * self.capacity;
                number =
                    if is_patient { self.eviction.candidate() } else { (number + 1) % self.capacity as u32 };
                assert!(
                    (number as usize) < self.capacity,
                    "the eviction policy named slot {number} of {}",
                    self.capacity
                );
                tries += 1;
            }
            dirty_victim = self.clean(number);
            demotes = self.tier.as_mut().is_some_and(|tier| tier.evict(self.slots[number as usize].line));
            self.index.remove(&std::mem::replace(&mut self.slots[number as usize], fresh).line);
            self.counts.evictions += 1;
        }
        self.index.insert(line, number);
        self.eviction.filled(number, line);
        self.hold(number, now);
        Some((number, Found::Absent { tries, dirty_victim, demotes, promotes }))
    }

    /// Whether the search for a victim passes over a slot.
    fn keeps(&mut self, number: u32) -> bool {
        let slot = &self.slots[number as usize];
        slot.references > 0 || self.tier.as_mut().is_some_and(|tier| tier.spares(slot.line))
    }

    pub fn has_free_slot(&self) -> bool {
        self.held.level() < self.capacity as u64
    }

    fn hold(&mut self, number: u32, now: Time) -> Slot {
        let slot = &mut self.slots[number as usize];
        self.held.raise(now, (slot.references == 0).into());
        slot.references += 1;
        *slot
    }

    pub fn release(&mut self, number: u32, has_written: bool, now: Time) {
        let slot = &mut self.slots[number as usize];
        if has_written && !std::mem::replace(&mut slot.is_dirty, true) {
            self.dirty += 1;
            self.counts.dirtied += 1;
            self.dirtied.push(number);
        }
        slot.references -= 1;
        self.held.lower(now, (slot.references == 0).into());
        if self.dirtied.len() > 2 * self.capacity {
            self.dirtied =
                (0..self.slots.len() as u32).filter(|&number| self.slots[number as usize].is_dirty).collect();
        }
    }

    /// The slot's line, if it has to be written back.
    fn clean(&mut self, number: u32) -> Option<u64> {
        let slot = &mut self.slots[number as usize];
        std::mem::take(&mut slot.is_dirty).then(|| {
            self.dirty -= 1;
            self.counts.written_back += 1;
            slot.line
        })
    }

    pub fn dirty_lines(&self) -> usize {
        self.dirty
    }

    /// Takes a reference to a dirty line's slot, so that a flush can write it back.
    pub fn take_dirty(&mut self, now: Time) -> Option<(u32, u64)> {
        loop {
            let number = self.dirtied.pop()?;
            if let Some(line) = self.clean(number) {
                self.hold(number, now);
                return Some((number, line));
            }
        }
    }

    pub fn wait_for(&mut self, number: u32, waiter: Waiter) {
        self.waiting.entry(number).or_default().push(waiter);
    }

    /// Bytes of a fill land at `time`. If they are its last, gives the time from which the line is valid, and who waits for it.
    pub fn land(&mut self, number: u32, bytes: u64, time: Time) -> Option<(Time, Vec<Waiter>)> {
        let slot = &mut self.slots[number as usize];
        (slot.unfilled, slot.valid_at) = (slot.unfilled - bytes, slot.valid_at.max(time));
        let valid_at = slot.valid_at;
        (slot.unfilled == 0).then(|| self.waiting.remove(&number))?.map(|waiters| (valid_at, waiters))
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        let Counts { lookups, hits, waits, fills, evictions, dirtied, written_back } = self.counts;
        let counts = [
            ("lookups", lookups),
            ("hits", hits),
            ("waits", waits),
            ("fills", fills),
            ("evictions", evictions),
            ("dirtied", dirtied),
            ("written_back", written_back),
        ];
        counts.into_iter().for_each(|(name, count)| readings.count(format!("cache.{name}"), count as f64));
        self.tier.iter().for_each(|tier| tier.read_meters(readings));
        if let Some(name) = self.kind.extension() {
            extension::report(name, self.eviction.counters(), readings);
        }
        readings.busy("arch", HELD, self.held.area(now) / self.capacity as f64);
        readings.busy("arch", COUNTER, self.counter.busy(now));
    }
}
