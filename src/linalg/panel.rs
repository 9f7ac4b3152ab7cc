//! Products of small row-major matrices that stay in cache, where a general routine would spend
//! more time packing its operands than multiplying them.

use std::ops::{Deref, DerefMut};

use fearless_simd::{dispatch, prelude::*};

use super::{Aligned, Lanes, Real, aligned, level, padded_dot};

/// Rows are padded with zeros to a multiple of this, which every vector length divides.
pub(crate) const PADDING: usize = 16;

pub(crate) fn padded(length: usize) -> usize {
    length.max(1).next_multiple_of(PADDING)
}

/// A row-major matrix whose rows are whole vectors. It dereferences to all its values.
#[derive(Clone, Debug)]
pub(crate) struct Panel<T> {
    values: Aligned<T>,
    pub stride: usize,
}

impl<T> Deref for Panel<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T> DerefMut for Panel<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<T: Real> Panel<T> {
    pub(crate) fn new(rows: usize, columns: usize) -> Self {
        Self { values: aligned(rows * padded(columns)), stride: padded(columns) }
    }

    #[inline(always)]
    pub(crate) fn row(&self, i: usize) -> &[T] {
        &self.values[i * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, i: usize) -> &mut [T] {
        &mut self.values[i * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, i: usize, j: usize, value: T) {
        self.values[i * self.stride + j] = value;
    }

    /// The first `rows` rows ← A·B, over the first `depth` columns of A and rows of B.
    pub(crate) fn set_product(&mut self, a: &Self, b: &Self, rows: usize, depth: usize) {
        dispatch!(level(), simd => product::<_, T, false>(simd, self, a, b, rows, depth));
    }

    /// The first `rows` rows += Aᵀ·B, over the first `depth` rows of A and of B.
    pub(crate) fn add_transposed_product(&mut self, a: &Self, b: &Self, rows: usize, depth: usize) {
        dispatch!(level(), simd => product::<_, T, true>(simd, self, a, b, rows, depth));
    }

    /// The first column ← A·x.
    pub(crate) fn set_first_column(&mut self, a: &Self, x: &[T], rows: usize) {
        dispatch!(level(), simd => for i in 0..rows { self.row_mut(i)[0] = padded_dot(simd, a.row(i), x) });
    }

    /// The first `rows` rows ← the transpose of the first `columns` rows of `other`.
    pub(crate) fn set_transpose(&mut self, other: &Self, rows: usize, columns: usize) {
        for j in 0..columns {
            let out = self.values.chunks_exact_mut(self.stride);
            out.zip(&other.row(j)[..rows]).for_each(|(out, value)| out[j] = *value);
        }
    }
}

/// Covers the result with tiles whose sums fill the registers.
#[inline(always)]
fn product<S: Simd, T: Real, const TRANSPOSED: bool>(
    simd: S,
    out: &mut Panel<T>,
    a: &Panel<T>,
    b: &Panel<T>,
    rows: usize,
    depth: usize,
) {
    let (lanes, mut column) = (Lanes::<T, S>::LEN, 0);
    macro_rules! strips {
        ($vectors:literal, $($height:literal),*) => {
            while column + $vectors * lanes <= b.stride {
                let mut row = 0;
                $(for _ in 0..(rows - row) / $height {
                    tile::<S, T, TRANSPOSED, $height, $vectors>(simd, out, a, b, (row, column), depth);
                    row += $height;
                })*
                debug_assert_eq!(row, rows);
                column += $vectors * lanes;
            }
        };
    }
    // Only the widest instruction set has the 32 registers that the largest tile needs.
    if S::u8s::LEN == 64 {
        strips!(4, 4, 1);
    }
    strips!(2, 4, 1);
    if Lanes::<T, S>::LEN == PADDING {
        strips!(1, 8, 4, 1);
    }
}

#[inline(always)]
fn tile<S: Simd, T: Real, const TRANSPOSED: bool, const HEIGHT: usize, const VECTORS: usize>(
    simd: S,
    out: &mut Panel<T>,
    a: &Panel<T>,
    b: &Panel<T>,
    (row, column): (usize, usize),
    depth: usize,
) {
    let lanes = Lanes::<T, S>::LEN;
    let mut sums = [[Lanes::<T, S>::splat(simd, T::default()); VECTORS]; HEIGHT];
    let left: [&[T]; HEIGHT] =
        std::array::from_fn(|i| if TRANSPOSED { &[] } else { &a.row(row + i)[..depth] });
    for k in 0..depth {
        let right = &b[k * b.stride + column..][..VECTORS * lanes];
        let across = if TRANSPOSED { &a[k * a.stride + row..][..HEIGHT] } else { &[] };
        for i in 0..HEIGHT {
            let factor = Lanes::<T, S>::splat(simd, if TRANSPOSED { across[i] } else { left[i][k] });
            for (v, sum) in sums[i].iter_mut().enumerate() {
                *sum = Lanes::<T, S>::from_slice(simd, &right[v * lanes..][..lanes]).mul_add(factor, *sum);
            }
        }
    }
    for (i, sums) in sums.into_iter().enumerate() {
        let out = &mut out.row_mut(row + i)[column..][..VECTORS * lanes];
        for (out, sum) in out.chunks_exact_mut(lanes).zip(sums) {
            if TRANSPOSED { sum + Lanes::<T, S>::from_slice(simd, out) } else { sum }.store_slice(out);
        }
    }
}

/// Each value ← 2 to its power.
pub(crate) fn raise<T: Real>(values: &mut [T]) {
    #[inline(always)]
    fn each<S: Simd, T: Real>(simd: S, values: &mut [T]) {
        for values in values.chunks_exact_mut(Lanes::<T, S>::LEN) {
            super::exp2::<S, T>(simd, Lanes::<T, S>::from_slice(simd, values)).store_slice(values);
        }
    }
    debug_assert_eq!(values.len() % PADDING, 0);
    dispatch!(level(), simd => each(simd, values));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::scramble;

    #[test]
    fn products_match_plain_sums_at_every_tile_shape() {
        let random = |rows: usize, columns: usize, seed: usize| {
            let mut panel = Panel::<f32>::new(rows, columns);
            panel.iter_mut().zip(seed..).for_each(|(value, k)| *value = scramble(k) as f32 - 0.5);
            panel
        };
        for (rows, depth, columns) in [(1, 1, 1), (13, 7, 16), (21, 40, 112)] {
            let (a, b) = (random(rows, depth, 0), random(depth, columns, 9999));
            let (mut plain, mut across) = (random(rows, columns, 5), Panel::new(rows, columns));
            let mut transposed = Panel::new(depth, rows);
            transposed.set_transpose(&a, depth, rows);
            plain.set_product(&a, &b, rows, depth);
            across.add_transposed_product(&transposed, &b, rows, depth);
            for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                let sum: f32 = (0..depth).map(|k| a.row(i)[k] * b.row(k)[j]).sum();
                assert!((plain.row(i)[j] - sum).abs() < 1e-5 && (across.row(i)[j] - sum).abs() < 1e-5);
            }
        }
    }
}
