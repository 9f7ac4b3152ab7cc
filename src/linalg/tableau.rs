//! A simplex tableau y = T·x in which a y and an x can change places.
//!
//! An exchange is a rank-one update. Updates wait as T = base − U·Vᵀ and are applied together,
//! at the speed of a matrix product rather than that of memory.

use faer::Mat;

use super::{add_product, axpy, column, column_mut, zeros};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

pub(crate) struct Tableau {
    /// The transpose of the base, so that a row of T is contiguous.
    rows: Mat<f64>,
    u: Mat<f64>,
    v: Mat<f64>,
    waiting: usize,
}

impl Tableau {
    /// Takes Tᵀ.
    pub(crate) fn new(runtime: &Runtime, rows: Mat<f64>) -> Result<Self> {
        // Waiting updates slow each exchange, and applying them is a pass over the base.
        let patience = (rows.nrows().min(rows.ncols()) / 16).clamp(24, 96);
        let u = zeros(runtime, "the simplex tableau", rows.ncols(), patience)?;
        let v = zeros(runtime, "the simplex tableau", rows.nrows(), patience)?;
        Ok(Self { rows, u, v, waiting: 0 })
    }

    /// The exchanges that wait before they are applied.
    pub(crate) fn patience(&self) -> usize {
        self.u.ncols()
    }

    pub(crate) fn column(&self, j: usize) -> Vec<f64> {
        let mut out: Vec<f64> = self.rows.row(j).iter().copied().collect();
        for k in 0..self.waiting {
            axpy(&mut out, -self.v[(j, k)], column(&self.u, k));
        }
        out
    }

    /// Σ weight · (row i of T), over the pairs (i, weight).
    pub(crate) fn combine_rows(&self, weights: &[(usize, f64)]) -> Vec<f64> {
        let mut out = vec![0.0; self.rows.nrows()];
        for &(i, weight) in weights {
            axpy(&mut out, weight, column(&self.rows, i));
        }
        for k in 0..self.waiting {
            let factor: f64 = weights.iter().map(|&(i, weight)| weight * self.u[(i, k)]).sum();
            axpy(&mut out, -factor, column(&self.v, k));
        }
        out
    }

    /// Exchanges yᵢ and xⱼ, given column j. Returns row i as it was.
    pub(crate) fn exchange(
        &mut self,
        runtime: &Runtime,
        i: usize,
        j: usize,
        entering: &[f64],
    ) -> Result<Vec<f64>> {
        let row = self.combine_rows(&[(i, 1.0)]);
        // The new row and column come wholly from the update: subtracting the old would cancel.
        column_mut(&mut self.rows, i).fill(0.0);
        self.rows.as_mut().row_mut(j).fill(0.0);
        self.u.as_mut().row_mut(i).fill(0.0);
        self.v.as_mut().row_mut(j).fill(0.0);
        let u = column_mut(&mut self.u, self.waiting);
        u.copy_from_slice(entering);
        u[i] = 1.0;
        let (v, inverse) = (column_mut(&mut self.v, self.waiting), entering[i].recip());
        v.iter_mut().zip(&row).for_each(|(v, entry)| *v = entry * inverse);
        v[j] = -inverse;
        self.waiting += 1;
        if self.waiting == self.patience() {
            self.settled(runtime)?;
        }
        Ok(row)
    }

    /// Tᵀ with every update applied.
    pub(crate) fn settled(&mut self, runtime: &Runtime) -> Result<&Mat<f64>> {
        let waiting = std::mem::take(&mut self.waiting);
        add_product(
            runtime,
            self.rows.as_mut(),
            -1.0,
            self.v.subcols(0, waiting),
            self.u.subcols(0, waiting),
        )?;
        Ok(&self.rows)
    }
}
