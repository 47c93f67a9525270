//! A run with no window of its own gives the figures of long use.

use crate::*;

fn default(settings: &str) -> Report {
    run_preset("example/default", settings)
}

#[track_caller]
fn assert_is_sound(report: &Report) {
    assert_eq!(report.unsupported, [""; 0]);
    for code in ["short-window", "not-stable", "nothing-measured", "cache-not-full", "overloaded"] {
        assert_eq!(note(report, code), None);
    }
}

/// The default run gives the rate of another, which is long enough to need no judgement.
#[track_caller]
fn assert_matches(settings: &str, long: &str, tolerance: f64) {
    let (report, long) = (default(settings), default(&format!("{settings} {long}")));
    assert_is_sound(&report);
    assert_near(iops(&report), iops(&long), tolerance);
}

#[test]
fn large_requests_at_a_great_depth_fill_the_link_and_no_window_shows_more() {
    for size in ["256KiB", "1MiB"] {
        let settings = format!("ssd.count=1 workload.block_size={size} workload.outstanding=256");
        let ceiling = gb_s(&default(&format!("{settings} arch.ordering=read-back workload.requests=4000")));
        let report = default(&settings);
        assert_is_sound(&report);
        assert_near(gb_s(&report), ceiling, 0.02);
        for window in ["100us", "1ms", "1.3ms", "7ms"] {
            let short = default(&format!("{settings} workload.duration={window}"));
            assert_between(gb_s(&short), 0.8 * ceiling, 1.005 * ceiling);
            assert!(!short.supports("bandwidth_gb_s"), "{window}");
            assert!(short.timeline.bandwidth_gb_s.iter().all(|&gb_s| gb_s <= 1.005 * ceiling), "{window}");
        }
    }
}

