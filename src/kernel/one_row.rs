//! Kernel values and products for a single row, which would fill one lane of each vector. Here the centres fill them.
//!
//! Every sum has the terms, the order and the roundings that it has in a tile, so a row's value does
//! not depend on its batch.

use std::borrow::Cow;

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
        let row: Cow<[T]> = match rows.strip {
            1 => Cow::Borrowed(&rows.packed),
            strip => rows.packed[r..].iter().step_by(strip).copied().collect(),
        };
        for top in (0..count).step_by(BATCH) {
            let size = BATCH.min(count - top);
            let out = &mut values[..size.next_multiple_of(GROUP)];
            let groups = &centres.packed[top * depth..][..out.len() * depth];
            match &centres.nonzeros {
                Some(nonzeros) => dispatch!(level, simd => for (c, out) in out.iter_mut().enumerate() {
                    *out = sparse_dot(simd, &row, nonzeros.of_centre(top + c));
                }),
                None if layout.direct => {
                    dispatch!(level, simd => fill::<_, T, true>(simd, &row, groups, out))
                }
                None => dispatch!(level, simd => fill::<_, T, false>(simd, &row, groups, out)),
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
fn sparse_dot<S: Simd, T: Real>(_: S, row: &[T], centre: &[(u32, T)]) -> T {
    let mut sum = T::default();
    for &(j, z) in centre {
        sum = multiply_add::<S, T>(row[j as usize], z, sum);
    }
    sum
}

#[inline(always)]
fn fill<S: Simd, T: Real, const DIRECT: bool>(_: S, row: &[T], groups: &[T], out: &mut [T]) {
    let (groups, (many, rest)) =
        (groups.as_chunks::<GROUP>().0, out.as_chunks_mut::<GROUP>().0.as_chunks_mut::<CHAINS>());
    let (first, last) = groups.split_at(many.len() * CHAINS * row.len());
    for (groups, out) in first.chunks_exact(CHAINS * row.len()).zip(many) {
        *out = sums::<S, T, CHAINS, DIRECT>(row, groups);
    }
    for (group, out) in last.chunks_exact(row.len()).zip(rest) {
        [*out] = sums::<S, T, 1, DIRECT>(row, group);
    }
}

#[inline(always)]
fn sums<S: Simd, T: Real, const COUNT: usize, const DIRECT: bool>(
    row: &[T],
    groups: &[[T; GROUP]],
) -> [[T; GROUP]; COUNT] {
    let groups: [&[[T; GROUP]]; COUNT] = std::array::from_fn(|g| &groups[g * row.len()..][..row.len()]);
    let mut sums = [[T::default(); GROUP]; COUNT];
    for (j, &x) in row.iter().enumerate() {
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
    for (weights, sums) in weights.iter().zip(sums) {
        let (values, weights) = (values.chunks(CHAINS * HEIGHT), weights[top..].chunks(CHAINS * HEIGHT));
        for (values, weights) in values.zip(weights) {
            let mut partial = [T::default(); CHAINS];
            if let (Ok(values), Ok(weights)) =
                (<&[T; CHAINS * HEIGHT]>::try_from(values), <&[f64; CHAINS * HEIGHT]>::try_from(weights))
            {
                for c in 0..HEIGHT {
                    for (tile, sum) in partial.iter_mut().enumerate() {
                        *sum = multiply_add::<S, T>(
                            values[tile * HEIGHT + c],
                            T::of(weights[tile * HEIGHT + c]),
                            *sum,
                        );
                    }
                }
            } else {
                for ((values, weights), sum) in
                    values.chunks(HEIGHT).zip(weights.chunks(HEIGHT)).zip(&mut partial)
                {
                    for (&value, &weight) in values.iter().zip(weights) {
                        *sum = multiply_add::<S, T>(value, T::of(weight), *sum);
                    }
                }
            }
            sums[r] = partial.iter().fold(sums[r], |sum, partial| sum + partial.wide());
        }
    }
}
