//! Where a workload reads and writes and how often, so that drives and caches can start as long use by it would leave them.

use super::params::Distribution;
use super::{Region, TraceError, TraceRecord, WorkloadParams};
use crate::base::{Op, Order, Traffic};
use crate::hardware::ssd::WrittenRange;

/// A closed loop's rate is not known before the run. Beside other streams, it is weighed as if each request took this long.
const NOMINAL_SECONDS: f64 = 100e-6;
const TRACE_BUCKETS: u64 = 256;

/// Gives the requests that a source would make, one after another, without simulating them.
pub(crate) type DryRun = Box<dyn FnMut() -> Result<Option<TraceRecord>, TraceError>>;

/// Requests a second that a stream is taken to make, until a run shows better.
pub(crate) fn nominal_rate(params: &WorkloadParams) -> f64 {
    params.rate.map_or(f64::from(params.outstanding()) / NOMINAL_SECONDS, |rate| rate.0)
}

/// The ranges of the striped space that a source of so many requests a second reads and writes, weighed in bytes a second.
pub(crate) fn synthetic_traffic(params: &WorkloadParams, rate: f64, region: Region) -> Vec<Traffic> {
    let (weight, writes) =
        (rate * params.mean_data_bytes(), (1.0 - params.read_share()) * (1.0 - params.trim_fraction));
    let order = match params.distribution {
        _ if params.is_sequential() => Order::Cyclic,
        Distribution::Strided => Order::Cyclic,
        Distribution::Shuffled => Order::Shuffled,
        Distribution::Uniform | Distribution::HotCold | Distribution::Zipf => Order::Random,
    };
    let hot = region.hot_blocks(params);
    let parts = match params.distribution {
        Distribution::HotCold if !params.is_sequential() && hot < region.blocks => {
            vec![(0, hot, params.hot_requests), (hot, region.blocks, 1.0 - params.hot_requests)]
        }
        Distribution::Zipf if !params.is_sequential() => zipf_parts(region.blocks, params.zipf_exponent),
        _ => vec![(0, region.blocks, 1.0)],
    };
    let total: f64 = parts.iter().map(|part| part.2).sum();
    let ranges = parts.into_iter().map(|(first, end, part)| Traffic {
        start: region.address(first),
        end: region.address(end),
        weight: weight * part / total,
        request_bytes: params.mean_size() * u64::from(params.requests_in_a_run()),
        order,
        write_share: writes / (writes + params.read_share()),
    });
    ranges.filter(|range| range.weight > 0.0).collect()
}

/// Runs of blocks that double in length, each with its popularity.
fn zipf_parts(blocks: u64, exponent: f64) -> Vec<(u64, u64, f64)> {
    let integral = |x: f64| {
        if (exponent - 1.0).abs() < 1e-9 { x.ln() } else { x.powf(1.0 - exponent) / (1.0 - exponent) }
    };
    let starts = (0..63).map(|power| (1u64 << power) - 1).take_while(|&start| start < blocks);
    let part = |start: u64| {
        let end = (2 * start + 1).min(blocks);
        (start, end, if start == 0 { 1.0 } else { integral(end as f64 + 0.5) - integral(start as f64 + 0.5) })
    };
    starts.map(part).collect()
}

/// Goes through a whole trace or application, and gives the extent of its writes in each of a few hundred parts of the space.
/// With them comes the bandwidth, reads included, that their weights take it to have.
pub(crate) fn traced_writes(
    mut next: DryRun,
    capacity: u64,
    is_paced: bool,
) -> Result<(Vec<WrittenRange>, f64), TraceError> {
    #[derive(Clone, Copy)]
    struct Bucket {
        start: u64,
        end: u64,
        bytes: u64,
        writes: u64,
        in_order: u64,
        last_end: u64,
    }
    let empty = Bucket { start: u64::MAX, end: 0, bytes: 0, writes: 0, in_order: 0, last_end: 0 };
    let (mut buckets, mut seconds) = (vec![empty; TRACE_BUCKETS as usize], NOMINAL_SECONDS);
    let mut moved = 0.0;
    while let Some(record) = next()? {
        seconds = seconds.max(record.time.as_secs());
        moved += record.op.data_bytes(record.bytes) as f64;
        if record.op == Op::Write {
            let bucket = &mut buckets[(record.offset / capacity.div_ceil(TRACE_BUCKETS)) as usize];
            bucket.in_order += u64::from(record.offset == bucket.last_end);
            bucket.last_end = record.offset + record.bytes;
            (bucket.start, bucket.end) = (bucket.start.min(record.offset), bucket.end.max(bucket.last_end));
            (bucket.bytes, bucket.writes) = (bucket.bytes + record.bytes, bucket.writes + 1);
        }
    }
    let written = buckets.into_iter().filter(|bucket| bucket.writes > 0);
    let ranges = written.map(|Bucket { start, end, bytes, writes, in_order, .. }| WrittenRange {
        start,
        end,
        weight: bytes as f64 / seconds,
        write_size: bytes / writes,
        sequential: 2 * in_order > writes,
        is_paced,
        trimmed: 0.0,
        handle: 0,
        writer: 0,
    });
    Ok((ranges.collect(), moved / seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zipf_runs_carry_the_popularity_of_their_blocks() {
        let parts = zipf_parts(1_000, 0.99);
        assert_eq!((parts[0].0, parts[parts.len() - 1].1), (0, 1_000));
        for (start, end, weight) in parts {
            let exact: f64 = (start + 1..=end).map(|rank| (rank as f64).powf(-0.99)).sum();
            assert!((weight / exact - 1.0).abs() < 0.02, "{start}..{end}");
        }
    }
}
