//! The path of a read. Each unit comes from the read-ahead, the buffer, a die, or nowhere if it has no data.
//!
//! Neighbours in one row of a group of planes share a NAND read, and only the codewords asked for leave the die.

use std::ops::Range;

use super::read_ahead::{Presence, RowWaiter};
use super::{Device, DeviceEvent};
use crate::base::Stage;
use crate::hardware::ssd::nand::{NandRead, ReadFor};
use crate::hardware::ssd::{DriveCommand, DriveEvent, HostInterface};

/// Bytes of a request that one NAND read gives.
struct RowPart {
    address: u64,
    /// Its bytes, counted from the start of the unit at `address`.
    bytes: Range<u64>,
}

impl Device {
    #[inline(always)]
    pub(super) fn read(&mut self, command: &DriveCommand, to: &mut impl HostInterface) {
        let id = command.id;
        let range = command.offset..command.offset + u64::from(command.bytes);
        self.active[id as usize].awaited = command.bytes;
        self.counters.read_bytes += u64::from(command.bytes);

        if self.read_ahead.as_ref().is_some_and(|ahead| !ahead.is_empty()) {
            self.read_through_read_ahead(id, range.clone(), to);
        } else {
            self.read_for_host(id, range.clone(), to);
        }
        if let Some(rows) = self.read_ahead.as_mut().and_then(|ahead| ahead.follow(range)) {
            rows.for_each(|row| self.read_row_ahead(row, to));
        }
    }

    #[inline(always)]
    fn read_for_host(&mut self, command: u32, range: Range<u64>, to: &mut impl HostInterface) {
        let in_dram = self.read_range(range, |bytes| ReadFor::Host { command, bytes }, to).in_dram;
        if in_dram > 0 {
            self.copy_out(command, in_dram as u32, to);
        }
    }

    #[inline(never)]
    fn read_through_read_ahead(&mut self, id: u32, range: Range<u64>, to: &mut impl HostInterface) {
        let row_bytes = self.row_bytes();
        for row in range.start / row_bytes..range.end.div_ceil(row_bytes) {
            let part = range.start.max(row * row_bytes)..range.end.min((row + 1) * row_bytes);
            let bytes = (part.end - part.start) as u32;
            let presence = self.read_ahead.as_mut().and_then(|ahead| ahead.claim(row, id, bytes));
            self.counters.read_ahead_hits += u64::from(presence.is_some());
            match presence {
                Some(Presence::Here) => self.copy_out(id, bytes, to),
                Some(Presence::Coming) => {}
                None => self.read_for_host(id, part, to),
            }
        }
    }

    #[inline(never)]
    fn read_row_ahead(&mut self, row: u64, to: &mut impl HostInterface) {
        if self.read_ahead.as_ref().is_some_and(|ahead| ahead.has(row)) {
            return;
        }
        let range = row * self.row_bytes()..(row + 1) * self.row_bytes();
        // A row with a gap in it is left to the reads that want it, so that they are counted as unmapped.
        let units = row * self.geometry.row_units..(row + 1) * self.geometry.row_units;
        if units.end > self.geometry.logical_units
            || units.into_iter().any(|unit| self.locate(unit).is_none())
        {
            return;
        }
        let nand_reads = self.read_range(range, |_| ReadFor::Ahead { row }, to).nand_reads;
        if let Some(ahead) = &mut self.read_ahead {
            ahead.insert(row, nand_reads);
        }
    }

    #[inline(never)]
    pub(super) fn arrived_ahead(&mut self, row: u64, to: &mut impl HostInterface) {
        let waiters = self.read_ahead.as_mut().map(|ahead| ahead.arrived(row)).unwrap_or_default();
        for RowWaiter { command, bytes } in waiters {
            if self.active[command as usize].awaited == bytes {
                to.stage(command, Stage::Media, to.now());
            }
            self.copy_out(command, bytes, to);
        }
    }

