//! How many threads and queues each tenant gets, and the depth that they allow.

use rustc_hash::FxHashMap;

use super::machine::Machine;
use super::scenario::{Fidelity, Scenario};
use super::tenants::{Tenant, apportion};
use crate::base::Invalid;
use crate::stack::layer::cufile::Cufile;
use crate::stack::plan::{CpuThreads, CufileCall, Executor, GpuThreads, WarpQueues};
use crate::stack::transport::proxy::ServerKind;
use crate::workload::job::Staging;

const TRAINING: &str = "workload.training";
const MOST_QUEUES: u64 = 1 << 22;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Workers {
    /// CPU threads or warps, and the most requests that each can hold.
    pub count: u32,
    pub capacity: u32,
    pub lanes: u32,
    pub queues: u32,
    pub queue_depth: u32,
    pub call: Option<CufileCall>,
    /// If they can hold less than is outstanding: the key that limits them, and why.
    pub cap: Option<(&'static str, &'static str)>,
}

impl Tenant<'_> {
    /// The most requests that can be in flight.
    pub fn depth(&self) -> u64 {
        self.executor_depth().min(self.outstanding.into())
    }

    /// The requests that its executor is sized for: the application's and its layers' own.
    fn load(&self) -> u32 {
        self.outstanding.saturating_add(self.own_requests)
    }

    /// How many of those its executor can hold.
    pub fn executor_depth(&self) -> u64 {
        (u64::from(self.workers.count) * u64::from(self.workers.capacity)).min(self.load().into())
    }

    /// The threads that it runs on its node's cores.
    pub fn cpu_threads(&self) -> u32 {
        match self.arch.executor {
            Executor::Cpu(_) => self.workers.count,
            _ if self.arch.server() == Some(ServerKind::Host) => self.workers.queues,
            _ => 0,
        }
    }
}

pub(super) fn size<'a>(machine: &Machine, tenants: &mut [Tenant<'a>]) -> Result<(), Invalid> {
    // Over a fabric, each node has a controller of its own for each drive.
    let controller = |tenant: &Tenant, drive: usize| if tenant.arch.is_pooled() { tenant.client.node } else { 0 } * machine.drives.len() + drive;
    let (mut users, mut streams) =
        (vec![0; machine.initiators * machine.drives.len()], vec![0; machine.gpus.len()]);
    // `arch.queues` is divided only among the streams that its own table serves.
    let table = |tenant: &Tenant<'a>| machine.scenario.arch_owner(tenant.stream);
    let mut peers = FxHashMap::default();
    for tenant in tenants.iter() {
        let peers = peers.entry(table(tenant)).or_insert_with(|| vec![0; users.len()]);
        for &drive in &tenant.client.drives {
            users[controller(tenant, drive)] += 1;
            peers[controller(tenant, drive)] += 1;
        }
        let on_gpu = tenant.client.gpu.filter(|_| tenant.arch.is_on_gpu());
        on_gpu.into_iter().for_each(|gpu| streams[gpu] += 1);
    }
    for tenant in tenants.iter_mut() {
        let (arch, peers) = (tenant.arch, &peers[table(tenant)]);
        let (mut queues, mut queue_depth) = (arch.queues.pairs.unwrap_or(u32::MAX), arch.queues.depth);
        for &drive in &tenant.client.drives {
            let (nvme, users) = (&machine.drives[drive].params.nvme, users[controller(tenant, drive)]);
            let offered = if arch.has_files_in_firmware() { u32::from(u16::MAX) } else { nvme.queues };
            if users > offered {
                let problem = format!(
                    "is {offered}, but each GPU needs a queue pair for each of its streams, which makes {users} on ssd{drive}"
                );
                return Err(Invalid::new(
                    "ssd.nvme.queues",
                    problem,
                    "raise it, or set `arch.placement` to `grouped`",
                ));
            }
            let asked = arch.queues.pairs.unwrap_or(offered) / peers[controller(tenant, drive)];
            queues = queues.min(asked).min(offered / users).max(1);
            queue_depth = queue_depth.min(nvme.queue_depth);
        }
        let limits = Workers { queues, queue_depth, ..Workers::default() };
        tenant.workers = match arch.executor {
            Executor::Gpu(own) => warps(machine, tenant, own, &streams, limits)
                .map_err(|invalid| machine.scenario.blame(tenant.stream, invalid))?,
            Executor::Engine => Workers { count: 1, capacity: tenant.load(), ..limits },
            Executor::Cpu(own) => threads(machine.scenario, tenant, own, limits),
        };
        if tenant.depth() == u64::from(tenant.outstanding) || tenant.serves_application {
            tenant.workers.cap = None;
        }
    }
    check_totals(machine, tenants)
}

