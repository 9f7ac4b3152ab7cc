//! A quadratic programme, the settings of its solve, and its solution.

use crate::kernel::Source;
use crate::runtime::error::{Error, invalid};
use crate::runtime::{Progress, Status};

/// Hulls meet if their squared distance is below this fraction of the mean K[i, i].
pub(super) const TOUCHING: f64 = 1e-12;
/// Curvature below this fraction of −K[i, i] is not a rounding error, even of an f32 input.
pub(super) const NEGATIVE_CURVATURE: f64 = 1e-4;
/// A margin below this fraction of the decision function's size is none.
const VANISHED: f64 = 1e-7;
/// What is left of a sum is rounding error if it is below this fraction of the whole.
const CRUMB: f64 = 1e-14;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    /// p
    pub linear: f64,
    /// One of the bounds is 0.
    pub lower: f64,
    pub upper: f64,
    /// A feasible start, which also fixes the group sums.
    pub value: f64,
    pub group: usize,
}

impl Variable {
    /// Moves variables from one bound to the other, upwards if `mass` is positive, in this `order`
    /// until their sum has changed by `mass`. Returns the last one that moved.
    pub(crate) fn fill(variables: &mut [Self], order: &[usize], mass: f64) -> Option<usize> {
        // What is left is kept as two numbers, since a long sum of equal spans would drift.
        let (crumb, mut rest, mut lost) = (CRUMB * mass.abs(), mass.abs(), 0.0);
        for &k in order {
            let Self { lower, upper, value, .. } = &mut variables[k];
            let span = *upper - *lower;
            *value = match () {
                () if rest < span - crumb => *value + rest.copysign(mass),
                () if mass > 0.0 => *upper,
                () => *lower,
            };
            let next = rest - (span + lost);
            (rest, lost) = (next, (next - rest) + (span + lost));
            if span.is_infinite() || rest <= crumb {
                return Some(k);
            }
        }
        order.last().copied()
    }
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
    /// Whether the result gives a distance: that needs an exact output at every support vector,
    /// and a kernel that is positive semidefinite.
    pub gives_distance: bool,
}

impl Problem<'_> {
    /// Whether every coefficient starts at 0.
    pub(super) fn starts_from_zero(&self) -> bool {
        let (first, second) = self.variables.split_at(self.points.len());
        first
            .iter()
            .enumerate()
            .all(|(k, own)| own.value + second.get(k).map_or(0.0, |other| other.value) == 0.0)
    }

    pub(super) fn ridge(&self, point: usize) -> f64 {
        self.ridge.get(point).copied().unwrap_or(0.0)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub tol: f64,
    pub max_iter: Option<usize>,
    pub shrinking: bool,
    pub cache_bytes: usize,
    /// A larger problem stops at a subsample's solution, as if the time were up.
    pub most_points: usize,
    /// Whether to go on for a moment past the time limit, since there is no other model yet.
    pub uses_grace: bool,
}

pub(crate) struct Solution {
    /// a, for each point.
    pub coefficients: Vec<f64>,
    /// (K + R)a, for each point. If the gap is unknown, only the free points' are up to date.
    pub outputs: Vec<f64>,
    /// For each group, the gradient that its free variables share.
    pub levels: [f64; 2],
    /// For each group, a lower bound on the gradient of the variables that can rise.
    pub least_rising: [f64; 2],
    pub objective: f64,
    /// What violations were measured against.
    pub unit: f64,
    /// The largest violation, over the unit. Infinite if there was no time to find it.
    pub gap: f64,
    /// The gap at the points whose outputs are up to date.
    pub estimated_gap: f64,
    /// The size of the problem that was solved: a subsample's, if that stands in.
    pub points_used: usize,
    pub status: Status,
    pub iterations: usize,
    pub history: Vec<Progress>,
}

pub(super) fn indefinite() -> Error {
    invalid("kernel", "is not positive semidefinite on this data, so it defines no distance")
}

/// The margin where `size`, which is aᵀKa over Σ|a|, is negative. Only an indefinite kernel does that,
/// and then the margin can vanish although the decision function does not. Its size stands in.
pub(super) fn indefinite_margin(margin: f64, size: f64) -> f64 {
    if margin.abs() > VANISHED * size.abs() { margin.abs() } else { size.abs() }
}
