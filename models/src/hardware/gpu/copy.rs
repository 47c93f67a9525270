//! Copy engines. Each takes one copy at a time: it sets up, then moves the bytes.
//!
//! An engine serves one direction. A kernel's warps can move data too, and need no engine. Copies of one stream run in order.
//! Small copies that the driver inlines are left out.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Meter, Readings, Slab, Ticket, Time};

use super::GpuParams;
use crate::base::{Agenda, RequestId};
use crate::hardware::fabric::{BURST_BYTES, Dma, Fabric, FabricEvents, MemoryId, PostedWrite, RouteId};

pub(crate) const COPY_ENGINES: Meter = Meter::slots("copy_engines", "the GPU's copy engines")
    .doubled_by(&["gpu.copy_engines"])
    .resting_on(&["gpu.copy_setup"]);
/// Into the GPU, out of it, and within it.
const DIRECTIONS: u32 = 3;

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
    /// Time for which it holds its engine besides the usual.
    pub delay: Duration,
    pub by_warps: bool,
    pub done: Ticket,
}

impl CopyOp {
    pub fn new(path: CopyPath, address: u64, bytes: u64, done: Ticket) -> Self {
        Self { path, address, bytes, stream: None, delay: Duration::ZERO, by_warps: false, done }
    }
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
    Signalled(Ticket),
}

struct ActiveCopy {
    /// What is still to be asked for.
    left: CopyOp,
    /// Its transfers in flight.
    in_flight: u32,
}

/// The engines that serve one direction.
#[derive(Default)]
struct Engines {
    count: u32,
    busy: Gauge,
    waiting: VecDeque<CopyOp>,
}

pub(crate) struct CopyEngines {
    gpu: u16,
    directions: Vec<Engines>,
    setup: Duration,
    /// From the end of a copy until its caller can know, and the same for a kernel.
    latency: Duration,
    kernel_end: Duration,
    /// The most reads that an engine has in flight, and the most that each asks for.
    max_reads: u32,
    max_read_bytes: u64,
    /// Streams that have a copy under way or waiting for an engine, each with the copies behind that one.
    streams: Vec<(RequestId, VecDeque<CopyOp>)>,
    running: Slab<ActiveCopy>,
}

impl CopyEngines {
    pub(super) fn new(gpu: u16, params: &GpuParams) -> Self {
        let (max_reads, max_read_bytes) = params.copy_window.map_or((1, u64::MAX), |window| {
            let count = window.0.div_ceil(BURST_BYTES.into());
            (count as u32, window.0 / count)
        });
        let engines = |direction: u32| Engines {
            count: (params.copy_engines - direction).div_ceil(DIRECTIONS),
            ..Engines::default()
        };
        Self {
            gpu,
            directions: (0..params.copy_engines.min(DIRECTIONS)).map(engines).collect(),
            latency: params.copy_latency,
            kernel_end: params.kernel_end,
            setup: params.copy_setup,
            max_reads,
            max_read_bytes,
            streams: Vec::new(),
            running: Slab::default(),
        }
    }

    pub fn submit(&mut self, copy: CopyOp, agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>) {
        if let Some(stream) = copy.stream {
            match self.streams.iter_mut().find(|(other, _)| *other == stream) {
                Some((_, behind)) => return behind.push_back(copy),
                None => self.streams.push((stream, VecDeque::new())),
            }
        }
        self.enqueue(copy, agenda);
    }

    fn direction(&self, path: CopyPath) -> usize {
        let own = match path {
            CopyPath::Pull(_) => 0,
            CopyPath::Push(_) => 1,
            CopyPath::Within(_) => 2,
        };
        if own < self.directions.len() { own } else { 0 }
    }

    fn enqueue(&mut self, copy: CopyOp, agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>) {
        if copy.by_warps {
            let copy = self.running.insert(ActiveCopy { left: copy, in_flight: 0 });
            return agenda.tell((self.gpu, CopyEvent::SetUp { copy }));
        }
        let direction = self.direction(copy.path);
        self.directions[direction].waiting.push_back(copy);
        self.start(direction, agenda);
    }

    fn start(&mut self, direction: usize, agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>) {
        let engines = &mut self.directions[direction];
        while engines.busy.level() < u64::from(engines.count)
            && let Some(copy) = engines.waiting.pop_front()
        {
            engines.busy.raise(agenda.now(), 1);
            let set_up =
                CopyEvent::SetUp { copy: self.running.insert(ActiveCopy { left: copy, in_flight: 0 }) };
            agenda.at(agenda.now() + self.setup + copy.delay, (self.gpu, set_up));
        }
    }

    pub fn handle(
        &mut self,
        event: CopyEvent,
        fabric: &mut Fabric,
        agenda: &mut Agenda<impl FabricEvents + From<(u16, CopyEvent)>>,
    ) {
        let id = match event {
            CopyEvent::SetUp { copy } | CopyEvent::Moved { copy } => copy,
            CopyEvent::Signalled(done) => return agenda.tell_held(done),
        };
        let ActiveCopy { left, in_flight } = &mut self.running[id];
        *in_flight -= u32::from(matches!(event, CopyEvent::Moved { .. }));
        let moved = (self.gpu, CopyEvent::Moved { copy: id });
        while left.bytes > 0 && *in_flight < self.max_reads {
            let CopyOp { path, address, mut bytes, .. } = *left;
            match path {
                CopyPath::Pull(dma) => {
                    bytes = if left.by_warps { bytes } else { bytes.min(self.max_read_bytes) };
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
        let CopyOp { done, stream, path, by_warps, .. } = self.running[id].left;
        let latency = if by_warps { self.kernel_end } else { self.latency };
        agenda.at(agenda.now() + latency, (self.gpu, CopyEvent::Signalled(done)));
        self.running.remove(id);
        if !by_warps {
            let direction = self.direction(path);
            self.directions[direction].busy.lower(agenda.now(), 1);
            self.start(direction, agenda);
        }
        if let Some(position) = self.streams.iter().position(|&(other, _)| Some(other) == stream) {
            match self.streams[position].1.pop_front() {
                Some(next) => self.enqueue(next, agenda),
                None => drop(self.streams.swap_remove(position)),
            }
        }
    }

    pub(super) fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        for engines in &self.directions {
            readings.busy(name, COPY_ENGINES, engines.busy.area(now) / f64::from(engines.count));
        }
    }
}
