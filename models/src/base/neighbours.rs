//! A map of pages, lines or units, which requests touch in runs.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};

use rustc_hash::FxBuildHasher;

pub(crate) type NeighbourMap<V> = HashMap<u64, V, BuildHasherDefault<Neighbourly>>;

const NEIGHBOURS: u64 = 8;

/// Keeps neighbouring keys in neighbouring buckets, so that a large request misses the processor's cache once for several.
#[derive(Default)]
pub(crate) struct Neighbourly(u64);

impl Hasher for Neighbourly {
    #[inline]
    fn write_u64(&mut self, key: u64) {
        // The lowest bits choose the bucket, and the highest tell the keys of nearby ones apart.
        let within = key % NEIGHBOURS;
        self.0 = FxBuildHasher.hash_one(key / NEIGHBOURS).wrapping_add(within | within << 60);
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("its keys are numbers");
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
