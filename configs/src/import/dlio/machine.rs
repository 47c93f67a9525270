//! A machine that holds the job's data, and the I/O stack that DLIO uses on it.

use gpuiosim_sim_core::Bytes;

use crate::Error;
use crate::import::draft::{Draft, integer};
use crate::wording::{counted, size};

/// As MLPerf Storage's checkpoints have it.
pub(super) const RANKS_IN_A_NODE: u64 = 8;
const MOST_GPUS_IN_A_NODE: u64 = 16;
/// Assumed: the share of a node's memory that Linux and the processes take, besides the state that is saved.
const TAKEN: f64 = 0.1;
/// MLPerf Storage wants a data set of so many times the memory.
const UNCACHED: f64 = 5.0;
/// Room for files that start on a request's boundary.
const MARGIN: f64 = 1.05;
const GIB: f64 = (1u64 << 30) as f64;

/// What the job asks of each node, in bytes.
#[derive(Default)]
pub(super) struct Needs {
    pub nodes: u64,
    /// Of the whole job.
    pub ranks: u64,
    pub dataset: f64,
    pub on_drives: f64,
    /// The model's state, which DLIO holds in memory.
    pub state: f64,
    pub is_direct: bool,
}

pub(super) fn write(needs: &Needs, draft: &mut Draft) -> Result<(), Error> {
    let is_described = draft.has_drives();
    // A tree without a count fills its slots in every node by itself.
    let drives = match is_described {
        true => draft.resolve()?.settings().get("ssd.count").and_then(|own| own.value.as_ref()?.as_integer()),
        false => Some(1),
    };
    if !is_described {
        draft.set(
            "ssd.preset",
            "cm7",
            "assumed: the file does not describe a drive; `gpuiosim list ssd` has others",
        );
        draft.set("host.preset", "epyc-genoa", "assumed");
        draft.set("topology.layout", "root-ports", "assumed");
        let gpus = needs.ranks.div_ceil(needs.nodes).min(MOST_GPUS_IN_A_NODE).saturating_mul(needs.nodes);
        draft.set("gpu.count", integer(gpus), "assumed: for the ranks, under an architecture that uses GPUs");
    }
    if needs.nodes > 1 && draft.given("topology.nodes").is_none() {
        draft.set(
            "topology.nodes",
            integer(needs.nodes),
            format!("{RANKS_IN_A_NODE} ranks in each, as in MLPerf Storage"),
        );
    }
    if let Some(each) = drives {
        draft.set("ssd.count", each.saturating_mul(integer(needs.nodes)), format!("{each} in each node"));
    }
    draft.set("arch.preset", "host-only", "as DLIO does it. Another preset drops the keys of the next table");
    draft.set("arch.with_preset.stack", "psync", "");
    draft.set("arch.with_preset.file_system", "host", "");
    draft.apply_given(&["ssd.", "host.", "topology."]);
    write_capacity(needs, draft)?;
    if needs.is_direct {
        draft.remark("With `reader.odirect` there is no page cache, for checkpoints either.");
        return Ok(());
    }
    write_cache(needs, draft)
}

fn write_capacity(needs: &Needs, draft: &mut Draft) -> Result<(), Error> {
    let drives = u64::from(draft.resolve()?.devices().ssd).max(1);
    let (has, each) =
        (draft.capacity()? / drives, MARGIN * needs.on_drives / (drives / needs.nodes).max(1) as f64);
    if each > has as f64 && draft.given("ssd.capacity").is_none() {
        let capacity = format!("{}TB", (each / 1e12).ceil());
        draft.warn(format!(
            "`ssd.capacity` is raised from {} to {capacity}, so that the data fits on {}. That changes no drive's speed.",
            size(has),
            counted(drives, "drive")
        ));
        draft.set("ssd.capacity", capacity, "assumed: enough for the data");
    }
    Ok(())
}

fn write_cache(needs: &Needs, draft: &mut Draft) -> Result<(), Error> {
    let resolved = draft.resolve()?;
    let dram = resolved.settings().get("host.dram").and_then(|own| own.text()?.parse::<Bytes>().ok());
    let dram = dram.unwrap_or(Bytes(512 << 30)).0 as f64;
    let left = dram * (1.0 - TAKEN) - needs.state;
    if left < 0.0 {
        draft.warn(
            "A node's share of the checkpoint is more than `host.dram`, in which DLIO would have to hold it.",
        );
    }
    let cache = size((left.max(dram * TAKEN) / GIB).ceil() as u64 * (1 << 30));
    let why = "assumed: the page cache has `host.dram`, less a tenth and the state that is saved";
    draft.set("arch.with_preset.cache", cache.clone(), why);
    if needs.dataset > 0.0 && needs.dataset < left && draft.given("arch.cache").is_none() {
        draft.warn(format!(
            "The data set fits in the page cache of {cache}, so only the first epoch reads it from the drives. MLPerf Storage \
             wants {UNCACHED} times the memory: `--set workload.training.dataset.files=N`."
        ));
    }
    Ok(())
}
