//! A GPU: its SMs, its memory system and its copy engines.
//!
//! Code is modelled as runs of dependent operations, not as instructions. A run waits for its SM's issue slots
//! and for L2, then takes each operation's round trip. Polling warps take their share of both as a steady load.
//! On an SM that compute keeps busy, each instruction of I/O code waits for its turn, so polls come less often.
//! L1, TLBs, and the spread of L2 latency over SMs and addresses are left out.

mod backoff;
mod copy;
mod kernel;
mod params;

use gpuiosim_sim_core::{Clock, Duration, Gauge, Meter, Readings, Server, Time};

pub(crate) use backoff::Backoff;
pub(crate) use copy::{COPY_ENGINES, CopyEngines, CopyEvent, CopyOp, CopyPath};
pub(crate) use kernel::{KernelParams, Work};
pub(crate) use params::GpuParams;

const ISSUE: Meter = Meter::server("issue", "the SMs' issue slots").doubled_by(&["gpu.issue_slots"]);
const L2: Meter = Meter::server("l2", "the GPU's L2").doubled_by(&["gpu.l2_rate"]);

/// Instructions that form an address and test the result, around each memory operation.
const INSTRUCTIONS_PER_ACCESS: u32 = 4;
/// A load, a test, a clock check and a sleep, as counted in our polling probe.
const INSTRUCTIONS_PER_POLL: u32 = 16;
/// Schedulers favour warps with work, so pollers never take everything.
const MOST_POLLING_SHARE: f64 = 0.9;

/// A run of one warp's operations, each of which waits for the one before.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WarpOps {
    pub loads: u32,
    /// Loads or atomics that miss L2.
    pub misses: u32,
    /// Stores do not wait for an answer.
    pub stores: u32,
    pub atomics: u32,
    pub fences: u32,
}

impl WarpOps {
    pub const NONE: Self = Self { loads: 0, misses: 0, stores: 0, atomics: 0, fences: 0 };
}

#[derive(Clone, Copy)]
struct SmState {
    issue: Server,
    /// Ticks once for each instruction that it issues beside its polls.
    issue_clock: Clock,
    /// The time between two dependent instructions of I/O code, and how many it has run.
    instruction: Duration,
    instructions: u64,
    io_warps: u32,
    /// The share of its issue slots that each polling warp gets.
    per_poller: f64,
    /// Seconds of its issue slots that polls have taken, up to `polled_until`.
    polled: f64,
    polled_until: Time,
}

impl SmState {
    fn polling(&self) -> f64 {
        (f64::from(self.io_warps) * self.per_poller).min(MOST_POLLING_SHARE)
    }

    fn polled(&self, now: Time) -> f64 {
        self.polled + self.polling() * (now - self.polled_until).as_secs()
    }

    /// Counts the polls so far, before their rate changes.
    fn settle(&mut self, now: Time) -> &mut Self {
        (self.polled, self.polled_until) = (self.polled(now), now);
        self
    }
}

pub(crate) struct GpuModel {
    sms: Vec<SmState>,
    l2: Server,
    instruction: Duration,
    /// What a full SM adds to that.
    crowded: Duration,
    load: Duration,
    miss: Duration,
    atomic: Duration,
    fence: Duration,
    /// Once polls ask for more than L2 can serve, every access queues behind the excess for this long.
    excess: Duration,
    issue_rate: f64,
    l2_rate: f64,
    /// Tick once for each L2 access beside the polls, and for each atomic on one word.
    l2_clock: Clock,
    word_clock: Clock,
    warp_slots: u32,
    /// Warps in I/O code, and the sectors that they read in each poll.
    io_warps: Gauge,
    polled_sectors: Gauge,
    /// Warps of shaders that expand data, as many of them as are resident, and the SM for the next.
    shader_warps: u64,
    resident_shaders: Gauge,
    next_shader: usize,
    /// The share of L2 that a polled sector takes.
    l2_per_sector: f64,
    polling_drag: f64,
    /// Polls of a waiting warp in each period of its backoff: none, if it waits for a load.
    polls: f64,
    /// L2 accesses of everything but polls.
    accesses: u64,
    pub backoff: Backoff,
    pub copies: CopyEngines,
    /// SMs that run nothing but I/O code.
    set_aside: u32,
}

