//! Moves a replica's blocks between its GPUs and one tier, in one direction.
//!
//! Transfers take their turns, as they do in a connector's queue, and each GPU moves its own shard of each. In host
//! memory a piece is one layer's keys or values of a block. On the drives neighbouring blocks share a file, which is laid
//! out layer by layer, and a piece is a file or one layer of it.

use std::collections::VecDeque;

use super::prompts::Grain;
use super::shard::Shard;
use super::store::Slotted;
use crate::base::{Leg, Op};
use crate::hardware::host::PAGE_BYTES;
use crate::workload::job::IoPath;
use crate::workload::{Access, Asked, Batch, Pieces, Runtime};

/// Where one GPU keeps its shards in a tier.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub start: u64,
    pub bytes: u64,
    /// Whether another GPU has the same shard and the same region, and writes it for both.
    pub is_borrowed: bool,
}

/// How a tier lays entries out, on each GPU's behalf.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    shard: Shard,
    grain: Grain,
    /// The entries in a file. None in host memory.
    file: Option<u32>,
}

impl Layout {
    pub fn in_memory(shard: Shard, grain: Grain) -> Self {
        Self { shard, grain, file: None }
    }

    pub fn on_drives(shard: Shard, grain: Grain, file_tokens: u32) -> Self {
        Self { shard, grain, file: Some(file_tokens.div_ceil(grain.entry)) }
    }

    /// What so many tokens take. O_DIRECT and cuFile want each layer to start a page.
    fn bytes(&self, tokens: u32) -> u64 {
        let alignment = self.file.map_or(1, |_| PAGE_BYTES);
        self.shard.layer_bytes(tokens).next_multiple_of(alignment) * u64::from(self.shard.kv_layers)
    }

    fn slot_bytes(&self) -> u64 {
        self.bytes(self.grain.entry)
    }

    /// The entries that fit a region. A model with no KV cache has none.
    pub fn slots(&self, room: u64) -> u64 {
        room.checked_div(self.slot_bytes()).unwrap_or(0)
    }

    /// The parts of each file that are moved one after another, and the size of a whole piece.
    pub fn pieces(&self, by_layer: bool) -> (u32, u64) {
        let layers = self.shard.kv_layers;
        match self.file.map(|entries| self.bytes(entries * self.grain.entry)) {
            None => (layers, self.shard.layer_bytes(self.grain.block).div_ceil(2)),
            Some(file) if by_layer => (layers, file / u64::from(layers)),
            Some(file) => (1, file),
        }
    }

    /// The files that hold some entries, up to the prompt's token `end`, and the tokens in them.
    fn files(&self, entries: &[Slotted], end: u32) -> (Vec<Access>, u32) {
        let (each, mut all) = (self.grain.entry, 0);
        let file = |own: &[Slotted]| {
            let tokens = own.iter().map(|&(place, _)| end.saturating_sub(place * each).min(each)).sum();
            all += tokens;
            Access { offset: u64::from(own[0].1) * self.slot_bytes(), bytes: self.bytes(tokens) }
        };
        let files = entries.chunks(self.file.unwrap_or(1) as usize).map(file);
        (files.filter(|file| file.bytes > 0).collect(), all)
    }

    /// One layer of one block of the entry in a slot.
    pub(super) fn block(&self, slot: u32, layer: u32, block: u32) -> Access {
        let (bytes, of_entry) = (self.shard.layer_bytes(self.grain.block), self.slot_bytes());
        let layer = u64::from(layer) * of_entry / u64::from(self.shard.kv_layers);
        Access { offset: u64::from(slot) * of_entry + layer + u64::from(block) * bytes, bytes }
    }
}

/// What is to be moved. Offsets are within a region.
pub(super) enum Cargo {
    /// Entries of a prompt, up to its token `end`.
    Entries {
        entries: Vec<Slotted>,
        end: u32,
    },
    /// What a decode step attends to.
    Sparse(Vec<Access>),
    Weights,
    Flush,
}

