//! Sorts a drive's LBAs into classes that the workload overwrites at about the same rate.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::hardware::ssd::WrittenRange;
use crate::hardware::ssd::geometry::Geometry;

/// Rates within this factor of each other may share a class.
const RATE_STEP: f64 = 1.5;
/// A unit that is rewritten more seldom than this share of the host's writes would give a period that no float holds.
const LEAST_SHARE: f64 = 1e-12;
/// Greedy GC takes a superblock soon after a sweep has passed through it. In long runs, that comes at about this share
/// of its lifetime.
const SWEPT_AT: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OverwritePattern {
    /// Written once and never again.
    Still,
    Random,
    /// By a sweep. Until the class is cut in two, others may write it as well.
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
    /// The part of that which its fastest sweep writes.
    pub swept: f64,
    /// Units that are written together. It has no bound for what only a sweep overwrites.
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

    /// Host writes in which its fastest sweep comes round.
    pub fn sweep_period(&self) -> f64 {
        self.addresses as f64 / self.swept
    }

    /// Its first addresses, whose data a sweep will overwrite before GC moves it again, and the rest, whose data dies as
    /// at random. `lifetime` is that of superblocks in which it lies with all other data.
    pub fn cut(&self, lifetime: Option<f64>) -> Vec<Self> {
        let period = self.sweep_period();
        if self.pattern != OverwritePattern::Sequential || lifetime.is_some_and(|lifetime| period <= lifetime)
        {
            let run = if self.pattern == OverwritePattern::Random { self.run } else { u64::MAX };
            return vec![Self { run, ..self.clone() }];
        }
        let spared = (1.0 - self.share / self.swept).exp();
        let stay = lifetime.map_or(period, |lifetime| (period - lifetime).min(SWEPT_AT * lifetime));
        let share = self.swept * spared;
        let units = ((share * stay).round() as u64).min(self.units);
        let due = Self { units, addresses: units, share, run: u64::MAX, ..self.with_addresses(0..units) };
        let rest = Self {
            pattern: OverwritePattern::Random,
            units: self.units - units,
            addresses: self.addresses - units,
            share: (self.share - share).max(LEAST_SHARE),
            ..self.with_addresses(units..self.addresses)
        };
        [due, rest].into_iter().filter(|class| class.addresses > 0).collect()
    }

    /// Only those that have so many of its addresses below them.
    fn with_addresses(&self, kept: Range<u64>) -> Self {
        let within = |segment: &Segment| {
            let (start, end) =
                (segment.before.max(kept.start), (segment.before + segment.units).min(kept.end));
            let first = segment.first + (start - segment.before);
            (start < end).then(|| Segment {
                first,
                units: end - start,
                before: start - kept.start,
                ..*segment
            })
        };
        Self { segments: self.segments.iter().filter_map(within).collect(), ..*self }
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
            let (mut rate, mut sweeps, mut run) = (0.0, BTreeMap::new(), u64::MAX);
            // Where ranges overlap, data lies with the handle that writes it most.
            let (mut trims, mut handle, mut fastest) = (0.0, 0, 0.0);
            for (covered, range) in ranges.iter().filter(|(covered, _)| covered.contains(&first)) {
                let own = (range.weight / total).max(LEAST_SHARE) / (covered.end - covered.start) as f64;
                rate += own;
                if own > fastest {
                    (handle, fastest) = (range.handle, own);
                }
                if range.sequential {
                    *sweeps.entry(range.writer).or_insert(0.0) += own;
                } else if range.write_size >= geometry.unit_bytes {
                    // A trim unmaps only whole units. A sweep's trims free nothing that its writes would not.
                    trims += own * range.trimmed / (1.0 - range.trimmed);
                }
                run = run.min((range.write_size / geometry.unit_bytes).max(1));
            }
            let swept = sweeps.into_values().fold(0.0, f64::max);
            let pattern = match rate {
                0.0 if !rest_filled => continue,
                0.0 => OverwritePattern::Still,
                _ if swept > 0.0 => OverwritePattern::Sequential,
                _ => OverwritePattern::Random,
            };
            let steps = [rate, swept].map(|rate| f64::log(rate, RATE_STEP).floor() as i64);
            let class = classes.entry((pattern, steps, handle)).or_insert(WriteClass {
                pattern,
                handle,
                units: 0,
                addresses: 0,
                share: 0.0,
                swept: 0.0,
                run,
                segments: Vec::new(),
            });
            class.segments.push(Segment { first, units, class: 0, before: class.addresses });
            class.addresses += units;
            class.units +=
                if trims > 0.0 { (units as f64 * rate / (rate + trims)).ceil() as u64 } else { units };
            class.share += rate * units as f64;
            class.swept += swept * units as f64;
            class.run = class.run.min(run);
        }
        Some(Self::of(classes.into_values().collect()))
    }

    fn of(mut all: Vec<WriteClass>) -> Self {
        for (index, class) in all.iter_mut().enumerate() {
            class.segments.iter_mut().for_each(|segment| segment.class = index);
        }
        let mut segments: Vec<_> = all.iter().flat_map(|class| class.segments.iter().copied()).collect();
        segments.sort_unstable_by_key(|segment| segment.first);
        Self { all, segments }
    }

    /// With each class cut, for superblocks of this lifetime.
    pub fn cut(&self, lifetime: Option<f64>) -> Self {
        Self::of(self.all.iter().flat_map(|class| class.cut(lifetime)).collect())
    }

    /// A unit's class, and how many units of that class lie below it.
    pub fn find(&self, unit: u64) -> Option<(usize, u64)> {
        let segment =
            self.segments[..self.segments.partition_point(|segment| segment.first <= unit)].last()?;
        let within = unit - segment.first;
        (within < segment.units).then_some((segment.class, segment.before + within))
    }
}
