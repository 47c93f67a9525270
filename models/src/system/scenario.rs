//! Everything that one simulation needs to know: a machine, an architecture and a workload.
//!
//! No parameter has a default here. Defaults live in the presets, beside the origin of each value.

use std::borrow::Cow;
use std::collections::BTreeMap;

use gpuiosim_sim_core::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check_fit;
use super::machine::Machine;
use crate::base::extension::Extensions;
use crate::base::{Invalid, PriceParams, Unused};
use crate::hardware::gpu::GpuParams;
use crate::hardware::host::HostParams;
use crate::hardware::net::{NetParams, NicParams, TargetParams};
use crate::hardware::pcie::{NodeTemplate, PlaceKind, TopologyParams};
use crate::hardware::ssd::SsdParams;
use crate::stack::collective::CollectiveParams;
use crate::stack::layer::cufile::Cufile;
use crate::stack::plan::{CacheStart, CopyMethod, DataRoute, Plan, Stack};
use crate::stack::transport::proxy::ServerKind;
use crate::workload::{MAIN_STREAM, ModelShape, WorkloadParams};

/// A machine, an architecture and a workload.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// Seeds every random stream. The same config and seed give the same report.
    pub(crate) seed: u64,
    /// How finely transfers and polls are simulated.
    pub(crate) fidelity: Fidelity,
    /// The most memory that the simulator may be estimated to need for this run. A run that needs more is refused.
    pub(crate) max_memory: Bytes,
    /// The GPUs.
    pub(crate) gpu: GpuParams,
    /// The drives.
    pub(crate) ssd: SsdParams,
    /// Further types of GPU, by name, for slots in `topology.tree`. Their `count` is not used.
    #[serde(default)]
    pub(crate) gpu_type: BTreeMap<String, GpuParams>,
    /// Further types of drive, or of the flash that `arch.flash.module` names.
    #[serde(default)]
    pub(crate) ssd_type: BTreeMap<String, SsdParams>,
    /// Further types of NIC.
    #[serde(default)]
    pub(crate) nic_type: BTreeMap<String, NicParams>,
    /// The CPU, its memory and what its software costs. Target nodes have the same.
    pub(crate) host: HostParams,
    /// The NICs of every node.
    pub(crate) nic: NicParams,
    /// The network between nodes.
    pub(crate) net: NetParams,
    /// The nodes that hold the drives under NVMe-oF.
    pub(crate) target: TargetParams,
    /// An all-reduce among the GPUs, which goes on beside the workload.
    pub(crate) collective: CollectiveParams,
    /// The PCIe tree.
    pub(crate) topology: TopologyParams,
    /// The way that data moves between drives and GPUs.
    pub(crate) arch: Plan,
    /// The price and power of what is not a GPU, a drive or a NIC.
    pub(crate) price: PriceParams,
    /// The stream `main`.
    #[serde(deserialize_with = "WorkloadParams::main")]
    pub(crate) workload: WorkloadParams,
    /// Further concurrent workloads, by name.
    #[serde(default)]
    pub(crate) stream: BTreeMap<String, WorkloadParams>,
    /// The keys of the extensions that this program has registered, in a table for each.
    #[serde(default)]
    pub(crate) extension: Extensions,
    /// Whether it already has the streams that its application adds.
    #[serde(skip)]
    pub(super) is_placed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fidelity {
    /// TLPs travel in bursts of up to 4 KiB, and pollers sleep until there is something to see.
    Burst,
    /// Every TLP and every poll is an event. Slow; it is the oracle for `burst`.
    Packet,
    /// Transfers are fluids, whose paths are learnt by brief runs of `burst`. For terabytes and hours, in requests of 128 KiB and up. It gives no percentiles.
    Flow,
}

/// How many devices a machine has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Devices {
    /// GPUs.
    pub gpu: u32,
    /// Drives.
    pub ssd: u32,
    /// NICs.
    pub nic: u32,
}

impl Scenario {
    /// Gives it the shape of the language model that its workload names.
    pub fn set_model(&mut self, shape: ModelShape) {
        self.workload.serving.iter_mut().for_each(|serving| serving.shape = Some(shape));
    }

    /// The same, with the ranks and the streams that its application adds.
    pub(crate) fn placed(&self) -> Result<Cow<'_, Self>, Invalid> {
        if self.is_placed || self.workload.serving.is_none() && self.workload.training.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        let mut scenario = Self { is_placed: true, ..self.clone() };
        self.workload.serving.iter().try_for_each(|serving| scenario.place_serving(serving))?;
        self.workload.training.iter().try_for_each(|training| scenario.place_training(training))?;
        Ok(Cow::Owned(scenario))
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = (&str, &WorkloadParams)> {
        let others = self.stream.iter().map(|(name, params)| (name.as_str(), params));
        std::iter::once((MAIN_STREAM, &self.workload)).chain(others)
    }

