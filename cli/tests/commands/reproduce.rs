//! `reproduce`.

use gpuiosim_experiments::reproduce::{Figure, list};

use super::*;

const FIGURE: &str = r#"format = 1
title = "Mine"
measured = "rows.csv"
config = "machine.toml"
x = { key = "workload.requests", values = [10, 30] }
series = [{ name = "small" }, { name = "large", set = { workload.block_size = "8KiB" } }]

[[panel]]
y = { metric = "bytes" }

[[panel]]
x = { key = "arch.preset", values = ["bam", "gds"] }
y = { metric = "write.latency_us.p99" }
"#;
const ROWS: &str = "testbed,set,metric,value
machine.toml,workload.requests=20 workload.block_size=8k,bytes,131072
machine.toml,workload.requests=20 ssd.count=2,bytes,1
machine.toml,workload.requests=10,requests,1
";

/// A folder that holds `study/mine.toml` and the files that it names.
fn study(figure: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("study")).unwrap();
    let machine = "extends = \"example/default\"\nworkload.requests = 5\nssd.preset = \"ideal\"\n";
    for (name, text) in [("mine.toml", figure), ("rows.csv", ROWS), ("machine.toml", machine)] {
        fs::write(folder.path().join("study").join(name), text).unwrap();
    }
    folder
}

#[test]
fn a_row_is_overlaid_only_on_the_series_that_makes_the_same_run() {
    let folder = study(FIGURE);
    let document = json_of(folder.path(), "reproduce study/mine.toml --out out");
    let points = document["figures"]["mine"]["points"].as_array().unwrap();
    let brief = |point: &Value| json!([point["series"], point["x"], point["simulated"], point["error"]]);
    let expected = json!([
        ["small", "10", 40960.0, null],
        ["small", "30", 122880.0, null],
        ["large", "10", 81920.0, null],
        ["large", "30", 245760.0, null],
        ["large", "20", 163840.0, 0.25],
        ["small", "bam", null, null],
    ]);
    assert_eq!(json!(points.iter().take(6).map(brief).collect::<Vec<_>>()), expected);
    assert_eq!(
        document["figures"]["mine"]["errors"],
        json!([{ "role": "check", "points": 1, "median": 0.25, "worst": 0.25 }])
    );
    let saved = |extension| fs::read_to_string(folder.path().join(format!("out/mine.{extension}"))).unwrap();
    assert!(
        saved("csv").contains("\n1,,large,workload.requests,20,bytes,163840.0,131072.0,0.25,check,,1,\n")
    );
    assert!(saved("csv").lines().next().unwrap().ends_with(",source,format,unsupported"));
    assert!(saved("svg").contains("measured"));
}

