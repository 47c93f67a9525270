//! What the `flow` fidelity does that plain fair sharing would not, and where it refuses.

use crate::*;

/// One drive on a root port, read by SPDK.
const ONE_DRIVE: &str = "arch.preset=host-only arch.stack=spdk topology.layout=root-ports ssd.count=1";
const BULK: &str = "arch.preset=gds workload.block_size=1MiB workload.outstanding=16";

fn flow(settings: &str) -> Report {
    run_preset("example/default", &format!("fidelity=flow {settings}"))
}

fn stream_gb_s(report: &Report, name: &str) -> f64 {
    report.streams[name].all.bandwidth_gb_s
}

fn job_us(report: &Report) -> f64 {
    report.job.as_ref().unwrap().time_us
}

#[test]
fn streams_share_a_drive_by_their_bytes_in_flight() {
    let report = flow(&format!(
        "{ONE_DRIVE} workload.block_size=128KiB workload.outstanding=16 stream.deep.block_size=128KiB stream.deep.outstanding=128"
    ));
    assert_near(stream_gb_s(&report, "deep") / stream_gb_s(&report, "main"), 8.0, 0.05);
    assert_eq!(report.bottleneck.resource, "ssd0.link");
}

#[test]
fn reads_beside_writes_get_what_they_get_under_burst() {
    let settings = format!(
        "{ONE_DRIVE} ssd.preset=sn640 workload.block_size=128KiB workload.outstanding=32 \
         stream.writer.block_size=128KiB stream.writer.outstanding=32 stream.writer.pattern=write"
    );
    let (fluid, burst) = (flow(&settings), run_preset("example/default", &settings));
    assert!(stream_gb_s(&burst, "main") > 4.0 * stream_gb_s(&burst, "writer"));
    for name in ["main", "writer"] {
        assert_near(stream_gb_s(&fluid, name), stream_gb_s(&burst, name), 0.05);
    }
}

#[test]
fn a_write_that_fits_the_buffer_goes_at_the_links_rate_and_a_long_one_at_the_dies() {
    let writes = |count| {
        format!(
            "{ONE_DRIVE} ssd.preset=qlc ssd.state=filled workload.block_size=1MiB workload.outstanding=16 workload.pattern=write workload.requests={count}"
        )
    };
    let (short, long) = (flow(&writes(128)), flow(&writes(1_000_000)));
    assert_near(gb_s(&short), gb_s(&run(&writes(128))), 0.05);
    assert!(gb_s(&short) > 1.8 * gb_s(&long));
    assert_eq!((long.total.all.bytes, long.bottleneck.resource.as_str()), (1_000_000 << 20, "ssd0.dies"));
}

#[test]
fn an_slc_cache_speeds_only_the_writes_that_fit_it() {
    let rate = |gib: u64| {
        gb_s(&flow(&format!(
            "{ONE_DRIVE} ssd.preset=980pro ssd.state=filled workload.block_size=1MiB workload.outstanding=8 workload.pattern=write workload.requests={}",
            gib << 10
        )))
    };
    let (within, beyond) = (rate(50), rate(800));
    let direct = gb_s(&flow(&format!(
        "{ONE_DRIVE} ssd.preset=980pro ssd.state=filled ssd.ftl.slc_cache=0B workload.block_size=1MiB workload.outstanding=8 workload.pattern=write"
    )));
    let (bytes, cached) = (800.0 * 1.073_741_824, 114.0);
    assert!(within > 1.5 * direct);
    assert_near(beyond, bytes / (cached / within + (bytes - cached) / direct), 0.02);
}

#[test]
fn an_hour_costs_no_more_events_than_a_second_and_gives_no_percentiles() {
    let [second, hour] = ["1s", "3600s"].map(|time| flow(&format!("{BULK} workload.duration={time}")));
    assert_eq!(second.events, hour.events);
    assert_near(hour.total.all.bytes as f64, 3600.0 * second.total.all.bytes as f64, 1e-6);
    assert_near(iops(&hour) * mean_us(&hour) / 1e6, 16.0, 1e-6);
    assert_eq!((hour.total.all.latency_us.p50, hour.total.all.latency_us.p99), (None, None));
}

#[test]
fn a_run_repeats_exactly_whether_or_not_its_probes_are_known() {
    let json = || serde_json::to_string(&flow(&format!("{BULK} workload.pattern=randrw seed=23"))).unwrap();
    assert_eq!(json(), json());
}

#[test]
fn an_open_loop_gets_what_it_offers_until_the_machine_is_full() {
    let offered = |rate| flow(&format!("arch.preset=gds workload.block_size=1MiB workload.rate={rate}"));
    let (light, heavy) = (offered("1k"), offered("200k"));
    assert_near(iops(&light), 1e3, 1e-6);
    assert_eq!(
        (light.bottleneck.resource.as_str(), light.total.all.latency_us.mean),
        ("workload.rate", None)
    );
    assert!(heavy.is_overloaded() && gb_s(&heavy) < 64.0);
}

