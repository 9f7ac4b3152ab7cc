//! Sets of rows and of centres, in the order that the inner loops read them.

use super::dense::{GROUP, Nonzeros, STRIP};
use super::source::Origin;
use super::sparse::{Postings, SparsePart};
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
        let strip = STRIP.min(index.len().max(1).next_multiple_of(lanes));
        let mut prepared = PackedRows {
            index: index.to_vec(),
            panel: STRIP,
            strip,
            packed: aligned(0),
            postings: Vec::new(),
        };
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
/// [`GROUP`], and else strips of rows. In the expanded form a row is (x, ‖x‖², 1) and a centre
/// (−2z, 1, ‖z‖²), so that their dot product is the squared distance.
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
    // Direct differences of the untouched f64 values are exact; centring would round them.
    let centring = if layout.function.is_centred() && (T::SINGLE || !layout.direct) { 1.0 } else { 0.0 };
    let factor = if layout.is_expanded() && size == GROUP { -2.0 } else { 1.0 };
    let task = size * (TASK_VALUES / (size * depth.max(1))).max(1);
    let tasks = packed.chunks_mut(task * depth.max(1)).zip(index.chunks(task));
    runtime.each(tasks, (padded * (depth + 10)) as f64, |(packed, index)| {
        // A cache line of rows at a time, so that each line of the result is written once.
        let batch = line::<T>().min(size);
        let mut scratch = vec![Vec::new(); batch.min(index.len())];
        for (set, index) in packed.chunks_mut(size * depth).zip(index.chunks(size)) {
            for (first, index) in (0..).step_by(batch).zip(index.chunks(batch)) {
                let mut rows: [&[f64]; line::<f32>()] = Default::default();
                for ((row, scratch), &i) in rows.iter_mut().zip(&mut scratch).zip(index) {
                    *row = layout.dense_part(x, i, scratch);
                }
                let (rows, mut values) =
                    (&rows[..index.len()], set.chunks_exact_mut(size).map(|out| &mut out[first..]));
                for ((j, origin), out) in layout.origin.iter().enumerate().zip(&mut values) {
                    let origin = centring * origin;
                    out.iter_mut().zip(rows).for_each(|(out, row)| *out = T::of(factor * (row[j] - origin)));
                }
                if let (Some(a), Some(b)) = (values.next(), values.next()) {
                    let (norms, ones) = if size == GROUP { (b, a) } else { (a, b) };
                    norms.iter_mut().zip(rows).for_each(|(out, row)| *out = T::of(layout.dense_norm(row)));
                    ones[..rows.len()].fill(T::of(1.0));
                }
            }
        }
        Ok(())
    })?;
    Ok(packed)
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
