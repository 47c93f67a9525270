//! Training jobs: their input pipelines, their checkpoints, and what those do to the drives.

use gpuiosim::{CheckpointStats, JobStats};

use crate::*;

const SAVE: &str = "workload.training.checkpoint";

/// `TRAIN` and `SAVE` stand for the tables of the job and of its checkpoints.
fn expanded(settings: &str) -> String {
    format!("arch.preset=gds workload.preset=training {settings}")
        .replace("TRAIN", "workload.training")
        .replace("SAVE", SAVE)
}

fn train(settings: &str) -> Report {
    run_preset("example/default", &expanded(settings))
}

fn job(report: &Report) -> &JobStats {
    report.job.as_ref().unwrap()
}

/// Four steps of 50 ms on four GPUs, each followed by a save of 256 MiB.
fn saves(settings: &str) -> CheckpointStats {
    let steps = "gpu.count=4 TRAIN.dataset=unset TRAIN.epochs=1 TRAIN.steps=4 TRAIN.compute=50ms SAVE.every=1 SAVE.zero=1";
    job(&train(&format!("{steps} {settings}"))).checkpoint.clone().unwrap()
}

#[test]
fn a_pipeline_that_keeps_up_leaves_the_gpu_busy_and_reads_every_sample_once_an_epoch() {
    let report = train("SAVE=unset TRAIN.dataset.files=64");
    assert_eq!((report.total.read.requests, report.total.read.bytes), (128, 128 << 22));
    assert_near(job(&report).gpu_utilisation, 1.0, 1e-6);
    assert_near(job(&report).rate, 8.0 / 0.01, 1e-6);
    assert!(job(&report).stalled_us > 0.0, "the first step of each epoch waits, and does not count");
}

#[test]
fn emulated_ranks_that_outrun_a_drive_get_its_rate_under_both_fidelities() {
    for fidelity in ["burst", "flow"] {
        let report = train(&format!(
            "fidelity={fidelity} arch.preset=host-only gpu.count=0 ssd.preset=sn640 ssd.count=1 SAVE=unset \
             TRAIN.ranks=4 TRAIN.epochs=1 TRAIN.batch=1 TRAIN.compute=1ms TRAIN.dataset.loader=tensorflow"
        ));
        assert_eq!(report.bottleneck.resource, "ssd0.link");
        assert_near(job(&report).rate * 4.194_304e-3, gb_s(&report), 0.08);
        assert_near(job(&report).gpu_utilisation, job(&report).rate / 4.0 * 1e-3, 1e-6);
    }
}

#[test]
fn drives_that_leave_a_third_of_the_time_idle_are_the_bottleneck_though_compute_takes_more() {
    let report = train(
        "SAVE=unset ssd.preset=sn640 ssd.count=1 TRAIN.dataset.files=96 TRAIN.epochs=1 TRAIN.compute=7ms",
    );
    assert!(job(&report).compute_us > job(&report).stalled_us);
    assert_eq!(report.bottleneck.resource, "ssd0.link");
}

#[test]
fn without_workers_a_step_reads_and_then_computes() {
    let report = train(
        "SAVE=unset TRAIN.dataset.files=32 TRAIN.dataset.workers=0 TRAIN.dataset.decode_bandwidth=4GiB/s",
    );
    let reading_us = 8.0 * (mean_us(&report) + 1e6 / 1024.0);
    assert_near(job(&report).gpu_utilisation, 10_000.0 / (10_000.0 + reading_us), 0.01);
    assert_eq!(report.bottleneck.resource, "workload.training.dataset.workers");
}

#[test]
fn read_ahead_stops_at_the_end_of_each_file() {
    let report =
        train("arch.preset=cpu-mediated SAVE=unset TRAIN.epochs=1 TRAIN.dataset.files=64 TRAIN.steps=2");
    assert_eq!(counter(&report, "ssd.read_bytes"), report.total.read.bytes as f64);
}

