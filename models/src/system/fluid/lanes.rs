//! Opens each tenant's lanes, with the buffers and caches that their writes fill.

use rustc_hash::FxHashMap;

use super::classes::{Asker, ClassSpec, Kind, Requests, State};
use super::hits::SharedCache;
use super::probes::Probes;
use super::rounds::Corrections;
use super::run::Event;
use crate::base::{Leg, Op};
use crate::flow::{Discipline, Drain, Fluid, Lane, Membership, ReservoirId, ReservoirSpec};
use crate::system::application;
use crate::system::machine::Machine;
use crate::system::tenants::Tenant;
use crate::workload::training::SNAPSHOT_STREAM;

/// A buffer that holds less than this share of what is about to be written is left out, and so needs no probe.
const SLIGHT: f64 = 0.005;

pub(super) struct Lanes<'a> {
    machine: &'a Machine<'a>,
    tenants: &'a [Tenant<'a>],
    /// Each tenant's.
    open: Vec<Vec<(Kind, State, usize)>>,
    /// Tenants have the same number if they use the same drives.
    volumes: Vec<usize>,
    /// By the state in which they have room, the volume, and the node if they are in one.
    reservoirs: FxHashMap<(u8, usize, Option<usize>), ReservoirId>,
    /// The most that a tenant of each stream writes for an application at once.
    largest_steps: FxHashMap<&'a str, f64>,
    /// The most CPU threads that one has.
    most_threads: FxHashMap<&'a str, u32>,
    /// By node and volume.
    caches: FxHashMap<(usize, usize), SharedCache>,
    corrections: Corrections,
}

