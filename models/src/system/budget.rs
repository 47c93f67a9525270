//! Estimates the memory that a run will take, and refuses one that would take too much before any is allocated.
//!
//! The sizes are peak resident memory, measured on runs in which one part dominates. What grows as a run goes on, such as
//! the map of what it has written and a cold cache, is counted where the config tells how much the run will move.

use gpuiosim_sim_core::{Bytes, Readings};

use super::application;
use super::machine::Machine;
use super::scenario::Scenario;
use super::tenants::Tenant;
use crate::base::Invalid;
use crate::hardware::host::PAGE_BYTES;
use crate::stack::plan::{CacheStart, Plan};
use crate::workload::AppDemand;

/// With the copy of its record that is made as their table grows.
const COMMAND_BYTES: f64 = 600.0;
/// For each 4 KiB of a command that a drive holds, as it waits for a die or for the link.
const HELD_PAGE_BYTES: f64 = 64.0;
const QUEUE_BYTES: f64 = 1_500.0;
/// Mostly its histograms.
const TENANT_BYTES: f64 = 170e3;
/// The requests that are held to be sorted.
const TRACE_READER_BYTES: f64 = 2e6;
const SM_BYTES: f64 = 80.0;
const CACHE_LINE_BYTES: f64 = 70.0;
/// For each line of both memories: its place in the host's, and its history.
const TIER_LINE_BYTES: f64 = 160.0;
const CACHED_PAGE_BYTES: f64 = 90.0;
const WRITTEN_UNIT_BYTES: f64 = 70.0;
const EDGE_BYTES: f64 = 18.0;
/// An access of a step or a request that it is cut into, and an access of a dry run.
const ACCESS_BYTES: f64 = 80.0;
const DRY_RUN_BYTES: f64 = 32.0;

/// Some bytes, the key that they grow with, and what they hold.
type Part = (f64, String, &'static str);

/// Checks what it takes to set up so many clients, each of which reaches so many drives, before they are set up.
pub(super) fn check_clients(machine: &Machine, clients: usize, drives_each: usize) -> Result<(), Invalid> {
    let tenants = (clients * machine.scenario.streams().count()) as f64;
    let parts = vec![
        (
            tenants * drives_each as f64 * QUEUE_BYTES,
            "ssd.count".to_owned(),
            "queue pairs, of which each GPU has one on each drive",
        ),
        (tenants * TENANT_BYTES, "gpu.count".to_owned(), "each GPU's streams"),
    ];
    admit(machine, parts)
}

pub(super) fn check(machine: &Machine, tenants: &[Tenant]) -> Result<(), Invalid> {
    admit(machine, parts(machine, tenants))
}

/// Checks a run that turns out to write so many bytes, which grow with `key`.
pub(super) fn check_written(machine: &Machine, bytes: f64, key: String) -> Result<(), Invalid> {
    let mapped = machine.drives.iter().map(|drive| drive.params).find(|ssd| ssd.is_mapped());
    let units = mapped.map_or(0.0, |ssd| bytes / ssd.ftl.unit.0 as f64);
    admit(machine, vec![(units * WRITTEN_UNIT_BYTES, key, "the drives' maps of what is written")])
}

/// Whether a run that chooses its own length has grown as far as it may. `readings` are since its launch.
pub(super) fn is_used_up(machine: &Machine, tenants: &[Tenant], readings: &Readings) -> bool {
    let pages = readings.counter("cost.bytes") / PAGE_BYTES as f64;
    let cached = (readings.counter("cache.lookups") - readings.counter("cache.hits")
        + readings.counter("cache.dirtied"))
    .min(pages);
    let grown = readings.counter("ssd.programmed_bytes") / PAGE_BYTES as f64 * WRITTEN_UNIT_BYTES
        + cached * CACHED_PAGE_BYTES;
    parts(machine, tenants).iter().map(|part| part.0).sum::<f64>() + grown
        > machine.scenario.max_memory.0 as f64
}

fn admit(machine: &Machine, parts: Vec<Part>) -> Result<(), Invalid> {
    let (total, limit) = (parts.iter().map(|part| part.0).sum::<f64>(), machine.scenario.max_memory);
    match parts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, key, what)) if total > limit.0 as f64 => {
            let problem =
                format!("makes the run need about {} of memory, most of it for {what}", Bytes(total as u64));
            let flow = if machine.scenario.suits_flow() { "set `fidelity` to `flow`, " } else { "" };
            Err(Invalid::new(key, problem, format!("{flow}lower it, or raise `max_memory` from {limit}")))
        }
        _ => Ok(()),
    }
}

