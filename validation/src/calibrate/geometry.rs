//! What a datasheet's figures suggest of a drive's insides.
//!
//! The flash drives that we have measured have few more planes than their rated reads need, so it is their planes that
//! limit those. That bends the curve over depth, and gives the long tail under load. Only a drive with many dies is limited by its controller.

use gpuiosim_configs::vary::Quantity;
use gpuiosim_sim_core::Bytes;

use super::parameter::key_of;

/// A recent TLC die holds 1 Tb.
const DIE_BYTES: f64 = (128u64 << 30) as f64;
/// Under this sequential rate, controllers have eight channels, and over it sixteen.
const EIGHT_CHANNELS: f64 = 8e9;
/// Bus cycles that a channel has for each byte of the rated reads, as at 1,600 MT/s for 7 GB/s; and a usual clock.
const CHANNEL_ROOM: f64 = 1.8;
const USUAL_CLOCK: f64 = 1.2e9;
/// The bandwidth of a buffer that is not the limit.
const DRAM_FOR_A_CHANNEL: f64 = 2.4e9;
/// The default die's program, and how many of them the buffer holds for each die: about as in the fitted `sn640`.
const PROGRAM_BYTES: f64 = (192 << 10) as f64;
const BUFFERED_PROGRAMS: f64 = 2.0;
/// The default die's planes and page, and the most groups of planes in which a die may read.
const USUAL_PLANES: f64 = 4.0;
const PAGE_BYTES: f64 = (16 << 10) as f64;
const MOST_GROUPS: u32 = 6;

/// A controller holds the commands that its rated reads need at this latency, in seconds, and at least so many.
const LOADED_LATENCY: f64 = 200e-6;
const LEAST_COMMANDS: f64 = 256.0;
/// What one of the default firmware cores reads in a second, its clock, and its cycles for a read besides those of the host interface.
const CORE_IOPS: f64 = 600e3;
const CORE_CLOCK: f64 = 1e9;
const OTHER_STAGES: f64 = 1300.0;
/// A controller that is not the limit has this much room, and at least that. It also serves its family's larger drives, which reach
/// so many reads a second.
const CONTROLLER_ROOM: [f64; 2] = [1.25, 1.08];
const FAMILY_IOPS: f64 = 1e6;

/// In seconds: the latency of a drive that states none, on Gen3 as `sn640` has it, and later as `980pro`, `7450max` and `cm7` do.
const USUAL_LATENCY: [f64; 2] = [78e-6, 66e-6];
/// Of that, what the host, the firmware and the buses take.
const OUTSIDE_FLASH: f64 = 13e-6;
/// What the controller pipelines, which occupies no die: about as in the fitted `980pro`, `pm9a3` and `7450max`, and its least and most.
const PIPELINE: f64 = 15e-6;
const PIPELINES: std::ops::Range<f64> = 3e-6..35e-6;
/// Planes are also held while their data leaves.
const UNLOAD: f64 = 3.5e-6;
/// What each group of planes reads before a program goes on, and the costs of writes. They follow `sn640`, the only drive whose
/// small writes, and deep reads beside writes, were measured.
const READS_IN_A_TURN: f64 = 2.0;
const WRITES: [&str; 3] =
    ["ssd.nand.resume_time=20us", "ssd.firmware.write=2670", "ssd.firmware.write_unit=650"];
/// No TLC reads faster.
const LEAST_READ_TIME: f64 = 20e-6;
/// What one more read level takes, and by the bits of a cell, how many each of its pages has over their mean.
const READ_LEVEL: f64 = 12e-6;
const PAGE_LEVELS: [&[f64]; 4] =
    [&[0.0], &[-0.5, 0.5], &[-1.0 / 3.0, 2.0 / 3.0, -1.0 / 3.0], &[-1.5, 0.0, 0.0, 1.5]];

/// The figures that the geometry follows from.
pub(super) struct Rating {
    pub capacity: f64,
    /// Whether its link is Gen3 or older.
    pub is_old: bool,
    pub latency: Option<f64>,
    pub iops: Option<f64>,
    pub bandwidth: Option<f64>,
    pub write_bandwidth: Option<f64>,
    /// Its random writes a second, if they are too many for a drive in steady state.
    pub burst_writes: Option<f64>,
}

pub(super) struct Geometry {
    /// The keys that follow without a search, and the starts of those that are fitted.
    pub keys: Vec<String>,
    /// Whether the planes limit random reads, and not the controller.
    pub is_flash_bound: bool,
    /// Whether the controller's buffer limits sequential reads, and not the channels. Large random reads are then as fast, as on real drives.
    pub is_buffer_bound: bool,
}

/// The dies of a channel, and the groups of planes in each.
#[derive(Clone, Copy)]
struct Planes {
    dies: f64,
    groups: f64,
}

