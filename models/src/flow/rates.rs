//! Sets the rate of every busy lane, and of the reservoirs that they fill.
//!
//! A write into a reservoir with room goes at the rate of a probe whose reservoir cannot fill. The reservoir keeps what
//! that is over the sustained rate, so both are solved for.

use rustc_hash::FxHashMap;

use super::Prober;
use super::engine::Fluid;
use super::lane::OpenLane;
use super::reservoir::{Drain, ReservoirId};
use super::sharing::{Active, Pace};

/// A rate that is less than this over the sustained one is that one, as far as probes can tell.
const NO_FASTER: f64 = 1.03;

impl<P: Prober, E: Copy> Fluid<P, E> {
    pub(super) fn solve(&mut self) -> Result<(), P::Error> {
        if !self.reservoirs.is_empty() {
            self.note_writers();
        }
        let mut sustained = FxHashMap::default();
        if self
            .busy
            .iter()
            .any(|&lane| self.taker(lane).is_some_and(|index| self.reservoirs[index].passes_on()))
        {
            self.solve_past(1)?;
            sustained.extend(self.busy.iter().copied().zip(self.paces.iter().copied()));
        }
        self.solve_past(0)?;
        self.each_second.clear();
        for place in 0..self.busy.len() {
            let lane = self.busy[place];
            let passes_on = self.taker(lane).is_some_and(|index| self.reservoirs[index].passes_on());
            // Others meet what a reservoir passes on, as reads meet a buffer's programs.
            let beside = sustained.get(&lane).filter(|_| self.taker(lane).is_none());
            let pace =
                *beside.filter(|beside| beside.rate < self.paces[place].rate).unwrap_or(&self.paces[place]);
            self.set_rate(lane, pace, passes_on.then(|| sustained[&lane]));
        }
        Ok(())
    }

    /// The reservoir that takes a lane's writes.
    fn taker(&self, lane: usize) -> Option<usize> {
        self.lanes[lane].with_room(&self.reservoirs).next().map(|stage| stage.0)
    }

    /// `passed` is what its taker passes on.
    fn set_rate(&mut self, lane: usize, pace: Pace, passed: Option<Pace>) {
        let (taker, open) = (self.taker(lane), &mut self.lanes[lane]);
        open.rate = passed.filter(|passed| pace.rate < passed.rate * NO_FASTER).unwrap_or(pace).rate;
        if let Some(buffer) = open.first_reservoir().filter(|_| open.is_draining) {
            self.reservoirs[buffer].gain -= open.rate;
            return;
        }
        let kept = taker.map_or(0.0, |_| open.rate - passed.map_or(0.0, |passed| passed.rate));
        let mut is_behind_taker = false;
        for &(ReservoirId(index), _) in &open.lane.reservoirs {
            let reservoir = &mut self.reservoirs[index];
            if Some(index) == taker {
                reservoir.gain += kept;
            } else if is_behind_taker && !reservoir.is_full() {
                reservoir.gain += open.rate - kept;
            }
            is_behind_taker |= Some(index) == taker;
            reservoir.sustained += passed.unwrap_or(pace).rate;
        }
        // A drive programs what its buffer takes soon enough to count now. A write-back is a transfer of its own.
        let is_later = taker.is_some_and(|index| !matches!(self.reservoirs[index].spec.drain, Drain::Always));
        let later = if is_later { kept } else { 0.0 };
        self.each_second.like(pace.sample, later);
        self.each_second.like(passed.unwrap_or(pace).sample, open.rate - later);
        if open.lane.is_counted {
            self.each_second.bytes += open.rate;
            self.each_second.requests += open.rate / open.request_bytes;
        }
    }

    /// Solves with each lane's writes taken by the first of its reservoirs, from so many on, that has room.
    fn solve_past(&mut self, skipped: usize) -> Result<(), P::Error> {
        let wanted = |open: &OpenLane| open.channel.depth().min(open.lane.most_depth.into());
        let of_tenants = || {
            self.busy
                .iter()
                .map(|&lane| &self.lanes[lane])
                .filter_map(|open| Some((open.lane.tenant?, wanted(open))))
        };
        of_tenants().for_each(|(tenant, _)| self.wanted[tenant] = 0);
        of_tenants().for_each(|(tenant, depth)| self.wanted[tenant] += depth);
        for &lane in &self.busy {
            let open = &mut self.lanes[lane];
            let (all, most) =
                (open.lane.tenant.map_or(0, |tenant| self.wanted[tenant]), u64::from(open.lane.most_depth));
            if !open.is_draining {
                open.depth =
                    (if all > most { wanted(open) * most / all } else { wanted(open) }).max(1) as u32;
            }
            let stage = open.with_room(&self.reservoirs).nth(skipped);
            open.member = stage.map_or(open.lane.sustained, |stage| stage.1);
        }
        let lanes = &self.lanes;
        self.busy.sort_unstable_by_key(|&lane| (lanes[lane].member.class, lanes[lane].lane.node, lane));
        self.active.clear();
        let active = |open: &OpenLane| Active {
            class: open.member.class,
            node: open.lane.node,
            depth: open.depth,
            slower: open.member.slower,
        };
        self.active.extend(self.busy.iter().map(|&lane| active(&lanes[lane])));
        self.sharing.paces(&self.active, &mut self.paces)?;
        for (pace, &lane) in self.paces.iter_mut().zip(&self.busy) {
            pace.rate *= lanes[lane].lane.correction;
        }
        Ok(())
    }

    /// Reservoirs that are written start their sums afresh, and those whose writers have stopped begin to empty.
    fn note_writers(&mut self) {
        let before: Vec<_> = self.reservoirs.iter_mut().map(|reservoir| reservoir.writer.take()).collect();
        for &lane in self.busy.iter().filter(|&&lane| !self.lanes[lane].is_draining) {
            for &(ReservoirId(index), _) in &self.lanes[lane].lane.reservoirs {
                let reservoir = &mut self.reservoirs[index];
                (reservoir.writer, reservoir.gain, reservoir.sustained) = (Some(lane), 0.0, 0.0);
            }
        }
        // A buffer that is written again drains as a part of that.
        let (lanes, reservoirs) = (&mut self.lanes, &self.reservoirs);
        self.busy.retain(|&lane| {
            let buffer = lanes[lane].first_reservoir().map(|index| &reservoirs[index]);
            lanes[lane].is_draining &=
                buffer.is_some_and(|buffer| buffer.level > 0.0 && buffer.writer.is_none());
            lanes[lane].is_busy()
        });
        for (index, stopped) in before.into_iter().enumerate() {
            let reservoir = &mut self.reservoirs[index];
            match (reservoir.spec.drain, stopped) {
                _ if reservoir.writer.is_some() => {}
                (Drain::WriteBack { above, .. }, Some(writer)) if reservoir.level > above => {
                    reservoir.gain = 0.0;
                    self.write_back(index, writer, above, None);
                }
                _ => reservoir.gain = 0.0,
            }
        }
    }
}
