//! Events per request decide the speed and, unlike time, are the same on every machine.

use crate::*;

/// Each case of the benchmark, and the most events that it may take for a request.
const BUDGETS: [(&str, &str, f64); 10] = [
    ("bench/mqsim", "", 8.5),
    ("example/default", "arch.preset=host-only", 11.0),
    ("example/default", "arch.preset=cpu-mediated", 21.0),
    ("example/default", "arch.preset=cpu-pinned", 15.0),
    ("example/default", "arch.preset=gds", 12.5),
    ("example/default", "arch.preset=bam", 10.5),
    ("example/default", "arch.preset=ssd-centric", 7.0),
    ("example/default", "arch.preset=nic-pooled", 24.5),
    ("testbed/bam-a100", "workload.outstanding=20000", 10.0),
    ("example/default", "arch.preset=host-only ssd.state=steady workload.pattern=randwrite", 17.5),
];

#[test]
fn no_case_of_the_benchmark_takes_more_events_than_it_did() {
    let mut over = Vec::new();
    for (preset, settings, budget) in BUDGETS {
        let events =
            run_preset(preset, &format!("{settings} workload.requests=20000")).events as f64 / 20_000.0;
        over.extend((events > budget).then(|| format!("{preset} {settings}: {events:.1}")));
    }
    assert!(over.is_empty(), "{over:#?}");
}

#[test]
fn idle_time_takes_no_events() {
    for architecture in ARCHITECTURES {
        let events = |rate| {
            let settings = "workload.arrivals=even workload.requests=100";
            run(&format!("arch.preset={architecture} workload.rate={rate} {settings}")).events as f64
        };
        assert_near(events(1), events(1000), 0.02);
    }
}
