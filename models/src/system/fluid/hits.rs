//! What an application finds in its page cache.

use super::run::Run;
use super::validity::{BULK_BYTES, outside};
use crate::base::Op;
use crate::flow::ObjectCache;
use crate::workload::{Access, Batch};

/// Hits at random are few while they are no more than this share of the bytes, or no more than so many items.
const FEW_HITS: f64 = 0.05;
const FEW_ITEMS: u64 = 16;

/// A page cache, the tenants that use it, and whether any is a synthetic stream's.
#[derive(Default)]
pub(super) struct SharedCache {
    pub objects: ObjectCache,
    pub users: Vec<usize>,
    pub has_streams: bool,
    /// The bytes that have been asked for at random, and those that hit.
    drawn: u64,
    drawn_hits: u64,
}

impl SharedCache {
    pub fn new(capacity: u64, users: Vec<usize>, has_streams: bool) -> Self {
        Self { objects: ObjectCache::new(capacity), users, has_streams, ..Self::default() }
    }
}

impl Run<'_> {
    /// Of `all` the bytes of some accesses, those that the page cache has or, if they are written, has dirty.
    pub fn hits(&mut self, batch: Batch, accesses: &[Access], all: u64) -> u64 {
        let (place, main) = (usize::from(batch.source), &self.machine.scenario.workload);
        let written_back = (batch.op != Op::Read).then(|| self.lanes.written_back(place, &self.fluid));
        let Some(cache) = self.lanes.page_cache(place) else { return 0 };
        // A file that is streamed is cut differently in each epoch, so what is kept of it is its start.
        let dataset = main.training.as_ref().and_then(|training| training.dataset);
        let streamed = batch.file.filter(|_| dataset.is_some_and(|dataset| dataset.streams_files()));
        // Phases merge the items that lie together, which differ from step to step, so each is an object of its own.
        let item = main.smallest_access().map(|size| size.max(BULK_BYTES));
        let objects = accesses.iter().flat_map(|access| {
            let start = streamed.map_or(access.offset, |file| file.offset);
            let (first, size) =
                item.map_or((start, access.end() - start), |size| (start.next_multiple_of(size), size));
            (first..access.end()).step_by(size.max(1) as usize).map(move |offset| (offset, size))
        });
        let hits = match written_back {
            Some(written_back) => u64::from(cache.objects.overwrites(objects, written_back)) * all,
            None => {
                let (found, asked) = objects.fold((0, 0), |(found, asked), (offset, size)| {
                    (found + u64::from(cache.objects.touch(offset, size)) * size, asked + size)
                });
                (u128::from(all) * u128::from(found) / u128::from(asked.max(1))) as u64
            }
        };
        if main.draws_addresses(self.tenants[place].stream, batch.op) {
            (cache.drawn, cache.drawn_hits) = (cache.drawn + all, cache.drawn_hits + hits);
        }
        let few = (FEW_ITEMS * item.unwrap_or(0)).max((FEW_HITS * cache.drawn as f64) as u64);
        let what = if hits > 0 && cache.has_streams {
            "the application depends on which of its pages a stream evicts from the page cache"
        } else if cache.drawn_hits > few {
            "the application's random accesses mix hits in the page cache with misses"
        } else {
            return hits;
        };
        self.outcome = Some(Err(outside(what.to_owned()).into()));
        hits
    }
}
