//! The kernel matrix among a few thousand points at most, whose columns are computed as they are needed.
//!
//! The columns share one buffer, which serves one set of points after another: fresh pages cost several
//! times as much as the entries on them.

use super::dense::{self, Strips};
use super::packed::line;
use super::source::Origin;
use super::{Layout, PackedRows, Source};
use crate::linalg::{Aligned, Real, aligned, axpy, gather};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

const MISSING: usize = usize::MAX;
/// Columns that are computed together, from features and from a callable.
const BATCH: usize = 12;
const CALLABLE_BATCH: usize = 192;
/// A column that takes less than this is computed alone.
const SINGLE_NANOSECONDS: f64 = 2500.0;
/// So few entries of a stored matrix are copied without sharing out the work.
const FEW_ENTRIES: usize = 1 << 14;
/// An entry that takes longer than this is worth keeping for a second use.
const DEAR_NANOSECONDS: f64 = 1.0;

/// Points and columns are numbered by their place in the set.
pub(crate) struct Square<'s, T> {
    source: &'s Source<'s>,
    rows: PackedRows<T>,
    /// Where each column starts in `values`, of which `used` are taken.
    starts: Vec<usize>,
    values: Aligned<T>,
    used: usize,
    /// Room for a centre's packed values.
    centre: Vec<(u32, T)>,
}

impl<'s, T: Real> Square<'s, T> {
    /// A square of no points.
    pub(crate) fn new(source: &'s Source<'s>) -> Self {
        let (starts, centre) = Default::default();
        Self { source, rows: PackedRows::none(), starts, values: aligned(0), used: 0, centre }
    }

    /// The most points that the memory limit allows.
    pub(crate) fn most_points(runtime: &Runtime) -> usize {
        ((runtime.memory_limit() / size_of::<T>()).isqrt() / line::<T>()).max(1) * line::<T>()
    }

    /// Moves to the points `index` of the source.
    pub(crate) fn reset(&mut self, runtime: &Runtime, index: &[usize]) -> Result<()> {
        (self.rows, self.used) = (self.source.rows_in_lanes(runtime, index, line::<T>())?, 0);
        self.starts.clear();
        self.starts.resize(index.len(), MISSING);
        if self.values.capacity() < index.len() * self.padded() {
            runtime.reserve::<T>("stored columns of the kernel matrix", index.len(), self.padded())?;
            self.values = Aligned::with_capacity(64, index.len() * self.padded());
        }
        Ok(())
    }

    /// Keeps only the points at the ascending `places`.
    pub(crate) fn narrow(&mut self, runtime: &Runtime, places: &[usize]) -> Result<()> {
        let (starts, index) = (gather(&self.starts, places), gather(&self.rows.index, places));
        self.reset(runtime, &index)?;
        let mut kept: Vec<usize> =
            (0..places.len()).filter(|&k| self.is_dear() && starts[k] != MISSING).collect();
        // In this order no entry is overwritten before it has moved.
        kept.sort_unstable_by_key(|&k| starts[k]);
        for k in kept {
            let start = self.take(k);
            places
                .iter()
                .zip(start..)
                .for_each(|(place, to)| self.values[to] = self.values[starts[k] + place]);
        }
        Ok(())
    }

    /// The length of a column: the points, and finite values up to a whole number of vectors.
    pub(crate) fn padded(&self) -> usize {
        self.starts.len().next_multiple_of(line::<T>())
    }

    #[inline(always)]
    pub(crate) fn has(&self, place: usize) -> bool {
        self.starts[place] != MISSING
    }

    /// A column that has been fetched.
    #[inline(always)]
    pub(crate) fn column(&self, place: usize) -> &[T] {
        &self.values[self.starts[place]..][..self.padded()]
    }

    fn is_dear(&self) -> bool {
        self.source.nanoseconds::<T>() > DEAR_NANOSECONDS
    }

    fn dense_layout(&self) -> Option<&'s Layout> {
        self.source.layout().filter(|layout| !layout.has_sparse_part())
    }

    /// How many columns are best fetched together. That decides which are stored, and so the order of
    /// some sums: it must not depend on the threads.
    pub(crate) fn batch(&self) -> usize {
        let nanoseconds = self.starts.len() as f64 * self.source.nanoseconds::<T>();
        match self.dense_layout() {
            Some(_) if nanoseconds < SINGLE_NANOSECONDS => 1,
            _ if self.source.is_callable() => CALLABLE_BATCH,
            _ => BATCH,
        }
    }

    /// Gives a column the next room in the buffer, and returns its start.
    fn take(&mut self, place: usize) -> usize {
        (self.starts[place], self.used) = (self.used, self.used + self.padded());
        if self.values.len() < self.used {
            self.values.resize(self.used, T::default());
        }
        self.starts[place]
    }

    /// Computes these distinct columns, which are missing.
    pub(crate) fn fetch(&mut self, runtime: &Runtime, places: &[usize]) -> Result<()> {
        let (source, first, padded) = (self.source, self.used, self.padded());
        places.iter().for_each(|&place| _ = self.take(place));
        let dense = self.dense_layout();
        let out = &mut self.values[first..self.used];
        if let (&[place], Some(layout)) = (places, dense) {
            let strips = Strips { values: &self.rows.packed, depth: layout.depth(), size: self.rows.strip };
            self.rows.as_centre(layout, place, &mut self.centre);
            dense::fill_one(source.level, layout.direct, strips, &self.centre, out);
            layout.function.apply(source.level, out);
            return Ok(());
        }
        if let Origin::Matrix { entries, transposed, .. } = &source.origin
            && !source.is_callable()
            && out.len() <= FEW_ENTRIES
        {
            return entries.fill(
                *transposed,
                &self.rows.index,
                &gather(&self.rows.index, places),
                out,
                padded,
            );
        }
        let filled = source.centres(runtime, &gather(&self.rows.index, places)).and_then(|centres| {
            source.block(runtime, &self.rows, &centres, out.chunks_exact_mut(padded).collect())
        });
        filled.inspect_err(|_| {
            places.iter().for_each(|&place| self.starts[place] = MISSING);
            self.used = first;
        })
    }

    /// sums[r] += Σ K[r, c]·weights[c], over distinct columns.
    pub(crate) fn add_product(
        &mut self,
        runtime: &Runtime,
        places: &[usize],
        weights: &[f64],
        sums: &mut [f64],
    ) -> Result<()> {
        let mut rest: Vec<usize> = (0..places.len()).filter(|&k| !self.has(places[k])).collect();
        if !rest.is_empty() && self.is_dear() && !self.source.collapses() {
            self.fetch(runtime, &gather(places, &std::mem::take(&mut rest)))?;
        }
        for (&place, &weight) in places.iter().zip(weights).filter(|(place, _)| self.has(**place)) {
            axpy(sums, weight, self.column(place));
        }
        let centres = gather(&self.rows.index, &gather(places, &rest));
        self.source.add_product(runtime, &self.rows, &centres, &gather(weights, &rest), sums)
    }
}
