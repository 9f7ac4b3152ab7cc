//! Columns of K over one set of rows that a solver uses again and again. They are stored where
//! reading them is quicker than computing them, and recomputed elsewhere.

use fearless_simd::dispatch;
use rustc_hash::FxHashMap;

use super::products::with_single_range;
use super::tiles::HEIGHT;
use super::{PackedRows, Source};
use crate::linalg::{Aligned, Real, aligned, axpy, level};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Reading a stored entry takes about this long: from memory, and from the cache that holds a product's
/// columns if they are no larger than `CACHED_BYTES`.
const READ_NANOSECONDS: [f64; 2] = [0.3, 0.1];
const CACHED_BYTES: usize = 8 << 20;
/// Storing one on a fresh page takes this long.
const WRITE_NANOSECONDS: f64 = 2.0;
/// Rows in a task, whose sums stay in the first-level cache.
const SPAN: usize = 1024;

pub(crate) struct Store<'s, T> {
    source: &'s Source<'s>,
    rows: PackedRows<T>,
    columns: FxHashMap<usize, Aligned<T>>,
    /// For each centre that is not stored, the time an entry that storing it would have saved.
    regrets: FxHashMap<usize, f64>,
    bytes: usize,
}

impl<'s, T: Real> Store<'s, T> {
    /// A store that keeps up to `bytes` of its own accord.
    pub(crate) fn new(
        runtime: &Runtime,
        source: &'s Source<'s>,
        rows: &[usize],
        bytes: usize,
    ) -> Result<Self> {
        let bytes = bytes.min(runtime.memory_limit());
        Ok(Self {
            source,
            rows: source.rows(runtime, rows)?,
            columns: Default::default(),
            regrets: Default::default(),
            bytes,
        })
    }

    /// The length of a stored column: the rows, and zeros up to a whole number of vectors.
    fn padded(&self) -> usize {
        self.rows.index.len().next_multiple_of(64)
    }

    fn room(&self) -> usize {
        (self.bytes / (self.padded() * size_of::<T>()).max(1)).saturating_sub(self.columns.len())
    }

    pub(crate) fn column(&self, centre: usize) -> Option<&[T]> {
        self.columns.get(&centre).map(|column| &**column)
    }

    /// Stores those of these distinct centres that are missing, whether or not there is room.
    pub(crate) fn fetch(&mut self, runtime: &Runtime, centres: &[usize]) -> Result<()> {
        let missing: Vec<usize> =
            centres.iter().copied().filter(|centre| !self.columns.contains_key(centre)).collect();
        runtime.reserve::<T>("stored columns of the kernel matrix", missing.len(), self.padded())?;
        let mut columns: Vec<Aligned<T>> = missing.iter().map(|_| aligned(0)).collect();
        // The first touch of a page is most of the cost, so the threads share that too.
        let padded = self.padded();
        runtime.each(&mut columns, (missing.len() * padded) as f64 * WRITE_NANOSECONDS, |column| {
            *column = aligned(padded);
            Ok(())
        })?;
        let out = columns.iter_mut().map(|column| &mut **column).collect();
        self.source.block(runtime, &self.rows, &self.source.centres(runtime, &missing)?, out)?;
        self.columns.extend(missing.into_iter().zip(columns));
        Ok(())
    }

    /// Once fewer than `wanted` more columns would fit, forgets the centres that fail `keep`.
    pub(crate) fn make_room(&mut self, wanted: usize, keep: impl Fn(usize) -> bool) {
        if self.room() < wanted {
            self.columns.retain(|&centre, _| keep(centre));
        }
    }

    /// Keeps only the rows at the ascending `places`, and the centres that pass `keep`.
    pub(crate) fn narrow(
        &mut self,
        runtime: &Runtime,
        places: &[usize],
        keep: impl Fn(usize) -> bool,
    ) -> Result<()> {
        self.rows = self.source.rows(runtime, &crate::linalg::gather(&self.rows.index, places))?;
        let (padded, dear) = (self.padded(), self.source.nanoseconds::<T>() > WRITE_NANOSECONDS / 2.0);
        self.columns.retain(|&centre, _| dear && keep(centre));
        let nanoseconds = (self.columns.len() * places.len()) as f64;
        runtime.each(self.columns.values_mut(), nanoseconds, |column| {
            let mut narrow = aligned(padded);
            narrow.iter_mut().zip(places).for_each(|(out, &place)| *out = column[place]);
            *column = narrow;
            Ok(())
        })
    }

    /// sums[r] += Σ K[r, c]·weights[c], over distinct centres.
    pub(crate) fn add_product(
        &mut self,
        runtime: &Runtime,
        centres: &[usize],
        weights: &[f64],
        sums: &mut [f64],
    ) -> Result<()> {
        // A column is stored once recomputing it has cost as much as storing it would.
        let cost = if self.source.collapses() { 0.0 } else { self.source.nanoseconds::<T>() };
        let cached = centres.len() * self.padded() * size_of::<T>() <= CACHED_BYTES;
        let read = READ_NANOSECONDS[usize::from(cached)];
        if cost > 1.5 * read {
            let room = self.room();
            let missing = centres.iter().copied().filter(|centre| !self.columns.contains_key(centre));
            let admit = |centre: &usize| {
                let regret = self.regrets.entry(*centre).or_default();
                *regret += cost - read;
                *regret > WRITE_NANOSECONDS
            };
            let admitted: Vec<usize> = missing.filter(admit).take(room).collect();
            self.fetch(runtime, &admitted)?;
        }
        let (mut stored, mut rest) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
        for (&centre, &weight) in centres.iter().zip(weights) {
            match self.column(centre) {
                Some(column) => stored.extend([(column, weight)]),
                None => rest.extend([(centre, weight)]),
            }
        }
        let nanoseconds = (stored.0.len() * sums.len()) as f64 * read;
        with_single_range::<T>(&stored.1, sums, |weights, sums| {
            runtime.each(sums.chunks_mut(SPAN).enumerate(), nanoseconds, |(task, sums)| {
                for (columns, weights) in stored.0.chunks(HEIGHT).zip(weights.chunks(HEIGHT)) {
                    add_columns(columns, task * SPAN, weights, sums);
                }
                Ok(())
            })
        })?;
        self.source.add_product(runtime, &self.rows, &rest.0, &rest.1, sums)
    }
}

/// sums[r] += Σ columns[c][first + r]·weights[c]. Like a tile's, the sum is taken in precision `T`.
fn add_columns<T: Real>(columns: &[&[T]], first: usize, weights: &[f64], sums: &mut [f64]) {
    let mut partial = [T::default(); SPAN];
    let partial = &mut partial[..sums.len()];
    dispatch!(level(), _simd => for (columns, weights) in columns.chunks(4).zip(weights.chunks(4)) {
        // A short last set repeats a column, at no weight.
        let column = |k: usize| &columns[k.min(columns.len() - 1)][first..][..sums.len()];
        let weight = |k: usize| T::of(weights.get(k).copied().unwrap_or(0.0));
        let ([a, b, c, d], weights) = ([column(0), column(1), column(2), column(3)], [weight(0), weight(1), weight(2), weight(3)]);
        for ((((sum, &a), &b), &c), &d) in partial.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum += (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d);
        }
    });
    axpy(sums, 1.0, partial);
}
