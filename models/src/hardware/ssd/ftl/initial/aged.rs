//! The layout of a drive after long use.
//!
//! Data that is never rewritten fills the first superblocks, in order. What is left of it, too little for another, was
//! collected long ago and goes round with the rest. The other superblocks run from oldest to youngest,
//! and each holds as many units of each class as survive to its age. A table of those counts and two shuffles,
//! one of a class's units and one of a superblock's slots, give the address of a unit and the unit at an address.

use std::ops::Range;

use super::classes::{OverwritePattern, WriteClass, WriteClasses};
use super::equilibrium;
use super::equilibrium::Log;
use super::runs::ShuffledRuns;
use crate::hardware::ssd::SsdParams;
use crate::hardware::ssd::geometry::Geometry;

pub(in crate::hardware::ssd::ftl) struct Aged {
    classes: WriteClasses,
    /// For each class: from a unit's index in it to its rank in the order of the superblocks. The last ranks are trimmed.
    ranks: Vec<ShuffledRuns>,
    /// For each class: its units in the superblocks before each one, and then in all.
    before: Vec<Vec<u64>>,
    /// From a slot to its position among a superblock's valid units. Positions beyond those are stale.
    positions: ShuffledRuns,
    /// Whether positions are in the order of the slots, as under sequential writes.
    is_in_order: bool,
    ages: Vec<f64>,
    still_superblocks: usize,
    slots: u64,
}

/// The part of a log that one superblock holds.
struct Slice<'a> {
    log: &'a Log,
    youngest: f64,
    oldest: f64,
}

impl Aged {
    pub(super) fn new(classes: WriteClasses, params: &SsdParams, geometry: &Geometry) -> Self {
        let slots = geometry.superblock_units;
        let in_own_superblocks = |class: &WriteClass| {
            if class.pattern == OverwritePattern::Still { class.units / slots } else { 0 }
        };
        let still_superblocks = in_own_superblocks(&classes.all[0]) as usize;
        let in_log = |class: &WriteClass| WriteClass {
            units: class.units - in_own_superblocks(class) * slots,
            ..class.clone()
        };
        let written = |classes: &WriteClasses| classes.all.iter().map(in_log).collect::<Vec<_>>();
        let superblocks = (geometry.superblocks - geometry.reserve) as usize;
        let in_logs = superblocks - still_superblocks;
        let room = (in_logs as u64 * slots) as f64;

        let classes = classes.cut(equilibrium::mixed_lifetime(&written(&classes), room, params));
        let written = &written(&classes);
        let logs = equilibrium::solve(written, room, params);
        let slices = slice(&logs, in_logs);
        let mut ages: Vec<_> = slices.iter().rev().map(|slice| slice.youngest).collect();
        ages.splice(0..0, vec![slices[in_logs - 1].oldest; still_superblocks]);

        let sums = |(class, counts): (&WriteClass, Vec<u64>)| {
            let own = std::iter::repeat_n(in_own_superblocks(class).min(1) * slots, still_superblocks);
            let counts = std::iter::once(0).chain(own).chain(counts.into_iter().rev());
            let sums = counts.scan(0, |sum, count| {
                *sum += count;
                Some(*sum)
            });
            sums.collect()
        };
        let before = classes.all.iter().zip(share_out(written, &slices, slots)).map(sums).collect();

        let random = written.iter().filter(|class| class.pattern == OverwritePattern::Random);
        let shortest_run = random.map(|class| class.run).min();
        Self {
            ranks: classes.all.iter().map(|class| ShuffledRuns::new(class.addresses, class.run)).collect(),
            // Runs longer than a row are cut, so that even a short scan meets valid and stale data in proportion.
            positions: ShuffledRuns::new(
                slots,
                shortest_run.map_or(slots, |run| run.min(geometry.row_units)),
            ),
            is_in_order: shortest_run.is_none(),
            classes,
            before,
            ages,
            still_superblocks,
            slots,
        }
    }

    pub fn locate(&self, unit: u64) -> Option<u64> {
        let (class, index) = self.classes.find(unit)?;
        let rank =
            Some(self.ranks[class].forward(index)).filter(|&rank| rank < self.classes.all[class].units)?;
        let superblock = self.before[class].partition_point(|&before| before <= rank) - 1;
        let others: u64 = self.counts(superblock).take(class).sum();
        let position = others + rank - self.before[class][superblock];
        let slot = if superblock < self.still_superblocks {
            position
        } else {
            (self.positions.backward(position) + self.slots - self.rotation(superblock)) % self.slots
        };
        Some(superblock as u64 * self.slots + slot)
    }

