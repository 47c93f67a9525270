//! The servers of a relay. Each owns a queue pair on every drive, and takes no lock.
//!
//! A server works in turns: it issues a batch of commands with one doorbell for each queue, or reaps completions.
//! It alternates between the two while it has both to do.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Meter, Readings, Time};

use crate::base::{QueueId, RequestId, Stage};
use crate::hardware::gpu::WarpOps;
use crate::stack::World;
use crate::stack::executor::gpu::{GpuEvent, Warps};

const SLOTS: Meter = Meter::slots("slots", "the room for commands of those who run the queues")
    .doubled_by(&["arch.relay.slots"]);
const WARPS: Meter =
    Meter::slots("servers", "the warps that run the queues").doubled_by(&["arch.relay.servers"]);

/// Load the mailbox's tail and a descriptor, store the 64 B entry in four parts, fence, and store the doorbell.
const ISSUE: WarpOps = WarpOps { loads: 2, stores: 5, fences: 1, ..WarpOps::NONE };
/// Load a completion, count its post down, fence, and store the answer and the doorbell.
const REAP: WarpOps = WarpOps { loads: 1, atomics: 1, stores: 2, fences: 1, ..WarpOps::NONE };
/// A core looks at its mailbox again after so many completions.
const MOST_REAPED: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct CoreCosts {
    pub submit: Duration,
    pub complete: Duration,
    pub doorbell: Duration,
    pub poll: Duration,
    /// The most commands that share a doorbell.
    pub batch: u32,
}

/// What the servers run on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ProxyThreads {
    /// Warps of so many lanes, whose poll takes this long.
    Warps { lanes: u32, poll: Duration },
    /// The cores of this host.
    Host(usize, CoreCosts),
    /// Cores in `World::relay_cores`.
    Device(CoreCosts),
}

#[derive(Clone, Copy)]
enum Turn {
    Issue(usize),
    Reap(usize),
}

#[derive(Default)]
struct Server {
    /// Its core or, for a warp, its number.
    core: u32,
    inbox: VecDeque<RequestId>,
    /// The queue of each completion that it has yet to reap.
    completions: VecDeque<QueueId>,
    free_slots: u32,
    turn: Option<Turn>,
    has_just_reaped: bool,
    /// When its last turn ends, doorbells included, and the time that all its turns have taken.
    until: Time,
    worked: Duration,
}

pub(crate) struct Servers {
    threads: ProxyThreads,
    servers: Vec<Server>,
    next: usize,
    slots: Option<u32>,
    held: Gauge,
    /// Room for the queues that a turn has touched.
    touched: Vec<QueueId>,
}

impl Servers {
    /// A server on each of `cores`. They share `slots` equally.
    pub fn new(threads: ProxyThreads, cores: Vec<u32>, slots: Option<u32>) -> Self {
        let count = cores.len() as u32;
        let free_slots = slots.map_or(u32::MAX, |slots| (slots / count).max(1));
        Self {
            threads,
            servers: cores.into_iter().map(|core| Server { core, free_slots, ..Server::default() }).collect(),
            next: 0,
            slots: slots.map(|_| free_slots * count),
            held: Gauge::default(),
            touched: Vec::new(),
        }
    }

    /// The most commands, and the most completions, in a turn.
    fn widths(&self) -> (usize, usize) {
        match self.threads {
            ProxyThreads::Warps { lanes, .. } => (lanes as usize, lanes as usize),
            ProxyThreads::Host(_, costs) | ProxyThreads::Device(costs) => (costs.batch as usize, MOST_REAPED),
        }
    }

    /// Deals a post's commands to the servers, a turn's worth at a time.
    pub(super) fn take(
        &mut self,
        commands: impl Iterator<Item = RequestId>,
        warps: &Warps,
        world: &mut World,
    ) {
        let (width, mut commands) = (self.widths().0, commands.peekable());
        while commands.peek().is_some() {
            let index = self.next;
            self.next = (index + 1) % self.servers.len();
            for command in commands.by_ref().take(width) {
                world.io.requests[command].queue.0 += index as u32;
                self.servers[index].inbox.push_back(command);
            }
            self.start_turn(index, warps, world);
        }
    }

    pub(super) fn completed(&mut self, queue: QueueId, warps: &Warps, world: &mut World) {
        let index = (queue - warps.spec.volume.first_queue) as usize % self.servers.len();
        self.servers[index].completions.push_back(queue);
        self.start_turn(index, warps, world);
    }

