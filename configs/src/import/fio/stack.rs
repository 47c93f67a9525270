//! The drives and the I/O stack that a group of jobs uses.

use std::collections::BTreeSet;

use crate::Error;
use crate::fio::Job;
use crate::import::draft::{Draft, integer};
use crate::layer::Layer;
use crate::source::Source;
use crate::text::excerpt;

const SPDK_PLUGIN: &str = "software/fio-spdk";

/// How a job does its I/O. A config has one such choice for all its streams.
#[derive(Clone, Copy, PartialEq)]
struct Stack {
    architecture: &'static str,
    name: &'static str,
    is_buffered: bool,
    is_polled: bool,
    is_raw: bool,
    batch: u64,
}

/// A job's files. fio separates them with colons, and `\:` is a colon in a name.
pub(super) fn files(job: &Job) -> Vec<String> {
    let names = job.text("filename").unwrap_or_default().replace("\\:", ".");
    names.split(':').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn is_device(file: &str) -> bool {
    file.starts_with("/dev/") || file.contains("traddr=")
}

pub(super) fn is_synchronous(job: &Job) -> bool {
    matches!(engine(job).1, "psync" | "mmap")
}

/// The architecture and the stack that stand for a job's engine, and whether they are that engine's own.
fn engine(job: &Job) -> (&'static str, &'static str, bool) {
    match job.text("ioengine").unwrap_or("psync").to_lowercase().as_str() {
        "psync" | "sync" | "pvsync" | "pvsync2" | "vsync" => ("host-only", "psync", true),
        "libaio" | "aio" => ("host-only", "libaio", true),
        "io_uring" => ("host-only", "io_uring", true),
        "libcufile" if job.text("cuda_io") == Some("posix") => ("cpu-pinned", "psync", true),
        "libcufile" => ("gds", "psync", true),
        name if name.contains("spdk") => ("host-only", "spdk", true),
        "mmap" if !job.is_direct().unwrap_or(true) => ("host-only", "mmap", true),
        "mmap" | "splice" | "sg" | "null" => ("host-only", "psync", false),
        _ => ("host-only", "io_uring", false),
    }
}

fn stack(job: &Job) -> Result<Stack, Error> {
    let (architecture, name, is_own) = engine(job);
    if !is_own {
        job.remark(format!(
            "The engine `{}` is not modelled: `{name}` stands for it.",
            excerpt(job.text("ioengine").unwrap_or_default())
        ));
    }
    let is_direct = job.is_direct()?;
    let (files, is_kernel) = (files(job), name != "spdk");
    // Without a name, fio makes a file. A name that only the environment has is likelier a drive's.
    let is_raw = job.has("filename") && files.iter().all(|file| is_device(file));
    job.accept(&["directory"]);
    Ok(Stack {
        architecture,
        name,
        is_buffered: !is_direct && is_kernel && architecture != "gds",
        is_polled: job.flag("hipri")? && is_kernel,
        is_raw: is_raw && architecture != "gds" || !is_kernel,
        batch: job.batch()?,
    })
}

pub(super) fn write(jobs: &[Job], draft: &mut Draft) -> Result<(), Error> {
    let devices: BTreeSet<_> = jobs.iter().flat_map(files).filter(|file| is_device(file)).collect();
    if !draft.has_drives() {
        draft.set(
            "ssd.preset",
            "pm9a3",
            "assumed: a job does not describe its drive; `gpuiosim list ssd` has others",
        );
        draft.set(
            "ssd.count",
            integer(devices.len().max(1) as u64),
            if devices.is_empty() { "assumed" } else { "the devices that the jobs name" },
        );
        draft.set("topology.layout", "root-ports", "assumed");
    }
    if devices.len() > 1 {
        draft.remark("Every job is striped over all the drives.");
    }
    let stacks = jobs.iter().map(stack).collect::<Result<Vec<_>, _>>()?;
    let first = stacks[0];
    if stacks.iter().any(|&other| other != first) {
        draft.warn(format!("The jobs differ in engine, `direct`, `hipri`, batch or kind of file. All have those of `{}` here.", excerpt(&jobs[0].name)));
    }
    draft.set(
        "arch.preset",
        first.architecture,
        "as fio does it. Another preset drops the keys of the next table",
    );
    draft.set("arch.with_preset.stack", first.name, "");
    if !first.is_raw {
        draft.set("arch.with_preset.file_system", "host", "the jobs use files");
    }
    if first.is_buffered {
        draft.set(
            "arch.with_preset.cache",
            "16GiB",
            "assumed: the size of the page cache, as `direct=1` is not set",
        );
    }
    if first.is_polled {
        draft.set("arch.with_preset.polling", true, "hipri");
    }
    if first.name == "spdk" {
        for setting in Layer::load(&Source::Preset(SPDK_PLUGIN))?
            .settings
            .iter()
            .filter(|own| own.key.starts_with("host."))
        {
            let why = format!("{SPDK_PLUGIN}: {}", setting.origin.comment.as_deref().unwrap_or_default());
            setting.value.iter().for_each(|value| draft.set(&setting.key, value.clone(), &why));
        }
    }
    if first.batch > 1 || first.name == "spdk" {
        draft.set("arch.with_preset.batch", integer(first.batch), "iodepth_batch_submit");
    }
    Ok(())
}
