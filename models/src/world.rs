//! What the components of a simulation share.

use gpuiosim_sim_core::{Server, Time};
use rustc_hash::FxHashMap;

use crate::arch::gpu::LineCache;
use crate::arch::remote::DriveCache;
use crate::event::Agenda;
use crate::fabric::{Dma, Fabric};
use crate::gpu::Gpu;
use crate::host::{BufferPool, Card, Host, PageCache};
use crate::net::Connections;
use crate::nvme::{QueueId, QueuePair};
use crate::pcie::Endpoint;
use crate::request::{RequestId, Requests};
use crate::workload::Workload;

/// Shared resources, and the records that pass between components. Components talk only through its agenda.
#[derive(Default)]
pub(crate) struct World {
    pub agenda: Agenda,
    pub fabric: Fabric,
    pub requests: Requests,
    pub queues: Vec<QueuePair>,
    pub connections: Connections,
    pub gpus: Vec<Gpu>,
    pub hosts: Vec<Host>,
    pub page_caches: Vec<PageCache>,
    /// One for each GPU, if GPU threads have a cache.
    pub line_caches: Vec<LineCache>,
    /// The cores of the devices that run queues for GPU threads.
    pub relay_cores: Vec<Server>,
    pub drive_caches: Vec<DriveCache>,
    pub cards: Vec<Card>,
    pub buffer_pools: Vec<BufferPool>,
    pub workload: Workload,
    /// Paths from devices to the memories that a fallback may use.
    pub detours: FxHashMap<(Endpoint, Endpoint), Dma>,
    pub doorbells: u64,
}

impl World {
    #[inline]
    pub fn now(&self) -> Time {
        self.agenda.now()
    }

    /// The path between a device and a command's buffer. None if the buffer is in the device.
    #[inline(always)]
    pub fn data_path(&self, device: Endpoint, queue: QueueId, command: RequestId) -> Option<Dma> {
        let spec = &self.queues[queue as usize].spec;
        match self.requests[command].buffer {
            Some(buffer) if spec.target.is_none() => Some(self.detours[&(device, buffer)]),
            _ => spec.data,
        }
    }
}
