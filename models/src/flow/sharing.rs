//! The rates of the transfers that are under way together.
//!
//! A tenant cannot go faster than it does alone, nor a class than it does alone at the same depth, and no resource is
//! more than full.

use rustc_hash::FxHashMap;

use super::curve::Curve;
use super::mixes::Corrections;
use super::solver::Solver;
use super::{BatchTimes, Class, ClassId, Load, Prober, SampleId, Scale, Scope};

/// One tenant's transfers of one class.
#[derive(Clone, Copy, Debug)]
pub(super) struct Active {
    pub class: ClassId,
    pub node: usize,
    pub depth: u32,
    /// The class that it has alone, if that is a slower one.
    pub slower: Option<ClassId>,
}

/// What is done, and the probe whose meters stand for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub rate: f64,
    pub sample: SampleId,
}

/// A class's transfers in one node or, if they go to the pool, in all.
#[derive(Clone, Copy)]
struct Group {
    class: ClassId,
    node: Option<usize>,
    tenants: usize,
    depth: f64,
    is_even: bool,
}

pub(super) struct Sharing<P> {
    pub prober: P,
    /// By class and tenants.
    curves: FxHashMap<(ClassId, u32), Curve>,
    pub(super) mixes: FxHashMap<Vec<(ClassId, [i32; 2])>, Corrections>,
    /// By the class, and its tenants, depth and requests, coarsely.
    pub(super) leads: FxHashMap<(ClassId, [i32; 3]), BatchTimes>,
    /// The pace of a class that only one tenant uses, by depth.
    alone: FxHashMap<(ClassId, u32), Pace>,
    solver: Solver,
    resources: FxHashMap<(Scope, usize, usize), usize>,
    rates: Vec<f64>,
}

pub(super) fn octave(amount: f64) -> i32 {
    amount.log2().round() as i32
}

/// `active` is sorted by class and node.
fn groups<'a>(active: &'a [Active], prober: &impl Prober) -> Vec<(Group, &'a [Active])> {
    let node = |one: &Active| Some(one.node).filter(|_| !prober.class(one.class).is_pooled);
    let group = |own: &'a [Active]| {
        let (least, most) =
            own.iter().fold((u32::MAX, 0), |(least, most), one| (least.min(one.depth), most.max(one.depth)));
        let depth = own.iter().map(|one| f64::from(one.depth)).sum();
        (
            Group {
                class: own[0].class,
                node: node(&own[0]),
                tenants: own.len(),
                depth,
                is_even: most <= least + 1,
            },
            own,
        )
    };
    active.chunk_by(|a, b| a.class == b.class && node(a) == node(b)).map(group).collect()
}

impl Scale {
    /// How many times a group's part of the machine is the model.
    fn times(self, is_pooled: bool) -> f64 {
        if is_pooled { self.nodes.max(self.pool) } else { 1.0 / self.model_nodes as f64 }
    }
}

impl<P: Prober> Sharing<P> {
    pub fn new(prober: P) -> Self {
        let (curves, mixes, leads, alone, solver, resources, rates) = Default::default();
        Self { prober, curves, mixes, leads, alone, solver, resources, rates }
    }

    /// The pace of each of `active`, which is sorted by class and node.
    pub fn paces(&mut self, active: &[Active], paces: &mut Vec<Pace>) -> Result<(), P::Error> {
        paces.clear();
        if let [one] = active
            && let Some(&pace) = self.alone.get(&(one.slower.unwrap_or(one.class), one.depth))
        {
            paces.push(pace);
            return Ok(());
        }
        let mixed = self.mixed(active);
        if let Some(mixed) = mixed.as_ref().filter(|mixed| mixed.is_whole)
            && self.as_probed(active, &mixed.loads, paces)?
        {
            return Ok(());
        }
        self.solve(active, self.prober.scale(), paces)?;
        if let [one] = active {
            self.alone.insert((one.slower.unwrap_or(one.class), one.depth), paces[0]);
        }
        mixed.map_or(Ok(()), |mixed| self.correct(active, mixed, paces))
    }

    fn curve(&mut self, class: ClassId, tenants: u32) -> (&mut Curve, &mut P) {
        (self.curves.entry((class, tenants)).or_insert_with(|| Curve::new(class, tenants)), &mut self.prober)
    }

