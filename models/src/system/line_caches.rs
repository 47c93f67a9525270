//! The caches of lines in GPU memory. Each architecture that has one has its own on every GPU.

use gpuiosim_sim_core::Bytes;

use super::machine::Machine;
use super::scenario::Scenario;
use super::tenants::Tenant;
use crate::base::Invalid;
use crate::stack::SECTOR_BYTES;
use crate::stack::plan::{CacheStart, GpuCacheLayer};
use crate::workload::MAIN_STREAM;

/// A line takes memory once it is used, and a warm cache has used them all.
const MOST_LINES: u64 = 1 << 31;
/// The line of a cache whose requests are smaller than a sector: BaM's usual one.
const SMALL_BLOCKS_LINE: u64 = 4096;
pub(crate) const MOST_WARM_LINES: u64 = 1 << 25;

pub(super) struct LineCacheSpec<'a> {
    /// The stream whose architecture it belongs to.
    pub owner: &'a str,
    pub layer: GpuCacheLayer,
    pub start: Option<CacheStart>,
    pub capacity: Bytes,
    /// The key that gives that capacity.
    pub key: String,
    pub line: u64,
}

impl LineCacheSpec<'_> {
    pub fn is_warm(&self) -> bool {
        self.start == Some(CacheStart::Warm)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let most = if self.is_warm() { MOST_WARM_LINES } else { MOST_LINES };
        Invalid::unless_within(&self.key, self.capacity, Bytes(self.line), Bytes(self.line * most))
    }
}

impl Scenario {
    /// The cache that a stream's GPU threads go through.
    pub(super) fn line_cache<'a>(&self, stream: &'a str) -> Option<LineCacheSpec<'a>> {
        let (owner, arch) = (self.arch_owner(stream), self.arch_of(stream));
        let layer = arch.layers.gpu_cache?;
        let memory = self
            .workload
            .memory
            .filter(|_| owner == MAIN_STREAM && arch.is_on_gpu() && self.workload.is_application());
        let choices = [
            (layer.capacity, "arch.cache"),
            (memory, "workload.memory"),
            (layer.tier.map(|tier| tier.gpu_cache), "arch.tier.gpu_cache"),
        ];
        let (capacity, key) = choices.into_iter().find_map(|(capacity, key)| Some((capacity?, key)))?;
        // Reads reach a cache below the codec in whole tiles.
        let tile = arch
            .layers
            .compression
            .filter(|_| layer.line.is_none())
            .map(|codec| codec.stored_tile(arch.alignment()));
        let (key, line) = (self.key_for(owner, key), tile.unwrap_or_else(|| self.line_size(owner)));
        (capacity.0 > 0).then_some(LineCacheSpec {
            owner,
            layer,
            start: arch.cache_start,
            capacity,
            key,
            line,
        })
    }

    /// That of `[arch]` comes first.
    pub(super) fn line_caches(&self) -> impl Iterator<Item = LineCacheSpec<'_>> {
        let owners = self.streams().map(|(name, _)| name).filter(|&name| self.arch_owner(name) == name);
        owners.filter_map(|owner| self.line_cache(owner))
    }

    /// A line of a stream's cache, and the most that a GPU thread asks for at once on an application's behalf.
    pub(super) fn line_size(&self, owner: &str) -> u64 {
        let block = self.stream.get(owner).unwrap_or(&self.workload).block_size.0;
        let usual =
            if block < SECTOR_BYTES { SMALL_BLOCKS_LINE } else { block.next_multiple_of(SECTOR_BYTES) };
        self.arch_of(owner).layers.gpu_cache.and_then(|cache| cache.line).map_or(usual, |line| line.0)
    }
}

impl Machine<'_> {
    /// Where a tenant's cache is in `World::line_caches`.
    pub(super) fn line_cache_of(&self, tenant: &Tenant) -> Option<usize> {
        let owner = self.scenario.arch_owner(tenant.stream);
        Some(
            self.scenario.line_caches().position(|cache| cache.owner == owner)? * self.gpus.len()
                + tenant.client.gpu?,
        )
    }
}
