//! The most likely values, if errors go straight with them and each value has a prior.
//!
//! Values are in standard deviations from their priors, and errors in units of their rows' tolerances. Errors are taken
//! to have Student's tails, so that a row that nothing explains need not decide.

use ndarray::{Array1, Array2, ArrayView1};

use super::search::{jacobian, solve};

/// A range's end is so many standard deviations out.
pub(super) const RANGE_END: f64 = 1.2816;
/// Student's degrees of freedom: for a row whose machine may be wrongly described, and for one whose machine is known.
pub(super) const DOUBTED: f64 = 3.0;
pub(super) const TRUSTED: f64 = 30.0;
const REWEIGHTINGS: usize = 40;

/// What a row counts for, and its degrees of freedom.
#[derive(Clone, Copy)]
pub(super) struct Weight {
    pub count: f64,
    pub freedom: f64,
}

pub(super) struct Linear<'a> {
    /// Where the errors and the slopes were taken.
    pub values: &'a [f64],
    pub errors: &'a [f64],
    /// For each value, the slope of each error.
    pub slopes: &'a [Vec<f64>],
    pub weights: &'a [Weight],
}

/// Twice the negative logarithm of how likely these values are.
pub(super) fn cost(values: &[f64], errors: &[f64], weights: &[Weight]) -> f64 {
    let rows = errors.iter().zip(weights).map(|(error, weight)| {
        weight.count * (weight.freedom + 1.0) * (error * error / weight.freedom).ln_1p()
    });
    rows.chain(values.iter().map(|value| value * value)).sum()
}

impl Linear<'_> {
    /// The normal equations, with each row trusted as far as these errors allow.
    fn normal(&self, errors: &Array1<f64>) -> (Array2<f64>, Array2<f64>) {
        let trust = |(error, weight): (&f64, &Weight)| {
            weight.count * (weight.freedom + 1.0) / (weight.freedom + error * error)
        };
        let trust = Array1::from_iter(errors.iter().zip(self.weights).map(trust));
        let (slopes, count) = (jacobian(self.slopes), self.values.len());
        let weighted = &slopes * &trust;
        (weighted.dot(&slopes.t()) + Array2::<f64>::eye(count), weighted)
    }

    /// It starts from trusting every row if `is_hopeful`, and else from the present errors.
    pub fn best(&self, is_hopeful: bool) -> Vec<f64> {
        let (values, errors, slopes) =
            (ArrayView1::from(self.values), ArrayView1::from(self.errors), jacobian(self.slopes));
        let mut left = errors.mapv(|error| if is_hopeful { 0.0 } else { error });
        let mut moves = Array1::zeros(values.len());
        for _ in 0..REWEIGHTINGS {
            let (matrix, weighted) = self.normal(&left);
            moves = solve(matrix, -weighted.dot(&errors) - values).unwrap_or(moves);
            left = slopes.t().dot(&moves) + errors;
        }
        (moves + values).to_vec()
    }

    /// Each value's standard deviation, given the rows.
    pub fn deviations(&self) -> Vec<f64> {
        let (matrix, _) = self.normal(&Array1::from(self.errors.to_vec()));
        let own = |index| Array1::from_shape_fn(self.values.len(), |other| f64::from(other == index));
        (0..self.values.len())
            .map(|index| solve(matrix.clone(), own(index)).map_or(1.0, |column| column[index].sqrt()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_agree_decide_an_outlier_does_not_and_a_value_with_no_row_returns_to_its_prior() {
        let slopes = [vec![10.0; 4], vec![0.0; 4]];
        let problem = Linear {
            values: &[0.0, 2.0],
            errors: &[-10.0, -10.0, -10.0, 200.0],
            slopes: &slopes,
            weights: &[Weight { count: 1.0, freedom: DOUBTED }; 4],
        };
        let best = problem.best(false);
        assert!((best[0] - 1.0).abs() < 0.01 && best[1].abs() < 1e-9, "{best:?}");
        assert_eq!(problem.deviations()[1], 1.0);
    }
}
