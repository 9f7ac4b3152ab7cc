//! Probabilities from the decision values of pairs of classes.
//!
//! Each pair has an increasing, piecewise-linear curve through the origin, from its decision value
//! d to the log odds of the class that a positive d stands for:
//!
//! ```text
//! l(d) = Σₖ slopeₖ · (clamp(d, tₖ, tₖ₊₁) − clamp(0, tₖ, tₖ₊₁)),   t = −∞, the knots, +∞
//! ```
//!
//! With lᵢⱼ the log odds of class i over class j, held within ±[`LARGEST_LOG_ODDS`],
//!
//! ```text
//! scoreᵢ = −ln(1 + Σⱼ exp(−lᵢⱼ))
//! ```
//!
//! and the probabilities are the softmax of the scores. If the pairs' odds are the ratios of any
//! one set of probabilities, this recovers that set.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::consistent;
use super::expansion::pairs;
use crate::data::tensor;
use crate::runtime::error::Result;

/// The pieces of a curve.
pub(crate) const PIECES: usize = 8;
/// Keeps every probability above 0, and the odds within the range of f32.
pub(crate) const LARGEST_LOG_ODDS: f64 = 50.0;

/// One pair's curve.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Curve {
    /// In ascending order.
    pub knots: [f64; PIECES - 1],
    /// All above 0.
    pub slopes: [f64; PIECES],
}

impl Curve {
    pub(crate) fn line(slope: f64) -> Self {
        Self { knots: [0.0; PIECES - 1], slopes: [slope; PIECES] }
    }

    /// How much of the way from 0 to `value` lies in each piece, with the sign of `value`.
    pub(crate) fn runs(knots: &[f64; PIECES - 1], value: f64) -> [f64; PIECES] {
        std::array::from_fn(|piece| {
            let from = piece.checked_sub(1).map_or(f64::NEG_INFINITY, |knot| knots[knot]);
            let to = knots.get(piece).copied().unwrap_or(f64::INFINITY);
            value.max(from).min(to) - from.max(0.0).min(to)
        })
    }

    pub(crate) fn at(&self, value: f64) -> f64 {
        Self::runs(&self.knots, value).iter().zip(self.slopes).map(|(run, slope)| run * slope).sum()
    }

    pub(crate) fn inverse(&self) -> Self {
        Self { knots: self.knots.map(|knot| self.at(knot)), slopes: self.slopes.map(f64::recip) }
    }
}

/// The curves, with a row for each pair of classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LogOdds {
    #[serde(with = "tensor")]
    pub knots: Array2<f64>,
    #[serde(with = "tensor")]
    pub slopes: Array2<f64>,
}

impl LogOdds {
    pub(crate) fn new(curves: &[Curve]) -> Self {
        Self {
            knots: Array2::from_shape_fn((curves.len(), PIECES - 1), |(pair, k)| curves[pair].knots[k]),
            slopes: Array2::from_shape_fn((curves.len(), PIECES), |(pair, k)| curves[pair].slopes[k]),
        }
    }

    fn curve(&self, pair: usize) -> Curve {
        Curve {
            knots: std::array::from_fn(|k| self.knots[[pair, k]]),
            slopes: std::array::from_fn(|k| self.slopes[[pair, k]]),
        }
    }

    /// A row of scores for each class, from a row of decision values for each pair.
    pub(super) fn scores(&self, classes: usize, decisions: ArrayView2<f64>) -> Array2<f64> {
        let mut against = Array2::<f64>::zeros((classes, decisions.ncols()));
        let sign = if classes == 2 { -1.0 } else { 1.0 };
        for (pair, ((i, j), values)) in pairs(classes).zip(decisions.rows()).enumerate() {
            let curve = self.curve(pair);
            for (row, &value) in values.iter().enumerate() {
                let odds = (sign * curve.at(value)).clamp(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS).exp();
                against[[i, row]] += odds.recip();
                against[[j, row]] += odds;
            }
        }
        against.mapv_into(|odds| -odds.ln_1p())
    }

    pub(super) fn check(&self, pairs: usize) -> Result<()> {
        let shaped = self.knots.dim() == (pairs, PIECES - 1) && self.slopes.dim() == (pairs, PIECES);
        let increases = |Curve { knots, slopes }| {
            knots.iter().chain(&slopes).all(|value| value.is_finite())
                && knots.is_sorted()
                && slopes.iter().all(|&slope| slope > 0.0)
        };
        consistent(shaped && (0..pairs).all(|pair| increases(self.curve(pair))), "log_odds")
    }
}
