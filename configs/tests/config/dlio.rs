//! DLIO's workloads, and the configs that come of them.

use gpuiosim_configs::{Import, Imported};
use serde_json::json;

use crate::*;

const VOLUMES: &str = "\
model: {name: volumes, model_size_bytes: 1000000}
workflow: {train: True, checkpoint: True}
dataset:
  format: npz
  num_files_train: 40000
  record_length_bytes: 100000000
  record_length_bytes_stdev: 14142136
reader:
  data_loader: pytorch
  batch_size: 4
  read_threads: 3
  prefetch_size: 4
  file_shuffle: seed
train:
  epochs: 6
  computation_time: 0.25
checkpoint:
  checkpoint_after_epoch: 2
  epochs_between_checkpoints: 2
";

fn import_with(text: &str, set: &[&str]) -> Result<Imported, Error> {
    let files = Files::new(&[("job.yaml", text)]);
    let set = set.iter().map(|&assignment| assignment.to_owned()).collect();
    Import { files: vec![files.1.clone()], set, ..Import::default() }.run()
}

fn config_with(text: &str, set: &[&str]) -> Value {
    shown(Config::from_toml(&import_with(text, set).unwrap().toml), &[])["config"].take()
}

fn training(text: &str) -> Value {
    config_with(text, &[])["workload"]["training"].take()
}

fn transformer([layers, hidden, ffn, heads, kv_heads, tensor, pipeline, zero]: [u32; 8]) -> String {
    format!(
        "workflow: {{train: false, checkpoint: true}}
model:
  type: transformer
  num_layers: {layers}
  parallelism: {{tensor: {tensor}, pipeline: {pipeline}, zero_stage: {zero}}}
  transformer: {{vocab_size: 128256, hidden_size: {hidden}, ffn_hidden_size: {ffn}, num_attention_heads: {heads}, num_kv_heads: {kv_heads}}}
checkpoint: {{num_checkpoints_write: 3, num_checkpoints_read: 2, time_between_checkpoints: 5, fsync: yes}}
"
    )
}

#[test]
fn pytorchs_workers_each_prefetch_and_the_drive_grows_to_hold_the_files() {
    let (config, warnings) = (config_with(VOLUMES, &[]), import_with(VOLUMES, &[]).unwrap().warnings);
    let (job, arch) = (&config["workload"]["training"], &config["arch"]);
    let data = &job["dataset"];
    let found = [&job["ranks"], &job["compute"], &data["prefetch"], &data["sample_spread"], &data["shuffle"]];
    assert_eq!(json!(found), json!([1, "250ms", 6, "10MB", true]));
    assert_eq!(json!([&job["checkpoint"]["size"], &job["checkpoint"]["keep"]]), json!(["1MB", 3]));
    assert_eq!(
        json!([&config["fidelity"], &arch["stack"], &arch["file_system"]]),
        json!(["flow", "psync", "host"])
    );
    assert!(matches!(&warnings[..], [only] if only.contains("`ssd.capacity` is raised")), "{warnings:?}");
}

#[test]
fn each_rank_gets_a_gpu_and_files_that_fit_leave_the_drive_as_it_is() {
    let (text, ranks) = (VOLUMES.replace("40000", "33000"), ["workload.training.ranks=8"]);
    assert_eq!(import_with(&text, &ranks).unwrap().warnings, [""; 0]);
    assert_eq!(config_with(&text, &ranks)["gpu"]["count"], 8);
}

#[test]
fn a_saved_config_of_the_first_version_with_a_bom_crlf_aliases_and_interpolations_reads_alike() {
    let old = VOLUMES
        .replace("{name: volumes, model_size_bytes: 1000000}", "volumes")
        .replace("record_length_bytes", "record_length")
        .replace("batch_size: 4", "batch_size: &four 4")
        .replace("prefetch_size: 4", "<<: {prefetch_size: *four, read_threads: 9}")
        .replace(
            "between_checkpoints: 2",
            "between_checkpoints: ${workload.checkpoint.checkpoint_after_epoch}",
        )
        + "  model_size: 1_000_000\n";
    let saved = format!("\u{feff}workload:\n{old}").replace('\n', "\r\n  ");
    assert_eq!(training(&saved), training(VOLUMES));
}

#[test]
fn tf_data_buffers_a_batch_for_each_parser_and_reads_short_files_ahead() {
    let read = |dataset: &str, reader: &str| {
        let data = &training(&format!(
            "dataset: {{num_files_train: 99, {dataset}}}\nreader: {{read_threads: 4, {reader}}}"
        ))["dataset"];
        json!([data["workers"], data["prefetch"], data["read_size"]])
    };
    let (long, short) = ("num_samples_per_file: 1000, record_length: 10000", "record_length: 4194304");
    assert_eq!(read(long, "computation_threads: 8"), json!([4, 10, "256KiB"]));
    assert_eq!(read(long, "prefetch_size: 0, transfer_size: 0"), json!([4, 1, "128KiB"]));
    assert_eq!(read(short, "transfer_size: 0"), json!([12, 3, "4MiB"]));
}

