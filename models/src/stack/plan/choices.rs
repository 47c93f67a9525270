//! The named values of the `[arch]` table's keys.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::Note;
use crate::base::extension::{HasBuiltIns, Named, add_choices, extensible, seam};
use crate::stack::layer::interface::Layer;
use crate::stack::protocol::QueueProtocol;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CacheStart {
    /// Nothing.
    Cold,
    /// The GPU's cache and the page cache hold what an earlier run of the same workload would have left, all of it clean.
    Warm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Placement {
    /// Every drive that it can reach: those of its node, or the whole pool.
    Shared,
    /// A RAID0 group of its own, of the nearest drives; of a pool, a fixed share. With fewer drives than GPUs, neighbours share one.
    Grouped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CufileCall {
    /// `cuFileRead` and `cuFileWrite`, which block.
    Sync,
    /// The batch calls: up to 128 entries in flight for each thread.
    Batch,
    /// The stream calls: a stream for each thread, whose operations run in order.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Buffers {
    /// Registered with cuFile, and aligned to 4 KiB.
    Registered,
    /// Registered, but not aligned.
    Misaligned,
    /// Not registered.
    Unregistered,
    /// Managed memory, which cannot be registered.
    Managed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum InitiatorKind {
    /// CPU threads, through `arch.stack`.
    Cpu,
    /// GPU threads, through `arch.protocol`.
    Gpu,
    /// The DMA engine of a NIC, with no CPU or GPU behind it.
    Engine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum TransportKind {
    /// NVMe queues on drives in the same machine.
    Local,
    /// NVMe over Fabrics, to drives in target nodes.
    NvmeOf,
    /// Calls to a parallel file system, whose servers are the target nodes.
    Files,
    /// Requests to an erasure-coded object store, whose nodes are the targets.
    Objects,
    /// NVMe queues to a stand-in inside the GPU: entries and doorbells stay in GPU memory, and no data moves.
    Loopback,
    /// Loads and stores to flash in each GPU's package, as `[arch.flash]` describes it.
    Package,
    /// Loads and stores to a pool of flash on a scale-up fabric, such as CXL or Unified Bus.
    ScaleUp,
    /// No drive: the far end is the node's memory. CPU threads copy, GPU threads load and store, and an engine uses DMA.
    Memory,
    /// No drive: RDMA reads and writes of the last node's memory.
    Rdma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DataRoute {
    /// Data stops in host DRAM.
    Host,
    /// Through a pinned host buffer and a copy engine.
    Pinned,
    /// Through a user buffer, a CPU copy to pinned staging, and a copy engine.
    Pageable,
    /// Straight between the device and GPU memory.
    Peer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FileSystem {
    /// Nobody: raw blocks.
    None,
    /// The host's kernel.
    Host,
    /// GPU threads, from a map that the host's file system has put in each file.
    GpuMaps,
    /// GPU threads, which run the whole file system: names, inodes, nodes and allocation.
    Gpu,
    /// The drive's firmware, which also keeps the state of any number of queues.
    Firmware,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ordering {
    /// It takes the completion as proof.
    None,
    /// It waits for a further one-block read, which readers share, as in BaM.
    ExtraRead,
    /// The device reads back from GPU memory before it posts the completion.
    ReadBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stack {
    /// Blocking system calls: one request per thread.
    Psync,
    /// Linux native asynchronous I/O.
    Libaio,
    /// io_uring.
    IoUring,
    /// A polled driver in user space.
    Spdk,
    /// A mapped file, whose pages fault in from the page cache: one request per thread.
    Mmap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CopyMethod {
    /// A call for each piece, as `cudaMemcpyAsync` is.
    Each,
    /// A call for up to `arch.copy_batch` pieces, as `cudaMemcpyBatchAsync` is.
    Batch,
    /// A kernel for up to so many, whose warps gather them.
    Kernel,
    /// A kernel where the driver or the engine would be the limit, and else a batch.
    Best,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(remote = "Protocol", rename_all = "kebab-case")]
#[schemars(transform = add_choices::<Protocols>)]
pub(crate) enum Protocol {
    /// Threads share queues through tickets, marks and locks, as in BaM.
    Shared,
    /// Each warp owns a queue pair on every drive, and takes no lock.
    Owned,
    /// Warps post their commands to the servers of `arch.relay`, which own the queues.
    Posted,
    #[serde(skip)]
    Extension(Named<Protocols>),
}

seam! {
    /// Adds a value of `arch.protocol`. Each stream of each GPU gets an instance.
    register_queue_protocol, Protocols, "arch.protocol", QueueProtocol
}

extensible!(Protocol, Protocols);

impl Stack {
    pub fn blocks(self) -> bool {
        matches!(self, Self::Psync | Self::Mmap)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Psync => "psync",
            Self::Libaio => "libaio",
            Self::IoUring => "io_uring",
            Self::Spdk => "spdk",
            Self::Mmap => "mmap",
        }
    }
}

impl CufileCall {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sync => "cufile-sync",
            Self::Batch => "cufile-batch",
            Self::Stream => "cufile-stream",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Evidence {
    /// The abstract of its paper, and no more of it.
    Abstract,
    /// Recall of its paper or documentation, unchecked against the text.
    Recall,
    /// Others' descriptions of it.
    SecondHand,
}

impl Evidence {
    pub fn note(self) -> Note {
        let source = match self {
            Self::Abstract => "the abstract of its paper",
            Self::Recall => "recall of its sources, unchecked against their text",
            Self::SecondHand => "others' descriptions of it",
        };
        let text =
            format!("This architecture's model rests on {source}, so the real design may differ from it.");
        Note::new("thin-evidence", text)
    }
}

impl Protocol {
    pub fn extension(self) -> Option<&'static str> {
        if let Self::Extension(choice) = self { Some(choice.0) } else { None }
    }
}

seam! {
    /// Adds a name for `arch.layers`. Each stream of each GPU gets an instance.
    register_layer, LayerSeam, "arch.layers", Layer
}

impl HasBuiltIns for LayerSeam {}
