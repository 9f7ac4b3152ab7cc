//! A Cholesky factor H = L·Lᵀ that variables can leave and join, as active-set methods need.
//!
//! A variable that leaves keeps its place as a row and column of the identity, so nothing moves.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef, Par};
use fearless_simd::dispatch;

use super::product::FLOPS_PER_NANOSECOND;
use super::{add_gram, axpy, column, column_mut, dot_lanes, level, zeros};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Columns eliminated at a time, with the rest updated in parallel.
const STEP: usize = 128;
/// A matrix of this order is quicker to factor on one thread.
const SERIAL_ORDER: usize = 320;

pub(crate) struct Factor {
    lower: Mat<f64>,
    order: usize,
}

impl Default for Factor {
    fn default() -> Self {
        Self { lower: Mat::new(), order: 0 }
    }
}

impl Factor {
    pub(crate) fn with_capacity(runtime: &Runtime, capacity: usize) -> Result<Self> {
        Ok(Self { lower: zeros(runtime, "a Cholesky factor", capacity, capacity)?, order: 0 })
    }

    /// Makes room for a matrix of this order, and forgets the present one. It leaves some to spare, since
    /// fresh pages cost about as much as the elimination.
    pub(crate) fn make_room(&mut self, runtime: &Runtime, order: usize) -> Result<()> {
        if self.lower.ncols() < order {
            self.lower = Mat::new();
            *self = Self::with_capacity(runtime, order + order / 8)?;
        }
        Ok(())
    }

    pub(crate) fn room(&self) -> usize {
        self.lower.ncols() - self.order
    }

