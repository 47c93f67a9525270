//! How a drive's physical addresses fall on its dies.
//!
//! Addresses count mapping units. A *row* is one page of every plane of a die. A *program* writes one wordline
//! of every plane: as many rows as a cell has bits. Consecutive programs go to consecutive dies, channel first.
//! A *superblock* is one block of every plane of every die. Bad blocks and parity dies are not modelled.

use gpuiosim_sim_core::Bytes;
use strength_reduce::StrengthReducedU64 as Divisor;

use super::params::{Media, SsdParams};
use crate::base::Invalid;

const MOST_SUPERBLOCKS: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub unit_bytes: u64,
    pub logical_units: u64,
    pub dies: u64,
    pub bits: u64,
    /// Units of a row that one independent group of planes reads in one tR.
    pub group_units: u64,
    pub row_units: u64,
    pub program_units: u64,
    pub superblock_units: u64,
    /// Superblocks outside the SLC cache, the reserve included.
    pub superblocks: u64,
    /// Superblocks' worth of room at which GC starts.
    pub reserve: u64,
    /// Superblocks of the SLC cache. They follow the others, and each holds one row to a wordline.
    pub slc_superblocks: u64,
    pub by: Divisors,
}

/// The sizes that each command is divided by, made ready so that a division is a multiplication.
#[derive(Clone, Copy, Debug)]
pub(super) struct Divisors {
    pub unit_bytes: Divisor,
    pub codeword: Divisor,
    pub group_units: Divisor,
    pub row_units: Divisor,
    pub superblock_units: Divisor,
    bits: Divisor,
    dies: Divisor,
}

/// Where on the dies a unit is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DieLocation {
    pub die: u32,
    /// The group of planes within the die.
    pub group: u8,
    /// Names what those planes read in one tR.
    pub page: u64,
    /// Which of a wordline's pages it is, or `None` in the SLC cache.
    pub page_type: Option<u8>,
}

impl Geometry {
    pub fn new(params: &SsdParams) -> Self {
        let (nand, ftl) = (&params.nand, &params.ftl);
        let mapped = params.medium == Media::Nand;
        let unit_bytes = if mapped { ftl.unit.0 } else { nand.page.0 };
        let logical_units = params.capacity.0.div_ceil(unit_bytes);
        let dies = u64::from(params.channels * params.dies_per_channel);
        let bits = nand.cell.bits();
        let row_units = nand.page.0 / unit_bytes * u64::from(nand.planes);
        let superblock_units = dies * row_units * bits * u64::from(nand.wordlines);

        // With fewer than `least`, all stale data could lie in open superblocks, where GC cannot reach it.
        let open = u64::from(ftl.host_streams()) + u64::from(ftl.separate_moves);
        let least = logical_units.div_ceil(superblock_units) + open;
        let asked = (logical_units as f64 * (1.0 + params.spare) / superblock_units as f64).round() as u64;
        let reserve = open + u64::from(ftl.reserve);
        let slc_units = if mapped { ftl.slc_cache.0.div_ceil(unit_bytes) } else { 0 };
        let group_units = row_units / u64::from(nand.independent_reads);
        let by = Divisors {
            unit_bytes: Divisor::new(unit_bytes),
            codeword: Divisor::new(nand.codeword.0),
            group_units: Divisor::new(group_units),
            row_units: Divisor::new(row_units),
            superblock_units: Divisor::new(superblock_units),
            bits: Divisor::new(bits),
            dies: Divisor::new(dies),
        };
        Self {
            by,
            unit_bytes,
            logical_units,
            dies,
            bits,
            group_units,
            row_units,
            program_units: row_units * bits,
            superblock_units,
            superblocks: asked.max(least) + reserve,
            reserve,
            slc_superblocks: slc_units.div_ceil(superblock_units / bits),
        }
    }

    pub fn check(&self, params: &SsdParams) -> Result<(), Invalid> {
        // Each write point may hold an unfinished program, and one more must fit for any to finish.
        let points = u64::from(params.ftl.host_streams())
            + u64::from(params.ftl.separate_moves)
            + u64::from(self.slc_superblocks > 0);
        let program = Bytes(self.program_units * self.unit_bytes);
        let least = Bytes(program.0 * (points + 1));
        if params.buffer < least {
            let problem = format!("is {}, too little to fill programs of {program}", params.buffer);
            return Err(Invalid::new("ssd.buffer", problem, format!("use at least {}B", least.0)));
        }
        if params.medium != Media::Nand {
            return Ok(());
        }
        let superblocks = self.superblocks + self.slc_superblocks;
        if superblocks > MOST_SUPERBLOCKS {
            let problem = format!("gives {superblocks} superblocks, and the limit is {MOST_SUPERBLOCKS}");
            return Err(Invalid::new("ssd.nand.wordlines", problem, "use larger blocks, or a smaller drive"));
        }
        if self.superblock_units > u64::from(u32::MAX / 2) {
            let problem = format!("gives superblocks of {} mapping units", self.superblock_units);
            return Err(Invalid::new("ssd.nand.wordlines", problem, "use smaller blocks, or fewer dies"));
        }
        Ok(())
    }

    /// The over-provisioning that whole superblocks give.
    pub fn over_provisioning(&self) -> f64 {
        ((self.superblocks - self.reserve) * self.superblock_units) as f64 / self.logical_units as f64 - 1.0
    }

    #[inline(always)]
    pub fn die_location(&self, address: u64) -> DieLocation {
        let (row, within) = Divisor::div_rem(address, self.by.row_units);
        let group = (within / self.by.group_units) as u8;
        let page = row << u8::BITS | u64::from(group);
        if self.slc_superblocks > 0 && address >= self.superblocks * self.superblock_units {
            return DieLocation { die: (row % self.by.dies) as u32, group, page, page_type: None };
        }
        let (program, page_type) = Divisor::div_rem(row, self.by.bits);
        DieLocation { die: (program % self.by.dies) as u32, group, page, page_type: Some(page_type as u8) }
    }
}
