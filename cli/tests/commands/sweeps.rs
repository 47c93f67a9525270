//! `sweep`: its rows, and that it loses nothing and serves nothing stale. `.ci/slurm` tests `--slurm`.

use std::collections::HashMap;
use std::process::Stdio;

use super::*;

pub type Row = HashMap<String, String>;

pub fn rows(path: impl AsRef<Path>) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

pub fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

fn point(out: &Path, row: &Row, extension: &str) -> PathBuf {
    out.join("points").join(&row["id"][1..3]).join(format!("{}.{extension}", row["id"]))
}

/// How many points a sweep has yet to run.
fn missing(folder: &Path, sweep: &str) -> u64 {
    json_of(folder, &format!("{sweep} --status"))["missing"].as_u64().unwrap()
}

#[test]
fn a_sweep_has_a_row_a_point_in_order_with_its_report_and_its_config() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, out) = (folder.path(), folder.path().join("out"));
    let vary = "--vary ssd.count=0,2 --vary workload.block_size=4k --vary arch.buffers=misaligned --seeds 3";
    stdout(folder, &format!("sweep example/default {SMALL} --set arch.preset=gds {vary} --out out"));
    let all = rows(out.join("results.csv"));
    assert_eq!(column(&all, "status"), ["refused", "refused", "refused", "ok", "ok", "ok"]);
    assert_eq!(column(&all, "seed"), ["1", "2", "3", "1", "2", "3"]);
    assert!(all[0]["error"].contains("`ssd.count` is 0") && all[0]["iops"].is_empty());
    let cells =
        ["workload.block_size", "workload.block_size_bytes", "route"].map(|name| all[4][name].as_str());
    assert_eq!(cells, ["4k", "4096", "staged"]);
    assert!(all[4]["notes"].contains("fallback-staged"));

    let report = json_of(folder, &format!("run {}", point(&out, &all[4], "toml").display()));
    assert_eq!(all[4]["latency_us.p99"], report["latency_us"]["p99"].to_string());
    assert_eq!(
        report,
        serde_json::from_slice::<Value>(&fs::read(point(&out, &all[4], "json")).unwrap()).unwrap()
    );

    let iops: Vec<f64> = column(&all[3..], "iops").into_iter().map(|text| text.parse().unwrap()).collect();
    let mean = iops.iter().sum::<f64>() / 3.0;
    let half = 4.303 * (iops.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 6.0).sqrt();
    let summary = rows(out.join("summary.csv"));
    assert_eq!(column(&summary, "runs"), ["0", "3"]);
    for (name, expected) in [("iops", mean), ("iops_ci95", half)] {
        assert!((summary[1][name].parse::<f64>().unwrap() / expected - 1.0).abs() < 1e-9, "{name}");
    }
}

#[test]
#[cfg(unix)]
fn a_full_disk_a_kill_a_damaged_file_and_rival_shards_change_nothing_in_the_results() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, out) = (folder.path(), folder.path().join("out"));
    let sweep = format!("sweep example/default {SMALL} --vary ssd.count=1..16");
    stdout(folder, &format!("{sweep} --out calm --jobs 1"));
    let calm = rows(folder.join("calm/results.csv"));

    let limited = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" {sweep} --out out");
    let mut shell = Command::new("sh");
    let output =
        shell.current_dir(folder).args(["-c", &limited, env!("CARGO_BIN_EXE_gpuiosim")]).output().unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("cannot write")
    );

    let start = |options: &str| {
        command(folder, &format!("{sweep} --out out {options}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let (mut victim, first) = (start("--jobs 1"), point(&out, &calm[0], "json"));
    while !first.exists() && victim.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    victim.kill().and_then(|()| victim.wait()).unwrap();
    fs::write(&first, &fs::read(&first).unwrap()[..100]).unwrap();

    let rivals = ["--shard 1/2 --jobs 3", "--shard 2/2", "--shard 0/2"].map(start);
    assert!(rivals.into_iter().all(|mut rival| rival.wait().unwrap().success()));
    assert_eq!(
        fs::read(out.join("results.csv")).unwrap(),
        fs::read(folder.join("calm/results.csv")).unwrap()
    );
}

#[test]
fn a_settled_point_is_read_again_only_once_a_file_of_it_has_another_size_or_time() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, out) = (folder.path(), folder.path().join("out"));
    let sweep = format!("sweep example/default {SMALL} --vary ssd.count=1..3 --out out");
    stdout(folder, &sweep);
    let all = rows(out.join("results.csv"));
    let age = |path: &Path| {
        fs::File::options().write(true).open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    all.iter()
        .flat_map(|row| ["json", "toml"].map(|kind| point(&out, row, kind)))
        .for_each(|path| age(&path));
    stdout(folder, &sweep);

    let [same, shorter, later] = [0, 1, 2].map(|place| point(&out, &all[place], "json"));
    for (path, lost) in [(&same, 0), (&shorter, 1), (&later, 0)] {
        fs::write(path, vec![0; path.metadata().unwrap().len() as usize - lost]).unwrap();
    }
    age(&same);
    age(&shorter);
    assert_eq!(missing(folder, &sweep), 2);
    fs::remove_dir_all(out.join("points/memos")).unwrap();
    assert_eq!(missing(folder, &sweep), 3);
}

#[test]
fn a_point_is_reused_until_its_values_or_its_input_change() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let write = |name: &str, text: &str| fs::write(folder.join("study").join(name), text).unwrap();
    let config = |rest: &str| {
        write("a.toml", &format!("extends = 'example/default'\n{rest}\nworkload.trace = ['a.trace']"))
    };
    let sweep = "sweep study/a.toml --out out";
    fs::create_dir(folder.join("study")).unwrap();
    write("a.trace", "0 0 0 8 1\n1000 0 64 8 1\n");
    config("arch.stripe = '64KiB'\n[sweep]\nssd.count = [1, 2]");
    stdout(folder, &format!("{sweep} --shard 0/2"));
    assert!(!folder.join("out/results.csv").exists());

    config("# Widened, and spelt anew.\narch.stripe = '64k'\n[sweep]\nssd.count = '1..4'");
    assert_eq!(missing(folder, sweep), 3);
    assert_eq!(missing(folder, &format!("{sweep} --set arch.stripe=32KiB")), 4);

    write("a.trace", "0 0 0 8 1\n1000 0 72 8 1\n");
    assert_eq!(missing(folder, sweep), 4);
}

