//! Levenberg-Marquardt steps on all the rows at once, for a few rows of one value with little noise,
//! where steps on batches never settle. With residuals r, their Jacobian J and the noise σ, it minimises
//!
//! ```text
//! ‖r‖² / σ² + Σ λθ²
//! ```
//!
//! over every parameter but the curves. After each step σ and each group's λ take the values that the
//! evidence calls for, from the diagonal of the inverse of JᵀJ / σ² + Λ.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side};

use super::descent::Descent;
use super::loss::Targets;
use super::parameters::*;
use crate::runtime::error::Result;

/// The first damping, its factor after a step that fails, and the failures after which to stop.
const FIRST_DAMPING: f64 = 100.0;
const DAMPING_FACTOR: f64 = 4.0;
const MOST_FAILURES: usize = 10;
/// The evidence is consulted after this many steps, since the inverse costs more than a step.
const EVIDENCE_INTERVAL: usize = 3;
/// Smaller errors, in standard deviations of y, are lost in f32.
const LEAST_NOISE: f64 = 2e-4;
/// At least this share of the rows is taken to measure the noise.
const LEAST_FREEDOM: f64 = 0.1;
/// The groups that move. The relevances and the sizes would only repeat the map and the shapes.
const GROUPS: [usize; 5] = [MAP, CENTRE, SHAPE, COEFFICIENT, INTERCEPT];

impl Descent<'_> {
    /// Improves the model by up to `steps` steps, or fewer once `go_on` says so.
    pub(crate) fn refine(&mut self, steps: usize, go_on: impl Fn() -> Result<bool>) -> Result<()> {
        let (places, rows) = (self.free_places(), self.rows.len() as f64);
        let mut residuals = self.residuals();
        let mut variance = (residuals.squared_norm_l2() / rows).max(LEAST_NOISE.powi(2));
        let (mut precisions, mut damping) = ([1.0; 8], FIRST_DAMPING);
        for step in 0..steps {
            if !go_on()? {
                break;
            }
            let (jacobian, theta) = (self.jacobian(&places), self.values(&places));
            let (gram, pull) =
                (&jacobian * jacobian.transpose() / variance, &jacobian * &residuals / variance);
            let prior = Mat::from_fn(places.len(), 1, |k, _| precisions[places[k].0]);
            let factor = |damping: f64| {
                let mut matrix = gram.clone();
                (0..places.len()).for_each(|k| matrix[(k, k)] += prior[(k, 0)] + damping);
                matrix.llt(Side::Lower).ok()
            };
            let objective = |residuals: &Mat<f64>, theta: &Mat<f64>| {
                residuals.squared_norm_l2() / variance
                    + (0..places.len()).map(|k| prior[(k, 0)] * theta[(k, 0)].powi(2)).sum::<f64>()
            };
            let gradient = Mat::from_fn(places.len(), 1, |k, _| pull[(k, 0)] + prior[(k, 0)] * theta[(k, 0)]);
            let before = objective(&residuals, &theta);
            let better = (0..MOST_FAILURES).find_map(|_| {
                let moved = factor(damping).map(|factor| &theta - factor.solve(&gradient));
                damping *= DAMPING_FACTOR;
                self.set_values(&places, moved.as_ref()?);
                Some(self.residuals())
                    .filter(|residuals| moved.is_some_and(|moved| objective(residuals, &moved) < before))
            });
            let Some(better) = better else {
                self.set_values(&places, &theta);
                break;
            };
            (residuals, damping) = (better, damping / DAMPING_FACTOR.powi(2));
            let Some(covariance) = step
                .is_multiple_of(EVIDENCE_INTERVAL)
                .then(|| factor(0.0))
                .flatten()
                .map(|factor| factor.inverse())
            else {
                continue;
            };
            let mut sums = [[0.0; 2]; 8];
            for (k, &(group, _)) in places.iter().enumerate() {
                sums[group][0] += 1.0 - prior[(k, 0)] * covariance[(k, k)];
                sums[group][1] += theta[(k, 0)].powi(2);
            }
            precisions = sums.map(|[determined, size]| (determined.max(0.0) + 1.0) / (size + 1.0));
            let freedom = (rows - sums.iter().map(|sum| sum[0]).sum::<f64>()).max(LEAST_FREEDOM * rows);
            variance = (residuals.squared_norm_l2() / freedom).max(LEAST_NOISE.powi(2));
        }
        self.noise[0] = variance.sqrt() as f32;
        self.parameters.clone_from(&self.average);
        Ok(())
    }

    /// The group and the place of each parameter that is not padding.
    fn free_places(&self) -> Vec<(usize, usize)> {
        let Architecture { rank, terms, .. } = self.network.architecture;
        let each = GROUPS.into_iter().zip([rank + 1, terms, terms, terms, 1]).flat_map(|(group, used)| {
            let values = &self.average[group];
            (0..values.len()).filter(move |k| k % values.stride < used).map(move |k| (group, k))
        });
        each.collect()
    }

    fn values(&self, places: &[(usize, usize)]) -> Mat<f64> {
        Mat::from_fn(places.len(), 1, |k, _| self.average[places[k].0][places[k].1].into())
    }

    fn set_values(&mut self, places: &[(usize, usize)], values: &Mat<f64>) {
        places
            .iter()
            .enumerate()
            .for_each(|(k, &(group, place))| self.average[group][place] = values[(k, 0)] as f32);
    }

    /// Each row's residual, times the root of its weight.
    fn residuals(&mut self) -> Mat<f64> {
        let (loss, rows) = (self.loss, self.rows.clone());
        let (scores, Targets::Values { values, .. }) = (self.scores(&rows), &loss.targets) else {
            unreachable!("only values are refined")
        };
        Mat::from_fn(rows.len(), 1, |i, _| {
            f64::from(loss.weights[rows[i]].sqrt() * (scores[i * loss.outputs()] - values[rows[i]]))
        })
    }

    /// Those residuals' gradients, one in each column.
    fn jacobian(&mut self, places: &[(usize, usize)]) -> Mat<f64> {
        let (mut jacobian, mut sums) =
            (Mat::zeros(places.len(), self.rows.len()), self.network.architecture.zeros());
        self.network.load(&self.average);
        for (i, row) in self.rows.chunks(1).enumerate() {
            self.network.read(row);
            self.network.forward(1);
            self.network.scores.row_mut(0).fill(0.0);
            self.network.scores.set(0, 0, self.loss.weights[row[0]].sqrt());
            self.network.backward(row, &mut sums);
            self.network.finish_gradient(&self.average, &mut sums, 0.0);
            jacobian
                .col_as_slice_mut(i)
                .iter_mut()
                .zip(places)
                .for_each(|(entry, &(group, k))| *entry = sums[group][k].into());
            sums.iter_mut().for_each(|group| group.fill(0.0));
        }
        jacobian
    }
}
