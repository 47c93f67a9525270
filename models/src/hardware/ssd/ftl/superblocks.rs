//! Every superblock's use, and the points at which the log is written.
//!
//! A write point takes the least worn of the free superblocks, which is dynamic wear levelling.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::initial::InitialLayout;
use super::policy::Superblock;
use super::{DataOrigin, FlashOp};
use crate::hardware::ssd::geometry::Geometry;

/// Where data is appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::hardware::ssd) enum WritePoint {
    /// One of the streams of the host's writes.
    Host(u8),
    /// GC's moves, if they are kept apart.
    Moves,
    /// The SLC cache.
    Cache,
}

impl WritePoint {
    pub fn index(self) -> usize {
        match self {
            Self::Cache => 0,
            Self::Moves => 1,
            Self::Host(stream) => 2 + usize::from(stream),
        }
    }
}

#[derive(Clone, Debug, Default)]
struct SuperblockState {
    valid: u32,
    erases: u32,
    /// The host's count of written units when it was filled, while it is full.
    filled_at: Option<f64>,
    /// It has held data, so it must be erased before it takes more.
    used: bool,
    /// The unit written to each slot. It is empty while the superblock holds its initial data.
    units: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
struct WriteCursor {
    superblock: u32,
    /// Slots left in the superblock, and in its open program.
    left: u64,
    left_in_program: u64,
    sealed: u64,
}

pub(super) struct Superblocks {
    geometry: Geometry,
    all: Vec<SuperblockState>,
    /// By their count of erases, with the one that they still need.
    free: BinaryHeap<Reverse<(u32, u32)>>,
    cache_free: VecDeque<u32>,
    cache_full: VecDeque<u32>,
    cursors: Vec<WriteCursor>,
    host_writes: u64,
}

impl Superblocks {
    pub fn new(geometry: Geometry, layout: &InitialLayout, streams: u8) -> Self {
        let (main, cache) = (geometry.superblocks as u32, geometry.slc_superblocks as u32);
        let mut all = vec![SuperblockState::default(); (main + cache) as usize];
        let mut free = BinaryHeap::new();
        for index in 0..main {
            match layout.contents(index) {
                Some((valid, age)) => {
                    all[index as usize] = SuperblockState {
                        valid,
                        filled_at: Some(-age),
                        used: true,
                        ..SuperblockState::default()
                    };
                }
                None => free.push(Reverse((0, index))),
            }
        }
        let (mut cache_free, mut cache_full) = ((main..main + cache).collect(), VecDeque::new());
        if let InitialLayout::Aged(_) = layout {
            // Sustained writing has used the cache up, and has since overwritten what it holds.
            std::mem::swap(&mut cache_free, &mut cache_full);
        }
        Self {
            geometry,
            all,
            free,
            cache_free,
            cache_full,
            cursors: vec![WriteCursor::default(); WritePoint::Host(streams).index()],
            host_writes: 0,
        }
    }

    /// Counts a unit from the host. Ages are measured in these.
    pub fn tick(&mut self) {
        self.host_writes += 1;
    }

    /// Slots that can be written without GC, outside the cache.
    pub fn room(&self) -> u64 {
        let open = self.cursors[WritePoint::Moves.index()..].iter().map(|cursor| cursor.left).sum::<u64>();
        self.free.len() as u64 * self.geometry.superblock_units + open
    }

    pub fn cache_has_room(&self) -> bool {
        self.cursors[WritePoint::Cache.index()].left > 0 || !self.cache_free.is_empty()
    }

    pub fn has_full_cache_superblock(&self) -> bool {
        !self.cache_full.is_empty()
    }

    pub fn take_oldest_in_cache(&mut self) -> Option<u32> {
        self.cache_full.pop_front()
    }

    pub fn has_open_program(&self, point: WritePoint) -> bool {
        self.cursors[point.index()].left_in_program > 0
    }

    /// Programs that have been filled at a point.
    pub fn sealed(&self, point: WritePoint) -> u64 {
        self.cursors[point.index()].sealed
    }

    pub fn address(&self, superblock: u32, slot: u64) -> u64 {
        u64::from(superblock) * self.geometry.superblock_units + slot
    }