    pub(crate) fn stream_table(stream: &str) -> String {
        if stream == MAIN_STREAM { "workload".to_owned() } else { format!("stream.{stream}") }
    }

    /// Whether caches start as long use would leave them. A counted run, a trace or an application is a job from its launch.
    pub(crate) fn starts_from_long_use(&self) -> bool {
        self.workload.is_timed()
            && self.workload.trace.is_none()
            && self.arch.cache_start != Some(CacheStart::Cold)
    }

    /// Whether the network carries nothing but TCP. If it carries RDMA too, all packets are taken for RDMA's.
    pub(crate) fn is_all_tcp(&self) -> bool {
        !self.any_arch(|arch| arch.uses_network() && !arch.uses_tcp()) && !self.reduces_over_network()
    }

    fn chosen_extensions(&self) -> impl Iterator<Item = &'static str> {
        let drives = self
            .ssd_type
            .values()
            .chain([&self.ssd])
            .flat_map(|ssd| [ssd.ftl.collection.extension(), ssd.ftl.placement.map(|name| name.0)]);
        drives
            .chain([self.workload.application.map(|name| name.0)])
            .flatten()
            .chain(self.archs().flat_map(Plan::extensions))
    }

    /// Checks each table by itself, then places the devices.
    pub(crate) fn machine(&self) -> Result<Machine<'_>, Invalid> {
        check_types("gpu", &self.gpu, &self.gpu_type, GpuParams::check)?;
        check_types("ssd", &self.ssd, &self.ssd_type, |ssd| ssd.nvme.check().and_then(|()| ssd.check()))?;
        check_types("nic", &self.nic, &self.nic_type, NicParams::check)?;
        check_types("gpu", &self.gpu, &self.gpu_type, |gpu| gpu.price.check("gpu.price"))?;
        check_types("ssd", &self.ssd, &self.ssd_type, |ssd| ssd.price.check("ssd.price"))?;
        check_types("nic", &self.nic, &self.nic_type, |nic| nic.price.check("nic.price"))?;
        self.price.check()?;
        self.host.check()?;
        self.net.check()?;
        self.target.check()?;
        self.collective.check()?;
        self.topology.check()?;
        self.check_archs()?;
        self.chosen_extensions().try_for_each(|name| self.extension.check(name))?;
        self.streams().try_for_each(|(name, params)| params.check(&Self::stream_table(name)))?;
        self.line_caches().try_for_each(|cache| cache.check())?;
        let main = &self.workload;
        if main.requests.is_none() && !main.is_timed() && main.trace.is_none() && !main.is_application() {
            return Err(Invalid::new(
                "workload.duration",
                "is not set, so the run has no end",
                "set it, or `workload.requests`",
            ));
        }
        Machine::new(self)
    }

    /// Refuses what cannot be simulated. [`simulate`](super::simulate) does so too.
    pub fn check(&self) -> Result<(), Invalid> {
        check_fit(&self.placed()?.machine()?)
    }

    /// The keys that the chosen architecture, medium and workload leave unused.
    pub fn unused(&self) -> Vec<Unused> {
        self.unused_by_all_streams()
    }

    /// The keys that `arch` would leave unused if it served every stream.
    pub(crate) fn unused_under(&self, stream: &str) -> Vec<Unused> {
        let (arch, has_lines) = (self.arch_of(stream), self.line_cache(stream).is_some());
        let (on_gpu, is_local) = (arch.is_on_gpu(), arch.has_drives() && !arch.uses_network());
        let cached = [
            "host.folio",
            "host.shared_file",
            "host.page_insert",
            "host.read_ahead",
            "host.dirty_limit",
            "host.dirty_background",
        ];
        let cufile = [
            "host.cufile",
            "host.cufile_page",
            "host.peer_copy_call",
            "host.cufile_serial",
            "host.cufile_batch",
            "host.cufile_stream",
            "host.cufile_compat",
            "host.cufile_part",
            "host.cufile_threads",
            "host.cufile_batch_size",
        ];
        let stack = arch.cpu_threads().map(|threads| threads.stack).filter(|_| !arch.ends_in_own_memory());
        let kernel = ["host.syscall", "host.block_layer", "host.pin_page"];
        let launches = arch
            .layers
            .staging
            .is_some_and(|staging| matches!(staging.method, CopyMethod::Kernel | CopyMethod::Best));
        let has_kernel_target = arch.is_pooled() && !self.target.polls();
        let is_application = self.workload.is_application();
        let kernels = [
            "gpu.blocks_per_sm",
            "gpu.shared_memory",
            "gpu.tflops",
            "gpu.crowded_latency",
            "gpu.polling_drag",
        ];
        let firmware = ["ssd.nvme.name_lookup", "ssd.nvme.file_mapping", "ssd.nvme.queue_switch"];
        let rules: &[(bool, &[&str], &'static str)] = &[
            (!arch.has_drives(), &["ssd", "target"], "the transport ends in memory"),
            (arch.ends_in_own_memory(), &["net"], "the memory is the node's own"),
            (arch.ends_in_own_memory() && !arch.uses_nics(), &["nic"], "the memory is the node's own"),
            (!arch.is_on_engine(), &["nic.dma"], "the NIC's engine is not the initiator"),
            (!arch.is_zero_copy(), &["gpu.host_load_spread"], "no warp loads from host memory"),
            (is_local, &["net", "target"], "the drives are local"),
            (is_local && !arch.has_card(), &["nic"], "the drives are local"),
            (!arch.uses_gpu(), &["gpu"], "data stops in host memory"),
            (
                on_gpu
                    && is_local
                    && arch.route == DataRoute::Peer
                    && arch.host_threads().is_none()
                    && !arch.has_lines_in_host(),
                &["host"],
                "no CPU takes part",
            ),
            (
                on_gpu && arch.server() != Some(ServerKind::Host),
                &["workload.threads"],
                "GPU threads issue the I/O",
            ),
            (
                arch.route != DataRoute::Pageable && self.host.ddio.is_none(),
                &["host.unstage_bandwidth"],
                "no data is staged for pageable memory",
            ),
            (!arch.has_page_cache(), &cached, "there is no page cache"),
            (!arch.maps_files(), &["host.page_fault"], "no file is mapped"),
            (!arch.has_new_buffers(), &["host.page_allocate"], "buffers are used again"),
            (stack != Some(Stack::Psync), &["host.psync"], "the stack is not `psync`"),
            (stack != Some(Stack::Libaio), &["host.libaio"], "the stack is not `libaio`"),
            (stack != Some(Stack::IoUring), &["host.io_uring"], "the stack is not `io_uring`"),
            (
                stack != Some(Stack::Spdk) && (!arch.is_pooled() || has_kernel_target),
                &["host.spdk"],
                "the stack is not `spdk`",
            ),
            (!arch.uses_kernel() && !has_kernel_target, &kernel, "no thread goes through the kernel"),
            (
                arch.layers.staging.is_none() && arch.route != DataRoute::Peer || !arch.is_on_cpu(),
                &[
                    "host.copy_piece",
                    "host.copy_locked",
                    "gpu.copy_payload",
                    "host.copy_handover",
                    "host.snoop_bandwidth",
                    "gpu.tlb_reach",
                    "gpu.tlb_miss",
                    "gpu.tlb_walkers",
                ],
                "no CPU thread copies to the GPU",
            ),
            (
                !arch.has_page_cache() && !arch.has_drive_cache() && !has_lines,
                &["host.page_lookup"],
                "there is no page cache",
            ),
            (!arch.uses_tcp(), &["host.tcp_message", "host.tcp_page"], "TCP is not used"),
            (
                self.gpu.count.is_some_and(|count| count < 2),
                &["host.peer_copy_call"],
                "there is no second GPU",
            ),
            (
                !arch.has_page_cache() && !arch.uses_tcp(),
                &["host.shared_cache"],
                "no core writes what a GPU copies",
            ),
            (!arch.uses_kernel_rdma(), &["host.rdma_command"], "no kernel sends NVMe commands over RDMA"),
            (arch.uses_tcp(), &["nic.outstanding_reads"], "RDMA is not used"),
            (!arch.uses_cufile(), &cufile, "cuFile is not used"),
            (!arch.has_files_in_firmware(), &firmware, "firmware does not hold the file system"),
            (
                !(arch.takes_interrupts() && (is_local || arch.has_drive_cache()) || has_kernel_target),
                &["ssd.nvme.coalesce_count"],
                "the drives' completions are polled",
            ),
            (!self.net.uses_dcqcn(), &["net.dcqcn"], "`net.congestion` is not `dcqcn`"),
            (!arch.has_card(), &["nic.cores"], "no card runs the queues"),
            (
                self.net.nodes_per_leaf.is_none(),
                &["net.spines", "net.oversubscription"],
                "there is one switch",
            ),
            (!is_application, &["arch.prefetch", "arch.request_size"], "the workload is no application"),
            (
                self.workload.serving.is_some(),
                &["arch.prefetch"],
                "`workload.serving.load` says what overlaps",
            ),
            (
                self.workload.serving.as_ref().is_none_or(|serving| serving.decode_reads == 0.0),
                &["arch.speculation"],
                "no decode step reads the drives",
            ),
            (
                !self.has_steps(),
                &["arch.merged_reads", "arch.lookahead"],
                "the workload is no job of kernels",
            ),
            (
                arch.loading.lookahead > 0 && !(has_lines && on_gpu),
                &["arch.lookahead"],
                "GPU threads have no cache",
            ),
            (
                self.host_buffer() == 0.0 && arch.loading.host_buffer > 0.0 || !on_gpu,
                &["arch.host_buffer"],
                "it takes GPU threads with a cache, in a job of kernels that only reads",
            ),
            (!is_application, &kernels, "the workload is no application"),
            (!is_application && !launches, &["gpu.kernel_launch", "gpu.kernel_end"], "no kernel is launched"),
            (on_gpu, &["arch.request_size"], "GPU threads issue the I/O"),
            (
                on_gpu
                    && is_application
                    && self.arch.loading.prefetch == 0
                    && self.workload.serving.is_none(),
                &["workload.outstanding"],
                "a kernel's own threads issue the I/O",
            ),
            (!has_lines, &["arch.eviction", "arch.fills_every_miss"], "GPU threads have no cache"),
            (
                !has_lines && !arch.has_page_cache() && !self.workload.is_timed(),
                &["arch.cache_start"],
                "there is no cache",
            ),
            (
                !(has_lines || arch.has_drive_cache() || on_gpu && is_application),
                &["arch.line"],
                "GPU threads have no cache",
            ),
            (!self.workload.is_timed(), &["workload.warmup"], "the run is counted, not timed"),
        ];
        [Unused::by_rules("", rules), arch.unused()].concat()
    }

    /// The keys that are unused whatever the architecture.
    pub(crate) fn unused_under_any(&self) -> Vec<Unused> {
        let streams = self.streams().flat_map(|(name, params)| params.unused(&Self::stream_table(name)));
        let idle =
            self.extension.names().filter(|&name| self.chosen_extensions().all(|chosen| chosen != name));
        let tables = [
            self.ssd.unused(),
            self.ssd.nvme.unused(),
            self.topology.unused(),
            Unused::each("extension", &idle.collect::<Vec<_>>(), "no key chooses that extension"),
        ];
        tables.into_iter().flatten().chain(streams).collect()
    }

    /// The values that keys have when they are not set, where that depends on other keys or on a library.
    pub fn implied(&self) -> [(&'static str, String); 4] {
        [
            ("arch.batch", self.arch.queues.batch.to_string()),
            ("arch.queue_depth", self.arch.queues.depth.to_string()),
            ("host.cufile_threads", self.host.cufile_threads.unwrap_or(Cufile::THREADS).to_string()),
            ("topology.acs_redirect", self.topology.redirects().to_string()),
        ]
    }

    /// How many devices the machine has. The NICs of NVMe-oF targets are not counted.
    pub fn devices(&self) -> Devices {
        self.placed().and_then(|placed| Ok(placed.machine()?.counts)).unwrap_or_default()
    }

    /// The initiators' drives, and the slots that `topology.tree` has for them, if it is set.
    pub fn drives_and_slots(&self) -> Option<(u32, u32)> {
        let tree = Some(&self.topology.tree).filter(|tree| !tree.is_empty())?;
        let slots = NodeTemplate::of_tree(tree).ok()?.room(PlaceKind::Ssd) * self.topology.nodes;
        Some((self.machine().ok()?.pooled_drives().start as u32, slots))
    }

    /// Whether a stream may be divided among several GPUs or nodes.
    pub fn has_several_clients(&self) -> bool {
        self.topology.nodes > 1 || self.gpu.count.unwrap_or_else(|| self.devices().gpu) > 1
    }

    /// The machine as lines of text: its PCIe tree, and the route from each GPU to each drive and NIC.
    pub fn describe(&self) -> Vec<String> {
        self.placed().and_then(|placed| Ok(placed.machine()?.describe())).unwrap_or_default()
    }
}

/// Checks a device's table and those of its types, and blames the right one.
fn check_types<P>(
    table: &str,
    usual: &P,
    types: &BTreeMap<String, P>,
    check: impl Fn(&P) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    check(usual)?;
    types.iter().try_for_each(|(name, params)| {
        check(params).map_err(|invalid| Invalid {
            key: invalid.key.replacen(table, &format!("{table}_type.{name}"), 1),
            ..invalid
        })
    })
}
