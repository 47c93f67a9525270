//! The `[arch.metadata]` table, and the blocks of metadata that lead to each byte of a file.
//!
//! The striped space is cut into equal files. Metadata blocks are numbered without gaps, file by file.

use gpuiosim_sim_core::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::Invalid;

pub(super) const BLOCK_BYTES: u64 = 4096;
/// A block of a file's own map holds 8 B addresses.
pub(super) const MAP_ENTRIES: u64 = 512;
/// F2FS's, as recalled: the names in a directory block, the addresses in an inode and in a node, and the direct
/// nodes that an inode names itself.
const NAMES: u64 = 214;
const INODE_ENTRIES: u64 = 923;
const NODE_ENTRIES: u64 = 1018;
const INODE_NODES: u64 = 2;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MetadataParams {
    /// The size of each file.
    pub file_size: Bytes,
    /// GPU memory for each stream's metadata. Without it, all of it fits.
    pub cache: Option<Bytes>,
    /// Whether opening the files, before the run, has loaded as much metadata as fits.
    pub preloaded: bool,
    /// Changed metadata that may wait in GPU memory. Beyond it, a writer first writes the oldest back.
    pub dirty: Bytes,
}

impl MetadataParams {
    pub fn check(&self) -> Result<(), Invalid> {
        let (block, most) = (Bytes(BLOCK_BYTES), Bytes(1 << 50));
        let sizes = [
            ("file_size", self.file_size, block, most),
            ("cache", self.cache.unwrap_or(block), block, most),
            ("dirty", self.dirty, Bytes(0), most),
        ];
        Invalid::unless_all_within("arch.metadata", &sizes)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MetadataLayout {
    /// Whether it is a whole file system, and not only a map in each file.
    pub is_whole: bool,
    /// The data blocks of a file, and its blocks of metadata.
    file_blocks: u64,
    per_file: u64,
    indirect_nodes: u64,
    directory: u64,
}

impl MetadataLayout {
    pub fn new(is_whole: bool, file_size: u64, capacity: u64) -> Self {
        let file_blocks = file_size.min(capacity).div_ceil(BLOCK_BYTES);
        let direct_nodes = file_blocks.saturating_sub(INODE_ENTRIES).div_ceil(NODE_ENTRIES);
        let indirect_nodes = direct_nodes.saturating_sub(INODE_NODES).div_ceil(NODE_ENTRIES);
        let per_file =
            if is_whole { 1 + indirect_nodes + direct_nodes } else { file_blocks.div_ceil(MAP_ENTRIES) };
        let directory =
            if is_whole { capacity.div_ceil(file_blocks * BLOCK_BYTES).div_ceil(NAMES) } else { 0 };
        Self { is_whole, file_blocks, per_file, indirect_nodes, directory }
    }

    /// Lookups that depend on each other: a directory, an inode, an indirect node and a direct one; or just the map.
    pub fn levels(&self) -> u8 {
        if self.is_whole { 4 } else { 1 }
    }

    /// The most data blocks that can be passed over without missing a block of metadata.
    pub fn stride(&self) -> u64 {
        let last = match self.is_whole {
            true if self.file_blocks <= INODE_ENTRIES => self.file_blocks,
            true => (self.file_blocks - INODE_ENTRIES - 1) % NODE_ENTRIES + 1,
            false => (self.file_blocks - 1) % MAP_ENTRIES + 1,
        };
        last.min(MAP_ENTRIES)
    }

    /// The data that there is for each block of the files' own metadata.
    pub fn data_per_block(&self) -> u64 {
        self.file_blocks * BLOCK_BYTES / self.per_file
    }

    /// Which of those stretches of data a metadata block is used with, and for how many of them it is.
    /// A directory's blocks have no such place, and are used with all.
    pub fn use_of(&self, block: u64) -> (Option<u64>, f64) {
        let place = block.checked_sub(self.directory);
        let stretches = match place.filter(|_| self.is_whole).map(|place| place % self.per_file) {
            Some(0) => self.per_file,
            Some(node) if node <= self.indirect_nodes => self.per_file.min(NODE_ENTRIES),
            _ => 1,
        };
        (place, stretches as f64)
    }

    /// The metadata block at one level of the way to a data block, if that way has the level.
    pub fn block(&self, level: u8, data_block: u64) -> Option<u64> {
        let (file, within) = (data_block / self.file_blocks, data_block % self.file_blocks);
        let first = self.directory + file * self.per_file;
        let direct = within.checked_sub(INODE_ENTRIES).map(|beyond| beyond / NODE_ENTRIES);
        match level {
            _ if !self.is_whole => Some(first + within / MAP_ENTRIES),
            0 => Some(file / NAMES),
            1 => Some(first),
            2 => Some(first + 1 + direct?.checked_sub(INODE_NODES)? / NODE_ENTRIES),
            _ => Some(first + 1 + self.indirect_nodes + direct?),
        }
    }

    /// The block that holds a data block's address.
    pub fn holder(&self, data_block: u64) -> Option<u64> {
        (0..self.levels()).rev().find_map(|level| self.block(level, data_block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_to_a_block_is_longer_the_further_it_is_into_its_file() {
        let layout = MetadataLayout::new(true, 4000 * BLOCK_BYTES, 8000 * BLOCK_BYTES);
        let way = |block| (0..4).filter_map(|level| layout.block(level, block)).collect::<Vec<_>>();
        assert_eq!([way(922), way(923), way(2959)], [vec![0, 1], vec![0, 1, 3], vec![0, 1, 2, 5]]);
        assert_eq!((way(3999), way(4000)), (vec![0, 1, 2, 6], vec![0, 7]));
    }
}