/// How the I/O code on a GPU waits, and where it runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IoSoftware {
    pub first_sleep: Duration,
    pub longest_sleep: Duration,
    /// Whether a warp that waits polls. One that waits for a load does not.
    pub polls: bool,
    /// SMs that run nothing else.
    pub set_aside: u32,
}

impl GpuModel {
    pub fn new(index: u16, params: &GpuParams, software: &IoSoftware) -> Self {
        let clock = Clock::new(params.clock);
        let (instruction, load) = (clock.time(params.instruction_latency), clock.time(params.l2_latency));
        let poll = load + instruction * INSTRUCTIONS_PER_POLL.into();
        let backoff = Backoff::new(
            poll,
            clock.time(params.shortest_sleep),
            software.first_sleep,
            software.longest_sleep,
        );
        let issue_rate = params.clock.0 * f64::from(params.issue_slots);
        let polls = f64::from(software.polls);
        let polls_per_second = polls / backoff.period().as_secs();
        let sm = SmState {
            issue: Server::default(),
            issue_clock: Clock::per_second(issue_rate),
            instruction,
            instructions: 0,
            io_warps: 0,
            per_poller: polls_per_second * f64::from(INSTRUCTIONS_PER_POLL) / issue_rate,
            polled: 0.0,
            polled_until: Time::ZERO,
        };
        Self {
            sms: vec![sm; params.sms as usize],
            l2: Server::default(),
            instruction,
            crowded: clock.time(params.crowded_latency).saturating_sub(instruction),
            load,
            miss: clock.time(params.hbm_latency),
            atomic: clock.time(params.atomic_latency),
            fence: clock.time(params.fence),
            excess: Duration::ZERO,
            issue_rate,
            l2_rate: params.l2_rate.0,
            l2_clock: Clock::per_second(params.l2_rate.0),
            word_clock: Clock::per_second(params.word_atomic_rate.0),
            warp_slots: params.sms * params.warps_per_sm,
            io_warps: Gauge::default(),
            polled_sectors: Gauge::default(),
            shader_warps: 0,
            resident_shaders: Gauge::default(),
            next_shader: 0,
            l2_per_sector: polls_per_second / params.l2_rate.0,
            polling_drag: params.polling_drag,
            polls,
            set_aside: software.set_aside,
            accesses: 0,
            backoff,
            copies: CopyEngines::new(index, params),
        }
    }

    pub fn sm_count(&self) -> u32 {
        self.sms.len() as u32
    }

    /// A warp enters I/O code, in which each of its polls reads `sectors` L2 sectors.
    pub fn enter_io(&mut self, now: Time, sm: u32, sectors: u32) {
        self.sms[sm as usize].settle(now).io_warps += 1;
        self.io_warps.raise(now, 1);
        self.polled_sectors.raise(now, sectors.into());
        self.share_with_polls(sm);
    }

    pub fn leave_io(&mut self, now: Time, sm: u32, sectors: u32) {
        self.sms[sm as usize].settle(now).io_warps -= 1;
        self.io_warps.lower(now, 1);
        self.polled_sectors.lower(now, sectors.into());
        self.share_with_polls(sm);
    }

    pub fn io_warps(&self, sm: u32) -> u32 {
        self.sms[sm as usize].io_warps
    }

    /// From now on, compute asks for this share of an SM's issue slots.
    pub fn crowd(&mut self, now: Time, sm: u32, share: f64) {
        let instructions = u64::from(INSTRUCTIONS_PER_POLL);
        let period = self.backoff.period().as_secs() + share * (self.crowded * instructions).as_secs();
        let own = self.sms[sm as usize].settle(now);
        own.instruction = self.instruction + Duration((self.crowded.0 as f64 * share) as u64);
        own.per_poller = self.polls * instructions as f64 / self.issue_rate / period;
        self.share_with_polls(sm);
    }

    /// The seconds that I/O code has so far cost a kernel on this SM, if it only waits on memory for `memory_share` of its time.
    pub fn lost_to_io(&self, sm: u32, memory_share: f64, now: Time) -> f64 {
        let l2 = self.accesses as f64 / self.l2_rate + self.polled_sectors.area(now) * self.l2_per_sector;
        (1.0 - memory_share) * self.sm_io_time(&self.sms[sm as usize], now)
            + memory_share * self.polling_drag * l2
    }

