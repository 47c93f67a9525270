//! Striping (RAID0) and replication: cuts a request into commands, and finds each one's queue.

mod parity;

pub(crate) use parity::{Parity, ParityParams};

use crate::base::{Op, QueueId, RequestId, Requests};
use crate::hardware::ssd::WrittenRange;

pub(crate) const SECTOR_BYTES: u64 = 512;
/// The most that one trim command covers. It moves no data, so a drive's largest transfer does not apply.
const LARGEST_TRIM: u64 = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stripe {
    pub drives: u64,
    /// Consecutive bytes on one drive.
    unit: u64,
    max_transfer: u64,
    /// Pieces start and end at multiples of this power of two.
    sector: u64,
    pub capacity: u64,
    /// Drives that each hold all the data: all of them, or one if the data is striped.
    pub copies: u64,
    parity: Parity,
}

/// The part of a request that one command carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    /// The drive's place in the stripe.
    pub drive: u32,
    /// Its first byte in the striped space, and on the drive.
    pub offset: u64,
    pub drive_offset: u64,
    pub bytes: u64,
    /// How far into the request the next piece starts, unless this is the last.
    pub next: Option<u64>,
}

impl Stripe {
    /// A memory in place of drives: a request of any size is one piece.
    pub const MEMORY: Self = Self {
        drives: 1,
        unit: 1 << 40,
        max_transfer: 1 << 40,
        sector: 1,
        copies: 1,
        parity: Parity::None,
        capacity: 1 << 40,
    };

    /// Every drive gives as much as the smallest has.
    pub fn new(drives: usize, unit: u64, drive_capacity: u64, max_transfer: u64) -> Self {
        let unit =
            if drives == 1 { drive_capacity / SECTOR_BYTES * SECTOR_BYTES } else { unit }.max(SECTOR_BYTES);
        Self {
            drives: drives as u64,
            unit,
            max_transfer,
            sector: SECTOR_BYTES,
            copies: 1,
            parity: Parity::None,
            capacity: drive_capacity / unit * unit * drives as u64,
        }
    }

    pub fn replicated(drives: usize, drive_capacity: u64, max_transfer: u64) -> Self {
        Self { drives: drives as u64, copies: drives as u64, ..Self::new(1, 0, drive_capacity, max_transfer) }
    }

    /// The same, for accesses that are finer than a drive's sectors.
    pub fn with_sector(self, sector: u64) -> Self {
        Self { sector, ..self }
    }

    /// The same space, for whoever leaves it to another to cut its requests.
    pub fn undivided(self) -> Self {
        Self { capacity: self.capacity, unit: 1 << 62, max_transfer: 1 << 62, ..Self::MEMORY }
    }

    /// A unit from each drive. Zero if the data is not striped.
    pub fn row(&self) -> u64 {
        if self.drives > self.copies { self.unit * self.drives } else { 0 }
    }

    /// The place of the drive that holds this byte.
    pub fn drive_of(&self, offset: u64) -> usize {
        (offset / self.unit % self.drives) as usize
    }

    /// The bytes from this one to the end of its unit.
    pub fn rest_of_unit(&self, offset: u64) -> u64 {
        self.unit - offset % self.unit
    }

    /// The piece that starts `progress` into a request. Pieces are whole sectors. A flush has one for each drive.
    #[inline(always)]
    pub fn piece(&self, op: Op, offset: u64, bytes: u64, progress: u64) -> Piece {
        if op == Op::Flush {
            let next = Some(progress + 1).filter(|&next| next < self.drives);
            return Piece { drive: progress as u32, offset: 0, drive_offset: 0, bytes: 0, next };
        }
        if self.copies > 1 && op != Op::Read {
            return self.piece_of_a_copy(op, offset, bytes, progress);
        }
        if self.parity != Parity::None {
            return self.piece_with_parity(op, offset, bytes, progress);
        }
        if op == Op::Trim {
            return self.piece_of_a_trim(offset, bytes, progress);
        }
        let (start, end) = (
            (offset + progress) & !(self.sector - 1),
            (offset + bytes + self.sector - 1) & !(self.sector - 1),
        );
        let (index, within) = (start / self.unit, start % self.unit);
        let length = (end - start).min(self.unit - within).min(self.max_transfer);
        Piece {
            drive: (index % self.drives) as u32,
            offset: start,
            drive_offset: index / self.drives * self.unit + within,
            bytes: length,
            next: (start + length < end).then(|| start + length - offset),
        }
    }

