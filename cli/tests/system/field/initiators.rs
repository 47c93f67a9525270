//! What must hold of every design that changes who issues the I/O, or what it passes through.

use crate::applications::{PRESETS, application, job};
use crate::*;

/// Each with settings that make its limits bind in a small run.
const DESIGNS: [(&str, &str); 14] = [
    ("pipelined", "arch.threads=1"),
    ("nvmmu", "arch.staging_pool=16KiB arch.staging=8KiB"),
    ("spdk-copy", "arch.batch=4"),
    ("directstorage", "arch.staging_pool=64KiB arch.staging=64KiB"),
    ("spin", "arch.split.resident=0.5 arch.cache=256KiB"),
    ("cam", "arch.relay.gather=40 arch.batch=3 arch.queue_depth=2"),
    ("agile", "arch.service_warps=1 arch.cache=1MiB"),
    ("scada", "arch.relay.slots=20 arch.cache=1MiB"),
    ("dcs", "arch.relay.slots=3 gpu.count=2"),
    ("dpu", "arch.relay.servers=3 arch.queue_depth=4 gpu.count=2"),
    ("npu", "gpu.preset=npu"),
    ("geminifs", "arch.metadata.cache=8KiB arch.metadata.file_size=1MiB"),
    ("gofs", "arch.metadata.cache=16KiB arch.metadata.dirty=8KiB arch.cache=1MiB"),
    ("gmt", "arch.cache=512KiB"),
];

#[test]
fn every_request_completes_once_and_the_figures_add_up() {
    let loads = [
        "workload.pattern=randrw workload.span=4MiB workload.outstanding=100",
        "workload.pattern=read workload.block_size=1000 workload.outstanding=7 arch.transport=nvme-of",
        "workload.pattern=randrw workload.block_size=200KiB workload.span=64MiB workload.rate=50k",
    ];
    for (design, tight) in DESIGNS {
        for load in loads {
            let settings = format!("arch.preset={design} {tight} {load} workload.requests=300");
            assert_eq!(gpuiosim::extend::violations(&run(&settings), 300), [""; 0], "{settings}");
        }
    }
}

#[test]
fn every_application_asks_for_the_same_and_its_stages_add_up() {
    for (preset, smaller) in PRESETS {
        let asked = |report: &Report| (report.total.all.requests, report.total.all.bytes, job(report).items);
        let expected = asked(&application(preset, &format!("{smaller} arch.preset=gds")));
        for design in DESIGNS.map(|design| design.0).into_iter().chain(["bam gpu.preset=npu"]) {
            let report = application(preset, &format!("{smaller} arch.preset={design}"));
            assert_eq!(asked(&report), expected, "{preset} under {design}");
            assert_near(report.stages_us.values().sum(), mean_us(&report), 1e-6);
        }
    }
}

#[test]
fn burst_agrees_with_packet() {
    for (design, _) in DESIGNS {
        let load = "ssd.preset=ideal workload.outstanding=4 workload.requests=100 workload.span=1GiB";
        let [burst, packet] = ["burst", "packet"]
            .map(|fidelity| run(&format!("arch.preset={design} {load} fidelity={fidelity}")));
        assert_near(iops(&burst), iops(&packet), 0.02);
        assert_near(mean_us(&burst), mean_us(&packet), 0.03);
    }
}

#[test]
fn each_can_serve_a_stream_beside_a_cache_that_is_not_its_own() {
    for design in ["cam", "dcs", "gofs", "spin", "directstorage"] {
        let report = run(&format!(
            "workload.requests=200 arch.cache=1MiB stream.other.arch.preset={design} stream.other.requests=200"
        ));
        assert_eq!(gpuiosim::extend::violations(&report, 400), [""; 0], "{design}");
        assert_eq!(counter(&report, "cache.fills"), 200.0, "{design}");
    }
}

#[test]
fn parts_that_cannot_work_together_are_refused_with_the_reason() {
    let cases = [
        ("cam arch.threads=65", "65 polling threads"),
        ("dcs nic.count=0", "nic.count"),
        ("scada arch.transport=loopback", "no drives for a relay"),
        ("scada arch.ordering=extra-read", "shared GPU protocol"),
        ("nvmmu arch.stack=spdk", "needs a kernel stack"),
        ("directstorage arch.route=peer", "the `pinned` route"),
        ("spin arch.cache=0B", "page cache"),
        ("gds arch.file_system=gpu", "needs GPU threads"),
        ("gmt arch.cache=0B", "needs a cache in the GPU"),
    ];
    for (settings, reason) in cases {
        let refusal = refusal(&format!("arch.preset={settings}"));
        assert!(refusal.contains(reason), "{settings}: {refusal}");
    }
}
