//! The best bounds so far. Any θ gives an upper bound on the optimum, and any multipliers, once
//! scaled into the dual's constraints, a lower bound.

use super::Programme;
use crate::runtime::{Progress, Runtime, Stage, Status};
use crate::solve::finish::{Solution, relative_gap};

/// An unpenalised column's price must be 0 to within this fraction of Σ |z|.
const BALANCED: f64 = 1e-9;
/// A price is a sum over all sides, and so is uncertain by this fraction of Σ |z|.
const ROUNDING: f64 = 1e-14;
/// A vertex is preferred to a point whose objective is lower by no more than this fraction.
const VERTEX_PREFERENCE: f64 = 1e-9;

pub(super) struct Certificate<'a> {
    programme: &'a Programme<'a>,
    theta: Vec<f64>,
    upper: f64,
    lower: f64,
    passes: usize,
    history: Vec<Progress>,
}

impl<'a> Certificate<'a> {
    pub(super) fn new(programme: &'a Programme, theta: Vec<f64>) -> Self {
        Self { programme, theta, upper: f64::INFINITY, lower: 0.0, passes: 0, history: Vec::new() }
    }

    /// Takes what a pass found of the loss at θ, and reports progress. Returns the objective.
    pub(super) fn offer_primal(&mut self, runtime: &Runtime, stage: Stage, theta: &[f64], loss: f64) -> f64 {
        let penalties = theta.iter().zip(&self.programme.penalties).map(|(theta, p)| p * theta.abs());
        let objective = loss + penalties.sum::<f64>();
        if objective <= self.upper * (1.0 + if stage == Stage::Vertex { VERTEX_PREFERENCE } else { 0.0 }) {
            (self.upper, self.theta) = (objective, theta.to_vec());
        }
        self.passes += 1;
        let terms = theta[1..theta.len() - 1].iter().filter(|value| **value != 0.0).count();
        let progress = Progress { stage, iteration: self.passes, terms, gap: self.gap() };
        runtime.report(&mut self.history, progress);
        objective
    }

    /// Takes Σ zₜaₜ, Σ zₜbₜ and Σ |zₜ|. Returns the fraction by which the prices exceed the
    /// penalties, if lower penalties can mend that.
    pub(super) fn offer_dual(&mut self, prices: &[f64], value: f64, total: f64) -> f64 {
        let ratio = |(price, &penalty): (&f64, &f64)| match penalty > 0.0 {
            true => (price.abs() - ROUNDING * total) / penalty,
            false if price.abs() <= BALANCED * total => 0.0,
            false => f64::INFINITY,
        };
        let excess = prices.iter().zip(&self.programme.penalties).map(ratio).fold(1.0, f64::max);
        if prices.iter().all(|price| price.is_finite()) {
            self.lower = self.lower.max(value / excess);
        }
        if excess.is_finite() { excess - 1.0 } else { 0.0 }
    }

    pub(super) fn upper(&self) -> f64 {
        self.upper
    }

    pub(super) fn gap(&self) -> f64 {
        relative_gap(self.upper, self.lower, self.programme.moments.weight())
    }

    /// The solution, as `Optimal` if the gap is within the tolerance and as `otherwise` if not.
    pub(super) fn conclude(mut self, cost: f64, otherwise: Status) -> Solution {
        let gap = self.gap();
        let status = if gap <= self.programme.tol { Status::Optimal } else { otherwise };
        let eps = self.theta.pop().unwrap_or_default();
        let (objective, iterations) = (cost * self.upper, self.passes);
        Solution { theta: self.theta, eps, objective, gap, status, iterations, history: self.history }
    }
}
