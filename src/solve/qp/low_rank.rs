//! K ≈ G·Gᵀ over a problem's points, by a Cholesky factorisation whose pivots are drawn in proportion
//! to what is left of the diagonal. It can be resumed, when more columns have become affordable.

use faer::Mat;

use super::state::State;
use crate::linalg::{add_product, axpy, column, column_mut, gather, scramble, smallest};
use crate::runtime::error::Result;

/// Pivots that are drawn together, so that most of the work is a matrix product.
pub(super) const BATCH: usize = 24;
/// A pivot is dropped if those before it in its batch leave less than this fraction of it.
const LEAST_LEFT: f64 = 0.05;
/// What is left of the diagonal is rounding error below this fraction of its largest entry.
const ROUNDING: f64 = 1e-13;
/// A negative remainder of this many such roundings shows that K is not positive semidefinite.
const INDEFINITE: f64 = 1e4;

pub(super) struct LowRank {
    /// G, with a row for each point.
    pub factor: Mat<f64>,
    /// The diagonal of K − G·Gᵀ.
    remainder: Vec<f64>,
    pub rounding: f64,
    /// The norm of the coefficients that were last found with it.
    pub norm_sought: f64,
}

impl LowRank {
    pub(super) fn new(state: &State) -> Self {
        let largest = state.diagonal.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
        let factor = Mat::zeros(state.diagonal.len(), 0);
        Self { factor, remainder: state.diagonal.clone(), rounding: ROUNDING * largest, norm_sought: 0.0 }
    }

    /// Adds columns, up to about `rank`, until the mean remainder is within `error`. Returns
    /// what it has above rounding, or infinity if K is indefinite.
    pub(super) fn extend(&mut self, state: &State, rank: usize, error: f64) -> Result<f64> {
        let (runtime, source, count) = (state.runtime, state.problem.source, self.remainder.len());
        let (rows, error) = (source.rows::<f64>(runtime, &state.problem.points)?, error.max(self.rounding));
        runtime.reserve::<f64>("a factor of the kernel matrix", count, rank + BATCH)?;
        self.factor.reserve(count, rank + BATCH);
        while self.remainder.iter().all(|&left| left >= -INDEFINITE * self.rounding) {
            let (known, mean) = (self.factor.ncols(), self.remainder.iter().sum::<f64>() / count as f64);
            if mean <= error || known >= rank {
                return Ok((mean - self.rounding).max(0.0));
            }
            let open = (0..count).filter(|&point| self.remainder[point] > error / 2.0);
            let draw = |point: usize| -(1.0 - scramble(known * count + point)).ln() / self.remainder[point];
            let pivots = smallest(open.map(|point| (draw(point), point)), BATCH);
            let mut block = source.matrix(runtime, &rows, &state.source_index(&pivots), 0)?;
            let own = Mat::from_fn(pivots.len(), known, |k, j| self.factor[(pivots[k], j)]);
            add_product(runtime, block.as_mut(), -1.0, self.factor.as_ref(), own.as_ref())?;
            for (k, (&pivot, before)) in pivots.iter().zip(gather(&self.remainder, &pivots)).enumerate() {
                if self.remainder[pivot] >= LEAST_LEFT * before {
                    self.eliminate(column_mut(&mut block, k), pivot, known);
                }
            }
        }
        Ok(f64::INFINITY)
    }

    /// Appends the pivot's column, from which G's columns before `known` have been taken already.
    fn eliminate(&mut self, entries: &mut [f64], pivot: usize, known: usize) {
        let (count, rank) = self.factor.shape();
        (known..rank).for_each(|j| axpy(entries, -self.factor[(pivot, j)], column(&self.factor, j)));
        let scale = self.remainder[pivot].sqrt().recip();
        self.factor.resize_with(count, rank + 1, |point, _| scale * entries[point]);
        self.remainder
            .iter_mut()
            .zip(column(&self.factor, rank))
            .for_each(|(left, entry)| *left -= entry * entry);
    }
}