fn parts(machine: &Machine, tenants: &[Tenant]) -> Vec<Part> {
    let workload = &machine.scenario.workload;
    let sum = |each: &dyn Fn(&Tenant) -> f64| tenants.iter().map(each).sum::<f64>();
    let drives = |each: &dyn Fn(&crate::hardware::ssd::SsdParams) -> f64| {
        machine.drives.iter().map(|drive| each(drive.params)).sum::<f64>()
    };
    let edges = workload
        .graph
        .as_ref()
        .filter(|graph| graph.edges.is_none())
        .map_or(0, |graph| u64::from(graph.edge_factor) << graph.scale);
    let mut parts = vec![
        (
            sum(&|tenant| f64::from(tenant.workers.queues) * tenant.client.drives.len() as f64) * QUEUE_BYTES,
            "arch.queues",
            "queue pairs",
        ),
        (
            sum(&|tenant| TENANT_BYTES + tenant.params.trace.as_ref().map_or(0.0, |_| TRACE_READER_BYTES)),
            "gpu.count",
            "each GPU's streams",
        ),
        (drives(&|ssd| ssd.footprint()), "ssd.count", "the drives' dies, blocks and map caches"),
        (machine.gpus.iter().map(|gpu| f64::from(gpu.params.sms)).sum::<f64>() * SM_BYTES, "gpu.sms", "SMs"),
        (edges as f64 * EDGE_BYTES, "workload.graph.scale", "the graph"),
    ]
    .into_iter()
    .map(|(bytes, key, what)| (bytes, key.to_owned(), what))
    .collect::<Vec<_>>();
    let ranks = application::ranks(tenants).len();
    let loads: Vec<_> = tenants.iter().map(|tenant| Load::of(machine, tenant, ranks)).collect();
    let room = drives(&|ssd| f64::from(ssd.nvme.commands) * ssd.nvme.max_transfer.0 as f64);
    for own in loads.chunk_by(|a, b| a.tenant.stream == b.tenant.stream) {
        let sum = |each: &dyn Fn(&Load) -> f64| own.iter().map(each).sum::<f64>();
        let held = sum(&|load| load.in_flight() * load.size as f64).min(room) / PAGE_BYTES as f64;
        let in_flight = sum(&|load| load.records(machine.scenario)) * COMMAND_BYTES + held * HELD_PAGE_BYTES;
        parts.push((in_flight, own[0].key.clone(), "commands in flight"));
        parts.push((sum(&|load| load.planned), own[0].key.clone(), "the requests that steps are cut into"));
    }
    parts.extend(filled_parts(machine, &loads));
    parts
}

/// What a tenant asks for.
struct Load<'a> {
    tenant: &'a Tenant<'a>,
    /// The key that its requests in flight grow with, the most of them, and their size.
    key: String,
    requests: f64,
    size: u64,
    /// The memory that an application's accesses take before they are issued.
    planned: f64,
    /// The different bytes that the whole run covers, and writes. Zero where the config does not tell.
    covered: f64,
    written: f64,
}

impl<'a> Load<'a> {
    fn of(machine: &Machine, tenant: &'a Tenant<'a>, ranks: usize) -> Self {
        let (scenario, params) = (machine.scenario, tenant.params);
        let key = format!("{}.outstanding", Scenario::stream_table(tenant.stream));
        if !tenant.serves_application {
            let (count, size) =
                (params.requests.map(|count| count as f64 * tenant.share()), params.mean_size());
            let span = tenant.region.map_or(0, |region| region.bytes()) as f64;
            let moved = count.unwrap_or(0.0) * size.max(PAGE_BYTES) as f64;
            let (covered, written) = (moved.min(span), (moved * (1.0 - params.read_share())).min(span));
            return Self {
                tenant,
                key,
                requests: count.unwrap_or(f64::MAX),
                size,
                planned: 0.0,
                covered,
                written,
            };
        }
        let (demands, grain) =
            (application::demands_on(scenario, tenant, ranks), application::staging(scenario, tenant).1);
        let sum = |each: fn(&AppDemand) -> f64| demands.iter().map(each).sum::<f64>();
        let largest = demands.iter().max_by(|a, b| a.step.requests(grain).total_cmp(&b.step.requests(grain)));
        let (key, step) =
            largest.map_or((key, Default::default()), |demand| (demand.key.clone(), demand.step));
        let requests = step.requests(grain) * f64::from(scenario.arch.loading.prefetch + 1);
        let needs_dry_run = scenario.arch.cache_start == Some(CacheStart::Warm)
            || scenario.workload.application_may_write()
                && machine.drives.iter().any(|drive| drive.params.goes_by_writes());
        let dry_run_bytes = if needs_dry_run { sum(|demand| demand.total.accesses) } else { 0.0 };
        Self {
            tenant,
            key,
            requests,
            size: ((step.bytes / step.accesses.max(1.0)) as u64).clamp(1, grain),
            planned: (step.accesses * f64::from(scenario.arch.loading.lookahead + 1) + requests)
                * ACCESS_BYTES
                + dry_run_bytes * DRY_RUN_BYTES,
            covered: sum(|demand| demand.total.bytes),
            written: sum(|demand| if demand.writes { demand.total.bytes } else { 0.0 }),
        }
    }

