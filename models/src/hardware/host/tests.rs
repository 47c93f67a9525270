//! Cores, locks, buffer pools and the RAID card against arithmetic.

use gpuiosim_sim_core::{Duration, Rate, Readings, Time};

use super::{BOUNCE_BUFFERS, BufferPool, CUFILE_LOCK, Card, HOST_CORES, Host};
use crate::base::RequestId;
use crate::testing::scenario;

fn us(count: u64) -> Duration {
    Duration::from_us(count)
}

fn at(count: u64) -> Time {
    Time::ZERO + us(count)
}

/// A host of four cores, with threads that sleep when they wait.
fn host(threads: u32) -> Host {
    let mut host = Host::new("host".into(), HOST_CORES, 4);
    (0..threads).for_each(|_| _ = host.pin(false));
    host
}

/// The meters after 10 us.
fn meters(read: impl Fn(Time, &mut Readings)) -> Readings {
    let mut readings = Readings::default();
    read(at(10), &mut readings);
    readings
}

fn percent_busy(readings: &Readings, name: &str) -> Option<f64> {
    let all = readings.utilisations(us(10));
    all.iter().find(|resource| resource.name == name).map(|resource| (resource.share * 100.0).round())
}

fn core_us_billed(readings: &Readings) -> f64 {
    (readings.counter("cost.cores.host") * 1e6).round()
}

#[test]
fn threads_are_pinned_to_the_cores_in_turn_and_then_share_them() {
    let mut host = host(0);
    assert_eq!([(); 6].map(|()| host.pin(false)), [0, 1, 2, 3, 0, 1]);
}

#[test]
fn work_queues_on_its_own_core_and_on_no_other() {
    let mut host = host(2);
    assert_eq!([0, 0, 1].map(|core| host.work(core, at(1), us(3))), [at(4), at(7), at(4)]);
    assert_eq!(host.least_busy(), 1);
    assert_eq!([0, 1].map(|core| host.idle_time(core, at(6))), [None, Some(us(2))]);
}

#[test]
fn cores_take_one_lock_in_turn() {
    let ends = |is_shared| {
        let mut host = host(4);
        [0, 1, 2, 3].map(|core| {
            let lock = host.lock(CUFILE_LOCK, if is_shared { 0 } else { core as usize });
            host.work_under_lock(lock, core, at(0), us(2))
        })
    };
    assert_eq!(ends(true), [2, 4, 6, 8].map(at));
    assert_eq!(ends(false), [at(2); 4]);
}

#[test]
fn spinning_for_the_lock_holds_a_core_and_is_billed_but_the_lock_is_the_busy_resource() {
    let mut host = host(4);
    let lock = host.lock(CUFILE_LOCK, 0);
    (0..4).for_each(|core| _ = host.work_under_lock(lock, core, at(0), us(2)));
    assert_eq!(host.idle_time(3, at(5)), None);
    let readings = meters(|now, readings| host.read_meters(now, readings));
    assert_eq!(percent_busy(&readings, "host.cufile_serial"), Some(80.0));
    assert_eq!(percent_busy(&readings, "host.cores"), Some(20.0));
    assert_eq!(core_us_billed(&readings), 2.0 + 4.0 + 6.0 + 8.0);
}

#[test]
fn a_polling_core_is_billed_whole_but_is_busy_only_while_it_works() {
    for (polls, billed) in [(true, 10.0), (false, 3.0)] {
        let mut host = host(0);
        let core = host.pin(polls);
        host.work(core, at(0), us(3));
        let readings = meters(|now, readings| host.read_meters(now, readings));
        assert_eq!((percent_busy(&readings, "host.cores"), core_us_billed(&readings)), (Some(30.0), billed));
    }
}

#[test]
fn write_back_is_a_resource_only_while_its_thread_has_a_core_to_itself() {
    for (other_threads, expected) in [(3, Some(50.0)), (4, None)] {
        let mut host = host(other_threads);
        let core = host.pin_flusher();
        host.work(core, at(0), us(5));
        let readings = meters(|now, readings| host.read_meters(now, readings));
        assert_eq!(percent_busy(&readings, "host.write_back"), expected);
    }
}

#[test]
fn the_clock_falls_evenly_from_turbo_as_threads_take_the_cores() {
    let params = scenario("host.cores=5 host.clock='2GHz' host.turbo='4GHz'").host;
    assert_eq!([1, 2, 5, 9].map(|threads| params.under_load(threads).clock.0), [4e9, 3.5e9, 2e9, 2e9]);
}

#[test]
fn a_released_buffer_goes_to_the_request_that_has_waited_longest() {
    let mut pool = BufferPool::new("host".into(), BOUNCE_BUFFERS, 2);
    assert_eq!(
        [1, 2, 3, 4].map(|request| pool.acquire(RequestId(request), at(0))),
        [true, true, false, false]
    );
    assert_eq!([1, 2, 3].map(|now| pool.release(at(now))), [Some(RequestId(3)), Some(RequestId(4)), None]);
    // Two buffers were held for 3 us, and then one for 7 us.
    let readings = meters(|now, readings| pool.read_meters(now, readings));
    assert_eq!(percent_busy(&readings, "host.bounce_buffers"), Some(65.0));
    assert_eq!([5, 6].map(|request| pool.acquire(RequestId(request), at(10))), [true, false]);
}

#[test]
fn a_raid_card_passes_commands_one_at_a_time_at_its_rate() {
    let mut card = Card::new("card".into(), Rate(500e3));
    assert_eq!([0, 0, 1, 7].map(|now| card.pass(at(now))), [2, 4, 6, 9].map(at));
    let readings = meters(|now, readings| card.read_meters(now, readings));
    assert_eq!(percent_busy(&readings, "card.commands"), Some(80.0));
}
