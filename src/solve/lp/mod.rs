//! The regression linear programme, solved to a certified vertex without storing K.
//!
//! A solution has few terms, and about as many rows on the tube's edges. Column `generation` finds
//! roughly which. `finish` then solves that `block` exactly, with every other row pinned to its
//! side of the tube, and the `certificate` prices every column and checks every row in f64.
//! [`Method::InteriorPoint`] replaces column generation by the method of Smola, Schölkopf and
//! Rätsch, *Linear Programs for Automatic Accuracy Control in Regression*, on the whole programme.

mod bands;
pub(crate) mod block;
mod certificate;
mod finish;
mod generation;
mod gram;
pub(crate) mod interior_point;
pub(crate) mod lasso;
mod line_search;
mod newton;
mod operator;
mod pricing;
mod problem;
mod prune;
mod sample;
mod selection;
pub(crate) mod simplex;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use finish::finish;
pub(crate) use generation::reaches;
pub(crate) use pricing::worst_price;
pub(crate) use problem::{Extra, PrimalDual, Problem};
pub(crate) use prune::prune;

use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::runtime::{Progress, Stage, Status};
use operator::Operator;

/// How the linear programme is solved. Both end on a vertex, with the same certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Working sets of rows and columns.
    #[default]
    Auto,
    /// A primal-dual predictor-corrector method on the whole programme: O(rows²) memory and O(rows³) time.
    InteriorPoint,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub method: Method,
    /// The relative duality gap to reach.
    pub tol: f64,
    /// Newton steps and vertex passes together.
    pub max_iter: Option<usize>,
}

pub(crate) struct Solution {
    /// The primal point, with multipliers that are feasible.
    pub point: PrimalDual,
    /// How far each side's row is outside the tube.
    pub slack: Vec<f64>,
    pub objective: f64,
    pub gap: f64,
    pub status: Status,
}

/// The iteration count and history of a solve, or of a path of solves.
pub(crate) struct Log<'r> {
    pub runtime: &'r Runtime,
    max_iter: Option<usize>,
    pub iterations: usize,
    pub history: Vec<Progress>,
}

impl<'r> Log<'r> {
    pub(crate) fn new(runtime: &'r Runtime, max_iter: Option<usize>) -> Self {
        Self { runtime, max_iter, iterations: 0, history: Vec::new() }
    }

    pub(crate) fn report(&mut self, stage: Stage, terms: usize, gap: f64) {
        self.runtime.report(&mut self.history, Progress { stage, iteration: self.iterations, terms, gap });
    }

    /// The limit that has been reached, if any.
    pub(crate) fn limit(&self) -> Option<Status> {
        if self.max_iter.is_some_and(|limit| self.iterations >= limit) {
            return Some(Status::IterationLimit);
        }
        self.runtime.out_of_time().then_some(Status::TimeLimit)
    }
}

/// A point near the optimum, or the one at which it became clear that the optimum has too many terms.
pub(crate) struct Approach {
    pub point: PrimalDual,
    /// For each row, aᵀH⁻¹a: where that is large, a side far from its edge may yet end on it. Empty if unknown.
    variances: Vec<f64>,
    pub too_many_terms: bool,
}

impl From<PrimalDual> for Approach {
    fn from(point: PrimalDual) -> Self {
        Self { point, variances: Vec::new(), too_many_terms: false }
    }
}

/// Comes near the optimum from `start`, if given, unless it has clearly more than `most_terms` terms.
/// A small problem's start counts as near already.
pub(crate) fn approach(
    problem: &Problem,
    method: Method,
    log: &mut Log,
    start: Option<PrimalDual>,
    most_terms: usize,
) -> Result<Approach> {
    if method == Method::InteriorPoint {
        let point = interior_point::solve_whole(&Operator::new(log.runtime, problem), log)?;
        return Ok(point.into());
    }
    let start = match start {
        Some(start) if problem.is_small() => return Ok(start.into()),
        Some(start) => Some(start),
        None => match sample::solve(problem, log, most_terms)? {
            Some(near) if near.too_many_terms || log.limit().is_some() => return Ok(near),
            near => near.map(|near| near.point),
        },
    };
    generation::generate_columns(problem, log, start, most_terms)
}
