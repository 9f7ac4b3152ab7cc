//! Vector exponential and logarithm, accurate to a few roundings in either precision.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::{Lanes, Real};

/// Chebyshev fits of (2^f − 1)/f on [−½, ½], highest power first.
const EXP2_SINGLE: [f64; 5] =
    [0.0013381302537320797, 0.009666368515385448, 0.05550381013796457, 0.2402234903802036, LN_2];
const EXP2_DOUBLE: [f64; 11] = [
    4.4549605981865186e-10,
    7.072585949269223e-9,
    1.0178062445845774e-7,
    1.321544258792169e-6,
    1.525273382983612e-5,
    0.0001540353044173605,
    0.0013333558146416936,
    0.009618129107606888,
    0.0555041086648216,
    0.24022650695910097,
    LN_2,
];

#[inline(always)]
pub(crate) fn splat<S: Simd, T: Real>(simd: S, value: f64) -> Lanes<T, S> {
    Lanes::<T, S>::splat(simd, T::of(value))
}

/// 2^x for x below the exponent's bias. Tiny results become 0, so that products of them do not
/// become subnormal, which is slow.
#[inline(always)]
pub(crate) fn exp2<S: Simd, T: Real>(simd: S, x: Lanes<T, S>) -> Lanes<T, S> {
    exp2_each::<S, T, 1>(simd, [x])[0]
}

/// [`exp2`] of several vectors, whose steps are interleaved: one's alone would wait for each other.
#[inline(always)]
pub(crate) fn exp2_each<S: Simd, T: Real, const COUNT: usize>(
    simd: S,
    x: [Lanes<T, S>; COUNT],
) -> [Lanes<T, S>; COUNT] {
    // Adding this leaves round(x) + bias in the low bits of the sum.
    let rounder = splat::<S, T>(simd, 1.5 * (1u64 << T::MANTISSA) as f64 + T::BIAS);
    let (least, zero) =
        (splat::<S, T>(simd, if T::SINGLE { -80.0 } else { -480.0 }), splat::<S, T>(simd, 0.0));
    let mut fractions = x;
    for fraction in &mut fractions {
        *fraction -= (*fraction + rounder) - rounder;
    }
    let coefficients: &[f64] = if T::SINGLE { &EXP2_SINGLE } else { &EXP2_DOUBLE };
    let mut sums = [splat::<S, T>(simd, coefficients[0]); COUNT];
    // The compiler would unroll the long polynomial, and then undo the interleaving.
    let rest =
        if COUNT > 1 && !T::SINGLE { std::hint::black_box(&coefficients[1..]) } else { &coefficients[1..] };
    for &coefficient in rest {
        for (sum, &fraction) in sums.iter_mut().zip(&fractions) {
            *sum = sum.mul_add(fraction, splat::<S, T>(simd, coefficient));
        }
    }
    for ((sum, fraction), x) in sums.iter_mut().zip(fractions).zip(x) {
        let power = Lanes::<T, S>::from_bits((x + rounder).to_bits() << T::MANTISSA);
        *sum = x.simd_lt(least).select(zero, sum.mul_add(fraction, splat::<S, T>(simd, 1.0)) * power);
    }
    sums
}

/// log₂ x for positive x.
#[inline(always)]
pub(crate) fn log2<S: Simd, T: Real>(simd: S, x: Lanes<T, S>) -> Lanes<T, S> {
    // x = m·2^e with m in [√½, √2), and ln m = 2 artanh((m − 1)/(m + 1)).
    let one = splat::<S, T>(simd, 1.0);
    let biased =
        (x.to_bits() + (one.to_bits() - splat::<S, T>(simd, FRAC_1_SQRT_2).to_bits())) >> T::MANTISSA;
    let mantissa = Lanes::<T, S>::from_bits(x.to_bits() + one.to_bits() - (biased << T::MANTISSA));
    let unit = splat::<S, T>(simd, (1u64 << T::MANTISSA) as f64);
    let exponent = Lanes::<T, S>::from_bits(biased | unit.to_bits()) - (unit + T::of(T::BIAS));
    let ratio = (mantissa - one) / (mantissa + one);
    let (square, mut series) = (ratio * ratio, splat::<S, T>(simd, 0.0));
    for term in (0..if T::SINGLE { 5 } else { 10 }).rev() {
        series = series.mul_add(square, splat::<S, T>(simd, 2.0 * LOG2_E / f64::from(2 * term + 1)));
    }
    ratio.mul_add(series, exponent)
}
