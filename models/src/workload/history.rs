//! What a source has started and completed over the whole run, and the throughput that follows from it.
//!
//! Requests often complete in waves, so completions alone can show more than any link carries. A request's data moves
//! at some time between its start and its completion, and so what has been carried lies between those two curves.
//! The taut string between them is the evenest way to carry it all, and is nowhere steeper than what really happened.

use std::ops::{Add, Sub};

use gpuiosim_sim_core::{Duration, Time};

use super::figures::Timeline;

const MOST_INTERVALS: usize = 128;

/// Requests, and the bytes that they move.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Amount {
    pub requests: f64,
    pub bytes: f64,
}

impl Amount {
    pub fn times(self, factor: f64) -> Self {
        Self { requests: self.requests * factor, bytes: self.bytes * factor }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { requests: self.requests + other.requests, bytes: self.bytes + other.bytes }
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other.times(-1.0)
    }
}

/// Requests, then bytes.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    started: [u64; 2],
    completed: [u64; 2],
}

impl Counts {
    fn in_flight(self) -> u64 {
        self.started[0] - self.completed[0]
    }
}

fn sum(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { started: sum(self.started, other.started), completed: sum(self.completed, other.completed) }
    }
}

/// Counts in equal intervals, which double in length as the run goes on.
#[derive(Clone, Debug)]
pub(crate) struct History {
    interval: Duration,
    ended: Vec<Counts>,
    /// The interval after those, and its end.
    current: Counts,
    end: Time,
    /// The counts from the launch to the opening of the window.
    at_opening: Counts,
}

impl Default for History {
    fn default() -> Self {
        let (interval, (ended, current, at_opening)) = (Duration::from_us(1), Default::default());
        Self { interval, ended, current, end: Time::ZERO + interval, at_opening }
    }
}

impl History {
    #[inline]
    pub(super) fn start(&mut self, now: Time, bytes: u64) {
        self.reach(now);
        self.current.started = sum(self.current.started, [1, bytes]);
    }

    #[inline]
    pub(super) fn complete(&mut self, now: Time, requests: u64, bytes: u64) {
        self.reach(now);
        self.current.completed = sum(self.current.completed, [requests, bytes]);
    }

    /// Completes requests whose start was not recorded at the time.
    pub(super) fn complete_since(&mut self, start: Time, now: Time, requests: u64, bytes: u64) {
        self.complete(now, requests, bytes);
        let counts = self.ended.get_mut((start.0 / self.interval.0) as usize).unwrap_or(&mut self.current);
        counts.started = sum(counts.started, [requests, bytes]);
    }

    #[inline]
    fn reach(&mut self, now: Time) {
        if now >= self.end {
            self.add_intervals(now);
        }
    }

    #[inline(never)]
    fn add_intervals(&mut self, now: Time) {
        while now >= self.end {
            self.ended.push(std::mem::take(&mut self.current));
            if self.ended.len() == MOST_INTERVALS {
                self.ended = self.ended.chunks(2).map(|pair| pair[0] + pair[1]).collect();
                self.interval = self.interval * 2;
            }
            self.end += self.interval;
        }
    }

    fn total(&self) -> Counts {
        self.ended.iter().copied().fold(self.current, Add::add)
    }

    /// Since the launch.
    pub fn completed(&self) -> Amount {
        let [requests, bytes] = self.total().completed.map(|count| count as f64);
        Amount { requests, bytes }
    }

    /// How many more requests are in flight than when the window opened.
    pub fn change_in_flight(&self) -> f64 {
        self.total().in_flight() as f64 - self.at_opening.in_flight() as f64
    }

    pub(super) fn open_window(&mut self) {
        self.at_opening = self.total();
    }

    /// The most requests in flight at either edge of the window.
    pub fn in_flight_at_edges(&self) -> u64 {
        self.at_opening.in_flight().max(self.total().in_flight())
    }

    /// Several sources together, up to `now`.
    pub fn merged<'a>(histories: impl Iterator<Item = &'a Self>, now: Time) -> Self {
        let mut all = Self::default();
        all.reach(now);
        for mut one in histories.cloned() {
            one.reach(now);
            all.ended.iter_mut().zip(one.ended).for_each(|(all, one)| *all = *all + one);
            (all.current, all.at_opening) = (all.current + one.current, all.at_opening + one.at_opening);
        }
        all
    }

    /// The counts since the launch, at the end of each interval and at `now`.
    fn knots(&self, now: Time) -> Vec<(Time, Counts)> {
        let ends = self.ended.iter().scan((Time::ZERO, Counts::default()), |knot, &counts| {
            *knot = (knot.0 + self.interval, knot.1 + counts);
            Some(*knot)
        });
        ends.chain([(now, self.total())]).collect()
    }

    /// What was carried in the window, at a rate that the path is known to have reached.
    pub fn carried(&self, opened: Time, now: Time) -> Amount {
        let mut knots = self.knots(now);
        let opening = knots.partition_point(|knot| knot.0 < opened);
        knots.insert(opening, (opened, self.at_opening));
        let carried = strings(&knots, Amount::default());
        carried[knots.len() - 1] - carried[opening]
    }

    /// What was carried in each whole interval. Where the run's end leaves that open, it goes on at `each_second`.
    /// A job has none, and its last interval counts too.
    pub fn timeline(&self, now: Time, each_second: Option<Amount>) -> Timeline {
        let carried = strings(&self.knots(now), each_second.unwrap_or_default());
        let intervals = self.ended.len() + usize::from(each_second.is_none());
        let rates = || {
            let before = [Amount::default()].into_iter().chain(carried.iter().copied());
            let amounts = carried[..intervals].iter().zip(before).map(|(&by_end, before)| by_end - before);
            amounts.map(|amount| amount.times(1.0 / self.interval.as_secs()))
        };
        Timeline {
            interval_us: self.interval.as_us(),
            iops: rates().map(|rate| rate.requests.max(0.0)).collect(),
            bandwidth_gb_s: rates().map(|rate| rate.bytes.max(0.0) / 1e9).collect(),
            ..Timeline::default()
        }
    }
}

