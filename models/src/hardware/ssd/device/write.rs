//! The paths of writes, trims and flushes, and of the programs that they cause.
//!
//! A write waits for room in the buffer, fetches its data, and completes. GC's moves take room in the same
//! buffer, which is how they slow the host. A program goes to its die once it is full and its reads have arrived.

use super::{Device, DeviceEvent};
use crate::base::Stage;
use crate::hardware::ssd::ftl::{DataOrigin, FlashOp, Ftl};
use crate::hardware::ssd::nand::ReadFor;
use crate::hardware::ssd::{DriveCommand, DriveEvent, HostInterface};

/// What the host wrote of one unit.
#[derive(Clone, Copy, Default)]
struct HostPart {
    bytes: u64,
    /// Where the rest of the unit must be read from.
    rest: Option<u64>,
}

impl Device {
    #[inline(never)]
    pub(super) fn admit(&mut self, command: u32, to: &mut impl HostInterface) {
        self.blocked.push_back(command);
        self.admit_blocked(to);
        self.counters.buffer_waits += u64::from(!self.blocked.is_empty());
    }

    fn admit_blocked(&mut self, to: &mut impl HostInterface) {
        while self.buffer.has_room() {
            let Some(id) = self.blocked.pop_front() else { return };
            let command = self.active[id as usize].command;
            let units = self.units(&command);
            self.buffer.promise(units.end - units.start);
            to.stage(id, Stage::Buffer, to.now());
            to.fetch(id, command.bytes);
        }
    }

    pub fn fetched(&mut self, command: u32, bytes: u32, to: &mut impl HostInterface) {
        let buffered = self.firmware.book(to.now(), 0, bytes.into()).ready + self.write_latency;
        to.stage(command, Stage::Transfer, to.now());
        to.stage(command, Stage::Buffer, buffered);
        to.schedule(buffered, DriveEvent::Device(DeviceEvent::Buffered { command }));
    }

    #[inline(never)]
    pub(super) fn place_write(&mut self, id: u32, to: &mut impl HostInterface) {
        let command = self.active[id as usize].command;
        let units = self.units(&command);
        self.buffer.redeem(units.end - units.start);
        self.counters.written_bytes += u64::from(command.bytes);

        // Flash is written a unit at a time, and media that are written in place a program at a time.
        let step = if self.ftl.is_some() { 1 } else { self.geometry.program_units };
        let step_bytes = step * self.geometry.unit_bytes;
        let end = command.offset + u64::from(command.bytes);
        for index in units.start / step..units.end.div_ceil(step) {
            let bytes = end.min((index + 1) * step_bytes) - command.offset.max(index * step_bytes);
            if self.ftl.is_some() {
                self.write_unit(index, bytes, to);
            } else {
                self.write_in_place(index * step, bytes, to);
            }
        }
        self.write_metadata(self.journal, to);
        to.complete(id);
        self.admit_blocked(to);
    }

    fn write_unit(&mut self, unit: u64, bytes: u64, to: &mut impl HostInterface) {
        let mut part = HostPart { bytes, rest: None };
        if bytes < self.geometry.unit_bytes {
            let old = self.ftl.as_ref().and_then(|ftl| ftl.locate(unit));
            match old.and_then(|address| self.buffer.holder(address)) {
                Some(program) if self.buffer.is_open(program) => {
                    self.buffer.programs[program].host_bytes += bytes;
                    return;
                }
                Some(_) => {}
                None => part.rest = old,
            }
        }
        self.translate(part, to, |ftl, work| ftl.write(unit, work));
    }

    fn write_in_place(&mut self, address: u64, bytes: u64, to: &mut impl HostInterface) {
        let units = self.geometry.program_units;
        let program = self.buffer.add_program(address, units);
        self.buffer.programs[program].host_bytes = bytes;
        if bytes < units * self.geometry.unit_bytes {
            self.counters.read_modify_writes += 1;
            // The die reads the old data and merges it in its latches, so little crosses the channel.
            self.read_for_program(program, address, self.geometry.by.codeword.get(), to);
        }
        self.seal(program, to);
    }

    /// Asks something of the FTL, and sets going the work that it lists.
    fn translate(
        &mut self,
        host: HostPart,
        to: &mut impl HostInterface,
        ask: impl FnOnce(&mut Ftl, &mut Vec<FlashOp>),
    ) {
        let Some(ftl) = &mut self.ftl else { return };
        let mut work = std::mem::take(&mut self.work);
        ask(ftl, &mut work);
        for item in work.drain(..) {
            match item {
                FlashOp::GcRead { point, from, units } => {
                    if self.buffer.holder(from).is_none() {
                        let program = self.buffer.open_program(point);
                        self.read_for_program(program, from, u64::from(units) * self.geometry.unit_bytes, to);
                    }
                }
                FlashOp::Store { point, at, origin } => {
                    let program = self.buffer.store(point, at);
                    if origin == DataOrigin::Host {
                        self.buffer.programs[program].host_bytes += host.bytes;
                        if let Some(rest) = host.rest {
                            self.counters.read_modify_writes += 1;
                            self.read_for_program(program, rest, self.geometry.unit_bytes, to);
                        }
                    }
                }
                FlashOp::Seal { point, erase_first } => {
                    let program = self.buffer.close(point);
                    self.buffer.programs[program].erase_first = erase_first;
                    self.seal(program, to);
                }
            }
        }
        self.work = work;
    }

