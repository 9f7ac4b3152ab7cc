//! Ridge regression at many strengths at once, for dense or sparse rows of any width:
//!
//! ```text
//! minimise  Σᵢ wᵢ (yᵢ − b − xᵢᵀβ)² / Σᵢ wᵢ + λ‖β‖²      for each λ
//! ```
//!
//! The normal equations differ only by a shift, so one run of conjugate gradients solves them all.

use crate::data::Input;
use crate::linalg::{axpy, dot};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// A system is solved once its residual has fallen to this fraction.
const TOLERANCE: f64 = 1e-8;

/// Some weighted rows of X, whose columns are of order 1.
pub(crate) struct Ridge<'a> {
    x: Input<'a>,
    rows: &'a [usize],
    /// They sum to 1.
    weights: Vec<f64>,
    means: Vec<f64>,
}

/// One strength's state. Its residual is `ratio` times the weakest's.
struct Shifted {
    shift: f64,
    ratio: f64,
    last_ratio: f64,
    direction: Vec<f64>,
    solution: Vec<f64>,
}

/// xᵢᵀβ
pub(crate) fn row_times(x: Input, row: usize, beta: &[f64]) -> f64 {
    if let Some(values) = contiguous(x, row) {
        return dot(values, beta);
    }
    let mut sum = 0.0;
    x.for_each_nonzero(row, |j, value| sum += value * beta[j]);
    sum
}

fn add_row(x: Input, row: usize, factor: f64, sum: &mut [f64]) {
    match contiguous(x, row) {
        Some(values) => axpy(sum, factor, values),
        None => x.for_each_nonzero(row, |j, value| sum[j] += factor * value),
    }
}

fn contiguous(x: Input<'_>, row: usize) -> Option<&[f64]> {
    let Input::Dense(x) = x else { return None };
    Some(&x.to_slice()?[row * x.ncols()..][..x.ncols()])
}

impl<'a> Ridge<'a> {
    pub(crate) fn new(x: Input<'a>, rows: &'a [usize], weight: impl Fn(usize) -> f64) -> Self {
        let total = rows.iter().map(|&row| weight(row)).sum::<f64>().max(f64::MIN_POSITIVE);
        let (weights, mut means): (Vec<f64>, _) =
            (rows.iter().map(|&row| weight(row) / total).collect(), vec![0.0; x.columns()]);
        rows.iter().zip(&weights).for_each(|(&row, &weight)| add_row(x, row, weight, &mut means));
        Self { x, rows, weights, means }
    }

    /// Σᵢ wᵢ xᵢ value(i), for values of mean 0.
    fn correlate(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sum = vec![0.0; self.means.len()];
        self.rows
            .iter()
            .zip(&self.weights)
            .for_each(|(&row, weight)| add_row(self.x, row, weight * value(row), &mut sum));
        sum
    }

    /// (b, β) for each of the rising `strengths`, after at most `steps` steps.
    pub(crate) fn solve(
        &self,
        runtime: &Runtime,
        target: impl Fn(usize) -> f64,
        strengths: &[f64],
        steps: usize,
    ) -> Result<Vec<(f64, Vec<f64>)>> {
        let mean: f64 = self.rows.iter().zip(&self.weights).map(|(&row, weight)| weight * target(row)).sum();
        let mut residual = self.correlate(|row| target(row) - mean);
        let (mut square, mut last_length, mut last_turn) = (dot(&residual, &residual), 1.0, 0.0);
        let start = |strength: &f64| Shifted {
            shift: strength - strengths[0],
            ratio: 1.0,
            last_ratio: 1.0,
            direction: residual.clone(),
            solution: vec![0.0; residual.len()],
        };
        let (mut systems, enough): (Vec<Shifted>, _) =
            (strengths.iter().map(start).collect(), TOLERANCE.powi(2) * square);
        for _ in 0..steps {
            runtime.check()?;
            let direction = &systems[0].direction;
            let centre = dot(&self.means, direction);
            let mut product = self.correlate(|row| row_times(self.x, row, direction) - centre);
            axpy(&mut product, strengths[0], direction);
            let length = square / dot(direction, &product);
            if square <= enough || !(length > 0.0 && length.is_finite()) || runtime.out_of_time() {
                break;
            }
            axpy(&mut residual, -length, &product);
            let turn = dot(&residual, &residual) / square;
            for system in systems.iter_mut().filter(|system| system.ratio.powi(2) * square > enough) {
                let Shifted { shift, ratio, last_ratio, .. } = *system;
                let change = last_ratio * last_length
                    / (length * last_turn * (last_ratio - ratio)
                        + last_ratio * last_length * (1.0 + length * shift));
                (system.ratio, system.last_ratio) = (ratio * change, ratio);
                axpy(&mut system.solution, length * change, &system.direction);
                let (kept, new) = (turn * change * change, system.ratio);
                system
                    .direction
                    .iter_mut()
                    .zip(&residual)
                    .for_each(|(entry, residual)| *entry = kept * *entry + new * residual);
            }
            (square, last_length, last_turn) = (square * turn, length, turn);
        }
        Ok(systems
            .into_iter()
            .map(|system| (mean - dot(&self.means, &system.solution), system.solution))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use ndarray::Array2;

    use super::*;
    use crate::linalg::scramble;

    #[test]
    fn every_strength_matches_a_direct_solve() {
        let runtime = Runtime::start(&crate::Context::default()).unwrap();
        for (count, columns) in [(40, 7), (12, 30)] {
            let x = Array2::from_shape_fn((count, columns), |(i, j)| scramble(100 * i + j));
            let (rows, strengths): (Vec<usize>, _) = ((0..count).collect(), [1e-4, 1e-2, 1.0, 100.0]);
            let found =
                Ridge::new((&x).into(), &rows, |_| 1.0).solve(&runtime, scramble, &strengths, 200).unwrap();
            let means = x.mean_axis(ndarray::Axis(0)).unwrap();
            let centred = DMatrix::from_fn(count, columns, |i, j| x[[i, j]] - means[j]);
            let y = DVector::from_fn(count, |i, _| scramble(i));
            for ((intercept, beta), strength) in found.into_iter().zip(strengths) {
                let normal =
                    centred.tr_mul(&centred) + DMatrix::identity(columns, columns) * strength * count as f64;
                let expected = normal.cholesky().unwrap().solve(&centred.tr_mul(&y));
                assert!((intercept + dot(&beta, &means.to_vec()) - y.mean()).abs() < 1e-12);
                assert!((DVector::from_vec(beta) - &expected).norm() < 1e-5 * expected.norm());
            }
        }
    }
}
