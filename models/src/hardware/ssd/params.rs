//! The `[ssd]` table.

use gpuiosim_sim_core::{Bytes, Duration, Rate};
use schemars::JsonSchema;
use serde::Deserialize;

use super::device::ThermalParams;
use super::disk::DiskParams;
use super::firmware::FirmwareParams;
use super::ftl::FtlParams;
use super::geometry::Geometry;
use super::nand::{NandParams, Suspend};
use crate::base::{Invalid, Unused};
use crate::hardware::nvme::NvmeParams;
use crate::hardware::pcie::Link;

pub(super) const SECTOR: u64 = 512;
const RATED_DAYS: f64 = 5.0 * 365.0;
const MOST_BUFFER: Bytes = Bytes(16 << 30);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SsdParams {
    /// Drives in all. They are striped. Without it, one for each slot in the topology.
    pub count: Option<u32>,
    /// Each drive's PCIe link.
    pub link: Link,
    /// Each drive's price and power. They do not follow its other keys.
    pub price: crate::base::Price,
    /// Logical capacity of each drive. A new capacity changes the number of blocks, and nothing else.
    pub capacity: Bytes,
    /// Rated endurance, in drive writes per day (DWPD) for five years, of small random writes. Other writes wear it by what they program.
    pub endurance: f64,
    /// The media that the drive stores data in.
    pub medium: Media,
    /// What the drive holds when the run starts.
    pub state: StartingState,
    /// What a `steady` drive holds at the LBAs that the workload never writes.
    pub rest: Rest,
    /// Over-provisioning: physical over logical capacity, less one. The superblocks that are kept free or open come on top.
    pub spare: f64,
    /// Service time of the `ideal` drive.
    pub latency: Duration,
    /// Most commands that the `ideal` drive starts in a second.
    pub rate: Rate,
    /// Buses between the controller and the dies.
    pub channels: u32,
    /// Dies that share each channel.
    pub dies_per_channel: u32,
    /// The write buffer, for data on its way to the media, from the host and from garbage collection.
    pub buffer: Bytes,
    /// Time from a write's data being in the buffer until the write completes. It occupies nothing.
    pub write_latency: Duration,
    /// Its space comes free in the order that it was taken, so one slow die holds the host up.
    pub ring_buffer: bool,
    /// The buffer survives a loss of power, so a flush has nothing to wait for.
    pub power_loss_protection: bool,
    /// How far the drive reads beyond a read that follows on from an earlier one. `0B` turns it off.
    pub read_ahead: Bytes,
    /// The controller's cores and DRAM.
    pub firmware: FirmwareParams,
    /// The flash translation layer (FTL).
    pub ftl: FtlParams,
    /// The dies and their channels. `in-place` media are described by the same keys.
    pub nand: NandParams,
    /// The platters and the arm of a `disk`.
    pub disk: Option<DiskParams>,
    /// Its temperature, and how it throttles. Without it, it never does.
    pub thermal: Option<ThermalParams>,
    /// The NVMe controller.
    pub nvme: NvmeParams,
    /// The scenario's, for a GC policy that is an extension.
    #[serde(skip)]
    pub extensions: crate::base::extension::Extensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Media {
    /// Flash, which is written as a log and garbage-collected.
    Nand,
    /// Media that are overwritten in place, as Optane is.
    InPlace,
    /// A hard disk, which `ssd.disk` describes.
    Disk,
    /// No media: a fixed latency and rate.
    Ideal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StartingState {
    /// Nothing has been written, so reads never reach the media.
    Fresh,
    /// Written once, in order. The over-provisioned space is erased.
    Filled,
    /// As after long use by this workload, over its span.
    Steady,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Rest {
    /// Data, written once in order.
    Filled,
    /// Nothing, so that their space adds to the over-provisioning.
    Unwritten,
}

/// Refuses a size that is out of range, or no multiple of `step`.
pub(super) fn check_size(key: &str, size: Bytes, step: Bytes, most: Bytes) -> Result<(), Invalid> {
    Invalid::unless_within(key, size, step, most)?;
    if size.0.is_multiple_of(step.0) {
        return Ok(());
    }
    let below = Bytes(size.0 / step.0 * step.0);
    Err(Invalid::new(key, format!("is {size}, which is no multiple of {step}"), format!("use {below}")))
}

/// Refuses a time that no device takes, and that could overflow the clock.
pub(super) fn check_time(key: &str, time: Duration) -> Result<(), Invalid> {
    Invalid::unless_within(key, time, Duration::ZERO, Duration::from_secs(10.0))
}

impl SsdParams {
    /// The key that says how long the media take to read.
    pub fn read_time_key(&self) -> &'static str {
        match self.medium {
            Media::Ideal => "ssd.latency",
            Media::Disk => "ssd.disk.rpm",
            Media::Nand | Media::InPlace => "ssd.nand.read_times",
        }
    }

    fn has_dies(&self) -> bool {
        matches!(self.medium, Media::Nand | Media::InPlace)
    }

    /// Whether what it passes depends on how long it has worked.
    pub fn warms_up(&self) -> bool {
        self.has_dies() && self.thermal.is_some_and(|thermal| !thermal.is_steady())
    }

    pub fn is_mapped(&self) -> bool {
        self.medium == Media::Nand
    }

    /// The bytes that its media can be programmed with: those of its rating, and what garbage collection adds to them.
    pub fn lifetime_bytes(&self) -> f64 {
        // Under even random writes, a victim is still this share valid (Desnoyers, SYSTOR 2012).
        let valid = (0..10_000).fold(0.0, |valid: f64, _| ((1.0 + self.spare) * (valid - 1.0)).exp());
        let amplification = if self.is_mapped() { 1.0 / (1.0 - valid) } else { 1.0 };
        self.endurance * RATED_DAYS * self.capacity.0 as f64 * amplification
    }

    /// The writes that it takes ahead of the media's pace. No room comes free until the dies end their first programs.
    pub fn buffer_bytes(&self) -> u64 {
        if !self.has_dies() {
            return 0;
        }
        let geometry = Geometry::new(self);
        self.buffer.0.saturating_sub(geometry.dies * geometry.program_units * geometry.unit_bytes)
    }

    /// Gives it a buffer that no brief run fills, and nothing to do before the first write.
    pub fn make_buffer_endless(&mut self) {
        (self.buffer, self.state) = (MOST_BUFFER, StartingState::Filled);
    }

    pub fn empty_slc_cache(&mut self) {
        if self.starts_steady() && self.ftl.slc_cache.0 > 0 {
            self.state = StartingState::Filled;
        }
    }

    pub fn fill_if_fresh(&mut self) {
        if self.state == StartingState::Fresh {
            self.state = StartingState::Filled;
        }
    }

    /// Whether it must be told before the run where the workload writes.
    pub fn goes_by_writes(&self) -> bool {
        self.starts_steady() || self.is_mapped() && self.ftl.separation.is_some()
    }

    pub fn starts_steady(&self) -> bool {
        self.medium == Media::Nand && self.state == StartingState::Steady
    }

    /// About how much of the simulator's own memory a drive takes at the start, in bytes.
    pub fn footprint(&self) -> f64 {
        if !self.has_dies() {
            return 0.0;
        }
        let geometry = Geometry::new(self);
        let per_superblock = if self.starts_steady() { 400.0 } else { 64.0 };
        let l2p_lines = self.ftl.map_cache.map_or(0, |cache| cache.0 / geometry.unit_bytes);
        600.0 * geometry.dies as f64
            + per_superblock * (geometry.superblocks + geometry.slc_superblocks) as f64
            + 8.0 * l2p_lines as f64
    }

    pub fn check(&self) -> Result<(), Invalid> {
        Invalid::unless_within("ssd.count", self.count.unwrap_or(1), 1, 4096)?;
        Invalid::unless_within("ssd.capacity", self.capacity, Bytes(SECTOR), Bytes(1 << 50))?;
        Invalid::unless_within("ssd.endurance", self.endurance, 1e-3, 1e6)?;
        self.firmware.check()?;
        if self.medium == Media::Ideal {
            check_time("ssd.latency", self.latency)?;
            return Invalid::unless_within("ssd.rate", self.rate, Rate(1.0), Rate(1e12));
        }
        if self.medium == Media::Disk {
            let missing =
                || Invalid::new("ssd.disk", "is not set", "describe the disk, or use the preset `hdd`");
            return self.disk.ok_or_else(missing)?.check();
        }
        self.thermal.iter().try_for_each(ThermalParams::check)?;
        Invalid::unless_within("ssd.spare", self.spare, 0.01, 10.0)?;
        Invalid::unless_within("ssd.channels", self.channels, 1, 1024)?;
        Invalid::unless_within("ssd.dies_per_channel", self.dies_per_channel, 1, 256)?;
        Invalid::unless_within("ssd.read_ahead", self.read_ahead, Bytes(0), Bytes(64 << 20))?;
        Invalid::unless_within("ssd.buffer", self.buffer, Bytes(SECTOR), MOST_BUFFER)?;
        check_time("ssd.write_latency", self.write_latency)?;
        self.nand.check()?;
        if self.medium == Media::Nand {
            self.ftl.check(&self.nand)?;
        }
        Geometry::new(self).check(self)
    }

    pub fn unused(&self) -> Vec<Unused> {
        let mut all = Vec::new();
        let mut add = |applies: bool, keys: &[&str], reason| {
            if applies {
                all.extend(Unused::each("ssd", keys, reason));
            }
        };
        let (has_dies, nand) = (self.has_dies(), self.medium == Media::Nand);
        add(
            self.medium != Media::Ideal,
            &["latency", "rate"],
            "only the ideal drive has a fixed latency and rate",
        );
        add(self.medium != Media::Disk, &["disk"], "`ssd.medium` is not `disk`");
        add(!nand, &["state", "rest", "spare", "ftl"], "only NAND flash has an FTL and garbage collection");
        add(self.ftl.separation.is_some(), &["ftl.separate_moves"], "what GC moves stays in its own stream");
        add(
            self.ftl.placement.is_none() && self.ftl.separation.is_none(),
            &["ftl.streams"],
            "no policy places the writes",
        );
        add(
            !has_dies,
            &[
                "endurance",
                "thermal",
                "channels",
                "dies_per_channel",
                "buffer",
                "write_latency",
                "ring_buffer",
                "power_loss_protection",
                "read_ahead",
                "nand",
            ],
            "the drive has no dies",
        );
        add(
            !has_dies,
            &[
                "firmware.host_interface",
                "firmware.translation",
                "firmware.write",
                "firmware.write_unit",
                "firmware.flash_interface",
                "firmware.dram_bandwidth",
            ],
            "without dies, the firmware does only the work that an architecture moves into it",
        );
        add(
            self.medium == Media::InPlace,
            &["nand.wordlines", "nand.erase_time", "nand.erase_ahead"],
            "nothing is erased",
        );
        add(nand && self.state != StartingState::Steady, &["rest"], "`ssd.state` is not `steady`");
        add(
            has_dies && !(nand && self.ftl.slc_cache.0 > 0),
            &["nand.slc_read_time", "nand.slc_program_time"],
            "the drive has no SLC cache",
        );
        add(nand && self.ftl.slc_cache.0 == 0, &["ftl.fold_after"], "the drive has no SLC cache");
        add(
            has_dies && self.nand.suspend == Suspend::None,
            &["nand.suspend_time", "nand.resume_time", "nand.suspend_interval"],
            "`ssd.nand.suspend` is `none`",
        );
        all
    }
}
