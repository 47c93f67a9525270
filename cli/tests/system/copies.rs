//! Copies between host memory and the GPU.

use crate::*;

/// Pieces of 4 KiB from pinned memory, with costs that no fit moves.
const SMALL: &str = "arch.preset=copy-pinned workload.outstanding=2048 host.boost=1 host.clock=2GHz host.copy_call=2000 \
    host.copy_piece=1000 host.copy_sync=1000 host.copy_locked=0.5 gpu.copy_setup=3us gpu.tlb_miss=0s";

fn copies(more: &str) -> Report {
    run(&format!("{SMALL} {more}"))
}

#[test]
fn single_copies_wait_for_one_engine_however_many_threads_make_them() {
    let [one, many, two_engines] = ["", "arch.threads=16", "arch.threads=16 gpu.copy_engines=6"].map(copies);
    assert_between(iops(&one), 1.0 / 4.2e-6, 1.0 / 3e-6);
    assert_near(iops(&many), iops(&one), 0.01);
    assert_near(iops(&two_engines), 2.0 * iops(&one), 0.02);
    assert_eq!(many.bottleneck.resource, "gpu0.copy_engines");
}

#[test]
fn a_batch_costs_each_piece_its_time_in_the_driver_and_threads_meet_at_the_drivers_lock() {
    let [one, many] = ["", "arch.threads=16"]
        .map(|more| copies(&format!("arch.copy=batch workload.requests=100000 {more}")));
    assert_near(iops(&one), 2e6, 0.03);
    assert_near(iops(&many), 4e6, 0.03);
    assert_eq!(many.bottleneck.resource, "host.driver_lock");
}

#[test]
fn a_kernel_gathers_small_pieces_at_the_links_rate_and_takes_warps() {
    let report = copies("arch.copy=kernel");
    assert!(
        report.bottleneck.resource == "gpu0.link" && gb_s(&report) > 48.0 && report.cost.gpu_fraction > 0.0
    );
}

#[test]
fn the_fair_baseline_is_about_as_fast_as_the_best_kind_of_copy_at_any_load() {
    for (size, depth, requests) in
        [("4KiB", 1, 200), ("4KiB", 4096, 20_000), ("64KiB", 256, 3000), ("1MiB", 64, 300)]
    {
        let load = format!(
            "arch.preset=cpu-pinned workload.block_size={size} workload.outstanding={depth} workload.requests={requests}"
        );
        let best = ["each", "batch", "kernel"]
            .map(|kind| iops(&run(&format!("{load} arch.copy={kind}"))))
            .into_iter()
            .fold(0.0, f64::max);
        assert!(iops(&run(&load)) > 0.95 * best, "{load}");
    }
}

#[test]
fn copies_both_ways_have_an_engine_each_and_meet_in_an_iommu() {
    let large = "workload.block_size=1MiB workload.outstanding=4 workload.duration=3ms";
    let back = "stream.out.pattern=write stream.out.block_size=1MiB stream.out.outstanding=4";
    let [alone, both, translated] =
        [String::new(), back.to_owned(), format!("{back} topology.iommu=translated")]
            .map(|more| gb_s(&run_preset("testbed/h100-copies", &format!("{large} {more}"))));
    assert!(both > 1.9 * alone && translated < 0.8 * both, "{alone}, {both} and {translated}");
}

#[test]
fn large_pageable_copies_take_turns_and_small_ones_do_not() {
    let gain = |size: &str, requests: u32| {
        let load =
            format!("arch.preset=copy-pageable workload.block_size={size} workload.requests={requests}");
        let [one, four] = [1, 4]
            .map(|threads| run(&format!("{load} arch.threads={threads} workload.outstanding={threads}")));
        iops(&four) / iops(&one)
    };
    assert!(gain("4MiB", 20) < 1.05 && gain("16KiB", 500) > 2.0);
}

#[test]
fn grace_copies_over_its_own_link() {
    let large =
        "arch.preset=copy-pinned workload.block_size=16MiB workload.outstanding=2 workload.requests=8";
    assert!(gb_s(&run(&format!("{large} host.preset=grace"))) > 4.0 * gb_s(&run(large)));
}

#[test]
fn a_platform_holds_its_links_to_the_generation_of_its_root_ports() {
    let large =
        "arch.preset=copy-pinned workload.block_size=16MiB workload.outstanding=2 workload.requests=4";
    for layout in ["same-switch", "root-ports"] {
        let rate = gb_s(&run(&format!("{large} host.preset=skylake topology.layout={layout}")));
        assert!((11.0..15.75).contains(&rate), "{layout}: {rate}");
    }
}
