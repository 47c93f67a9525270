//! The workloads of DLIO, and so of MLPerf Storage v1.0 and v2.0. A key that is missing has DLIO's default.
//!
//! What each key does was read from argonne-lcf/dlio_benchmark at e1919d7.

mod checkpoint;
mod dataset;
mod fields;
mod loader;
mod machine;
mod schedule;
mod sleep;
mod yaml;

use super::File;
use super::draft::{Draft, integer};
use crate::Error;
use checkpoint::Checkpoint;
use dataset::Dataset;
use fields::Fields;
use machine::{Needs, RANKS_IN_A_NODE};

const RANKS: &str = "workload.training.ranks";
/// The smallest request under `flow`, which is also Linux's read-ahead.
const BULK_BYTES: u64 = 128 << 10;
/// Of a sample, or of a tensor.
const MOST_BYTES: u64 = 1 << 40;
/// Names, folders, logs, seeds, what is done in memory, and what only the generation of the files heeds.
const IDLE: &str = "framework output profiling hydra metric.au model.name model.type model.model_datatype \
    model.optimizer_datatype workflow.generate_data workflow.profiling workflow.debug storage.storage_root \
    storage.storage_options dataset.data_folder dataset.file_prefix dataset.keep_files dataset.num_subfolders_train \
    dataset.num_subfolders_eval dataset.num_files_eval dataset.generation_buffer_size dataset.compression_level \
    dataset.record_length_bytes_resize dataset.record_element_bytes reader.batch_size_eval reader.shuffle_size \
    reader.pin_memory reader.multiprocessing_context reader.dont_use_mmap reader.transformed_record_dims \
    reader.transformed_record_element_type train.seed evaluation checkpoint.checkpoint_folder checkpoint.rank_sync \
    checkpoint.randomize_tensor checkpoint.ksm";
/// What DLIO reads only in a job of checkpoints alone, and only in one that trains.
const OF_ROUNDS: &str = "checkpoint.time_between_checkpoints checkpoint.num_checkpoints_write \
    checkpoint.num_checkpoints_read checkpoint.recovery_rank_shift";
const OF_TRAINING: &str = "dataset reader train checkpoint.checkpoint_after_epoch \
    checkpoint.epochs_between_checkpoints checkpoint.steps_between_checkpoints";
/// Keys that are honoured only with this value, which is DLIO's default.
const USUAL: [(&str, &str); 7] = [
    ("storage.storage_type", "local_fs"),
    ("dataset.compression", "none"),
    ("dataset.enable_chunking", "false"),
    ("reader.read_type", "on_demand"),
    ("reader.file_access", "multi"),
    ("output.metric.exclude_start_steps", "1"),
    ("output.metric.exclude_end_steps", "0"),
];
const MOST_NAMED: usize = 64;

/// Whether a line opens one of DLIO's sections.
pub(super) fn starts_section(line: &str) -> bool {
    let sections = ["workload", "workflow", "dataset", "reader", "train", "checkpoint"];
    line.split_once(':').is_some_and(|(name, _)| sections.contains(&name.trim_matches(['"', '\'', ' ', '{'])))
}

pub(super) fn import(file: &File, draft: &mut Draft) -> Result<(), Error> {
    let fields = &Fields::read(file)?;
    let (trains, saves) = workflow(fields, draft)?;
    let dataset = if trains { Dataset::read(fields, draft)? } else { None };
    let checkpoint = saves.then(|| Checkpoint::read(fields, draft)).transpose()?;
    let (ranks, nodes) = ranks(checkpoint.as_ref(), draft);
    // The machine is sized with no job on it, and stands first in the config.
    let mut job = draft.beside();
    job.set(RANKS, integer(ranks), "");
    let kept = match trains {
        true => training(dataset.as_ref(), saves, ranks, fields, &mut job)?,
        false => schedule::checkpoints_only(fields, &mut job)?,
    };
    let mut needs = Needs { nodes, ranks, ..Needs::default() };
    if let Some(data) = &dataset {
        (needs.dataset, needs.on_drives, needs.is_direct) = (data.bytes(), data.room(), data.is_direct);
    }
    if let Some(checkpoint) = &checkpoint {
        checkpoint.write(ranks, fields, &mut job)?;
        needs.state =
            checkpoint.most_of_a_rank(ranks) * checkpoint.savers(ranks).min(ranks.div_ceil(nodes)) as f64;
        needs.on_drives += kept as f64 * needs.state;
    }
    machine::write(&needs, draft)?;
    draft.append(job);
    let saves_bulk = checkpoint.is_none_or(|own| own.most_of_a_rank(ranks) >= BULK_BYTES as f64);
    match saves_bulk && dataset.is_none_or(|data| data.is_bulk()) {
        true => draft.set("fidelity", "flow", "every request has 128KiB or more"),
        false => draft.warn("Its requests are under 128KiB, too small for `flow`, so each is simulated. `workload.training.steps` shortens a run."),
    }
    fields.accept(if trains { OF_ROUNDS } else { OF_TRAINING });
    fields.accept(if saves { "" } else { "model checkpoint" });
    warn_of_the_rest(fields, draft)
}