    /// The same, where offsets past the capacity start again at zero.
    pub fn wrapped_piece(&self, op: Op, offset: u64, bytes: u64, progress: u64) -> Piece {
        let piece = self.piece(op, (offset + progress) % self.capacity, bytes - progress, 0);
        Piece { next: piece.next.map(|next| progress + next), ..piece }
    }

    /// A drive's units of a range are neighbours on it, so one command trims them all, as in Linux's RAID0.
    #[cold]
    fn piece_of_a_trim(&self, offset: u64, bytes: u64, progress: u64) -> Piece {
        let (start, end) = (offset & !(self.sector - 1), (offset + bytes).next_multiple_of(self.sector));
        // The drives take turns from that of the first byte, and each turn has `end - start` of the progress.
        let (turn, done) = (progress / (end - start), progress % (end - start));
        let turns = (end.div_ceil(self.unit) - start / self.unit).min(self.drives);
        let drive = (start / self.unit + turn) % self.drives;
        let (from, to) = (self.bytes_before(start, drive) + done, self.bytes_before(end, drive));
        let length = (to - from).min(LARGEST_TRIM);
        let next_turn = (turn + 1 < turns).then(|| (turn + 1) * (end - start));
        Piece {
            drive: drive as u32,
            offset: (from / self.unit * self.drives + drive) * self.unit + from % self.unit,
            drive_offset: from,
            bytes: length,
            next: if from + length < to { Some(progress + length) } else { next_turn },
        }
    }

    /// How many of the bytes before this one a drive holds.
    fn bytes_before(&self, offset: u64, drive: u64) -> u64 {
        let row = self.unit * self.drives;
        offset / row * self.unit + (offset % row).saturating_sub(drive * self.unit).min(self.unit)
    }

    /// One whole copy is written after another.
    #[cold]
    fn piece_of_a_copy(&self, op: Op, offset: u64, bytes: u64, progress: u64) -> Piece {
        let (copy, one) =
            (progress / bytes, Self { copies: 1, ..*self }.piece(op, offset, bytes, progress % bytes));
        let next = Some(copy * bytes + one.next.unwrap_or(bytes)).filter(|&next| next < self.copies * bytes);
        Piece { drive: copy as u32, next, ..one }
    }

    /// How many commands an aligned request of this size takes.
    pub fn commands(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.unit.min(self.max_transfer))
    }

    /// The part of a range of the striped space that falls on one drive.
    pub fn on_drive(&self, range: &WrittenRange, drive: usize) -> Option<WrittenRange> {
        if self.copies > 1 {
            return Some(*range);
        }
        if self.parity != Parity::None {
            return Some(self.on_drive_with_parity(range));
        }
        let row = self.unit * self.drives;
        let [start, end] = [range.start, range.end].map(|at| self.bytes_before(at, drive as u64));
        let weight = range.weight * (end - start) as f64 / (range.end - range.start) as f64;
        let write_size = if range.write_size < row {
            range.write_size.min(self.unit)
        } else {
            range.write_size / self.drives
        };
        (end > start).then_some(WrittenRange { start, end, weight, write_size, ..*range })
    }
}

/// A stripe, and one initiator's queues on its drives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Volume {
    pub stripe: Stripe,
    /// Queues are numbered from here, drive by drive.
    pub first_queue: QueueId,
    pub queues_per_drive: u32,
    /// The reads of replicated data so far.
    pub reads: u64,
}

impl Volume {
    pub fn queue_count(&self) -> usize {
        self.stripe.drives as usize * self.queues_per_drive as usize
    }

