//! Layers above the executor: the two examples, and the codec.

#[path = "../../../examples/encryption.rs"]
#[expect(dead_code, reason = "its `main`")]
pub mod encryption;
#[path = "../../../examples/stride_prefetch.rs"]
#[expect(dead_code, reason = "its `main`")]
pub mod stride_prefetch;

use gpuiosim::extend::{Duration, Layer, LayerContext, LayerIo};

use crate::extensions::register;
use crate::*;

const EXECUTORS: [&str; 3] = ["gds", "bam", "nic-pooled"];

/// Does nothing to requests.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Transparent {}

impl Layer for Transparent {}

/// Answers every request itself, at once.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Oracle {}

impl Layer for Oracle {
    fn submit(&mut self, io: LayerIo, stack: &mut LayerContext) {
        stack.complete(io);
    }
}

/// Holds each request back on its way down; without a time, for ever.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Holding {
    time: Option<Duration>,
}

impl Layer for Holding {
    fn submit(&mut self, io: LayerIo, stack: &mut LayerContext) {
        if let Some(time) = self.time {
            stack.delay(&io, time);
            stack.submit(io);
        }
    }
}

#[test]
fn a_delay_adds_its_time_and_no_more_as_a_warp_still_takes_its_requests_together() {
    register();
    for arch in EXECUTORS {
        let load =
            format!("arch.preset={arch} ssd.preset=ideal workload.outstanding=32 workload.requests=3200");
        let delayed = run(&format!("{load} arch.layers=['holding'] extension.holding.time=1us"));
        assert_near(mean_us(&delayed), mean_us(&run(&load)) + 1.0, 0.05);
    }
}

#[test]
fn a_run_that_a_layer_stops_names_the_layer() {
    register();
    let message = refusal("arch.layers=['transparent','holding'] workload.outstanding=2");
    assert!(message.contains("the layer `holding` has not passed on 2"), "{message}");
}

#[test]
fn writes_that_a_layer_keeps_from_the_drives_are_noted() {
    register();
    let noted = |layer| {
        note(
            &run(&format!(
                "arch.preset=gds workload.pattern=randwrite workload.requests=100 arch.layers=['{layer}']"
            )),
            "writes-in-cache",
        )
        .is_some()
    };
    assert_eq!(["oracle", "transparent"].map(noted), [true, false]);
}

#[test]
fn work_on_host_memory_for_gpu_threads_has_the_threads_that_are_asked_for() {
    register();
    let [one, four] = [1, 4].map(|threads| run(&format!("arch.preset=bam arch.route=host arch.layers=['encryption'] arch.threads={threads} host.boost=1 workload.outstanding=1024")));
    assert_near(iops(&four), 4.0 * iops(&one), 0.1);
    assert_eq!(note(&four, "unused-key"), None);
}

#[test]
fn a_gpu_cache_below_the_codec_reads_no_more_than_the_tiles() {
    let report = run(
        "arch.preset=bam arch.cache=1GiB arch.ordering=none workload.block_size=64KiB workload.outstanding=64 workload.requests=1000 arch.compression={ratio=2.4,tile='64KiB',instructions=0.1}",
    );
    assert_near(counter(&report, "ssd.read_bytes"), report.total.all.bytes as f64 / 2.4, 0.02);
}

#[test]
fn a_layer_that_does_nothing_costs_nothing() {
    register();
    for arch in ARCHITECTURES {
        for depth in [1, 256] {
            let load = format!("arch.preset={arch} workload.outstanding={depth} workload.requests=4000");
            assert_near(iops(&run(&format!("{load} arch.layers=['transparent']"))), iops(&run(&load)), 0.02);
        }
    }
}

#[test]
fn a_layer_that_answers_at_once_still_lets_time_pass() {
    register();
    let report = run("arch.layers=['oracle'] workload.outstanding=1 workload.duration=10us");
    assert!(report.total.all.requests > 1000 && counter(&report, "arch.doorbells") == 0.0);
}

#[test]
fn the_prefetcher_hides_the_latency_of_a_sequential_reader_and_leaves_a_random_one_alone() {
    register();
    for arch in EXECUTORS {
        let load = format!("arch.preset={arch} workload.outstanding=1 workload.requests=2000");
        let both = |pattern| {
            ["", "arch.layers=['stride-prefetch']"]
                .map(|layers| run(&format!("{load} workload.pattern={pattern} {layers}")))
        };
        let [plain, ahead] = both("read");
        assert!(iops(&ahead) > 2.0 * iops(&plain), "{arch}: {} and {}", iops(&ahead), iops(&plain));
        assert_eq!(counter(&ahead, "extension.stride-prefetch.hits"), 1997.0);
        let [plain, ahead] = both("randread");
        assert_near(mean_us(&ahead), mean_us(&plain), 0.03);
        assert_eq!(counter(&ahead, "extension.stride-prefetch.prefetches"), 0.0);
    }
}