    /// Sends the dies for the logical bytes in `range` that they hold.
    #[inline(always)]
    fn read_range(
        &mut self,
        range: Range<u64>,
        read_for: impl Fn(u32) -> ReadFor,
        to: &mut impl HostInterface,
    ) -> RangeSources {
        let unit_bytes = self.geometry.unit_bytes;
        let mut sources = RangeSources { in_dram: 0, nand_reads: 0 };
        let mut open: Option<RowPart> = None;
        let (mut unit, mut start, mut left) = (
            range.start / self.geometry.by.unit_bytes,
            range.start % self.geometry.by.unit_bytes,
            range.end - range.start,
        );
        while left > 0 {
            let bytes = left.min(unit_bytes - start);
            match self.locate(unit) {
                None => {
                    self.counters.unmapped_reads += 1;
                    sources.in_dram += bytes;
                }
                Some(address) if self.buffer.holder(address).is_some() => {
                    self.counters.buffer_hits += 1;
                    sources.in_dram += bytes;
                }
                Some(address) => match &mut open {
                    Some(part) if self.continues(part, address) => part.bytes.end += bytes,
                    _ => {
                        sources.nand_reads += 1;
                        if let Some(part) = open.replace(RowPart { address, bytes: start..start + bytes }) {
                            self.read_part(part, &read_for, to);
                        }
                    }
                },
            }
            (unit, start, left) = (unit + 1, 0, left - bytes);
        }
        if let Some(part) = open {
            self.read_part(part, &read_for, to);
        }
        sources
    }

    fn continues(&self, part: &RowPart, address: u64) -> bool {
        let unit_bytes = self.geometry.unit_bytes;
        address * unit_bytes == part.address * unit_bytes + part.bytes.end
            && address % self.geometry.by.group_units > 0
    }

    #[inline(always)]
    fn read_part(&mut self, part: RowPart, read_for: impl Fn(u32) -> ReadFor, to: &mut impl HostInterface) {
        let Range { start, end } = part.bytes;
        let lead = (part.address * self.geometry.unit_bytes + start) % self.geometry.by.codeword;
        self.read_media(part.address, lead + end - start, read_for((end - start) as u32), to);
    }

    /// Reads the codewords that hold `bytes` from the row of `address`.
    #[inline(always)]
    pub(super) fn read_media(
        &mut self,
        address: u64,
        bytes: u64,
        read_for: ReadFor,
        to: &mut impl HostInterface,
    ) {
        let costs = &self.firmware.costs;
        let issue = costs.flash_interface.0;
        let (cycles, dram_bytes) = match read_for {
            ReadFor::Host { command, bytes } => {
                let prepaid = std::mem::take(&mut self.active[command as usize].prepaid);
                (if prepaid { 0 } else { issue }, 2 * u64::from(bytes))
            }
            ReadFor::L2p { .. } | ReadFor::Ahead { .. } => (issue, bytes),
            ReadFor::Program { .. } => {
                (issue + costs.translation.0 * (bytes / self.geometry.by.unit_bytes), bytes)
            }
        };
        let booking = self.firmware.book(to.now(), cycles, dram_bytes);
        let codeword = self.geometry.by.codeword;
        let bytes = ((bytes + codeword.get() - 1) / codeword * codeword.get()) as u32;
        self.nand.read(self.geometry.die_location(address), read_for, bytes, booking, to);
    }

    fn row_bytes(&self) -> u64 {
        self.geometry.row_units * self.geometry.unit_bytes
    }

    #[inline(never)]
    fn copy_out(&mut self, command: u32, bytes: u32, to: &mut impl HostInterface) {
        let copied = self.firmware.book(to.now(), 0, bytes.into()).ready;
        to.schedule(copied, DriveEvent::Device(DeviceEvent::Copied { command, bytes }));
    }

    pub(super) fn send_copied(&mut self, command: u32, bytes: u32, to: &mut impl HostInterface) {
        if self.is_last_part(command, bytes) {
            to.stage(command, Stage::Buffer, to.now());
        }
        to.send(command, bytes);
    }

    #[inline(always)]
    pub(super) fn send_from_nand(
        &mut self,
        command: u32,
        bytes: u32,
        read: &NandRead,
        to: &mut impl HostInterface,
    ) {
        if self.is_last_part(command, bytes) {
            to.stage(command, Stage::Firmware, read.booking.computed);
            to.stage(command, Stage::Buffer, read.booking.ready);
            to.stage(command, Stage::Media, read.read_done);
            to.stage(command, Stage::Channel, to.now());
        }
        to.send(command, bytes);
    }

    #[inline]
    fn is_last_part(&mut self, command: u32, bytes: u32) -> bool {
        let active = &mut self.active[command as usize];
        active.awaited -= bytes;
        active.awaited == 0
    }
}

/// How a range was served.
struct RangeSources {
    in_dram: u64,
    nand_reads: u32,
}
