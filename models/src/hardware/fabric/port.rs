//! One direction of a link: serialises packets in arrival order, within the credit that the receiver grants.
//!
//! A burst without credit stalls, and so do those that PCIe's ordering rules keep behind it: nothing passes
//! a write, except a completion with relaxed ordering; writes and completions pass stalled reads. A full
//! buffer thus holds up traffic for other destinations too. There is one virtual channel.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Bandwidth, Clock, Duration, Meter, Readings, Server, Time};

use super::credits::Credits;
use super::tx_queue::TxQueue;
use super::{Burst, Iommu, TlpClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PortId(pub(super) u32);

impl PortId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The input buffer at the far end of a port.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputBuffer {
    /// Payload bytes of writes, and again of completions.
    pub bytes: u32,
    pub read_requests: u32,
    /// Time for the news of free space to reach the sender.
    pub return_delay: Duration,
    /// Whether completions may pass stalled writes.
    pub relaxed_ordering: bool,
    /// Its key, if it is smaller than what the link carries while credit comes back, and so can be a limit by itself.
    pub too_small: Option<&'static str>,
}

pub(crate) struct PortSpec {
    pub owner: String,
    pub meter: Meter,
    pub rate: Bandwidth,
    /// Wire bytes besides the payload of a write or read request, and of a completion.
    pub request_overhead: u32,
    pub completion_overhead: u32,
    pub buffer: InputBuffer,
    /// Data that a device may queue here, where it is the first port of a route.
    pub transmit_buffer: u64,
    pub iommu: Option<Box<Iommu>>,
}

impl PortSpec {
    /// A port without headers, whose buffers are never the limit.
    pub fn plain(owner: &str, meter: Meter, rate: Bandwidth, transmit_buffer: u64) -> Self {
        let buffer = InputBuffer {
            bytes: 1 << 24,
            read_requests: 0,
            return_delay: Duration::ZERO,
            relaxed_ordering: false,
            too_small: None,
        };
        let owner = owner.to_owned();
        Self {
            owner,
            meter,
            rate,
            request_overhead: 0,
            completion_overhead: 0,
            buffer,
            transmit_buffer,
            iommu: None,
        }
    }
}

#[derive(Debug)]
struct Stalled {
    burst: Burst,
    order: u64,
    is_first: bool,
    is_last: bool,
}

// What every crossing needs comes first, in one line of the processor's cache.
#[repr(C, align(64))]
pub(super) struct Port {
    wire: Server,
    byte_clock: Clock,
    return_delay: Duration,
    /// Wire bytes besides the payload, by class.
    overheads: [u32; 3],
    stalled_now: u32,
    /// From when it has gone without a stall for long enough that its credit is taken to be no limit.
    pub calm_from: Time,
    pub tx_queue: TxQueue,
    credits: [Credits; 3],
    stalled: [VecDeque<Stalled>; 3],
    stalled_bytes: u64,
    stalls: u64,
    /// The earliest `Credited` event on the agenda.
    wakes_at: Time,
    /// Time for which the wire stood idle while a burst waited for credit.
    starved: Duration,
    pub spec: Box<PortSpec>,
    pub is_used: bool,
}

/// The meter of time for which an ample port works or waits for credit. It is a symptom, and no resource.
pub(crate) const BLOCKED: Meter = Meter::slots("blocked", "a port's credit, for which its wire stands idle");

/// Many round trips of credit: stalls come in bouts, between which a port is briefly clear.
const CALM: Duration = Duration::from_us(50);
/// Credit is granted in units of 16 B.
const CREDIT_BYTES: u32 = 16;

fn credit_for(burst: &Burst, is_last: bool) -> u32 {
    match burst.class {
        // An endpoint takes whatever reaches it.
        _ if is_last => 0,
        TlpClass::NonPosted => burst.packets,
        _ => burst.bytes.next_multiple_of(CREDIT_BYTES),
    }
}

impl Port {
    pub fn new(spec: PortSpec) -> Self {
        let byte_clock = Clock::per_byte(spec.rate);
        let InputBuffer { bytes, read_requests, return_delay, .. } = spec.buffer;
        Self {
            wire: Server::default(),
            byte_clock,
            return_delay,
            overheads: [spec.request_overhead, spec.request_overhead, spec.completion_overhead],
            credits: [bytes, read_requests, bytes].map(Credits::new),
            stalled: Default::default(),
            stalled_now: 0,
            calm_from: Time::ZERO,
            stalled_bytes: 0,
            stalls: 0,
            wakes_at: Time::NEVER,
            starved: Duration::ZERO,
            tx_queue: TxQueue::new(byte_clock.ticks(spec.transmit_buffer)),
            spec: Box::new(spec),
            is_used: false,
        }
    }

    /// Whether a stalled write that arrived before `order` holds back a burst of this class.
    fn is_behind_a_write(&self, class: TlpClass, order: u64) -> bool {
        let may_pass = class == TlpClass::Completion && self.spec.buffer.relaxed_ordering;
        !may_pass && self.stalled[TlpClass::Posted as usize].front().is_some_and(|write| write.order < order)
    }

    #[inline(always)]
    pub fn has_stalled(&self) -> bool {
        self.stalled_now > 0
    }

    /// Whether a burst that has just arrived must stay behind a stalled one.
    pub fn holds_back(&self, class: TlpClass) -> bool {
        !self.stalled[class as usize].is_empty() || self.is_behind_a_write(class, u64::MAX)
    }

    /// Takes credit for a burst that nothing holds back, if there is enough.
    #[inline(always)]
    pub fn admit(&mut self, burst: &Burst, is_last: bool) -> Option<u32> {
        let (credit, time) = (credit_for(burst, is_last), self.wire.free_at().max(burst.head));
        (is_last || self.credits[burst.class as usize].take(credit, time)).then_some(credit)
    }

    pub fn stall(&mut self, burst: Burst, is_first: bool, is_last: bool) {
        self.stalled[burst.class as usize].push_back(Stalled {
            burst,
            order: self.stalls,
            is_first,
            is_last,
        });
        self.stalls += 1;
        self.stalled_bytes += u64::from(burst.payload());
        (self.stalled_now, self.calm_from) = (self.stalled_now + 1, Time::NEVER);
        self.tx_queue.stalled += u32::from(is_first);
    }

    /// The first stalled burst of each class that the ordering rules let go.
    fn candidates(&self) -> impl Iterator<Item = &Stalled> {
        let firsts = self.stalled.iter().filter_map(VecDeque::front);
        firsts.filter(|first| !self.is_behind_a_write(first.burst.class, first.order))
    }

    fn credit_time(&self, stalled: &Stalled) -> Option<Time> {
        self.credits[stalled.burst.class as usize].time_for(credit_for(&stalled.burst, stalled.is_last))
    }

    /// Takes credit for the oldest stalled burst that may go now.
    pub fn unstall(&mut self, now: Time) -> Option<(Burst, u32)> {
        let free_at = self.wire.free_at().max(now);
        let ready = |first: &&Stalled| {
            self.credit_time(first).is_some_and(|time| time <= free_at.max(first.burst.head))
        };
        let class = self.candidates().filter(ready).min_by_key(|first| first.order)?.burst.class as usize;
        let Stalled { burst, is_first, is_last, .. } = self.stalled[class].pop_front()?;
        self.stalled_now -= 1;
        if self.stalled_now == 0 {
            self.calm_from = now + CALM;
        }
        self.stalled_bytes -= u64::from(burst.payload());
        self.tx_queue.stalled -= u32::from(is_first);
        self.starved += now.since(self.wire.free_at().max(burst.head));
        let credit = credit_for(&burst, is_last);
        let taken = self.credits[class].take(credit, free_at.max(burst.head));
        debug_assert!(taken);
        Some((burst, credit))
    }

    /// When a stalled burst can next go, if that is known and no event covers it yet.
    pub fn new_wake_time(&mut self, now: Time) -> Option<Time> {
        let time = self.candidates().filter_map(|first| self.credit_time(first)).min()?.max(now);
        (time < self.wakes_at).then(|| {
            self.wakes_at = time;
            time
        })
    }

    pub fn woke(&mut self, now: Time) {
        if self.wakes_at <= now {
            self.wakes_at = Time::NEVER;
        }
    }

    /// Notes that the receiver frees space at `time`, and says whether a burst waits for it.
    #[inline(always)]
    pub fn give_back(&mut self, class: TlpClass, amount: u32, time: Time, now: Time) -> bool {
        self.credits[class as usize].give_back(amount, time + self.return_delay, now);
        self.stalled_now > 0
    }

    /// When a burst that may go is ready for the wire: after any stall, and once its address is translated.
    pub fn ready_time(&mut self, burst: &Burst, now: Time) -> Time {
        let arrived = burst.head.max(now);
        let iommu = self.spec.iommu.as_mut().filter(|_| burst.class != TlpClass::Completion);
        iommu.map_or(arrived, |iommu| iommu.translate(burst.address, arrived))
    }

    /// Reserves the wire, and gives the times at which the burst's head and tail leave.
    #[inline(always)]
    pub fn cross(&mut self, burst: &Burst, ready: Time, is_first: bool) -> (Time, Time) {
        let head = self.wire.free_at().max(ready);
        let end = self.wire.serve(head, self.wire_time(burst));
        self.tx_queue.sent_until = if is_first { end } else { self.tx_queue.sent_until };
        (head, end.max(burst.tail))
    }

    /// The same for a folded TLP, which will really come later. It leaves an idle wire idle, or those that are folded at
    /// one instant would queue in the order of their senders, and not of their arrival.
    #[inline(always)]
    pub fn cross_early(&mut self, burst: &Burst) -> (Time, Time) {
        if self.wire.free_at() > burst.head {
            return self.cross(burst, burst.head, false);
        }
        let time = self.wire_time(burst);
        self.wire.count(time);
        (burst.head, burst.tail.max(burst.head + time))
    }

    #[inline(always)]
    fn wire_time(&self, burst: &Burst) -> Duration {
        self.byte_clock.ticks((burst.payload() + burst.packets * self.overheads[burst.class as usize]).into())
    }

    /// Reserves the wire for bytes that have no headers, and gives the times at which the first and the last leave.
    pub fn cross_whole(&mut self, bytes: u64, ready: Time) -> (Time, Time) {
        (self.wire.free_at().max(ready), self.wire.serve(ready, self.byte_clock.ticks(bytes)))
    }

    pub fn time_for(&self, bytes: u64) -> Duration {
        self.byte_clock.ticks(bytes)
    }

    /// The wire time of all that has reached it and not left.
    pub fn backlog(&self, now: Time) -> Duration {
        self.wire.free_at().since(now) + self.time_for(self.stalled_bytes)
    }

    /// Keeps the wire empty for a time, in its turn.
    pub fn pause(&mut self, from: Time, time: Duration) {
        self.wire.serve(from, time);
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        if !self.is_used {
            return;
        }
        let PortSpec { owner, meter, iommu, .. } = &*self.spec;
        match iommu {
            Some(iommu) => iommu.read_meters(owner, *meter, now, readings),
            None => readings.busy(owner, *meter, self.wire.busy(now)),
        }
        readings.count("topology.credit_stalls", self.stalls as f64);
        let credit = Meter::slots(self.spec.buffer.too_small.unwrap_or(BLOCKED.name), BLOCKED.what);
        readings.busy("", credit, self.wire.busy(now) + self.starved.as_secs());
    }

    pub fn waiting(&self) -> Option<String> {
        (self.stalled_now > 0).then(|| {
            format!(
                "{} bursts wait for credit at {}",
                self.stalled_now,
                self.spec.meter.name_of(&self.spec.owner)
            )
        })
    }
}
