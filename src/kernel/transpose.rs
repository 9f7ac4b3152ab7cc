//! The inner loop of packing: a few points' features, turned so that each feature's values lie together.
//!
//! In the expanded form a row is (x, ‖x‖², 1) and a centre (−2z, 1, ‖z‖²), so that their dot product is
//! the squared distance.

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::Layout;
use super::dense::GROUP;
use crate::linalg::{Real, level};

/// Points that are packed together, and features that are turned together.
pub(super) const SIDE: usize = 8;

/// out[j * size + r] ← packed value j of the point `rows[r]`, for r below `count`. The points are centres
/// if `size` is [`GROUP`].
pub(super) fn rows<T: Real>(layout: &Layout, rows: [&[f64]; SIDE], count: usize, out: &mut [T], size: usize) {
    match count {
        SIDE => dispatch!(level(), simd => rows_lanes(simd, layout, rows, SIDE, out, size)),
        GROUP => dispatch!(level(), simd => rows_lanes(simd, layout, rows, GROUP, out, size)),
        _ => dispatch!(level(), simd => rows_lanes(simd, layout, rows, count, out, size)),
    }
}

#[inline(always)]
fn rows_lanes<S: Simd, T: Real>(
    simd: S,
    layout: &Layout,
    rows: [&[f64]; SIDE],
    count: usize,
    out: &mut [T],
    size: usize,
) {
    // Direct differences of the untouched f64 values are exact; centring would round them.
    let centring = if layout.function.is_centred() && (T::SINGLE || !layout.direct) { 1.0 } else { 0.0 };
    let factor = if layout.is_expanded() && size == GROUP { -2.0 } else { 1.0 };
    let (features, mut norms) = (layout.origin.len(), f64x8::splat(simd, 0.0));
    macro_rules! put {
        ($j:expr, $values:expr) => {{
            let values = $values - centring * layout.origin[$j];
            norms = values.mul_add(values, norms);
            store(values * factor, &mut out[$j * size..], count);
        }};
    }
    let whole = features / SIDE * SIDE;
    for first in (0..whole).step_by(SIDE) {
        for (j, values) in turned(simd, rows, first).into_iter().enumerate() {
            put!(first + j, values);
        }
    }
    for j in whole..features {
        let [a, b, c, d, e, f, g, h] = rows;
        put!(j, f64x8::from_slice(simd, &[a[j], b[j], c[j], d[j], e[j], f[j], g[j], h[j]]));
    }
    if layout.is_expanded() {
        let place = usize::from(size == GROUP);
        store(norms, &mut out[(features + place) * size..], count);
        store(f64x8::splat(simd, 1.0), &mut out[(features + 1 - place) * size..], count);
    }
}

/// The transpose of the rows' features from `first`, by three perfect shuffles.
#[inline(always)]
fn turned<S: Simd>(simd: S, rows: [&[f64]; SIDE], first: usize) -> [f64x8<S>; SIDE] {
    let mut vectors = [f64x8::splat(simd, 0.0); SIDE];
    for (vector, row) in vectors.iter_mut().zip(rows) {
        *vector = f64x8::from_slice(simd, &row[first..][..SIDE]);
    }
    for _ in 0..SIDE.ilog2() {
        let before = vectors;
        for k in 0..SIDE / 2 {
            (vectors[2 * k], vectors[2 * k + 1]) = before[k].interleave(before[k + SIDE / 2]);
        }
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, T: Real>(values: f64x8<S>, out: &mut [T], count: usize) {
    out[..count].iter_mut().zip(values.as_slice()).for_each(|(out, &value)| *out = T::of(value));
}
