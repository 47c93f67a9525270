//! The network and the NICs against sums by hand, on links that carry a byte a nanosecond.

mod network;
mod nic;

use gpuiosim_sim_core::{Bandwidth, Duration};

use super::{NetParams, NicParams};
use crate::hardware::fabric::{Fabric, InputBuffer, PortSpec, RouteLeg, RouteSpec};
use crate::testing::scenario;

/// In nanoseconds.
const NIC: u64 = 350;
const CABLE: u64 = 50;
const SWITCH: u64 = 400;
const PCIE: u64 = 100;
/// From one NIC to another under the same switch.
const FLIGHT: u64 = 2 * NIC + 2 * CABLE + SWITCH;
/// Bytes that RoCE adds to each packet.
const HEADERS: u64 = 82;

fn params(settings: &str) -> (NetParams, NicParams) {
    let scenario = scenario(&format!(
        "nic.rate='8Gb/s' nic.latency='{NIC}ns' net.cable_latency='{CABLE}ns' net.switch_latency='{SWITCH}ns' \
         net.protocol='roce' net.mtu='4KiB' {settings}"
    ));
    (scenario.net, scenario.nic)
}

/// A new path of one port between a NIC and its host, whose TLPs carry 256 B.
fn pcie(rate: Bandwidth, fabric: &mut Fabric) -> RouteSpec {
    let latency = Duration::from_ns(PCIE);
    let port = fabric.add_port(PortSpec {
        owner: "pcie".into(),
        meter: gpuiosim_sim_core::Meter::server("link", "a PCIe link"),
        rate,
        request_overhead: 24,
        completion_overhead: 20,
        buffer: InputBuffer {
            bytes: 1 << 20,
            read_requests: 128,
            return_delay: latency,
            relaxed_ordering: true,
            too_small: None,
        },
        transmit_buffer: 8192,
        iommu: None,
    });
    let legs = vec![RouteLeg { port, latency, recut: None }];
    RouteSpec { lead: Duration::ZERO, legs, write_payload: 256, completion_payload: 256, memory: None }
}
