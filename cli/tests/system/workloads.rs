//! Loops, streams, windows and traces.

use crate::*;

fn replay(trace: &str, settings: &str) -> Result<Report, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("requests.trace");
    std::fs::write(&path, trace).unwrap();
    with(Config::load("example/default"), settings)?.set(&format!("workload.trace={}", path.display()))?.run()
}

#[test]
fn an_open_loop_delivers_its_rate_and_names_it_as_the_limit() {
    for architecture in ARCHITECTURES {
        let report = run(&format!(
            "arch.preset={architecture} workload.rate=200k workload.arrivals=even workload.duration=10ms"
        ));
        assert_near(iops(&report), 200e3, 0.01);
        assert_eq!(
            (report.bottleneck.resource.as_str(), note(&report, "overloaded")),
            ("workload.rate", None)
        );
    }
}

#[test]
fn poisson_arrivals_at_one_server_wait_as_queueing_theory_says() {
    let settings = format!("{BARE} ssd.latency=98us workload.outstanding=1");
    let service = mean_us(&run(&format!("{settings} workload.requests=100")));
    let report = run(&format!("{settings} workload.rate={} workload.requests=100000", 0.5e6 / service));
    // M/D/1 at half load waits half a service time.
    assert_near(report.stages_us["backlog"], service / 2.0, 0.05);
}

#[test]
fn a_load_that_cannot_be_sustained_is_noted_and_its_latency_counts_from_arrival() {
    let report = run(&format!(
        "{BARE} ssd.rate=100k workload.rate=200k workload.outstanding=16 workload.requests=2000"
    ));
    assert_near(report.total.all.latency_us.max.unwrap(), 10_000.0, 0.05);
    assert!(note(&report, "overloaded").is_some());
    assert_eq!(report.bottleneck.resource, "ssd0.rate");
}

#[test]
fn streams_run_side_by_side_and_are_reported_apart() {
    let writer = "stream.writer.pattern=write stream.writer.block_size=128KiB stream.writer.rate=10k stream.writer.arrivals=even";
    let report = run(&format!("{writer} workload.outstanding=64 workload.duration=10ms"));
    let (main, writer) = (&report.streams["main"], &report.streams["writer"]);
    assert_eq!((main.write.requests, main.write.latency_us.mean, writer.read.requests), (0, None, 0));
    assert_near(writer.all.iops, 10e3, 0.02);
    assert_eq!(report.total.all.bytes, main.all.bytes + writer.all.bytes);
}

#[test]
fn the_mix_and_the_skew_are_as_asked() {
    let mixed = run("ssd.preset=ideal workload.pattern=randrw workload.read_fraction=0.7");
    assert_near(mixed.total.read.requests as f64, 14_000.0, 0.02);
    let cached =
        "arch.preset=host-only ssd.preset=ideal arch.cache=8MiB workload.span=1GiB workload.outstanding=16";
    let hits = |more| run(&format!("{cached} {more}")).cache.hit_ratio.unwrap();
    assert_between(hits("workload.distribution=hot-cold workload.hot_span=0.001"), 0.75, 0.81);
    assert!(hits("workload.distribution=zipf") > 0.4 && hits("") < 0.02);
}

#[test]
fn a_trace_is_replayed_whole_at_its_own_times_under_every_architecture() {
    let trace = "5000000 0 1 3 0\n5000100 7 250 300 1\n9000000 0 4096 8 1\n";
    for architecture in ARCHITECTURES {
        let total = replay(trace, &format!("arch.preset={architecture} gpu.count=2")).unwrap().total;
        assert_eq!((total.write.bytes, total.read.bytes, total.all.requests), (3 * 512, 308 * 512, 3));
        assert_between(total.all.elapsed_us, 4_000.0, 4_300.0);
    }
}

#[test]
fn a_trace_is_replayed_faster_again_or_at_a_depth() {
    let trace: String =
        (0..100).map(|index| format!("{} 0 {} 8 1\n", index * 1_000_000, index * 8)).collect();
    let all = |settings| replay(&trace, &format!("{BARE} ssd.latency=10us {settings}")).unwrap().total.all;
    assert_near(all("workload.replay.speed=4").elapsed_us, 99_000.0 / 4.0, 0.001);
    let thrice = all("workload.replay.passes=3");
    assert_eq!((thrice.requests, (thrice.elapsed_us / 1e3).round()), (300, 299.0));
    let at_depth = all("workload.replay.pace=depth workload.outstanding=2");
    assert_near(at_depth.elapsed_us, 50.0 * at_depth.latency_us.mean.unwrap(), 0.02);
}

#[test]
fn a_trace_without_times_is_replayed_at_a_depth() {
    let report = replay(
        &format!("op,offset,bytes\n{}", "R,0,4096\n".repeat(50)),
        &format!("{BARE} workload.outstanding=1"),
    )
    .unwrap();
    assert_near(report.total.all.elapsed_us, 50.0 * mean_us(&report), 0.001);
    assert!(
        note(&report, "trace-assumed").unwrap().contains("no times") && note(&report, "overloaded").is_none()
    );
}

#[test]
fn a_blank_line_ends_no_trace_and_w_is_a_write() {
    let line =
        |index| format!("{} 0 {} 8 W\n{}", index * 1_000, index * 8, if index == 100 { "\n" } else { "" });
    assert_eq!(replay(&(1..=1_000).map(line).collect::<String>(), BARE).unwrap().total.write.requests, 1_000);
}

