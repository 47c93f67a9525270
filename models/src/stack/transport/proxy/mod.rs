//! Warps post their commands, and something else runs the queues: server warps as in SCADA, CPU threads as in CAM
//! (Song et al., ICDE 2025), an ASIC as in DCS, a SmartNIC's cores, or an accelerator's own control cores.
//!
//! A post holds the commands of one or more warps. It crosses to the servers, which share it out, and is answered
//! when its last command is done. Data goes straight between the drives and GPU memory. Clients and servers are
//! parked while they poll, under both fidelities.

mod cores;
mod params;
mod warps;

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Meter, Readings, Slab, Time};

pub(crate) use cores::{DEVICE_CORES, Proxied};
pub(crate) use params::{RelayParams, ServerKind};
pub(crate) use warps::ServerWarps;

use crate::base::{QueueId, RequestId, Stage};
use crate::hardware::fabric::{Dma, PostedWrite, RouteId};
use crate::hardware::gpu::WarpOps;
use crate::stack::Event;
use crate::stack::executor::gpu::{GpuEvent, WarpContext};
use crate::stack::protocol::WarpProtocol;

const SLOTS: Meter = Meter::slots("slots", "the room for commands of those who run the queues")
    .doubled_by(&["arch.relay.slots"]);
/// Reserve room in the mailbox, store a descriptor, fence, and store the flag.
const POST: WarpOps = WarpOps { atomics: 1, stores: 2, fences: 1, ..WarpOps::NONE };
/// A block address, a length and a buffer; and the flag that follows them, or that answers them.
const DESCRIPTOR_BYTES: u64 = 16;
const FLAG_BYTES: u64 = 4;
/// The entries of a card that poses as a drive.
const SUBMISSION_BYTES: u64 = 64;
const COMPLETION_BYTES: u64 = 16;
/// For an IOMMU: above all data buffers, and below the rings.
const MAILBOX: u64 = 1 << 61;

/// The way between the warps and the servers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mailbox {
    /// In GPU memory: a store is seen after this time.
    Inside(Duration),
    /// Across PCIe, and then `latency` inside the device. With `fetch`, the device reads the commands itself.
    Across { there: RouteId, back: RouteId, latency: Duration, fetch: Option<Dma> },
}

impl Default for Mailbox {
    fn default() -> Self {
        Self::Inside(Duration::ZERO)
    }
}

#[derive(Clone, Copy, Default)]
struct Post {
    /// The ends of its list of warps.
    first: u32,
    last: u32,
    commands: u32,
    unfinished: u32,
}

#[derive(Clone, Copy, Default)]
struct Client {
    post: u32,
    /// The next warp of the same post.
    next: Option<u32>,
    since: Time,
}

#[derive(Default)]
pub(crate) struct Relay {
    mailbox: Mailbox,
    /// Without them, cores take the commands.
    servers: Option<ServerWarps>,
    /// Commands that wait for one of the servers' `slots`, those that have just got one, and all that hold one.
    decoded: VecDeque<RequestId>,
    admitted: Vec<RequestId>,
    held: Gauge,
    slots: Option<u32>,
    gather: u32,
    clients: Vec<Client>,
    posts: Slab<Post>,
    /// The post that is being gathered, and the warps that are still writing to it.
    open: Option<u32>,
    writers: u32,
    posted: u64,
}

impl Relay {
    pub fn new(
        params: &RelayParams,
        mailbox: Mailbox,
        servers: Option<ServerWarps>,
        slots: Option<u32>,
    ) -> Self {
        Self { mailbox, servers, slots, gather: params.gather, ..Self::default() }
    }

    fn written(&mut self, warp: u32, gpu: &mut WarpContext) {
        let id = match self.open {
            Some(id) => {
                self.clients[self.posts[id].last as usize].next = Some(warp);
                id
            }
            None => self.posts.insert(Post { first: warp, ..Post::default() }),
        };
        self.clients[warp as usize] = Client { post: id, next: None, since: gpu.now() };
        let post = &mut self.posts[id];
        post.commands += gpu.warps.commands(warp).len() as u32;
        (post.last, post.unfinished) = (warp, post.commands);
        self.writers -= 1;
        self.open = (post.commands < self.gather && self.writers > 0).then_some(id);
        gpu.wait(warp, 1);
        if self.open.is_none() {
            self.send(id, gpu);
        }
    }

    fn send(&mut self, id: u32, gpu: &mut WarpContext) {
        self.posted += 1;
        let descriptors = u64::from(self.posts[id].commands) * DESCRIPTOR_BYTES;
        match self.mailbox {
            Mailbox::Inside(delay) => {
                gpu.io.agenda.at(gpu.now() + delay, GpuEvent::Decoded(id).of(gpu.warps))
            }
            Mailbox::Across { there, fetch: Some(_), .. } => {
                write(there, FLAG_BYTES, GpuEvent::Rung(id).of(gpu.warps), gpu);
            }
            Mailbox::Across { there, .. } => {
                write(there, descriptors + FLAG_BYTES, GpuEvent::Delivered(id).of(gpu.warps), gpu);
            }
        }
    }

