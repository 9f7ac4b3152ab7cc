//! The quadratic programme behind the nearest points and the standard SVMs:
//!
//! ```text
//! minimise  ½ aᵀ(K + R)a + pᵀv   subject to  l ≤ v ≤ u  and a fixed sum of v over each group
//! ```
//!
//! Each point has one or two signed variables v, whose sum is its coefficient a, and R is
//! diagonal. There are one or two groups. `rounds` solves it by `pairwise` steps on blocks, with a
//! Newton step on the `face` of free variables where those are slow, and `verify` confirms the
//! result in f64. `kallman` is the dissertation's iteration for the nearest points.

mod face;
pub(crate) mod kallman;
mod pairwise;
mod rounds;
mod state;
mod verify;

pub(crate) use rounds::solve;

use crate::kernel::Source;
use crate::runtime::{Progress, Status};

/// Hulls meet if their squared distance is below this fraction of the mean K[i, i].
pub(crate) const TOUCHING: f64 = 1e-12;
/// Curvature below this fraction of −K[i, i] is not a rounding error, even of an f32 input.
const NEGATIVE_CURVATURE: f64 = 1e-4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    /// p
    pub linear: f64,
    pub lower: f64,
    pub upper: f64,
    /// A feasible start, which also fixes the group sums.
    pub value: f64,
    pub group: usize,
}

/// What a violation of the optimality conditions is measured against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Fixed(f64),
    /// Half the distance between the two groups' gradients, which the model scales to 1.
    Margin,
}

pub(crate) struct Problem<'a> {
    pub source: &'a Source<'a>,
    /// Each point's index in the source, ascending.
    pub points: Vec<usize>,
    /// Variable k belongs to point k modulo the number of points.
    pub variables: Vec<Variable>,
    /// R, or nothing if it is 0.
    pub ridge: Vec<f64>,
    pub unit: Unit,
    /// Whether the result gives a distance: that needs an exact gradient at every support vector,
    /// and a kernel that is positive semidefinite.
    pub geometric: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub tol: f64,
    pub max_iter: Option<usize>,
    pub shrinking: bool,
    pub cache_bytes: usize,
}

pub(crate) struct Solution {
    /// a, for each point.
    pub coefficients: Vec<f64>,
    /// (K + R)a, for each point.
    pub fit: Vec<f64>,
    /// For each group, the gradient that its free variables share.
    pub levels: [f64; 2],
    /// For each group, a lower bound on the gradient of the variables that can rise.
    pub least_rising: [f64; 2],
    pub objective: f64,
    /// The largest violation, over the unit.
    pub gap: f64,
    pub status: Status,
    pub iterations: usize,
    pub history: Vec<Progress>,
}

fn indefinite() -> crate::Error {
    crate::runtime::error::invalid(
        "kernel",
        "is not positive semidefinite on this data, so it defines no distance",
    )
}
