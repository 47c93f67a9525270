//! GPUDirect Storage's choice among its three routes, after NVIDIA's configuration guide.
//!
//! Data goes straight to the application's buffer, or is staged in a GPU's bounce pool and copied on, or goes
//! through host memory in compatibility mode. The library is closed, so its inner steps are as documented.
//! A large request is cut into parts, which a pool of threads takes on. Registering buffers and opening the driver happen before the run, and are not charged.

mod tasks;

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Meter, Readings, Time};

use crate::base::{Endpoint, Note, Op, Request, RequestId, Stage};
use crate::hardware::host::LockId;
use crate::stack::Stripe;
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, Label, Mover, Routines, Step};
use crate::stack::plan::CufileCall;

pub(crate) use tasks::TaskParams;

/// Of the file offset, the size and the buffer, for the direct route.
pub(crate) const CUFILE_ALIGNMENT: u64 = 4096;
/// The size of a GPU bounce buffer (NVIDIA's guide).
const BOUNCE_PIECE: u64 = 1 << 20;

const OWN_THREADS: Meter = Meter::slots("cufile_threads", "cuFile's threads for the parts of large requests")
    .doubled_by(&["host.cufile_threads"]);
const TASK_THREADS: Meter =
    Meter::slots("task_threads", "the thread pool above cuFile").doubled_by(&["arch.tasks.threads"]);

#[derive(Clone, Copy, Debug)]
pub(crate) enum CufileStep {
    /// Has the pool run a routine for each part of a request that has several, and jumps when they have ended.
    Parts(Label),
    PartDone,
    /// Runs a routine to read each block that a write covers only in part.
    ReadEdges(Label),
    Delay(Duration),
    /// Waits until so long after the thread took the request.
    NotBefore(Duration),
    /// Runs a routine for each piece of at most `size`, one piece after another.
    Pieces {
        size: u64,
        piece: Label,
        via: Via,
    },
    /// Jumps if a piece is staged in another GPU.
    IsRemote,
    /// Takes a bounce buffer, copies between it and the application's, or gives it back.
    Acquire(Via),
    Copy(Via),
    Release(Via),
}

/// Where data stops on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Via {
    Host,
    Gpu,
}

pub(crate) struct CufileRoutes {
    direct: Routines,
    patched: Routines,
    /// The direct route, for a request of several parts.
    large: Routines,
    staged: Routines,
    compatible: Routines,
    /// Through the host, and past cuFile.
    posix: Routines,
}

/// A pool of bounce buffers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stager {
    pub pool: usize,
    pub buffer: Endpoint,
    pub mover: Mover,
    /// Whether it is in another GPU than the application's.
    pub is_remote: bool,
}

/// Why a request missed the direct route.
#[derive(Clone, Copy)]
enum Cause {
    NoDirectAccess,
    UnalignedWrite,
    Buffers,
    UnalignedRead,
    FarDrive,
}

pub(crate) struct Cufile {
    call: CufileCall,
    lock: LockId,
    /// The size of a large request's parts.
    part: u64,
    /// Under a pool of tasks: the smallest request that goes to it. The pool is then that one.
    least_task: Option<u64>,
    busy_threads: Gauge,
    posix: u64,
    /// The cores of its own threads, those of the threads that are free, and the parts that wait for one.
    pool_cores: Vec<u32>,
    free_threads: Vec<u32>,
    parts: VecDeque<RequestId>,
    /// Why every request goes through the host, and why every one is staged, as clauses.
    no_direct_access: Option<String>,
    unusable_buffers: Option<String>,
    /// The GPU pool for each drive of the stripe, and the host's pools with the size of their buffers.
    gpu_stagers: Vec<Stager>,
    host_stagers: Vec<(u64, Stager)>,
    is_rerouted: bool,
    direct: u64,
    fallbacks: [u64; 5],
}

impl Cufile {
    /// The most entries in a batch, unless `[host]` says otherwise, as it may of the next two.
    pub const BATCH: u32 = 128;
    /// The size of a large request's parts, and the threads that take them on (NVIDIA's guide, table 4.2).
    pub const PART: u64 = 8 << 20;
    pub const THREADS: u32 = 4;
    /// The size and number of buffers in each of the host's pools, as `gdscheck` prints them.
    pub const HOST_POOLS: [(u64, u32); 3] = [(4 << 10, 128), (1 << 20, 64), (16 << 20, 32)];

