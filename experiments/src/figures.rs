//! Chooses what to draw from reports.

use std::collections::BTreeSet;

use gpuiosim_models::{JobStats, Latency, Report};
use gpuiosim_plots::{Axis, Bars, Cdf, Cdfs, Column, Line, Lines, Panel, Series, Stacks, significant};
use gpuiosim_validation::support::Support;

use crate::measure::first_token;
use crate::units::time_unit;
use crate::{Comparison, Profile, StageTime};

/// More lines than this in a panel of a timeline cannot be told apart.
const MOST_LINES: usize = 6;

/// A series of a timeline, with its name.
type Named<'a> = (String, &'a Vec<f64>);

/// The time in each stage, on average and in the tail. A run without single requests has no tail.
pub(crate) fn stages(profile: &Profile, report: &Report) -> Stacks {
    if profile.stages().is_empty() {
        return shares_of(&[("all transfers", report)]);
    }
    let series =
        |time: StageTime| Series { name: time.stage.into(), values: time.data(report).map(Some).into() };
    Stacks {
        rows: vec!["all requests".into(), "slowest 1 %".into()],
        series: profile.stages().into_iter().map(series).collect(),
        label: "Share of the mean latency (%)".into(),
        unit: "µs".into(),
    }
}

/// None if no run had single requests, as under `flow`.
pub(crate) fn latencies(mut curves: Vec<Cdf>) -> Option<Cdfs> {
    curves.retain(|curve| !curve.points.is_empty());
    (!curves.is_empty()).then(|| Cdfs { label: "Latency (µs)".into(), curves })
}

/// Series of a report's timeline, each point at the middle of its interval.
fn over_time<'a>(
    report: &Report,
    [x, y]: [&str; 2],
    series: impl IntoIterator<Item = Named<'a>>,
    scale: f64,
) -> Lines {
    let timeline = &report.timeline;
    let length_us = timeline.interval_us * timeline.bandwidth_gb_s.len() as f64;
    let (unit, unit_us) = if length_us < 1e3 { ("µs", 1.0) } else { time_unit(length_us) };
    let point = |(index, value): (usize, &f64)| {
        ((index as f64 + 0.5) * timeline.interval_us / unit_us, value * scale)
    };
    let line = |(name, values): Named| Line::new(name, values.iter().enumerate().map(point).collect());
    let lines: Vec<_> = series.into_iter().map(line).collect();
    let (short, short_us) =
        if timeline.interval_us < 1e3 { ("µs", 1.0) } else { time_unit(timeline.interval_us) };
    let each = significant(timeline.interval_us / short_us);
    Lines {
        x: Axis::linear(format!("{x} ({unit}), in means over {each} {short}")),
        y: Axis::linear(y),
        lines,
    }
}

pub(crate) fn throughput(report: &Report) -> Lines {
    let all = ("all streams".to_owned(), &report.timeline.bandwidth_gb_s);
    over_time(report, ["Simulated time, warm-up included", "Throughput (GB/s)"], [all], 1.0)
}

/// What each tier carried, above how busy each kind of link or resource was. None unless an application ran.
pub(crate) fn job_timeline(report: &Report) -> Option<Column<Lines>> {
    let timeline = &report.timeline;
    let tiers = timeline
        .tiers_gb_s
        .iter()
        .map(|(tier, rates)| (tier.replace('_', " ").replace("host dram", "DRAM of all hosts"), rates));
    let mut kinds: Vec<_> =
        timeline.utilisation.iter().map(|(kind, shares)| (kind.clone(), shares)).collect();
    let peak = |shares: &[f64]| shares.iter().copied().fold(0.0, f64::max);
    kinds.sort_by(|a, b| peak(b.1).total_cmp(&peak(a.1)));
    let (links, others): (Vec<_>, Vec<_>) = kinds.into_iter().partition(|(kind, _)| is_link(kind));
    let panels = [
        ("Carried", "GB/s", tiers.collect(), 1.0),
        ("Busiest link", "%", links, 100.0),
        ("Busiest resource", "%", others, 100.0),
    ];
    let panel = |(what, unit, mut series, scale): (&str, &str, Vec<Named>, f64)| {
        series.truncate(MOST_LINES);
        // A lone line has no legend.
        let label = match &series[..] {
            [] => return None,
            [(name, _)] => format!("{what}: {name} ({unit})"),
            _ => format!("{what} ({unit})"),
        };
        Some(over_time(report, ["Job time", &label], series, scale))
    };
    Some(Column(panels.into_iter().filter_map(panel).collect())).filter(|column| !column.0.is_empty())
}

