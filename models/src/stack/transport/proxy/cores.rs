//! A relay whose servers are cores: CPU threads with a plan of their own, in the host, a card or the accelerator.

use gpuiosim_sim_core::{Meter, Readings, Time};
use rustc_hash::FxHashMap;

use super::Relay;
use crate::base::{QueueId, RequestId, Stage};
use crate::stack::executor::cpu::CpuInitiator;
use crate::stack::executor::gpu::GpuInitiator;
use crate::stack::{Initiator, InitiatorEvent, World};

pub(crate) const DEVICE_CORES: Meter = Meter::server("servers", "the cores that run the queues for the GPU")
    .doubled_by(&["arch.relay.servers", "arch.relay.clock"]);

pub(crate) struct Proxied {
    pub gpu: GpuInitiator<Relay>,
    pub proxy: CpuInitiator,
    /// The warps' command that each of the proxy's requests stands for.
    pub commands: FxHashMap<RequestId, RequestId>,
}

impl Proxied {
    /// Carries commands from the relay to the proxy's threads, and back.
    fn settle(&mut self, world: &mut World) {
        while let Some(id) = self.proxy.mailbox().finished.pop_front() {
            let command = self.commands.remove(&id).expect("the proxy has only the warps' commands");
            world.io.requests[id].charge(Stage::Complete, world.io.agenda.now());
            world.io.requests.hand_back(id, command);
            self.gpu.protocol.finished(command, &mut self.gpu.warps.on(world));
        }
        self.gpu.protocol.admit(world.now());
        if self.gpu.protocol.admitted.is_empty() {
            return;
        }
        for command in self.gpu.protocol.admitted.drain(..) {
            let id = world.io.requests.stand_in(command);
            self.commands.insert(id, command);
            self.proxy.mailbox().submitted.push_back(id);
        }
        self.proxy.offer(world);
        self.settle(world);
    }
}

impl Initiator for Proxied {
    fn offer(&mut self, world: &mut World) {
        self.gpu.offer(world);
    }

    fn completed(&mut self, queue: QueueId, command: RequestId, world: &mut World) {
        self.proxy.completed(queue, command, world);
        self.settle(world);
    }

    fn handle(&mut self, event: InitiatorEvent, world: &mut World) {
        match event {
            InitiatorEvent::Cpu(_) => self.proxy.handle(event, world),
            _ => self.gpu.handle(event, world),
        }
        self.settle(world);
    }

    fn setup(&self) -> (u64, u64) {
        self.gpu.setup()
    }

    fn read_meters(&self, now: Time, readings: &mut Readings) {
        self.gpu.read_meters(now, readings);
    }
}
