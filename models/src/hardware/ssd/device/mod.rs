//! A drive with real media: the path of a command through firmware, the L2P table, the write buffer and the dies.
//!
//! The cores parse a command and translate it. If the L2P table is only cached, the missing pages are read from
//! flash. `read` and `write` have the rest of each path. Housekeeping is not modelled.

mod buffer;
mod read;
mod read_ahead;
mod thermal;
mod write;

use std::collections::VecDeque;
use std::ops::Range;

use gpuiosim_sim_core::{Duration, RandomStream, Readings, Time, prefetch};

use super::counters::DeviceCounters;
use super::firmware::Firmware;
use super::ftl::{FlashOp, Ftl, L2P_ENTRY_BYTES, L2pCache, L2pLookup};
use super::geometry::Geometry;
use super::nand::{Finished, Nand, NandEvent, ReadFor};
use super::params::Media;
use super::{DriveCommand, DriveEvent, HostInterface, SsdParams, WrittenRange};
use crate::base::{Op, Stage};
use buffer::WriteBuffer;
use read_ahead::ReadAhead;
use thermal::Thermal;
pub(crate) use thermal::ThermalParams;

/// The least that the DRAM moves.
const DRAM_LINE: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum DeviceEvent {
    /// The cores are done with a command.
    Translated { command: u32 },
    /// Part of a read that needed no die is out of the DRAM.
    Copied { command: u32, bytes: u32 },
    /// A write's data is in the DRAM.
    Buffered { command: u32 },
    /// The cores and the DRAM are done with a full program.
    Prepared { program: u32 },
    /// The drive may have been idle for long enough to fold its SLC cache.
    IdleCheck,
    /// The limit on a hot drive lets another command in.
    Cooled,
}

#[derive(Clone, Copy, Debug)]
struct ActiveCommand {
    command: DriveCommand,
    /// L2P pages, and then bytes of a read, that are still to come.
    awaited: u32,
    /// The cores have done the flash interface's work for its first NAND read.
    prepaid: bool,
}

pub(super) struct Device {
    geometry: Geometry,
    power_loss_protection: bool,
    fold_after: Duration,
    write_latency: Duration,
    pub firmware: Firmware,
    /// `None` for media that are written in place.
    ftl: Option<Ftl>,
    l2p_cache: Option<L2pCache>,
    nand: Nand,
    buffer: WriteBuffer,
    /// Whether long use leaves the buffer full, as writers that take all they can get do.
    is_pressed: bool,
    read_ahead: Option<ReadAhead>,
    thermal: Option<Box<Thermal>>,
    /// By command.
    active: Vec<ActiveCommand>,
    /// Writes that wait for room in the buffer.
    blocked: VecDeque<u32>,
    work: Vec<FlashOp>,
    journal: u64,
    /// Bytes of the journal, and of dirty pages that the L2P cache has evicted.
    metadata: u64,
    last_command: Time,
    idle_check_due: bool,
    counters: DeviceCounters,
}

impl Device {
    pub fn new(params: &SsdParams, writes: &[WrittenRange], random: RandomStream) -> Self {
        let geometry = Geometry::new(params);
        let mapped = params.medium == Media::Nand;
        let l2p_cache = params.ftl.map_cache.filter(|_| mapped);
        Self {
            geometry,
            power_loss_protection: params.power_loss_protection,
            write_latency: params.write_latency,
            fold_after: params.ftl.fold_after,
            firmware: Firmware::new(&params.firmware),
            ftl: mapped.then(|| Ftl::new(params, geometry, writes)),
            l2p_cache: l2p_cache.and_then(|bytes| L2pCache::new(bytes.0, &geometry)),
            nand: Nand::new(params, random),
            buffer: WriteBuffer::new(
                params.buffer.0 / geometry.unit_bytes,
                geometry.by.row_units,
                params.ring_buffer,
            ),
            is_pressed: writes.iter().any(|range| !range.is_paced),
            read_ahead: ReadAhead::new(params.read_ahead.0, &geometry),
            thermal: params.thermal.map(|thermal| Box::new(Thermal::new(thermal))),
            active: Vec::new(),
            blocked: VecDeque::new(),
            work: Vec::new(),
            journal: if mapped { params.ftl.journal.0 } else { 0 },
            metadata: 0,
            last_command: Time::ZERO,
            idle_check_due: false,
            counters: DeviceCounters::default(),
        }
    }

    pub fn start(&mut self, to: &mut impl HostInterface) {
        if self.is_pressed && self.ftl.as_ref().is_some_and(Ftl::is_aged) {
            self.fill_buffer(to);
        }
        self.fold_if_idle(to);
    }

    #[inline(always)]
    pub fn submit(&mut self, command: DriveCommand, to: &mut impl HostInterface) {
        let Some(thermal) = &mut self.thermal else { return self.translate_command(command, to) };
        thermal.waiting.push_back(command);
        if thermal.waiting.len() == 1 {
            self.release(to);
        }
    }

    /// Lets in the commands that the drive's temperature allows.
    #[inline(never)]
    fn release(&mut self, to: &mut impl HostInterface) {
        let programmed = [self.counters.programmed_bytes, self.counters.host_programmed_bytes];
        while let Some(command) = self.thermal.as_mut().and_then(|own| own.release(to.now(), programmed)) {
            to.stage(command.id, Stage::Firmware, to.now());
            self.translate_command(command, to);
        }
        if let Some(thermal) = self.thermal.as_ref().filter(|thermal| !thermal.waiting.is_empty()) {
            to.schedule(thermal.gate.free_at(), DriveEvent::Device(DeviceEvent::Cooled));
        }
    }

