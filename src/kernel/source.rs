//! A kernel matrix K[row, centre] that is never stored, and the prepared sets of rows and
//! centres that its operations take. The operations are in `tiles`.

use std::sync::Arc;

use fearless_simd::Level;
use ndarray::ArrayView2;

use super::dense::{self, GROUP, STRIP};
use super::tail::{Postings, Tail};
use super::{Function, Layout};
use crate::data::Input;
use crate::linalg::{Aligned, Real, aligned, level};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// Sparse targets are indexed in panels of at least this many, and in at most `MOST_PANELS`.
const LEAST_PANEL: usize = 1024;
const MOST_PANELS: usize = 16;

#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub(super) origin: Origin<'a>,
    pub(super) level: Level,
}

#[derive(Clone)]
pub(super) enum Origin<'a> {
    Features { layout: Arc<Layout>, targets: Input<'a>, centres: Input<'a>, laid_out: LaidOut },
    Matrix { entries: Input<'a>, transposed: bool, magnitude: f64 },
}

/// The side of K whose points the layout was made from, and whose norms it holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LaidOut {
    Centres,
    Rows,
    Both,
}

/// Rows of K, prepared to fill the lanes of vectors.
pub(crate) struct PackedRows<T> {
    pub(crate) index: Vec<usize>,
    /// Rows in a tile.
    pub(super) panel: usize,
    packed: Aligned<T>,
    postings: Vec<Postings<T>>,
}

/// Columns of K, prepared to be broadcast.
pub(crate) struct Centres<T> {
    pub(super) index: Vec<usize>,
    pub(super) packed: Aligned<T>,
    pub(super) tail: Option<Tail>,
}

impl<'a> Source<'a> {
    /// The square matrix of a training set whose largest row norm is `norm`.
    pub(crate) fn square(runtime: &Runtime, function: Function, x: Input<'a>, norm: f64) -> Result<Self> {
        if function != Function::Given {
            runtime.check()?;
            return Self::features(Arc::new(Layout::new(function, x)?), x, x, LaidOut::Both);
        }
        if x.rows() != x.columns() {
            let shape = format!(
                "must be a square matrix for a precomputed kernel, got {} x {}",
                x.rows(),
                x.columns()
            );
            return Err(invalid("X", shape));
        }
        Self::given(x, norm)
    }

    /// The matrix between any rows and any centres.
    pub(crate) fn between(
        runtime: &Runtime,
        function: Function,
        targets: Input<'a>,
        centres: Input<'a>,
    ) -> Result<Self> {
        runtime.check()?;
        Self::in_layout(Arc::new(Layout::new(function, centres)?), targets, centres)
    }

    /// As [`Self::between`], with the layout that was made for `centres`.
    pub(crate) fn in_layout(layout: Arc<Layout>, targets: Input<'a>, centres: Input<'a>) -> Result<Self> {
        Self::features(layout, targets, centres, LaidOut::Centres)
    }

    fn features(
        layout: Arc<Layout>,
        targets: Input<'a>,
        centres: Input<'a>,
        laid_out: LaidOut,
    ) -> Result<Self> {
        if matches!(targets, Input::Callable(_)) || matches!(centres, Input::Callable(_)) {
            return Err(invalid("kernel", "must be precomputed when X is a callable"));
        }
        Ok(Self { origin: Origin::Features { layout, targets, centres, laid_out }, level: level() })
    }

    /// A stored or callable matrix. No entry is larger than `magnitude`, if that is known.
    pub(crate) fn given(entries: Input<'a>, magnitude: f64) -> Result<Self> {
        if matches!(entries, Input::Sparse(_)) {
            return Err(invalid("X", "must be dense: sparse precomputed kernels are not supported"));
        }
        Ok(Self { origin: Origin::Matrix { entries, transposed: false, magnitude }, level: level() })
    }

