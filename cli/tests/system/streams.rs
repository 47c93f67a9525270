//! A stream changes another's results only by its load on the hardware that they share.

use crate::*;

/// A second stream that loads nothing.
const IDLE: &str = "stream.b.requests=1 stream.b.outstanding=1";

/// `main` gets what it gets alone, whichever of `others` describes the idle stream beside it.
#[track_caller]
fn assert_undisturbed(main: &str, others: &[&str]) {
    let alone = iops(&run(main));
    for other in others {
        let beside = run(&format!("{main} {IDLE} {other}")).streams["main"].all.iops;
        assert!((beside / alone - 1.0).abs() < 0.01, "{alone} alone, and {beside} beside {other}");
    }
}

#[test]
fn raw_blocks_do_not_pay_for_another_streams_files_in_firmware() {
    let reads = "arch.preset=bam arch.ordering=read-back arch.queues=16 ssd.count=1 workload.block_size=512B";
    assert_undisturbed(reads, &["stream.b.arch.preset=ssd-centric"]);
}

#[test]
fn a_drives_read_requests_are_not_cut_at_another_streams_cache_lines() {
    let writes = "arch.ordering=read-back ssd.preset=ideal ssd.nvme.read_tags=32 workload.pattern=randwrite \
        workload.block_size=16KiB workload.outstanding=512 workload.requests=5000";
    assert_undisturbed(writes, &["stream.b.arch.preset=zero-copy"]);
}

#[test]
fn a_stream_keeps_the_queues_that_it_asks_for_while_the_drive_has_more() {
    let owned =
        "arch.protocol=owned arch.ordering=none arch.queues=4 ssd.preset=ideal workload.requests=5000";
    assert_undisturbed(owned, &["stream.b.arch.preset=bam", "stream.b.arch.preset=gds"]);
}

#[test]
fn warps_do_not_take_the_cpu_out_of_turbo() {
    let busy = format!("{BARE} arch.stack=libaio host.cores=2 host.turbo=3.6GHz workload.outstanding=128");
    assert_undisturbed(&format!("{busy} workload.requests=5000"), &["stream.b.arch.preset=bam"]);
}

#[test]
fn a_page_cache_is_not_divided_with_streams_that_have_none() {
    let hot = "arch.preset=host-only host.boost=1 arch.cache=4MiB ssd.preset=ideal workload.span=4MiB workload.outstanding=4";
    assert_undisturbed(hot, &["stream.b.arch.preset=nvmeof-gds"]);
}

#[test]
fn a_stream_that_stops_in_host_memory_is_not_divided_by_another_streams_gpu_shares() {
    let one_thread =
        "arch.preset=host-only arch.threads=1 gpu.count=2 ssd.preset=ideal workload.requests=5000";
    assert_undisturbed(one_thread, &["stream.b.arch.preset=bam stream.b.gpu_shares=[1,0]"]);
}

#[test]
fn buffers_that_are_copied_to_take_no_room_in_bar1() {
    let fits = "gpu.bar1=1MiB ssd.preset=ideal workload.outstanding=256 workload.requests=1000";
    let copied = "stream.b.arch.preset=cpu-pinned stream.b.requests=1";
    assert_eq!(run(&format!("{fits} {copied}")).streams["main"].all.requests, 1000);
    let direct = run(&format!("{fits} arch.preset=gds {copied}"));
    assert_eq!(counter(&direct, "arch.cufile_direct"), 1000.0);
    assert!(refusal(&format!("{fits} stream.b.arch.preset=bam")).contains("`gpu.bar1`"));
}
