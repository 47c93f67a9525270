//! One fit of the parts' presets to all machines, and the same without each machine in turn.
//!
//! `data/joint.csv` has the keys, each with the value that it had before any fit and the factor within which that lies four
//! times in five. The fits without a machine use the errors and slopes at the end of the whole fit, so they take no further runs.

use std::collections::BTreeMap;

use gpuiosim_configs::vary::{self, Quantity};
use gpuiosim_configs::{Error, Resolved, Table, UnusedKeys};
use rayon::prelude::*;
use serde_json::json;

use super::linear::{DOUBTED, Linear, RANGE_END, TRUSTED, Weight};
use crate::measurement::distinct;
use crate::{Measurement, Measurements, Progress, Role, paths, spreadsheet};

const ROUNDS: usize = 3;
/// A machine's rows share its faults, so together they count as no more than so many.
const ROWS_OF_A_MACHINE: f64 = 4.0;
/// The longest move of a round, in standard deviations.
const LONGEST_MOVE: f64 = 1.0;
/// The logarithm of the factor over which slopes are taken, and the least change of a figure that is no noise.
const WIDTH: f64 = -0.2;
const NOISE: f64 = 0.008;

struct Key {
    preset: String,
    name: String,
    quantity: Quantity,
    prior: f64,
    /// The standard deviation of its logarithm.
    deviation: f64,
}

impl Key {
    fn new(row: &BTreeMap<String, String>) -> Self {
        let quantity = Quantity::of(&row["key"]).expect("the joint fit's keys are numbers");
        let [prior, factor] = [quantity.parse(&row["prior"]), Quantity::Number.parse(&row["factor"])]
            .map(|number| number.expect("a test reads the table"));
        Self {
            preset: row["preset"].clone(),
            name: row["key"].clone(),
            quantity,
            prior,
            deviation: factor.ln() / RANGE_END,
        }
    }

    /// So many standard deviations from its prior, to three figures.
    fn text(&self, value: f64) -> String {
        let exact = self.prior * (value * self.deviation).exp();
        self.quantity.text(format!("{exact:.2e}").parse().unwrap_or(exact))
    }
}

fn keys() -> Vec<Key> {
    Table::built_in(include_str!("../../data/joint.csv")).iter().map(Key::new).collect()
}

struct Row {
    measured: Measurement,
    /// How closely it is taken to be known.
    tolerance: f64,
    resolved: Resolved,
    /// For each key, whether the row has it from the preset that is fitted, and uses it.
    uses: Vec<bool>,
}

impl Row {
    fn new(measured: Measurement, tolerance: f64, keys: &[Key]) -> Result<Self, Error> {
        let resolved = measured.load(&[])?.resolve()?;
        let unused = UnusedKeys::of(vary::scenario(&resolved));
        let uses = keys
            .iter()
            .map(|key| vary::is_from(&resolved, &key.name, &key.preset) && unused.is_used(&key.name))
            .collect();
        Ok(Self { measured, tolerance, resolved, uses })
    }

    /// The logarithm of its simulated figure over the measured one.
    fn error(&self, keys: &[Key], values: &[f64]) -> Result<f64, Error> {
        let own = keys.iter().zip(values).zip(&self.uses).filter(|(_, uses)| **uses);
        let resolved = vary::with(
            &self.resolved,
            own.map(|((key, &value), _)| (key.name.clone(), vary::value_of(&key.name, &key.text(value)))),
        )?;
        let figure = paths::figure(&json!(resolved.run()?), &self.measured.metric)?;
        Ok((figure.ok_or_else(|| Error::failed(format!("a run has no `{}`", self.measured.metric)))?.value
            / self.measured.value)
            .ln())
    }
}

/// The outcome of the joint fit.
pub struct Joint {
    keys: Vec<Key>,
    /// With all machines first, under no name.
    fits: Vec<(String, Vec<f64>)>,
}

