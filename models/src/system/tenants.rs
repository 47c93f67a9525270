//! Divides each stream among the GPUs, and gives each share its drives, threads and queues.

use std::sync::Arc;

use super::machine::Machine;
use super::scenario::{Fidelity, Scenario};
use super::sizing::Workers;
use super::{application, collective, remote, sizing};
use crate::base::{Endpoint, Invalid, Obstacle};
use crate::stack::Stripe;
use crate::stack::plan::{DataRoute, Placement, Plan, Transport};
use crate::stack::transport::pool::Layout;
use crate::workload::training::SNAPSHOT_STREAM;
use crate::workload::{MAIN_STREAM, OPEN_LOOP_OUTSTANDING, Region, WorkloadParams, nominal_rate};

/// Only residency limits what a kernel's own threads have in flight.
const KERNEL_DEPTH: u32 = 1 << 20;

/// A GPU or, where data stops in host memory, a whole node.
#[derive(Clone)]
pub(super) struct Client {
    pub gpu: Option<usize>,
    pub node: usize,
    /// The socket of its threads, and of their memory.
    pub socket: Endpoint,
    pub memory: Endpoint,
    pub drives: Vec<usize>,
    pub stripe: Stripe,
    /// Where its files or objects lie, if servers hold them.
    pub layout: Option<Layout>,
}

impl Client {
    /// What it has queues to: its drives or, under RDMA, one memory in their place.
    pub fn ends(&self, arch: &Plan) -> &[usize] {
        if matches!(arch.transport, Transport::Rdma) { &[0] } else { &self.drives }
    }
}

/// One client's share of one stream.
#[derive(Clone)]
pub(super) struct Tenant<'a> {
    pub stream: &'a str,
    pub params: &'a WorkloadParams,
    /// The architecture that serves its stream. Use this, and not the scenario's.
    pub arch: &'a Plan,
    /// Whether its requests are an application's: it is of the main stream, or of one that a phase names.
    pub serves_application: bool,
    /// Whether each of its requests in flight has a thread, which waits for it.
    pub is_blocking: bool,
    pub client: Client,
    /// The shares of all the stream's tenants, and this one's place among them.
    pub shares: Arc<[f64]>,
    pub place: usize,
    pub outstanding: u32,
    /// The further requests that its layers may have in flight.
    pub own_requests: u32,
    /// Its requests a second, by which it is weighed against others in what long use leaves.
    pub expected_rate: f64,
    /// The same in bytes, for an application or a closed trace that a pilot has weighed.
    pub expected_bandwidth: Option<f64>,
    /// Where synthetic requests go. None for a trace.
    pub region: Option<Region>,
    pub workers: Workers,
}

impl Tenant<'_> {
    /// The part of the workload that keeps one pace: its stream, or the application with all of its streams.
    /// In a probe, those that stand for the application's differ only after a dot.
    pub fn part(&self) -> &str {
        if self.serves_application { MAIN_STREAM } else { self.stream.split('.').next().unwrap_or_default() }
    }

    /// Whether each of its threads holds a core throughout. Those that only copy for an application run while it copies.
    pub fn polls(&self) -> bool {
        let is_copier = self.is_dram_tier() || self.serves_application && self.stream == SNAPSHOT_STREAM;
        !(self.arch.takes_interrupts() || is_copier)
    }

    pub fn may_write(&self, scenario: &Scenario) -> bool {
        if self.serves_application {
            scenario.workload.application_may_write()
        } else {
            self.params.may_write()
        }
    }

    pub fn share(&self) -> f64 {
        self.shares[self.place]
    }

    /// None for a trace, of which it is not known.
    pub fn largest_request(&self) -> Option<u64> {
        match self.region {
            Some(_) => self.params.sizes().map(|(size, _)| size).max(),
            None => self.serves_application.then_some(self.arch.loading.request_size.0),
        }
    }

    /// The files that its requests are dealt among.
    pub fn files(&self) -> u32 {
        self.params.files.unwrap_or(if self.arch.is_on_cpu() {
            self.workers.count.min(self.outstanding)
        } else {
            1
        })
    }
}

/// The part of `total` that falls to the share at `place`. The parts sum to `total`.
pub(super) fn apportion(total: u64, shares: &[f64], place: usize) -> u64 {
    let sum: f64 = shares.iter().sum();
    let before = |end: usize| {
        if end == shares.len() {
            total
        } else {
            (total as f64 * shares[..end].iter().sum::<f64>() / sum + 0.5 - 1e-9) as u64
        }
    };
    before(place + 1).saturating_sub(before(place))
}

