//! The sizes and limits of a regressor's targets.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::linalg::quantile;

/// This share of the targets at each end is pulled in before their spread is measured.
const TAIL: f64 = 0.005;
/// An end of the targets is a limit if at least this share of the rows, and three rows, sit on it.
const PILE: f64 = 0.005;
/// Otherwise predictions may pass it by this share of the targets' range.
const MARGIN: f64 = 0.5;
/// Stands for no limit.
const UNLIMITED: f64 = 1e300;

/// One column of y.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scale {
    pub centre: f64,
    pub spread: f64,
    /// The usual size of the draft's residuals, in units of `spread`.
    pub residual: f64,
    range: [f64; 2],
    /// Whether each end of the range is a limit, such as a count's 0.
    limits: [bool; 2],
}

#[derive(Serialize, Deserialize)]
pub(super) struct Scales(pub Vec<Scale>);

impl Scale {
    fn measure(y: &[f64], weights: &[f64]) -> Self {
        let total: f64 = weights.iter().sum();
        let moments = |[low, high]: [f64; 2]| {
            let pairs =
                || y.iter().zip(weights).map(|(y, weight)| (y.clamp(low, high) - low, weight / total));
            let mean: f64 = pairs().map(|(y, share)| y * share).sum();
            let size = (high - low).max(f64::MIN_POSITIVE);
            (
                low + mean,
                size * pairs().map(|(y, share)| ((y - mean) / size).powi(2) * share).sum::<f64>().sqrt(),
            )
        };
        let range = y.iter().fold([f64::MAX, f64::MIN], |[low, high], &y| [low.min(y), high.max(y)]);
        let spreads = [moments([TAIL, 1.0 - TAIL].map(|level| quantile(y, weights, level))), moments(range)];
        let (centre, spread) = spreads.into_iter().find(|pair| pair.1 > 0.0).unwrap_or((range[0], 1.0));
        let limits = range
            .map(|end| y.iter().filter(|&&y| y == end).count() as f64 >= (PILE * y.len() as f64).max(3.0));
        Self { centre, spread, residual: 1.0, range, limits }
    }

    pub(super) fn standard(&self, y: f64) -> f64 {
        (y - self.centre) / self.spread
    }

    /// The range that predictions are held to. A trend stops only at 0: other ties may be rounding's.
    pub(super) fn clip(&self, has_trend: bool) -> [f64; 2] {
        let [low, high] = self.range;
        let margin = |end: usize| match (self.limits[end], has_trend) {
            (true, _) if !has_trend || self.range[end] == 0.0 => 0.0,
            (_, true) => UNLIMITED,
            _ => MARGIN * (high - low),
        };
        [low - margin(0), high + margin(1)]
    }
}

impl Scales {
    pub(super) fn measure(y: ArrayView2<f64>, weights: &[f64]) -> Self {
        Self(y.columns().into_iter().map(|column| Scale::measure(&column.to_vec(), weights)).collect())
    }

    /// The column of y that a decision value is about, with its scale. Quantiles are of the first.
    pub(super) fn of(&self, output: usize) -> (usize, &Scale) {
        let column = if output < self.0.len() { output } else { 0 };
        (column, &self.0[column])
    }
}
