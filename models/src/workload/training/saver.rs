//! Saves and restores checkpoints: gather, snapshot, write and flush, each once every rank has ended the one before.

use gpuiosim_sim_core::{Duration, Time};

use super::failures::Costs;
use super::shape::CheckpointParams;
use super::{RankPlace, TrainingEvent};
use crate::base::{Leg, Op};
use crate::hardware::host::PAGE_BYTES;
use crate::workload::{Access, Asked, Batch, CheckpointStats, Pieces, Runtime};

/// Added to a writer's number, in the tags of its batches.
pub(super) const SAVER_TAGS: u32 = 1 << 31;
const SECONDS_PER_HOUR: f64 = 3_600.0;

/// A rank that writes, and its files within the first checkpoint.
pub(crate) struct Writer {
    pub place: RankPlace,
    pub files: Vec<Access>,
    /// How far it has come through its files, and their flushes.
    done: usize,
}

impl Writer {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spell {
    Idle,
    Gathering,
    Snapshotting,
    Writing,
    Flushing,
    Restoring,
}

/// What has come about for the ranks.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    pub may_train: bool,
    pub is_idle: bool,
}

pub(crate) struct Saver {
    params: CheckpointParams,
    pub writers: Vec<Writer>,
    /// The GPUs that send their files to another, and how many bytes.
    senders: Vec<(usize, u64)>,
    /// From one checkpoint to the next on the drives, and how many are kept.
    stride: u64,
    pub kept: u64,
    pub extent: u64,
    request_bytes: u64,
    spell: Spell,
    /// Those who have not ended the spell.
    left: usize,
    /// When the ranks stopped for the save that is under way, and for one that must wait for it.
    started: Time,
    wanted: Option<Time>,
    saves: u64,
    restores: u64,
    /// Over all saves, and all restores.
    pub(super) stall: Duration,
    durable: Duration,
    restoring: Duration,
}

impl Saver {
    /// Lays `saves` checkpoints out from `start` on. Each volume holds the files of its own ranks.
    pub fn new(
        params: &CheckpointParams,
        ranks: &[RankPlace],
        start: u64,
        saves: u64,
        request_bytes: u64,
    ) -> Self {
        let (mut writers, mut senders, mut ends) = (Vec::<Writer>::new(), Vec::new(), Vec::new());
        for (rank, &place) in ranks.iter().enumerate() {
            let sizes = params.files(rank as u32, ranks.len());
            match writers.last().filter(|last| params.aggregates() && last.place.node == place.node) {
                Some(last) => senders.extend(
                    place.gpu.filter(|_| place.gpu != last.place.gpu).map(|gpu| (gpu, sizes.iter().sum())),
                ),
                None => writers.push(Writer { place, files: Vec::new(), done: 0 }),
            }
            let writer = writers.last_mut().expect("there is one now");
            ends.resize(ends.len().max(writer.place.volume + 1), 0);
            for bytes in sizes {
                let end = &mut ends[writer.place.volume];
                writer.files.push(Access { offset: start + *end, bytes });
                *end += bytes.next_multiple_of(request_bytes.next_multiple_of(PAGE_BYTES));
            }
        }
        writers.retain(|writer| !writer.files.is_empty());
        senders.retain(|sender| sender.1 > 0);
        let (stride, kept) = (ends.into_iter().max().unwrap_or(0), saves.min(params.keep().into()));
        let (started, wanted, saves, restores, stall, durable, restoring) = Default::default();
        Self {
            params: params.clone(),
            writers,
            senders,
            stride,
            kept,
            extent: start.saturating_add(stride.saturating_mul(kept)),
            request_bytes,
            spell: Spell::Idle,
            left: 0,
            started,
            wanted,
            saves,
            restores,
            stall,
            durable,
            restoring,
        }
    }

