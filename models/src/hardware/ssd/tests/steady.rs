//! The instant steady state against the closed form, and against long use.

use crate::hardware::ssd::rig::{KIB, Rig, TestLoad, TestPattern, assert_near, measure};

/// 16,384 units in superblocks of 96 on 4 dies.
const TINY: &str = "capacity='64MiB' spare=0.25 channels=2 dies_per_channel=2 buffer='1MiB' \
                    nand.planes=2 nand.page='8KiB' nand.wordlines=2";

/// For uniform writes and large blocks: a victim's valid share solves x = exp(-(1 + spare)(1 - x)).
fn closed_form(spare: f64) -> f64 {
    1.0 / (1.0 - (0..10_000).fold(0.0, |valid: f64, _| (-(1.0 + spare) * (1.0 - valid)).exp()))
}

#[test]
fn uniform_writes_move_as_many_pages_as_the_closed_form_says() {
    for spare in [0.1, 0.2, 0.3, 0.4, 0.5] {
        // More than 2,000 superblocks of 1.5 MiB.
        let mut rig = Rig::new(
            &format!("{TINY} state='steady' capacity='3GiB' nand.wordlines=8 spare={spare}"),
            TestLoad::WRITES,
        );
        let outcome = rig.run(TestLoad::WRITES, 20_000);
        assert!(outcome.count("collections") >= 50.0);
        assert_near(outcome.write_amplification(), closed_form(spare), 0.06);
        assert_near(1.0 + outcome.count("units_moved") / 20_000.0, closed_form(spare), 0.06);
    }
}

fn agrees_with_long_use(settings: &str, pattern: TestPattern, tolerance: f64) {
    starts_and_goes_on_as_in_long_use(settings, pattern, [tolerance; 2]);
}

/// The tolerances are for the first eighth of a drive write, and for each of the next four.
fn starts_and_goes_on_as_in_long_use(settings: &str, pattern: TestPattern, [first, later]: [f64; 2]) {
    let load = TestLoad { pattern, ..TestLoad::WRITES };
    let drive_write = 32_768;
    let settings = format!("{TINY} capacity='128MiB' nand.wordlines=4 {settings}");
    let mut used = Rig::new(&format!("{settings} state='fresh'"), load);
    used.run(TestLoad { pattern: TestPattern::Sequential, ..load }, drive_write);
    used.run(load, 12 * drive_write);
    let long_use = used.run(load, 2 * drive_write);

    let mut instant = Rig::new(&format!("{settings} state='steady'"), load);
    for (completions, tolerance) in [(drive_write / 8, first)].into_iter().chain([(drive_write, later); 4]) {
        let outcome = instant.run(load, completions);
        assert_near(outcome.write_amplification(), long_use.write_amplification(), tolerance);
        assert_near(outcome.iops, long_use.iops, tolerance);
    }
}

#[test]
fn steady_uniform_writes_agree_with_long_use_and_do_not_drift() {
    agrees_with_long_use("", TestPattern::Uniform, 0.05);
}

#[test]
fn steady_hot_and_cold_writes_agree_with_long_use_and_do_not_drift() {
    agrees_with_long_use("", TestPattern::HotCold, 0.05);
}

#[test]
fn steady_writes_to_half_a_drive_agree_with_long_use() {
    agrees_with_long_use("ftl.collection='fifo'", TestPattern::Half, 0.05);
}

#[test]
fn a_sweep_that_gc_overtakes_starts_as_in_long_use_and_strays_for_a_few_drive_writes() {
    starts_and_goes_on_as_in_long_use("", TestPattern::SweepBesideHot, [0.1, 0.3]);
}

#[test]
fn a_few_random_writes_do_not_make_a_sweep_random() {
    // Without GC the buffer starts empty, and a larger one would speed the first writes up.
    agrees_with_long_use("buffer='512KiB'", TestPattern::SweepWithStrays, 0.05);
}

#[test]
fn an_unwritten_tail_of_any_length_leaves_gc_as_busy_as_it_should_be() {
    let settings = "state='steady' capacity='800GB' spare=0.25";
    for rest in [1, 31, 250_000, 5_000_000, 40_000_000] {
        let load = TestLoad { pattern: TestPattern::AllBut(rest), ..TestLoad::WRITES };
        let (units, mut rig) = (800e9 / 4096.0, Rig::new(settings, load));
        let spare = 0.25 * units / (units - rest as f64);
        assert_near(rig.run(load, 5000).write_amplification(), closed_form(spare), 0.08);
    }
}

#[test]
fn moves_kept_apart_agree_with_long_use_more_loosely() {
    agrees_with_long_use("ftl.separate_moves=true", TestPattern::HotCold, 0.1);
}

#[test]
fn steady_sequential_writes_move_nothing() {
    let load = TestLoad { pattern: TestPattern::Sequential, bytes: 64 * KIB, depth: 4, ..TestLoad::WRITES };
    let outcome = Rig::new(&format!("{TINY} state='steady'"), load).run(load, 3000);
    assert!(outcome.count("collections") > 400.0);
    assert_eq!(outcome.write_amplification(), 1.0);
}

#[test]
fn a_short_run_on_a_huge_drive_shows_the_sustained_figures() {
    let settings = "state='steady' capacity='30TB' spare=0.25";
    let short = Rig::new(settings, TestLoad::WRITES).run(TestLoad::WRITES, 3000);
    assert_near(short.write_amplification(), closed_form(0.25), 0.02);
    assert_near(short.iops, measure(settings, TestLoad::WRITES, 40_000).iops, 0.05);
}
