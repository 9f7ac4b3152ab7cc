//! A kernel matrix K[row, centre], which is computed where it is needed. `packed` prepares its rows
//! and centres, and its operations are in `tiles` and `products`.

use std::sync::Arc;

use fearless_simd::Level;

use super::given::Entries;
use super::{Function, Layout, rounding};
use crate::data::Input;
use crate::linalg::{Real, level};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// One core's rough time for an entry of a callable, and of a stored matrix.
const CALL_NANOSECONDS: f64 = 20.0;
const COPY_NANOSECONDS: f64 = 1.0;

#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub(super) origin: Origin<'a>,
    pub(super) level: Level,
}

#[derive(Clone)]
pub(super) enum Origin<'a> {
    Features { layout: Arc<Layout>, rows: Input<'a>, centres: Input<'a>, laid_out: LaidOut },
    Matrix { entries: Entries<'a>, transposed: bool, magnitude: f64 },
}

/// The side of K whose points the layout was made from, and whose norms it holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LaidOut {
    Centres,
    Rows,
    Both,
}

impl<'a> Source<'a> {
    /// The square matrix of a training set whose largest row norm is `norm`.
    pub(crate) fn square(runtime: &Runtime, function: Function, x: Input<'a>, norm: f64) -> Result<Self> {
        if function != Function::Given {
            runtime.check()?;
            return Self::features(Arc::new(Layout::new(function, x)?), x, x, LaidOut::Both);
        }
        if x.rows() != x.columns() {
            let shape = format!("{} x {}", x.rows(), x.columns());
            return Err(invalid(
                "X",
                format!("must be a square matrix for a precomputed kernel, got {shape}"),
            ));
        }
        Self::given(x, norm)
    }

    /// The matrix between any rows and any centres.
    pub(crate) fn between(
        runtime: &Runtime,
        function: Function,
        rows: Input<'a>,
        centres: Input<'a>,
    ) -> Result<Self> {
        runtime.check()?;
        Self::in_layout(Arc::new(Layout::new(function, centres)?), rows, centres)
    }

    /// As [`Self::between`], with the layout that was made for `centres`.
    pub(crate) fn in_layout(layout: Arc<Layout>, rows: Input<'a>, centres: Input<'a>) -> Result<Self> {
        Self::features(layout, rows, centres, LaidOut::Centres)
    }

    /// A callable holds a kernel matrix, so no formula can be applied to it.
    pub(crate) fn require_features(x: Input) -> Result<()> {
        if matches!(x, Input::Callable(_)) {
            return Err(invalid("kernel", "must be precomputed when X is a callable"));
        }
        Ok(())
    }

    fn features(layout: Arc<Layout>, rows: Input<'a>, centres: Input<'a>, laid_out: LaidOut) -> Result<Self> {
        [rows, centres].into_iter().try_for_each(Self::require_features)?;
        Ok(Self { origin: Origin::Features { layout, rows, centres, laid_out }, level: level() })
    }

    /// A stored or callable matrix. No entry is larger than `magnitude`, if that is known.
    pub(crate) fn given(entries: Input<'a>, magnitude: f64) -> Result<Self> {
        if matches!(entries, Input::Sparse(_)) {
            return Err(invalid("X", "must be dense: sparse precomputed kernels are not supported"));
        }
        let entries = Entries::Borrowed(entries);
        Ok(Self { origin: Origin::Matrix { entries, transposed: false, magnitude }, level: level() })
    }

    /// Kᵀ: the centres become the rows, and the rows the centres.
    pub(crate) fn transposed(&self) -> Self {
        let mut source = self.clone();
        match &mut source.origin {
            Origin::Matrix { transposed, .. } => *transposed = !*transposed,
            Origin::Features { rows, centres, laid_out, .. } => {
                std::mem::swap(rows, centres);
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
    pub(crate) fn with_rows(&self, others: Input<'a>) -> Self {
        let mut source = self.clone();
        if let Origin::Features { rows, laid_out, .. } = &mut source.origin {
            debug_assert!(*laid_out != LaidOut::Rows);
            (*rows, *laid_out) = (others, LaidOut::Centres);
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
        matches!(self.origin, Origin::Matrix { entries: Entries::Borrowed(Input::Callable(_)), .. })
    }

    /// Whether a product costs much less than its entries would.
    pub(crate) fn collapses(&self) -> bool {
        let linear = |layout: &Layout| layout.function.balanced() == Function::CentredLinear;
        self.layout().is_some_and(|layout| linear(layout) && !layout.has_sparse_part())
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
        let given = if self.is_callable() { CALL_NANOSECONDS } else { COPY_NANOSECONDS };
        self.layout().map_or(given, Layout::nanoseconds::<T>)
    }

    /// For each of the centres `index`, a bound on the rounding errors of its entries.
    pub(crate) fn noise<T: Real>(&self, index: &[usize]) -> Vec<f64> {
        let Origin::Features { layout, centres, laid_out, .. } = &self.origin else {
            return vec![if T::SINGLE { f64::INFINITY } else { 0.0 }; index.len()];
        };
        let measured = (*laid_out == LaidOut::Rows).then(|| layout.norms_of(*centres));
        let (norms, largest) = (measured.as_ref().unwrap_or(&layout.norms), self.largest_norm());
        index.iter().map(|&i| rounding::entry_bound::<T>(layout, norms[i], largest)).collect()
    }

    /// Whether the f32 entries of these centres are good to this fraction of the largest entry.
    pub(crate) fn single_suffices(&self, centres: &[usize], fraction: f64) -> bool {
        let allowed = fraction * self.magnitude();
        self.noise::<f32>(centres).iter().all(|&noise| noise <= allowed)
    }

    /// The largest squared norm of any row or centre. Unless K is square, that takes a pass.
    fn largest_norm(&self) -> f64 {
        let Origin::Features { layout, rows, centres, laid_out } = &self.origin else { return 0.0 };
        let others = match laid_out {
            LaidOut::Centres => layout.norms_of(*rows),
            LaidOut::Rows => layout.norms_of(*centres),
            LaidOut::Both => Vec::new(),
        };
        others.into_iter().fold(layout.largest_norm, f64::max)
    }
}
