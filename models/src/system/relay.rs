//! Places the servers that run the queues for GPU threads, and wires the way to them.

use gpuiosim_sim_core::{Clock, Duration, Meter, Server, Time};

use super::assembly::{Assembly, Owner};
use super::machine::Machine;
use super::tenants::{Tenant, apportion, near_nics};
use crate::base::Endpoint;
use crate::hardware::fabric::Dma;
use crate::hardware::nvme::QueueSpec;
use crate::stack::executor::gpu::Warps;
use crate::stack::plan::DataRoute;
use crate::stack::transport::proxy::{
    CoreCosts, Mailbox, ProxyThreads, Relay, RelayParams, ServerKind, Servers,
};

const INSIDE: Meter = Meter::server("inside", "the path between a SmartNIC's cores and its NIC");

impl Tenant<'_> {
    /// The NIC in whose slot its card is, if a card runs its queues.
    pub fn card(&self, machine: &Machine) -> Option<usize> {
        let nics = self.arch.has_card().then(|| near_nics(machine, &self.client))?;
        Some(nics[self.client.gpu? % nics.len()])
    }

    /// The servers that it asks for. It gets no more than it has queues on each drive.
    pub fn servers(&self) -> u32 {
        let Some(threads) = self.arch.host_threads() else {
            return self.arch.proxy().map_or(0, |proxy| proxy.servers);
        };
        let asked = self.params.threads.unwrap_or(threads);
        (apportion(asked.into(), &vec![1.0; self.shares.len()], self.place) as u32).max(1)
    }

    /// The device that holds its servers' cores.
    fn serving_device(&self, machine: &Machine) -> Option<Endpoint> {
        match self.arch.server()? {
            ServerKind::Card => Some(machine.nics[self.card(machine)?].endpoint),
            ServerKind::ControlCores => Some(machine.gpus[self.client.gpu?].endpoint),
            ServerKind::Warps | ServerKind::Host => None,
        }
    }
}

impl Assembly<'_> {
    /// Who rings the doorbells of GPU threads' queues, and where the rings are.
    pub fn gpu_owner(&self, tenant: &Tenant, gpu: Endpoint) -> Owner {
        let (ringer, rings) = match tenant.card(self.machine).map(|card| self.machine.nics[card].endpoint) {
            Some(card) if !tenant.arch.uses_network() => (card, card),
            _ if tenant.arch.server() == Some(ServerKind::Host) => {
                (tenant.client.socket, tenant.client.memory)
            }
            _ => (gpu, gpu),
        };
        Owner {
            ringer,
            rings,
            data: if tenant.arch.route == DataRoute::Host { tenant.client.memory } else { gpu },
        }
    }

    /// Moves the owner of a NIC's queue into that NIC, so that its doorbells and entries stay off PCIe.
    pub fn inside_card(&mut self, card: usize, latency: Duration, spec: QueueSpec) -> QueueSpec {
        let name = self.machine.tree.name(self.machine.nics[card].endpoint);
        let [route] = self.inner_routes(name, INSIDE, [latency]);
        QueueSpec { doorbell: route, rings: Dma { out: route, back: route, ..spec.rings }, ..spec }
    }

    pub fn relay(
        &mut self,
        params: &RelayParams,
        tenant: &Tenant,
        tenants: &[Tenant],
        warps: &Warps,
    ) -> Relay {
        let (machine, arch, client) = (self.machine, tenant.arch, &tenant.client);
        let (count, gpu) = (tenant.workers.queues, &machine.gpus[warps.spec.gpu]);
        let device = tenant.serving_device(machine);
        let (threads, cores) = match device {
            Some(device) => {
                let [submit, complete, doorbell, poll] =
                    [params.submit, params.complete, params.doorbell, params.poll]
                        .map(|cycles| Clock::new(params.clock).time(cycles));
                let costs = CoreCosts { submit, complete, doorbell, poll, batch: arch.queues.batch };
                (ProxyThreads::Device(costs), self.device_cores(device, params.servers, count))
            }
            None if params.server == ServerKind::Host => {
                let host = self.loaded_host(client.node, tenants);
                let [submit, complete, doorbell, poll] =
                    [host.spdk.submit, host.spdk.complete, host.doorbell, host.poll]
                        .map(|cycles| Clock::new(host.clock).time(cycles));
                let costs = CoreCosts { submit, complete, doorbell, poll, batch: arch.queues.batch };
                let cores = (0..count).map(|_| self.world.hosts[client.node].pin(true)).collect();
                (ProxyThreads::Host(client.node, costs), cores)
            }
            None => {
                (0..count).for_each(|warp| {
                    self.world.gpus[warps.spec.gpu].enter_io(Time::ZERO, warps.spec.sm(warp), 1)
                });
                (
                    ProxyThreads::Warps { lanes: gpu.params.warp_size, poll: gpu.params.l2_time() },
                    (0..count).collect(),
                )
            }
        };
        let mailbox = match (params.server, device) {
            (ServerKind::Card, Some(card)) => {
                let dma = self.dma(card, gpu.endpoint);
                Mailbox::Across {
                    there: dma.back,
                    back: dma.out,
                    latency: params.latency,
                    fetch: params.fetches.then_some(dma),
                }
            }
            (ServerKind::Host, _) => {
                let dma = self.dma(gpu.endpoint, client.memory);
                Mailbox::Across { there: dma.out, back: dma.back, latency: Duration::ZERO, fetch: None }
            }
            _ => Mailbox::Inside(gpu.params.l2_time() / 2),
        };
        let users =
            tenants.iter().filter(|other| device.is_some() && other.serving_device(machine) == device);
        let slots = params.slots.map(|slots| slots / users.count().max(1) as u32);
        Relay::new(params, mailbox, Servers::new(threads, cores, slots))
    }

    /// So many of a device's `cores`. Its tenants take them in turn.
    fn device_cores(&mut self, device: Endpoint, cores: u32, count: u32) -> Vec<u32> {
        let all = &mut self.world.relay_cores;
        let (first, taken) = self.relay_cores.entry((device, cores)).or_insert_with(|| {
            all.resize(all.len() + cores as usize, Server::default());
            (all.len() as u32 - cores, 0)
        });
        *taken += count;
        (*taken - count..*taken).map(|turn| *first + turn % cores).collect()
    }
}