#[test]
fn a_built_in_figure_saves_a_file_that_gives_the_same_points() {
    let folder = tempfile::tempdir().unwrap();
    let quick = "--set workload.requests=20";
    let own = json_of(folder.path(), &format!("reproduce bam-fig5 {quick} --out out"));
    assert_eq!(own, json_of(folder.path(), &format!("reproduce out/bam-fig5.toml {quick} --out out")));
    assert_eq!(own["figures"]["bam-fig5"]["errors"][0]["points"], 9);
    assert!(folder.path().join("out/bam-fig5.toml").exists());
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn every_built_in_figure_finds_all_its_measurements() {
    let measured = |(name, _): (&'static str, String)| {
        let figure = Figure::load(Path::new(name), &[], &[]).unwrap();
        (name, figure.records().iter().filter(|record| record.measured.is_some()).count())
    };
    let counts: Vec<_> = list().unwrap().into_iter().map(measured).collect();
    for expected in [
        ("980pro-depth", 24),
        ("bam-fig4", 50),
        ("bam-fig5", 12),
        ("h100-queues", 30),
        ("pcie-bench", 36),
        ("phoenix-gds", 17),
        ("ssd-iq-amplification", 8),
        ("ssd-iq-latency", 18),
    ] {
        assert!(counts.contains(&expected), "{expected:?} is not in {counts:?}");
    }
}

#[test]
fn the_manuals_figure_loads() {
    let manual = include_str!("../../../docs/reproduce.md");
    let folder = study(manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(Figure::load(&folder.path().join("study/mine.toml"), &[], &[]).unwrap().records().len(), 10);
}

#[test]
fn a_faulty_figure_is_refused_with_its_line_and_saves_nothing() {
    for (old, new, message) in [
        ("format = 1", "format = 2", "use a newer gpuiosim"),
        ("format = 1", "", "states no format"),
        ("values = [10, 30]", "valeus = [10]", "mine.toml:5:"),
        ("block_size", "blok_size", "did you mean `workload.block_size`"),
        ("\"8KiB\"", "\"8 parsecs\"", "mine.toml:6:"),
        ("\"machine.toml\"", "\"example/defualt\"", "mine.toml:4:"),
        ("values = [10, 30]", "values = []", "has no value of `workload.requests`"),
        ("x = { key = \"arch", "kind = \"lines\"\nx = { key = \"arch", "lines need a number across"),
        ("\"bytes\" }", "\"bytes\", unit = 0 }", "not a number above zero"),
        ("\"bytes\"", "\"bites\"", "no number at `bites`"),
    ] {
        let folder = study(&FIGURE.replacen(old, new, 1));
        let error =
            String::from_utf8(exits(2, folder.path(), "reproduce study/mine.toml --out out").stderr).unwrap();
        assert!(error.contains(message), "{new}: {error}");
        assert!(!folder.path().join("out").exists(), "{new}");
    }
    assert!(
        String::from_utf8(exits(2, here(), "reproduce bam-fig6").stderr)
            .unwrap()
            .contains("did you mean `bam-fig")
    );
}

#[test]
fn a_run_with_two_notes_of_one_code_counts_once() {
    let folder = study(&FIGURE[..FIGURE.rfind("[[panel]]").unwrap()]);
    let unused = "--set net.mtu=1KiB --set net.port_buffer=1MiB";
    let figure =
        json_of(folder.path(), &format!("reproduce study/mine.toml {unused}"))["figures"]["mine"].take();
    let note = figure["notes"].as_array().unwrap().iter().find(|note| note["code"] == "unused-key").unwrap();
    assert_eq!(note["runs"], figure["points"].as_array().unwrap().len());
}

const PAPER: &str = r#"format = 1
title = "Theirs"
paper = "A paper"
config = "machine.toml"
x.cases = [{ name = "few", set = {} }, { name = "many", set = { workload.requests = 20 } }]

[[panel]]
y = { metric = "bytes", times = 10, unit = 1000 }
series = [{ name = "plain", measured = [409.6, nan] }]

[[panel]]
y = { metric = "bytes" }
series = [{ name = "ratio", set = { workload.block_size = "8KiB" }, over = { workload.block_size = "2KiB" }, measured = [4, 0.5] }]
"#;

fn simulated(document: &Value, figure: &str, series: &str) -> Value {
    let points = document["figures"][figure]["points"].as_array().unwrap().iter();
    points
        .filter(|point| point["series"] == series)
        .map(|point| json!([point["simulated"], point["error"]]))
        .collect()
}

#[test]
fn a_figure_holds_its_papers_values_for_cases_and_ratios_and_scores_the_winners() {
    let folder = study(PAPER);
    let document = json_of(folder.path(), "reproduce study/mine.toml --out out");
    assert_eq!(simulated(&document, "mine", "plain"), json!([[204800.0, -0.5], [819200.0, null]]));
    assert_eq!(simulated(&document, "mine", "ratio"), json!([[4.0, 0.0], [4.0, 7.0]]));
    assert!(fs::read_to_string(folder.path().join("out/report.html")).unwrap().contains("Measured: A paper"));
    let board = stdout(folder.path(), "reproduce study/mine.toml --scoreboard");
    assert!(
        board.contains("Over 3 points, the median error is 50 %, and the paper's winner wins 1 of 2"),
        "{board}"
    );
}

#[test]
fn an_added_series_is_the_first_with_further_keys_over_the_same_baseline() {
    let folder = study(PAPER);
    let addition = "format = 1\nextends = 'mine.toml'\nseries = [{ name = 'large', set = { workload.block_size = '16KiB' } }]";
    fs::write(folder.path().join("study/more.toml"), addition).unwrap();
    let document =
        json_of(folder.path(), "reproduce study/more.toml --series large2:workload.block_size=16KiB");
    for series in ["large", "large2"] {
        assert_eq!(
            simulated(&document, "more", series),
            json!([[819200.0, null], [3276800.0, null], [8.0, null], [8.0, null]])
        );
    }
    exits(2, folder.path(), "reproduce study/mine.toml --series large");
}

/// A study's simulated value, by its panel's title, its series and its place across.
fn point_of(figure: &Value, panel: &str, series: &str, x: &str) -> f64 {
    let mut points = figure["points"].as_array().unwrap().iter();
    let point = points.find(|point| point["panel"] == panel && point["series"] == series && point["x"] == x);
    point.unwrap()["simulated"].as_f64().unwrap()
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn an_nvl72_pool_wins_by_hits_under_round_robin_and_mostly_in_the_tail_under_prefix_routing() {
    let document = json_of(here(), "reproduce nvl72-kv");
    let local_over_pool = |panel: &str, routing: &str| {
        let of = |series: &str| point_of(&document["figures"]["nvl72-kv"], panel, series, routing);
        of("Local, 216: the pool's price") / of("Pool, 72 drives")
    };
    assert!(local_over_pool("Hits", "Round robin") < 0.2);
    assert!(local_over_pool("Mean time to first token", "Round robin") > 2.0);
    assert!(local_over_pool("Hits", "By prefix") > 0.98);
    assert!((1.0..1.1).contains(&local_over_pool("Mean time to first token", "By prefix")));
    assert!(local_over_pool("Its tail", "By prefix") > 1.4);
}