    fn in_flight(&self) -> f64 {
        self.requests.min(self.tenant.depth() as f64)
    }

    /// Its commands in flight, and the requests that are not their own commands.
    fn records(&self, scenario: &Scenario) -> f64 {
        let Tenant { arch, client, workers, .. } = self.tenant;
        let requests = self.in_flight();
        let each = if arch.has_drives() { client.stripe.commands(self.size) } else { 1 };
        let lanes = f64::from(workers.count) * f64::from(workers.lanes);
        let most = if arch.is_on_gpu() { lanes } else { f64::MAX };
        let is_cached = arch.has_page_cache() || scenario.line_cache(self.tenant.stream).is_some();
        (requests * each as f64).min(most) + if each > 1 || is_cached { requests } else { 0.0 }
    }
}

/// The caches and maps that the run fills, or finds full.
fn filled_parts(machine: &Machine, loads: &[Load]) -> Vec<Part> {
    let (scenario, mut parts) = (machine.scenario, Vec::new());
    let covered = |uses: &dyn Fn(&Tenant) -> bool| {
        loads.iter().filter(|load| uses(load.tenant)).map(|load| load.covered).sum::<f64>()
    };
    for cache in scenario.line_caches() {
        let (line, is_warm) = (cache.line as f64, cache.is_warm());
        let used = if is_warm {
            f64::MAX
        } else {
            covered(&|tenant| scenario.arch_owner(tenant.stream) == cache.owner) / line
        };
        let lines = cache.capacity.0 as f64 / line * machine.gpus.len() as f64;
        let in_tiers = cache.layer.tier.map_or(0.0, |tier| used.min(lines * (1.0 + tier.times)));
        let what = if is_warm { "the lines of warm caches" } else { "the lines of caches" };
        let bytes = used.min(lines) * CACHE_LINE_BYTES + in_tiers * TIER_LINE_BYTES;
        parts.push((bytes, cache.key, what));
    }
    let page_cache = |arch: &Plan| arch.outer_cache().filter(|_| !arch.maps_flash()).unwrap_or_default();
    if let Some(Load { tenant, .. }) = loads.iter().find(|load| page_cache(load.tenant.arch).0 > 0) {
        let room = page_cache(tenant.arch).0 as f64 * machine.initiators as f64;
        let pages = covered(&|tenant| page_cache(tenant.arch).0 > 0).min(room) / PAGE_BYTES as f64;
        let key =
            if tenant.arch.layers.firmware_cache.is_some() { "arch.in_drive.cache" } else { "arch.cache" };
        parts.push((
            pages * CACHED_PAGE_BYTES,
            scenario.key_for(tenant.stream, key),
            "the pages of the cache",
        ));
    }
    let units = |load: &Load| {
        let drive = load.tenant.client.drives.first().map(|&drive| machine.drives[drive].params);
        let bytes = load.written * load.tenant.client.stripe.copies as f64;
        drive.filter(|ssd| ssd.is_mapped()).map_or(0.0, |ssd| bytes / ssd.ftl.unit.0 as f64)
    };
    if let Some(most) = loads.iter().max_by(|a, b| units(a).total_cmp(&units(b))) {
        let key = match most.tenant.serves_application {
            true => most.key.clone(),
            false => format!("{}.requests", Scenario::stream_table(most.tenant.stream)),
        };
        let bytes = loads.iter().map(units).sum::<f64>() * WRITTEN_UNIT_BYTES;
        parts.push((bytes, key, "the drives' maps of what is written"));
    }
    parts
}
