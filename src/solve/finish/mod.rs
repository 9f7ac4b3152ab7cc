//! The finish of a lean model: the best coefficients θ for a fixed design Φ, with a duality gap.
//!
//! The solvers never hold Φ. They see it through [`Passes`], each a sum or a selection over the
//! rows, so the rows may be one [`Partition`] in memory or many on other machines.
//!
//! - [`Moments`] solves squared error, from one pass.
//! - [`linear()`] solves the tube and quantiles, which are linear programmes.
//! - [`softmax()`] solves classes.
//!
//! Coefficients are flat, with those of one output or class together.

mod linear;
mod lockstep;
mod moments;
mod partition;
mod pass;
#[cfg(feature = "python")]
pub(crate) mod remote;
mod softmax;
mod tile;

pub(crate) use linear::{Linear, Loss, linear};
pub(crate) use moments::Moments;
pub(crate) use partition::{Design, Partition};
pub(crate) use pass::Passes;
pub(crate) use softmax::{Softmax, softmax};

use crate::runtime::{Progress, Status};

/// A gap is relative to the objective, or to this fraction of the total cost if that is more. The
/// targets are of order 1, so a smaller objective is lost in the rounding of the residuals.
const GAP_FLOOR: f64 = 1e-7;

#[derive(serde::Serialize)]
pub(crate) struct Solution {
    pub theta: Vec<f64>,
    /// The tube's half-width, and 0 for every other loss.
    pub eps: f64,
    pub objective: f64,
    /// A proven bound on the objective's distance from the optimum, as a fraction of it.
    pub gap: f64,
    pub status: Status,
    /// Passes over the rows.
    pub iterations: usize,
    pub history: Vec<Progress>,
}

/// The relative gap between two bounds on an optimum that is not negative.
fn relative_gap(upper: f64, lower: f64, total_cost: f64) -> f64 {
    (upper - lower.max(0.0)).abs() / upper.max(GAP_FLOOR * total_cost).max(f64::MIN_POSITIVE)
}
