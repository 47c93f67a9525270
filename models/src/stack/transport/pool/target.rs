//! A target in the manner of SPDK's: polling threads pass commands between its NICs and its drives.
//!
//! Each connection for blocks belongs to one thread, which takes its completions in the order that they appear. Over
//! TCP the thread also pays for its socket, and copies the data that it receives; what it sends is not copied. The wait
//! for the polling loop's next turn, a few tens of nanoseconds, is left out.

use gpuiosim_sim_core::{Clock, Cycles, Duration, Meter, Pipe, Pool, Readings, Time};

use super::{Serves, Service};
use crate::base::{Op, QueueId, Request, RequestId, Role, Stage, Verb};
use crate::hardware::fabric::MemoryId;
use crate::hardware::host::{HostParams, PAGE_BYTES};
use crate::hardware::net::TargetParams;
use crate::hardware::nvme::ServedBy;
use crate::stack::{Event, World};

const TENANT_RATE: Meter = Meter::server("tenant_rate", "a tenant's rate limit");
/// What a target's threads are to a report.
pub(crate) const TARGET_CORES: Meter = Meter::server("cores", "the CPU cores that run the I/O threads")
    .doubled_by(&["target.threads"])
    .resting_on(&["arch.objects.request", "arch.files.server", "host.tcp_message", "host.spdk.submit"]);
const METADATA_THREADS: Meter = Meter::server("metadata_threads", "the metadata server's threads")
    .doubled_by(&["arch.files.metadata_threads"])
    .resting_on(&["arch.files.open"]);

#[derive(Clone, Copy, Debug)]
pub(crate) enum TargetEvent {
    /// The tenant's rate limit lets the command go on.
    Allowed(RequestId),
    /// A thread has built the command's next entry, for this queue.
    Built { command: RequestId, queue: QueueId },
    /// A thread has taken in a part of a server's command.
    Gathered(RequestId),
}

pub(crate) struct Target {
    index: u16,
    pub(super) host: usize,
    dram: MemoryId,
    receive: Duration,
    pub(super) submit: Duration,
    pub(super) complete: Duration,
    post: Duration,
    pub(super) doorbell: Duration,
    tcp_message: Duration,
    tcp_page: Duration,
    memcpy: Clock,
    /// What it does for each tenant, and what each may take, by its initiator. The latter is empty if there is no limit.
    pub(super) services: Vec<Service>,
    allowances: Vec<Pipe>,
    /// The threads of the metadata server, if that is here, and how many they are.
    metadata: Option<(Pool, u32)>,
    opens: u64,
    /// Commands that it has made as a server.
    pub(super) parts: u64,
}

impl Target {
    /// Its thread number n runs on core n of `World::hosts[host]`.
    pub fn new(
        index: u16,
        (host, dram): (usize, MemoryId),
        params: &TargetParams,
        costs: &HostParams,
        services: Vec<Service>,
    ) -> Self {
        let time = |cycles: Cycles| Clock::new(costs.clock).time(cycles);
        Self {
            index,
            host,
            dram,
            receive: time(params.receive),
            submit: time(costs.spdk.submit),
            complete: time(costs.spdk.complete),
            post: time(params.post),
            doorbell: time(costs.doorbell),
            tcp_message: time(costs.tcp_message),
            tcp_page: time(costs.tcp_page),
            memcpy: Clock::per_byte(costs.memcpy_bandwidth),
            allowances: params
                .tenant_rate
                .map(|rate| vec![Pipe::new(rate); services.len()])
                .unwrap_or_default(),
            services,
            metadata: None,
            opens: 0,
            parts: 0,
        }
    }

    pub fn add_metadata_server(&mut self, threads: u32) {
        self.metadata = Some((Pool::new(threads), threads));
    }

    fn service(&self, command: &Request) -> &Service {
        &self.services[usize::from(command.initiator)]
    }

    fn is_server(&self, command: &Request) -> bool {
        !matches!(self.service(command).serves, Serves::Blocks)
    }

    /// The CPU time to send a command's next message.
    pub(super) fn sending(&self, command: &Request, has_data: bool) -> Duration {
        let pages = if has_data { command.bytes.div_ceil(PAGE_BYTES) } else { 0 };
        if self.service(command).is_tcp { self.tcp_message + self.tcp_page * pages } else { self.post }
    }

    /// The CPU time to take in a command's message.
    pub(super) fn receiving(&self, id: RequestId, has_data: bool, world: &mut World) -> Duration {
        let command = &world.io.requests[id];
        if !self.service(command).is_tcp {
            return self.receive;
        }
        let (socket, bytes) = (self.sending(command, has_data), if has_data { command.bytes } else { 0 });
        self.receive + socket + self.touch(bytes, 2, self.memcpy, world)
    }

    /// The time that a core takes over bytes, each of which crosses DRAM so many times.
    pub(super) fn touch(&self, bytes: u64, crossings: u64, rate: Clock, world: &mut World) -> Duration {
        if bytes > 0 {
            world.io.fabric.memory(self.dram).access(world.io.agenda.now(), crossings * bytes, false);
        }
        rate.ticks(bytes)
    }