#[test]
fn encryption_takes_time_where_the_data_lies_and_brings_whole_sectors() {
    register();
    for arch in EXECUTORS.into_iter().chain(["host-only"]) {
        let load = format!(
            "arch.preset={arch} ssd.preset=ideal workload.outstanding=1 workload.requests=500 arch.layers=['encryption']"
        );
        let cost =
            |key| mean_us(&run(&format!("{load} extension.encryption.{key}=11"))) - mean_us(&run(&load));
        let [on_cpu, on_gpu] = ["cpu_cycles", "gpu_instructions"].map(cost);
        let (used, unused) = if arch == "host-only" { (on_cpu, on_gpu) } else { (on_gpu, on_cpu) };
        assert!(used > 8.0 && unused == 0.0, "{arch}: {used} and {unused}");
        let wide = run(&format!("{load} extension.encryption.sector=64KiB"));
        assert_eq!(counter(&wide, "extension.encryption.sectors"), 500.0);
        assert_near(counter(&wide, "ssd.read_bytes"), 500.0 * 65_536.0, 0.01);
    }
}

#[test]
fn an_application_runs_through_layers() {
    register();
    for arch in EXECUTORS {
        let job = |layers| {
            run_preset(
                "example/default",
                &format!("arch.preset={arch} workload.preset=graph-bfs workload.graph.scale=10 {layers}"),
            )
        };
        let (plain, layered) = (job(""), job("arch.layers=['stride-prefetch','encryption']"));
        assert_eq!(layered.total.all.bytes, plain.total.all.bytes);
        let slow =
            job("arch.layers=['stride-prefetch','encryption'] extension.encryption.gpu_instructions=50");
        assert!(slow.total.all.elapsed_us > 1.1 * layered.total.all.elapsed_us, "{arch}");
    }
}

#[test]
fn compression_multiplies_what_a_drive_delivers_on_every_route_to_the_gpu() {
    let codec = "arch.compression={ratio=2,tile='64KiB',instructions=0.1}";
    for arch in ["gds", "bam", "nic-pooled", "cpu-mediated", "cpu-pinned arch.cache=64MiB"] {
        let load = format!(
            "arch.preset={arch} ssd.count=1 workload.block_size=256KiB workload.outstanding=512 workload.requests=3000"
        );
        let [plain, packed] = ["", codec].map(|codec| run(&format!("{load} {codec}")));
        assert_near(counter(&packed, "ssd.read_bytes"), counter(&plain, "ssd.read_bytes") / 2.0, 0.01);
        assert_between(gb_s(&packed) / gb_s(&plain), 1.5, 2.1);
    }
}

#[test]
fn a_cache_holds_twice_as_much_data_that_is_compressed_to_half() {
    for arch in ["bam", "cpu-pinned"] {
        let load = format!(
            "arch.preset={arch} arch.cache=1GiB workload.span=4GiB workload.block_size=64KiB workload.outstanding=64 workload.duration=5ms"
        );
        let report = run_preset(
            "example/default",
            &format!("{load} arch.compression={{ratio=2,tile='64KiB',instructions=0.1}}"),
        );
        assert_near(counter(&report, "cache.hits") / counter(&report, "cache.lookups"), 0.5, 0.1);
    }
}

#[test]
fn a_layer_that_the_program_lacks_is_refused_by_its_name() {
    assert!(refusal("arch.layers=['absent']").contains("no layer named `absent`"));
}

#[test]
fn a_layers_own_resource_is_a_bottleneck_with_a_what_if_and_its_keys_are_tuned() {
    register();
    let settings = "arch.preset=gds arch.layers=['encryption'] extension.encryption.engine=500MB/s";
    let config = settings
        .split(' ')
        .fold(gpuiosim::Config::load("example/default").unwrap(), |config, set| config.set(set).unwrap());
    let (resolved, report) = (config.resolve().unwrap(), config.run().unwrap());
    assert_near(gb_s(&report), 0.5, 0.01);
    let what_ifs =
        gpuiosim_configs::vary::scenario(&resolved).what_ifs(&report.limits, &report.bottleneck.resource);
    assert_eq!(
        what_ifs.iter().flat_map(|what_if| &what_if.keys).collect::<Vec<_>>(),
        ["extension.encryption.engine"]
    );
    assert!(
        gpuiosim_configs::trials::tuned()
            .iter()
            .any(|(key, _)| key.starts_with("extension.stride-prefetch."))
    );
}
