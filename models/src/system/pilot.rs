//! Learns the rates of closed loops that share a cache, or write to the same drives, by short runs.
//!
//! What long use leaves depends on the streams' rates, and those on what it has left: a stream that hits goes faster,
//! and so keeps more of its lines. Each pilot starts from the rates that the last one found.

use gpuiosim_sim_core::Time;

use super::SimError;
use super::machine::Machine;
use super::run::{System, always};
use super::tenants::Tenant;
use crate::workload::{Amount, Traces};

const MOST_PILOTS: usize = 8;
/// Rates that move by less than this share have settled.
const SETTLED: f64 = 0.1;
/// Each half of a pilot lasts for so many requests, and for three times the depth; or for so many events.
const REQUESTS: u64 = 4_000;
const EVENTS: u64 = 2_000_000;
/// The bytes a second of an application or a trace that no pilot has seen move any.
const UNSEEN: f64 = 1.0;

/// Whether two of the workload's parts leave such state, and one has a rate that only a run can tell.
fn compete(tenants: &[Tenant], leaves_state: impl Fn(&Tenant) -> bool) -> bool {
    let rivals: Vec<_> = tenants.iter().filter(|tenant| leaves_state(tenant)).collect();
    rivals.iter().any(|rival| rival.part() != rivals[0].part())
        && rivals.iter().any(|rival| !rival.params.is_open_loop())
}

pub(super) fn weigh(machine: &Machine, tenants: &mut [Tenant], traces: &dyn Traces) -> Result<(), SimError> {
    let scenario = machine.scenario;
    let leaves_state = |tenant: &Tenant| {
        let has_lines = scenario.line_cache(tenant.stream).is_some();
        has_lines || tenant.arch.outer_cache().is_some() || tenant.params.may_write()
    };
    let wears = |tenant: &Tenant| {
        let starts_steady = |&drive: &usize| machine.drives[drive].params.starts_steady();
        tenant.may_write(scenario) && tenant.client.drives.iter().any(starts_steady)
    };
    if !(scenario.starts_from_long_use() && compete(tenants, leaves_state) || compete(tenants, wears)) {
        return Ok(());
    }
    // A KV cache's stores come long after a pilot's end, so their rate is calculated.
    let is_closed = |tenant: &Tenant| {
        !(tenant.params.is_open_loop() || tenant.serves_application && scenario.workload.serving.is_some())
    };
    let patterns = tenants.iter().filter(|tenant| is_closed(tenant) && tenant.region.is_some());
    let requests = REQUESTS.max(3 * patterns.map(Tenant::depth).sum::<u64>());
    for tenant in tenants.iter_mut().filter(|tenant| is_closed(tenant) && tenant.region.is_none()) {
        tenant.expected_bandwidth = Some(UNSEEN);
    }
    for _ in 0..MOST_PILOTS {
        let throughputs = System::new(machine, tenants, traces)?.pilot(requests)?;
        let mut has_settled = true;
        for (tenant, throughput) in
            tenants.iter_mut().zip(throughputs).filter(|(tenant, _)| is_closed(tenant))
        {
            let (expected, found) = match &mut tenant.expected_bandwidth {
                Some(bandwidth) => (bandwidth, throughput.bandwidth),
                None => (&mut tenant.expected_rate, throughput.rate),
            };
            if found > 0.0 {
                has_settled &= (std::mem::replace(expected, found) / found - 1.0).abs() < SETTLED;
            }
        }
        if has_settled {
            break;
        }
    }
    Ok(())
}

/// What a pilot of two spells found of a source.
struct Throughput {
    /// Requests a second in the second spell.
    rate: f64,
    /// Bytes a second in both, since an application may pause for all of one.
    bandwidth: f64,
}

impl System<'_> {
    /// Each spell has so many requests.
    fn pilot(mut self, requests: u64) -> Result<Vec<Throughput>, SimError> {
        self.restart_batches();
        self.start();
        let mut spell = |number: u64| {
            while self.world.demand.completed < number * requests
                && self.world.io.agenda.processed() < number * EVENTS
                && self.world.demand.outcome.is_none()
            {
                self.take_events(&mut always)?;
            }
            let completed = self.world.demand.sources.iter().map(|source| source.history.completed());
            Ok::<_, SimError>((self.world.now(), completed.collect::<Vec<_>>()))
        };
        let ((start, before), (end, after)) = (spell(1)?, spell(2)?);
        let throughput = |(after, before): (&Amount, Amount)| Throughput {
            rate: (after.requests - before.requests) / (end - start).as_secs(),
            bandwidth: after.bytes / (end - Time::ZERO).as_secs(),
        };
        Ok(after.iter().zip(before).map(throughput).collect())
    }
}
