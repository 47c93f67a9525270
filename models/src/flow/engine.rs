//! The clock of the fluid model: it moves all transfers on to the next moment at which a rate changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gpuiosim_sim_core::{Duration, Slab, Time};
use rustc_hash::FxHashMap;

use super::channel::{Channel, Discipline};
use super::lane::{Lane, OpenLane};
use super::ledger::{Carried, Ledger};
use super::reservoir::{Drain, Reservoir, ReservoirId, ReservoirSpec};
use super::sharing::{Active, Pace, Sharing};
use super::{BatchTimes, ClassId, Prober};

/// Once so many lanes have been solved for in all, and while so many are busy, events are taken in steps.
const EXACT_WORK: u64 = 2_000_000;
const MANY_LANES: usize = 16;
/// A step is this share of the mean time that a transfer takes.
const STEP: f64 = 0.01;
/// Further ahead than this, the clock would overflow.
const NEVER_SECONDS: f64 = 8e6;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer<E> {
    pub bytes: f64,
    /// The most requests that it has in flight.
    pub depth: u32,
    /// What happens at its end. One without is a write-back.
    pub done: Option<E>,
}

pub(crate) struct Fluid<P, E> {
    pub(super) sharing: Sharing<P>,
    now: Time,
    timers: BinaryHeap<Reverse<(Time, u64, u32)>>,
    events: Slab<E>,
    /// Events and changes of rate so far.
    pub steps: u64,
    pub(super) lanes: Vec<OpenLane>,
    transfers: Slab<Transfer<E>>,
    /// Transfers that have just started, each with its lane and what happens at the end of its first request.
    watched: Vec<(usize, Transfer<E>, E)>,
    pub(super) reservoirs: Vec<Reservoir>,
    /// By reservoir and class.
    write_backs: FxHashMap<(usize, ClassId), usize>,
    /// The lanes that are busy, and their part in the last solution, in the same order.
    pub(super) busy: Vec<usize>,
    pub(super) active: Vec<Active>,
    pub(super) paces: Vec<Pace>,
    pub(super) wanted: Vec<u64>,
    is_stale: bool,
    /// The time for which no lane has been busy, and the longest such time so far.
    idle: Duration,
    longest_idle: Duration,
    /// The lanes that have been solved for, the transfers that have ended, and the seconds that all have been under way.
    pub work: u64,
    ended: u64,
    under_way: f64,
    pub(super) each_second: Carried,
    pub ledger: Ledger,
}

