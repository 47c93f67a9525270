//! Probes the first rounds of an application of phases whole.
//!
//! Short steps meet each other in ways that no probe of one class shows: prefetched batches end together, reads wait for
//! the last step's programs, and ranks drift apart or fall into step. So the scale model runs those rounds under `burst`,
//! and the fluids' pace is corrected until they take as long over them, as a mix's probe corrects the solver.

use std::collections::BTreeMap;

use gpuiosim_sim_core::{Rate, Time};

use super::model::ScaleModel;
use super::probe;
use super::run::Run;
use crate::system::machine::Machine;
use crate::system::progress::application_bytes;
use crate::system::scenario::Scenario;
use crate::system::tenants::{self, Tenant};
use crate::system::{Observer, SimError};
use crate::workload::{MAIN_STREAM, NoTraces, WorkloadParams};

/// The probe has as many rounds as move so many bytes in the model. If that is fewer than the fewest, the steps are long ones.
const MOST_BYTES: f64 = 8e9;
const MOST_ROUNDS: u32 = 32;
const FEWEST_ROUNDS: u32 = 3;
/// The search for the pace ends within this share of the probe's time, or after so many tries.
const CLOSE_ENOUGH: f64 = 0.005;
const MOST_TRIES: usize = 8;
/// The most that it is corrected, either way. A job that its I/O hardly slows tells little of it.
const MOST_CORRECTION: f64 = 3.0;

/// How many times as fast as their own probes say the transfers of each part of the workload go.
pub(super) type Corrections = BTreeMap<String, f64>;

/// Whether the model can stand for the job, and for any further streams, which must run as long as it does.
fn is_probed(machine: &Machine, tenants: &[Tenant], model: &ScaleModel) -> bool {
    let (main, scale) = (&machine.scenario.workload, model.scale);
    let is_like = |tenant: &Tenant| {
        let goes_on =
            !tenant.params.has_an_end() && (scale.nodes == 1.0 || tenant.params.gpu_shares.is_none());
        (tenant.serves_application || goes_on) && (!tenant.arch.is_pooled() || scale.nodes == scale.pool)
    };
    let gathers = main.phase.values().any(|phase| phase.aggregates());
    main.phases.is_some() && tenants.iter().all(is_like) && !(gathers && scale.nodes > 1.0)
}

/// The rounds to probe, if each moves so many bytes in the model and that makes them short ones.
fn rounds(main: &WorkloadParams, each: f64) -> Option<u32> {
    let period = main.round().filter_map(|phase| phase.every).max().unwrap_or(1);
    let most = ((MOST_BYTES / each) as u32).min(MOST_ROUNDS);
    let rounds = if main.rounds <= most { main.rounds } else { most / period * period };
    (each > 0.0 && rounds >= FEWEST_ROUNDS.min(main.rounds)).then_some(rounds)
}

/// The job as the model has it. It ends with its slowest rank, so each has the fewest threads that any has.
fn in_model(tenants: &[Tenant], model: &ScaleModel, rounds: u32) -> Scenario {
    let mut scenario = model.scenario.clone();
    scenario.workload.first_rounds = Some(rounds);
    for own in tenants.chunk_by(|a, b| a.stream == b.stream).filter(|_| model.scale.nodes > 1.0) {
        let params = match own[0].stream {
            MAIN_STREAM => &mut scenario.workload,
            name => scenario.stream.get_mut(name).expect("a tenant has a stream"),
        };
        let ranks = (own.len() as f64 / model.scale.nodes).ceil() as u32;
        let fewest = own.iter().map(Tenant::cpu_threads).min().filter(|&threads| threads > 0);
        params.threads = fewest.map(|threads| threads * ranks).or(params.threads);
        let outstanding =
            if own[0].serves_application { params.outstanding } else { Some(params.outstanding()) };
        params.outstanding = outstanding.map(|all| (all / own.len() as u32).max(1) * ranks);
        params.rate = params.rate.map(|rate| Rate(rate.0 / model.scale.nodes));
    }
    scenario
}

