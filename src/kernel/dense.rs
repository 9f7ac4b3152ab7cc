//! The register-tiled inner loops: dot products or squared distances between packed points, and
//! the weighted sum of a tile's rows.
//!
//! A tile is `tile[c * stride + r]`, for centre c and row r. Every sum runs in the order of its
//! terms, whatever the tile's shape.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::linalg::{Lanes, Real, padded_dot};

/// Rows are packed as [strip][value][STRIP] and fill the lanes of vectors.
pub(super) const STRIP: usize = 64;
/// Centres are packed as [group][value][GROUP] and are broadcast.
pub(super) const GROUP: usize = 6;

/// Packed rows: `depth` values for each, in strips of `size` rows.
#[derive(Clone, Copy)]
pub(super) struct Strips<'a, T> {
    pub values: &'a [T],
    pub depth: usize,
    pub size: usize,
}

impl<T> Strips<'_, T> {
    /// The strip that holds a row, and the row's lane in it.
    #[inline(always)]
    fn at(&self, row: usize) -> (&[T], usize) {
        (&self.values[row / STRIP * STRIP * self.depth..][..self.size * self.depth], row % STRIP)
    }
}

/// The packed values of centres that are not 0.
pub(super) struct Nonzeros<T> {
    starts: Vec<usize>,
    entries: Vec<(u32, T)>,
}

impl<T: Real> Nonzeros<T> {
    pub(super) fn of(groups: &[T], depth: usize) -> Self {
        let (mut starts, mut entries) = (vec![0], Vec::new());
        let mut kept = vec![(0, T::default()); depth + 1];
        for (group, c) in
            groups.chunks_exact(GROUP * depth).flat_map(|group| (0..GROUP).map(move |c| (group, c)))
        {
            let mut count = 0;
            for (j, values) in group.as_chunks::<GROUP>().0.iter().enumerate() {
                kept[count] = (j as u32, values[c]);
                count += usize::from(values[c] != T::default());
            }
            entries.extend_from_slice(&kept[..count]);
            starts.push(entries.len());
        }
        Self { starts, entries }
    }

    #[inline(always)]
    fn of_centre(&self, c: usize) -> &[(u32, T)] {
        &self.entries[self.starts[c]..self.starts[c + 1]]
    }
}

/// Fills the tile for the first centres of `groups`: Σ (x − z)² if `direct`, else Σ x·z.
pub(super) fn fill<T: Real>(
    level: Level,
    direct: bool,
    strips: Strips<T>,
    groups: &[T],
    tile: &mut [T],
    stride: usize,
) {
    match (strips.depth, direct) {
        (0, _) => tile.fill(T::default()),
        (_, true) => dispatch!(level, simd => fill_lanes::<_, T, true>(simd, strips, groups, tile, stride)),
        _ => dispatch!(level, simd => fill_lanes::<_, T, false>(simd, strips, groups, tile, stride)),
    }
}

#[inline(always)]
fn fill_lanes<S: Simd, T: Real, const DIRECT: bool>(
    simd: S,
    strips: Strips<T>,
    groups: &[T],
    tile: &mut [T],
    stride: usize,
) {
    let lanes = Lanes::<T, S>::LEN;
    // AVX-512 and NEON have 32 registers, which hold 6 × 4 sums. The others have 16.
    let roomy = lanes * size_of::<T>() == 64 || cfg!(target_arch = "aarch64");
    let mut first = 0;
    while first < stride {
        let (strip, lane) = strips.at(first);
        let vectors = (stride - first) / lanes;
        let vectors = if roomy && vectors >= 4 { 4 } else { vectors.min(2) };
        for (group, rows) in
            groups.chunks_exact(GROUP * strips.depth).zip(tile.chunks_exact_mut(GROUP * stride))
        {
            let (strip, out) = (strip.chunks_exact(strips.size), &mut rows[first..]);
            match vectors {
                4 if roomy => block::<S, T, 4, DIRECT>(simd, strip, lane, group, out, stride),
                2 => block::<S, T, 2, DIRECT>(simd, strip, lane, group, out, stride),
                _ => block::<S, T, 1, DIRECT>(simd, strip, lane, group, out, stride),
            }
        }
        first += vectors * lanes;
    }
}