#[test]
fn addresses_wrap_only_when_asked_and_devices_get_parts_of_their_own() {
    let report =
        replay("0 0 0 8 1\n1 0 999999999999999 8 1\n", "workload.replay.wrap=true gpu.count=2").unwrap();
    assert!(report.total.all.requests == 2 && note(&report, "trace-wrapped").unwrap().ends_with(": 1."));
    let cached = "arch.preset=host-only arch.cache=1MiB";
    let hits =
        |more| replay("0 0 80 8 1\n9000000 1 80 8 1\n", &format!("{cached} {more}")).unwrap().cache.hit_ratio;
    assert_eq!((hits(""), hits("workload.replay.devices=0,1")), (Some(0.5), Some(0.0)));
}

#[test]
fn a_request_past_the_drives_is_refused_with_its_line() {
    let error = replay("0 0 0 8 1\n1 0 999999999999999 8 1\n", "").unwrap_err().to_string();
    assert!(error.contains("requests.trace:2") && error.contains("ssd.capacity"), "{error}");
    assert!(refusal("workload.span=1PiB").contains("past the end"));
}

#[test]
fn throughput_over_time_adds_up_to_the_run() {
    let report = run("arch.preset=gds");
    let requests: f64 =
        report.timeline.iops.iter().map(|iops| iops * report.timeline.interval_us / 1e6).sum();
    assert_between(requests, 19_000.0, 20_000.1);
}

#[test]
fn a_steady_drive_is_aged_by_the_workloads_own_writes() {
    let steady = "arch.preset=host-only ssd.count=2 ssd.state=steady ssd.capacity=200GiB workload.outstanding=256 workload.requests=100000";
    let amplification = |more| run(&format!("{steady} {more}")).write_amplification.unwrap();
    assert!(amplification("workload.pattern=randwrite") > 3.0);
    assert!(amplification("workload.pattern=write") < 1.1);
}

#[test]
fn mixed_sizes_come_in_their_weights() {
    let sizes = r#"workload.block_sizes=["4KiB","64KiB"] workload.block_size_weights=[3,1]"#;
    let all = run(&format!("{BARE} {sizes} workload.span=1MiB workload.requests=4000")).total.all;
    assert_near(all.bytes as f64 / all.requests as f64, 19.0 * 1024.0, 0.05);
    assert!(refusal(&format!("{sizes} workload.span=32KiB")).contains("`workload.block_sizes` is larger"));
}

#[test]
fn a_burst_keeps_the_rate_and_its_requests_wait_for_each_other() {
    let settings =
        format!("{BARE} ssd.latency=98us workload.outstanding=1 workload.arrivals=even workload.rate=1k");
    let [even, bursts] =
        [1, 8].map(|burst| run(&format!("{settings} workload.burst={burst} workload.requests=800")));
    assert_near(iops(&bursts), iops(&even), 0.01);
    assert_near(mean_us(&bursts), 4.5 * mean_us(&even), 0.01);
}

#[test]
fn a_stride_of_one_stripe_row_keeps_to_one_drive() {
    let settings = "workload.distribution=strided workload.stride=2MiB workload.requests=2000";
    let report = run(settings);
    assert!(utilisation(&report, "ssd0.cores") > 0.0 && utilisation(&report, "ssd1.cores") == 0.0);
}

#[test]
fn a_large_random_read_does_not_set_off_the_drives_read_ahead() {
    let settings = "arch.preset=host-only ssd.count=2 workload.block_size=1MiB workload.outstanding=32 workload.requests=200";
    assert_eq!(gb_s(&run(settings)), gb_s(&run(&format!("{settings} ssd.read_ahead=0B"))));
}

#[test]
fn whole_drives_are_trimmed_in_a_few_commands_and_then_written_without_collection() {
    // Nearly 15 TB, which unit by unit would take 3.7 billion commands and as many entries in the drives' maps.
    let (trims, size) = (3500_u64, 4_u64 << 30);
    let lines = (0..trims).map(|index| format!("0,trim,{},{size}\n", index * size));
    let writes = (0..2000_u64).map(|index| format!("1000,write,{},4096\n", index * (7 << 30)));
    let trace: String =
        ["time_s,op,offset,size\n".to_owned()].into_iter().chain(lines).chain(writes).collect();
    for state in ["filled", "steady"] {
        let drives = format!("arch.preset=host-only ssd.capacity=3500GiB ssd.state={state}");
        let report = replay(&trace, &drives).unwrap();
        let counts =
            ["commands", "units_trimmed", "units_moved"].map(|name| counter(&report, &format!("ssd.{name}")));
        assert_eq!(counts, [4 * trims + 2000, trims * size / 4096, 0].map(|count| count as f64), "{state}");
    }
}

#[test]
fn drives_that_wear_alike_have_the_erases_of_one_as_those_of_the_most_worn() {
    let [one, four] = [1, 4].map(|drives| {
        let small = "ssd.capacity=256MiB ssd.nand.wordlines=2 ssd.channels=2 ssd.dies_per_channel=2 ssd.buffer=4MiB";
        let report = run(&format!(
            "arch.preset=host-only {small} ssd.state=filled ssd.count={drives} arch.replicated=true workload.pattern=write \
             workload.block_size=1MiB workload.outstanding=1 workload.requests=600"
        ));
        (counter(&report, "ssd.erases"), counter(&report, "ssd.erases_of_most_worn"))
    });
    assert_near(four.0, 4.0 * one.0, 0.02);
    assert!(one.1 > 0.0 && four.1 == one.1, "{one:?} {four:?}");
}

#[test]
fn a_job_with_nothing_to_run_and_shuffled_runs_are_refused() {
    let never =
        refusal("workload.phases=p workload.rounds=3 workload.phase.p.compute=1ms workload.phase.p.every=4");
    assert!(never.contains("no phase runs before round 4"), "{never}");
    let runs = refusal("workload.run_length=8 workload.distribution=shuffled");
    assert!(runs.contains("would repeat blocks"), "{runs}");
}
