//! What has been carried, in equal intervals that double in length as the run goes on.

use gpuiosim_sim_core::{Duration, Time};

use super::SampleId;

const MOST_INTERVALS: usize = 128;

#[derive(Clone, Debug, Default)]
pub(crate) struct Carried {
    pub requests: f64,
    pub bytes: f64,
    /// The bytes for which each probe stands.
    pub samples: Vec<f64>,
}

impl Carried {
    pub(super) fn clear(&mut self) {
        (self.requests, self.bytes) = (0.0, 0.0);
        self.samples.fill(0.0);
    }

    pub(super) fn like(&mut self, sample: SampleId, bytes: f64) {
        self.samples.resize(self.samples.len().max(sample.0 + 1), 0.0);
        self.samples[sample.0] += bytes;
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        self.requests += other.requests * times;
        self.bytes += other.bytes * times;
        self.samples.resize(self.samples.len().max(other.samples.len()), 0.0);
        self.samples.iter_mut().zip(&other.samples).for_each(|(own, other)| *own += other * times);
    }
}

#[derive(Debug)]
pub(crate) struct Ledger {
    pub interval: Duration,
    pub ended: Vec<Carried>,
    pub current: Carried,
    end: Time,
}

impl Default for Ledger {
    fn default() -> Self {
        let interval = Duration::from_us(1);
        Self { interval, ended: Vec::new(), current: Carried::default(), end: Time::ZERO + interval }
    }
}

impl Ledger {
    pub(super) fn add(&mut self, mut from: Time, to: Time, each_second: &Carried) {
        while to >= self.end {
            self.current.add(each_second, (self.end - from).as_secs());
            self.ended.push(std::mem::take(&mut self.current));
            if self.ended.len() == MOST_INTERVALS {
                let joined = |pair: &[Carried]| {
                    let mut both = pair[0].clone();
                    both.add(&pair[1], 1.0);
                    both
                };
                (self.ended, self.interval) = (self.ended.chunks(2).map(joined).collect(), self.interval * 2);
            }
            (from, self.end) = (self.end, self.end + self.interval);
        }
        self.current.add(each_second, (to - from).as_secs());
    }

    pub fn total(&self) -> Carried {
        let mut total = self.current.clone();
        self.ended.iter().for_each(|interval| total.add(interval, 1.0));
        total
    }
}
