//! A class's rate against its requests in flight, probed only where it is asked for and not yet known well enough.
//!
//! The rate rises with the depth, and ever more slowly. So between two probes it lies above the line that joins them,
//! and below the lines that lead up to them from either side.

use super::{ClassId, Load, Prober, Sample};

/// A curve is probed again if those bounds are further apart than this.
const CLOSE_ENOUGH: f64 = 1.06;
/// A load that gains less than this from twice the depth is as fast as it gets.
const NO_GAIN: f64 = 1.02;
/// A load is probed at no more than so many times the depth that fills the model, unless that does not.
pub(super) const DEEPEST: u32 = 16;

struct Point {
    depth: u32,
    sample: Sample,
    /// Whether deeper loads are no faster.
    is_saturated: bool,
}

/// The rate at `depth` on the line through two depths and their rates.
fn on_line(a: (f64, f64), b: (f64, f64), depth: f64) -> f64 {
    a.1 + (b.1 - a.1) * (depth - a.0) / (b.0 - a.0)
}

pub(super) struct Curve {
    class: ClassId,
    tenants: u32,
    /// By depth.
    points: Vec<Point>,
}

impl Curve {
    pub fn new(class: ClassId, tenants: u32) -> Self {
        Self { class, tenants, points: Vec::new() }
    }

    /// The rate at a depth that need not be whole.
    pub fn rate<P: Prober>(&mut self, depth: f64, prober: &mut P) -> Result<f64, P::Error> {
        let (above, part) = (self.at(depth.ceil() as u32, prober)?.0, depth.fract());
        if part == 0.0 || depth > 16.0 {
            return Ok(above);
        }
        let below = if depth < 1.0 { 0.0 } else { self.at(depth as u32, prober)?.0 };
        Ok(below + (above - below) * part)
    }

    /// The rate at a depth, and the probe that is most like it.
    pub fn at<P: Prober>(&mut self, depth: u32, prober: &mut P) -> Result<(f64, &Sample), P::Error> {
        loop {
            let place = self.points.partition_point(|point| point.depth < depth);
            let [below, above] =
                [place.wrapping_sub(1), place].map(|place| self.points.get(place).map(|point| point.depth));
            let (least, most) = self.bounds(place, depth);
            if most <= least * CLOSE_ENOUGH || below.and(above).is_some() && !prober.may_refine() {
                let is_nearer_below =
                    below.is_some_and(|below| above.is_none_or(|above| depth - below < above - depth));
                return Ok(((least + most) / 2.0, &self.points[place - usize::from(is_nearer_below)].sample));
            }
            let class = prober.class(self.class);
            // Deep queues can slow a path, and a load that never changes can afford to see that.
            let filling = (class.filling_depth * if class.is_fixed { DEEPEST } else { 1 })
                .max(class.least_depth * self.tenants);
            // Depths come one by one as transfers end, so a probe is put where it settles many.
            let next = match (below, above) {
                (Some(below), Some(above)) => (f64::from(below) * f64::from(above))
                    .sqrt()
                    .round()
                    .clamp(f64::from(below + 1), f64::from(above - 1))
                    as u32,
                (None, Some(_)) if !prober.may_refine() => 1,
                (None, Some(above)) => depth.min(above / 2),
                (Some(below), None) => below
                    .saturating_mul(2)
                    .max(depth.min(filling))
                    .min(depth.max(class.most_depth.saturating_mul(self.tenants))),
                (None, None) => depth.min(filling),
            };
            self.probe(next, prober)?;
        }
    }

    /// The least and the most that the rate can be at a depth, which would come at this place among the points.
    fn bounds(&self, place: usize, depth: u32) -> (f64, f64) {
        // No requests move nothing.
        let point = |place: usize| match place {
            usize::MAX => Some((0.0, 0.0)),
            _ => self.points.get(place).map(|point| (f64::from(point.depth), point.sample.rates[0])),
        };
        let (depth, below) = (f64::from(depth), point(place.wrapping_sub(1)).unwrap_or_default());
        let rising =
            point(place.wrapping_sub(2)).map_or(f64::INFINITY, |before| on_line(before, below, depth));
        match point(place) {
            Some(above) if above.0 == depth => (above.1, above.1),
            Some(above) => {
                let (least, levelling) = (
                    on_line(below, above, depth),
                    point(place + 1).map(|after| on_line(above, after, depth)),
                );
                (least, rising.min(above.1).min(levelling.unwrap_or(f64::INFINITY)).max(least))
            }
            None if self.points.last().is_some_and(|last| last.is_saturated) => (below.1, below.1),
            None => (below.1, rising.max(below.1)),
        }
    }

    fn probe<P: Prober>(&mut self, depth: u32, prober: &mut P) -> Result<(), P::Error> {
        let sample = prober.steady(&[Load { class: self.class, tenants: self.tenants.min(depth), depth }])?;
        let place = self.points.partition_point(|point| point.depth < depth);
        let is_level =
            |half: &Point| 2 * half.depth <= depth && sample.rates[0] < half.sample.rates[0] * NO_GAIN;
        let is_saturated =
            depth >= self.tenants && sample.full.is_some() || self.points[..place].iter().any(is_level);
        self.points.insert(place, Point { depth, sample, is_saturated });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flow::{BatchTimes, Class, SampleId, Scale};

    /// A path whose rate bends softly towards 100, and which counts its probes.
    struct Bend(usize);

    fn bent(depth: u32) -> f64 {
        100.0 * (f64::from(depth) / 40.0).tanh()
    }

    impl Prober for Bend {
        type Error = ();

        fn scale(&self) -> Scale {
            Scale { nodes: 1.0, pool: 1.0, model_nodes: 1 }
        }

        fn class(&self, _: ClassId) -> Class {
            let (is_pooled, offered, is_fixed, is_coarse, mixes) = Default::default();
            Class {
                request_bytes: 1.0,
                is_pooled,
                tenants: 1,
                model_tenants: 1,
                least_depth: 1,
                most_depth: 4096,
                filling_depth: 32,
                offered,
                is_fixed,
                is_coarse,
                mixes,
            }
        }

        fn steady(&mut self, loads: &[Load]) -> Result<Sample, ()> {
            self.0 += 1;
            Ok(Sample {
                seconds: 1.0,
                id: SampleId(self.0),
                rates: vec![bent(loads[0].depth)],
                demands: Vec::new(),
                full: None,
                own_utilisation: 1.0,
            })
        }

        fn batch(&mut self, _: Load, _: u32) -> Result<BatchTimes, ()> {
            Err(())
        }

        fn may_refine(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_dozen_probes_give_every_depth_within_three_per_cent_in_either_order() {
        for depths in [(1..=4096).collect::<Vec<_>>(), (1..=4096).rev().collect()] {
            let (mut curve, mut path) = (Curve::new(ClassId(0), 1), Bend(0));
            for depth in depths {
                let rate = curve.at(depth, &mut path).unwrap().0;
                assert!((rate / bent(depth) - 1.0).abs() <= 0.03, "{rate} at {depth}");
            }
            assert!(path.0 <= 14, "{}", path.0);
        }
    }
}