#[test]
fn checkpoints_have_the_sizes_that_dlio_writes() {
    // Ranks; tensor, pipeline and ZeRO; layers, hidden, feed-forward and heads; and bytes.
    let models = [
        (8, [1, 1, 3], [32, 4096, 14_336, 32], 112_425_623_552),
        (64, [8, 1, 3], [80, 8192, 28_672, 128], 978_406_572_032),
        (512, [8, 32, 1], [126, 16_384, 53_248, 128], 5_682_508_791_808),
    ];
    for (ranks, [tensor, pipeline, zero], [layers, hidden, ffn, heads], bytes) in models {
        let report = train(&format!(
            "fidelity=flow arch.preset=host-only ssd.preset=ideal ssd.capacity=8TB TRAIN.dataset=unset TRAIN.epochs=1 TRAIN.ranks={ranks} \
             SAVE.size=unset SAVE.threads=1 SAVE.tensor={tensor} SAVE.pipeline={pipeline} SAVE.zero={zero} \
             SAVE.model={{layers={layers},hidden={hidden},ffn={ffn},heads={heads},kv_heads=8,vocabulary=128256}}"
        ));
        assert_eq!(
            (job(&report).checkpoint.as_ref().unwrap().bytes, report.total.write.bytes),
            (bytes, bytes)
        );
    }
}

