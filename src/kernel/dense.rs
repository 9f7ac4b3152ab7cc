//! The register-tiled inner loops: dot products or squared distances between packed points, and
//! the weighted sum of a tile's rows.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::linalg::{Lanes, Real};

/// PackedRows are packed as [strip][feature][STRIP] and fill the lanes of vectors.
pub(super) const STRIP: usize = 64;
/// Centres are packed as [group][feature][GROUP] and are broadcast.
pub(super) const GROUP: usize = 6;

/// Writes `tile[c * width + t]` for every centre c of `groups` and the first `width` targets t of
/// `strips`: Σ (x − z)² if `direct`, else Σ x·z.
pub(super) fn fill<T: Real>(
    level: Level,
    direct: bool,
    depth: usize,
    (strips, groups): (&[T], &[T]),
    tile: &mut [T],
    width: usize,
) {
    match (depth, direct) {
        (0, _) => tile.fill(T::default()),
        (_, true) => {
            dispatch!(level, simd => fill_lanes::<_, T, true>(simd, depth, strips, groups, tile, width))
        }
        _ => dispatch!(level, simd => fill_lanes::<_, T, false>(simd, depth, strips, groups, tile, width)),
    }
}

#[inline(always)]
fn fill_lanes<S: Simd, T: Real, const DIRECT: bool>(
    simd: S,
    depth: usize,
    strips: &[T],
    groups: &[T],
    tile: &mut [T],
    width: usize,
) {
    let lanes = Lanes::<T, S>::LEN;
    // AVX-512 and NEON have 32 registers, which hold 6 × 4 sums. The others have 16.
    let roomy = lanes * size_of::<T>() == 64 || cfg!(target_arch = "aarch64");
    let mut first = 0;
    while first < width {
        let strip = &strips[first / STRIP * STRIP * depth..][..STRIP * depth];
        let vectors = (width - first) / lanes;
        let vectors = if roomy && vectors >= 4 { 4 } else { vectors.min(2) };
        for (group, rows) in groups.chunks_exact(GROUP * depth).zip(tile.chunks_exact_mut(GROUP * width)) {
            let (lane, out) = (first % STRIP, &mut rows[first..]);
            match vectors {
                4 if roomy => block::<S, T, 4, DIRECT>(simd, strip, lane, group, out, width),
                2 => block::<S, T, 2, DIRECT>(simd, strip, lane, group, out, width),
                _ => block::<S, T, 1, DIRECT>(simd, strip, lane, group, out, width),
            }
        }
        first += vectors * lanes;
    }
}

#[inline(always)]
fn block<S: Simd, T: Real, const VECTORS: usize, const DIRECT: bool>(
    simd: S,
    strip: &[T],
    lane: usize,
    group: &[T],
    out: &mut [T],
    width: usize,
) {
    let lanes = Lanes::<T, S>::LEN;
    let zero = Lanes::<T, S>::splat(simd, T::default());
    let mut sums = [[zero; VECTORS]; GROUP];
    assert!(lane <= STRIP - VECTORS * lanes);
    for (targets, centres) in strip.as_chunks::<STRIP>().0.iter().zip(group.as_chunks::<GROUP>().0) {
        let mut x = [zero; VECTORS];
        for (v, x) in x.iter_mut().enumerate() {
            *x = Lanes::<T, S>::from_slice(simd, &targets[lane + v * lanes..][..lanes]);
        }
        for (sums, &centre) in sums.iter_mut().zip(centres) {
            let z = Lanes::<T, S>::splat(simd, centre);
            for (sum, &x) in sums.iter_mut().zip(&x) {
                *sum = if DIRECT { (x - z).mul_add(x - z, *sum) } else { x.mul_add(z, *sum) };
            }
        }
    }
    // Written out, because a loop over the rows would move the sums from registers to the stack.
    let [a, b, c, d, e, f] = &sums;
    store::<S, T, VECTORS>(a, out);
    store::<S, T, VECTORS>(b, &mut out[width..]);
    store::<S, T, VECTORS>(c, &mut out[2 * width..]);
    store::<S, T, VECTORS>(d, &mut out[3 * width..]);
    store::<S, T, VECTORS>(e, &mut out[4 * width..]);
    store::<S, T, VECTORS>(f, &mut out[5 * width..]);
}

#[inline(always)]
fn store<S: Simd, T: Real, const VECTORS: usize>(vectors: &[Lanes<T, S>; VECTORS], out: &mut [T]) {
    let lanes = Lanes::<T, S>::LEN;
    let out = &mut out[..VECTORS * lanes];
    for (v, vector) in vectors.iter().enumerate() {
        vector.store_slice(&mut out[v * lanes..][..lanes]);
    }
}

/// out[t] += Σ weights[c] · tile[c * width + t], for each t of `out`.
pub(super) fn fold<T: Real>(level: Level, tile: &[T], width: usize, weights: &[T], out: &mut [f64]) {
    dispatch!(level, simd => fold_lanes(simd, tile, width, weights, out));
}

#[inline(always)]
fn fold_lanes<S: Simd, T: Real>(simd: S, tile: &[T], width: usize, weights: &[T], out: &mut [f64]) {
    let lanes = Lanes::<T, S>::LEN;
    let mut first = 0;
    while first < out.len() {
        let many = width - first >= 4 * lanes;
        let out = &mut out[first..];
        if many {
            fold_block::<S, T, 4>(simd, tile, first, width, weights, out);
        } else {
            fold_block::<S, T, 1>(simd, tile, first, width, weights, out);
        }
        first += if many { 4 * lanes } else { lanes };
    }
}

#[inline(always)]
fn fold_block<S: Simd, T: Real, const VECTORS: usize>(
    simd: S,
    tile: &[T],
    first: usize,
    width: usize,
    weights: &[T],
    out: &mut [f64],
) {
    let lanes = Lanes::<T, S>::LEN;
    let mut sums = [Lanes::<T, S>::splat(simd, T::default()); VECTORS];
    for (c, &weight) in weights.iter().enumerate() {
        let (row, weight) =
            (&tile[c * width + first..][..VECTORS * lanes], Lanes::<T, S>::splat(simd, weight));
        for (v, sum) in sums.iter_mut().enumerate() {
            *sum = Lanes::<T, S>::from_slice(simd, &row[v * lanes..][..lanes]).mul_add(weight, *sum);
        }
    }
    let mut stored = [T::default(); STRIP];
    store::<S, T, VECTORS>(&sums, &mut stored);
    for (out, sum) in out.iter_mut().zip(&stored[..VECTORS * lanes]) {
        *out += sum.wide();
    }
}