    pub fn valid(&self, superblock: u32) -> u64 {
        self.all[superblock as usize].valid.into()
    }

    /// The unit that this run wrote to a slot of a full superblock.
    pub fn written_unit(&self, superblock: u32, slot: u64) -> Option<u64> {
        self.all[superblock as usize].units.get(slot as usize).copied()
    }

    /// Takes the next slot at a point, and gives its address.
    pub fn append(
        &mut self,
        point: WritePoint,
        unit: u64,
        origin: DataOrigin,
        work: &mut Vec<FlashOp>,
    ) -> u64 {
        let geometry = &self.geometry;
        let (slots, program) = match point {
            WritePoint::Cache => (geometry.superblock_units / geometry.bits, geometry.row_units),
            WritePoint::Host(_) | WritePoint::Moves => (geometry.superblock_units, geometry.program_units),
        };
        let cursor = &mut self.cursors[point.index()];
        if cursor.left == 0 {
            let next = match point {
                WritePoint::Cache => self.cache_free.pop_front(),
                WritePoint::Host(_) | WritePoint::Moves => self.free.pop().map(|Reverse((_, index))| index),
            };
            cursor.superblock = next.expect("GC is paced so that a superblock is free");
            cursor.left = slots;
            let opened = &mut self.all[cursor.superblock as usize];
            opened.erases += u32::from(opened.used);
        }
        if cursor.left_in_program == 0 {
            cursor.left_in_program = program;
        }
        let superblock = &mut self.all[cursor.superblock as usize];
        let slot = slots - cursor.left;
        let at = u64::from(cursor.superblock) * geometry.superblock_units + slot;
        superblock.units.push(unit);
        superblock.valid += u32::from(origin != DataOrigin::Padding);
        work.push(FlashOp::Store { point, at, origin });

        cursor.left -= 1;
        cursor.left_in_program -= 1;
        if cursor.left_in_program == 0 {
            cursor.sealed += 1;
            work.push(FlashOp::Seal {
                point,
                erase_first: superblock.used && slot < program * geometry.dies,
            });
        }
        if cursor.left == 0 {
            match point {
                WritePoint::Cache => self.cache_full.push_back(cursor.superblock),
                WritePoint::Host(_) | WritePoint::Moves => {
                    superblock.filled_at = Some(self.host_writes as f64)
                }
            }
        }
        at
    }

    pub fn invalidate(&mut self, address: u64) {
        self.all[(address / self.geometry.by.superblock_units) as usize].valid -= 1;
    }

    pub fn add_valid(&mut self, superblock: u32, units: i32) {
        let valid = &mut self.all[superblock as usize].valid;
        *valid = valid.checked_add_signed(units).expect("a superblock loses only units that it has");
    }

    /// Counts no unit as valid in the superblocks that this run has not written.
    pub fn invalidate_initial_data(&mut self) {
        self.all
            .iter_mut()
            .filter(|superblock| superblock.units.is_empty())
            .for_each(|superblock| superblock.valid = 0);
    }

    /// The superblocks that GC can choose.
    pub fn candidates(&self) -> impl Iterator<Item = (u32, Superblock)> {
        (0..).zip(&self.all).filter_map(|(index, superblock)| {
            let valid = f64::from(superblock.valid) / self.geometry.superblock_units as f64;
            Some((
                index,
                Superblock {
                    valid,
                    age: self.host_writes as f64 - superblock.filled_at?,
                    erases: superblock.erases,
                },
            ))
        })
    }

    pub fn erases(&self, superblock: u32) -> u32 {
        self.all[superblock as usize].erases
    }

    /// The erases of the most worn superblock outside the cache.
    pub fn most_erases(&self) -> u32 {
        (0..self.geometry.superblocks as u32).map(|index| self.erases(index)).max().unwrap_or(0)
    }

    /// Frees a superblock that has no valid data.
    pub fn release(&mut self, index: u32) {
        let superblock = &mut self.all[index as usize];
        *superblock = SuperblockState { erases: superblock.erases, used: true, ..SuperblockState::default() };
        if u64::from(index) < self.geometry.superblocks {
            self.free.push(Reverse((superblock.erases + 1, index)));
        } else {
            self.cache_free.push_back(index);
        }
    }
}
