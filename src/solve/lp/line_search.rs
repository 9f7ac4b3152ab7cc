//! How far to go along a Newton step of the smoothed programme.

use super::newton::Smoothed;

/// Slopes are taken this far inside the ends of a step, clear of the kinks there.
const INSIDE: f64 = 1e-9;
/// A whole step is taken if the slope at its end is under this fraction of that at its start.
const WHOLE_STEP_SLOPE: f64 = 0.3;
/// The relative precision of a shorter step's length.
const LENGTH_PRECISION: f64 = 0.03;

impl Smoothed {
    /// The whole step if it nearly minimises along the direction, else the minimiser by bisection.
    pub(super) fn step_length(
        &self,
        costs: &[f64],
        effect: &[f64],
        direction: &[f64],
        prices: &[f64],
        penalties: &[f64],
    ) -> f64 {
        // (φ, its fall over a whole step, c·effect) for the sides whose multiplier changes.
        let moving = self
            .fractions()
            .zip(effect)
            .zip(costs.iter().zip(&self.bands.rates))
            .map(|((fraction, effect), (cost, rate))| (fraction, effect * rate, cost * effect));
        let moving: Vec<_> =
            moving.filter(|(from, fall, _)| from.clamp(0.0, 1.0) != (from - fall).clamp(0.0, 1.0)).collect();
        let smooth = -crate::linalg::dot(prices, direction);
        let slope = |length: f64| {
            let bend = moving.iter().map(|(from, fall, weight)| {
                (from.clamp(0.0, 1.0) - (from - length * fall).clamp(0.0, 1.0)) * weight
            });
            let kinks = self.point.values.iter().zip(direction).zip(penalties);
            smooth
                + bend.sum::<f64>()
                + kinks
                    .map(|((theta, step), penalty)| penalty * step * (theta + length * step).signum())
                    .sum::<f64>()
        };
        // The slope rises, so a negative sum at the ends of the quarters proves a net descent.
        let last = slope(1.0 - INSIDE);
        if last <= 0.0
            || (last <= WHOLE_STEP_SLOPE * slope(INSIDE).abs()
                && last + slope(0.75) + slope(0.5) + slope(0.25) < 0.0)
        {
            return 1.0;
        }
        let (mut short, mut long) = (0.0, 1.0);
        while long - short > LENGTH_PRECISION * long && long > INSIDE {
            let middle = (short + long) / 2.0;
            *if slope(middle) <= 0.0 { &mut short } else { &mut long } = middle;
        }
        short
    }
}
