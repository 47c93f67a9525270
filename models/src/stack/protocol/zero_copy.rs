//! Warps that load from and store to host memory, one access each at a time or, through a cache, one for each lane.
//!
//! An access is whole 32 B sectors, and each 128 B line of it is a packet of its own. All its lines are in flight
//! together, and a load waits for the slowest. Stores are posted, so a warp waits only for room at the port. Host
//! memory is not cached in L2, and the GPU's TLBs are left out.

use gpuiosim_sim_core::{Duration, RandomStream};
use rand::Rng;

use super::{GpuEvent, WarpContext, WarpProtocol, Warps};
use crate::base::{Op, Request, Stage};
use crate::hardware::fabric::{Dma, PostedWrite};
use crate::hardware::gpu::WarpOps;

pub(crate) const LINE_BYTES: u32 = 128;
const SECTOR_BYTES: u64 = 32;

pub(crate) struct ZeroCopy {
    /// Its packets carry at most a line.
    pub dma: Dma,
    /// The loop's own work for each access.
    pub step: Duration,
    /// Between an SM and L2, one way.
    pub crossbar: Duration,
    pub spread: Duration,
    pub random: RandomStream,
}

impl ZeroCopy {
    /// The time from L2 to the SM for the slowest of so many lines. Each line's is exponential around `crossbar`.
    fn slowest(&mut self, lines: u64) -> Duration {
        let Self { crossbar, spread, .. } = *self;
        let quantile = self.random.random::<f64>().powf(1.0 / lines as f64).min(1.0 - f64::EPSILON);
        (crossbar + Duration::from_secs(-spread.as_secs() * (1.0 - quantile).ln())).saturating_sub(spread)
    }
}

impl WarpProtocol for ZeroCopy {
    fn issue(&mut self, warp: u32, gpu: &mut WarpContext) {
        for lane in gpu.warps.lanes(warp) {
            let command = gpu.warps.command_of(lane);
            let Request { op, bytes, .. } = gpu.io.requests[command];
            let storing = WarpOps { stores: 1, ..WarpOps::NONE };
            let issued = gpu.now() + self.step + gpu.run(warp, bytes.div_ceil(SECTOR_BYTES) as u32, storing);
            gpu.io.requests[command].charge(Stage::Submit, issued);
            gpu.schedule(
                issued + if op == Op::Read { self.crossbar } else { Duration::ZERO },
                GpuEvent::Written(lane),
            );
        }
    }

    fn handle(&mut self, event: GpuEvent, gpu: &mut WarpContext) {
        let command = match event {
            GpuEvent::Written(lane) => gpu.warps.command_of(lane),
            GpuEvent::Loaded(command) => command,
            _ => unreachable!("loads and stores have two events"),
        };
        let Request { op, offset: address, bytes, worker, .. } = gpu.io.requests[command];
        let moved = GpuEvent::Loaded(command).of(gpu.warps);
        match (event, op) {
            (GpuEvent::Written(_), Op::Read) => gpu.io.read(self.dma, address, bytes, moved),
            (GpuEvent::Written(_), Op::Write) => {
                let transfer = PostedWrite { route: self.dma.out, address, bytes, delivered: None };
                gpu.io.fabric.stream(transfer, Some(gpu.io.agenda.hold(moved)), &mut gpu.io.agenda);
            }
            _ => {
                let done = gpu.now()
                    + if op == Op::Read {
                        self.slowest(bytes.div_ceil(LINE_BYTES.into()))
                    } else {
                        Duration::ZERO
                    };
                gpu.io.requests[command].charge(Stage::Transfer, done);
                gpu.lane_done(worker, done);
            }
        }
    }

    fn queues_used(&self, _: &Warps) -> u32 {
        0
    }

    fn threads_used(&self, warps: &Warps) -> u64 {
        u64::from(warps.len()) * u64::from(warps.spec.lanes)
    }
}
