//! An IOMMU that translates devices' addresses: an IOTLB with random replacement, and page walkers for its misses.
//!
//! A page takes an IOTLB entry only when its walk ends, and requests for it share that walk until then. Requests leave
//! in order. The walkers' own caches and memory traffic, and invalidations, are left out.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Meter, Pool, RandomStream, Readings, Time};
use rand::Rng;
use rustc_hash::FxHashMap;

pub(crate) struct Iommu {
    page_shift: u32,
    /// Each cached page, and when its translation is ready.
    cached: FxHashMap<u64, Time>,
    entries: Vec<u64>,
    /// The pages whose walks are under way, and when each ends.
    walking: VecDeque<(u64, Time)>,
    capacity: usize,
    walkers: Pool,
    walk: Duration,
    random: RandomStream,
    misses: u64,
}

impl Iommu {
    pub fn new(entries: u32, page_bytes: u64, walkers: u32, walk: Duration, random: RandomStream) -> Self {
        Self {
            page_shift: page_bytes.ilog2(),
            cached: FxHashMap::default(),
            entries: Vec::new(),
            walking: VecDeque::new(),
            capacity: entries as usize,
            walkers: Pool::new(walkers),
            walk,
            random,
            misses: 0,
        }
    }

    /// When a request that arrives at `arrival` has its translation.
    pub(super) fn translate(&mut self, address: u64, arrival: Time) -> Time {
        while let Some(&(page, _)) = self.walking.front().filter(|&&(_, ready)| ready <= arrival) {
            self.walking.pop_front();
            self.install(page);
        }
        let page = address >> self.page_shift;
        if let Some(&ready) = self.cached.get(&page) {
            return ready.max(arrival);
        }
        self.misses += 1;
        let ready = self.walkers.serve(arrival, self.walk);
        self.cached.insert(page, ready);
        self.walking.push_back((page, ready));
        ready
    }

    fn install(&mut self, page: u64) {
        if self.entries.len() < self.capacity {
            self.entries.push(page);
        } else {
            let victim = self.random.random_range(0..self.capacity as u32) as usize;
            self.cached.remove(&std::mem::replace(&mut self.entries[victim], page));
        }
    }

    pub(super) fn read_meters(&self, owner: &str, meter: Meter, now: Time, readings: &mut Readings) {
        readings.busy(owner, meter, self.walkers.busy(now));
        readings.count("topology.iotlb_misses", self.misses as f64);
    }
}
