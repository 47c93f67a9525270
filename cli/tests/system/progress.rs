//! What an observer is told of a run's progress. It is told after equal numbers of events, so those are the clock.

use gpuiosim::{Observer, RequestRecord};
use gpuiosim_configs::vary;

use crate::*;

const IDEAL: &str = "ssd.preset=ideal arch.preset=gds workload.outstanding=16 workload.block_size=1MiB";
const ONE_STEP: &str = "workload.phases=['load'] workload.phase.load.read={count=1500,size='1MiB'}";

/// It stops the run once it has been told so many.
struct Shares(Vec<f64>, usize);

impl Observer for Shares {
    fn request(&mut self, _: &RequestRecord<'_>) {}

    fn wants_to_stop(&mut self) -> bool {
        self.0.len() == self.1
    }

    fn progress(&mut self, share: f64) {
        self.0.push(share);
    }
}

fn shares(settings: &str, most: usize) -> Vec<f64> {
    let resolved = with(Config::load("example/default"), settings).unwrap().resolve().unwrap();
    let mut shares = Shares(Vec::new(), most);
    let outcome = resolved.run_observed(&mut shares);
    assert!(outcome.is_ok() || shares.wants_to_stop(), "{settings}: {outcome:?}");
    shares.0
}

#[track_caller]
fn assert_follows_the_events(settings: &str) {
    let shares = shares(settings, usize::MAX);
    let is_near = |(place, share): (usize, &f64)| (share - place as f64 / shares.len() as f64).abs() <= 0.15;
    assert!(shares.len() >= 5 && shares.iter().enumerate().all(is_near), "{settings}: {shares:.2?}");
}

#[test]
fn a_window_of_time_and_a_count_of_requests_tell_their_progress() {
    assert_follows_the_events(&format!("{IDEAL} workload.warmup=40ms workload.duration=80ms"));
    assert_follows_the_events(&format!("{IDEAL} workload.requests=3000"));
}

#[test]
fn the_stream_that_is_furthest_behind_gives_the_progress() {
    let long = "stream.long.requests=3000 stream.long.block_size=1MiB stream.long.outstanding=16";
    assert_follows_the_events(&format!("{IDEAL} workload.requests=16 {long}"));
}

#[test]
fn a_run_that_chooses_its_window_is_seen_to_be_long_only_at_a_fine_precision() {
    // The default run ends after some 25 to 70 estimates.
    let [usual, fine] =
        [0.01, 0.0001].map(|precision| shares(&format!("workload.precision={precision}"), 21)[20]);
    assert!(usual > 0.25 && 0.0 < fine && fine < 0.025, "{usual} and {fine}");
}

#[test]
fn an_application_tells_its_progress_within_one_step_and_over_data_that_it_reads_again() {
    assert_follows_the_events(&format!("{IDEAL} {ONE_STEP}"));
    let again = "workload.phase.load.read={count=50,size='1MiB',span='50MiB'} workload.rounds=15 gpu.count=2";
    assert_follows_the_events(&format!("{IDEAL} workload.phases=['load'] {again}"));
}

#[test]
fn a_trace_tells_its_progress_over_all_its_passes() {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    let lines = String::from_iter((0..500).map(|n| format!("{},read,{},1048576\n", 100 * n, n << 20)));
    std::fs::write(&file, format!("time_us,op,offset,bytes\n{lines}")).unwrap();
    let trace = format!("workload.trace={} workload.replay.passes=3", file.path().display());
    assert_follows_the_events(&format!("{IDEAL} {trace}"));
}

#[test]
fn flow_suits_a_config_only_if_all_its_requests_are_bulk_transfers() {
    for (settings, suits) in [
        ("workload.block_size=128KiB", true),
        ("workload.block_size=64KiB", false),
        ("workload.block_sizes=['1MiB','4KiB']", false),
        ("workload.block_size=1MiB stream.log.block_size=4KiB", false),
        (ONE_STEP, true),
        (
            "workload.block_size=1MiB workload.phases=['load'] workload.phase.load.read={count=9,size='4KiB'}",
            false,
        ),
    ] {
        let config = with(Config::load("example/default"), &format!("arch.preset=gds {settings}"));
        assert_eq!(vary::scenario(&config.unwrap().resolve().unwrap()).suits_flow(), suits, "{settings}");
    }
}