fn is_link(kind: &str) -> bool {
    kind.ends_with("link") || kind == "nic.rate"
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
    let longest = comparison.reports().map(|(_, report)| report.total.all.elapsed_us).fold(0.0, f64::max);
    let (unit, unit_us) = time_unit(longest);
    let one = |label: &str, path, value: &dyn Fn(&Report) -> f64| Panel {
        label: titled(label, path),
        intervals: vec![intervals(path, if path == "elapsed_us" { 1.0 / unit_us } else { 1.0 })],
        series: vec![series(comparison, label, path, |report| Some(value(report)))],
        ..Panel::default()
    };
    let latency = vec![
        series(comparison, "p50", "latency_us.p50", |report| report.total.all.latency_us.p50),
        series(comparison, "p99", "latency_us.p99", |report| report.total.all.latency_us.p99),
    ];
    let lead = match comparison.reports().any(|(_, report)| report.job.is_some()) {
        true => {
            one(&format!("Job time ({unit})"), "elapsed_us", &|report| report.total.all.elapsed_us / unit_us)
        }
        false => one("Throughput (GB/s)", "bandwidth_gb_s", &|report| report.total.all.bandwidth_gb_s),
    };
    let second = match comparison.reports().any(|(_, report)| report.total.all.latency_us.p50.is_some()) {
        true => Panel {
            label: titled("Latency (µs)", "latency_us.p50"),
            series: latency,
            intervals: ["latency_us.p50", "latency_us.p99"].map(|path| intervals(path, 1.0)).into(),
            ..Panel::default()
        },
        false => one("Mean latency (µs)", "latency_us.mean", &|report| {
            report.total.all.latency_us.mean.unwrap_or(0.0)
        }),
    };
    let tails = |label: &str, path: &str, of: fn(&JobStats) -> Option<&Latency>| {
        let [mean, p99] = ["mean", "p99"].map(|which| format!("{path}.{which}"));
        let ms = |report: &Report, which: fn(&Latency) -> Option<f64>| {
            Some(which(of(report.job.as_ref()?)?)? / 1e3)
        };
        Panel {
            label: format!("{label} (ms)"),
            series: vec![
                series(comparison, "mean", &mean, |report| ms(report, |own| own.mean)),
                series(comparison, "p99", &p99, |report| ms(report, |own| own.p99)),
            ],
            intervals: [mean, p99].map(|path| intervals(&path, 1e-3)).into(),
            ..Panel::default()
        }
    };
    let (lead, second) = match comparison.reports().any(|(_, report)| first_token(report).is_some()) {
        true => (
            tails("Time to first token", "job.time_to_first_token_us", |job| {
                job.time_to_first_token_us.as_ref()
            }),
            tails("Time between tokens", "job.time_between_tokens_us", |job| {
                job.time_between_tokens_us.as_ref()
            }),
        ),
        false => (lead, second),
    };
    let panels = vec![
        lead,
        second,
        one("Busy CPU cores", "cost.cpu_cores", &|report| report.cost.cpu_cores),
        one("GPU warp slots in I/O (%)", "cost.gpu_fraction", &|report| 100.0 * report.cost.gpu_fraction),
    ];
    Bars { rows: names(comparison), panels }
}

/// Where each row's requests spend their time.
pub(crate) fn stage_shares(comparison: &Comparison) -> Stacks {
    shares_of(&Vec::from_iter(comparison.reports()))
}

fn shares_of(rows: &[(&str, &Report)]) -> Stacks {
    let times = rows.iter().flat_map(|(_, report)| &report.stages_us);
    let stages: BTreeSet<_> = times.filter(|(_, time)| **time > 0.0).map(|(stage, _)| stage).collect();
    let of_stage = |stage: &String| {
        let datum = |(_, report): &(_, &Report)| {
            Some(Support::of(report).datum(&format!("stages_us.{stage}"), *report.stages_us.get(stage)?))
        };
        Series { name: stage.clone(), values: rows.iter().map(datum).collect() }
    };
    Stacks {
        rows: rows.iter().map(|(name, _)| (*name).to_owned()).collect(),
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
