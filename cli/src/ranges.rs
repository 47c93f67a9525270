//! Intervals, and the assumptions that drive them, as tables.

use gpuiosim::{Interval, Report};
use gpuiosim_experiments::{Block, Comparison};
use gpuiosim_validation::range::MAIN_FIGURES;

use crate::text::{Table, percent, rate, significant};

fn number(path: &str, value: f64) -> String {
    if path == "iops" { rate(value) } else { significant(value) }
}

fn ends(path: &str, interval: Option<Interval>) -> String {
    interval.map_or("-".to_owned(), |Interval { low, high }| {
        format!("{} to {}", number(path, low), number(path, high))
    })
}

pub fn described(report: &Report) -> Vec<Block> {
    let Some(range) = &report.range else { return Vec::new() };
    let mut figures = Table::new(&["figure", ">80 % interval"]);
    for path in MAIN_FIGURES.into_iter().filter(|&path| path != "elapsed_us" && range.get(path).is_some()) {
        figures.row([path.to_owned(), ends(path, range.get(path))]);
    }
    let mut drivers =
        Table::new(&[&format!("what moves {}", range.lead), "first key", ">share", ">if slow", ">if fast"]);
    for driver in &range.drivers {
        let ends = driver.ends.map(|end| number(&range.lead, end));
        drivers
            .row([driver.group.clone(), driver.key.clone(), percent(driver.share)].into_iter().chain(ends));
    }
    [figures.block()].into_iter().chain((!range.drivers.is_empty()).then(|| drivers.block())).collect()
}

pub fn compared(comparison: &Comparison) -> Vec<Block> {
    let ranges: Vec<_> =
        comparison.reports().filter_map(|(name, report)| Some((name, report.range.as_ref()?))).collect();
    let Some((_, first)) = ranges.first() else { return Vec::new() };
    let columns = match first.get("job.time_us") {
        Some(_) => [(">job us", "job.time_us"), (">GB/s", "bandwidth_gb_s"), (">mean us", "latency_us.mean")],
        None => [(">IOPS", "iops"), (">GB/s", "bandwidth_gb_s"), (">mean us", "latency_us.mean")],
    };
    let mut table = Table::new(
        &[&["80 % intervals"][..], &columns.map(|(heading, _)| heading), &["moved most by"]].concat(),
    );
    for (name, range) in &ranges {
        let driver = range.drivers.first().map_or("-".to_owned(), |driver| driver.key.clone());
        table.row(
            [(*name).to_owned()]
                .into_iter()
                .chain(columns.map(|(_, path)| ends(path, range.get(path))))
                .chain([driver]),
        );
    }
    let pairs: Vec<_> = comparison
        .uncertain_rankings()
        .into_iter()
        .map(|[ahead, behind]| format!("{ahead} over {behind}"))
        .collect();
    let verdict = match pairs.is_empty() {
        true => "Each ranking would hold on nine machines in ten.".to_owned(),
        false => format!("These rankings are not certain: {}.", pairs.join("; ")),
    };
    [table.block()].into_iter().chain((ranges.len() > 1).then_some(Block::Paragraph(verdict))).collect()
}
