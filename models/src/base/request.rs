//! Requests in flight, and where their time goes.

use std::ops::{Index, IndexMut};

use gpuiosim_sim_core::{Duration, Slab, Time};

use super::{BatchId, Endpoint, QueueId, RequestId};

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// Moves data from the drives.
    Read,
    /// Moves data to the drives.
    Write,
    /// Tells the drives that a range no longer holds data.
    Trim,
    /// Waits until earlier writes are on the media.
    Flush,
}

impl Op {
    /// What a request of this length moves.
    #[inline]
    pub(crate) fn data_bytes(self, length: u64) -> u64 {
        if matches!(self, Self::Read | Self::Write) { length } else { 0 }
    }
}

/// A stretch of a request's critical path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The run's fixed cost, which the first requests wait out.
    Startup,
    /// Arrived, and waiting for a thread to take it.
    Backlog,
    /// The initiator's software, up to the doorbell.
    Submit,
    /// The doorbell, arbitration, and the fetch of the entry and its PRP list.
    Fetch,
    /// The drive's cores, map lookups included.
    Firmware,
    /// Waiting for a die, and the array operation.
    Media,
    /// Waiting for a channel, crossing it, and decoding.
    Channel,
    /// Waiting for room in the drive's write buffer, or for its DRAM.
    Buffer,
    /// Data, any read-back, and the completion entry crossing PCIe.
    Transfer,
    /// From the completion entry to the thread that wanted it.
    Complete,
    /// Caches of data and of metadata: lookups, waits for pages in flight, and dirty throttling.
    Cache,
    /// Copies by the CPU.
    Memcpy,
    /// A copy between host and GPU, with its call and its wait, and the expansion of compressed data.
    GpuCopy,
    /// The NICs, the wire and the switches.
    Network,
    /// An NVMe-oF target's software.
    Target,
    /// The read that makes sure that data has landed in GPU memory.
    Ordering,
    /// Waiting for the warp's slower lanes.
    Divergence,
}

impl Stage {
    pub const COUNT: usize = Self::NAMES.len();
    /// The report's name for each stage, in the order above.
    pub const NAMES: [&str; 17] = [
        "startup",
        "backlog",
        "submit",
        "fetch",
        "firmware",
        "media",
        "channel",
        "buffer",
        "transfer",
        "complete",
        "cache",
        "memcpy",
        "gpu_copy",
        "network",
        "target",
        "ordering",
        "divergence",
    ];
}

/// The message that a command is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Capsule,
    /// The target's RDMA read of a write's data, and the answer to it.
    Pull,
    Pulled,
    Response,
}

impl Verb {
    pub fn is_for_target(self) -> bool {
        matches!(self, Self::Capsule | Self::Pulled)
    }
}

/// What a request is to those who pass it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// One of several commands for a CPU thread's request. It has no steps of its own.
    Command,
    /// A call to the metadata server.
    Open,
    Create,
    /// A command that a server has made: for a drive of its own, and for another node's.
    OwnShard,
    FarShard,
}

/// How much of a route a request covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leg {
    Whole,
    /// Between the drives and a buffer in host memory.
    Storage,
    /// Between that buffer and the GPU.
    Copy,
    /// Between the buffer and the node's own drives, which cache a pool.
    Cache,
}

/// This plus a byte's offset addresses the parity that covers the byte.
pub(crate) const PARITY_SPACE: u64 = 1 << 60;

/// An application's request, or a part of one that a layer has split off. One that fits a single command is
/// that command too.
// With many in flight each touch misses the cache, so what a command needs on its way comes first, in one line.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub(crate) struct Request {
    /// Its first byte in the striped space.
    pub offset: u64,
    pub bytes: u64,
    /// Its time up to here is in `stages`.
    pub charged: Time,
    /// As a command: its first byte on its queue's drive, and that queue.
    pub drive_offset: u64,
    pub queue: QueueId,
    /// The thread or lane that has it, and the initiator that owns it.
    pub worker: u32,
    pub initiator: u16,
    /// Where it is in a CPU thread's work.
    pub step: u16,
    pub op: Op,
    pub verb: Verb,
    pub role: Role,
    /// Whether a read must bring its data, even from a drive that could send only what is computed from it.
    pub wants_data: bool,
    /// The address of its buffer, and the memory that it is in if that is not the queue's usual one.
    pub address: u64,
    pub buffer: Option<Endpoint>,
    pub born: Time,
    /// Bytes done, in a step that takes several turns.
    pub progress: u64,
    pub parent: Option<RequestId>,
    /// The batch of an application that it is made for.
    pub batch: Option<BatchId>,
    /// Parts that it waits for.
    pub pending: u32,
    pub leg: Leg,
    /// At a target, the queue that it was last reaped from.
    pub reaped_from: QueueId,
    pub stages: [Duration; Stage::COUNT],
}