pub(crate) struct Mover {
    op: Op,
    pub(super) layout: Layout,
    by_layer: bool,
    /// Each GPU's way to the tier, and its place there.
    pub(super) paths: Vec<(IoPath, Region)>,
    /// The requests that each has in flight, and the largest that its architecture makes.
    depth: u32,
    largest: u64,
    /// Each with the running prompt that waits for it. The first is under way, in so many batches.
    queue: VecDeque<(Option<u32>, Cargo)>,
    batches: usize,
    /// What all the GPUs have been asked to move.
    pub(super) bytes: u64,
}

impl Mover {
    pub fn new(op: Op, layout: Layout, by_layer: bool, mut paths: Vec<(IoPath, Region)>, depth: u32) -> Self {
        paths.retain(|(_, region)| op == Op::Read || !region.is_borrowed);
        let largest = layout.file.map_or(u64::MAX, |_| paths[0].0.loader.grain());
        Self { op, layout, by_layer, paths, depth, largest, queue: VecDeque::new(), batches: 0, bytes: 0 }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    /// Its batches have this tag.
    pub(super) fn push(&mut self, prompt: Option<u32>, cargo: Cargo, tag: u32, runtime: &mut impl Runtime) {
        self.queue.push_back((prompt, cargo));
        if self.queue.len() == 1 {
            self.start(tag, runtime);
        }
    }

    /// One of its batches has ended. Gives the transfer, if that was its last.
    pub(super) fn served(&mut self, tag: u32, runtime: &mut impl Runtime) -> Option<(Option<u32>, Cargo)> {
        self.batches -= 1;
        let ended = (self.batches == 0).then(|| self.queue.pop_front())??;
        self.start(tag, runtime);
        Some(ended)
    }

    fn start<R: Runtime>(&mut self, tag: u32, runtime: &mut R) {
        let (Some((_, cargo)), layout) = (self.queue.front(), &self.layout) else { return };
        let (accesses, count) = match cargo {
            Cargo::Entries { entries, end } => {
                let (files, tokens) = layout.files(entries, *end);
                (files, u64::from(tokens.div_ceil(layout.grain.block) * layout.shard.kv_layers))
            }
            Cargo::Sparse(blocks) => (blocks.clone(), blocks.len() as u64),
            Cargo::Weights => (vec![layout.shard.weights(0)], 1),
            Cargo::Flush => (Vec::new(), 0),
        };
        let bytes = accesses.iter().map(|access| access.bytes).sum();
        // A report's requests are those of storage.
        let asked = layout.file.map_or(Asked::default(), |_| Asked { count, bytes });
        for (number, (path, region)) in self.paths.iter().enumerate() {
            let place = |access: &Access| Access {
                offset: region.start + access.offset.min(region.bytes.saturating_sub(access.bytes)),
                ..*access
            };
            let mut own: Vec<_> = accesses.iter().map(place).collect();
            let op = if matches!(cargo, Cargo::Flush) { Op::Flush } else { self.op };
            let batch = runtime.open_batch(Batch::new(path.source, op, asked, tag, runtime.now()));
            if matches!(cargo, Cargo::Sparse(_)) {
                own = path.loader.requests(&own);
            }
            if R::counts_when_ordered(path.loader.staging()) {
                *runtime.moved(path.source) += own.iter().map(|access| access.bytes).sum::<u64>();
            }
            match cargo {
                Cargo::Entries { .. } => {
                    let (parts, piece) = layout.pieces(self.by_layer);
                    runtime.order_in_turn(
                        batch,
                        Pieces::new(own, parts, piece.min(self.largest)),
                        self.depth,
                    );
                }
                Cargo::Weights => runtime.order_in_turn(
                    batch,
                    Pieces::of(layout.shard.weights(number), self.largest),
                    self.depth,
                ),
                Cargo::Sparse(_) => {
                    runtime.order(batch, Leg::Whole, own);
                    path.loader.result.into_iter().for_each(|result| runtime.reduce_batch(batch, result));
                }
                Cargo::Flush => runtime.order(batch, Leg::Whole, path.flush_requests(runtime)),
            }
        }
        self.batches = self.paths.len();
        self.bytes += bytes * self.paths.len() as u64;
    }
}
