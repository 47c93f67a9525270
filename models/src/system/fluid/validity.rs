//! Refuses what lies outside the range in which fluids stand for requests.

use std::collections::BTreeSet;

use gpuiosim_sim_core::Bytes;

use crate::base::Invalid;
use crate::stack::plan::{CacheStart, Plan};
use crate::system::machine::Machine;
use crate::system::scenario::Scenario;
use crate::system::serving;
use crate::system::tenants::Tenant;

/// The smallest request of a bulk transfer.
pub(in crate::system) const BULK_BYTES: u64 = 128 << 10;
/// A counted run may have up to this share of hits, which it is taken not to have.
const FEW_HITS: f64 = 0.02;

pub(super) fn outside(what: String) -> Invalid {
    Invalid::new("fidelity", format!("is `flow`, but {what}"), "use `burst`")
}

pub(super) fn too_small(who: &str, size: Bytes) -> Invalid {
    let mut invalid = outside(format!(
        "{who} makes requests of {size}, and fluids stand only for those of {} and up",
        Bytes(BULK_BYTES)
    ));
    invalid.help += ", or make them larger";
    invalid
}

/// Whether a run from its launch meets a cache whose state fluids do not have.
fn unknown_cache(scenario: &Scenario, tenant: &Tenant) -> bool {
    let (arch, params) = (tenant.arch, tenant.params);
    let Some(capacity) =
        scenario.line_cache(tenant.stream).map(|cache| cache.capacity).or(arch.outer_cache())
    else {
        return false;
    };
    if arch.has_page_cache() && arch.has_drive_cache() {
        return true;
    }
    let (is_page_cache, is_warm) = (
        arch.has_page_cache() && arch.layers.split.is_none(),
        scenario.arch.cache_start == Some(CacheStart::Warm),
    );
    let Some(region) = tenant.region else {
        return !is_page_cache || is_warm && scenario.workload.serving.is_none();
    };
    if scenario.starts_from_long_use() || is_warm && is_page_cache && !params.may_write() {
        return false;
    }
    let moved = params.requests.map_or(f64::MAX, |requests| requests as f64 * params.mean_data_bytes());
    let span = region.bytes() as f64;
    let hits = match params.is_spread_evenly() {
        true if params.is_sequential() && (moved <= span || span > capacity.0 as f64) => 0.0,
        true => moved.min(capacity.0 as f64) / span,
        false => 1.0,
    };
    hits > FEW_HITS || params.may_write() && !is_page_cache
}

/// Whether GC depends on how an application's data lies among a stream's, which no probe of one moment shows.
fn mixes_lifetimes(machine: &Machine, tenants: &[Tenant]) -> bool {
    let written_by = |is_application: bool| -> BTreeSet<_> {
        let is_writer = |tenant: &&Tenant| {
            tenant.serves_application == is_application && tenant.may_write(machine.scenario)
        };
        tenants.iter().filter(is_writer).flat_map(|tenant| tenant.client.drives.iter().copied()).collect()
    };
    let by_streams = written_by(false);
    !by_streams.is_empty()
        && by_streams
            .intersection(&written_by(true))
            .any(|&drive| machine.drives[drive].params.starts_steady())
}

/// Probes load the GPUs evenly, so unequal shares are known only for closed loops in nodes that do not meet.
fn uneven_load(machine: &Machine, tenant: &Tenant) -> Option<&'static str> {
    let shares = tenant.params.gpu_shares.as_ref()?;
    if shares.windows(2).all(|pair| pair[0] == pair[1]) {
        None
    } else if machine.gpus.len() > machine.initiators {
        Some("`gpu_shares` is unequal, and a node has several GPUs")
    } else if tenant.params.is_open_loop() {
        Some("`gpu_shares` divides a rate unequally")
    } else {
        (tenant.arch.is_pooled() && machine.scenario.target.count > 1)
            .then_some("nodes load the pool unequally, so one's full port may pause the others' traffic")
    }
}

pub(in crate::system) fn check(machine: &Machine, tenants: &[Tenant]) -> Result<(), Invalid> {
    let scenario = machine.scenario;
    let gpus = if scenario.any_arch(Plan::uses_gpu) { machine.gpus.len() } else { 0 };
    if [gpus, machine.pooled_drives().start].iter().any(|count| !count.is_multiple_of(machine.initiators)) {
        return Err(outside("the nodes differ in their numbers of GPUs or drives".to_owned()));
    }
    if machine.drives.iter().any(|drive| drive.params.warms_up()) {
        let mut invalid = outside("a drive's rate changes as it warms or cools".to_owned());
        invalid.help +=
            ", or set `ssd.thermal.start` to `warning`, where `warning_rate` must be able to hold it";
        return Err(invalid);
    }
    if scenario.net.controls_congestion() && scenario.any_arch(Plan::uses_network) {
        return Err(outside("congestion control sets the rates from what it has met before".to_owned()));
    }
    if mixes_lifetimes(machine, tenants) {
        return Err(outside(
            "GC depends on how the application's writes lie among those of a stream".to_owned(),
        ));
    }
    if let Some(what) = tenants.iter().find_map(|tenant| uneven_load(machine, tenant)) {
        return Err(outside(what.to_owned()));
    }
    if let Some(training) = &scenario.workload.training {
        let reads = training
            .dataset
            .map(|data| ("a worker", data.largest_request(scenario.arch.loading.request_size)));
        let saves = training.checkpoint.as_ref().map(|own| {
            (
                "a checkpoint",
                own.request_bytes(scenario.arch_of(own.stream()).loading.request_size, training.ranks()),
            )
        });
        if let Some((who, size)) = reads.into_iter().chain(saves).find(|&(_, size)| size < BULK_BYTES) {
            return Err(too_small(who, Bytes(size)));
        }
    } else if let Some(size) = scenario
        .workload
        .serving
        .as_ref()
        .and_then(|own| serving::request_bytes(scenario, &tenants[0], own))
        .filter(|&size| size < BULK_BYTES)
    {
        let mut invalid = too_small("the KV cache", Bytes(size));
        invalid.help +=
            " by `workload.serving.cache.file_tokens`, and `arch.request_size` or `workload.block_size`";
        return Err(invalid);
    } else if scenario.collective.size.is_some() {
        return Err(outside("an all-reduce runs that no step of training waits for".to_owned()));
    }
    for own in tenants.chunk_by(|a, b| a.stream == b.stream) {
        let (tenant, params, table) =
            (&own[0], own[0].params, format!("`{}`", Scenario::stream_table(own[0].stream)));
        let smallest = params.sizes().map(|(size, _)| size).min().filter(|_| tenant.region.is_some());
        if params.trace.is_some() {
            return Err(outside(format!("{table} replays a trace, whose requests each have their own time")));
        } else if let Some(size) = smallest.filter(|&size| size < BULK_BYTES) {
            return Err(too_small(&table, Bytes(size)));
        } else if tenant.region.is_some() && params.may_write() && params.trim_fraction > 0.0 {
            return Err(outside(format!("{table} trims, which moves no bytes")));
        } else if tenant.serves_application && tenant.arch.reduces() && scenario.workload.reduction.is_some()
        {
            return Err(outside("the application's reads are reduced on their way".to_owned()));
        } else if unknown_cache(scenario, tenant) {
            return Err(outside(format!("{table} depends on which lines or pages a cache holds as it goes")));
        }
    }
    Ok(())
}