    fn warps_of(clients: &[Client], post: Post) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(post.first), |&warp| clients[warp as usize].next)
    }

    fn admit(&mut self, now: Time) {
        let room = self.slots.map_or(u64::MAX, |slots| u64::from(slots) - self.held.level());
        let count = room.min(self.decoded.len() as u64);
        self.held.raise(now, count);
        self.admitted.extend(self.decoded.drain(..count as usize));
    }

    /// Gives server warps the commands that may go on.
    fn feed(&mut self, gpu: &mut WarpContext) {
        self.admit(gpu.now());
        if let Some(servers) = &mut self.servers {
            servers.take(&mut self.admitted, gpu);
        }
    }

    /// A server has reaped a command's completion.
    fn finished(&mut self, command: RequestId, gpu: &mut WarpContext) {
        let id = self.clients[gpu.warps.warp_of(gpu.io.requests[command].worker) as usize].post;
        self.held.lower(gpu.now(), 1);
        self.posts[id].unfinished -= 1;
        match self.mailbox {
            _ if self.posts[id].unfinished > 0 => {}
            Mailbox::Inside(delay) => gpu.schedule(gpu.now() + delay, GpuEvent::Answered(id)),
            Mailbox::Across { latency, .. } => gpu.schedule(gpu.now() + latency, GpuEvent::Answering(id)),
        }
    }

    fn server_warps(&mut self) -> &mut ServerWarps {
        self.servers.as_mut().expect("cores look after their own queues")
    }

    fn answered(&mut self, id: u32, gpu: &mut WarpContext) {
        for warp in Self::warps_of(&self.clients, self.posts[id]) {
            let seen = gpu.first_poll(self.clients[warp as usize].since, gpu.now());
            for (place, lane) in gpu.warps.lanes(warp).enumerate() {
                gpu.io.requests[gpu.warps.commands(warp)[place]].charge(Stage::Divergence, seen);
                gpu.lane_done(lane, seen);
            }
        }
        self.posts.remove(id);
    }
}

fn write(route: RouteId, bytes: u64, delivered: Event, gpu: &mut WarpContext) {
    gpu.io.fabric.post(
        PostedWrite { route, address: MAILBOX, bytes, delivered: Some(gpu.io.agenda.hold(delivered)) },
        &mut gpu.io.agenda,
    );
}

impl WarpProtocol for Relay {
    fn polled_sectors(&self, _lanes: u32, _drives: u32) -> u32 {
        1
    }

    fn issue(&mut self, warp: u32, gpu: &mut WarpContext) {
        self.clients.resize(gpu.warps.len() as usize, Client::default());
        self.writers += 1;
        let written = gpu.now() + gpu.run(warp, gpu.warps.lanes(warp).len() as u32, POST);
        gpu.schedule(written, GpuEvent::Written(warp));
    }

    fn completed(&mut self, queue: QueueId, _command: RequestId, gpu: &mut WarpContext) {
        self.server_warps().completed(queue, gpu);
    }

    fn handle(&mut self, event: GpuEvent, gpu: &mut WarpContext) {
        match (event, self.mailbox) {
            (GpuEvent::Written(warp), _) => self.written(warp, gpu),
            (GpuEvent::Rung(id), Mailbox::Across { fetch: Some(dma), .. }) => {
                let bytes = u64::from(self.posts[id].commands) * SUBMISSION_BYTES;
                gpu.io.peek(dma, MAILBOX, bytes, GpuEvent::Delivered(id).of(gpu.warps));
            }
            (GpuEvent::Delivered(id), Mailbox::Across { latency, .. }) => {
                gpu.io.agenda.at(gpu.now() + latency, GpuEvent::Decoded(id).of(gpu.warps));
            }
            (GpuEvent::Decoded(id), _) => {
                let commands =
                    Self::warps_of(&self.clients, self.posts[id]).flat_map(|warp| gpu.warps.commands(warp));
                self.decoded.extend(commands);
                self.feed(gpu);
            }
            (GpuEvent::Turned(server), _) => {
                let mut done = Vec::new();
                self.server_warps().end_turn(server, &mut done, gpu);
                done.into_iter().for_each(|command| self.finished(command, gpu));
                self.feed(gpu);
            }
            (GpuEvent::Answering(id), Mailbox::Across { back, fetch, .. }) => {
                let bytes =
                    fetch.map_or(FLAG_BYTES, |_| u64::from(self.posts[id].commands) * COMPLETION_BYTES);
                write(back, bytes, GpuEvent::Answered(id).of(gpu.warps), gpu);
            }
            (GpuEvent::Answered(id), _) => self.answered(id, gpu),
            _ => unreachable!("a relay has only the events of its own mailbox"),
        }
    }

    fn read_meters(&self, now: Time, readings: &mut Readings) {
        readings.count("arch.posts", self.posted as f64);
        self.slots
            .into_iter()
            .for_each(|slots| readings.busy("arch.relay", SLOTS, self.held.area(now) / f64::from(slots)));
        self.servers.iter().for_each(|servers| servers.read_meters(now, readings));
    }
}
