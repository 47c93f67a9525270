//! An array's parity, computed where it is to be stored, after ScalaAFA (Yi et al., USENIX ATC 2024).
//!
//! The host writes each chunk twice: to its own drive, and to the one that holds its row's parity. Stripes are
//! formed as a log from whichever chunks come, so nothing old is read. This drive folds each copy into the parity
//! in its buffer, and stores one unit for each stripe's worth. Cleaning of stripes with stale chunks, and the
//! array's own map, are left out.

use gpuiosim_sim_core::{Cycles, Readings};

use super::{InnerPurpose, Inside, PendingFetch};
use crate::base::Op;
use crate::hardware::ssd::{DriveCommand, HostInterface, LbaRange, SsdParams};

/// The bytes for which `arch.parity.firmware_cycles` is given.
const FOLDED_BYTES: u64 = 4096;

#[derive(Clone, Copy, Default)]
enum ParityPhase {
    #[default]
    Computing,
    Fetching,
    Storing,
}

pub(crate) struct ParityKeeper {
    data_drives: u64,
    /// The least parity that it stores.
    unit: u64,
    per_command: u64,
    fold: u64,
    /// Bytes that have been folded in, and whose parity is not yet stored.
    gathered: u64,
    /// By command.
    phases: Vec<ParityPhase>,
    stored: u64,
}

impl ParityKeeper {
    pub fn new(data_drives: u64, fold: Cycles, drive: &SsdParams) -> Self {
        Self {
            data_drives,
            unit: drive.ftl.unit.0,
            per_command: drive.firmware.host_interface.0,
            fold: fold.0,
            gathered: 0,
            phases: Vec::new(),
            stored: 0,
        }
    }

    pub(super) fn submit(&mut self, command: DriveCommand, inside: &mut Inside, to: &mut impl HostInterface) {
        self.phases.resize(inside.held.len(), ParityPhase::Computing);
        self.phases[command.id as usize] = ParityPhase::Computing;
        let folding = (self.fold * u64::from(command.bytes)).div_ceil(FOLDED_BYTES);
        inside.compute(command.id, Cycles(self.per_command + folding), to);
    }

    pub(super) fn go_on(&mut self, command: DriveCommand, inside: &mut Inside, to: &mut impl HostInterface) {
        let (id, phase) = (command.id, &mut self.phases[command.id as usize]);
        match *phase {
            ParityPhase::Computing => {
                *phase = ParityPhase::Fetching;
                inside.held(id).awaited += 1;
                inside.held(id).fetches.push(PendingFetch { bytes: command.bytes, write: None });
                to.fetch(id, command.bytes);
            }
            ParityPhase::Fetching => {
                *phase = ParityPhase::Storing;
                self.gathered += u64::from(command.bytes);
                let bytes = self.gathered / self.data_drives / self.unit * self.unit;
                if bytes == 0 {
                    return to.complete(id);
                }
                // The copy that completes a stripe waits until the buffer has room for its parity.
                self.gathered -= bytes * self.data_drives;
                self.stored += bytes;
                inside.held(id).awaited += 1;
                let parity = LbaRange { offset: command.offset / self.unit * self.unit, bytes: bytes as u32 };
                inside.bare.submit(to.now(), (id, InnerPurpose::Inner), Op::Write, parity, Cycles(0));
            }
            ParityPhase::Storing => to.complete(id),
        }
    }

    pub(super) fn read_meters(&self, readings: &mut Readings) {
        readings.count("ssd.parity_bytes", self.stored as f64);
    }
}
