//! A drive on a test bench: a controller with an instant link, and a closed loop of commands.

use gpuiosim_sim_core::{Cycles, Duration, EventQueue, RandomStream, Readings, Time, random_stream};
use rand::Rng;

use super::{Drive, DriveCommand, DriveEvent, HostInterface, SsdParams, WrittenRange, write_amplification};
use crate::base::{Op, Stage};

pub const KIB: u64 = 1024;

/// A drive of 8 dies and 64 MiB, with superblocks of 768 KiB, so that tests soon write it over.
pub const SMALL: &str = "capacity='64MiB' spare=0.25 channels=4 dies_per_channel=2 buffer='2MiB' \
                         nand.planes=2 nand.page='8KiB' nand.wordlines=2";

/// The base layer's drive, filled, under `KEY=VALUE` settings, unchecked.
pub fn params(settings: &str) -> SsdParams {
    let settings: Vec<_> = settings.split_whitespace().map(|setting| format!("ssd.{setting}")).collect();
    crate::testing::scenario(&format!("ssd.state='filled' {}", settings.join(" "))).ssd
}

/// Addresses, as the workload would describe and draw them.
#[derive(Clone, Copy, Debug)]
pub enum TestPattern {
    Uniform,
    /// Four writes in five go to the first fifth.
    HotCold,
    /// Uniform over the first half.
    Half,
    /// Uniform over all but the last N blocks.
    AllBut(u64),
    Sequential,
    /// Every other write goes to the first sixteenth at random, and the others through the rest in order.
    SweepBesideHot,
    /// In order, but one write in ten goes anywhere.
    SweepWithStrays,
}

impl TestPattern {
    pub fn ranges(self, capacity: u64, write_size: u64) -> Vec<WrittenRange> {
        let sequential = matches!(self, Self::Sequential);
        let range = |start, end, weight| WrittenRange {
            start,
            end,
            weight,
            write_size,
            sequential,
            is_paced: false,
            trimmed: 0.0,
            handle: 0,
            writer: 0,
        };
        let [fifth, hot] = [5, 16].map(|parts| capacity / write_size / parts * write_size);
        let sweep = |start, weight| WrittenRange { sequential: true, ..range(start, capacity, weight) };
        match self {
            Self::Uniform | Self::Sequential => vec![range(0, capacity, 1.0)],
            Self::HotCold => vec![range(0, fifth, 0.8), range(fifth, capacity, 0.2)],
            Self::AllBut(blocks) => vec![range(0, capacity - blocks * write_size, 1.0)],
            Self::Half => vec![range(0, capacity / 2, 1.0)],
            Self::SweepBesideHot => vec![range(0, hot, 0.5), sweep(hot, 0.5)],
            Self::SweepWithStrays => vec![range(0, capacity, 0.1), sweep(0, 0.9)],
        }
    }