/// A rating, with the keys that the user has set or wants fitted.
struct Drive<'a> {
    rating: &'a Rating,
    set: &'a [String],
    fitted: &'a [String],
}

fn time_text(seconds: f64) -> String {
    Quantity::Duration.text((seconds * 1e7).round().max(1.0) / 1e7)
}

/// Whether a drive's flash is ours to guess, after these assignments.
pub(super) fn has_own_flash(set: &[String]) -> bool {
    !set.iter().any(|own| ["ssd.preset", "ssd.medium"].contains(&key_of(own).0))
}

fn cores_for(iops: f64) -> f64 {
    (iops / CORE_IOPS).ceil().max(3.0) + 1.0
}

impl Drive<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        Some(self.set.iter().rfind(|own| key_of(own).0 == key)?.split_once('=')?.1.trim())
    }

    fn given(&self, key: &str) -> Option<f64> {
        Quantity::of(key)?.parse(self.text(key)?).ok()
    }

    fn names(&self, keys: &[&str]) -> bool {
        self.set.iter().chain(self.fitted).any(|own| keys.contains(&key_of(own).0))
    }

    fn has_own_flash(&self) -> bool {
        has_own_flash(self.set)
    }

    fn is_usual_flash(&self) -> bool {
        self.has_own_flash() && self.bits() == 3
    }

    fn bits(&self) -> usize {
        let cells = ["slc", "mlc", "tlc", "qlc"];
        cells.iter().position(|&cell| self.text("ssd.nand.cell") == Some(cell)).map_or(3, |place| place + 1)
    }

    fn usual_channels(&self) -> f64 {
        if self.rating.bandwidth.is_some_and(|rate| rate > EIGHT_CHANNELS) { 16.0 } else { 8.0 }
    }

    fn channels(&self) -> f64 {
        self.given("ssd.channels").unwrap_or(self.usual_channels())
    }

    fn planes(&self) -> f64 {
        self.given("ssd.nand.planes").unwrap_or(USUAL_PLANES)
    }

    fn iops(&self) -> f64 {
        self.rating.iops.unwrap_or(0.0)
    }

    fn commands(&self) -> f64 {
        (self.iops() * LOADED_LATENCY).log2().ceil().exp2().max(LEAST_COMMANDS)
    }

    /// What a controller that is not the limit can do in a second.
    fn roomy(&self) -> f64 {
        (self.iops().max(self.rating.burst_writes.unwrap_or(0.0)) * CONTROLLER_ROOM[0]).max(FAMILY_IOPS)
    }

    /// Of a read's latency: what the flash and the controller's pipeline take together, and what the latter usually does.
    fn in_flash(&self) -> (f64, f64) {
        let latency = self.rating.latency.unwrap_or(USUAL_LATENCY[usize::from(!self.rating.is_old)]);
        (latency - OUTSIDE_FLASH, PIPELINE.min(latency / 5.0))
    }

    /// The tR at which these planes give the rated reads. Some stand idle, since commands pick them at random.
    fn read_time(&self, planes: Planes) -> f64 {
        let count = self.channels() * planes.dies * planes.groups;
        count / self.iops() * self.commands() / (self.commands() + count) - UNLOAD
    }

    /// Whether nothing that the user gave keeps the planes from being the limit.
    fn may_be_flash_bound(&self) -> bool {
        let controller = (self.given("ssd.firmware.host_interface"))
            .map_or(self.roomy(), |cycles| cores_for(self.roomy()) * CORE_CLOCK / (cycles + OTHER_STAGES));
        self.is_usual_flash()
            && self.rating.iops.is_some_and(|iops| controller >= iops * CONTROLLER_ROOM[1])
            && !self.names(&["ssd.nand.read_times", "ssd.nand.ecc_time", "ssd.nvme.commands"])
            && !self.names(&["ssd.firmware.cores", "ssd.firmware.clock", "ssd.firmware.flash_interface"])
    }

    /// Its planes, and whether they limit its random reads.
    fn choose_planes(&self) -> (Planes, bool) {
        // A small drive has smaller dies, and as a rule two on a channel.
        let least =
            (self.rating.capacity / DIE_BYTES / self.channels()).log2().ceil().exp2().clamp(2.0, 16.0);
        let dies = self
            .given("ssd.dies_per_channel")
            .map_or(vec![least, 1.5 * least, if least > 2.0 { least } else { 1.0 }], |own| vec![own]);
        let divisors = (1..=MOST_GROUPS).map(f64::from).filter(|groups| self.planes() % groups == 0.0);
        let groups = self.given("ssd.nand.independent_reads").map_or(divisors.collect(), |own| vec![own]);
        let choices =
            || dies.iter().flat_map(|&dies| groups.iter().map(move |&groups| Planes { dies, groups }));
        let open = || choices().filter(|_| self.may_be_flash_bound());
        let (in_flash, usual) = self.in_flash();
        let pipeline = |planes: &Planes| in_flash - self.read_time(*planes);
        let bound = open()
            .filter(|planes| {
                self.read_time(*planes) >= LEAST_READ_TIME && PIPELINES.contains(&pipeline(planes))
            })
            .min_by(|a, b| (pipeline(a) - usual).abs().total_cmp(&(pipeline(b) - usual).abs()));
        let ample = open().take(groups.len()).find(|planes| pipeline(planes) <= PIPELINES.start);
        let most = Planes { dies: dies[0], groups: groups.last().copied().unwrap_or(1.0) };
        (bound.or(ample).unwrap_or(most), bound.is_some())
    }

    fn flash_keys(&self, planes: Planes, is_flash_bound: bool) -> Vec<String> {
        let (in_flash, usual) = self.in_flash();
        let mean = if is_flash_bound { self.read_time(planes) } else { in_flash - usual };
        let times = PAGE_LEVELS[self.bits() - 1].iter().map(|levels| time_text(mean + levels * READ_LEVEL));
        let page = self.given("ssd.nand.page").unwrap_or(PAGE_BYTES);
        let programs = self.channels() * planes.dies * self.planes() * page * self.bits() as f64;
        let mut keys = vec![format!("ssd.nand.read_times=[\"{}\"]", Vec::from_iter(times).join("\",\""))];
        let burst = self.rating.burst_writes.map(|iops| iops * 4096.0 * CONTROLLER_ROOM[0]);
        let written = self.rating.write_bandwidth.or(burst);
        keys.extend(written.map(|rate| format!("ssd.nand.program_time={}", time_text(programs / rate))));
        if self.is_usual_flash() {
            keys.push(format!("ssd.nand.ecc_time={}", time_text(in_flash - mean)));
            keys.push(format!("ssd.nand.reads_per_turn={}", READS_IN_A_TURN * planes.groups));
            keys.extend(WRITES.map(str::to_owned));
        }
        keys
    }
}

