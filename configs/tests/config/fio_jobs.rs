//! fio's options, each as fio itself takes it. `.ci/fio` holds others against the program.

use gpuiosim_configs::Import;
use serde_json::json;

use crate::import::{import, import_with, job, pick, warnings};
use crate::*;

const DIRECT: &str = "ioengine=libaio direct=1 rw=randread number_ios=100";

fn lines(options: &str) -> String {
    options.replace(' ', "\n").replace('~', " ")
}

fn config(options: &str) -> Value {
    import(&[&lines(options)]).1["config"].take()
}

fn report(options: &str) -> Value {
    json!(Config::from_toml(&import(&[&lines(options)]).0).unwrap().run().unwrap())
}

#[test]
fn a_drive_counts_once_however_the_jobs_name_it() {
    for (names, drives) in [
        ("filename=/dev/nvme0n1 filename=/dev/nvme1n1 [b] filename=/dev/nvme2n1", 3),
        ("filename=/dev/nvme0n1p1:/dev/nvme0n1p12:/dev/nvme0n2:/dev/ng0n1:/dev/nvme10n1", 2),
        ("filename=/dev/sda1:/dev/sda2:/dev/sdaa:/dev/mmcblk0p1:/dev/mmcblk0p2", 3),
        ("filename=/dev/disk/by-id/nvme-A-part1:/dev/disk/by-id/nvme-A-part2", 1),
        ("ioengine=spdk_bdev filename=Nvme0n1 [b] ioengine=spdk_bdev filename=Nvme1n1p0:Nvme1n1p1", 2),
        ("ioengine=spdk filename=traddr=0000.04.00.0~ns=1:traddr=0000.04.00.0~ns=2", 1),
        ("filename=/data/a:/data/b", 1),
    ] {
        assert_eq!(config(&format!("[global] {DIRECT} [a] {names}"))["ssd"]["count"], drives, "{names}");
    }
    assert_eq!(
        config(&format!("[global] {DIRECT} filename=/dev/sda [a] filename=/dev/sdb"))["ssd"]["count"],
        2
    );
}

#[test]
fn a_reader_is_not_slowed_by_a_writer_that_has_another_drive() {
    let reader = format!("[global] {DIRECT} size=1g [r] filename=/dev/nvme0n1");
    let latency = |options: &str| report(options)["streams"]["main"]["latency_us"]["mean"].as_f64().unwrap();
    let beside =
        |drive| latency(&format!("{reader} [w] filename=/dev/nvme{drive}n1 rw=write bs=256k iodepth=32"));
    let alone = latency(&reader);
    assert!(
        (beside(1) / alone - 1.0).abs() < 0.03 && beside(0) > 1.3 * alone,
        "{alone} {} {}",
        beside(1),
        beside(0)
    );
}

#[test]
fn a_job_on_one_drive_uses_one_of_those_that_it_is_given() {
    let files = Files::new(&[("a.fio", &lines(&format!("[a] {DIRECT} filename=/dev/nvme0n1 size=1g")))]);
    let import =
        Import { files: vec![files.1.clone()], set: vec!["ssd.count=4".into()], ..Import::default() };
    let config = values(&import.run().unwrap().toml, &[]);
    assert_eq!(json!([config["arch"]["stripe"], config["workload"]["span"]]), json!(["1GiB", "1GiB"]));
}

#[test]
fn an_engine_that_blocks_has_one_request_in_flight() {
    for (options, depth) in [
        ("ioengine=libaio", 1),
        ("ioengine=libaio direct=1", 64),
        ("ioengine=io_uring", 64),
        ("ioengine=libaio direct=1 rw=randtrim", 1),
        ("ioengine=io_uring_cmd rw=randtrim", 64),
        ("ioengine=posixaio direct=1", 1),
    ] {
        assert_eq!(
            job(&format!("{options} size=1m iodepth=64"))["workload"]["outstanding"],
            depth,
            "{options}"
        );
    }
}

#[test]
fn passthrough_has_no_page_cache_and_no_file_system() {
    let arch = &job("ioengine=io_uring_cmd cmd_type=nvme filename=/dev/ng0n1 rw=randwrite size=1m")["arch"];
    assert_eq!(pick(arch, "stack cache file_system"), json!(["io_uring", null, "none"]));
}

#[test]
fn a_sequential_mix_is_one_thread_that_keeps_its_share_of_reads() {
    let report = report("[a] ioengine=libaio direct=1 rw=rw rwmixread=90 size=4m");
    assert_eq!(report["streams"].as_object().unwrap().len(), 1);
    assert!((890..950).contains(&report["read"]["requests"].as_u64().unwrap()) && report["requests"] == 1024);
}

