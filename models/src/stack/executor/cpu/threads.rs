//! CPU threads that own queue pairs: those of an initiator, of a proxy and of a target.
//!
//! An application's thread first takes new requests while it has room, then works on whatever has come back, as fio
//! does. A reactor takes turns between the two. Either sleeps until an interrupt, or polls. It is taken to spend no time on anything but I/O.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use gpuiosim_sim_core::{Clock, Duration, Time};

use crate::base::{QueueId, RequestId};
use crate::hardware::host::{Host, HostParams, IdleState, LockId};
use crate::stack::transport::pool::TargetEvent;
use crate::stack::{Event, InitiatorEvent, World};

/// What threads run.
pub(crate) trait Software: Send {
    /// Whether [`Self::take`] would give a request.
    fn has_request(&self, world: &World) -> bool;

    /// A new request, for a thread that has room.
    fn take(&mut self, thread: u32, threads: &mut Threads, world: &mut World) -> Option<RequestId>;

    /// Works on a request until it leaves the thread. Breaks if its next step must wait for the core.
    fn advance(
        &mut self,
        thread: u32,
        id: RequestId,
        threads: &mut Threads,
        world: &mut World,
    ) -> ControlFlow<()>;

    /// A command's CQE has been consumed. Gives the request that can then go on, and its thread.
    fn reaped(&mut self, queue: QueueId, command: RequestId, world: &mut World) -> Option<(RequestId, u32)>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CpuEvent {
    /// The thread's core has finished the work that it was given.
    Resume(u32),
    /// What the request waited for has happened.
    Ready { request: RequestId, thread: u32 },
    /// The interrupt handler for a queue has run, on this thread's core.
    Handled { queue: QueueId, thread: u32 },
}

#[derive(Default)]
struct Thread {
    core: u32,
    /// Application requests that it has, and may have.
    in_flight: u32,
    capacity: u32,
    /// The request that it is working on, and when the work given to its core so far ends.
    current: Option<RequestId>,
    until: Time,
    is_running: bool,
    /// Parts that it has just split off, which go first, and requests that have come back.
    started: VecDeque<RequestId>,
    ready: VecDeque<RequestId>,
    /// Whether it is taking new requests for as long as it has room.
    is_filling: bool,
    /// Requests that ended while it was filling, as hits in a cache do. Their room is not used again until
    /// what has come back has had its turn.
    served_inline: u32,
    /// The queue of each command that it has written since its last doorbells.
    unrung: Vec<QueueId>,
    /// Queues in which a poll would find a completion.
    completed: Vec<QueueId>,
    /// When its polling loop began, and whether a `Poll` event is on the agenda.
    idle_since: Time,
    is_polling: bool,
    is_asleep: bool,
}

/// Who gets the threads' events.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Process {
    Initiator(u16),
    Target(u16),
}

pub(crate) struct ThreadsSpec {
    pub process: Process,
    /// In `World::hosts`.
    pub host: usize,
    /// Each thread's core, and how many requests it may have in flight. Those that may have none come last.
    pub threads: Vec<(u32, u32)>,
    /// The most commands that share a doorbell.
    pub batch: u32,
    /// Whether they serve others, as SPDK's reactors do, and so see a new request only when they poll.
    pub are_reactors: bool,
    pub polls: bool,
    pub polls_are_events: bool,
}

struct Costs {
    interrupt: Duration,
    context_switch: Duration,
    wake_latency: Duration,
    deep_idle: Option<IdleState>,
    poll: Duration,
    doorbell: Duration,
}

pub(crate) struct Threads {
    spec: ThreadsSpec,
    costs: Costs,
    threads: Vec<Thread>,
    /// How many of them take new requests, and the one that is first in line for the next.
    takers: u32,
    next_thread: u32,
}

