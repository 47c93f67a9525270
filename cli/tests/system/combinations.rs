//! Parts together that no preset has together, and what is said of those that cannot be.

use crate::*;

const SPDK: &str = "arch.preset=host-only arch.stack=spdk";

#[test]
fn a_cache_under_spdk_serves_a_small_span_from_memory() {
    let load = format!("{SPDK} workload.span=8MiB workload.outstanding=8");
    let [direct, cached] = ["0B", "16MiB"].map(|size| run(&format!("{load} arch.cache={size}")));
    assert_eq!(
        [&direct, &cached].map(|report| counter(report, "ssd.read_bytes")),
        [20_000.0 * 4096.0, 8.0 * 1_048_576.0]
    );
    assert!(iops(&cached) > 3.0 * iops(&direct));
}

#[test]
fn local_drives_cache_a_pool_under_spdk() {
    let load = format!(
        "{SPDK} arch.transport=nvme-of arch.local_cache=true arch.cache=1GiB workload.span=8MiB workload.outstanding=8"
    );
    let [spdk, kernel] = ["", "arch.stack=io_uring"].map(|stack| run(&format!("{load} {stack}")));
    assert_near(counter(&spdk, "cache.hits"), 20_000.0 - 2048.0, 0.01);
    assert!(mean_us(&spdk) < mean_us(&kernel));
}

#[test]
fn parity_over_a_fabric_asks_of_the_drives_what_it_does_of_local_ones() {
    let load = format!(
        "{SPDK} arch.stripe=64KiB workload.pattern=randwrite workload.outstanding=16 workload.requests=2000"
    );
    for (by, commands) in [("none", 1.0), ("firmware", 2.0), ("host", 4.0)] {
        let [near, far] =
            ["local", "nvme-of"].map(|to| run(&format!("{load} arch.parity.by={by} arch.transport={to}")));
        assert_eq!(counter(&far, "ssd.commands"), commands * 2000.0, "{by}");
        assert_near(counter(&far, "ssd.written_bytes"), counter(&near, "ssd.written_bytes"), 0.01);
    }
}

#[test]
fn a_page_cache_takes_the_hosts_parity_off_a_writers_path() {
    let load = "arch.preset=host-only arch.stripe=64KiB arch.parity.by=host workload.pattern=randwrite workload.outstanding=1 workload.requests=5000";
    let [direct, cached] = ["0B", "64MiB"].map(|size| run(&format!("{load} arch.cache={size}")));
    assert!(mean_us(&cached) < 0.2 * mean_us(&direct));
    let [ended, due] = ["cache.written_back", "cache.dirtied"].map(|name| 4.0 * counter(&cached, name));
    assert!(ended > 0.0);
    assert_between(counter(&cached, "ssd.commands"), ended, due);
}

#[test]
fn drives_reduce_for_gpu_threads_so_that_only_results_cross_the_link() {
    for arch in ["bam", "ssd-centric"] {
        let load = format!(
            "arch.preset={arch} workload.block_size=64KiB workload.outstanding=1024 workload.requests=4000"
        );
        let reduced =
            run(&format!("{load} arch.in_drive.tflops=1 workload.reduction={{operations=1,result=0.01}}"));
        assert!(utilisation(&reduced, "gpu0.link") < 0.1 * utilisation(&run(&load), "gpu0.link"), "{arch}");
    }
}

#[test]
fn gpu_threads_read_into_host_memory_past_a_slow_link_of_their_own() {
    for arch in ["bam", "nic-pooled"] {
        let load = format!(
            "arch.preset={arch} gpu.link=gen3x4 topology.uplink=gen5x16 workload.block_size=64KiB workload.outstanding=1024 workload.requests=4000"
        );
        let [to_gpu, to_host] =
            ["peer", "host"].map(|route| gb_s(&run(&format!("{load} arch.route={route}"))));
        assert!(to_gpu < 3.94 && to_host > 2.0 * to_gpu, "{arch}: {to_gpu} and {to_host}");
    }
}