#[test]
fn requests_that_outlast_any_fixed_window_give_the_rate_of_a_long_run() {
    assert_matches("arch.preset=object-store", "workload.duration=1s", 0.02);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_crowd_at_one_die_gives_the_rate_of_a_long_run_whatever_the_seed() {
    let zipf = "workload.distribution=zipf workload.outstanding=512";
    let long = default(&format!("{zipf} workload.duration=2s"));
    for seed in [2, 3] {
        assert_near(iops(&default(&format!("{zipf} seed={seed}"))), iops(&long), 0.03);
    }
    assert!(!default(&format!("{zipf} workload.duration=5ms")).supports("iops"));
}

const SLOW_WRITES: &str = "ssd.count=1 ssd.preset=sn640 workload.pattern=randwrite workload.block_size=128KiB workload.outstanding=64";

#[test]
fn writes_go_at_the_steady_drives_rate_whether_or_not_a_cache_takes_them() {
    let long = default(&format!("{SLOW_WRITES} arch.preset=host-only ssd.state=steady workload.duration=6s"));
    for arch in ["gds", "bam", "cpu-mediated", "scalacache", "gmt arch.fills_every_miss=false"] {
        let report = default(&format!("{SLOW_WRITES} arch.preset={arch}"));
        assert_is_sound(&report);
        let to_drive = counter(&report, "ssd.written_bytes") / report.total.all.elapsed_us / 1e3;
        assert_near(to_drive, gb_s(&long), 0.03);
        // The largest cache holds a fourteenth of the drive, and so absorbs as much of the writes.
        assert_between(gb_s(&report) / to_drive, 0.98, 1.1);
        assert_near(report.write_amplification.unwrap(), long.write_amplification.unwrap(), 0.03);
    }
}

#[test]
fn writes_that_only_a_cold_cache_has_taken_are_marked() {
    let report = default(&format!("{SLOW_WRITES} arch.preset=cpu-mediated workload.requests=1000"));
    assert!(!report.supports("bandwidth_gb_s") && note(&report, "writes-in-cache").is_some());
}

#[test]
fn the_warm_up_outlasts_a_drives_write_buffer() {
    let writes = "arch.preset=host-only ssd.count=1 ssd.preset=qlc workload.pattern=write \
                  workload.block_size=128KiB workload.outstanding=32";
    for state in ["filled", "steady"] {
        assert_matches(
            &format!("{writes} ssd.state={state}"),
            "workload.warmup=300ms workload.duration=1s",
            0.02,
        );
    }
    let early = default(&format!("{writes} ssd.state=filled workload.warmup=1ms workload.duration=8ms"));
    assert!(
        !early.supports("iops") && note(&early, "short-window").is_some_and(|text| text.contains("buffers"))
    );
}

#[test]
fn light_writes_do_not_wait_behind_a_buffer_that_only_heavy_ones_would_fill() {
    let light = "arch.preset=host-only ssd.count=1 workload.pattern=randrw workload.rate=20k";
    let (first, later) = (default(&format!("{light} workload.requests=200")), default(light));
    assert!(mean_us(&first) < 1.2 * mean_us(&later), "{} and {}", mean_us(&first), mean_us(&later));
}

/// Each cache is small enough here for a cold one to be filled by simulating, and large enough to be calculated.
#[test]
fn a_cache_that_is_calculated_gives_what_a_long_run_from_cold_does() {
    let skewed = "workload.distribution=hot-cold workload.span=128MiB";
    let cases = [
        ("arch.preset=cpu-mediated arch.route=host arch.cache=32MiB", 150),
        ("arch.preset=scalacache arch.in_drive.cache=32MiB workload.pattern=randrw", 200),
        (
            "arch.preset=cxl-pool arch.flash.module_cache=8MiB arch.flash.gpu_cache=0B workload.pattern=randrw",
            100,
        ),
        ("arch.preset=local-cache arch.cache=32MiB", 200),
        (
            "arch.cache=128MiB workload.span=512MiB workload.pattern=randrw stream.b.rate=1 stream.b.span=4KiB",
            160,
        ),
        ("arch.preset=gofs arch.metadata.cache=4MiB workload.span=16GiB", 100),
    ];
    for (cache, ms) in cases {
        let settings = format!("ssd.preset=ideal workload.outstanding=64 {skewed} {cache}");
        // It ends before the run's own lines have taken the place of the old ones.
        let short = default(&format!("{settings} workload.warmup=200us workload.duration=2ms"));
        let cold =
            format!("arch.cache_start=cold workload.warmup={}ms workload.duration={}ms", ms / 2, ms / 2);
        let long = default(&format!("{settings} {cold}"));
        let commands = |report: &Report| {
            (counter(report, "ssd.read_bytes") + counter(report, "ssd.written_bytes"))
                / report.total.all.bytes as f64
        };
        assert!(
            (commands(&short) / commands(&long) - 1.0).abs() < 0.1,
            "{cache}: {}, {}",
            commands(&short),
            commands(&long)
        );
        let hits = [&short, &long].map(|report| report.cache.hit_ratio.unwrap_or(0.0));
        assert!((hits[0] - hits[1]).abs() < 0.05, "{cache}: {hits:?}");
    }
}

#[test]
fn a_walk_over_a_little_more_than_the_cache_has_the_hits_of_long_use() {
    let hits = |keys: &str| {
        let walk = "ssd.count=1 arch.cache=256MiB workload.span=300MiB workload.block_size=128KiB workload.outstanding=64";
        default(&format!("{walk} {keys}")).cache.hit_ratio.unwrap()
    };
    for keys in [
        "workload.pattern=read",
        "workload.pattern=read arch.cache_start=warm",
        "workload.pattern=read gpu.count=2",
        "workload.distribution=strided",
    ] {
        assert_eq!(hits(keys), 0.0, "{keys}");
    }
    let shuffled = "workload.distribution=shuffled";
    assert_near(
        hits(shuffled),
        hits(&format!("{shuffled} workload.warmup=200ms workload.duration=200ms")),
        0.05,
    );
}

#[test]
fn old_dirty_pages_absorb_the_rewrites_that_simulated_ones_do() {
    let settings = "arch.preset=cpu-mediated arch.route=host ssd.preset=ideal ssd.count=1 ssd.rate=200k \
                    arch.cache=128MiB arch.queue_depth=64 workload.span=64MiB workload.pattern=randwrite workload.outstanding=32";
    assert_matches(settings, "arch.cache_start=cold workload.warmup=100ms workload.duration=200ms", 0.04);
}

#[test]
fn data_or_metadata_that_fits_its_cache_is_all_there() {
    let pages = "arch.preset=cpu-mediated arch.route=host workload.span=32MiB workload.outstanding=256";
    assert_matches(pages, "arch.cache_start=cold workload.warmup=20ms workload.duration=10ms", 0.02);
    let files = "arch.preset=gofs workload.span=16GiB workload.outstanding=256";
    assert_matches(files, "arch.cache_start=cold workload.warmup=60ms workload.duration=60ms", 0.03);
    assert_eq!(default("arch.preset=cpu-mediated workload.span=60GiB").cache.hit_ratio, Some(1.0));
}

#[test]
fn a_slow_open_loop_is_measured_until_its_rate_and_its_tail_are_known() {
    let report = default("workload.rate=100");
    assert_is_sound(&report);
    assert_near(iops(&report), 100.0, 0.02);
    assert!(report.total.all.requests >= 1_000 && report.total.all.latency_us.p999.is_some());
    let short = default("workload.rate=100 workload.duration=50ms");
    assert!(!short.supports("latency_us.p999") && note(&short, "short-window").is_some());
}

#[test]
fn a_stream_too_light_to_count_has_the_rate_that_it_is_offered_and_no_tail() {
    let report = default("workload.outstanding=512 stream.b.rate=20");
    let light = &report.streams["b"].all;
    assert_near(light.iops, 20.0, 0.02);
    assert!(!report.supports("streams.b.iops"));
    assert!(light.requests < 100 && light.latency_us.p99.is_none());
    assert!(
        note(&report, "nothing-measured").or(note(&report, "not-stable")).is_some()
            && report.supports("iops")
    );
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn an_open_loop_is_overloaded_just_above_what_a_closed_one_reaches_and_not_below() {
    let machine = "arch.preset=cpu-pinned arch.copy=each";
    let closed = default(machine);
    let at = |share: f64, window: &str| {
        default(&format!("{machine} workload.rate={:.0} {window}", share * iops(&closed)))
    };
    for (share, window) in [(1.02, ""), (1.06, "workload.duration=20ms"), (1.06, "workload.requests=20000")] {
        let over = at(share, window);
        assert!(over.is_overloaded(), "{share} {window}");
        assert_eq!(over.bottleneck.resource, closed.bottleneck.resource);
        assert_near(iops(&over), iops(&closed), 0.02);
    }
    assert!(!at(1.02, "").supports("latency_us.p99"));
    for window in ["", "workload.duration=20ms", "workload.requests=20000"] {
        assert_eq!(at(0.85, window).bottleneck.resource, "workload.rate");
    }
}

#[test]
fn a_backlog_that_grows_inside_the_drive_is_overload_too() {
    let report = default(
        "arch.preset=host-only ssd.count=1 workload.block_size=1MiB workload.rate=25k workload.duration=100ms",
    );
    assert!(report.is_overloaded());
    assert_eq!(report.bottleneck.resource, "ssd0.link");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_stream_of_rare_bursts_is_waited_for_since_the_others_feel_it() {
    let bursts = "ssd.preset=ideal ssd.count=1 workload.outstanding=32 stream.b.rate=10k stream.b.burst=100 stream.b.block_size=128KiB";
    let (report, long) = (default(bursts), default(&format!("{bursts} workload.duration=1s")));
    assert!(report.streams["b"].all.requests >= 5_000);
    assert_near(report.streams["main"].all.iops, long.streams["main"].all.iops, 0.04);
}

#[test]
fn rare_requests_too_large_for_the_link_are_not_credited_with_the_rate_that_they_offer() {
    let machine = "ssd.count=1 arch.preset=host-only workload.block_size=128KiB workload.outstanding=16";
    let report = default(&format!(
        "{machine} stream.b.rate=300 stream.b.block_size=64MiB stream.b.outstanding=2 workload.precision=0.05"
    ));
    assert!(
        report.is_overloaded()
            && gb_s(&report) <= 1.02 * gb_s(&default(&format!("{machine} workload.outstanding=128"))),
        "{}",
        gb_s(&report)
    );
}

#[test]
fn a_stream_that_hits_keeps_its_share_of_a_cache_from_one_that_does_not() {
    let rivals = "arch.preset=cpu-mediated arch.route=host arch.cache=128MiB workload.span=64MiB workload.outstanding=16 \
                  stream.b.outstanding=16 stream.b.offset=1GiB stream.b.span=1000GiB";
    let early = default(&format!("{rivals} workload.warmup=200us workload.duration=1ms"));
    let long =
        default(&format!("{rivals} arch.cache_start=cold workload.warmup=250ms workload.duration=10ms"));
    assert_near(iops(&early), iops(&long), 0.05);
}

#[test]
fn a_window_too_short_for_a_trend_does_not_say_that_an_overloaded_machine_keeps_up() {
    let one = "arch.preset=host-only ssd.count=1";
    let large = "workload.block_size=16MiB workload.rate=2k workload.duration=20ms";
    let writes = "ssd.preset=sn640 workload.pattern=randwrite workload.rate=60k";
    assert!(default(&format!("{one} {large}")).is_overloaded());
    for window in ["workload.duration=50ms", "workload.warmup=5ms workload.duration=50ms"] {
        let report = default(&format!("{one} {writes} {window}"));
        assert!(!report.bottleneck.reason.contains("keeps up"), "{:?}", report.bottleneck);
    }
    assert!(default(&format!("{one} {writes}")).is_overloaded());
}

#[test]
fn a_large_cache_of_mapped_flash_starts_full() {
    let report = default("arch.preset=cxl-pool arch.flash.gpu_cache=8GiB workload.span=4GiB");
    assert!(report.cache.hit_ratio == Some(1.0) && report.events < 1_000_000, "{}", report.events);
    assert!(refusal("arch.preset=cxl-pool arch.flash.gpu_cache=120GiB").contains("arch.flash.gpu_cache"));
}

#[test]
fn a_run_that_would_outgrow_its_memory_gives_up_and_says_so() {
    let near_capacity =
        "arch.preset=host-only ssd.count=1 ssd.preset=sn640 workload.pattern=randwrite workload.rate=45k";
    let report = default(&format!("{near_capacity} max_memory=32MiB"));
    // The map takes over 32 B for each unit that is programmed.
    assert!(counter(&report, "ssd.programmed_bytes") / 4096.0 < 1e6 && note(&report, "not-stable").is_some());
}

#[test]
fn a_short_job_of_sequential_writes_meets_no_more_garbage_collection_than_a_long_one() {
    for pattern in ["write", "randwrite"] {
        let job = format!(
            "arch.preset=host-only workload.pattern={pattern} workload.span=1GiB workload.block_size=128KiB"
        );
        let report = default(&format!("{job} workload.outstanding=16 workload.requests=200"));
        assert_between(report.write_amplification.unwrap(), 1.0, 1.05);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn an_application_beside_a_writing_stream_has_the_write_amplification_of_a_stream_at_its_pace() {
    let beside = "arch.preset=gds stream.bg.pattern=write stream.bg.block_size=1MiB stream.bg.outstanding=8";
    let job = default(&format!(
        "{beside} workload.phases=p workload.rounds=50 workload.phase.p.compute=2ms workload.phase.p.write.count=4 \
         workload.phase.p.write.size=1MiB"
    ));
    let rate = job.streams["main"].all.iops;
    let paced = default(&format!(
        "{beside} workload.pattern=write workload.block_size=1MiB workload.span=200MiB workload.rate={rate:.0} workload.requests=200"
    ));
    assert_near(job.write_amplification.unwrap(), paced.write_amplification.unwrap(), 0.05);
    assert_near(job.streams["bg"].all.bandwidth_gb_s, paced.streams["bg"].all.bandwidth_gb_s, 0.1);
}

#[test]
fn a_small_range_within_anothers_starts_with_the_handle_that_overwrites_it_most() {
    let report = default(
        "arch.preset=gds ssd.ftl.separation=fdp workload.phases=p workload.rounds=30 workload.phase.p.write.count=32 \
         workload.phase.p.write.size=1MiB stream.bg.pattern=write stream.bg.block_size=1MiB stream.bg.outstanding=8",
    );
    assert_near(report.write_amplification.unwrap(), 1.0, 0.05);
}