impl Threads {
    pub fn new(spec: ThreadsSpec, host: &HostParams) -> Self {
        let clock = Clock::new(host.clock);
        let costs = Costs {
            interrupt: clock.time(host.interrupt),
            context_switch: clock.time(host.context_switch),
            wake_latency: host.wake_latency,
            deep_idle: host.deep_idle,
            poll: clock.time(host.poll).max(Duration(1)),
            doorbell: clock.time(host.doorbell),
        };
        let threads =
            spec.threads.iter().map(|&(core, capacity)| Thread { core, capacity, ..Thread::default() });
        let takers = spec.threads.partition_point(|thread| thread.1 > 0) as u32;
        Self { threads: threads.collect(), costs, takers, next_thread: 0, spec }
    }

    /// The cores of the threads that take new requests.
    pub fn cores(&self) -> Vec<u32> {
        self.threads[..self.takers as usize].iter().map(|thread| thread.core).collect()
    }

    fn event(&self, event: CpuEvent) -> Event {
        match self.spec.process {
            Process::Initiator(index) => Event::Initiator(index, InitiatorEvent::Cpu(event)),
            Process::Target(index) => Event::Target(index, TargetEvent::Cpu(event)),
        }
    }

    /// Gives a thread's core some work, after what it already has.
    #[inline]
    pub fn spend(&mut self, thread: u32, work: Duration, world: &mut World) -> Time {
        let thread = &mut self.threads[thread as usize];
        thread.until =
            world.hosts[self.spec.host].work(thread.core, thread.until.max(world.io.agenda.now()), work);
        thread.until
    }

    /// The same, under a lock.
    pub fn spend_locked(&mut self, thread: u32, lock: LockId, work: Duration, world: &mut World) -> Time {
        let thread = &mut self.threads[thread as usize];
        thread.until =
            world.hosts[self.spec.host].work_under_lock(lock, thread.core, world.io.agenda.now(), work);
        thread.until
    }

    /// The most requests that a thread has in flight.
    pub fn capacity(&self, thread: u32) -> u32 {
        self.threads[thread as usize].capacity.max(1)
    }