    pub fn has_trims(&self) -> bool {
        self.classes.all.iter().any(|class| class.units < class.addresses)
    }

    /// The runs of units that were ever written, each of one class.
    pub fn segments(&self) -> impl Iterator<Item = Range<u64>> {
        let all = self.classes.all.iter().flat_map(|class| &class.segments);
        all.map(|segment| segment.first..segment.first + segment.units)
    }

    /// A unit's superblock, unless it is trimmed, and how many units of its class from it on are sure to be alike.
    pub fn stretch(&self, unit: u64) -> Option<(Option<u32>, u64)> {
        let (class, index) = self.classes.find(unit)?;
        let (rank, run) = (self.ranks[class].forward(index), self.classes.all[class].run);
        let next = self.before[class].partition_point(|&before| before <= rank);
        if rank >= self.classes.all[class].units {
            return Some((None, 1));
        }
        Some((Some(next as u32 - 1), (self.before[class][next] - rank).min(run - index % run)))
    }

    pub fn owner(&self, superblock: usize, slot: u64) -> Option<u64> {
        let mut position = if superblock < self.still_superblocks {
            slot
        } else {
            self.positions.forward((slot + self.rotation(superblock)) % self.slots)
        };
        for (class, count) in self.counts(superblock).enumerate() {
            if position < count {
                let index = self.ranks[class].backward(self.before[class][superblock] + position);
                return Some(self.classes.all[class].unit(index));
            }
            position -= count;
        }
        None
    }

    pub fn contents(&self, superblock: usize) -> Option<(u32, f64)> {
        let age = *self.ages.get(superblock)?;
        Some((self.counts(superblock).sum::<u64>() as u32, age))
    }

    /// The data that is never rewritten has the first positions. In order, it would be the first that GC moves, and a
    /// short run would see nothing else. So it lies at the superblock's end.
    fn rotation(&self, superblock: usize) -> u64 {
        let has_still = self.is_in_order && self.classes.all[0].pattern == OverwritePattern::Still;
        self.counts(superblock).next().filter(|_| has_still).unwrap_or(0)
    }

    fn counts(&self, superblock: usize) -> impl Iterator<Item = u64> {
        self.before.iter().map(move |before| before[superblock + 1] - before[superblock])
    }
}

/// Cuts the logs into superblocks, youngest first.
fn slice(logs: &[Log], superblocks: usize) -> Vec<Slice<'_>> {
    let (mut superblocks_left, mut slots_left) = (superblocks, logs.iter().map(Log::slots).sum::<f64>());
    let mut slices = Vec::with_capacity(superblocks);
    for (index, log) in logs.iter().enumerate() {
        let share = if index + 1 == logs.len() { 1.0 } else { log.slots() / slots_left };
        let count = (superblocks_left as f64 * share).round() as usize;
        let age = |n: usize| log.lifetime * n as f64 / count as f64;
        slices.extend((0..count).map(|n| Slice { log, youngest: age(n), oldest: age(n + 1) }));
        superblocks_left -= count;
        slots_left -= log.slots();
    }
    slices.sort_by(|a, b| a.youngest.total_cmp(&b.youngest));
    slices
}

/// For each class, its whole number of units in each slice. What rounding leaves over goes where there is room.
fn share_out(classes: &[WriteClass], slices: &[Slice], slots: u64) -> Vec<Vec<u64>> {
    let mut room = vec![slots; slices.len()];
    let share = |(index, class): (usize, &WriteClass)| {
        let (mut expected, mut placed) = (0.0, 0);
        let mut counts = Vec::with_capacity(slices.len());
        for (slice, room) in slices.iter().zip(&mut room) {
            expected +=
                slice.log.inflow[index] * (class.exposure(slice.oldest) - class.exposure(slice.youngest));
            let count = (expected.round() as u64).min(class.units).saturating_sub(placed).min(*room);
            counts.push(count);
            placed += count;
            *room -= count;
        }
        for (count, room) in counts.iter_mut().zip(&mut room) {
            let more = (class.units - placed).min(*room);
            *count += more;
            placed += more;
            *room -= more;
        }
        counts
    };
    classes.iter().enumerate().map(share).collect()
}
