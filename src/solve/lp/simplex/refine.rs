//! Iterative refinement, which removes the rounding errors that pivots pile up.

use super::{Kink, PERTURBATION, Simplex};
use crate::linalg::{axpy, column, dot, times};
use crate::runtime::error::Result;

impl Simplex<'_> {
    /// (row, column) of each coefficient that is a row of the tableau.
    fn basic(&self) -> Vec<(usize, usize)> {
        let column = |(row, kink): (usize, &Kink)| Some((row, kink.id.checked_sub(self.offsets.len())?));
        self.rows.iter().enumerate().filter_map(column).collect()
    }

    /// θ, refined against the block itself with the tableau as the inverse of the square system.
    pub(super) fn corrected_theta(&mut self) -> Result<Vec<f64>> {
        let (mut theta, basic) = (self.theta(), self.basic());
        let rows = self.tableau.settled(self.runtime)?;
        for _ in 0..2 {
            let error = |kink: &Kink| match self.offsets.get(kink.id) {
                Some(offset) => dot(column(&self.block.matrix, kink.id), &theta) - offset - kink.value,
                None => 0.0,
            };
            let errors: Vec<f64> = self.slots.iter().map(error).collect();
            basic.iter().for_each(|&(row, j)| theta[j] -= dot(column(rows, row), &errors));
        }
        Ok(theta)
    }

    /// Takes the values and the slopes from the block again, free of the pivots' rounding errors.
    pub(super) fn correct(&mut self) -> Result<()> {
        let (theta, basic, sides) = (self.corrected_theta()?, self.basic(), self.offsets.len());
        // A kink that is within rounding of its bend stays on the side where the pivots left it.
        let rounding: f64 =
            theta.iter().zip(&self.sizes).map(|(theta, size)| 16.0 * f64::EPSILON * theta.abs() * size).sum();
        let doubt = rounding.max(PERTURBATION / 16.0) * self.lenience;
        for kink in &mut self.rows {
            kink.value = match kink.id.checked_sub(sides) {
                Some(j) => theta[j],
                None => dot(column(&self.block.matrix, kink.id), &theta) - self.offsets[kink.id],
            };
            let size = kink.id.checked_sub(sides).map_or(1.0, |j| self.sizes[j]);
            if kink.value.abs() * size > doubt {
                kink.slope = kink.slope_towards(kink.value);
            }
        }
        for _ in 0..2 {
            // With each slot's multiplier taken as −reduced, the gradient in θ should vanish.
            let mut slopes = vec![0.0; sides + theta.len()];
            self.rows.iter().for_each(|kink| slopes[kink.id] = kink.slope);
            self.slots.iter().zip(&self.reduced).for_each(|(kink, reduced)| slopes[kink.id] = -reduced);
            let mut gradient = times(&self.block.matrix, &slopes[..sides]);
            axpy(&mut gradient, -1.0, &self.block.pinned);
            axpy(&mut gradient, 1.0, &slopes[sides..]);
            let through_rows: Vec<_> = basic.iter().map(|&(row, j)| (row, gradient[j])).collect();
            axpy(&mut self.reduced, 1.0, &self.tableau.combine_rows(&through_rows));
            for (reduced, kink) in self.reduced.iter_mut().zip(&self.slots) {
                *reduced += kink.id.checked_sub(sides).map_or(0.0, |j| gradient[j]);
            }
        }
        Ok(())
    }
}
