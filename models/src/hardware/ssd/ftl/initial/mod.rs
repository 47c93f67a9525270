//! Where data lies when the run starts: computed in both directions, and never stored unit by unit.

mod aged;
mod classes;
mod equilibrium;
mod runs;

use std::ops::Range;

use crate::hardware::ssd::geometry::Geometry;
use crate::hardware::ssd::params::{Rest, StartingState};
use crate::hardware::ssd::{SsdParams, WrittenRange};
use aged::Aged;
use classes::WriteClasses;

pub(super) enum InitialLayout {
    /// The first `units` units lie at their own addresses, and the others have no data.
    InOrder {
        units: u64,
        superblock_units: u64,
    },
    Aged(Box<Aged>),
}

impl InitialLayout {
    pub fn new(params: &SsdParams, geometry: &Geometry, writes: &[WrittenRange]) -> Self {
        let filled = match params.state {
            StartingState::Fresh => false,
            StartingState::Filled => true,
            StartingState::Steady => {
                let rest_filled = params.rest == Rest::Filled;
                if let Some(classes) = WriteClasses::new(writes, geometry, rest_filled) {
                    return Self::Aged(Box::new(Aged::new(classes, params, geometry)));
                }
                rest_filled
            }
        };
        let units = if filled { geometry.logical_units } else { 0 };
        Self::InOrder { units, superblock_units: geometry.superblock_units }
    }

    #[inline]
    pub fn locate(&self, unit: u64) -> Option<u64> {
        match self {
            Self::InOrder { units, .. } => (unit < *units).then_some(unit),
            Self::Aged(aged) => aged.locate(unit),
        }
    }

    /// The runs of `units` that were ever written.
    pub fn mapped(&self, units: Range<u64>) -> Vec<Range<u64>> {
        let within = |run: Range<u64>| {
            Some(run.start.max(units.start)..run.end.min(units.end)).filter(|run| !run.is_empty())
        };
        match self {
            Self::InOrder { units, .. } => within(0..*units).into_iter().collect(),
            Self::Aged(aged) => aged.segments().filter_map(within).collect(),
        }
    }

    /// How many units of a run that `mapped` gave have not been trimmed since.
    pub fn with_data(&self, run: Range<u64>) -> u64 {
        match self {
            Self::Aged(aged) if aged.has_trims() => self.stretches(run).map(|(_, units)| units).sum(),
            _ => run.end - run.start,
        }
    }

    /// The superblock and the length of each stretch of a run that `mapped` gave.
    pub fn stretches(&self, mut run: Range<u64>) -> impl Iterator<Item = (u32, u64)> {
        std::iter::from_fn(move || {
            let first = run.clone().next()?;
            let (superblock, length) = match self {
                Self::InOrder { superblock_units: size, .. } => {
                    (Some((first / size) as u32), size - first % size)
                }
                Self::Aged(aged) => aged.stretch(first)?,
            };
            run.start = run.end.min(first + length);
            Some(superblock.map(|superblock| (superblock, run.start - first)))
        })
        .flatten()
    }

    /// The inverse of `locate`.
    pub fn owner(&self, superblock: u32, slot: u64) -> Option<u64> {
        match self {
            Self::InOrder { superblock_units, .. } => {
                self.locate(u64::from(superblock) * superblock_units + slot)
            }
            Self::Aged(aged) => aged.owner(superblock as usize, slot),
        }
    }

    /// A superblock's valid units, and its age in host writes, unless it is free.
    pub fn contents(&self, superblock: u32) -> Option<(u32, f64)> {
        match *self {
            Self::InOrder { units, superblock_units } => {
                let from_here = units.saturating_sub(u64::from(superblock) * superblock_units);
                let valid = from_here.min(superblock_units);
                (valid > 0).then_some((valid as u32, (from_here - valid) as f64))
            }
            Self::Aged(ref aged) => aged.contents(superblock as usize),
        }
    }
}
