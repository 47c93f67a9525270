//! The controller's cores and its DRAM.
//!
//! The host-interface, translation and flash-interface stages share one pool of cores, first come first served.
//! Data crosses the DRAM once on its way in and once on its way out, beside the L2P table's lines. A piece of work
//! books both when it is issued. Caches, DRAM banks and cores tied to one stage are not modelled.

use gpuiosim_sim_core::{Bandwidth, Clock, Cycles, Frequency, Meter, Pipe, Pool, Readings, Time};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::Invalid;

const CORES: Meter = Meter::server("cores", "the drive's firmware cores")
    .doubled_by(&["ssd.firmware.cores"])
    .resting_on(&["ssd.firmware.host_interface", "ssd.nvme.name_lookup"]);
const DRAM: Meter = Meter::server("dram", "the drive's DRAM").doubled_by(&["ssd.firmware.dram_bandwidth"]);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FirmwareParams {
    /// Cores that run the firmware.
    pub cores: u32,
    /// Their clock.
    pub clock: Frequency,
    /// Cycles to parse a command and post its completion.
    pub host_interface: Cycles,
    /// Cycles to look up or update one mapping unit, for the host or for garbage collection.
    pub translation: Cycles,
    /// Further cycles for a write command, to start its transfer and journal it.
    pub write: Cycles,
    /// Further cycles for each mapping unit of a write, to find it room in the buffer.
    pub write_unit: Cycles,
    /// Cycles to issue one read or program to a die.
    pub flash_interface: Cycles,
    /// Bandwidth of the drive's DRAM, which data and the L2P table share.
    pub dram_bandwidth: Bandwidth,
}

impl FirmwareParams {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        Invalid::unless_within("ssd.firmware.cores", self.cores, 1, 4096)?;
        Invalid::unless_within("ssd.firmware.clock", self.clock.0, 1e6, 1e12)?;
        for (key, cycles) in [
            ("ssd.firmware.host_interface", self.host_interface),
            ("ssd.firmware.translation", self.translation),
            ("ssd.firmware.write", self.write),
            ("ssd.firmware.write_unit", self.write_unit),
            ("ssd.firmware.flash_interface", self.flash_interface),
        ] {
            Invalid::unless_within(key, cycles.0, 0, 10_000_000)?;
        }
        let (least, most) = (Bandwidth(1e6), Bandwidth(1e15));
        Invalid::unless_within("ssd.firmware.dram_bandwidth", self.dram_bandwidth, least, most)
    }
}

pub(super) struct Cores {
    pool: Pool,
    clock: Clock,
}

impl Cores {
    pub fn new(params: &FirmwareParams) -> Self {
        Self { pool: Pool::new(params.cores), clock: Clock::new(params.clock) }
    }

    /// Queues work, and gives the time at which it ends.
    #[inline]
    pub fn run(&mut self, now: Time, cycles: u64) -> Time {
        if cycles == 0 { now } else { self.pool.serve(now, self.clock.ticks(cycles)) }
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        readings.busy(name, CORES, self.pool.busy(now));
    }
}

/// When the cores are done with a piece of work, and when the DRAM is too.
#[derive(Clone, Copy, Debug)]
pub(super) struct Booking {
    pub computed: Time,
    pub ready: Time,
}

pub(super) struct Firmware {
    pub costs: FirmwareParams,
    cores: Cores,
    dram: Pipe,
}

impl Firmware {
    pub fn new(params: &FirmwareParams) -> Self {
        Self { costs: *params, cores: Cores::new(params), dram: Pipe::new(params.dram_bandwidth) }
    }

    #[inline(always)]
    pub fn book(&mut self, now: Time, cycles: u64, dram_bytes: u64) -> Booking {
        let computed = self.cores.run(now, cycles);
        let carried = if dram_bytes == 0 { now } else { self.dram.carry(now, dram_bytes) };
        Booking { computed, ready: computed.max(carried) }
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        self.cores.read_meters(name, now, readings);
        readings.busy(name, DRAM, self.dram.busy(now));
    }
}