impl<'a> Lanes<'a> {
    pub fn new(machine: &'a Machine<'a>, tenants: &'a [Tenant<'a>], corrections: Corrections) -> Self {
        let streams = tenants.chunk_by(|a, b| a.stream == b.stream);
        let most_threads = streams
            .map(|own| (own[0].stream, own.iter().map(Tenant::cpu_threads).max().unwrap_or(0)))
            .collect();
        let mut known = FxHashMap::default();
        // Clients have all of a node's or a pool's drives, or groups that do not overlap.
        let volume = |tenant: &Tenant| {
            let (drives, next) = (&tenant.client.drives, known.len());
            *known.entry((drives.first().copied(), drives.len())).or_insert(next)
        };
        let (volumes, (reservoirs, largest_steps, caches)) =
            (tenants.iter().map(volume).collect(), Default::default());
        Self {
            machine,
            tenants,
            open: vec![Vec::new(); tenants.len()],
            volumes,
            reservoirs,
            largest_steps,
            most_threads,
            caches,
            corrections,
        }
    }

    /// A tenant's share of its node's page cache, which the node's volumes divide equally.
    fn page_cache_bytes(&self, place: usize) -> Option<f64> {
        let (tenant, capacity) = (&self.tenants[place], self.tenants[place].arch.layers.page_cache?);
        let is_beside = |other: &usize| {
            self.tenants[*other].client.node == tenant.client.node
                && self.tenants[*other].arch.has_page_cache()
        };
        let mut volumes: Vec<_> =
            (0..self.tenants.len()).filter(is_beside).map(|other| self.volumes[other]).collect();
        volumes.sort_unstable();
        volumes.dedup();
        Some(capacity.0 as f64 / volumes.len() as f64)
    }

    fn cache_key(&self, place: usize) -> (usize, usize) {
        (self.tenants[place].client.node, self.volumes[place])
    }

    pub fn page_cache(&mut self, place: usize) -> Option<&mut SharedCache> {
        self.tenants[place].arch.layers.page_cache?;
        let key = self.cache_key(place);
        if !self.caches.contains_key(&key) {
            let shares =
                |&other: &usize| self.cache_key(other) == key && self.tenants[other].arch.has_page_cache();
            let users: Vec<_> = (0..self.tenants.len()).filter(shares).collect();
            let has_streams = users.iter().any(|&user| !self.tenants[user].serves_application);
            let cache = SharedCache::new(self.page_cache_bytes(place)? as u64, users, has_streams);
            self.caches.insert(key, cache);
        }
        self.caches.get_mut(&key)
    }

    /// The bytes that a tenant's page cache has written back.
    pub fn written_back(&self, place: usize, fluid: &Fluid<Probes<'a>, Event>) -> u64 {
        let users = self.caches.get(&self.cache_key(place)).into_iter().flat_map(|cache| &cache.users);
        fluid.passed_on(users.flat_map(|&user| self.of(user).map(|(_, lane)| lane))) as u64
    }

    /// The lanes that a tenant has used.
    pub fn of(&self, place: usize) -> impl Iterator<Item = (Kind, usize)> {
        self.open[place].iter().map(|&(kind, _, lane)| (kind, lane))
    }

    /// The first lane in which a tenant has written to storage for an application, with its requests.
    pub fn writing(&self, place: usize) -> Option<(Requests, usize)> {
        self.of(place).find_map(|(kind, lane)| match kind {
            Kind::Application(own @ Requests { op: Op::Write, leg: Leg::Whole | Leg::Storage, .. }) => {
                Some((own, lane))
            }
            _ => None,
        })
    }

    /// `bytes` is about how much the tenant will now move.
    pub fn lane(
        &mut self,
        place: usize,
        kind: Kind,
        state: State,
        bytes: f64,
        fluid: &mut Fluid<Probes<'a>, Event>,
    ) -> usize {
        if let Some(known) = self.open[place].iter().find(|known| (known.0, known.1) == (kind, state)) {
            return known.2;
        }
        let tenant = &self.tenants[place];
        let spec = ClassSpec::new(tenant.stream, kind, state);
        let (scenario, ranks) = (self.machine.scenario, tenant.shares.len());
        let largest_step = || {
            let writes =
                application::demands_on(scenario, tenant, ranks).into_iter().filter(|demand| demand.writes);
            writes.map(|demand| demand.step.bytes).fold(0.0, f64::max)
        };
        let bytes = if tenant.serves_application {
            bytes.max(*self.largest_steps.entry(tenant.stream).or_insert_with(largest_step))
        } else {
            bytes
        };
        let threads = Some(tenant.cpu_threads()).filter(|&own| own < self.most_threads[tenant.stream]);
        let member = |spec, probes: &mut Probes<'a>| Membership {
            class: probes.class_of(spec),
            slower: threads.map(|_| probes.class_of(ClassSpec { threads, ..spec })),
        };
        let (mut reservoirs, node) = (Vec::new(), tenant.client.node);
        // What overwrites dirty pages fills nothing.
        let filled = if state == State::IntoBuffer {
            Vec::new()
        } else {
            self.reservoirs_of(place, kind, bytes, fluid)
        };
        for (state, reservoir) in filled {
            let key = (
                state as u8,
                self.volumes[place],
                matches!(reservoir.drain, Drain::WriteBack { .. }).then_some(node),
            );
            let id = *self.reservoirs.entry(key).or_insert_with(|| fluid.add_reservoir(reservoir));
            reservoirs.push((id, member(ClassSpec { state, ..spec }, fluid.prober())));
        }
        let sustained = member(spec, fluid.prober());
        let discipline = match tenant.arch.is_on_gpu() {
            _ if spec.has_a_thread_for_each() => Discipline::Threads,
            true => Discipline::Waves,
            false => Discipline::Queue,
        };
        let most_depth = tenant.depth() as u32;
        // A copy to or from host memory is only one leg of what the application asked for.
        let is_copy = matches!(kind, Kind::Application(Requests { leg: Leg::Copy, .. }))
            || tenant.stream == SNAPSHOT_STREAM && tenant.is_blocking;
        let lane = fluid.add_lane(Lane {
            tenant: Some(place),
            node,
            sustained,
            most_depth,
            discipline,
            reservoirs,
            is_counted: !is_copy,
            correction: self.corrections.get(tenant.part()).copied().unwrap_or(1.0),
        });
        self.open[place].push((kind, state, lane));
        lane
    }

    fn reservoirs_of(
        &self,
        place: usize,
        kind: Kind,
        bytes: f64,
        fluid: &mut Fluid<Probes<'a>, Event>,
    ) -> Vec<(State, ReservoirSpec)> {
        let (tenant, scenario) = (&self.tenants[place], self.machine.scenario);
        let (writes, starts_empty) = match kind {
            Kind::Application(requests) => {
                (f64::from(requests.op == Op::Write && requests.leg != Leg::Copy), true)
            }
            // A timed run's warm-up lasts until the buffers are full, unless it has a length of its own.
            _ => (
                1.0 - tenant.params.read_share(),
                !scenario.workload.is_timed() || scenario.workload.warmup.is_some(),
            ),
        };
        if writes == 0.0 {
            return Vec::new();
        }
        let drives = || tenant.client.drives.iter().map(|&drive| self.machine.drives[drive].params);
        let of_drives = |bytes: u64| bytes as f64 / tenant.client.stripe.copies as f64 / writes;
        let buffer = match self.page_cache_bytes(place) {
            Some(_) if scenario.starts_from_long_use() => None,
            Some(cache) => {
                let class =
                    fluid.prober().class_of(ClassSpec::new(tenant.stream, Kind::WriteBack, State::Sustained));
                let [above, capacity] = [scenario.host.dirty_background, scenario.host.dirty_limit]
                    .map(|share| share * cache / writes);
                Some(ReservoirSpec {
                    capacity,
                    drain: Drain::WriteBack { above: above.min(capacity), class },
                })
            }
            None => {
                let params = |drive: usize| self.machine.drives[drive].params;
                let alike = tenant.client.drives.chunk_by(|&a, &b| std::ptr::eq(params(a), params(b)));
                let capacity = of_drives(
                    alike
                        .map(|same| same.len() as u64 * self.machine.drives[same[0]].params.buffer_bytes())
                        .sum(),
                );
                // A closed loop finds a steady drive as it would have left it.
                let is_pressed = kind == Kind::Pattern
                    && !tenant.params.is_open_loop()
                    && drives().all(|ssd| ssd.starts_steady());
                let writers = tenant.shares.len() * tenant.client.drives.len()
                    / self.machine.peers_of(&tenant.client.drives).len().max(1);
                // A file with few stripes fills only the buffers of those.
                let stripes = tenant
                    .arch
                    .file_servers()
                    .and_then(|files| files.stripe_count)
                    .map_or(usize::MAX, |count| count as usize * writers.max(1));
                let capacity = capacity * (stripes as f64 / tenant.client.drives.len() as f64).min(1.0);
                // Nothing waits for a KV cache's stores but the room that they hold.
                let matters = starts_empty
                    && !matches!(kind, Kind::Application(Requests { asker: Asker::Blocks(_), .. }))
                    && !is_pressed
                    && capacity > SLIGHT * bytes * writers.max(1) as f64
                    && tenant.params.flush_every.is_none();
                matters.then_some(ReservoirSpec { capacity, drain: Drain::Always })
            }
        };
        let cached = || drives().filter(|ssd| ssd.is_mapped() && ssd.ftl.slc_cache.0 > 0);
        let slc = cached().next().map(|first| {
            let drain =
                Drain::WhenIdle { after: first.ftl.fold_after.as_secs(), is_used_up: first.starts_steady() };
            (
                State::IntoSlc,
                ReservoirSpec { capacity: of_drives(cached().map(|ssd| ssd.ftl.slc_cache.0).sum()), drain },
            )
        });
        buffer.map(|buffer| (State::IntoBuffer, buffer)).into_iter().chain(slc).collect()
    }
}
