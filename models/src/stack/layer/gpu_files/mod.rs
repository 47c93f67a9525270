//! Files on the GPU: before a warp's lanes build their commands, they look up where the blocks are.
//!
//! Either each file carries its own map and the host has allocated it, as in GeminiFS (Qiu et al., FAST 2025), or
//! the whole file system is on the GPU, as in GoFS (SOSP 2025). A lookup that misses reads 4 KiB of metadata through
//! the same queues. In a whole file system a write also takes a block and dirties the node that points to it.
//!
//! The cache of metadata is direct-mapped. Files are unfragmented and stay in place, so a log's cleaning is left
//! out, as are checkpoints, the table of nodes' addresses, and creating files.

mod layout;

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Readings, Time};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use layout::MetadataParams;

use crate::base::cache::Misses;
use crate::base::{OldLines, Op, Replacement, Request, RequestId, Stage, Traffic};
use crate::hardware::gpu::WarpOps;
use crate::stack::executor::gpu::{GpuEvent, Outcome, WarpContext, Warps};
use layout::{BLOCK_BYTES, MetadataLayout};

/// The buffers of metadata start here, above those of data.
pub(crate) const METADATA: u64 = 1 << 60;
/// Load the entry of each of the map's two levels.
const MAP: WarpOps = WarpOps { misses: 2, ..WarpOps::NONE };
/// Take a reference to a node, and load its entry.
const NODE: WarpOps = WarpOps { misses: 1, atomics: 1, ..WarpOps::NONE };
/// Take a block from the SM's own log, and under the node's lock store its address and mark the old one free.
const ALLOCATE: WarpOps = WarpOps { atomics: 2, stores: 2, fences: 1, ..WarpOps::NONE };

/// One warp's way through the metadata.
#[derive(Default)]
struct Walk {
    /// The transfers that wait for it.
    held: Vec<RequestId>,
    /// The next level to look at. The one after the last is that of the changes.
    level: u8,
    /// Its own reads or writes of metadata, each with its block, and whether its lanes have been given them.
    own: Vec<(RequestId, u64)>,
    is_issued: bool,
    /// Blocks that others are reading, and since when it has done nothing but wait for them.
    awaited: u32,
    parked: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Files {
    layout: MetadataLayout,
    capacity: u64,
    slots: u64,
    is_preloaded: bool,
    /// What long use has left in the slots that the run has not filled.
    past: Option<OldLines>,
    /// The block in each slot that has been filled during the run.
    filled: FxHashMap<u64, u64>,
    /// Blocks being read, and the other warps that wait for each.
    coming: Misses<u64, u32>,
    /// Changed blocks, oldest first.
    dirty: VecDeque<u64>,
    is_dirty: FxHashSet<u64>,
    most_dirty: usize,
    walks: Vec<Walk>,
    /// Room for the blocks of one level.
    blocks: Vec<u64>,
    lookups: u64,
    reads: u64,
    writes: u64,
    changes: u64,
}

impl Files {
    /// `capacity` is that of the striped space. The cache starts as long use by `traffic` would leave it.
    pub fn new(params: &MetadataParams, is_whole: bool, capacity: u64, traffic: &[Traffic]) -> Self {
        let layout = MetadataLayout::new(is_whole, params.file_size.0, capacity);
        let slots = params.cache.map_or(u64::MAX, |cache| cache.0 / BLOCK_BYTES);
        Self {
            layout,
            capacity,
            slots,
            past: OldLines::new(traffic, layout.data_per_block(), slots, Replacement::Fifo),
            is_preloaded: params.preloaded,
            most_dirty: (params.dirty.0 / BLOCK_BYTES) as usize,
            ..Self::default()
        }
    }

    /// Holds back the transfers that a warp has just been given.
    pub fn accept(&mut self, warp: u32, warps: &mut Warps) {
        self.walks.resize_with(warps.len() as usize, Walk::default);
        let walk = &mut self.walks[warp as usize];
        warps.swap_transfers(warp, &mut walk.held);
        walk.level = 0;
    }

    /// Takes a warp, which has no transfer in flight, to the next thing that it must wait for.
    pub fn advance(&mut self, warp: u32, gpu: &mut WarpContext) -> Outcome {
        let (now, walk) = (gpu.now(), &mut self.walks[warp as usize]);
        if walk.held.is_empty() {
            return Outcome::Done;
        }
        if !walk.own.is_empty() && !std::mem::replace(&mut walk.is_issued, true) {
            walk.own.iter().for_each(|&(request, _)| gpu.warps.transfer(warp, &[request]));
            return Outcome::Transfers;
        }
        self.retire(warp, gpu);
        let walk = &mut self.walks[warp as usize];
        if walk.awaited > 0 {
            walk.parked = Some(now);
            gpu.wait(warp, walk.awaited);
            return Outcome::Waits;
        }
        let time = self.look(warp, gpu);
        if time > Duration::ZERO {
            gpu.set_io(warp, Some(0));
            gpu.schedule(now + time, GpuEvent::Cached(warp));
            return Outcome::Waits;
        }
        let held = &mut self.walks[warp as usize].held;
        held.iter().for_each(|&request| gpu.io.requests[request].charge(Stage::Cache, now));
        gpu.warps.swap_transfers(warp, held);
        Outcome::Transfers
    }