    pub fn new(
        call: CufileCall,
        lock: LockId,
        (part, pool_cores): (u64, Vec<u32>),
        no_direct_access: Option<String>,
        unusable_buffers: Option<String>,
        gpu_stagers: Vec<Stager>,
        host_stagers: Vec<(u64, Stager)>,
    ) -> Self {
        let is_rerouted = gpu_stagers.iter().any(|stager| stager.is_remote);
        Self {
            call,
            lock,
            part,
            least_task: None,
            busy_threads: Gauge::default(),
            posix: 0,
            pool_cores,
            free_threads: Vec::new(),
            parts: VecDeque::new(),
            no_direct_access,
            unusable_buffers,
            gpu_stagers,
            host_stagers,
            is_rerouted,
            direct: 0,
            fallbacks: [0; 5],
        }
    }

    /// Makes its pool one of tasks, which takes every request that is not small.
    pub fn under(self, tasks: Option<TaskParams>) -> Self {
        Self { least_task: tasks.map(|tasks| tasks.posix_below.0), ..self }
    }

    /// Whether devices can write to GPU memory at all.
    pub fn has_direct_access(&self) -> bool {
        self.no_direct_access.is_none()
    }

    pub fn pool_cores(&self) -> &[u32] {
        &self.pool_cores
    }

    /// Its own threads are numbered from `first_own`. `direct` is I/O on GPU memory, `storage` on host memory, and `stacked` adds what the kernel's stack costs.
    pub fn routes(
        &mut self,
        asm: &mut Assembler,
        first_own: u32,
        direct: &Code,
        storage: impl Fn(&Assembler, Op) -> Code,
        stacked: impl Fn(Code) -> Code,
    ) -> CufileRoutes {
        let host = asm.host;
        self.free_threads = (first_own..).take(self.pool_cores.len()).collect();
        let library = asm.work(Stage::Submit, host.cufile).then(Step::Locked {
            stage: Stage::Submit,
            lock: self.lock,
            work: asm.time(host.cufile_serial),
        });
        let call = |asm: &mut Assembler, code: Code, has_parts: bool| {
            let mut call = library.clone().then(stacked(code));
            if has_parts {
                let part = asm.routine_ending_in(call.clone(), CufileStep::PartDone);
                call = call.skipped_by(CufileStep::Parts(part));
            }
            match self.call {
                CufileCall::Sync => call,
                CufileCall::Stream => Code::from(CufileStep::Delay(host.cufile_stream)).then(call),
                CufileCall::Batch => call.then(CufileStep::NotBefore(host.cufile_batch)),
            }
        };
        let in_pieces = |asm: &mut Assembler, op: Op, via: Via| {
            let (size, io) = match via {
                Via::Gpu => (BOUNCE_PIECE, direct.clone()),
                Via::Host => (Self::PART, storage(asm, op)),
            };
            let mut call = asm.copy_call();
            if via == Via::Gpu && self.is_rerouted {
                let peer = asm.driver_call(host.peer_copy_call);
                call = call.or_if(CufileStep::IsRemote, peer);
            }
            let copied = io.under(op, call.then(CufileStep::Copy(via)).then(asm.copy_sync()));
            let piece = Code::from(CufileStep::Acquire(via)).then(copied).then(CufileStep::Release(via));
            Code::from(CufileStep::Pieces { size, piece: asm.routine(piece), via })
        };
        let edges = CufileStep::ReadEdges(asm.routine(direct.clone()));
        let posix = asm.route(|asm, op| stacked(in_pieces(asm, op, Via::Host)));
        let mut through = |first: Code, via| {
            asm.route(|asm, op| {
                let pieces = first.clone().then(in_pieces(asm, op, via));
                call(asm, pieces, true)
            })
        };
        CufileRoutes {
            posix,
            staged: through(Code::default(), Via::Gpu),
            patched: through(edges.into(), Via::Gpu),
            compatible: through(Code::default(), Via::Host),
            direct: asm.route(|asm, _| call(asm, direct.clone(), false)),
            large: asm.route(|asm, _| call(asm, direct.clone(), true)),
        }
    }

