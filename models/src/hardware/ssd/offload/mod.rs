//! Work that a drive does for its host, between its NVMe controller and its flash: a page cache, an array's parity,
//! or compute on the data that it reads.
//!
//! Each turns the controller's commands into commands of its own for the rest of the drive.

mod cache;
mod parity;
mod reduce;

use gpuiosim_sim_core::{Cycles, Readings, Time};

pub(crate) use cache::HostCache;
pub(crate) use parity::ParityKeeper;
pub(crate) use reduce::{ReduceEngine, Reduction};

use super::bare::{BareDrive, DriveCall, FetchTicket, LbaRange};
use super::{Drive, DriveCommand, DriveEvent, HostInterface, Purpose};
use crate::base::Stage;

/// The cores or the engine are done with this command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OffloadEvent {
    command: u32,
}

/// Parity takes the writes that are for it, and the engine the reads that it reduces, from the flash. The cache has the rest.
#[derive(Default)]
pub(crate) struct OffloadFunctions {
    pub cache: Option<HostCache>,
    pub parity: Option<ParityKeeper>,
    pub engine: Option<ReduceEngine>,
}

#[derive(Clone, Copy)]
enum Function {
    Cache,
    Parity,
    Engine,
}

/// Why the rest of the drive has a command.
#[derive(Clone, Copy)]
enum InnerPurpose {
    /// It is the controller's own.
    Whole,
    /// A read whose data goes to the host's cache.
    Fill(LbaRange),
    /// A write of data from that cache.
    WriteBack,
    /// A read whose data stays in the drive, or a write of data that is there.
    Inner,
}

/// One of the controller's commands.
struct Held {
    command: DriveCommand,
    function: Function,
    /// Things that it waits for before it goes on.
    awaited: u32,
    fetches: Vec<PendingFetch>,
}

/// Data that is on its way from the host.
struct PendingFetch {
    bytes: u32,
    /// The inner drive's write that it is for. None if the function itself takes the data.
    write: Option<FetchTicket>,
}

/// What a function works with.
struct Inside {
    bare: BareDrive<(u32, InnerPurpose)>,
    held: Vec<Held>,
}

pub(super) struct Offload {
    functions: OffloadFunctions,
    inside: Inside,
}

impl DriveCommand {
    fn extent(&self) -> LbaRange {
        LbaRange { offset: self.offset, bytes: self.bytes }
    }
}

impl Inside {
    fn held(&mut self, id: u32) -> &mut Held {
        &mut self.held[id as usize]
    }

    fn pass_on(&mut self, command: DriveCommand, purpose: InnerPurpose, now: Time) {
        self.bare.submit(now, (command.id, purpose), command.op, command.extent(), command.extra_cycles);
    }

    /// Has a command wait until `time`.
    fn wait(&mut self, id: u32, time: Time, to: &mut impl HostInterface) {
        self.held(id).awaited += 1;
        to.stage(id, Stage::Firmware, time);
        to.schedule(time, DriveEvent::Offload(OffloadEvent { command: id }));
    }

    /// Has a command wait for the firmware's cores.
    fn compute(&mut self, id: u32, cycles: Cycles, to: &mut impl HostInterface) {
        let cycles = cycles.0 + self.held(id).command.extra_cycles.0;
        let computed = self.bare.drive.compute(to.now(), cycles);
        self.wait(id, computed, to);
    }
}

impl Offload {
    pub fn new(functions: OffloadFunctions, drive: Drive) -> Self {
        Self { functions, inside: Inside { bare: BareDrive::new(drive), held: Vec::new() } }
    }

    pub fn drive(&self) -> &Drive {
        &self.inside.bare.drive
    }

    pub fn start(&mut self, to: &mut impl HostInterface) {
        self.inside.bare.start();
        self.take_calls(to);
    }

