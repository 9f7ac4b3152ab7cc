//! Each side's multiplier as a function of θ, so that no row needs any state.
//!
//! Rounding side t's kink over a width h gives it the multiplier zₜ = wₜ · clip(½ + slackₜ / h, 0, 1).
//! The sides within ±h/2 of their edge are the *zone*. A side's width is a common base plus its
//! *spread*, which is in proportion to its leverage. So a column that covers few rows, such as a
//! rare category or a sharp term, still has some of them in the zone.

use serde::{Deserialize, Serialize};

use crate::solve::finish::tile::Tile;

/// Which sides the rows have.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Shape {
    pub output: usize,
    /// Two sides for each row, a = (±Φᵢ, 1) and b = ±yᵢ, or else one, a = (Φᵢ, 0) and b = yᵢ.
    pub tube: bool,
    /// A side costs w · (max(0, slack) − tilt · slack). For a quantile this is 1 − level.
    pub tilt: f64,
}

impl Shape {
    /// The sign of Φᵢ in each side.
    pub(super) fn signs(&self) -> &'static [f64] {
        if self.tube { &[1.0, -1.0] } else { &[1.0] }
    }

    /// The last entry of a side, which multiplies ε.
    pub(super) fn widening(&self) -> f64 {
        f64::from(self.tube)
    }

    /// The loss of a side of weight 1.
    #[inline]
    pub(super) fn loss(&self, slack: f64) -> f64 {
        slack.max(0.0) - self.tilt * slack
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Smoothing {
    pub shape: Shape,
    /// θ, with ε last.
    pub theta: Vec<f64>,
    pub base: f64,
    /// No width is more than this.
    pub widest: f64,
    /// Random vectors u for which Σ (aₜ·u)², times the side's weight, is its spread.
    pub probes: Vec<f64>,
    /// Lighter rows count as this heavy, since the fit at them is no more certain.
    pub typical_weight: f64,
}

/// What the smoothing makes of a tile's rows.
pub(super) struct Smoothed {
    /// y − Φθ
    pub residuals: Vec<f64>,
    /// For each side, with those of one edge together.
    pub spreads: Vec<f64>,
    pub widths: Vec<f64>,
    /// Φ·v for each other vector.
    pub others: Vec<f64>,
}

impl Smoothing {
    pub(super) fn eps(&self) -> f64 {
        self.theta[self.theta.len() - 1]
    }

    /// The same after a step, with the base multiplied by `factor`.
    pub(super) fn moved(&self, step: &[f64], factor: f64) -> Self {
        let (theta, base) =
            (self.theta.iter().zip(step).map(|(theta, step)| theta + step).collect(), self.base * factor);
        Self { theta, base, widest: self.widest.max(base), ..self.clone() }
    }

    /// `others` are vectors like θ, to be multiplied in the same product.
    pub(super) fn apply(&self, tile: &Tile, others: &[f64]) -> Smoothed {
        let (rows, columns) = (tile.rows(), tile.columns());
        let all = self
            .theta
            .chunks(columns + 1)
            .chain(self.probes.chunks(columns + 1))
            .chain(others.chunks(columns + 1));
        let mut products =
            tile.times(&all.flat_map(|vector| &vector[..columns]).copied().collect::<Vec<_>>());
        let others = products.split_off((1 + self.probes.len() / (columns + 1)) * rows);
        let residuals =
            tile.target(self.shape.output).iter().zip(&products).map(|(y, fit)| y - fit).collect();
        let mut spreads = vec![0.0; self.shape.signs().len() * rows];
        for (spreads, sign) in spreads.chunks_exact_mut(rows).zip(self.shape.signs()) {
            for (probed, probe) in products[rows..].chunks_exact(rows).zip(self.probes.chunks(columns + 1)) {
                let widening = sign * self.shape.widening() * probe[columns];
                spreads
                    .iter_mut()
                    .zip(probed)
                    .for_each(|(spread, probed)| *spread += (probed + widening).powi(2));
            }
            spreads
                .iter_mut()
                .zip(&tile.weights)
                .for_each(|(spread, w)| *spread *= w.max(self.typical_weight));
        }
        let widths = spreads.iter().map(|spread| (self.base + spread).min(self.widest)).collect();
        Smoothed { residuals, spreads, widths, others }
    }
}

/// zₜ / wₜ, for a slack that is measured in widths.
#[inline]
pub(super) fn ramp(slack: f64) -> f64 {
    (0.5 + slack).clamp(0.0, 1.0)
}
