//! The processor of a RAID card or HBA, which passes commands to its drives one at a time.
//!
//! The card's own queues, cache and parity are left out.

use gpuiosim_sim_core::{Duration, Meter, Rate, Readings, Server, Time};

const PROCESSOR: Meter =
    Meter::server("commands", "the processor of the RAID card or HBA").doubled_by(&["topology.hba_rate"]);

pub(crate) struct Card {
    name: String,
    per_command: Duration,
    processor: Server,
}

impl Card {
    pub fn new(name: String, rate: Rate) -> Self {
        Self { name, per_command: Duration::from_secs(1.0 / rate.0), processor: Server::default() }
    }

    /// When a command that arrives now has passed.
    pub fn pass(&mut self, now: Time) -> Time {
        self.processor.serve(now, self.per_command)
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        readings.busy(&self.name, PROCESSOR, self.processor.busy(now));
    }
}