/// Whether the job trains, and whether it saves checkpoints.
fn workflow(fields: &Fields, draft: &mut Draft) -> Result<(bool, bool), Error> {
    let (trains, saves) = (fields.flag("workflow.train", true)?, fields.flag("workflow.checkpoint", false)?);
    if fields.flag("workflow.evaluation", false)? && trains {
        draft.warn("`workflow.evaluation` is left out: its reads and its time are not in the result.");
    }
    match (trains, saves, fields.has("dataset")) {
        (false, false, _) => Err(fields.error(
            "workflow.train",
            "set it or `workflow.checkpoint` to `True`: generating the files is not simulated",
        )),
        (true, true, false) if fields.has("checkpoint.num_checkpoints_write") => {
            draft.warn(
                "`workflow.train` is left out, since the file has no `dataset`. Only the checkpoints run.",
            );
            Ok((false, true))
        }
        (true, _, false) => {
            Err(fields.error("dataset", "give a DLIO workload, with the files that it trains on"))
        }
        _ => Ok((trains, saves)),
    }
}

/// The ranks, which DLIO takes from `mpirun`, and the nodes that they run on.
fn ranks(checkpoint: Option<&Checkpoint>, draft: &mut Draft) -> (u64, u64) {
    let own = checkpoint.and_then(|checkpoint| checkpoint.ranks(RANKS_IN_A_NODE));
    let ranks = draft.given_count(RANKS).unwrap_or_else(|| {
        let (ranks, why) = own.clone().unwrap_or((1, "one accelerator".to_owned()));
        draft.remark(format!("The file does not say how many ranks run. Here it is {ranks}: {why}. `--set {RANKS}=N` changes that."));
        ranks
    });
    let nodes = if own.is_some() { ranks.div_ceil(RANKS_IN_A_NODE) } else { 1 };
    (ranks, draft.given_count("topology.nodes").unwrap_or(nodes))
}

/// Says how many checkpoints the drives hold.
fn training(
    dataset: Option<&Dataset>,
    saves: bool,
    ranks: u64,
    fields: &Fields,
    job: &mut Draft,
) -> Result<u64, Error> {
    let samples = dataset.map_or(dataset::counts(fields)?.iter().product(), Dataset::samples);
    let steps = schedule::training(fields, samples / ranks, job)?;
    match dataset {
        Some(data) => {
            data.write(job);
            loader::write(data, fields, job)?;
        }
        None => {
            steps.write_length(job);
            fields.accept("dataset reader");
        }
    }
    if saves { steps.write_saves(fields, job) } else { Ok(0) }
}

fn warn_of_the_rest(fields: &Fields, draft: &mut Draft) -> Result<(), Error> {
    for (name, usual) in USUAL {
        if fields.word(name)?.is_some_and(|word| word != usual) {
            draft.warn(format!("`{name}` is not honoured: the run is as with `{usual}`."));
        }
    }
    fields.accept(IDLE);
    // In v1.0 `model` is just a name.
    let mut unread = fields.unread();
    unread.retain(|name| name != "`model`");
    if !unread.is_empty() {
        let more = if unread.len() > MOST_NAMED { ", and more" } else { "" };
        unread.truncate(MOST_NAMED);
        draft.warn(format!("Not honoured: {}{more}.", unread.join(", ")));
    }
    Ok(())
}
