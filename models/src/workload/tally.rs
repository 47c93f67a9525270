//! Counts finished requests.

use gpuiosim_sim_core::{Duration, Latencies, Time};

use crate::request::Stage;
use crate::{Latency, Op, Part, StreamStats, Timeline};

pub(super) fn latency(latencies: &Latencies) -> Latency {
    let [p50, p99, p999, max] = [0.5, 0.99, 0.999, 1.0].map(|share| latencies.quantile_us(share));
    Latency { mean: latencies.mean_us(), p50, p99, p999, max }
}

#[derive(Clone, Debug, Default)]
struct Count {
    latencies: Latencies,
    bytes: u64,
}

impl Count {
    fn merge(&mut self, other: &Self) {
        self.latencies.merge(&other.latencies);
        self.bytes += other.bytes;
    }

    fn part(&self, window: Duration) -> Part {
        let (requests, seconds) = (self.latencies.count(), window.max(Duration(1)).as_secs());
        Part {
            requests,
            bytes: self.bytes,
            elapsed_us: window.as_us(),
            iops: requests as f64 / seconds,
            bandwidth_gb_s: self.bytes as f64 / seconds / 1e9,
            latency_us: latency(&self.latencies),
        }
    }
}

/// The requests that finished in the window: reads, writes, and the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally([Count; 3]);

impl Tally {
    #[inline(always)]
    pub(super) fn record(&mut self, op: Op, requests: u64, bytes: u64, latency: Duration) {
        let (count, bytes) = match op {
            Op::Read => (&mut self.0[0], bytes),
            Op::Write => (&mut self.0[1], bytes),
            Op::Trim | Op::Flush => (&mut self.0[2], 0),
        };
        count.latencies.record_many(latency, requests);
        count.bytes += bytes;
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(count, other)| count.merge(other));
    }

    pub fn stats(&self, window: Duration) -> StreamStats {
        let mut all = Count::default();
        self.0.iter().for_each(|count| all.merge(count));
        StreamStats { all: all.part(window), read: self.0[0].part(window), write: self.0[1].part(window) }
    }
}

/// Picoseconds in each stage, over the requests measured.
#[derive(Debug, Default)]
pub(crate) struct StageTotals {
    /// Sums are kept narrow, where they add in parallel, for as long as the latencies in them cannot overflow.
    recent: [u64; Stage::COUNT],
    recent_latency: u64,
    earlier: [u128; Stage::COUNT],
}

impl StageTotals {
    /// Adds a request, whose stages sum to `latency`.
    #[inline]
    pub(super) fn record(&mut self, stages: &[Duration; Stage::COUNT], latency: Duration) {
        self.recent_latency = self.recent_latency.checked_add(latency.0).unwrap_or_else(|| {
            (self.earlier, self.recent) = (self.totals(), [0; Stage::COUNT]);
            latency.0
        });
        self.recent.iter_mut().zip(stages).for_each(|(total, time)| *total += time.0);
    }

    pub(super) fn record_many(&mut self, stages: &[Duration; Stage::COUNT], count: u64) {
        self.earlier
            .iter_mut()
            .zip(stages)
            .for_each(|(total, time)| *total += u128::from(time.0) * u128::from(count));
    }

    pub fn totals(&self) -> [u128; Stage::COUNT] {
        std::array::from_fn(|stage| self.earlier[stage] + u128::from(self.recent[stage]))
    }
}

const MOST_INTERVALS: usize = 128;

/// Requests and bytes in equal intervals, which double in length as the run goes on.
#[derive(Debug)]
pub(crate) struct Throughput {
    interval: Duration,
    counts: Vec<(u64, u64)>,
    /// The end of the last interval in `counts`.
    end: Time,
}

impl Default for Throughput {
    fn default() -> Self {
        Self { interval: Duration::from_us(1), counts: Vec::new(), end: Time::ZERO }
    }
}

impl Throughput {
    #[inline]
    pub(super) fn record(&mut self, now: Time, requests: u64, bytes: u64) {
        self.reach(now);
        if let Some(count) = self.counts.last_mut() {
            *count = (count.0 + requests, count.1 + bytes);
        }
    }

    /// Adds intervals until the last holds `now`.
    #[inline]
    fn reach(&mut self, now: Time) {
        while now >= self.end {
            if self.counts.len() == MOST_INTERVALS {
                self.counts = self
                    .counts
                    .chunks(2)
                    .map(|pair| (pair[0].0 + pair[1].0, pair[0].1 + pair[1].1))
                    .collect();
                self.interval = self.interval * 2;
            }
            self.counts.push((0, 0));
            self.end += self.interval;
        }
    }

    pub fn timeline(&mut self, now: Time) -> Timeline {
        self.reach(now);
        let (whole, seconds) = (&self.counts[..self.counts.len() - 1], self.interval.as_secs());
        Timeline {
            interval_us: self.interval.as_us(),
            iops: whole.iter().map(|&(requests, _)| requests as f64 / seconds).collect(),
            bandwidth_gb_s: whole.iter().map(|&(_, bytes)| bytes as f64 / seconds / 1e9).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_shape_in_a_bounded_number_of_intervals() {
        let mut throughput = Throughput::default();
        let at = |us| Time::ZERO + Duration::from_us(us);
        (0..512).for_each(|us| throughput.record(at(us), 1, 1_000));
        let timeline = throughput.timeline(at(1_003));
        assert_eq!((timeline.interval_us, timeline.iops.len()), (8.0, 125));
        assert_eq!((timeline.iops[63], timeline.iops[64], timeline.bandwidth_gb_s[0]), (1e6, 0.0, 1.0));
    }
}
