//! DRAM or HBM: one bandwidth for reads and writes, and a latency for reads.
//!
//! Banks, refresh and the caches in front of it (DDIO) are left out. Under `burst` fidelity an access joins
//! the queue as it leaves the last port, a hop before it arrives, which saves an event and keeps the order.

use gpuiosim_sim_core::{Bandwidth, Duration, Meter, Pipe, Readings, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryId(pub(super) u32);

pub(crate) struct Memory {
    name: String,
    meter: Meter,
    pipe: Pipe,
    read_latency: Duration,
}

impl Memory {
    pub fn new(name: String, meter: Meter, bandwidth: Bandwidth, read_latency: Duration) -> Self {
        Self { name, meter, pipe: Pipe::new(bandwidth), read_latency }
    }

    /// The time that an access takes, its wait included.
    #[inline]
    pub fn access(&mut self, now: Time, bytes: u64, is_read: bool) -> Duration {
        let latency = if is_read { self.read_latency } else { Duration::ZERO };
        self.pipe.carry(now, bytes) - now + latency
    }

    pub(super) fn bytes(&self) -> u64 {
        self.pipe.bytes()
    }

    pub(super) fn read_meters(&self, now: Time, readings: &mut Readings) {
        readings.busy_as(self.name.clone(), self.meter, self.pipe.busy(now));
    }
}
