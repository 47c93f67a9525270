//! Layers that stand above any executor. To the executor they are its source, and to the source its executor.

use std::collections::{BTreeMap, VecDeque};

use gpuiosim_sim_core::{Bytes, Clock, Duration, Meter, Readings, Server, Time};
use rustc_hash::FxHashMap;

use super::interface::{Layer, LayerContext};
use crate::base::extension::report;
use crate::base::{Note, Op, QueueId, Request, RequestId, Stage};
use crate::stack::{Event, Initiator, InitiatorEvent, World};

#[derive(Clone, Copy, Debug)]
pub(crate) enum LayerEvent {
    /// The work on a request that a layer has passed on has ended.
    Passed {
        id: RequestId,
        level: u8,
        direction: Direction,
    },
    WarpsEnded(u32),
    /// The executor is told of new requests only after all those of this instant, so that a warp takes them together.
    Offer,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Direction {
    Down,
    Up,
}

/// Where a chain runs.
pub(crate) struct Site {
    pub source: u16,
    pub capacity: u64,
    pub host: usize,
    pub is_on_cpu: bool,
    /// Those of the executor's threads. Another executor gets some, if its data is in host memory.
    pub cores: Vec<u32>,
    pub clock: Clock,
    /// What a CPU thread spends to start warps and wait for them.
    pub launch: Duration,
    pub gpu: Option<usize>,
    pub is_data_on_gpu: bool,
    /// The caches that its layers use, in `World::line_caches` and `World::drive_caches`.
    pub line_cache: Option<usize>,
    pub drive_cache: Option<usize>,
}

impl Site {
    pub(super) fn schedule(&self, time: Time, event: LayerEvent, world: &mut World) {
        world.io.agenda.at(time, Event::Initiator(self.source, InitiatorEvent::Layer(event)));
    }
}

/// The layer that made a request, and the request in whose place it did or that waits for it.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub level: usize,
    pub replaces: Option<RequestId>,
    pub part_of: Option<RequestId>,
}

pub(super) struct ChainState {
    pub site: Site,
    pub origins: FxHashMap<RequestId, Origin>,
    /// Requests that have left a layer, and have yet to reach the next.
    pub passed: VecDeque<(RequestId, u8, Direction)>,
    /// Counts work for the CPU, which the threads take in turn.
    pub turn: usize,
    /// How many requests each layer has in its hands.
    pub held: Vec<u64>,
    /// The layers' own resources, by level and name.
    pub servers: BTreeMap<(usize, &'static str), (Meter, Server)>,
}

pub(crate) struct Chain {
    /// From the application's end, each with the name of its counters.
    layers: Vec<(&'static str, Box<dyn Layer>)>,
    executor: Box<dyn Initiator>,
    state: ChainState,
    /// How many more of the source's requests it may take.
    room: u64,
    /// The bytes of writes that it has finished, and that the executor has.
    acknowledged: u64,
    written: u64,
}

fn written_bytes(request: &Request) -> u64 {
    if request.op == Op::Write { request.bytes } else { 0 }
}

impl Chain {
    pub fn new(
        layers: Vec<(&'static str, Box<dyn Layer>)>,
        executor: Box<dyn Initiator>,
        site: Site,
        depth: u64,
        world: &mut World,
    ) -> Self {
        world.open_port(site.source);
        let state = ChainState {
            site,
            origins: FxHashMap::default(),
            passed: VecDeque::new(),
            servers: BTreeMap::new(),
            turn: 0,
            held: vec![0; layers.len()],
        };
        Self { layers, executor, state, room: depth, acknowledged: 0, written: 0 }
    }

    /// Moves requests along until none can go further.
    fn settle(&mut self, world: &mut World) {
        let source = self.state.site.source;
        let mut has_submitted = false;
        loop {
            if let Some(id) = world.port(source).finished.pop_front() {
                self.written += written_bytes(&world.io.requests[id]);
                self.up(self.layers.len(), id, world);
            } else if let Some((id, level, direction)) = self.state.passed.pop_front() {
                match direction {
                    Direction::Down => has_submitted |= self.down(usize::from(level) + 1, id, world),
                    Direction::Up => self.up(level.into(), id, world),
                }
            } else if self.room > 0
                && let Some(id) = world.demand.take_request(source, &mut world.io)
            {
                self.room -= 1;
                self.count_moved(id, u64::saturating_sub, world);
                self.down(0, id, world);
            } else if std::mem::take(&mut has_submitted) {
                self.state.site.schedule(world.now(), LayerEvent::Offer, world);
            } else {
                return;
            }
        }
    }

    /// Under CPU threads a job counts what it asks for as moved. What reaches the executor is what does move.
    fn count_moved(&self, id: RequestId, change: fn(u64, u64) -> u64, world: &mut World) {
        if self.state.site.is_on_cpu {
            let Request { op, bytes, .. } = world.io.requests[id];
            let moved = &mut world.moved[usize::from(self.state.site.source)];
            *moved = change(*moved, op.data_bytes(bytes));
        }
    }

    /// Gives a request to the layer at `level`. Says whether that was the executor.
    fn down(&mut self, level: usize, id: RequestId, world: &mut World) -> bool {
        let Some((_, layer)) = self.layers.get_mut(level) else {
            self.count_moved(id, u64::saturating_add, world);
            world.port(self.state.site.source).submitted.push_back(id);
            return true;
        };
        let mut context = LayerContext { level, state: &mut self.state, world };
        layer.submit(context.io(id), &mut context);
        false
    }

    /// A request leaves `level` upwards.
    fn up(&mut self, level: usize, mut id: RequestId, world: &mut World) {
        let origin = self.state.origins.get(&id).copied();
        if let Some(Origin { part_of, .. }) = origin.filter(|origin| origin.level == level) {
            self.state.origins.remove(&id);
            let Some(whole) = part_of else { return world.io.requests.remove(id) };
            world.io.requests[id].parent = Some(whole);
            return self
                .state
                .passed
                .extend(world.io.requests.join(id).map(|whole| (whole, level as u8, Direction::Up)));
        }
        let Some(level) = level.checked_sub(1) else { return self.finish(id, world) };
        if let Some(original) =
            origin.filter(|origin| origin.level == level).and_then(|origin| origin.replaces)
        {
            self.state.origins.remove(&id);
            world.io.requests.hand_back(std::mem::replace(&mut id, original), original);
        }
        let mut context = LayerContext { level, state: &mut self.state, world };
        self.layers[level].1.complete(context.io(id), &mut context);
    }

    /// A request takes at least a cycle, so that time passes in a closed loop whatever the layers do.
    fn finish(&mut self, id: RequestId, world: &mut World) {
        let (now, request) = (world.now(), &world.io.requests[id]);
        if request.born + request.waited() == now {
            let time = now + self.state.site.clock.ticks(1);
            let event = LayerEvent::Passed { id, level: 0, direction: Direction::Up };
            return self.state.site.schedule(time, event, world);
        }
        self.room += 1;
        self.acknowledged += written_bytes(&world.io.requests[id]);
        world.demand.finish_request(id, Stage::Cache, &mut world.io);
    }
}

impl Initiator for Chain {
    fn offer(&mut self, world: &mut World) {
        self.settle(world);
    }

