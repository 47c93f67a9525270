//! One machine shared by several architectures, and by an all-reduce.

use crate::*;

const FLOOD: &str = "ssd.preset=ideal ssd.link=gen5x4 workload.block_size=64KiB workload.outstanding=256 workload.warmup=1ms workload.duration=2ms";
const ALL_REDUCE: &str = "collective.size=8MiB collective.nodes=4";

fn bus_gb_s(report: &Report) -> f64 {
    report.collective.as_ref().unwrap().bus_bandwidth_gb_s
}

fn drives(settings: &str) -> u32 {
    with(Config::load("example/default"), settings).unwrap().resolve().unwrap().devices().ssd
}

#[test]
fn drives_move_to_a_pool_unless_a_stream_keeps_local_ones() {
    let both = "stream.far.arch.preset=nvmeof-gds";
    let settings = ["arch.preset=nvmeof-gds target.drives=9", both, &format!("{both} target.drives=9")];
    assert_eq!(settings.map(drives), [4, 8, 13]);
}

#[test]
fn a_remote_stream_leaves_the_local_drives_to_the_other() {
    let beside = |preset: &str| {
        let other =
            format!("stream.b.arch.preset={preset} stream.b.block_size=64KiB stream.b.outstanding=16");
        run(&format!("arch.preset=gds {FLOOD} workload.outstanding=16 ssd.count=1 {other}"))
    };
    let (shared, apart) = (beside("gds"), beside("nvmeof-gds"));
    assert_near(gb_s(&apart), 2.0 * gb_s(&shared), 0.05);
    assert!(utilisation(&apart, "nic0.rate") > 0.2 && utilisation(&shared, "nic0.rate") == 0.0);
}

#[test]
fn a_streams_architecture_starts_from_its_preset_or_else_from_the_main_one() {
    let lone = "workload.outstanding=1 workload.requests=20 ssd.preset=ideal stream.b.requests=20";
    let inherited = run(&format!("{lone} stream.b.arch.transport=nvme-of stream.b.arch.threads=2"));
    assert_eq!(inherited.cost.cpu_cores, 0.0);
    assert!(note(&inherited, "unused-key").unwrap().contains("`stream.b.arch.threads`"));
    let own = run(&format!("{lone} stream.b.arch.preset=nvme-tcp stream.b.arch.threads=2 nic.rate=100Gb/s"));
    assert!(own.cost.cpu_cores > 0.0 && note(&own, "unused-key").is_none());
    assert!(refusal("stream.b.arch.route=pinned").contains("`stream.b.arch.route`"));
    assert!(refusal("workload.arch.preset=gds").contains("`workload.arch`"));
}

#[test]
fn a_phase_moves_its_data_by_the_stream_that_it_names() {
    let job = |more: &str| {
        let small = "workload.phase.train.steps=1 workload.phase.save.write.count=2 ssd.preset=ideal";
        run_preset("example/local-and-remote", &format!("{small} {more}"))
    };
    for main in ["gds", "bam"] {
        let (fast, slow) =
            (job(&format!("arch.preset={main}")), job(&format!("arch.preset={main} nic.rate=25Gb/s")));
        let (own, far) = (&fast.streams["main"], &fast.streams["checkpoints"]);
        assert_eq!(
            (own.write.bytes, own.read.bytes, far.write.bytes, far.read.bytes),
            (0, 64 << 20, 64 << 20, 0)
        );
        let mean = |report: &Report, stream: &str| report.streams[stream].all.latency_us.mean.unwrap();
        assert_near(mean(&slow, "main"), mean(&fast, "main"), 0.02);
        assert!(mean(&slow, "checkpoints") > 4.0 * mean(&fast, "checkpoints"));
    }
    let misnamed = with(Config::load("example/local-and-remote"), "workload.phase.save.stream=other");
    assert!(misnamed.unwrap().run().unwrap_err().to_string().contains("`workload.phase.save.stream`"));
}

#[test]
fn a_ring_moves_its_data_twice_less_two_shares_at_the_rate_of_its_slowest_link() {
    let quiet = "workload.outstanding=1 workload.warmup=0us workload.duration=3ms collective.size=16MiB";
    for (machine, gpus, rate) in [
        ("collective.nodes=4", 4.0, 49e9),
        ("topology.nodes=4 gpu.count=4", 4.0, 49e9),
        ("gpu.count=4 collective.sms=2", 4.0, 50e9),
    ] {
        let stats = run(&format!("{quiet} {machine}")).collective.unwrap();
        assert_near(stats.time_us.unwrap(), 16.0 * 1048576.0 * 2.0 * (gpus - 1.0) / gpus / rate * 1e6, 0.08);
    }
    assert!(refusal(quiet).contains("`collective.size`"));
}

#[test]
fn an_all_reduce_takes_the_nic_from_a_pool_and_only_the_gpus_link_from_local_drives() {
    let both = |settings: &str| {
        ["", ALL_REDUCE].map(|more| run(&format!("{FLOOD} nic.rate=100Gb/s {settings} {more}")))
    };
    let ([alone, beside], [local, local_beside]) = (both("arch.preset=nic-pooled"), both("ssd.count=1"));
    assert!(gb_s(&beside) < 0.75 * gb_s(&alone) && bus_gb_s(&beside) < 0.75 * bus_gb_s(&local_beside));
    assert_near(gb_s(&local_beside), gb_s(&local), 0.03);
    assert_eq!(local_beside.bottleneck.resource, "ssd0.link");
    let [full, full_beside] = both("gpu.link=gen4x8 topology.uplink=gen5x16");
    assert!(gb_s(&full_beside) < 0.9 * gb_s(&full));
}

#[test]
fn an_all_reduce_takes_sms_from_kernels() {
    let job = |more: &str| {
        let train =
            "workload.phase.train.steps=1 workload.phase.save.every=9 ssd.preset=ideal collective.period=1s";
        run_preset("workload/checkpoint", &format!("{train} {more}")).job.unwrap().time_us
    };
    assert_near(job(&format!("{ALL_REDUCE} collective.sms=33")) / job(""), 132.0 / 99.0, 0.02);
}

#[test]
fn an_all_reduce_shares_nvlink_with_the_gathering_of_a_checkpoint() {
    let time = |reduce: &str| {
        let save = "p.write.count=16 p.write.size=1MiB p.aggregate=true ssd.preset=ideal gpu.count=2 gpu.nvlink=5GB/s";
        crate::applications::job(&crate::applications::phase(&format!("arch.preset=gds {save} {reduce}")))
            .time_us
    };
    assert!(time("collective.size=64MiB") > 1.3 * time(""));
}