    pub fn act(&mut self, step: CufileStep, cpu: &mut Context) -> AfterStep {
        let (id, now, stripe) = (cpu.id, cpu.now(), cpu.stripe());
        let mut stager = |via| self.stager(cpu.request(), via, &stripe);
        match step {
            CufileStep::Parts(part) => return self.cut(part, cpu),
            CufileStep::PartDone => {
                self.free_threads.push(cpu.thread);
                self.busy_threads.lower(now, 1);
                self.deal_parts(cpu);
                return cpu.end_elsewhere();
            }
            CufileStep::ReadEdges(read) => {
                let Request { offset, bytes, .. } = *cpu.request();
                let mut edges = vec![offset, offset + bytes];
                edges.retain(|edge| !edge.is_multiple_of(CUFILE_ALIGNMENT));
                edges.dedup_by_key(|edge| *edge / CUFILE_ALIGNMENT);
                for block in edges.into_iter().map(|edge| edge - edge % CUFILE_ALIGNMENT) {
                    cpu.spawn(read, Op::Read, block, CUFILE_ALIGNMENT.min(stripe.capacity - block));
                }
                return cpu.join();
            }
            CufileStep::Delay(delay) => return cpu.sleep_until(now + delay),
            CufileStep::NotBefore(delay) => {
                let request = cpu.request();
                let reported = request.born + request.waited() + delay;
                if reported > now {
                    return cpu.sleep_until(reported);
                }
            }
            CufileStep::Pieces { size, piece, via } => return self.next_pieces(size, piece, via, cpu),
            CufileStep::IsRemote => {
                if stager(Via::Gpu).is_remote {
                    cpu.jump();
                }
            }
            CufileStep::Acquire(via) => {
                let Stager { pool, buffer, .. } = stager(via);
                cpu.request().buffer = Some(buffer);
                if !cpu.buffer_pool(pool).acquire(id, now) {
                    return AfterStep::Leave;
                }
            }
            CufileStep::Copy(via) => {
                let (mover, &mut Request { op, address, bytes, .. }) = (stager(via).mover, cpu.request());
                let (gpu, copy) = cpu.copy_of(mover, op, address, bytes);
                return cpu.start_copy(gpu, copy);
            }
            CufileStep::Release(via) => {
                let pool = stager(via).pool;
                if let Some(next) = cpu.buffer_pool(pool).release(now) {
                    cpu.wake(next);
                }
            }
        }
        AfterStep::Proceed
    }

    fn has_parts(&self, bytes: u64) -> bool {
        bytes > self.part || self.least_task.is_some()
    }

    fn cut(&mut self, part: Label, cpu: &mut Context) -> AfterStep {
        let Request { op, offset, bytes, .. } = *cpu.request();
        if !self.has_parts(bytes) || self.pool_cores.is_empty() {
            return AfterStep::Proceed;
        }
        for start in (0..bytes).step_by(self.part as usize) {
            self.parts.push_back(cpu.part(part, op, offset + start, self.part.min(bytes - start)));
        }
        self.deal_parts(cpu);
        cpu.jump();
        AfterStep::Leave
    }

    fn deal_parts(&mut self, cpu: &mut Context) {
        while !self.parts.is_empty()
            && let Some((thread, part)) = self.free_threads.pop().map(|thread| (thread, self.parts[0]))
        {
            self.parts.pop_front();
            self.busy_threads.raise(cpu.now(), 1);
            cpu.other(part).worker = thread;
            cpu.wake_from(part, Stage::Submit);
        }
    }

    /// Starts the next piece of a request, and comes back when it has ended. Those staged in different GPUs start together.
    fn next_pieces(&self, size: u64, piece: Label, via: Via, cpu: &mut Context) -> AfterStep {
        let Request { op, offset, bytes, progress, .. } = *cpu.request();
        if progress >= bytes {
            cpu.request().progress = 0;
            return AfterStep::Proceed;
        }
        let (mut start, mut end) = (offset + progress, offset + bytes);
        let (stripe, is_staged) = (cpu.stripe(), via == Via::Gpu);
        if is_staged {
            start -= start % CUFILE_ALIGNMENT;
            end = end.next_multiple_of(CUFILE_ALIGNMENT).min(stripe.capacity);
        }
        end = end.min(start + size);
        while start < end {
            let length = if is_staged && self.is_rerouted {
                stripe.rest_of_unit(start).min(end - start)
            } else {
                end - start
            };
            cpu.spawn(piece, op, start, length);
            start += length;
        }
        cpu.request().progress = end - offset;
        cpu.repeat();
        AfterStep::Leave
    }

