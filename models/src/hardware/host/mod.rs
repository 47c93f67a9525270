//! A host: its cores and its locks.
//!
//! Threads are pinned, and a core runs each step of a few microseconds to its end, interrupts included, in the
//! order that they arrive. Migration, hyper-threading and the CPU's caches are left out.

mod buffers;
mod card;
mod params;
#[cfg(test)]
mod tests;

use gpuiosim_sim_core::{Duration, Meter, Readings, Server, Time};

pub(crate) use buffers::{BOUNCE_BUFFERS, BufferPool};
pub(crate) use card::Card;
pub(crate) use params::{HostParams, IdleState};

pub(crate) const HOST_CORES: Meter = Meter::server("cores", "the CPU cores that run the I/O threads")
    .doubled_by(&["arch.threads", "workload.threads", "host.clock"])
    .resting_on(&["host.STACK.submit", "host.cufile", "host.page_insert"]);
const WRITE_BACK: Meter = Meter::server("write_back", "the kernel's thread that writes dirty pages back")
    .doubled_by(&["host.clock"]);
const CUFILE_LOCK: Meter = Meter::server("cufile_serial", "the part of cuFile that threads take in turn")
    .doubled_by_halving(&["host.cufile_serial"]);

pub(crate) const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Default)]
struct Core {
    server: Server,
    /// The part of its busy time that went on waiting for a lock.
    spun: Duration,
    /// Whether a thread polls on it whenever it has nothing else to do.
    polls: bool,
}

pub(crate) struct Host {
    /// The start of its resources' names: `host`, or `target0`.
    pub name: String,
    meter: Meter,
    core_count: u32,
    /// The cores that have a thread.
    cores: Vec<Core>,
    threads: u32,
    /// The cores of the threads that write the page cache back.
    flushers: Vec<u32>,
    cufile_lock: Option<Server>,
}

impl Host {
    pub fn new(name: String, meter: Meter, core_count: u32, has_cufile: bool) -> Self {
        Self {
            name,
            meter,
            core_count,
            cores: Vec::new(),
            threads: 0,
            flushers: Vec::new(),
            cufile_lock: has_cufile.then(Server::default),
        }
    }

    /// Pins a new thread to the next core in turn, and gives that core.
    pub fn pin(&mut self, polls: bool) -> u32 {
        let core = self.threads % self.core_count;
        self.threads += 1;
        if self.threads <= self.core_count {
            self.cores.push(Core { polls, ..Core::default() });
        }
        core
    }

    /// As `pin`, for a thread that writes the page cache back.
    pub fn pin_flusher(&mut self) -> u32 {
        let core = self.pin(false);
        self.flushers.push(core);
        core
    }

    /// Runs `work` on a core, and gives the time at which it ends.
    #[inline]
    pub fn work(&mut self, core: u32, now: Time, work: Duration) -> Time {
        self.cores[core as usize].server.serve(now, work)
    }

    /// The core that will be free first.
    pub fn least_busy(&self) -> u32 {
        (0..).zip(&self.cores).min_by_key(|(_, core)| core.server.free_at()).map_or(0, |(core, _)| core)
    }

    /// How long a core has been idle, if it is.
    pub fn idle_time(&self, core: u32, now: Time) -> Option<Duration> {
        let free_at = self.cores[core as usize].server.free_at();
        (free_at <= now).then(|| now - free_at)
    }

    /// Runs `work` on a core while it holds cuFile's lock, for which it spins.
    pub fn work_under_lock(&mut self, core: u32, now: Time, work: Duration) -> Time {
        let released = self.cufile_lock.as_mut().map_or(now + work, |lock| lock.serve(now, work));
        self.cores[core as usize].spun += released - now - work;
        self.work(core, now, released - now)
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        let Self { name, cores, .. } = self;
        if cores.is_empty() {
            return;
        }
        let busy = |core: &Core| core.server.busy(now);
        let working: f64 = cores.iter().map(|core| (busy(core) - core.spun.as_secs()).max(0.0)).sum();
        readings.busy(name, self.meter, working / cores.len() as f64);
        // Where threads outnumber the cores, a flusher has no core of its own to measure.
        for &core in self.flushers.iter().filter(|_| self.threads <= self.core_count) {
            readings.busy(name, WRITE_BACK, busy(&cores[core as usize]));
        }
        if let Some(lock) = &self.cufile_lock {
            readings.busy(name, CUFILE_LOCK, lock.busy(now));
        }
        let occupied =
            cores.iter().map(|core| if core.polls { (now - Time::ZERO).as_secs() } else { busy(core) });
        readings.count(format!("cost.cores.{name}"), occupied.sum());
    }
}
