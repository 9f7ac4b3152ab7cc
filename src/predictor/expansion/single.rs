//! When f32 rows may be predicted in f32, which is twice as quick.

use super::Expansion;
use crate::kernel::{Function, Source};
use crate::linalg::Real;

/// A decision value's error must be within this fraction of its unit, however loose the fit was.
const LOOSEST: f64 = 1e-3;
/// Adding a term to a tile's sum errs by about this many roundings of its coefficient.
const SUMMING: f64 = 24.0;
/// A unit in this range leaves the coefficients within that of f32.
const UNITS: std::ops::Range<f64> = 1e-6..1e6;
/// The squares of a row with a larger norm could overflow.
const LARGEST_NORM: f64 = 1e15;

impl Expansion {
    /// Lets f32 rows be predicted in f32, if the bound on that rounding is within `tol` times `unit`.
    /// Only the RBF has a bound that holds for any new row. `source` is that of the fit.
    pub(crate) fn allow_single(&mut self, source: &Source, tol: f64, unit: f64) {
        if !matches!(self.function, Function::Rbf { .. }) || !UNITS.contains(&unit) {
            return;
        }
        let noise = source.noise::<f32>(&self.support);
        // A pair's terms are in two rows of the coefficients, unless there is only one.
        let error = |coefficients: ndarray::ArrayView1<f64>| {
            let terms = coefficients.iter().zip(&noise);
            terms.map(|(a, noise)| (a * (noise + SUMMING * f32::ROUNDING)).powi(2)).sum::<f64>()
        };
        let rows = self.coefficients.rows().into_iter().map(error);
        let squared = rows.fold(0.0, f64::max) * self.coefficients.nrows().min(2) as f64;
        self.single =
            noise.iter().all(|noise| noise.is_finite()) && squared.sqrt() <= tol.min(LOOSEST) * unit;
    }

    /// The norm above which a row is predicted in f64 all the same.
    pub(super) fn largest_single_norm(&self) -> f64 {
        LARGEST_NORM * self.scales.iter().copied().fold(1.0, f64::min)
    }
}
