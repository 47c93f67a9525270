//! Least recently used: the slots are a ring, and a hit moves one to its young end.

use super::Eviction;

#[derive(Default)]
pub(super) struct Lru {
    /// Each slot's older and younger neighbours.
    links: Vec<[u32; 2]>,
    oldest: u32,
}

impl Lru {
    fn make_youngest(&mut self, slot: u32) {
        let [older, younger] = self.links[slot as usize];
        if slot == self.oldest {
            self.oldest = younger;
            return;
        }
        self.links[older as usize][1] = younger;
        self.links[younger as usize][0] = older;
        let youngest = std::mem::replace(&mut self.links[self.oldest as usize][0], slot);
        self.links[youngest as usize][1] = slot;
        self.links[slot as usize] = [youngest, self.oldest];
    }
}

impl Eviction for Lru {
    fn filled(&mut self, slot: u32, _line: u64) {
        if slot as usize == self.links.len() {
            self.links.push([slot; 2]);
        }
        self.make_youngest(slot);
    }

    /// Two links are cut and two made. A lock around them would cost more, so this flatters it.
    fn hit(&mut self, slot: u32) -> u32 {
        self.make_youngest(slot);
        4
    }

    fn candidate(&mut self) -> u32 {
        let oldest = self.oldest;
        self.make_youngest(oldest);
        oldest
    }
}
