//! Striping with one unit of parity in each row, on a drive that changes from row to row (RAID5).
//!
//! Drives do not fail, so parity is only ever written, and read to be written again.

use std::ops::Range;

use gpuiosim_sim_core::Cycles;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Piece, Stripe};
use crate::base::{Invalid, Op, PARITY_SPACE, Unused};
use crate::hardware::ssd::WrittenRange;

/// With fewer, parity would be a copy.
const LEAST_DRIVES: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Parity {
    /// Nobody: there is none.
    None,
    /// CPU threads, in place. Writing part of a row reads its old data and parity first.
    Host,
    /// The drive that is to store it, from a second copy of each write.
    Firmware,
}

/// One drive's worth of parity, spread over the stripe.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ParityParams {
    /// Who computes it.
    pub by: Parity,
    /// CPU cycles for each 4 KiB written, to lock its row and compute parity.
    pub host_cycles: Cycles,
    /// Firmware cycles to fold 4 KiB into parity.
    pub firmware_cycles: Cycles,
}

impl ParityParams {
    pub fn check(&self) -> Result<(), Invalid> {
        let cycles = [("host_cycles", self.host_cycles.0), ("firmware_cycles", self.firmware_cycles.0)];
        Invalid::unless_all_within("arch.parity", &cycles.map(|(key, cycles)| (key, cycles, 0, 10_000_000)))
    }

    pub fn unused(&self) -> Vec<Unused> {
        let rules: &[(bool, &[&str], &'static str)] = &[
            (self.by != Parity::Host, &["host_cycles"], "the host computes no parity"),
            (self.by != Parity::Firmware, &["firmware_cycles"], "firmware computes no parity"),
        ];
        Unused::by_rules("arch.parity", rules)
    }
}

impl Stripe {
    pub fn with_parity(self, parity: Parity) -> Result<Self, Invalid> {
        if parity == Parity::None {
            return Ok(self);
        }
        if self.drives < LEAST_DRIVES {
            let problem = format!("needs {LEAST_DRIVES} drives in a stripe, and there are {}", self.drives);
            return Err(Invalid::new("arch.parity.by", problem, "raise `ssd.count`"));
        }
        Ok(Self { parity, capacity: self.capacity / self.drives * (self.drives - 1), ..self })
    }

    fn row_bytes(&self) -> u64 {
        self.unit * (self.drives - 1)
    }

    /// Where firmware computes parity, a write's pieces are followed by a copy of each for its row's parity drive.
    #[cold]
    pub(super) fn piece_with_parity(&self, op: Op, offset: u64, bytes: u64, progress: u64) -> Piece {
        let passes = if self.parity == Parity::Firmware && op == Op::Write { 2 } else { 1 };
        let (pass, data) =
            (progress / bytes, Self { parity: Parity::None, drives: self.drives - 1, ..*self });
        // Data changes its drive from row to row, so even a trim is cut at every unit, as a read is.
        let piece = data.piece(Op::Read, offset % PARITY_SPACE, bytes, progress % bytes);
        let holder = piece.drive_offset / self.unit % self.drives;
        let next = Some(pass * bytes + piece.next.unwrap_or(bytes)).filter(|&next| next < passes * bytes);
        if pass > 0 || offset >= PARITY_SPACE {
            return Piece { drive: holder as u32, offset: PARITY_SPACE + piece.offset, next, ..piece };
        }
        Piece { drive: ((holder + 1 + u64::from(piece.drive)) % self.drives) as u32, next, ..piece }
    }

    /// For each row that a write touches: its data there and the parity that covers that, and what must be read first.
    ///
    /// That is the old data and parity or the rest of the row, whichever is less, as in Linux's md.
    pub fn rows(
        &self,
        write: Range<u64>,
    ) -> impl Iterator<Item = ([Range<u64>; 2], [Range<u64>; 2])> + use<> {
        let (unit, row_bytes) = (self.unit, self.row_bytes());
        (write.start / row_bytes..write.end.div_ceil(row_bytes)).map(move |row| {
            let (first, last) = (row * row_bytes, (row + 1) * row_bytes);
            let data = write.start.max(first)..write.end.min(last);
            let (start, length) = (PARITY_SPACE + data.start, data.end - data.start);
            let written = [data.clone(), start..start + length.min(unit)];
            let reads_rest = length >= unit && row_bytes - length < length + unit;
            let read = if reads_rest { [first..data.start, data.end..last] } else { written.clone() };
            (written, read)
        })
    }

    /// Data and parity go round the drives, so each has the same part of every row that is written.
    pub(super) fn on_drive_with_parity(&self, range: &WrittenRange) -> WrittenRange {
        let (start, end) = (range.start / self.row_bytes(), range.end.div_ceil(self.row_bytes()));
        WrittenRange {
            start: start * self.unit,
            end: end * self.unit,
            weight: range.weight / (self.drives - 1) as f64,
            write_size: range.write_size.min(self.unit),
            ..*range
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_goes_to_its_drive_and_then_to_that_of_its_rows_parity() {
        let stripe = Stripe::new(3, 1024, 1 << 20, 4096).with_parity(Parity::Firmware).unwrap();
        let at = |progress| stripe.piece(Op::Write, 1024, 2048, progress);
        let pieces = std::iter::successors(Some(at(0)), |piece| piece.next.map(at));
        let places: Vec<_> = pieces.map(|piece| (piece.drive, piece.drive_offset)).collect();
        assert_eq!((places, stripe.capacity), (vec![(2, 0), (2, 1024), (0, 0), (1, 1024)], 2 << 20));
    }
}
