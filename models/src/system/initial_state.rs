//! Tells each drive and cache how it is used, so that it can start as long use would leave it.

use std::collections::BTreeMap;

use super::application::gpu_of;
use super::assembly::Assembly;
use super::line_caches::{LineCacheSpec, MOST_WARM_LINES};
use super::machine::Machine;
use super::scenario::Scenario;
use super::tenants::{Tenant, apportion};
use super::{remote, serving, sources};
use crate::base::{Op, Order, Traffic};
use crate::hardware::ssd::{Separation, WrittenRange};
use crate::stack::Stripe;
use crate::stack::cache::lines::LineCache;
use crate::stack::plan::CacheStart;
use crate::workload::{DryRun, TraceError, Traces, synthetic_traffic, traced_writes};

/// Where it cannot be told how far a timed run will get in a trace, this many requests stand for it.
const TIMED_TRACE_REQUESTS: u64 = 1 << 20;
/// Warming draws at most so many requests for each line of a GPU's cache.
const WARMING_REQUESTS: usize = 8;
/// Caches of up to so many lines in all are warmed in about the time that a run takes.
const QUICK_LINES: usize = 1 << 18;

fn traffic(tenant: &Tenant) -> Vec<Traffic> {
    tenant.region.map_or(Vec::new(), |region| synthetic_traffic(tenant.params, tenant.expected_rate, region))
}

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
pub(super) fn cached_traffic<'a>(
    machine: &Machine,
    users: impl Iterator<Item = &'a Tenant<'a>>,
) -> Vec<Traffic> {
    users.flat_map(|tenant| traffic_kept(machine, tenant)).collect()
}

/// The traffic of a cache on one drive, in that drive's addresses.
pub(super) fn cached_on_drive<'a>(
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

fn range(traffic: &Traffic, is_paced: bool) -> WrittenRange {
    let Traffic { start, end, weight, request_bytes, order, .. } = *traffic;
    WrittenRange {
        start,
        end,
        weight,
        write_size: request_bytes,
        sequential: order == Order::Cyclic,
        is_paced,
        trimmed: 0.0,
        handle: 0,
    }
}

/// Ends a trace about where the run will, so that a short run of a long one does not read it all.
fn within_reach(mut requests: DryRun, scenario: &Scenario, tenant: &Tenant) -> DryRun {
    let main = &scenario.workload;
    let end = main.duration.map(|duration| duration + main.warmup.unwrap_or(duration));
    let end = end.filter(|_| tenant.params.is_open_loop());
    let most = if main.is_timed() && end.is_none() { TIMED_TRACE_REQUESTS } else { u64::MAX };
    let mut left = tenant.params.requests.map_or(most, |all| apportion(all, &tenant.shares, tenant.place));
    Box::new(move || {
        let Some(rest) = left.checked_sub(1) else { return Ok(None) };
        left = rest;
        Ok(requests()?.filter(|request| end.is_none_or(|end| request.time <= end)))
    })
}

