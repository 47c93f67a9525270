//! Breadth-first search or connected components, a kernel for each frontier, over a graph whose edges are on the drives.
//!
//! Row starts and labels stay in GPU memory. The ranks each take a range of the vertices, and meet after every
//! level; the exchange of their frontiers is left out.

use std::sync::Arc;

use gpuiosim_sim_core::Time;

use super::graph::{Algorithm, Graph, GraphParams, generated};
use super::{Access, AppStep, Application, Next};
use crate::hardware::gpu::Work;
use crate::workload::MAIN_STREAM;
use crate::workload::figures::JobStats;
use crate::workload::trace::{TraceError, Traces};

pub(super) struct Traversal {
    params: GraphParams,
    graph: Arc<Graph>,
    /// Whether each vertex has been found: in a search ever, and else for the next frontier.
    is_visited: Vec<bool>,
    /// The lowest vertex that each is known to be connected to. A search has none.
    labels: Vec<u32>,
    /// Whether each rank has yet to load its share of the edges.
    must_load: Vec<bool>,
    /// The vertices of this level, in order, and those found for the next.
    frontier: Vec<u32>,
    found: Vec<u32>,
    /// Whether each rank has had its step of this level, and how many have come to the barrier since.
    has_stepped: Vec<bool>,
    at_barrier: usize,
    levels: u64,
    traversed: u64,
}

/// The vertex that an edge may add to the next frontier. Without labels that is its target.
fn relax(labels: &mut [u32], from: u32, to: u32) -> Option<u32> {
    let Some(ends) = labels.get(from as usize).zip(labels.get(to as usize)) else { return Some(to) };
    let (lower, higher) = if ends.0 < ends.1 { (*ends.0, to) } else { (*ends.1, from) };
    (std::mem::replace(&mut labels[higher as usize], lower) != lower).then_some(higher)
}

impl Traversal {
    pub fn new(
        params: &GraphParams,
        ranks: usize,
        seed: u64,
        traces: &dyn Traces,
    ) -> Result<Self, TraceError> {
        let (graph, root) = match params.edges {
            None => (generated(params, seed), params.root.map(Some)),
            Some(_) => {
                // A file's vertex numbers may be sparse. They keep their order.
                let edges = traces.edges()?;
                let mut names = edges.as_flattened().to_vec();
                names.sort_unstable();
                names.dedup();
                let place = |name: u64| names.binary_search(&name).ok();
                let edges: Vec<_> =
                    edges.iter().map(|edge| edge.map(|name| place(name).unwrap_or(0) as u32)).collect();
                (
                    Arc::new(Graph::new(&edges, params.directed)),
                    params.root.map(|root| place(root).map(|place| place as u64)),
                )
            }
        };
        let usual = || {
            (0..graph.vertices() as u32).find(|&vertex| !graph.edges_of(vertex).1.is_empty()).map(u64::from)
        };
        let root =
            root.unwrap_or_else(usual).filter(|&root| root < graph.vertices() as u64).ok_or_else(|| {
                TraceError::new("`workload.graph.root` is no vertex of the graph")
                    .help("use a vertex that has an edge, or unset it")
            })?;
        let mut is_visited = vec![false; graph.vertices()];
        let is_search = params.algorithm != Some(Algorithm::Components);
        is_visited[root as usize] = is_search;
        let labels = if is_search { Vec::new() } else { (0..graph.vertices() as u32).collect() };
        Ok(Self {
            params: params.clone(),
            graph,
            is_visited,
            frontier: if is_search { vec![root as u32] } else { labels.clone() },
            labels,
            must_load: vec![params.loaded_by.is_some(); ranks],
            found: Vec::new(),
            has_stepped: vec![false; ranks],
            at_barrier: 0,
            levels: 0,
            traversed: 0,
        })
    }

    fn expand(&mut self, rank: usize) -> AppStep {
        let bound = |rank: usize| {
            let first = self.graph.vertices() * rank / self.has_stepped.len();
            self.frontier.partition_point(|&vertex| (vertex as usize) < first)
        };
        let (size, mut reads, mut edges) = (self.params.edge_size.0, Vec::new(), 0);
        for &vertex in &self.frontier[bound(rank)..bound(rank + 1)] {
            let (first, targets) = self.graph.edges_of(vertex);
            if !targets.is_empty() {
                reads.push(Access { offset: first as u64 * size, bytes: targets.len() as u64 * size });
            }
            edges += targets.len() as u64;
            let changed = targets.iter().filter_map(|&target| relax(&mut self.labels, vertex, target));
            self.found
                .extend(changed.filter(|&own| !std::mem::replace(&mut self.is_visited[own as usize], true)));
        }
        self.traversed += edges;
        let work = Work {
            instructions: edges as f64 * self.params.edge_instructions,
            hbm_bytes: (edges * self.params.edge_hbm_bytes.0) as f64,
            ..Work::default()
        };
        reads.retain(|_| self.params.in_hbm != Some(true));
        let mut step = AppStep { reads, work, ..AppStep::default() };
        step.tile(0..self.extent(), self.params.tile.0);
        step
    }
}

impl Application for Traversal {
    fn knows_next(&self, _rank: usize) -> bool {
        false
    }

