//! Warps that serve a relay. Each owns a queue pair on every drive, and takes no lock.
//!
//! A warp works in turns, a command in each lane: it issues with one doorbell for each queue, or reaps completions.
//! It alternates between the two while it has both to do.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Meter, Readings, Server, Time};

use crate::base::{QueueId, RequestId, Stage};
use crate::hardware::gpu::{GpuParams, WarpOps};
use crate::stack::executor::gpu::{GpuEvent, WarpContext};

/// A busier warp fills more of its lanes in each turn, so it is at work long before it is the limit.
const WARPS: Meter =
    Meter::slots("servers", "the warps that run the queues").doubled_by(&["arch.relay.servers"]);
/// Load the mailbox's tail and a descriptor, store the 64 B entry in four parts, fence, and store the doorbell.
const ISSUE: WarpOps = WarpOps { loads: 2, stores: 5, fences: 1, ..WarpOps::NONE };
/// Load a completion, count its post down, fence, and store the answer and the doorbell.
const REAP: WarpOps = WarpOps { loads: 1, atomics: 1, stores: 2, fences: 1, ..WarpOps::NONE };

#[derive(Default)]
struct ServerWarp {
    inbox: VecDeque<RequestId>,
    /// The queue of each completion that it has yet to reap.
    completions: VecDeque<QueueId>,
    /// The commands of the turn that it is in, and whether its latest turn reaps.
    turn: Option<usize>,
    is_reaping: bool,
    time: Server,
}

pub(crate) struct ServerWarps {
    servers: Vec<ServerWarp>,
    lanes: usize,
    poll: Duration,
    next: usize,
    /// Room for the queues that a turn has touched.
    touched: Vec<QueueId>,
}

impl ServerWarps {
    pub fn new(count: u32, gpu: &GpuParams) -> Self {
        let servers = (0..count).map(|_| ServerWarp::default()).collect();
        Self { servers, lanes: gpu.warp_size as usize, poll: gpu.l2_time(), next: 0, touched: Vec::new() }
    }

    /// Deals commands to the servers, a turn's worth at a time.
    pub(super) fn take(&mut self, commands: &mut Vec<RequestId>, gpu: &mut WarpContext) {
        for turn in commands.chunks(self.lanes) {
            let index = self.next;
            self.next = (index + 1) % self.servers.len();
            turn.iter().for_each(|&command| gpu.io.requests[command].queue.0 += index as u32);
            self.servers[index].inbox.extend(turn);
            self.start_turn(index, gpu);
        }
        commands.clear();
    }

    pub(super) fn completed(&mut self, queue: QueueId, gpu: &mut WarpContext) {
        let index = (queue - gpu.warps.spec.volume.first_queue) as usize % self.servers.len();
        self.servers[index].completions.push_back(queue);
        self.start_turn(index, gpu);
    }

    /// Starts a server on what it has to do, unless it is in a turn. An idle one begins at its next poll.
    fn start_turn(&mut self, index: usize, gpu: &mut WarpContext) {
        let (now, server) = (gpu.now(), &mut self.servers[index]);
        let (issues, reaps) = (server.inbox.len(), server.completions.len());
        if server.turn.is_some() || issues + reaps == 0 {
            return;
        }
        server.is_reaping = reaps > 0 && (issues == 0 || !server.is_reaping);
        let (count, ops) = if server.is_reaping { (reaps, REAP) } else { (issues, ISSUE) };
        let count = *server.turn.insert(count.min(self.lanes));
        let work = gpu.model.run(now, gpu.warps.spec.sm(index as u32), count as u32, ops);
        let start = server.time.free_at()
            + self.poll * now.since(server.time.free_at()).0.div_ceil(self.poll.0.max(1));
        gpu.schedule(server.time.serve(start, work), GpuEvent::Turned(index as u32));
    }

    /// Makes a turn's work visible, and starts the next. The commands that it has reaped are added to `done`.
    pub(super) fn end_turn(&mut self, index: u32, done: &mut Vec<RequestId>, gpu: &mut WarpContext) {
        let (now, server) = (gpu.now(), &mut self.servers[index as usize]);
        let count = server.turn.take().expect("a turn that ends has begun");
        if server.is_reaping {
            for queue in server.completions.drain(..count) {
                let command = gpu.io.queues[queue.index()].consume().expect("a completion was seen there");
                gpu.io.requests[command].charge(Stage::Complete, now);
                self.touched.push(queue);
                done.push(command);
            }
        } else {
            for command in server.inbox.drain(..count) {
                let queue = gpu.io.requests[command].queue;
                gpu.io.queues[queue.index()].push(command);
                self.touched.push(queue);
            }
        }
        self.touched.sort_unstable();
        self.touched.dedup();
        for queue in self.touched.drain(..) {
            if server.is_reaping {
                gpu.io.ring_cq_doorbell(queue);
            }
            // Reaping makes room for commands that had found the ring full.
            gpu.io.ring_sq_doorbell(queue);
        }
        self.start_turn(index as usize, gpu);
    }

    pub(super) fn read_meters(&self, now: Time, readings: &mut Readings) {
        self.servers.iter().for_each(|server| readings.busy("arch.relay", WARPS, server.time.busy(now)));
    }
}
