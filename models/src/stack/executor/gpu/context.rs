//! All that a warp's layers and its queue protocol may touch.

use gpuiosim_sim_core::{Duration, Time, prefetch};

use super::{GpuEvent, Warps};
use crate::hardware::gpu::{GpuModel, WarpOps};
use crate::hardware::nvme::Io;
use crate::stack::Event;
use crate::stack::cache::lines::LineCache;
use crate::stack::layer::gpu_cache::CacheUser;

/// One initiator's warps on their GPU.
pub(crate) struct WarpContext<'a> {
    pub warps: &'a mut Warps,
    pub io: &'a mut Io<Event>,
    pub model: &'a mut GpuModel,
    pub(super) cache: Option<&'a mut LineCache>,
}

impl WarpContext<'_> {
    #[inline]
    pub fn now(&self) -> Time {
        self.io.now()
    }

    pub fn reborrow(&mut self) -> WarpContext<'_> {
        WarpContext { warps: self.warps, io: self.io, model: self.model, cache: self.cache.as_deref_mut() }
    }

    pub fn cache(&mut self) -> &mut LineCache {
        self.cache.as_mut().expect("only warps with a cache go through one")
    }

    /// The time that so many lanes of a warp take over `ops`.
    #[inline(always)]
    pub fn run(&mut self, warp: u32, lanes: u32, ops: WarpOps) -> Duration {
        self.model.run(self.io.agenda.now(), self.warps.warps[warp as usize].sm, lanes, ops)
    }

    #[inline]
    pub fn schedule(&mut self, time: Time, event: GpuEvent) {
        self.io.agenda.at(time, event.of(self.warps));
    }

    /// The first poll that ends at or after `change`, in a wait that began at `since`.
    #[inline]
    pub fn first_poll(&self, since: Time, change: Time) -> Time {
        self.model.backoff.first_poll(since, change)
    }

    /// Puts the next poll of a wait that began at `since` on the agenda, if polls are events.
    #[inline]
    pub fn keep_polling(&mut self, worker: u32, since: Time) {
        if self.warps.spec.polls_are_events {
            let time = self.first_poll(since, self.now() + Duration(1));
            self.io.agenda.idle_at(time, Event::Poll { initiator: self.warps.spec.initiator, worker });
        }
    }

    /// A lane will be done at `time`.
    #[inline(always)]
    pub fn lane_done(&mut self, lane: u32, time: Time) {
        let index = self.warps.warp_of(lane);
        if self.cache.is_some() {
            CacheUser::command_done(self.warps.command_of(lane), time, self);
        }
        let warp = &mut self.warps.warps[index as usize];
        warp.rejoins_at = warp.rejoins_at.max(time);
        warp.lanes_left -= 1;
        if warp.lanes_left == 0 {
            let time = warp.rejoins_at;
            warp.requests.iter().for_each(|&request| prefetch(&self.io.requests[request]));
            self.schedule(time, GpuEvent::Rejoined(index));
        }
    }

    /// Whether a warp is in I/O code from now on, and if so how many sectors each of its polls reads.
    pub fn set_io(&mut self, index: u32, sectors: Option<u32>) {
        let (warp, now, gpu) = (&mut self.warps.warps[index as usize], self.io.agenda.now(), &mut self.model);
        if let Some(before) = std::mem::replace(&mut warp.polled_sectors, sectors) {
            gpu.leave_io(now, warp.sm, before);
        }
        if let Some(sectors) = sectors {
            gpu.enter_io(now, warp.sm, sectors);
        }
    }

    /// A warp has only others to wait for. It polls so many sectors, unless it is free to do something else.
    pub fn wait(&mut self, index: u32, sectors: u32) {
        self.set_io(index, (!self.warps.warps[index as usize].can_go_on).then_some(sectors));
    }

    /// A lane's command is in a queue, and service warps will take its completion.
    pub fn hand_off(&mut self, lane: u32) {
        let index = self.warps.warp_of(lane);
        let warp = &mut self.warps.warps[index as usize];
        warp.unsubmitted -= 1;
        if warp.unsubmitted == 0 {
            self.wait(index, 1);
        }
    }
}
