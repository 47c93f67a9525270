//! The seam between a drive and the NVMe controller in front of it.

use gpuiosim_sim_core::{Cycles, Time};

use super::DriveEvent;
use crate::base::{Op, Stage};

/// A command that the controller has fetched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DriveCommand {
    /// The controller's name for it: below `ssd.nvme.commands`, and used again once it has completed.
    pub id: u32,
    pub op: Op,
    /// Its starting LBA, in bytes: a multiple of 512.
    pub offset: u64,
    /// A multiple of 512 and at most `ssd.nvme.max_transfer`; zero for a flush.
    pub bytes: u32,
    /// Work that the architecture has moved into firmware, on top of the drive's own.
    pub extra_cycles: Cycles,
}

/// What a command asks for besides its operation, as a vendor's own commands can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Plain,
    /// A write whose data goes into parity.
    Parity,
    /// A read that may be reduced, if this source's reads have a reduction.
    Operand {
        source: u16,
    },
}

/// What a drive asks of its controller. No call re-enters the drive.
pub(crate) trait HostInterface {
    fn now(&self) -> Time;

    /// Has `event` handed back to the drive at `time`.
    fn schedule(&mut self, time: Time, event: DriveEvent);

    /// A hint that changes no result: a read that has waited long will soon have data to send.
    fn expect_data(&self, _command: u32) {}

    /// Sends part of a read's data now. The command completes by itself once all its bytes are sent.
    fn send(&mut self, command: u32, bytes: u32);

    /// Counts part of a read as sent, because its data need not cross the link.
    fn skip(&mut self, command: u32, bytes: u32) {
        self.send(command, bytes);
    }

    fn purpose(&self, _command: u32) -> Purpose {
        Purpose::Plain
    }

    /// Fetches part of a write's data. The drive's `fetched` is called when it has arrived.
    fn fetch(&mut self, command: u32, bytes: u32);

    /// Completes a write, a trim or a flush now.
    fn complete(&mut self, command: u32);

    /// Charges the command's time since its last charge, up to `until`, to `stage`.
    ///
    /// `until` may have passed, and must not be later than the command's completion. Time that is already
    /// charged stays as it is, so a command in several parts should charge only for the last to finish.
    fn stage(&mut self, command: u32, stage: Stage, until: Time);
}

/// A range of one drive's LBAs that the workload writes. Ranges of different streams may overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WrittenRange {
    /// Its first byte on this drive.
    pub start: u64,
    /// The byte after its last.
    pub end: u64,
    /// Bytes written here, relative to the other ranges. They are spread evenly within it.
    pub weight: f64,
    /// The size of each write, as this drive sees it.
    pub write_size: u64,
    /// Whether each write follows the last, from `start` on, and wraps at `end`.
    pub sequential: bool,
    /// Whether the writes come at a pace of their own, and not as fast as the drive takes them.
    pub is_paced: bool,
    /// The share of it whose last request was a trim, and not a write.
    pub trimmed: f64,
    /// The placement handle that the host writes it through.
    pub handle: u8,
    /// Sequential ranges of one writer keep in step where they overlap, and those of different ones do not.
    pub writer: usize,
}
