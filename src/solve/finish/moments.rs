//! Squared error, for any ridge, from one pass over the rows:
//!
//! ```text
//! minimise  ½ Σᵢ wᵢ (yᵢ − Φᵢθ)² + ½ Σⱼ λⱼ (θⱼ − priorⱼ)²      for each output
//! ```
//!
//! The sums are of the residuals at a start, so a close fit is not lost in cancellation. With
//! gradient g, strong convexity puts the optimum at most Σⱼ gⱼ² / 2λⱼ below the objective.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::pass::{Passes, Query, Question, Sums};
use super::tile::{Tile, add_squares, by_columns};
use super::{Solution, relative_gap};
use crate::linalg::{Factor, axpy, column, dot, times, zeros};
use crate::runtime::error::{Result, require};
use crate::runtime::{Progress, Runtime, Stage, Status};

/// A ridge is at least this fraction of its column's sum of squares: less is lost in rounding.
const LEAST_RIDGE: f64 = 1e-13;
/// The solve, and its refinements.
const STEPS: usize = 4;
/// The solve is direct, so a larger gap means that rounding spoiled it.
const TOLERANCE: f64 = 1e-7;

/// Answered by the numbers (rows of positive weight, Σ w, then Σ w r² and Σ w √|r| for each
/// output), the vectors ΦᵀWr and the matrix ΦᵀWΦ.
#[derive(Serialize, Deserialize)]
pub(crate) struct MomentsQuery {
    start: Vec<f64>,
}

impl Question for MomentsQuery {
    fn lengths(&self, columns: usize) -> [usize; 3] {
        [2 + 2 * self.start.len() / columns, self.start.len(), columns * columns]
    }

    fn add(&self, tile: &Tile, sums: &mut Sums, scratch: &mut Vec<f64>) {
        let weighted = tile.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
        let roots: Vec<(usize, f64)> = weighted.map(|(i, weight)| (i, weight.sqrt())).collect();
        sums.numbers[0] += roots.len() as f64;
        sums.numbers[1] += tile.weights.iter().sum::<f64>();
        let mut pulls = tile.times(&self.start);
        for (output, pulls) in pulls.chunks_exact_mut(tile.rows()).enumerate() {
            let (mut squares, mut roots) = (0.0, 0.0);
            for ((pull, target), weight) in pulls.iter_mut().zip(tile.target(output)).zip(&tile.weights) {
                let residual = target - *pull;
                *pull = weight * residual;
                squares += *pull * residual;
                roots += weight * residual.abs().sqrt();
            }
            axpy(&mut sums.numbers[2 + 2 * output..], 1.0, &[squares, roots]);
        }
        tile.add_transposed_times(&pulls, &mut sums.vectors);
        if tile.weights.iter().all(|weight| *weight == 1.0) {
            add_squares(&tile.features, tile.rows(), &mut sums.matrices);
        } else {
            tile.scale_rows(&roots, scratch);
            add_squares(scratch, roots.len(), &mut sums.matrices);
        }
    }
}

pub(crate) struct Moments {
    start: Vec<f64>,
    numbers: Vec<f64>,
    /// ΦᵀWr for each output.
    cross: Vec<f64>,
    /// ΦᵀWΦ, with both triangles.
    pub(super) gram: Mat<f64>,
}

impl Moments {
    pub(crate) fn measure(passes: &dyn Passes, start: &[f64]) -> Result<Self> {
        let (columns, start) = (passes.columns(), start.to_vec());
        let sums = passes.ask(Query::Moments(MomentsQuery { start: start.clone() }))?;
        let total: f64 = sums.numbers.iter().chain(&sums.matrices).sum();
        require(total.is_finite(), "the sum of squares of X, y and the weights", "finite", total)?;
        let lower = by_columns(&sums.matrices, columns);
        let gram = Mat::from_fn(columns, columns, |i, j| lower[(i.max(j), i.min(j))]);
        Ok(Self { start, numbers: sums.numbers, cross: sums.vectors, gram })
    }

    /// The rows whose weight is not 0.
    pub(crate) fn rows(&self) -> f64 {
        self.numbers[0]
    }

    /// Σ w
    pub(crate) fn weight(&self) -> f64 {
        self.numbers[1]
    }

    pub(super) fn mean_weight(&self) -> f64 {
        self.weight() / self.rows()
    }

    /// The size of a residual at the start, in a mean that neither ties nor outliers sway much.
    pub(super) fn typical_residual(&self, output: usize) -> f64 {
        (self.numbers[3 + 2 * output] / self.weight()).powi(2)
    }

