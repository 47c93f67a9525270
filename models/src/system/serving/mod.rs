//! Fits a served model to the machine: its replicas, the room in each tier, and the streams that lead there.

mod placement;

use gpuiosim_sim_core::Bytes;

use super::application::{self, gpu_of};
use super::machine::Machine;
use super::scenario::{Fidelity, Scenario};
use super::tenants::Tenant;
use super::{SimError, budget};
use crate::base::{Invalid, Obstacle};
use crate::hardware::host::PAGE_BYTES;
use crate::hardware::ssd::WrittenRange;
use crate::stack::plan::DataRoute;
use crate::workload::serving::{
    Admit, DRAM_STREAMS, Grain, Layout, Region, ReplicaSpec, Serving, ServingParams, Shard, Store, TierLink,
    key, stored_tokens,
};
use crate::workload::{Access, MAIN_STREAM, Runtime, TraceError, Traces, WorkloadParams};
use placement::Placement;

/// The copies that a thread has queued with the driver.
const QUEUED_COPIES: u32 = 2048;
/// Blocks lie all over a tier in host memory, which is far more than a GPU's TLB reaches.
const SCATTERED_OVER: Bytes = Bytes(64 << 30);

impl Scenario {
    /// Adds the streams of the tier in host memory. With no drives, nothing else is left of the architecture.
    pub(super) fn place_serving(&mut self, params: &ServingParams) -> Result<(), Invalid> {
        let has_no_drives = self.ssd.count == Some(0);
        if has_no_drives {
            (self.ssd.count, self.arch) = (None, self.arch.of_copies());
        }
        let threads = Some(self.machine()?.gpus.len().max(1) as u32);
        self.workload.threads = if has_no_drives { threads } else { self.workload.threads };
        for name in DRAM_STREAMS.into_iter().filter(|_| params.keeps(params.cache.dram)) {
            let (arch, span) = (Some(self.arch.of_copies()), Some(SCATTERED_OVER));
            let own = WorkloadParams { arch, span, threads, ..self.workload.as_plain_pattern() };
            if self.stream.insert(name.to_owned(), own).is_some() {
                let problem = format!("adds a stream `{name}`, and there is one already");
                return Err(Invalid::new(key("cache.dram"), problem, "give that another name"));
            }
        }
        Ok(())
    }
}

/// The requests that each GPU may have in flight on a stream, where serving decides that.
pub(super) fn depth(params: &ServingParams, stream: &str) -> Option<u32> {
    match stream {
        MAIN_STREAM => params.io_depth.map(|each_way| 2 * each_way),
        _ => DRAM_STREAMS.contains(&stream).then_some(QUEUED_COPIES),
    }
}

impl Tenant<'_> {
    /// Whether it copies to or from the tier in host memory. A report's requests are only those of storage.
    pub fn is_dram_tier(&self) -> bool {
        self.serves_application && DRAM_STREAMS.contains(&self.stream)
    }
}

fn has_storage(tenant: &Tenant) -> bool {
    tenant.arch.has_drives() || tenant.arch.is_zero_copy()
}

/// The sources of each replica's GPUs.
fn replicas(machine: &Machine, tenants: &[Tenant], params: &ServingParams) -> Vec<Vec<usize>> {
    let sources: Vec<_> = (0..application::ranks(tenants).len()).collect();
    // A replica that no node holds may span an NVLink domain.
    let spans_nodes = params.tensor_parallel() * machine.initiators > sources.len();
    let place = |source: usize| match tenants[source].client.node {
        node if spans_nodes => machine.scenario.topology.domain_of(node),
        node => node,
    };
    let nodes = sources.chunk_by(|&a, &b| place(a) == place(b));
    nodes.flat_map(|own| own.chunks_exact(params.tensor_parallel())).map(<[_]>::to_vec).collect()
}

/// The smallest request that serving makes of the drives, but for the ends of prompts.
pub(super) fn request_bytes(scenario: &Scenario, tenant: &Tenant, params: &ServingParams) -> Option<u64> {
    let layout = Layout::on_drives(Shard::of(params), Grain::new(params, None), params.file_tokens());
    let piece = layout.pieces(params.is_layerwise()).1.min(application::staging(scenario, tenant).1);
    (has_storage(tenant) && params.cache.ssd != Some(Bytes(0)) && piece > 0).then_some(piece)
}

/// Refuses a model that this machine and architecture cannot serve.
pub(super) fn check(machine: &Machine, tenants: &[Tenant], params: &ServingParams) -> Result<(), Invalid> {
    let first = &tenants[0];
    if first.arch.route == DataRoute::Host || !(has_storage(first) || first.arch.ends_in_own_memory()) {
        let name = if first.arch.route == DataRoute::Host { "arch.route" } else { "arch.transport" };
        let problem = "does not bring data from drives to a GPU, which serving needs";
        return Err(Invalid::new(name, problem, "use an architecture such as `gds` or `bam`")
            .because(Obstacle::NotBuilt));
    }
    let placement = Placement::new(machine, tenants, params);
    if placement.replicas.is_empty() {
        let problem =
            format!("is {}, but no node or NVLink domain has so many GPUs", params.tensor_parallel());
        return Err(Invalid::new(key("tensor_parallel"), problem, "lower it, or raise `gpu.count`"));
    }
    let tiers = [placement.dram()?, placement.ssd()?];
    placement.replicas.iter().try_for_each(|own| placement.check_prefixes(placement.hbm(own)?.1, &tiers))
}

