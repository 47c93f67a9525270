//! The dirty pages that long use leaves in a page cache, where they are too many to reach by simulating.
//!
//! Writers that outrun the drives keep the dirty pages at the kernel's limit, and others keep them at the background
//! threshold. Either way a page is written back for each one that is dirtied, and all that the old ones do is absorb
//! rewrites and join their neighbours' write-backs. So they are a chance of each, and the cache keeps only as many as it takes to keep write-back busy.

use crate::base::{OldLines, Replacement, Traffic};
use crate::hardware::host::PAGE_BYTES;

/// Write-back waits for this many pages, so that it can find whole runs among them.
const BACKGROUND_PAGES: u64 = 1024;

pub(super) struct OldDirt {
    /// At the background threshold, and at the limit: all the dirty pages, and those that the cache keeps.
    levels: [[OldLines; 2]; 2],
    /// The pages that stand for all between those.
    room: u64,
    writes: u64,
    /// The pages that a write dirties.
    pub grain: u64,
}

/// The share of the pages that are dirty just ahead of write-back's sweep, where they have had longest, if `mean` of all are.
///
/// With x writes to a page in a sweep that is 1 - e^-x, and the mean is 1 less that over x.
fn before_the_sweep(mean: f64) -> f64 {
    let mean = mean.min(0.999);
    let writes = (0..8).fold(2.0 * mean / (1.0 - mean), |writes: f64, _| -(-writes).exp_m1() / (1.0 - mean));
    -(-writes).exp_m1()
}

impl OldDirt {
    /// None if nothing is written, or if the thresholds are as quick to reach by simulating.
    /// `in_flight` is the most pages that writers and write-back have under way.
    pub fn new(traffic: &[Traffic], [background, limit]: [u64; 2], in_flight: u64) -> Option<Self> {
        let room = (2 * in_flight).max(BACKGROUND_PAGES).min(limit.saturating_sub(background));
        if limit <= 2 * (BACKGROUND_PAGES + room) {
            return None;
        }
        let writes: Vec<_> = traffic.iter().map(Traffic::writes).collect();
        let level = |pages| OldLines::new(&writes, PAGE_BYTES, pages, Replacement::Fifo);
        let grain = writes
            .iter()
            .max_by(|a, b| a.weight.total_cmp(&b.weight))?
            .request_bytes
            .div_ceil(PAGE_BYTES)
            .max(1);
        let at_background = [level(background.min(limit))?, level(BACKGROUND_PAGES)?];
        let at_limit = [level(limit - in_flight.min(room))?, level(BACKGROUND_PAGES + room)?];
        Some(Self { levels: [at_background, at_limit], room, writes: 0, grain })
    }

    /// The background threshold and the limit, of the pages that the cache does keep.
    pub fn thresholds(&self) -> [u64; 2] {
        [BACKGROUND_PAGES, BACKGROUND_PAGES + self.room]
    }

    /// Whether a write that starts at `page` finds its pages dirty already, while the cache keeps so many.
    pub fn absorbs(&mut self, page: u64, dirty: u64) -> bool {
        self.is_old(page, dirty, |density| density)
    }

    /// Whether the page that write-back has come to is an old dirty one.
    pub fn is_next(&mut self, page: u64, dirty: u64) -> bool {
        self.is_old(page, dirty, before_the_sweep)
    }

    fn is_old(&mut self, page: u64, dirty: u64, density: fn(f64) -> f64) -> bool {
        // The pages that are kept absorb their share of the writes that get to them.
        let [least, most] = self.levels.each_ref().map(|level| {
            let [all, kept] = level.each_ref().map(|pages| density(pages.hit_ratio(page, 1.0)));
            if kept < 1.0 { (all - kept) / (1.0 - kept) } else { 1.0 }
        });
        let share = (dirty.saturating_sub(BACKGROUND_PAGES) as f64 / self.room.max(1) as f64).min(1.0);
        self.writes += 1;
        OldLines::happens(self.writes, least + share * (most - least))
    }
}
