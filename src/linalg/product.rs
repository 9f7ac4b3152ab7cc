//! Matrix products. faer multiplies serially, on tiles that depend on the shapes alone.

use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::{axpy, dot};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Columns in a task: enough to pay for faer's packing, few enough to share out.
const PANEL: usize = 48;
/// One core's rough speed, to judge whether threads will pay.
pub(super) const FLOPS_PER_NANOSECOND: f64 = 50.0;

pub(crate) fn zeros(runtime: &Runtime, what: &'static str, rows: usize, columns: usize) -> Result<Mat<f64>> {
    runtime.reserve::<f64>(what, rows, columns)?;
    Ok(Mat::zeros(rows, columns))
}

pub(crate) fn column(matrix: &Mat<f64>, j: usize) -> &[f64] {
    matrix.col_as_slice(j)
}

pub(crate) fn column_mut(matrix: &mut Mat<f64>, j: usize) -> &mut [f64] {
    matrix.col_as_slice_mut(j)
}

/// A·x
pub(crate) fn times(matrix: &Mat<f64>, x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; matrix.nrows()];
    for (j, &factor) in x.iter().enumerate().filter(|(_, factor)| **factor != 0.0) {
        axpy(&mut product, factor, column(matrix, j));
    }
    product
}

/// Aᵀ·x
pub(crate) fn transposed_times(matrix: &Mat<f64>, x: &[f64]) -> Vec<f64> {
    (0..matrix.ncols()).map(|j| dot(column(matrix, j), x)).collect()
}

/// out += factor · A·Bᵀ
pub(crate) fn add_product(
    runtime: &Runtime,
    out: MatMut<f64>,
    factor: f64,
    a: MatRef<f64>,
    b: MatRef<f64>,
) -> Result<()> {
    add_panels(runtime, out, factor, a, b, false)
}

/// The lower triangle of out += factor · A·Aᵀ. Entries above the diagonal are left undefined.
pub(crate) fn add_gram(runtime: &Runtime, out: MatMut<f64>, factor: f64, a: MatRef<f64>) -> Result<()> {
    add_panels(runtime, out, factor, a, a, true)
}

fn add_panels(
    runtime: &Runtime,
    out: MatMut<f64>,
    factor: f64,
    a: MatRef<f64>,
    b: MatRef<f64>,
    lower: bool,
) -> Result<()> {
    let flops = (out.nrows() * out.ncols() * a.ncols()) as f64 * if lower { 1.0 } else { 2.0 };
    let mut panels = Vec::new();
    let (mut rest, mut first) = (out, 0);
    while rest.ncols() > 0 && flops > 0.0 {
        let width = PANEL.min(rest.ncols());
        let (panel, right) = rest.split_at_col_mut(width);
        panels.push((first, panel));
        (rest, first) = (right, first + width);
    }
    runtime.each(panels, flops / FLOPS_PER_NANOSECOND, |(first, mut panel)| {
        let top = if lower { first } else { 0 };
        let (height, width) = (panel.nrows() - top, panel.ncols());
        let (left, right) = (a.subrows(top, height), b.subrows(first, width).transpose());
        matmul(panel.rb_mut().subrows_mut(top, height), Accum::Add, left, right, factor, Par::Seq);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::Context;
    use crate::linalg::scramble;

    #[test]
    fn threaded_products_match_a_serial_oracle() {
        let runtime = Runtime::start(&Context { threads: Some(3), ..Context::default() }).unwrap();
        for (rows, depth) in [(1, 1), (97, 5), (411, 333)] {
            let entry = |i: usize, j: usize| scramble(i * 1000 + j) - 0.5;
            let a = Mat::from_fn(rows, depth, entry);
            let oracle = DMatrix::from_fn(rows, depth, entry);
            let oracle = &oracle * oracle.transpose();
            let (mut full, mut lower) = (Mat::zeros(rows, rows), Mat::zeros(rows, rows));
            add_product(&runtime, full.as_mut(), 2.0, a.as_ref(), a.as_ref()).unwrap();
            add_gram(&runtime, lower.as_mut(), -1.0, a.as_ref()).unwrap();
            for (i, j) in (0..rows).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert!((full[(j, i)] - 2.0 * oracle[(i, j)]).abs() < 1e-11);
                assert!((lower[(i, j)] + oracle[(i, j)]).abs() < 1e-11);
            }
        }
    }
}
