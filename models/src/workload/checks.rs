//! What a stream's table may not hold, and which of its keys it has no use for.

use gpuiosim_sim_core::{Bytes, Duration};

use super::params::{Distribution, LEAST_PIECES, MOST_BYTES, MOST_SECONDS, WorkloadParams};
use super::serving::ServingParams;
use crate::base::{Invalid, Unused};

/// The keys of a synthetic pattern, for which neither a trace nor an application has a use.
const PATTERN_KEYS: [&str; 14] = [
    "pattern",
    "read_fraction",
    "block_sizes",
    "write_block_size",
    "copies",
    "run_length",
    "burst",
    "span",
    "offset",
    "distribution",
    "trim_fraction",
    "flush_every",
    "rate",
    "arrivals",
];

impl WorkloadParams {
    /// `table` is `workload` or `stream.NAME`.
    pub fn check(&self, table: &str) -> Result<(), Invalid> {
        self.reduction.iter().try_for_each(|reduction| reduction.check(table))?;
        let key = |name: &str| format!("{table}.{name}");
        let shares = [
            ("read_fraction", self.read_fraction, 0.0, 1.0),
            ("trim_fraction", self.trim_fraction, 0.0, 1.0),
            ("hot_span", self.hot_span, 0.0, 1.0),
            ("hot_requests", self.hot_requests, 0.0, 1.0),
            ("zipf_exponent", self.zipf_exponent, 0.0, 10.0),
            ("precision", self.precision.unwrap_or(0.01), 0.0001, 0.5),
        ];
        Invalid::unless_all_within(table, &shares)?;
        let counts = [
            ("outstanding", self.outstanding(), 1, 1 << 26),
            ("threads", self.threads.unwrap_or(1), 1, 65_536),
            ("files", self.files.unwrap_or(1), 1, 65_536),
            ("copies", self.copies.unwrap_or(1), 1, 65_536),
            ("run_length", self.run_length.unwrap_or(1), 1, 1 << 20),
            ("flush_every", self.flush_every.unwrap_or(1), 1, u32::MAX),
            ("burst", self.burst, 1, 1 << 20),
        ];
        Invalid::unless_all_within(table, &counts)?;
        if self.requests_in_a_run() > 1 && self.distribution == Distribution::Shuffled {
            let problem = "would repeat blocks, which `distribution = \"shuffled\"` takes once each";
            return Err(Invalid::new(key("run_length"), problem, "unset it, or choose `uniform`"));
        }
        self.replay.check(table)?;
        self.serving.iter().filter(|_| table == "workload").try_for_each(ServingParams::check)?;
        let kinds = [
            ("phases", self.phases.is_some()),
            ("graph", self.graph.is_some()),
            ("gnn", self.gnn.is_some()),
            ("serving", self.serving.is_some()),
            ("application", self.application.is_some()),
            ("training", self.training.is_some()),
            ("trace", self.trace.is_some()),
        ];
        match kinds.iter().filter(|kind| kind.1).collect::<Vec<_>>()[..] {
            [(first, _), (second, _), ..] => {
                let problem = format!("cannot be set beside `{}`", key(second));
                return Err(Invalid::new(key(first), problem, "set one of them to \"unset\""));
            }
            [(kind, _)] if table != "workload" && self.is_application() => {
                return Err(Invalid::new(
                    key(kind),
                    "makes an application, which only the main stream can be",
                    "describe it in `[workload]`",
                ));
            }
            [] if !self.phase.is_empty() => {
                return Err(Invalid::new(
                    key("phase"),
                    "describes phases that nothing runs",
                    "list them in `workload.phases`",
                ));
            }
            _ => {}
        }
        Invalid::unless_within(
            &key("memory"),
            self.memory.unwrap_or(Bytes(1 << 20)),
            Bytes(4 << 10),
            Bytes(1 << 44),
        )?;
        Invalid::unless_within(&key("block_size"), self.block_size, Bytes(1), Bytes(MOST_BYTES))?;
        let write_size = self.write_block_size.unwrap_or(self.block_size);
        Invalid::unless_within(&key("write_block_size"), write_size, Bytes(1), Bytes(MOST_BYTES))?;
        Invalid::unless_within(&key("stride"), self.stride, Bytes(1), Bytes(1 << 50))?;
        if let Some(sizes) = &self.block_sizes {
            if sizes.is_empty() {
                return Err(Invalid::new(
                    key("block_sizes"),
                    "is empty",
                    "give sizes such as [\"4KiB\", \"64KiB\"]",
                ));
            }
            for &size in sizes {
                Invalid::unless_within(&key("block_sizes"), size, Bytes(1), Bytes(MOST_BYTES))?;
            }
            if let Some(weights) =
                self.block_size_weights.as_ref().filter(|weights| weights.len() != sizes.len())
            {
                let problem = format!("has {} weights for {} sizes", weights.len(), sizes.len());
                return Err(Invalid::new(
                    key("block_size_weights"),
                    problem,
                    "give one for each of `block_sizes`",
                ));
            }
        }
        Invalid::unless_within(&key("requests"), self.requests.unwrap_or(1), 1, 1 << 40)?;
        if self.duration == Some(Duration::ZERO) {
            return Err(Invalid::new(key("duration"), "is zero", "give a time such as 20ms"));
        }
        if let (Some(requests), Some(rate)) = (self.requests, self.rate)
            && requests as f64 / rate.0 > MOST_SECONDS
        {
            return Err(Invalid::new(
                key("requests"),
                "would take over 46 days at this rate",
                "ask for fewer, or raise the rate",
            ));
        }
        if let Some(precision) = self.precision {
            if table != "workload" {
                return Err(Invalid::new(
                    key("precision"),
                    "cannot be set for one stream",
                    "set `workload.precision`",
                ));
            }
            if self.rate.is_some_and(|rate| LEAST_PIECES / precision / rate.0 > MOST_SECONDS) {
                let help = "raise it or `workload.precision`, or set `workload.requests`";
                return Err(Invalid::new(
                    key("rate"),
                    "is so low that measuring would take over 46 days",
                    help,
                ));
            }
        }
        for (name, weights) in
            [("gpu_shares", &self.gpu_shares), ("block_size_weights", &self.block_size_weights)]
        {
            if let Some(weights) = weights
                && !(weights.iter().all(|weight| (0.0..=1e9).contains(weight))
                    && weights.iter().sum::<f64>() > 0.0)
            {
                return Err(Invalid::new(
                    key(name),
                    "is not a list of weights",
                    "use numbers from 0 to 1e9, not all zero",
                ));
            }
        }
        Ok(())
    }