#[test]
fn the_drives_cache_in_host_memory_serves_gpu_threads() {
    let load = "arch.preset=bam arch.route=host workload.span=8MiB workload.outstanding=64";
    let [plain, cached] = ["0B", "64MiB"].map(|size| run(&format!("{load} arch.in_drive.cache={size}")));
    assert!(counter(&cached, "ssd.medium_reads") < 0.2 * counter(&plain, "ssd.medium_reads"));
}

#[test]
fn a_refusal_says_whether_the_hardware_is_in_the_way() {
    for (settings, why) in [
        ("arch.preset=bam arch.file_system=host", "the hardware forbids it"),
        ("arch.preset=bam arch.transport=files", "hardware allows it"),
        ("arch.preset=dpu arch.local_cache=true arch.cache=1GiB", "hardware allows it"),
        ("arch.preset=bam arch.route=pinned", "the keys contradict each other"),
    ] {
        assert!(refusal(settings).contains(why), "{}", refusal(settings));
    }
}

#[test]
fn each_architecture_has_a_gpu_cache_of_its_own() {
    let other = "stream.other.arch.preset=bam stream.other.span=16MiB stream.other.outstanding=32";
    let both = |main, own| {
        let caches = format!("arch.cache={main} stream.other.arch.cache={own}");
        let load = "arch.preset=bam workload.outstanding=32 workload.duration=2ms";
        let report = run_preset("example/default", &format!("{load} {other} {caches}"));
        ["main", "other"].map(|stream| report.streams[stream].all.latency_us.mean.unwrap())
    };
    let [_, uncached] = both("0B", "0B");
    // The main stream reads the whole of the drives, so it would flush a shared cache.
    for main in ["0B", "16MiB"] {
        let [missing, hitting] = both(main, "32MiB");
        assert!(hitting < 0.1 * uncached && missing > 0.5 * uncached, "{hitting}, {missing} and {uncached}");
    }
}

#[test]
fn an_application_on_zero_copy_loads_its_data_from_host_memory() {
    let job =
        |settings| applications::application("graph-bfs", &format!("workload.graph.scale=12 {settings}"));
    let [drives, memory] = ["arch.preset=bam", "arch.preset=zero-copy"].map(job);
    assert_eq!(memory.total.all.bytes, drives.total.all.bytes);
    assert!(memory.total.all.elapsed_us < 0.5 * drives.total.all.elapsed_us);
    assert!(utilisation(&memory, "host.dram") > 0.0 && !memory.counters.contains_key("ssd"));
    let message =
        refusal("arch.preset=zero-copy workload.preset=graph-bfs workload.requests=unset host.dram=32MiB");
    assert!(message.contains("the application's data"), "{message}");
}

#[test]
fn a_cache_that_is_only_written_still_makes_an_architecture_one_that_is_not_validated() {
    let note_under = |cache| {
        let report = run(&format!(
            "arch.preset=host-only arch.transport=nvme-of arch.cache={cache} workload.pattern=randwrite workload.requests=500"
        ));
        report.notes.iter().any(|note| note.code == "not-validated" && note.text.contains("architecture"))
    };
    assert_eq!(["0B", "64MiB"].map(note_under), [false, true]);
}

#[test]
fn a_host_tier_under_cpu_threads_serves_what_the_gpus_cache_cannot_hold() {
    let load = "workload.span=16MiB workload.block_size=64KiB workload.outstanding=16 workload.requests=4000";
    for arch in ["gds", "cpu-pinned"] {
        let [small, large] = [0.25, 4.0].map(|times| {
            run(&format!(
                "arch.preset={arch} {load} arch.tier={{times={times:?},gpu_cache='4MiB',predicts=false}}"
            ))
        });
        assert_near(counter(&large, "cache.hits") + counter(&large, "cache.waits"), 0.25 * 4000.0, 0.1);
        assert_eq!(counter(&large, "ssd.read_bytes"), 16.0 * 1_048_576.0, "{arch}");
        assert!(
            counter(&small, "ssd.read_bytes") > 8.0 * 16.0 * 1_048_576.0
                && mean_us(&large) < 0.5 * mean_us(&small)
        );
    }
}

