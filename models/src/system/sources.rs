//! Gives each tenant its supply of requests, and tells each drive how it will be written.

use gpuiosim_sim_core::{Duration, RandomStream, Time, random_stream};

use super::application;
use super::machine::Machine;
use super::tenants::{Tenant, apportion};
use crate::ssd::WrittenRange;
use crate::workload::{
    Generator, Limit, Region, Rehearsal, Settling, Source, Supply, TraceShare, WarmUp, Workload, rehearse,
    synthetic_writes, traced_writes,
};
use crate::{Scenario, TraceError, Traces};

/// An automatic warm-up lasts for so many times a closed loop's depth, or so many requests of an open one.
const WARM_UP_DEPTHS: u64 = 3;
const WARM_UP_ARRIVALS: u64 = 100;

fn trace_share(seed: u64, tenant: &Tenant, traces: &dyn Traces) -> Result<TraceShare, TraceError> {
    Ok(TraceShare::new(
        traces.open(tenant.stream)?,
        &tenant.params.replay,
        (tenant.shares.clone(), tenant.place),
        tenant.client.stripe.capacity,
        random_stream(seed, &format!("stream.{}.addresses", tenant.stream)),
    ))
}

/// Tenants that read or write in order each start in a part of their own.
fn generator(tenant: &Tenant, region: Region, random: RandomStream) -> Generator {
    Generator::new(tenant.params, region, region.part(tenant.place, tenant.shares.len()), random)
}

/// Each tenant's requests, for whatever must know them before the run. Synthetic ones are drawn afresh, and have no end.
pub(super) fn rehearsals(
    scenario: &Scenario,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Vec<Rehearsal>, TraceError> {
    let mut all: Vec<Rehearsal> = Vec::new();
    let (mut ways, mut by_rank) = (0, Vec::new());
    for (index, tenant) in tenants.iter().enumerate() {
        all.push(if tenant.takes_errands {
            if tenant.place == 0 {
                by_rank =
                    rehearse(application::instance(scenario, tenants, traces)?, tenant.shares.len(), ways);
                ways += 1;
            }
            let mut records = std::mem::take(&mut by_rank[tenant.place]).into_iter();
            Box::new(move || Ok(records.next()))
        } else if let Some(region) = tenant.region {
            let mut generator =
                generator(tenant, region, random_stream(scenario.seed, &format!("rehearsal.{index}")));
            Box::new(move || Ok(Some(generator.next())))
        } else {
            let mut share = trace_share(scenario.seed, tenant, traces)?;
            Box::new(move || share.next())
        });
    }
    Ok(all)
}

fn source(scenario: &Scenario, tenant: &Tenant, traces: &dyn Traces) -> Result<Source, TraceError> {
    let (params, is_main) = (tenant.params, tenant.stream == Scenario::MAIN);
    let random =
        |what| random_stream(scenario.seed, &format!("stream.{}.{}.{what}", tenant.stream, tenant.place));
    let supply = match tenant.region {
        Some(region) => Supply::synthetic(
            params,
            tenant.share(),
            generator(tenant, region, random("requests")),
            random("arrivals"),
        ),
        None if tenant.takes_errands => Supply::Errands,
        None => Supply::Trace(trace_share(scenario.seed, tenant, traces)?),
    };
    let own_time = params
        .duration
        .filter(|_| !is_main)
        .map(|duration| Time::ZERO + duration + params.warmup.unwrap_or_default());
    let requests =
        params.requests.map_or(u64::MAX, |requests| apportion(requests, &tenant.shares, tenant.place));
    // The tenants of an open loop start one after another, at the stream's own rate.
    let first_arrival =
        params.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(tenant.place as f64 / rate.0));
    let mut source = Source::new(
        supply,
        Limit { requests, time: own_time.unwrap_or(Time::NEVER) },
        tenant.outstanding,
        first_arrival,
    )?;
    source.starts += tenant.arch.startup;
    source.is_awaited = !scenario.workload.is_timed()
        && !scenario.workload.is_application()
        && params.has_an_end()
        && !source.is_finished();
    Ok(source)
}

pub(super) fn workload(
    scenario: &Scenario,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Workload, TraceError> {
    let sources =
        tenants.iter().map(|tenant| source(scenario, tenant, traces)).collect::<Result<Vec<_>, _>>()?;
    let main = &scenario.workload;
    let unfinished =
        sources.iter().filter(|source| source.is_awaited).count() + usize::from(main.is_application());
    let warm_up = |tenant: &Tenant| {
        if tenant.params.is_open_loop() { WARM_UP_ARRIVALS } else { WARM_UP_DEPTHS * tenant.depth() }
    };
    // A closed loop starts as one wave, and a window that opened inside it would measure that.
    // The warm-up cannot insist on requests that may never come. The `duration` of `main` is the window, and no end.
    let lasts = |tenant: &&Tenant| match tenant.stream {
        Scenario::MAIN => tenant.params.trace.is_none(),
        _ => !tenant.params.has_an_end(),
    };
    let needed: u64 =
        tenants.iter().filter(lasts).filter(|tenant| !tenant.params.is_open_loop()).map(warm_up).sum();
    let warm_up = tenants.iter().map(warm_up).sum();
    let settling = main.precision.map(|precision| {
        let depth = tenants.iter().filter(|tenant| !tenant.params.is_open_loop()).map(Tenant::depth).sum();
        Settling::new(
            precision,
            (Time::ZERO + main.warmup.unwrap_or_default(), warm_up),
            depth,
            sources.len(),
        )
    });
    Ok(Workload {
        sources,
        unfinished,
        warm_up: (main.duration.is_some() && main.warmup.is_none())
            .then_some(WarmUp { left: warm_up, optional: warm_up - needed }),
        settling,
        outcome: (!main.is_timed() && unfinished == 0).then_some(Ok(())),
        ..Workload::default()
    })
}

/// The ranges written on each drive that starts in steady state. A trace or an application is gone through once for them.
pub(super) fn written_ranges(
    machine: &Machine,
    tenants: &[Tenant],
    traces: &dyn Traces,
) -> Result<Vec<Vec<WrittenRange>>, TraceError> {
    let mut written = vec![Vec::<WrittenRange>::new(); machine.drives.len()];
    let is_steady = |&drive: &usize| machine.drives[drive].params.starts_steady();
    if !(0..written.len()).any(|drive| is_steady(&drive)) {
        return Ok(written);
    }
    for (tenant, requests) in tenants.iter().zip(rehearsals(machine.scenario, tenants, traces)?) {
        let stripe = tenant.client.stripe;
        let ranges = match tenant.region {
            Some(region) => synthetic_writes(tenant.params, tenant.share(), region),
            None => traced_writes(requests, stripe.capacity)?,
        };
        for (place, &drive) in tenant.client.drives.iter().enumerate() {
            for range in ranges.iter().filter_map(|range| stripe.on_drive(range, place)) {
                match written[drive]
                    .iter_mut()
                    .find(|known| WrittenRange { weight: range.weight, ..**known } == range)
                {
                    Some(known) => known.weight += range.weight,
                    None => written[drive].push(range),
                }
            }
        }
    }
    Ok(written)
}