    #[inline(never)]
    pub fn submit(&mut self, command: DriveCommand, to: &mut impl HostInterface) {
        let inside = &mut self.inside;
        while inside.held.len() <= command.id as usize {
            inside.held.push(Held { command, function: Function::Cache, awaited: 0, fetches: Vec::new() });
        }
        let held = inside.held(command.id);
        (held.command, held.function) = (command, Function::Cache);
        match &mut self.functions {
            OffloadFunctions { parity: Some(keeper), .. } if to.purpose(command.id) == Purpose::Parity => {
                held.function = Function::Parity;
                keeper.submit(command, inside, to);
            }
            OffloadFunctions { engine: Some(engine), .. } if engine.reduction(command.id, to).is_some() => {
                held.function = Function::Engine;
                inside.pass_on(command, InnerPurpose::Inner, to.now());
            }
            OffloadFunctions { cache: Some(cache), .. } => cache.submit(command, inside, to),
            _ => inside.pass_on(command, InnerPurpose::Whole, to.now()),
        }
        self.take_calls(to);
    }

    #[inline(never)]
    pub fn fetched(&mut self, id: u32, bytes: u32, to: &mut impl HostInterface) {
        let fetches = &mut self.inside.held(id).fetches;
        let position =
            fetches.iter().position(|fetch| fetch.bytes == bytes).expect("it asked for these bytes");
        match fetches.remove(position).write {
            Some(ticket) => self.inside.bare.fetched(to.now(), ticket, bytes),
            None => self.came(id, to),
        }
        self.take_calls(to);
    }

    #[inline(never)]
    pub fn handle(&mut self, event: DriveEvent, to: &mut impl HostInterface) {
        match event {
            DriveEvent::Offload(OffloadEvent { command: id }) => self.came(id, to),
            _ => self.inside.bare.handle(to.now(), event),
        }
        self.take_calls(to);
    }

    /// One of the things that a command waits for has come.
    fn came(&mut self, id: u32, to: &mut impl HostInterface) {
        let (inside, held) = (&mut self.inside, id as usize);
        inside.held[held].awaited -= 1;
        if inside.held[held].awaited > 0 {
            return;
        }
        let (Held { command, function, .. }, OffloadFunctions { cache, parity, engine }) =
            (&inside.held[held], &mut self.functions);
        let command = *command;
        match function {
            Function::Cache => cache.iter_mut().for_each(|cache| cache.go_on(command, inside, to)),
            Function::Parity => parity.iter_mut().for_each(|keeper| keeper.go_on(command, inside, to)),
            Function::Engine => engine.iter_mut().for_each(|engine| engine.go_on(command, to)),
        }
    }

    fn take_calls(&mut self, to: &mut impl HostInterface) {
        while let Some(call) = self.inside.bare.next_call() {
            match call {
                DriveCall::Schedule(time, event) => to.schedule(time, event),
                DriveCall::Stage((id, _), stage, until) => to.stage(id, stage, until),
                DriveCall::Read((id, purpose), bytes, is_last) => match (&mut self.functions, purpose) {
                    (OffloadFunctions { engine: Some(engine), .. }, InnerPurpose::Inner) => {
                        engine.take(id, bytes, is_last, &mut self.inside, to)
                    }
                    (OffloadFunctions { cache: Some(cache), .. }, InnerPurpose::Fill(extent)) if is_last => {
                        to.send(id, bytes);
                        for waiter in cache.filled(extent) {
                            to.stage(waiter, Stage::Cache, to.now());
                            self.came(waiter, to);
                        }
                    }
                    _ => to.send(id, bytes),
                },
                DriveCall::Fetch((_, InnerPurpose::Inner), ticket, bytes) => {
                    self.inside.bare.fetched(to.now(), ticket, bytes)
                }
                DriveCall::Fetch((id, _), ticket, bytes) => {
                    self.inside.held(id).fetches.push(PendingFetch { bytes, write: Some(ticket) });
                    to.fetch(id, bytes);
                }
                DriveCall::Done((id, InnerPurpose::Whole)) => to.complete(id),
                DriveCall::Done((id, _)) => self.came(id, to),
            }
        }
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        self.drive().read_meters(name, now, readings);
        let OffloadFunctions { cache, parity, engine } = &self.functions;
        cache.iter().for_each(|cache| cache.read_meters(readings));
        parity.iter().for_each(|keeper| keeper.read_meters(readings));
        engine.iter().for_each(|engine| engine.read_meters(name, now, readings));
    }
}