#[test]
fn a_snapshot_stalls_only_for_the_copy_and_is_durable_later() {
    for fidelity in ["burst", "flow"] {
        let slow = format!("fidelity={fidelity} ssd.preset=pm9a3");
        let (waited, drained) = (saves(&slow), saves(&format!("{slow} SAVE.snapshot=true")));
        assert_eq!((waited.saves, waited.stall_us), (4, waited.durable_us));
        // The four GPUs share one switch's link to the host.
        assert_near(drained.stall_us, 268.4e6 / 55e3, 0.15);
        assert_near(drained.durable_us - drained.stall_us, waited.durable_us, 0.15);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_nodes_of_a_large_job_drain_the_snapshots_of_all_their_gpus() {
    let settings =
        "topology.nodes=4 ssd.count=8 target.count=1 SAVE.pipeline=4 SAVE.model.layers=4 SAVE.snapshot=true";
    let report = run_preset("example/checkpoint-405b", &settings.replace("SAVE", SAVE));
    let saved = job(&report).checkpoint.as_ref().unwrap();
    assert_eq!(report.streams["drain"].write.bytes, saved.bytes);
    assert!(saved.durable_us > 10.0 * saved.stall_us);
}

#[test]
fn a_save_waits_for_a_drain_that_outlasts_the_interval() {
    let drained = saves("ssd.preset=sn640 ssd.count=1 SAVE.snapshot=true SAVE.size=128MiB");
    assert!(drained.stall_us > 20_000.0, "{drained:?}");
}

#[test]
fn one_writer_for_a_node_is_slower_than_one_for_each_rank() {
    let [burst, flow] = ["burst", "flow"].map(|fidelity| {
        let few = format!("fidelity={fidelity} SAVE.threads=1");
        let (sharded, aggregated) = (saves(&few), saves(&format!("{few} SAVE.aggregate=true")));
        assert!(aggregated.bytes == sharded.bytes && aggregated.stall_us > 2.0 * sharded.stall_us);
        aggregated.stall_us
    });
    assert_near(flow, burst, 0.05);
}

#[test]
fn a_rate_of_failures_gives_a_restore_the_best_interval_and_the_time_lost() {
    let saved = saves("SAVE.mtbf_hours=4");
    let (stall, mtbf) = (saved.stall_us / 1e6, 3_600.0);
    assert_near(saved.best_interval_us.unwrap() / 1e6, (2.0 * stall * mtbf).sqrt(), 0.01);
    assert_near(
        saved.lost_share.unwrap(),
        (2.0 * stall / mtbf).sqrt() + saved.restore_us.unwrap() / 1e6 / mtbf,
        0.01,
    );
    assert_eq!(saves("").best_interval_us, None);
}

#[test]
fn each_step_waits_for_its_all_reduce_which_a_drain_on_the_same_nics_slows() {
    let job = "arch.preset=parallel-fs topology.nodes=2 gpu.count=2 ssd.count=8 target.count=2 collective.size=64MiB TRAIN.dataset=unset \
        TRAIN.epochs=1 TRAIN.steps=6 TRAIN.compute=100us";
    let draining = "SAVE.zero=1 SAVE.snapshot=true SAVE.every=1 SAVE.size=128MiB SAVE.threads=16";
    let all_reduce_us = |report: &Report| report.collective.as_ref().unwrap().time_us.unwrap();
    let [burst, flow] = ["burst", "flow"].map(|fidelity| {
        let [alone, beside] =
            ["SAVE=unset", draining].map(|saves| train(&format!("fidelity={fidelity} {job} {saves}")));
        assert_eq!(alone.collective.as_ref().unwrap().all_reduces, 6);
        assert_near(alone.job.as_ref().unwrap().time_us, 6.0 * (100.0 + all_reduce_us(&alone)), 1e-3);
        assert!(all_reduce_us(&beside) > 1.2 * all_reduce_us(&alone), "{fidelity}");
        all_reduce_us(&alone)
    });
    assert_near(flow, burst, 0.05);
}

#[test]
fn checkpoints_can_go_to_a_pool_while_samples_come_from_local_drives() {
    let report = train(
        "TRAIN.dataset.files=32 stream.saves.arch.preset=parallel-fs SAVE.stream=saves SAVE.restores=1",
    );
    let (main, saves) = (&report.streams["main"], &report.streams["saves"]);
    assert_eq!((main.write.bytes, saves.write.bytes, saves.read.bytes), (0, 512 << 20, 256 << 20));
}

#[test]
fn a_jobs_timeline_accounts_for_what_each_tier_carried() {
    for fidelity in ["burst", "flow"] {
        let report =
            train(&format!("fidelity={fidelity} ssd.count=1 TRAIN.dataset.files=128 SAVE.restores=1"));
        let timeline = &report.timeline;
        let carried = |tier: &str| timeline.tiers_gb_s[tier].iter().sum::<f64>() * timeline.interval_us * 1e3;
        assert_near(carried("drive_writes"), report.total.write.bytes as f64, 0.05);
        assert_near(counter(&report, "ssd.written_bytes"), report.total.write.bytes as f64, 0.02);
        assert!(timeline.utilisation["ssd.dies"].iter().any(|&share| share > 0.9));
    }
}

#[test]
fn a_drive_lasts_for_its_rating_under_small_random_writes_and_longer_under_sequential_ones() {
    let at_its_rating = |settings: &str| {
        let report = run_preset(
            "example/default",
            &format!("arch.preset=host-only ssd.count=1 workload.outstanding=32 {settings}"),
        );
        // One drive write a day is 3.84 TB.
        report.drive_life_years.unwrap() * gb_s(&report) * 86_400.0 / 3_840.0
    };
    assert_near(at_its_rating("workload.pattern=randwrite"), 5.0, 0.1);
    let sequential = "workload.pattern=write workload.block_size=1MiB";
    assert!(at_its_rating(sequential) > 15.0);
    assert_near(
        at_its_rating(&format!("{sequential} fidelity=flow ssd.endurance=3")),
        3.0 * at_its_rating(sequential),
        0.03,
    );
    assert_eq!(run("").drive_life_years, None);
}

#[test]
fn a_job_that_cannot_run_is_refused_by_its_key() {
    let cases = [
        ("TRAIN.batch=512", "`workload.training.dataset.files` holds too few samples"),
        ("SAVE.tensor=8", "one replica of the model takes 8"),
        ("SAVE.size=unset", "needs either a `model` or a `size`"),
        ("SAVE.size=20TB fidelity=flow", "`ssd.capacity`"),
        ("SAVE.size=4TB SAVE.keep=1", "set `fidelity` to `flow`"),
        ("SAVE.snapshot=true arch.preset=host-only", "needs GPUs to copy from"),
        ("SAVE.snapshot=true host.dram=128MiB", "`host.dram`"),
        ("SAVE.stream=nowhere", "names `nowhere`, which is no stream"),
    ];
    for (settings, cause) in cases {
        let error = refusal(&expanded(settings));
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn gpus_that_save_through_the_page_cache_stall_as_long_under_both_fidelities() {
    let stall = |fidelity: &str, size: &str| {
        saves(&format!(
            "fidelity={fidelity} arch.preset=cpu-mediated ssd.count=8 TRAIN.steps=1 SAVE.size={size}"
        ))
        .stall_us
    };
    for size in ["1GiB", "4GiB"] {
        assert_near(stall("flow", size), stall("burst", size), 0.1);
    }
}

#[test]
fn a_restore_under_flow_reads_flash_though_the_drives_started_fresh() {
    let restore = |state: &str| {
        let settings =
            format!("fidelity=flow ssd.state={state} TRAIN.steps=1 SAVE.threads=1 SAVE.restores=1");
        saves(&settings).restore_us.unwrap()
    };
    assert_near(restore("fresh"), restore("filled"), 0.02);
}

#[test]
fn a_timeline_has_the_save_that_ends_a_long_job() {
    for fidelity in ["burst", "flow"] {
        let report = train(&format!(
            "fidelity={fidelity} TRAIN.dataset=unset TRAIN.epochs=1 TRAIN.steps=1 TRAIN.compute=1800s SAVE.size=64MiB"
        ));
        let timeline = &report.timeline;
        let bytes = timeline.bandwidth_gb_s.iter().sum::<f64>() * timeline.interval_us * 1e3;
        assert_near(bytes, (64 << 20).into(), 0.01);
        assert!(timeline.tiers_gb_s.contains_key("drive_writes"), "{fidelity}");
    }
}

#[test]
fn a_snapshots_threads_take_cores_only_while_they_copy() {
    for fidelity in ["burst", "flow"] {
        let report = train(&format!(
            "fidelity={fidelity} TRAIN.dataset=unset TRAIN.epochs=1 TRAIN.steps=1 TRAIN.compute=10s SAVE.snapshot=true"
        ));
        assert!(report.cost.cpu_cores < 0.1, "{fidelity}: {}", report.cost.cpu_cores);
    }
}

#[test]
fn too_many_polling_workers_are_refused_by_the_keys_of_training() {
    let refused =
        refusal("arch.preset=spdk-copy workload.preset=training workload.training.dataset.workers=999");
    assert!(refused.contains("`dataset.workers`"), "{refused}");
}

#[test]
fn pages_that_are_read_ahead_and_then_once_are_no_hits() {
    let ratio = |epochs: u32| {
        let reads = "arch.preset=host-only arch.cache=1GiB SAVE=unset TRAIN.dataset.files=16 TRAIN.dataset.read_size=128KiB";
        train(&format!("{reads} TRAIN.epochs={epochs}")).cache.hit_ratio.unwrap()
    };
    assert_eq!([1, 2].map(ratio), [0.0, 0.5]);
}

#[test]
fn flow_takes_reads_of_128_kib_from_files_that_are_no_multiple_of_that() {
    let report =
        train("fidelity=flow SAVE=unset TRAIN.dataset.sample_size=1MB TRAIN.dataset.read_size=128KiB");
    assert_eq!(report.total.read.bytes, 512_000_000);
}

#[test]
fn notes_tell_of_saves_that_the_utilisation_leaves_out_and_of_ranks_that_share_a_gpu() {
    let notes = |settings: &str| {
        let report = train(&format!("fidelity=flow {settings}"));
        ["saves-not-counted", "shared-gpus"].map(|code| note(&report, code).is_some())
    };
    assert_eq!(["SAVE.size=4GiB", "SAVE=unset TRAIN.ranks=2"].map(notes), [[true, false], [false, true]]);
}

#[test]
fn an_slc_cache_takes_a_save_only_after_the_drive_has_been_idle_under_both_fidelities() {
    let stalls = |compute: &str| {
        let job =
            format!("ssd.preset=980pro ssd.count=1 TRAIN.steps=2 TRAIN.compute={compute} SAVE.size=1GiB");
        ["flow", "burst"].map(|fidelity| saves(&format!("fidelity={fidelity} {job}")).stall_us)
    };
    let (busy, rested) = (stalls("10ms"), stalls("10s"));
    assert_near(busy[0], busy[1], 0.05);
    assert_near(rested[0], rested[1], 0.05);
    assert!(rested[1] < 0.5 * busy[1], "{rested:?} {busy:?}");
}