#[test]
fn a_scale_model_gives_the_rate_the_meters_and_the_price_of_the_whole_machine() {
    let settings = "arch.preset=nvmeof-gds topology.nodes=6 gpu.count=6 target.count=6 ssd.count=36 ssd.preset=sn640 \
        workload.block_size=256KiB workload.outstanding=384";
    let (fluid, burst) = (flow(settings), run_preset("example/default", settings));
    assert!(note(&fluid, "scale-model").is_some());
    assert_near(gb_s(&fluid), gb_s(&burst), 0.05);
    // One drive differs from the next by chance, in a probe and in a default window alike.
    let links = |report| (0..36).map(|drive| utilisation(report, &format!("ssd{drive}.link"))).sum::<f64>();
    assert_near(links(&fluid), links(&burst), 0.03);
    for resource in ["nic5.rate", "target5.nic0.rate"] {
        assert_near(utilisation(&fluid, resource), utilisation(&burst, resource), 0.1);
    }
    assert_eq!(fluid.price.whole.dollars, burst.price.whole.dollars);
}

#[test]
fn a_second_epoch_is_read_from_a_page_cache_that_holds_it() {
    let epochs = |cache: &str| {
        flow(&format!(
            "arch.preset=host-only arch.cache={cache} ssd.preset=sn640 ssd.count=1 workload.preset=training \
             workload.training.compute=0us workload.training.checkpoint=unset"
        ))
    };
    assert_near(job_us(&epochs("2GiB")) / job_us(&epochs("64MiB")), 0.57, 0.1);
}

#[test]
fn the_cores_utilisation_is_a_mean_over_the_jobs_threads_and_not_over_a_probes() {
    let settings =
        "arch.preset=host-only arch.cache=8GiB workload.preset=training workload.training.dataset.workers=16";
    let burst = run_preset("example/default", settings);
    assert_near(utilisation(&flow(settings), "host.cores"), utilisation(&burst, "host.cores"), 0.25);
}

/// Two steps of training and a save, under `flow` and under `burst`.
fn trained(settings: &str) -> [Report; 2] {
    let job = "workload.preset=training arch.preset=gds workload.training.epochs=1 workload.training.steps=2";
    let settings = format!("{job} {settings}").replace("SAVE", "workload.training.checkpoint");
    [flow(&settings), run_preset("example/default", &settings)]
}

#[test]
fn an_all_reduce_meets_the_leaves_uplinks_and_only_the_node_that_saves_wears_its_drive() {
    let [fluid, burst] = trained(
        "topology.nodes=4 gpu.count=4 ssd.count=4 collective.size=16MiB net.nodes_per_leaf=2 net.oversubscription=64",
    );
    assert_near(job_us(&fluid), job_us(&burst), 0.05);
    assert_near(fluid.drive_life_years.unwrap(), burst.drive_life_years.unwrap(), 0.2);
}

#[test]
fn a_flush_does_not_wait_for_the_slc_cache_to_empty() {
    let [fluid, burst] = trained("ssd.preset=980pro ssd.count=1 SAVE.size=2GiB");
    assert_near(job_us(&fluid), job_us(&burst), 0.05);
}

#[test]
fn buffered_writes_are_durable_no_sooner_than_the_drives_can_take_them() {
    let save = |arch: &str| {
        let job = "ssd.preset=pm9a3 ssd.count=1 workload.training.steps=1 workload.training.checkpoint={size='200GiB',threads=8}";
        job_us(&flow(&format!("arch.preset=host-only {arch} {job}")))
    };
    assert!(save("arch.cache=64GiB") >= 0.98 * save(""));
}

#[test]
fn a_gpu_with_most_of_a_counted_run_sets_its_time() {
    let settings = format!(
        "{BULK} workload.outstanding=512 topology.nodes=4 gpu.count=4 ssd.count=4 workload.gpu_shares=100,1,1,1 workload.requests=1000"
    );
    assert_near(gb_s(&flow(&settings)), gb_s(&run(&settings)), 0.05);
}

const STEPS: &str = "workload.phases=p workload.rounds=64 workload.block_size=1MiB workload.phase.p.compute=500us \
                     workload.phase.p.read.count=8 workload.phase.p.read.size=1MiB";
const WRITES: &str = "workload.phase.p.write.count=4 workload.phase.p.write.size=1MiB";

fn both(settings: &str) -> [Report; 2] {
    [flow(settings), run_preset("example/default", settings)]
}

#[test]
fn short_steps_beside_a_stream_take_as_long_as_under_burst() {
    let [fluid, burst] = both(&format!(
        "arch.preset=gds {STEPS} {WRITES} stream.bg.pattern=read stream.bg.block_size=1MiB stream.bg.outstanding=32"
    ));
    assert_near(job_us(&fluid), job_us(&burst), 0.05);
    assert_near(stream_gb_s(&fluid, "bg"), stream_gb_s(&burst, "bg"), 0.1);
}

