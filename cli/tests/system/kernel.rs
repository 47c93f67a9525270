//! Files: read-ahead, write-back, locks, faults and parity, as Linux has them.

use crate::*;

const BUFFERED: &str = "arch.preset=host-only arch.cache=1GiB arch.stack=psync";

#[test]
fn each_of_several_files_is_read_ahead() {
    for threads in [1, 4] {
        let load = format!(
            "arch.threads={threads} workload.outstanding={threads} workload.pattern=read workload.block_size=16KiB"
        );
        let report = run(&format!("{BUFFERED} ssd.count=1 {load} workload.requests=2000"));
        assert!(counter(&report, "ssd.commands") < 0.2 * 2000.0, "{threads}");
    }
}

#[test]
fn write_back_merges_pages_that_were_dirtied_in_any_order() {
    let load = "workload.pattern=randwrite workload.distribution=shuffled workload.span=4MiB workload.flush_every=1024";
    let report = run(&format!(
        "{BUFFERED} ssd.preset=ideal ssd.count=1 {load} workload.outstanding=1 workload.requests=1025"
    ));
    assert_eq!(counter(&report, "ssd.commands"), 4096.0 / 128.0 + 1.0);
}

#[test]
fn writers_of_one_file_take_turns_and_those_of_their_own_do_not() {
    let load = "ssd.preset=ideal workload.pattern=write workload.block_size=256KiB workload.requests=200";
    let [alone, shared, own] = [(1, 1), (4, 1), (4, 4)]
        .map(|(threads, files)| run(&format!("{BUFFERED} {load} host.boost=1 arch.threads={threads} workload.outstanding={threads} workload.files={files}")));
    assert_near(gb_s(&shared), gb_s(&alone), 0.03);
    assert!(gb_s(&own) > 3.5 * gb_s(&alone) && shared.bottleneck.resource == "host.file_lock");
}

#[test]
fn a_mapped_file_spares_a_copy_and_a_new_buffer_faults_on_each_page() {
    let warm = "arch.preset=cpu-mediated arch.stack=psync arch.cache_start=warm workload.span=1GiB workload.block_size=1MiB \
        workload.outstanding=1 workload.requests=20 host.boost=1 host.page_allocate=2400";
    let [read, mapped, new] =
        ["", "arch.stack=mmap", "arch.new_buffers=true"].map(|more| run(&format!("{warm} {more}")));
    assert_eq!((read.cache.hit_ratio, counter(&read, "ssd.commands")), (Some(1.0), 0.0));
    assert_near(mapped.stages_us["memcpy"], read.stages_us["memcpy"] / 2.0, 0.02);
    assert_near(mean_us(&new) - mean_us(&read), 256.0, 0.001);
    assert!(refusal("arch.preset=cpu-pinned arch.stack=mmap").contains("page cache"));
}

#[test]
fn a_warm_start_holds_what_an_application_will_read() {
    let job = |start| {
        run_preset(
            "example/own-application",
            &format!("arch.preset=cpu-mediated workload.rounds=1 arch.cache_start={start}"),
        )
    };
    assert!(job("warm").cache.hit_ratio == Some(1.0) && job("cold").cache.hit_ratio < Some(1.0));
}

#[test]
fn parity_reads_the_rest_of_a_row_if_that_is_less_than_the_old_data() {
    let array = "arch.preset=host-only arch.parity.by=host arch.stripe=64KiB ssd.preset=ideal ssd.count=8 workload.pattern=write";
    let commands = |size: &str| {
        counter(&run(&format!("{array} workload.block_size={size} workload.requests=1")), "ssd.commands")
    };
    assert_eq!(["384KiB", "64KiB"].map(commands), [8.0, 4.0]);
}
