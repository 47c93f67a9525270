//! What the workload has left in each cache: calculated from its traffic, or found by passing its requests through.

use super::{range, traffic};
use crate::base::{Op, Order, Traffic};
use crate::hardware::ssd::WrittenRange;
use crate::stack::cache::lines::LineCache;
use crate::stack::plan::CacheStart;
use crate::system::application::gpu_of;
use crate::system::assembly::Assembly;
use crate::system::line_caches::{LineCacheSpec, MOST_WARM_LINES};
use crate::system::machine::Machine;
use crate::system::sources;
use crate::system::tenants::Tenant;
use crate::workload::{TraceError, Traces};

/// Warming draws at most so many requests for each line of a GPU's cache.
const WARMING_REQUESTS: usize = 8;
/// A walk over more than so many times a cache evicts what warming has left before it comes to that.
const FAR_AROUND: u64 = 3;
/// Caches of up to so many lines in all are warmed in about the time that a run takes.
const QUICK_LINES: usize = 1 << 18;

/// A flush leaves nothing dirty, and CPU threads write through the GPU's cache.
fn keeps_dirt(tenant: &Tenant) -> bool {
    tenant.params.flush_every.is_none() && !(tenant.arch.is_on_cpu() && tenant.arch.host_tier().is_some())
}

/// What a tenant has left in a cache that writes back, if the run starts from long use.
fn traffic_kept(machine: &Machine, tenant: &Tenant) -> Vec<Traffic> {
    let params = tenant.params;
    // Only small sequential reads bring pages into the cache of a split route.
    let is_kept = tenant.arch.layers.split.is_none_or(|split| {
        params.is_sequential() && !params.may_write() && params.mean_size() <= split.read_ahead_up_to.0
    });
    let is_warm = machine.scenario.arch.cache_start == Some(CacheStart::Warm) && tenant.arch.has_page_cache();
    let kept = |traffic: Traffic| match keeps_dirt(tenant) && !is_warm {
        true => traffic,
        false => Traffic { write_share: 0.0, ..traffic },
    };
    traffic(tenant)
        .into_iter()
        .filter(|_| is_kept && (is_warm || machine.scenario.starts_from_long_use()))
        .map(kept)
        .flat_map(|traffic| match tenant.arch.layers.compression {
            Some(codec) => codec.stored_traffic(traffic, tenant.arch.alignment()).collect(),
            None => vec![traffic],
        })
        .collect()
}

/// The traffic of a cache that some tenants share, in their striped space.
pub(in crate::system) fn cached_traffic<'a>(
    machine: &Machine,
    users: impl Iterator<Item = &'a Tenant<'a>>,
) -> Vec<Traffic> {
    users.flat_map(|tenant| traffic_kept(machine, tenant)).collect()
}

/// The traffic of a cache on one drive, in that drive's addresses.
pub(in crate::system) fn cached_on_drive<'a>(
    machine: &Machine,
    tenants: impl Iterator<Item = &'a Tenant<'a>>,
    drive: usize,
) -> Vec<Traffic> {
    let mut all = Vec::new();
    for tenant in tenants {
        let Some(place) = tenant.client.drives.iter().position(|&own| own == drive) else { continue };
        for traffic in traffic_kept(machine, tenant) {
            let part = tenant.client.stripe.on_drive(&range(&traffic, true), place);
            all.extend(part.map(|WrittenRange { start, end, weight, write_size, .. }| Traffic {
                start,
                end,
                weight,
                request_bytes: write_size,
                ..traffic
            }));
        }
    }
    all
}

impl Assembly<'_> {
    /// Gives each GPU the caches that GPU threads have.
    pub fn add_line_caches(&mut self, tenants: &[Tenant], traces: &dyn Traces) -> Result<(), TraceError> {
        for spec in self.machine.scenario.line_caches() {
            self.world.line_caches.extend(line_caches(self.machine, &spec, tenants, traces)?);
        }
        Ok(())
    }

    /// Under a warm start, leaves in the page caches what traces and applications will touch. A pattern's is calculated.
    pub fn warm_page_caches(&mut self, tenants: &[Tenant], traces: &dyn Traces) -> Result<(), TraceError> {
        let scenario = self.machine.scenario;
        if scenario.arch.cache_start != Some(CacheStart::Warm) || self.page_caches.is_empty() {
            return Ok(());
        }
        let dry_runs = tenants.iter().zip(sources::dry_runs(self.machine, tenants, traces)?);
        for (tenant, mut requests) in
            dry_runs.filter(|(tenant, _)| tenant.region.is_none() && tenant.arch.has_page_cache())
        {
            let cache = self.page_caches[&(tenant.client.node, tenant.client.drives.clone())];
            while let Some(request) = requests()? {
                self.world.page_caches[cache].warm(request.offset, request.op.data_bytes(request.bytes));
            }
        }
        Ok(())
    }
}

