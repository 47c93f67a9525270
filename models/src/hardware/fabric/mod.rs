//! Moves bytes along routes of ports. PCIe, NVLink and the network are all built from it.
//!
//! Packets travel in bursts with a head and a tail time. A port is charged only its own wire time, and a burst
//! costs an event only at a port where flows merge. Under `packet` fidelity a burst is one packet, and every
//! hop is an event. Errors and replay are not modelled.

mod burst;
mod control;
mod credits;
mod ddio;
mod iommu;
mod memory;
mod port;
mod read;
#[cfg(test)]
pub(super) mod rig;
mod route;
#[cfg(test)]
mod tests;
mod tx_queue;

use gpuiosim_sim_core::{Readings, Slab, Time};

pub(crate) use ddio::Ddio;
pub(crate) use iommu::Iommu;
pub(crate) use memory::{Memory, MemoryId};
pub(crate) use port::{BLOCKED, InputBuffer, PortId, PortSpec};
pub(crate) use read::{Dma, READ_TAGS, ReadEngineId};
pub(crate) use route::{RouteId, RouteLeg, RouteSpec};
pub(crate) use tx_queue::PostedWrite;

use crate::base::Agenda;
use burst::{Burst, TlpClass};
use port::Port;
use read::{DmaRead, ReadEngine};
use route::{Route, RouteHop};

/// A burst never carries more, so that a doorbell never waits long behind one.
pub(crate) const BURST_BYTES: u32 = 4096;

/// The events of a simulation that has a fabric.
pub(crate) trait FabricEvents: Copy + From<FabricEvent> {}

impl<E: Copy + From<FabricEvent>> FabricEvents for E {}

#[derive(Clone, Copy, Debug)]
pub(crate) enum FabricEvent {
    /// A burst's head reaches a port.
    Reached { burst: u32 },
    /// A packet's tail reaches the end of its route. Only `packet` fidelity has these.
    Landed { burst: u32 },
    /// Credit that a stalled port waits for has come back.
    Credited(PortId),
    /// A port's transmit buffer has drained.
    Drained(PortId),
    /// Memory has the data that read requests asked for.
    Answered { read: u32, bytes: u16, tags: u16 },
    /// Completions have reached the requester.
    Returned { read: u32, bytes: u16, tags: u16 },
}

#[derive(Default)]
pub(crate) struct Fabric {
    packet_fidelity: bool,
    ports: Vec<Port>,
    hops: Vec<RouteHop>,
    routes: Vec<Route>,
    memories: Vec<Memory>,
    read_engines: Vec<ReadEngine>,
    bursts: Slab<Burst>,
    reads: Slab<DmaRead>,
    packets: u64,
}

impl Fabric {
    pub fn new(packet_fidelity: bool) -> Self {
        Self { packet_fidelity, ..Self::default() }
    }

    pub fn add_port(&mut self, spec: PortSpec) -> PortId {
        self.ports.push(Port::new(spec));
        PortId(self.ports.len() as u32 - 1)
    }

    pub fn add_memory(&mut self, memory: Memory) -> MemoryId {
        self.memories.push(memory);
        MemoryId(self.memories.len() as u32 - 1)
    }

    pub fn memory(&mut self, id: MemoryId) -> &mut Memory {
        &mut self.memories[id.0 as usize]
    }

    /// All bytes read from and written to a memory so far.
    pub fn memory_bytes(&self, id: MemoryId) -> u64 {
        self.memories[id.0 as usize].bytes()
    }

    #[inline]
    pub fn handle(&mut self, event: FabricEvent, agenda: &mut Agenda<impl FabricEvents>) {
        match event {
            FabricEvent::Reached { burst } => {
                self.bursts.remove(burst);
                self.forward(&{ self.bursts[burst] }, agenda);
            }
            FabricEvent::Landed { burst } => self.landed(burst, agenda),
            FabricEvent::Credited(port) => self.resume(port, agenda),
            FabricEvent::Drained(port) => {
                self.ports[port.index()].tx_queue.drain_pending = false;
                self.pump(port, agenda);
            }
            FabricEvent::Answered { read, bytes, tags } => self.answer(read, bytes, tags, agenda),
            FabricEvent::Returned { read, bytes, tags } => self.returned(read, bytes, tags, agenda),
        }
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        self.ports.iter().for_each(|port| port.read_meters(now, readings));
        self.memories.iter().for_each(|memory| memory.read_meters(now, readings));
        self.read_engines.iter().for_each(|reader| reader.read_meters(now, readings));
        readings.count("topology.packets", self.packets as f64);
    }

    /// The ports that wait for credit, as clauses.
    pub fn waiting(&self) -> impl Iterator<Item = String> {
        self.ports.iter().filter_map(Port::waiting)
    }
}
