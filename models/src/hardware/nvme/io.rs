//! What the devices that serve queues share with the queues' owners, and the doorbells between the two.

use gpuiosim_sim_core::Time;
use rustc_hash::FxHashMap;

use super::queue::{cq_address, sq_address};
use super::{QueueEvent, QueueEvents, QueuePair, ServedBy};
use crate::base::{Agenda, Endpoint, QueueId, RequestId, Requests, Stage};
use crate::hardware::fabric::{Dma, Fabric, PostedWrite};
use crate::hardware::host::Card;

const DOORBELL_BYTES: u64 = 4;

/// All that a drive's controller or a NIC may touch.
pub(crate) struct Io<E> {
    pub agenda: Agenda<E>,
    pub fabric: Fabric,
    pub requests: Requests,
    pub queues: Vec<QueuePair>,
    pub cards: Vec<Card>,
    /// From devices to the memories that a command may use in place of its queue's.
    pub fallback_paths: FxHashMap<(Endpoint, Endpoint), Dma>,
    pub doorbells: u64,
}

impl<E: QueueEvents> Io<E> {
    pub fn new(fabric: Fabric) -> Self {
        Self {
            agenda: Agenda::default(),
            fabric,
            requests: Requests::default(),
            queues: Vec::new(),
            cards: Vec::new(),
            fallback_paths: FxHashMap::default(),
            doorbells: 0,
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.agenda.now()
    }

    /// As `Fabric::read`, and `done` follows.
    #[inline(always)]
    pub fn read(&mut self, dma: Dma, address: u64, bytes: u64, done: impl Into<E>) {
        self.fabric.read(dma, address, bytes, self.agenda.hold(done), &mut self.agenda);
    }

    /// As `Fabric::priority_read`, and `done` follows.
    #[inline(always)]
    pub fn peek(&mut self, dma: Dma, address: u64, bytes: u64, done: impl Into<E>) {
        self.fabric.priority_read(dma, address, bytes, self.agenda.hold(done), &mut self.agenda);
    }

    /// The path between a device and a command's buffer. None if the buffer is in the device.
    #[inline(always)]
    pub fn data_path(&self, device: Endpoint, queue: QueueId, command: RequestId) -> Option<Dma> {
        let spec = &self.queues[queue.index()].spec;
        match self.requests[command].buffer {
            Some(buffer) if spec.target.is_none() => Some(self.fallback_paths[&(device, buffer)]),
            _ => spec.data,
        }
    }

    /// Tells the device of every SQE written so far. Says whether that took a store to the device.
    #[inline]
    pub fn ring_sq_doorbell(&mut self, id: QueueId) -> bool {
        self.queues[id.index()].needs_doorbell() && self.announce(id)
    }

    #[inline(never)]
    fn announce(&mut self, id: QueueId) -> bool {
        let queue = &mut self.queues[id.index()];
        let sqes = queue.sq_tail.wrapping_sub(std::mem::replace(&mut queue.announced, queue.sq_tail));
        let (route, address) = (queue.spec.doorbell, sq_address(id));
        let stage = if queue.spec.target.is_some() { Stage::Target } else { Stage::Submit };
        for position in queue.sqes.len() - sqes as usize..queue.sqes.len() {
            self.requests[queue.sqes[position]].charge(stage, self.agenda.now());
        }
        if let Some(sqe_bytes) = queue.spec.pushed_entry {
            for _ in 0..sqes {
                self.fabric.ring(
                    PostedWrite { route, address, bytes: sqe_bytes, delivered: None },
                    &mut self.agenda,
                );
            }
        }
        if queue.device.is_watching {
            return false;
        }
        let delivered = Some(self.agenda.hold((id, QueueEvent::SqDoorbell { tail: queue.sq_tail })));
        self.fabric.ring(PostedWrite { route, address, bytes: DOORBELL_BYTES, delivered }, &mut self.agenda);
        self.doorbells += 1;
        true
    }

    /// Tells the device of every CQE consumed so far. Says whether that took a store to the device.
    #[inline(always)]
    pub fn ring_cq_doorbell(&mut self, id: QueueId) -> bool {
        let queue = &mut self.queues[id.index()];
        // If the CQ has room for all that can complete before the news arrives, its arrival changes nothing.
        // A target's queue on a NIC also gets CQEs that none of its WQEs asked for.
        let is_awaited = match (queue.spec.device, queue.spec.target) {
            (ServedBy::Nic(_), Some(_)) => !queue.device.blocked.is_empty(),
            _ => queue.sq_tail.wrapping_sub(queue.device.cq_head) >= queue.spec.depth - 1,
        };
        let delivered =
            is_awaited.then(|| self.agenda.hold((id, QueueEvent::CqDoorbell { head: queue.cq_head })));
        if !is_awaited {
            queue.device.cq_head = queue.cq_head;
        }
        // With shadow doorbells, EventIdx asks for this one only when the device may need room.
        if !queue.spec.completion_doorbell || queue.spec.shadow_doorbells && !is_awaited {
            delivered.into_iter().for_each(|ticket| self.agenda.tell_held(ticket));
            return false;
        }
        let (route, address) = (queue.spec.doorbell, cq_address(id));
        self.fabric.ring(PostedWrite { route, address, bytes: DOORBELL_BYTES, delivered }, &mut self.agenda);
        self.doorbells += 1;
        true
    }
}