    /// Makes a piece into a command for the queue that `choice` falls on. A request that is one piece is its own command.
    #[inline]
    pub fn command(
        &mut self,
        request: RequestId,
        mut piece: Piece,
        choice: u32,
        requests: &mut Requests,
    ) -> RequestId {
        let whole = &requests[request];
        if self.stripe.copies > 1 && whole.op == Op::Read {
            // Threads race for their turns, so each round starts anywhere, and no drive gets every Nth line of a scan.
            let start = (self.reads / self.stripe.copies).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
            piece.drive = ((start + self.reads) % self.stripe.copies) as u32;
            self.reads += 1;
        }
        let is_whole = (piece.offset, piece.bytes) == (whole.offset, whole.bytes)
            && piece.next.is_none()
            && whole.pending == 0;
        let id =
            if is_whole { request } else { requests.spawn(request, whole.op, piece.offset, piece.bytes) };
        let command = &mut requests[id];
        command.queue =
            self.first_queue + piece.drive * self.queues_per_drive + choice % self.queues_per_drive;
        command.drive_offset = piece.drive_offset;
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIB: u64 = 1024;

    fn pieces(stripe: Stripe, offset: u64, bytes: u64) -> Vec<(u32, u64, u64)> {
        let at = |progress| stripe.piece(Op::Read, offset, bytes, progress);
        let all = std::iter::successors(Some(at(0)), |piece| piece.next.map(at));
        all.map(|piece| (piece.drive, piece.drive_offset, piece.bytes)).collect()
    }

    #[test]
    fn a_request_is_cut_at_stripe_boundaries_and_at_the_largest_transfer() {
        let stripe = Stripe::new(2, 64 * KIB, 1 << 30, 32 * KIB);
        let expected = [(1, 60 * KIB, 4 * KIB), (0, 64 * KIB, 32 * KIB), (0, 96 * KIB, 4 * KIB)];
        assert_eq!(pieces(stripe, 124 * KIB, 40 * KIB), expected);
    }

    #[test]
    fn a_trim_takes_one_command_for_each_drive_that_it_touches_and_each_2_gib_there() {
        let trims = |stripe: Stripe, offset, bytes| {
            let at = |progress| stripe.piece(Op::Trim, offset, bytes, progress);
            let all = std::iter::successors(Some(at(0)), |piece| piece.next.map(at));
            all.map(|piece| (piece.drive, piece.drive_offset, piece.bytes)).collect::<Vec<_>>()
        };
        let stripe = Stripe::new(3, 4 * KIB, 1 << 40, 128 * KIB);
        assert_eq!(trims(stripe, 10 * KIB, 4 * KIB), [(2, 2 * KIB, 2 * KIB), (0, 4 * KIB, 2 * KIB)]);
        assert_eq!(
            trims(stripe, 4 * KIB, 3 << 30),
            [(1, 0, 1 << 30), (2, 0, 1 << 30), (0, 4 * KIB, 1 << 30)]
        );
        let each = |drive| [(drive, 0, 2 << 30), (drive, 2 << 30, 1 << 30)];
        assert_eq!(trims(Stripe::replicated(2, 1 << 40, 128 * KIB), 0, 3 << 30), [each(0), each(1)].concat());
    }

    #[test]
    fn a_lone_drive_has_no_stripe_boundary_and_moves_whole_sectors() {
        assert_eq!(pieces(Stripe::new(1, 4 * KIB, 1 << 30, 128 * KIB), 4_000, 200), [(0, 3_584, 1_024)]);
    }

    #[test]
    fn a_written_range_keeps_its_weight_over_the_drives() {
        let stripe = Stripe::new(2, 64 * KIB, 1 << 30, 128 * KIB);
        let range = WrittenRange {
            start: 32 * KIB,
            end: 160 * KIB,
            weight: 4.0,
            write_size: 4 * KIB,
            sequential: false,
            is_paced: false,
            trimmed: 0.0,
            handle: 0,
            writer: 0,
        };
        let parts = [0, 1]
            .map(|drive| stripe.on_drive(&range, drive).map(|part| (part.start, part.end, part.weight)));
        assert_eq!(parts, [Some((32 * KIB, 96 * KIB, 2.0)), Some((0, 64 * KIB, 2.0))]);
    }
}
