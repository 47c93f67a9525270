//! GPUDirect Storage's routes and calls.

use crate::*;

const LONE: &str = "arch.preset=gds ssd.preset=ideal workload.outstanding=1 workload.requests=100";

fn routes(report: &Report) -> [f64; 3] {
    ["direct", "staged", "compatible"]
        .map(|route| counter(report, &format!("arch.cufile_{route}")) / report.total.all.requests as f64)
}

#[test]
fn aligned_requests_on_registered_buffers_go_direct_with_no_note() {
    let report = run(LONE);
    assert!(
        routes(&report) == [1.0, 0.0, 0.0]
            && !report.notes.iter().any(|note| note.code.starts_with("fallback"))
    );
}

#[test]
fn the_misaligned_example_is_staged_and_says_why() {
    let report = run_preset("example/gds-misaligned", "workload.requests=500");
    assert_eq!(routes(&report), [0.0, 1.0, 0.0]);
    assert!(note(&report, "fallback-staged").unwrap().contains("not aligned to 4 KiB"));
    assert!(
        mean_us(&report)
            > mean_us(&run_preset("example/gds-misaligned", "workload.requests=500 workload.offset=4KiB"))
                + 5.0
    );
}

#[test]
fn without_peer_traffic_gds_goes_through_the_host_and_bam_is_refused() {
    let report = run_preset("example/gds-no-peer", "workload.requests=500");
    assert!(routes(&report) == [0.0, 0.0, 1.0] && report.cost.host_dram_bytes > 2 * report.total.all.bytes);
    assert!(note(&report, "fallback-compatibility").unwrap().contains("refuses peer traffic"));
    assert!(refusal("topology.peer_to_peer=none").contains("refuses peer traffic"));
    assert!(
        refusal("topology.peer_to_peer=same-switch topology.acs_redirect=true")
            .contains("reaches the root complex")
    );
}

#[test]
fn each_condition_takes_its_fallback_and_names_itself() {
    for (settings, code, cause) in [
        ("arch.buffers=unregistered", "fallback-staged", "not registered"),
        ("arch.buffers=managed", "fallback-staged", "managed memory"),
        ("arch.buffers=misaligned", "fallback-staged", "buffers are not aligned"),
        ("gpu.bar1=1MiB workload.block_size=2MiB", "fallback-staged", "BAR1"),
        ("workload.pattern=randwrite workload.block_size=512B", "fallback-staged", "not aligned"),
        (
            "topology.layout=cross-socket topology.peer_to_peer=same-socket",
            "fallback-compatibility",
            "different sockets",
        ),
    ] {
        let report = run(&format!("{LONE} {settings}"));
        assert!(
            routes(&report)[0] == 0.0 && note(&report, code).is_some_and(|text| text.contains(cause)),
            "{settings}: {:?}",
            report.notes
        );
    }
    assert!(refusal("gpu.bar1=1MiB").contains("BAR1"));
}

#[test]
fn a_small_bounce_pool_limits_staged_requests() {
    let report =
        run("arch.preset=gds arch.buffers=unregistered arch.bounce_buffers=4 workload.requests=2000");
    assert_eq!(report.bottleneck.resource, "gpu0.bounce_buffers");
}

#[test]
fn data_from_a_far_drive_is_staged_in_its_neighbour_and_crosses_nvlink() {
    let settings = "arch.preset=gds workload.block_size=1MiB workload.outstanding=32 workload.requests=200";
    let on = |more| run_preset("machine/h100-x8", &format!("{settings} {more}"));
    let (switched, meshed, plain) =
        (on(""), on("topology.nvswitch=false gpu.nvlink=10GB/s"), on("arch.dynamic_routing=false"));
    assert!(
        note(&switched, "fallback-staged").unwrap().contains("NVLink")
            && utilisation(&switched, "gpu0.nvlink") > 0.0
    );
    assert!(
        utilisation(&switched, "topology.left[0].link") < 0.1 * utilisation(&plain, "topology.left[0].link")
    );
    assert!(routes(&plain)[0] == 1.0 && gb_s(&meshed) < gb_s(&on("gpu.nvlink=10GB/s")));
}

#[test]
fn the_three_calls_have_their_measured_costs() {
    let latency = |call| mean_us(&run(&format!("{LONE} arch.cufile_call={call}")));
    assert_near(latency("sync") - mean_us(&run(&format!("{LONE} arch.stack=spdk"))), 6.5 + 5.5, 0.2);
    assert_near(latency("batch"), 70.0, 0.001);
    assert_near(latency("stream") - latency("sync"), 53.0, 0.001);
}

#[test]
fn small_reads_stop_at_the_serial_section_however_many_threads_there_are() {
    let report = run("arch.preset=gds arch.threads=48 host.boost=1 host.cufile_serial=1700");
    assert_near(iops(&report), 2.4e9 / 1700.0, 0.02);
    assert_eq!(report.bottleneck.resource, "host.cufile_serial");
}

#[test]
fn replicas_under_several_switches_are_not_staged_in_another_gpu() {
    for more in ["", "arch.buffers=unregistered", "workload.pattern=randrw"] {
        let settings =
            format!("arch.preset=gds arch.replicated=true ssd.preset=ideal workload.requests=400 {more}");
        let [routed, unrouted] = [true, false].map(|routes| {
            run_preset("machine/h100-x8", &format!("{settings} arch.dynamic_routing={routes}"))
        });
        assert_eq!((routed.total.all.requests, iops(&routed)), (400, iops(&unrouted)), "{more}");
    }
}

#[test]
fn a_file_without_o_direct_still_goes_direct() {
    assert_eq!(routes(&run(&format!("{LONE} arch.cache=1GiB"))), [1.0, 0.0, 0.0]);
}

#[test]
fn an_unaligned_write_reads_the_blocks_at_its_ends_first() {
    let [whole, part] = ["4KiB", "5000B"]
        .map(|size| run(&format!("{LONE} workload.pattern=randwrite workload.block_size={size}")));
    assert_eq!(counter(&whole, "ssd.commands"), 100.0);
    assert_between(counter(&part, "ssd.commands"), 295.0, 305.0);
    assert!(mean_us(&part) > mean_us(&whole) + 10.0);
}

#[test]
fn one_large_call_keeps_the_four_threads_of_the_pool_at_work() {
    let costly = "workload.outstanding=1 arch.preset=gds ssd.preset=ideal ssd.link=gen5x4 host.boost=1 host.cufile_page=2300";
    let [one, many] = ["8MiB", "256MiB"]
        .map(|size| run(&format!("{costly} workload.block_size={size} workload.requests=2")));
    // A page takes a thread 1 us, and each command a little more.
    assert_between(gb_s(&one), 3.5, 4.096);
    assert_near(gb_s(&many), 4.0 * gb_s(&one), 0.03);
    assert_eq!(many.bottleneck.resource, "host.cufile_threads");
}

#[test]
fn small_reads_that_are_staged_in_another_gpu_wait_for_the_call_that_copies_between_them() {
    let far = "gpu.count=2 workload.gpu_shares=0,1 arch.threads=64 workload.outstanding=64 workload.requests=2000 \
        host.boost=1 host.clock=2GHz host.copy_locked=0.5 host.peer_copy_call=80000";
    let report = run_preset("testbed/dgx2", far);
    assert_near(iops(&report), 50e3, 0.03);
    assert_eq!(report.bottleneck.resource, "host.driver_lock");
}
