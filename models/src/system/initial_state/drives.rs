//! The ranges that the workload writes on each drive, and how fast.

use std::collections::BTreeMap;

use super::{range, traffic};
use crate::base::Traffic;
use crate::hardware::ssd::{Separation, WrittenRange};
use crate::stack::Stripe;
use crate::system::machine::Machine;
use crate::system::scenario::Scenario;
use crate::system::tenants::{Tenant, apportion};
use crate::system::{remote, serving, sources};
use crate::workload::{DryRun, TraceError, Traces, traced_writes};

/// Where it cannot be told how far a timed run will get in a trace, this many requests stand for it.
const TIMED_TRACE_REQUESTS: u64 = 1 << 20;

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
pub(in crate::system) fn written_ranges(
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
    let mut add = |tenant: &Tenant, ranges: &[WrittenRange], drives: &[usize], stripe: Stripe| {
        let stream = tenant.stream;
        let writer = tenants.iter().position(|other| other.part() == tenant.part()).unwrap_or(0);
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
            for range in ranges
                .iter()
                .filter_map(|range| stripe.on_drive(&WrittenRange { handle, writer, ..*range }, place))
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
    let stores =
        scenario.workload.serving.as_ref().map(|own| serving::written(machine, tenants, own, traces));
    for (source, range) in stores.transpose()?.into_iter().flatten() {
        add(&tenants[source], &[range], &tenants[source].client.drives, tenants[source].client.stripe)?;
    }
    for (tenant, ranges) in tenants.iter().zip(writes_of_each(machine, tenants, traces)?) {
        add(tenant, &ranges, &tenant.client.drives, tenant.client.stripe)?;
        // Drives that cache a pool are written by its misses too.
        if tenant.arch.has_drive_cache() {
            let (drives, stripe) = remote::cache_drives(machine, tenant.arch, tenant.client.node);
            let within = |traffic: &Traffic| {
                let (start, length) = (traffic.start % stripe.capacity, traffic.end - traffic.start);
                WrittenRange { start, end: stripe.capacity.min(start + length), ..range(traffic, true) }
            };
            add(tenant, &traffic(tenant).iter().map(within).collect::<Vec<_>>(), &drives, stripe)?;
        }
    }
    Ok(written)
}
