//! A distribution of latencies.

use crate::Duration;

/// Each doubling of the latency has 2 to the power of this many buckets.
const PRECISION_BITS: u32 = 10;

/// Percentiles hold three figures or 1 ns, by HdrHistogram's layout of buckets. The mean and the maximum are exact.
#[derive(Clone, Debug, Default)]
pub struct Latencies {
    buckets: Vec<u64>,
    count: u64,
    total: u128,
    max: Duration,
}

#[inline]
fn bucket_of(nanoseconds: u64) -> usize {
    let shift = (nanoseconds | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    ((u64::from(shift) << PRECISION_BITS) + (nanoseconds >> shift)) as usize
}

/// The most nanoseconds that fall in a bucket.
fn top_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    ((bucket - (shift << PRECISION_BITS) + 1) as u64 * (1 << shift)) - 1
}

impl Latencies {
    /// Adds one sample.
    pub fn record(&mut self, latency: Duration) {
        self.record_many(latency, 1);
    }

    /// Adds so many equal samples.
    #[inline]
    pub fn record_many(&mut self, latency: Duration, count: u64) {
        if count > 0 {
            let bucket = bucket_of(latency.0.div_ceil(1_000));
            if bucket >= self.buckets.len() {
                self.buckets.resize(bucket + 1, 0);
            }
            self.buckets[bucket] += count;
            self.count += count;
            self.total += u128::from(latency.0) * u128::from(count);
            self.max = self.max.max(latency);
        }
    }

    /// Adds all samples of another distribution.
    pub fn merge(&mut self, other: &Self) {
        self.buckets.resize(self.buckets.len().max(other.buckets.len()), 0);
        self.buckets.iter_mut().zip(&other.buckets).for_each(|(count, other)| *count += other);
        self.count += other.count;
        self.total += other.total;
        self.max = self.max.max(other.max);
    }

    /// How many samples there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The mean in microseconds, if there is a sample.
    pub fn mean_us(&self) -> Option<f64> {
        (self.count > 0).then(|| self.total as f64 / self.count as f64 / 1e6)
    }

    /// The latency in microseconds that this share of samples does not exceed, if there is a sample.
    pub fn quantile_us(&self, share: f64) -> Option<f64> {
        let (wanted, mut seen) = (((share * self.count as f64).ceil() as u64).min(self.count).max(1), 0);
        let bucket = self.buckets.iter().position(|count| {
            seen += count;
            seen >= wanted
        })?;
        Some(Duration(top_of(bucket).saturating_mul(1_000)).min(self.max).as_us())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_hold_three_figures_and_never_pass_the_maximum() {
        let (mut low, mut high) = (Latencies::default(), Latencies::default());
        (1..=500).for_each(|us| low.record(Duration::from_us(us)));
        (501..=1_000).for_each(|us| high.record(Duration::from_us(us)));
        low.merge(&high);
        assert_eq!(low.mean_us(), Some(500.5));
        assert!((low.quantile_us(0.99).unwrap() / 990.0 - 1.0).abs() < 1e-3);
        assert_eq!(low.quantile_us(1.0), Some(1_000.0));
    }

    proptest::proptest! {
        #[test]
        fn a_bucket_ends_within_a_thousandth_of_what_falls_in_it(bits in 0..55u32, random: u64) {
            let nanoseconds = random % (1 << bits);
            let (bucket, top) = (bucket_of(nanoseconds), top_of(bucket_of(nanoseconds)));
            assert!((nanoseconds..=nanoseconds + nanoseconds / 1_000).contains(&top));
            assert_eq!((bucket_of(top), bucket_of(top + 1)), (bucket, bucket + 1));
        }
    }

    #[test]
    fn no_samples_give_no_figures() {
        assert_eq!((Latencies::default().mean_us(), Latencies::default().quantile_us(0.5)), (None, None));
    }
}
