//! Proof of optimality, in f64 and over the whole programme. Any θ gives an upper bound on the
//! optimum, and any z, once scaled into the dual's constraints, a lower bound.
//!
//! No scaling brings an unpenalised column's price to exactly 0. What rounding leaves of it, the
//! *imbalance* rⱼ, lets a θ undercut bᵀz by Σ |rⱼθⱼ|, so the bound is lowered by that at the best θ.

use super::operator::Operator;
use super::pricing::{Prices, Ratio, worst};
use super::{PrimalDual, Problem, Solution};
use crate::linalg::{axpy, dot, quantile};
use crate::runtime::Status;
use crate::runtime::error::Result;

/// The gap is relative to the objective, or to this fraction of Σ c if that is more. The targets
/// are of order 1, so a smaller objective is lost in the rounding of the residuals.
const GAP_FLOOR: f64 = 1e-7;
/// The relative error that rounding may leave in either bound.
const ROUNDING: f64 = 1e-7;
/// A vertex is sparser than the points around it, so it wins ties to within this relative margin.
const TIE: f64 = 1e-9;
/// Multipliers are refused if an imbalance passes this fraction of Σ |β|.
const BALANCED: f64 = 1e-9;

/// The best bounds so far.
pub(super) struct Certificate<'a> {
    problem: &'a Problem<'a>,
    tol: f64,
    prices: Prices,
    /// The best θ, with the best feasible z.
    point: PrimalDual,
    slack: Vec<f64>,
    upper: f64,
    dual: DualValue,
}

/// bᵀz, and the imbalance of each extra. The default is that of z = 0.
#[derive(Default)]
struct DualValue {
    objective: f64,
    imbalances: Vec<f64>,
}

impl<'a> Certificate<'a> {
    /// Starts from θ = 0 and z = 0.
    pub(super) fn new(problem: &'a Problem<'a>, tol: f64) -> Self {
        let (extras, multipliers) = (problem.extras.len(), vec![0.0; problem.sides()]);
        let point = PrimalDual { columns: (0..extras).collect(), values: vec![0.0; extras], multipliers };
        let (upper, slack) = (problem.objective(&point, &problem.offsets), problem.offsets.clone());
        let (prices, dual) = (Prices::new(problem, 0.0), DualValue::default());
        Self { problem, tol, prices, point, slack, upper, dual }
    }

    /// Offers a primal point, and returns its objective.
    pub(super) fn offer_primal(&mut self, point: &PrimalDual, slack: &[f64]) -> f64 {
        self.offer_within(0.0, point, slack)
    }

    /// As [`Self::offer_primal`], for a point that should win a tie.
    pub(super) fn offer_vertex(&mut self, point: &PrimalDual, slack: &[f64]) -> f64 {
        self.offer_within(TIE * self.scale(), point, slack)
    }

    fn offer_within(&mut self, margin: f64, point: &PrimalDual, slack: &[f64]) -> f64 {
        let objective = self.problem.objective(point, slack);
        if objective < self.upper + margin {
            (self.upper, self.slack) = (objective, slack.to_vec());
            (self.point.columns, self.point.values) = (point.columns.clone(), point.values.clone());
        }
        objective
    }

    /// Moves the intercept and the constant width to their best values, which put each edge at a
    /// quantile of the residuals. An optimal vertex is there already; this gives a fit that stopped
    /// early Proposition 1 of Smola, Schölkopf and Rätsch too.
    pub(super) fn place_edges(&mut self) {
        let (problem, mut point, mut slack) = (self.problem, self.point.clone(), self.slack.clone());
        let Some(width) = problem.constant_width else { return };
        let (rows, level) = (problem.rows.len(), 1.0 - problem.penalties[width] / problem.total_cost());
        let [raise, lower] =
            [0..rows, rows..2 * rows].map(|edge| quantile(&slack[edge.clone()], &problem.costs[edge], level));
        let (shift, widen) = ((raise - lower) / 2.0, ((raise + lower) / 2.0).max(-point.values[width]));
        point.values[0] += shift;
        point.values[width] += widen;
        let (ones, (upper, lower)) = (&problem.extras[0].values, slack.split_at_mut(rows));
        axpy(upper, -shift - widen, ones);
        axpy(lower, shift - widen, ones);
        self.offer_vertex(&point, &slack);
    }

    /// Offers multipliers that are within their bounds. Returns every kernel column's ratio.
    pub(super) fn offer_dual(&mut self, operator: &Operator, multipliers: &[f64]) -> Result<Vec<Ratio>> {
        let (problem, ratios) = (self.problem, self.prices.all(operator, multipliers)?);
        let (mut excess, mut imbalances) = (worst(&ratios), operator.extra_prices(multipliers));
        for (price, &penalty) in imbalances.iter_mut().zip(&problem.penalties).filter(|pair| *pair.1 > 0.0) {
            excess = excess.max(std::mem::take(price).abs() / penalty);
        }
        let total: f64 = problem.net(multipliers).map(f64::abs).sum();
        let sound = imbalances.iter().all(|imbalance| imbalance.abs() <= BALANCED * total)
            && ratios.iter().all(|(_, ratio)| ratio.is_finite());
        let dual = DualValue { objective: dot(&problem.offsets, multipliers) / excess, imbalances };
        // A bound that is only rounding error is no better than that of z = 0.
        let noise = ROUNDING * GAP_FLOOR * problem.total_cost();
        if sound && self.bound(&dual) >= self.bound(&self.dual).max(noise) {
            self.dual = dual;
            self.point.multipliers = multipliers.iter().map(|multiplier| multiplier / excess).collect();
        }
        Ok(ratios)
    }

    /// The lower bound that some multipliers give. One that passes the upper bound by more than
    /// rounding shows that the arithmetic has failed, and proves no more than z = 0 does.
    fn bound(&self, dual: &DualValue) -> f64 {
        let charges =
            dual.imbalances.iter().zip(&self.point.values).map(|(price, value)| (price * value).abs());
        let lower = dual.objective - charges.sum::<f64>();
        let crossed = lower - self.upper > ROUNDING.min(self.tol) * self.scale();
        if crossed { 0.0 } else { lower.clamp(0.0, self.upper) }
    }

    fn scale(&self) -> f64 {
        self.upper.max(GAP_FLOOR * self.problem.total_cost())
    }

    /// From 0 to 1, which is all that can be said without multipliers.
    pub(super) fn gap(&self) -> f64 {
        (self.upper - self.bound(&self.dual)) / self.scale()
    }

    pub(super) fn holds(&self) -> bool {
        self.gap() <= self.tol
    }

    /// The solution, as `Optimal` if the gap is within the tolerance and as `otherwise` if not.
    pub(super) fn conclude(self, otherwise: Status) -> Solution {
        let (gap, status) = (self.gap(), if self.holds() { Status::Optimal } else { otherwise });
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