pub(super) fn tenants<'a>(machine: &Machine<'a>) -> Result<Vec<Tenant<'a>>, Invalid> {
    let scenario = machine.scenario;
    let mut tenants = Vec::new();
    for (stream, params) in scenario.streams() {
        let (table, arch) = (Scenario::stream_table(stream), scenario.arch_of(stream));
        let is_phase_stream = scenario.workload.streams().contains(&stream);
        let is_synthetic = !(params.is_application() || is_phase_stream || params.trace.is_some());
        let largest = params.sizes().map(|(size, _)| size).max().filter(|_| is_synthetic);
        // The clients of a pool mostly have the same drives, and there may be thousands of both.
        let mut last: Option<(Vec<usize>, Client)> = None;
        let served = |client: Client| {
            if let Some((_, Client { drives, stripe, layout, .. })) = last
                .as_ref()
                .filter(|last| arch.has_servers() && !arch.has_drive_cache() && last.0 == client.drives)
            {
                return Ok(Client { drives: drives.clone(), stripe: *stripe, layout: *layout, ..client });
            }
            let (drives, size) = (client.drives.clone(), largest.unwrap_or(arch.loading.request_size.0));
            Ok(last.insert((drives, remote::with_servers(machine, arch, size, client)?)).1.clone())
        };
        let clients = clients(machine, arch, params.gpu_shares.is_some())
            .and_then(|clients| clients.into_iter().map(served).collect());
        let clients: Vec<_> = clients.map_err(|invalid| scenario.blame(stream, invalid))?;
        let weights = params.gpu_shares.clone().unwrap_or_else(|| vec![1.0; clients.len()]);
        if weights.len() != clients.len() {
            let problem = format!("has {} weights for {} GPUs", weights.len(), clients.len());
            return Err(Invalid::new(format!("{table}.gpu_shares"), problem, "give one for each GPU"));
        }
        let training =
            scenario.workload.training.as_ref().filter(|_| !is_synthetic && params.trace.is_none());
        let blocking = training.map(|training| {
            let ranks = training.ranks().div_ceil(clients.len()).min(1 << 16);
            ranks as u32 * training.threads_on(stream).min(1 << 12)
        });
        let serving = scenario.workload.serving.as_ref();
        let given = blocking.or(serving.and_then(|serving| super::serving::depth(serving, stream)));
        let is_in_kernel =
            params.is_application() && serving.is_none() && arch.is_on_gpu() && arch.loading.prefetch == 0;
        let depth = |client| match params.outstanding {
            _ if given.is_some() => given.unwrap_or(1),
            _ if is_in_kernel => KERNEL_DEPTH,
            None if params.is_application() || is_phase_stream => OPEN_LOOP_OUTSTANDING,
            _ => (apportion(params.outstanding().into(), &weights, client) as u32)
                .max((params.is_application() || is_phase_stream).into()),
        };
        let is_active =
            |&client: &usize| if params.is_open_loop() { weights[client] > 0.0 } else { depth(client) > 0 };
        let active: Vec<_> = (0..clients.len()).filter(is_active).collect();
        let total: f64 = active.iter().map(|&client| weights[client]).sum();
        let shares: Arc<[_]> = active.iter().map(|&client| weights[client] / total).collect();
        for (place, &index) in active.iter().enumerate() {
            let (client, shares) = (clients[index].clone(), shares.clone());
            let region = if is_phase_stream { None } else { region(machine, &table, params, &client)? };
            let outstanding = depth(index).max(1);
            tenants.push(Tenant {
                stream,
                params,
                arch,
                serves_application: params.is_application() || is_phase_stream,
                is_blocking: blocking.is_some(),
                client,
                expected_rate: nominal_rate(params) * shares[place],
                expected_bandwidth: None,
                shares,
                place,
                outstanding,
                own_requests: arch
                    .chain(&scenario.extension, &scenario.host)
                    .iter()
                    .map(|(_, layer)| layer.own_requests())
                    .fold(0, u32::saturating_add),
                region,
                workers: Workers::default(),
            });
        }
    }
    if tenants.len() > usize::from(u16::MAX) {
        return Err(Invalid::new(
            "gpu.count",
            "times the number of streams is over 65,535",
            "use fewer of either",
        ));
    }
    tenants.iter().try_for_each(|tenant| {
        check_reach(machine, tenant).map_err(|invalid| scenario.blame(tenant.stream, invalid))
    })?;
    collective::check(machine)?;
    super::in_drive::check(machine, &tenants)?;
    application::check(machine, &tenants)?;
    sizing::size(machine, &mut tenants)?;
    match scenario.fidelity {
        Fidelity::Flow => super::fluid::check(machine, &tenants)?,
        _ => super::budget::check(machine, &tenants)?,
    }
    super::capacity::check(machine, &tenants)?;
    Ok(tenants)
}