/// The ranges that each tenant writes in its striped space, weighed in bytes a second.
fn writes_of_each(
    machine: &Machine,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Vec<Vec<WrittenRange>>, TraceError> {
    // For each part that a pilot has weighed: the bandwidth that it found, and that by which the ranges are weighed.
    let (mut all, mut bandwidths) = (Vec::new(), BTreeMap::<_, (f64, f64)>::new());
    for (tenant, requests) in tenants.iter().zip(sources::dry_runs(machine, tenants, traces)?) {
        let is_paced = tenant.params.is_open_loop() || tenant.serves_application;
        if tenant.region.is_some() {
            let writes = traffic(tenant).into_iter().map(|traffic| WrittenRange {
                trimmed: tenant.params.trim_fraction,
                ..range(&traffic.writes(), is_paced)
            });
            all.push(writes.filter(|range| range.weight > 0.0).collect());
            continue;
        }
        let requests = within_reach(requests, machine.scenario, tenant);
        let (ranges, taken) = traced_writes(requests, tenant.client.stripe.capacity, is_paced)?;
        all.push(ranges);
        if let Some(found) = tenant.expected_bandwidth {
            let sums = bandwidths.entry(tenant.part()).or_default();
            *sums = (sums.0 + found, sums.1 + taken);
        }
    }
    for (tenant, ranges) in tenants.iter().zip(&mut all) {
        if let Some((found, taken)) = bandwidths.get(tenant.part()) {
            ranges.iter_mut().for_each(|range| range.weight *= found / taken);
        }
    }
    Ok(all)
}

/// The ranges written on each drive, if any starts in steady state or keeps streams apart. A trace or an application is gone through once for them.
pub(super) fn written_ranges(
    machine: &Machine,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Vec<Vec<WrittenRange>>, TraceError> {
    let (scenario, mut written) = (machine.scenario, vec![Vec::<WrittenRange>::new(); machine.drives.len()]);
    let writes = |tenant: &Tenant| {
        tenant.may_write(scenario) || !tenant.serves_application && tenant.arch.has_drive_cache()
    };
    if !(machine.drives.iter().any(|drive| drive.params.goes_by_writes()) && tenants.iter().any(writes)) {
        return Ok(written);
    }
    let mut add = |stream: &str, ranges: &[WrittenRange], drives: &[usize], stripe: Stripe| {
        let number = scenario.streams().position(|(name, _)| name == stream).unwrap_or(0);
        for (place, &drive) in drives.iter().enumerate() {
            let ftl = &machine.drives[drive].params.ftl;
            if ftl.separation == Some(Separation::Zones) && ranges.iter().any(|range| !range.sequential) {
                let problem = format!(
                    "`{}` writes out of order, which a zoned drive refuses",
                    Scenario::stream_table(stream)
                );
                return Err(TraceError::new(problem)
                    .help("have it write in order, or set `ssd.ftl.separation` to `fdp`"));
            }
            let handle = ftl.separation.map_or(0, |_| (number % usize::from(ftl.host_streams())) as u8);
            for range in
                ranges.iter().filter_map(|range| stripe.on_drive(&WrittenRange { handle, ..*range }, place))
            {
                let is_like =
                    |known: &&mut WrittenRange| WrittenRange { weight: range.weight, ..**known } == range;
                match written[drive].iter_mut().find(is_like) {
                    Some(known) => known.weight += range.weight,
                    None => written[drive].push(range),
                }
            }
        }
        Ok(())
    };
    for (source, range) in
        scenario.workload.serving.iter().flat_map(|own| serving::written(machine, tenants, own))
    {
        add(tenants[source].stream, &[range], &tenants[source].client.drives, tenants[source].client.stripe)?;
    }
    for (tenant, ranges) in tenants.iter().zip(writes_of_each(machine, tenants, traces)?) {
        add(tenant.stream, &ranges, &tenant.client.drives, tenant.client.stripe)?;
        // Drives that cache a pool are written by its misses too.
        if tenant.arch.has_drive_cache() {
            let (drives, stripe) = remote::cache_drives(machine, tenant.arch, tenant.client.node);
            let within = |traffic: &Traffic| {
                let (start, length) = (traffic.start % stripe.capacity, traffic.end - traffic.start);
                WrittenRange { start, end: stripe.capacity.min(start + length), ..range(traffic, true) }
            };
            add(tenant.stream, &traffic(tenant).iter().map(within).collect::<Vec<_>>(), &drives, stripe)?;
        }
    }
    Ok(written)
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
    // Calculation knows how streams mix, but no policy from another crate.
    let is_simulated = match layer.eviction.extension() {
        Some(_) => lines as u64 <= MOST_WARM_LINES,
        None => lines <= QUICK_LINES && users().all(|tenant| tenant.stream == spec.owner),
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
            if has_turned_over && tenant.region.is_some() {
                break;
            }
        }
        have_turned_over &= has_turned_over;
    }
    Ok(have_turned_over)
}
