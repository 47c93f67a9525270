//! Host memory as a tier between a GPU's cache and the drives, as in GMT (Chang et al., ASPLOS 2024).
//!
//! A line is in at most one of the two memories. When one comes back, the distance since its eviction tells which
//! tier would have suited it. Counts of how those verdicts follow each other predict its next. A victim that will be
//! back soon gets another turn in the GPU, one within the host's reach goes there, and any other only takes free room.
//!
//! The tier holds clean lines: a dirty victim is also written to the drives.

mod distance;

use gpuiosim_sim_core::{Bytes, Readings};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::cache::{Directory, EvictionKind};
use crate::base::{Invalid, OldLines};
use distance::Distances;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TierParams {
    /// Host memory for each GPU, as a multiple of its cache.
    pub times: f64,
    /// The GPU's cache, where neither `arch.cache` nor an application's `workload.memory` gives one.
    pub gpu_cache: Bytes,
    /// Whether victims are placed by their predicted reuse. Otherwise every one goes to the host, and the oldest there leaves.
    pub predicts: bool,
}

impl TierParams {
    pub fn check(&self) -> Result<(), Invalid> {
        Invalid::unless_within("arch.tier.times", self.times, 1e-3, 1e4)?;
        Invalid::unless_within("arch.tier.gpu_cache", self.gpu_cache, Bytes(512), Bytes(1 << 50))
    }
}

/// How soon an evicted line is used again: within the size of the GPU's cache, of both memories, or later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reuse {
    Short,
    Medium,
    Long,
}

#[derive(Clone, Copy, Default)]
struct Past {
    evicted_at: Option<u64>,
    verdict: Option<Reuse>,
    /// Whether it has had another turn since its last use.
    is_spared: bool,
}

#[derive(Default)]
pub(crate) struct Tier {
    gpu_lines: u64,
    predicts: bool,
    /// What long use has left in both memories, and the room that its lines have made in the host's by leaving.
    pub past: Option<OldLines>,
    vacated: u64,
    /// The lines in host memory. None is hit there, so the oldest leaves first.
    lines: Directory<()>,
    /// Counts the probes of the GPU's cache.
    clock: u64,
    distances: Distances,
    pasts: FxHashMap<u64, Past>,
    /// How often each verdict has followed each other.
    followers: [[u64; 3]; 3],
    hits: u64,
    demotions: u64,
    bypasses: u64,
}

impl Tier {
    pub fn new(params: &TierParams, gpu_lines: u64) -> Self {
        let capacity = (gpu_lines as f64 * params.times).ceil() as u64;
        let lines = Directory::new(capacity, EvictionKind::Lru, &Default::default());
        let distances = Distances::new(2 * (gpu_lines + capacity));
        Self { gpu_lines, predicts: params.predicts, lines, distances, ..Self::default() }
    }

    /// A line is probed. Says whether it is in host memory, which it then leaves.
    pub fn probe(&mut self, line: u64) -> bool {
        self.clock += 1;
        self.distances.see(line, self.clock);
        let Some(past) = self.pasts.get_mut(&line) else { return false };
        past.is_spared = false;
        let Some(evicted_at) = past.evicted_at.take() else { return false };
        let verdict = match self.distances.of(self.clock - evicted_at) as u64 {
            distance if distance < self.gpu_lines => Reuse::Short,
            distance if distance < self.gpu_lines + self.lines.capacity as u64 => Reuse::Medium,
            _ => Reuse::Long,
        };
        if let Some(before) = past.verdict.replace(verdict) {
            self.followers[before as usize][verdict as usize] += 1;
        }
        let is_hit = self.lines.remove(line);
        self.hits += u64::from(is_hit);
        is_hit
    }

    /// Whether a line that the GPU lacks, beside so many of the run's that it has, was in host memory before the run.
    pub fn inherits(&mut self, line: u64, on_gpu: usize) -> bool {
        let holds = self.past.as_ref().is_some_and(|past| past.holds(line, on_gpu + self.lines.len()));
        let is_hit = holds && !self.pasts.contains_key(&line);
        (self.hits, self.vacated) = (self.hits + u64::from(is_hit), self.vacated + u64::from(is_hit));
        is_hit
    }

    /// A line of the past leaves the GPU. Nothing is predicted of it. Says whether it goes to host memory.
    pub fn evict_past(&mut self) -> bool {
        let is_demoted = !self.predicts || self.take_room();
        *if is_demoted { &mut self.demotions } else { &mut self.bypasses } += 1;
        is_demoted
    }

    /// Takes free room for a line that is not wanted there, if there is any.
    fn take_room(&mut self) -> bool {
        let is_vacated = self.vacated > 0;
        self.vacated -= u64::from(is_vacated);
        self.lines.len() < self.lines.capacity && (self.past.is_none() || is_vacated)
    }

    /// What most often follows the line's last verdict. None if it has never come back.
    fn predict(&self, line: u64) -> Option<Reuse> {
        let last = self.pasts.get(&line)?.verdict?;
        let likelihood = |&next: &Reuse| (self.followers[last as usize][next as usize], next == last);
        [Reuse::Short, Reuse::Medium, Reuse::Long].into_iter().max_by_key(likelihood)
    }

    /// Whether a would-be victim stays for another turn.
    pub fn spares(&mut self, line: u64) -> bool {
        self.predicts
            && self.predict(line) == Some(Reuse::Short)
            && !std::mem::replace(&mut self.pasts.entry(line).or_default().is_spared, true)
    }

    /// A line leaves the GPU. Says whether it goes to host memory.
    pub fn evict(&mut self, line: u64) -> bool {
        let is_wanted = !self.predicts || matches!(self.predict(line), Some(Reuse::Short | Reuse::Medium));
        self.pasts.entry(line).or_default().evicted_at = Some(self.clock);
        if !is_wanted && !self.take_room() {
            self.bypasses += 1;
            return false;
        }
        self.lines.insert(line, (), |_, _| false);
        self.demotions += 1;
        true
    }

    pub fn capacity(&self) -> usize {
        self.lines.capacity
    }

    pub fn read_meters(&self, readings: &mut Readings) {
        let counts = [("host_hits", self.hits), ("demotions", self.demotions), ("bypasses", self.bypasses)];
        readings.count_all("cache", counts);
    }
}
