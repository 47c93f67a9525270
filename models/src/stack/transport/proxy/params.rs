//! The `[arch.relay]` table: who runs the queues under the `posted` protocol.

use gpuiosim_sim_core::{Cycles, Duration, Frequency};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Invalid, Unused};

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RelayParams {
    /// Who takes the posted commands and owns the queues.
    pub server: ServerKind,
    /// Server warps for each stream, or the cores or pipelines of each device. Each has a queue pair on every drive.
    pub servers: u32,
    /// The clock of control cores or of a card, in which this table's cycles are counted.
    pub clock: Frequency,
    /// Cycles for which a server is busy with each command that it issues.
    pub submit: Cycles,
    /// Cycles for which it is busy with each completion.
    pub complete: Cycles,
    /// Cycles for a store to a doorbell.
    pub doorbell: Cycles,
    /// Cycles in one turn of a polling loop that finds nothing.
    pub poll: Cycles,
    /// Time between a card's port and its servers, each way. No server is busy meanwhile.
    pub latency: Duration,
    /// Commands that all of a device's servers can hold at once, as in a scoreboard. Without it, any number.
    pub slots: Option<u32>,
    /// Commands that warps gather before they post them together. A post goes sooner if no warp is adding to it, and is answered as a whole.
    pub gather: u32,
    /// Whether a card poses as an NVMe drive: it is rung, and fetches 64 B entries. Otherwise commands are pushed to it.
    pub fetches: bool,
    /// Whether a warp that has posted polls for the answer. Otherwise only a kernel's own warp does, which needs the data.
    pub blocking: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ServerKind {
    /// Other warps of the same GPU, a command in each lane.
    Warps,
    /// Scalar cores inside the accelerator, beside those that compute.
    ControlCores,
    /// `arch.threads` CPU threads, at the costs of `host.spdk`.
    Host,
    /// The cores or pipelines of a card in the nearest NIC's slot. Under NVMe-oF it is that NIC.
    Card,
}

impl ServerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "posted-to-warps",
            Self::ControlCores => "posted-to-control-cores",
            Self::Host => "posted-to-host",
            Self::Card => "posted-to-card",
        }
    }
}

impl RelayParams {
    pub fn check(&self) -> Result<(), Invalid> {
        let counts = [
            ("servers", self.servers, 1, 4096),
            ("slots", self.slots.unwrap_or(1), 1, 1 << 24),
            ("gather", self.gather, 1, 1 << 20),
        ];
        Invalid::unless_all_within("arch.relay", &counts)?;
        let cycles = [
            ("submit", self.submit),
            ("complete", self.complete),
            ("doorbell", self.doorbell),
            ("poll", self.poll),
        ];
        Invalid::unless_all_within(
            "arch.relay",
            &cycles.map(|(key, cycles)| (key, cycles.0, 1, 100_000_000)),
        )?;
        Invalid::unless_within("arch.relay.latency", self.latency, Duration::ZERO, Duration::from_us(1_000))
    }

    pub fn unused(&self) -> Vec<Unused> {
        let cycles = ["clock", "submit", "complete", "doorbell", "poll"];
        let rules: &[(bool, &[&str], &'static str)] = &[
            (self.server == ServerKind::Warps, &cycles, "server warps have the GPU's costs"),
            (
                self.server == ServerKind::Host,
                &["clock", "doorbell", "poll"],
                "CPU threads have the host's costs",
            ),
            (self.server == ServerKind::Host, &["servers"], "`arch.threads` counts the CPU threads"),
            (self.server != ServerKind::Card, &["latency", "fetches"], "no card runs the queues"),
        ];
        Unused::by_rules("arch.relay", rules)
    }
}
