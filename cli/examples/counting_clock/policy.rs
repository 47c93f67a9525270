//! A generalised clock: each hit gives a line a life, and the hand takes one in place of evicting it.
//!
//! ```text
//! hit ─▶ lives + 1, up to a limit        hand ─▶ lives - 1, or evict at zero
//! ```

use gpuiosim::extend::{self, Counters, Eviction};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn register() {
    extend::register_eviction::<Counting>("counting", "lives = 3 # choice: two bits a slot");
}

/// Slots in turn, passing over a line once for each of its recent hits.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Counting {
    /// The most turns of the hand that a line survives without another hit. With none, this is BaM's policy.
    lives: u8,
    #[serde(skip)]
    left: Vec<u8>,
    #[serde(skip)]
    hand: usize,
    #[serde(skip)]
    reprieves: u64,
}

impl Eviction for Counting {
    fn filled(&mut self, slot: u32, _line: u64) {
        self.left.resize(self.left.len().max(slot as usize + 1), 0);
        self.left[slot as usize] = 0;
    }

    /// A line that has all its lives needs no atomic.
    fn hit(&mut self, slot: u32) -> u32 {
        let left = &mut self.left[slot as usize];
        let gains = *left < self.lives;
        *left += u8::from(gains);
        gains.into()
    }

    fn candidate(&mut self) -> u32 {
        loop {
            let slot = self.hand;
            self.hand = (slot + 1) % self.left.len();
            if self.left[slot] == 0 {
                return slot as u32;
            }
            self.left[slot] -= 1;
            self.reprieves += 1;
        }
    }

    fn counters(&self) -> Counters {
        Counters::new().with("reprieves", self.reprieves)
    }
}
