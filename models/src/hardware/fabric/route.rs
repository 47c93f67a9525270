//! The ports between two endpoints, fixed before the run starts.

use gpuiosim_sim_core::{Duration, Time};

use super::control::Order;
use super::{BURST_BYTES, Fabric, MemoryId, PortId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RouteId(pub(super) u32);

/// A port, and what follows it up to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RouteLeg {
    pub port: PortId,
    pub latency: Duration,
    /// From this port on, packets carry at most this much.
    pub recut: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct RouteSpec {
    /// Time inside the sender, before its port.
    pub lead: Duration,
    pub legs: Vec<RouteLeg>,
    /// Largest payload of a write, and of a completion.
    pub write_payload: u32,
    pub completion_payload: u32,
    /// The memory at the far end, if its bandwidth and latency matter.
    pub memory: Option<MemoryId>,
}

impl RouteSpec {
    /// Over these ports, which share `latency` equally, in packets of one size.
    pub fn over(ports: &[PortId], latency: Duration, packet: u32) -> Self {
        let leg = |&port| RouteLeg { port, latency: latency / ports.len() as u64, recut: None };
        let legs = ports.iter().map(leg).collect();
        Self { lead: Duration::ZERO, legs, write_payload: packet, completion_payload: packet, memory: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RouteHop {
    pub port: PortId,
    /// The port before it, whose credit a burst holds here.
    pub upstream: PortId,
    pub latency: Duration,
    pub recut: u32,
    /// Most bytes in a burst once it is cut again.
    pub recut_burst: u32,
    pub is_first: bool,
    pub is_last: bool,
    /// Whether it only serialises: it cuts nothing, and translates nothing.
    pub is_plain: bool,
    /// Whether it is that, is the whole route, and lands a burst without an event.
    pub is_direct: bool,
    /// Whether the next port is fed by this one alone, so that it can be reserved without an event.
    pub folds_next: bool,
    pub memory: Option<MemoryId>,
    /// When the route's last write became visible. A later one may not be seen before it.
    pub last_visible: Time,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub first_hop: u32,
    pub first_port: PortId,
    pub lead: Duration,
    pub write_payload: u32,
    pub completion_payload: u32,
    /// Most bytes, and most read requests, in one burst.
    pub burst_bytes: u32,
    pub burst_requests: u32,
    /// The most that a read request on it asks for, if the requester's MRRS is no less.
    pub request_bytes: u32,
    /// Whether its control TLPs need no events, and when the last such one arrives.
    pub folded_order: Option<Order>,
    pub last_folded: Time,
}

/// A burst takes at most this share of a pool of credits or tags, so that a tight pool limits both
/// fidelities alike.
pub(super) const BURSTS_PER_POOL: u32 = 8;

impl Fabric {
    pub fn add_route(&mut self, spec: &RouteSpec) -> RouteId {
        let first_hop = self.hops.len() as u32;
        let (burst_bytes, burst_requests) = self.burst_limits(&spec.legs);
        for (index, leg) in spec.legs.iter().enumerate() {
            let recut = leg.recut.unwrap_or(u32::MAX);
            let most = self.burst_limits(&spec.legs[index..]).0;
            self.ports[leg.port.index()].is_used = true;
            let is_plain = leg.recut.is_none() && self.ports[leg.port.index()].spec.iommu.is_none();
            self.hops.push(RouteHop {
                port: leg.port,
                upstream: spec.legs[index.saturating_sub(1)].port,
                latency: leg.latency,
                recut,
                recut_burst: whole_packets(most, recut),
                is_first: index == 0,
                is_last: index + 1 == spec.legs.len(),
                is_plain,
                is_direct: is_plain && spec.legs.len() == 1 && !self.packet_fidelity,
                folds_next: false,
                memory: spec.memory,
                last_visible: Time::ZERO,
            });
        }
        let &RouteSpec { lead, write_payload, completion_payload, .. } = spec;
        self.routes.push(Route {
            first_hop,
            first_port: spec.legs[0].port,
            lead,
            write_payload,
            completion_payload,
            burst_bytes,
            burst_requests,
            request_bytes: BURST_BYTES,
            folded_order: None,
            last_folded: Time::ZERO,
        });
        RouteId(self.routes.len() as u32 - 1)
    }

    /// Carries a chunk as one burst, on a route without flow control. Gives the time at which it has arrived.
    pub fn carry_whole(&mut self, route: RouteId, bytes: u64, now: Time) -> Time {
        let (mut head, mut tail) = (now, now);
        for hop in &self.hops[self.routes[route.0 as usize].first_hop as usize..] {
            let (first, last) = self.ports[hop.port.index()].cross_whole(bytes, head);
            (head, tail) = (first + hop.latency, last.max(tail) + hop.latency);
            if hop.is_last {
                break;
            }
        }
        tail
    }

    pub(super) fn hops_of(&self, route: RouteId) -> impl Iterator<Item = &RouteHop> {
        let mut has_ended = false;
        let hops = self.hops[self.routes[route.0 as usize].first_hop as usize..].iter();
        hops.take_while(move |hop| !std::mem::replace(&mut has_ended, hop.is_last))
    }

    /// The time that so many bytes take when nothing waits, and each port stores them whole.
    pub fn idle_time(&self, route: RouteId, bytes: u64) -> Duration {
        let hop = |hop: &RouteHop| hop.latency + self.ports[hop.port.index()].time_for(bytes);
        self.hops_of(route).map(hop).fold(self.routes[route.0 as usize].lead, |sum, time| sum + time)
    }

    /// The longest wait at any port of a route but the sender's own, and the bytes that wait there.
    pub fn longest_queue(&self, route: RouteId, now: Time) -> (Duration, f64) {
        let ports = self.hops_of(route).skip(1).map(|hop| &self.ports[hop.port.index()]);
        let longest = ports.map(|port| (port.backlog(now), port.spec.rate)).max_by_key(|&(wait, _)| wait);
        longest.map_or((Duration::ZERO, 0.0), |(wait, rate)| (wait, wait.as_secs() * rate.0))
    }

    /// Cuts the read requests that go out on a route at this power of two.
    pub fn limit_read_requests(&mut self, route: RouteId, bytes: u32) {
        self.routes[route.0 as usize].request_bytes = bytes;
    }

    /// The bytes and read requests that a burst may hold on these legs. Zero means one packet.
    fn burst_limits(&self, legs: &[RouteLeg]) -> (u32, u32) {
        if self.packet_fidelity {
            return (0, 0);
        }
        let buffers = legs[..legs.len() - 1].iter().map(|leg| self.ports[leg.port.index()].spec.buffer);
        buffers.fold((BURST_BYTES, u32::MAX), |(bytes, requests), buffer| {
            (bytes.min(buffer.bytes / BURSTS_PER_POOL), requests.min(buffer.read_requests / BURSTS_PER_POOL))
        })
    }

    /// Finds the ports where no flows merge. Call it once every route is added.
    pub fn fold_hops(&mut self) {
        if self.packet_fidelity {
            return;
        }
        let mut feeder = vec![None; self.ports.len()];
        let mut merges = vec![false; self.ports.len()];
        for (index, hop) in self.hops.iter().enumerate() {
            let from = (!hop.is_first).then(|| self.hops[index - 1]).map(|from| (from.port, from.latency));
            merges[hop.port.index()] |=
                from.is_none() || *feeder[hop.port.index()].get_or_insert(from) != from;
        }
        for index in 1..self.hops.len() {
            self.hops[index - 1].folds_next = !merges[self.hops[index].port.index()];
        }
        for index in 0..self.routes.len() {
            self.routes[index].folded_order = self.folded_order(RouteId(index as u32));
        }
    }
}

impl Route {
    /// When a folded TLP arrives that would at `time`, behind those before it.
    #[inline(always)]
    pub fn in_turn(&mut self, time: Time) -> Time {
        self.last_folded = self.last_folded.max(time);
        self.last_folded
    }
}

/// The most that whole packets carry within `limit`, and at least one packet.
pub(super) fn whole_packets(limit: u32, packet: u32) -> u32 {
    // Packet sizes are powers of two.
    (limit & !(packet - 1)).max(packet)
}
