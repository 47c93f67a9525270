//! A stride prefetcher, as a layer: once two reads in a row are equally far apart, it reads the next few ahead of time.
//!
//! ```text
//! read ─▶ prefetched? ─ yes ─▶ wait for it, if it is in flight ─▶ complete
//!              └─ no ─▶ executor
//! ```
//!
//! ```sh
//! cargo run --release --example stride_prefetch -- compare --arch gds,bam,nic-pooled \
//!     --set 'arch.layers=["stride-prefetch"]' --set workload.pattern=read --set workload.outstanding=1
//! ```

use std::collections::VecDeque;

use gpuiosim::Op;
use gpuiosim::extend::{self, Counters, Layer, LayerContext, LayerIo, WorkCost};

const DEFAULTS: &str = "
distance = 8        # choice
cpu_cycles = 200    # assumption
gpu_instructions = 50 # assumption
";

/// Reads ahead of a stream with a constant stride, into buffers that a hit hands to the application.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct StridePrefetch {
    /// How many reads it keeps ahead.
    #[schemars(range(max = 1024), extend("what_if" = "double", "tune" = [2, 8, 32]))]
    distance: u32,
    /// What a lookup costs a CPU thread.
    cpu_cycles: u32,
    /// What it costs a warp.
    gpu_instructions: u32,
    /// The last read's offset, and how far that was from the one before.
    #[serde(skip)]
    last: Option<(u64, i64)>,
    /// Oldest first.
    #[serde(skip)]
    buffers: VecDeque<Buffer>,
    #[serde(skip)]
    prefetches: u64,
    #[serde(skip)]
    hits: u64,
}

struct Buffer {
    offset: u64,
    bytes: u64,
    is_in_flight: bool,
    /// Whether a write has overtaken it.
    is_stale: bool,
    reader: Option<LayerIo>,
}

impl StridePrefetch {
    fn find(&self, offset: u64, bytes: u64) -> Option<usize> {
        self.buffers.iter().position(|buffer| (buffer.offset, buffer.bytes) == (offset, bytes))
    }

    fn read(&mut self, io: LayerIo, stack: &mut LayerContext) {
        let (offset, bytes) = (io.offset, io.bytes);
        stack.spend(
            &io,
            WorkCost { cpu_cycles: self.cpu_cycles.into(), gpu_instructions: self.gpu_instructions.into() },
        );
        let usable = |&index: &usize| !self.buffers[index].is_stale && self.buffers[index].reader.is_none();
        let hit = self.find(offset, bytes).filter(usable);
        self.hits += u64::from(hit.is_some());
        match hit {
            Some(index) if self.buffers[index].is_in_flight => self.buffers[index].reader = Some(io),
            Some(index) => {
                self.buffers.remove(index);
                stack.complete(io);
            }
            None => stack.submit(io),
        }
        let stride = self.last.map_or(0, |(last, _)| offset.wrapping_sub(last) as i64);
        if self.last.replace((offset, stride)).is_some_and(|(_, before)| before == stride && stride != 0) {
            self.read_ahead(offset, stride, bytes, stack);
        }
    }

    fn read_ahead(&mut self, from: u64, stride: i64, bytes: u64, stack: &mut LayerContext) {
        let (distance, last) = (self.distance as usize, stack.capacity() - bytes);
        let ahead = (1..=i64::from(self.distance)).map_while(|count| from.checked_add_signed(stride * count));
        let ahead: Vec<_> = ahead.take_while(|&offset| offset <= last).collect();
        self.buffers
            .retain(|buffer| buffer.is_in_flight || !buffer.is_stale && ahead.contains(&buffer.offset));
        for offset in ahead {
            let unclaimed = self.buffers.iter().filter(|buffer| buffer.reader.is_none()).count();
            if unclaimed < distance && self.find(offset, bytes).is_none() {
                self.buffers.push_back(Buffer {
                    offset,
                    bytes,
                    is_in_flight: true,
                    is_stale: false,
                    reader: None,
                });
                self.prefetches += 1;
                let own = stack.request(Op::Read, offset, bytes);
                stack.submit(own);
            }
        }
    }
}

impl Layer for StridePrefetch {
    fn submit(&mut self, io: LayerIo, stack: &mut LayerContext) {
        if io.op == Op::Read {
            return self.read(io, stack);
        }
        for buffer in &mut self.buffers {
            buffer.is_stale |=
                buffer.offset < io.offset + io.bytes && io.offset < buffer.offset + buffer.bytes;
        }
        stack.submit(io);
    }

    fn complete(&mut self, io: LayerIo, stack: &mut LayerContext) {
        if let Some(index) = self.find(io.offset, io.bytes).filter(|_| io.is_own) {
            self.buffers[index].is_in_flight = false;
            if let Some(reader) = self.buffers[index].reader.take() {
                self.buffers.remove(index);
                stack.complete(reader);
            }
        }
        stack.complete(io);
    }

    fn own_requests(&self) -> u32 {
        self.distance
    }

    fn counters(&self) -> Counters {
        Counters::new().with("prefetches", self.prefetches).with("hits", self.hits)
    }
}

/// Makes it a choice for `arch.layers`.
pub fn register() {
    extend::register_layer::<StridePrefetch>("stride-prefetch", DEFAULTS);
}

fn main() -> std::process::ExitCode {
    register();
    gpuiosim::main()
}