    /// The block of the `count`-th request, out of `blocks`.
    pub fn draw(self, blocks: u64, count: u64, random: &mut RandomStream) -> u64 {
        match self {
            Self::Uniform => random.random_range(0..blocks),
            Self::HotCold if random.random_bool(0.8) => random.random_range(0..blocks / 5),
            Self::HotCold => random.random_range(blocks / 5..blocks),
            Self::AllBut(rest) => random.random_range(0..blocks - rest),
            Self::Half => random.random_range(0..blocks / 2),
            Self::Sequential => count % blocks,
            Self::SweepBesideHot if count % 2 == 1 => random.random_range(0..blocks / 16),
            Self::SweepBesideHot => blocks / 16 + count / 2 % (blocks - blocks / 16),
            Self::SweepWithStrays if count % 10 == 9 => random.random_range(0..blocks),
            Self::SweepWithStrays => (count - count / 10) % blocks,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TestLoad {
    pub pattern: TestPattern,
    pub reads: f64,
    pub bytes: u64,
    pub depth: u32,
    pub extra_cycles: Cycles,
}

impl TestLoad {
    pub const READS: Self = Self {
        pattern: TestPattern::Uniform,
        reads: 1.0,
        bytes: 4 * KIB,
        depth: 128,
        extra_cycles: Cycles(0),
    };
    pub const WRITES: Self = Self { reads: 0.0, ..Self::READS };
    pub const ONE_READ: Self = Self { depth: 1, ..Self::READS };
}

#[derive(Clone, Copy)]
enum DriveRigEvent {
    Drive(DriveEvent),
    Fetched { command: u32, bytes: u32 },
    Completed { command: u32 },
    Alarm,
}

#[derive(Clone)]
struct Pending {
    op: Op,
    issued: Time,
    unsent: u32,
    charged: Time,
    stages: Vec<(Stage, Duration)>,
}

#[derive(Default)]
struct TestController {
    events: EventQueue<DriveRigEvent>,
    pending: Vec<Option<Pending>>,
}

impl TestController {
    fn pending(&mut self, command: u32) -> &mut Pending {
        self.pending[command as usize].as_mut().expect("the command is in flight")
    }
}

impl HostInterface for TestController {
    fn now(&self) -> Time {
        self.events.now()
    }

    fn schedule(&mut self, time: Time, event: DriveEvent) {
        self.events.push(time, DriveRigEvent::Drive(event));
    }

    fn send(&mut self, command: u32, bytes: u32) {
        self.pending(command).unsent -= bytes;
        if self.pending(command).unsent == 0 {
            self.complete(command);
        }
    }

    fn fetch(&mut self, command: u32, bytes: u32) {
        self.events.push(self.now(), DriveRigEvent::Fetched { command, bytes });
    }

    fn complete(&mut self, command: u32) {
        self.events.push(self.now(), DriveRigEvent::Completed { command });
    }

    fn stage(&mut self, command: u32, stage: Stage, until: Time) {
        let pending = self.pending(command);
        if until > pending.charged {
            pending.stages.push((stage, until - pending.charged));
            pending.charged = until;
        }
    }
}

/// What a stretch of a run showed.
pub struct Measurement {
    pub iops: f64,
    pub read_latency_us: f64,
    pub window: Readings,
    pub elapsed: Duration,
    pub events: u64,
}

impl Measurement {
    pub fn count(&self, name: &str) -> f64 {
        self.window.counter(&format!("ssd.{name}"))
    }

    pub fn write_amplification(&self) -> f64 {
        write_amplification(&self.window).unwrap()
    }

    pub fn busiest(&self) -> (String, f64) {
        let first = self.window.utilisations(self.elapsed).remove(0);
        (first.name, first.share)
    }
}

pub struct Rig {
    pub params: SsdParams,
    drive: Drive,
    bench: TestController,
    random: RandomStream,
    issued: u64,
    events: u64,
}

impl Rig {
    /// A drive that is to run `load`.
    pub fn new(settings: &str, load: TestLoad) -> Self {
        let params = params(settings);
        params.check().unwrap();
        let writes =
            if load.reads < 1.0 { load.pattern.ranges(params.capacity.0, load.bytes) } else { vec![] };
        let mut drive = Drive::new(&params, &writes, random_stream(1, "ssd"));
        let mut bench = TestController::default();
        drive.start(&mut bench);
        Self { params, drive, bench, random: random_stream(1, "load"), issued: 0, events: 0 }
    }

    pub fn now(&self) -> Time {
        self.bench.now()
    }

    pub fn readings(&self) -> Readings {
        let mut readings = Readings::default();
        self.drive.read_meters("ssd", self.bench.now(), &mut readings);
        readings
    }

    pub fn count(&self, name: &str) -> f64 {
        self.readings().counter(&format!("ssd.{name}"))
    }

    pub fn submit(&mut self, command: DriveCommand) {
        let (now, id) = (self.bench.now(), command.id as usize);
        self.bench.pending.resize(self.bench.pending.len().max(id + 1), None);
        self.bench.pending[id] = Some(Pending {
            op: command.op,
            issued: now,
            unsent: command.bytes,
            charged: now,
            stages: Vec::new(),
        });
        self.drive.submit(command, &mut self.bench);
    }

    /// Runs until a command completes, or the alarm rings.
    fn step(&mut self) -> Option<(u32, Pending)> {
        loop {
            match *self.bench.events.pop().unwrap_or_else(|| panic!("stuck: {:?}", self.drive.waiting())) {
                DriveRigEvent::Drive(event) => {
                    self.events += 1;
                    self.drive.handle(event, &mut self.bench);
                }
                DriveRigEvent::Fetched { command, bytes } => {
                    self.drive.fetched(command, bytes, &mut self.bench)
                }
                DriveRigEvent::Alarm => return None,
                DriveRigEvent::Completed { command } => {
                    let pending = self.bench.pending[command as usize].take().expect("it completes once");
                    assert_eq!(pending.charged, self.bench.now(), "the stages cover the command's time");
                    return Some((command, pending));
                }
            }
        }
    }

    pub fn next_completion(&mut self) -> u32 {
        self.step().expect("no alarm is set").0
    }

    /// Runs one command alone, and gives its stages.
    pub fn stages(&mut self, op: Op, offset: u64, bytes: u64) -> Vec<(Stage, Duration)> {
        self.submit(DriveCommand { id: 0, op, offset, bytes: bytes as u32, extra_cycles: Cycles(0) });
        self.step().expect("no alarm is set").1.stages
    }

    pub fn latency_us(&mut self, op: Op, offset: u64, bytes: u64) -> f64 {
        Duration(self.stages(op, offset, bytes).iter().map(|(_, time)| time.0).sum()).as_us()
    }

    /// Lets time pass. Commands in flight complete, and none follows them.
    pub fn idle(&mut self, time: Duration) {
        self.bench.events.push(self.bench.now() + time, DriveRigEvent::Alarm);
        while self.step().is_some() {}
    }

    fn issue(&mut self, id: u32, load: TestLoad) {
        let op = if self.random.random_bool(load.reads) { Op::Read } else { Op::Write };
        let block = load.pattern.draw(self.params.capacity.0 / load.bytes, self.issued, &mut self.random);
        self.issued += 1;
        let (offset, bytes) = (block * load.bytes, load.bytes as u32);
        self.submit(DriveCommand { id, op, offset, bytes, extra_cycles: load.extra_cycles });
    }

    /// Keeps `load` going for a number of completions, and leaves it in flight.
    pub fn run(&mut self, load: TestLoad, completions: u64) -> Measurement {
        let (start, before, events) = (self.bench.now(), self.readings(), self.events);
        for id in 0..load.depth {
            if self.bench.pending.get(id as usize).is_none_or(Option::is_none) {
                self.issue(id, load);
            }
        }
        let (mut reads, mut read_time) = (0.0, Duration::ZERO);
        for _ in 0..completions {
            let (id, done) = self.step().expect("no alarm is set");
            if done.op == Op::Read {
                reads += 1.0;
                read_time += self.bench.now() - done.issued;
            }
            self.issue(id, load);
        }
        let elapsed = self.bench.now() - start;
        Measurement {
            iops: completions as f64 / elapsed.as_secs(),
            read_latency_us: read_time.as_us() / reads,
            window: self.readings().since(&before),
            elapsed,
            events: self.events - events,
        }
    }
}

/// Warms a new drive up with `completions` requests, and measures as many again.
pub fn measure(settings: &str, load: TestLoad, completions: u64) -> Measurement {
    let mut rig = Rig::new(settings, load);
    rig.run(load, completions);
    rig.run(load, completions)
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}