    /// Gives a server's core some work from `start`.
    fn work(&mut self, index: usize, start: Time, work: Duration, world: &mut World) {
        let server = &mut self.servers[index];
        server.worked += work;
        server.until = match self.threads {
            ProxyThreads::Warps { .. } => start + work,
            ProxyThreads::Host(host, _) => world.hosts[host].work(server.core, start, work),
            ProxyThreads::Device(_) => world.relay_cores[server.core as usize].serve(start, work),
        };
    }

    /// Starts a server on what it has to do, unless it is in a turn. An idle one begins at its next poll.
    fn start_turn(&mut self, index: usize, warps: &Warps, world: &mut World) {
        let (now, widths) = (world.now(), self.widths());
        let server = &mut self.servers[index];
        let issues = server.inbox.len().min(widths.0).min(server.free_slots as usize);
        let reaps = server.completions.len().min(widths.1);
        if server.turn.is_some() || issues + reaps == 0 {
            return;
        }
        let is_reaping = reaps > 0 && (issues == 0 || !server.has_just_reaped);
        let (turn, count) =
            if is_reaping { (Turn::Reap(reaps), reaps) } else { (Turn::Issue(issues), issues) };
        (server.turn, server.has_just_reaped) = (Some(turn), is_reaping);
        let (work, poll) = match self.threads {
            ProxyThreads::Warps { poll, .. } => {
                let (sm, ops) = (warps.spec.sm(server.core), if is_reaping { REAP } else { ISSUE });
                (world.gpus[warps.spec.gpu].run(now, sm, count as u32, ops), poll)
            }
            ProxyThreads::Host(_, costs) | ProxyThreads::Device(costs) => {
                (if is_reaping { costs.complete } else { costs.submit } * count as u64, costs.poll)
            }
        };
        let start = server.until + poll * now.since(server.until).0.div_ceil(poll.0.max(1));
        self.work(index, start.max(now), work, world);
        world.io.agenda.at(self.servers[index].until, GpuEvent::Turned(index as u32).of(warps));
    }

    /// Makes a turn's work visible, and starts the next. `done` is given each command that it has reaped.
    pub(super) fn end_turn(
        &mut self,
        index: u32,
        warps: &Warps,
        world: &mut World,
        mut done: impl FnMut(RequestId, &mut World),
    ) {
        let (index, now) = (index as usize, world.now());
        let server = &mut self.servers[index];
        match server.turn.take().expect("a turn that ends has begun") {
            Turn::Issue(count) => {
                server.free_slots -= count as u32;
                self.held.raise(now, count as u64);
                for command in server.inbox.drain(..count) {
                    let queue = world.io.requests[command].queue;
                    world.io.queues[queue.index()].push(command);
                    self.touched.push(queue);
                }
            }
            Turn::Reap(count) => {
                server.free_slots += count as u32;
                self.held.lower(now, count as u64);
                for queue in server.completions.drain(..count) {
                    let command =
                        world.io.queues[queue.index()].consume().expect("a completion was seen there");
                    world.io.requests[command].charge(Stage::Complete, now);
                    self.touched.push(queue);
                    done(command, world);
                }
            }
        }
        self.touched.sort_unstable();
        self.touched.dedup();
        let mut doorbells = 0;
        for queue in self.touched.drain(..) {
            doorbells += u64::from(server.has_just_reaped && world.io.ring_cq_doorbell(queue));
            // Reaping makes room for commands that had found the ring full.
            doorbells += u64::from(world.io.ring_sq_doorbell(queue));
        }
        if let ProxyThreads::Host(_, costs) | ProxyThreads::Device(costs) = self.threads {
            self.work(index, now, costs.doorbell * doorbells, world);
        }
        self.start_turn(index, warps, world);
    }

    /// The host and the devices meter their own cores.
    pub(super) fn read_meters(&self, now: Time, readings: &mut Readings) {
        if let Some(slots) = self.slots {
            let held = self.held.area(now) / f64::from(slots);
            readings.busy("arch.relay", SLOTS, held);
        }
        for server in self.servers.iter().filter(|_| matches!(self.threads, ProxyThreads::Warps { .. })) {
            // A busier warp fills more of its lanes in each turn, so it is at work long before it is the limit.
            let busy = server.worked.saturating_sub(server.until.since(now)).as_secs();
            readings.busy("arch.relay", WARPS, busy);
        }
    }
}