fn clients(machine: &Machine, arch: &Plan, has_shares: bool) -> Result<Vec<Client>, Invalid> {
    let topology = &machine.scenario.topology;
    let by_gpu = arch.uses_gpu() || has_shares || arch.striping.placement == Placement::Grouped;
    let mut places: Vec<_> = match by_gpu && !machine.gpus.is_empty() {
        true => machine
            .gpus
            .iter()
            .enumerate()
            .map(|(index, gpu)| (Some(index), gpu.node, gpu.endpoint))
            .collect(),
        false => (0..machine.initiators).map(|node| (None, node, machine.nodes[node].sockets[0])).collect(),
    };
    if matches!(arch.transport, Transport::Rdma) {
        if machine.initiators < 2 {
            return Err(Invalid::new(
                "topology.nodes",
                "is 1, but RDMA needs a node to serve it",
                "use 2 or more",
            ));
        }
        places.retain(|place| place.1 + 1 < machine.initiators);
    }
    let sharers = if arch.striping.placement == Placement::Grouped {
        places.len()
    } else if arch.is_pooled() {
        1
    } else {
        machine.initiators
    };
    if machine.scenario.fidelity != Fidelity::Flow {
        super::budget::check_clients(machine, places.len(), machine.drives.len() / sharers.max(1))?;
    }
    let within_reach = |node: usize| match arch.is_pooled() {
        true => machine.pooled_drives().collect(),
        false if arch.has_drives() => machine.drives_of(node),
        false => Vec::new(),
    };
    let mut groups = Vec::new();
    for rivals in places.chunk_by(|a, b| arch.is_pooled() || a.1 == b.1) {
        let (endpoints, drives): (Vec<_>, _) =
            (rivals.iter().map(|place| place.2).collect(), within_reach(rivals[0].1));
        groups.extend(match arch.striping.placement {
            _ if arch.maps_flash() => {
                rivals.iter().map(|place| machine.flash_of(place.0.unwrap_or(0)).collect()).collect()
            }
            Placement::Grouped if !drives.is_empty() => group_drives(machine, &endpoints, &drives),
            _ => vec![drives; rivals.len()],
        });
    }
    let client = |((gpu, node, endpoint), drives): ((_, usize, _), Vec<usize>)| {
        let params = || drives.iter().map(|&drive| machine.drives[drive].params);
        let capacity = params().map(|ssd| ssd.capacity.0).min().unwrap_or(0);
        let max_transfer =
            params().map(|ssd| ssd.nvme.max_transfer.0).min().unwrap_or(0).min(arch.largest_command());
        let unit = remote::stripe_unit(machine.scenario, arch);
        let stripe = if drives.is_empty() {
            Stripe::MEMORY
        } else if arch.striping.is_replicated {
            Stripe::replicated(drives.len(), capacity, max_transfer)
        } else {
            Stripe::new(drives.len(), unit, capacity, max_transfer).with_parity(arch.parity())?
        };
        if stripe.capacity == 0 {
            return Err(Invalid::new(
                "arch.stripe",
                "is larger than a drive",
                "lower it, or raise `ssd.capacity`",
            ));
        }
        let socket = machine.tree.socket_of(endpoint);
        let memory =
            topology.memory_socket.map_or(socket, |number| machine.nodes[node].sockets[number as usize]);
        Ok(Client { gpu, node, socket, memory, drives, stripe, layout: None })
    };
    places.into_iter().zip(groups).map(client).collect()
}

/// Clients take turns to pick the nearest drive that is left. If there are too few, they share them evenly.
fn group_drives(machine: &Machine, clients: &[Endpoint], drives: &[usize]) -> Vec<Vec<usize>> {
    let (mut groups, mut users) = (vec![Vec::new(); clients.len()], vec![0; drives.len()]);
    let most_users = clients.len().div_ceil(drives.len());
    for turn in 0..clients.len().max(drives.len()) {
        let client = turn % clients.len();
        let distance = |place: usize| {
            (!machine.pooled_drives().contains(&drives[place]))
                .then(|| machine.tree.distance(clients[client], machine.drives[drives[place]].endpoint))
        };
        let open = (0..drives.len()).filter(|&place| users[place] < most_users);
        if let Some(place) = open.min_by_key(|&place| (distance(place), users[place])) {
            users[place] += 1;
            groups[client].push(drives[place]);
        }
    }
    groups
}

