//! BaM's "clock": one counter goes round the slots. It has no recency bit.

use super::Eviction;

#[derive(Default)]
pub(super) struct Fifo {
    slots: u32,
    hand: u32,
}

impl Eviction for Fifo {
    fn filled(&mut self, slot: u32, _line: u64) {
        self.slots = self.slots.max(slot + 1);
    }

    fn hit(&mut self, _slot: u32) -> u32 {
        0
    }

    fn candidate(&mut self) -> u32 {
        let next = (self.hand + 1) % self.slots;
        std::mem::replace(&mut self.hand, next)
    }
}
