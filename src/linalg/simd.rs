//! The two precisions, the run-time choice of instruction set, and vector primitives.

use std::sync::OnceLock;

use aligned_vec::{AVec, ConstAlign};
use fearless_simd::{Level, dispatch, prelude::*};

/// The widest vector of `T` that the instruction set `S` has.
pub(crate) type Lanes<T, S> = <T as SimdFloatElement>::Native<S>;
/// A vector that starts on a cache line.
pub(crate) type Aligned<T> = AVec<T, ConstAlign<64>>;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    /// Stored bits of the mantissa.
    const MANTISSA: u32;
    /// The bias of the exponent.
    const BIAS: f64;
    /// The largest relative error of one rounding.
    const ROUNDING: f64 = 0.5 / (1u64 << Self::MANTISSA) as f64;
    /// Whether this is `f32`.
    const SINGLE: bool = Self::MANTISSA < 52;
    /// Rounds to this precision.
    fn of(value: f64) -> Self;
    /// Widens to `f64`.
    fn wide(self) -> f64;
    /// self·factor + term, with one rounding.
    fn fused(self, factor: Self, term: Self) -> Self;
}

impl Real for f32 {
    const MANTISSA: u32 = 23;
    const BIAS: f64 = 127.0;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }
    #[inline(always)]
    fn fused(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

impl Real for f64 {
    const MANTISSA: u32 = 52;
    const BIAS: f64 = 1023.0;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
    #[inline(always)]
    fn fused(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

/// The best instruction set of this processor, or the lower one that `LEANSVM_SIMD` names.
pub(crate) fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    *LEVEL.get_or_init(|| {
        let best = Level::new();
        match std::env::var("LEANSVM_SIMD").as_deref() {
            Ok("scalar") => Level::fallback(),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Ok(name @ ("avx2" | "sse4.2" | "sse2")) => match name {
                "avx2" => best.as_avx2().map_or(best, Level::Avx2),
                "sse4.2" => best.as_sse4_2().map_or(best, Level::Sse4_2),
                _ => best.as_sse2().map_or(best, Level::Sse2),
            },
            _ => best,
        }
    })
}

/// The bytes in a vector at that level.
pub(crate) fn vector_bytes() -> usize {
    fn bytes<S: Simd>(_: S) -> usize {
        S::u8s::LEN
    }
    dispatch!(level(), simd => bytes(simd))
}

pub(crate) fn aligned<T: Real>(length: usize) -> Aligned<T> {
    let mut values = AVec::with_capacity(64, length);
    values.resize(length, T::default());
    values
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(level(), simd => dot_lanes(simd, a, b))
}

/// [`dot`] for a caller that has already chosen its instruction set.
#[inline(always)]
pub(crate) fn dot_lanes<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    debug_assert_eq!(a.len(), b.len());
    let width = S::f64s::LEN;
    let load = |values: &[f64]| S::f64s::from_slice(simd, values);
    let mut sums = [S::f64s::splat(simd, 0.0); 4];
    let (a, b) = (a.chunks_exact(4 * width), b.chunks_exact(4 * width));
    let (a_rest, b_rest) = (a.remainder().chunks_exact(width), b.remainder().chunks_exact(width));
    let last: f64 = a_rest.remainder().iter().zip(b_rest.remainder()).map(|(a, b)| a * b).sum();
    for (a, b) in a.zip(b) {
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum = load(&a[i * width..][..width]).mul_add(load(&b[i * width..][..width]), *sum);
        }
    }
    for (a, b) in a_rest.zip(b_rest) {
        sums[0] = load(a).mul_add(load(b), sums[0]);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum() + last
}

/// The dot product of slices that are whole vectors.
#[inline(always)]
pub(crate) fn padded_dot<S: Simd, T: Real>(simd: S, a: &[T], b: &[T]) -> T {
    let (lanes, mut sum) = (Lanes::<T, S>::LEN, Lanes::<T, S>::splat(simd, T::default()));
    for (a, b) in a.chunks_exact(lanes).zip(b.chunks_exact(lanes)) {
        sum = Lanes::<T, S>::from_slice(simd, a).mul_add(Lanes::<T, S>::from_slice(simd, b), sum);
    }
    sum.reduce_sum()
}

/// y += factor · x
pub(crate) fn axpy<T: Real>(y: &mut [f64], factor: f64, x: &[T]) {
    dispatch!(level(), _simd => {
        for (y, x) in y.iter_mut().zip(x) {
            *y += factor * x.wide();
        }
    });
}