    /// Σ w (y − Φθ)² over all outputs.
    pub(crate) fn squared_error(&self, theta: &[f64]) -> f64 {
        theta.chunks(self.gram.ncols()).enumerate().map(|(output, theta)| self.at(output, theta).0).sum()
    }

    /// Σ w (y − Φθ) / Σ w for each output, if the first column is 1.
    pub(crate) fn mean_residuals(&self, theta: &[f64]) -> Vec<f64> {
        let outputs = theta.chunks(self.gram.ncols()).enumerate();
        outputs.map(|(output, theta)| self.at(output, theta).1[0] / self.weight()).collect()
    }

    /// Σ w r² and ΦᵀWr for one output's coefficients.
    fn at(&self, output: usize, theta: &[f64]) -> (f64, Vec<f64>) {
        let own = output * theta.len()..(output + 1) * theta.len();
        let (mut step, mut pull) = (theta.to_vec(), self.cross[own.clone()].to_vec());
        axpy(&mut step, -1.0, &self.start[own.clone()]);
        axpy(&mut pull, -1.0, &times(&self.gram, &step));
        let error = self.numbers[2 + 2 * output] - dot(&step, &self.cross[own]) - dot(&step, &pull);
        (error.max(0.0), pull)
    }

    /// The ridge that is used, and the factor of ΦᵀWΦ plus it.
    fn factor(&self, runtime: &Runtime, ridge: &[f64]) -> Result<(Vec<f64>, Factor)> {
        let least = |j: usize| (LEAST_RIDGE * self.gram[(j, j)]).max(f64::MIN_POSITIVE.sqrt());
        let ridge: Vec<f64> = ridge.iter().enumerate().map(|(j, ridge)| ridge.max(least(j))).collect();
        let mut factor = Factor::with_capacity(runtime, ridge.len())?;
        factor.factor(runtime, ridge.len(), f64::EPSILON, |j, out| {
            out.copy_from_slice(&column(&self.gram, j)[j..]);
            out[0] += ridge[j];
        })?;
        Ok((ridge, factor))
    }

    /// Solves the problem for `ridge`, which has one λ for each column.
    pub(crate) fn ridge(&self, runtime: &Runtime, ridge: &[f64], prior: &[f64]) -> Result<Solution> {
        let (ridge, factor) = self.factor(runtime, ridge)?;
        let (mut theta, mut objective, mut excess) = (self.start.clone(), 0.0, 0.0);
        for (output, (theta, prior)) in
            theta.chunks_mut(ridge.len()).zip(prior.chunks(ridge.len())).enumerate()
        {
            for step in 0..=STEPS {
                let (error, mut descent) = self.at(output, theta);
                let shift: Vec<f64> = theta.iter().zip(prior).map(|(theta, prior)| theta - prior).collect();
                let restoring: Vec<f64> =
                    shift.iter().zip(&ridge).map(|(shift, ridge)| shift * ridge).collect();
                axpy(&mut descent, -1.0, &restoring);
                if step < STEPS {
                    factor.solve(&mut descent);
                    axpy(theta, 1.0, &descent);
                } else {
                    objective += (error + dot(&shift, &restoring)) / 2.0;
                    excess += descent.iter().zip(&ridge).map(|(g, ridge)| g * g / (2.0 * ridge)).sum::<f64>();
                }
            }
        }
        let gap = relative_gap(objective, objective - excess, self.weight());
        let status = if gap <= TOLERANCE { Status::Optimal } else { Status::Stalled };
        let history = vec![Progress { stage: Stage::Newton, iteration: 1, terms: ridge.len(), gap }];
        Ok(Solution { theta, eps: 0.0, objective, gap, status, iterations: 1, history })
    }

    /// The trace of the hat matrix for `ridge`: columns − Σⱼ λⱼ (ΦᵀWΦ + Λ)⁻¹ⱼⱼ.
    pub(crate) fn degrees_of_freedom(&self, runtime: &Runtime, ridge: &[f64]) -> Result<f64> {
        let (ridge, factor) = self.factor(runtime, ridge)?;
        let mut roots = zeros(runtime, "the hat matrix's trace", ridge.len(), ridge.len())?;
        ridge.iter().enumerate().for_each(|(j, ridge)| roots[(j, j)] = ridge.sqrt());
        factor.forward_many(runtime, roots.as_mut())?;
        Ok((ridge.len() as f64 - roots.squared_norm_l2()).max(0.0))
    }
}