fn threads(scenario: &Scenario, tenant: &Tenant, own: CpuThreads, limits: Workers) -> Workers {
    let arch = tenant.arch;
    let asked = tenant.params.threads.unwrap_or(own.count);
    let count = (apportion(asked.into(), &vec![1.0; tenant.shares.len()], tenant.place) as u32)
        .clamp(1, tenant.load());
    let count = if tenant.is_blocking { tenant.outstanding } else { count };
    let share = tenant.load().div_ceil(count);
    let usual = if share == 1 || own.stack.blocks() { CufileCall::Sync } else { CufileCall::Batch };
    let call = arch.layers.cufile.map(|cufile| cufile.call.unwrap_or(usual));
    let (most, why) = match call {
        Some(CufileCall::Batch) => match scenario.host.cufile_batch_size {
            Some(most) => (most, "each thread has one batch of at most `host.cufile_batch_size`"),
            None => (Cufile::BATCH, "each thread has one batch of at most 128"),
        },
        Some(CufileCall::Stream) => (1, "each thread's stream runs one operation at a time"),
        Some(CufileCall::Sync) => (1, "each thread blocks in its call"),
        None if own.stack.blocks() => (1, "each thread blocks in its call"),
        None => (share, ""),
    };
    let queues = limits.queues.min(count).min(arch.queues.pairs.unwrap_or(scenario.host.cores));
    Workers {
        count,
        capacity: share.min(most),
        lanes: 1,
        queues,
        call,
        cap: Some(("arch.threads", why)),
        ..limits
    }
}