    /// Completions have appeared in a queue of one of its NICs or drives.
    pub fn on_completions(&mut self, queue: QueueId, world: &mut World) {
        while let Some(id) = world.io.queues[queue.index()].consume() {
            let (command, now) = (&world.io.requests[id], world.io.agenda.now());
            if command.queue == queue || command.role == Role::OwnShard {
                let (work, host) = (self.gather(id, world), &mut world.hosts[self.host]);
                let gathered = host.work(host.least_busy(), now, work);
                world.io.agenda.at(gathered, Event::Target(self.index, TargetEvent::Gathered(id)));
                continue;
            }
            if matches!(world.io.queues[queue.index()].spec.device, ServedBy::Drive(_)) {
                self.respond(id, self.complete + self.doorbell, world);
                continue;
            }
            let is_limited = command.verb == Verb::Capsule && command.role != Role::FarShard;
            let allowance = self.allowances.get_mut(usize::from(command.initiator)).filter(|_| is_limited);
            match allowance.map(|pipe| pipe.carry(now, command.bytes) - pipe.time_for(command.bytes)) {
                Some(turn) if turn > now => {
                    world.io.agenda.at(turn, Event::Target(self.index, TargetEvent::Allowed(id)))
                }
                _ => self.serve(id, world),
            }
        }
        world.io.ring_cq_doorbell(queue);
        world.io.ring_sq_doorbell(queue);
    }

    /// Starts on a capsule, or on a write whose data has come.
    fn serve(&mut self, id: RequestId, world: &mut World) {
        let command = &world.io.requests[id];
        let connection = &world.connections[command.queue.index()];
        let (verbs, drive_queue) = (connection.verbs, connection.drive_queue);
        let pulls = command.verb == Verb::Capsule && connection.needs_pull(command);
        let taking = self.receiving(id, command.op == Op::Write && !pulls, world);
        let command = &mut world.io.requests[id];
        if pulls {
            command.verb = Verb::Pull;
            self.build(id, verbs, taking + self.sending(command, false), world);
        } else if self.is_server(command) && command.role != Role::FarShard {
            self.split(id, taking, world);
        } else {
            self.build(id, drive_queue, taking + self.submit + self.shard_time(command), world);
        }
    }

    #[inline(always)]
    fn respond(&mut self, id: RequestId, before: Duration, world: &mut World) {
        let command = &mut world.io.requests[id];
        command.verb = Verb::Response;
        let verbs = world.connections[command.queue.index()].verbs;
        self.build(id, verbs, before + self.sending(command, command.op == Op::Read), world);
    }

    pub(super) fn answer_metadata(&mut self, id: RequestId, work: Duration, world: &mut World) {
        let command = &mut world.io.requests[id];
        command.verb = Verb::Response;
        let (queue, work) =
            (world.connections[command.queue.index()].verbs, work + self.sending(command, false));
        let (threads, _) = self.metadata.as_mut().expect("calls to open go to the metadata server");
        let built = threads.serve(world.now(), work);
        world.io.agenda.at(built, Event::Target(self.index, TargetEvent::Built { command: id, queue }));
        self.opens += 1;
    }

    #[inline(always)]
    fn build(&mut self, id: RequestId, queue: QueueId, work: Duration, world: &mut World) {
        let command = &world.io.requests[id];
        let core = match self.is_server(command) {
            true => world.hosts[self.host].least_busy(),
            false => world.connections[command.queue.index()].thread,
        };
        self.build_on(core, id, queue, work, world);
    }

    #[inline(always)]
    pub(super) fn build_on(
        &self,
        core: u32,
        command: RequestId,
        queue: QueueId,
        work: Duration,
        world: &mut World,
    ) {
        let built = world.hosts[self.host].work(core, world.io.agenda.now(), work + self.doorbell);
        world.io.agenda.at(built, Event::Target(self.index, TargetEvent::Built { command, queue }));
    }

    pub fn handle(&mut self, event: TargetEvent, world: &mut World) {
        match event {
            TargetEvent::Allowed(command) => self.serve(command, world),
            TargetEvent::Built { command, queue } => {
                world.io.requests[command].charge(Stage::Target, world.io.agenda.now());
                world.io.queues[queue.index()].push(command);
                world.io.ring_sq_doorbell(queue);
            }
            TargetEvent::Gathered(part) => {
                world.io.requests[part].charge(Stage::Target, world.io.agenda.now());
                if let Some(command) = world.io.requests.join(part) {
                    self.respond(command, Duration::ZERO, world);
                }
            }
        }
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        for allowance in &self.allowances {
            readings.busy(&format!("target{}", self.index), TENANT_RATE, allowance.busy(now));
        }
        if let Some((threads, count)) = &self.metadata {
            readings.busy("arch.files", METADATA_THREADS, threads.busy(now));
            readings.count(format!("cost.cores.target{}", self.index), threads.busy(now) * f64::from(*count));
            readings.count("target.opens", self.opens as f64);
        }
        if self.services.iter().any(|service| !matches!(service.serves, Serves::Blocks)) {
            readings.count("target.parts", self.parts as f64);
        }
    }
}
