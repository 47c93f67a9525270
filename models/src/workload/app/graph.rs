//! A graph in compressed sparse rows, from a list of edges or from a generator.

use std::sync::{Arc, Mutex};

use gpuiosim_sim_core::{Bytes, Shuffle, random_stream};
use rand::Rng;
use schemars::JsonSchema;
use serde::Deserialize;

use super::demand::{AppDemand, StepSize};
use crate::base::Invalid;

const MOST_EDGES: u64 = 1 << 29;
/// They take 256 MiB.
const MOST_KEPT_EDGES: usize = 1 << 26;
/// The chances of an edge's falling in the first one, two and three quadrants, at each level.
pub(super) const QUADRANTS: [f64; 3] = [0.57, 0.76, 0.95];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Algorithm {
    /// Breadth-first search, with a kernel for each level.
    Bfs,
    /// Connected components: both ends of an edge take the lower label, and a vertex whose label fell is visited again.
    Components,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Generator {
    /// Graph500's, whose degrees are skewed.
    Kronecker,
    /// Both ends of each edge are drawn uniformly, as in the GAP suite's Urand.
    Uniform,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GraphParams {
    /// A text file with an edge on each line, as two vertex numbers. Without it, a graph is generated.
    pub edges: Option<String>,
    /// What is computed. Without it, `bfs`.
    pub algorithm: Option<Algorithm>,
    /// Without it, `kronecker`.
    pub generator: Option<Generator>,
    /// Whether the edges are in GPU memory already, so that nothing is read: the baseline with no I/O. Without it, they are not.
    pub in_hbm: Option<bool>,
    /// A further stream that first reads all the edges. With `gds` there and `zero-copy` as `[arch]`, it stands for the baseline that holds them in host memory.
    pub loaded_by: Option<String>,
    /// The generated graph has 2 to this power vertices.
    pub scale: u32,
    /// Edges for each vertex of the generated graph.
    pub edge_factor: u32,
    /// Whether an edge leads only from its first vertex to its second. If not, it is stored for both.
    pub directed: bool,
    /// The vertex that the search starts from. Without it, the lowest-numbered one that an edge leaves.
    pub root: Option<u64>,
    /// What each edge takes on the drives.
    pub edge_size: Bytes,
    /// Instructions that a thread spends on each edge.
    pub edge_instructions: f64,
    /// GPU memory accessed for each edge.
    pub edge_hbm_bytes: Bytes,
    /// A CPU loads every tile of this size that holds an edge of the frontier.
    pub tile: Bytes,
}

impl GraphParams {
    /// One level may hold nearly every vertex. The size of a graph in a file is not known.
    pub(super) fn demands(&self, ranks: usize) -> Vec<AppDemand> {
        let vertices = 2f64.powi(self.scale as i32) / ranks as f64;
        let edges = vertices * f64::from(self.edge_factor) * if self.directed { 1.0 } else { 2.0 };
        let all = StepSize { accesses: vertices, bytes: edges * self.edge_size.0 as f64 };
        let key = "workload.graph.scale".to_owned();
        let own = AppDemand { key, stream: None, writes: false, step: all, total: all };
        let whole = StepSize { accesses: 1.0, ..all };
        let load = |stream: &String| AppDemand {
            stream: Some(stream.clone()),
            step: whole,
            total: whole,
            ..own.clone()
        };
        let load = self.loaded_by.as_ref().map(load);
        [own].into_iter().chain(load).filter(|_| self.edges.is_none()).collect()
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        let key = |name| format!("workload.graph.{name}");
        Invalid::unless_within(&key("scale"), self.scale, 1, 26)?;
        Invalid::unless_within(&key("edge_factor"), self.edge_factor.into(), 1, MOST_EDGES >> self.scale)?;
        Invalid::unless_within(&key("edge_size"), self.edge_size, Bytes(1), Bytes(4 << 10))?;
        Invalid::unless_within(&key("edge_instructions"), self.edge_instructions, 0.0, 1e6)?;
        Invalid::unless_within(&key("edge_hbm_bytes"), self.edge_hbm_bytes, Bytes(0), Bytes(1 << 20))?;
        Invalid::unless_within(&key("tile"), self.tile, Bytes(4 << 10), Bytes(1 << 40))
    }
}

/// The generated graph. A process keeps its last, which the other runs of a sweep or a comparison mostly share.
pub(super) fn generated(params: &GraphParams, seed: u64) -> Arc<Graph> {
    type Recipe = (Option<Generator>, u32, u32, bool, u64);
    static LAST: Mutex<Option<(Recipe, Arc<Graph>)>> = Mutex::new(None);
    let last = || LAST.lock().expect("nothing panics while it holds the lock");
    let GraphParams { generator, scale, edge_factor, directed, .. } = *params;
    let recipe = (generator, scale, edge_factor, directed, seed);
    // Another is let go first, so that the two are not in memory together.
    last().take_if(|known| known.0 != recipe);
    if let Some((_, graph)) = last().as_ref().filter(|known| known.0 == recipe) {
        return graph.clone();
    }
    let generate = if generator == Some(Generator::Uniform) { uniform } else { kronecker };
    let graph = Arc::new(Graph::new(&generate(scale, edge_factor, seed), directed));
    *last() = (graph.edges() <= MOST_KEPT_EDGES).then(|| (recipe, graph.clone()));
    graph
}

fn uniform(scale: u32, edge_factor: u32, seed: u64) -> Vec<[u32; 2]> {
    let mut random = random_stream(seed, "application.graph");
    (0..u64::from(edge_factor) << scale)
        .map(|_| [(); 2].map(|()| random.random_range(0..1 << scale)))
        .collect()
}

/// Vertex numbers are shuffled, as Graph500 has them, so that they say nothing of the degree.
pub(super) fn kronecker(scale: u32, edge_factor: u32, seed: u64) -> Vec<[u32; 2]> {
    let (mut random, shuffle) = (random_stream(seed, "application.graph"), Shuffle::new(1 << scale, 1));
    let names: Vec<_> = (0..1 << scale).map(|vertex| shuffle.forward(vertex) as u32).collect();
    let bounds = QUADRANTS.map(|chance| (chance * f64::from(u32::MAX)) as u32);
    let edge = |_| {
        let [from, to] = (0..scale).fold([0, 0], |[from, to], _| {
            let draw: u32 = random.random();
            let quadrant = bounds.iter().filter(|&&bound| draw > bound).count();
            [from << 1 | quadrant >> 1, to << 1 | quadrant & 1]
        });
        [names[from], names[to]]
    };
    (0..u64::from(edge_factor) << scale).map(edge).collect()
}

pub(super) struct Graph {
    /// Where each vertex's edges start, and where the last one's end.
    starts: Vec<usize>,
    targets: Vec<u32>,
}

impl Graph {
    pub fn new(edges: &[[u32; 2]], is_directed: bool) -> Self {
        let vertices = edges.iter().flatten().max().map_or(0, |&last| last as usize + 1);
        let arcs = || {
            edges.iter().flat_map(|&[from, to]| {
                [(from, to), (to, from)].into_iter().take(2 - usize::from(is_directed))
            })
        };
        let mut starts = vec![0; vertices + 1];
        arcs().for_each(|(from, _)| starts[from as usize] += 1);
        (0..vertices).for_each(|vertex| starts[vertex + 1] += starts[vertex]);
        let mut targets = vec![0; starts[vertices]];
        for (from, to) in arcs() {
            starts[from as usize] -= 1;
            targets[starts[from as usize]] = to;
        }
        Self { starts, targets }
    }

    pub fn vertices(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn edges(&self) -> usize {
        self.targets.len()
    }

    /// The place of a vertex's first edge among all, and where its edges lead.
    pub fn edges_of(&self, vertex: u32) -> (usize, &[u32]) {
        let start = self.starts[vertex as usize];
        (start, &self.targets[start..self.starts[vertex as usize + 1]])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_graph_is_given_only_for_its_own_recipe() {
        let params = |keys: &str| -> GraphParams {
            let usual = "scale=6\nedge_factor=4\nedge_size='8B'\nedge_instructions=1\nedge_hbm_bytes='8B'\ntile='1MiB'";
            toml::from_str(&format!("{usual}\n{keys}")).unwrap()
        };
        let recipes = [
            ("directed=true", 1),
            ("directed=true", 2),
            ("directed=false", 2),
            ("directed=false\ngenerator='uniform'", 2),
        ];
        let targets =
            recipes.map(|(keys, seed)| [(); 2].map(|()| generated(&params(keys), seed).targets.clone()));
        assert!(targets.iter().all(|own| own[0] == own[1]));
        assert!(targets.windows(2).all(|pair| pair[0] != pair[1]));
    }
}
