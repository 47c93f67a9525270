//! Hard disks, a drive's temperature, and streams that are kept apart.

use crate::*;

#[test]
fn a_hard_disk_waits_for_its_arm_and_half_a_turn_unless_it_reads_on() {
    let disk = |more: &str| {
        run(&format!(
            "arch.preset=host-only arch.threads=1 ssd.preset=hdd ssd.count=1 workload.requests=600 {more}"
        ))
    };
    let alone = disk("workload.outstanding=1");
    assert_near(mean_us(&alone), 8500.0 + 60e6 / 7200.0 / 2.0, 0.03);
    assert!(iops(&disk("workload.outstanding=32")) > 2.0 * iops(&alone), "it takes the nearest first");
    assert_near(mean_us(&disk("workload.pattern=write workload.outstanding=1")), 60e6 / 7200.0, 0.02);
    assert_near(
        gb_s(&disk(
            "workload.pattern=read workload.block_size=1MiB workload.outstanding=4 workload.requests=200",
        )),
        0.285,
        0.02,
    );
}

#[test]
fn a_hot_drive_passes_what_its_cooling_allows_and_a_cool_or_idle_one_all() {
    let drive = |more: &str| {
        run_preset("example/throttling", &format!("workload.warmup=50ms workload.duration=100ms {more}"))
    };
    // It sheds (70 - 40) / 2 W, of which 5 are for idling. A GB takes 3 J to program.
    let hot = drive("");
    assert_near(gb_s(&hot), 10.0 / 3.0, 0.05);
    assert_eq!(hot.bottleneck.resource, "ssd0.throttle");
    assert_near(gb_s(&drive("fidelity=flow")), gb_s(&hot), 0.05);
    for unsteady in ["start=40", "start=85", "ambient=68"] {
        let config =
            with(Config::load("example/throttling"), &format!("fidelity=flow ssd.thermal.{unsteady}"));
        assert!(config.and_then(|config| config.run()).unwrap_err().to_string().contains("warms or cools"));
    }
    assert!(gb_s(&drive("ssd.thermal.start=40")) > 1.8 * gb_s(&hot));
    assert_eq!(counter(&drive("workload.rate=1000/s"), "ssd.throttled_commands"), 0.0);
}

#[test]
fn keeping_streams_apart_spares_the_flash_only_if_their_data_lives_for_unlike_times() {
    let pair = |more: &str| {
        ["fdp", "unset"].map(|how| {
            let window = "workload.warmup=200ms workload.duration=600ms";
            run_preset("example/fdp", &format!("{window} {more} ssd.ftl.separation={how}"))
        })
    };
    let amplification = |report: &Report| report.write_amplification.unwrap();
    let [apart, mixed] = pair("");
    // As on a drive of 8 GB, once these streams have written it over four times.
    assert_near(amplification(&mixed), 2.55, 0.05);
    assert!(amplification(&apart) < 0.8 * amplification(&mixed));
    let gain = apart.drive_life_years.unwrap() / mixed.drive_life_years.unwrap();
    assert_near(gain, amplification(&mixed) / amplification(&apart), 0.05);
    let [apart, mixed] = pair("stream.checkpoints.pattern=randwrite stream.checkpoints.span=1400GiB");
    assert_near(amplification(&apart), amplification(&mixed), 0.1);
}

#[test]
fn zones_move_nothing_and_refuse_a_writer_that_is_out_of_order() {
    let zoned = |more: &str| {
        with(Config::load("example/fdp"), &format!("ssd.ftl.separation=zones {more}"))
            .and_then(|config| config.run())
    };
    let in_order =
        zoned("workload.pattern=write workload.files=1 workload.warmup=50ms workload.duration=200ms");
    assert_eq!(in_order.unwrap().write_amplification, Some(1.0));
    assert!(zoned("").unwrap_err().to_string().contains("out of order"));
}

#[test]
fn a_page_that_most_reads_want_makes_its_own_part_of_the_drive_the_limit() {
    let report = run(
        "arch.preset=ssd-centric workload.distribution=zipf workload.zipf_exponent=1.2 workload.duration=20ms",
    );
    assert!(report.bottleneck.reason.contains("crowd on few pages"), "{:?}", report.bottleneck);
}
