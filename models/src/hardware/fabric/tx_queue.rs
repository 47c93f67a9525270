//! How a device feeds its own port.
//!
//! Doorbells and CQEs go straight to the port. Data waits in the device and is let out a transmit
//! buffer at a time, transfers taking turns every 4 KiB.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Duration, Ticket, Time};

use super::control::Order;
use super::route::{Route, whole_packets};
use super::{BURST_BYTES, Burst, Fabric, FabricEvent, FabricEvents, PortId, RouteId, TlpClass};
use crate::base::Agenda;

/// A write from one endpoint to another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PostedWrite {
    pub route: RouteId,
    /// Where it lands. Only an IOMMU cares.
    pub address: u64,
    /// More than zero.
    pub bytes: u64,
    /// Happens when its last byte is visible at the far end.
    pub delivered: Option<Ticket>,
}

/// A transfer, or the completions for some read requests.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outgoing {
    pub route: RouteId,
    pub class: TlpClass,
    /// The payload of each packet.
    pub packet: u32,
    pub address: u64,
    pub bytes: u64,
    pub delivered: Option<Ticket>,
    /// Told once the last byte is at the port, so that whatever is sent next stays behind it.
    pub sent: Option<Ticket>,
}

impl Outgoing {
    #[inline(always)]
    pub fn fits_a_burst(&self, route: &Route) -> bool {
        self.bytes <= u64::from(route.burst_bytes & !(self.packet - 1))
    }

    /// Its first `bytes`, which are at the port by `ready`.
    #[inline(always)]
    pub fn burst(&self, route: &Route, bytes: u32, ready: Time) -> Burst {
        Burst {
            hop: route.first_hop,
            class: self.class,
            bytes,
            packets: (bytes + self.packet - 1) >> self.packet.trailing_zeros(),
            held: 0,
            address: self.address,
            head: ready,
            tail: ready,
            then: self.delivered,
        }
    }
}

#[derive(Debug)]
struct Queued {
    outgoing: Outgoing,
    /// The bytes that have left.
    cut: u64,
    /// When it was handed over. It is at the port once the route's lead has passed.
    since: Time,
}

impl Queued {
    #[inline(always)]
    fn next_burst(&mut self, routes: &[Route], now: Time) -> Burst {
        let (outgoing, cut) = (&self.outgoing, self.cut);
        let route = &routes[outgoing.route.0 as usize];
        let to_boundary = BURST_BYTES - (cut % u64::from(BURST_BYTES)) as u32;
        let most = whole_packets(route.burst_bytes, outgoing.packet).min(to_boundary);
        let bytes = (outgoing.bytes - cut).min(most.into()) as u32;
        self.cut += u64::from(bytes);
        let burst = outgoing.burst(route, bytes, now.max(self.since + route.lead));
        Burst {
            address: burst.address + cut,
            then: burst.then.filter(|_| self.cut == outgoing.bytes),
            ..burst
        }
    }
}

#[derive(Debug)]
#[repr(C)]
pub(super) struct TxQueue {
    /// When the device's own bursts have left, and how many of them wait for credit.
    pub sent_until: Time,
    pub stalled: u32,
    pub drain_pending: bool,
    /// The wire time of the transmit buffer.
    window: Duration,
    backlog: VecDeque<Queued>,
}

impl TxQueue {
    pub fn new(window: Duration) -> Self {
        Self { backlog: VecDeque::new(), window, sent_until: Time::ZERO, stalled: 0, drain_pending: false }
    }

    fn has_room(&self, time: Time) -> bool {
        self.sent_until <= time + self.window
    }
}

impl Fabric {
    /// Sends a small write ahead of the sender's waiting data, and behind what has left.
    #[inline(always)]
    pub fn post(&mut self, transfer: PostedWrite, agenda: &mut Agenda<impl FabricEvents>) {
        self.post_in_packets(transfer, self.routes[transfer.route.0 as usize].write_payload, agenda);
    }

    /// As `post`, for small writes that follow each other and so travel as one burst. `packet` is a power of two.
    #[inline(always)]
    pub fn post_in_packets(
        &mut self,
        transfer: PostedWrite,
        packet: u32,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        self.post_with(transfer, packet, Order::BehindData, agenda);
    }

    /// As `post`, for a doorbell, which follows no data on its route.
    #[inline(always)]
    pub fn ring(&mut self, transfer: PostedWrite, agenda: &mut Agenda<impl FabricEvents>) {
        self.post_with(transfer, self.routes[transfer.route.0 as usize].write_payload, Order::Any, agenda);
    }