#[test]
fn a_cache_under_zero_copy_keeps_loads_off_the_link() {
    let load = "arch.preset=zero-copy workload.span=4MiB workload.outstanding=256";
    let [plain, cached] = ["0B", "8MiB"].map(|size| run(&format!("{load} arch.cache={size}")));
    assert_eq!([&plain, &cached].map(|report| report.cost.host_dram_bytes), [20_000 * 4096, 4 << 20]);
    assert!(iops(&cached) > 2.0 * iops(&plain));
}

#[test]
fn one_drive_keeps_parity_beside_a_cache_or_an_engine() {
    let load = format!(
        "{SPDK} arch.parity.by=firmware workload.pattern=randrw workload.span=8MiB workload.outstanding=16"
    );
    let engine = "arch.in_drive.tflops=1 workload.reduction={operations=1,result=0.01}";
    let [alone, cached, reduced] =
        ["", "arch.in_drive.cache=64MiB", engine].map(|more| run(&format!("{load} {more}")));
    for report in [&cached, &reduced] {
        assert_near(counter(report, "ssd.parity_bytes"), counter(&alone, "ssd.parity_bytes"), 0.01);
    }
    assert!(counter(&cached, "ssd.read_bytes") < 0.2 * counter(&alone, "ssd.read_bytes"));
    assert_eq!(counter(&reduced, "ssd.reduced_bytes"), reduced.total.read.bytes as f64);
}

#[test]
fn local_drives_cache_a_pool_under_gpu_threads() {
    let load = "arch.preset=nic-pooled nic.rate=1GB/s workload.span=8MiB workload.outstanding=256";
    let [direct, cached] =
        ["0B", "1GiB"].map(|size| run(&format!("{load} arch.local_cache=true arch.cache={size}")));
    assert_eq!(counter(&cached, "ssd.written_bytes"), 8.0 * 1_048_576.0);
    assert!(cached.cache.hit_ratio > Some(0.85) && iops(&cached) > 2.0 * iops(&direct));
}

#[test]
fn a_dpu_is_a_client_of_files_and_objects_in_place_of_the_hosts_cores() {
    let load = "workload.block_size=1MiB workload.outstanding=32 workload.requests=200 arch.stripe=1MiB";
    // Each read of a file also opens it.
    for (transport, calls) in [("files", 2.0), ("objects", 1.0)] {
        let client = |cycles| {
            run(&format!(
                "arch.preset=dpu arch.transport={transport} arch.relay.servers=1 {load} arch.{transport}.client={cycles}"
            ))
        };
        let (quick, slow) = (client(1000), client(2_000_000));
        assert!(
            quick.cost.cpu_cores == 0.0 && counter(&quick, "target.parts") >= 200.0 && iops(&quick) > 4000.0
        );
        assert_eq!(slow.bottleneck.resource, "arch.relay.servers");
        assert_near(iops(&slow), 2e9 / 2e6 / calls, 0.03);
    }
}

#[test]
fn package_flash_serves_one_stream_while_nvme_drives_serve_another() {
    let load = "arch.preset=hbf workload.outstanding=64 workload.duration=2ms";
    let other = "stream.b.arch.preset=gds stream.b.outstanding=16";
    let [flash, both] = ["", other].map(|other| run_preset("example/default", &format!("{load} {other}")));
    let drives =
        run_preset("example/default", "arch.preset=gds workload.outstanding=16 workload.duration=2ms");
    assert_near(both.streams["main"].all.iops, iops(&flash), 0.03);
    assert_near(both.streams["b"].all.iops, iops(&drives), 0.1);
}

#[test]
fn the_stream_of_a_phase_has_a_gpu_cache_of_its_own() {
    let phase = "arch.preset=gds p.stream=b p.steps=8 p.read.count=64 p.read.size=4KiB p.read.span=256KiB stream.b.arch.preset=bam";
    let [plain, cached] =
        ["0B", "1MiB"].map(|size| applications::phase(&format!("{phase} stream.b.arch.cache={size}")));
    assert!(
        counter(&cached, "cache.fills") <= 64.0
            && cached.total.all.elapsed_us < 0.5 * plain.total.all.elapsed_us
    );
}
