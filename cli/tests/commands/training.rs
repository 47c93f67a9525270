//! What the commands show of a training job under `flow`.

use super::*;

const JOB: &str = "example/default --set fidelity=flow --set arch.preset=host-only --set ssd.preset=ideal \
    --set workload.training.steps=2 --set workload.training.compute=3s --set workload.training.checkpoint.size=1GB";

#[test]
fn a_run_shows_the_checkpoint_in_seconds_and_one_line_for_many_like_parts() {
    let text = stdout(
        here(),
        &format!("run {JOB} --set ssd.count=6 --set workload.training.checkpoint.mtbf_hours=1e6"),
    );
    for shown in
        ["6.00 s", "accelerator utilisation", "1.00 GB", "until durable", "best interval", "busiest of 6"]
    {
        assert!(text.contains(shown), "{shown}: {text}");
    }
    assert!(!text.contains("kernels") && !text.contains("p99"), "{text}");
}

#[test]
fn a_folder_has_the_jobs_timeline_and_nothing_of_single_requests() {
    let folder = tempfile::tempdir().unwrap();
    for option in ["--requests", "--timeline 0ms..1ms"] {
        assert!(stderr(2, folder.path(), &format!("run {JOB} --out a {option}")).contains("fidelity=burst"));
    }
    stdout(folder.path(), &format!("run {JOB} --out a"));
    let has = |name| folder.path().join("a").join(name).exists();
    assert_eq!([has("job-timeline.png"), has("latency.png")], [true, false]);
}

#[test]
fn compute_whose_time_is_given_has_no_interval() {
    let report = json_of(here(), &format!("run {JOB} --range"));
    let [low, high] = ["low", "high"].map(|end| report["range"]["job"]["time_us"][end].as_f64().unwrap());
    assert!(6e6 < low && low < high && high < 6.2e6, "{low} to {high}");
}