    #[inline(never)]
    fn post_with(
        &mut self,
        transfer: PostedWrite,
        packet: u32,
        order: Order,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        let PostedWrite { route: id, address, bytes, delivered } = transfer;
        let (outgoing, route) =
            (Outgoing { packet, ..self.write(id, address, bytes, delivered) }, &self.routes[id.0 as usize]);
        // A route of one port needs no event in any case.
        if self.hops[route.first_hop as usize].is_last
            || !(outgoing.fits_a_burst(route) && self.folds(id, order, agenda.now()))
        {
            return self.send_whole(outgoing, agenda);
        }
        let now = agenda.now();
        let time = now + self.pass(outgoing.burst(route, bytes as u32, now + route.lead), now);
        if let Some(ticket) = delivered {
            agenda.held_at(self.routes[id.0 as usize].in_turn(time), ticket);
        }
    }

    /// Sends data in its turn. `sent` is told when its last byte is at the port.
    #[inline(always)]
    pub fn stream(
        &mut self,
        transfer: PostedWrite,
        sent: Option<Ticket>,
        agenda: &mut Agenda<impl FabricEvents>,
    ) {
        let PostedWrite { route, address, bytes, delivered } = transfer;
        self.send_in_turn(Outgoing { sent, ..self.write(route, address, bytes, delivered) }, agenda);
    }

    #[inline(always)]
    fn write(&self, route: RouteId, address: u64, bytes: u64, delivered: Option<Ticket>) -> Outgoing {
        let packet = self.routes[route.0 as usize].write_payload;
        Outgoing { route, class: TlpClass::Posted, packet, address, bytes, delivered, sent: None }
    }

    /// Has a device send nothing for a time, which counts as its link's.
    pub fn pause(&mut self, route: RouteId, time: Duration, now: Time) {
        let route = &self.routes[route.0 as usize];
        self.ports[route.first_port.index()].pause(now + route.lead, time);
    }

    /// Sends what nothing waits to see sent, ahead of waiting data.
    #[inline(always)]
    pub(super) fn send_whole(&mut self, outgoing: Outgoing, agenda: &mut Agenda<impl FabricEvents>) {
        let route = &self.routes[outgoing.route.0 as usize];
        if outgoing.fits_a_burst(route) {
            self.launch(outgoing.burst(route, outgoing.bytes as u32, agenda.now() + route.lead), agenda);
        } else {
            self.send_bursts(Queued { outgoing, cut: 0, since: agenda.now() }, agenda);
        }
    }

    #[cold]
    fn send_bursts(&mut self, mut queued: Queued, agenda: &mut Agenda<impl FabricEvents>) {
        while queued.cut < queued.outgoing.bytes {
            let burst = queued.next_burst(&self.routes, agenda.now());
            self.forward(&burst, agenda);
        }
    }

    #[inline(always)]
    pub(super) fn send_in_turn(&mut self, outgoing: Outgoing, agenda: &mut Agenda<impl FabricEvents>) {
        let route = &self.routes[outgoing.route.0 as usize];
        let (port, ready) = (route.first_port, agenda.now() + route.lead);
        let tx_queue = &mut self.ports[port.index()].tx_queue;
        let is_next = tx_queue.backlog.is_empty() && tx_queue.stalled == 0 && tx_queue.has_room(ready);
        if is_next && outgoing.fits_a_burst(route) {
            self.launch(outgoing.burst(route, outgoing.bytes as u32, ready), agenda);
            return outgoing.sent.into_iter().for_each(|sent| agenda.tell_held(sent));
        }
        tx_queue.backlog.push_back(Queued { outgoing, cut: 0, since: agenda.now() });
        self.pump(port, agenda);
    }

    /// Moves waiting data to the port while its transmit buffer has room.
    #[inline(never)]
    pub(super) fn pump(&mut self, port: PortId, agenda: &mut Agenda<impl FabricEvents>) {
        loop {
            let tx_queue = &mut self.ports[port.index()].tx_queue;
            let Some(next) = tx_queue.backlog.front().filter(|_| tx_queue.stalled == 0) else { return };
            let lead = self.routes[next.outgoing.route.0 as usize].lead;
            if !tx_queue.has_room(agenda.now() + lead) {
                if !std::mem::replace(&mut tx_queue.drain_pending, true) {
                    agenda.at(tx_queue.sent_until - lead, FabricEvent::Drained(port));
                }
                return;
            }
            let next = &mut tx_queue.backlog[0];
            let burst = next.next_burst(&self.routes, agenda.now());
            let (is_last, sent) = (next.cut == next.outgoing.bytes, next.outgoing.sent);
            if is_last {
                tx_queue.backlog.pop_front();
            } else if next.cut.is_multiple_of(BURST_BYTES.into()) && tx_queue.backlog.len() > 1 {
                let queued = tx_queue.backlog.pop_front();
                tx_queue.backlog.extend(queued);
            }
            self.forward(&burst, agenda);
            if let Some(sent) = sent.filter(|_| is_last) {
                agenda.tell_held(sent);
            }
        }
    }
}
