//! The 80 % intervals of a run's figures, from the ranges of its assumptions.
//!
//! Each group of assumptions is run at the two ends of its range, with the others as they are. The groups are taken to be
//! independent, so what they do to a figure's logarithm adds in squares, upwards and downwards apart.

use gpuiosim_configs::assumptions::{Assumption, assumptions};
use gpuiosim_configs::{Error, Resolved, vary};
use gpuiosim_models::{Driver, Interval, JobStats, Latency, Range, Report};
use rayon::prelude::*;
use serde_json::{Value, json};

/// The figures that a report gets intervals for.
pub const MAIN_FIGURES: [&str; 16] = [
    "job.time_to_first_token_us.mean",
    "job.time_to_first_token_us.p99",
    "job.time_between_tokens_us.mean",
    "job.time_us",
    "job.rate",
    "job.gpu_utilisation",
    "job.checkpoint.stall_us",
    "job.checkpoint.durable_us",
    "job.checkpoint.restore_us",
    "iops",
    "bandwidth_gb_s",
    "elapsed_us",
    "latency_us.mean",
    "latency_us.p50",
    "latency_us.p99",
    "cost.cpu_cores",
];
/// Those that follow from the length of a whole job.
const TIMES_OF_A_JOB: [&str; 2] = ["job.time_us", "elapsed_us"];
const RATES_OF_A_JOB: [&str; 4] = ["job.rate", "job.gpu_utilisation", "iops", "bandwidth_gb_s"];
/// What no assumption accounts for, as the logarithm of a factor, in a figure and in a tail. With it, the intervals hold about seven
/// in ten of the measurements of the machines that are left out.
const UNEXPLAINED: [f64; 2] = [0.18, 0.24];
/// How far a full link may be off: the median error of `pciebench`.
const LINK_ERROR: f64 = 0.02;
/// The part of that which differs between two runs on one machine: four in five of the fitted testbeds' `check` rows are this close.
const MODEL_ERROR: f64 = 0.08;
/// A group whose slow end moves no figure by this much is not tried at its fast end.
const NO_EFFECT: f64 = 0.005;

/// Simulates a config.
pub type Run<'a> = &'a (dyn Fn(&Resolved) -> Result<Report, Error> + Sync);

/// A run's figures, and those at the ends of each of its assumptions.
pub(crate) struct Trials {
    paths: Vec<String>,
    own: Vec<Option<f64>>,
    /// The logarithm of the factor by which the hardware lets each figure rise, at the best end of any assumption.
    headroom: Vec<f64>,
    /// Whether the load sets the rates, since the machine keeps up with it.
    keeps_up: bool,
    /// The shares of a job's time that a slower and a faster machine would change.
    exposed: [f64; 2],
    /// For the slow and the fast end, the logarithm of each figure over the run's own.
    ends: Vec<(Assumption, [Vec<f64>; 2])>,
    pub events: u64,
}

/// A run at one end of an assumption.
struct End {
    /// The logarithms of each figure over the config's own, and of the factor by which the hardware lets it rise further.
    logs: Vec<f64>,
    headroom: Vec<f64>,
    events: u64,
}

fn figures(report: &Value, paths: &[String]) -> Vec<Option<f64>> {
    paths.iter().map(|path| Some(crate::paths::figure(report, path).ok()??.value)).collect()
}

/// A rate ends where its busiest link is full, and the busy cores at the number of threads.
fn headroom(report: &Value, path: &str) -> f64 {
    let busy = report["job"]["gpu_utilisation"].as_f64().filter(|&share| share > 0.0);
    let used = match path {
        "iops" | "bandwidth_gb_s" => {
            let resources = report["resources"].as_array().into_iter().flatten();
            let links =
                resources.filter(|one| one["name"].as_str().is_some_and(|name| name.ends_with(".link")));
            links
                .filter_map(|link| link["utilisation"].as_f64())
                .reduce(f64::max)
                .map(|used| used.min(1.0) / (1.0 + LINK_ERROR))
        }
        // Training takes samples no faster than it computes.
        "job.rate" if report["job"]["figures"]["ranks"].is_number() => busy,
        "job.gpu_utilisation" => busy,
        "cost.cpu_cores" => report["cost"]["cpu_cores"]
            .as_f64()
            .zip(report["setup"]["threads"].as_f64())
            .map(|(busy, all)| busy / all),
        _ => None,
    };
    used.map_or(f64::INFINITY, |share| -share.min(1.0).ln())
}

