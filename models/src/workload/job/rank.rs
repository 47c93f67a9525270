//! One GPU's way through an application: it loads ahead as far as it may, launches, and stores behind.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Time};

use super::loads::{Load, LoadTransfer, Loader};
use super::{JobEvent, Upcoming};
use crate::base::{BatchId, Leg, Op};
use crate::hardware::gpu::{GpuParams, KernelParams};
use crate::workload::trace::TraceError;
use crate::workload::{
    Access, AppStep, Application, Asked, Batch, MOST_SECONDS, Next, RunningKernel, Runtime,
};

/// The requests of one step are all in memory at once.
const MOST_REQUESTS: u64 = 1 << 25;
/// A bound on how far low occupancy and I/O code can slow a kernel.
const SLOWEST_KERNEL: f64 = 100.0;
/// Tags of the batches that are not a kernel's own.
const BEFORE: u32 = u32::MAX;
const AFTER: u32 = u32::MAX - 1;

pub(crate) struct RankSpec {
    pub rank: u16,
    pub gpu: usize,
    /// The blocks of a step that describes none.
    pub kernel: KernelParams,
    pub params: GpuParams,
    /// The SMs that run kernels, and the lanes of a warp that do I/O.
    pub sms: u32,
    pub lanes: u32,
    /// Whether I/O runs on those SMs too.
    pub shares_sms: bool,
    /// Registers that a thread needs for I/O, and the fewest that a kernel's threads can have for that reason.
    pub io_registers: u32,
    pub least_registers: u32,
    /// Kernels whose data may be on its way, besides that of the one that runs.
    pub prefetch: usize,
    /// The first so many bytes of the data are in host memory too.
    pub host_buffer: u64,
}

impl RankSpec {
    /// The seconds that a load's compute takes on the whole GPU, with so many of its blocks on each SM.
    fn seconds_with(&self, load: &Load, kernel: KernelParams) -> f64 {
        let warps = self.params.blocks_beside(kernel, 0, 0) * self.params.warps_in_block(kernel);
        self.params.compute_time(load.work).0
            / (f64::from(warps) / f64::from(self.params.saturating_warps())).min(1.0)
    }

    /// What it would take with its data at hand and no I/O beside it.
    pub fn compute_time(&self, load: &Load) -> f64 {
        self.seconds_with(load, load.kernel)
    }

    /// What it takes with the registers and the SMs that I/O code leaves it.
    pub fn time_beside_io_code(&self, load: &Load) -> f64 {
        self.seconds_with(load, load.kernel.with_registers(self.least_registers)) * f64::from(self.params.sms)
            / f64::from(self.sms)
    }
}

/// One stream's way of moving a rank's data.
pub(crate) struct IoPath {
    pub source: u16,
    pub loader: Loader,
    /// Its cache on the GPU, in `World::line_caches`.
    pub cache: Option<usize>,
    /// The time that it takes to fetch, from the GPU, the list of what a kernel needs.
    pub learning: Duration,
    /// If the route has copies: requests smaller than this are gathered in host memory, and copied in pieces of this size.
    pub gathering: Option<u64>,
    pub has_unflushed: bool,
    /// The lanes of a warp that writes that cache back, and the most such warps.
    pub flushers: [u32; 2],
}

impl IoPath {
    /// A cache on the GPU is written back by as many warps as its dirty lines can keep at work.
    pub fn flush_requests(&self, runtime: &impl Runtime) -> Vec<Access> {
        let (dirty, [lanes, most]) =
            (self.cache.map_or(0, |cache| runtime.dirty_lines(cache)), self.flushers);
        vec![Access::default(); dirty.div_ceil(lanes as usize).clamp(1, most as usize)]
    }
}

/// What a rank waits for that takes the others.
pub(super) enum Waiting {
    Barrier,
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Planned,
    Loading(BatchId),
    Loaded,
    Launched,
}

pub(crate) struct Rank<R: Runtime> {
    pub(super) spec: RankSpec,
    /// The application's own comes first.
    pub(super) paths: Vec<IoPath>,
    upcoming: Upcoming,
    loads: VecDeque<(Load, Progress)>,
    kernel: Option<R::Kernel>,
    /// Batches on their way to the drives.
    storing: usize,
    /// The second legs of gathered batches.
    second_legs: Vec<(BatchId, Leg, Vec<Access>)>,
    /// An item that waits for the stores to end.
    held: Option<Next>,
    is_paused: bool,
    pub(super) idle: Gauge,
    pub(super) launching: Duration,
    pub(super) computed: f64,
    pub(super) kernels: u64,
}

