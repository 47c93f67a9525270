//! Incast, and what a NIC and congestion control do about it.

use crate::*;

const LARGE: &str =
    "arch.preset=nvmeof-gds workload.block_size=1MiB workload.outstanding=16 workload.requests=100";

#[test]
fn pauses_stall_a_bystander_of_an_incast_and_congestion_control_frees_it() {
    // DCQCN's connections start at the line rate, and take some 25 ms to settle.
    let [paused, fair, marked, trimmed] = ["", "nic.fair=true", "net.congestion=dcqcn", "net.congestion=uet"]
        .map(|more| {
            run_preset("example/incast", &format!("workload.warmup=30ms workload.duration=12ms {more}"))
        });
    let rate = |report: &Report, stream: &str| report.streams[stream].all.bandwidth_gb_s;
    [&paused, &fair, &trimmed].into_iter().for_each(|report| assert_near(rate(report, "main"), 12.2, 0.04));
    // Its cuts leave the link idle for about a tenth of the time, as they do under `packet`.
    assert_near(rate(&marked, "main"), 11.2, 0.05);
    assert!(rate(&fair, "victim") > 2.0 * rate(&paused, "victim"));
    assert!(rate(&marked, "victim").min(rate(&trimmed, "victim")) > 1.5 * rate(&fair, "victim"));
    assert!(counter(&marked, "net.marked_packets") > 0.0 && counter(&marked, "net.trimmed_packets") == 0.0);
    assert!(
        counter(&trimmed, "net.trimmed_packets") > 0.0 && counter(&trimmed, "topology.credit_stalls") == 0.0
    );
}

#[test]
fn congestion_control_changes_nothing_where_no_queue_builds_up() {
    let plain = gb_s(&run(LARGE));
    for congestion in ["dcqcn", "uet"] {
        for pattern in ["randread", "write"] {
            let more = format!("{LARGE} ssd.state=fresh workload.pattern={pattern}");
            assert_near(gb_s(&run(&format!("{more} net.congestion={congestion}"))), gb_s(&run(&more)), 0.03);
        }
    }
    assert_near(gb_s(&run(&format!("{LARGE} nic.fair=true"))), plain, 0.05);
}

#[test]
fn spraying_lets_one_connection_use_every_spine() {
    let spines =
        "net.nodes_per_leaf=1 net.spines=4 arch.threads=1 host.clock=5GHz ssd.count=1 nic.rate=100Gb/s";
    let [one, all] =
        ["pfc", "uet"].map(|congestion| gb_s(&run(&format!("{LARGE} {spines} net.congestion={congestion}"))));
    assert_near(one, 12.25 / 4.0, 0.02);
    assert!(all > 3.6 * one);
}

#[test]
fn flow_refuses_what_pauses_and_congestion_control_decide() {
    for (more, words) in [("", "pause"), ("net.congestion=dcqcn", "congestion control")] {
        let refused = with(Config::load("example/incast"), &format!("fidelity=flow {more}"))
            .and_then(|config| config.run());
        assert!(refused.unwrap_err().to_string().contains(words));
    }
}
