//! Sets of rows and of centres, in the order that the inner loops read them.

use super::dense::{GROUP, Nonzeros, STRIP};
use super::source::Origin;
use super::sparse::{Postings, SparsePart};
use super::transpose::{self, SIDE};
use super::{Layout, Source};
use crate::data::Input;
use crate::linalg::{Aligned, Real, aligned};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Sparse rows are indexed in panels of at least this many, and in at most `MOST_PANELS`.
const LEAST_PANEL: usize = 1024;
const MOST_PANELS: usize = 16;
/// Rows in a tile of a stored matrix, and of a callable, which has a cost for each call.
const STORED_PANEL: usize = 1024;
const CALLABLE_PANEL: usize = 2048;
/// Values that a task packs.
const TASK_VALUES: usize = 32_768;

/// Rows of K, prepared to fill the lanes of vectors.
pub(crate) struct PackedRows<T> {
    pub(crate) index: Vec<usize>,
    /// Rows in a tile.
    pub(super) panel: usize,
    /// Rows in a strip: fewer than [`STRIP`] if they are all.
    pub(super) strip: usize,
    pub(super) packed: Aligned<T>,
    pub(super) postings: Vec<Postings<T>>,
}

/// Columns of K, prepared to be broadcast.
pub(crate) struct Centres<T> {
    pub(super) index: Vec<usize>,
    pub(super) packed: Aligned<T>,
    /// The same values again, if most are 0.
    pub(super) nonzeros: Option<Nonzeros<T>>,
    pub(super) sparse_part: Option<SparsePart>,
}

/// The values of `T` in a cache line, which is a whole number of vectors.
pub(super) const fn line<T>() -> usize {
    64 / size_of::<T>()
}

impl Source<'_> {
    /// Prepares the rows `index`.
    pub(crate) fn rows<T: Real>(&self, runtime: &Runtime, index: &[usize]) -> Result<PackedRows<T>> {
        let lanes = if self.goes_row_by_row(index.len()).is_some() { 1 } else { line::<T>() };
        self.rows_in_lanes(runtime, index, lanes)
    }

    /// [`Self::rows`], padded to a multiple of `lanes`.
    pub(super) fn rows_in_lanes<T: Real>(
        &self,
        runtime: &Runtime,
        index: &[usize],
        lanes: usize,
    ) -> Result<PackedRows<T>> {
        let strip = STRIP.min(index.len().max(1).next_multiple_of(lanes));
        let mut prepared = PackedRows { index: index.to_vec(), strip, ..PackedRows::none() };
        let Origin::Features { layout, rows, .. } = &self.origin else {
            prepared.panel = if self.is_callable() { CALLABLE_PANEL } else { STORED_PANEL };
            return Ok(prepared);
        };
        prepared.packed = pack(runtime, layout, *rows, index, strip)?;
        if layout.has_sparse_part() {
            let panels = (index.len() / LEAST_PANEL).clamp(1, MOST_PANELS);
            let panels = if panels > 1 { panels.next_multiple_of(2) } else { 1 };
            runtime.reserve::<u32>("the index of sparse features", panels, layout.sparse_features)?;
            prepared.panel = index.len().max(1).div_ceil(panels).next_multiple_of(STRIP);
            let mut postings: Vec<_> = index.chunks(prepared.panel).map(|_| None).collect();
            let tasks = postings.iter_mut().zip(index.chunks(prepared.panel));
            runtime.each(tasks, index.len() as f64 * 500.0, |(postings, index)| {
                *postings = layout.sparse_part(*rows, index).map(Postings::new);
                Ok(())
            })?;
            prepared.postings = postings.into_iter().flatten().collect();
        }
        Ok(prepared)
    }

    /// Prepares the centres `index`.
    pub(crate) fn centres<T: Real>(&self, runtime: &Runtime, index: &[usize]) -> Result<Centres<T>> {
        let mut prepared =
            Centres { index: index.to_vec(), packed: aligned(0), nonzeros: None, sparse_part: None };
        if let Origin::Features { layout, centres, .. } = &self.origin {
            prepared.packed = pack(runtime, layout, *centres, index, GROUP)?;
            prepared.nonzeros = layout.skips_zeros.then(|| Nonzeros::of(&prepared.packed, layout.depth()));
            prepared.sparse_part = layout.sparse_part(*centres, index);
        }
        Ok(prepared)
    }
}

