//! The programme restricted to some sides and columns, stored densely. Each other side is pinned:
//! its multiplier stays at 0 or at its cost, which adds a linear term.
//!
//! ```text
//! minimise  Σⱼ pⱼ|θⱼ| + Σₜ cₜ max(0, bₜ − aₜᵀθ) − gᵀθ
//! ```

use faer::Mat;

use super::operator::Operator;
use crate::linalg::gather;
use crate::runtime::error::Result;

pub(crate) struct Block {
    /// A distinct number for each side, such as its place in the whole programme. It seeds the
    /// simplex's perturbation.
    pub sides: Vec<usize>,
    /// One column aₜ for each side.
    pub matrix: Mat<f64>,
    pub offsets: Vec<f64>,
    pub costs: Vec<f64>,
    pub penalties: Vec<f64>,
    /// g: the part of each column's price that comes from the pinned sides.
    pub pinned: Vec<f64>,
}

impl Block {
    /// `pinned` holds the multipliers of the other sides, and 0 for the block's own.
    pub(super) fn new(
        operator: &Operator,
        sides: Vec<usize>,
        columns: &[usize],
        pinned: &[f64],
    ) -> Result<Self> {
        let problem = operator.problem;
        // The block, and a solver's working copy of it.
        operator.runtime.reserve::<f64>(
            "the block of the linear programme",
            2 * sides.len(),
            columns.len(),
        )?;
        let prepared = operator.prepare(columns)?;
        Ok(Self {
            matrix: operator.block(&prepared, &sides, |_| 1.0, false)?,
            offsets: gather(&problem.offsets, &sides),
            costs: gather(&problem.costs, &sides),
            penalties: gather(&problem.penalties, columns),
            pinned: operator.prices(&prepared, pinned, 0.0)?,
            sides,
        })
    }

    /// The largest entry of each column of the programme, in size.
    pub(crate) fn column_sizes(&self) -> Vec<f64> {
        let mut sizes = vec![0.0f64; self.penalties.len()];
        for side in 0..self.sides.len() {
            sizes
                .iter_mut()
                .zip(self.matrix.col_as_slice(side))
                .for_each(|(size, entry)| *size = size.max(entry.abs()));
        }
        sizes
    }
}