    fn completed(&mut self, queue: QueueId, command: RequestId, world: &mut World) {
        self.executor.completed(queue, command, world);
        self.settle(world);
    }

    fn handle(&mut self, event: InitiatorEvent, world: &mut World) {
        match event {
            InitiatorEvent::Layer(LayerEvent::Passed { id, level, direction }) => {
                self.state.passed.push_back((id, level, direction))
            }
            InitiatorEvent::Layer(LayerEvent::WarpsEnded(warps)) => {
                let (gpu, now) = (self.state.site.gpu.expect("only a GPU has warps"), world.now());
                world.gpus[gpu].end_shader(now, warps.into());
            }
            InitiatorEvent::Layer(LayerEvent::Offer) => self.executor.offer(world),
            event => self.executor.handle(event, world),
        }
        self.settle(world);
    }

    fn poll(&mut self, worker: u32, world: &mut World) {
        self.executor.poll(worker, world);
        self.settle(world);
    }

    fn setup(&self) -> (u64, u64) {
        self.executor.setup()
    }

    fn read_meters(&self, now: Time, readings: &mut Readings) {
        self.layers.iter().for_each(|(name, layer)| report(name, layer.counters(), readings));
        for (&(level, _), (meter, server)) in &self.state.servers {
            readings.busy(&format!("extension.{}", self.layers[level].0), *meter, server.busy(now));
        }
        self.executor.read_meters(now, readings);
    }

    fn notes(&self) -> Vec<Note> {
        let text = format!(
            "Layers finished {} of writes, and only {} reached the drives, so this is not the drives' rate.",
            Bytes(self.acknowledged),
            Bytes(self.written)
        );
        let are_kept = (self.written as f64) < 0.9 * self.acknowledged as f64;
        self.executor
            .notes()
            .into_iter()
            .chain(are_kept.then(|| Note::new("writes-in-cache", text)))
            .collect()
    }

    fn waiting(&self) -> Option<String> {
        let ((name, _), held) = self.layers.iter().zip(&self.state.held).find(|(_, held)| **held > 0)?;
        Some(format!("the layer `{name}` has not passed on {held}"))
    }
}
