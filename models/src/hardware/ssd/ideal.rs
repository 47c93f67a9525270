//! The `ideal` drive: a fixed latency and rate, to study everything but the drive.
//!
//! Work that an architecture moves into firmware still runs on the cores, before the latency starts.

use gpuiosim_sim_core::{Clock, Duration, Meter, Readings, Server, Time};

use super::firmware::Cores;
use super::{DriveCommand, DriveEvent, HostInterface, SsdParams};
use crate::base::{Op, Stage};

const RATE: Meter = Meter::server("rate", "the ideal drive's fixed rate");

#[derive(Clone, Copy, Debug)]
pub(crate) enum IdealEvent {
    Computed { command: u32 },
    Served { command: u32 },
}

pub(super) struct Ideal {
    latency: Duration,
    gap: Duration,
    starts: Server,
    pub cores: Cores,
    /// What each command does, and its bytes.
    commands: Vec<(Op, u32)>,
    read_bytes: u64,
    written_bytes: u64,
}

impl Ideal {
    pub fn new(params: &SsdParams) -> Self {
        Self {
            latency: params.latency,
            gap: Clock::per_second(params.rate.0).ticks(1),
            starts: Server::default(),
            cores: Cores::new(&params.firmware),
            commands: Vec::new(),
            read_bytes: 0,
            written_bytes: 0,
        }
    }

    pub fn submit(&mut self, command: DriveCommand, controller: &mut impl HostInterface) {
        let DriveCommand { id, bytes, op, extra_cycles, .. } = command;
        self.commands.resize(self.commands.len().max(id as usize + 1), (op, bytes));
        self.commands[id as usize] = (op, bytes);
        self.read_bytes += if op == Op::Read { bytes.into() } else { 0 };
        self.written_bytes += if op == Op::Write { bytes.into() } else { 0 };
        let event = IdealEvent::Computed { command: id };
        if extra_cycles.0 == 0 {
            return self.handle(event, controller);
        }
        let computed = self.cores.run(controller.now(), extra_cycles.0);
        controller.stage(id, Stage::Firmware, computed);
        controller.schedule(computed, DriveEvent::Ideal(event));
    }

    pub fn handle(&mut self, event: IdealEvent, controller: &mut impl HostInterface) {
        match event {
            IdealEvent::Computed { command } => {
                let served = self.starts.serve(controller.now(), self.gap) - self.gap + self.latency;
                controller.stage(command, Stage::Media, served);
                controller.schedule(served, DriveEvent::Ideal(IdealEvent::Served { command }));
            }
            IdealEvent::Served { command } => match self.commands[command as usize] {
                (Op::Read, bytes) => controller.send(command, bytes),
                (Op::Write, bytes) => controller.fetch(command, bytes),
                (Op::Trim | Op::Flush, _) => controller.complete(command),
            },
        }
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        self.cores.read_meters(name, now, readings);
        readings.count("ssd.read_bytes", self.read_bytes as f64);
        readings.count("ssd.written_bytes", self.written_bytes as f64);
        readings.busy(name, RATE, self.starts.busy(now));
    }
}