    /// Ends a warp's own reads and writes of metadata, and wakes those who waited for them.
    fn retire(&mut self, warp: u32, gpu: &mut WarpContext) {
        self.walks[warp as usize].is_issued = false;
        while let Some((request, block)) = self.walks[warp as usize].own.pop() {
            let is_read = gpu.io.requests[request].op == Op::Read;
            gpu.io.requests.remove(request);
            if !is_read {
                continue;
            }
            self.filled.insert(block % self.slots, block);
            for waiter in self.coming.end(block) {
                let walk = &mut self.walks[waiter as usize];
                walk.awaited -= 1;
                if let Some(since) = walk.parked.take_if(|_| walk.awaited == 0) {
                    gpu.schedule(gpu.first_poll(since, gpu.now()), GpuEvent::Cached(waiter));
                }
            }
        }
    }

    /// Goes down the levels until one needs the drives, or none is left. Gives the time that this takes.
    fn look(&mut self, warp: u32, gpu: &mut WarpContext) -> Duration {
        let (layout, mut time) = (self.layout, Duration::ZERO);
        loop {
            let walk = &mut self.walks[warp as usize];
            let level = walk.level;
            if level > layout.levels() || !walk.own.is_empty() || walk.awaited > 0 {
                return time;
            }
            walk.level += 1;
            let ops = if level < layout.levels() {
                self.gather(warp, gpu, |op, block| layout.block(level, block).filter(|_| op != Op::Flush));
                self.find(warp, gpu);
                if layout.is_whole { NODE } else { MAP }
            } else {
                let changes = |op| layout.is_whole && matches!(op, Op::Write | Op::Trim);
                self.gather(warp, gpu, |op, block| layout.holder(block).filter(|_| changes(op)));
                self.change(warp, gpu);
                ALLOCATE
            };
            let lanes = self.blocks.len().max(self.walks[warp as usize].own.len()) as u32;
            for first in (0..lanes).step_by(gpu.warps.spec.lanes as usize) {
                time += gpu.run(warp, (lanes - first).min(gpu.warps.spec.lanes), ops);
            }
        }
    }

    /// Lists the metadata blocks that `wanted` names for the data blocks of a warp's transfers, each once.
    fn gather(&mut self, warp: u32, gpu: &mut WarpContext, wanted: impl Fn(Op, u64) -> Option<u64>) {
        self.blocks.clear();
        for &request in &self.walks[warp as usize].held {
            let Request { op, offset, bytes, .. } = gpu.io.requests[request];
            let (first, last) = (offset / BLOCK_BYTES, (offset + bytes.max(1) - 1) / BLOCK_BYTES);
            let sampled = (first..last).step_by(self.layout.stride() as usize).chain([last]);
            self.blocks.extend(sampled.filter_map(|block| wanted(op, block)));
        }
        self.blocks.sort_unstable();
        self.blocks.dedup();
    }

    /// The warp reads each listed block that is absent, and waits for each that another is reading.
    fn find(&mut self, warp: u32, gpu: &mut WarpContext) {
        self.lookups += self.blocks.len() as u64;
        for place in 0..self.blocks.len() {
            let block = self.blocks[place];
            let slot = block % self.slots;
            let was_there = || match &self.past {
                Some(past) => {
                    let (line, times) = self.layout.use_of(block);
                    line.is_none_or(|line| OldLines::happens(block, past.hit_ratio(line, times)))
                }
                None => self.is_preloaded && slot == block,
            };
            if self.filled.get(&slot).map_or_else(was_there, |&filled| filled == block) {
                continue;
            }
            if !self.coming.begin(block) {
                self.coming.wait_for(block, warp);
                self.walks[warp as usize].awaited += 1;
            } else {
                self.reads += 1;
                self.start(warp, Op::Read, block, gpu);
            }
        }
    }

    /// Dirties the listed blocks, and writes back those over the limit or, before a flush, all.
    fn change(&mut self, warp: u32, gpu: &mut WarpContext) {
        self.changes += self.blocks.len() as u64;
        self.dirty.extend(self.blocks.iter().filter(|&&block| self.is_dirty.insert(block)));
        let flushes =
            self.walks[warp as usize].held.iter().any(|&request| gpu.io.requests[request].op == Op::Flush);
        while self.dirty.len() > if flushes { 0 } else { self.most_dirty }
            && let Some(block) = self.dirty.pop_front()
        {
            self.is_dirty.remove(&block);
            self.writes += 1;
            self.start(warp, Op::Write, block, gpu);
        }
    }

    /// Metadata lies at the end of the striped space, from the last block backwards.
    fn start(&mut self, warp: u32, op: Op, block: u64, gpu: &mut WarpContext) {
        let (walk, blocks) = (&mut self.walks[warp as usize], (self.capacity / BLOCK_BYTES).max(1));
        let (offset, bytes) = ((blocks - 1 - block % blocks) * BLOCK_BYTES, BLOCK_BYTES.min(self.capacity));
        let request = Request::new(op, offset, bytes, gpu.io.requests[walk.held[0]].initiator, gpu.now());
        let address = METADATA + block % self.slots * BLOCK_BYTES;
        walk.own.push((gpu.io.requests.insert(Request { address, ..request }), block));
    }

    pub fn read_meters(&self, readings: &mut Readings) {
        readings.count("arch.metadata_lookups", self.lookups as f64);
        readings.count("arch.metadata_reads", self.reads as f64);
        readings.count("arch.metadata_writes", self.writes as f64);
        // Changes that find their block dirty are taken too, so a few hot blocks settle at once.
        let [held, taken] =
            [self.dirty.len() as u64, self.changes].map(|blocks| (blocks * BLOCK_BYTES) as f64);
        readings.reservoir("the GPU's room for changed metadata", held, taken);
    }
}