#[test]
#[cfg(target_os = "linux")]
fn a_config_from_a_pipe_gives_the_same_points_as_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let config = "extends = 'example/default'\n[arch]\npreset = 'gds'\nlanes = 8";
    fs::write(folder.path().join("a.toml"), config).unwrap();
    let options = format!("{SMALL} --vary ssd.count=1,2 --out");
    stdout(folder.path(), &format!("sweep a.toml {options} filed"));
    let piped = command(folder.path(), &format!("sweep /dev/stdin {options} piped"));
    assert_cmd::Command::from_std(piped).write_stdin(config).assert().success();
    let [filed, piped] = ["filed", "piped"].map(|out| rows(folder.path().join(out).join("results.csv")));
    assert!(filed == piped && filed[0]["notes"].contains("unused-key"));
}

#[test]
fn a_point_that_runs_out_of_time_stops_no_other_and_runs_again_when_given_more() {
    let folder = tempfile::tempdir().unwrap();
    // The short run ends before the clock is first looked at.
    let sweep = "sweep example/default --set workload.outstanding=4 --vary workload.requests=1e9,4 --out out";
    stdout(folder.path(), &format!("{sweep} --time-limit 1ms"));
    assert_eq!(column(&rows(folder.path().join("out/results.csv")), "status"), ["timeout", "ok"]);
    assert_eq!(
        ["1ms", "2ms"].map(|limit| missing(folder.path(), &format!("{sweep} --time-limit {limit}"))),
        [0, 1]
    );
}