fn strings(knots: &[(Time, Counts)], last_slope: Amount) -> Vec<Amount> {
    let [requests, bytes] = [(0, last_slope.requests), (1, last_slope.bytes)].map(|(which, last_slope)| {
        let gate = |(time, counts): &(Time, Counts)| Gate {
            seconds: (*time - Time::ZERO).as_secs(),
            low: counts.completed[which] as f64,
            high: counts.started[which] as f64,
        };
        taut_string(&knots.iter().map(gate).collect::<Vec<_>>(), last_slope)
    });
    requests.into_iter().zip(bytes).map(|(requests, bytes)| Amount { requests, bytes }).collect()
}

#[derive(Clone, Copy)]
struct Gate {
    seconds: f64,
    low: f64,
    high: f64,
}

/// The height at each gate of a string that is pulled tight through them all, from the origin.
/// Its free end leaves as near to `last_slope` as the gates allow.
fn taut_string(gates: &[Gate], last_slope: f64) -> Vec<f64> {
    let (mut heights, mut from) = (Vec::new(), (0.0, 0.0));
    while heights.len() < gates.len() {
        let ahead = &gates[heights.len()..];
        // The least and the most slope that pass the gates so far, each with the gate that sets it.
        let (mut least, mut most, mut bend) = ((0.0, 0), (f64::INFINITY, 0), None);
        for (at, gate) in ahead.iter().enumerate().filter(|(_, gate)| gate.seconds > from.0) {
            let [low, high] =
                [gate.low, gate.high].map(|height| (height - from.1).max(0.0) / (gate.seconds - from.0));
            if low > most.0 || high < least.0 {
                bend = Some(if low > most.0 { most } else { least });
                break;
            }
            least = if low >= least.0 { (low, at) } else { least };
            most = if high <= most.0 { (high, at) } else { most };
        }
        let (slope, last) = bend.unwrap_or((last_slope.max(least.0).min(most.0), ahead.len() - 1));
        heights.extend(ahead[..=last].iter().map(|gate| from.1 + slope * (gate.seconds - from.0)));
        from = (ahead[last].seconds, heights[heights.len() - 1]);
    }
    heights
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(us: u64) -> Time {
        Time::ZERO + Duration::from_us(us)
    }

    fn is_near(value: f64, expected: f64) -> bool {
        (value - expected).abs() <= 0.02 * expected + 1e-6
    }

    #[test]
    fn a_long_run_keeps_its_shape_in_a_bounded_number_of_intervals() {
        let mut history = History::default();
        (0..512).for_each(|us| history.complete_since(at(us), at(us), 1, 1_000));
        let timeline =
            History::merged([&history].into_iter(), at(1_003)).timeline(at(1_003), Some(Amount::default()));
        assert_eq!((timeline.interval_us, timeline.iops.len()), (8.0, 125));
        assert!(is_near(timeline.iops[63], 1e6) && is_near(timeline.iops[64], 0.0));
        assert!(is_near(timeline.bandwidth_gb_s[0], 1.0));
    }

    /// A hundred requests start together and complete together, once in each millisecond.
    fn waves(opens_us: u64, closes_us: u64) -> History {
        let mut history = History::default();
        for us in 0..closes_us {
            if us == opens_us {
                history.open_window();
            }
            if us % 1_000 == 0 {
                history.complete(at(us), if us > 0 { 100 } else { 0 }, 0);
                (0..100).for_each(|_| history.start(at(us), 0));
            }
        }
        History::merged([&history].into_iter(), at(closes_us))
    }

    #[test]
    fn a_window_gets_the_rate_of_the_waves_whether_it_catches_one_or_none() {
        for opens in [2_900, 3_300] {
            let carried = waves(opens, opens + 200).carried(at(opens), at(opens + 200));
            assert!(is_near(carried.requests, 20.0), "{carried:?}");
        }
    }

    #[test]
    fn the_timeline_spreads_a_wave_over_the_time_that_it_was_in_flight() {
        let timeline = waves(0, 4_500).timeline(at(4_500), Some(Amount { requests: 1e5, bytes: 0.0 }));
        assert!(timeline.iops.iter().all(|&iops| is_near(iops, 1e5)), "{:?}", timeline.iops);
    }
}
