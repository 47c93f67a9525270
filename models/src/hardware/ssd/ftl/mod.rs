//! A page-mapped flash translation layer (FTL) that writes superblocks as a log.
//!
//! It knows no time: it decides where data goes, and lists each [`FlashOp`] that this takes. The logical-to-physical
//! (L2P) table is a computed initial layout under a sparse overlay, so memory grows only with what a run writes.
//! Checkpoints of the table are not modelled.

mod extents;
mod gc;
mod initial;
mod l2p_cache;
mod params;
mod placement;
mod policy;
mod superblocks;
#[cfg(test)]
mod tests;
mod trim;

use std::ops::Range;

use gpuiosim_sim_core::Readings;

pub(super) use l2p_cache::{L2P_ENTRY_BYTES, L2pCache, L2pLookup};
pub(crate) use params::{FtlParams, Separation};
pub use placement::{Placement, register_placement};
pub use policy::{CollectionPolicy, Superblock, register_collection};
pub(super) use superblocks::WritePoint;

use super::geometry::Geometry;
use super::{SsdParams, WrittenRange, counters};
use crate::base::NeighbourMap;
use extents::Extents;
use gc::{Scan, Victim};
use initial::InitialLayout;
use superblocks::Superblocks;

/// The unit in a slot of padding. No LBA maps to it, so it reads as stale. An `Option` would double each slot's memory.
const PADDING_UNIT: u64 = u64::MAX;

