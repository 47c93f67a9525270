//! Encryption at rest, as a layer: sectors are encrypted before a write and decrypted after a read, where the data lies.
//!
//! ```text
//! write ─▶ encrypt ─▶ executor ─▶ drives ─▶ executor ─▶ decrypt ─▶ read
//! ```
//!
//! ```sh
//! cargo run --release --example encryption -- compare --arch gds,bam,nic-pooled --set 'arch.layers=["encryption"]'
//! ```

use gpuiosim::Op;
use gpuiosim::extend::{
    self, Bandwidth, Bytes, Counters, Duration, Layer, LayerContext, LayerIo, Meter, WorkCost,
};

const DEFAULTS: &str = r#"
sector = "4KiB"          # choice
cpu_cycles = 1.0         # assumption: AES-XTS with AES-NI
gpu_instructions = 1.0   # assumption: 32 for each byte, over 32 lanes
"#;

/// `explain` doubles the key of a meter's own name, here `engine`.
const ENGINE: Meter = Meter::server("engine", "the inline crypto engine");

/// A block cipher that takes each sector by itself, as XTS does. The data keeps its size.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Encryption {
    /// The data that is encrypted as one, and at least 512 B. A request brings every sector that it touches.
    sector: Bytes,
    /// Cycles of a core for each byte, where the data is in host memory.
    #[schemars(range(min = 0.0, max = 1e4))]
    cpu_cycles: f64,
    /// Instructions of a warp for each byte, where the data is in GPU memory.
    #[schemars(range(min = 0.0, max = 1e4))]
    gpu_instructions: f64,
    /// The rate of an inline engine, which then does the work in place of cores and warps.
    engine: Option<Bandwidth>,
    #[serde(skip)]
    sectors: u64,
}

impl Encryption {
    fn size(&self) -> u64 {
        self.sector.0.max(512)
    }

    /// The first byte of the sectors that a request touches, and how many they are.
    fn sectors_of(&self, io: &LayerIo) -> (u64, u64) {
        let size = self.size();
        (io.offset / size * size, (io.offset + io.bytes).div_ceil(size) - io.offset / size)
    }

    fn cipher(&mut self, io: &LayerIo, stack: &mut LayerContext) {
        let (sectors, each) = (self.sectors_of(io).1, |per_byte: f64| (per_byte * self.size() as f64) as u64);
        let cost =
            WorkCost { cpu_cycles: each(self.cpu_cycles), gpu_instructions: each(self.gpu_instructions) };
        match self.engine {
            Some(rate) => {
                stack.occupy(io, ENGINE, Duration::from_secs((sectors * self.size()) as f64 / rate.0))
            }
            None => stack.process(io, sectors, cost),
        }
        self.sectors += sectors;
    }
}

impl Layer for Encryption {
    /// A write of part of a sector writes all of it, as if the rest were at hand.
    fn submit(&mut self, io: LayerIo, stack: &mut LayerContext) {
        match io.op {
            Op::Read => {}
            Op::Write => self.cipher(&io, stack),
            _ => return stack.submit(io),
        }
        let (start, sectors) = self.sectors_of(&io);
        let bytes = (sectors * self.size()).min(stack.capacity() - start);
        stack.submit_as(io, start, bytes);
    }

    fn complete(&mut self, io: LayerIo, stack: &mut LayerContext) {
        if io.op == Op::Read {
            self.cipher(&io, stack);
        }
        stack.complete(io);
    }

    fn counters(&self) -> Counters {
        Counters::new().with("sectors", self.sectors)
    }
}

/// Makes it a choice for `arch.layers`.
pub fn register() {
    extend::register_layer::<Encryption>("encryption", DEFAULTS);
}

fn main() -> std::process::ExitCode {
    register();
    gpuiosim::main()
}