/// One architecture's cache on each GPU, as the run finds it.
fn line_caches(
    machine: &Machine,
    spec: &LineCacheSpec,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Vec<LineCache>, TraceError> {
    let (scenario, layer) = (machine.scenario, spec.layer);
    let new = || LineCache::new(spec.capacity.0, spec.line, layer.eviction, layer.tier, &scenario.extension);
    let mut caches: Vec<_> = machine.gpus.iter().map(|_| new()).collect();
    if spec.is_warm() {
        warm(&mut caches, spec, machine, tenants, traces)?;
        return Ok(caches);
    }
    if !scenario.starts_from_long_use() || spec.start == Some(CacheStart::Cold) {
        return Ok(caches);
    }
    let users = || tenants.iter().filter(|tenant| scenario.arch_owner(tenant.stream) == spec.owner);
    let lines: usize = caches.iter().map(LineCache::reach).sum();
    // Calculation knows how streams mix, and that no two passes of a shuffle are alike, but no policy from another crate.
    let is_plain = |tenant: &Tenant| tenant.stream == spec.owner && order(tenant) != Order::Shuffled;
    let is_simulated = match layer.eviction.extension() {
        Some(_) => lines as u64 <= MOST_WARM_LINES,
        None => lines <= QUICK_LINES && users().all(is_plain),
    };
    if !(is_simulated && warm(&mut caches, spec, machine, tenants, traces)?) {
        for (gpu, cache) in caches.iter_mut().enumerate() {
            *cache = new();
            let traffic = cached_traffic(machine, users().filter(|tenant| gpu_of(tenant) == gpu));
            cache.start_after(&traffic, layer.eviction.replacement());
        }
    }
    Ok(caches)
}

fn order(tenant: &Tenant) -> Order {
    traffic(tenant).first().map_or(Order::Random, |traffic| traffic.order)
}

/// The bytes after which a walk is back at its start, if the run could find what a part of a pass has left in a cache.
fn pass_bytes(tenant: &Tenant, cache: &LineCache) -> Option<u64> {
    let span = tenant.region?.bytes();
    (order(tenant) != Order::Random && span <= FAR_AROUND * cache.reach() as u64 * cache.line_size)
        .then(|| tenant.params.pass_bytes(span))
}

/// Passes the workload's own requests through the GPUs' caches. Says whether each stream has turned its cache over.
fn warm(
    caches: &mut [LineCache],
    spec: &LineCacheSpec,
    machine: &Machine,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<bool, TraceError> {
    let dry_runs = tenants.iter().zip(sources::dry_runs(machine, tenants, traces)?);
    let (scenario, mut have_turned_over) = (machine.scenario, true);
    // The main stream goes last, so that it keeps its lines.
    for (tenant, mut requests) in
        dry_runs.rev().filter(|(tenant, _)| scenario.arch_owner(tenant.stream) == spec.owner)
    {
        let (cache, mut has_turned_over) = (&mut caches[gpu_of(tenant)], false);
        let keeps_dirt = !spec.is_warm() && keeps_dirt(tenant);
        let (pass, mut walked) = (pass_bytes(tenant, cache), 0);
        for _ in 0..tenant.region.map_or(usize::MAX, |_| WARMING_REQUESTS * cache.reach()) {
            let Some(request) = requests()? else { break };
            let codec = tenant.arch.layers.compression.filter(|_| request.op == Op::Read);
            let (offset, bytes) = codec.map_or((request.offset, request.bytes), |codec| {
                codec.stored(
                    request.offset,
                    request.bytes,
                    tenant.arch.alignment(),
                    tenant.client.stripe.capacity,
                )
            });
            has_turned_over = cache.warm(offset, bytes, keeps_dirt && request.op == Op::Write);
            walked += request.bytes;
            // The run starts where a pass does, so warming ends there.
            let ends_pass = pass.is_none_or(|pass| walked % pass < request.bytes);
            if has_turned_over && ends_pass && tenant.region.is_some() {
                break;
            }
        }
        have_turned_over &= has_turned_over;
    }
    Ok(have_turned_over)
}
