//! Wires the transports that end in a memory of the initiator's own node.

use gpuiosim_sim_core::{Bandwidth, Clock, Cycles, Duration, Meter, random_stream};

use super::assembly::Assembly;
use super::tenants::{Tenant, near_nics};
use crate::hardware::fabric::{BURST_BYTES, Dma, PortSpec, RouteId, RouteSpec};
use crate::hardware::nvme::QueueSpec;
use crate::stack::Initiator;
use crate::stack::executor::engine::DmaEngine;
use crate::stack::plan::DataRoute;
use crate::stack::protocol::{LINE_BYTES, ZeroCopy};

const LOOPBACK: Meter = Meter::server("loopback", "the path to the stand-in drive");

/// Stands for a path that is never the limit.
const UNLIMITED: Bandwidth = Bandwidth(1e15);

impl Assembly<'_> {
    /// The engine of the NIC nearest to the memory: the host's, or on the `peer` route the GPU's.
    pub fn dma_engine(&mut self, index: u16, tenant: &Tenant) -> Box<dyn Initiator> {
        let (machine, client) = (self.machine, &tenant.client);
        let nics = near_nics(machine, client);
        let nic = &machine.nics[nics[usize::from(index) % nics.len()]];
        let gpu = client.gpu.filter(|_| tenant.arch.route == DataRoute::Peer);
        let dma = self.dma(nic.endpoint, gpu.map_or(client.memory, |gpu| machine.gpus[gpu].endpoint));
        Box::new(DmaEngine::new(index, machine.tree.name(nic.endpoint).to_owned(), &nic.params.dma, dma))
    }

    pub fn zero_copy(&mut self, initiator: u16, gpu: usize, tenant: &Tenant, step: Cycles) -> ZeroCopy {
        let (scenario, placed, memory) =
            (self.machine.scenario, &self.machine.gpus[gpu], tenant.client.memory);
        let mut lines = self.pcie.route_spec(placed.endpoint, memory, &mut self.world.io.fabric);
        lines.write_payload = lines.write_payload.min(LINE_BYTES);
        let out = self.world.io.fabric.add_route(&lines);
        self.world.io.fabric.limit_read_requests(out, LINE_BYTES);
        ZeroCopy {
            dma: Dma { out, ..self.dma(placed.endpoint, memory) },
            step: Clock::new(placed.params.clock).time(step),
            crossbar: placed.params.l2_time() / 2,
            spread: placed.params.host_load_spread,
            random: random_stream(scenario.seed, &format!("loads.{initiator}")),
        }
    }

    /// Routes inside a chip, each with one of these latencies. They are never the limit.
    pub fn inner_routes<const N: usize>(
        &mut self,
        owner: &str,
        meter: Meter,
        latencies: [Duration; N],
    ) -> [RouteId; N] {
        let fabric = &mut self.world.io.fabric;
        let port = fabric.add_port(PortSpec::plain(owner, meter, UNLIMITED, 1 << 32));
        latencies.map(|latency| fabric.add_route(&RouteSpec::over(&[port], latency, BURST_BYTES)))
    }

    /// Moves a queue's device into a GPU, where a store takes half a round trip to L2 to be seen and data costs nothing.
    pub fn loop_back(&mut self, gpu: usize, spec: QueueSpec) -> QueueSpec {
        let placed = &self.machine.gpus[gpu];
        let name = self.machine.tree.name(placed.endpoint);
        // A line that another SM writes is always fetched from its home in L2, as an atomic's is.
        let round_trip = Clock::new(placed.params.clock).time(placed.params.atomic_latency);
        // The stand-in polls the doorbell, so that takes its store, half a pass of two loads, and the load's way back.
        let [route, doorbell] = self.inner_routes(name, LOOPBACK, [round_trip / 2, round_trip * 2]);
        let rings = Dma { out: route, back: route, ..spec.rings };
        QueueSpec { doorbell, rings, data: Some(rings), completion_doorbell: false, ..spec }
    }
}
