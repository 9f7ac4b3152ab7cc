//! The sizes and limits of a regressor's targets.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::linalg::quantile;

/// This share of the targets at each end, and at least one, is pulled in before their spread is measured.
const TAIL: f64 = 0.005;
/// An end of the targets is a limit if at least this share of the rows, and three rows, sit on it.
const PILE: f64 = 0.005;
/// This share on one end is a limit even for a trend, and makes the targets lopsided.
const LARGE_PILE: f64 = 0.05;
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
    /// The share of the rows on each end of the range, if that is a limit such as a count's 0.
    piles: [f64; 2],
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
        let tail = (1.5 / y.len() as f64).clamp(TAIL, 0.1);
        let spreads = [moments([tail, 1.0 - tail].map(|level| quantile(y, weights, level))), moments(range)];
        let (centre, spread) = spreads.into_iter().find(|pair| pair.1 > 0.0).unwrap_or((range[0], 1.0));
        let piles = range.map(|end| y.iter().filter(|&&y| y == end).count());
        let piles = piles.map(|rows| {
            Some(rows as f64 / y.len() as f64).filter(|&share| rows >= 3 && share >= PILE).unwrap_or(0.0)
        });
        Self { centre, spread, residual: 1.0, range, piles }
    }

    /// Whether so many targets sit on a limit that no tube's centre is near their mean.
    pub(super) fn is_lopsided(&self) -> bool {
        self.range[0] < self.range[1] && self.piles.iter().any(|&share| share >= LARGE_PILE)
    }

    pub(super) fn standard(&self, y: f64) -> f64 {
        (y - self.centre) / self.spread
    }

    /// The range that predictions are held to. A trend passes a few ties, which may be rounding's, but not 0.
    pub(super) fn clip(&self, has_trend: bool) -> [f64; 2] {
        let [low, high] = self.range;
        let margin = |end: usize| match (self.piles[end] > 0.0, has_trend) {
            (true, _) if !has_trend || self.range[end] == 0.0 || self.piles[end] >= LARGE_PILE => 0.0,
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
