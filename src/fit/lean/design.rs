//! Some rows under a draft's fixed kernels, as the finish sees them.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::draft::Draft;
use super::scales::Scales;
use crate::data::Input;
use crate::linalg::axpy;
use crate::runtime::error::Result;
use crate::solve::finish::Design;

/// What the rows are fitted to.
pub(super) enum Truth<'a> {
    /// y. The finish gets the draft's residuals, so its coefficients are changes to the draft's.
    Values(ArrayView2<'a, f64>, &'a Scales),
    /// Each row's class.
    Classes(&'a [usize]),
}

pub(super) struct Fixed<'a> {
    draft: &'a Draft,
    combinations: Array2<f64>,
    x: Input<'a>,
    truth: Truth<'a>,
    weight: &'a (dyn Fn(usize) -> f64 + Sync),
}

impl<'a> Fixed<'a> {
    pub(super) fn new(
        draft: &'a Draft,
        x: Input<'a>,
        truth: Truth<'a>,
        weight: &'a (dyn Fn(usize) -> f64 + Sync),
    ) -> Self {
        Self { draft, combinations: draft.terms.combinations(), x, truth, weight }
    }
}

impl Design for Fixed<'_> {
    fn rows(&self) -> usize {
        self.x.rows()
    }

    fn columns(&self) -> usize {
        self.combinations.ncols()
    }

    fn outputs(&self) -> usize {
        if let Truth::Values(..) = self.truth { self.combinations.nrows() } else { 1 }
    }

    fn fill(
        &self,
        rows: Range<usize>,
        features: &mut [f64],
        targets: &mut [f64],
        weights: &mut [f64],
    ) -> Result<()> {
        self.draft.terms.fill_columns(self.x, rows.clone(), features)?;
        weights
            .iter_mut()
            .zip(rows.clone())
            .for_each(|(weight, row)| *weight = (self.weight)(row) / self.draft.mean_weight);
        for (output, targets) in targets.chunks_exact_mut(rows.len()).enumerate() {
            match self.truth {
                Truth::Classes(index) => {
                    targets.iter_mut().zip(rows.clone()).for_each(|(target, row)| *target = index[row] as f64)
                }
                Truth::Values(y, scales) => {
                    let (column, scale) = scales.of(output);
                    let residual = |row: usize| scale.standard(y[[row, column]]) / scale.residual;
                    targets.iter_mut().zip(rows.clone()).for_each(|(target, row)| *target = residual(row));
                    for (values, coefficient) in
                        features.chunks_exact(rows.len()).zip(self.combinations.row(output))
                    {
                        axpy(targets, -coefficient / scale.residual, values);
                    }
                }
            }
        }
        Ok(())
    }
}