/// The client's part of the span, which is over all drives.
fn region(
    machine: &Machine,
    table: &str,
    params: &WorkloadParams,
    client: &Client,
) -> Result<Option<Region>, Invalid> {
    if params.trace.is_some() || params.is_application() {
        return Ok(None);
    }
    let scenario = machine.scenario;
    let start = params.offset.map_or(0, |offset| offset.0);
    let (block_size, largest) =
        params.sizes().fold((u64::MAX, 0), |(least, most), (size, _)| (least.min(size), most.max(size)));
    let room = client.stripe.capacity.saturating_sub(start);
    let (own, all) = (client.stripe.drives as u128, machine.peers_of(&client.drives).len().max(1) as u128);
    let span =
        params.span.or(scenario.workload.span).map_or(room, |span| (u128::from(span.0) * own / all) as u64);
    let key = |name| format!("{table}.{name}");
    // A span that is the drives' whole size loses the part of a stripe at their ends.
    let whole: u64 = client
        .drives
        .iter()
        .map(|&drive| machine.drives[drive].params.capacity.0)
        .min()
        .unwrap_or(client.stripe.capacity)
        * own as u64
        / client.stripe.copies;
    if room == 0 || span > whole - start {
        let key = key(if room == 0 { "offset" } else { "span" });
        let problem = format!(
            "reaches past the end of the drives, which hold {}",
            gpuiosim_sim_core::Bytes((u128::from(whole) * all / own) as u64)
        );
        return Err(Invalid::new(key, problem, "lower it, or raise `ssd.capacity` or `ssd.count`"));
    }
    let blocks = span.min(room) / block_size;
    if blocks * block_size < largest {
        let key = key(if params.block_sizes.is_some() { "block_sizes" } else { "block_size" });
        return Err(Invalid::new(key, "is larger than the span", "lower it, or raise the span"));
    }
    Ok(Some(Region { start, block_size, blocks }))
}

/// The devices that move a tenant's data: its drives, or the NICs that lead to them.
pub(super) fn near_devices(machine: &Machine, tenant: &Tenant) -> Vec<Endpoint> {
    let client = &tenant.client;
    if tenant.arch.maps_flash() {
        return Vec::new();
    }
    if !tenant.arch.uses_nics() {
        return client.drives.iter().map(|&drive| machine.drives[drive].endpoint).collect();
    }
    near_nics(machine, client).into_iter().map(|nic| machine.nics[nic].endpoint).collect()
}

pub(super) fn near_nics(machine: &Machine, client: &Client) -> Vec<usize> {
    machine.nearest_nics(client.node, client.gpu.map_or(client.socket, |gpu| machine.gpus[gpu].endpoint))
}

/// Refuses a route that the platform does not carry. cuFile has fallbacks; nothing else has.
fn check_reach(machine: &Machine, tenant: &Tenant) -> Result<(), Invalid> {
    let (arch, target) = (tenant.arch, &machine.scenario.target);
    let devices = near_devices(machine, tenant);
    let mut pairs = Vec::new();
    if let Some(gpu) =
        tenant.client.gpu.filter(|_| arch.is_on_gpu() || arch.route == DataRoute::Peer && !arch.uses_cufile())
    {
        pairs.extend(devices.iter().map(|&device| (machine.gpus[gpu].endpoint, device)));
        let local = machine.drives_of(tenant.client.node).into_iter().filter(|_| arch.has_drive_cache());
        pairs.extend(local.map(|drive| (machine.gpus[gpu].endpoint, machine.drives[drive].endpoint)));
        if let Some(card) = tenant.card(machine).filter(|_| !arch.uses_network()) {
            let ends = devices.iter().copied().chain([machine.gpus[gpu].endpoint]);
            pairs.extend(ends.map(|end| (machine.nics[card].endpoint, end)));
        }
    }
    for drive in tenant
        .client
        .drives
        .iter()
        .map(|&drive| &machine.drives[drive])
        .filter(|_| arch.is_pooled() && target.direct)
    {
        pairs.extend(
            machine
                .nics
                .iter()
                .filter(|nic| nic.node == drive.node)
                .map(|nic| (drive.endpoint, nic.endpoint)),
        );
    }
    if let Some((key, why)) = pairs.into_iter().find_map(|(a, b)| machine.peer_obstacle(a, b)) {
        let problem = format!("rules out the peer-to-peer transfers that this architecture needs: {why}");
        return Err(Invalid::new(
            key,
            problem,
            "use one that goes through the host, or `gds`, which falls back to that",
        )
        .because(Obstacle::Hardware));
    }
    if arch.is_on_cpu()
        && !arch.uses_kernel()
        && devices.iter().any(|&device| machine.tree.card_of(device).is_some())
    {
        return Err(Invalid::new(
            "arch.stack",
            "is `spdk`, which cannot reach a drive behind a RAID card or HBA",
            "use a kernel stack",
        )
        .because(Obstacle::Hardware));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apportioned_parts_sum_to_the_whole() {
        let parts = |total, shares: &[f64]| {
            (0..shares.len()).map(|place| apportion(total, shares, place)).collect::<Vec<_>>()
        };
        assert_eq!(parts(10, &[1.0; 3]), [3, 4, 3]);
        assert_eq!(parts(9, &[2.0, 0.0, 1.0]), [6, 0, 3]);
        assert_eq!(parts(1, &[1.0; 8]).iter().sum::<u64>(), 1);
    }
}
