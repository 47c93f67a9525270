//! Second chance: a hit sets a bit, and the hand clears it in place of evicting.

use super::Eviction;

#[derive(Default)]
pub(super) struct Clock {
    was_hit: Vec<bool>,
    hand: usize,
}

impl Eviction for Clock {
    fn filled(&mut self, slot: u32, _line: u64) {
        self.was_hit.resize(self.was_hit.len().max(slot as usize + 1), false);
        self.was_hit[slot as usize] = false;
    }

    /// The bit is set by the atomic that takes the reference.
    fn hit(&mut self, slot: u32) -> u32 {
        self.was_hit[slot as usize] = true;
        0
    }

    fn candidate(&mut self) -> u32 {
        loop {
            let slot = self.hand;
            self.hand = (slot + 1) % self.was_hit.len();
            if !std::mem::take(&mut self.was_hit[slot]) {
                return slot as u32;
            }
        }
    }
}
