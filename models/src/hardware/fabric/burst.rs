//! Bursts of packets, and their way from port to port.

use gpuiosim_sim_core::{Ticket, Time};

use super::route::RouteHop;
use super::{Fabric, FabricEvent, FabricEvents, PortId};
use crate::base::Agenda;

/// PCIe's three classes of TLP, each with its own credits. A read request is non-posted. Other links carry only `Posted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TlpClass {
    Posted,
    NonPosted,
    Completion,
}

/// Packets of one transfer that travel back to back.
// Its times lie apart so that they are not loaded as one, which stalls the processor just after they were stored as two.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Burst {
    /// When its first byte reaches the port that it is about to cross.
    pub head: Time,
    pub hop: u32,
    /// The data that it carries or, for read requests, asks for.
    pub bytes: u32,
    /// When its last byte reaches that port.
    pub tail: Time,
    pub packets: u32,
    /// The credit that it holds in the buffer where it is.
    pub held: u32,
    pub address: u64,
    /// Happens when its tail reaches the end of the route.
    pub then: Option<Ticket>,
    pub class: TlpClass,
}

impl Burst {
    #[inline(always)]
    pub fn payload(&self) -> u32 {
        if self.class == TlpClass::NonPosted { 0 } else { self.bytes.next_multiple_of(4) }
    }
}

impl Fabric {
    /// Starts a burst on its route. Where that is one free port, most of `forward` is known to be needless.
    #[inline(always)]
    pub(super) fn launch(&mut self, burst: Burst, agenda: &mut Agenda<impl FabricEvents>) {
        let hop = &self.hops[burst.hop as usize];
        let port = &mut self.ports[hop.port.index()];
        if !hop.is_direct || port.has_stalled() {
            return self.forward(&{ burst }, agenda);
        }
        let tail = port.cross(&burst, burst.head, true).1 + hop.latency;
        self.land(&Burst { tail, ..burst }, agenda);
    }

    /// Takes a burst along its route, up to the next port where it needs an event or lacks credit.
    // Nearly every crossing is of a plain port where nothing waits. That loop is small, and exists once.
    #[inline(never)]
    pub(super) fn forward(&mut self, burst: &Burst, agenda: &mut Agenda<impl FabricEvents>) {
        let mut burst = *burst;
        loop {
            let hop = &self.hops[burst.hop as usize];
            let port = &mut self.ports[hop.port.index()];
            if !hop.is_plain || port.has_stalled() {
                return self.forward_with_care(burst, agenda);
            }
            let Some(credit) = port.admit(&burst, hop.is_last) else { return self.stall(burst, agenda) };
            let ready = burst.head;
            if !self.transmit(&mut burst, ready, credit, agenda) {
                return;
            }
        }
    }

    /// Sends the first pieces of a burst that is cut again as bursts of their own. The last keeps the credit and the event.
    #[inline(never)]
    fn forward_with_care(&mut self, mut burst: Burst, agenda: &mut Agenda<impl FabricEvents>) {
        let RouteHop { recut: packet, recut_burst: most, .. } = self.hops[burst.hop as usize];
        if packet < burst.bytes && burst.class != TlpClass::NonPosted {
            while burst.bytes > most {
                let tail = burst.head + (burst.tail - burst.head) * most.into() / burst.bytes.into();
                let packets = most.div_ceil(packet);
                self.offer(Burst { bytes: most, packets, held: 0, tail, then: None, ..burst }, agenda);
                (burst.bytes, burst.head) = (burst.bytes - most, tail);
            }
            burst.packets = burst.packets.max(burst.bytes.div_ceil(packet));
        }
        self.offer(burst, agenda);
    }

    /// Takes a burst across its port and on, or leaves it there to wait.
    fn offer(&mut self, burst: Burst, agenda: &mut Agenda<impl FabricEvents>) {
        let hop = &self.hops[burst.hop as usize];
        let port = &mut self.ports[hop.port.index()];
        match (!port.holds_back(burst.class)).then(|| port.admit(&burst, hop.is_last)).flatten() {
            Some(credit) => self.let_go(burst, credit, agenda),
            None => self.stall(burst, agenda),
        }
    }

