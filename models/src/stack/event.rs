//! The events of the hardware and of the stack.

use super::InitiatorEvent;
use super::collective::CollectiveEvent;
use super::transport::flash::FlashEvent;
use super::transport::pool::TargetEvent;
use crate::base::QueueId;
use crate::hardware::fabric::FabricEvent;
use crate::hardware::gpu::CopyEvent;
use crate::hardware::net::NicEvent;
use crate::hardware::nvme::{ControllerEvent, Posted, QueueEvent};
use crate::hardware::ssd::DriveEvent;

/// An event, with the index of the component that it is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    Fabric(FabricEvent),
    /// For the device that serves the queue.
    Queue(QueueId, QueueEvent),
    Posted(Posted),
    Controller(u16, ControllerEvent),
    Drive(u16, DriveEvent),
    /// For the drive in a module of flash.
    Module(u16, DriveEvent),
    Nic(u16, NicEvent),
    Target(u16, TargetEvent),
    Collective(CollectiveEvent),
    Copy(u16, CopyEvent),
    Initiator(u16, InitiatorEvent),
    Flash(FlashEvent),
    /// One turn of a worker's polling loop. Only `packet` fidelity has these.
    Poll {
        initiator: u16,
        worker: u32,
    },
    /// The next request of an open loop is due.
    Arrival(u16),
    /// Something that the stack's user has asked for, and knows by this number.
    Signal(u32),
}

const _: () = assert!(size_of::<Option<Event>>() <= 16, "events are copied often, so they must stay small");

macro_rules! hardware_events {
    ($($variant:ident($($part:ident: $type:ty),+)),+) => {$(
        #[allow(unused_parens)]
        impl From<($($type),+)> for Event {
            #[inline(always)]
            fn from(($($part),+): ($($type),+)) -> Self {
                Self::$variant($($part),+)
            }
        }
    )+};
}

hardware_events! {
    Fabric(event: FabricEvent),
    Queue(queue: QueueId, event: QueueEvent),
    Posted(event: Posted),
    Controller(drive: u16, event: ControllerEvent),
    Drive(drive: u16, event: DriveEvent),
    Nic(nic: u16, event: NicEvent),
    Copy(gpu: u16, event: CopyEvent)
}
