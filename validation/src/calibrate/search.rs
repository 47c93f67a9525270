//! Bounded least squares for a function that is noisy, costly and has no derivative.
//!
//! This is Levenberg and Marquardt's method, on the logarithms of the values. Slopes come from differences that are
//! wide enough to stand out from a simulation's noise. A weak pull towards the start holds what the data leave free.

use linfa_linalg::cholesky::SolveCInplace;
use ndarray::{Array1, Array2, ArrayView1, Axis};
use rayon::prelude::*;

const MOST_ROUNDS: usize = 12;
/// The widths of the first difference and of the narrowest, and the longest move in a round.
const FIRST_WIDTH: f64 = 0.25;
const LEAST_WIDTH: f64 = 0.06;
const LONGEST_MOVE: f64 = 0.8;
/// Moving a value by a factor of e costs as much as one row that is off by its tolerance.
const PULL: f64 = 1.0;
const DAMPINGS: [f64; 3] = [0.0, 0.3, 5.0];
/// A round has stalled if it lowers the cost by less than this share of it, or by less than one row's worth of this.
const LEAST_GAIN: f64 = 0.05;
/// Uncertainty is judged from a change this wide each way. A row that moves by less than half its tolerance is unmoved.
const TRIAL_WIDTH: f64 = 0.3;
const UNMOVED: f64 = 0.5;

/// What is being fitted.
pub(super) trait Problem: Sync {
    /// The nearest value that a parameter may have. It is above zero.
    fn snap(&self, parameter: usize, value: f64) -> f64;

    /// Each row's error, in units of its tolerance. None if these values cannot be simulated.
    fn errors(&self, values: &[f64]) -> Option<Vec<f64>>;
}

/// Values, and the errors that they give.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub values: Vec<f64>,
    pub errors: Vec<f64>,
}

/// How well the rows hold a parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hold {
    /// No row moves with it.
    Free,
    /// The standard error of its logarithm, and the parameter that can best make up for it.
    Within(f64, Option<usize>),
}

/// A row for each parameter, with the slope of each error.
pub(super) fn jacobian(slopes: &[Vec<f64>]) -> Array2<f64> {
    let shape = (slopes.len(), slopes.first().map_or(0, Vec::len));
    Array2::from_shape_fn(shape, |(parameter, row)| slopes[parameter][row])
}

/// Solves normal equations by Cholesky's method. None if they are not positive definite.
pub(super) fn solve(mut matrix: Array2<f64>, right: Array1<f64>) -> Option<Array1<f64>> {
    Some(matrix.solvec_into(right.insert_axis(Axis(1))).ok()?.remove_axis(Axis(1)))
}

impl Point {
    /// Large errors count by their size and not its square, so that one row that nothing explains does not decide.
    fn cost(&self, start: &[f64]) -> f64 {
        let rows: f64 = self.errors.iter().map(|error| 2.0 * (error.hypot(1.0) - 1.0)).sum();
        rows + self.offsets(start).map(|offset| PULL * offset * offset).sum::<f64>()
    }

    fn offsets(&self, start: &[f64]) -> impl Iterator<Item = f64> {
        self.values.iter().zip(start).map(|(value, start)| (value / start).ln())
    }

    /// The point with one value moved by `width`, or by as much more as it takes to change a whole number.
    fn beside(&self, problem: &impl Problem, index: usize, width: f64) -> Option<Self> {
        let moved = |times| problem.snap(index, self.values[index] * (width * f64::from(times)).exp());
        let mut values = self.values.clone();
        values[index] = (1..=16).map(moved).find(|&value| value != self.values[index])?;
        Some(Self { errors: problem.errors(&values)?, values })
    }

    /// How fast each error changes on the way to `other`, for the logarithm of one value.
    fn slopes(&self, other: &Self, index: usize) -> Vec<f64> {
        let width = (other.values[index] / self.values[index]).ln();
        other.errors.iter().zip(&self.errors).map(|(there, here)| (there - here) / width).collect()
    }

    /// The values after one damped step.
    fn step(&self, problem: &impl Problem, start: &[f64], slopes: &[Vec<f64>], damping: f64) -> Vec<f64> {
        let errors = ArrayView1::from(&self.errors);
        let weights = errors.mapv(|error| error.hypot(1.0).sqrt().recip());
        let mut jacobian = jacobian(slopes) * &weights;
        let mut downhill = -jacobian.dot(&(weights * errors)) - PULL * Array1::from_iter(self.offsets(start));
        for (index, &value) in self.values.iter().enumerate() {
            let is_at_bound = problem.snap(index, value * downhill[index].signum().exp()) == value;
            if is_at_bound {
                jacobian.row_mut(index).fill(0.0);
                downhill[index] = 0.0;
            }
        }
        let mut matrix = jacobian.dot(&jacobian.t());
        matrix.diag_mut().mapv_inplace(|own| (own + PULL) * (1.0 + damping));
        let Some(moves) = solve(matrix, downhill) else { return self.values.clone() };
        let longest = moves.iter().fold(LONGEST_MOVE, |longest, length| length.abs().max(longest));
        let moved = |index: usize| self.values[index] * (moves[index] * LONGEST_MOVE / longest).exp();
        (0..moves.len()).map(|index| problem.snap(index, moved(index))).collect()
    }
}

