//! A pool of equal buffers, for which requests wait in turn.

use std::collections::VecDeque;

use gpuiosim_sim_core::{Gauge, Meter, Readings, Time};

use crate::base::RequestId;

pub(crate) const BOUNCE_BUFFERS: Meter = Meter::slots("bounce_buffers", "cuFile's bounce buffers");

pub(crate) struct BufferPool {
    owner: String,
    meter: Meter,
    size: u32,
    in_use: Gauge,
    waiting: VecDeque<RequestId>,
}

impl BufferPool {
    pub fn new(owner: String, meter: Meter, size: u32) -> Self {
        Self { owner, meter, size, in_use: Gauge::default(), waiting: VecDeque::new() }
    }

    /// Takes a buffer, or puts the request in line for one.
    pub fn acquire(&mut self, request: RequestId, now: Time) -> bool {
        let has_one = self.in_use.level() < u64::from(self.size);
        if has_one {
            self.in_use.raise(now, 1)
        } else {
            self.waiting.push_back(request)
        }
        has_one
    }

    /// Gives a buffer back. If a request waits, the buffer is now that one's.
    pub fn release(&mut self, now: Time) -> Option<RequestId> {
        let next = self.waiting.pop_front();
        if next.is_none() {
            self.in_use.lower(now, 1);
        }
        next
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        readings.busy(&self.owner, self.meter, self.in_use.area(now) / f64::from(self.size));
    }
}