    fn read_for_program(&mut self, program: u32, from: u64, bytes: u64, to: &mut impl HostInterface) {
        self.buffer.programs[program].awaited += 1;
        self.read_media(from, bytes, ReadFor::Program { program }, to);
    }

    fn seal(&mut self, id: u32, to: &mut impl HostInterface) {
        self.buffer.seal(id);
        let program = &self.buffer.programs[id];
        let bytes = program.units * self.geometry.unit_bytes;
        self.counters.programmed_bytes += bytes;
        self.counters.host_programmed_bytes += program.host_bytes;
        if self.geometry.die_location(program.address).page_type.is_none() {
            self.counters.slc_programmed_bytes += bytes;
        }
        let prepared = self.firmware.book(to.now(), self.firmware.costs.flash_interface.0, bytes).ready;
        to.schedule(prepared, DriveEvent::Device(DeviceEvent::Prepared { program: id }));
    }

    /// One of the things that a program waits for has come.
    #[inline(never)]
    pub(super) fn supply(&mut self, id: u32, to: &mut impl HostInterface) {
        let program = &mut self.buffer.programs[id];
        program.awaited -= 1;
        if program.awaited == 0 {
            self.nand.program(self.geometry.die_location(program.address), id, program.erase_first, to);
        }
    }

    #[inline(never)]
    pub(super) fn programmed(&mut self, program: u32, to: &mut impl HostInterface) {
        self.buffer.finish(program, |flush| {
            to.stage(flush, Stage::Media, to.now());
            to.complete(flush);
        });
        self.admit_blocked(to);
        self.fold_if_idle(to);
    }

    /// The journal and dirty L2P pages are programmed together, to each die in turn. Their blocks have no GC.
    pub(super) fn write_metadata(&mut self, bytes: u64, to: &mut impl HostInterface) {
        let units = self.geometry.program_units;
        let program_bytes = units * self.geometry.unit_bytes;
        self.metadata += bytes;
        if self.metadata % program_bytes < bytes {
            let address = self.metadata / program_bytes * units % self.geometry.superblock_units;
            let program = self.buffer.add_program(address, units);
            self.seal(program, to);
        }
    }

    /// Only whole units lose their data.
    #[inline(never)]
    pub(super) fn trim(&mut self, command: &DriveCommand, to: &mut impl HostInterface) {
        if let Some(ftl) = &mut self.ftl {
            let (unit_bytes, end) = (self.geometry.unit_bytes, command.offset + u64::from(command.bytes));
            ftl.trim(command.offset.div_ceil(unit_bytes)..end / unit_bytes);
        }
        to.complete(command.id);
    }

    #[inline(never)]
    pub(super) fn flush(&mut self, command: u32, to: &mut impl HostInterface) {
        if !self.power_loss_protection {
            self.translate(HostPart::default(), to, Ftl::pad);
            if self.buffer.hold_flush(command) {
                return;
            }
        }
        to.complete(command);
    }

    pub(super) fn fold_if_idle(&mut self, to: &mut impl HostInterface) {
        let idle_from = self.last_command + self.fold_after;
        while !self.idle_check_due && self.ftl.as_ref().is_some_and(Ftl::can_fold) {
            if to.now() < idle_from {
                self.idle_check_due = true;
                to.schedule(idle_from, DriveEvent::Device(DeviceEvent::IdleCheck));
            } else if self.buffer.has_room_to_spare() {
                self.translate(HostPart::default(), to, Ftl::fold);
            } else {
                return;
            }
        }
    }

    /// Fills the buffer with programs from before the run, as sustained writing leaves it.
    ///
    /// They take time and room, and count towards nothing. The dies are staggered in the order that the log visits
    /// them, so that room comes free evenly from the start, and the last is the one before the log's first.
    pub(super) fn fill_buffer(&mut self, to: &mut impl HostInterface) {
        let (dies, units) = (self.geometry.dies, self.geometry.program_units);
        let programs = self.buffer.capacity() / units;
        for index in 0..programs {
            let address = (index + dies - programs % dies) % dies * units;
            let program = self.buffer.add_program(address, units);
            self.buffer.seal(program);
            if index < 2 * dies {
                let share = f64::min(1.0, (index + 1) as f64 / dies.min(programs) as f64);
                self.nand.preload_program(self.geometry.die_location(address).die, program, share, to);
            } else {
                self.supply(program, to);
            }
        }
    }
}
