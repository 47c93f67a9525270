//! The write buffer: programs that are filling, waiting or under way, and the flushes that wait for them.
//!
//! A unit holds its room until its program ends, and in a ring until all earlier ones have too.
//! Overwriting a whole unit that is still here takes new room.

use std::collections::VecDeque;

use gpuiosim_sim_core::Slab;
use rustc_hash::FxHashMap;
use strength_reduce::StrengthReducedU64 as Divisor;

use crate::hardware::ssd::ftl::WritePoint;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BufferedProgram {
    /// The address of its first unit.
    pub address: u64,
    pub units: u64,
    pub host_bytes: u64,
    pub erase_first: bool,
    /// Reads that it waits for, and one more until it is sealed and prepared.
    pub awaited: u32,
    /// Its position in the order of sealing.
    sealed: Option<u64>,
}

struct Flush {
    command: u32,
    /// It waits for the programs sealed before this position in the order.
    before: u64,
    /// Those of them that have not ended.
    left: u64,
}

pub(super) struct WriteBuffer {
    pub programs: Slab<BufferedProgram>,
    capacity: u64,
    /// Units in programs, and those promised to writes whose data is on its way.
    used: u64,
    row_units: Divisor,
    /// The program that holds each row of physical addresses.
    rows: FxHashMap<u64, u32>,
    open: Vec<Option<u32>>,
    sealed: u64,
    finished: u64,
    flushes: Vec<Flush>,
    /// In a ring, each sealed program that still holds room, with its units once it has ended.
    ring: Option<VecDeque<Option<u64>>>,
}

impl WriteBuffer {
    pub fn new(capacity: u64, row_units: Divisor, is_ring: bool) -> Self {
        Self {
            programs: Slab::default(),
            capacity,
            used: 0,
            row_units,
            rows: FxHashMap::default(),
            open: Vec::new(),
            sealed: 0,
            finished: 0,
            flushes: Vec::new(),
            ring: is_ring.then(VecDeque::new),
        }
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// A write is let in while there is any room, so one larger than the buffer still gets its turn.
    pub fn has_room(&self) -> bool {
        self.used < self.capacity
    }

    /// Whether work that can wait may take more: half is left to the host, unless nothing is being programmed.
    pub fn has_room_to_spare(&self) -> bool {
        self.used < self.capacity / 2 || self.sealed == self.finished
    }

    pub fn promise(&mut self, units: u64) {
        self.used += units;
    }

    pub fn redeem(&mut self, units: u64) {
        self.used -= units;
    }

    /// The program that holds an address's data.
    #[inline]
    pub fn holder(&self, address: u64) -> Option<u32> {
        if self.rows.is_empty() { None } else { self.rows.get(&(address / self.row_units)).copied() }
    }

    pub fn is_open(&self, program: u32) -> bool {
        self.programs[program].sealed.is_none()
    }

    /// A program that is written whole, outside the log.
    pub fn add_program(&mut self, address: u64, units: u64) -> u32 {
        self.used += units;
        self.programs.insert(BufferedProgram { address, units, awaited: 1, ..BufferedProgram::default() })
    }

    /// The program that is filling at a write point.
    pub fn open_program(&mut self, point: WritePoint) -> u32 {
        self.open.resize(self.open.len().max(point.index() + 1), None);
        let program = self.open[point.index()].unwrap_or_else(|| self.add_program(0, 0));
        *self.open[point.index()].insert(program)
    }

    pub fn store(&mut self, point: WritePoint, address: u64) -> u32 {
        let id = self.open_program(point);
        let program = &mut self.programs[id];
        if program.units == 0 {
            program.address = address;
        }
        if program.units % self.row_units == 0 {
            self.rows.insert(address / self.row_units, id);
        }
        program.units += 1;
        self.used += 1;
        id
    }

    pub fn close(&mut self, point: WritePoint) -> u32 {
        self.open[point.index()].take().expect("a full program is open")
    }

    pub fn seal(&mut self, program: u32) {
        self.programs[program].sealed = Some(self.sealed);
        self.sealed += 1;
        self.ring.iter_mut().for_each(|ring| ring.push_back(None));
    }

    /// Frees a program's room, and calls `flushed` for each flush that waited for it last.
    pub fn finish(&mut self, id: u32, mut flushed: impl FnMut(u32)) {
        let program = self.programs[id];
        self.programs.remove(id);
        match self.ring.as_mut().zip(program.sealed) {
            None => self.used -= program.units,
            Some((ring, order)) => {
                let position = ring.len() - (self.sealed - order) as usize;
                ring[position] = Some(program.units);
                while let Some(&Some(units)) = ring.front() {
                    self.used -= units;
                    ring.pop_front();
                }
            }
        }
        self.finished += 1;
        let first_row = program.address / self.row_units;
        for row in first_row..first_row + program.units / self.row_units {
            // On a tiny drive the log may have come round to this row again.
            if self.rows.get(&row) == Some(&id) {
                self.rows.remove(&row);
            }
        }
        self.flushes.retain_mut(|flush| {
            flush.left -= u64::from(program.sealed < Some(flush.before));
            if flush.left == 0 {
                flushed(flush.command);
            }
            flush.left > 0
        });
    }

    /// Has a flush wait for every sealed program. Gives false if there is none.
    pub fn hold_flush(&mut self, command: u32) -> bool {
        let left = self.sealed - self.finished;
        if left > 0 {
            self.flushes.push(Flush { command, before: self.sealed, left });
        }
        left > 0
    }

    pub fn flushes_waiting(&self) -> usize {
        self.flushes.len()
    }
}
