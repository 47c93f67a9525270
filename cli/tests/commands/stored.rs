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