    /// Factors the matrix whose column j, from the diagonal down, `fill` writes. The diagonal is
    /// raised by the fraction `ridge`, and by more until the matrix is numerically definite.
    /// Returns false if it is far from that.
    pub(crate) fn factor(
        &mut self,
        runtime: &Runtime,
        order: usize,
        ridge: f64,
        fill: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<bool> {
        self.factor_in_place(runtime, order, ridge, |_| Ok(()), fill)
    }

    /// [`Self::factor`], where `prepare` first writes the whole matrix that `fill` then changes.
    pub(crate) fn factor_in_place(
        &mut self,
        runtime: &Runtime,
        order: usize,
        mut ridge: f64,
        prepare: impl Fn(MatMut<f64>) -> Result<()>,
        fill: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<bool> {
        self.order = order;
        while ridge < 1.0 {
            prepare(self.lower.submatrix_mut(0, 0, order, order))?;
            let columns = self.lower.col_iter_mut().take(order).enumerate();
            let mut columns: Vec<_> = columns
                .filter_map(|(j, column)| {
                    Some((j, &mut column.try_as_col_major_mut()?.as_slice_mut()[j..order]))
                })
                .collect();
            runtime.each(columns.chunks_mut(64), (order * order) as f64 / 3.0, |columns| {
                for (j, column) in columns {
                    fill(*j, column);
                    column[0] = column[0] * (1.0 + ridge) + f64::MIN_POSITIVE.sqrt();
                }
                Ok(())
            })?;
            if eliminate(runtime, self.lower.submatrix_mut(0, 0, order, order))? {
                return Ok(true);
            }
            ridge *= 100.0;
        }
        Ok(false)
    }

    /// [`Self::factor`] for the rows and columns `members`, which ascend, of a matrix's lower triangle.
    pub(crate) fn factor_part(
        &mut self,
        runtime: &Runtime,
        matrix: &Mat<f64>,
        members: &[usize],
        ridge: f64,
    ) -> Result<bool> {
        self.factor(runtime, members.len(), ridge, |place, out| {
            let column = column(matrix, members[place]);
            out.iter_mut().zip(&members[place..]).for_each(|(out, &i)| *out = column[i]);
        })
    }

    /// ln det H
    pub(crate) fn log_determinant(&self) -> f64 {
        (0..self.order).map(|j| 2.0 * self.lower[(j, j)].ln()).sum()
    }

    /// x ← L⁻¹x
    pub(crate) fn forward(&self, x: &mut [f64]) {
        for j in 0..self.order {
            let column = &column(&self.lower, j)[j..self.order];
            x[j] /= column[0];
            let factor = -x[j];
            axpy(&mut x[j + 1..], factor, &column[1..]);
        }
    }

    /// Entries `from..` of x ← L⁻ᵀx, which do not depend on the earlier ones.
    pub(crate) fn backward(&self, x: &mut [f64], from: usize) {
        dispatch!(level(), simd => {
            for j in (from..self.order).rev() {
                let column = &column(&self.lower, j)[j..self.order];
                x[j] = (x[j] - dot_lanes(simd, &column[1..], &x[j + 1..self.order])) / column[0];
            }
        });
    }

    /// x ← H⁻¹x
    pub(crate) fn solve(&self, x: &mut [f64]) {
        self.forward(x);
        self.backward(x, 0);
    }

    /// columns ← H⁻¹·columns. Returns the rough time taken.
    pub(crate) fn solve_many(&self, runtime: &Runtime, columns: MatMut<f64>) -> Result<f64> {
        self.in_halves(runtime, columns, 2, |lower, mut columns| {
            solve_lower_triangular_in_place(lower, columns.rb_mut(), Par::Seq);
            solve_upper_triangular_in_place(lower.transpose(), columns, Par::Seq);
        })
    }

    /// Runs `solve`, which makes so many `passes` over L, on each half of the columns. Returns the rough time.
    fn in_halves(
        &self,
        runtime: &Runtime,
        columns: MatMut<f64>,
        passes: usize,
        solve: impl Fn(MatRef<f64>, MatMut<f64>) + Sync,
    ) -> Result<f64> {
        let (lower, count) = (self.lower.submatrix(0, 0, self.order, self.order), columns.ncols());
        let nanoseconds = (passes * self.order * self.order * (count + 8)) as f64 / FLOPS_PER_NANOSECOND;
        let first = if self.order <= SERIAL_ORDER { count } else { count / 2 };
        let halves: [MatMut<f64>; 2] = columns.split_at_col_mut(first).into();
        runtime.each(halves.into_iter().filter(|half| half.ncols() > 0), nanoseconds, |half| {
            solve(lower, half);
            Ok(())
        })?;
        Ok(nanoseconds)
    }

    /// out += factor · (a row of L)
    pub(crate) fn add_row(&self, place: usize, factor: f64, out: &mut [f64]) {
        out[..=place]
            .iter_mut()
            .zip(self.lower.row(place).iter())
            .for_each(|(out, entry)| *out += factor * entry);
    }

    /// Removes a variable. `half`, which holds L⁻¹b for some b, does so for the new factor too.
    pub(crate) fn remove(&mut self, place: usize, half: &mut [f64]) {
        let order = self.order;
        let mut spill = column(&self.lower, place)[..order].to_vec();
        let mut half_spill = std::mem::take(&mut half[place]);
        self.lower.as_mut().row_mut(place).subcols_mut(0, place).fill(0.0);
        column_mut(&mut self.lower, place)[place..order].fill(0.0);
        self.lower[(place, place)] = 1.0;
        // Givens rotations fold the removed column into those after it.
        dispatch!(level(), _simd => {
            for j in place + 1..order {
                if spill[j] == 0.0 {
                    continue;
                }
                let column = &mut column_mut(&mut self.lower, j)[j..order];
                let radius = (column[0] * column[0] + spill[j] * spill[j]).sqrt();
                let (cos, sin) = (column[0] / radius, spill[j] / radius);
                for (kept, spilled) in column.iter_mut().zip(&mut spill[j..]) {
                    (*kept, *spilled) = (cos * *kept + sin * *spilled, cos * *spilled - sin * *kept);
                }
                (half[j], half_spill) = (cos * half[j] + sin * half_spill, cos * half_spill - sin * half[j]);
            }
        });
    }

    /// columns ← L⁻¹·columns, which turns columns of H into rows for [`Self::push`].
    pub(crate) fn forward_many(&self, runtime: &Runtime, columns: MatMut<f64>) -> Result<()> {
        self.in_halves(runtime, columns, 1, |lower, columns| {
            solve_lower_triangular_in_place(lower, columns, Par::Seq)
        })
        .map(drop)
    }

    /// Adds a variable, given its row of L.
    pub(crate) fn push(&mut self, row: &[f64], diagonal: f64) {
        for (j, &value) in row.iter().chain([&diagonal]).enumerate() {
            self.lower[(self.order, j)] = value;
        }
        self.order += 1;
    }
}

/// Right-looking blocked Cholesky of the lower triangle. False if a pivot is not positive.
fn eliminate(runtime: &Runtime, mut rest: MatMut<f64>) -> Result<bool> {
    let scratch = cholesky_in_place_scratch::<f64>(SERIAL_ORDER, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    while rest.ncols() > 0 {
        let step = if rest.ncols() <= SERIAL_ORDER { rest.ncols() } else { STEP };
        let (mut corner, _, mut below, mut trailing) = rest.split_at_mut(step, step);
        let stack = MemStack::new(&mut scratch);
        if cholesky_in_place(corner.rb_mut(), Default::default(), Par::Seq, stack, Default::default())
            .is_err()
        {
            return Ok(false);
        }
        let nanoseconds = (below.nrows() * step * step) as f64 * 2.0 / FLOPS_PER_NANOSECOND;
        let (mut strips, mut unsplit) = (Vec::new(), below.rb_mut());
        while unsplit.nrows() > 0 {
            let height = STEP.min(unsplit.nrows());
            let (strip, lower) = unsplit.split_at_row_mut(height);
            strips.push(strip);
            unsplit = lower;
        }
        let corner = corner.rb();
        runtime.each(strips, nanoseconds, |strip| {
            solve_lower_triangular_in_place(corner, strip.transpose_mut(), Par::Seq);
            Ok(())
        })?;
        add_gram(runtime, trailing.rb_mut(), -1.0, below.rb())?;
        rest = trailing;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;
    use crate::Context;
    use crate::linalg::scramble;

    #[test]
    fn solves_match_nalgebra_before_and_after_a_removal() {
        let runtime = Runtime::start(&Context::default()).unwrap();
        for order in [3, 500] {
            let root = DMatrix::from_fn(order, order + 5, |i, j| scramble(i * 1000 + j) - 0.5);
            let matrix = &root * root.transpose();
            let rhs = DVector::from_fn(order, |i, _| scramble(i));
            let mut factor = Factor::with_capacity(&runtime, order).unwrap();
            let fill = |j: usize, out: &mut [f64]| out.copy_from_slice(&matrix.column(j).as_slice()[j..]);
            assert!(factor.factor(&runtime, order, 1e-16, fill).unwrap());

            let mut solution = rhs.as_slice().to_vec();
            factor.solve(&mut solution);
            let expected = matrix.clone().cholesky().unwrap().solve(&rhs);
            assert!((DVector::from_vec(solution) - &expected).norm() < 1e-8 * expected.norm());

            let mut half = rhs.as_slice().to_vec();
            factor.forward(&mut half);
            factor.remove(1, &mut half);
            factor.backward(&mut half, 0);
            let smaller = matrix.clone().remove_row(1).remove_column(1);
            let expected = smaller.cholesky().unwrap().solve(&rhs.remove_row(1)).insert_row(1, 0.0);
            assert!((DVector::from_vec(half) - &expected).norm() < 1e-8 * expected.norm());
        }
    }
}
