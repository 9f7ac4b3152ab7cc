//! Columns of K over one set of rows that a solver uses again and again. They are stored where
//! reading them is quicker than computing them, and recomputed elsewhere.

use rustc_hash::FxHashMap;

use super::{PackedRows, Source};
use crate::linalg::{Aligned, Real, aligned, axpy};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Reading a stored entry takes about this long, and storing one on a fresh page this long.
const READ_NANOSECONDS: f64 = 0.3;
const WRITE_NANOSECONDS: f64 = 4.0;
/// Rows in a task, whose sums stay in the first-level cache.
const SPAN: usize = 2048;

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
        let mut columns: Vec<Aligned<T>> = missing.iter().map(|_| aligned(self.padded())).collect();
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
        let (padded, dear) = (self.padded(), self.source.nanoseconds::<T>() > WRITE_NANOSECONDS / 4.0);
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
        if cost > 1.5 * READ_NANOSECONDS {
            let room = self.room();
            let missing = centres.iter().copied().filter(|centre| !self.columns.contains_key(centre));
            let admit = |centre: &usize| {
                let regret = self.regrets.entry(*centre).or_default();
                *regret += cost - READ_NANOSECONDS;
                *regret > WRITE_NANOSECONDS
            };
            let admitted: Vec<usize> = missing.filter(admit).take(room).collect();
            self.fetch(runtime, &admitted)?;
        }
        let (mut stored, mut rest, mut rest_weights) = (Vec::new(), Vec::new(), Vec::new());
        for (&centre, &weight) in centres.iter().zip(weights) {
            match self.column(centre) {
                Some(column) => stored.push((column, weight)),
                None => {
                    rest.push(centre);
                    rest_weights.push(weight);
                }
            }
        }
        let nanoseconds = (stored.len() * sums.len()) as f64 * READ_NANOSECONDS;
        runtime.each(sums.chunks_mut(SPAN).enumerate(), nanoseconds, |(task, sums)| {
            stored.iter().for_each(|(column, weight)| axpy(sums, *weight, &column[task * SPAN..]));
            Ok(())
        })?;
        self.source.add_product(runtime, &self.rows, &rest, &rest_weights, sums)
    }
}
