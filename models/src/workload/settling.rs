//! The window of a run that measures until its figures are stable.
//!
//! This is the method of batch means. Completions fall into equal batches, which double in size as the run goes on, and
//! the spread between batches gives the standard error of each source's mean latency. In a closed loop that is also the
//! error of its throughput, by Little's law. A transient widens the spread, so the run goes on until it is diluted.
//!
//! A state that changes nothing until it ends, such as a buffer that fills, cannot be seen. `workload.warmup` covers it.

use gpuiosim_sim_core::{Duration, Time};

const FEWEST_BATCHES: usize = 6;
const MOST_BATCHES: usize = 32;
/// A window holds at least this many requests over the precision, so that at 1 % its p99 rests on 50 of them.
const LEAST_REQUESTS: f64 = 50.0;
/// It gives up after this many over the square of the precision: enough if they vary ten times as much as their mean.
const MOST_REQUESTS: f64 = 100.0;
/// In those limits a request counts once for each piece of this size, since it is the mean of its pieces.
const PIECE: u64 = 64 << 10;

/// What a completion does to the window.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Window {
    Opens,
    Closes,
}

/// The requests of one source in one batch.
#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    requests: f64,
    microseconds: f64,
}

#[derive(Debug)]
pub(crate) struct Settling {
    precision: f64,
    /// The warm-up lasts until this time, and for so many more completions. None once it is over.
    warm_up: Option<(Time, u64)>,
    batch_size: u64,
    left_in_batch: u64,
    pieces: u64,
    /// The batches of each source. The last is still filling.
    sources: Vec<Vec<Sum>>,
}

impl Settling {
    /// A batch starts as `depth` requests, so that requests which complete together fall into one.
    pub fn new(precision: f64, warm_up: (Time, u64), depth: u64, sources: usize) -> Self {
        Self {
            precision,
            warm_up: Some(warm_up),
            batch_size: depth.max(1),
            left_in_batch: depth.max(1),
            pieces: 0,
            sources: vec![vec![Sum::default()]; sources],
        }
    }

    /// The most requests that a window of this precision holds, unless its fewest batches hold more.
    pub fn most_requests(precision: f64) -> f64 {
        MOST_REQUESTS / (precision * precision)
    }

    #[inline(never)]
    pub fn record(&mut self, now: Time, source: usize, bytes: u64, latency: Duration) -> Option<Window> {
        if let Some((until, left)) = &mut self.warm_up {
            *left = left.saturating_sub(1);
            let is_over = *left == 0 && now >= *until;
            return self.warm_up.take_if(|_| is_over).map(|_| Window::Opens);
        }
        let sum = self.sources[source].last_mut()?;
        *sum = Sum { requests: sum.requests + 1.0, microseconds: sum.microseconds + latency.as_us() };
        self.pieces += bytes.div_ceil(PIECE).max(1);
        self.left_in_batch -= 1;
        (self.left_in_batch == 0 && self.end_batch()).then_some(Window::Closes)
    }

    /// Whether the run is over. If not, it starts another batch.
    fn end_batch(&mut self) -> bool {
        let (batches, pieces) = (self.sources[0].len(), self.pieces as f64);
        let is_stable = pieces >= LEAST_REQUESTS / self.precision && self.shortfall().is_none();
        let is_over =
            batches >= FEWEST_BATCHES && (is_stable || pieces >= Self::most_requests(self.precision));
        if batches == MOST_BATCHES {
            let merged = |pair: &[Sum]| Sum {
                requests: pair[0].requests + pair[1].requests,
                microseconds: pair[0].microseconds + pair[1].microseconds,
            };
            self.sources.iter_mut().for_each(|sums| *sums = sums.chunks(2).map(merged).collect());
            self.batch_size *= 2;
        }
        if !is_over {
            self.sources.iter_mut().for_each(|sums| sums.push(Sum::default()));
        }
        self.left_in_batch = self.batch_size;
        is_over
    }

    /// The source that is least stable, and the relative standard error of its mean latency, if that is over the precision.
    pub fn shortfall(&self) -> Option<(usize, f64)> {
        let errors = self.sources.iter().map(|sums| standard_error(sums)).enumerate();
        errors.filter(|&(_, error)| error > self.precision).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// The relative standard error of a ratio of sums. It is zero for a source that has completed nothing.
fn standard_error(sums: &[Sum]) -> f64 {
    let requests: f64 = sums.iter().map(|sum| sum.requests).sum();
    let total: f64 = sums.iter().map(|sum| sum.microseconds).sum();
    if total == 0.0 {
        return 0.0;
    }
    let squares: f64 =
        sums.iter().map(|sum| (sum.microseconds - sum.requests * total / requests).powi(2)).sum();
    let batches = sums.len() as f64;
    (squares * batches / (batches - 1.0).max(1.0)).sqrt() / total
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many requests were measured, and whether they were stable, if the n-th takes `latency(n)` microseconds.
    fn measured(bytes: u64, latency: impl Fn(u64) -> u64) -> (u64, bool) {
        let mut settling = Settling::new(0.02, (Time::ZERO, 1), 4, 1);
        assert_eq!(settling.record(Time::ZERO, 0, bytes, Duration::ZERO), Some(Window::Opens));
        let last =
            (1..).find(|&n| settling.record(Time::ZERO, 0, bytes, Duration::from_us(latency(n))).is_some());
        (last.unwrap(), settling.shortfall().is_none())
    }

    #[test]
    fn a_steady_run_ends_at_the_least_window_and_sooner_if_its_requests_are_large() {
        assert_eq!([measured(4096, |_| 10), measured(1 << 30, |_| 10)], [(2_560, true), (24, true)]);
    }

    #[test]
    fn a_transient_is_diluted_to_the_precision() {
        let (requests, is_stable) = measured(4096, |n| if n <= 500 { 1 } else { 10 });
        assert!(is_stable && 500.0 * 0.9 / (requests as f64) < 0.021, "{requests}");
    }

    #[test]
    fn latency_that_grows_without_end_is_given_up_on() {
        assert_eq!(measured(4096, |n| n), (253_952, false));
    }

    #[test]
    fn the_warm_up_waits_for_both_its_requests_and_its_time() {
        let later = Time::ZERO + Duration::from_us(5);
        let mut settling = Settling::new(0.02, (later, 2), 1, 1);
        let steps = [Time::ZERO, Time::ZERO, later].map(|now| settling.record(now, 0, 1, Duration::ZERO));
        assert_eq!(steps, [None, None, Some(Window::Opens)]);
    }
}
