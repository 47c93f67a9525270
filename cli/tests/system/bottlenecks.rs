//! The limit that a report names is one whose relief helps.

use crate::*;

/// The report names `limit`, and is much faster with `relief`.
#[track_caller]
fn assert_relief_helps(settings: &str, limit: &str, relief: &str) {
    let [before, after] =
        ["", relief].map(|more| run_preset("example/default", &format!("{settings} {more}")));
    assert_eq!(before.bottleneck.resource, limit);
    assert!(iops(&after) > 1.15 * iops(&before), "{} to {}", iops(&before), iops(&after));
}

const SMALL_GRAPH: &str = "workload.preset=graph-bfs workload.graph.scale=14 workload.graph.tile=512KiB";

#[test]
fn tiles_that_come_a_few_at_a_time_are_blamed_on_the_memory_that_holds_them() {
    let settings = format!("{SMALL_GRAPH} arch.preset=gds workload.memory=1MiB");
    assert_relief_helps(&settings, "workload.memory", "workload.memory=2MiB");
}

#[test]
fn an_applications_depth_is_blamed_only_if_its_requests_wait_for_it() {
    let reads = |count| {
        format!(
            "arch.preset=cpu-pinned workload.phases=a workload.rounds=20 workload.outstanding=4 \
             workload.phase.a.read.count={count} workload.phase.a.read.size=4KiB workload.phase.a.read.distribution=uniform"
        )
    };
    assert_relief_helps(&reads(64), "workload.outstanding", "workload.outstanding=8");
    assert_relief_helps(&reads(1), "ssd.nand.read_times", "ssd.nand.read_times=23us,29us,23us");
}

#[test]
fn buffered_writes_that_wait_for_the_kernels_write_back_are_blamed_on_it() {
    let settings = "arch.preset=cpu-mediated arch.route=host workload.pattern=randwrite ssd.preset=ideal workload.outstanding=256";
    assert_relief_helps(settings, "host.write_back", "host.clock=4.8GHz");
}

#[test]
fn copy_engines_that_are_fuller_than_the_dies_are_the_limit() {
    let writes = "arch.preset=cpu-pinned arch.copy=each gpu.copy_setup=0.8us workload.pattern=randwrite";
    let [before, more_dies, more_engines] = ["", "ssd.dies_per_channel=16", "gpu.copy_engines=6"]
        .map(|more| run_preset("example/default", &format!("{writes} {more}")));
    assert_eq!(before.bottleneck.resource, "gpu0.copy_engines");
    assert!(iops(&more_dies) < 1.01 * iops(&before) && iops(&more_engines) > 1.04 * iops(&before));
}

#[test]
fn writes_that_fill_a_drives_slots_while_they_wait_for_its_buffer_are_blamed_on_its_dies() {
    let writes = "arch.preset=host-only ssd.count=1 ssd.preset=sn640 workload.pattern=randwrite workload.outstanding=4096";
    assert_relief_helps(writes, "ssd0.dies", "ssd.channels=16");
}
