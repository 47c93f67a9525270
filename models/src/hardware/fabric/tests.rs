//! The fabric against arithmetic, on ports that carry a byte a nanosecond or four.

use gpuiosim_sim_core::{Bandwidth, Duration};

use super::rig::{RigEvent, finish};
use super::*;

const HOP: Duration = Duration::from_ns(100);

struct Bench {
    fabric: Fabric,
    agenda: Agenda<RigEvent>,
}

impl Bench {
    fn new(packet_fidelity: bool) -> Self {
        Self { fabric: Fabric::new(packet_fidelity), agenda: Agenda::default() }
    }

    fn port(&mut self, bytes_per_ns: f64, buffer: u32, relaxed_ordering: bool) -> PortId {
        self.fabric.add_port(PortSpec {
            owner: "port".into(),
            meter: gpuiosim_sim_core::Meter::server("link", "a port"),
            rate: Bandwidth(bytes_per_ns * 1e9),
            request_overhead: 24,
            completion_overhead: 20,
            buffer: InputBuffer {
                bytes: buffer,
                read_requests: 127,
                return_delay: HOP,
                relaxed_ordering,
                too_small: None,
            },
            transmit_buffer: 4096,
            iommu: None,
        })
    }

    fn ample(&mut self, bytes_per_ns: f64) -> PortId {
        self.port(bytes_per_ns, 1 << 20, true)
    }

    fn route(&mut self, ports: &[PortId]) -> RouteId {
        let legs = ports.iter().map(|&port| RouteLeg { port, latency: HOP, recut: None }).collect();
        self.fabric.add_route(&RouteSpec {
            lead: Duration::ZERO,
            legs,
            write_payload: 256,
            completion_payload: 256,
            memory: None,
        })
    }

    fn dma(&mut self, out: &[PortId], back: &[PortId], tags: u32) -> Dma {
        Dma {
            out: self.route(out),
            back: self.route(back),
            reader: self.fabric.add_read_engine("nic".into(), crate::hardware::fabric::READ_TAGS, tags, 512),
        }
    }

    fn stream(&mut self, route: RouteId, bytes: u64, label: u16) {
        let transfer = self.transfer(route, bytes, label);
        self.fabric.stream(transfer, None, &mut self.agenda);
    }

    fn post(&mut self, route: RouteId, bytes: u64, label: u16) {
        let transfer = self.transfer(route, bytes, label);
        self.fabric.post(transfer, &mut self.agenda);
    }

    fn transfer(&mut self, route: RouteId, bytes: u64, label: u16) -> PostedWrite {
        PostedWrite { route, address: 0, bytes, delivered: Some(self.agenda.hold(RigEvent::Ended(label))) }
    }

    fn finish(&mut self) -> Vec<u64> {
        finish(&mut self.fabric, &mut self.agenda)
    }
}

fn in_both_fidelities(test: impl Fn(Bench)) {
    [false, true].map(Bench::new).into_iter().for_each(test);
}

#[test]
fn a_write_is_cut_at_the_payload_size_padded_and_charged_a_header_for_each_part() {
    for (bytes, wire) in [(4, 28), (256, 280), (257, 280 + 28), (4096, 4480), (10_000, 10_000 + 40 * 24)] {
        in_both_fidelities(|mut bench| {
            let port = bench.ample(1.0);
            let route = bench.route(&[port]);
            bench.stream(route, bytes, 0);
            assert_eq!(bench.finish(), [wire + 100], "{bytes} B");
        });
    }
}

#[test]
fn a_read_is_a_request_for_each_512_bytes_and_then_completions() {
    let mut bench = Bench::new(false);
    let (out, back) = (bench.ample(1.0), bench.ample(1.0));
    let dma = bench.dma(&[out], &[back], 256);
    bench.fabric.read(dma, 0, 4096, bench.agenda.hold(RigEvent::Ended(0)), &mut bench.agenda);
    assert_eq!(bench.finish(), [8 * 24 + 100 + 4416 + 100]);
}

/// Two senders whose routes merge, with the way back to the first.
fn merging(packet_fidelity: bool) -> (Bench, Dma, RouteId) {
    let mut bench = Bench::new(packet_fidelity);
    let [near, other, merged, back, last] = [(); 5].map(|()| bench.ample(1.0));
    let (dma, beside) = (bench.dma(&[near, merged], &[back, last], 256), bench.route(&[other, merged]));
    bench.fabric.fold_hops();
    (bench, dma, beside)
}

#[test]
fn a_folded_read_takes_one_event_and_as_long_as_its_packets() {
    let [folded, packets] = [false, true].map(|packet_fidelity| {
        let (mut bench, dma, _) = merging(packet_fidelity);
        bench.fabric.priority_read(dma, 0, 64, bench.agenda.hold(RigEvent::Ended(0)), &mut bench.agenda);
        (bench.finish(), bench.agenda.processed())
    });
    assert_eq!(folded, (vec![24 + 84 + 4 * 100], 1));
    assert_eq!(packets.0, folded.0);
}

#[test]
fn doorbells_that_two_senders_ring_at_once_take_turns_and_do_not_go_by_sender() {
    let (mut bench, dma, beside) = merging(false);
    for (label, route) in (0..).zip([[dma.out; 8], [beside; 8]].concat()) {
        bench.post(route, 4, label);
    }
    let ends = bench.finish();
    assert!(ends[8] < ends[1] && ends[7] < ends[15] + 28, "{ends:?}");
}

