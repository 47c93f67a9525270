//! A submission queue (SQ) and a completion queue (CQ) in their owner's memory, with what each side knows of the other.
//!
//! A NIC's queues work the same way, so initiators need not know what serves them. Indices count up and wrap
//! at 2^32; a queue of N holds N - 1 entries. Several SQs on one CQ are not modelled.

use std::collections::VecDeque;

use super::params::Priority;
use crate::base::{QueueId, RequestId};
use crate::hardware::fabric::{Dma, RouteId};
use crate::hardware::host::PAGE_BYTES;

/// The device that serves a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServedBy {
    Drive(u16),
    Nic(u16),
}

/// What is fixed when a queue pair is created.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueSpec {
    pub device: ServedBy,
    pub depth: u32,
    /// The most commands in flight, if the owner holds a tag for each until it has consumed its CQE.
    pub tags: Option<u32>,
    /// Whether a command names a buffer that is in one piece by an SGL, and so needs no PRP list.
    pub has_sgls: bool,
    pub priority: Priority,
    /// From the owner to the device's registers.
    pub doorbell: RouteId,
    /// Between the device and the memory that holds the SQ and the CQ.
    pub rings: Dma,
    /// Between the device and the memory that holds the data. None if that is the device's own.
    pub data: Option<Dma>,
    pub interrupts: bool,
    /// Whether the device reads back from the data's memory before it completes a read.
    pub reads_back: bool,
    /// Bytes of each SQE that the owner pushes to the device, where the SQ is in the device's memory.
    pub pushed_entry: Option<u64>,
    pub shadow_doorbells: bool,
    /// Whether the device learns of consumed CQEs from a doorbell, or from a record in memory.
    pub completion_doorbell: bool,
    /// The target whose threads own it. If none, each command names its own initiator.
    pub target: Option<u16>,
}

#[derive(Debug)]
pub(crate) struct QueuePair {
    pub spec: QueueSpec,
    /// SQEs that the owner has written and the device has not yet got.
    pub(super) sqes: VecDeque<RequestId>,
    /// Commands for which the SQ has no room yet.
    overflow: VecDeque<RequestId>,
    /// Commands that have had to wait for room.
    pub full_waits: u64,
    /// Whether its interrupt is raised, or a CPU thread that polls has it on its list.
    pub is_flagged: bool,
    pub(super) sq_tail: u32,
    /// The SQ tail as the owner last announced it.
    pub(super) announced: u32,
    /// The SQ head as the last consumed CQE reported it.
    sq_head: u32,
    /// CQEs that the device has posted and the owner has not consumed.
    pub(super) cqes: VecDeque<Cqe>,
    /// The CQ head, and how far the CQEs have reached memory.
    pub(super) cq_head: u32,
    visible: u32,
    pub(super) device: DeviceSide,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cqe {
    pub command: RequestId,
    pub sq_head: u32,
}

/// What the device keeps for a queue.
#[derive(Debug, Default)]
pub(super) struct DeviceSide {
    /// The SQ tail as the device knows it, how far it has asked for SQEs, and the head that it reports.
    pub sq_tail: u32,
    pub fetching: u32,
    pub sq_head: u32,
    /// The CQ tail, and the head as the device knows it.
    pub cq_tail: u32,
    pub cq_head: u32,
    /// Completions that wait for room in the CQ.
    pub blocked: VecDeque<RequestId>,
    /// CQEs that no interrupt has announced.
    pub unannounced: u32,
    /// Whether the device will read the shadow tail again without being rung.
    pub is_watching: bool,
    pub is_loaded: bool,
}

impl DeviceSide {
    pub fn learn_head(&mut self, head: u32) {
        if head.wrapping_sub(self.cq_head) as i32 > 0 {
            self.cq_head = head;
        }
    }
}

impl QueuePair {
    pub fn new(spec: QueueSpec) -> Self {
        Self {
            spec,
            sqes: VecDeque::new(),
            overflow: VecDeque::new(),
            full_waits: 0,
            is_flagged: false,
            sq_tail: 0,
            announced: 0,
            sq_head: 0,
            cqes: VecDeque::new(),
            cq_head: 0,
            visible: 0,
            device: DeviceSide::default(),
        }
    }

    /// SQEs that the owner may still write.
    pub fn room(&self) -> u32 {
        match self.spec.tags {
            Some(tags) => tags - self.sq_tail.wrapping_sub(self.cq_head),
            None => self.spec.depth - 1 - self.sq_tail.wrapping_sub(self.sq_head),
        }
    }

    /// Writes an SQE at the tail or, if the SQ is full, keeps it until a CQE makes room.
    #[inline(always)]
    pub fn push(&mut self, command: RequestId) {
        if self.room() == 0 {
            self.full_waits += 1;
            self.overflow.push_back(command);
        } else {
            self.sqes.push_back(command);
            self.sq_tail = self.sq_tail.wrapping_add(1);
        }
    }

    /// SQEs that no doorbell has covered.
    pub fn unannounced(&self) -> u32 {
        self.sq_tail.wrapping_sub(self.announced)
    }

    /// Whether there are SQEs that no doorbell has covered.
    pub fn needs_doorbell(&self) -> bool {
        self.sq_tail != self.announced
    }

    /// Makes CQEs up to `tail` visible, and gives the positions of the new ones from the head.
    pub fn reveal(&mut self, tail: u32) -> std::ops::Range<usize> {
        let start = self.unconsumed();
        // A folded CQE may have told of this one already.
        if tail.wrapping_sub(self.visible) as i32 > 0 {
            self.visible = tail;
        }
        start..self.unconsumed()
    }

    /// Visible CQEs that the owner has not consumed.
    pub fn unconsumed(&self) -> usize {
        self.visible.wrapping_sub(self.cq_head) as usize
    }

    /// The command of the CQE at `position` from the head.
    pub fn completed(&self, position: usize) -> RequestId {
        self.cqes[position].command
    }

    /// Takes the CQE at the head, if it is visible. Commands that waited move into the room that it reports.
    #[inline(always)]
    pub fn consume(&mut self) -> Option<RequestId> {
        if self.unconsumed() == 0 {
            return None;
        }
        let Cqe { command, sq_head } = self.cqes.pop_front()?;
        (self.cq_head, self.sq_head) = (self.cq_head.wrapping_add(1), sq_head);
        while self.room() > 0
            && let Some(waiting) = self.overflow.pop_front()
        {
            self.push(waiting);
        }
        Some(command)
    }

    /// What waits in this queue, as a clause.
    pub fn waiting(&self) -> Option<String> {
        let unfetched = self.sqes.len() + self.overflow.len();
        let unconsumed = self.cqes.len() + self.device.blocked.len();
        (unfetched + unconsumed > 0)
            .then(|| format!("{unfetched} commands not fetched and {unconsumed} completions not consumed"))
    }
}

/// Where an SQ is, for an IOMMU: above all data buffers, on a page of its own.
pub(super) fn sq_address(queue: QueueId) -> u64 {
    (1 << 62) + u64::from(queue.0) * 2 * PAGE_BYTES
}

pub(super) fn cq_address(queue: QueueId) -> u64 {
    sq_address(queue) + PAGE_BYTES
}
