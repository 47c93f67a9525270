//! The cache in GPU memory, service warps, SMs set aside, and replication.

use crate::*;

const IDEAL: &str = "ssd.preset=ideal workload.outstanding=256";

fn hit_ratio(settings: &str) -> f64 {
    run(&format!("{IDEAL} {settings}")).cache.hit_ratio.unwrap()
}

#[test]
fn uniform_reads_over_four_times_the_cache_hit_a_quarter_of_the_time_once_warm() {
    let settings = "arch.cache=64MiB workload.span=256MiB";
    for policy in ["fifo", "clock", "lru"] {
        assert_between(
            hit_ratio(&format!("{settings} arch.cache_start=warm arch.eviction={policy}")),
            0.23,
            0.27,
        );
    }
    let cold = run(&format!("{IDEAL} {settings} workload.requests=10000"));
    assert!(cold.cache.hit_ratio.unwrap() < 0.1 && note(&cold, "cache-not-full").is_some());
    assert_between(hit_ratio(&format!("{settings} workload.duration=2ms workload.warmup=6ms")), 0.23, 0.27);
}

#[test]
fn lanes_that_want_one_line_cause_one_fill_and_waiting_for_it_is_no_hit() {
    for lanes in [32, 320] {
        let report = run(&format!(
            "arch.cache=1MiB workload.block_size=8B workload.span=4KiB workload.outstanding={lanes} workload.requests={lanes}"
        ));
        let counts =
            ["cache.fills", "cache.waits", "cache.hits", "ssd.read_bytes"].map(|name| counter(&report, name));
        // The extra read adds a sector.
        assert_eq!(counts, [1.0, f64::from(lanes) - 1.0, 0.0, 4096.0 + 512.0]);
    }
}

#[test]
fn policies_that_see_hits_keep_more_of_a_skewed_workload() {
    let settings = "arch.cache=16MiB workload.span=256MiB workload.distribution=zipf arch.cache_start=warm";
    let [fifo, clock, lru] =
        ["fifo", "clock", "lru"].map(|policy| hit_ratio(&format!("{settings} arch.eviction={policy}")));
    assert!(clock > fifo + 0.02 && lru > fifo + 0.02, "{fifo} {clock} {lru}");
}

#[test]
fn a_dirty_line_is_written_when_it_is_evicted_or_flushed() {
    let settings = format!("{IDEAL} arch.cache=4MiB workload.pattern=write workload.requests=3000");
    assert_eq!(counter(&run(&settings), "cache.fills"), 3000.0, "BaM fills on every miss");
    let settings = settings + " arch.fills_every_miss=false";
    let evicted = run(&settings);
    assert_eq!(
        (counter(&evicted, "ssd.written_bytes"), counter(&evicted, "cache.fills")),
        ((3000.0 - 1024.0) * 4096.0, 0.0)
    );
    assert!(note(&evicted, "writes-in-cache").is_some());
    let flushed =
        run(&format!("{settings} workload.outstanding=1 workload.flush_every=99 workload.requests=300"));
    assert_eq!(counter(&flushed, "ssd.written_bytes"), 297.0 * 4096.0);
    let partial = run(&format!("{settings} arch.line=8KiB workload.outstanding=1 workload.requests=100"));
    assert_eq!(counter(&partial, "cache.fills"), 50.0);
}

#[test]
fn a_cache_with_fewer_lines_than_lanes_completes_every_request() {
    for settings in [
        "",
        "fidelity=packet",
        "arch.preset=ssd-centric",
        "arch.service_warps=2",
        "arch.line=512B",
        "arch.eviction=lru",
    ] {
        let mix = "arch.cache=12KiB workload.span=64KiB workload.pattern=randrw workload.trim_fraction=0.1 workload.flush_every=20";
        let report = run(&format!("{IDEAL} {mix} workload.requests=600 {settings}"));
        assert_eq!(report.total.all.requests, 600);
        assert_near(report.stages_us.values().sum(), mean_us(&report), 1e-6);
    }
}

#[test]
fn service_warps_free_the_threads_that_would_poll() {
    let [own, served] = [0, 8].map(|warps| run(&format!("arch.service_warps={warps}")));
    assert!(iops(&served) > iops(&own) && served.cost.gpu_fraction < own.cost.gpu_fraction / 4.0);
    let [one, many] = [1, 16].map(|warps| {
        iops(&run(&format!(
            "ssd.preset=ideal ssd.rate=100M workload.block_size=512B arch.service_warps={warps}"
        )))
    });
    assert!(many > 1.5 * one, "{one} {many}");
}

#[test]
fn sms_set_aside_for_io_bound_the_depth() {
    let report = run("arch.io_sms=1");
    assert_eq!(
        (report.setup.threads, report.setup.queues, report.bottleneck.resource.as_str()),
        (1024, 1, "arch.io_sms")
    );
}

#[test]
fn replicas_share_the_reads_of_one_block_and_each_takes_every_write() {
    for architecture in ["bam", "gds"] {
        let settings = format!(
            "{IDEAL} arch.preset={architecture} ssd.rate=100k workload.span=4KiB workload.requests=4000"
        );
        let [striped, replicated] =
            [false, true].map(|copies| run(&format!("{settings} arch.replicated={copies}")));
        assert_near(iops(&replicated), 4.0 * iops(&striped), 0.05);
        let writes =
            run(&format!("{settings} arch.replicated=true workload.pattern=write workload.requests=100"));
        assert_eq!(counter(&writes, "ssd.written_bytes"), 4.0 * 100.0 * 4096.0);
    }
}

#[test]
fn warps_take_turns_at_a_cache_whose_lines_are_all_held() {
    let twins = "arch.cache=256KiB workload.outstanding=512 stream.twin.outstanding=512";
    // The windows end at different points of a round, which takes 1.1 ms. Each stream has over 70 turns in them.
    for duration in ["5ms", "5.3ms", "5.6ms"] {
        let report =
            run(&format!("ssd.preset=ideal {twins} workload.warmup=2ms workload.duration={duration}"));
        let [twin, main] = ["twin", "main"].map(|name| report.streams[name].all.requests as f64);
        assert_near(twin, main, 0.03);
        assert_near(iops(&report) * mean_us(&report) / 1e6, 1024.0, 0.1);
    }
}
