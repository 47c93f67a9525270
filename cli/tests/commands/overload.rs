//! `search` takes no load for an answer that the machine cannot sustain.

use super::answers::number;
use super::tables::cell;
use super::*;

const PINNED: &str = "example/default --set arch.preset=cpu-pinned --set arch.copy=each --set gpu.copy_engines=9 --set gpu.copy_setup=1.8us --set host.copy_locked=0.5";

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_largest_rate_within_a_latency_is_under_the_closed_loops_ceiling() {
    let ceiling = number(&json_of(here(), &format!("run {PINNED}"))["iops"]);
    let search = format!("search {PINNED} --vary workload.rate=900k..1100k:+50k --largest --goal p99<2ms");
    let document = json_of(here(), &search);
    let answer = number(&document["value"]);
    assert!(answer <= ceiling && answer > ceiling - 100e3, "{answer} for {ceiling}");
    let over = document["trials"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|trial| number(&trial["value"]) > 1.02 * ceiling);
    let verdicts: Vec<_> = over.map(|trial| &trial["verdict"]).collect();
    assert!(!verdicts.is_empty() && verdicts.iter().all(|&verdict| verdict == "overloaded"), "{verdicts:?}");
}

#[test]
fn a_search_says_that_overload_is_why_a_trial_within_its_goal_fails() {
    let drive = "--set arch.preset=host-only --set ssd.preset=ideal --set ssd.count=1 --set ssd.rate=100k";
    let search = format!("search example/default {drive} --largest --goal p99<100s --vary workload.rate=");
    let why = "workload.rate=200k the machine is overloaded";
    let text = stdout(here(), &format!("{search}50k,200k"));
    assert_eq!(["200k", "50k"].map(|row| cell(&text, row, "goals")), ["overloaded", "met"]);
    let p99 = cell(&text, "200k", "latency_us.p99").strip_suffix('*');
    assert!(p99.unwrap().parse::<f64>().unwrap() < 100e6 && text.contains(why), "{text}");
    let error = stderr(1, here(), &format!("{search}200k"));
    assert!(error.contains(why), "{error}");
}