impl<P: Prober, E: Copy> Fluid<P, E> {
    pub fn new(prober: P) -> Self {
        let (timers, events, lanes, transfers, reservoirs, write_backs) = Default::default();
        let (busy, active, paces, wanted, each_second, ledger) = Default::default();
        Self {
            sharing: Sharing::new(prober),
            now: Time::ZERO,
            timers,
            events,
            steps: 0,
            lanes,
            transfers,
            watched: Vec::new(),
            reservoirs,
            write_backs,
            busy,
            active,
            paces,
            wanted,
            is_stale: false,
            idle: Duration::ZERO,
            longest_idle: Duration::ZERO,
            work: 0,
            ended: 0,
            under_way: 0.0,
            each_second,
            ledger,
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn prober(&mut self) -> &mut P {
        &mut self.sharing.prober
    }

    pub fn at(&mut self, time: Time, event: E) {
        self.steps += 1;
        self.timers.push(Reverse((time, self.steps, self.events.insert(event))));
    }

    pub fn add_reservoir(&mut self, spec: ReservoirSpec) -> ReservoirId {
        let mut reservoir = Reservoir::new(spec);
        reservoir.rest(0.0..self.longest_idle.as_secs());
        self.reservoirs.push(reservoir);
        ReservoirId(self.reservoirs.len() - 1)
    }

    pub fn add_lane(&mut self, lane: Lane) -> usize {
        self.wanted.resize(self.wanted.len().max(lane.tenant.map_or(0, |tenant| tenant + 1)), 0);
        let request_bytes = self.sharing.prober.class(lane.sustained.class).request_bytes;
        self.lanes.push(OpenLane::new(lane, request_bytes));
        self.lanes.len() - 1
    }

    /// The bytes that a lane has moved, and the seconds that its requests have been in flight.
    pub fn moved(&self, lane: usize) -> (f64, f64) {
        (self.lanes[lane].moved, self.lanes[lane].in_flight)
    }

    /// What some lanes have written into their first reservoir, which they share, and it has passed on.
    pub fn passed_on(&self, lanes: impl Iterator<Item = usize>) -> f64 {
        let writers =
            lanes.filter_map(|lane| Some((self.lanes[lane].moved, self.lanes[lane].first_reservoir()?)));
        let (taken, level) = writers
            .fold((0.0, 0.0), |(taken, _), (moved, index)| (taken + moved, self.reservoirs[index].level));
        taken - level
    }

    pub fn start(&mut self, lane: usize, transfer: Transfer<E>) {
        let open = &mut self.lanes[lane];
        self.busy.extend((!open.is_busy()).then_some(lane));
        open.is_draining = false;
        open.channel.add(
            self.transfers.insert(transfer),
            transfer.bytes,
            transfer.depth,
            Some(open.lane.most_depth).filter(|_| !open.has_ended_one),
        );
        self.is_stale = true;
    }

    /// Has `event` happen when the first request of a transfer that has just started ends.
    pub fn watch(&mut self, lane: usize, transfer: Transfer<E>, event: E) {
        self.watched.push((lane, transfer, event));
    }

    /// Drops a lane's transfers. None of them ends.
    pub fn stop(&mut self, lane: usize) {
        self.lanes[lane].channel = Channel::new(self.lanes[lane].lane.discipline);
        self.lanes[lane].is_draining = false;
        self.busy.retain(|&other| other != lane);
        self.is_stale = true;
    }

    /// Has `done` happen once a lane's first reservoir has passed on all that it holds, unless that is flash.
    pub fn flush(&mut self, lane: usize, done: E) {
        let is_volatile =
            |&index: &usize| !matches!(self.reservoirs[index].spec.drain, Drain::WhenIdle { .. });
        match self.lanes[lane].first_reservoir().filter(is_volatile) {
            Some(reservoir) => self.write_back(reservoir, lane, 0.0, Some(done)),
            None => self.at(self.now, done),
        }
    }

    /// Empties a reservoir down to a level, behind what is already on its way out of it.
    pub(super) fn write_back(&mut self, index: usize, writer: usize, level: f64, done: Option<E>) {
        let (reservoir, writer) = (&mut self.reservoirs[index], &self.lanes[writer].lane);
        let bytes = std::mem::replace(&mut reservoir.level, level) - level;
        let class = if let Drain::WriteBack { class, .. } = reservoir.spec.drain {
            class
        } else {
            writer.sustained.class
        };
        let depth = self.sharing.prober.class(class).filling_depth;
        let apart = Lane { correction: writer.correction, ..Lane::apart(writer.node, class, depth) };
        let lane = self.write_backs.get(&(index, class)).copied().unwrap_or_else(|| self.add_lane(apart));
        self.write_backs.insert((index, class), lane);
        self.start(lane, Transfer { bytes, depth, done });
    }

    /// The next event. None if there will never be one.
    pub fn next(&mut self) -> Result<Option<E>, P::Error> {
        loop {
            let timer = self.timers.peek().map(|timer| timer.0);
            if let Some((_, _, event)) = timer.filter(|timer| timer.0 <= self.now) {
                self.timers.pop();
                self.events.remove(event);
                return Ok(Some(self.events[event]));
            }
            if std::mem::take(&mut self.is_stale) {
                self.solve()?;
                self.work += self.busy.len() as u64;
                self.time_first_requests()?;
                continue;
            }
            let ends = self
                .busy
                .iter()
                .map(|&lane| self.lanes[lane].channel.bytes_to_next_end() / self.lanes[lane].rate);
            let seconds = ends
                .chain(self.reservoirs.iter().map(Reservoir::seconds_to_change))
                .fold(f64::INFINITY, f64::min);
            let is_near = seconds + (self.now - Time::ZERO).as_secs() < NEVER_SECONDS;
            let change = is_near.then(|| self.now + Duration((seconds * 1e12) as u64 + 1));
            let Some(due) = change.into_iter().chain(timer.map(|timer| timer.0)).min() else {
                return Ok(None);
            };
            self.advance(due.max(self.now + self.least_step()))?;
        }
    }

    /// Each solution costs in proportion to the lanes. So that a run's cost does not grow as their square, a large one
    /// lets many transfers end between two.
    fn least_step(&self) -> Duration {
        let is_large = self.work > EXACT_WORK && self.busy.len() > MANY_LANES && self.ended > 0;
        if is_large { Duration::from_secs(STEP * self.under_way / self.ended as f64) } else { Duration::ZERO }
    }

    fn advance(&mut self, to: Time) -> Result<(), P::Error> {
        let seconds = (to - self.now).as_secs();
        self.ledger.add(self.now, to, &self.each_second);
        self.under_way += self.transfers.len() as f64 * seconds;
        if self.busy.is_empty() {
            let before = self.idle.as_secs();
            self.idle += to - self.now;
            self.longest_idle = self.longest_idle.max(self.idle);
            self.reservoirs.iter_mut().for_each(|reservoir| reservoir.rest(before..self.idle.as_secs()));
        } else {
            self.idle = Duration::ZERO;
        }
        (self.now, self.steps) = (to, self.steps + 1);
        self.reservoirs.iter_mut().for_each(|reservoir| self.is_stale |= reservoir.advance(seconds));
        for place in 0..self.busy.len() {
            let open = &mut self.lanes[self.busy[place]];
            if open.is_draining {
                continue;
            }
            open.channel.advance(open.rate * seconds);
            open.moved += open.rate * seconds;
            open.in_flight += f64::from(open.depth) * seconds;
            while let Some(id) = self.lanes[self.busy[place]].channel.take_ended() {
                self.transfers.remove(id);
                self.end(self.busy[place], self.transfers[id])?;
            }
            let open = &mut self.lanes[self.busy[place]];
            let is_behind = |index: usize| matches!(self.reservoirs[index].spec.drain, Drain::Always);
            open.is_draining = open.channel.depth() == 0 && open.first_reservoir().is_some_and(is_behind);
        }
        self.busy.retain(|&lane| self.lanes[lane].is_busy());
        Ok(())
    }

    /// A transfer's last byte has left. Its last request ends a little later, and others can go on meanwhile.
    fn end(&mut self, lane: usize, transfer: Transfer<E>) -> Result<(), P::Error> {
        (self.is_stale, self.ended) = (true, self.ended + 1);
        let (Some(done), open) = (transfer.done, &mut self.lanes[lane]) else { return Ok(()) };
        let is_repeat = std::mem::replace(&mut open.has_ended_one, true);
        let (correction, lead) = (open.lane.correction, self.lead(lane, transfer)?);
        self.at(
            self.now + Duration::from_secs(if is_repeat { lead.later } else { lead.first } / correction),
            done,
        );
        Ok(())
    }

    fn lead(&mut self, lane: usize, transfer: Transfer<E>) -> Result<BatchTimes, P::Error> {
        let open = &self.lanes[lane];
        if open.lane.tenant.is_none() || transfer.depth <= 1 {
            return Ok(BatchTimes::default());
        }
        let first = |class| self.active.partition_point(|one| one.class < class);
        let own = &self.active[first(open.member.class)..first(ClassId(open.member.class.0 + 1))];
        // A full reservoir hides the latency of the writes that wait for it, so the last one's is that of an empty one.
        let member = open.lane.reservoirs.first().map_or(open.member, |stage| stage.1);
        let together = if open.lane.discipline == Discipline::Waves { open.depth } else { 0 };
        self.sharing.lead(member, own, (transfer.bytes / open.request_bytes).max(together.into()))
    }

    /// Tells of the first requests of the transfers that have just started, now that their rates are known.
    fn time_first_requests(&mut self) -> Result<(), P::Error> {
        while let Some((lane, transfer, event)) = self.watched.pop() {
            let (probed, open) = (self.lead(lane, transfer)?.first_request, &self.lanes[lane]);
            let probed = probed / open.lane.correction;
            self.at(self.now + Duration::from_secs(probed.max(open.request_bytes / open.rate)), event);
        }
        Ok(())
    }
}
