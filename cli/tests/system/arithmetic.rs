//! Whole paths against figures worked out by hand.

use crate::*;

/// Bytes a nanosecond for TLPs: 128b/130b coding, less skip symbols and four DLLPs an interval.
fn link_rate(gigatransfers: f64, lanes: f64, interval: f64) -> f64 {
    gigatransfers / 8.0 * lanes * 128.0 / 130.0 * (1.0 - 4.0 / 1538.0 - 32.0 / (interval * lanes))
}

#[test]
fn a_polled_ideal_drive_is_limited_by_its_gen4_x4_link() {
    let report = run(&format!("{BARE} arch.threads=4 workload.outstanding=256 workload.duration=10ms"));
    assert_between(iops(&report), 1.55e6, 1.75e6);
    // Sixteen data TLPs and a completion, and at most one request for an entry.
    let rate = link_rate(16.0, 4.0, 214.0) * 1e9;
    assert_between(iops(&report), 0.998 * rate / 4544.0, 1.002 * rate / 4520.0);
    assert_eq!(report.bottleneck.resource, "ssd0.link");
}

#[test]
fn an_unloaded_read_takes_the_sum_of_its_stages() {
    let report = run(&format!("{BARE} workload.outstanding=1 workload.requests=1"));
    let wire = |bytes: f64| bytes / link_rate(16.0, 4.0, 214.0);
    let (crossing, cycle, dram_byte) = (50.0 + 150.0, 1.0 / 2.4, 1.0 / 250.0);
    let doorbell = wire(28.0) + crossing;
    let entry = wire(24.0) + crossing + 90.0 + 64.0 * dram_byte + wire(84.0) + crossing;
    let expected = [
        ("submit", 700.0 * cycle),
        ("fetch", doorbell + entry),
        ("media", 10_000.0),
        ("transfer", wire(4480.0 + 40.0) + crossing + 4112.0 * dram_byte),
    ];
    for (stage, nanoseconds) in expected {
        assert_near(report.stages_us[stage] * 1e3, nanoseconds, 1e-4);
    }
    // The thread polls every 50 ns from its doorbell on, then rings the other doorbell and hands the result over.
    let before: f64 = expected.iter().map(|stage| stage.1).sum();
    let polling_since = (700.0 + 216.0) * cycle;
    let seen = polling_since + ((before - polling_since) / 50.0).ceil() * 50.0;
    assert_near(mean_us(&report) * 1e3, seen + (216.0 + 500.0) * cycle, 1e-5);
    assert_eq!(report.stages_us.len(), 5);
}

#[test]
fn a_read_of_many_pages_adds_a_list_fetch_and_one_past_the_largest_transfer_is_split() {
    let one =
        |size| run(&format!("{BARE} workload.outstanding=1 workload.requests=1 workload.block_size={size}"));
    let list_ns = (24.0 + 20.0 + 16.0) / link_rate(16.0, 4.0, 214.0) + 400.0 + 90.0;
    assert_near((one("12KiB").stages_us["fetch"] - one("8KiB").stages_us["fetch"]) * 1e3, list_ns, 0.001);
    assert_eq!(counter(&one("1MiB"), "ssd.commands"), 8.0);
}

#[test]
fn a_saturated_gpu_link_carries_what_its_wire_allows_and_no_more() {
    let flits = 118.0 * 4096.0 / (4096.0 + 16.0 * 16.0 + 32.0);
    let framed = |rate: f64| rate * 4096.0 / 4520.0;
    let links = [
        ("gen3x16", framed(link_rate(8.0, 16.0, 168.0))),
        ("gen5x16", framed(link_rate(32.0, 16.0, 168.0))),
        ("gen6x16", flits),
    ];
    for (link, most) in links {
        let report = run(&format!(
            "arch.ordering=none ssd.preset=ideal ssd.count=24 gpu.link={link} workload.requests=60000"
        ));
        assert_between(gb_s(&report), 0.96 * most, most);
        assert_eq!(report.bottleneck.resource, "gpu0.link");
    }
}

#[test]
fn smaller_payloads_and_fewer_tags_cost_what_they_should() {
    let saturated = format!("{BARE} arch.threads=4 workload.outstanding=256");
    let ratio = iops(&run(&format!("{saturated} topology.max_payload=128B"))) / iops(&run(&saturated));
    assert_near(ratio, 4544.0 / 4928.0, 0.005);
    let starved = run(&format!("{saturated} workload.pattern=randwrite ssd.nvme.read_tags=2"));
    // Two requests of 512 B for each round trip of a little over 490 ns.
    assert_between(gb_s(&starved), 1024.0 / 700.0, 1024.0 / 490.0);
    assert_eq!(starved.bottleneck.resource, "ssd0.read_tags");
}

#[test]
fn each_route_moves_its_data_through_dram_as_often_as_it_says() {
    for (architecture, crossings) in [
        ("cpu-mediated", 4.0),
        ("cpu-mediated host.private_cache=0B", 8.0),
        ("cpu-pinned", 2.0),
        ("host-only", 1.0),
        ("gds", 0.0),
        ("bam", 0.0),
    ] {
        let report = run(&format!(
            "arch.preset={architecture} workload.block_size=64KiB workload.outstanding=64 workload.requests=500"
        ));
        assert_between(
            report.cost.host_dram_bytes as f64 / report.total.all.bytes as f64,
            crossings,
            crossings + 0.01,
        );
    }
}

#[test]
fn the_benchmark_drive_gives_mqsims_figures() {
    assert_near(
        mean_us(&run_preset("bench/mqsim", "workload.outstanding=1 workload.requests=1000")),
        88.0,
        0.1,
    );
    let report = run_preset("bench/mqsim", "workload.requests=50000");
    assert_near(iops(&report), 226_533.0, 0.1);
    assert!(report.events <= 12 * 50_000, "{} events", report.events);
}
