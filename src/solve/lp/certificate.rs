//! Proof of optimality, in f64 and over the whole programme. Any θ gives an upper bound on the
//! optimum, and any z, once scaled into the dual's constraints, a lower bound.

use super::operator::Operator;
use super::pricing::{Prices, Ratio, worst};
use super::{PrimalDual, Problem, Solution};
use crate::linalg::{axpy, dot, quantile};
use crate::runtime::Status;
use crate::runtime::error::Result;

/// The gap is relative to the objective, or to this fraction of Σ c if that is more. The targets
/// are of order 1, so a smaller objective is lost in the rounding of the residuals.
const GAP_FLOOR: f64 = 1e-7;
/// An unpenalised column's price must be 0 to within this fraction of Σ |β|.
const BALANCED: f64 = 1e-9;

/// The best bounds so far.
pub(super) struct Certificate {
    prices: Prices,
    /// The best θ, with the best feasible z.
    pub point: PrimalDual,
    pub slack: Vec<f64>,
    upper: f64,
    lower: f64,
}

impl Certificate {
    pub(super) fn new(operator: &Operator) -> Self {
        let problem = operator.problem;
        let (extras, multipliers) = (problem.extras.len(), vec![0.0; problem.sides()]);
        let point = PrimalDual { columns: (0..extras).collect(), values: vec![0.0; extras], multipliers };
        let (upper, slack) = (problem.objective(&point, &problem.offsets), problem.offsets.clone());
        Self { prices: Prices::new(operator, 0.0), point, slack, upper, lower: 0.0 }
    }

    /// Offers a primal point. One that is `preferred` wins ties to within rounding.
    pub(super) fn offer_primal(
        &mut self,
        problem: &Problem,
        point: &PrimalDual,
        slack: &[f64],
        preferred: bool,
    ) -> f64 {
        let objective = problem.objective(point, slack);
        if objective < self.upper + if preferred { 1e-9 * self.scale(problem) } else { 0.0 } {
            (self.upper, self.slack) = (objective, slack.to_vec());
            (self.point.columns, self.point.values) = (point.columns.clone(), point.values.clone());
        }
        objective
    }

    /// Offers multipliers that are within their bounds. Returns every kernel column's ratio.
    pub(super) fn offer_dual(&mut self, operator: &Operator, multipliers: &[f64]) -> Result<Vec<Ratio>> {
        let problem = operator.problem;
        let ratios = self.prices.all(operator, multipliers)?;
        let (mut excess, total) = (worst(&ratios), problem.net(multipliers).map(f64::abs).sum::<f64>());
        for (price, &penalty) in operator.extra_prices(multipliers).into_iter().zip(&problem.penalties) {
            if penalty > 0.0 {
                excess = excess.max(price.abs() / penalty);
            } else if price.abs() > BALANCED * total {
                return Ok(ratios);
            }
        }
        let lower = dot(&problem.offsets, multipliers) / excess;
        // A bound that is only rounding error is no better than that of z = 0.
        let noise = 1e-7 * GAP_FLOOR * problem.costs.iter().sum::<f64>();
        if lower >= self.lower.max(noise) && ratios.iter().all(|(_, ratio)| ratio.is_finite()) {
            self.lower = lower;
            self.point.multipliers = multipliers.iter().map(|multiplier| multiplier / excess).collect();
        }
        Ok(ratios)
    }

    fn scale(&self, problem: &Problem) -> f64 {
        self.upper.max(GAP_FLOOR * problem.costs.iter().sum::<f64>())
    }

    pub(super) fn gap(&self, problem: &Problem) -> f64 {
        ((self.upper - self.lower) / self.scale(problem)).abs()
    }

    /// The solution, as `Optimal` if the gap is within `tol` and as `otherwise` if not.
    pub(super) fn conclude(self, problem: &Problem, tol: f64, otherwise: Status) -> Solution {
        let gap = self.gap(problem);
        let status = if gap <= tol { Status::Optimal } else { otherwise };
        Solution { point: self.point, slack: self.slack, objective: self.upper, gap, status }
    }
}

/// Scales down the heavier edge's multipliers, so that the intercept's price is 0.
pub(super) fn balanced(multipliers: &[f64]) -> Vec<f64> {
    let edges = multipliers.chunks(multipliers.len() / 2);
    let least = edges.clone().map(|edge| edge.iter().sum()).fold(f64::INFINITY, f64::min);
    let scaled = edges.flat_map(|edge| {
        let factor = if least > 0.0 { least / edge.iter().sum::<f64>() } else { 0.0 };
        edge.iter().map(move |multiplier| multiplier * factor)
    });
    scaled.collect()
}

/// Moves the intercept and the constant width to their best values, which put each edge at a
/// quantile of the residuals. An optimal vertex is there already; this gives a fit that stopped
/// early the paper's Proposition 1 too.
pub(super) fn place_edges(problem: &Problem, point: &mut PrimalDual, slack: &mut [f64]) {
    let Some(width) = problem.constant_width else { return };
    let rows = problem.rows.len();
    let level = 1.0 - problem.penalties[width] / problem.costs.iter().sum::<f64>();
    let [raise, lower] =
        [0..rows, rows..2 * rows].map(|edge| quantile(&slack[edge.clone()], &problem.costs[edge], level));
    let (shift, widen) = ((raise - lower) / 2.0, ((raise + lower) / 2.0).max(-point.values[width]));
    point.values[0] += shift;
    point.values[width] += widen;
    let (ones, (upper, lower)) = (&problem.extras[0].values, slack.split_at_mut(rows));
    axpy(upper, -shift - widen, ones);
    axpy(lower, shift - widen, ones);
}
