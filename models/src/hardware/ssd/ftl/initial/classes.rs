//! Sorts a drive's LBAs into classes that the workload overwrites at about the same rate.

use std::collections::BTreeMap;

use crate::hardware::ssd::WrittenRange;
use crate::hardware::ssd::geometry::Geometry;

/// Rates within this factor of each other may share a class.
const RATE_STEP: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OverwritePattern {
    /// Written once and never again.
    Still,
    Random,
    Sequential,
}

#[derive(Clone, Debug)]
pub(super) struct WriteClass {
    pub pattern: OverwritePattern,
    pub handle: u8,
    /// Its units that have data, and those with the ones that are trimmed.
    pub units: u64,
    pub addresses: u64,
    /// Its share of the host's writes.
    pub share: f64,
    /// Units that are written together. It has no bound unless they are overwritten at random.
    pub run: u64,
    pub segments: Vec<Segment>,
}

/// Consecutive units of one class.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub first: u64,
    pub units: u64,
    pub class: usize,
    /// Units of the class at lower addresses.
    pub before: u64,
}

pub(super) struct WriteClasses {
    /// A still class comes first.
    pub all: Vec<WriteClass>,
    /// In the order of their addresses. Units in none have no data.
    segments: Vec<Segment>,
}

impl WriteClass {
    /// Host writes in which the class is written once over.
    pub fn period(&self) -> f64 {
        self.units as f64 / self.share
    }

    /// The share of what was written `age` host writes ago that is still valid.
    pub fn survival(&self, age: f64) -> f64 {
        match self.pattern {
            OverwritePattern::Random => (-age / self.period()).exp(),
            OverwritePattern::Sequential => f64::from(age < self.period()),
            OverwritePattern::Still => 1.0,
        }
    }

    /// The integral of `survival` up to `age`.
    pub fn exposure(&self, age: f64) -> f64 {
        match self.pattern {
            OverwritePattern::Random => -self.period() * (-age / self.period()).exp_m1(),
            OverwritePattern::Sequential => age.min(self.period()),
            OverwritePattern::Still => age,
        }
    }

    /// The unit that has `index` units of the class below it.
    pub fn unit(&self, index: u64) -> u64 {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.before <= index) - 1];
        segment.first + index - segment.before
    }
}

impl WriteClasses {
    /// `None` if nothing is written.
    pub fn new(writes: &[WrittenRange], geometry: &Geometry, rest_filled: bool) -> Option<Self> {
        let units_of = |range: &WrittenRange| {
            range.start / geometry.unit_bytes
                ..range.end.div_ceil(geometry.unit_bytes).min(geometry.logical_units)
        };
        let ranges: Vec<_> = writes
            .iter()
            .map(|range| (units_of(range), range))
            .filter(|(units, range)| !units.is_empty() && range.weight > 0.0)
            .collect();
        if ranges.is_empty() {
            return None;
        }
        let total: f64 = ranges.iter().map(|(_, range)| range.weight).sum();
        let mut cuts: Vec<_> = ranges.iter().flat_map(|(units, _)| [units.start, units.end]).collect();
        cuts.extend([0, geometry.logical_units]);
        cuts.sort_unstable();
        cuts.dedup();

        let mut classes = BTreeMap::new();
        for pair in cuts.windows(2) {
            let (first, units) = (pair[0], pair[1] - pair[0]);
            let (mut pattern, mut rate, mut run) = (OverwritePattern::Still, 0.0, u64::MAX);
            // Where ranges overlap, data lies with the handle that writes it most.
            let (mut trims, mut handle, mut fastest) = (0.0, 0, 0.0);
            for (covered, range) in ranges.iter().filter(|(covered, _)| covered.contains(&first)) {
                // A unit that is rewritten almost never would give a period that no float holds.
                let own = (range.weight / total).max(1e-12) / (covered.end - covered.start) as f64;
                rate += own;
                if own > fastest {
                    (handle, fastest) = (range.handle, own);
                }
                // A trim unmaps only whole units. A walk's trims free nothing that its writes would not.
                if !range.sequential && range.write_size >= geometry.unit_bytes {
                    trims += own * range.trimmed / (1.0 - range.trimmed);
                }
                if !range.sequential {
                    run = run.min((range.write_size / geometry.unit_bytes).max(1));
                }
                let is_random = pattern == OverwritePattern::Random || !range.sequential;
                pattern = if is_random { OverwritePattern::Random } else { OverwritePattern::Sequential };
            }
            if pattern == OverwritePattern::Still && !rest_filled {
                continue;
            }
            let step = f64::log(rate, RATE_STEP).floor() as i64;
            let empty =
                WriteClass { pattern, handle, units: 0, addresses: 0, share: 0.0, run, segments: Vec::new() };
            let class = classes.entry((pattern, step, handle)).or_insert(empty);
            class.segments.push(Segment { first, units, class: 0, before: class.addresses });
            class.addresses += units;
            class.units +=
                if trims > 0.0 { (units as f64 * rate / (rate + trims)).ceil() as u64 } else { units };
            class.share += rate * units as f64;
            class.run = class.run.min(run);
        }

        let mut all: Vec<WriteClass> = classes.into_values().collect();
        for (index, class) in all.iter_mut().enumerate() {
            class.segments.iter_mut().for_each(|segment| segment.class = index);
        }
        let mut segments: Vec<_> = all.iter().flat_map(|class| class.segments.iter().copied()).collect();
        segments.sort_unstable_by_key(|segment| segment.first);
        Some(Self { all, segments })
    }

    /// A unit's class, and how many units of that class lie below it.
    pub fn find(&self, unit: u64) -> Option<(usize, u64)> {
        let segment =
            self.segments[..self.segments.partition_point(|segment| segment.first <= unit)].last()?;
        let within = unit - segment.first;
        (within < segment.units).then_some((segment.class, segment.before + within))
    }
}