/// Gives with them the events that it took to tell.
pub(super) fn corrections(
    machine: &Machine,
    tenants: &[Tenant],
    model: &ScaleModel,
    extent: u64,
    observer: &mut dyn Observer,
) -> Result<(Corrections, u64), SimError> {
    let (main, nodes) = (&machine.scenario.workload, model.scale.nodes);
    let own_bytes = || application_bytes(machine.scenario, tenants, 0.0).0 / f64::from(main.rounds) / nodes;
    let Some(most) = is_probed(machine, tenants, model).then(|| rounds(main, own_bytes())).flatten() else {
        return Ok(Default::default());
    };
    // The seconds of so many rounds as fluids, and the bytes that each further stream moves meanwhile in the model.
    let mut as_fluids = |rounds: u32, slowness: f64| {
        let mut scenario = machine.scenario.clone();
        scenario.workload.first_rounds = Some(rounds);
        let short = Machine::new(&scenario)?;
        let short_tenants = tenants::tenants(&short)?;
        let mut run =
            Run::new(machine, tenants, model, extent, [(MAIN_STREAM.to_owned(), slowness.recip())].into())?;
        run.go(short.job(&short_tenants, &NoTraces)?.as_deref_mut(), None, observer)?;
        let mut moved = BTreeMap::<_, f64>::new();
        for (place, tenant) in tenants.iter().enumerate().filter(|(_, tenant)| !tenant.serves_application) {
            *moved.entry(tenant.stream).or_default() += run.moved_in_lanes(place).0 / nodes;
        }
        Ok::<_, SimError>(((run.fluid.now() - Time::ZERO).as_secs(), moved))
    };
    let beside = as_fluids(most, 1.0)?.1.values().sum::<f64>() / f64::from(most);
    let Some(rounds) = rounds(main, own_bytes() + beside) else { return Ok(Default::default()) };
    let measured = match probe::measure_whole(&in_model(tenants, model, rounds), "job", probe::to_its_end) {
        // The model has fewer drives, which may not hold the job's data.
        Err(SimError::Invalid(_)) => return Ok(Default::default()),
        measured => measured?,
    };
    let slowness = root(|slowness| Ok(as_fluids(rounds, slowness)?.0 / measured.window.as_secs() - 1.0))?;
    let (seconds, moved) = as_fluids(rounds, slowness)?;
    let is_closed = |stream: &str| !machine.scenario.stream[stream].is_open_loop();
    let streams = (moved.into_iter().filter(|&(stream, bytes)| is_closed(stream) && bytes > 0.0))
        .map(|(stream, bytes)| (stream, measured.rates[stream] * seconds / bytes))
        .map(|(stream, ratio)| (stream.to_owned(), ratio.clamp(MOST_CORRECTION.recip(), MOST_CORRECTION)));
    Ok((streams.chain([(MAIN_STREAM.to_owned(), slowness.recip())]).collect(), measured.events))
}

/// The slowness at which a job's excess time is least, by the secant method or, where that overshoots, by halving.
fn root(mut excess: impl FnMut(f64) -> Result<f64, SimError>) -> Result<f64, SimError> {
    // The first slope is that of a job that does nothing but I/O.
    let (mut last, mut slope) = ((1.0, excess(1.0)?), 1.0);
    let (mut best, mut bracket) = (last, MOST_CORRECTION.recip()..MOST_CORRECTION);
    for _ in 0..MOST_TRIES {
        if last.1.abs() <= CLOSE_ENOUGH {
            break;
        }
        bracket = if last.1 < 0.0 { last.0..bracket.end } else { bracket.start..last.0 };
        let secant = Some(last.0 - last.1 / slope).filter(|own| bracket.contains(own) && *own != last.0);
        let slowness = secant.unwrap_or(bracket.start.midpoint(bracket.end));
        let next = (slowness, excess(slowness)?);
        (slope, last) = ((next.1 - last.1) / (next.0 - last.0), next);
        best = if next.1.abs() < best.1.abs() - CLOSE_ENOUGH / 2.0 { next } else { best };
    }
    Ok(best.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pace_is_found_where_compute_hides_the_first_changes_and_kept_where_it_hides_all() {
        let hidden_at_first = root(|slowness| Ok((0.9 * slowness).max(1.0) / 1.08 - 1.0)).unwrap();
        assert!((hidden_at_first - 1.2).abs() < 0.01, "{hidden_at_first}");
        assert_eq!(root(|_| Ok(-0.03)), Ok(1.0));
    }
}
