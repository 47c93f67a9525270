//! What each tier carried, and how busy each kind of resource was, over the course of a job.

use std::collections::BTreeMap;

use gpuiosim_sim_core::{Meter, Readings, Time};

use super::resource_kind;
use super::run::System;
use crate::hardware::host::PAGE_BYTES;
use crate::workload::Timeline;
use crate::workload::job::COMPUTE;

/// A kind of resource that never reaches this share of the busiest one's peak is left out.
const NOTABLE: f64 = 0.05;
/// Events between readings of the meters, for each 16 drives.
const READING_EVENTS: u64 = 1 << 14;
/// A reading is kept only if the run has grown by this part since the last.
const FINEST: u64 = 512;

#[derive(Clone, Debug, Default)]
pub(super) struct Activity {
    bytes: BTreeMap<&'static str, f64>,
    /// The seconds of the busiest resource of each kind, in each direction.
    busy: BTreeMap<(String, &'static str), f64>,
}

impl Activity {
    /// `times` gives how many like resources share the work of each one.
    pub fn of(readings: &Readings, times: impl Fn(&str, Meter) -> f64) -> Self {
        let dram = readings
            .counters()
            .filter(|(name, _)| name.starts_with("cost.dram."))
            .map(|(_, bytes)| bytes)
            .sum();
        let bytes = [
            ("drive_reads", readings.counter("ssd.read_bytes")),
            ("drive_writes", readings.counter("ssd.written_bytes")),
            ("page_cache_hits", readings.counter("cost.page_cache_hits") * PAGE_BYTES as f64),
            ("host_dram", dram),
            ("all_reduce", readings.counter("collective.bytes")),
        ];
        let mut busy = BTreeMap::new();
        // A kernel's compute is counted only as it ends.
        for (name, meter, seconds) in readings.meters().filter(|one| !one.1.is_slots && one.1 != COMPUTE) {
            let most = busy.entry((resource_kind(name), meter.what)).or_insert(0.0f64);
            *most = most.max(seconds / times(name, meter));
        }
        Self { bytes: bytes.into(), busy }
    }

    pub fn plus(mut self, other: &Self, times: f64) -> Self {
        if times != 0.0 {
            other
                .bytes
                .iter()
                .for_each(|(&tier, bytes)| *self.bytes.entry(tier).or_default() += bytes * times);
            other
                .busy
                .iter()
                .for_each(|(kind, busy)| *self.busy.entry(kind.clone()).or_default() += busy * times);
        }
        self
    }
}

impl Timeline {
    /// Takes what was done in each of its intervals.
    pub(super) fn add_activity(&mut self, intervals: &[Activity]) {
        let (seconds, rounded) = (self.interval_us / 1e6, |value: f64| (value.max(0.0) * 1e4).round() / 1e4);
        for (place, activity) in intervals.iter().enumerate() {
            let raise = |all: &mut BTreeMap<String, Vec<f64>>, name: &str, value: f64| {
                let series = all.entry(name.to_owned()).or_insert_with(|| vec![0.0; intervals.len()]);
                series[place] = series[place].max(rounded(value));
            };
            activity
                .bytes
                .iter()
                .for_each(|(tier, bytes)| raise(&mut self.tiers_gb_s, tier, bytes / seconds / 1e9));
            activity
                .busy
                .iter()
                .for_each(|((kind, _), busy)| raise(&mut self.utilisation, kind, (busy / seconds).min(1.0)));
        }
        self.tiers_gb_s.retain(|_, series| series.iter().any(|&rate| rate > 0.0));
        let peak = self.utilisation.values().flatten().copied().fold(0.0, f64::max);
        self.utilisation.retain(|_, series| series.iter().any(|&share| share > NOTABLE * peak));
    }
}

/// What the meters of a run of events have shown, now and then.
#[derive(Default)]
pub(super) struct ActivityLog {
    readings: Vec<(Time, Activity)>,
    due: u64,
}

impl ActivityLog {
    fn at(&self, time: Time) -> Activity {
        let after = self.readings.partition_point(|reading| reading.0 < time).min(self.readings.len() - 1);
        let nothing = (Time::ZERO, Activity::default());
        let ((start, before), (end, after)) =
            (after.checked_sub(1).map_or(&nothing, |place| &self.readings[place]), &self.readings[after]);
        let part = time.since(*start).as_secs() / (*end - *start).as_secs().max(f64::MIN_POSITIVE);
        Activity::default().plus(before, 1.0 - part).plus(after, part)
    }
}

impl System<'_> {
    /// Reads the meters of a job, if it is time.
    #[inline]
    pub(super) fn log_activity(&mut self) {
        let (events, now) = (self.world.io.agenda.processed(), self.world.now());
        let has_moved_on = |last: &(Time, _)| now - last.0 > (now - Time::ZERO) / FINEST;
        if self.job.is_some()
            && events >= self.activity.due
            && self.activity.readings.last().is_none_or(has_moved_on)
        {
            self.activity.due = events + READING_EVENTS * (1 + self.machine.drives.len() as u64 / 16);
            self.activity.readings.push((now, Activity::of(&self.read_meters(), |_, _| 1.0)));
        }
    }

    /// `at_end` is what the meters show now.
    pub(super) fn add_activity(&mut self, timeline: &mut Timeline, at_end: &Readings) {
        if self.job.is_some() {
            let now = self.world.now();
            self.activity.readings.push((now, Activity::of(at_end, |_, _| 1.0)));
            let end = |interval: usize| {
                self.activity.at(Time((timeline.interval_us * 1e6 * interval as f64) as u64).min(now))
            };
            let each: Vec<_> = (0..timeline.iops.len())
                .map(|interval| end(interval + 1).plus(&end(interval), -1.0))
                .collect();
            timeline.add_activity(&each);
        }
    }
}
