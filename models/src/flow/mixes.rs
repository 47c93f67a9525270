//! Classes slow each other in ways that no resource shows, as reads that suspend programs do. So a mix is probed too,
//! and the solver's answer for it is corrected by what the probe found.

use super::curve::DEEPEST;
use super::sharing::{Active, Pace, Sharing, octave};
use super::{Class, ClassId, Load, Prober};

/// A coarse mix is probed at no more than so many times the depth that fills the model.
const COARSE_DEEPEST: u32 = 2;
/// Loads that last for a whole run are probed at their own depths if they have no more than so many bytes in flight.
const AFFORDABLE_BYTES: f64 = 1.2e9;
/// A probe whose depth is within this share of a load's stands for it as it is.
const LIKE_DEPTH: f64 = 0.02;
/// Chance moves a count of so many requests by 5 %.
const MANY_REQUESTS: f64 = 400.0;

pub(super) struct Mixed {
    /// Each class's tenants and depth, to the nearest power of two.
    key: Vec<(ClassId, [i32; 2])>,
    pub loads: Vec<Load>,
    /// Which of the transfers take part.
    is_mixed: Vec<bool>,
    /// Whether those loads are all that goes on, as it is, so that nothing needs to be solved.
    pub is_whole: bool,
}

/// For each class of a mix, its probed rate over the solver's.
pub(super) type Corrections = Vec<(ClassId, f64)>;

impl<P: Prober> Sharing<P> {
    /// Which transfers meet those of another class: in their own node, or in the pool. None if no two classes mix.
    fn mixing(&self, active: &[Active]) -> Option<Vec<bool>> {
        let class = |own: &[Active]| self.prober.class(own[0].class);
        let classes = || active.chunk_by(|a, b| a.class == b.class);
        classes().filter(|own| class(own).mixes).nth(1)?;
        let meets = |one: &Active| {
            let is_pooled = self.prober.class(one.class).is_pooled;
            let is_beside = |other: &[Active]| {
                is_pooled && class(other).is_pooled
                    || other.binary_search_by_key(&one.node, |own| own.node).is_ok()
            };
            classes().any(|other| other[0].class != one.class && class(other).mixes && is_beside(other))
        };
        Some(active.iter().map(|one| self.prober.class(one.class).mixes && meets(one)).collect())
    }

    /// The classes that can be probed together, if there are several.
    pub(super) fn mixed(&self, active: &[Active]) -> Option<Mixed> {
        let is_mixed = self.mixing(active)?;
        let mixing: Vec<_> = active.iter().zip(&is_mixed).filter(|one| *one.1).map(|one| *one.0).collect();
        let classes =
            mixing.chunk_by(|a, b| a.class == b.class).map(|own| (own[0].class, self.in_model(own)));
        let classes: Vec<_> = classes.collect();
        if classes.len() < 2 {
            return None;
        }
        let closed = || classes.iter().map(|class| class.1).filter(|(class, ..)| class.offered.is_none());
        let fillings: f64 = closed().map(|(class, _, depth)| depth / f64::from(class.filling_depth)).sum();
        let least = closed().map(|(class, tenants, depth)| tenants * f64::from(class.least_depth) / depth);
        let deepest = if closed().all(|(class, ..)| class.is_coarse) { COARSE_DEEPEST } else { DEEPEST };
        let is_affordable = closed().all(|(class, ..)| class.is_fixed)
            && closed().map(|(class, _, depth)| depth * class.request_bytes).sum::<f64>() <= AFFORDABLE_BYTES;
        let cut =
            if is_affordable { 1.0 } else { least.fold(f64::from(deepest) / fillings, f64::max).min(1.0) };
        let scale = self.prober.scale();
        let load = |&(id, (class, tenants, depth)): &(ClassId, (Class, f64, f64))| {
            let depth = (depth * class.offered.map_or(cut, |_| 1.0)).round().max(1.0);
            Load { class: id, tenants: tenants.min(depth) as u32, depth: depth as u32 }
        };
        let is_as_it_is = |&(_, (class, _, depth)): &(ClassId, (Class, f64, f64))| {
            class.is_fixed
                && (depth.round() / depth - 1.0).abs() < LIKE_DEPTH
                && (!class.is_pooled || scale.nodes == scale.pool)
        };
        let tenants: usize = classes.iter().map(|(_, (class, ..))| class.tenants).sum();
        let key = |&(id, (class, tenants, depth)): &(ClassId, (Class, f64, f64))| match class.is_coarse {
            true => (id, [0, octave(depth / classes[0].1.2).clamp(-1, 1)]),
            false => (id, [tenants, depth].map(octave)),
        };
        Some(Mixed {
            key: classes.iter().map(key).collect(),
            is_mixed,
            loads: classes.iter().map(load).collect(),
            is_whole: cut == 1.0
                && tenants == active.len()
                && tenants == mixing.len()
                && classes.iter().all(is_as_it_is),
        })
    }