impl<R: Runtime> Rank<R> {
    pub fn new(spec: RankSpec, paths: Vec<IoPath>, upcoming: Upcoming) -> Self {
        let (loads, kernel, storing, second_legs, held, is_paused) = Default::default();
        let (idle, launching, computed, kernels) = Default::default();
        Self {
            spec,
            paths,
            upcoming,
            loads,
            kernel,
            storing,
            second_legs,
            held,
            is_paused,
            idle,
            launching,
            computed,
            kernels,
        }
    }

    fn pause(&mut self, is_idle: bool, runtime: &R) {
        self.is_paused = true;
        self.idle.set(runtime.now(), is_idle.into());
    }

    pub(super) fn idle_until(&mut self, time: Time, runtime: &mut R) {
        self.pause(true, runtime);
        runtime.tell_job_at(time, JobEvent::Resumed(self.spec.rank));
    }

    /// Spends time between kernels, and then has `event` happen.
    fn spend(&mut self, time: Duration, event: JobEvent, runtime: &mut R) {
        self.launching += time;
        runtime.tell_job_at(runtime.now() + time, event);
    }

    pub(super) fn handle(&mut self, event: JobEvent, runtime: &mut R) {
        match (event, &mut self.kernel) {
            (JobEvent::Served(batch), _) => self.served(batch, runtime),
            (JobEvent::Resumed(_), _) => {
                self.is_paused = false;
                self.idle.set(runtime.now(), 0);
            }
            (JobEvent::Launched(_), _) => {
                self.kernel = Some(R::Kernel::launch(&self.spec, &mut self.loads[0].0, runtime))
            }
            (JobEvent::Computed(_, sm), Some(kernel)) => kernel.computed(sm, runtime),
            (JobEvent::Computed(..), None) => unreachable!("a kernel outlasts its warps"),
            (JobEvent::Ended(_), _) => self.store(runtime),
            (JobEvent::Training(_) | JobEvent::Serving(_), _) => {}
        }
        if let Some(seconds) = self.kernel.as_ref().and_then(RunningKernel::ended) {
            (self.kernel, self.computed) = (None, self.computed + seconds);
            self.spend(self.spec.params.kernel_end, JobEvent::Ended(self.spec.rank), runtime);
        }
    }

    fn served(&mut self, id: BatchId, runtime: &mut R) {
        if let Some(place) = self.second_legs.iter().position(|second| second.0 == id) {
            let (_, leg, requests) = self.second_legs.swap_remove(place);
            return runtime.order(id, leg, requests);
        }
        let Batch { op, tag, .. } = *runtime.batch(id);
        runtime.close_batch(id);
        match tag {
            BEFORE => self
                .loads
                .iter_mut()
                .filter(|load| load.1 == Progress::Loading(id))
                .for_each(|load| load.1 = Progress::Loaded),
            AFTER => self.storing -= 1,
            _ => self.kernel.as_mut().expect("a kernel outlasts its batches").served(op, tag, runtime),
        }
    }

    /// Does what it can. Says so if it has come to a barrier or to its end.
    pub(super) fn advance(&mut self, application: &mut dyn Application, runtime: &mut R) -> Option<Waiting> {
        let prefetch = self.spec.prefetch;
        while !self.is_paused && self.storing <= prefetch {
            if let Some(item) = self.held.take_if(|_| self.storing == 0 && self.loads.is_empty()) {
                if let Some(waiting) = self.act(item, runtime) {
                    self.pause(true, runtime);
                    return Some(waiting);
                }
            } else if let Some(place) =
                self.loads.iter().take(prefetch + 1).position(|load| load.1 == Progress::Planned)
            {
                let (before, path) =
                    (std::mem::take(&mut self.loads[place].0.before), self.loads[place].0.path);
                self.loads[place].1 = self
                    .transfer(path, Op::Read, before, BEFORE, runtime)
                    .map_or(Progress::Loaded, Progress::Loading);
                if let (Load { result: Some(share), .. }, Progress::Loading(batch)) = self.loads[place] {
                    runtime.reduce_batch(batch, share);
                }
            } else if self.loads.front().is_some_and(|load| load.1 == Progress::Loaded) {
                self.launch(runtime);
            } else if self.held.is_some() {
                break;
            } else if self.loads.is_empty()
                || self.loads.len() <= prefetch && self.upcoming.knows_next(application)
            {
                let is_known = self.upcoming.knows_next(application);
                match self.upcoming.next(application, runtime) {
                    Next::Step(step) => {
                        if let Err(error) = self.check(&step, application.extent(), runtime.now()) {
                            runtime.end_job(Err(error));
                            return None;
                        }
                        self.paths[step.path].has_unflushed |= !step.writes.is_empty();
                        let learning = self.paths[step.path].learning;
                        if !is_known && !step.reads.is_empty() && learning > Duration::ZERO {
                            self.pause(false, runtime);
                            self.spend(learning, JobEvent::Resumed(self.spec.rank), runtime);
                        }
                        self.loads.extend(
                            self.paths[step.path]
                                .loader
                                .plan(step, self.spec.kernel)
                                .into_iter()
                                .map(|load| (load, Progress::Planned)),
                        );
                    }
                    Next::Until(time) => self.idle_until(time.max(runtime.now()), runtime),
                    item => self.held = Some(item),
                }
            } else {
                break;
            }
        }
        None
    }