    #[inline(always)]
    fn translate_command(&mut self, command: DriveCommand, to: &mut impl HostInterface) {
        // A core that finds data goes straight on to issue the read, and does not queue a second time.
        let units = self.units(&command);
        let prepaid = command.op == Op::Read && self.locate(units.start).is_some();
        while self.active.len() <= command.id as usize {
            self.active.push(ActiveCommand { command, awaited: 0, prepaid });
        }
        self.active[command.id as usize] = ActiveCommand { command, awaited: 0, prepaid };
        self.last_command = to.now();

        let (units, costs) = (units.end - units.start, &self.firmware.costs);
        let by_op = match command.op {
            Op::Read if prepaid => costs.flash_interface.0,
            Op::Write => costs.write.0 + costs.write_unit.0 * units,
            _ => 0,
        };
        let cycles = costs.host_interface.0 + costs.translation.0 * units + by_op + command.extra_cycles.0;
        let booking =
            self.firmware.book(to.now(), cycles, (units * L2P_ENTRY_BYTES).next_multiple_of(DRAM_LINE));
        to.stage(command.id, Stage::Firmware, booking.computed);
        if booking.ready > booking.computed {
            to.stage(command.id, Stage::Buffer, booking.ready);
        }
        to.schedule(booking.ready, DriveEvent::Device(DeviceEvent::Translated { command: command.id }));
    }

    pub fn handle(&mut self, event: DeviceEvent, to: &mut impl HostInterface) {
        match event {
            DeviceEvent::Translated { command } => {
                self.load_l2p_pages(command, to);
                if self.active[command as usize].awaited == 0 {
                    self.execute(command, to);
                }
            }
            DeviceEvent::Copied { command, bytes } => self.send_copied(command, bytes, to),
            DeviceEvent::Buffered { command } => self.place_write(command, to),
            DeviceEvent::Prepared { program } => self.supply(program, to),
            DeviceEvent::Cooled => self.release(to),
            DeviceEvent::IdleCheck => {
                self.idle_check_due = false;
                self.fold_if_idle(to);
            }
        }
    }

    #[inline]
    pub fn handle_nand(&mut self, event: NandEvent, to: &mut impl HostInterface) {
        if let Some(command) = self.nand.read_done_for(event) {
            prefetch(&self.active[command as usize]);
            to.expect_data(command);
        }
        match self.nand.handle(event, to) {
            None => {}
            Some(Finished::Program(program)) => self.programmed(program, to),
            Some(Finished::Read(read)) => match read.read_for {
                ReadFor::Host { command, bytes } => self.send_from_nand(command, bytes, &read, to),
                ReadFor::Ahead { row } => self.arrived_ahead(row, to),
                ReadFor::Program { program } => self.supply(program, to),
                ReadFor::L2p { command } => {
                    let active = &mut self.active[command as usize];
                    active.awaited -= 1;
                    if active.awaited == 0 {
                        to.stage(command, Stage::Firmware, to.now());
                        self.execute(command, to);
                    }
                }
            },
        }
    }

    /// The units that a command touches.
    #[inline]
    fn units(&self, command: &DriveCommand) -> Range<u64> {
        if command.bytes == 0 {
            return 0..0;
        }
        let unit = self.geometry.by.unit_bytes;
        command.offset / unit..(command.offset + u64::from(command.bytes) - 1) / unit + 1
    }

    #[inline]
    fn locate(&self, unit: u64) -> Option<u64> {
        self.ftl.as_ref().map_or(Some(unit), |ftl| ftl.locate(unit))
    }

    /// Reads the L2P pages that a command needs and the cache lacks.
    #[inline]
    fn load_l2p_pages(&mut self, id: u32, to: &mut impl HostInterface) {
        let Some(cache) = &self.l2p_cache else { return };
        let command = self.active[id as usize].command;
        let units = self.units(&command);
        if units.is_empty() {
            return;
        }
        for page in cache.page_of(units.start)..=cache.page_of(units.end - 1) {
            let lookup = self.l2p_cache.as_mut().map(|cache| cache.touch(page, command.op != Op::Read));
            let Some(L2pLookup::Miss { evicted_dirty }) = lookup else { continue };
            self.counters.l2p_misses += 1;
            self.active[id as usize].awaited += 1;
            // The L2P table has blocks of its own on every die, striped as data is.
            self.read_media(page, self.geometry.unit_bytes, ReadFor::L2p { command: id }, to);
            if evicted_dirty {
                self.write_metadata(self.geometry.unit_bytes, to);
            }
        }
    }

    #[inline(always)]
    fn execute(&mut self, id: u32, to: &mut impl HostInterface) {
        let command = self.active[id as usize].command;
        match command.op {
            Op::Read => self.read(&command, to),
            Op::Write => self.admit(id, to),
            Op::Trim => self.trim(&command, to),
            Op::Flush => self.flush(id, to),
        }
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        self.firmware.read_meters(name, now, readings);
        self.nand.read_meters(name, now, readings);
        self.counters.report(readings);
        self.thermal.iter().for_each(|thermal| thermal.read_meters(name, now, readings));
        let (held, taken) = (self.buffer.used() * self.geometry.unit_bytes, self.counters.programmed_bytes);
        readings.reservoir("the drives' write buffers", held as f64, taken as f64);
        if let Some(ftl) = &self.ftl {
            ftl.report(readings);
        }
    }

    pub fn waiting(&self) -> Option<String> {
        let (writes, flushes) = (self.blocked.len(), self.buffer.flushes_waiting());
        (writes + flushes > 0)
            .then(|| format!("{writes} writes and {flushes} flushes wait for the write buffer"))
    }
}