    /// Kᵀ: the centres become the rows, and the rows the centres.
    pub(crate) fn transposed(&self) -> Self {
        let mut source = self.clone();
        match &mut source.origin {
            Origin::Matrix { transposed, .. } => *transposed = !*transposed,
            Origin::Features { targets, centres, laid_out, .. } => {
                std::mem::swap(targets, centres);
                *laid_out = match *laid_out {
                    LaidOut::Centres => LaidOut::Rows,
                    LaidOut::Rows => LaidOut::Centres,
                    LaidOut::Both => LaidOut::Both,
                };
            }
        }
        source
    }

    /// The same centres against other rows of features.
    pub(crate) fn with_targets(&self, rows: Input<'a>) -> Self {
        let mut source = self.clone();
        if let Origin::Features { targets, laid_out, .. } = &mut source.origin {
            debug_assert!(*laid_out != LaidOut::Rows);
            (*targets, *laid_out) = (rows, LaidOut::Centres);
        }
        source
    }

    pub(super) fn layout(&self) -> Option<&Layout> {
        match &self.origin {
            Origin::Features { layout, .. } => Some(layout),
            Origin::Matrix { .. } => None,
        }
    }

    pub(crate) fn is_callable(&self) -> bool {
        matches!(self.origin, Origin::Matrix { entries: Input::Callable(_), .. })
    }

    /// Whether a product costs much less than its entries would.
    pub(super) fn collapses(&self) -> bool {
        let linear = |layout: &Layout| layout.function.balanced() == Function::CentredLinear;
        self.layout().is_some_and(|layout| linear(layout) && !layout.has_tail())
    }

    /// A bound on the entries, or 0 if none is known.
    pub(crate) fn magnitude(&self) -> f64 {
        match &self.origin {
            Origin::Features { layout, .. } if layout.function.is_bounded() => 1.0,
            Origin::Features { layout, .. } => layout.function.magnitude(self.largest_norm()),
            Origin::Matrix { magnitude, .. } => *magnitude,
        }
    }

    /// One core's rough time for an entry.
    pub(crate) fn nanoseconds<T: Real>(&self) -> f64 {
        self.layout().map_or(if self.is_callable() { 20.0 } else { 1.0 }, Layout::nanoseconds::<T>)
    }

    /// For each of the centres `index`, a bound on the rounding errors of its entries.
    pub(crate) fn noise<T: Real>(&self, index: &[usize]) -> Vec<f64> {
        let Origin::Features { layout, centres, laid_out, .. } = &self.origin else {
            return vec![if T::SINGLE { f64::INFINITY } else { 0.0 }; index.len()];
        };
        let measured = (*laid_out == LaidOut::Rows).then(|| layout.norms_of(*centres));
        let (norms, largest) = (measured.as_ref().unwrap_or(&layout.norms), self.largest_norm());
        index.iter().map(|&i| layout.noise::<T>(norms[i], largest)).collect()
    }

    /// The largest squared norm of any row or centre. Unless K is square, that takes a pass.
    fn largest_norm(&self) -> f64 {
        let Origin::Features { layout, targets, centres, laid_out } = &self.origin else { return 0.0 };
        let others = match laid_out {
            LaidOut::Centres => layout.norms_of(*targets),
            LaidOut::Rows => layout.norms_of(*centres),
            LaidOut::Both => Vec::new(),
        };
        others.into_iter().fold(layout.largest_norm, f64::max)
    }

    pub(crate) fn targets<T: Real>(&self, runtime: &Runtime, index: &[usize]) -> Result<PackedRows<T>> {
        self.rows(runtime, index)
    }

    /// Prepares the rows `index`.
    pub(crate) fn rows<T: Real>(&self, runtime: &Runtime, index: &[usize]) -> Result<PackedRows<T>> {
        let mut prepared =
            PackedRows { index: index.to_vec(), panel: STRIP, packed: aligned(0), postings: Vec::new() };
        match &self.origin {
            Origin::Features { layout, targets, .. } => {
                prepared.packed = layout.pack::<T, STRIP>(runtime, *targets, index)?;
                if layout.has_tail() {
                    let panels = (index.len() / LEAST_PANEL).clamp(1, MOST_PANELS);
                    let panels = if panels > 1 { panels.next_multiple_of(2) } else { 1 };
                    runtime.reserve::<u32>("the index of sparse features", panels, layout.tail_features)?;
                    prepared.panel = index.len().max(1).div_ceil(panels).next_multiple_of(STRIP);
                    let mut postings: Vec<_> = index.chunks(prepared.panel).map(|_| None).collect();
                    let tasks = postings.iter_mut().zip(index.chunks(prepared.panel));
                    runtime.each(tasks, index.len() as f64 * 500.0, |(postings, index)| {
                        *postings = layout.tail(*targets, index).map(Postings::new);
                        Ok(())
                    })?;
                    prepared.postings = postings.into_iter().flatten().collect();
                }
            }
            Origin::Matrix { .. } => prepared.panel = if self.is_callable() { 2048 } else { 256 },
        }
        Ok(prepared)
    }