    pub fn host<'a>(&self, world: &'a mut World) -> &'a mut Host {
        &mut world.hosts[self.spec.host]
    }

    /// Bills a thread's core for having spun since `start`.
    pub fn spin_since(&self, thread: u32, start: Time, world: &mut World) {
        world.hosts[self.spec.host].spin_since(
            self.threads[thread as usize].core,
            start,
            world.io.agenda.now(),
        );
    }

    /// Whether a thread's core has yet to finish the work that it was given.
    #[inline]
    pub fn is_behind(&self, thread: u32, now: Time) -> bool {
        self.threads[thread as usize].until > now
    }

    /// A thread has one more request in flight. Says whether that is the first of a batch.
    #[inline]
    pub fn admit(&mut self, thread: u32) -> bool {
        let thread = &mut self.threads[thread as usize];
        thread.in_flight += 1;
        thread.unrung.is_empty()
    }

    #[inline]
    pub fn retire(&mut self, thread: u32) {
        let thread = &mut self.threads[thread as usize];
        thread.in_flight -= 1;
        thread.served_inline += u32::from(thread.is_filling);
    }

    /// Has a running thread turn to this request before any other.
    #[inline]
    pub fn start(&mut self, thread: u32, id: RequestId) {
        self.threads[thread as usize].started.push_back(id);
    }

    /// Writes a command into a queue, and rings once the thread has a batch.
    #[inline(always)]
    pub fn submit(&mut self, thread: u32, command: RequestId, queue: QueueId, world: &mut World) {
        world.io.queues[queue.index()].push(command);
        let unrung = &mut self.threads[thread as usize].unrung;
        unrung.push(queue);
        if unrung.len() >= self.spec.batch as usize {
            self.ring_doorbells(thread, world);
        }
    }

    /// The software may have new requests.
    pub fn offer(&mut self, software: &mut impl Software, world: &mut World) {
        for _ in 0..self.takers {
            if !software.has_request(world) {
                return;
            }
            let index = self.next_thread;
            self.next_thread = if index + 1 == self.takers { 0 } else { index + 1 };
            let thread = &self.threads[index as usize];
            match thread.in_flight < thread.capacity {
                true if self.spec.are_reactors => self.kick_at_next_poll(index, software, world),
                true => self.kick(index, software, world),
                false => {}
            }
        }
    }

    /// A CQE has become visible, for a command of this thread.
    #[inline]
    pub fn completed(&mut self, queue: QueueId, index: u32, software: &mut impl Software, world: &mut World) {
        if std::mem::replace(&mut world.io.queues[queue.index()].is_flagged, true) {
            return;
        }
        let (thread, now) = (&mut self.threads[index as usize], world.now());
        if !self.spec.polls {
            let host = &mut world.hosts[self.spec.host];
            let waking = host.idle_time(thread.core, now).map_or(Duration::ZERO, |idle| {
                let deep = self.costs.deep_idle.filter(|deep| idle >= deep.after);
                deep.map_or(self.costs.wake_latency, |deep| deep.wake_latency)
            });
            let handled = host.work(thread.core, now + waking, self.costs.interrupt);
            return world.io.agenda.at(handled, self.event(CpuEvent::Handled { queue, thread: index }));
        }
        thread.completed.push(queue);
        match self.spec.polls_are_events {
            true => self.keep_polling(index, world),
            false => self.kick_at_next_poll(index, software, world),
        }
    }

    #[inline]
    pub fn handle(&mut self, event: CpuEvent, software: &mut impl Software, world: &mut World) {
        match event {
            CpuEvent::Resume(thread) => self.run(thread, software, world),
            CpuEvent::Ready { request, thread } => {
                self.threads[thread as usize].ready.push_back(request);
                self.kick(thread, software, world);
            }
            CpuEvent::Handled { queue, thread } => {
                self.reap(queue, thread, software, world);
                self.kick(thread, software, world);
            }
        }
    }

    /// One turn of a thread's polling loop, under `packet` fidelity.
    pub fn poll(&mut self, index: u32, software: &mut impl Software, world: &mut World) {
        let thread = &mut self.threads[index as usize];
        thread.is_polling = false;
        if !thread.completed.is_empty() {
            self.kick(index, software, world);
        } else if !thread.is_running {
            self.keep_polling(index, world);
        }
    }

    #[inline]
    fn kick_at_next_poll(&mut self, index: u32, software: &mut impl Software, world: &mut World) {
        let (thread, poll) = (&mut self.threads[index as usize], self.costs.poll);
        if !thread.is_running {
            thread.until =
                thread.idle_since + poll * world.now().since(thread.idle_since).0.div_ceil(poll.0).max(1);
            self.kick(index, software, world);
        }
    }

    /// Starts a thread that has something new to do, unless it is running.
    fn kick(&mut self, index: u32, software: &mut impl Software, world: &mut World) {
        if !std::mem::replace(&mut self.threads[index as usize].is_running, true) {
            self.run(index, software, world);
        }
    }

    /// Runs a thread until it must wait for its core, or has nothing left to do.
    fn run(&mut self, index: u32, software: &mut impl Software, world: &mut World) {
        while let Some(request) =
            self.threads[index as usize].current.take().or_else(|| self.next_request(index, software, world))
        {
            self.threads[index as usize].is_asleep = false;
            if software.advance(index, request, self, world).is_break() {
                let thread = &mut self.threads[index as usize];
                thread.current = Some(request);
                let until = thread.until;
                return world.io.agenda.at(until, self.event(CpuEvent::Resume(index)));
            }
        }
        let thread = &mut self.threads[index as usize];
        (thread.is_running, thread.is_asleep) = (false, !self.spec.polls);
        thread.idle_since = thread.until.max(world.now());
        self.keep_polling(index, world);
    }

    /// Under `packet` fidelity, puts an idle poller's next turn on the agenda.
    #[inline]
    fn keep_polling(&mut self, index: u32, world: &mut World) {
        let ThreadsSpec {
            process: Process::Initiator(initiator), polls: true, polls_are_events: true, ..
        } = self.spec
        else {
            return;
        };
        let thread = &mut self.threads[index as usize];
        let has_commands = thread.in_flight > 0 || index >= self.takers;
        if has_commands && !std::mem::replace(&mut thread.is_polling, true) {
            let time = thread.idle_since.max(world.now()) + self.costs.poll;
            world.io.agenda.idle_at(time, Event::Poll { initiator, worker: index });
        }
    }

    fn next_request(
        &mut self,
        index: u32,
        software: &mut impl Software,
        world: &mut World,
    ) -> Option<RequestId> {
        let thread = &mut self.threads[index as usize];
        if let Some(part) = thread.started.pop_front() {
            return Some(part);
        }
        let room = thread.capacity - thread.in_flight - thread.served_inline;
        let (has_ready, has_completed) = (!thread.ready.is_empty(), !thread.completed.is_empty());
        thread.is_filling = room > 0
            && match self.spec.are_reactors {
                true => !(has_ready || has_completed && thread.is_filling && thread.unrung.is_empty()),
                false => thread.is_filling || room >= self.spec.batch || !(has_ready || has_completed),
            };
        if thread.is_filling
            && let Some(request) = software.take(index, self, world)
        {
            return Some(request);
        }
        self.threads[index as usize].is_filling = false;
        self.ring_doorbells(index, world);
        if self.threads[index as usize].ready.is_empty() {
            while let Some(queue) = self.threads[index as usize].completed.pop() {
                self.reap(queue, index, software, world);
            }
        }
        let thread = &mut self.threads[index as usize];
        match thread.ready.pop_front() {
            None if std::mem::take(&mut thread.served_inline) > 0 => {
                self.next_request(index, software, world)
            }
            // It has let completions go first, and none was its own.
            None if self.spec.are_reactors && room > 0 && software.has_request(world) => {
                self.next_request(index, software, world)
            }
            next => next,
        }
    }

    #[inline(always)]
    fn ring_doorbells(&mut self, index: u32, world: &mut World) {
        while let Some(queue) = self.threads[index as usize].unrung.pop() {
            if world.io.ring_sq_doorbell(queue) {
                self.spend(index, self.costs.doorbell, world);
            }
        }
    }

    /// Consumes a queue's completions on a thread's core, with one doorbell for them all.
    #[inline(always)]
    fn reap(&mut self, queue: QueueId, index: u32, software: &mut impl Software, world: &mut World) {
        world.io.queues[queue.index()].is_flagged = false;
        let mut doorbells = 0;
        if world.io.queues[queue.index()].unconsumed() > 0 {
            while let Some(command) = world.io.queues[queue.index()].consume() {
                if let Some((request, thread)) = software.reaped(queue, command, world) {
                    self.wake(request, thread, index, world);
                }
            }
            doorbells += u64::from(world.io.ring_cq_doorbell(queue));
        }
        if world.io.queues[queue.index()].needs_doorbell() {
            doorbells += u64::from(world.io.ring_sq_doorbell(queue));
        }
        self.spend(index, self.costs.doorbell * doorbells, world);
    }

    /// Hands a request whose commands are done to its thread. The thread `reaper` goes on by itself.
    #[inline(always)]
    fn wake(&mut self, request: RequestId, index: u32, reaper: u32, world: &mut World) {
        if std::mem::take(&mut self.threads[index as usize].is_asleep) {
            self.spend(index, self.costs.context_switch, world);
        }
        if index == reaper {
            self.threads[index as usize].ready.push_back(request);
        } else {
            world.io.agenda.tell(self.event(CpuEvent::Ready { request, thread: index }));
        }
    }
}
