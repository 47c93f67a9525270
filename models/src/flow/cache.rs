//! A cache that keeps whole objects, such as files, where `burst` keeps pages.
//!
//! An object is known by its first byte, so a read that starts inside one misses. It evicts by a clock, as the page cache does.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default)]
struct Object {
    bytes: u64,
    /// Since the hand last passed.
    is_used: bool,
    /// The bytes that had been dirtied in all before it last was.
    dirtied_after: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct ObjectCache {
    capacity: u64,
    held: u64,
    /// By their first bytes.
    objects: FxHashMap<u64, Object>,
    order: VecDeque<u64>,
    /// The bytes that have been dirtied in all, and how many of those have yet to count as such.
    dirtied: u64,
    uncounted: i64,
}

impl ObjectCache {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// Keeps an object, and says whether it was all there.
    pub fn touch(&mut self, offset: u64, bytes: u64) -> bool {
        let object = self.objects.entry(offset).or_default();
        if object.bytes >= bytes {
            object.is_used = true;
            return true;
        }
        self.order.extend((object.bytes == 0).then_some(offset));
        self.held += bytes - std::mem::replace(&mut object.bytes, bytes);
        while self.held > self.capacity
            && let Some(oldest) = self.order.pop_front()
        {
            let object = self.objects.remove(&oldest).expect("the order has only objects that are kept");
            if object.is_used {
                self.objects.insert(oldest, Object { is_used: false, ..object });
                self.order.push_back(oldest);
            } else {
                self.held -= object.bytes;
            }
        }
        false
    }

    /// Keeps objects that are written together, and says whether they count as overwrites of dirty ones. What is left over
    /// either way counts with the next. Write-back takes the oldest first, and has taken so many bytes in all.
    pub fn overwrites(&mut self, objects: impl Iterator<Item = (u64, u64)>, written_back: u64) -> bool {
        let mut all = 0;
        for (offset, bytes) in objects {
            let is_dirty = |object: &Object| {
                object.bytes >= bytes
                    && object.dirtied_after.is_some_and(|before| before + bytes / 2 >= written_back)
            };
            let was_dirty = self.objects.get(&offset).is_some_and(is_dirty);
            self.touch(offset, bytes);
            if !was_dirty {
                self.objects.entry(offset).and_modify(|object| object.dirtied_after = Some(self.dirtied));
                self.dirtied += bytes;
                self.uncounted += bytes as i64;
            }
            all += bytes as i64;
        }
        let overwrites = 2 * self.uncounted < all;
        self.uncounted -= if overwrites { 0 } else { all };
        overwrites
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_pass_hits_only_if_the_first_fitted() {
        let hits = |capacity| {
            let mut cache = ObjectCache::new(capacity);
            (0..20).filter(|file| cache.touch(file % 10 * 100, 100)).count()
        };
        assert_eq!([hits(1_000), hits(999)], [10, 0]);
    }

    #[test]
    fn an_object_is_dirty_until_write_back_has_passed_it() {
        let mut cache = ObjectCache::new(1_000);
        let writes = [(0, 0), (100, 0), (0, 0), (0, 100), (100, 100)];
        let found =
            writes.map(|(offset, written_back)| cache.overwrites([(offset, 100)].into_iter(), written_back));
        assert_eq!(found, [false, false, true, false, true]);
    }
}