    /// Each class gets what it got in the model, and its tenants share that by their depths.
    /// False if an open loop is too light for the probe's meters to show what it takes.
    pub(super) fn as_probed(
        &mut self,
        active: &[Active],
        loads: &[Load],
        paces: &mut Vec<Pace>,
    ) -> Result<bool, P::Error> {
        let sample = self.prober.steady(loads)?;
        let is_light = |(load, rate): (&Load, &f64)| {
            let class = self.prober.class(load.class);
            class.offered.is_some() && rate * sample.seconds < MANY_REQUESTS * class.request_bytes
        };
        if loads.iter().zip(&sample.rates).any(is_light) {
            return Ok(false);
        }
        for ((own, load), rate) in active.chunk_by(|a, b| a.class == b.class).zip(loads).zip(sample.rates) {
            let offered = self.prober.class(load.class).offered.unwrap_or(f64::INFINITY);
            let each = |one: &Active| (rate * f64::from(one.depth) / f64::from(load.depth)).min(offered);
            paces.extend(own.iter().map(|one| Pace { rate: each(one), sample: sample.id }));
        }
        Ok(true)
    }

    /// Each class keeps its own probe's meters, since those of the mix hold only for its own shares of reads and writes.
    pub(super) fn correct(
        &mut self,
        active: &[Active],
        mixed: Mixed,
        paces: &mut [Pace],
    ) -> Result<(), P::Error> {
        let is_needed = || mixed.loads.iter().all(|load| self.prober.class(load.class).is_fixed);
        if !self.mixes.contains_key(&mixed.key)
            && (self.prober.may_refine() || is_needed() && self.nearest_mix(&mixed.key).is_none())
        {
            let mix = self.probe_mix(&mixed.loads)?;
            self.mixes.insert(mixed.key.clone(), mix);
        }
        let Some(mix) = self.mixes.get(&mixed.key).or_else(|| self.nearest_mix(&mixed.key)) else {
            return Ok(());
        };
        for ((one, pace), _) in active.iter().zip(paces).zip(&mixed.is_mixed).filter(|one| *one.1) {
            if let Some((_, correction)) = mix.iter().find(|known| known.0 == one.class) {
                let offered = self.prober.class(one.class).offered.unwrap_or(f64::INFINITY);
                pace.rate = (pace.rate * correction).min(offered);
            }
        }
        Ok(())
    }

    /// Of those that were probed with the same classes.
    fn nearest_mix(&self, key: &[(ClassId, [i32; 2])]) -> Option<&Corrections> {
        let alike = self
            .mixes
            .iter()
            .filter(|(known, _)| known.iter().map(|own| own.0).eq(key.iter().map(|own| own.0)));
        let distance = |known: &[(ClassId, [i32; 2])]| {
            known.iter().zip(key).map(|(a, b)| (a.1[1] - b.1[1]).abs()).sum::<i32>()
        };
        alike.min_by_key(|(known, _)| (distance(known), *known)).map(|(_, mix)| mix)
    }

    fn probe_mix(&mut self, loads: &[Load]) -> Result<Corrections, P::Error> {
        let (sample, solved) = (self.prober.steady(loads)?, self.solve_in_model(loads)?);
        let ratios = sample.rates.iter().zip(solved).map(|(probed, solved)| probed / solved);
        Ok(loads.iter().map(|load| load.class).zip(ratios).collect())
    }
}