/// What a tenant writes over long use, for a drive that starts in steady state: whole files, all over its region.
pub(super) fn written(
    machine: &Machine,
    tenants: &[Tenant],
    params: &ServingParams,
    traces: &dyn Traces,
) -> Result<Vec<(usize, WrittenRange)>, TraceError> {
    let placement = Placement::new(machine, tenants, params);
    let trace = params.trace.as_ref().map(|_| traces.prompts()).transpose()?;
    let servers = (placement.replicas.len(), placement.roofline(&placement.replicas[0]));
    let weight =
        stored_tokens(params, trace, servers, machine.scenario.seed)? * placement.shard.token_bytes as f64;
    let places = placement.ssd().unwrap_or_default().places;
    let range = |(&source, region): (&usize, Region)| {
        let write_size = request_bytes(machine.scenario, &tenants[source], params).unwrap_or(PAGE_BYTES);
        let (start, end) = (region.start, region.start + region.bytes);
        (
            source,
            WrittenRange {
                start,
                end,
                weight,
                write_size,
                sequential: true,
                is_paced: true,
                trimmed: 0.0,
                handle: 0,
                writer: 0,
            },
        )
    };
    let shards =
        placement.replicas.iter().zip(places).flat_map(|(sources, place)| sources.iter().zip(place.1));
    Ok(shards.filter(|shard| shard.1.bytes > 0 && !shard.1.is_borrowed).map(range).collect())
}

/// The weights that each source reads at a cold start.
pub(super) fn weights(machine: &Machine, tenants: &[Tenant], params: &ServingParams) -> Vec<(usize, Access)> {
    let (shard, all) = (Shard::of(params), replicas(machine, tenants, params));
    let gpus = all.iter().filter(|_| params.starts_cold()).flat_map(|sources| sources.iter().enumerate());
    gpus.map(|(place, &source)| (source, shard.weights(place))).collect()
}

/// How many prompts there are, and the tokens of a trace's inputs.
fn totals(params: &ServingParams, traces: &dyn Traces) -> Result<(u64, u64), SimError> {
    if params.trace.is_none() {
        return Ok((u64::from(params.prompts) * u64::from(params.turns()), 0));
    }
    let (mut trace, mut totals) = (traces.prompts()?, (0, 0));
    while let Some(prompt) = trace.next_prompt()? {
        totals = (totals.0 + 1, totals.1 + u64::from(prompt.input_tokens));
    }
    Ok(totals)
}

pub(super) fn job<R: Runtime>(
    machine: &Machine,
    tenants: &[Tenant],
    params: &ServingParams,
    traces: &dyn Traces,
) -> Result<Serving, SimError> {
    let (placement, (prompts, tokens)) = (Placement::new(machine, tenants, params), totals(params, traces)?);
    let trace = params.trace.as_ref().map(|_| traces.prompts()).transpose()?;
    let layouts =
        placement.layouts(Grain::new(params, trace.as_ref().and_then(|trace| trace.block_tokens())));
    let (tiers, mut stores) = ([placement.dram()?, placement.ssd()?], Vec::new());
    if machine.scenario.fidelity != Fidelity::Flow {
        let written = (tokens * placement.shard.token_bytes).min(tiers[1].rooms.iter().sum());
        budget::check_written(machine, written as f64 * f64::from(placement.shard.gpus), key("trace"))?;
    }
    let firsts = [0, 1].map(|tier| {
        let waits = tier == 1 && params.cache.admit == Some(Admit::SeenTwice);
        stores.extend(tiers[tier].rooms.iter().map(|room| Store::new(layouts[tier].slots(*room), waits)));
        stores.len() - tiers[tier].rooms.len()
    });
    let spec = |(number, sources): (usize, &Vec<usize>)| {
        let link = |(tier, streams): (usize, _)| {
            let (directory, regions) = tiers[tier].places.get(number)?;
            let movers = placement.link::<R>(sources, streams, layouts[tier], regions);
            Some(TierLink { store: firsts[tier] + directory, movers })
        };
        let (room, most_idle) = placement.hbm(sources)?;
        Ok::<_, Invalid>(ReplicaSpec {
            gpus: sources.iter().map(|&source| gpu_of(&tenants[source])).collect(),
            roofline: placement.roofline(sources),
            room,
            most_idle: if placement.shard.token_bytes > 0 { most_idle } else { 0 },
            tiers: [(0, DRAM_STREAMS), (1, [MAIN_STREAM; 2])].map(link),
            speculation: machine.scenario.arch.loading.speculation,
        })
    };
    let specs = placement.replicas.iter().enumerate().map(spec).collect::<Result<_, _>>()?;
    let mut serving = Serving::new(params, (trace, prompts), specs, stores, machine.scenario.seed);
    serving.notes = placement.notes();
    Ok(serving)
}
