//! Takes many pieces between pinned memory and the GPU with one call: a batch for a copy engine, or a kernel that gathers them.
//!
//! A thread makes the call as soon as it has a full batch. It sends a smaller one only while it has few calls under way, so
//! batches grow as far as the load needs, and a lone piece waits for nothing.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Readings};
use rustc_hash::FxHashMap;

use crate::base::{Op, Request, RequestId, Stage};
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, GpuAccess, Label, Written};
use crate::stack::plan::{CopyMethod, DataRoute, Plan};

/// One call can be prepared while another runs.
const SMALL_CALLS: u32 = 2;
/// A batch is full at this size too: its call then costs under 2 % of its time, and more would only hold its pieces back.
const FULL_BYTES: u64 = 8 << 20;
/// From this size on, a piece takes longer to cross the link than the driver takes to queue it.
const LARGE_PIECE: u64 = 32 << 10;
/// A call for less than this holds an engine for a twentieth longer than its bytes do, which tells once so many calls wait for it.
const LARGE_CALL: u64 = 2 << 20;
const CROWDED: u32 = 4;
/// The gathering kernel of our probe: its warps, the bytes that one moves in a turn, and the instructions of a turn.
const WARPS: u64 = 256;
const TILE_BYTES: u64 = 4096;
const TILE_INSTRUCTIONS: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum CopierStep {
    /// A piece waits until a call has moved it.
    Join,
    /// The steps of a call.
    Take,
    Submit,
    Done,
}

/// One thread's pieces in one direction.
#[derive(Default)]
struct Lane {
    waiting: VecDeque<RequestId>,
    bytes: u64,
    /// Whether a call is being made, and how many have been made and have not ended.
    is_calling: bool,
    in_flight: u32,
}

struct Call {
    pieces: Vec<RequestId>,
    /// Those of its kernel, if it is one.
    warps: Option<u64>,
}

pub(crate) struct Copier {
    method: CopyMethod,
    batch: usize,
    gpu: GpuAccess,
    written: Written,
    routine: Label,
    call_time: Duration,
    piece_time: Duration,
    locked_share: f64,
    lanes: FxHashMap<(u32, bool), Lane>,
    calls: FxHashMap<RequestId, Call>,
    /// Calls that an engine has yet to finish.
    on_engines: u32,
    batches: u64,
    kernels: u64,
}

impl Copier {
    /// None if each piece has a call of its own.
    pub fn new(asm: &mut Assembler, plan: &Plan, gpu: GpuAccess, written: Written) -> Option<Self> {
        let staging = plan.layers.staging.filter(|_| plan.route == DataRoute::Pinned && !plan.is_piped())?;
        let steps = Code::from(CopierStep::Take).then(CopierStep::Submit).then(asm.copy_sync());
        (staging.method != CopyMethod::Each).then(|| Self {
            method: staging.method,
            batch: staging.batch as usize,
            gpu,
            written,
            routine: asm.routine_ending_in(steps, CopierStep::Done),
            call_time: asm.time(asm.host.copy_call),
            piece_time: asm.time(asm.host.copy_piece),
            locked_share: asm.host.copy_locked,
            lanes: FxHashMap::default(),
            calls: FxHashMap::default(),
            on_engines: 0,
            batches: 0,
            kernels: 0,
        })
    }

    fn lane(&mut self, cpu: &mut Context) -> &mut Lane {
        self.lanes.entry((cpu.thread, cpu.request().op == Op::Read)).or_default()
    }

    pub fn act(&mut self, step: CopierStep, cpu: &mut Context) -> AfterStep {
        match step {
            CopierStep::Join => {
                let lane = self.lane(cpu);
                lane.waiting.push_back(cpu.id);
                lane.bytes += cpu.request().bytes;
                self.call_if_due(cpu);
                AfterStep::Leave
            }
            CopierStep::Take => self.take(cpu),
            CopierStep::Submit => self.submit(cpu),
            CopierStep::Done => {
                let (call, now) =
                    (self.calls.remove(&cpu.id).expect("a call has taken its pieces"), cpu.now());
                self.on_engines -= u32::from(call.warps.is_none());
                call.warps.into_iter().for_each(|warps| cpu.gpu().end_shader(now, warps));
                call.pieces.into_iter().for_each(|piece| cpu.wake_from(piece, Stage::GpuCopy));
                self.lane(cpu).in_flight -= 1;
                self.call_if_due(cpu);
                cpu.end()
            }
        }
    }