impl Request {
    pub fn new(op: Op, offset: u64, bytes: u64, initiator: u16, born: Time) -> Self {
        Self {
            op,
            offset,
            bytes,
            initiator,
            worker: 0,
            step: 0,
            progress: 0,
            address: 0,
            buffer: None,
            queue: QueueId::default(),
            drive_offset: 0,
            verb: Verb::Capsule,
            role: Role::Plain,
            wants_data: false,
            parent: None,
            batch: None,
            pending: 0,
            leg: Leg::Whole,
            reaped_from: QueueId::default(),
            born,
            charged: born,
            stages: [Duration::ZERO; Stage::COUNT],
        }
    }

    /// Charges the time since the last charge, up to `until`, to `stage`.
    #[inline]
    pub fn charge(&mut self, stage: Stage, until: Time) {
        self.stages[stage as usize] += until.since(self.charged);
        self.charged = self.charged.max(until);
    }

    /// How long it waited before an executor took it.
    #[inline]
    pub fn waited(&self) -> Duration {
        self.stages[Stage::Startup as usize] + self.stages[Stage::Backlog as usize]
    }

    /// A new request on the same thread and buffer, that nothing waits for yet.
    pub fn beside(&self, op: Op, offset: u64, bytes: u64) -> Self {
        let address = self.address + offset.saturating_sub(self.offset);
        let Self { worker, buffer, .. } = *self;
        Self { worker, buffer, address, ..Self::new(op, offset, bytes, self.initiator, self.charged) }
    }
}

/// Every request in flight.
#[derive(Default)]
pub(crate) struct Requests(Slab<Request>);

impl Requests {
    #[inline(always)]
    pub fn insert(&mut self, request: Request) -> RequestId {
        let id = self.0.reserve(|| Request::new(Op::Read, 0, 0, 0, Time::ZERO));
        self.0[id] = request;
        RequestId(id)
    }

    #[inline]
    pub fn remove(&mut self, id: RequestId) {
        self.0.remove(id.0);
    }

    /// Starts a part that `parent` waits for.
    pub fn spawn(&mut self, parent: RequestId, op: Op, offset: u64, bytes: u64) -> RequestId {
        self[parent].pending += 1;
        let whole = &self[parent];
        let (stages, wants_data) = (whole.stages, whole.wants_data);
        self.insert(Request { parent: Some(parent), stages, wants_data, ..whole.beside(op, offset, bytes) })
    }

    /// A copy of a request that is nobody's part, for another executor to treat as its own.
    pub fn stand_in(&mut self, original: RequestId) -> RequestId {
        self.insert(Request { parent: None, pending: 0, progress: 0, ..self[original].clone() })
    }

    /// Ends a stand-in, which supplies its original's stage times.
    pub fn hand_back(&mut self, stand_in: RequestId, original: RequestId) {
        (self[original].stages, self[original].charged) = (self[stand_in].stages, self[stand_in].charged);
        self.remove(stand_in);
    }

    /// Ends a part. If it was the last, it supplies its parent's stage times, and the parent is returned.
    pub fn join(&mut self, id: RequestId) -> Option<RequestId> {
        self.remove(id);
        let Request { parent, stages, charged, .. } = self[id];
        let whole = &mut self[parent?];
        whole.pending -= 1;
        if whole.pending > 0 {
            return None;
        }
        (whole.stages, whole.charged) = (stages, charged);
        parent
    }
}

impl Index<RequestId> for Requests {
    type Output = Request;
    #[inline]
    fn index(&self, id: RequestId) -> &Request {
        &self.0[id.0]
    }
}

impl IndexMut<RequestId> for Requests {
    #[inline]
    fn index_mut(&mut self, id: RequestId) -> &mut Request {
        &mut self.0[id.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_part_to_finish_supplies_the_stage_times() {
        let mut requests = Requests::default();
        let whole = requests.insert(Request::new(Op::Read, 0, 8192, 0, Time(10)));
        requests[whole].charge(Stage::Submit, Time(15));
        let [fast, slow] = [0, 4096].map(|offset| requests.spawn(whole, Op::Read, offset, 4096));
        requests[fast].charge(Stage::Channel, Time(20));
        requests[slow].charge(Stage::Media, Time(45));
        assert_eq!((requests.join(fast), requests.join(slow)), (None, Some(whole)));
        let stages =
            [Stage::Submit, Stage::Channel, Stage::Media].map(|s| requests[whole].stages[s as usize].0);
        assert_eq!((stages, requests[whole].charged), ([5, 0, 30], Time(45)));
    }
}
