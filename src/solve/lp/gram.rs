//! The Gram matrix Σ wₜ aₜaₜᵀ of some sides over a pool of columns. Most of the sides and most of
//! the pool stay from one step to the next, so only what has changed is multiplied again.

use faer::Mat;
use rustc_hash::FxHashMap;

use super::operator::{Columns, Operator};
use crate::linalg::{add_gram, add_product, axpy, zeros};
use crate::runtime::error::Result;

/// Rows in one product, which bounds the memory for them.
const ROWS_AT_A_TIME: usize = 2048;
/// The rows of a small matrix are cut into parts of at least this size, each with its own sum. There are
/// up to `MOST_PARTS`, with `SHARED_COLUMNS` between them.
const LEAST_PART: usize = 128;
const MOST_PARTS: usize = 4;
const SHARED_COLUMNS: usize = 1200;
const WHAT: &str = "the Hessian of the pool's columns";

pub(super) struct Gram {
    /// The lower triangle.
    pub matrix: Mat<f64>,
    columns: Vec<usize>,
    /// w for each side.
    weights: Vec<f64>,
}

impl Gram {
    pub(super) fn new(sides: usize) -> Self {
        Self { matrix: Mat::zeros(0, 0), columns: Vec::new(), weights: vec![0.0; sides] }
    }

    /// Moves to some of its columns.
    pub(super) fn narrow(&mut self, operator: &Operator, columns: &Columns) -> Result<()> {
        self.update(operator, columns, self.weights.clone())
    }

    /// Moves to these columns, of which the new ones should be last, and to these weights.
    pub(super) fn update(&mut self, operator: &Operator, columns: &Columns, weights: Vec<f64>) -> Result<()> {
        let places: FxHashMap<usize, usize> = self.columns.iter().copied().zip(0..).collect();
        let kept: Vec<usize> = columns.index.iter().map_while(|column| places.get(column).copied()).collect();
        let change: Vec<f64> = weights.iter().zip(&self.weights).map(|(now, before)| now - before).collect();
        let (order, count) =
            (columns.index.len(), |weights: &[f64]| weights.iter().filter(|w| **w != 0.0).count());
        // Starting again is cheaper once much has changed, and sheds rounding errors.
        if 2 * (order - kept.len()) * count(&self.weights) + order * count(&change) >= order * count(&weights)
        {
            self.matrix = zeros(operator.runtime, WHAT, order, order)?;
            add(operator, columns, &weights, 0, &mut self.matrix)?;
        } else {
            if self.columns != columns.index {
                let mut matrix = zeros(operator.runtime, WHAT, order, order)?;
                for (k, &j) in kept.iter().enumerate() {
                    let below = matrix.col_as_slice_mut(k)[k..].iter_mut().zip(&kept[k..]);
                    below.for_each(|(out, &i)| *out = self.matrix[(i.max(j), i.min(j))]);
                }
                self.matrix = matrix;
                add(operator, columns, &self.weights, kept.len(), &mut self.matrix)?;
            }
            add(operator, columns, &change, 0, &mut self.matrix)?;
        }
        (self.columns, self.weights) = (columns.index.clone(), weights);
        Ok(())
    }
}

/// Adds Σ wₜ aₜaₜᵀ to the rows of `matrix` from `first`, which is 0 or past the extras.
fn add(
    operator: &Operator,
    columns: &Columns,
    weights: &[f64],
    first: usize,
    matrix: &mut Mat<f64>,
) -> Result<()> {
    let (runtime, order) = (operator.runtime, columns.index.len());
    let (upper, lower) = weights.split_at(weights.len() / 2);
    let rows: Vec<usize> = (0..upper.len()).filter(|&row| upper[row] != 0.0 || lower[row] != 0.0).collect();
    // A small matrix has too few panels to share out, so the rows are shared out instead.
    let parts = (SHARED_COLUMNS / order).min(rows.len() / LEAST_PART).clamp(1, MOST_PARTS);
    let parts = 1 << parts.ilog2();
    let mut sums: Vec<Mat<f64>> = (1..parts).map(|_| Mat::zeros(order, order)).collect();
    let tasks =
        [&mut *matrix].into_iter().chain(&mut sums).zip(rows.chunks(rows.len().div_ceil(parts).max(1)));
    let nanoseconds = if parts > 1 { (rows.len() * order) as f64 } else { 0.0 };
    runtime.each(tasks, nanoseconds, |(sum, rows)| {
        add_rows(operator, columns, [upper, lower], rows, first, sum)
    })?;
    for (sum, j) in sums.iter().flat_map(|sum| (0..order).map(move |j| (sum, j))) {
        axpy(&mut matrix.col_as_slice_mut(j)[j..], 1.0, &sum.col_as_slice(j)[j..]);
    }
    Ok(())
}

/// A row's two sides are (k, ψ) and (−k, ψ), where ψ are the widths. With weights u and l of one sign,
/// they add up to (u + l) times the square of (k, mψ) and of (0, √(1 − m²)·ψ), for m = (u − l)/(u + l).
/// So a closed tube, which has both sides of a row in the zone, costs no more than an open one.
fn add_rows(
    operator: &Operator,
    columns: &Columns,
    [upper, lower]: [&[f64]; 2],
    rows: &[usize],
    first: usize,
    matrix: &mut Mat<f64>,
) -> Result<()> {
    let (runtime, extras, order) = (operator.runtime, &operator.problem.extras, columns.index.len());
    for sign in [1.0, -1.0].into_iter().filter(|_| first < order) {
        let parts = |row: usize| ((sign * upper[row]).max(0.0), (sign * lower[row]).max(0.0));
        let rows: Vec<usize> = rows.iter().copied().filter(|&row| parts(row) != (0.0, 0.0)).collect();
        for rows in rows.chunks(ROWS_AT_A_TIME) {
            let mut block =
                operator.block(columns, rows, |row| (parts(row).0 + parts(row).1).sqrt(), true)?;
            let mut rest = Mat::zeros(extras.iter().filter(|extra| extra.widens).count(), rows.len());
            let widths = extras.len() - rest.nrows();
            for (k, (upper, lower)) in rows.iter().map(|&row| parts(row)).enumerate() {
                let mean = (upper - lower) / (upper + lower);
                for (entry, rest) in
                    block.col_as_slice_mut(k)[widths..].iter_mut().zip(rest.col_as_slice_mut(k))
                {
                    (*entry, *rest) = (*entry * mean, *entry * (1.0 - mean * mean).sqrt());
                }
            }
            if first == 0 {
                add_gram(runtime, matrix.as_mut(), sign, block.as_ref())?;
                let corner = matrix.submatrix_mut(widths, widths, rest.nrows(), rest.nrows());
                add_gram(runtime, corner, sign, rest.as_ref())?;
            } else {
                let new = block.subrows(first, order - first);
                add_product(runtime, matrix.subrows_mut(first, order - first), sign, new, block.as_ref())?;
            }
        }
    }
    Ok(())
}
