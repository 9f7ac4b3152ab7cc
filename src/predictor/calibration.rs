//! Prediction intervals by split conformal prediction.
//!
//! A model gives each row a band: its prediction f, and the distances d⁻ and d⁺ from there down and
//! up to two edges. The interval is
//!
//! [f − max(0, scale·(d⁻ + floor)), f + max(0, scale·(d⁺ + floor))].
//!
//! Calibration finds the least `scale` (for a tube, and past a limit `floor`) or `floor` (for quantiles)
//! at which ⌈(n + 1)·coverage⌉ of n held-out targets lie inside. An exchangeable new target then does
//! with probability `coverage`.

use ndarray::{Array1, Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use crate::linalg::quantile;
use crate::runtime::error::{Result, invalid, require, require_finite, require_non_negative, require_rows};

/// The floor under a tube, as a fraction of the typical training error.
const FLOOR: f64 = 0.3;
/// Errors count only up to this quantile, so that a few wild targets do not flatten every interval.
const WILD: f64 = 0.9;
/// A tube that needs more stretching than this says little about new errors, as when its model
/// interpolates. The floor then rises instead.
const MOST_SCALE: f64 = 4.0;
/// Keeps a tied target inside its interval, whatever the rounding.
const TIE: f64 = 1e-12;

/// What gives an interval its shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// The tube, stretched. A model with no tube gets a constant width.
    #[default]
    Tube,
    /// The lowest and the highest quantile, each moved out by `floor`.
    Quantiles,
}

/// A conformal interval. Each end is `scale`·(the distance to the band's edge + `floor`) from the
/// prediction, and never on its other side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The probability with which the interval holds a new target.
    pub coverage: f64,
    /// For a tube, the conformal quantile of the scaled residuals. For quantiles, 1.
    pub scale: f64,
    /// For a tube, what keeps the interval open where the tube is not. For quantiles, the conformal
    /// offset, which is negative if they were too wide.
    pub floor: f64,
    /// The band that is stretched.
    #[serde(default)]
    pub shape: Shape,
}

/// Predictions, each with the distances to the edges about it. Any regressor can supply them.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    /// The predictions.
    pub centre: Array1<f64>,
    /// From each down to its lower edge.
    pub below: Array1<f64>,
    /// From each up to its upper edge.
    pub above: Array1<f64>,
}

impl Band {
    /// The band between two edges. Without a `centre`, the predictions lie midway.
    pub fn between(
        lower: ArrayView1<f64>,
        centre: Option<ArrayView1<f64>>,
        upper: ArrayView1<f64>,
    ) -> Result<Self> {
        require_rows("the upper edge", upper.len(), lower.len())?;
        let centre = centre.map_or_else(|| (&lower + &upper) / 2.0, |centre| centre.to_owned());
        require_rows("the prediction", centre.len(), lower.len())?;
        Ok(Self { below: &centre - &lower, above: &upper - &centre, centre })
    }

    fn check(&self) -> Result<()> {
        for edge in [&self.below, &self.above] {
            require_rows("the band", edge.len(), self.centre.len())?;
        }
        require_finite(
            "the estimator's prediction",
            self.centre.iter().chain(&self.below).chain(&self.above).copied(),
        )
    }
}

impl Calibration {
    /// Calibrates on the `band` and the targets `y` of rows that the model has not seen.
    ///
    /// A tube's floor comes from the model's `residuals` on its training rows or, without them, from
    /// the tube itself: it must not depend on `y`.
    pub fn fit(
        coverage: f64,
        shape: Shape,
        band: &Band,
        y: ArrayView1<f64>,
        residuals: Option<ArrayView1<f64>>,
    ) -> Result<Self> {
        require(coverage > 0.0 && coverage < 1.0, "coverage", "in (0, 1)", coverage)?;
        band.check()?;
        require_rows("y", y.len(), band.centre.len())?;
        require_finite("y", y.iter().copied())?;
        let errors = &y - &band.centre;
        let sides = errors.iter().enumerate().map(|(i, &error)| (error, band.below[i], band.above[i]));
        Ok(match shape {
            Shape::Tube => {
                let typical = residuals.map_or_else(|| band.above.mean(), typical_error).unwrap_or(0.0);
                let floor = if typical > 0.0 { FLOOR * typical } else { 1.0 };
                // At a stretch t, an end is min(t, MOST_SCALE)·distance + t·floor from the prediction.
                let needed = |error: f64, distance: f64| {
                    (error / (distance + floor)).max((error - MOST_SCALE * distance) / floor)
                };
                let stretches =
                    sides.map(|(error, below, above)| needed(-error, below).max(needed(error, above)));
                let stretch = conformal_quantile(stretches.collect(), coverage)? * (1.0 + TIE);
                let (scale, floor) = (stretch.min(MOST_SCALE), floor * (stretch / MOST_SCALE).max(1.0));
                Self { coverage, scale, floor, shape }
            }
            Shape::Quantiles => {
                let offsets = sides.map(|(error, below, above)| {
                    (-error - below).max(error - above) + TIE * (error.abs() + below.abs() + above.abs())
                });
                Self { coverage, scale: 1.0, floor: conformal_quantile(offsets.collect(), coverage)?, shape }
            }
        })
    }

    /// The lower and upper end of each row's interval.
    pub fn interval(&self, band: &Band) -> Result<Array2<f64>> {
        band.check()?;
        let reach = |distance: f64| (self.scale * (distance + self.floor)).max(0.0);
        Ok(Array2::from_shape_fn((band.centre.len(), 2), |(i, end)| {
            band.centre[i] + if end == 0 { -reach(band.below[i]) } else { reach(band.above[i]) }
        }))
    }

    pub(super) fn check(&self) -> Result<()> {
        require(self.coverage > 0.0 && self.coverage < 1.0, "coverage", "in (0, 1)", self.coverage)?;
        require_non_negative("the interval's scale", self.scale)?;
        match self.shape {
            Shape::Tube => require_non_negative("the interval's floor", self.floor),
            Shape::Quantiles => require_finite("the interval's floor", [self.floor]),
        }
    }
}

fn typical_error(residuals: ArrayView1<f64>) -> Option<f64> {
    let errors = residuals.abs();
    let wild = quantile(&errors.to_vec(), &vec![1.0; errors.len()], WILD);
    errors.mapv(|error| error.min(wild)).mean().filter(|&mean| mean > 0.0).or(errors.mean())
}

/// The ⌈(n + 1)·coverage⌉-th smallest of n scores.
fn conformal_quantile(mut scores: Vec<f64>, coverage: f64) -> Result<f64> {
    // A decimal coverage is rounded, which must not push a whole number up to the next.
    let rank = ((scores.len() + 1) as f64 * coverage * (1.0 - 4.0 * f64::EPSILON)).ceil() as usize;
    if rank > scores.len() {
        let needed = (coverage / (1.0 - coverage) * (1.0 - 1e-9)).ceil();
        return Err(invalid("coverage", format!("of {coverage} needs at least {needed} calibration rows")));
    }
    Ok(*scores.select_nth_unstable_by(rank - 1, f64::total_cmp).1)
}