    #[inline(never)]
    fn let_go(&mut self, mut burst: Burst, credit: u32, agenda: &mut Agenda<impl FabricEvents>) {
        let ready = self.ports[self.hops[burst.hop as usize].port.index()].ready_time(&burst, agenda.now());
        if self.transmit(&mut burst, ready, credit, agenda) {
            self.forward(&burst, agenda);
        }
    }

    #[cold]
    fn stall(&mut self, burst: Burst, agenda: &mut Agenda<impl FabricEvents>) {
        let RouteHop { port, is_first, is_last, .. } = self.hops[burst.hop as usize];
        self.ports[port.index()].stall(burst, is_first, is_last);
        self.arm(port, agenda);
    }

    /// Sends what a stalled port now has credit for.
    #[inline(never)]
    pub(super) fn resume(&mut self, id: PortId, agenda: &mut Agenda<impl FabricEvents>) {
        self.ports[id.index()].woke(agenda.now());
        while let Some((burst, credit)) = self.ports[id.index()].unstall(agenda.now()) {
            self.let_go(burst, credit, agenda);
        }
        self.arm(id, agenda);
        self.pump(id, agenda);
    }

    /// Makes sure that a stalled port wakes when its credit comes back.
    #[cold]
    fn arm(&mut self, id: PortId, agenda: &mut Agenda<impl FabricEvents>) {
        if let Some(time) = self.ports[id.index()].new_wake_time(agenda.now()) {
            agenda.at(time, FabricEvent::Credited(id));
        }
    }

    /// Puts a burst on the wire. `credit` is what it has taken in the next buffer. Says whether it goes on at once.
    #[inline(always)]
    fn transmit(
        &mut self,
        burst: &mut Burst,
        ready: Time,
        credit: u32,
        agenda: &mut Agenda<impl FabricEvents>,
    ) -> bool {
        let RouteHop { port, upstream, latency, is_first, is_last, folds_next, .. } =
            self.hops[burst.hop as usize];
        let (head, tail) = self.ports[port.index()].cross(burst, ready, is_first);
        if burst.held > 0 {
            // Space comes back packet by packet. A burst that starts once this much is back never overruns.
            let span = burst.tail - burst.head;
            let freed = tail - (span - span / burst.packets.into());
            if self.ports[upstream.index()].give_back(burst.class, burst.held, freed, agenda.now()) {
                self.arm(upstream, agenda);
            }
        }
        (burst.head, burst.tail, burst.held) = (head + latency, tail + latency, credit);
        if !is_last {
            burst.hop += 1;
            if !folds_next {
                agenda.at(burst.head, FabricEvent::Reached { burst: self.bursts.insert(*burst) });
            }
            return folds_next;
        }
        match self.packet_fidelity {
            true => self.land_by_event(*burst, agenda),
            false => self.land(burst, agenda),
        }
        false
    }

    #[cold]
    fn land_by_event(&mut self, burst: Burst, agenda: &mut Agenda<impl FabricEvents>) {
        agenda.at(burst.tail, FabricEvent::Landed { burst: self.bursts.insert(burst) });
    }

    #[cold]
    pub(super) fn landed(&mut self, id: u32, agenda: &mut Agenda<impl FabricEvents>) {
        self.bursts.remove(id);
        self.land(&{ self.bursts[id] }, agenda);
    }

    /// Hands a burst to the memory or device at the end of its route.
    #[inline(always)]
    fn land(&mut self, burst: &Burst, agenda: &mut Agenda<impl FabricEvents>) {
        let hop = &mut self.hops[burst.hop as usize];
        let is_read = burst.class == TlpClass::NonPosted;
        let mut visible = burst.tail;
        if let Some(memory) = hop.memory {
            visible += self.memories[memory.0 as usize].dma(
                agenda.now(),
                burst.address,
                burst.bytes.into(),
                is_read,
            );
        }
        if !is_read {
            hop.last_visible = hop.last_visible.max(visible);
            visible = hop.last_visible;
        }
        self.packets += u64::from(burst.packets);
        if let Some(ticket) = burst.then {
            agenda.held_at(visible, ticket);
        }
    }
}
