//! Shared queues without locks, whose doorbells are rung once for each batch.
//!
//! ```text
//! warp:   draw slots ─▶ write entries ─▶ publish ─▶ poll ─▶ read its completion
//!                                           │                    │
//! queue:           a full batch, or the timer, rings one doorbell and acknowledges
//! ```
//!
//! Left out: entries are published in the order that their warps finish, as if slots were drawn in that order too.

use gpuiosim::extend::{self, Command, Counters, Duration, Gpu, Ops, QueueProtocol, Time};
use schemars::JsonSchema;
use serde::Deserialize;

/// Draw a slot, store the 64 B entry in four parts, fence, and add to the count of published entries.
const SUBMIT: Ops = Ops::NONE.atomics(2).stores(4).fences(1);
/// Load the completion's status, and add to the count of those that have been read.
const CONSUME: Ops = Ops::NONE.loads(1).atomics(1);
/// Take the right to ring, and store the doorbells.
const RING: Ops = Ops::NONE.atomics(1).stores(2).fences(1);

pub fn register() {
    extend::register_queue_protocol::<Batched>("batched", "batch = 8 # choice\npatience = \"2us\" # choice");
}

/// Threads share queues without locks, and ring a doorbell once for each batch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Batched {
    /// Entries, or completions, that make a queue's doorbells be rung at once.
    #[schemars(range(min = 1))]
    batch: u32,
    /// The longest that a smaller batch waits for more.
    patience: Duration,
    #[serde(skip)]
    warps: Vec<Warp>,
    #[serde(skip)]
    queues: Vec<Queue>,
    #[serde(skip)]
    rung: [u64; 2],
}

#[derive(Clone, Default)]
struct Warp {
    commands: Vec<Command>,
    polling_since: Time,
}

#[derive(Clone, Default)]
struct Queue {
    /// When the word that gives out its slots is free.
    counter_free_at: Time,
    /// When its timer runs out, if it is running.
    deadline: Option<Time>,
    is_ringing: bool,
    /// The warp that touched it last, which does its ringing.
    keeper: u32,
}

/// A token is a warp's or a queue's number, times three, plus one of these.
const WRITTEN: u32 = 0;
const TIMER: u32 = 1;
const RUNG: u32 = 2;

fn entry<T: Clone + Default>(items: &mut Vec<T>, index: u32) -> &mut T {
    items.resize(items.len().max(index as usize + 1), T::default());
    &mut items[index as usize]
}

impl Batched {
    /// Rings if a batch is full or its time is up, and otherwise makes sure that the timer runs.
    fn attend(&mut self, number: u32, gpu: &mut Gpu) {
        let (queue, waiting) =
            (&mut self.queues[number as usize], gpu.unrung(number).max(gpu.unacknowledged(number)));
        if waiting == 0 || queue.is_ringing {
            return;
        }
        let is_full = waiting >= self.batch;
        if is_full || queue.deadline.is_some_and(|deadline| deadline <= gpu.now()) {
            self.rung[usize::from(is_full)] += 1;
            (queue.is_ringing, queue.deadline) = (true, None);
            let rung = gpu.run(queue.keeper, 1, RING);
            gpu.wake_at(rung, 3 * number + RUNG);
        } else if queue.deadline.is_none() {
            gpu.wake_at(*queue.deadline.insert(gpu.now() + self.patience), 3 * number + TIMER);
        }
    }
}

impl QueueProtocol for Batched {
    fn issue(&mut self, commands: &[Command], gpu: &mut Gpu) {
        let warp = commands[0].warp;
        commands.clone_into(&mut entry(&mut self.warps, warp).commands);
        let mut wait = Duration::ZERO;
        for command in commands {
            let queue = entry(&mut self.queues, command.queue);
            wait = wait.max(queue.counter_free_at.since(gpu.now()));
            queue.counter_free_at = queue.counter_free_at.max(gpu.now()) + gpu.word_time(1);
        }
        let written = gpu.run(warp, commands.len() as u32, SUBMIT) + wait;
        gpu.wake_at(written, 3 * warp + WRITTEN);
    }

    fn completed(&mut self, command: Command, gpu: &mut Gpu) {
        let seen = gpu.next_poll(self.warps[command.warp as usize].polling_since);
        let reading = gpu.run(command.warp, 1, CONSUME) - gpu.now();
        gpu.finish(command, seen + reading);
        self.queues[command.queue as usize].keeper = command.warp;
        self.attend(command.queue, gpu);
    }

    fn wake(&mut self, token: u32, gpu: &mut Gpu) {
        let number = token / 3;
        match token % 3 {
            WRITTEN => {
                self.warps[number as usize].polling_since = gpu.now();
                for lane in 0..self.warps[number as usize].commands.len() {
                    let command = self.warps[number as usize].commands[lane];
                    gpu.push(command);
                    self.queues[command.queue as usize].keeper = number;
                    self.attend(command.queue, gpu);
                }
            }
            RUNG => {
                // First, because it makes room for entries that found the ring full.
                gpu.acknowledge(number);
                gpu.ring(number);
                self.queues[number as usize].is_ringing = false;
            }
            _ => self.attend(number, gpu),
        }
    }

    fn counters(&self) -> Counters {
        Counters::new().with("timeouts", self.rung[0]).with("full_batches", self.rung[1])
    }
}
