//! A figure's points as a plot.

use gpuiosim_configs::vary::Quantity;
use gpuiosim_plots::{self as plots, Bars, Datum, Line, Lines, Panels, Scene, Series};

use super::file::Kind;
use super::{Curve, Figure, Panel, Point};

impl Figure {
    pub(super) fn plot(&self) -> impl plots::Figure {
        Panels(self.panels.iter().map(|panel| (panel.title.clone(), panel)).collect())
    }
}

impl plots::Figure for &Panel {
    fn scene(&self, width: f64) -> Scene {
        match self.kind {
            Kind::Lines => self.lines().scene(width),
            Kind::Bars => self.bars().scene(width),
        }
    }
}

fn measured(point: &Point) -> Option<Datum> {
    point.row.as_ref().map(|row| row.value.into())
}

impl Panel {
    fn lines(&self) -> Lines {
        let [x_unit, y_unit] = self.units;
        let place = |point: &Point| Quantity::of(&self.key)?.parse(&point.x).ok();
        let along = |curve: &Curve, value: fn(&Point) -> Option<Datum>| {
            let points = curve
                .points
                .iter()
                .filter_map(|point| Some((place(point)? / x_unit, value(point)?.map(|y| y / y_unit))));
            let mut points: Vec<_> = points.collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            points
        };
        let line = |curve: &Curve| Line {
            measured: along(curve, measured).into_iter().map(|(x, y)| (x, y.value)).collect(),
            ..Line::new(&curve.name, along(curve, |point| point.simulated))
        };
        Lines { x: self.x.clone(), y: self.y.clone(), lines: self.curves.iter().map(line).collect() }
    }

    /// Measurements are bars of their own, beside the simulated ones.
    fn bars(&self) -> Bars {
        let mut rows: Vec<String> = Vec::new();
        for point in self.curves.iter().flat_map(|curve| &curve.points) {
            if !rows.contains(&point.x) {
                rows.push(point.x.clone());
            }
        }
        let mut series = Vec::new();
        for curve in &self.curves {
            let bars = |word: &str, value: fn(&Point) -> Option<Datum>| {
                let of_row = |row: &String| curve.points.iter().find(|point| point.x == *row).and_then(value);
                let words: Vec<_> =
                    [curve.name.as_str(), word].into_iter().filter(|word| !word.is_empty()).collect();
                Series {
                    name: words.join(", "),
                    values: rows.iter().map(|row| Some(of_row(row)?.map(|y| y / self.units[1]))).collect(),
                }
            };
            let has_rows = curve.points.iter().any(|point| point.row.is_some());
            series.push(bars(if has_rows { "simulated" } else { "" }, |point| point.simulated));
            series.extend(has_rows.then(|| bars("measured", measured)));
        }
        // A bare number does not say what it counts.
        if Quantity::of(&self.key).is_some() {
            rows.iter_mut().for_each(|row| *row = format!("{} {row}", self.key));
        }
        Bars {
            rows,
            panels: vec![plots::Panel { intervals: Vec::new(), label: self.y.label.clone(), series }],
        }
    }
}
