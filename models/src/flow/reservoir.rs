//! Memory that takes writes faster than it can pass them on, until it is full: a drive's buffer, an SLC cache, or the
//! page cache's room for dirty pages.

use std::ops::Range;

use super::ClassId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReservoirId(pub(super) usize);

/// How it empties.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Drain {
    /// All the time, as fast as writes are sustained.
    Always,
    /// Only once nothing has moved for `after` seconds. Until that first happens, one that `is_used_up` has no room.
    WhenIdle { after: f64, is_used_up: bool },
    /// While it holds more than `above`. What is left then moves as a transfer of `class`.
    WriteBack { above: f64, class: ClassId },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReservoirSpec {
    pub capacity: f64,
    pub drain: Drain,
}

#[derive(Debug)]
pub(super) struct Reservoir {
    pub spec: ReservoirSpec,
    pub level: f64,
    /// Bytes a second that it gains.
    pub gain: f64,
    /// The rate that writes were last seen to sustain.
    pub sustained: f64,
    /// A lane that has written to it, if any is doing so or has just stopped.
    pub writer: Option<usize>,
}

impl Reservoir {
    pub fn new(spec: ReservoirSpec) -> Self {
        Self { spec, level: 0.0, gain: 0.0, sustained: 0.0, writer: None }
    }

    pub fn is_full(&self) -> bool {
        self.level >= self.spec.capacity
            || matches!(self.spec.drain, Drain::WhenIdle { is_used_up: true, .. })
    }

    /// The level below which it passes nothing on while it is written.
    fn threshold(&self) -> f64 {
        match self.spec.drain {
            Drain::Always => 0.0,
            Drain::WhenIdle { .. } => self.spec.capacity,
            Drain::WriteBack { above, .. } => above,
        }
    }

    pub fn passes_on(&self) -> bool {
        self.level >= self.threshold()
    }

    fn next_mark(&self) -> f64 {
        match self.passes_on() {
            _ if self.gain < 0.0 => 0.0,
            true => self.spec.capacity,
            false => self.threshold(),
        }
    }

    /// Until the rates of its writers change.
    pub fn seconds_to_change(&self) -> f64 {
        Some((self.next_mark() - self.level) / self.gain)
            .filter(|&seconds| seconds > 0.0)
            .unwrap_or(f64::INFINITY)
    }

    /// Passes this stretch of a time in which nothing moves, in seconds from its start.
    pub fn rest(&mut self, idle: Range<f64>) {
        if let Drain::WhenIdle { after, is_used_up } = &mut self.spec.drain
            && idle.end >= *after
        {
            *is_used_up = false;
            self.level = (self.level - self.sustained * (idle.end - idle.start.max(*after))).max(0.0);
        }
    }

    /// Says whether they have.
    pub fn advance(&mut self, seconds: f64) -> bool {
        let has_changed = seconds >= self.seconds_to_change();
        self.level = if has_changed {
            self.next_mark()
        } else {
            (self.level + self.gain * seconds).clamp(0.0, self.spec.capacity)
        };
        has_changed
    }
}