impl Joint {
    /// Fits to the machines that are left out in turn, and to the `fit` rows of the testbeds that have a tolerance in `data/testbeds.csv`.
    pub fn fit(progress: Progress) -> Result<Self, Error> {
        let (keys, testbeds) = (keys(), Table::built_in(include_str!("../../data/testbeds.csv")));
        let tolerance = |row: &Measurement| {
            testbeds.iter().find(|known| known["testbed"] == row.testbed)?["tolerance"].parse().ok()
        };
        let used = Measurements::built_in()
            .0
            .into_iter()
            .filter(|row| row.is_left_out() || row.role == Role::Fit && !row.is_tail());
        let rows = used.filter_map(|row| tolerance(&row).map(|tolerance| Row::new(row, tolerance, &keys)));
        let rows: Vec<_> = rows.collect::<Result<_, _>>()?;
        let weights = |without: &str| {
            let weight = |Row { measured, .. }: &Row| {
                let all = rows.iter().filter(|row| row.measured.testbed == measured.testbed).count() as f64;
                let count = f64::from(measured.testbed != without) * (ROWS_OF_A_MACHINE / all).min(1.0);
                Weight { count, freedom: if measured.is_left_out() { DOUBTED } else { TRUSTED } }
            };
            Vec::from_iter(rows.iter().map(weight))
        };
        let mut values = vec![0.0; keys.len()];
        // For each row, the keys that may move it.
        let mut moving: Vec<_> = rows.iter().map(|row| row.uses.clone()).collect();
        let mut round = 0;
        loop {
            progress(round, ROUNDS);
            round += 1;
            let look = |(row, moving): (&Row, &mut Vec<bool>)| {
                let (error, mut slopes) = (row.error(&keys, &values)?, vec![0.0; keys.len()]);
                for (index, is_moving) in moving.iter_mut().enumerate().filter(|(_, is_moving)| **is_moving) {
                    let (mut beside, width) = (values.clone(), WIDTH / keys[index].deviation);
                    beside[index] += width;
                    let change = row.error(&keys, &beside)? - error;
                    *is_moving = change.abs() >= NOISE / 4.0;
                    slopes[index] = if change.abs() >= NOISE { change / width / row.tolerance } else { 0.0 };
                }
                Ok((error / row.tolerance, slopes))
            };
            let looks: Vec<_> =
                rows.par_iter().zip(&mut moving).with_max_len(1).map(look).collect::<Result<_, Error>>()?;
            let errors = Vec::from_iter(looks.iter().map(|(error, _)| *error));
            let slopes = Vec::from_iter(
                (0..keys.len()).map(|index| Vec::from_iter(looks.iter().map(|(_, slopes)| slopes[index]))),
            );
            let best = |without: &str| {
                Linear { values: &values, errors: &errors, slopes: &slopes, weights: &weights(without) }
                    .best(false)
            };
            if round == ROUNDS {
                let machines = distinct(
                    rows.iter()
                        .filter(|row| row.measured.is_left_out())
                        .map(|row| row.measured.testbed.as_str()),
                );
                let fits = [""]
                    .into_iter()
                    .chain(machines)
                    .map(|without| (without.to_owned(), best(without)))
                    .collect();
                return Ok(Self { keys, fits });
            }
            values = best("")
                .iter()
                .zip(&values)
                .map(|(new, old)| new.clamp(old - LONGEST_MOVE, old + LONGEST_MOVE))
                .collect();
        }
    }

    /// The text of `data/fitted.csv`. A fit without a machine has only the values that differ.
    pub fn to_csv(&self) -> String {
        let all = &self.fits[0].1;
        spreadsheet::table(self.fits.iter().flat_map(|(without, values)| {
            let own = self.keys.iter().zip(values).zip(all);
            let differing = own.filter(move |((key, own), all)| without.is_empty() || key.text(**own) != key.text(**all));
            differing.map(move |((key, &value), _)| json!({ "without": without, "preset": key.preset, "key": key.name, "value": key.text(value) }))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::left_out::FITTED;

    #[test]
    fn the_presets_have_the_values_of_the_joint_fit_and_a_machine_is_scored_without_its_own_part_in_them() {
        let rows = Measurements::built_in().0;
        let mut machines =
            rows.iter().filter(|row| row.is_left_out() || row.role == Role::Fit).collect::<Vec<_>>();
        machines.dedup_by_key(|row| &row.testbed);
        let configs: Vec<_> = machines.iter().map(|row| row.load(&[]).unwrap().resolve().unwrap()).collect();
        for Key { preset, name, .. } in keys() {
            let fitted = FITTED
                .iter()
                .find(|row| row["without"].is_empty() && row["preset"] == preset && row["key"] == name);
            let config = configs.iter().find(|config| vary::is_from(config, &name, &preset)).expect(&name);
            assert_eq!(
                vary::canonical(&name, &vary::values(config)[&name]),
                fitted.expect(&name)["value"],
                "{preset}"
            );
        }
        // No other machine uses TCP.
        let alone = rows.iter().find(|row| row.set.contains("tcp")).unwrap();
        let key = keys().into_iter().find(|key| key.name == "host.tcp_message").unwrap();
        assert_eq!(vary::values(&alone.resolve(&[]).unwrap())[&key.name], key.text(0.0));
    }
}