#[test]
fn small_samples_run_under_burst_and_direct_reads_have_no_page_cache() {
    let config = config_with(
        "dataset: {format: npy, record_length: 4096}\nreader: {data_loader: pytorch, odirect: on}",
        &[],
    );
    assert_eq!(json!([&config["fidelity"], &config["arch"]["cache"]]), json!(["burst", null]));
}

#[test]
fn checkpoints_get_the_ranks_of_mlperfs_rules_with_eight_in_a_node() {
    for (shape, ranks) in [
        ([32, 4096, 14336, 32, 8, 1, 1, 3], 8),
        ([80, 8192, 28672, 128, 8, 8, 1, 3], 64),
        ([126, 16384, 53248, 128, 8, 8, 32, 1], 512),
        ([128, 25872, 98304, 192, 32, 8, 64, 1], 1024),
    ] {
        let config = config_with(&transformer(shape), &[]);
        let job = &config["workload"]["training"];
        let found =
            [&job["ranks"], &config["topology"]["nodes"], &job["steps"], &job["checkpoint"]["restores"]];
        assert_eq!(json!(found), json!([ranks, ranks / 8, 3, 2]));
    }
}

#[test]
fn a_checkpoint_has_the_bytes_that_dlio_logs() {
    let imported = import_with(&transformer([32, 4096, 14336, 32, 8, 1, 1, 3]), &[]).unwrap();
    let checkpoint =
        Config::from_toml(&imported.toml).unwrap().run().unwrap().job.unwrap().checkpoint.unwrap();
    assert_eq!((checkpoint.bytes, checkpoint.saves), (112_425_623_552, 3));
}

#[test]
fn given_keys_replace_the_files_and_the_machine_follows_them() {
    let set = ["workload.training.ranks=32", "arch.cache=1GiB", "ssd.preset=pm9a3"];
    let config = config_with(&transformer([32, 4096, 14336, 32, 8, 1, 1, 3]), &set);
    let found = [&config["workload"]["training"]["ranks"], &config["ssd"]["count"], &config["arch"]["cache"]];
    assert_eq!(json!(found), json!([32, 4, "1GiB"]));
    assert!(import_with(VOLUMES, &["workload.rnks=2"]).unwrap_err().to_string().contains("workload.rnks"));
}

#[test]
fn listed_tensors_and_sleeps_are_honoured() {
    let listed = "model: {num_layers: 4, model_size: 10, layer_parameters: [100, 60], optimization_groups: [30], \
        parallelism: {tensor: 2, pipeline: 2}}";
    let text = VOLUMES
        .replace("model: {name: volumes, model_size_bytes: 1000000}", listed)
        .replace("0.25", "{type: uniform, min: 1, max: 3}")
        .replace("  batch_size", "  preprocess_time: 0.002\n  batch_size");
    let job = training(&text);
    let found = [&job["ranks"], &job["checkpoint"]["size"], &job["compute"], &job["dataset"]["open_time"]];
    assert_eq!(json!(found), json!([4, format!("{}B", 4 * (2 * 80 + 10 + 3 * 30)), "2s", "2140us"]));
}

#[test]
fn what_is_not_honoured_is_named_in_a_warning_and_in_the_head() {
    for (old, new, named) in [
        ("train: True", "train: True, evaluation: True", "`workflow.evaluation`"),
        ("  batch_size", "  bacth: 2\n  batch_size", "`reader.bacth`"),
        ("format: npz", "format: jpeg", "jpeg"),
        ("format: npz", "format: npz\n  compression: zip", "`dataset.compression`"),
        ("train:\n", "storage: {storage_type: s3}\ntrain:\n", "`storage.storage_type`"),
    ] {
        let Imported { toml, warnings } = import_with(&VOLUMES.replace(old, new), &[]).unwrap();
        assert!(warnings.concat().contains(named) && toml.contains(named), "{named}: {warnings:?}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    let laughs: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    for (text, problem) in [
        (VOLUMES.replace("40000", "${oc.env:FILES}"), "job.yaml:5"),
        (VOLUMES.replace("40000", "${dataset.num_files_train}"), "write the value out"),
        (VOLUMES.replace("npz", "parquet"), "`dataset.format` cannot be `parquet`"),
        (VOLUMES.replace("size: 4", "size: 4.5"), "give a whole number"),
        (VOLUMES.replace("  epochs: 6", "  epochs: 6\n  epochs: 7"), "given twice"),
        (VOLUMES.replace("True", "False"), "generating the files"),
        (VOLUMES.replace("  format", "\tformat"), "not YAML"),
        (format!("{VOLUMES}---\n{VOLUMES}"), "a second document"),
        (format!("{VOLUMES}a0: &a0 x\n{laughs}"), "aliases expanded"),
        (format!("{VOLUMES}a: &a [*a]"), "its own anchor"),
        (format!("{VOLUMES}a: {}{}", "[".repeat(99), "]".repeat(99)), "nested"),
        (format!("{VOLUMES}#{}", "x".repeat(1 << 20)), "too large"),
    ] {
        let error = import_with(&text, &[]).unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("job.yaml:"), "{problem}: {error}");
    }
}
