//! Horizontal bars, each with its value beside it, in one panel or in several that share their rows.

use crate::axis::Range;
use crate::frame::Frame;
use crate::legend::{Key, legend, unsupported};
use crate::panels::abreast;
use crate::scene::Anchor;
use crate::theme::{GAP, INK, colour, widest};
use crate::{Figure, Scene, Series, significant};

const BAR_HEIGHT: f64 = 18.0;
/// Half the height of the stroke that ends a whisker.
const CAP: f64 = 4.0;
const ROW_GAP: f64 = 10.0;

/// Panels of bars, two abreast.
#[derive(Clone, Debug)]
pub struct Bars {
    /// The name of each row.
    pub rows: Vec<String>,
    /// A panel for each quantity.
    pub panels: Vec<Panel>,
}

/// One quantity, for every row.
#[derive(Clone, Debug)]
pub struct Panel {
    /// The quantity and its unit.
    pub label: String,
    /// Each row has a bar of each series.
    pub series: Vec<Series>,
    /// For each series and row, the ends of a whisker. Those that are left out have none.
    pub intervals: Vec<Vec<Option<[f64; 2]>>>,
}

impl Figure for Bars {
    fn scene(&self, width: f64) -> Scene {
        let bars = self.panels.iter().map(|panel| panel.series.len()).max().unwrap_or(1).max(1);
        abreast(&self.panels, width, |panel, width| {
            panel.scene(&self.rows, bars as f64 * BAR_HEIGHT + ROW_GAP, width)
        })
    }
}

impl Panel {
    fn scene(&self, rows: &[String], row_height: f64, width: f64) -> Scene {
        let named = self.series.iter().enumerate().filter(|_| self.series.len() > 1);
        let mut entries: Vec<_> =
            named.map(|(n, series)| (series.name.as_str(), Key::Swatch, colour(n))).collect();
        let data = || self.series.iter().flat_map(Series::data);
        entries.extend(unsupported(data().map(|datum| datum.is_supported), Key::Hatched));
        let mut scene = legend(&entries, width);
        let highs = self.intervals.iter().flatten().flatten().map(|[_, high]| *high);
        let x = (
            self.label.as_str(),
            Range::up_to(data().map(|datum| datum.value).chain(highs).fold(0.0, f64::max)),
        );
        let right = widest(data().map(|datum| datum.text(significant)));
        let frame = Frame::of_rows(&mut scene, (width, right), (rows, row_height), x);
        for (index, series) in self.series.iter().enumerate() {
            for (row, value) in series.values.iter().enumerate().take(rows.len()) {
                let Some((value, end)) = value.and_then(|value| Some((value, frame.across(value.value)?)))
                else {
                    continue;
                };
                let middle = frame.top + (row as f64 + 0.5) * row_height;
                let top = middle + (index as f64 - self.series.len() as f64 / 2.0) * BAR_HEIGHT;
                scene.area([(frame.left, top), (end, top + BAR_HEIGHT)], colour(index), value.is_supported);
                let (level, interval) =
                    (top + BAR_HEIGHT / 2.0, self.intervals.get(index).and_then(|all| *all.get(row)?));
                let ends = interval.and_then(|[low, high]| Some([frame.across(low)?, frame.across(high)?]));
                if let Some([low, high]) = ends {
                    scene.line([(low, level), (high, level)], INK, 1.2);
                    [low, high]
                        .into_iter()
                        .for_each(|x| scene.line([(x, level - CAP), (x, level + CAP)], INK, 1.2));
                }
                scene.text(
                    &value.text(significant),
                    (ends.map_or(end, |[_, high]| high) + GAP, level),
                    Anchor::Start,
                );
            }
        }
        scene
    }
}