    fn next(&mut self, rank: usize, _now: Time) -> Next {
        if self.frontier.is_empty() {
            return Next::Done;
        }
        if std::mem::take(&mut self.must_load[rank]) {
            let share = self.extent().div_ceil(self.must_load.len() as u64);
            let start = share * rank as u64;
            let path = usize::from(self.params.loaded_by.as_deref() != Some(MAIN_STREAM));
            return Next::Step(
                AppStep { path, ..AppStep::default() }
                    .reading(start, share.min(self.extent().saturating_sub(start))),
            );
        }
        if !std::mem::replace(&mut self.has_stepped[rank], true) {
            return Next::Step(self.expand(rank));
        }
        self.at_barrier += 1;
        if self.at_barrier == self.has_stepped.len() {
            self.frontier = std::mem::take(&mut self.found);
            self.frontier.sort_unstable();
            self.has_stepped.fill(false);
            if !self.labels.is_empty() {
                self.frontier.iter().for_each(|&vertex| self.is_visited[vertex as usize] = false);
            }
            (self.at_barrier, self.levels) = (0, self.levels + 1);
        }
        Next::Barrier
    }

    fn extent(&self) -> u64 {
        self.graph.edges() as u64 * self.params.edge_size.0
    }

    fn report(&self, job: &mut JobStats) {
        (job.unit, job.items) = ("edges".to_owned(), self.traversed as f64);
        let visited = self.is_visited.iter().filter(|&&is_visited| is_visited).count();
        let components = (0..).zip(&self.labels).filter(|(vertex, label)| vertex == *label).count();
        let figures = [
            ("vertices", self.graph.vertices() as f64),
            if self.labels.is_empty() {
                ("visited", visited as f64)
            } else {
                ("components", components as f64)
            },
            ("levels", self.levels as f64),
        ];
        job.figures.extend(figures.map(|(name, value)| (name.to_owned(), value)));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet, VecDeque};

    use gpuiosim_sim_core::Bytes;

    use super::super::graph::kronecker;
    use super::*;
    use crate::workload::NoTraces;

    fn params(algorithm: Algorithm) -> GraphParams {
        GraphParams {
            edges: None,
            algorithm: Some(algorithm),
            generator: None,
            in_hbm: None,
            loaded_by: None,
            scale: 10,
            edge_factor: 2,
            directed: false,
            root: None,
            edge_size: Bytes(8),
            edge_instructions: 1.0,
            edge_hbm_bytes: Bytes(0),
            tile: Bytes(4096),
        }
    }

    #[test]
    fn every_vertex_ends_with_the_lowest_of_its_component() {
        let mut traversal = Traversal::new(&params(Algorithm::Components), 3, 7, &NoTraces).unwrap();
        (0..3).cycle().find(|&rank| matches!(traversal.next(rank, Time::ZERO), Next::Done));
        // Union and find.
        let mut parents: Vec<u32> = (0..traversal.labels.len() as u32).collect();
        let root = |parents: &[u32], start| {
            std::iter::successors(Some(start), |&own| {
                Some(parents[own as usize]).filter(|&parent| parent != own)
            })
            .last()
            .unwrap()
        };
        for ends in kronecker(10, 2, 7) {
            let [a, b] = ends.map(|end| root(&parents, end));
            parents[a.max(b) as usize] = a.min(b);
        }
        assert!((0..).zip(&traversal.labels).all(|(vertex, &label)| label == root(&parents, vertex)));
        assert!(traversal.levels > 1 && traversal.labels.iter().any(|&label| label > 0));
    }

    #[test]
    fn any_number_of_ranks_reads_and_visits_what_a_plain_search_does() {
        let params = params(Algorithm::Bfs);
        let mut neighbours = BTreeMap::<u32, Vec<u32>>::new();
        for [a, b] in kronecker(10, 2, 7) {
            neighbours.entry(a).or_default().push(b);
            neighbours.entry(b).or_default().push(a);
        }
        let root = *neighbours.keys().next().unwrap();
        let (mut visited, mut queue) = (BTreeSet::from([root]), VecDeque::from([root]));
        while let Some(vertex) = queue.pop_front() {
            queue.extend(neighbours[&vertex].iter().filter(|&&next| visited.insert(next)));
        }
        assert!(visited.len() > 100 && visited.len() < neighbours.len());

        for ranks in [1, 3] {
            let (mut bfs, mut read) = (Traversal::new(&params, ranks, 7, &NoTraces).unwrap(), 0);
            for rank in (0..ranks).cycle() {
                match bfs.next(rank, Time::ZERO) {
                    Next::Step(step) => {
                        read += step.reads.iter().map(|read| read.bytes as usize).sum::<usize>()
                    }
                    Next::Done => break,
                    _ => {}
                }
            }
            assert!(
                (0..)
                    .zip(&bfs.is_visited)
                    .filter(|vertex| *vertex.1)
                    .map(|vertex| vertex.0)
                    .eq(visited.iter().copied())
            );
            assert_eq!(read, 8 * visited.iter().map(|vertex| neighbours[vertex].len()).sum::<usize>());
        }
    }
}