    fn cause(&self, request: &Request, stripe: &Stripe) -> Option<Cause> {
        let is_aligned = (request.offset | request.bytes).is_multiple_of(CUFILE_ALIGNMENT);
        let starts = std::iter::successors(Some(request.offset), |&at| Some(at + stripe.rest_of_unit(at)));
        let mut drives =
            starts.take_while(|&at| at < request.offset + request.bytes).take(stripe.drives as usize);
        if self.no_direct_access.is_some() {
            Some(Cause::NoDirectAccess)
        } else if !is_aligned {
            Some(if request.op == Op::Write { Cause::UnalignedWrite } else { Cause::UnalignedRead })
        } else if self.unusable_buffers.is_some() {
            Some(Cause::Buffers)
        } else if self.is_rerouted && drives.any(|at| self.gpu_stagers[stripe.drive_of(at)].is_remote) {
            Some(Cause::FarDrive)
        } else {
            None
        }
    }

    pub fn route(&mut self, request: &Request, stripe: &Stripe, routes: &CufileRoutes) -> Routines {
        if self.least_task.is_some_and(|least| request.bytes < least) {
            self.posix += 1;
            return routes.posix;
        }
        let Some(cause) = self.cause(request, stripe) else {
            self.direct += 1;
            return if self.has_parts(request.bytes) { routes.large } else { routes.direct };
        };
        self.fallbacks[cause as usize] += 1;
        match cause {
            Cause::NoDirectAccess => routes.compatible,
            Cause::UnalignedWrite => routes.patched,
            _ => routes.staged,
        }
    }

    fn stager(&self, piece: &Request, via: Via, stripe: &Stripe) -> Stager {
        match via {
            Via::Gpu => self.gpu_stagers[stripe.drive_of(piece.offset)],
            Via::Host => {
                self.host_stagers[self.host_stagers.partition_point(|&(size, _)| size < piece.bytes)].1
            }
        }
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        let (owner, meter) = self.least_task.map_or(("host", OWN_THREADS), |_| ("arch", TASK_THREADS));
        readings.busy(owner, meter, self.busy_threads.area(now) / self.pool_cores.len().max(1) as f64);
        if self.least_task.is_some() {
            readings.count("arch.posix_calls", self.posix as f64);
        }
        let (compatible, staged) = self.fallbacks.split_at(Cause::UnalignedWrite as usize);
        readings.count("arch.cufile_direct", self.direct as f64);
        readings.count("arch.cufile_staged", staged.iter().sum::<u64>() as f64);
        readings.count("arch.cufile_compatible", compatible.iter().sum::<u64>() as f64);
    }

    pub fn notes(&self) -> Vec<Note> {
        let (host, gpu) = (
            ("fallback-compatibility", "went through host memory, in compatibility mode"),
            ("fallback-staged", "were staged in GPU memory"),
        );
        let unaligned = "their offset or size is not aligned to 4 KiB";
        let causes = [
            (host, "Requests", self.no_direct_access.as_deref()),
            (
                gpu,
                "Writes",
                Some(
                    "their offset or size is not aligned to 4 KiB, so the blocks at their ends were read first",
                ),
            ),
            (gpu, "Requests", self.unusable_buffers.as_deref()),
            (gpu, "Reads", Some(unaligned)),
            (gpu, "Requests", Some("their drive is under another GPU's switch, so they cross NVLink")),
        ];
        let taken = causes.into_iter().zip(self.fallbacks).filter(|&(_, count)| count > 0);
        taken
            .filter_map(|(((code, route), subject, why), _)| {
                Some(Note::new(code, format!("{subject} fell back and {route}, because {}.", why?)))
            })
            .collect()
    }
}
