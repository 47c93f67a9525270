//! Draws the operation, size and address of each synthetic request.

use gpuiosim_sim_core::{Duration, RandomStream};
use rand::Rng;

use super::addresses::Addresses;
use super::params::Pattern;
use super::{Region, TraceRecord, WorkloadParams};
use crate::base::Op;

/// The most files of all copies together, which is the most files of one.
const MOST_POSITIONS: u32 = 65_536;

pub(crate) struct Generator {
    region: Region,
    /// The walks that requests take turns at: one for each copy. Under `rw`, as many more follow for the writes.
    walks: Vec<Addresses>,
    copies: usize,
    /// The copy whose turn it is.
    turn: usize,
    /// The requests that follow each one at a drawn address, how many of them are still to come, and the block of the next.
    followers: u32,
    followers_left: u32,
    following: u64,
    /// Each size, with the share of requests that have it or an earlier one. Empty if all are one block.
    sizes: Vec<(u64, f64)>,
    write_size: Option<u64>,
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
        let write_size = params.write_size();
        let differ = params.block_sizes.is_some() || write_size.is_some();
        let sizes = params.drawn_sizes().filter(|_| differ).scan(0.0, |sum, (size, share)| {
            *sum += share;
            Some((size, *sum))
        });
        let copies = params.copies_in_order();
        // Copies share their files, so those are not one for each thread.
        let files = if copies > 1 { params.files.unwrap_or(1).min(MOST_POSITIONS / copies) } else { files };
        let walks = copies as usize * if params.pattern == Pattern::Rw { 2 } else { 1 };
        Self {
            region,
            walks: vec![Addresses::new(distribution, params, region, first, files); walks],
            copies: copies as usize,
            turn: 0,
            followers: params.requests_in_a_run() - 1,
            followers_left: 0,
            following: 0,
            sizes: sizes.collect(),
            write_size,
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
        let (bytes, blocks) = match (self.sizes.split_last(), self.write_size) {
            (None, _) => (self.region.block_size, 1),
            (_, Some(bytes)) if op != Op::Read => (bytes, bytes.div_ceil(self.region.block_size)),
            (Some((last, others)), _) => {
                let draw: f64 = random.random();
                let bytes = others.iter().find(|size| draw < size.1).unwrap_or(last).0;
                (bytes, bytes.div_ceil(self.region.block_size))
            }
        };
        let walk = self.turn + if op == Op::Read { 0 } else { self.walks.len() - self.copies };
        self.turn = if self.turn + 1 == self.copies { 0 } else { self.turn + 1 };
        // With one size for reads and one for writes, each is aligned to its own, as in fio.
        let alignment = (self.write_size.is_some() && self.sizes.len() == 1).then_some(blocks);
        let following = alignment.map_or(self.following, |blocks| self.following.next_multiple_of(blocks));
        let block = if self.followers_left > 0 && following + blocks <= self.region.blocks {
            self.followers_left -= 1;
            following
        } else {
            self.followers_left = self.followers;
            let drawn = self.walks[walk].next(blocks, random);
            alignment.map_or(drawn, |blocks| drawn - drawn % blocks)
        };
        self.following = block + blocks;
        TraceRecord { time, op, offset: self.region.address(block), bytes }
    }
}

#[cfg(test)]
mod tests {
    use gpuiosim_sim_core::random_stream;

    use super::*;
    use crate::testing::scenario;

    /// The first requests of a workload over 1,000 blocks of 4 KiB: whether each reads, its block and its blocks.
    fn requests(keys: &str) -> Vec<(bool, u64, u64)> {
        let (params, region) = (scenario(keys).workload, Region { start: 0, block_size: 4096, blocks: 1000 });
        let mut generator = Generator::new(&params, region, 0, 1, random_stream(1, ""));
        let requests = std::iter::repeat_with(|| generator.next()).take(500);
        requests.map(|one| (one.op == Op::Read, one.offset / 4096, one.bytes / 4096)).collect()
    }

    #[test]
    fn the_reads_and_the_writes_of_a_sequential_mix_each_go_in_order_from_the_start() {
        let all = requests("workload.pattern='rw' workload.read_fraction=0.9");
        let blocks = |reads| Vec::from_iter(all.iter().filter(|one| one.0 == reads).map(|one| one.1));
        assert!((430..470).contains(&blocks(true).len()));
        assert!([true, false].map(blocks).iter().all(|own| own.iter().copied().eq(0..own.len() as u64)));
    }

    #[test]
    fn copies_go_through_the_same_blocks() {
        let all = requests("workload.pattern='write' workload.copies=3");
        assert!(all.iter().map(|one| one.1).eq((0..500).map(|index| index / 3)));
    }

    #[test]
    fn a_run_goes_on_in_order_from_a_random_address_until_its_length_or_the_end_of_the_span() {
        let all = requests("workload.pattern='randread' workload.run_length=8");
        let runs: Vec<_> = all.chunk_by(|a, b| a.1 + 1 == b.1).collect();
        assert!(runs[..runs.len() - 1].iter().all(|run| run.len() == 8 || run[run.len() - 1].1 == 999));
        assert!(runs.len() >= 500 / 8 && !runs.is_sorted_by_key(|run| run[0].1));
    }

    #[test]
    fn a_run_of_reads_and_larger_writes_never_goes_back() {
        let all =
            requests("workload.pattern='randrw' workload.write_block_size='16KiB' workload.run_length=500");
        let turns = all.windows(2).filter(|pair| pair[1].1 < pair[0].1 + pair[0].2);
        assert!(turns.into_iter().all(|pair| pair[0].1 + pair[0].2 > 996));
    }

    #[test]
    fn writes_may_have_a_size_of_their_own_and_are_aligned_to_it() {
        let all = requests("workload.pattern='randrw' workload.write_block_size='64KiB'");
        assert!(
            all.iter().all(|&(reads, at, blocks)| blocks == if reads { 1 } else { 16 } && at % blocks == 0)
        );
        assert!(all.iter().any(|one| one.0) && all.iter().any(|one| !one.0));
    }
}
