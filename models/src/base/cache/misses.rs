//! Misses in flight, each with those who wait for it: what hardware calls MSHRs.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub(crate) struct Misses<Key, Waiter>(FxHashMap<Key, Vec<Waiter>>);

impl<Key, Waiter> Default for Misses<Key, Waiter> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<Key: Hash + Eq, Waiter> Misses<Key, Waiter> {
    /// Notes a miss, for a cache whose directory does not. Says whether it is the first.
    pub fn begin(&mut self, miss: Key) -> bool {
        let before = self.0.len();
        self.0.entry(miss).or_default();
        self.0.len() > before
    }

    pub fn wait_for(&mut self, miss: Key, waiter: Waiter) {
        self.0.entry(miss).or_default().push(waiter);
    }

    /// Gives those who have waited, in order.
    pub fn end(&mut self, miss: Key) -> Vec<Waiter> {
        self.0.remove(&miss).unwrap_or_default()
    }
}