    /// The most that one tenant gets. The model's pool may be too small for it, and is then not its limit.
    fn alone(&mut self, class: ClassId, depth: u32, scale: Scale) -> Result<f64, P::Error> {
        let (curve, prober) = self.curve(class, 1);
        let (rate, sample) = curve.at(depth, prober)?;
        if sample.full != Some(Scope::Pool) || scale.pool == 1.0 {
            return Ok(rate);
        }
        let own_limit = rate / sample.own_utilisation;
        Ok(own_limit.min(scale.pool * curve.rate(f64::from(depth) / scale.pool, prober)?))
    }

    fn solve(&mut self, active: &[Active], scale: Scale, paces: &mut Vec<Pace>) -> Result<(), P::Error> {
        let (mut claims, mut uses) = (Vec::with_capacity(active.len()), Vec::new());
        for (group, own) in groups(active, &self.prober) {
            let class = self.prober.class(group.class);
            let (times, (curve, prober)) =
                (scale.times(class.is_pooled), self.curve(group.class, class.model_tenants));
            let depth = group.depth / times;
            let together = curve.rate(depth, prober)? * times;
            let sample = curve.at(depth.ceil() as u32, prober)?.1.id;
            // With fewer requests than tenants, a probe would not load the node evenly.
            let even = if class.is_pooled && times > 1.0 { class.model_tenants } else { 1 };
            let demands = curve.at(even.max(depth.ceil() as u32), prober)?.1.demands.clone();
            let all = if class.is_pooled {
                class.tenants
            } else {
                (class.model_tenants as usize).div_ceil(scale.model_nodes)
            };
            let is_like_probe =
                group.is_even && group.tenants >= all || class.model_tenants == 1 && times <= 1.0;
            for one in own {
                let own_class = one.slower.or((!is_like_probe).then_some(one.class));
                let alone =
                    own_class.map_or(Ok(f64::INFINITY), |class| self.alone(class, one.depth, scale))?;
                let start = uses.len();
                let mut resource = |scope, kind, node| {
                    let next = self.resources.len();
                    *self.resources.entry((scope, kind, node)).or_insert(next)
                };
                // A class's own rate is one more resource, of a kind that no probe has.
                let kind = usize::MAX - group.class.0;
                uses.push((resource(Scope::Node, kind, group.node.unwrap_or(usize::MAX)), 1.0 / together));
                uses.extend(demands.iter().map(|demand| match demand.scope {
                    Scope::Node => (resource(demand.scope, demand.kind, one.node), demand.seconds),
                    Scope::Pool => (resource(demand.scope, demand.kind, 0), demand.seconds / scale.pool),
                    Scope::Machine => (resource(demand.scope, demand.kind, 0), demand.seconds),
                }));
                let most = class.offered.map_or(alone, |offered| offered.min(alone));
                claims.push((f64::from(one.depth) * class.request_bytes, most, start..uses.len(), sample));
            }
        }
        for (weight, most, own, _) in &claims {
            self.solver.claim(*weight, *most, uses[own.clone()].iter().copied());
        }
        self.solver.solve(&mut self.rates);
        paces.extend(self.rates.iter().zip(claims).map(|(&rate, (.., sample))| Pace { rate, sample }));
        Ok(())
    }

    /// A class's transfers, as the model would have them.
    pub(super) fn in_model(&self, own: &[Active]) -> (Class, f64, f64) {
        let (class, scale) = (self.prober.class(own[0].class), self.prober.scale());
        let nodes = own.chunk_by(|a, b| a.node == b.node).count();
        let times = scale.times(class.is_pooled) * if class.is_pooled { 1.0 } else { nodes as f64 };
        let depth = own.iter().map(|one| f64::from(one.depth)).sum::<f64>() / times;
        (class, (own.len() as f64 / times).ceil().min(class.model_tenants.into()), depth)
    }

    /// What the solver gives each of some loads in the model.
    pub(super) fn solve_in_model(&mut self, loads: &[Load]) -> Result<Vec<f64>, P::Error> {
        let (scale, mut active) = (Scale { nodes: 1.0, pool: 1.0, ..self.prober.scale() }, Vec::new());
        for &Load { class, tenants, depth } in loads {
            let all = self.prober.class(class).model_tenants as usize;
            active.extend((0..tenants).map(|tenant| Active {
                class,
                node: tenant as usize * scale.model_nodes / all,
                depth: (depth + tenant) / tenants,
                slower: None,
            }));
        }
        let mut paces = Vec::new();
        self.solve(&active, scale, &mut paces)?;
        let mut rates = paces.iter().map(|pace| pace.rate);
        Ok(loads.iter().map(|load| rates.by_ref().take(load.tenants as usize).sum()).collect())
    }
}
