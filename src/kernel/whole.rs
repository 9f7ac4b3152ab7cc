//! Computing a training set's whole kernel matrix once, where that is quicker than computing its
//! parts on demand.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array2, ArrayView2, Axis};

use super::Source;
use super::given::Entries;
use super::packed::line;
use super::source::Origin;
use crate::data::{Callable, Input};
use crate::linalg::aligned;
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The matrix may take this much, and one part in this many of the memory limit.
const MOST_BYTES: usize = 1 << 30;
const SHARE_OF_LIMIT: usize = 4;
/// A callable is asked for squares of this side, whose temporary arrays stay in cache. With a power of
/// two, a column's entries would evict one another.
const CALL_SIDE: usize = 504;
const MIRROR_ROWS: usize = 32;
/// Problems of so few points take longer to pack, again and again, than to compute. With
/// `MANY_FEATURES` that holds for larger ones.
const FEW_POINTS: usize = 24;
const FEW_WIDE_POINTS: usize = 128;
const MANY_FEATURES: usize = 128;
/// Features that are packed at a time, so that very wide rows stay in cache.
const FEATURE_CHUNK: usize = 1024;

fn spans(length: usize, size: usize) -> Vec<Range<usize>> {
    (0..length).step_by(size).map(|first| first..length.min(first + size)).collect()
}

impl Source<'_> {
    /// This symmetric matrix of order `order`, kept whole if that is quicker for problems of about
    /// `points` points each.
    pub(crate) fn whole_if_quicker(self, runtime: &Runtime, order: usize, points: usize) -> Result<Self> {
        let quicker = self.layout().map_or(self.is_callable(), |layout| {
            let few = if layout.depth() < MANY_FEATURES { FEW_POINTS } else { FEW_WIDE_POINTS };
            points <= few && (order > points || layout.depth() > FEATURE_CHUNK)
        });
        let bytes = order.saturating_mul(order).saturating_mul(size_of::<f64>());
        if !quicker || bytes > MOST_BYTES.min(runtime.memory_limit() / SHARE_OF_LIMIT) {
            return Ok(self);
        }
        runtime.reserve::<f64>("the kernel matrix", order, order)?;
        let Some(matrix) = runtime.in_time(Duration::ZERO, |runtime| self.whole(runtime, order))? else {
            return Ok(self);
        };
        let entries = Entries::Owned(Arc::new(matrix));
        Ok(Self { origin: Origin::Matrix { entries, transposed: true, magnitude: self.magnitude() }, ..self })
    }

    fn whole(&self, runtime: &Runtime, order: usize) -> Result<Array2<f64>> {
        match &self.origin {
            Origin::Matrix { entries: Entries::Borrowed(Input::Callable(callable)), .. } => {
                call_half(runtime, callable, order)
            }
            Origin::Features { layout, rows: x, .. }
                if layout.depth() > FEATURE_CHUNK && !layout.has_sparse_part() =>
            {
                let mut sums = Array2::zeros((order, order));
                for features in spans(x.columns(), FEATURE_CHUNK) {
                    let part = match *x {
                        Input::Dense(x) => Input::Dense(x.slice_axis_move(Axis(1), features.clone().into())),
                        Input::Single(x) => {
                            Input::Single(x.slice_axis_move(Axis(1), features.clone().into()))
                        }
                        _ => unreachable!("wide sparse data has a sparse part"),
                    };
                    sums += &Source::in_layout(Arc::new(layout.partial_sums(features)), part, part)?
                        .in_tiles(runtime, order)?;
                }
                let mut values = aligned::<f64>(order.next_multiple_of(line::<f64>()));
                for mut row in sums.rows_mut() {
                    values.iter_mut().zip(&row).for_each(|(value, &sum)| *value = sum);
                    layout.function.apply(self.level, &mut values);
                    row.iter_mut().zip(values.iter()).for_each(|(sum, &value)| *sum = value);
                }
                Ok(sums)
            }
            _ => self.in_tiles(runtime, order),
        }
    }

    fn in_tiles(&self, runtime: &Runtime, order: usize) -> Result<Array2<f64>> {
        let entries = self.square_block(runtime, &Vec::from_iter(0..order))?;
        Ok(Array2::from_shape_vec((order, order), entries).expect("a square"))
    }
}

/// A symmetric matrix from the squares on and below its diagonal.
fn call_half(runtime: &Runtime, callable: &Callable, order: usize) -> Result<Array2<f64>> {
    let (mut matrix, spans) = (Array2::<f64>::zeros((order, order)), spans(order, CALL_SIDE));
    for (i, rows) in spans.iter().enumerate() {
        for columns in &spans[..=i] {
            runtime.check()?;
            let block = callable.block(&Vec::from_iter(rows.clone()), &Vec::from_iter(columns.clone()))?;
            let mut put = |down: Range<usize>, across: Range<usize>, block: ArrayView2<f64>| {
                matrix
                    .slice_axis_mut(Axis(0), down.into())
                    .slice_axis_mut(Axis(1), across.into())
                    .assign(&block);
            };
            // The mirror image goes a few rows at a time, whose cache lines each serve several of its rows.
            let strips = block.axis_chunks_iter(Axis(0), MIRROR_ROWS);
            for (first, strip) in rows.clone().step_by(MIRROR_ROWS).zip(strips).filter(|_| rows != columns) {
                put(columns.clone(), first..first + strip.nrows(), strip.reversed_axes());
            }
            put(rows.clone(), columns.clone(), block.view());
        }
    }
    Ok(matrix)
}
