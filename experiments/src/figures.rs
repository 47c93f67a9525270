//! Chooses what to draw from reports.

use std::collections::BTreeSet;

use gpuiosim_models::Report;
use gpuiosim_plots::{Axis, Bars, Cdf, Cdfs, Line, Lines, Panel, Series, Stacks};
use gpuiosim_validation::support::Support;

use crate::{Comparison, Profile, StageTime};

/// The time in each stage, on average and in the tail.
pub(crate) fn stages(profile: &Profile, report: &Report) -> Stacks {
    let series =
        |time: StageTime| Series { name: time.stage.into(), values: time.data(report).map(Some).into() };
    Stacks {
        rows: vec!["all requests".into(), "slowest 1 %".into()],
        series: profile.stages().into_iter().map(series).collect(),
        label: "Share of the mean latency (%)".into(),
        unit: "µs".into(),
    }
}

pub(crate) fn latencies(curves: Vec<Cdf>) -> Cdfs {
    Cdfs { label: "Latency (µs)".into(), curves }
}

/// Bandwidth over the run, each point at the middle of its interval.
pub(crate) fn throughput(report: &Report) -> Lines {
    let timeline = &report.timeline;
    let length_us = timeline.interval_us * timeline.bandwidth_gb_s.len() as f64;
    let (unit, unit_us) =
        [("s", 1e6), ("ms", 1e3)].into_iter().find(|(_, us)| length_us >= *us).unwrap_or(("µs", 1.0));
    let time = |index: usize| (index as f64 + 0.5) * timeline.interval_us / unit_us;
    let points =
        timeline.bandwidth_gb_s.iter().enumerate().map(|(index, &gb_s)| (time(index), gb_s)).collect();
    Lines {
        x: Axis::linear(format!("Simulated time, warm-up included ({unit})")),
        y: Axis::linear("Throughput (GB/s)"),
        lines: vec![Line::new("all streams", points)],
    }
}

/// What each row delivers, and what that costs.
pub(crate) fn summary(comparison: &Comparison) -> Bars {
    // A figure may be drawn in another unit than its path has.
    let intervals = |path: &str, scale: f64| {
        let ends = |(_, report): (_, &Report)| {
            report.range.as_ref()?.get(path).map(|own| [own.low * scale, own.high * scale])
        };
        comparison.reports().map(ends).collect::<Vec<_>>()
    };
    let titled = |label: &str, path| match intervals(path, 1.0).iter().any(Option::is_some) {
        true => format!("{label}, with 80 % intervals"),
        false => label.to_owned(),
    };
    let one = |label: &str, path, value: fn(&Report) -> f64| Panel {
        label: titled(label, path),
        intervals: vec![intervals(path, if path == "elapsed_us" { 1e-3 } else { 1.0 })],
        series: vec![series(comparison, label, path, |report| Some(value(report)))],
    };
    let latency = vec![
        series(comparison, "p50", "latency_us.p50", |report| report.total.all.latency_us.p50),
        series(comparison, "p99", "latency_us.p99", |report| report.total.all.latency_us.p99),
    ];
    let lead = match comparison.reports().any(|(_, report)| report.job.is_some()) {
        true => one("Job time (ms)", "elapsed_us", |report| report.total.all.elapsed_us / 1e3),
        false => one("Throughput (GB/s)", "bandwidth_gb_s", |report| report.total.all.bandwidth_gb_s),
    };
    let panels = vec![
        lead,
        Panel {
            label: titled("Latency (µs)", "latency_us.p50"),
            series: latency,
            intervals: ["latency_us.p50", "latency_us.p99"].map(|path| intervals(path, 1.0)).into(),
        },
        one("Busy CPU cores", "cost.cpu_cores", |report| report.cost.cpu_cores),
        one("GPU warp slots in I/O (%)", "cost.gpu_fraction", |report| 100.0 * report.cost.gpu_fraction),
    ];
    Bars { rows: names(comparison), panels }
}

/// Where each row's requests spend their time.
pub(crate) fn stage_shares(comparison: &Comparison) -> Stacks {
    let times = comparison.reports().flat_map(|(_, report)| &report.stages_us);
    let stages: BTreeSet<_> = times.filter(|(_, time)| **time > 0.0).map(|(stage, _)| stage).collect();
    let of_stage = |stage: &String| {
        series(comparison, stage, &format!("stages_us.{stage}"), |report| {
            report.stages_us.get(stage).copied()
        })
    };
    Stacks {
        rows: names(comparison),
        series: stages.into_iter().map(of_stage).collect(),
        label: "Share of the mean latency (%)".into(),
        unit: "µs".into(),
    }
}

fn names(comparison: &Comparison) -> Vec<String> {
    comparison.reports().map(|(name, _)| name.to_owned()).collect()
}

fn series(comparison: &Comparison, name: &str, path: &str, value: impl Fn(&Report) -> Option<f64>) -> Series {
    let datum = |(_, report)| Some(Support::of(report).datum(path, value(report)?));
    Series { name: name.to_owned(), values: comparison.reports().map(datum).collect() }
}