/// The dense parts of the rows `index` as [set][value][size]: groups of centres if `size` is
/// [`GROUP`], and else strips of rows.
fn pack<T: Real>(
    runtime: &Runtime,
    layout: &Layout,
    x: Input,
    index: &[usize],
    size: usize,
) -> Result<Aligned<T>> {
    let (depth, padded) = (layout.depth(), index.len().next_multiple_of(size));
    runtime.reserve::<T>("a packed copy of X", padded, depth)?;
    let mut packed = aligned::<T>(padded * depth);
    let task = size * (TASK_VALUES / (size * depth.max(1))).max(1);
    let tasks = packed.chunks_mut(task * depth.max(1)).zip(index.chunks(task));
    runtime.each(tasks, (padded * (depth + 10)) as f64 / 2.0, |(packed, index)| {
        let mut scratch: [Vec<f64>; SIDE] = Default::default();
        for (set, index) in packed.chunks_mut(size * depth).zip(index.chunks(size)) {
            for (first, index) in (0..).step_by(SIDE).zip(index.chunks(SIDE)) {
                let mut rows = [&layout.origin[..]; SIDE];
                for ((row, scratch), &i) in rows.iter_mut().zip(&mut scratch).zip(index) {
                    *row = layout.dense_part(x, i, scratch);
                }
                transpose::rows(layout, rows, index.len(), &mut set[first..], size);
            }
        }
        Ok(())
    })?;
    Ok(packed)
}

impl<T: Real> PackedRows<T> {
    pub(super) fn none() -> Self {
        Self { index: Vec::new(), panel: STRIP, strip: STRIP, packed: aligned(0), postings: Vec::new() }
    }

    /// The values that row r has as a centre, with their places. Those that add nothing are left out.
    pub(super) fn as_centre(&self, layout: &Layout, r: usize, centre: &mut Vec<(u32, T)>) {
        let (depth, features) = (layout.depth(), layout.origin.len());
        let value = |j: usize| self.packed[r / STRIP * STRIP * depth + j * self.strip + r % STRIP];
        let (factor, mut count) = (if layout.is_expanded() { -2.0 } else { 1.0 }, 0);
        centre.resize(depth, (0, T::default()));
        for j in 0..features {
            centre[count] = (j as u32, T::of(factor * value(j).wide()));
            count += usize::from(layout.direct || value(j) != T::default());
        }
        centre.truncate(count);
        if layout.is_expanded() {
            centre.extend([(features as u32, T::of(1.0)), (features as u32 + 1, value(features))]);
        }
    }
}

impl<T: Real> Centres<T> {
    /// For each set of weights, the one centre Σ weights[c]·z[c], which stands for them all under the
    /// linear kernel.
    pub(crate) fn weighted_sums(&self, sets: impl ExactSizeIterator<Item = impl AsRef<[f64]>>) -> Self {
        let (group, count) = (self.packed.len() / self.index.len().div_ceil(GROUP), sets.len());
        let mut packed = aligned(group * count.div_ceil(GROUP));
        for (set, weights) in sets.enumerate() {
            let mut sums = vec![0.0; group / GROUP];
            let groups = self.packed.chunks_exact(group).zip(weights.as_ref().chunks(GROUP));
            for (values, weights) in groups.filter(|(_, weights)| weights.iter().any(|weight| *weight != 0.0))
            {
                for (sum, values) in sums.iter_mut().zip(values.as_chunks::<GROUP>().0) {
                    *sum +=
                        values.iter().zip(weights).map(|(value, weight)| value.wide() * weight).sum::<f64>();
                }
            }
            let out = packed[set / GROUP * group + set % GROUP..].iter_mut().step_by(GROUP);
            out.zip(sums).for_each(|(out, sum)| *out = T::of(sum));
        }
        Self { index: (0..count).collect(), packed, nonzeros: None, sparse_part: None }
    }
}