/// What the flash must do, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FlashOp {
    /// Read the valid units that share a NAND read with `from`, which will be stored at `point`.
    GcRead { point: WritePoint, from: u64, units: u32 },
    /// A unit has joined the program that is open at `point`.
    Store { point: WritePoint, at: u64, origin: DataOrigin },
    /// That program is full. If it is the first in a used block, the block must be erased.
    Seal { point: WritePoint, erase_first: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DataOrigin {
    Host,
    Moved { from: u64 },
    Padding,
}

#[derive(Clone, Copy, Debug, Default)]
struct FtlCounters {
    collections: u64,
    wear_levellings: u64,
    moved: u64,
    folded: u64,
    trimmed: u64,
}

pub(super) struct Ftl {
    params: FtlParams,
    policy: Box<dyn CollectionPolicy>,
    placement: Option<Box<dyn Placement>>,
    /// The bytes that the host writes through other handles than the first.
    handles: Vec<(Range<u64>, u8)>,
    geometry: Geometry,
    layout: InitialLayout,
    /// Where each unit that has been written or moved since the start now is.
    overlay: NeighbourMap<u64>,
    /// The units whose initial data has been trimmed, and those of them that superblocks still count as valid.
    trimmed: Extents,
    uncounted: Vec<Range<u64>>,
    superblocks: Superblocks,
    victim: Option<Victim>,
    folding: Option<Scan>,
    /// The valid units of the NAND read being moved, and their addresses.
    moving: Vec<(u64, u64)>,
    counts: FtlCounters,
}

impl Ftl {
    pub fn new(params: &SsdParams, geometry: Geometry, writes: &[WrittenRange]) -> Self {
        let layout = InitialLayout::new(params, &geometry, writes);
        Self {
            params: params.ftl,
            policy: params.ftl.collection.policy(&params.extensions),
            geometry,
            superblocks: Superblocks::new(geometry, &layout, params.ftl.host_streams()),
            placement: params.ftl.placement.map(|name| params.extensions.build(name)),
            handles: writes
                .iter()
                .filter(|range| range.handle > 0)
                .map(|range| (range.start..range.end, range.handle))
                .collect(),
            layout,
            overlay: NeighbourMap::default(),
            trimmed: Extents::default(),
            uncounted: Vec::new(),
            victim: None,
            folding: None,
            moving: Vec::new(),
            counts: FtlCounters::default(),
        }
    }

    /// Whether the drive starts in the middle of sustained writing.
    pub fn is_aged(&self) -> bool {
        matches!(self.layout, InitialLayout::Aged(_))
    }

    /// The address of a unit's data, if it has any.
    #[inline]
    pub fn locate(&self, unit: u64) -> Option<u64> {
        self.overlay.get(&unit).copied().or_else(|| self.initial_address(unit))
    }

    #[inline]
    fn initial_address(&self, unit: u64) -> Option<u64> {
        if self.trimmed.contains(unit) { None } else { self.layout.locate(unit) }
    }

    /// Writes a unit, after its share of GC. Its own `Store` is the only one from the host in `work`.
    pub fn write(&mut self, unit: u64, work: &mut Vec<FlashOp>) {
        let point = if self.superblocks.cache_has_room() {
            WritePoint::Cache
        } else {
            self.make_room(work);
            let (streams, offset) = (self.params.host_streams(), unit * self.geometry.unit_bytes);
            let stream = match &mut self.placement {
                Some(placement) => placement.place(offset, streams),
                None => self.handle_of(unit),
            };
            assert!(stream < streams, "the placement policy named stream {stream} of {streams}");
            WritePoint::Host(stream)
        };
        self.superblocks.tick();
        self.store(point, unit, DataOrigin::Host, work);
    }

    fn handle_of(&self, unit: u64) -> u8 {
        let offset = unit * self.geometry.unit_bytes;
        self.handles.iter().find(|(bytes, _)| bytes.contains(&offset)).map_or(0, |own| own.1)
    }

    /// Pads the programs that hold host data, so that they can be written.
    pub fn pad(&mut self, work: &mut Vec<FlashOp>) {
        for point in
            [WritePoint::Cache].into_iter().chain((0..self.params.host_streams()).map(WritePoint::Host))
        {
            let sealed = self.superblocks.sealed(point);
            let unfinished = |ftl: &Self| ftl.superblocks.sealed(point) == sealed;
            while self.superblocks.has_open_program(point) && unfinished(self) {
                if point != WritePoint::Cache {
                    self.make_room(work);
                }
                if unfinished(self) {
                    self.superblocks.append(point, PADDING_UNIT, DataOrigin::Padding, work);
                }
            }
        }
    }

    fn store(&mut self, point: WritePoint, unit: u64, origin: DataOrigin, work: &mut Vec<FlashOp>) {
        let address = self.superblocks.append(point, unit, origin, work);
        let old = match (self.overlay.insert(unit, address), origin) {
            (_, DataOrigin::Moved { from }) => Some(from),
            (Some(old), _) => Some(old),
            (None, _) => self.initial_address(unit),
        };
        if let Some(old) = old {
            self.superblocks.invalidate(old);
        }
    }

    /// The unit whose current data is in this slot.
    fn owner(&self, superblock: u32, slot: u64) -> Option<u64> {
        match self.superblocks.written_unit(superblock, slot) {
            Some(unit) => {
                let address = self.superblocks.address(superblock, slot);
                (self.overlay.get(&unit) == Some(&address)).then_some(unit)
            }
            None => self
                .layout
                .owner(superblock, slot)
                .filter(|&unit| !self.overlay.contains_key(&unit) && !self.trimmed.contains(unit)),
        }
    }

    pub fn report(&self, readings: &mut Readings) {
        if let Some(name) = self.params.collection.extension() {
            crate::base::extension::report(name, self.policy.counters(), readings);
        }
        if let Some((name, placement)) = self.params.placement.zip(self.placement.as_ref()) {
            crate::base::extension::report(name.0, placement.counters(), readings);
        }
        counters::report(
            readings,
            &[
                ("collections", self.counts.collections),
                ("wear_levellings", self.counts.wear_levellings),
                ("units_moved", self.counts.moved),
                ("units_folded", self.counts.folded),
                ("units_trimmed", self.counts.trimmed),
            ],
        );
        readings.highest("ssd.erases_of_most_worn", self.superblocks.most_erases().into());
    }
}
