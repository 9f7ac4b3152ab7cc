//! Kernel values and products for a single row, which would fill one lane of each vector. Here the centres fill them.
//!
//! Every sum has the terms, the order and the roundings that it has in a tile, so a row's value does
//! not depend on its batch.

use fearless_simd::{Level, dispatch, prelude::*};

use super::dense::GROUP;
use super::packed::line;
use super::tiles::HEIGHT;
use super::{Centres, Layout, PackedRows, Source};
use crate::linalg::{Real, aligned};

/// So few rows are quicker one at a time.
const FEW_ROWS: usize = 3;
/// Independent sums in flight, which hide the latency of each addition.
const CHAINS: usize = 4;
/// Centres whose values are computed together.
const BATCH: usize = 2 * CHAINS * HEIGHT;

/// a·b + c, fused exactly where the vectors of `S` fuse it.
#[inline(always)]
fn multiply_add<S: Simd, T: Real>(a: T, b: T, c: T) -> T {
    let fused = S::u8s::LEN >= 32 || cfg!(target_arch = "aarch64");
    if fused { a.fused(b, c) } else { a * b + c }
}

impl Source<'_> {
    /// The layout, if so many rows are quicker one at a time.
    pub(super) fn goes_row_by_row(&self, rows: usize) -> Option<&Layout> {
        self.layout().filter(|layout| rows <= FEW_ROWS && !layout.has_sparse_part())
    }
}

/// Calls `visit(r, top, values)` with row r's kernel values for the centres from `top`, until it has had all.
pub(super) fn walk<T: Real>(
    level: Level,
    layout: &Layout,
    rows: &PackedRows<T>,
    centres: &Centres<T>,
    mut visit: impl FnMut(usize, usize, &[T]),
) {
    let (count, depth) = (centres.index.len(), layout.depth());
    let mut values = aligned::<T>(BATCH.min(count.next_multiple_of(GROUP).next_multiple_of(line::<T>())));
    for r in 0..rows.index.len() {
        // A product with 0 changes no sum.
        let row = rows.packed[r..].iter().step_by(rows.strip).copied().enumerate();
        let row: Vec<(usize, T)> = row.filter(|(_, value)| layout.direct || *value != T::default()).collect();
        for top in (0..count).step_by(BATCH) {
            let size = BATCH.min(count - top);
            let out = &mut values[..size.next_multiple_of(GROUP)];
            let groups = &centres.packed[top * depth..][..out.len() * depth];
            match layout.direct {
                true => dispatch!(level, simd => fill::<_, T, true>(simd, &row, depth, groups, out)),
                false => dispatch!(level, simd => fill::<_, T, false>(simd, &row, depth, groups, out)),
            }
            layout.function.apply(level, &mut values[..size.next_multiple_of(line::<T>())]);
            visit(r, top, &values[..size]);
        }
    }
}

/// sums[q][r] += Σ K[r, c]·weights[q][c]
pub(super) fn products<T: Real>(
    level: Level,
    layout: &Layout,
    (rows, centres): (&PackedRows<T>, &Centres<T>),
    weights: &[&[f64]],
    mut sums: Vec<&mut [f64]>,
) {
    walk(level, layout, rows, centres, |r, top, values| {
        dispatch!(level, simd => add_weighted(simd, values, (weights, top), &mut sums, r));
    });
}

#[inline(always)]
fn fill<S: Simd, T: Real, const DIRECT: bool>(
    _: S,
    row: &[(usize, T)],
    depth: usize,
    groups: &[T],
    out: &mut [T],
) {
    let (groups, (many, rest)) =
        (groups.as_chunks::<GROUP>().0, out.as_chunks_mut::<GROUP>().0.as_chunks_mut::<CHAINS>());
    let (first, last) = groups.split_at(many.len() * CHAINS * depth);
    for (groups, out) in first.chunks_exact(CHAINS * depth).zip(many) {
        *out = sums::<S, T, CHAINS, DIRECT>(row, depth, groups);
    }
    for (group, out) in last.chunks_exact(depth).zip(rest) {
        [*out] = sums::<S, T, 1, DIRECT>(row, depth, group);
    }
}

#[inline(always)]
fn sums<S: Simd, T: Real, const COUNT: usize, const DIRECT: bool>(
    row: &[(usize, T)],
    depth: usize,
    groups: &[[T; GROUP]],
) -> [[T; GROUP]; COUNT] {
    let groups: [&[[T; GROUP]]; COUNT] = std::array::from_fn(|g| &groups[g * depth..][..depth]);
    let mut sums = [[T::default(); GROUP]; COUNT];
    for &(j, x) in row {
        for (sums, group) in sums.iter_mut().zip(groups) {
            for (sum, &z) in sums.iter_mut().zip(&group[j]) {
                *sum = if DIRECT {
                    multiply_add::<S, T>(x - z, x - z, *sum)
                } else {
                    multiply_add::<S, T>(x, z, *sum)
                };
            }
        }
    }
    sums
}

/// Adds the centres from `top` to each set's sum for row r, a tile's height at a time.
#[inline(always)]
fn add_weighted<S: Simd, T: Real>(
    _: S,
    values: &[T],
    (weights, top): (&[&[f64]], usize),
    sums: &mut [&mut [f64]],
    r: usize,
) {
    // The chains are several sets on one tile or, for the sets that are left, one set on several tiles.
    let (together, alone) = weights.as_chunks::<CHAINS>();
    let (together_sums, alone_sums) = sums.as_chunks_mut::<CHAINS>();
    for (sets, sums) in together.iter().zip(together_sums) {
        for (first, tile) in (top..).step_by(HEIGHT).zip(values.chunks(HEIGHT)) {
            let weights = [&sets[0][first..], &sets[1][first..], &sets[2][first..], &sets[3][first..]];
            for (sums, dot) in sums.iter_mut().zip(dots::<S, T, CHAINS>([tile; CHAINS], weights, tile.len()))
            {
                sums[r] += dot.wide();
            }
        }
    }
    for (weights, sums) in alone.iter().zip(alone_sums) {
        let (tiles, rest) = values.as_chunks::<{ CHAINS * HEIGHT }>();
        for (values, weights) in tiles.iter().zip(weights[top..].chunks(CHAINS * HEIGHT)) {
            for dot in dots::<S, T, CHAINS>(by_tile(values), by_tile(weights), HEIGHT) {
                sums[r] += dot.wide();
            }
        }
        for (tile, weights) in
            rest.chunks(HEIGHT).zip(weights[top + values.len() - rest.len()..].chunks(HEIGHT))
        {
            sums[r] += dots::<S, T, 1>([tile], [weights], tile.len())[0].wide();
        }
    }
}

#[inline(always)]
fn by_tile<T>(values: &[T]) -> [&[T]; CHAINS] {
    [values, &values[HEIGHT..], &values[2 * HEIGHT..], &values[3 * HEIGHT..]]
}

/// Several dot products of this length, each summed in order.
#[inline(always)]
fn dots<S: Simd, T: Real, const COUNT: usize>(
    mut values: [&[T]; COUNT],
    mut weights: [&[f64]; COUNT],
    length: usize,
) -> [T; COUNT] {
    for k in 0..COUNT {
        (values[k], weights[k]) = (&values[k][..length], &weights[k][..length]);
    }
    let mut sums = [T::default(); COUNT];
    for c in 0..length {
        for k in 0..COUNT {
            sums[k] = multiply_add::<S, T>(values[k][c], T::of(weights[k][c]), sums[k]);
        }
    }
    sums
}
