//! Warps that load from and store to host memory, one access each at a time.
//!
//! An access is whole 32 B sectors, and each 128 B line of it is a packet of its own. All its lines are in flight
//! together, and a load waits for the slowest. Stores are posted, so a warp waits only for room at the port. Host
//! memory is not cached in L2, and the GPU's TLBs are left out.

use gpuiosim_sim_core::{Duration, RandomStream};
use rand::Rng;

use super::MemoryEvent;
use crate::base::{Op, Request, Stage};
use crate::hardware::fabric::{Dma, PostedWrite};
use crate::hardware::gpu::WarpOps;
use crate::stack::{Initiator, InitiatorEvent, World};

pub(crate) const LINE_BYTES: u32 = 128;
const SECTOR_BYTES: u64 = 32;

pub(crate) struct ZeroCopySpec {
    pub initiator: u16,
    pub gpu: usize,
    /// Its packets carry at most a line.
    pub dma: Dma,
    pub warps: u32,
    pub lanes: u32,
    /// The loop's own work for each access.
    pub step: Duration,
    /// Between an SM and L2, one way.
    pub crossbar: Duration,
    pub spread: Duration,
}

pub(crate) struct ZeroCopy {
    spec: ZeroCopySpec,
    random: RandomStream,
    used: u32,
    idle: Vec<u32>,
    /// The SM of each warp's access.
    sms: Vec<u32>,
}

impl ZeroCopy {
    pub fn new(spec: ZeroCopySpec, random: RandomStream) -> Self {
        Self { spec, random, used: 0, idle: Vec::new(), sms: Vec::new() }
    }

    /// The time from L2 to the SM for the slowest of so many lines. Each line's is exponential around `crossbar`.
    fn slowest(&mut self, lines: u64) -> Duration {
        let ZeroCopySpec { crossbar, spread, .. } = self.spec;
        let quantile = self.random.random::<f64>().powf(1.0 / lines as f64).min(1.0 - f64::EPSILON);
        (crossbar + Duration::from_secs(-spread.as_secs() * (1.0 - quantile).ln())).saturating_sub(spread)
    }
}

impl Initiator for ZeroCopy {
    fn offer(&mut self, world: &mut World) {
        let ZeroCopySpec { initiator, gpu, warps, step, crossbar, .. } = self.spec;
        while (self.used < warps || !self.idle.is_empty())
            && let Some(id) = world.take_request(initiator)
        {
            let warp = self.idle.pop().unwrap_or_else(|| {
                self.used += 1;
                self.used - 1
            });
            let own_sm = world.sm_of(id);
            let (now, gpu, request) =
                (world.io.agenda.now(), &mut world.gpus[gpu], &mut world.io.requests[id]);
            let sm = own_sm.unwrap_or(warp % gpu.sm_count());
            request.worker = warp;
            self.sms.resize(self.used as usize, 0);
            self.sms[warp as usize] = sm;
            world.moved[usize::from(initiator)] += request.bytes.next_multiple_of(SECTOR_BYTES);
            gpu.enter_io(now, sm, 0);
            let sectors = request.bytes.div_ceil(SECTOR_BYTES) as u32;
            let issued = now + step + gpu.run(now, sm, sectors, WarpOps { stores: 1, ..WarpOps::NONE });
            let way_out = if request.op == Op::Read { crossbar } else { Duration::ZERO };
            request.charge(Stage::Submit, issued);
            world.io.agenda.at(issued + way_out, MemoryEvent::Issued(id).of(initiator));
        }
    }

    fn handle(&mut self, event: InitiatorEvent, world: &mut World) {
        let InitiatorEvent::Memory(event) = event else {
            unreachable!("an initiator gets only its own events")
        };
        let (MemoryEvent::Issued(id) | MemoryEvent::Moved(id) | MemoryEvent::Finished(id)) = event;
        let ZeroCopySpec { initiator, gpu, dma, .. } = self.spec;
        let Request { op, offset: address, bytes, worker, .. } = world.io.requests[id];
        let [moved, finished] =
            [MemoryEvent::Moved(id), MemoryEvent::Finished(id)].map(|next| next.of(initiator));
        match (event, op) {
            (MemoryEvent::Issued(_), Op::Read) => {
                world.io.read(dma, address, bytes.next_multiple_of(SECTOR_BYTES), moved);
            }
            (MemoryEvent::Issued(_), Op::Write) => {
                let transfer = PostedWrite { route: dma.out, address, bytes, delivered: None };
                world.io.fabric.stream(transfer, Some(world.io.agenda.hold(finished)), &mut world.io.agenda);
            }
            (MemoryEvent::Moved(_), _) => {
                let arrived = world.now() + self.slowest(bytes.div_ceil(LINE_BYTES.into()));
                world.io.agenda.at(arrived, finished);
            }
            _ => {
                let gpu = &mut world.gpus[gpu];
                gpu.leave_io(world.io.agenda.now(), self.sms[worker as usize], 0);
                world.finish_request(id, Stage::Transfer);
                self.idle.push(worker);
                self.offer(world);
            }
        }
    }

    fn setup(&self) -> (u64, u64) {
        (u64::from(self.used) * u64::from(self.spec.lanes), 0)
    }
}