    /// Seconds of the whole GPU that I/O code has had: its issue slots, or all of the SMs set aside for it.
    pub fn io_time(&self, now: Time) -> f64 {
        let shared = &self.sms[..self.sms.len() - self.set_aside as usize];
        let aside = f64::from(self.set_aside) * (now - Time::ZERO).as_secs();
        (aside + shared.iter().map(|sm| self.sm_io_time(sm, now)).sum::<f64>()) / self.sms.len() as f64
    }

    /// The time that a warp's active `lanes` take over `ops`, which join the queues at `now`.
    #[inline(always)]
    pub fn run(&mut self, now: Time, sm: u32, lanes: u32, ops: WarpOps) -> Duration {
        let round_trips = ops.loads + ops.misses + ops.atomics;
        let accesses = round_trips + ops.stores;
        let (instructions, sectors) =
            (u64::from((accesses + ops.fences) * INSTRUCTIONS_PER_ACCESS), u64::from(accesses * lanes));
        let sm = &mut self.sms[sm as usize];
        sm.instructions += instructions;
        self.accesses += sectors;
        let issued = sm.issue.serve(now, sm.issue_clock.ticks(instructions));
        let accessed = self.l2.serve(now, self.l2_clock.ticks(sectors));
        (issued.max(accessed) - now).max(sm.instruction * instructions)
            + self.load * ops.loads.into()
            + self.miss * ops.misses.into()
            + self.atomic * ops.atomics.into()
            + self.fence * ops.fences.into()
            + self.excess * round_trips.into()
    }

    /// Works out what polls leave of an SM's issue slots and of L2, once their number has changed.
    fn share_with_polls(&mut self, sm: u32) {
        let (sm, l2_polling) =
            (&mut self.sms[sm as usize], self.polled_sectors.level() as f64 * self.l2_per_sector);
        sm.issue_clock = Clock::per_second(self.issue_rate * (1.0 - sm.polling()));
        self.l2_clock = Clock::per_second(self.l2_rate * (1.0 - l2_polling.min(MOST_POLLING_SHARE)));
        self.excess = Duration((self.backoff.period().0 as f64 * (l2_polling - 1.0).max(0.0)) as u64);
    }

    /// Seconds of an SM's issue slots that I/O code has taken.
    fn sm_io_time(&self, sm: &SmState, now: Time) -> f64 {
        sm.instructions as f64 / self.issue_rate + sm.polled(now)
    }

    /// Starts warps that each issue a chain of dependent `instructions`, on the SMs in turn. Gives when all have ended.
    pub fn start_shader(&mut self, now: Time, warps: u64, instructions: u64) -> Time {
        let mut end = now + self.instruction * instructions;
        for _ in 0..warps {
            self.next_shader = (self.next_shader + 1) % self.sms.len();
            let sm = &mut self.sms[self.next_shader];
            sm.instructions += instructions;
            end = end.max(sm.issue.serve(now, sm.issue_clock.ticks(instructions)));
        }
        self.set_shader_warps(now, self.shader_warps + warps);
        end
    }

    pub fn end_shader(&mut self, now: Time, warps: u64) {
        self.set_shader_warps(now, self.shader_warps - warps);
    }

    fn set_shader_warps(&mut self, now: Time, warps: u64) {
        self.shader_warps = warps;
        self.resident_shaders.set(now, warps.min(self.warp_slots.into()));
    }

    /// The time that one word needs to take a number of atomics.
    pub fn word_time(&self, atomics: u32) -> Duration {
        self.word_clock.ticks(atomics.into())
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        let sms = self.sms.len() as f64;
        let mean = |seconds: &dyn Fn(&SmState) -> f64| self.sms.iter().map(seconds).sum::<f64>() / sms;
        let warps = self.io_warps.area(now);
        // Work that is still queued has not been done yet.
        let done = |total: f64, server_busy: f64| total.min(server_busy);
        let in_use = if self.set_aside > 0 { f64::from(self.set_aside) / sms } else { 1.0 };
        let issue = mean(&|sm| done(sm.instructions as f64 / self.issue_rate, sm.issue.busy(now))) / in_use;
        readings.busy(name, ISSUE, issue);
        readings.busy(name, L2, done(self.accesses as f64 / self.l2_rate, self.l2.busy(now)));
        self.copies.read_meters(name, now, readings);
        readings
            .count("cost.warp_slots", (warps + self.resident_shaders.area(now)) / f64::from(self.warp_slots));
        readings.count("cost.issue_slots", mean(&|sm| self.sm_io_time(sm, now)));
        readings.count("gpu.polls", self.polls * warps / self.backoff.period().as_secs());
    }
}
