//! Copy engines. Each takes one copy at a time: it sets up, then moves the bytes.
//!
//! Any engine takes any direction. Copies of one stream run in order. Small copies that the driver inlines are left out.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Meter, Readings, Slab, Ticket, Time};

use super::GpuParams;
use crate::base::{Agenda, RequestId};
use crate::hardware::fabric::{BURST_BYTES, Dma, Fabric, FabricEvents, MemoryId, PostedWrite, RouteId};

pub(crate) const COPY_ENGINES: Meter = Meter::slots("copy_engines", "the GPU's copy engines");

#[derive(Clone, Copy, Debug)]
pub(crate) enum CopyPath {
    /// The engine reads from another memory.
    Pull(Dma),
    /// The engine writes to another memory.
    Push(RouteId),
    /// Both buffers are in this memory.
    Within(MemoryId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyOp {
    pub path: CopyPath,
    pub address: u64,
    pub bytes: u64,
    /// It starts only when earlier copies with the same number have ended.
    pub stream: Option<RequestId>,
    pub done: Ticket,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CopyEvent {
    SetUp {
        copy: u32,
    },
    /// One of its transfers has ended.
    Moved {
        copy: u32,
    },
}

struct ActiveCopy {
    /// What is still to be asked for.
    left: CopyOp,
    /// Its transfers in flight.
    in_flight: u32,
}

pub(crate) struct CopyEngines {
    gpu: u16,
    engines: u32,
    setup: Duration,
    /// The most reads that an engine has in flight, and the most that each asks for.
    max_reads: u32,
    max_read_bytes: u64,
    waiting: VecDeque<CopyOp>,
    /// Streams that have a copy under way or in `waiting`, each with the copies behind that one.
    streams: Vec<(RequestId, VecDeque<CopyOp>)>,
    running: Slab<ActiveCopy>,
    busy: Gauge,
}

impl CopyEngines {
    pub(super) fn new(gpu: u16, params: &GpuParams) -> Self {
        let (max_reads, max_read_bytes) = params.copy_window.map_or((1, u64::MAX), |window| {
            let count = window.0.div_ceil(BURST_BYTES.into());
            (count as u32, window.0 / count)
        });
        Self {
            gpu,
            engines: params.copy_engines,
            setup: params.copy_setup,
            max_reads,
            max_read_bytes,
            waiting: VecDeque::new(),
            streams: Vec::new(),
            running: Slab::default(),
            busy: Gauge::default(),
        }
    }

    pub fn submit(&mut self, copy: CopyOp, agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>) {
        if let Some(stream) = copy.stream {
            match self.streams.iter_mut().find(|(other, _)| *other == stream) {
                Some((_, behind)) => return behind.push_back(copy),
                None => self.streams.push((stream, VecDeque::new())),
            }
        }
        self.waiting.push_back(copy);
        self.start(agenda);
    }

    fn start(&mut self, agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>) {
        while self.busy.level() < u64::from(self.engines)
            && let Some(copy) = self.waiting.pop_front()
        {
            self.busy.raise(agenda.now(), 1);
            let set_up =
                CopyEvent::SetUp { copy: self.running.insert(ActiveCopy { left: copy, in_flight: 0 }) };
            agenda.at(agenda.now() + self.setup, (self.gpu, set_up));
        }
    }

    pub fn handle(
        &mut self,
        event: CopyEvent,
        fabric: &mut Fabric,
        agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>,
    ) {
        let (CopyEvent::SetUp { copy: id } | CopyEvent::Moved { copy: id }) = event;
        let ActiveCopy { left, in_flight } = &mut self.running[id];
        *in_flight -= u32::from(matches!(event, CopyEvent::Moved { .. }));
        let moved = (self.gpu, CopyEvent::Moved { copy: id });
        while left.bytes > 0 && *in_flight < self.max_reads {
            let CopyOp { path, address, mut bytes, .. } = *left;
            match path {
                CopyPath::Pull(dma) => {
                    bytes = bytes.min(self.max_read_bytes);
                    fabric.read(dma, address, bytes, agenda.hold(moved), agenda);
                }
                CopyPath::Push(route) => {
                    fabric.stream(
                        PostedWrite { route, address, bytes, delivered: Some(agenda.hold(moved)) },
                        None,
                        agenda,
                    );
                }
                CopyPath::Within(memory) => {
                    let now = agenda.now();
                    agenda.at(now + fabric.memory(memory).access(now, 2 * bytes, true), moved);
                }
            }
            (left.address, left.bytes, *in_flight) = (address + bytes, left.bytes - bytes, *in_flight + 1);
        }
        if *in_flight == 0 {
            self.finish(id, agenda);
        }
    }

    fn finish(&mut self, id: u32, agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>) {
        let CopyOp { done, stream, .. } = self.running[id].left;
        agenda.tell_held(done);
        self.running.remove(id);
        self.busy.lower(agenda.now(), 1);
        if let Some(position) = self.streams.iter().position(|&(other, _)| Some(other) == stream) {
            match self.streams[position].1.pop_front() {
                Some(next) => self.waiting.push_back(next),
                None => drop(self.streams.swap_remove(position)),
            }
        }
        self.start(agenda);
    }

    pub(super) fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        let busy = self.busy.area(now) / f64::from(self.engines);
        readings.busy(name, COPY_ENGINES, busy);
    }
}
