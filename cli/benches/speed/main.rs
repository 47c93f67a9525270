//! Requests per second of user time, beside MQSim and another build: `cargo bench --bench speed -- --mqsim PATH --against PATH`.
//!
//! Each figure is the median of several pairs of runs. A short run is subtracted from a long one, which excludes
//! set-up. The pairs of all cases are interleaved, so that a change in the machine's load meets them alike.

mod engine;
mod flow;
mod growth;
mod instructions;
mod library;
mod measure;
mod mqsim;
mod scaling;
mod serving;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use gpuiosim_experiments::DEFAULT_ARCHITECTURES;

use measure::{OWN, Pair, Result, Run, median};

const SHORT_REQUESTS: u64 = 100;

#[derive(Parser)]
struct Arguments {
    /// Run only the cases whose names contain this. `growth`, `flow`, `serving`, `engine`, `library`, `scaling` and `instructions` name the other parts
    filter: Option<String>,
    /// MQSim's binary. Without it, there is no ratio
    #[arg(long, value_name = "PATH")]
    mqsim: Option<PathBuf>,
    /// The command of NVIDIA's AISimulate, to which `serving` gives ratios
    #[arg(long, value_name = "COMMAND", requires = "trace")]
    aisimulate: Option<PathBuf>,
    /// The trace that `serving` replays: Mooncake's conversation_trace.jsonl. Without it, generated prompts
    #[arg(long, value_name = "PATH")]
    trace: Option<PathBuf>,
    /// Another build of gpuiosim, to which it gives ratios
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
    /// Pairs of runs for each figure
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    pairs: u32,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

struct Case {
    name: String,
    config: &'static str,
    /// The keys to set, with spaces between them. They fix the drives' state, whose default differs between builds.
    sets: String,
    /// Requests in the long run, which takes seconds.
    requests: u64,
    target: &'static str,
}

fn cases() -> Vec<Case> {
    let case = |name: &str, config, sets: &str, requests, target| Case {
        name: name.to_owned(),
        config,
        sets: format!("ssd.state=filled {sets}"),
        requests,
        target,
    };
    let (usual, twice, four_times) = ("example/default", "2 x other", "4 x other");
    let mut cases = vec![case("bench/mqsim", "bench/mqsim", "", 6_000_000, "20 x MQSim")];
    cases.extend(
        DEFAULT_ARCHITECTURES.map(|arch| case(arch, usual, &format!("arch.preset={arch}"), 2_000_000, twice)),
    );
    let steady = "arch.preset=host-only ssd.state=steady workload.pattern=randwrite";
    let large = |keys: &str, size: &str| format!("{keys} workload.block_size={size} workload.outstanding=64");
    cases.extend([
        case("BaM on ten drives", "testbed/bam-a100", "workload.outstanding=1000000", 2_000_000, twice),
        case("steady writes", usual, steady, 1_500_000, twice),
        case("1 MiB, local", usual, &large("arch.preset=gds", "1MiB"), 60_000, four_times),
        case("1 MiB, pooled", usual, &large("arch.preset=nic-pooled", "1MiB"), 20_000, four_times),
        case("512 KiB, steady writes", usual, &large(steady, "512KiB"), 20_000, four_times),
    ]);
    cases
}

impl Case {
    fn pair(&self, binary: &Path) -> Result<Pair> {
        let run = |requests| {
            measure::build(binary, self.config, &format!("{} workload.requests={requests}", self.sets))
        };
        pair(self.requests, run).map_err(|error| format!("{}: {error}", self.name).into())
    }
}

fn pair(requests: u64, run: impl Fn(u64) -> Result<Run>) -> Result<Pair> {
    // In a virtual machine, memory that has lain idle costs seconds to fault in, which only the first run would pay.
    run(SHORT_REQUESTS)?;
    let pair = Pair { short: run(SHORT_REQUESTS)?, long: run(requests)? };
    match (pair.short.requests, pair.long.requests) == (SHORT_REQUESTS, requests) {
        true => Ok(pair),
        false => Err("it did not complete the requests that it was given".into()),
    }
}

fn main() -> ExitCode {
    match benchmark(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn benchmark(arguments: &Arguments) -> Result<()> {
    let (mut cases, filter) = (cases(), arguments.filter.as_deref().unwrap_or_default());
    let [mqsim, against] =
        [&arguments.mqsim, &arguments.against].map(|path| path.as_deref().map(from_workspace));
    // It needs valgrind, so it runs only if it is asked for.
    if filter == instructions::NAME {
        return instructions::benchmark(&cases, against.as_deref());
    }
    cases.retain(|case| case.name.contains(filter));
    if !cases.is_empty() || arguments.mqsim.is_some() {
        time_cases(&cases, mqsim.as_deref(), against.as_deref(), arguments.pairs)?;
    }
    if growth::NAME.contains(filter) {
        growth::benchmark(arguments.pairs)?;
    }
    if flow::NAME.contains(filter) {
        flow::benchmark(arguments.pairs)?;
    }
    if serving::NAME.contains(filter) {
        let trace = arguments.trace.as_deref().map(from_workspace);
        // A bare name is looked for on the PATH.
        let peer = arguments
            .aisimulate
            .as_deref()
            .map(|own| if own.components().count() > 1 { from_workspace(own) } else { own.to_owned() });
        serving::benchmark(trace.as_deref(), peer.as_deref(), arguments.pairs)?;
    }
    if engine::NAME.contains(filter) {
        engine::benchmark();
    }
    if scaling::NAME.contains(filter) {
        scaling::benchmark(arguments.pairs, against.as_deref())?;
    }
    // Last, because a child's peak memory starts from that of this process.
    if library::NAME.contains(filter) { library::benchmark(arguments.pairs) } else { Ok(()) }
}

/// Cargo runs a benchmark in its package's folder, but the user typed the path from the workspace's.
fn from_workspace(path: &Path) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn time_cases(cases: &[Case], mqsim: Option<&Path>, against: Option<&Path>, pairs: u32) -> Result<()> {
    let mut of_mqsim = Vec::new();
    let mut of_cases: Vec<[Vec<Pair>; 2]> = cases.iter().map(|_| Default::default()).collect();
    for round in 1..=pairs {
        eprintln!("Pair {round} of {pairs}");
        of_mqsim.extend(
            mqsim.map(|binary| pair(mqsim::REQUESTS, |requests| mqsim::run(binary, requests))).transpose()?,
        );
        for (case, [own, other]) in cases.iter().zip(&mut of_cases) {
            own.push(case.pair(Path::new(OWN))?);
            other.extend(against.map(|binary| case.pair(binary)).transpose()?);
        }
    }
    println!(
        "| case | requests/s | x MQSim | x other | events/request | start-up CPU-s | peak MiB | mean latency us | target |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|---|");
    let row = |name: &str, pairs: &[Pair], other: &[Pair], target: &str| {
        let over = |others| measure::speed(pairs).zip(measure::speed(others)).map(|(own, other)| own / other);
        let cells = [
            (measure::speed(pairs), 0),
            (over(&of_mqsim), 1),
            (over(other), 2),
            (median(pairs, Pair::events_per_request), 1),
            (median(pairs, |pair| Some(pair.short.usage.cpu_seconds)), 3),
            (median(pairs, |pair| Some(pair.long.usage.peak_mib)), 0),
            (median(pairs, |pair| pair.long.mean_latency_us), 0),
        ];
        let cells =
            cells.map(|(value, places)| value.map_or("-".into(), |value| format!("{value:.places$}")));
        println!("| {name} | {} | {target} |", cells.join(" | "));
    };
    mqsim.iter().for_each(|_| row("MQSim", &of_mqsim, &[], ""));
    cases.iter().zip(&of_cases).for_each(|(case, [own, other])| row(&case.name, own, other, case.target));
    Ok(())
}