#[inline(always)]
fn load<S: Simd, T: Real, const VECTORS: usize>(simd: S, values: &[T]) -> [Lanes<T, S>; VECTORS] {
    let lanes = Lanes::<T, S>::LEN;
    let (values, mut vectors) =
        (&values[..VECTORS * lanes], [Lanes::<T, S>::splat(simd, T::default()); VECTORS]);
    for (v, vector) in vectors.iter_mut().enumerate() {
        *vector = Lanes::<T, S>::from_slice(simd, &values[v * lanes..][..lanes]);
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, T: Real, const VECTORS: usize>(vectors: &[Lanes<T, S>; VECTORS], out: &mut [T]) {
    let lanes = Lanes::<T, S>::LEN;
    let out = &mut out[..VECTORS * lanes];
    for (v, vector) in vectors.iter().enumerate() {
        vector.store_slice(&mut out[v * lanes..][..lanes]);
    }
}

#[inline(always)]
fn block<S: Simd, T: Real, const VECTORS: usize, const DIRECT: bool>(
    simd: S,
    mut strip: std::slice::ChunksExact<T>,
    lane: usize,
    group: &[T],
    out: &mut [T],
    stride: usize,
) {
    let mut sums = [[Lanes::<T, S>::splat(simd, T::default()); VECTORS]; GROUP];
    for centres in group.as_chunks::<GROUP>().0 {
        let Some(rows) = strip.next() else { break };
        let x = load::<S, T, VECTORS>(simd, &rows[lane..]);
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
    store::<S, T, VECTORS>(b, &mut out[stride..]);
    store::<S, T, VECTORS>(c, &mut out[2 * stride..]);
    store::<S, T, VECTORS>(d, &mut out[3 * stride..]);
    store::<S, T, VECTORS>(e, &mut out[4 * stride..]);
    store::<S, T, VECTORS>(f, &mut out[5 * stride..]);
}

/// Runs `$body` on the most vectors, up to 8, that `$left` values of a strip fill. Gives the values done.
macro_rules! widest {
    ($left:expr, $vectors:ident => $body:expr) => {{
        let lanes = Lanes::<T, S>::LEN;
        lanes
            * match $left.min(STRIP) / lanes {
                8.. => {
                    const $vectors: usize = 8;
                    $body;
                    8
                }
                4.. => {
                    const $vectors: usize = 4;
                    $body;
                    4
                }
                2.. => {
                    const $vectors: usize = 2;
                    $body;
                    2
                }
                _ => {
                    const $vectors: usize = 1;
                    $body;
                    1
                }
            }
    }};
}

/// Σ weight · values[at..] or, if `DIRECT`, Σ (values[at..] − weight)², over the `terms` (at, weight).
#[inline(always)]
fn combine<S: Simd, T: Real, const VECTORS: usize, const DIRECT: bool>(
    simd: S,
    values: &[T],
    terms: impl Iterator<Item = (usize, T)>,
    out: &mut [T],
) {
    let mut sums = [Lanes::<T, S>::splat(simd, T::default()); VECTORS];
    for (at, weight) in terms {
        let weight = Lanes::<T, S>::splat(simd, weight);
        for (sum, x) in sums.iter_mut().zip(load::<S, T, VECTORS>(simd, &values[at..])) {
            *sum = if DIRECT { (x - weight).mul_add(x - weight, *sum) } else { x.mul_add(weight, *sum) };
        }
    }
    store::<S, T, VECTORS>(&sums, out);
}

/// [`fill`] of dot products for the centres from `top`, which skips their zeros.
pub(super) fn fill_skipping<T: Real>(
    level: Level,
    strips: Strips<T>,
    (centres, top): (&Nonzeros<T>, usize),
    tile: &mut [T],
    stride: usize,
) {
    dispatch!(level, simd => skipping_lanes(simd, strips, centres, top, tile, stride));
}

#[inline(always)]
fn skipping_lanes<S: Simd, T: Real>(
    simd: S,
    strips: Strips<T>,
    centres: &Nonzeros<T>,
    top: usize,
    tile: &mut [T],
    stride: usize,
) {
    let mut first = 0;
    while first < stride {
        let (strip, lane) = strips.at(first);
        first += widest!(stride - first, VECTORS => for (c, out) in tile.chunks_exact_mut(stride).enumerate() {
            let terms = centres.of_centre(top + c).iter().map(|&(j, z)| (j as usize * strips.size, z));
            combine::<S, T, VECTORS, false>(simd, &strip[lane..], terms, &mut out[first..]);
        });
    }
}

/// [`fill`] for one centre, given as its values and their places.
pub(super) fn fill_one<T: Real>(
    level: Level,
    direct: bool,
    strips: Strips<T>,
    centre: &[(u32, T)],
    out: &mut [T],
) {
    match direct {
        true => dispatch!(level, simd => one_lanes::<_, T, true>(simd, strips, centre, out)),
        false => dispatch!(level, simd => one_lanes::<_, T, false>(simd, strips, centre, out)),
    }
}

#[inline(always)]
fn one_lanes<S: Simd, T: Real, const DIRECT: bool>(
    simd: S,
    strips: Strips<T>,
    centre: &[(u32, T)],
    out: &mut [T],
) {
    let mut first = 0;
    while first < out.len() {
        let (strip, lane) = strips.at(first);
        let terms = centre.iter().map(|&(j, z)| (j as usize * strips.size + lane, z));
        first += widest!(out.len() - first, VECTORS => combine::<S, T, VECTORS, DIRECT>(simd, strip, terms, &mut out[first..]));
    }
}

/// out[r] += Σ weights[c] · tile[c * stride + r], for each r of `out`.
pub(super) fn add_weighted<T: Real>(level: Level, tile: &[T], stride: usize, weights: &[T], out: &mut [f64]) {
    dispatch!(level, simd => weighted_lanes(simd, tile, stride, weights, out));
}

#[inline(always)]
fn weighted_lanes<S: Simd, T: Real>(simd: S, tile: &[T], stride: usize, weights: &[T], out: &mut [f64]) {
    let (mut first, mut sums) = (0, [T::default(); STRIP]);
    while first < out.len() {
        let terms = weights.iter().enumerate().map(|(c, &weight)| (c * stride, weight));
        let done = widest!(stride - first, VECTORS => combine::<S, T, VECTORS, false>(simd, &tile[first..], terms, &mut sums));
        out[first..].iter_mut().zip(&sums[..done]).for_each(|(out, sum)| *out += sum.wide());
        first += done;
    }
}

/// out[c] += Σ weights[r] · tile[c * stride + r], where the stride is the number of weights.
pub(super) fn add_dots<T: Real>(level: Level, tile: &[T], weights: &[T], out: &mut [f64]) {
    dispatch!(level, simd => match weights.len() {
        STRIP => dots_lanes(simd, tile, &weights[..STRIP], out),
        _ => dots_lanes(simd, tile, weights, out),
    });
}

#[inline(always)]
fn dots_lanes<S: Simd, T: Real>(simd: S, tile: &[T], weights: &[T], out: &mut [f64]) {
    for (out, values) in out.iter_mut().zip(tile.chunks_exact(weights.len())) {
        *out += padded_dot(simd, values, weights).wide();
    }
}
