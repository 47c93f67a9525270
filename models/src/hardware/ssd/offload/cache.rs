//! A page cache in host memory that the drive's cores manage, after ScalaCache (Peng et al., USENIX ATC 2024).
//!
//! Its index is the L2P table, so one lookup finds a page in either place. Every access is a command. A hit moves no
//! data, and a write's data crosses the link only when its page is evicted or flushed. The command that needs a
//! dirty frame waits for its write-back. Read-ahead, write-back in the background, and a choice of victims that
//! avoids dies under GC are left out. A read waits if all that it lacks is already on its way.

use std::collections::hash_map::Entry;

use gpuiosim_sim_core::{Cycles, Readings};
use rustc_hash::FxHashMap;

use super::{InnerPurpose, Inside};
use crate::base::{Op, Traffic};
use crate::hardware::ssd::{DriveCommand, HostInterface, LbaRange, Pages, SsdParams};

const PAGE_BYTES: u64 = 4096;

/// What a command must read.
#[derive(Default)]
struct MissedRuns {
    runs: Vec<LbaRange>,
    /// Firmware cycles that the first run carries.
    cycles: u64,
}

/// The part of a page that is being read, and the commands that wait for it.
struct PendingFill {
    part: LbaRange,
    waiters: Vec<u32>,
}

pub(crate) struct HostCache {
    pages: Pages,
    parse: u64,
    lookup: u64,
    insert: u64,
    longest_run: u32,
    /// By command.
    misses: Vec<MissedRuns>,
    victims: Vec<LbaRange>,
    /// By page.
    coming: FxHashMap<u64, PendingFill>,
    lookups: u64,
    hits: u64,
}

fn by_page(extent: LbaRange) -> impl Iterator<Item = LbaRange> {
    (extent.offset / PAGE_BYTES..extent.end().div_ceil(PAGE_BYTES)).map(move |page| {
        let offset = extent.offset.max(page * PAGE_BYTES);
        LbaRange { offset, bytes: (extent.end().min((page + 1) * PAGE_BYTES) - offset) as u32 }
    })
}

/// Adds an extent to the last run if it follows on, and otherwise as a new one.
fn add_to_runs(runs: &mut Vec<LbaRange>, extent: LbaRange, longest: u32) {
    match runs.last_mut() {
        Some(run) if run.end() == extent.offset && run.bytes + extent.bytes <= longest => {
            run.bytes += extent.bytes
        }
        _ => runs.push(extent),
    }
}

impl HostCache {
    /// It has at least a page, and starts as long use by `traffic` would leave it.
    pub fn new(bytes: u64, insert: Cycles, drive: &SsdParams, traffic: &[Traffic]) -> Self {
        Self {
            pages: Pages::new(bytes.max(PAGE_BYTES), PAGE_BYTES, traffic).expect("it has a page"),
            parse: drive.firmware.host_interface.0,
            lookup: drive.firmware.translation.0,
            insert: insert.0,
            longest_run: drive.nvme.max_transfer.0 as u32,
            misses: Vec::new(),
            victims: Vec::new(),
            coming: FxHashMap::default(),
            lookups: 0,
            hits: 0,
        }
    }

    pub(super) fn submit(&mut self, command: DriveCommand, inside: &mut Inside, to: &mut impl HostInterface) {
        let (id, op) = (command.id, command.op);
        self.misses.resize_with(inside.held.len(), Default::default);
        let MissedRuns { runs: misses, cycles } = &mut self.misses[id as usize];
        *cycles = 0;
        for part in by_page(command.extent()) {
            if op == Op::Trim {
                self.pages.invalidate(part);
                continue;
            }
            let is_hit = op == Op::Read && self.pages.look_up(part);
            let is_miss = op == Op::Read && !is_hit;
            // The drive's own read pays for the lookup of a page that it gets.
            *cycles += if is_miss { 0 } else { self.lookup }
                + if self.pages.has_slot(part) { 0 } else { self.insert };
            self.lookups += u64::from(op == Op::Read);
            self.hits += u64::from(is_hit);
            let victim = if op == Op::Read { self.pages.reserve(part) } else { self.pages.write(part) };
            victim.into_iter().for_each(|victim| add_to_runs(&mut self.victims, victim, self.longest_run));
            if is_miss {
                add_to_runs(misses, part, self.longest_run);
            }
        }
        let missing = || misses.iter().flat_map(|&run| by_page(run));
        let is_coming = |part: LbaRange| {
            self.coming.get(&(part.offset / PAGE_BYTES)).is_some_and(|coming| coming.part.covers(part))
        };
        let waits = missing().all(is_coming);
        for part in missing() {
            let PendingFill { waiters, .. } = self
                .coming
                .entry(part.offset / PAGE_BYTES)
                .or_insert(PendingFill { part, waiters: Vec::new() });
            if waits {
                waiters.push(id);
                inside.held(id).awaited += 1;
                *cycles += self.lookup;
            }
        }
        if waits {
            misses.clear();
        }
        if op == Op::Flush {
            self.pages
                .clean_all()
                .into_iter()
                .for_each(|dirty| add_to_runs(&mut self.victims, dirty, self.longest_run));
        }
        for victim in self.victims.drain(..) {
            inside.held(id).awaited += 1;
            inside.bare.submit(to.now(), (id, InnerPurpose::WriteBack), Op::Write, victim, Cycles(0));
        }
        if matches!(op, Op::Read | Op::Write) && misses.is_empty() {
            inside.compute(id, Cycles(self.parse + *cycles), to);
        } else if inside.held(id).awaited == 0 {
            self.go_on(command, inside, to);
        }
    }

    /// The command's frames are free.
    pub(super) fn go_on(&mut self, command: DriveCommand, inside: &mut Inside, to: &mut impl HostInterface) {
        match command.op {
            Op::Read => {
                let MissedRuns { runs: misses, cycles } = &mut self.misses[command.id as usize];
                let mut extra = *cycles + command.extra_cycles.0;
                let found = command.bytes - misses.iter().map(|run| run.bytes).sum::<u32>();
                for run in misses.drain(..) {
                    let cycles = Cycles(std::mem::take(&mut extra));
                    inside.bare.submit(
                        to.now(),
                        (command.id, InnerPurpose::Fill(run)),
                        Op::Read,
                        run,
                        cycles,
                    );
                }
                if found > 0 {
                    to.skip(command.id, found);
                }
            }
            Op::Write => to.complete(command.id),
            Op::Trim | Op::Flush => inside.pass_on(command, InnerPurpose::Whole, to.now()),
        }
    }

    /// Gives each command that waited for a page of the run, once for each such page.
    pub(super) fn filled(&mut self, run: LbaRange) -> Vec<u32> {
        let mut waiters = Vec::new();
        for part in by_page(run) {
            self.pages.fill(part);
            if let Entry::Occupied(coming) = self.coming.entry(part.offset / PAGE_BYTES)
                && part.covers(coming.get().part)
            {
                waiters.append(&mut coming.remove().waiters);
            }
        }
        waiters
    }

    pub(super) fn read_meters(&self, readings: &mut Readings) {
        readings.count("cache.lookups", self.lookups as f64);
        readings.count("cache.hits", self.hits as f64);
        self.pages.read_meters(readings);
    }
}