/// Compute whose time is given takes that on any machine. I/O that it hides may come out, as far as its path is busy.
fn exposed(resolved: &Resolved, report: &Value) -> [f64; 2] {
    let has = |end: &str| {
        vary::typed_values(resolved).any(|(key, _)| key.starts_with("workload.") && key.ends_with(end))
    };
    let is_given = has(".compute") && ![".flops", "instructions", "hbm_bytes"].into_iter().any(has);
    let computing =
        report["job"]["compute_us"].as_f64().zip(report["job"]["time_us"].as_f64()).filter(|_| is_given);
    let rest = computing.map_or(1.0, |(compute, all)| (1.0 - compute / all).max(0.0));
    let resources = report["resources"].as_array().into_iter().flatten();
    let of_io = resources.filter(|one| one["name"].as_str().is_some_and(|name| !name.ends_with(".compute")));
    [of_io.filter_map(|one| one["utilisation"].as_f64()).fold(rest, f64::max).min(1.0), rest]
}

impl Trials {
    /// `report` is the config's own. An end that is refused counts as no change, since no such machine can be.
    pub fn new(resolved: &Resolved, report: &Value, paths: Vec<String>, run: Run) -> Result<Self, Error> {
        let own = figures(report, &paths);
        let rooms = |report: &Value| Vec::from_iter(paths.iter().map(|path| headroom(report, path)));
        let unchanged = || End { logs: vec![0.0; paths.len()], headroom: rooms(report), events: 0 };
        let at = |assumption: &Assumption, place| {
            let values = assumption.at(place);
            if values.is_empty() {
                return Ok(unchanged());
            }
            match vary::with(resolved, values).and_then(|varied| run(&varied)) {
                Ok(report) => {
                    let (events, report) = (report.events, json!(report));
                    let ratios = figures(&report, &paths)
                        .into_iter()
                        .zip(&own)
                        .map(|(there, here)| Some((there? / (*here)?).ln()));
                    let logs = ratios.map(|log| log.filter(|log| log.is_finite()).unwrap_or(0.0)).collect();
                    Ok(End { logs, headroom: rooms(&report), events })
                }
                Err(error) if error.is_refusal() => Ok(unchanged()),
                Err(error) => Err(error.context(format!("with another `{}`", assumption.members[0].key))),
            }
        };
        let both = |assumption: Assumption| {
            let slow = at(&assumption, 1.0)?;
            let matters = slow.logs.iter().any(|log| log.abs() >= NO_EFFECT) || assumption.at(1.0).is_empty();
            let fast = if matters { at(&assumption, -1.0)? } else { unchanged() };
            Ok((assumption, [slow, fast]))
        };
        let all: Vec<_> = assumptions(vary::inputs(resolved))
            .into_par_iter()
            .with_max_len(1)
            .map(both)
            .collect::<Result<_, Error>>()?;
        let each = || all.iter().flat_map(|(_, ends)| ends);
        // An assumption may move the ceiling itself, as larger TLPs do.
        let most = |(index, own): (usize, f64)| {
            each().map(|end| end.logs[index] + end.headroom[index]).fold(own, f64::max)
        };
        let headroom = rooms(report).into_iter().enumerate().map(most).collect();
        let events = each().map(|end| end.events).sum();
        let ends = all.into_iter().map(|(assumption, ends)| (assumption, ends.map(|end| end.logs))).collect();
        let keeps_up = report["bottleneck"]["resource"] == "workload.rate";
        Ok(Self { paths, own, headroom, keeps_up, exposed: exposed(resolved, report), ends, events })
    }

    pub fn interval(&self, path: &str) -> Option<Interval> {
        let index = self.paths.iter().position(|own| own == path)?;
        let own = self.own[index]?;
        let is_offered = self.keeps_up
            && (path.ends_with("iops") || path.ends_with("bandwidth_gb_s") || path == "elapsed_us");
        // Threads that poll keep their cores busy on any machine.
        let is_polling = path == "cost.cpu_cores"
            && self.ends.iter().flat_map(|(_, ends)| ends).all(|end| end[index].abs() < 1e-6);
        let unexplained = if is_offered || is_polling {
            0.0
        } else {
            UNEXPLAINED[usize::from(crate::measurement::is_tail(path))]
        };
        let reach = |sign: f64| {
            let each = self
                .ends
                .iter()
                .map(|(_, ends)| ends.iter().fold(0.0, |most, end| f64::max(most, sign * end[index])));
            let is_slower = (sign > 0.0) == TIMES_OF_A_JOB.contains(&path);
            let is_of_job = TIMES_OF_A_JOB.contains(&path) || RATES_OF_A_JOB.contains(&path);
            let share = if is_of_job { self.exposed[usize::from(!is_slower)] } else { 1.0 };
            let all = each.fold(unexplained * share, f64::hypot);
            own * if sign > 0.0 { all.min(self.headroom[index]) } else { -all }.exp()
        };
        Some(Interval { low: reach(-1.0), high: reach(1.0) })
    }

