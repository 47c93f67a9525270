//! What users stored with a release opens whole in this one. The files in `tests/stored` are never changed.

use super::*;

fn stored() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-1"))
}

/// The path of each value that is no table.
fn leaves(value: &Value, path: &str) -> Vec<String> {
    match value.as_object() {
        Some(table) => {
            table.iter().flat_map(|(key, value)| leaves(value, &format!("{path}/{key}"))).collect()
        }
        None => vec![path.to_owned()],
    }
}

fn report() -> Value {
    serde_json::from_slice(&fs::read(stored().join("report.json")).unwrap()).unwrap()
}

#[test]
fn a_stored_config_runs_and_gives_every_path_of_its_stored_report() {
    let (old, new) = (report(), json_of(stored(), "run config.toml"));
    let lost: Vec<_> = leaves(&old, "").into_iter().filter(|path| new.pointer(path).is_none()).collect();
    assert_eq!((lost, &new["bytes"]), (Vec::new(), &old["bytes"]));
}

#[test]
fn a_stored_report_is_read_with_every_value() {
    let old = report();
    let read = json!(serde_json::from_value::<gpuiosim::Report>(old.clone()).unwrap());
    leaves(&old, "").iter().for_each(|path| assert_eq!(read.pointer(path), old.pointer(path), "{path}"));
}

#[test]
fn stored_requests_replay_and_a_stored_sweep_plots() {
    assert_eq!(
        json_of(stored(), "run config.toml --set workload.trace=requests.csv")["bytes"],
        report()["bytes"]
    );
    let folder = tempfile::tempdir().unwrap();
    fs::copy(stored().join("results.csv"), folder.path().join("results.csv")).unwrap();
    stdout(folder.path(), "plot results.csv --x ssd.count --y iops --out iops.svg");
    assert!(fs::read_to_string(folder.path().join("iops.svg")).unwrap().contains("<polyline"));
}

#[test]
fn a_stored_table_takes_nothing_from_later_keys_that_would_count_a_cost_twice() {
    let keys = |config: &Value| {
        serde_json::json!([config["host"]["boost"], config["gpu"]["copy_latency"], config["arch"]["copy"]])
    };
    let old = json_of(stored(), "show config.toml")["config"].take();
    assert_eq!(keys(&old), serde_json::json!([1.0, "0s", "each"]));
    assert_ne!(keys(&json_of(here(), "show example/default")["config"])[0], 1.0);

    // A stream's own architecture is whole too, so it gets no cache from `[arch]`.
    let (dir, text) =
        (tempfile::tempdir().unwrap(), std::fs::read_to_string(stored().join("config.toml")).unwrap());
    let own = text[text.find("\n[arch]").unwrap()..text.find("\n[price").unwrap()]
        .replace("\n[arch", "\n[stream.b.arch");
    std::fs::write(dir.path().join("two.toml"), text + &own).unwrap();
    let two =
        json_of(dir.path(), "show two.toml --set arch.cache=1GiB --set arch.copy=batch")["config"].take();
    let arch = &two["stream"]["b"]["arch"];
    assert_eq!((&arch["cache"], &arch["copy"]), (&Value::Null, &Value::from("each")));
}

#[test]
fn a_stored_value_is_not_taken_for_the_users_own_once_its_preset_has_changed() {
    let notes = json_of(stored(), "run config.toml")["notes"].take();
    assert!(notes.as_array().unwrap().iter().all(|note| note["code"] != "unused-key"), "{notes}");
}