#[test]
fn sizes_are_rounded_and_split_by_direction_as_in_fio() {
    assert_eq!(job("size=8m bssplit=8k/50:12k/50")["workload"]["block_size"], "8KiB");
    assert_eq!(
        job("size=8m bssplit=8k/50:12k/50 bs_unaligned")["workload"]["block_sizes"],
        json!(["8KiB", "12KiB"])
    );
    for separator in [",", ":", "-"] {
        let workload = &job(&format!("size=8m rw=randrw bs=4k{separator}64k"))["workload"];
        assert_eq!(pick(workload, "block_size write_block_size"), json!(["4KiB", "64KiB"]));
    }
}

#[test]
fn poisson_arrivals_keep_the_rate_of_requests_whatever_their_sizes() {
    let rate = |process| {
        job(&format!("size=8g bssplit=4k/50:64k/50 rate_iops=2000 rate_process={process}"))["workload"]["rate"].take()
    };
    assert_eq!([rate("poisson"), rate("linear")], [json!(2000), json!(235.294)]);
}

#[test]
fn filesize_sets_the_region_and_size_how_much_of_it_is_moved() {
    for (options, span, requests) in [
        ("filesize=1g size=1m", "1GiB", 256),
        ("filesize=1m size=8m", "1MiB", 256),
        ("nrfiles=8 filesize=1m-4m", "20MiB", 5120),
        ("nr_files=2 filesize=8m offset=2m", "12MiB", 3072),
        ("size=8m rw=trimwrite", "8MiB", 4096),
    ] {
        assert_eq!(pick(&job(options)["workload"], "span requests"), json!([span, requests]), "{options}");
    }
}

#[test]
fn a_pass_reads_no_block_twice_and_finds_none_that_the_last_pass_cached() {
    let latency = |options| {
        report(&format!("[a] rw=randread bs=64k size=16m {options}"))["latency_us"]["mean"].as_f64().unwrap()
    };
    let (one, two) = (latency(""), latency("loops=2"));
    assert!(latency("norandommap") < 0.8 * one && latency("loops=2 invalidate=0") < 0.7 * one, "{one}");
    // A full cache has pages to evict.
    assert!((1.0..1.05).contains(&(two / one)), "{one} {two}");
}

#[test]
fn a_number_after_a_random_pattern_is_the_length_of_its_runs() {
    let length = |options| job(&format!("direct=1 size=1m {options}"))["workload"]["run_length"].take();
    assert_eq!(
        ["rw=randread:8", "rw=randread", "rw=read:8"].map(length),
        [json!(8), json!(null), json!(null)]
    );
    assert_eq!(job("direct=1 size=1m rw=randread:8")["workload"]["distribution"], json!("uniform"));
    assert!(warnings(&lines("[a] rw=randread:8 rw_sequencer=identical size=1m")).contains("not honoured"));
}

#[test]
fn copies_start_at_one_offset_unless_each_has_its_own_file_or_part() {
    let copies =
        |options| job(&format!("direct=1 rw=write size=1m numjobs=4 {options}"))["workload"]["copies"].take();
    assert_eq!(
        ["filename=a", "filename=a offset_increment=1m", ""].map(copies),
        [json!(4), json!(null), json!(null)]
    );
    assert!(warnings(&lines("[a] rw=write size=1m numjobs=4 filename=a")).contains("write the same blocks"));
}

#[test]
fn spdks_transport_is_honoured_or_named() {
    let text = |transport| {
        lines(&format!("[a] ioengine=spdk size=1m filename=trtype={transport}~traddr=192.0.2.8~ns=1"))
    };
    let arch = |transport| pick(&import(&[&text(transport)]).1["config"]["arch"], "transport wire");
    assert_eq!([arch("RDMA"), arch("tcp")], [json!(["nvme-of", "rdma"]), json!(["nvme-of", "tcp"])]);
    assert!(arch("FC")[0] == "local" && warnings(&text("FC")).contains("NVMe-oF over FC"));
}

#[test]
fn copies_take_the_listed_gpus_in_turn_under_cufile_and_hipfile() {
    for engine in ["libcufile", "libhipfile"] {
        let config = job(&format!("ioengine={engine} direct=1 size=1m gpu_dev_ids=0:1:2:3 numjobs=6"));
        let found =
            json!([config["arch"]["route"], config["gpu"]["count"], config["workload"]["gpu_shares"]]);
        assert_eq!(found, json!(["peer", 4, [2.0, 2.0, 1.0, 1.0]]));
    }
}