    /// Refuses a step that would exhaust the memory or the clock.
    fn check(&self, step: &AppStep, extent: u64, now: Time) -> Result<(), TraceError> {
        let seconds =
            (now - Time::ZERO).as_secs() + self.spec.params.compute_time(step.work).0 * SLOWEST_KERNEL;
        let (problem, help) = match self.paths[step.path].loader.most_requests(step) {
            requests if requests > MOST_REQUESTS => (
                format!(
                    "a step of the application takes {requests} requests, over the limit of {MOST_REQUESTS}"
                ),
                "divide it into more steps, or raise `workload.block_size` or `arch.request_size`",
            ),
            _ if seconds > MOST_SECONDS => (
                "the application could run for over 46 days".to_owned(),
                "give it fewer rounds, or less compute",
            ),
            _ if step.reads.iter().chain(&step.writes).any(|access| access.end() > extent) => (
                format!("a step of the application reaches past its {extent} bytes of data"),
                "raise its `extent`",
            ),
            _ => return Ok(()),
        };
        Err(TraceError::new(problem).help(help))
    }

    /// Carries out an item that has waited for the stores before it.
    fn act(&mut self, item: Next, runtime: &mut R) -> Option<Waiting> {
        match item {
            // Neither a flush nor the job is over until the writes are on the media.
            Next::Flush | Next::Done if self.paths.iter().any(|path| path.has_unflushed) => {
                for path in 0..self.paths.len() {
                    if std::mem::take(&mut self.paths[path].has_unflushed) {
                        self.flush(path, runtime);
                    }
                }
                self.held = Some(item);
            }
            Next::Send(bytes) => {
                self.pause(false, runtime);
                runtime.send(self.spec.gpu, bytes, JobEvent::Resumed(self.spec.rank));
            }
            Next::Barrier => return Some(Waiting::Barrier),
            Next::Done => return Some(Waiting::Done),
            Next::Flush | Next::Step(_) | Next::Until(_) => {}
        }
        None
    }

    fn flush(&mut self, path: usize, runtime: &mut R) {
        let requests = self.paths[path].flush_requests(runtime);
        self.transfer(path, Op::Flush, LoadTransfer { requests, asked: Asked::default() }, AFTER, runtime);
    }

    fn launch(&mut self, runtime: &mut R) {
        let (load, progress) = &mut self.loads[0];
        *progress = Progress::Launched;
        if load.own_reads.is_empty()
            && load.own_writes.is_empty()
            && self.spec.params.compute_time(load.work).0 == 0.0
        {
            return self.store(runtime);
        }
        self.kernels += 1;
        self.spend(self.spec.params.kernel_launch, JobEvent::Launched(self.spec.rank), runtime);
    }

    /// The first load's kernel has ended.
    fn store(&mut self, runtime: &mut R) {
        let (load, _) = self.loads.pop_front().expect("a kernel has its load");
        self.transfer(load.path, Op::Write, load.after, AFTER, runtime);
    }

    fn transfer(
        &mut self,
        path: usize,
        op: Op,
        transfer: LoadTransfer,
        tag: u32,
        runtime: &mut R,
    ) -> Option<BatchId> {
        if transfer.is_empty() {
            return None;
        }
        let (bytes, LoadTransfer { requests, asked }) = (transfer.bytes(), transfer);
        let path = &self.paths[path];
        let batch = runtime.open_batch(Batch::new(path.source, op, asked, tag, runtime.now()));
        self.storing += usize::from(tag == AFTER);
        if R::counts_when_ordered(path.loader.staging()) {
            *runtime.moved(path.source) += bytes;
        }
        let count = path.loader.count(&requests);
        match path.gathering.filter(|&size| count > 1 && 2 * bytes < size * count) {
            Some(size) => {
                let size = if R::CUTS_REQUESTS { size } else { bytes };
                let copies = (0..bytes)
                    .step_by(size as usize)
                    .map(|offset| Access { offset, bytes: size.min(bytes - offset) });
                let mut legs = [(Leg::Storage, requests), (Leg::Copy, copies.collect())];
                legs.rotate_left(usize::from(op == Op::Write));
                let [first, second] = legs;
                runtime.order(batch, first.0, first.1);
                self.second_legs.push((batch, second.0, second.1));
            }
            None => runtime.order(batch, Leg::Whole, requests),
        }
        Some(batch)
    }
}
