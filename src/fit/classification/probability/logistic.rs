//! A logistic regression with a few parameters x, of which the first must stay above 0:
//!
//! ```text
//! minimise  Σᵢ wᵢ ln(1 + exp(−fᵢᵀx)) + ½ (x − m)ᵀP(x − m) − μ Σₖ ln xₖ
//! ```
//!
//! It is strictly convex, and Newton's method with step halving solves it.

use nalgebra::{SMatrix, SVector};

/// μ. It is part of the prior and never shrinks, so the curve rises even where no row asks for that.
const BARRIER: f64 = 0.1;
/// Newton's decrement at which to stop: the log likelihood that is left to gain.
const TOLERANCE: f64 = 1e-9;
const MOST_STEPS: usize = 200;
/// A step goes at most this share of the way to 0.
const TO_BOUNDARY: f64 = 0.9;

pub(super) struct Observation<const N: usize> {
    /// f: the features, negated for the negative class.
    pub features: SVector<f64, N>,
    pub weight: f64,
}

pub(super) struct Logistic<const N: usize> {
    pub rows: Vec<Observation<N>>,
    /// m
    pub mean: SVector<f64, N>,
    /// P
    pub precision: SMatrix<f64, N, N>,
    /// How many parameters must stay above 0.
    pub positive: usize,
}

impl<const N: usize> Logistic<N> {
    /// The minimiser and the minimum, from a feasible start.
    pub(super) fn solve(&self, mut x: SVector<f64, N>) -> (SVector<f64, N>, f64) {
        let (mut objective, mut step, mut decrement) = self.newton(&x);
        let mut length = 1.0f64;
        for _ in 0..MOST_STEPS {
            if length * decrement < TOLERANCE {
                break;
            }
            let falling = (0..self.positive).filter(|&k| step[k] < 0.0);
            length = falling.map(|k| -TO_BOUNDARY * x[k] / step[k]).fold(length, f64::min);
            let trial = x + step * length;
            let found = self.newton(&trial);
            if found.0 < objective {
                (x, length, (objective, step, decrement)) = (trial, 1.0, found);
            } else {
                length /= 2.0;
            }
        }
        (x, objective)
    }

    /// The objective at `x`, Newton's step and its decrement.
    fn newton(&self, x: &SVector<f64, N>) -> (f64, SVector<f64, N>, f64) {
        let (mut gradient, mut hessian) = (self.precision * (x - self.mean), self.precision);
        let mut objective = gradient.dot(&(x - self.mean)) / 2.0;
        for k in 0..self.positive {
            objective -= BARRIER * x[k].ln();
            gradient[k] -= BARRIER / x[k];
            hessian[(k, k)] += BARRIER / (x[k] * x[k]);
        }
        for Observation { features, weight } in &self.rows {
            let margin = features.dot(x);
            let odds = (-margin.abs()).exp();
            let wrong = if margin > 0.0 { odds } else { 1.0 } / (1.0 + odds);
            objective += weight * (odds.ln_1p() + (-margin).max(0.0));
            gradient -= features * (weight * wrong);
            hessian += features * (weight * wrong * (1.0 - wrong)) * features.transpose();
        }
        let step = hessian.cholesky().map_or_else(SVector::zeros, |factor| -factor.solve(&gradient));
        (objective, step, -gradient.dot(&step))
    }
}