    /// A file in one of the checkpoints that are kept, as whole pages.
    pub fn in_place(&self, file: Access, checkpoint: u64) -> Access {
        Access {
            offset: file.offset + checkpoint % self.kept * self.stride,
            bytes: file.bytes.next_multiple_of(PAGE_BYTES),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.spell == Spell::Idle
    }

    /// Starts a save, or does so once the last one is durable.
    pub(super) fn save(&mut self, runtime: &mut impl Runtime) {
        if self.is_idle() {
            self.started = self.wanted.take().unwrap_or(runtime.now());
            self.saves += 1;
            let first = if self.params.snapshots() { Spell::Snapshotting } else { Spell::Writing };
            self.begin(if self.senders.is_empty() { first } else { Spell::Gathering }, runtime);
        } else {
            self.wanted = Some(runtime.now());
        }
    }

    /// Starts the next restore, and says whether there is one.
    pub(super) fn restore(&mut self, runtime: &mut impl Runtime) -> bool {
        let is_due = self.saves > 0 && self.restores < self.params.restores().into();
        if is_due {
            self.started = runtime.now();
            self.begin(Spell::Restoring, runtime);
        }
        is_due
    }

    fn begin(&mut self, spell: Spell, runtime: &mut impl Runtime) {
        self.spell = spell;
        if spell == Spell::Gathering {
            self.left = self.senders.len();
            return self
                .senders
                .iter()
                .for_each(|&(gpu, bytes)| runtime.send(gpu, bytes, TrainingEvent::Sent.into()));
        }
        self.left = self.writers.len();
        for writer in 0..self.writers.len() {
            self.writers[writer].done = 0;
            self.go_on(writer, runtime);
        }
    }

    /// Starts a writer's next batch of this spell, and says whether it has one.
    fn go_on(&mut self, index: usize, runtime: &mut impl Runtime) -> bool {
        let (writer, flushes) = (&self.writers[index], self.params.flush != Some(false));
        let (RankPlace { saves, snapshots, drains, .. }, done) = (writer.place, writer.done);
        let (source, op, file) = match self.spell {
            Spell::Snapshotting => {
                (snapshots, Op::Write, (done == 0).then(|| Access { offset: 0, bytes: writer.bytes() }))
            }
            Spell::Writing if flushes => {
                (drains, [Op::Write, Op::Flush][done % 2], writer.files.get(done / 2).copied())
            }
            Spell::Writing => (drains, Op::Write, writer.files.get(done).copied()),
            Spell::Flushing => (drains, Op::Flush, writer.files.first().copied().filter(|_| done == 0)),
            _ => (saves, Op::Read, writer.files.get(done).copied()),
        };
        let Some(file) = file else { return false };
        self.writers[index].done += 1;
        // A snapshot's bytes count when they are written.
        let is_counted = op != Op::Flush && self.spell != Spell::Snapshotting;
        let asked = if is_counted { Asked { count: 1, bytes: file.bytes } } else { Asked::default() };
        let batch =
            runtime.open_batch(Batch::new(source, op, asked, SAVER_TAGS + index as u32, runtime.now()));
        let checkpoint = match self.spell {
            Spell::Snapshotting => 0,
            Spell::Restoring => self.saves + self.restores,
            _ => self.saves - 1,
        };
        match op {
            Op::Flush => runtime.order(batch, Leg::Whole, [Access { offset: 0, bytes: 0 }]),
            _ => runtime.order_in_turn(
                batch,
                Pieces::of(self.in_place(file, checkpoint), self.request_bytes),
                self.params.threads(),
            ),
        }
        true
    }

    /// A writer's batch has ended or, with none, a GPU has sent its files.
    pub(super) fn served(&mut self, writer: Option<usize>, runtime: &mut impl Runtime) -> Turn {
        if writer.is_some_and(|writer| self.go_on(writer, runtime)) {
            return Turn::default();
        }
        self.left -= 1;
        if self.left > 0 {
            return Turn::default();
        }
        let (taken, snapshots) = (runtime.now() - self.started, self.params.snapshots());
        let may_train = self.spell == if snapshots { Spell::Snapshotting } else { Spell::Writing };
        self.stall += if may_train { taken } else { Duration::ZERO };
        match self.spell {
            Spell::Gathering if snapshots => self.begin(Spell::Snapshotting, runtime),
            Spell::Gathering | Spell::Snapshotting => self.begin(Spell::Writing, runtime),
            Spell::Writing if self.params.flush == Some(false) => self.begin(Spell::Flushing, runtime),
            Spell::Restoring => {
                (self.spell, self.restores, self.restoring) =
                    (Spell::Idle, self.restores + 1, self.restoring + taken)
            }
            _ => {
                (self.spell, self.durable) = (Spell::Idle, self.durable + taken);
                if self.wanted.is_some() {
                    self.save(runtime);
                }
            }
        }
        Turn { may_train, is_idle: self.is_idle() }
    }

    /// The time for which the ranks have waited.
    pub(super) fn waited(&self) -> Duration {
        self.stall + self.restoring
    }

    pub fn bytes(&self) -> u64 {
        self.writers.iter().map(Writer::bytes).sum()
    }

    /// None if nothing was saved. The whole job has so many ranks.
    pub(super) fn stats(&self, ranks: usize) -> Option<CheckpointStats> {
        let mean = |time: Duration, count: u64| (count > 0).then(|| time.as_secs() / count as f64);
        let (stall, durable, restore) = (
            mean(self.stall, self.saves)?,
            mean(self.durable, self.saves)?,
            mean(self.restoring, self.restores),
        );
        let costs = self.params.mtbf_hours.zip(restore).map(|(each, restore)| Costs {
            mtbf: each * SECONDS_PER_HOUR / self.params.job_ranks(ranks) as f64,
            stall,
            durable,
            recovery: restore + self.params.restart.unwrap_or_default().as_secs(),
        });
        let best = costs.as_ref().map(Costs::best_interval);
        Some(CheckpointStats {
            bytes: self.bytes(),
            saves: self.saves,
            stall_us: stall * 1e6,
            durable_us: durable * 1e6,
            restore_us: restore.map(|seconds| seconds * 1e6),
            best_interval_us: best.map(|seconds| seconds * 1e6),
            lost_share: costs.zip(best).map(|(costs, best)| costs.lost(best)),
        })
    }
}
