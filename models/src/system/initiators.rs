//! Builds each tenant's initiator from the parts that the architecture names. A new kind adds an arm here.

use gpuiosim_sim_core::{Clock, Time};

use super::assembly::{Assembly, Owner};
use super::initial_state::cached_traffic;
use super::pool::Unconnected;
use super::scenario::Fidelity;
use super::tenants::{Tenant, near_devices};
use crate::hardware::host::{HostParams, SHARED_FILE};
use crate::stack::cache::PageCache;
use crate::stack::executor::cpu::{CpuInitiator, CpuWiring, Supply};
use crate::stack::executor::gpu::{GpuInitiator, Warps, WarpsSpec};
use crate::stack::layer::buffered::pages_in_flight;
use crate::stack::layer::chain::{Chain, Site};
use crate::stack::layer::gpu_cache::CacheUser;
use crate::stack::layer::gpu_files::Files;
use crate::stack::plan::{DataRoute, FileMapping, GpuThreads, WarpQueues};
use crate::stack::protocol::{ExtensionQueues, LoadsAndStores, OwnedQueues, SharedQueues};
use crate::stack::transport::proxy::Proxied;
use crate::stack::{Initiator, Volume};

impl Assembly<'_> {
    pub fn initiator(&mut self, index: usize, tenants: &[Tenant]) -> Box<dyn Initiator> {
        let (tenant, executor) = (&tenants[index], self.executor(index, tenants));
        let layers = tenant.arch.chain(&self.machine.scenario.extension, &self.machine.scenario.host);
        if layers.is_empty() {
            return executor;
        }
        let host = self.loaded_host(tenant.client.node, tenants);
        let clock = Clock::new(host.clock);
        let (mut cores, node) = (executor.cores(), &mut self.world.hosts[tenant.client.node]);
        let helpers = tenant
            .arch
            .layers
            .helper_threads
            .map_or(0, |threads| threads.div_ceil(tenant.shares.len() as u32));
        cores.extend((0..helpers).map(|_| node.pin(false)));
        let site = Site {
            source: index as u16,
            capacity: tenant.client.stripe.capacity,
            host: tenant.client.node,
            is_on_cpu: tenant.arch.is_on_cpu(),
            cores,
            clock,
            launch: clock.time(host.copy_call) + clock.time(host.copy_sync),
            gpu: tenant.client.gpu,
            line_cache: self.machine.line_cache_of(tenant),
            drive_cache: self
                .drive_caches
                .get(&(tenant.client.node, self.machine.scenario.arch_table(tenant.stream)))
                .copied(),
            is_data_on_gpu: tenant.arch.route != DataRoute::Host,
        };
        Box::new(Chain::new(layers, executor, site, tenant.depth(), &mut self.world))
    }

    fn executor(&mut self, index: usize, tenants: &[Tenant]) -> Box<dyn Initiator> {
        let (scenario, tenant) = (self.machine.scenario, &tenants[index]);
        match tenant.client.gpu {
            _ if tenant.arch.is_on_engine() => {
                return self.dma_engine(index as u16, tenant);
            }
            Some(gpu) if tenant.arch.maps_flash() || tenant.arch.is_zero_copy() => {
                return self.gpu_initiator(
                    index as u16,
                    gpu,
                    tenants,
                    self.machine.loaded_volume(tenant),
                    None,
                );
            }
            _ => {}
        }
        let cufile = tenant.workers.call.map(|call| self.cufile(call, tenant, tenants));
        let has_fallbacks = cufile.is_some() || tenant.arch.layers.split.is_some();
        if tenant.arch.layers.split.is_some() {
            for device in near_devices(self.machine, tenant) {
                let dma = self.dma(device, tenant.client.memory);
                self.world.io.fallback_paths.insert((device, tenant.client.memory), dma);
            }
        }
        let (volume, owner) =
            self.volume(tenant, cufile.as_ref().is_none_or(|cufile| cufile.has_direct_access()));
        if let Some(pool) = self.pool.as_mut().filter(|_| tenant.arch.uses_network()) {
            let fallback_path = has_fallbacks.then_some(tenant.client.memory);
            let drives = tenant.client.ends(tenant.arch).iter().flat_map(|&drive| {
                std::iter::repeat_n(
                    tenant.arch.is_pooled().then_some(drive),
                    volume.queues_per_drive as usize,
                )
            });
            pool.unconnected.extend((0..).map(|queue| volume.first_queue + queue).zip(drives).map(
                |(queue, drive)| Unconnected {
                    fallback_path,
                    session: tenant.arch.layers.scsi.map(|_| tenant.client.node as u32),
                    result: tenant.reduction(scenario).map(|reduction| reduction.result),
                    ..Unconnected::new(queue, drive, owner.data, tenant.arch.uses_tcp())
                },
            ));
        }
        let packet_fidelity = scenario.fidelity == Fidelity::Packet;
        if let Some(gpu) = tenant.client.gpu.filter(|_| tenant.arch.is_on_gpu()) {
            return self.gpu_initiator(index as u16, gpu, tenants, volume, Some(owner));
        }
        let uses_host_copies = tenant.arch.layers.staging.is_some() || tenant.arch.host_tier().is_some();
        let (threads, remote) = (self.threads(tenant), self.remote(index, tenants, owner));
        let wiring = CpuWiring {
            index: index as u16,
            volume,
            host: tenant.client.node,
            memory: tenant.client.memory,
            dram: self.pcie.memory_of(tenant.client.memory),
            page_cache: tenant.arch.has_page_cache().then(|| self.page_cache(tenant, tenants, threads[0].0)),
            threads,
            files: tenant.files(),
            shared_files: (tenant.arch.has_page_cache()
                && tenant.params.files.is_some_and(|files| files < tenant.workers.count))
            .then(|| self.world.hosts[tenant.client.node].lock(SHARED_FILE, index)),
            gpu: tenant
                .client
                .gpu
                .filter(|_| uses_host_copies || has_fallbacks)
                .map(|gpu| self.gpu_access(gpu, tenant)),
            cufile,
            remote,
            packet_fidelity,
            supply: Supply::Source,
        };
        Box::new(CpuInitiator::new(tenant.arch, &self.loaded_host(tenant.client.node, tenants), wiring))
    }

    /// A node's costs, at the clock that the CPU threads of all its streams leave it.
    pub fn loaded_host(&self, node: usize, tenants: &[Tenant]) -> HostParams {
        let threads = tenants.iter().filter(|tenant| tenant.client.node == node).map(Tenant::cpu_threads);
        self.machine.scenario.host.under_load(threads.fold(0, u32::saturating_add))
    }

    fn gpu_initiator(
        &mut self,
        initiator: u16,
        gpu: usize,
        tenants: &[Tenant],
        mut volume: Volume,
        owner: Option<Owner>,
    ) -> Box<dyn Initiator> {
        let tenant = &tenants[usize::from(initiator)];
        let (arch, workers) = (tenant.arch, tenant.workers);
        let proxy = owner.and_then(|owner| self.proxy(initiator.into(), tenants, volume, owner));
        let local =
            owner.and_then(|owner| self.local_cache(tenant, tenants, owner)).map(|(_, drives)| drives);
        if arch.has_servers() {
            volume.stripe = volume.stripe.undivided();
        }
        let (count, lanes, requests_per_warp) = (workers.count, workers.lanes, workers.capacity);
        let placed = &self.machine.gpus[gpu];
        let cache = self.machine.line_cache_of(tenant);
        let free = placed.params.sms - self.machine.scenario.collective.held_sms();
        let warps = Warps::new(WarpsSpec {
            sms: if arch.io_sms() > 0 {
                (placed.params.sms - arch.io_sms(), arch.io_sms())
            } else {
                (0, free)
            },
            cache,
            fills_every_miss: arch.layers.gpu_cache.is_some_and(|cache| cache.fills_every_miss),
            is_asynchronous: arch.is_asynchronous(),
            initiator,
            gpu,
            volume,
            local,
            count,
            lanes,
            requests_per_warp,
            polls_are_events: self.machine.scenario.fidelity == Fidelity::Packet,
        });
        (0..arch.service_warps().min(volume.queue_count() as u32))
            .for_each(|warp| self.world.gpus[gpu].enter_io(Time::ZERO, warps.spec.sm(warp), 1));
        let tier = arch.has_lines_in_host().then(|| self.dma(placed.endpoint, tenant.client.memory));
        let cache = cache.map(|_| CacheUser::new(self.pcie.memory_of(placed.endpoint), tier));
        let files = match arch.layers.files {
            FileMapping::Gpu { metadata, is_whole } => {
                let traffic = cached_traffic(self.machine, [tenant].into_iter());
                Some(Files::new(&metadata, is_whole, volume.stripe.capacity, &traffic))
            }
            _ => None,
        };
        let GpuThreads { queues, step, .. } = arch.gpu_threads().expect("GPU threads run it");
        match queues {
            WarpQueues::None if arch.is_zero_copy() => Box::new(GpuInitiator {
                protocol: self.zero_copy(initiator, gpu, tenant, step),
                warps,
                cache,
                files,
            }),
            WarpQueues::None => Box::new(GpuInitiator { protocol: LoadsAndStores, warps, cache, files }),
            WarpQueues::Shared { variant, .. } => {
                let protocol = SharedQueues::new(&warps, arch, variant, step, placed.params);
                Box::new(GpuInitiator { protocol, warps, cache, files })
            }
            WarpQueues::Extension(choice) => {
                let own = self.machine.scenario.extension.build(choice);
                let protocol = ExtensionQueues::new(choice.0, own, &warps, step, placed.params);
                Box::new(GpuInitiator { protocol, warps, cache, files })
            }
            WarpQueues::Posted { proxy: params, .. } => {
                let gpu = GpuInitiator {
                    protocol: self.relay(&params, tenant, tenants, &warps),
                    warps,
                    cache,
                    files,
                };
                match proxy {
                    Some(proxy) => Box::new(Proxied { gpu, proxy, commands: Default::default() }),
                    None => Box::new(gpu),
                }
            }
            WarpQueues::Owned => {
                Box::new(GpuInitiator { protocol: OwnedQueues::default(), warps, cache, files })
            }
        }
    }

    /// Each thread's core, and its share of the depth.
    fn threads(&mut self, tenant: &Tenant) -> Vec<(u32, u32)> {
        let (host, count) = (&mut self.world.hosts[tenant.client.node], u64::from(tenant.workers.count));
        let share = |thread: u64| {
            (tenant.executor_depth() * (thread + 1) / count - tenant.executor_depth() * thread / count) as u32
        };
        (0..count).map(|thread| (host.pin(tenant.polls()), share(thread))).collect()
    }

    /// The cache of the tenant's drives, and a core for its write-back. A node's groups of drives share its memory equally.
    fn page_cache(&mut self, tenant: &Tenant, tenants: &[Tenant], usual_core: u32) -> (usize, u32) {
        let (scenario, client) = (self.machine.scenario, &tenant.client);
        let caches = &mut self.world.page_caches;
        let cache = *self.page_caches.entry((client.node, client.drives.clone())).or_insert_with(|| {
            let mut groups: Vec<_> = tenants
                .iter()
                .filter(|other| other.client.node == client.node && other.arch.has_page_cache())
                .map(|other| &other.client.drives)
                .collect();
            groups.sort();
            groups.dedup();
            let users = || {
                let is_here = |other: &&Tenant| {
                    other.client.node == client.node && other.client.drives == client.drives
                };
                tenants.iter().filter(is_here).filter(|other| other.arch.has_page_cache())
            };
            let writers = users().filter(|user| user.params.may_write());
            let in_flight = writers
                .map(|user| {
                    pages_in_flight(
                        user.arch,
                        user.params.mean_size(),
                        user.params.is_sequential(),
                        user.depth(),
                    )
                })
                .sum();
            let (bytes, traffic) = (
                tenant.arch.layers.page_cache.unwrap_or_default().0 / groups.len() as u64,
                cached_traffic(self.machine, users()),
            );
            caches.push(PageCache::new(bytes, &scenario.host, &traffic, in_flight));
            caches.len() - 1
        });
        (
            cache,
            if tenant.may_write(scenario) { self.world.hosts[client.node].pin_flusher() } else { usual_core },
        )
    }
}
