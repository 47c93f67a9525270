//! `flow` against `burst`, on seeded random bulk cases.
//!
//! `FLOW_CASES=200 cargo test --test system flow_agreement -- --nocapture` runs that many, and lists those that differ.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};
use rayon::prelude::*;

use crate::*;

/// A stream that carries less than this share differs by several per cent between two seeds of `burst` itself.
const NOTABLE: f64 = 0.1;
const JOB_MIB: u64 = 32 << 10;

const ARCHITECTURES: [&str; 12] = [
    "cpu-mediated",
    "cpu-pinned",
    "gds",
    "spdk-copy",
    "bam",
    "ssd-centric",
    "cam",
    "nic-pooled",
    "nvmeof-gds",
    "nvme-tcp",
    "parallel-fs",
    "object-store",
];
const DRIVES: [&str; 8] = ["cm7", "pm9a3", "sn640", "9650", "p5800x", "qlc", "980pro", "7450max"];
/// The last two are cut down to a scale model.
const MACHINES: [&str; 7] = [
    "ssd.count=1",
    "ssd.count=2",
    "ssd.count=4",
    "ssd.count=4 gpu.count=2",
    "ssd.count=8 gpu.count=2",
    "ssd.count=6 gpu.count=3 topology.nodes=3",
    "ssd.count=36 gpu.count=6 topology.nodes=6 target.count=6",
];

fn pick<T: Clone + std::fmt::Debug + 'static>(choices: &[T], runner: &mut TestRunner) -> T {
    select(choices.to_vec()).new_tree(runner).unwrap().current()
}

/// A closed loop, and the size of its requests in KiB.
fn stream(table: &str, runner: &mut TestRunner) -> (String, u64) {
    let size = pick(&[128, 256, 512, 1024, 4096], runner);
    let depth = pick(&[1, 2, 4, 8, 16, 32, 64, 128], runner);
    let pattern = pick(&["read", "randread", "randread", "write", "write", "randwrite", "randrw"], runner);
    let sizes = match pick(&[true, false, false, false, false], runner) {
        true => format!("block_sizes=128KiB,{}KiB", 2 * size),
        false => format!("block_size={size}KiB"),
    };
    (format!("{table}.{sizes} {table}.outstanding={depth} {table}.pattern={pattern}"), size)
}

/// It has several times the rounds that `flow` probes whole, unless nodes apart share them out.
fn phases(gpus: u64, runner: &mut TestRunner) -> String {
    let [reads, writes] = ["read", "write"].map(|op| {
        let (count, size) = (pick(&[1, 4, 16], runner), pick(&[4, 16], runner));
        (format!("workload.phase.a.{op}.count={count} workload.phase.a.{op}.size={size}MiB"), count * size)
    });
    let scattered = (
        format!("{} workload.phase.a.read.span=256GiB workload.phase.a.read.distribution=uniform", reads.0),
        reads.1,
    );
    let both = |reads: &(String, u64)| (format!("{} {}", reads.0, writes.0), reads.1 + writes.1);
    let (accesses, mib) = pick(&[both(&reads), both(&scattered), reads, scattered, writes.clone()], runner);
    let (line, prefetch) = (pick(&["128KiB", "1MiB"], runner), pick(&[0, 0, 1], runner));
    let (compute, rounds) = (pick(&["0us", "1ms", "10ms"], runner), (JOB_MIB / (gpus * mib)).clamp(12, 128));
    format!(
        "workload.phases=a workload.rounds={rounds} workload.block_size={line} arch.prefetch={prefetch} workload.phase.a.compute={compute} {accesses}"
    )
}

fn training(runner: &mut TestRunner) -> String {
    let choices: [(&str, &[&str]); 7] = [
        ("compute", &["1ms", "5ms"]),
        ("dataset.workers", &["1", "4", "8"]),
        ("dataset.loader", &["pytorch", "tensorflow"]),
        ("dataset.sample_spread", &["0B", "1MiB"]),
        ("checkpoint.zero", &["0", "1"]),
        ("checkpoint.threads", &["1", "8"]),
        ("checkpoint.snapshot", &["false", "true"]),
    ];
    let sets = choices.map(|(key, values)| format!("workload.training.{key}={}", pick(values, runner)));
    format!("workload.preset=training workload.training.dataset.files=384 {}", sets.join(" "))
}

fn case(runner: &mut TestRunner) -> String {
    let (arch, drive, machine) =
        (pick(&ARCHITECTURES, runner), pick(&DRIVES, runner), pick(&MACHINES, runner));
    let (main, size) = stream("workload", runner);
    let workload = match pick(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], runner) {
        0 | 1 => main,
        2 | 3 => format!("{main} workload.requests={}", (2 << 20) / size),
        4..=6 => format!("{main} {}", stream("stream.other", runner).0),
        7 | 8 => {
            phases(machine.split_once("gpu.count=").map_or(1, |(_, rest)| rest[..1].parse().unwrap()), runner)
        }
        _ => training(runner),
    };
    format!("arch.preset={arch} ssd.preset={drive} {machine} {workload}")
}

/// The largest error in the job's time or, without a job, in the rate of all streams and of each notable one.
fn error(flow: &Report, burst: &Report) -> f64 {
    let notable = burst.streams.iter().filter(|(_, own)| own.all.bandwidth_gb_s >= NOTABLE * gb_s(burst));
    let rates = notable.map(|(name, own)| flow.streams[name].all.bandwidth_gb_s / own.all.bandwidth_gb_s);
    let ratios = match flow.job.as_ref().zip(burst.job.as_ref()) {
        Some((flow, burst)) => vec![flow.time_us / burst.time_us],
        None => rates.chain([gb_s(flow) / gb_s(burst)]).collect(),
    };
    ratios.into_iter().map(|ratio| ratio - 1.0).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap()
}

/// None if `flow` refuses it.
fn error_of(case: &str) -> Option<f64> {
    match with(Config::load("example/default"), &format!("{case} fidelity=flow"))
        .and_then(|config| config.run())
    {
        Err(error) if error.to_string().contains("use `burst`") => None,
        flow => {
            let error = error(
                &flow.unwrap_or_else(|error| panic!("{case}: {error}")),
                &run_preset("example/default", case),
            );
            if error.abs() > 0.05 {
                println!("{:+.1} %: {case}", 100.0 * error);
            }
            Some(error.abs())
        }
    }
}

#[test]
fn flow_is_within_five_per_cent_of_burst_but_for_one_case_in_twenty_within_ten() {
    let usual = if takes_all_cases() { 16 } else { 2 };
    let count = std::env::var("FLOW_CASES").map_or(usual, |count| count.parse().unwrap());
    let mut runner =
        TestRunner::new_with_rng(Default::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[17; 32]));
    let cases: Vec<_> = (0..count).map(|_| case(&mut runner)).collect();
    let mut errors: Vec<_> = cases.par_iter().with_max_len(1).filter_map(|case| error_of(case)).collect();
    errors.sort_by(f64::total_cmp);
    let (beyond, refused) =
        (|limit: f64| errors.iter().filter(|&&error| error > limit).count(), count - errors.len());
    let median = 100.0 * errors[errors.len() / 2];
    println!(
        "{count} cases, {refused} refused: median {median:.1} %, {} beyond 5 %, {} beyond 10 %",
        beyond(0.05),
        beyond(0.1)
    );
    assert!(beyond(0.05) <= count.div_ceil(20) && beyond(0.1) == 0 && refused <= count / 10);
}