/// The GPU's resident warps are divided among its streams, of which each GPU has so many.
fn warps(
    machine: &Machine,
    tenant: &Tenant,
    own: GpuThreads,
    streams: &[u32],
    limits: Workers,
) -> Result<Workers, Invalid> {
    let place = tenant.client.gpu.expect("GPU threads have a GPU");
    let (arch, gpu, streams) = (tenant.arch, machine.gpus[place].params, streams[place]);
    let lanes = own.lanes.unwrap_or(gpu.warp_size);
    Invalid::unless_within("arch.lanes", lanes, 1, gpu.warp_size)?;
    let is_application = tenant.serves_application;
    Invalid::unless_within("arch.io_sms", arch.io_sms(), 0, gpu.sms - u32::from(is_application))?;
    let sms =
        if arch.io_sms() > 0 { arch.io_sms() } else { gpu.sms - machine.scenario.collective.held_sms() };
    let serving =
        arch.serving_warps().min(limits.queues.min(sms).saturating_mul(tenant.client.stripe.drives as u32));
    let resident = (sms * gpu.resident_warps(arch.gpu_code.registers) / streams).saturating_sub(serving);
    if resident == 0 {
        let key = match own.queues {
            _ if arch.serving_warps() == 0 => "arch.registers",
            WarpQueues::Posted { .. } => "arch.relay.servers",
            _ => "arch.service_warps",
        };
        return Err(Invalid::new(key, "leaves no room for a warp of each stream", "lower it"));
    }
    // A kernel's own warp has the requests that it has. Any other takes as many as give each lane a command.
    let size = match super::application::staging(machine.scenario, tenant) {
        (Staging::Gpu, line) if is_application => Some(line),
        _ => tenant.region.map(|_| tenant.params.mean_size()),
    };
    let commands = size.filter(|_| !arch.has_servers()).map_or(1, |size| tenant.client.stripe.commands(size));
    let capacity = if tenant.is_blocking || arch.is_zero_copy() && arch.layers.gpu_cache.is_none() {
        1
    } else {
        (u64::from(lanes) / commands).max(1) as u32
    };
    // In an open loop a warp takes whatever has arrived, which may be one request.
    let wanted = if tenant.params.is_open_loop() || is_application {
        tenant.load()
    } else {
        tenant.load().div_ceil(capacity)
    };
    // A warp that has handed its commands to others can start more.
    let most = if arch.is_asynchronous() { wanted } else { resident };
    let key = match arch.io_sms() {
        0 if gpu.resident_warps(arch.gpu_code.registers) == gpu.warps_per_sm => "gpu.sms",
        0 => "arch.registers",
        _ => "arch.io_sms",
    };
    let (mut count, mut cap) = (wanted.min(most), (key, "no more warps can be resident"));
    let queues = match own.queues {
        WarpQueues::None => 0,
        WarpQueues::Shared { .. } | WarpQueues::Extension(_) => limits.queues.min(count).min(sms),
        WarpQueues::Posted { .. } => limits.queues.min(tenant.servers(machine)),
        WarpQueues::Owned if limits.queue_depth <= lanes => {
            let problem =
                format!("is {} on these drives, too few for a warp's {lanes} commands", limits.queue_depth);
            return Err(Invalid::new("arch.queue_depth", problem, "raise it, or lower `arch.lanes`"));
        }
        WarpQueues::Owned => {
            if limits.queues < count {
                (count, cap) = (limits.queues, ("arch.queues", "each warp needs a queue pair of its own"));
            }
            count
        }
    };
    Ok(Workers { count, capacity, lanes, queues, cap: Some(cap), ..limits })
}

fn check_totals(machine: &Machine, tenants: &[Tenant]) -> Result<(), Invalid> {
    let Scenario { host, target, .. } = machine.scenario;
    let queues: u64 = tenants
        .iter()
        .map(|tenant| u64::from(tenant.workers.queues) * tenant.client.drives.len() as u64)
        .sum();
    // Fluids use no queues, and their probes have the few of a scale model.
    if queues > MOST_QUEUES && machine.scenario.fidelity != Fidelity::Flow {
        return Err(Invalid::new(
            "arch.queues",
            format!("comes to {queues} queue pairs in all, over the limit of {MOST_QUEUES}"),
            "lower it",
        ));
    }
    let too_many = |key, threads: u32| {
        let problem = format!("gives a node {threads} polling threads, but it has {} cores", host.cores);
        if threads > host.cores {
            let what = if key == TRAINING { "its `dataset.workers` or `checkpoint.threads`" } else { "it" };
            Err(Invalid::new(key, problem, format!("lower {what}, or raise `host.cores`")))
        } else {
            Ok(())
        }
    };
    for node in 0..machine.initiators {
        let polls =
            |tenant: &&Tenant| tenant.client.node == node && tenant.arch.is_on_cpu() && tenant.polls();
        let polling = || tenants.iter().filter(polls);
        // Training has a thread for each worker and each writer, whatever the architecture says.
        let key = if polling().any(|tenant| tenant.is_blocking) { TRAINING } else { "arch.threads" };
        too_many(key, polling().map(|tenant| tenant.workers.count).sum())?;
    }
    for node in 0..machine.initiators {
        let relayed =
            |tenant: &&Tenant| tenant.client.node == node && tenant.arch.server() == Some(ServerKind::Host);
        too_many("arch.threads", tenants.iter().filter(relayed).map(|tenant| tenant.workers.queues).sum())?;
    }
    too_many("target.threads", if machine.is_pooled() { target.threads } else { 0 })
}
