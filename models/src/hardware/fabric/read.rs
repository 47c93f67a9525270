//! Reads: requests cut at MRRS, each holding a tag until its last completion has come back.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Gauge, Meter, Readings, Ticket, Time};

use super::control::Order;
use super::route::{BURSTS_PER_POOL, Route};
use super::tx_queue::Outgoing;
use super::{BURST_BYTES, Burst, Fabric, FabricEvent, FabricEvents, RouteId, TlpClass};
use crate::base::Agenda;

pub(crate) const READ_TAGS: Meter = Meter::slots("read_tags", "the device's tags for outstanding PCIe reads");

/// So small a share of a device's tags may lie unused, or be used twice: less than tells the fidelities apart.
const SLIGHT_TAGS: u32 = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReadEngineId(u32);

/// The two routes between a device and a memory, and the device's tags.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dma {
    pub out: RouteId,
    pub back: RouteId,
    pub reader: ReadEngineId,
}

/// A device's read engine.
pub(super) struct ReadEngine {
    owner: String,
    meter: Meter,
    tags: u32,
    in_use: Gauge,
    /// The time for which folded reads have held a tag.
    folded: Duration,
    request_bytes: u32,
    waiting: VecDeque<u32>,
}

impl ReadEngine {
    /// The most that one of its requests asks for on a route.
    #[inline(always)]
    fn request_bytes_on(&self, route: &Route) -> u32 {
        self.request_bytes.min(route.request_bytes)
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        readings.busy(
            &self.owner,
            self.meter,
            (self.in_use.area(now) + self.folded.as_secs()) / f64::from(self.tags),
        );
    }
}

#[derive(Clone, Copy)]
pub(super) struct DmaRead {
    dma: Dma,
    address: u64,
    unasked: u64,
    unreturned: u64,
    is_priority: bool,
    done: Ticket,
}

/// How much of a read has been asked for, after one try.
#[derive(PartialEq, Eq)]
enum Requested {
    /// No more than before, for want of tags.
    Nothing,
    Part,
    All,
}

impl Fabric {
    /// A read engine whose requests ask for at most `request_bytes` (MRRS).
    pub fn add_read_engine(
        &mut self,
        owner: String,
        meter: Meter,
        tags: u32,
        request_bytes: u32,
    ) -> ReadEngineId {
        self.read_engines.push(ReadEngine {
            owner,
            meter,
            tags,
            in_use: Gauge::default(),
            folded: Duration::ZERO,
            request_bytes,
            waiting: VecDeque::new(),
        });
        ReadEngineId(self.read_engines.len() as u32 - 1)
    }

    /// Reads data in its turn. `done` happens when the last byte has arrived.
    #[inline(always)]
    pub fn read(
        &mut self,
        dma: Dma,
        address: u64,
        bytes: u64,
        done: Ticket,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        self.start_read(&dma, address, bytes, false, done, agenda);
    }

    /// Reads SQEs, PRP lists or the like, ahead of waiting data at both ends.
    #[inline(always)]
    pub fn priority_read(
        &mut self,
        dma: Dma,
        address: u64,
        bytes: u64,
        done: Ticket,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        match self.fold_read(&dma, address, bytes, agenda.now()) {
            Some(time) => agenda.held_at(time, done),
            None => self.start_read(&dma, address, bytes, true, done, agenda),
        }
    }

    /// When a small read is back, if it needs no event on its way.
    #[inline(never)]
    fn fold_read(&mut self, dma: &Dma, address: u64, bytes: u64, now: Time) -> Option<Time> {
        let (reader, out, back) = (
            &self.read_engines[dma.reader.0 as usize],
            &self.routes[dma.out.0 as usize],
            &self.routes[dma.back.0 as usize],
        );
        let request_bytes = reader.request_bytes_on(out);
        let tags = (bytes + u64::from(request_bytes) - 1) >> request_bytes.trailing_zeros();
        let answer = Self::completions(dma.back, back, request_bytes, bytes, None);
        let has_tags =
            tags <= (reader.tags / SLIGHT_TAGS).into() && reader.in_use.level() + tags <= reader.tags.into();
        if !(has_tags
            && answer.fits_a_burst(back)
            && self.folds(dma.out, Order::BehindData, now)
            && self.folds(dma.back, Order::Any, now))
        {
            return None;
        }
        let (requests, answer) = (
            Self::requests(out, address, bytes as u32, tags as u32, now),
            answer.burst(back, bytes as u32, now + back.lead),
        );
        let time = self.pass(requests, now) + self.pass(answer, now);
        self.read_engines[dma.reader.0 as usize].folded += time * tags;
        Some(self.routes[dma.back.0 as usize].in_turn(now + time))
    }

