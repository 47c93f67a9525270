//! Which block of a region a request goes to.

use gpuiosim_sim_core::{RandomStream, Shuffle};
use rand::Rng;
use rand_distr::Zipf;

use super::WorkloadParams;
use super::params::Distribution;

/// Equal blocks that follow each other in the striped space.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub start: u64,
    pub block_size: u64,
    /// At least one.
    pub blocks: u64,
}

impl Region {
    pub fn bytes(&self) -> u64 {
        self.blocks * self.block_size
    }

    pub(super) fn address(&self, block: u64) -> u64 {
        self.start + block * self.block_size
    }

    /// The first block of one of so many equal parts.
    pub fn part(&self, index: usize, parts: usize) -> u64 {
        (u128::from(self.blocks) * index as u128 / parts as u128) as u64
    }

    /// The number of blocks in the hot part.
    pub(super) fn hot_blocks(&self, params: &WorkloadParams) -> u64 {
        ((self.blocks as f64 * params.hot_span).round() as u64).clamp(1, self.blocks)
    }
}

/// Files start within so many bytes of their parts' starts, so that they are not all on one drive of a stripe at once.
const STAGGER: u64 = 64 << 20;
/// Its multiples spread evenly between 0 and 1.
const GOLDEN: f64 = 0.618_033_988_749_895;

/// The blocks of one file, and the next that will be read or written.
#[derive(Clone)]
struct File {
    start: u64,
    end: u64,
    next: u64,
}

#[derive(Clone)]
enum Order {
    /// The files take turns.
    Sequential(Vec<File>),
    Strided(u64),
    /// Each pass starts at a place of its own, so that no two have the same order.
    Shuffled {
        shuffle: Shuffle,
        shift: u64,
    },
    Uniform,
    HotCold {
        hot_blocks: u64,
        hot_requests: f64,
    },
    Zipf(Zipf<f64>),
}

#[derive(Clone)]
pub(super) struct Addresses {
    order: Order,
    blocks: u64,
    /// How far an ordered walk has come, or the file whose turn it is.
    next: u64,
}

impl Addresses {
    /// Without a distribution, blocks come in order in each of so many files. An ordered walk starts at `first`.
    pub fn new(
        distribution: Option<Distribution>,
        shape: &WorkloadParams,
        region: Region,
        first: u64,
        files: u32,
    ) -> Self {
        let (blocks, hot_blocks) = (region.blocks, region.hot_blocks(shape));
        let order = match distribution {
            None => {
                let longest =
                    shape.sizes().map(|(size, _)| size.div_ceil(region.block_size)).max().unwrap_or(1);
                let count = u64::from(files).min(blocks / longest).max(1) as usize;
                let file = |index| {
                    let (start, end) = (region.part(index, count), region.part(index + 1, count));
                    let stagger = (index as f64 * GOLDEN).fract()
                        * (STAGGER / region.block_size).max(count as u64) as f64;
                    File { start, end, next: start + (first / count as u64 + stagger as u64) % (end - start) }
                };
                return Self { order: Order::Sequential((0..count).map(file).collect()), blocks, next: 0 };
            }
            Some(Distribution::Strided) => {
                Order::Strided(shape.stride.0.div_ceil(region.block_size).min(blocks))
            }
            Some(Distribution::Shuffled) => Order::Shuffled { shuffle: Shuffle::new(blocks, 1), shift: 0 },
            Some(Distribution::HotCold) if hot_blocks < blocks => {
                Order::HotCold { hot_blocks, hot_requests: shape.hot_requests }
            }
            Some(Distribution::Zipf) => {
                Order::Zipf(Zipf::new(blocks as f64, shape.zipf_exponent).expect("the exponent was checked"))
            }
            Some(Distribution::Uniform | Distribution::HotCold) => Order::Uniform,
        };
        Self { order, blocks, next: first }
    }

    /// The first of `length` blocks, which must fit the region.
    #[inline(always)]
    pub fn next(&mut self, length: u64, random: &mut RandomStream) -> u64 {
        let (blocks, here) = (self.blocks, self.next);
        let block = match &mut self.order {
            Order::Sequential(files) => {
                self.next = if here + 1 == files.len() as u64 { 0 } else { here + 1 };
                let file = &mut files[here as usize];
                let block = if file.next + length > file.end { file.start } else { file.next };
                file.next = block + length;
                block
            }
            &mut Order::Strided(stride) => {
                self.next = if here + stride < blocks { here + stride } else { (here + 1) % stride };
                here
            }
            Order::Shuffled { shuffle, shift } => {
                let block = shuffle.forward((shuffle.forward(here) + *shift) % blocks);
                self.next = (here + 1) % blocks;
                *shift = (*shift + u64::from(self.next == 0)) % blocks;
                block
            }
            Order::Uniform => random.random_range(0..blocks),
            &mut Order::HotCold { hot_blocks, hot_requests } => {
                let range = if random.random_bool(hot_requests) { 0..hot_blocks } else { hot_blocks..blocks };
                random.random_range(range)
            }
            Order::Zipf(zipf) => (random.sample(*zipf) as u64).clamp(1, blocks) - 1,
        };
        block.min(blocks - length)
    }
}

#[cfg(test)]
mod tests {
    use gpuiosim_sim_core::random_stream;

    use super::*;

    fn walk(order: Order, blocks: u64, count: usize) -> Vec<u64> {
        let (mut addresses, mut random) = (Addresses { order, blocks, next: 0 }, random_stream(1, ""));
        (0..count).map(|_| addresses.next(1, &mut random)).collect()
    }

    #[test]
    fn a_strided_walk_moves_on_by_one_block_with_each_lap() {
        assert_eq!(walk(Order::Strided(3), 7, 9), [0, 3, 6, 1, 4, 2, 5, 0, 3]);
    }

    #[test]
    fn each_shuffled_pass_has_every_block_once_in_an_order_of_its_own() {
        let blocks = walk(Order::Shuffled { shuffle: Shuffle::new(100, 1), shift: 0 }, 100, 200);
        assert_ne!(blocks[..100], blocks[100..]);
        for pass in blocks.chunks(100) {
            let mut sorted = pass.to_vec();
            sorted.sort_unstable();
            assert!(!pass.is_sorted() && sorted.into_iter().eq(0..100));
        }
    }
}
