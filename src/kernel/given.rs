//! Kernel matrices whose entries are given: stored ones, and those that a caller's function computes.

use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array2, ArrayView2, Axis};

use super::Source;
use super::source::Origin;
use crate::data::{Callable, Input};
use crate::linalg::Real;
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The most that a whole matrix may take, and the least part of the memory limit that is left beside it.
const MOST_BYTES: usize = 1 << 30;
const SHARE_OF_LIMIT: usize = 4;
/// A callable is asked for squares of this side, whose temporary arrays stay in cache.
const CALL_SIDE: usize = 256;
/// Problems of at most this many points, with at least this many features, spend longer on packing
/// their points again and again than on the entries.
const FEW_POINTS: usize = 128;
const MANY_FEATURES: usize = 64;

#[derive(Clone)]
pub(super) enum Entries<'a> {
    Borrowed(Input<'a>),
    Owned(Arc<Array2<f64>>),
}

impl Entries<'_> {
    /// tile[c * stride + r] = K[rows[r], centres[c]]
    pub(super) fn fill<T: Real>(
        &self,
        transposed: bool,
        rows: &[usize],
        centres: &[usize],
        tile: &mut [T],
        stride: usize,
    ) -> Result<()> {
        match self {
            Self::Owned(matrix) => copy(matrix.view(), true, rows, centres, tile, stride),
            Self::Borrowed(Input::Dense(matrix)) => copy(*matrix, transposed, rows, centres, tile, stride),
            Self::Borrowed(Input::Single(matrix)) => copy(*matrix, transposed, rows, centres, tile, stride),
            Self::Borrowed(Input::Callable(callable)) => {
                let block = if transposed {
                    callable.block(centres, rows)?
                } else {
                    callable.block(rows, centres)?
                };
                let all: Vec<usize> = (0..rows.len().max(centres.len())).collect();
                copy(block.view(), transposed, &all[..rows.len()], &all[..centres.len()], tile, stride);
            }
            Self::Borrowed(Input::Sparse(_)) => unreachable!("refused when the source was made"),
        }
        Ok(())
    }
}

fn copy<E: Real, T: Real>(
    matrix: ArrayView2<E>,
    transposed: bool,
    rows: &[usize],
    centres: &[usize],
    tile: &mut [T],
    stride: usize,
) {
    let by_centre = if transposed { matrix } else { matrix.reversed_axes() };
    for (out, &centre) in tile.chunks_exact_mut(stride).zip(centres) {
        let (entries, out) = (by_centre.row(centre), out.iter_mut().zip(rows));
        match entries.as_slice() {
            Some(entries) => out.for_each(|(out, &row)| *out = T::of(entries[row].wide())),
            None => out.for_each(|(out, &row)| *out = T::of(entries[row].wide())),
        }
    }
}

impl Source<'_> {
    /// This symmetric matrix of order `order`, computed once and kept whole if that is quicker for
    /// problems of `points` points each.
    pub(crate) fn stored_if_quicker(self, runtime: &Runtime, order: usize, points: usize) -> Result<Self> {
        let bytes = order.saturating_mul(order).saturating_mul(size_of::<f64>());
        let wide =
            self.layout().is_some_and(|layout| layout.depth() >= MANY_FEATURES && points <= FEW_POINTS);
        if !(wide || self.is_callable()) || bytes > MOST_BYTES.min(runtime.memory_limit() / SHARE_OF_LIMIT) {
            return Ok(self);
        }
        runtime.reserve::<f64>("the kernel matrix", order, order)?;
        let (mut matrix, all) = (Array2::zeros((order, order)), Vec::from_iter(0..order));
        let fill = |runtime: &Runtime| match &self.origin {
            Origin::Matrix { entries: Entries::Borrowed(Input::Callable(callable)), .. } => {
                call_half(runtime, callable, &mut matrix)
            }
            _ => {
                let out = matrix.rows_mut().into_iter().filter_map(|row| row.into_slice()).collect();
                self.block::<f64>(runtime, &self.rows(runtime, &all)?, &self.centres(runtime, &all)?, out)
            }
        };
        if runtime.in_time(Duration::ZERO, fill)?.is_none() {
            return Ok(self);
        }
        let entries = Entries::Owned(Arc::new(matrix));
        Ok(Self { origin: Origin::Matrix { entries, transposed: true, magnitude: self.magnitude() }, ..self })
    }
}

/// Fills a symmetric matrix from the squares on and below its diagonal.
fn call_half(runtime: &Runtime, callable: &Callable, matrix: &mut Array2<f64>) -> Result<()> {
    let order = matrix.nrows();
    let spans: Vec<_> =
        (0..order).step_by(CALL_SIDE).map(|first| first..order.min(first + CALL_SIDE)).collect();
    for (i, rows) in spans.iter().enumerate() {
        for columns in &spans[..=i] {
            runtime.check()?;
            let block = callable.block(&Vec::from_iter(rows.clone()), &Vec::from_iter(columns.clone()))?;
            for (down, across, block) in [(rows, columns, block.view()), (columns, rows, block.t())] {
                let mut strip = matrix.slice_axis_mut(Axis(0), down.clone().into());
                strip.slice_axis_mut(Axis(1), across.clone().into()).assign(&block);
            }
        }
    }
    Ok(())
}