/// The best point that it finds from `first`.
pub(super) fn minimise(problem: &impl Problem, first: Point) -> Point {
    let start = first.values.clone();
    let (mut best, mut width, mut stalls) = (first, FIRST_WIDTH, 0);
    for _ in 0..MOST_ROUNDS {
        let beside =
            |index| best.beside(problem, index, width).or_else(|| best.beside(problem, index, -width));
        let neighbours: Vec<_> = (0..start.len()).into_par_iter().map(beside).collect();
        let slope = |(index, neighbour): (usize, &Option<Point>)| {
            neighbour.as_ref().map_or_else(|| vec![0.0; best.errors.len()], |other| best.slopes(other, index))
        };
        let slopes: Vec<_> = neighbours.iter().enumerate().map(slope).collect();
        let before = best.cost(&start);
        let mut trials = DAMPINGS.map(|damping| best.step(problem, &start, &slopes, damping)).to_vec();
        trials.dedup();
        let stepped = (trials.into_iter().filter(|values| *values != best.values))
            .filter_map(|values| Some(Point { errors: problem.errors(&values)?, values }))
            .find(|point| point.cost(&start) < before);
        for point in neighbours.into_iter().flatten().chain(stepped) {
            if point.cost(&start) < best.cost(&start) {
                best = point;
            }
        }
        stalls = if before - best.cost(&start) < LEAST_GAIN * before.max(1.0) { stalls + 1 } else { 0 };
        if stalls == 2 {
            break;
        }
        // Rounds look to either side in turn.
        width = -width.signum() * (0.7 * width.abs()).max(LEAST_WIDTH);
    }
    best
}

/// How well the rows hold each parameter at `best`, if each row is good to its tolerance or to the median miss.
pub(super) fn holds(problem: &impl Problem, best: &Point) -> Vec<Hold> {
    let column = |index: usize| {
        let [low, high] = [-TRIAL_WIDTH, TRIAL_WIDTH]
            .map(|width| best.beside(problem, index, width).unwrap_or_else(|| best.clone()));
        let moved = low.errors.iter().zip(&high.errors).map(|(low, high)| (high - low).abs() >= UNMOVED);
        low.slopes(&high, index)
            .into_iter()
            .zip(moved)
            .map(|(slope, moved)| if moved { slope } else { 0.0 })
            .collect()
    };
    let columns: Vec<Vec<f64>> = (0..best.values.len()).into_par_iter().map(column).collect();
    let jacobian = jacobian(&columns);
    let products = jacobian.dot(&jacobian.t());
    let mut misses: Vec<_> = best.errors.iter().map(|error| error.abs()).collect();
    misses.sort_by(f64::total_cmp);
    let scatter = misses[misses.len() / 2].max(1.0);
    let hold = |index: usize| {
        if columns[index].iter().all(|&slope| slope == 0.0) {
            return Hold::Free;
        }
        // The others can make up for it only as far as the pull lets them move.
        let own = Array1::from_shape_fn(columns.len(), |other| f64::from(other == index));
        let matrix = &products + Array2::from_diag(&(PULL * (1.0 - &own)));
        let Some(covariance) = solve(matrix, own) else { return Hold::Free };
        let likeness = |other: usize| {
            let sizes = products[[other, other]] / products[[index, index]];
            (covariance[other] / covariance[index]).abs() * sizes.sqrt()
        };
        let others = (0..columns.len()).filter(|&other| other != index && likeness(other) > 0.5);
        let rival = others.max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)));
        Hold::Within(scatter * covariance[index].sqrt(), rival)
    };
    (0..columns.len()).map(hold).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows that should each come to 1, within 2 %, of values from 0.01 to 100.
    struct Rows(fn(&[f64]) -> Vec<f64>);

    impl Problem for Rows {
        fn snap(&self, _: usize, value: f64) -> f64 {
            value.clamp(0.01, 100.0)
        }

        fn errors(&self, values: &[f64]) -> Option<Vec<f64>> {
            Some(self.0(values).iter().map(|ratio| ratio.ln() / 0.02).collect())
        }
    }

    fn fit(rows: &Rows, values: &[f64]) -> Point {
        minimise(rows, Point { values: values.to_vec(), errors: rows.errors(values).unwrap() })
    }

    #[test]
    fn it_finds_coupled_values_from_afar_and_stops_at_a_bound() {
        let best = fit(
            &Rows(|v| vec![(v[0] + v[1]) / 12.0, (v[0] + 8.0 * v[1]) / 26.0, v[2] / 500.0]),
            &[1.0, 9.0, 40.0],
        );
        for (value, expected) in best.values.iter().zip([10.0, 2.0, 100.0]) {
            assert!((value / expected - 1.0).abs() < 0.01, "{best:?}");
        }
    }

    #[test]
    fn one_wild_row_does_not_decide() {
        let best = fit(&Rows(|v| vec![v[0] / 2.0, v[0] / 2.0, v[0] / 2.0, v[0] / 20.0]), &[1.0]);
        assert!((best.values[0] / 2.0 - 1.0).abs() < 0.02, "{best:?}");
    }

    #[test]
    fn values_that_no_row_sees_or_that_trade_off_are_told_from_those_that_are_held() {
        let rows = Rows(|v| vec![v[0] * v[1] / 4.0, v[2] / 3.0]);
        let best = fit(&rows, &[1.0, 1.0, 1.0, 7.0]);
        let [Hold::Within(loose, Some(1)), _, Hold::Within(tight, None), Hold::Free] =
            holds(&rows, &best)[..]
        else {
            panic!("{:?}", holds(&rows, &best));
        };
        assert!(loose > 0.9 && (tight - 0.02).abs() < 1e-4 && best.values[3] == 7.0);
    }
}
