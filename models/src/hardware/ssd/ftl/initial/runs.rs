//! A shuffle of runs that is walked once for each run, since large writes and GC ask for neighbours in turn.

use std::cell::Cell;

use gpuiosim_sim_core::Shuffle;

/// The first index of a run, and where that goes.
type Last = Cell<Option<(u64, u64)>>;

pub(super) struct ShuffledRuns {
    shuffle: Shuffle,
    run: u64,
    forward: Last,
    backward: Last,
}

impl ShuffledRuns {
    pub fn new(count: u64, run: u64) -> Self {
        Self { shuffle: Shuffle::new(count, run), run, forward: Last::default(), backward: Last::default() }
    }

    pub fn forward(&self, index: u64) -> u64 {
        self.walk(index, &self.forward, Shuffle::forward)
    }

    pub fn backward(&self, index: u64) -> u64 {
        self.walk(index, &self.backward, Shuffle::backward)
    }

    #[inline(always)]
    fn walk(&self, index: u64, last: &Last, walk: impl Fn(&Shuffle, u64) -> u64) -> u64 {
        if self.run == 1 {
            return walk(&self.shuffle, index);
        }
        let (from, to) =
            last.get().filter(|&(from, _)| index.wrapping_sub(from) < self.run).unwrap_or_else(|| {
                let from = index - index % self.run;
                (from, walk(&self.shuffle, from))
            });
        last.set(Some((from, to)));
        to + (index - from)
    }
}
