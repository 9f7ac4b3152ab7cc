//! Newton steps in which more and more variables are held still, all from one factor of H.
//!
//! Holding variable p takes from the step a multiple of column p of H⁻¹, less that column's part along
//! those held before. A solve for one column runs at the speed of memory, so the likely next ones are
//! solved with it.

use faer::Mat;

use crate::linalg::{Factor, axpy, column};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// One column in this many is solved with a missing one, within this range.
const BATCH_SHARE: usize = 32;
const BATCHES: (usize, usize) = (4, 48);
/// If less than this fraction of a column's diagonal entry is left, its digits have cancelled.
const CANCELLED: f64 = 1e-9;

pub(super) struct Held<'f> {
    factor: &'f Factor,
    /// The columns of H⁻¹ that have been solved for and not yet used. The others are empty.
    columns: Vec<Vec<f64>>,
    /// The held variables, each with its column of the Cholesky factor of H⁻¹.
    held: Vec<(usize, Vec<f64>)>,
    /// The rough time that has been taken.
    pub nanoseconds: f64,
}

impl<'f> Held<'f> {
    pub(super) fn new(factor: &'f Factor, order: usize) -> Self {
        Self { factor, columns: vec![Vec::new(); order], held: Vec::new(), nanoseconds: 0.0 }
    }

    /// Makes sure of p's column. `urgency` is least for the variables that are likely to be held next.
    pub(super) fn prepare(
        &mut self,
        runtime: &Runtime,
        p: usize,
        urgency: impl Fn(usize) -> f64,
    ) -> Result<()> {
        if !self.columns[p].is_empty() {
            return Ok(());
        }

        let order = self.columns.len();
        let missing = (0..order).filter(|&m| self.columns[m].is_empty());
        let keyed =
            missing.map(|m| (if m == p { -1.0 } else { urgency(m) }, m)).filter(|(key, _)| key.is_finite());
        let batch = crate::linalg::smallest(keyed, (order / BATCH_SHARE).clamp(BATCHES.0, BATCHES.1));
        let mut solved = Mat::from_fn(order, batch.len(), |m, k| f64::from(m == batch[k]));
        self.nanoseconds += self.factor.solve_many(runtime, solved.as_mut())?;
        batch.iter().enumerate().for_each(|(k, &m)| self.columns[m] = column(&solved, k).to_vec());
        Ok(())
    }

    /// Changes `step` into the best one that leaves the prepared variable p still too. False if that
    /// needs a new factor.
    pub(super) fn hold(&mut self, p: usize, step: &mut [f64]) -> bool {
        let mut rest = std::mem::take(&mut self.columns[p]);
        let whole = rest[p];
        self.held.iter().for_each(|(_, earlier)| axpy(&mut rest, -earlier[p], earlier));
        self.held.iter().for_each(|&(m, _)| rest[m] = 0.0);
        self.nanoseconds += step.len() as f64 * (0.25 * self.held.len() as f64 + 10.0);
        if rest[p] <= CANCELLED * whole {
            return false;
        }
        axpy(step, -step[p] / rest[p], &rest);
        step[p] = 0.0;
        let scale = rest[p].sqrt().recip();
        rest.iter_mut().for_each(|entry| *entry *= scale);
        self.held.push((p, rest));
        true
    }
}

/// How far some variables have moved, and the ranges of their moves.
pub(super) struct Path {
    pub moved: Vec<f64>,
    ranges: Vec<[f64; 2]>,
}

impl Path {
    pub(super) fn new(ranges: Vec<[f64; 2]>) -> Self {
        Self { moved: vec![0.0; ranges.len()], ranges }
    }

    /// The fraction of this change at which m meets its bound. It is not finite for no change.
    pub(super) fn limit(&self, m: usize, change: f64) -> f64 {
        ((self.ranges[m][usize::from(change > 0.0)] - self.moved[m]) / change).abs()
    }

    /// Takes the step, or its part up to the first bound. Then it leaves the rest, and returns who is there.
    pub(super) fn advance(&mut self, step: &mut [f64]) -> Option<usize> {
        let (mut length, mut blocker) = (1.0, None);
        for (m, &change) in step.iter().enumerate() {
            let limit = self.limit(m, change);
            if limit < length {
                (length, blocker) = (limit, Some(m));
            }
        }
        let landing = blocker.map(|m| (m, self.ranges[m][usize::from(step[m] > 0.0)]));
        for (moved, change) in self.moved.iter_mut().zip(step) {
            (*moved, *change) = (*moved + length * *change, (1.0 - length) * *change);
        }
        landing.map(|(m, bound)| {
            self.moved[m] = bound;
            m
        })
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;
    use crate::Context;
    use crate::linalg::scramble;

    #[test]
    fn each_step_solves_the_system_without_the_held_variables() {
        let runtime = &Runtime::start(&Context::default()).unwrap();
        for order in [9, 400] {
            let root = DMatrix::from_fn(order, order + 5, |i, j| scramble(i * 1000 + j) - 0.5);
            let (matrix, rhs) = (&root * root.transpose(), DVector::from_fn(order, |i, _| scramble(i)));
            let mut factor = Factor::with_capacity(runtime, order).unwrap();
            let fill = |j: usize, out: &mut [f64]| out.copy_from_slice(&matrix.column(j).as_slice()[j..]);
            assert!(factor.factor(runtime, order, 1e-16, fill).unwrap());
            let (mut held, mut step) = (Held::new(&factor, order), rhs.as_slice().to_vec());
            factor.solve(&mut step);
            let mut rest = Vec::from_iter(0..order);
            for p in [5, 0, order - 1, 2] {
                held.prepare(runtime, p, |m| m as f64).unwrap();
                assert!(held.hold(p, &mut step));
                rest.retain(|&m| m != p);
                let smaller = matrix.select_rows(&rest).select_columns(&rest).cholesky().unwrap();
                let mut expected = DVector::zeros(order);
                rest.iter()
                    .zip(&smaller.solve(&rhs.select_rows(&rest)))
                    .for_each(|(&m, value)| expected[m] = *value);
                assert!((DVector::from_column_slice(&step) - &expected).norm() < 1e-8 * expected.norm());
            }
        }
    }
}
