//! GPU threads that issue I/O themselves.
//!
//! A warp takes requests, gives each lane one of their commands, and rejoins when its slowest lane is done. It
//! goes round again until the commands are used up, and only then are its requests finished. With a cache, the
//! commands are those of its fills and write-backs. With files on the GPU, their metadata comes first.

mod context;
mod warps;

use gpuiosim_sim_core::{Readings, Time};

pub(crate) use context::WarpContext;
pub(crate) use warps::{Warps, WarpsSpec};

use crate::base::{QueueId, RequestId};
use crate::stack::event::Event;
use crate::stack::layer::gpu_cache::CacheUser;
use crate::stack::layer::gpu_files::Files;
use crate::stack::protocol::{SharedEvent, WarpProtocol};
use crate::stack::world::World;
use crate::stack::{Initiator, InitiatorEvent};

/// What a warp does after a phase in the cache or in the metadata.
pub(crate) enum Outcome {
    /// It has been given transfers to make.
    Transfers,
    /// An event will bring it back.
    Waits,
    Done,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum GpuEvent {
    /// Every lane of the warp is done.
    Rejoined(u32),
    /// The warp's entries are written, in queues that it owns or in a relay's mailbox; or this lane's access leaves L2.
    Written(u32),
    /// The warp can go on in the cache, or in the metadata.
    Cached(u32),
    /// A line that it waits for has become valid.
    LineValid(u32),
    /// This load or store has its answer.
    Loaded(RequestId),
    /// The line of this lane has come from host memory.
    Promoted(u32),
    /// An extension's own time has come.
    Woken(u32),
    Shared(SharedEvent),
    /// A post's doorbell has reached a card that fetches.
    Rung(u32),
    /// Its commands have reached the servers' device, and then the servers.
    Delivered(u32),
    Decoded(u32),
    /// Its answer leaves that device, and then is in GPU memory.
    Answering(u32),
    Answered(u32),
    /// This server of a relay has ended a turn.
    Turned(u32),
}

impl GpuEvent {
    pub fn of(self, warps: &Warps) -> Event {
        Event::Initiator(warps.spec.initiator, InitiatorEvent::Gpu(self))
    }
}

pub(crate) struct GpuInitiator<P> {
    pub warps: Warps,
    pub protocol: P,
    pub cache: Option<CacheUser>,
    pub files: Option<Files>,
}

impl<P: WarpProtocol> GpuInitiator<P> {
    /// Takes a warp with no command in flight to its next wait. Says whether it has finished its requests instead.
    fn advance(&mut self, warp: u32, world: &mut World) -> bool {
        while !self.warps.deal(warp, &self.protocol, world) {
            match self
                .files
                .as_mut()
                .map_or(Outcome::Done, |files| files.advance(warp, &mut self.warps.on(world)))
            {
                Outcome::Transfers => continue,
                Outcome::Waits => return false,
                Outcome::Done => {}
            }
            match self
                .cache
                .as_mut()
                .map_or(Outcome::Done, |cache| cache.advance(warp, &mut self.warps.on(world)))
            {
                Outcome::Transfers => self.map_files(warp),
                Outcome::Waits => return false,
                Outcome::Done => {
                    self.warps.finish(warp, world);
                    return true;
                }
            }
        }
        self.protocol.issue(warp, &mut self.warps.on(world));
        false
    }

    /// The transfers that a warp has just been given go through the files' metadata first, if that is on the GPU.
    fn map_files(&mut self, warp: u32) {
        if let Some(files) = &mut self.files {
            files.accept(warp, &mut self.warps);
        }
    }

    fn resume(&mut self, warp: u32, world: &mut World) {
        if self.advance(warp, world) {
            self.offer(world);
        }
    }
}

impl<P: WarpProtocol> Initiator for GpuInitiator<P> {
    fn offer(&mut self, world: &mut World) {
        while let Some(warp) = self.warps.start(world) {
            self.map_files(warp);
            self.advance(warp, world);
        }
    }

    fn completed(&mut self, queue: QueueId, command: RequestId, world: &mut World) {
        self.protocol.completed(queue, command, &mut self.warps.on(world));
    }

    fn handle(&mut self, event: InitiatorEvent, world: &mut World) {
        match event {
            InitiatorEvent::Gpu(GpuEvent::Rejoined(warp)) => {
                self.protocol.rejoined(warp, &mut self.warps.on(world));
                self.warps.end_round(warp, world);
                self.resume(warp, world);
            }
            InitiatorEvent::Gpu(GpuEvent::Cached(warp)) => self.resume(warp, world),
            InitiatorEvent::Gpu(GpuEvent::LineValid(warp)) => {
                self.cache
                    .as_mut()
                    .expect("only a cache has lines")
                    .line_valid(warp, &mut self.warps.on(world));
            }
            InitiatorEvent::Gpu(GpuEvent::Promoted(lane)) => {
                self.cache
                    .as_mut()
                    .expect("only a cache has lines")
                    .promoted(lane, &mut self.warps.on(world));
            }
            InitiatorEvent::Gpu(event) => self.protocol.handle(event, &mut self.warps.on(world)),
            _ => unreachable!("an initiator gets only its own events"),
        }
    }

    fn poll(&mut self, worker: u32, world: &mut World) {
        self.protocol.poll(worker, &mut self.warps.on(world));
    }

    fn setup(&self) -> (u64, u64) {
        (self.protocol.threads_used(&self.warps), self.protocol.queues_used(&self.warps).into())
    }

    fn read_meters(&self, now: Time, readings: &mut Readings) {
        self.protocol.read_meters(now, readings);
        self.files.iter().for_each(|files| files.read_meters(readings));
    }
}
