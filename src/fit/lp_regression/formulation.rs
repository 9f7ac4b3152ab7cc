//! From the user's data to the general linear programme. The basis and the width functions become
//! stored columns, in the order intercept, basis, constant width, other widths.

use super::Loss;
use super::design::Design;
use super::rows::Rows;
use super::widths::Widths;
use crate::fit::training::Training;
use crate::fit::{FitOptions, Model};
use crate::linalg::{dot, gather};
use crate::predictor::Basis;
use crate::runtime::error::Result;
use crate::solve::lp::{self, Extra, Log, PrimalDual, Problem, Settings, Solution};

/// The solver divides by costs, and squares them.
const LEAST_COST: f64 = 1e-200;
/// A certificate scales its multipliers a hair inside their bounds. Past this share, one is at its bound.
const AT_BOUND: f64 = 0.9999;

/// A programme, and what leads from its solution back to the user's terms.
pub(super) struct Formulation<'a> {
    pub training: &'a Training<'a>,
    pub problem: Problem<'a>,
    pub rows: Rows,
    pub loss: Loss,
    pub c: f64,
    pub design: Design,
    pub widths: Widths,
}

impl<'a> Formulation<'a> {
    pub(super) fn new(
        training: &'a Training<'a>,
        rows: Rows,
        loss: Loss,
        basis: Basis,
        c: f64,
        options: &FitOptions,
    ) -> Result<Self> {
        let values = basis.values(training.x, options.basis, None)?;
        let (design, basis_columns) = Design::new(&training.runtime, values, &rows.index)?;
        let (widths, width_columns) = match loss {
            Loss::Nu(nu, tube) => Widths::new(training, &rows, nu, tube, options)?,
            _ => Default::default(),
        };
        let fits = std::iter::once(vec![1.0; rows.len()]).chain(basis_columns);
        let extras: Vec<Extra> =
            fits.map(|values| Extra { values, widens: false }).chain(width_columns).collect();

        // The upper sides, then the lower ones.
        let (nu, epsilon, shares) = match loss {
            Loss::Nu(nu, _) => (nu, 0.0, [1.0; 2]),
            Loss::Epsilon(epsilon) => (0.0, epsilon.min(2.0 * rows.farthest()), [1.0; 2]),
            Loss::Quantile(quantile) => (0.0, 0.0, [quantile, 1.0 - quantile]),
        };
        let (shift, scale) = (rows.shift, rows.scale);
        let offsets = |sign: f64| rows.targets.iter().map(move |y| (sign * (y - shift) - epsilon) / scale);
        let costs = |share: f64| rows.weights.iter().map(move |weight| (c * share * weight).max(LEAST_COST));
        let penalty =
            |extra: &Extra| if extra.widens { c * nu * dot(&extra.values, &rows.weights) } else { 0.0 };
        let problem = Problem {
            source: &training.source,
            rows: rows.index.clone(),
            centres: gather(&rows.index, &rows.centres),
            nearest_rows: rows.centres.clone(),
            offsets: [1.0, -1.0].into_iter().flat_map(offsets).collect(),
            costs: shares.into_iter().flat_map(costs).collect(),
            penalties: extras.iter().map(penalty).chain(rows.centres.iter().map(|_| 1.0)).collect(),
            constant_width: extras.iter().position(|extra| extra.widens),
            extras,
        };
        Ok(Self { training, problem, rows, loss, c, design, widths })
    }

    /// Changes C, and with it the multipliers of a point of the problem.
    pub(super) fn set_cost(&mut self, c: f64, multipliers: &mut [f64]) {
        let (factor, problem) = (c / std::mem::replace(&mut self.c, c), &mut self.problem);
        let stored = &mut problem.penalties[..problem.extras.len()];
        problem.costs.iter_mut().chain(stored).chain(multipliers).for_each(|value| *value *= factor);
    }

    /// Holds the intercept at the rows' shift, by a penalty that no price can reach.
    pub(super) fn hold_intercept(&mut self) {
        self.problem.penalties[0] = self.problem.total_cost();
    }

    pub(super) fn solve(
        &self,
        settings: &Settings,
        log: &mut Log,
        start: Option<PrimalDual>,
    ) -> Result<Solution> {
        let near = lp::approach(&self.problem, settings.method, log, start, usize::MAX)?;
        lp::finish(&self.problem, log, near, settings.tol)
    }

    /// Restricts the programme to the best `budget` of the terms of `point`, and solves it.
    pub(super) fn solve_pruned(
        &mut self,
        settings: &Settings,
        log: &mut Log,
        point: PrimalDual,
        budget: usize,
    ) -> Result<Solution> {
        let start = lp::prune(log.runtime, &mut self.problem, point, budget)?;
        self.solve(settings, log, Some(start))
    }

    /// Another model's solution as a start, if it has the same rows and functions.
    pub(super) fn start(&self, model: &Model) -> Option<PrimalDual> {
        let Self { training, problem, rows, .. } = self;
        let report = Some(&model.report).filter(|report| report.multipliers.len() == training.x.rows())?;
        // A linear trend is fitted beforehand, and is no part of the programme.
        let joint = if model.estimator().basis() == Basis::Linear { &[] } else { model.basis_coef() };
        let (basis, intercept) = self.design.of_user(joint)?;
        let mut values = vec![model.intercept().first()? + intercept - rows.shift];
        values.extend(basis);
        let widths = model
            .tube()
            .into_iter()
            .flat_map(|tube| std::iter::once(&tube.constant).chain(&tube.coefficients));
        values.extend(self.widths.sizes.iter().zip(widths).map(|(size, width)| size * width));
        values.resize(problem.extras.len(), 0.0);
        let mut columns: Vec<usize> = (0..values.len()).collect();
        for (row, &alpha) in model.support().iter().zip(model.dual_coef()) {
            if let Ok(centre) = problem.centres.binary_search(row) {
                columns.push(problem.extras.len() + centre);
                values.push(alpha);
            }
        }
        values.iter_mut().for_each(|value| *value /= rows.scale);

        let (mut net, ratio) = (vec![0.0; rows.len()], self.c / report.c?);
        training
            .rows
            .iter()
            .zip(&rows.places)
            .for_each(|(&row, &place)| net[place] += ratio * report.multipliers[row]);
        let sides = [1.0, -1.0].iter().flat_map(|sign| net.iter().map(move |net| sign * net));
        Some(self.resumable(PrimalDual { columns, values, multipliers: sides.collect() }))
    }

    /// A certified point with its multipliers back on their bounds, as a start needs them.
    pub(super) fn resumable(&self, mut point: PrimalDual) -> PrimalDual {
        for (z, &cost) in point.multipliers.iter_mut().zip(&self.problem.costs) {
            *z = if *z > AT_BOUND * cost { cost } else { z.max(0.0) };
        }
        point
    }

    /// y − f(x) for each row, in the user's units.
    pub(super) fn residuals(&self, solution: &Solution) -> impl Iterator<Item = f64> {
        let (upper, lower) = solution.slack.split_at(self.rows.len());
        upper.iter().zip(lower).map(|(upper, lower)| (upper - lower) / 2.0 * self.rows.scale)
    }
}