    /// The call goes behind whatever else the thread has ready, which may add pieces.
    fn call_if_due(&mut self, cpu: &mut Context) {
        let (batch, routine, lane) = (self.batch, self.routine, self.lane(cpu));
        let is_full = lane.waiting.len() >= batch || lane.bytes >= FULL_BYTES;
        if !lane.is_calling && !lane.waiting.is_empty() && (is_full || lane.in_flight < SMALL_CALLS) {
            lane.is_calling = true;
            let Request { op, offset, .. } = *cpu.request();
            let call = cpu.request().beside(op, offset, 0);
            cpu.hand_over(routine, call);
        }
    }

    fn take(&mut self, cpu: &mut Context) -> AfterStep {
        let (batch, lane) = (self.batch, self.lane(cpu));
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        while pieces.len() < batch
            && bytes < FULL_BYTES
            && let Some(piece) = lane.waiting.pop_front()
        {
            pieces.push(piece);
            bytes += cpu.other(piece).bytes;
        }
        lane.bytes -= bytes;
        let is_alone = pieces.len() == 1 && lane.in_flight == 0;
        let (count, address) = (pieces.len() as u64, cpu.other(pieces[0]).address);
        (cpu.request().bytes, cpu.request().address) = (bytes, address);

        let as_batch = self.call_time + self.piece_time * (count - 1);
        let is_kernel = match self.method {
            CopyMethod::Best => {
                let spares_driver = bytes / count < LARGE_PIECE && self.gpu.launch < as_batch;
                !is_alone && (spares_driver || bytes < LARGE_CALL && self.on_engines >= CROWDED)
            }
            method => method == CopyMethod::Kernel,
        };
        *if is_kernel { &mut self.kernels } else { &mut self.batches } += 1;
        self.on_engines += u32::from(!is_kernel);
        let work = if is_kernel { self.gpu.launch } else { as_batch };
        let locked = Duration((work.0 as f64 * self.locked_share) as u64);
        cpu.spend_locked(Stage::GpuCopy, self.gpu.driver_lock, locked);
        cpu.spend(Stage::GpuCopy, work - locked);
        let warps = is_kernel.then(|| bytes.div_ceil(TILE_BYTES).clamp(1, WARPS));
        self.calls.insert(cpu.id, Call { pieces, warps });
        AfterStep::Proceed
    }

    fn submit(&mut self, cpu: &mut Context) -> AfterStep {
        let (now, &mut Request { op, address, bytes, .. }) = (cpu.now(), cpu.request());
        let lane = self.lane(cpu);
        (lane.is_calling, lane.in_flight) = (false, lane.in_flight + 1);
        self.call_if_due(cpu);
        let (pieces, warps) = (self.calls[&cpu.id].pieces.len() as u64, self.calls[&cpu.id].warps);
        let (gpu, mut copy) =
            cpu.copy_of(if warps.is_some() { self.gpu.warps } else { self.gpu.engines }, op, address, bytes);
        (copy.by_warps, copy.delay) = (warps.is_some(), self.gpu.delay(op, pieces, bytes, self.written));
        if let Some(warps) = warps {
            cpu.gpu().start_shader(now, warps, bytes.div_ceil(TILE_BYTES * warps) * TILE_INSTRUCTIONS);
        }
        cpu.start_copy(gpu, copy)
    }

    pub fn read_meters(&self, readings: &mut Readings) {
        readings.count_all("arch", [("copy_calls", self.batches), ("copy_kernels", self.kernels)]);
    }
}
