//! Each NVMe option moves a result the right way.

use crate::*;

/// A second stream of one request, against many in a controller that holds four.
fn beside_a_flood(settings: &str) -> f64 {
    let streams = "workload.outstanding=256 arch.threads=8 stream.probe.outstanding=1 stream.probe.threads=1 workload.requests=4000";
    run(&format!("{BARE} ssd.nvme.commands=4 {streams} {settings}")).streams["probe"]
        .all
        .latency_us
        .mean
        .unwrap()
}

#[test]
fn a_full_controller_is_the_limit() {
    let report = run(&format!("{BARE} ssd.nvme.commands=4 workload.outstanding=64 workload.requests=4000"));
    assert_between(iops(&report), 4.0 / 12e-6, 4.0 / 10e-6);
    assert_eq!(report.bottleneck.resource, "ssd0.commands");
}

#[test]
fn setting_a_transfer_up_costs_the_link_once_for_each_read() {
    let [without, with] = ["0s", "400ns"].map(|time| {
        run(&format!("{BARE} arch.threads=4 ssd.nvme.dma_setup={time} workload.block_size=16KiB workload.outstanding=64 workload.requests=3000"))
    });
    assert_near(1.0 / iops(&with) - 1.0 / iops(&without), 400e-9, 0.02);
}

#[test]
fn a_smaller_burst_or_a_higher_class_shortens_a_light_queues_wait() {
    let usual = beside_a_flood("");
    assert!(beside_a_flood("ssd.nvme.burst=1") < usual / 3.0);
    assert_eq!(beside_a_flood("stream.probe.priority=urgent"), usual);
    assert!(beside_a_flood("stream.probe.priority=urgent ssd.nvme.arbitration=weighted") < 22.0);
    let low = |weights| {
        beside_a_flood(&format!(
            "stream.probe.priority=low ssd.nvme.arbitration=weighted ssd.nvme.weights={weights}"
        ))
    };
    assert!(low("[1,64,1]") > 3.0 * low("[1,4,1]"));
}

#[test]
fn coalescing_saves_interrupts_under_load_and_delays_a_lone_read() {
    let kernel = format!("{BARE} arch.stack=io_uring workload.requests=4000");
    let [each, shared] = [1, 16]
        .map(|count| run(&format!("{kernel} workload.outstanding=128 ssd.nvme.coalesce_count={count}")));
    assert!(counter(&shared, "ssd.interrupts") < 300.0 && counter(&each, "ssd.interrupts") == 4000.0);
    assert!(iops(&shared) > 1.05 * iops(&each));
    let lone = |more| mean_us(&run(&format!("{kernel} workload.outstanding=1 {more}")));
    assert_near(lone("ssd.nvme.coalesce_count=16 ssd.nvme.coalesce_time=50us") - lone(""), 50.0, 0.02);
}

#[test]
fn batches_share_doorbells_and_system_calls() {
    let [single, batched] = [1, 32].map(|batch| {
        run(&format!(
            "{BARE} arch.stack=io_uring arch.polling=true workload.outstanding=128 arch.batch={batch}"
        ))
    });
    assert!(counter(&batched, "arch.doorbells") < counter(&single, "arch.doorbells") / 10.0);
    assert!(iops(&batched) > 1.08 * iops(&single));
}

#[test]
fn shadow_doorbells_spare_sq_stores_only_while_the_controller_is_looking() {
    let doorbells = |depth, shadow| {
        counter(
            &run(&format!(
                "{BARE} workload.block_size=512B workload.outstanding={depth} ssd.nvme.shadow_doorbells={shadow}"
            )),
            "arch.doorbells",
        )
    };
    assert!(doorbells(64, true) < doorbells(64, false) - 10_000.0);
    assert_eq!(doorbells(1, true), doorbells(1, false) / 2.0, "only the CQ's doorbells are spared");
}

#[test]
fn queues_in_the_controller_save_the_round_trip_for_the_entry() {
    let fetch = |inside| {
        run(&format!(
            "{BARE} workload.outstanding=1 workload.requests=1 ssd.nvme.queues_in_controller={inside}"
        ))
        .stages_us["fetch"]
    };
    assert_between(fetch(false) - fetch(true), 0.48, 0.51);
}

#[test]
fn a_drive_limits_the_number_of_queues() {
    assert_eq!(run("ssd.nvme.queues=5 arch.queues=64 workload.requests=5000").setup.queues, 5);
    assert!(refusal("ssd.nvme.queues=2 gpu.count=3").contains("which makes 3 on ssd0"));
}

#[test]
fn a_drivers_tags_bound_its_commands_in_flight() {
    let in_flight = |more: &str| {
        let report =
            run(&format!("{BARE} ssd.latency=1ms workload.outstanding=512 workload.requests=5000 {more}"));
        (iops(&report) * 1e-3).round()
    };
    assert_eq!(["arch.queue_depth=32", "arch.queue_depth=8 arch.stack=io_uring"].map(in_flight), [24.0, 7.0]);
    assert_near(in_flight(""), 192.0, 0.05);
    assert_near(in_flight("arch.transport=nvme-of"), 127.0, 0.05);
}

#[test]
fn an_sgl_spares_a_large_command_the_read_of_its_prp_list() {
    let fetch = |sgl| {
        run(&format!(
            "{BARE} workload.block_size=64KiB workload.outstanding=1 workload.requests=10 ssd.nvme.sgl={sgl}"
        ))
        .stages_us["fetch"]
    };
    assert_between(fetch(false) - fetch(true), 0.45, 0.6);
}

#[test]
fn values_that_the_specifications_lack_are_run_and_noted() {
    let noted = |more: &str| note(&run(&format!("{BARE} workload.requests=10 {more}")), "off-spec").is_some();
    let odd = ["ssd.nvme.burst=7", "ssd.nvme.coalesce_count=4 ssd.nvme.coalesce_time=7us", "ssd.link=gen6x5"];
    assert!(odd.into_iter().all(noted) && !noted(""));
}

#[test]
fn commands_for_one_page_share_its_nand_read_and_scattered_ones_do_not() {
    let reads =
        |span: &str| run(&format!("{BARE} ssd.preset=cm7 workload.outstanding=64 workload.span={span}"));
    let (hot, scattered) = (reads("16KiB"), reads("1TiB"));
    assert_eq!(counter(&hot, "ssd.medium_reads") + counter(&hot, "ssd.shared_reads"), 20000.0);
    // By themselves, each would hold the planes for a tR of over 30 us.
    assert!(counter(&hot, "ssd.shared_reads") > 18000.0 && iops(&hot) > 5.0 / 30e-6);
    assert_eq!(counter(&scattered, "ssd.shared_reads"), 0.0);
}
