//! Warps that reach flash with their own loads and stores. There is no queue, and a warp that waits does not poll.

use super::{GpuEvent, WarpProtocol, Warps};
use crate::stack::transport::flash::FlashEvent;
use crate::stack::{Event, World};

pub(crate) struct LoadsAndStores;

impl WarpProtocol for LoadsAndStores {
    fn queue_choice(&self, _warp: u32, _sm: u32) -> u32 {
        0
    }

    fn polled_sectors(&self, _lanes: u32, _drives: u32) -> u32 {
        0
    }

    fn issue(&mut self, warp: u32, warps: &mut Warps, world: &mut World) {
        let (gpu, sm) = (warps.spec.gpu as u16, warps.sm(warp) as u16);
        for &command in warps.commands(warp) {
            world.io.agenda.tell(Event::Flash(FlashEvent::Issued { command, gpu, sm }));
        }
    }

    fn handle(&mut self, event: GpuEvent, warps: &mut Warps, world: &mut World) {
        let GpuEvent::Loaded(command) = event else { unreachable!("loads and stores have one event") };
        warps.lane_done(world.io.requests[command].worker, world.io.requests[command].charged, world);
    }

    fn queues_used(&self, _warps: &Warps) -> u32 {
        0
    }
}
