//! The steps that a CPU thread takes for a request, as flat code with labelled jumps.

use gpuiosim_sim_core::{Clock, Cycles, Duration};

use super::compose::LayerStep;
use crate::base::{Op, Stage};
use crate::hardware::host::{HostParams, LockId, PAGE_BYTES};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// CPU time. A page is 4 KiB of the request.
    Work {
        stage: Stage,
        fixed: Duration,
        per_page: Duration,
    },
    /// CPU time to build the next command. A page is 4 KiB of that command.
    Build {
        fixed: Duration,
        per_page: Duration,
    },
    /// Queues that command, and jumps if there are more. The request waits for them all.
    Issue,
    /// A copy by the CPU, at this time for a byte.
    Memcpy(Clock),
    /// The core copies into mapped GPU memory at this rate, and the request waits until its stores are there.
    StoreToGpu(Clock),
    /// CPU time under a lock.
    Locked {
        stage: Stage,
        lock: LockId,
        work: Duration,
    },
    /// Has a copy engine move the data between host memory and the application's GPU.
    Copy(Written),
    /// CPU time to learn that a copy has ended. A thread that blocks has spun until then.
    Sync(Duration),
    /// Cuts a request over `size` into pieces that all start at once, and jumps when they have ended.
    Overlap {
        size: u64,
        piece: Label,
    },
    Layer(LayerStep),
    Jump,
    End,
}

/// Who last wrote the data that a copy takes to the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    /// A device, or the CPU past its caches.
    ToMemory,
    /// The thread itself, so that the last of it is dirty in its core's caches.
    ToCache,
}

/// What becomes of a request after a step.
pub(crate) enum AfterStep {
    Proceed,
    /// It waits for something other than the CPU, or has ended.
    Leave,
}

/// The first step of a routine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Label(pub(super) u16);

/// The routines for reads and for writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Routines {
    read: Label,
    write: Label,
}

impl Routines {
    pub fn of(self, op: Op) -> Label {
        if op == Op::Write { self.write } else { self.read }
    }
}

/// Steps in order, each with the distance of its jump from the step after it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Code(pub(super) Vec<(Step, i16)>);

impl Code {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    /// Adds a step that may jump back to the start.
    pub fn repeated_by(mut self, step: Step) -> Self {
        self.0.push((step, -1 - self.0.len() as i16));
        self
    }

    /// Puts a step in front that may jump past the end.
    pub fn skipped_by(self, step: impl Into<Step>) -> Self {
        Self(vec![(step.into(), self.0.len() as i16)]).then(self)
    }

    /// Runs `other` in place of this if `step` jumps.
    pub fn or_if(self, step: impl Into<Step>, other: Self) -> Self {
        let past_other = Self(vec![(Step::Jump, other.0.len() as i16)]);
        self.then(past_other).skipped_by(step).then(other)
    }

    /// Adds code that a read runs afterwards, and a write beforehand.
    pub fn under(self, op: Op, outer: impl Into<Self>) -> Self {
        if op == Op::Read { self.then(outer) } else { outer.into().then(self) }
    }
}

impl<S: Into<Step>> From<S> for Code {
    fn from(step: S) -> Self {
        Self(vec![(step.into(), 0)])
    }
}

/// Collects routines, and turns the host's cycles into time.
pub(crate) struct Assembler<'a> {
    pub host: &'a HostParams,
    /// That of the GPU's driver, if its threads call that.
    pub(super) driver_lock: Option<LockId>,
    pub(super) code: Code,
}

impl Assembler<'_> {
    pub fn time(&self, cycles: Cycles) -> Duration {
        Clock::new(self.host.clock).time(cycles)
    }

    pub fn work(&self, stage: Stage, cycles: Cycles) -> Code {
        Step::Work { stage, fixed: self.time(cycles), per_page: Duration::ZERO }.into()
    }

    pub fn per_page(&self, stage: Stage, cycles: Cycles) -> Code {
        Step::Work { stage, fixed: Duration::ZERO, per_page: self.time(cycles) }.into()
    }

    /// CPU time for each unit of a request, and at least for one.
    pub fn per_unit(&self, stage: Stage, cycles: Cycles, unit: u64) -> Code {
        let per_page = self.time(cycles) * PAGE_BYTES / unit;
        Step::Work { stage, fixed: self.time(cycles) - per_page, per_page }.into()
    }

    pub fn memcpy(&self) -> Step {
        Step::Memcpy(Clock::per_byte(self.host.memcpy_bandwidth))
    }

    /// The driver's call that starts a copy.
    pub fn copy_call(&self) -> Code {
        self.driver_call(self.host.copy_call)
    }

    pub fn driver_call(&self, cycles: Cycles) -> Code {
        let (stage, lock) = (Stage::GpuCopy, self.driver_lock.expect("a route with copies has a GPU"));
        let locked = Cycles((cycles.0 as f64 * self.host.copy_locked) as u64);
        self.work(stage, Cycles(cycles.0 - locked.0)).then(Step::Locked {
            stage,
            lock,
            work: self.time(locked),
        })
    }

    pub fn copy_sync(&self) -> Step {
        Step::Sync(self.time(self.host.copy_sync))
    }

    /// The call that starts `copy`, and the wait for it.
    pub fn awaited(&self, copy: impl Into<Code>) -> Code {
        self.copy_call().then(copy).then(self.copy_sync())
    }

    /// Adds a routine that ends its request.
    pub fn routine(&mut self, code: Code) -> Label {
        self.routine_ending_in(code, Step::End)
    }

    pub fn routine_ending_in(&mut self, code: Code, last: impl Into<Step>) -> Label {
        let label = Label(self.code.0.len() as u16);
        self.code.0.extend(code.then(last.into()).0);
        label
    }

    pub fn route(&mut self, mut code: impl FnMut(&mut Self, Op) -> Code) -> Routines {
        let [read, write] = [Op::Read, Op::Write].map(|op| {
            let code = code(self, op);
            self.routine(code)
        });
        Routines { read, write }
    }

    /// Runs `piece` for a small request, and for all the pieces of a large one at once.
    pub fn overlapped(&mut self, size: u64, piece: Code) -> Code {
        let step = Step::Overlap { size, piece: self.routine(piece.clone()) };
        piece.skipped_by(step)
    }
}
