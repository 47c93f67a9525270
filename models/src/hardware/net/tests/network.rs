//! Routes through one switch, and through leaves and spines.

use gpuiosim_sim_core::Bandwidth;

use super::{CABLE, FLIGHT, HEADERS, SWITCH, params, pcie};
use crate::hardware::fabric::Fabric;
use crate::hardware::fabric::rig::write_times;
use crate::hardware::net::Network;

const MIB: u64 = 1 << 20;
/// The nanoseconds that it takes on a NIC's link.
const MIB_TIME: f64 = (MIB + MIB / 4096 * HEADERS) as f64;

#[derive(Clone, Copy, Default)]
struct TestFlow {
    from: usize,
    to: usize,
    spine: usize,
    /// The rate of a PCIe link that it goes on to.
    onward: Option<Bandwidth>,
}

fn flow(from: usize, to: usize) -> TestFlow {
    TestFlow { from, to, ..TestFlow::default() }
}

/// When each flow's bytes have arrived, among four nodes with a NIC each.
fn times(settings: &str, flows: &[TestFlow], bytes: u64) -> Vec<u64> {
    let ((net, nic), mut fabric) = (params(settings), Fabric::new(false));
    let network = Network::new(&net, false, &[0, 1, 2, 3].map(|node| ("nic", node, &nic)), &mut fabric);
    let route = |&TestFlow { from, to, spine, onward }| {
        let onward = onward.map(|rate| pcie(rate, &mut fabric));
        fabric.add_route(&network.route_spec(from, to, spine, onward))
    };
    let routes: Vec<_> = flows.iter().map(route).collect();
    write_times(fabric, &routes, bytes)
}

/// The time until each flow has moved 1 MiB, in multiples of what one link takes for that, to a tenth.
fn slowdown(settings: &str, flows: &[TestFlow]) -> f64 {
    (times(settings, flows, MIB).into_iter().max().unwrap() as f64 / MIB_TIME * 10.0).round() / 10.0
}

#[test]
fn each_packet_of_the_mtu_pays_its_protocols_headers() {
    for (settings, overhead) in
        [("", 2 * HEADERS), ("net.mtu='1KiB'", 8 * HEADERS), ("net.protocol='infiniband'", 2 * 28)]
    {
        assert_eq!(times(settings, &[flow(0, 3)], 8192), [FLIGHT + 8192 + overhead], "{settings}");
    }
}

#[test]
fn a_route_to_another_leaf_crosses_two_more_cables_and_switches() {
    let time = |to| times("net.nodes_per_leaf=2", &[flow(0, to)], 64)[0];
    assert_eq!([1, 2].map(time), [0, 2 * (CABLE + SWITCH)].map(|more| FLIGHT + 64 + HEADERS + more));
}

#[test]
fn flows_share_a_link_only_in_the_same_direction() {
    assert_eq!(slowdown("", &[flow(0, 3), flow(1, 3), flow(2, 3)]), 3.0);
    assert_eq!(slowdown("", &[flow(0, 1), flow(1, 0), flow(2, 3)]), 1.0);
}

#[test]
fn oversubscription_slows_only_the_flows_that_leave_their_leaf() {
    let leaves = |ratio| format!("net.nodes_per_leaf=2 net.oversubscription={ratio}");
    assert_eq!(slowdown(&leaves("1.0"), &[flow(0, 2), flow(1, 3)]), 1.0);
    assert_eq!(slowdown(&leaves("4.0"), &[flow(0, 2), flow(1, 3)]), 4.0);
    assert_eq!(slowdown(&leaves("4.0"), &[flow(0, 1), flow(2, 3)]), 1.0);
}

#[test]
fn two_flows_that_fall_on_one_spine_get_half_of_what_two_spines_give() {
    let beside = |spine| {
        slowdown("net.nodes_per_leaf=2 net.spines=2", &[flow(0, 2), TestFlow { spine, ..flow(1, 3) }])
    };
    assert_eq!([0, 1, 2].map(beside), [2.0, 1.0, 2.0]);
}

#[test]
fn the_far_nic_cuts_packets_into_tlps_for_its_pcie_link() {
    let onward = TestFlow { onward: Some(Bandwidth(0.5e9)), ..flow(0, 1) };
    let ratio = times("", &[onward], MIB)[0] as f64 / (2 * (MIB + MIB / 256 * 24)) as f64;
    assert!((1.0..1.005).contains(&ratio), "{ratio}");
}

#[test]
fn a_slow_pcie_link_fills_the_buffers_and_holds_up_the_senders_other_flow() {
    let flows = [TestFlow { onward: Some(Bandwidth(0.1e9)), ..flow(0, 1) }, flow(0, 2)];
    let other = |buffer| times(&format!("net.port_buffer='{buffer}'"), &flows, MIB)[1] as f64 / MIB_TIME;
    // With room for all, the two only share the sender's link. Without, both go at the pace of the slow one.
    assert!((1.99..2.01).contains(&other("4MiB")), "{}", other("4MiB"));
    assert!((10.0..11.0).contains(&other("16KiB")), "{}", other("16KiB"));
}