    #[inline(always)]
    fn requests(route: &Route, address: u64, bytes: u32, tags: u32, now: Time) -> Burst {
        let (hop, class, ready) = (route.first_hop, TlpClass::NonPosted, now + route.lead);
        Burst { hop, class, bytes, packets: tags, held: 0, address, head: ready, tail: ready, then: None }
    }

    #[inline(always)]
    fn completions(
        id: RouteId,
        route: &Route,
        request_bytes: u32,
        bytes: u64,
        delivered: Option<Ticket>,
    ) -> Outgoing {
        let packet = route.completion_payload.min(request_bytes);
        Outgoing { route: id, class: TlpClass::Completion, packet, address: 0, bytes, delivered, sent: None }
    }

    #[inline(never)]
    fn start_read(
        &mut self,
        dma: &Dma,
        address: u64,
        bytes: u64,
        is_priority: bool,
        done: Ticket,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        let read = self.reads.insert(DmaRead {
            dma: *dma,
            address,
            unasked: bytes,
            unreturned: bytes,
            is_priority,
            done,
        });
        if self.read_engines[dma.reader.0 as usize].waiting.is_empty()
            && self.ask_once(read, agenda) == Requested::All
        {
            return;
        }
        let waiting = &mut self.read_engines[dma.reader.0 as usize].waiting;
        match is_priority {
            true => waiting.insert(waiting.partition_point(|&other| self.reads[other].is_priority), read),
            false => waiting.push_back(read),
        }
        self.ask(dma.reader, agenda);
    }

    /// Sends requests while there are tags.
    #[inline(never)]
    fn ask(&mut self, id: ReadEngineId, agenda: &mut Agenda<impl FabricEvents>) {
        while let Some(&read) = self.read_engines[id.0 as usize].waiting.front() {
            match self.ask_once(read, agenda) {
                Requested::Nothing => return,
                Requested::Part => {}
                Requested::All => _ = self.read_engines[id.0 as usize].waiting.pop_front(),
            }
        }
    }

    /// Sends one burst of a read's requests.
    #[inline(always)]
    fn ask_once(&mut self, index: u32, agenda: &mut Agenda<impl FabricEvents>) -> Requested {
        let read = &mut self.reads[index];
        let (reader, route) =
            (&mut self.read_engines[read.dma.reader.0 as usize], &self.routes[read.dma.out.0 as usize]);
        let request_bytes = reader.request_bytes_on(route);
        let (shift, free) = (request_bytes.trailing_zeros(), reader.tags - reader.in_use.level() as u32);
        let burst_requests =
            route.burst_requests.min(reader.tags / BURSTS_PER_POOL).min(BURST_BYTES >> shift);
        let wanted = read.unasked.min(u64::from(burst_requests.max(1) << shift)) as u32;
        let bytes = wanted.min(free.min(BURST_BYTES) << shift);
        // Tags come back as they went, so bursts that were cut to the few at hand would stay in ever smaller pieces.
        if bytes == 0 || bytes < wanted && wanted >> shift <= reader.tags / SLIGHT_TAGS {
            return Requested::Nothing;
        }
        let tags = (bytes + request_bytes - 1) >> shift;
        reader.in_use.raise(agenda.now(), tags.into());
        let answered = FabricEvent::Answered { read: index, bytes: bytes as u16, tags: tags as u16 };
        let burst = Burst {
            then: Some(agenda.hold(answered)),
            ..Self::requests(route, read.address, bytes, tags, agenda.now())
        };
        read.address += u64::from(bytes);
        read.unasked -= u64::from(bytes);
        let asked = if read.unasked == 0 { Requested::All } else { Requested::Part };
        self.launch(burst, agenda);
        asked
    }

    #[inline]
    pub(super) fn answer(
        &mut self,
        read: u32,
        bytes: u16,
        tags: u16,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        let DmaRead { dma, is_priority, .. } = self.reads[read];
        let request_bytes =
            self.read_engines[dma.reader.0 as usize].request_bytes_on(&self.routes[dma.out.0 as usize]);
        let delivered = Some(agenda.hold(FabricEvent::Returned { read, bytes, tags }));
        let outgoing = Self::completions(
            dma.back,
            &self.routes[dma.back.0 as usize],
            request_bytes,
            bytes.into(),
            delivered,
        );
        if is_priority { self.send_whole(outgoing, agenda) } else { self.send_in_turn(outgoing, agenda) }
    }

    #[inline]
    pub(super) fn returned(
        &mut self,
        index: u32,
        bytes: u16,
        tags: u16,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        let read = &mut self.reads[index];
        let reader = read.dma.reader;
        read.unreturned -= u64::from(bytes);
        if read.unreturned == 0 {
            agenda.tell_held(read.done);
            self.reads.remove(index);
        }
        self.read_engines[reader.0 as usize].in_use.lower(agenda.now(), tags.into());
        if !self.read_engines[reader.0 as usize].waiting.is_empty() {
            self.ask(reader, agenda);
        }
    }
}