#[test]
fn a_job_that_waits_for_another_is_of_a_later_group() {
    let text = lines("[global] size=1m [a] [b] wait_for=a bs=8k");
    let second = import_with(&[&text], Some(2)).0.unwrap();
    assert_eq!(values(&second.toml, &[])["workload"]["block_size"], "8KiB");
    assert!(
        second.warnings.len() == 1 && second.warnings[0].contains("group 2 of 2"),
        "{:?}",
        second.warnings
    );
    assert!(
        warnings(&lines("[global] size=1m [a] [c] [b] wait_for=a")).contains("`wait_for` of `b` leaves open")
    );
}

#[test]
fn a_job_with_another_engine_keeps_it() {
    let config = config(&format!("[global] {DIRECT} [a] [b] ioengine=psync"));
    assert_eq!(
        json!([config["arch"]["stack"], config["stream"]["b"]["arch"]["stack"]]),
        json!(["libaio", "psync"])
    );
}

#[test]
fn any_section_that_starts_with_global_is_one() {
    assert_eq!(config("[global-2] bs=8k [a] size=1m")["workload"]["block_size"], "8KiB");
}

#[test]
fn a_command_line_is_read_as_a_job_file_is() {
    let workload = &import(&[fixtures::FIO_COMMAND]).1["config"]["workload"];
    assert_eq!(
        pick(workload, "pattern block_size outstanding span"),
        json!(["randwrite", "16KiB", 8, "1GiB"])
    );
}

#[test]
fn a_job_without_a_filename_opens_the_devices_that_its_name_or_its_format_gives() {
    for (options, drives, file_system) in [
        ("[/dev/nvme0n1] [/dev/nvme1n1]", 2, "none"),
        ("[a] numjobs=4 filename_format=/dev/nvme$jobnumn1", 4, "none"),
        ("[a] nrfiles=3 directory=/dev filename_format=nvme$filenumn1", 3, "none"),
        ("[sda] filename_format=/dev/$jobname [sdb] filename_format=/dev/$jobname", 2, "none"),
        ("[a] numjobs=4 filename_format=data.$jobnum", 1, "host"),
    ] {
        let config = config(&format!("[global] {DIRECT} size=96m {options}"));
        assert_eq!(
            json!([config["ssd"]["count"], config["arch"]["file_system"]]),
            json!([drives, file_system]),
            "{options}"
        );
    }
    for jobs in
        ["--name=/dev/sda --name=/dev/sdb", "--name=a --numjobs=2 --filename_format='/dev/nvme$jobnumn1'"]
    {
        assert_eq!(import(&[&format!("fio --size=1m {jobs}")]).1["config"]["ssd"]["count"], 2, "{jobs}");
    }
}

#[test]
fn an_option_that_changes_what_a_write_costs_is_named_only_if_a_job_writes() {
    let of = |rw| warnings(&lines(&format!("[a] direct=1 size=1m rw={rw} zero_buffers fallocate=none")));
    assert!(of("write").contains("`zero_buffers`") && of("write").contains("`fallocate=none`"));
    assert_eq!(of("read"), "");
}

#[test]
fn jobs_on_whole_drives_of_their_own_keep_them_under_a_smaller_drive() {
    let text = |rw| {
        let jobs = format!("[global] {DIRECT} [r] filename=/dev/nvme0n1 [w] filename=/dev/nvme1n1 rw={rw}");
        import_with(&[&lines(&jobs)], None).0.unwrap().toml
    };
    for preset in ["ssd.preset=cm7", "ssd.preset=p5800x", "ssd.preset=980pro"] {
        let config = values(&text("write"), &[preset]);
        assert_eq!(config["arch"]["stripe"], config["stream"]["w"]["offset"]);
        let report = with(Config::from_toml(&text("write")), &[preset]).unwrap().run().unwrap();
        assert!(report.total.all.requests >= 100);
    }
    // Garbage collection depends on the span of random writes.
    assert_eq!(values(&text("randwrite"), &[])["stream"]["w"]["span"], "7680GB");
    assert!(text("randwrite").contains("import again with `--set"));
}

#[test]
fn a_command_line_may_shorten_an_option_as_far_as_no_other_starts_so() {
    let workload = &import(&["fio --nam=a --size=1m --numjob=4 --readw=write --runt=1ms --time_base"]).1["config"]
        ["workload"];
    assert_eq!(pick(workload, "threads pattern duration"), json!([4, "write", "1ms"]));
    assert!(crate::import::refusal("fio --name=a --iodept=2").contains("`--iodept` is short for several"));
}
