//! A node's own drives as a cache in front of the pool, in the manner of Linux's FS-Cache.
//!
//! A miss fetches whole lines, into host memory under CPU threads and into its own buffer under GPU threads.
//! The reader goes on from there, while they are written to the drives
//! behind it. Writes go through to the pool, and the lines that they cover are kept in the same way. Lines lie on the
//! drives as in a sparse file. The caches of different nodes are not coherent.

use std::ops::Range;

use gpuiosim_sim_core::{Cycles, Duration};

use super::interface::{Layer, LayerContext, LayerIo, WorkCost};
use crate::base::{Leg, Op, Request, Stage};
use crate::stack::Volume;
use crate::stack::cache::{DriveCache, Line};
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, Label, Step};
use crate::stack::plan::Plan;

#[derive(Clone, Copy, Debug)]
pub(crate) enum LocalCacheStep {
    /// Starts a read's hits and misses, and jumps.
    Lookup {
        hit: Label,
        miss: Label,
    },
    /// Queues the commands for the local drives. Each after the first takes so long to build.
    Issue {
        build: Duration,
    },
    /// Has what came from the pool, or went to it, written to the local drives.
    Keep {
        store: Label,
    },
    Kept,
}

pub(crate) struct LocalCache {
    /// Its index in `World::drive_caches`.
    pub cache: usize,
    pub drives: Volume,
    /// How many more writes to the drives may be in flight. Beyond that, lines are not kept.
    pub store_room: u32,
}

impl LocalCache {
    /// Gives what puts the plan's cache, if it has one, in front of commands to the pool. Misses use `fetch`.
    pub fn in_front(plan: &Plan, asm: &mut Assembler, fetch: &Code) -> impl Fn(Code) -> Code + use<> {
        let host = asm.host;
        let steps = plan.has_drive_cache().then(|| {
            let (mapping, build, per_page) = match plan.uses_kernel() {
                true => (host.file_system, host.block_layer, host.pin_page),
                false => (Cycles(0), host.spdk.submit, Cycles(0)),
            };
            let (fixed, per_page) = (asm.time(Cycles(mapping.0 + build.0)), asm.time(per_page));
            let local = Code::from(Step::Work { stage: Stage::Submit, fixed, per_page })
                .then(LocalCacheStep::Issue { build: asm.time(build) });
            let keep =
                LocalCacheStep::Keep { store: asm.routine_ending_in(local.clone(), LocalCacheStep::Kept) };
            let lookup = LocalCacheStep::Lookup {
                hit: asm.routine(local),
                miss: asm.routine(fetch.clone().then(keep)),
            };
            (asm.work(Stage::Cache, host.page_lookup), lookup, keep)
        });
        move |commands| match steps.clone() {
            Some((work, lookup, keep)) => work.then(commands.then(keep).skipped_by(lookup)),
            None => commands,
        }
    }

    pub fn act(&mut self, step: LocalCacheStep, cpu: &mut Context) -> AfterStep {
        let Request { op, offset, bytes, .. } = *cpu.request();
        let (id, touched) = (cpu.id, offset..offset + bytes);
        match step {
            LocalCacheStep::Lookup { hit, miss } if op == Op::Read => {
                cpu.jump();
                self.look_up(touched, hit, miss, cpu)
            }
            LocalCacheStep::Issue { build } => {
                let mut done = 0;
                loop {
                    let piece = self.drives.stripe.wrapped_piece(op, offset, bytes, done);
                    cpu.issue(self.drives, piece);
                    let Some(next) = piece.next else { return AfterStep::Leave };
                    done = next;
                    cpu.occupy(build);
                }
            }
            LocalCacheStep::Keep { store } if op != Op::Flush => {
                let cache = cpu.drive_cache(self.cache);
                let (kept, readers) = (cache.keep(op, touched, self.store_room > 0), cache.misses.end(id));
                if let Some(kept) = kept {
                    self.store_room -= 1;
                    cpu.detach(store, Op::Write, kept.start, kept.end - kept.start);
                }
                cpu.release(readers, Stage::Cache);
                AfterStep::Proceed
            }
            LocalCacheStep::Kept => {
                self.store_room += 1;
                cpu.drive_cache(self.cache).stored(touched);
                cpu.end()
            }
            LocalCacheStep::Lookup { .. } | LocalCacheStep::Keep { .. } => AfterStep::Proceed,
        }
    }

    /// Starts a part for each run of hits and of misses, and waits for the lines that others are fetching.
    fn look_up(&self, touched: Range<u64>, hit: Label, miss: Label, cpu: &mut Context) -> AfterStep {
        let (id, capacity) = (cpu.id, cpu.stripe().capacity);
        for (state, run) in cpu.drive_cache(self.cache).look_up(touched, capacity) {
            match state {
                Line::Present => _ = cpu.spawn(hit, Op::Read, run.start, run.end - run.start),
                Line::Absent => {
                    let fetch = cpu.spawn(miss, Op::Read, run.start, run.end - run.start);
                    cpu.drive_cache(self.cache).set(run, Line::Fetching(fetch));
                }
                Line::Storing => {}
                Line::Fetching(fetch) => {
                    cpu.drive_cache(self.cache).misses.wait_for(fetch, id);
                    cpu.depend();
                }
            }
        }
        cpu.join()
    }
}

/// The same cache, above GPU threads.
pub(crate) struct LocalCacheOfWarps {
    pub store_room: u32,
}

/// A hash, a load of the line's record, and a test.
const WARP_LOOKUP: WorkCost = WorkCost { cpu_cycles: 0, gpu_instructions: 50 };

fn cache<'a>(stack: &'a mut LayerContext) -> &'a mut DriveCache {
    &mut stack.world.drive_caches[stack.state.site.drive_cache.expect("the plan has a cache on drives")]
}

impl Layer for LocalCacheOfWarps {
    fn submit(&mut self, io: LayerIo, stack: &mut LayerContext) {
        stack.spend(&io, WARP_LOOKUP);
        if io.op != Op::Read {
            return stack.submit(io);
        }
        let capacity = stack.capacity();
        for (state, run) in cache(stack).look_up(io.offset..io.offset + io.bytes, capacity) {
            match state {
                Line::Present | Line::Absent => {
                    let leg = if state == Line::Present { Leg::Cache } else { Leg::Whole };
                    let part = stack.part(io.id, Op::Read, run.clone(), leg);
                    if state == Line::Absent {
                        cache(stack).set(run, Line::Fetching(part.id));
                    }
                    stack.submit(part);
                }
                Line::Storing => {}
                Line::Fetching(fetch) => {
                    cache(stack).misses.wait_for(fetch, io.id);
                    stack.depend(io.id);
                }
            }
        }
        stack.join(io);
    }

    fn complete(&mut self, io: LayerIo, stack: &mut LayerContext) {
        let (bytes, leg) = (io.offset..io.offset + io.bytes, stack.world.io.requests[io.id].leg);
        if (leg, io.op) == (Leg::Cache, Op::Write) {
            self.store_room += 1;
            cache(stack).stored(bytes);
        } else if leg == Leg::Whole && io.op != Op::Flush {
            if let Some(kept) = cache(stack).keep(io.op, bytes, self.store_room > 0) {
                self.store_room -= 1;
                let store = stack.request(Op::Write, kept.start, kept.end.min(stack.capacity()) - kept.start);
                stack.world.io.requests[store.id].leg = Leg::Cache;
                stack.submit(store);
            }
            cache(stack).misses.end(io.id).into_iter().for_each(|reader| stack.release(reader));
        }
        stack.complete(io);
    }

    fn own_requests(&self) -> u32 {
        self.store_room
    }
}