    pub(crate) fn centres<T: Real>(&self, runtime: &Runtime, index: &[usize]) -> Result<Centres<T>> {
        let (packed, tail) = match &self.origin {
            Origin::Features { layout, centres, .. } => {
                (layout.pack::<T, GROUP>(runtime, *centres, index)?, layout.tail(*centres, index))
            }
            Origin::Matrix { .. } => (aligned(0), None),
        };
        Ok(Centres { index: index.to_vec(), packed, tail })
    }

    /// Centres in a tile: few enough that it stays in cache, or many for a callable.
    pub(super) fn tile_height(&self) -> usize {
        match self.layout() {
            Some(layout) if layout.has_tail() => 4 * GROUP,
            _ if self.is_callable() => 128 * GROUP,
            _ => 8 * GROUP,
        }
    }

    /// Fills the rows of `tile`, each `width` long, for the centres from `top` and the panel of
    /// targets from `left`. Rows and lanes past the last centre and target are padding.
    pub(super) fn fill<T: Real>(
        &self,
        (targets, left): (&PackedRows<T>, usize),
        (centres, top): (&Centres<T>, usize),
        tile: &mut [T],
        width: usize,
    ) -> Result<()> {
        let across = &targets.index[left..targets.index.len().min(left + width)];
        let down = &centres.index[top..centres.index.len().min(top + tile.len() / width)];
        let (entries, transposed) = match &self.origin {
            Origin::Matrix { entries, transposed, .. } => (*entries, *transposed),
            Origin::Features { layout, .. } => {
                let depth = layout.depth();
                let packed = (&targets.packed[left * depth..], &centres.packed[top * depth..]);
                dense::fill(self.level, layout.direct, depth, packed, tile, width);
                let tile = &mut tile[..down.len() * width];
                if let Some(tail) = &centres.tail {
                    let postings = &targets.postings[left / targets.panel];
                    for (c, row) in tile.chunks_exact_mut(width).enumerate() {
                        if layout.function.is_distance() {
                            postings.add_distances(tail, top + c, layout.direct, row);
                        } else {
                            postings.add_dots(tail, top + c, 1.0, row);
                        }
                    }
                }
                layout.function.apply(self.level, tile);
                return Ok(());
            }
        };
        match entries {
            Input::Dense(matrix) => copy(matrix, transposed, across, down, tile, width),
            Input::Single(matrix) => copy(matrix, transposed, across, down, tile, width),
            Input::Callable(callable) => {
                let block =
                    if transposed { callable.block(down, across)? } else { callable.block(across, down)? };
                let all: Vec<usize> = (0..across.len().max(down.len())).collect();
                copy(block.view(), transposed, &all[..across.len()], &all[..down.len()], tile, width);
            }
            Input::Sparse(_) => unreachable!("refused when the source was made"),
        }
        Ok(())
    }
}

fn copy<E: Real, T: Real>(
    matrix: ArrayView2<E>,
    transposed: bool,
    targets: &[usize],
    centres: &[usize],
    tile: &mut [T],
    width: usize,
) {
    let by_centre = if transposed { matrix } else { matrix.reversed_axes() };
    for (out, &centre) in tile.chunks_exact_mut(width).zip(centres) {
        let entries = by_centre.row(centre);
        out.iter_mut().zip(targets).for_each(|(out, &target)| *out = T::of(entries[target].wide()));
    }
}