impl Geometry {
    /// `set` has the user's own keys, and `fitted` those that the user wants fitted.
    pub fn new(rating: &Rating, set: &[String], fitted: &[String]) -> Self {
        let drive = Drive { rating, set, fitted };
        let (channels, (planes, is_flash_bound)) = (drive.channels(), drive.choose_planes());
        let served = if is_flash_bound { drive.roomy() } else { drive.iops() };
        let clock = rating.bandwidth.map_or(USUAL_CLOCK, |rate| (rate * CHANNEL_ROOM / channels).round());
        let buffer = Bytes((channels * planes.dies * BUFFERED_PROGRAMS * PROGRAM_BYTES) as u64);
        let is_buffer_bound = drive.has_own_flash()
            && !drive.names(&["ssd.firmware.dram_bandwidth", "ssd.nand.channel_clock"])
            && rating.bandwidth >= rating.write_bandwidth;
        // Data enters the buffer and leaves it.
        let dram = (rating.bandwidth.filter(|_| is_buffer_bound))
            .map_or(DRAM_FOR_A_CHANNEL * drive.usual_channels(), |rate| 2.0 * rate);
        let mut keys = vec![
            format!("ssd.channels={channels}"),
            format!("ssd.dies_per_channel={}", planes.dies),
            format!("ssd.buffer={buffer}"),
            format!("ssd.firmware.cores={}", cores_for(served)),
            format!("ssd.firmware.dram_bandwidth={}", Quantity::Bandwidth.text(dram)),
            format!("ssd.nand.channel_clock={}", Quantity::Frequency.text(clock)),
            format!("ssd.nand.independent_reads={}", planes.groups),
            format!("ssd.nvme.commands={}", drive.commands()),
        ];
        if drive.has_own_flash() {
            keys.extend(drive.flash_keys(planes, is_flash_bound));
        }
        // The search starts near the rated reads, since a rate that something else limits would show it no way.
        let parse = (cores_for(served) * CORE_CLOCK / served - OTHER_STAGES).round().max(OTHER_STAGES / 4.0);
        keys.extend(rating.iops.map(|_| format!("ssd.firmware.host_interface={parse}")));
        if let Some(iops) = rating.burst_writes {
            let write = (cores_for(served) * CORE_CLOCK / iops - parse).round().max(OTHER_STAGES / 4.0);
            keys.extend(["ssd.firmware.write_unit=0".to_owned(), format!("ssd.firmware.write={write}")]);
        }
        Self { keys, is_flash_bound, is_buffer_bound }
    }
}
