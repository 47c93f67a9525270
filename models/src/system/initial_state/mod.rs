//! Tells each drive and cache how it is used, so that it can start as long use would leave it.

mod caches;
mod drives;

use super::tenants::Tenant;
use crate::base::{Order, Traffic};
use crate::hardware::ssd::WrittenRange;
use crate::workload::synthetic_traffic;
pub(super) use caches::{cached_on_drive, cached_traffic};
pub(super) use drives::written_ranges;

fn traffic(tenant: &Tenant) -> Vec<Traffic> {
    tenant.region.map_or(Vec::new(), |region| synthetic_traffic(tenant.params, tenant.expected_rate, region))
}

fn range(traffic: &Traffic, is_paced: bool) -> WrittenRange {
    let Traffic { start, end, weight, request_bytes, order, .. } = *traffic;
    WrittenRange {
        start,
        end,
        weight,
        write_size: request_bytes,
        sequential: order == Order::Cyclic,
        is_paced,
        trimmed: 0.0,
        handle: 0,
        writer: 0,
    }
}