#[test]
fn a_read_of_one_tag_does_not_leave_the_bursts_behind_it_in_pieces() {
    let events = |small_reads| {
        let mut bench = Bench::new(false);
        let (out, back) = (bench.ample(1.0), bench.ample(1.0));
        let dma = bench.dma(&[out], &[back], 768);
        for bytes in std::iter::repeat_n([512, 4096], small_reads).flatten().chain([16 << 20]) {
            bench.fabric.read(dma, 0, bytes, bench.agenda.hold(RigEvent::Ended(0)), &mut bench.agenda);
        }
        bench.finish();
        bench.agenda.processed() as f64
    };
    assert!(events(40) < 1.1 * events(0));
}

#[test]
fn one_tag_allows_one_request_for_each_round_trip() {
    in_both_fidelities(|mut bench| {
        let (out, back) = (bench.ample(1.0), bench.ample(1.0));
        let dma = bench.dma(&[out], &[back], 1);
        bench.fabric.read(dma, 0, 4096, bench.agenda.hold(RigEvent::Ended(0)), &mut bench.agenda);
        assert_eq!(bench.finish(), [8 * (24 + 100 + 552 + 100)]);
    });
}

#[test]
fn four_narrow_links_fill_one_that_is_four_times_as_wide() {
    in_both_fidelities(|mut bench| {
        let wide = bench.ample(4.0);
        let routes: Vec<_> = (0..4).map(|_| (bench.ample(1.0), wide)).collect();
        let routes: Vec<_> = routes.into_iter().map(|(narrow, wide)| bench.route(&[narrow, wide])).collect();
        bench.fabric.fold_hops();
        (0..).zip(routes).for_each(|(label, route)| bench.stream(route, 100 * 4096, label));
        let last = bench.finish().into_iter().max().unwrap();
        assert!((100 * 4480 + 200..100 * 4480 + 300).contains(&last), "{last}");
    });
}

#[test]
fn a_doorbell_does_not_wait_behind_a_megabyte() {
    let mut bench = Bench::new(false);
    let port = bench.ample(1.0);
    let route = bench.route(&[port]);
    bench.stream(route, 1 << 20, 0);
    bench.post(route, 4, 1);
    assert_eq!(bench.finish()[1], 4480 + 28 + 100);
}

#[test]
fn a_buffer_of_one_packet_allows_one_packet_for_each_round_trip_of_credit() {
    in_both_fidelities(|mut bench| {
        let ports = [bench.port(1.0, 256, true), bench.ample(1.0)];
        let route = bench.route(&ports);
        bench.fabric.fold_hops();
        bench.stream(route, 4096, 0);
        assert_eq!(bench.finish(), [16 * (280 + 100 + 100)]);
    });
}

#[test]
fn a_full_buffer_holds_up_traffic_for_an_idle_port() {
    let end_beside_a_jam = |buffer| {
        let mut bench = Bench::new(false);
        let (shared, slow, idle) = (bench.port(4.0, buffer, true), bench.ample(0.1), bench.ample(4.0));
        let routes = [bench.route(&[shared, slow]), bench.route(&[shared, idle])];
        (0..).zip(routes).for_each(|(label, route)| bench.stream(route, 1 << 20, label));
        bench.finish()[1]
    };
    assert!(end_beside_a_jam(32 << 10) > 15 * end_beside_a_jam(1 << 24));
}

/// A stalled write, a read in the same direction, and a completion in the same direction: when each ends.
fn behind_a_stalled_write(relaxed_ordering: bool) -> Vec<u64> {
    let mut bench = Bench::new(false);
    let (shared, slow) = (bench.port(1.0, 256, relaxed_ordering), bench.ample(0.01));
    let (idle, back) = (bench.ample(1.0), bench.ample(1.0));
    let jammed = bench.route(&[shared, slow]);
    let (along, against) = (bench.dma(&[shared, idle], &[back], 8), bench.dma(&[back], &[shared, idle], 8));
    bench.post(jammed, 512, 0);
    bench.fabric.priority_read(along, 0, 64, bench.agenda.hold(RigEvent::Ended(1)), &mut bench.agenda);
    bench.fabric.priority_read(against, 0, 64, bench.agenda.hold(RigEvent::Ended(2)), &mut bench.agenda);
    bench.finish()
}

#[test]
fn only_a_completion_with_relaxed_ordering_passes_a_stalled_write() {
    let (relaxed, strict) = (behind_a_stalled_write(true), behind_a_stalled_write(false));
    let credit_back = 28_000;
    assert!(relaxed[1] > credit_back && strict[1] > credit_back, "a read never passes");
    assert!(relaxed[2] < 1_000 && strict[2] > credit_back, "{relaxed:?} {strict:?}");
}

#[test]
fn packet_fidelity_has_an_event_for_each_packet_at_each_hop() {
    let events = |packet_fidelity| {
        let mut bench = Bench::new(packet_fidelity);
        let ports = [bench.ample(1.0), bench.ample(1.0)];
        let route = bench.route(&ports);
        bench.fabric.fold_hops();
        bench.post(route, 4096, 0);
        assert_eq!(bench.finish(), [4480 + 200]);
        bench.agenda.processed()
    };
    assert_eq!((events(false), events(true)), (1, 2 * 16 + 1));
}
