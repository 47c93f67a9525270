//! Warps that reach flash with their own loads and stores. There is no queue, and a warp that waits does not poll.

use super::{GpuEvent, WarpContext, WarpProtocol, Warps};
use crate::stack::Event;
use crate::stack::transport::flash::FlashEvent;

pub(crate) struct LoadsAndStores;

impl WarpProtocol for LoadsAndStores {
    fn issue(&mut self, warp: u32, gpu: &mut WarpContext) {
        let (index, sm) = (gpu.warps.spec.gpu as u16, gpu.warps.sm(warp) as u16);
        for &command in gpu.warps.commands(warp) {
            gpu.io.agenda.tell(Event::Flash(FlashEvent::Issued { command, gpu: index, sm }));
        }
    }

    fn handle(&mut self, event: GpuEvent, gpu: &mut WarpContext) {
        let GpuEvent::Loaded(command) = event else { unreachable!("loads and stores have one event") };
        gpu.lane_done(gpu.io.requests[command].worker, gpu.io.requests[command].charged);
    }

    fn queues_used(&self, _: &Warps) -> u32 {
        0
    }
}
