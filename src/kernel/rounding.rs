//! How far a computed entry of K can be from its true value. `docs/algorithms.md` derives each bound.

use super::{Function, Layout};
use crate::linalg::Real;

/// The roundings of one vector exponential, with its argument's last product.
const EXPONENTIAL: f64 = 4.0;
/// Squared norms and kernel values in this range neither overflow nor underflow in f32 products.
const SINGLE_RANGE: std::ops::Range<f64> = 1e-15..1e15;

/// The bound between a point of squared norm `norm` and any whose squared norm is at most `largest`,
/// both about the layout's origin. Infinite if `T` has not the range.
pub(super) fn entry_bound<T: Real>(layout: &Layout, norm: f64, largest: f64) -> f64 {
    // The roundings of a sum of products, relative to the sum of their sizes.
    let summing = 2.0 + (layout.depth() as f64).sqrt() / 4.0;
    let (function, largest_dot) = (layout.function, (norm * largest).sqrt());
    let roundings = match function {
        Function::Rbf { .. } | Function::PowerExponential { .. } if layout.direct && !T::SINGLE => {
            EXPONENTIAL + summing
        }
        Function::Rbf { gamma } if layout.direct && !layout.has_sparse_part() => {
            EXPONENTIAL + summing + 2.0 * (gamma * norm).sqrt()
        }
        Function::Rbf { gamma } => EXPONENTIAL + 2.0 * summing * (gamma * norm + 1.0),
        Function::PowerExponential { gamma, power } => {
            // The error of moving a point by its own rounding, where the kernel is steepest.
            let (shift, exponent) = (2.0 * T::ROUNDING * norm.sqrt(), power.min(1.0));
            2.0 * EXPONENTIAL + summing + (gamma.powf(power.recip()) * shift).powf(exponent) / T::ROUNDING
        }
        Function::Poly { degree, .. } => summing * f64::from(degree + 1) * function.magnitude(largest_dot),
        Function::Sigmoid { gamma, coef0 } => EXPONENTIAL + summing * (gamma * largest_dot + coef0.abs()),
        _ => summing * largest_dot,
    };
    let in_range = || SINGLE_RANGE.contains(&largest) && SINGLE_RANGE.contains(&function.magnitude(largest));
    if !T::SINGLE || in_range() { T::ROUNDING * roundings } else { f64::INFINITY }
}
