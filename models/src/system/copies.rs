//! Wires a tenant's CPU threads to the driver and the copy engines of its GPU.

use gpuiosim_sim_core::{Clock, Duration};

use super::assembly::Assembly;
use super::tenants::Tenant;
use crate::base::Endpoint;
use crate::hardware::fabric::RouteId;
use crate::hardware::gpu::CopyPath;
use crate::stack::executor::cpu::{GpuAccess, Mover};
use crate::stack::layer::pageable::STAGING;
use crate::stack::plan::DataRoute;

/// A warp loads and stores host memory by the line.
const LINE_BYTES: u32 = 128;
/// A core's write-combining buffer holds one of its own lines.
const COMBINED_BYTES: u32 = 64;
/// Tells the driver's staging from a GPU's other pools, which go by the size of their buffers.
const STAGING_POOL: u64 = u64::MAX;

/// The host memory over which a tenant's copies are scattered.
fn footprint(tenant: &Tenant) -> u64 {
    match tenant.region {
        Some(region) if tenant.arch.ends_in_own_memory() && !tenant.params.is_sequential() => region.bytes(),
        None if tenant.arch.ends_in_own_memory()
            && let Some(span) = tenant.params.span =>
        {
            span.0
        }
        _ => tenant.depth() * tenant.params.mean_size(),
    }
}

impl Assembly<'_> {
    pub fn host_mover(&mut self, gpu: usize, tenant: &Tenant) -> Mover {
        let payload = self.machine.gpus[gpu].params.copy_payload.map(|payload| payload.0 as u32);
        self.mover(gpu, tenant.client.memory, payload)
    }

    /// Between a GPU and host memory, in TLPs of at most `payload` if that is given.
    fn mover(&mut self, gpu: usize, memory: Endpoint, payload: Option<u32>) -> Mover {
        let own = self.machine.gpus[gpu].endpoint;
        let mut dma = self.dma(own, memory);
        if let Some(payload) = payload {
            (dma.out, dma.back) =
                (self.route_of_lines(own, memory, payload), self.route_of_lines(memory, own, payload));
        }
        Mover { to_gpu: (gpu, CopyPath::Pull(dma)), from_gpu: (gpu, CopyPath::Push(dma.out)) }
    }

    pub fn gpu_access(&mut self, gpu: usize, tenant: &Tenant) -> GpuAccess {
        let (machine, memory) = (self.machine, tenant.client.memory);
        let (host, placed) = (&machine.scenario.host, &machine.gpus[gpu]);
        let misses = 1.0 - placed.params.tlb_reach.0 as f64 / footprint(tenant).max(1) as f64;
        GpuAccess {
            engines: self.host_mover(gpu, tenant),
            warps: self.mover(gpu, memory, Some(LINE_BYTES)),
            stores: self.route_of_lines(memory, placed.endpoint, COMBINED_BYTES),
            launch: placed.params.kernel_launch,
            driver_lock: self.world.hosts[tenant.client.node]
                .driver_lock(gpu, Clock::new(host.clock).time(host.copy_handover)),
            staging: (tenant.arch.route == DataRoute::Pageable).then(|| {
                self.buffer_pool(
                    placed.endpoint,
                    STAGING_POOL,
                    machine.tree.name(placed.endpoint),
                    STAGING,
                    1,
                )
            }),
            translation: Duration((placed.params.tlb_miss.0 as f64 * misses.max(0.0)) as u64),
            walkers: placed.params.tlb_walkers,
            cache_share: (host.private_cache.0
                + host.shared_cache.unwrap_or_default().0 / u64::from(tenant.workers.count.max(1)))
                / u64::from(tenant.workers.capacity.max(1)),
            snoop: Clock::per_byte(host.snoop_bandwidth),
        }
    }

    fn route_of_lines(&mut self, from: Endpoint, to: Endpoint, line: u32) -> RouteId {
        let fabric = &mut self.world.io.fabric;
        let mut spec = self.pcie.route_spec(from, to, fabric);
        (spec.write_payload, spec.completion_payload) =
            (spec.write_payload.min(line), spec.completion_payload.min(line));
        fabric.add_route(&spec)
    }
}
