//! Doorbells, CQEs and the reads of SQEs and lists: TLPs so small that their way is worked out at once, with no event on it.
//!
//! Each port is charged the wire time now, and the TLP waits there as long as one that came now would. It takes no credit.
//! So it travels as a burst wherever credit or tags could be the limit, or an address is translated.

use gpuiosim_sim_core::{Duration, Time};

use super::{Burst, Fabric, RouteId, TlpClass};

/// Whether a TLP must find that the data sent before it has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Order {
    Any,
    BehindData,
}

impl Fabric {
    /// The strictest order that a route keeps without events, if its TLPs can do without.
    pub(super) fn folded_order(&self, route: RouteId) -> Option<Order> {
        let specs = || self.hops_of(route).map(|hop| &self.ports[hop.port.index()].spec);
        let is_ample = specs().all(|spec| spec.buffer.too_small.is_none());
        // Data that is still on its way to a slower port has not yet been charged to it.
        let first = specs().next()?.rate;
        let order = if specs().all(|spec| spec.rate >= first) { Order::BehindData } else { Order::Any };
        (is_ample && self.hops_of(route).all(|hop| hop.is_plain)).then_some(order)
    }

    #[inline(always)]
    pub(super) fn folds(&self, route: RouteId, order: Order, now: Time) -> bool {
        self.routes[route.0 as usize].folded_order >= Some(order)
            && self.hops_of(route).all(|hop| self.ports[hop.port.index()].calm_from <= now)
    }

    /// Charges a route's ports for a burst that starts on it now, and gives the time until its tail is at the end.
    #[inline(always)]
    pub(super) fn pass(&mut self, mut burst: Burst, now: Time) -> Duration {
        let mut earlier = Duration::ZERO;
        for hop in &self.hops[burst.hop as usize..] {
            let port = &mut self.ports[hop.port.index()];
            let (head, tail) = match earlier {
                Duration::ZERO => port.cross(&burst, burst.head, hop.is_first),
                _ => port.cross_early(&burst),
            };
            (burst.head, burst.tail) = (head + hop.latency, tail + hop.latency);
            if hop.is_last {
                if let Some(memory) = hop.memory {
                    let is_read = burst.class == TlpClass::NonPosted;
                    earlier +=
                        self.memories[memory.0 as usize].dma(now, burst.address, burst.bytes.into(), is_read);
                }
                break;
            }
            // A port where flows merge is reserved by what reaches it now.
            if !hop.folds_next {
                let ahead = burst.head - now;
                (earlier, burst.head, burst.tail) = (earlier + ahead, now, burst.tail - ahead);
            }
        }
        self.packets += u64::from(burst.packets);
        earlier + (burst.tail - now)
    }
}
