//! Gathers what a finished run of events measured, and says how far it can be trusted.

use gpuiosim_sim_core::{Duration, Readings};

use super::findings::Findings;
use super::report::Report;
use super::run::System;
use super::standing::Standing;
use super::tenants::Tenant;
use crate::workload::{Amount, History, StreamStats, Tally};

impl System<'_> {
    /// Also gives what the meters showed over the window.
    pub fn report(mut self) -> (Report, Readings) {
        if !self.world.demand.is_measuring {
            self.open_window();
        }
        let (machine, now, at_end) = (self.machine, self.world.now(), self.read_meters());
        let is_filling =
            self.unsettled_reservoir(&at_end, &self.window.readings).is_some_and(|change| change.held > 0.0);
        let passing_state = self.passing_state(&at_end);
        let (window, readings) = (now - self.window.opened, at_end.clone().since(&self.window.readings));
        let busiest = readings
            .utilisations(window)
            .iter()
            .find(|used| !used.meter.is_slots)
            .map_or(0.0, |used| used.share);
        let standings = self.final_standings(busiest, is_filling);
        let carried = self.carried_by_each_source(&standings);
        let job = self.job.as_ref().map(|job| job.stats(&mut self.world));
        let presses = |(tenants, standing): &(&[Tenant], &Standing)| {
            !tenants[0].params.is_open_loop() || standing.is_overloaded
        };
        let findings = Findings {
            machine,
            tenants: self.tenants,
            window,
            stream_windows: (0..standings.len())
                .map(|stream| self.end_of(stream).unwrap_or(now).since(self.window.opened))
                .collect(),
            readings,
            stats: &|window, places| self.stats(window, &carried, places),
            stages: self.world.demand.stages.totals().map(|time| time as f64),
            workers: self.all_initiators().iter().map(|initiator| initiator.setup()).collect(),
            pressing: self.streams().zip(&standings).find(presses).map(|(tenants, _)| &tenants[0]),
            was_full: self.world.demand.sources[0].most_in_flight >= self.tenants[0].depth(),
            streams_use_nvlink: self.streams_use_nvlink,
        };
        let mut report = findings.report(job);
        let readings = findings.readings;
        let is_short = machine.scenario.workload.duration.is_some()
            && standings.iter().any(|one| !one.is_negligible && one.is_short());
        if report.bottleneck.resource == "workload.rate"
            && (is_filling && passing_state.is_some() || is_short)
        {
            report.bottleneck.reason =
                "The window is too short to tell whether the machine would keep up with the offered load."
                    .to_owned();
        }
        let is_passing = passing_state.is_some() || self.writes_stay_in_cache(&readings);
        report.notes = self.notes(&standings, report.total.write.bytes, &readings);
        report.notes.extend(passing_state.into_iter().chain(self.job.iter().flat_map(|job| job.notes())));
        let history = History::merged(self.world.demand.sources.iter().map(|source| &source.history), now);
        let all = &report.total.all;
        let each_second = Amount { requests: all.iops, bytes: all.bandwidth_gb_s * 1e9 };
        report.timeline = history.timeline(now, self.job.is_none().then_some(each_second));
        self.add_activity(&mut report.timeline, &at_end);
        report.events = self.events();
        self.mark(&mut report, &standings, is_passing);
        (report, readings)
    }

    /// Each source's reads, writes and other requests, from which its rates are taken.
    fn carried_by_each_source(&self, standings: &[Standing]) -> Vec<[Amount; 3]> {
        let mut each: Vec<_> =
            self.world.demand.sources.iter().map(|source| source.tally.amounts()).collect();
        for (stream, carried) in self.carried(standings).into_iter().enumerate() {
            let (Some(carried), Standing { requests, bytes, .. }) = (carried, &standings[stream]) else {
                continue;
            };
            for place in self.places_of(stream) {
                let (tenant, reads) = (&self.tenants[place], self.tenants[place].params.read_share());
                each[place] = match *requests > 0.0 {
                    true => each[place].map(|own| Amount {
                        requests: own.requests / requests * carried.requests,
                        bytes: own.bytes / bytes.max(1.0) * carried.bytes,
                    }),
                    false => [reads, 1.0 - reads, 0.0].map(|share| carried.times(share * tenant.share())),
                };
            }
        }
        each
    }

    fn stats(&self, window: Duration, carried: &[[Amount; 3]], places: &[usize]) -> StreamStats {
        let (mut tally, mut sum) = (Tally::default(), [Amount::default(); 3]);
        for &place in places {
            tally.merge(&self.world.demand.sources[place].tally);
            sum = std::array::from_fn(|kind| sum[kind] + carried[place][kind]);
        }
        tally.stats(window, sum)
    }
}
