//! Price and power.

use crate::{assert_near, iops, refusal, run};

const PRICES: &str = "workload.requests=500 gpu.price.dollars=20000 price.host.dollars=6400 ssd.price.dollars=500 \
    price.switch_lane.dollars=10 nic.price.dollars=1000 price.network_port.dollars=100 price.target.dollars=3000";

#[test]
fn local_drives_cost_their_own_price_and_their_lanes_and_no_network() {
    let report = run(&format!("{PRICES} arch.preset=gds arch.stack=spdk arch.threads=4"));
    let storage = 4.0 * 500.0 + (16.0 + 4.0 * 4.0) * 10.0;
    assert_eq!(report.price.whole.dollars, 20_000.0 + 6_400.0 + storage);
    assert_eq!(report.price.whole.iops_per_dollar, Some(iops(&report) / report.price.whole.dollars));
    assert_near(report.price.io.dollars, storage + 6_400.0 * 4.0 / 64.0, 1e-6);
}

#[test]
fn a_pool_adds_its_targets_their_nics_and_the_switch_ports() {
    let price = run(&format!("{PRICES} arch.preset=nic-pooled target.count=2 ssd.price.watts=20")).price;
    let dollars = ["target", "nic", "network", "ssd"].map(|kind| price.items[kind].dollars);
    assert_eq!(dollars, [6_000.0, 3_000.0, 3.0 * 400.0, 2_000.0]);
    assert_eq!(price.items["ssd"].watts, 80.0);
    assert_near(price.whole.watts, price.items.values().map(|item| item.watts).sum(), 1e-9);
}

#[test]
fn a_negative_price_is_refused() {
    assert!(refusal("ssd.price.watts=-1").contains("ssd.price.watts"));
}

#[test]
fn what_an_architecture_adds_is_paid_for_each_card_or_each_drive_that_has_it() {
    let count =
        |settings: &str, kind| run(&format!("workload.requests=500 {settings}")).price.items[kind].count;
    assert_eq!(count("arch.preset=dcs gpu.count=4", "added"), 1);
    assert_eq!(count("arch.preset=cxl-pool gpu.count=4", "added"), 4);
    assert_eq!(count("arch.preset=instattention ssd.count=7", "added_to_drive"), 7);
}
