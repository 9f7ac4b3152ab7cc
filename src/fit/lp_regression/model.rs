//! From a solution of the programme to the user's model.

use ndarray::Array2;

use super::Loss;
use super::formulation::Formulation;
use crate::fit::{Model, Report};
use crate::predictor::tube::FittedTube;
use crate::predictor::{Expansion, Output};
use crate::runtime::error::Result;
use crate::solve::lp::simplex::ON_EDGE;
use crate::solve::lp::{Log, Solution};

/// Predictions may pass the targets' range by this fraction of it, as a peak between two rows does.
const MARGIN: f64 = 0.05;
/// They may go as far as the fit does at a training row, if that is within this fraction.
const WIDEST_MARGIN: f64 = 0.25;

impl Formulation<'_> {
    /// `trend` is the linear one that was taken from the targets, if any was.
    pub(super) fn model(
        &self,
        solution: &Solution,
        trend: Option<Vec<f64>>,
        clip: bool,
        log: &Log,
        tol: f64,
    ) -> Result<Model> {
        let Self { training, problem, rows, .. } = self;
        let (point, extras) = (&solution.point, problem.extras.len());
        let values: Vec<f64> = point.values.iter().map(|value| value * rows.scale).collect();
        let used = (extras..values.len()).filter(|&k| values[k] != 0.0);
        let mut terms: Vec<(usize, f64)> =
            used.map(|k| (problem.centre(point.columns[k]), values[k])).collect();
        terms.sort_unstable_by_key(|term| term.0);
        let coefficients = Array2::from_shape_fn((1, terms.len()), |(_, k)| terms[k].1);
        let support = terms.into_iter().map(|term| term.0).collect();
        let (basis_coef, intercept) = self.basis_part(solution);
        let expansion = Expansion {
            basis: training.estimator.basis(),
            basis_coef: trend.unwrap_or(basis_coef),
            ..training.expansion(support, Vec::new(), coefficients, vec![intercept])?
        };
        let widths = extras - self.widths.sizes.len()..extras;
        let tube = match self.loss {
            Loss::Nu(..) => Some(self.widths.tube(rows, &problem.extras[widths.clone()], &values[widths])),
            Loss::Epsilon(epsilon) => Some(FittedTube::constant(epsilon)),
            Loss::Quantile(_) => None,
        };
        let output = Output::value(tube, clip.then(|| self.clip_range(solution)));
        Ok(Model::new(training.estimator.clone(), expansion, output, self.report(solution, log, tol)))
    }

    /// The coefficients of the user's basis functions, and the intercept.
    pub(super) fn basis_part(&self, solution: &Solution) -> (Vec<f64>, f64) {
        let fits = &solution.point.values[..self.problem.extras.len() - self.widths.sizes.len()];
        let fits: Vec<f64> = fits.iter().map(|value| value * self.rows.scale).collect();
        let (coefficients, intercept) = self.design.to_user(&fits[1..]);
        (coefficients, self.rows.shift + fits[0] + intercept)
    }

    /// Nothing holds the intercept near the targets while terms can cancel it at every training row,
    /// and the fit falls back to it wherever the rows leave a gap. So predictions are clipped.
    fn clip_range(&self, solution: &Solution) -> [f64; 2] {
        let [least, greatest] = self.rows.range();
        let range = greatest - least;
        let fits = self.rows.targets.iter().zip(self.residuals(solution)).map(|(y, residual)| y - residual);
        let (below, above) = fits.fold((0.0f64, 0.0f64), |(below, above), fit| {
            (below.max(least - fit), above.max(fit - greatest))
        });
        let margin = |overshoot: f64| overshoot.max(MARGIN * range).min(WIDEST_MARGIN * range);
        [least - margin(below), greatest + margin(above)]
    }

    fn report(&self, solution: &Solution, log: &Log, tol: f64) -> Report {
        let Self { training, problem, rows, .. } = self;
        let mut report =
            Report::new(solution.status, solution.gap, tol, training.x.rows(), log.history.clone());
        (report.objective, report.iterations, report.c) =
            (vec![solution.objective * rows.scale], vec![log.iterations], Some(self.c));
        let net: Vec<f64> = problem.net(&solution.point.multipliers).collect();
        report.multipliers = vec![0.0; training.x.rows()];
        for (&row, &place) in training.rows.iter().zip(&rows.places) {
            report.multipliers[row] = net[place] * (training.weights[row] / rows.weights[place]);
            let outside = solution.slack[place].max(solution.slack[rows.len() + place]) > -ON_EDGE;
            report.tube_support.extend(outside.then_some(row));
        }
        report
    }
}
