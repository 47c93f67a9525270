//! How much longer a batch takes than its bytes would at the steady rate.

use super::sharing::{Active, Sharing, octave};
use super::{BatchTimes, Load, Membership, Prober};

/// A batch is probed with at most so many times the depth that fills the model in requests.
const BATCH_DEPTHS: f64 = 16.0;
/// One that is so many times as long as its depth, or as that one, has no lead to speak of.
const LONG_BATCH: f64 = 200.0;
/// The length of the batch that stands for all longer ones of a coarse class, in depths.
const TYPICAL_DEPTHS: f64 = 4.0;

impl<P: Prober> Sharing<P> {
    /// The seconds by which a batch outlasts its bytes at the steady rate: its first request's latency, and its slowest's.
    /// The time until its first request ends is whole.
    ///
    /// `own` are the transfers that were under way with it, which are taken to be like it.
    pub fn lead(
        &mut self,
        member: Membership,
        own: &[Active],
        requests: f64,
    ) -> Result<BatchTimes, P::Error> {
        let (class, tenants, depth) = self.in_model(own);
        let id = member.slower.filter(|_| class.model_tenants == 1).unwrap_or(member.class);
        let filling = f64::from(class.filling_depth).max(tenants * f64::from(class.least_depth));
        if depth <= 1.0 || requests * tenants > LONG_BATCH * depth.min(filling) {
            return Ok(BatchTimes::default());
        }
        let requests =
            if class.is_coarse { requests.min(TYPICAL_DEPTHS * depth / tenants) } else { requests };
        let requests = (requests * tenants).min(BATCH_DEPTHS * f64::from(class.filling_depth)).ceil();
        let depth = depth.min(requests).round();
        let key = (id, [tenants, depth * depth, requests * requests].map(octave));
        if let Some(&lead) = self.leads.get(&key) {
            return Ok(lead);
        }
        if !self.prober.may_refine() {
            let known = self.leads.iter().filter(|(known, _)| known.0 == id);
            let nearest = known.min_by_key(|(known, _)| ((known.1[2] - key.1[2]).abs(), known.1));
            if let Some((_, &lead)) = nearest {
                return Ok(lead);
            }
        }
        let load = Load { class: id, tenants: tenants.min(depth) as u32, depth: depth as u32 };
        let times = self.prober.batch(load, requests as u32)?;
        let flowing = requests * class.request_bytes / self.solve_in_model(&[load])?[0];
        let [first, later] = [times.first, times.later].map(|seconds| (seconds - flowing).max(0.0));
        let lead = BatchTimes { first, later, ..times };
        self.leads.insert(key, lead);
        Ok(lead)
    }
}