#[test]
fn short_steps_that_gather_their_writes_take_as_long_as_under_burst() {
    let [fluid, burst] =
        both(&format!("arch.preset=gds gpu.count=2 {STEPS} {WRITES} workload.phase.p.aggregate=true"));
    assert_near(job_us(&fluid), job_us(&burst), 0.05);
}

#[test]
fn what_gpu_threads_prefetch_counts_as_moved() {
    let job = flow(&format!("arch.preset=ssd-centric arch.prefetch=1 {STEPS}")).job.unwrap();
    assert_eq!(job.moved_bytes, 64 * (8 << 20));
}

#[test]
fn warps_that_wait_beyond_the_probed_depth_count_in_the_gpus_share() {
    let [fluid, burst] =
        both("arch.preset=bam workload.block_size=128KiB workload.outstanding=4096 ssd.count=1");
    assert_near(fluid.cost.gpu_fraction, burst.cost.gpu_fraction, 0.05);
}

#[test]
fn an_epoch_of_one_step_gets_a_note() {
    let has_note = |files: u32| {
        let settings = format!(
            "workload.preset=training workload.training.batch=4 workload.training.dataset.files={files}"
        );
        note(&flow(&format!("arch.preset=gds {settings}")), "one-step-epochs").is_some()
    };
    assert_eq!([7, 8].map(has_note), [true, false]);
}

#[test]
fn overwrites_of_dirty_pages_reach_the_drive_once() {
    let [fluid, burst] = both(
        "arch.preset=cpu-mediated arch.cache=8GiB workload.phases=p workload.rounds=100 workload.block_size=1MiB \
         workload.phase.p.write.count=16 workload.phase.p.write.size=1MiB workload.phase.p.write.span=64MiB",
    );
    assert_near(job_us(&fluid), job_us(&burst), 0.05);
    assert_near(fluid.drive_life_years.unwrap(), burst.drive_life_years.unwrap(), 0.1);
}

#[test]
fn a_light_writer_beside_a_reader_wears_the_drives_as_it_does_alone() {
    let writer = "stream.w.pattern=write stream.w.block_size=1MiB stream.w.rate=50";
    let life = |settings: &str| flow(settings).drive_life_years.unwrap();
    let alone = life(&format!("{BULK} workload.pattern=write workload.rate=50"));
    assert_near(life(&format!("{BULK} {writer} seed=5")), alone, 0.05);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn writes_through_a_page_cache_that_no_probe_fills_go_no_faster_than_the_drives() {
    let [fluid, burst] = both(
        "arch.preset=cpu-mediated ssd.preset=qlc ssd.count=8 gpu.count=2 workload.block_size=1MiB workload.outstanding=64 \
         workload.pattern=randwrite stream.other.block_size=128KiB stream.other.outstanding=8 stream.other.pattern=write",
    );
    assert_near(gb_s(&fluid), gb_s(&burst), 0.05);
}

#[test]
fn what_fluids_cannot_stand_for_is_refused_with_the_name_of_burst() {
    let cases = [
        ("", "requests of 4KiB"),
        ("workload.block_size=1MiB stream.small.block_size=64KiB", "`stream.small` makes requests of 64KiB"),
        ("workload.preset=embedding-lookup arch.preset=gds", "the application makes requests of"),
        (&format!("arch.preset=ssd-centric {STEPS} workload.block_size=4KiB"), "by `workload.block_size`"),
        (
            &format!("arch.preset=gds {STEPS} {WRITES} stream.bg.pattern=write stream.bg.block_size=1MiB"),
            "GC depends on",
        ),
        ("workload.preset=moe-experts", "which lines or pages a cache holds"),
        ("workload.block_size=1MiB topology.nodes=4 gpu.count=4 ssd.count=6", "the nodes differ"),
        (
            "workload.preset=training workload.training.checkpoint.size=4KiB",
            "a checkpoint makes requests of 4KiB",
        ),
        (&format!("{BULK} gpu.count=2 workload.gpu_shares=1,9"), "a node has several GPUs"),
        (
            &format!("{BULK} gpu.count=2 topology.nodes=2 workload.gpu_shares=1,9 workload.rate=5000"),
            "divides a rate unequally",
        ),
        (
            "arch.preset=cpu-mediated arch.cache=4GiB workload.preset=training stream.bg.pattern=read stream.bg.block_size=1MiB stream.bg.outstanding=16",
            "a stream evicts",
        ),
        (
            &format!(
                "arch.preset=cpu-mediated {STEPS} workload.phase.p.read.distribution=uniform workload.phase.p.read.span=256MiB"
            ),
            "mix hits in the page cache with misses",
        ),
        ("workload.block_size=1MiB gpu.count=2 collective.size=1GiB", "an all-reduce"),
        (
            "workload.preset=training workload.training.dataset.sample_size=100kB",
            "a worker makes requests of",
        ),
    ];
    for (settings, cause) in cases {
        let error = refusal(&format!("fidelity=flow {settings}"));
        assert!(error.contains(cause) && error.contains("use `burst`"), "{error}");
    }
}