#[test]
fn a_dry_run_and_a_malformed_sweep_write_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = format!("sweep example/default {SMALL} --out out");
    let plan = json_of(folder.path(), &format!("{sweep} --vary ssd.count=0..2 --dry-run"));
    assert_eq!(json!([plan["points"], plan["refused"], plan["estimate"]["samples"]]), json!([3, 1, 2]));
    for (options, words) in [
        ("--vary ssd.cuont=1,2", "did you mean `ssd.count`"),
        ("--vary ssd.link=gen5x4,gen9x4", "gen9x4"),
        ("--vary workload.block_size=4k,4KiBB", "unknown unit"),
        ("--vary arch.preset=gds,bma", "bma"),
        ("--vary ssd.count=1,2 --vary seed=1 --zip ssd.count,seed", "as many values"),
        ("--vary ssd.count=1..2000 --vary seed=1..2000", "over 1000000 points"),
        ("--vary workload.requests=100,200 --vary workload.duration=1ms,2ms", "clears the first"),
        (
            "--vary workload.warmup=1ms --vary workload.requests=9 --zip workload.warmup,workload.requests",
            "clears the first",
        ),
        ("--vary ssd.count=1,2 --slurm -- --array=1", "cannot be passed"),
    ] {
        let errors =
            String::from_utf8(exits(2, folder.path(), &format!("{sweep} {options}")).stderr).unwrap();
        assert!(errors.contains(words), "{options}: {errors}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn names_stay_plain_text_in_the_table_the_plots_and_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let name = "=<script>'a' \"b\", $(c).toml";
    fs::write(folder.path().join(name), "[arch]\npreset = 'gds'").unwrap();
    fs::write(
        folder.path().join("a.toml"),
        format!("extends = 'example/default'\nsweep.arch.preset = ['bam', '''{name}''']"),
    )
    .unwrap();
    stdout(folder.path(), &format!("sweep a.toml {SMALL} --out out"));
    assert_eq!(rows(folder.path().join("out/results.csv"))[1]["arch.preset"], format!("'{name}"));
    exits(0, folder.path(), "plot out --y iops --out out/mine.svg");
    for file in ["report.html", "throughput.svg", "mine.svg"] {
        let text = fs::read_to_string(folder.path().join("out").join(file)).unwrap();
        assert!(text.contains("=&lt;script&gt;") && !text.contains("<script"), "{file}");
    }
}

#[test]
fn a_point_is_run_again_when_a_session_in_its_traces_folder_changes() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::create_dir(folder.join("sessions")).unwrap();
    let write = |tokens: u32| {
        let session = format!(r#"{{"requests": [{{"t": 0, "in": {tokens}, "out": 1}}]}}"#);
        fs::write(folder.join("sessions/a.json"), session).unwrap();
    };
    let sweep =
        "sweep example/llm-serving --set workload.serving.trace=sessions --vary ssd.count=1 --out out";
    write(64);
    stdout(folder, sweep);
    assert_eq!(missing(folder, sweep), 0);
    write(128);
    assert_eq!(missing(folder, sweep), 1);
}

/// A sweep of two points on a Slurm of mocks. Its jobs go to the cluster `far`, and are in the file `queue` while they live.
#[cfg(unix)]
fn on_mock_slurm(folder: &Path, before_squeue: &str, options: &str) -> Command {
    let sbatch = r#"for script; do :; done
        printf '<task>7 0 PENDING %s\n<task>7 1 PENDING %s\n' "$script" "$script" >>queue
        echo '7;far'"#;
    let squeue = format!(
        r#"{before_squeue}
        [ "$1" = --clusters=far ] && [ -z "$SQUEUE_STATES" ] || exit 0
        echo 'CLUSTER: far'; cat queue"#
    );
    let scontrol = r#"[ "$1" = --clusters=far ] && echo 'MaxArraySize = 9' || echo 'MaxArraySize = 0'"#;
    let path = files::mocks(folder, &[("sbatch", sbatch), ("squeue", &squeue), ("scontrol", scontrol)]);
    let mut sweep = command(
        folder,
        &format!("sweep example/default {SMALL} --vary ssd.count=1,2 --out s --slurm {options}"),
    );
    sweep.env("PATH", path).env("SQUEUE_STATES", "RUNNING");
    sweep
}

#[test]
#[cfg(unix)]
fn tasks_on_another_cluster_are_found_there_whatever_squeue_is_set_to_hide() {
    let folder = tempfile::tempdir().unwrap();
    for options in ["--json -- -M far", "--json -- --clusters=far", "--json --status"] {
        let output = on_mock_slurm(folder.path(), "", options).assert().success();
        let queue = serde_json::from_slice::<Value>(&output.get_output().stdout).unwrap()["slurm"].take();
        assert_eq!(queue, json!({ "running": 0, "pending": 2, "jobs": ["7"], "unqueued": 0 }), "{options}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("queue")).unwrap().lines().count(), 2);
}

#[test]
#[cfg(unix)]
fn waiting_outlasts_a_squeue_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    // The tasks do their work and end while the controller does not answer.
    let once = r#"if [ -s queue ]; then
            for task in 0 1; do SLURM_ARRAY_TASK_ID=$task sh s/slurm/*.sh >/dev/null 2>&1; done
            : >queue; echo 'Socket timed out' >&2; exit 1
        fi"#;
    let output =
        on_mock_slurm(folder.path(), once, "--wait").env("SBATCH_CLUSTERS", "far").assert().success();
    assert!(String::from_utf8_lossy(&output.get_output().stderr).contains("Socket timed out. Asking again"));
    assert_eq!(fs::read_to_string(folder.path().join("s/results.csv")).unwrap().lines().count(), 3);
}

#[test]
#[cfg(unix)]
fn the_same_command_again_merges_nothing_unless_a_file_has_changed() {
    use std::os::unix::fs::MetadataExt;
    let folder = tempfile::tempdir().unwrap();
    let (folder, out) = (folder.path(), folder.path().join("out"));
    let config = |keys: &str| {
        let text =
            format!("extends = 'example/default'\nworkload.requests = 20\n[arch]\npreset = 'gds'\n{keys}");
        fs::write(folder.join("a.toml"), text).unwrap()
    };
    let sweep = "sweep a.toml --vary arch.preset=gds,bam --out out";
    let table = || (out.join("results.csv").metadata().unwrap().ino(), rows(out.join("results.csv")));
    config("");
    let (shown, first) = (stdout(folder, sweep), table());
    assert_eq!((stdout(folder, sweep), table()), (shown, first.clone()));

    fs::remove_file(out.join("report.html")).unwrap();
    fs::write(point(&out, &first.1[0], "toml"), [0; 99]).unwrap();
    assert_eq!(missing(folder, sweep), 1);
    stdout(folder, sweep);
    assert!(out.join("report.html").exists() && table().1 == first.1);

    // It changes the first point, and not the last.
    config("with_preset.stripe = '64KiB'");
    stdout(folder, sweep);
    assert_ne!(table().1[0]["id"], first.1[0]["id"]);
}
