//! Fits an application to the machine: its ranks, and the way that their data is loaded.

use gpuiosim_sim_core::{Bytes, Clock, Cycles, Duration};

use super::assembly::Assembly;
use super::machine::Machine;
use super::scenario::Scenario;
use super::tenants::Tenant;
use super::{SimError, capacity, serving, training};
use crate::base::{Invalid, Obstacle};
use crate::hardware::fabric::RouteId;
use crate::stack::SECTOR_BYTES;
use crate::stack::layer::cufile::CUFILE_ALIGNMENT;
use crate::stack::plan::{DataRoute, Executor};
use crate::stack::transport::flash::FlashParams;
use crate::workload::job::{IoPath, Job, Loader, Rank, RankSpec, Staging, Upcoming};
use crate::workload::{
    AppDemand, Application, MAIN_STREAM, Running, Runtime, TraceError, Traces, application,
    check_application, demands,
};

/// The tenants of the application. They come first, so a rank has the number of its source.
pub(super) fn ranks<'a, 'b>(tenants: &'a [Tenant<'b>]) -> &'a [Tenant<'b>] {
    &tenants[..tenants.partition_point(|tenant| tenant.params.is_application())]
}

pub(super) fn instance(
    scenario: &Scenario,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Box<dyn Application>, TraceError> {
    application(&scenario.workload, &scenario.extension, ranks(tenants).len(), scenario.seed, traces)
}

pub(super) fn gpu_of(rank: &Tenant) -> usize {
    rank.client.gpu.expect("an application has GPUs")
}

/// Who moves a tenant's data, and its largest request. Only the application's own stream can do so inside a kernel.
pub(super) fn staging(scenario: &Scenario, tenant: &Tenant) -> (Staging, u64) {
    let arch = tenant.arch;
    match arch.executor {
        Executor::Gpu(_) => (
            if arch.loading.prefetch == 0 && tenant.params.is_application() && tenant.params.serving.is_none()
            {
                Staging::None
            } else {
                Staging::Gpu
            },
            scenario.line_size(scenario.line_cache(tenant.stream).map_or(MAIN_STREAM, |cache| cache.owner)),
        ),
        _ if arch.uses_cufile() => {
            (Staging::Cpu { alignment: CUFILE_ALIGNMENT }, arch.loading.request_size.0)
        }
        _ => (
            Staging::Cpu {
                alignment: if arch.has_page_cache() && arch.layers.split.is_none() {
                    1
                } else {
                    SECTOR_BYTES
                },
            },
            arch.loading.request_size.0,
        ),
    }
}

/// What the application has a tenant move.
pub(super) fn demands_on(scenario: &Scenario, tenant: &Tenant, ranks: usize) -> Vec<AppDemand> {
    let mut all = demands(&scenario.workload, ranks, tenant.arch.is_on_cpu());
    all.retain(|demand| demand.stream.as_deref().unwrap_or(MAIN_STREAM) == tenant.stream);
    all
}

/// Refuses an application that this machine and architecture cannot run.
pub(super) fn check(machine: &Machine, tenants: &[Tenant]) -> Result<(), Invalid> {
    let (Scenario { arch, workload, .. }, ranks) = (machine.scenario, ranks(tenants));
    if ranks.is_empty() {
        return Ok(());
    }
    if let Some(params) = &workload.training {
        return training::check(machine, tenants, params);
    }
    if let Some(params) = &workload.serving {
        return serving::check(machine, tenants, params);
    }
    let is_unfit = |tenant: &&Tenant| {
        tenant.arch.route == DataRoute::Host
            || !(tenant.arch.has_local_drives()
                || tenant.arch.is_pooled()
                || tenant.arch.maps_flash()
                || tenant.arch.is_zero_copy())
    };
    if let Some(tenant) = tenants.iter().filter(|tenant| tenant.serves_application).find(is_unfit) {
        let key = if tenant.arch.route == DataRoute::Host { "route" } else { "transport" };
        return Err(Invalid::new(
            format!("{}.{key}", machine.scenario.arch_table(tenant.stream)),
            "does not bring data from drives to a GPU, which an application needs",
            "use an architecture such as `gds` or `bam`",
        )
        .because(Obstacle::NotBuilt));
    }
    check_application(workload, ranks.len())?;
    let phases = || {
        workload.phases.iter().flatten().map(|name| (format!("workload.phase.{name}"), &workload.phase[name]))
    };
    let kernels = phases().map(|(table, phase)| (table, phase.kernel(workload.kernel)));
    for (table, kernel) in kernels.chain([("workload.kernel".to_owned(), workload.kernel)]) {
        if ranks.iter().any(|rank| {
            machine.gpus[gpu_of(rank)].params.blocks_beside(
                kernel.with_registers(arch.kernel_registers()),
                0,
                0,
            ) == 0
        }) {
            return Err(Invalid::new(
                table,
                "has blocks that do not fit an SM",
                "lower its `threads`, `registers` or `shared_memory`",
            ));
        }
    }
    let aggregating = phases().find(|(_, phase)| phase.aggregates());
    aggregating.map_or(Ok(()), |(table, _)| check_gatherings(machine, &gatherings(machine, tenants), &table))
}

/// Refuses the `aggregate` of a table if a GPU cannot reach the one that gathers for it.
pub(super) fn check_gatherings(
    machine: &Machine,
    gatherings: &[(usize, usize)],
    table: &str,
) -> Result<(), Invalid> {
    let is_cut_off = |&(from, to): &(usize, usize)| {
        let (own, first) = (&machine.gpus[from], &machine.gpus[to]);
        !machine.share_nvlink(from, to)
            && (own.node != first.node || machine.peer_obstacle(own.endpoint, first.endpoint).is_some())
    };
    if gatherings.iter().any(is_cut_off) {
        let problem = "needs every GPU to reach the first, over NVLink or peer to peer in one node";
        return Err(Invalid::new(
            format!("{table}.aggregate"),
            problem,
            "set it to false, so that each writes its own shard",
        ));
    }
    Ok(())
}

/// Refuses data that a tenant's drives cannot hold. `smaller` says how to make less of it.
pub(super) fn check_room(tenant: &Tenant, bytes: u64, smaller: &str) -> Result<(), Invalid> {
    let (capacity, bytes) = (tenant.client.stripe.capacity, Bytes(bytes));
    if bytes.0 <= capacity / CUFILE_ALIGNMENT * CUFILE_ALIGNMENT {
        return Ok(());
    }
    if tenant.client.drives.is_empty() {
        let problem =
            format!("of 1TiB is the most that is simulated, but the application's data takes {bytes}");
        return Err(Invalid::new("host.dram", problem, "make the application smaller"));
    }
    let (table, whom) = (
        tenant.arch.flash().map_or("ssd".into(), FlashParams::table),
        tenant.client.gpu.map_or("node", |_| "GPU"),
    );
    let problem = format!("gives a {whom} {}, but the application's data takes {bytes}", Bytes(capacity));
    Err(Invalid::new(format!("{table}.capacity"), problem, format!("raise it or `{table}.count`, {smaller}")))
}

impl Scenario {
    /// Whether the workload is an application of steps, which `Upcoming` can look ahead in.
    pub(super) fn has_steps(&self) -> bool {
        self.workload.is_application() && self.workload.serving.is_none() && self.workload.training.is_none()
    }

    /// The share of the application's data that is pinned in host memory.
    pub(super) fn host_buffer(&self) -> f64 {
        let is_used = self.has_steps() && !self.workload.application_may_write();
        self.line_cache(MAIN_STREAM).filter(|_| is_used).map_or(0.0, |_| self.arch.loading.host_buffer)
    }
}

impl Machine<'_> {
    pub(super) fn job<'r, R: Runtime + 'r>(
        &self,
        tenants: &[Tenant],
        traces: &dyn Traces,
    ) -> Result<Option<Box<dyn Running<R> + 'r>>, SimError> {
        let (scenario, ranks) = (self.scenario, ranks(tenants));
        if ranks.is_empty() {
            return Ok(None);
        }
        if let Some(params) = &scenario.workload.training {
            return Ok(Some(Box::new(training::job(self, tenants, params))));
        }
        if let Some(params) = &scenario.workload.serving {
            return Ok(Some(Box::new(serving::job::<R>(self, tenants, params, traces)?)));
        }
        let application = instance(scenario, tenants, traces)?;
        let streams = tenants.iter().filter(|tenant| tenant.serves_application);
        let smallest = streams.min_by_key(|tenant| tenant.client.stripe.capacity).unwrap_or(&ranks[0]);
        let pinned = (application.extent() as f64 * scenario.host_buffer()) as u64;
        if ranks[0].arch.is_zero_copy() {
            capacity::check_with_data_in_dram(self, tenants, Some(("arch.transport", application.extent())))?;
        } else if pinned > 0 {
            capacity::check_with_data_in_dram(self, tenants, Some(("arch.host_buffer", pinned)))?;
        }
        let smaller = "or make the application smaller: each of its streams has room for all of its data";
        check_room(smallest, application.extent(), smaller)?;
        let ranks = (0..).zip(ranks).map(|(number, rank)| self.rank(number, rank, tenants, pinned)).collect();
        Ok(Some(Box::new(Job::new(application, ranks))))
    }

    /// The SMs that I/O code and an all-reduce leave to kernels.
    pub(super) fn kernel_sms(&self, gpu: usize) -> u32 {
        self.gpus[gpu].params.sms - self.scenario.arch.io_sms() - self.scenario.collective.held_sms()
    }

    /// The lanes of a warp that do a tenant's I/O.
    fn lanes(&self, tenant: &Tenant) -> u32 {
        let is_in_kernel = staging(self.scenario, tenant).0 == Staging::None;
        tenant.workers.lanes.max(if is_in_kernel { 1 } else { self.gpus[gpu_of(tenant)].params.warp_size })
    }

    /// How a tenant moves its rank's data.
    pub(super) fn path<R: Runtime>(&self, source: usize, tenant: &Tenant) -> IoPath {
        let (scenario, gpu) = (self.scenario, gpu_of(tenant));
        let (Scenario { host, workload, .. }, params) = (scenario, self.gpus[gpu].params);
        let arch = tenant.arch;
        let (staging, grain) = staging(scenario, tenant);
        let list_copy = Clock::new(host.clock).time(Cycles(host.copy_call.0 + host.copy_sync.0))
            + params.copy_setup
            + params.copy_latency;
        let cache = scenario
            .line_cache(tenant.stream)
            .map(|cache| cache.capacity)
            .filter(|_| staging == Staging::Gpu);
        let (memory, buffers) =
            (cache.or(workload.memory).map(|memory| memory.0), scenario.arch.loading.prefetch + 1);
        let mut loader = Loader::new(staging, grain, memory, buffers);
        loader.fills_lines = cache.is_some();
        loader.result = tenant.reduction(scenario).map(|reduction| reduction.result);
        IoPath {
            source: source as u16,
            loader: if R::CUTS_REQUESTS { loader } else { loader.uncut() },
            learning: if arch.is_on_cpu() { list_copy } else { Duration::ZERO },
            gathering: arch.layers.staging.filter(|_| arch.can_gather()).map(|staging| staging.piece.0),
            cache: self.line_cache_of(tenant),
            has_unflushed: false,
            flushers: [self.lanes(tenant), self.kernel_sms(gpu)],
        }
    }

    fn rank<R: Runtime>(&self, rank: u16, tenant: &Tenant, tenants: &[Tenant], host_buffer: u64) -> Rank<R> {
        let (workload, arch, gpu) = (&self.scenario.workload, tenant.arch, gpu_of(tenant));
        let params = self.gpus[gpu].params;
        // Tenants come in the order of their streams' names, as a job's paths do.
        let own = tenants
            .iter()
            .enumerate()
            .filter(|(_, other)| other.serves_application && other.client.gpu == Some(gpu));
        let paths: Vec<_> = own.map(|(source, tenant)| self.path::<R>(source, tenant)).collect();
        let spec = RankSpec {
            rank,
            gpu,
            params: params.clone(),
            kernel: workload.kernel,
            sms: self.kernel_sms(gpu),
            shares_sms: arch.io_sms() == 0,
            lanes: self.lanes(tenant),
            io_registers: arch.gpu_code.registers,
            least_registers: arch.kernel_registers(),
            prefetch: arch.loading.prefetch as usize,
            host_buffer,
        };
        let merged_reads = arch.loading.merged_reads as usize * tenant.client.stripe.drives as usize;
        let lookahead = Some(arch.loading.lookahead as usize).filter(|&steps| steps > 0 && arch.is_on_gpu());
        let upcoming = Upcoming::new(rank, merged_reads, lookahead.zip(paths[0].cache));
        Rank::new(spec, paths, upcoming)
    }
}

/// Each GPU that sends what it would write, and the one that gathers it.
pub(super) fn gatherings(machine: &Machine, tenants: &[Tenant]) -> Vec<(usize, usize)> {
    let workload = &machine.scenario.workload;
    if let Some(params) = &workload.training {
        return training::gatherings(machine, tenants, params);
    }
    let aggregates = workload.round().any(|phase| phase.aggregates());
    let senders = ranks(tenants).iter().skip(1).filter(|_| aggregates);
    senders.map(|rank| (gpu_of(rank), gpu_of(&tenants[0]))).collect()
}

impl Assembly<'_> {
    pub fn add_gathering_routes(&mut self, gatherings: &[(usize, usize)]) {
        for &(from, to) in gatherings {
            let route = self.between_gpus(from, to);
            self.world.demand.gathering_routes.insert(from, route);
        }
    }

    fn between_gpus(&mut self, from: usize, to: usize) -> RouteId {
        let gpus = &self.machine.gpus;
        match self.machine.share_nvlink(from, to) {
            true => self.nvlink(from, to),
            false => self.pcie.route(gpus[from].endpoint, gpus[to].endpoint, &mut self.world.io.fabric),
        }
    }
}
