//! The last step of a kernel: from a squared distance or a dot product to its value.

use std::f64::consts::LOG2_E;

use fearless_simd::{Level, dispatch, prelude::*};
use serde::{Deserialize, Serialize};

use crate::linalg::{Lanes, Real, exp2, exp2_each, log2, splat};

/// The model file stores it under these names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Function {
    Rbf {
        gamma: f64,
    },
    PowerExponential {
        gamma: f64,
        power: f64,
    },
    /// ‖x − z‖², from which tubes build their bumps.
    SquaredDistance,
    Linear,
    /// (x − o)·(z − o) about a central point o. Where the coefficients sum to 0 it gives the linear
    /// kernel's function up to a constant, without cancelling on data far from the origin.
    CentredLinear,
    Poly {
        gamma: f64,
        degree: u32,
        coef0: f64,
    },
    Sigmoid {
        gamma: f64,
        coef0: f64,
    },
    /// The input holds the values.
    Given,
}

impl Function {
    pub(crate) fn is_distance(self) -> bool {
        matches!(self, Self::Rbf { .. } | Self::PowerExponential { .. } | Self::SquaredDistance)
    }

    /// Whether no value is larger than 1, whatever the data.
    pub(super) fn is_bounded(self) -> bool {
        matches!(self, Self::Rbf { .. } | Self::PowerExponential { .. } | Self::Sigmoid { .. })
    }

    pub(super) fn is_centred(self) -> bool {
        self.is_distance() || self == Self::CentredLinear
    }

    /// The function to use when the coefficients sum to 0.
    pub(crate) fn balanced(self) -> Self {
        if self == Self::Linear { Self::CentredLinear } else { self }
    }

    /// A bound on |k(x, z)| for points whose squared norms are at most `norm`.
    pub(super) fn magnitude(self, norm: f64) -> f64 {
        match self {
            Self::Linear | Self::CentredLinear | Self::SquaredDistance => norm,
            Self::Poly { gamma, degree, coef0 } => (gamma * norm + coef0.abs()).powf(degree.into()),
            _ => 1.0,
        }
    }

    /// Replaces each argument by the kernel's value. The length is a whole number of vectors.
    pub(super) fn apply<T: Real>(self, level: Level, values: &mut [T]) {
        dispatch!(level, simd => self.apply_lanes(simd, values));
    }

    #[inline(always)]
    fn apply_lanes<S: Simd, T: Real>(self, simd: S, values: &mut [T]) {
        macro_rules! map {
            ($x:ident => $value:expr) => {
                for lanes in values.chunks_exact_mut(Lanes::<T, S>::LEN) {
                    let $x = Lanes::<T, S>::from_slice(simd, lanes);
                    $value.store_slice(lanes);
                }
            };
        }
        let (zero, one) = (splat::<S, T>(simd, 0.0), splat::<S, T>(simd, 1.0));
        match self {
            Self::Rbf { gamma } => {
                let rate = T::of(-gamma * LOG2_E);
                let rest = exponentials::<S, T, 6>(simd, values, rate);
                exponentials::<S, T, 1>(simd, rest, rate);
            }
            Self::PowerExponential { gamma, power } => {
                let (rate, half) = (T::of(-gamma * LOG2_E), T::of(power / 2.0));
                if power == 1.0 {
                    map!(x => x.max(zero).sqrt());
                } else {
                    map!(x => x.simd_gt(zero).select(exp2::<S, T>(simd, log2::<S, T>(simd, x) * half), zero));
                }
                map!(x => exp2::<S, T>(simd, x * rate));
            }
            Self::SquaredDistance => map!(x => x.max(zero)),
            Self::Poly { gamma, degree, coef0 } => map!(x => {
                let base = x.mul_add(splat::<S, T>(simd, gamma), splat::<S, T>(simd, coef0));
                let mut power = if degree == 0 { one } else { base };
                for bit in (0..degree.max(1).ilog2()).rev() {
                    power *= power;
                    if degree >> bit & 1 == 1 {
                        power *= base;
                    }
                }
                power
            }),
            Self::Sigmoid { gamma, coef0 } => map!(x => {
                let argument = x.mul_add(splat::<S, T>(simd, gamma), splat::<S, T>(simd, coef0));
                let decay = exp2::<S, T>(simd, argument.abs() * T::of(-2.0 * LOG2_E));
                ((one - decay) / (one + decay)).copysign(argument)
            }),
            Self::Linear | Self::CentredLinear | Self::Given => {}
        }
    }
}

/// Replaces x by 2^(rate·max(x, 0)), `COUNT` vectors at a time. Returns the values that are left.
#[inline(always)]
fn exponentials<S: Simd, T: Real, const COUNT: usize>(simd: S, values: &mut [T], rate: T) -> &mut [T] {
    let (lanes, zero) = (Lanes::<T, S>::LEN, splat::<S, T>(simd, 0.0));
    let mut chunks = values.chunks_exact_mut(COUNT * lanes);
    for chunk in &mut chunks {
        let mut x = [zero; COUNT];
        for (x, values) in x.iter_mut().zip(chunk.chunks_exact(lanes)) {
            *x = Lanes::<T, S>::from_slice(simd, values).max(zero) * rate;
        }
        for (value, out) in exp2_each::<S, T, COUNT>(simd, x).iter().zip(chunk.chunks_exact_mut(lanes)) {
            value.store_slice(out);
        }
    }
    chunks.into_remainder()
}
