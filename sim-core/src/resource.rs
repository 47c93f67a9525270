//! Shared resources that serve work in the order it arrives.
//!
//! Each is a "free at" time, so waiting costs no event. Reserve one only when the work has arrived, and only
//! for work that cannot be pre-empted, reordered or blocked.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Bandwidth, Clock, Duration, Time};

/// One first-come server.
#[derive(Clone, Copy, Debug, Default)]
pub struct Server {
    free_at: Time,
    reserved: Duration,
}

impl Server {
    /// Queues `work` that arrives at `arrival`, and gives the time at which it ends.
    #[inline]
    pub fn serve(&mut self, arrival: Time, work: Duration) -> Time {
        self.free_at = self.free_at.max(arrival) + work;
        self.reserved += work;
        self.free_at
    }

    /// Counts `work` as done, at a time when it holds nothing up.
    #[inline]
    pub fn count(&mut self, work: Duration) {
        self.reserved += work;
    }

    /// When the work queued so far ends.
    #[inline]
    pub fn free_at(&self) -> Time {
        self.free_at
    }

    /// Seconds spent working up to `now`.
    pub fn busy(&self, now: Time) -> f64 {
        self.reserved.saturating_sub(self.free_at.since(now)).as_secs()
    }
}

/// Equal servers behind one first-come queue.
#[derive(Clone, Debug)]
pub struct Pool {
    free_at: BinaryHeap<Reverse<Time>>,
    reserved: u128,
}

impl Pool {
    /// A pool of `servers`, which must not be zero.
    pub fn new(servers: u32) -> Self {
        assert!(servers > 0, "a pool needs a server");
        Self { free_at: vec![Reverse(Time::ZERO); servers as usize].into(), reserved: 0 }
    }

    /// Queues `work` for the first free server, and gives the time at which it ends.
    #[inline]
    pub fn serve(&mut self, arrival: Time, work: Duration) -> Time {
        let mut first = self.free_at.peek_mut().expect("a pool has a server");
        first.0 = first.0.max(arrival) + work;
        self.reserved += u128::from(work.0);
        first.0
    }

    /// When a server is next free.
    #[inline]
    pub fn free_at(&self) -> Time {
        self.free_at.peek().expect("a pool has a server").0
    }

    /// Seconds that the mean server has spent working up to `now`.
    pub fn busy(&self, now: Time) -> f64 {
        let ahead: u128 = self.free_at.iter().map(|free_at| u128::from(free_at.0.since(now).0)).sum();
        Duration((self.reserved.saturating_sub(ahead) / self.free_at.len() as u128) as u64).as_secs()
    }
}

/// A server whose work is bytes.
#[derive(Clone, Copy, Debug)]
pub struct Pipe {
    server: Server,
    byte_clock: Clock,
    bytes: u64,
}

impl Pipe {
    /// An idle pipe.
    pub fn new(bandwidth: Bandwidth) -> Self {
        Self { server: Server::default(), byte_clock: Clock::per_byte(bandwidth), bytes: 0 }
    }

    /// Queues `bytes` that arrive at `arrival`, and gives the time at which the last has passed.
    #[inline]
    pub fn carry(&mut self, arrival: Time, bytes: u64) -> Time {
        self.bytes += bytes;
        self.server.serve(arrival, self.time_for(bytes))
    }

    /// The time that `bytes` take when nothing is ahead of them.
    #[inline]
    pub fn time_for(&self, bytes: u64) -> Duration {
        self.byte_clock.ticks(bytes)
    }

    /// When the bytes queued so far have passed.
    #[inline]
    pub fn free_at(&self) -> Time {
        self.server.free_at()
    }

    /// All bytes queued so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Seconds spent carrying bytes up to `now`.
    pub fn busy(&self, now: Time) -> f64 {
        self.server.busy(now)
    }
}

/// A level that rises and falls, such as slots in use, with its integral over time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gauge {
    level: u64,
    changed: Time,
    area: u128,
}

impl Gauge {
    /// Sets the level from `now` on. Times must not decrease.
    #[inline]
    pub fn set(&mut self, now: Time, level: u64) {
        self.area += u128::from(self.level) * u128::from((now - self.changed).0);
        (self.level, self.changed) = (level, now);
    }

    /// Raises the level from `now` on.
    #[inline]
    pub fn raise(&mut self, now: Time, by: u64) {
        self.set(now, self.level + by);
    }

    /// Lowers the level from `now` on.
    #[inline]
    pub fn lower(&mut self, now: Time, by: u64) {
        self.set(now, self.level - by);
    }

    /// The current level.
    #[inline]
    pub fn level(&self) -> u64 {
        self.level
    }

    /// The integral of the level up to `now`, in seconds.
    pub fn area(&self, now: Time) -> f64 {
        let area = self.area + u128::from(self.level) * u128::from(now.since(self.changed).0);
        area as f64 / crate::time::PS_PER_SECOND
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_waits_for_earlier_work_and_not_for_idle_time() {
        let mut server = Server::default();
        assert_eq!(server.serve(Time(10), Duration(5)), Time(15));
        assert_eq!(server.serve(Time(12), Duration(5)), Time(20));
        assert_eq!(server.serve(Time(100), Duration(5)), Time(105));
    }

    #[test]
    fn work_still_queued_is_not_yet_busy_time() {
        let mut pipe = Pipe::new(Bandwidth(1e12));
        pipe.carry(Time(10), 100);
        assert_eq!(pipe.busy(Time(40)), Duration(30).as_secs());
        assert_eq!(pipe.busy(Time(500)), Duration(100).as_secs());
    }

    #[test]
    fn a_pool_gives_work_to_the_first_free_server() {
        let mut pool = Pool::new(2);
        let ends = [30, 10, 10, 20].map(|work| pool.serve(Time::ZERO, Duration(work)).0);
        assert_eq!(ends, [30, 10, 20, 40]);
        assert_eq!(pool.busy(Time(40)), Duration(35).as_secs());
    }

    #[test]
    fn a_gauge_integrates_its_level() {
        let mut gauge = Gauge::default();
        gauge.raise(Time(10), 3);
        gauge.lower(Time(20), 2);
        assert_eq!(gauge.area(Time(25)), Duration(35).as_secs());
    }
}
