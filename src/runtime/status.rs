//! How a solve ended, and how it got there.

use serde::{Deserialize, Serialize};

/// How a solve ended. Every status but `Optimal` comes with a usable model that missed `tol`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The tolerance holds in f64.
    Optimal,
    /// The reduced hulls of a `NuSvc` meet, so the optimum is the zero function.
    HullsMeet,
    /// Rounding errors stopped all progress. Badly scaled features are the usual cause.
    Stalled,
    /// The iteration limit was reached.
    IterationLimit,
    /// The time limit was reached.
    TimeLimit,
}

/// One line of a solver's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The part of the solver that is running.
    pub stage: Stage,
    /// Iterations so far.
    pub iteration: usize,
    /// Non-zero kernel coefficients.
    pub terms: usize,
    /// The measure that `tol` bounds, or the solver's current estimate of it.
    pub gap: f64,
}

/// A part of a solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Column generation: the search for the rows and columns of the linear programme that matter.
    #[serde(alias = "scout")]
    ColumnGeneration,
    /// Newton steps on a smooth loss.
    Newton,
    /// The primal-dual predictor-corrector method.
    InteriorPoint,
    /// The finish on a vertex, with its certificate.
    Vertex,
    /// Pairwise steps on a block of the quadratic programme.
    Pairwise,
    /// Kallman's nearest-point iteration.
    Kallman,
    /// Learning a lean model's kernels. The line's `gap` is the share of that work which may be left.
    Learning,
}