    pub fn unused(&self, table: &str) -> Vec<Unused> {
        if self.is_application() {
            let patterned =
                [&PATTERN_KEYS[..], &["block_size_weights", "gpu_shares", "trace_format", "replay"]].concat();
            let phased =
                ["phase", "rounds", "items", "unit", "hot_span", "hot_requests", "zipf_exponent", "stride"];
            let has_edges = self.graph.as_ref().is_some_and(|graph| graph.edges.is_some());
            let rules: &[(bool, &[&str], &'static str)] = &[
                (true, &patterned, "the application gives the requests"),
                (true, &["requests", "duration", "precision", "warmup"], "an application runs to its end"),
                (self.phases.is_none(), &phased, "the application has no phases"),
                (
                    self.training.is_some(),
                    &["outstanding", "threads", "files", "kernel", "memory", "reduction"],
                    "`workload.training` gives the threads and the compute",
                ),
                (self.serving.is_some(), &["kernel"], "serving gives the time of each step"),
                (
                    self.serving.as_ref().is_some_and(|own| own.io_depth.is_some()),
                    &["outstanding"],
                    "`workload.serving.io_depth` gives the depth",
                ),
                (has_edges, &["graph.scale", "graph.edge_factor"], "a file gives the graph"),
            ];
            let serving = self.serving.iter().flat_map(ServingParams::unused);
            let is_unlisted =
                |name: &&String| self.phases.as_ref().is_some_and(|listed| !listed.contains(name));
            let unlisted: Vec<_> =
                self.phase.keys().filter(is_unlisted).map(|name| format!("phase.{name}")).collect();
            let unlisted = Unused::each(
                table,
                &Vec::from_iter(unlisted.iter().map(String::as_str)),
                "`phases` does not list it",
            );
            return Unused::by_rules(table, rules).into_iter().chain(serving).chain(unlisted).collect();
        }
        let synthetic = [&PATTERN_KEYS[..], &["block_size"]].concat();
        let rules: &[(bool, &[&str], &'static str)] = &[
            (true, &["rounds", "items", "unit", "kernel", "memory"], "this is no application"),
            (self.block_sizes.is_some(), &["block_size"], "`block_sizes` gives the sizes"),
            (self.block_sizes.is_none(), &["block_size_weights"], "there are no `block_sizes`"),
            (self.distribution != Distribution::Strided, &["stride"], "the distribution is not `strided`"),
            (self.trace.is_some(), &synthetic, "the trace gives the requests"),
            (self.trace.is_none() && self.trace_format.is_some(), &["trace_format"], "there is no trace"),
            (!self.is_mixed(), &["read_fraction", "write_block_size"], "the pattern is not `randrw` or `rw`"),
            (!self.is_sequential(), &["copies"], "the pattern is random"),
            (self.is_sequential(), &["distribution", "run_length"], "the pattern is sequential"),
            (
                self.distribution != Distribution::HotCold,
                &["hot_span", "hot_requests"],
                "the distribution is not `hot-cold`",
            ),
            (self.distribution != Distribution::Zipf, &["zipf_exponent"], "the distribution is not `zipf`"),
            (self.rate.is_none(), &["arrivals", "burst"], "the loop is closed"),
            (!self.may_write(), &["trim_fraction", "flush_every"], "nothing is written"),
        ];
        [Unused::by_rules(table, rules), self.replay.unused(table, self.trace.is_some())].concat()
    }
}
