//! The kernel's page cache: 4 KiB pages, clock eviction, and write-back that sweeps the dirty pages by offset.
//!
//! It starts empty, or as long use would leave it. Write-back by age and the active list are left out, and a writer over the
//! dirty limit waits for room, where Linux would slow it down by degrees.

use std::collections::VecDeque;
use std::ops::Range;

use gpuiosim_sim_core::Readings;

use super::old_dirt::OldDirt;
use super::page_set::PageSet;
use crate::base::cache::{Directory, Misses};
use crate::base::{RequestId, Traffic};
use crate::hardware::host::{HostParams, PAGE_BYTES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// It `is_ahead` until a read has asked for it.
    Filling {
        fill: RequestId,
        is_ahead: bool,
    },
    Clean {
        is_ahead: bool,
    },
    Dirty,
    Cleaning,
}

const CLEAN: State = State::Clean { is_ahead: false };

impl State {
    fn is_clean(self) -> bool {
        matches!(self, Self::Clean { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    Present,
    /// This request is reading it.
    Filling(RequestId),
    Absent,
}

#[derive(Default)]
pub(crate) struct PageCache {
    frames: Directory<State>,
    old_dirt: Option<OldDirt>,
    dirty_limit: u64,
    dirty_background: u64,
    /// Frames that are clean, and so can be evicted.
    clean: usize,
    /// By the request that is filling.
    pub misses: Misses<RequestId, RequestId>,
    dirty: PageSet,
    /// The page that write-back has come to.
    swept: u64,
    /// Pages dirtied, and written back, since the start.
    dirtied: u64,
    cleaned: u64,
    /// Writers and flushes that wait, each until so many pages have been written back.
    throttled: VecDeque<(RequestId, u64)>,
    hits: u64,
    lookups: u64,
    evictions: u64,
}

impl PageCache {
    /// It starts as long use by `traffic` would leave it. Writers and write-back have at most `in_flight` pages under way.
    pub fn new(bytes: u64, params: &HostParams, traffic: &[Traffic], in_flight: u64) -> Self {
        let pages = bytes.div_ceil(PAGE_BYTES).clamp(1, u32::MAX.into());
        let share = |share: f64| (pages as f64 * share) as u64;
        let thresholds = [params.dirty_background, params.dirty_limit].map(share);
        let old_dirt = OldDirt::new(traffic, thresholds, in_flight);
        let [dirty_background, dirty_limit] = old_dirt.as_ref().map_or(thresholds, OldDirt::thresholds);
        let frames = Directory::clock(pages, PAGE_BYTES, traffic);
        Self { frames, old_dirt, dirty_limit, dirty_background, ..Self::default() }
    }

    /// Looks a page up. Only the application's own reads count towards the hit ratio, and the first of a page that
    /// was read ahead is no hit.
    pub fn look_up(&mut self, page: u64, is_demand: bool) -> Lookup {
        let mut was_ahead = false;
        let found = match self.frames.slot_of(page) {
            Some(frame) => {
                if is_demand {
                    self.frames.policy.hit(frame);
                    if let State::Filling { is_ahead, .. } | State::Clean { is_ahead } =
                        &mut self.frames[frame]
                    {
                        was_ahead = std::mem::take(is_ahead);
                    }
                }
                if let State::Filling { fill, .. } = self.frames[frame] {
                    Lookup::Filling(fill)
                } else {
                    Lookup::Present
                }
            }
            None if self.frames.old_line(page).is_some() => {
                self.insert(page, CLEAN);
                self.clean += 1;
                Lookup::Present
            }
            None => Lookup::Absent,
        };
        self.lookups += u64::from(is_demand);
        self.hits += u64::from(is_demand && found == Lookup::Present && !was_ahead);
        found
    }

    /// Leaves a request's pages in the cache, clean, before the run.
    pub fn warm(&mut self, offset: u64, bytes: u64) {
        for page in offset / PAGE_BYTES..(offset + bytes).div_ceil(PAGE_BYTES) {
            if self.frames.slot_of(page).is_none() {
                self.insert(page, CLEAN);
                (self.clean, self.evictions) = (self.clean + 1, 0);
            }
        }
    }

    /// Gives absent pages frames, which `fill` is about to read into.
    pub fn start_fill(&mut self, pages: Range<u64>, fill: RequestId, is_ahead: bool) {
        pages.for_each(|page| self.insert(page, State::Filling { fill, is_ahead }));
    }

    /// Ends a fill, and gives the requests that waited for it.
    pub fn end_fill(&mut self, pages: Range<u64>, fill: RequestId) -> Vec<RequestId> {
        self.make_clean(pages, |state| matches!(state, State::Filling { fill: own, .. } if own == fill));
        self.misses.end(fill)
    }

    fn make_clean(&mut self, pages: Range<u64>, is_still: impl Fn(State) -> bool) {
        for page in pages {
            if let Some(state) = self.frames.state_of(page).filter(|state| is_still(**state)) {
                *state = State::Clean { is_ahead: matches!(state, State::Filling { is_ahead: true, .. }) };
                self.clean += 1;
            }
        }
    }

    /// While every frame is in use for I/O the cache grows past its capacity, so that nothing waits for ever.
    fn insert(&mut self, page: u64, state: State) {
        if self.clean == 0 {
            self.frames.add(page, state);
        } else if self.frames.insert(page, state, |_, old| !old.is_clean()).victim.is_some() {
            self.clean -= 1;
            self.evictions += 1;
        }
    }

    /// Dirties pages, and gives how many of them were absent.
    pub fn write(&mut self, pages: Range<u64>) -> u64 {
        if self.old_dirt.as_mut().is_some_and(|old| old.absorbs(pages.start, self.dirtied - self.cleaned)) {
            return 0;
        }
        self.dirty.insert(pages.clone());
        let mut absent = 0;
        for page in pages {
            match self.frames.state_of(page).map(|state| std::mem::replace(state, State::Dirty)) {
                Some(State::Dirty) => continue,
                Some(state) => self.clean -= usize::from(state.is_clean()),
                None => {
                    absent += u64::from(self.frames.old_line(page).is_none());
                    self.insert(page, State::Dirty);
                }
            }
            self.dirtied += 1;
        }
        absent
    }

    /// Makes a request wait if too many pages are dirty or, for a flush, if any is. Says whether it must.
    pub fn throttle(&mut self, request: RequestId, is_flush: bool) -> bool {
        let needed = self.dirtied.saturating_sub(if is_flush { 0 } else { self.dirty_limit });
        if needed > self.cleaned {
            let place = self.throttled.partition_point(|&(_, other)| other <= needed);
            self.throttled.insert(place, (request, needed));
        }
        needed > self.cleaned
    }

    /// The next run of at most `most` pages before the `last` to write back, if write-back is due.
    pub fn start_cleaning(&mut self, most: u64, last: u64) -> Option<Range<u64>> {
        let started = self.dirtied - self.dirty.len();
        let is_awaited = self.throttled.back().is_some_and(|&(_, needed)| needed > started);
        if self.dirtied - self.cleaned <= self.dirty_background && !is_awaited {
            return None;
        }
        let first = self.dirty.next_from(self.swept)?;
        let (mut end, unit) = (first, self.old_dirt.as_ref().map_or(1, |old| old.grain));
        loop {
            let taken = end..self.dirty.take_run(end..first + most);
            end = taken.end;
            for page in taken {
                *self.frames.state_of(page).expect("a dirty page keeps its frame") = State::Cleaning;
            }
            self.swept = end;
            // An old dirty neighbour goes along, and as many of the pages that stand for the old ones are clean for it.
            let kept = self.dirtied - self.cleaned;
            let has_room = end + unit <= last.min(first + most) && self.dirty.len() >= unit;
            if !(has_room && self.old_dirt.as_mut().is_some_and(|old| old.is_next(end, kept))) {
                return Some(first..end);
            }
            for _ in 0..unit {
                let page = self.dirty.next_from(end + most).expect("they were counted");
                self.dirty.take_run(page..page + 1);
                self.make_clean(page..page + 1, |state| state == State::Dirty);
            }
            end += unit;
        }
    }

    pub fn end_cleaning(&mut self, pages: Range<u64>) {
        self.cleaned += pages.end - pages.start;
        self.make_clean(pages, |state| state == State::Cleaning);
    }

    /// The pages that have been dirtied, and those of them that have not been written back.
    pub fn dirt(&self) -> [u64; 2] {
        [self.dirtied, self.dirtied - self.cleaned]
    }

    /// A throttled request that may now go on.
    pub fn unthrottle(&mut self) -> Option<RequestId> {
        let &(request, needed) = self.throttled.front()?;
        (needed <= self.cleaned).then(|| self.throttled.pop_front()).map(|_| request)
    }

    pub fn read_meters(&self, readings: &mut Readings) {
        let Self { hits, lookups, evictions, dirtied, cleaned, .. } = *self;
        let counts = [
            ("hits", hits),
            ("lookups", lookups),
            ("evictions", evictions),
            ("dirtied", dirtied),
            ("written_back", cleaned),
        ];
        readings.count_all("cache", counts);
        readings.count("cost.page_cache_hits", hits as f64);
        if self.frames.past.is_some() {
            let [held, taken] = [dirtied - cleaned, dirtied].map(|pages| (pages * PAGE_BYTES) as f64);
            readings.reservoir("the page cache's room for dirty pages", held, taken);
        }
    }
}
