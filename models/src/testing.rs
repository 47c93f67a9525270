//! Scenarios for unit tests, from the base presets.

use toml::{Table, Value};

use crate::system::Scenario;

const PRESETS: &[&str] = &[
    include_str!("../../configs/presets/base/arch.toml"),
    include_str!("../../configs/presets/base/collective.toml"),
    include_str!("../../configs/presets/base/cuda.toml"),
    include_str!("../../configs/presets/base/host.toml"),
    include_str!("../../configs/presets/base/linux.toml"),
    include_str!("../../configs/presets/base/net.toml"),
    include_str!("../../configs/presets/base/nvme.toml"),
    include_str!("../../configs/presets/base/price.toml"),
    include_str!("../../configs/presets/base/run.toml"),
    include_str!("../../configs/presets/base/spdk.toml"),
    include_str!("../../configs/presets/base/ssd.toml"),
    include_str!("../../configs/presets/base/topology.toml"),
    include_str!("../../configs/presets/base/workload.toml"),
    include_str!("../../configs/presets/gpu/h100.toml"),
];

/// The base presets under `KEY=VALUE` settings, unchecked.
pub fn scenario(settings: &str) -> Scenario {
    let mut all = Value::Table(Table::new());
    for text in PRESETS.iter().copied().chain(settings.split_whitespace()) {
        merge(&mut all, Value::Table(text.parse().unwrap()));
    }
    all.try_into().unwrap()
}

fn merge(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Table(under), Value::Table(over)) => {
            for (key, value) in over {
                merge(under.entry(key).or_insert(Value::Boolean(false)), value);
            }
        }
        (under, over) => *under = over,
    }
}
