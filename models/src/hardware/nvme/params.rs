//! The `[ssd.nvme]` table.

use gpuiosim_sim_core::{Bytes, Cycles, Duration};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Invalid, Unused};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NvmeParams {
    /// I/O queue pairs that the controller offers, each a submission queue (SQ) and a completion queue (CQ).
    pub queues: u32,
    /// Most entries in one SQ or CQ (MQES + 1).
    pub queue_depth: u32,
    /// Commands that the controller holds at once. The rest wait in their SQs.
    pub commands: u32,
    /// Most data in one command (MDTS).
    pub max_transfer: Bytes,
    /// Whether it takes SGLs. A CPU's driver then names a large buffer in one piece within the SQE, in place of a PRP list.
    pub sgl: bool,
    /// PCIe reads that the controller can have outstanding.
    pub read_tags: u32,
    /// Time that the controller's DMA engine takes to start on a read's data. Its link stands idle meanwhile.
    pub dma_setup: Duration,
    /// How the controller chooses the SQ to fetch from.
    pub arbitration: Arbitration,
    /// Most submission queue entries (SQEs) fetched from an SQ in one turn: the arbitration burst.
    pub burst: u32,
    /// Commands that the high, medium and low classes each get in a weighted round.
    pub weights: [u32; 3],
    /// Completion queue entries (CQEs) that share an interrupt. 1 turns coalescing off.
    pub coalesce_count: u32,
    /// Longest that a CQE waits for others to share its interrupt.
    pub coalesce_time: Duration,
    /// Keep queue indices in memory, and ring a doorbell only when the controller has stopped looking at them.
    pub shadow_doorbells: bool,
    /// Keep SQs in the controller memory buffer (CMB), so that SQEs are pushed and not fetched.
    pub queues_in_controller: bool,
    /// Firmware cycles to look up a command's file and rights, where firmware holds the file system.
    pub name_lookup: Cycles,
    /// Firmware cycles to map a file offset to LBAs, where firmware holds the file system.
    pub file_mapping: Cycles,
    /// Firmware cycles to load the state of a queue beyond those that the hardware holds.
    pub queue_switch: Cycles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Arbitration {
    /// Every queue in turn.
    RoundRobin,
    /// Urgent queues first, then the other classes by weight. A queue has its stream's `priority`.
    Weighted,
}

impl NvmeParams {
    pub fn check(&self) -> Result<(), Invalid> {
        let key = |name: &str| format!("ssd.nvme.{name}");
        Invalid::unless_within(&key("queues"), self.queues, 1, 65_535)?;
        Invalid::unless_within(&key("queue_depth"), self.queue_depth, 2, 65_536)?;
        Invalid::unless_within(&key("commands"), self.commands, 1, 1 << 20)?;
        Invalid::unless_within(&key("read_tags"), self.read_tags, 1, 16_384)?;
        Invalid::unless_within(&key("dma_setup"), self.dma_setup, Duration::ZERO, Duration::from_us(1_000))?;
        Invalid::unless_within(&key("burst"), self.burst, 1, 65_536)?;
        Invalid::unless_within(&key("coalesce_count"), self.coalesce_count, 1, 256)?;
        Invalid::unless_power_of_two(&key("max_transfer"), self.max_transfer, 4096, 1 << 26)?;
        if self.shadow_doorbells && self.queues_in_controller {
            let problem = "needs the queues in the initiator's memory";
            return Err(Invalid::new(
                key("shadow_doorbells"),
                problem,
                "turn it or `queues_in_controller` off",
            ));
        }
        self.weights.iter().try_for_each(|&weight| Invalid::unless_within(&key("weights"), weight, 1, 256))
    }

    pub fn unused(&self) -> Vec<Unused> {
        let mut unused = Vec::new();
        if self.arbitration != Arbitration::Weighted {
            unused.extend(Unused::each("ssd.nvme", &["weights"], "arbitration is round robin"));
        }
        if self.coalesce_count == 1 {
            unused.extend(Unused::each("ssd.nvme", &["coalesce_time"], "`ssd.nvme.coalesce_count` is 1"));
        }
        unused
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Priority {
    /// Served before every other class.
    Urgent,
    /// Has the first of `ssd.nvme.weights`.
    High,
    /// Has the second.
    Medium,
    /// Has the third.
    Low,
}
