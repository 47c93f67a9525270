//! Draws the operation, size and address of each synthetic request.

use gpuiosim_sim_core::{Duration, RandomStream};
use rand::Rng;

use super::addresses::Addresses;
use super::{Region, TraceRecord, WorkloadParams};
use crate::base::Op;

pub(crate) struct Generator {
    region: Region,
    addresses: Addresses,
    /// Each size, with the share of requests that have it or an earlier one. Empty if all are one block.
    sizes: Vec<(u64, f64)>,
    read_share: f64,
    trim_share: f64,
    flush_every: Option<u32>,
    unflushed: u32,
    random: RandomStream,
}

impl Generator {
    /// An ordered pattern starts at the block `first`.
    pub fn new(
        params: &WorkloadParams,
        region: Region,
        first: u64,
        files: u32,
        random: RandomStream,
    ) -> Self {
        let distribution = (!params.is_sequential()).then_some(params.distribution);
        let sizes =
            params.sizes().filter(|_| params.block_sizes.is_some()).scan(0.0, |sum, (size, share)| {
                *sum += share;
                Some((size, *sum))
            });
        Self {
            region,
            addresses: Addresses::new(distribution, params, region, first, files),
            sizes: sizes.collect(),
            read_share: params.read_share(),
            trim_share: params.trim_fraction,
            flush_every: params.flush_every,
            unflushed: 0,
            random,
        }
    }

    #[inline(always)]
    pub fn next(&mut self) -> TraceRecord {
        let time = Duration::ZERO;
        if self.flush_every == Some(self.unflushed) {
            self.unflushed = 0;
            return TraceRecord { time, op: Op::Flush, offset: 0, bytes: 0 };
        }
        let random = &mut self.random;
        let op = if random.random_bool(self.read_share) {
            Op::Read
        } else if random.random_bool(self.trim_share) {
            Op::Trim
        } else {
            self.unflushed = self.unflushed.wrapping_add(1);
            Op::Write
        };
        let (bytes, blocks) = match self.sizes.split_last() {
            None => (self.region.block_size, 1),
            Some((last, others)) => {
                let draw: f64 = random.random();
                let bytes = others.iter().find(|size| draw < size.1).unwrap_or(last).0;
                (bytes, bytes.div_ceil(self.region.block_size))
            }
        };
        TraceRecord { time, op, offset: self.region.address(self.addresses.next(blocks, random)), bytes }
    }
}