    fn drivers(&self, path: &str) -> Vec<Driver> {
        let Some((index, own)) = self
            .paths
            .iter()
            .zip(&self.own)
            .enumerate()
            .find_map(|(index, (known, own))| Some((index, own.filter(|_| known == path)?)))
        else {
            return Vec::new();
        };
        let moving =
            || self.ends.iter().filter(|(_, ends)| ends.iter().any(|end| end[index].abs() >= NO_EFFECT));
        let variance = |ends: &[Vec<f64>; 2]| ends.iter().map(|end| end[index].powi(2)).sum::<f64>();
        let total: f64 = moving().map(|(_, ends)| variance(ends)).sum();
        let driver = |(assumption, ends): &(Assumption, [Vec<f64>; 2])| {
            let mut driver = Driver::default();
            (driver.key, driver.group) = (assumption.members[0].key.clone(), assumption.group.to_owned());
            (driver.share, driver.ends) =
                (variance(ends) / total, ends.each_ref().map(|end| own * end[index].exp()));
            driver
        };
        let mut drivers: Vec<_> = moving().map(driver).collect();
        drivers.sort_by(|a, b| b.share.total_cmp(&a.share));
        drivers
    }
}

/// The figure that a report is judged by, its value, and whether more is better.
fn lead(report: &Report) -> (&'static str, f64, bool) {
    let all = &report.total.all;
    match &report.job {
        Some(JobStats { time_to_first_token_us: Some(Latency { mean: Some(mean), .. }), .. }) => {
            (MAIN_FIGURES[0], *mean, false)
        }
        Some(job) => ("job.time_us", job.time_us, false),
        None if report.bottleneck.resource == "workload.rate" => {
            ("latency_us.mean", all.latency_us.mean.unwrap_or(0.0), false)
        }
        None => ("iops", all.iops, true),
    }
}

/// The most further runs that a config's range takes.
pub fn most_runs(resolved: &Resolved) -> usize {
    2 * assumptions(vary::inputs(resolved)).len()
}

/// Gives a config's report its range, and says how many further events that took.
pub fn add_range(resolved: &Resolved, report: &mut Report, run: Run) -> Result<u64, Error> {
    let trials = Trials::new(resolved, &json!(report), MAIN_FIGURES.map(str::to_owned).into(), run)?;
    let mut range = Range::default();
    range.lead = lead(report).0.to_owned();
    range.drivers = trials.drivers(&range.lead);
    for (path, interval) in MAIN_FIGURES.into_iter().filter_map(|path| Some((path, trials.interval(path)?))) {
        range.insert(path, interval);
    }
    report.range = Some(range);
    Ok(trials.events)
}

/// Which of two reports with ranges is ahead, and whether it would be so on nine machines in ten. None if they have other leads.
///
/// They are taken to be on one machine, so an assumption that moves both alike changes nothing.
pub fn ranking(first: &Report, second: &Report) -> Option<(bool, bool)> {
    let [(path, a, more_is_better), (other, b, _)] = [first, second].map(lead);
    let drivers = [&first.range.as_ref()?.drivers, &second.range.as_ref().filter(|_| path == other)?.drivers];
    let gap = (a / b).ln();
    let moved = |which: usize, group: &str, end: usize| {
        let driver = drivers[which].iter().find(|driver| driver.group == group);
        driver.map_or(0.0, |driver| (driver.ends[end] / [a, b][which]).ln())
    };
    let groups =
        crate::measurement::distinct(drivers.into_iter().flatten().map(|driver| driver.group.as_str()));
    let against = |group| {
        (0..2).map(|end| gap.signum() * (moved(1, group, end) - moved(0, group, end))).fold(0.0, f64::max)
    };
    let doubt = groups.into_iter().map(against).fold(MODEL_ERROR * 2f64.sqrt(), f64::hypot);
    Some(((gap > 0.0) == more_is_better, gap.abs() > doubt))
}
