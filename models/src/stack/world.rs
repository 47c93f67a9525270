//! What the parts of a stack share.

use std::collections::VecDeque;

use gpuiosim_sim_core::Time;

use super::cache::lines::LineCache;
use super::cache::{DriveCache, PageCache};
use super::{Demand, Event};
use crate::base::{BatchId, RequestId, Stage};
use crate::hardware::fabric::Fabric;
use crate::hardware::gpu::GpuModel;
use crate::hardware::host::{BufferPool, Host};
use crate::hardware::net::Connections;
use crate::hardware::nvme::Io;

/// The requests between the last of a source's layers and its executor.
#[derive(Default)]
pub(crate) struct LayerPort {
    pub submitted: VecDeque<RequestId>,
    pub finished: VecDeque<RequestId>,
}

/// The hardware that software runs on, the caches that streams share, and whoever asks for the I/O.
///
/// The stack sees that only as a `Demand`. The workload and the system hold the same world with its real type.
pub(crate) struct World<D: ?Sized = dyn Demand> {
    pub io: Io<Event>,
    pub connections: Connections,
    pub gpus: Vec<GpuModel>,
    /// Each node's, and then the cores of the devices that run queues for GPU threads.
    pub hosts: Vec<Host>,
    pub page_caches: Vec<PageCache>,
    /// One for each GPU and each architecture whose GPU threads have a cache.
    pub line_caches: Vec<LineCache>,
    pub drive_caches: Vec<DriveCache>,
    pub buffer_pools: Vec<BufferPool>,
    /// For each source, the bytes that have been moved into and out of GPU memory for it.
    pub moved: Vec<u64>,
    /// By source, for those whose requests go through layers.
    ports: Vec<Option<LayerPort>>,
    pub demand: D,
}

impl<D> World<D> {
    pub fn new(fabric: Fabric, demand: D) -> Self {
        Self {
            io: Io::new(fabric),
            connections: Connections::default(),
            gpus: Vec::new(),
            hosts: Vec::new(),
            page_caches: Vec::new(),
            line_caches: Vec::new(),
            drive_caches: Vec::new(),
            buffer_pools: Vec::new(),
            moved: Vec::new(),
            ports: Vec::new(),
            demand,
        }
    }
}

impl<D: ?Sized> World<D> {
    #[inline]
    pub fn now(&self) -> Time {
        self.io.now()
    }
}

/// Executors take requests here, and need not know whether layers stand before them.
impl World {
    pub fn open_port(&mut self, source: u16) {
        let source = usize::from(source);
        self.ports.resize_with(self.ports.len().max(source + 1), || None);
        self.ports[source] = Some(LayerPort::default());
    }

    pub fn port(&mut self, source: u16) -> &mut LayerPort {
        self.ports[usize::from(source)].as_mut().expect("a source with layers has a port")
    }

    #[inline]
    pub fn has_request(&self, source: u16) -> bool {
        match self.ports.get(usize::from(source)) {
            Some(Some(port)) => !port.submitted.is_empty(),
            _ => self.demand.has_request(source, self.now()),
        }
    }

    #[inline]
    pub fn take_request(&mut self, source: u16) -> Option<RequestId> {
        let Some(Some(port)) = self.ports.get_mut(usize::from(source)) else {
            return self.demand.take_request(source, &mut self.io);
        };
        let id = port.submitted.pop_front()?;
        self.io.requests[id].charge(Stage::Submit, self.io.agenda.now());
        Some(id)
    }

    #[inline]
    pub fn finish_request(&mut self, id: RequestId, stage: Stage) {
        let request = &mut self.io.requests[id];
        let Some(Some(port)) = self.ports.get_mut(usize::from(request.initiator)) else {
            return self.demand.finish_request(id, stage, &mut self.io);
        };
        request.charge(stage, self.io.agenda.now());
        port.finished.push_back(id);
    }

    #[inline]
    pub fn next_batch(&self, source: u16) -> Option<BatchId> {
        match self.ports.get(usize::from(source)) {
            Some(Some(port)) => self.io.requests[*port.submitted.front()?].batch,
            _ => self.demand.next_batch(source),
        }
    }

    /// The SM of the warp that wants a request, if that warp does the I/O itself.
    #[inline]
    pub fn sm_of(&self, request: RequestId) -> Option<u32> {
        self.demand.sm_of(self.io.requests[request].batch?)
    }
}
