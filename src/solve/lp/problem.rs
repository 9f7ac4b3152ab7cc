//! The general form that every regression model takes.
//!
//! ```text
//! primal   minimise  Σⱼ pⱼ|θⱼ| + Σₜ cₜ max(0, bₜ − aₜᵀθ)
//! dual     maximise  bᵀz   subject to  0 ≤ zₜ ≤ cₜ,  |Σₜ zₜ aₜⱼ| ≤ pⱼ
//! ```
//!
//! Each of the n rows has two *sides* t. With kernel entries K, basis values Φ, width functions Ψ
//! and a fixed half-width ε, the upper side of row i is t = i with a = (Φᵢ, Ψᵢ, Kᵢ), b = yᵢ − ε,
//! and the lower side is t = n + i with a = (−Φᵢ, Ψᵢ, −Kᵢ), b = −yᵢ − ε. So βᵢ = zᵢ − zₙ₊ᵢ.
//! Basis columns have p = 0. A width's penalty is its cost, and since Ψ ≥ 0 no optimum gives it a
//! negative coefficient. A *width* is always such a column, or its coefficient.
//! Σₜ zₜ aₜⱼ is column j's *price*, and bₜ − aₜᵀθ is side t's *slack*.

use crate::kernel::Source;

const FEW_ROWS: usize = 300;

/// A stored column: a basis function or a width function, with entries of order 1.
#[derive(Clone)]
pub(crate) struct Extra {
    pub values: Vec<f64>,
    pub widens: bool,
}

impl Extra {
    /// The entry aₜ of side t.
    pub(super) fn at(&self, side: usize) -> f64 {
        match side.checked_sub(self.values.len()) {
            None => self.values[side],
            Some(row) if self.widens => self.values[row],
            Some(row) => -self.values[row],
        }
    }
}

/// Columns are numbered with the extras first, the intercept leading and the widths last, and then
/// the centres.
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub source: &'a Source<'a>,
    /// Each row's index among the source's rows.
    pub rows: Vec<usize>,
    /// Each centre's index among the source's centres, which need not be rows.
    pub centres: Vec<usize>,
    /// For each centre, a row of the problem where its column is large. This only guides the
    /// search: any choice gives the same optimum.
    pub nearest_rows: Vec<usize>,
    /// b for each side. Tolerances assume that the targets are centred and of order 1.
    pub offsets: Vec<f64>,
    /// c for each side, above 0.
    pub costs: Vec<f64>,
    pub extras: Vec<Extra>,
    /// The extra that is a constant width, if there is one.
    pub constant_width: Option<usize>,
    /// p for each column.
    pub penalties: Vec<f64>,
}

/// A primal and a dual point, neither of them necessarily optimal or feasible.
#[derive(Clone, Debug)]
pub(crate) struct PrimalDual {
    /// Every extra, in order, and then some kernel columns.
    pub columns: Vec<usize>,
    /// θ for those columns.
    pub values: Vec<f64>,
    /// z for each side.
    pub multipliers: Vec<f64>,
}

impl Problem<'_> {
    /// Whether pivots are so cheap that they should take over early.
    pub(super) fn is_small(&self) -> bool {
        self.rows.len() <= FEW_ROWS
    }

    pub(super) fn sides(&self) -> usize {
        self.costs.len()
    }

    /// The source's index of a kernel column's centre.
    pub(crate) fn centre(&self, column: usize) -> usize {
        self.centres[column - self.extras.len()]
    }

    pub(super) fn source_centres(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.centre(column)).collect()
    }

    pub(crate) fn nearest_row(&self, column: usize) -> usize {
        self.nearest_rows[column - self.extras.len()]
    }

    pub(super) fn kernel_columns(&self) -> std::ops::Range<usize> {
        self.extras.len()..self.penalties.len()
    }

    pub(crate) fn terms(&self, point: &PrimalDual) -> usize {
        point.values[self.extras.len()..].iter().filter(|value| **value != 0.0).count()
    }

    /// The columns and values of the extras, and of the kernel columns that are not zero.
    pub(super) fn in_use(&self, point: &PrimalDual) -> (Vec<usize>, Vec<f64>) {
        let all = point.columns.iter().copied().zip(point.values.iter().copied());
        all.filter(|&(column, value)| column < self.extras.len() || value != 0.0).unzip()
    }

    /// Whether a side's multiplier is strictly between its bounds.
    pub(super) fn is_free(&self, point: &PrimalDual, side: usize) -> bool {
        point.multipliers[side] > 0.0 && point.multipliers[side] < self.costs[side]
    }

    pub(crate) fn total_cost(&self) -> f64 {
        self.costs.iter().sum()
    }

    pub(super) fn mean_cost(&self) -> f64 {
        self.total_cost() / self.sides() as f64
    }

    /// β for each row.
    pub(crate) fn net<'z>(&self, multipliers: &'z [f64]) -> impl Iterator<Item = f64> + use<'z> {
        let (upper, lower) = multipliers.split_at(self.rows.len());
        upper.iter().zip(lower).map(|(upper, lower)| upper - lower)
    }

    pub(super) fn objective(&self, point: &PrimalDual, slack: &[f64]) -> f64 {
        let sizes =
            point.columns.iter().zip(&point.values).map(|(&j, value)| self.penalties[j] * value.abs());
        sizes.sum::<f64>()
            + slack.iter().zip(&self.costs).map(|(slack, cost)| cost * slack.max(0.0)).sum::<f64>()
    }
}
