//! A cache of pages that hardware or firmware keeps. Each 64th of a page is valid and dirty by itself.
//!
//! Any page can use any slot, and a clock chooses the victim. It takes memory only for the slots that are used.

use gpuiosim_sim_core::Readings;

use super::bare::LbaRange;
use super::params::SECTOR;
use crate::base::Traffic;
use crate::base::cache::Directory;

/// A bit for each 64th of a page.
type Mask = u64;

#[derive(Clone, Copy, Default)]
struct Page {
    valid: Mask,
    dirty: Mask,
}

#[derive(Default)]
pub(crate) struct Pages {
    page_bytes: u64,
    slots: Directory<Page>,
    evictions: u64,
    dirtied: u64,
    written_back: u64,
    /// Pages that were dirtied before the run.
    old_dirt: u64,
}

impl Pages {
    /// None if it would not hold a page. It starts as long use by `traffic` would leave it.
    ///
    /// Every extent that it is given lies within one page.
    pub fn new(bytes: u64, page_bytes: u64, traffic: &[Traffic]) -> Option<Self> {
        let slots = || Directory::clock(bytes / page_bytes, page_bytes, traffic);
        (bytes >= page_bytes).then(|| Self { page_bytes, slots: slots(), ..Self::default() })
    }

    /// Finds the page, and counts that as a use. One that was there before the run gets its slot now.
    fn touch(&mut self, extent: LbaRange) -> Option<u32> {
        let slot = self.slot(extent).or_else(|| {
            let is_dirty = self.slots.old_line(extent.offset / self.page_bytes)?;
            self.old_dirt += u64::from(is_dirty);
            let page = Page { valid: Mask::MAX, dirty: if is_dirty { Mask::MAX } else { 0 } };
            Some(self.slots.add(extent.offset / self.page_bytes, page))
        });
        slot.inspect(|&slot| _ = self.slots.policy.hit(slot))
    }

    fn mask(&self, extent: LbaRange) -> Mask {
        let part = |offset: u64| offset % self.page_bytes / (self.page_bytes / 64);
        (Mask::MAX << part(extent.offset)) & (Mask::MAX >> (63 - part(extent.end() - 1)))
    }

    fn slot(&self, extent: LbaRange) -> Option<u32> {
        self.slots.slot_of(extent.offset / self.page_bytes)
    }

    /// Whether it holds all of `extent`. That counts as a use of the page.
    pub fn look_up(&mut self, extent: LbaRange) -> bool {
        let mask = self.mask(extent);
        self.touch(extent).is_some_and(|slot| self.slots[slot].valid & mask == mask)
    }

    /// Whether it holds anything of the page.
    pub fn holds_page(&self, extent: LbaRange) -> bool {
        self.slot(extent).is_some_and(|slot| self.slots[slot].valid != 0)
    }

    /// Whether the page has a slot, though perhaps no data yet.
    pub fn has_slot(&self, extent: LbaRange) -> bool {
        self.slot(extent).is_some()
    }

    /// Drops what is clean of the page.
    pub fn invalidate(&mut self, extent: LbaRange) {
        if let Some(slot) = self.slot(extent) {
            self.slots[slot].valid = self.slots[slot].dirty;
        }
    }

    /// Finds the page a slot. Gives what must be written back of the page that had it.
    pub fn reserve(&mut self, extent: LbaRange) -> Option<LbaRange> {
        if self.has_slot(extent) {
            return None;
        }
        let number = extent.offset / self.page_bytes;
        if let Some((victim, page)) = self.slots.insert(number, Page::default(), |_, _| false).victim {
            self.evictions += 1;
            return self.write_back(victim, page);
        }
        // The slots that the run has not used hold pages of the past, which are taken to have been written like this one.
        let (victim, is_dirty) = self.slots.old_victim(number)?;
        self.evictions += 1;
        (self.old_dirt, self.written_back) =
            (self.old_dirt + u64::from(is_dirty), self.written_back + u64::from(is_dirty));
        let offset = victim * self.page_bytes + extent.offset % self.page_bytes;
        is_dirty.then(|| LbaRange { offset, ..extent }.widened(SECTOR))
    }

    /// Data from the media has come. It is kept if its page still has a slot.
    pub fn fill(&mut self, extent: LbaRange) {
        if let Some(slot) = self.slot(extent) {
            self.slots[slot].valid |= self.mask(extent);
        }
    }

    /// Takes new data. Gives what must be written back to make room for it.
    pub fn write(&mut self, extent: LbaRange) -> Option<LbaRange> {
        self.touch(extent);
        let (victim, mask) = (self.reserve(extent), self.mask(extent));
        let slot = self.slot(extent).expect("it has just been given a slot");
        let page = &mut self.slots[slot];
        self.dirtied += u64::from(page.dirty == 0);
        (page.valid, page.dirty) = (page.valid | mask, page.dirty | mask);
        victim
    }

    /// A whole page is written back whole, which spares the drive a read.
    fn write_back(&mut self, number: u64, page: Page) -> Option<LbaRange> {
        let dirty = Some(page.dirty).filter(|&dirty| dirty != 0)?;
        let (mask, part) = (if page.valid == Mask::MAX { Mask::MAX } else { dirty }, self.page_bytes / 64);
        let (first, end) = (u64::from(mask.trailing_zeros()), u64::from(64 - mask.leading_zeros()));
        let offset = number * self.page_bytes + first * part;
        self.written_back += 1;
        Some(LbaRange { offset, bytes: ((end - first) * part) as u32 }.widened(SECTOR))
    }

    /// Gives all that is dirty, in order, and marks it clean.
    pub fn clean_all(&mut self) -> Vec<LbaRange> {
        let slots = if self.dirtied + self.old_dirt == self.written_back { 0 } else { self.slots.len() };
        let clean = |slot| {
            let cleaned = Page { dirty: 0, ..self.slots[slot] };
            let page = std::mem::replace(&mut self.slots[slot], cleaned);
            self.write_back(self.slots.line_in(slot), page)
        };
        let mut all: Vec<_> = (0..slots as u32).filter_map(clean).collect();
        all.sort_unstable_by_key(|extent| extent.offset);
        all
    }

    /// The bytes of the pages that have a slot.
    pub fn occupied(&self) -> u64 {
        self.slots.len() as u64 * self.page_bytes
    }

    pub fn read_meters(&self, readings: &mut Readings) {
        readings.count("cache.evictions", self.evictions as f64);
        readings.count("cache.dirtied", self.dirtied as f64);
        readings.count("cache.written_back", self.written_back as f64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(offset: u64, bytes: u32) -> LbaRange {
        LbaRange { offset, bytes }
    }

    #[test]
    fn only_the_parts_of_a_page_that_have_come_are_hits() {
        let mut pages = Pages::new(4096, 4096, &[]).unwrap();
        pages.reserve(at(512, 512));
        pages.fill(at(512, 512));
        assert_eq!(
            [at(512, 64), at(512, 576), at(0, 64)].map(|extent| pages.look_up(extent)),
            [true, false, false]
        );
    }

    #[test]
    fn the_victim_is_the_page_that_was_not_used_again_and_only_its_dirty_sectors_are_written() {
        let mut pages = Pages::new(8192, 4096, &[]).unwrap();
        let victims =
            [at(0, 64), at(4096 + 640, 64), at(64, 64), at(8192, 64)].map(|extent| pages.write(extent));
        assert_eq!(victims, [None, None, None, Some(at(4096 + 512, 512))]);
        assert_eq!(pages.clean_all(), [at(0, 512), at(8192, 512)]);
    }
}
