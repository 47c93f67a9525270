//! A device's DMA engine, which reads and writes a memory with nothing behind it, as in pcie-bench (Neugebauer et
//! al., SIGCOMM 2018).
//!
//! Each transfer crosses the engine's own data path whole: a write before the link, and a read after it. Descriptors
//! are already in the device. Each stream has an engine of its own, and they share the device's link and tags.

use gpuiosim_sim_core::{Clock, Duration, Meter, Readings, Server, Time};

use crate::base::{Op, Request, RequestId, Stage};
use crate::hardware::fabric::{Dma, PostedWrite};
use crate::hardware::net::DmaParams;
use crate::stack::{Event, Initiator, InitiatorEvent, World};

const DATA_PATH: Meter = Meter::server("dma", "the DMA engine's data path")
    .doubled_by(&["nic.dma.bandwidth", "nic.dma.write_rate"]);

#[derive(Clone, Copy, Debug)]
pub(crate) enum EngineEvent {
    /// The request goes out to the link.
    Issued(RequestId),
    /// The link has done its part.
    Moved(RequestId),
    Finished(RequestId),
}

impl EngineEvent {
    fn of(self, initiator: u16) -> Event {
        Event::Initiator(initiator, InitiatorEvent::Engine(self))
    }
}

pub(crate) struct DmaEngine {
    index: u16,
    device: String,
    dma: Dma,
    latency: Duration,
    setup: Duration,
    byte_clock: Clock,
    per_write: Duration,
    data_path: Server,
    writes: Server,
}

impl DmaEngine {
    pub fn new(index: u16, device: String, params: &DmaParams, dma: Dma) -> Self {
        Self {
            index,
            device,
            dma,
            latency: params.latency,
            setup: params.setup.max(Duration(1)),
            byte_clock: Clock::per_byte(params.bandwidth),
            per_write: Clock::per_second(params.write_rate.0).ticks(1),
            data_path: Server::default(),
            writes: Server::default(),
        }
    }

    fn cross(&mut self, arrival: Time, bytes: u64) -> Time {
        self.data_path.serve(arrival, self.setup + self.byte_clock.ticks(bytes))
    }
}

impl Initiator for DmaEngine {
    fn offer(&mut self, world: &mut World) {
        while let Some(id) = world.take_request(self.index) {
            let (Request { op, bytes, .. }, ready) = (&world.io.requests[id], world.now() + self.latency);
            let issued = match op {
                Op::Write => self.cross(ready, *bytes).max(self.writes.serve(ready, self.per_write)),
                _ => ready,
            };
            world.io.agenda.at(issued, EngineEvent::Issued(id).of(self.index));
        }
    }

    fn handle(&mut self, event: InitiatorEvent, world: &mut World) {
        let InitiatorEvent::Engine(event) = event else {
            unreachable!("an initiator gets only its own events")
        };
        let (EngineEvent::Issued(id) | EngineEvent::Moved(id) | EngineEvent::Finished(id)) = event;
        let (now, request) = (world.now(), &mut world.io.requests[id]);
        let Request { op, offset: address, bytes, .. } = *request;
        let [moved, finished] =
            [EngineEvent::Moved(id), EngineEvent::Finished(id)].map(|next| next.of(self.index));
        match event {
            EngineEvent::Issued(_) => {
                request.charge(Stage::Submit, now);
                match op {
                    Op::Read => world.io.read(self.dma, address, bytes, moved),
                    Op::Write => {
                        let transfer = PostedWrite {
                            route: self.dma.out,
                            address,
                            bytes,
                            delivered: Some(world.io.agenda.hold(finished)),
                        };
                        world.io.fabric.stream(transfer, None, &mut world.io.agenda);
                    }
                    Op::Trim | Op::Flush => world.io.agenda.at(self.cross(now, 0), finished),
                }
            }
            EngineEvent::Moved(_) => {
                request.charge(Stage::Transfer, now);
                world.io.agenda.at(self.cross(now, bytes), finished);
            }
            EngineEvent::Finished(_) => {
                world.finish_request(id, if op == Op::Write { Stage::Transfer } else { Stage::Complete });
                self.offer(world);
            }
        }
    }

    fn setup(&self) -> (u64, u64) {
        (1, 0)
    }

    fn read_meters(&self, now: Time, readings: &mut Readings) {
        readings.busy(&self.device, DATA_PATH, self.data_path.busy(now));
        readings.busy(
            &self.device,
            DATA_PATH.described("the DMA engine's rate of writes"),
            self.writes.busy(now),
        );
    }
}
