//! The forms that X can take.

use std::hash::{Hash, Hasher};

use ndarray::{Array2, ArrayBase, ArrayView2, Axis, Ix2, ViewRepr};
use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

use super::{Csr, tensor};
use crate::linalg::{Real, dot};
use crate::runtime::Runtime;
use crate::runtime::error::{Error, Result, invalid, require_finite};

/// Values that a task copies.
const COPIED_VALUES: usize = 1 << 16;

/// `ArrayView2`, spelled so that it is covariant in its lifetime.
type Rows<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;
type Failure = Box<dyn std::error::Error + Send + Sync>;
type BlockFunction<'a> = dyn Fn(&[usize], &[usize]) -> std::result::Result<Array2<f64>, Failure> + Sync + 'a;

/// A kernel matrix that is computed on demand, for use with
/// [`KernelKind::Precomputed`](crate::KernelKind::Precomputed).
pub struct Callable<'a> {
    shape: (usize, usize),
    block: Box<BlockFunction<'a>>,
}

impl<'a> Callable<'a> {
    /// `block(rows, columns)` returns those entries of a matrix of this shape. A column stands
    /// for a training row, in prediction too. Calls are made one at a time.
    pub fn new(
        shape: (usize, usize),
        block: impl Fn(&[usize], &[usize]) -> std::result::Result<Array2<f64>, Failure> + Sync + 'a,
    ) -> Self {
        Self { shape, block: Box::new(block) }
    }

    pub(crate) fn block(&self, rows: &[usize], columns: &[usize]) -> Result<Array2<f64>> {
        let block = (self.block)(rows, columns).map_err(Error::Callback)?;
        let expected = (rows.len(), columns.len());
        if block.dim() != expected {
            return Err(invalid(
                "kernel",
                format!("returned shape {:?} where {expected:?} was due", block.dim()),
            ));
        }
        if !block.sum().is_finite() {
            require_finite("the kernel function's output", block.iter().copied())?;
        }
        Ok(block)
    }
}

/// A borrowed X. Arrays, views, [`Csr`], [`Points`] and [`Callable`] convert into it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Input<'a> {
    /// Dense `f64` rows. Any strides work; contiguous rows are fastest.
    Dense(Rows<'a, f64>),
    /// Dense `f32` rows.
    Single(Rows<'a, f32>),
    /// Sparse rows.
    Sparse(&'a Csr),
    /// A kernel matrix computed on demand.
    Callable(&'a Callable<'a>),
}

/// Owned rows of features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Points {
    /// Dense rows.
    Dense(#[serde(with = "tensor")] Array2<f64>),
    /// Sparse rows.
    Sparse(Csr),
}

impl Points {
    /// The rows with each column divided by its scale.
    pub(crate) fn over(mut self, scales: &[f64]) -> Self {
        match &mut self {
            Self::Dense(x) => *x /= &ndarray::aview1(scales),
            Self::Sparse(x) => {
                x.values.iter_mut().zip(&x.indices).for_each(|(value, &j)| *value /= scales[j])
            }
        }
        self
    }
}

macro_rules! input_from {
    ($($type:ty: $x:ident => $input:expr,)*) => {$(
        impl<'a> From<$type> for Input<'a> {
            fn from($x: $type) -> Self {
                $input
            }
        }
    )*};
}

input_from! {
    ArrayView2<'a, f64>: x => Self::Dense(x),
    ArrayView2<'a, f32>: x => Self::Single(x),
    &'a Array2<f64>: x => Self::Dense(x.view()),
    &'a Array2<f32>: x => Self::Single(x.view()),
    &'a Csr: x => Self::Sparse(x),
    &'a Callable<'a>: x => Self::Callable(x),
    &'a Points: x => match x {
        Points::Dense(x) => x.into(),
        Points::Sparse(x) => x.into(),
    },
}

/// The norm of a row whose values are finite, and whose squares are too.
pub(crate) fn checked_norm(name: &str, row: &[f64]) -> Result<f64> {
    let square = dot(row, row);
    if square.is_nan() || square > 1e300 {
        require_finite(name, row.iter().copied())?;
        return Err(invalid(name, "has values beyond 1e150, whose squares overflow: scale it"));
    }
    Ok(square.sqrt())
}

impl<'a> Input<'a> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape().0
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.shape().1
    }

    fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(x) => x.dim(),
            Self::Single(x) => x.dim(),
            Self::Sparse(x) => (x.rows(), x.columns()),
            Self::Callable(x) => x.shape,
        }
    }

    /// Checks that there are features and that all are finite. Returns the largest row norm.
    pub(crate) fn validate(&self, name: &str) -> Result<f64> {
        self.validate_rows(name, 0..self.rows())
    }

    pub(crate) fn validate_rows(&self, name: &str, rows: std::ops::Range<usize>) -> Result<f64> {
        if self.columns() == 0 {
            return Err(invalid(name, "has no features"));
        }
        let (mut scratch, mut largest) = (Vec::new(), 0.0f64);
        for i in rows {
            largest = largest.max(checked_norm(name, self.stored_in_place(i, &mut scratch))?);
        }
        Ok(largest)
    }

    /// [`Self::stored`], without a copy if the values lie together as f64.
    #[inline]
    pub(crate) fn stored_in_place<'s>(self, i: usize, scratch: &'s mut Vec<f64>) -> &'s [f64]
    where
        'a: 's,
    {
        if let Self::Dense(x) = self
            && let Some(row) = x.index_axis_move(Axis(0), i).to_slice()
        {
            return row;
        }
        self.stored(i, scratch);
        scratch
    }

    /// Replaces `out` by the stored values of row `i`: all of a dense row, the non-zeros of a sparse one.
    #[inline]
    pub(crate) fn stored(&self, i: usize, out: &mut Vec<f64>) {
        fn widen<T: Real>(x: &ArrayView2<T>, i: usize, out: &mut Vec<f64>) {
            let row = x.row(i);
            match row.as_slice() {
                Some(row) => out.extend(row.iter().map(|value| value.wide())),
                None => out.extend(row.iter().map(|value| value.wide())),
            }
        }
        out.clear();
        match self {
            Self::Dense(x) => widen(x, i, out),
            Self::Single(x) => widen(x, i, out),
            Self::Sparse(x) => out.extend_from_slice(x.row(i).1),
            Self::Callable(_) => {}
        }
    }

    /// Visits the non-zeros of row `i` in column order.
    #[inline]
    pub(crate) fn for_each_nonzero(&self, i: usize, mut visit: impl FnMut(usize, f64)) {
        let mut visit = |(j, value): (usize, f64)| {
            if value != 0.0 {
                visit(j, value);
            }
        };
        match self {
            Self::Dense(x) => x.row(i).iter().copied().enumerate().for_each(&mut visit),
            Self::Single(x) => x.row(i).iter().map(|value| value.wide()).enumerate().for_each(&mut visit),
            Self::Sparse(x) => x.entries(i).for_each(&mut visit),
            Self::Callable(_) => {}
        }
    }

    /// A copy of some rows, sparse if they were.
    pub(crate) fn select(&self, runtime: &Runtime, index: &[usize]) -> Result<Points> {
        let Self::Sparse(x) = self else {
            return self.dense_rows(runtime, index).map(Points::Dense);
        };
        let mut rows = Csr::empty(x.columns());
        index.iter().for_each(|&i| rows.push(x.entries(i)));
        Ok(Points::Sparse(rows))
    }

    pub(crate) fn dense_rows(&self, runtime: &Runtime, index: &[usize]) -> Result<Array2<f64>> {
        runtime.reserve::<f64>("a dense copy of rows of X", index.len(), self.columns())?;
        let mut rows = Array2::zeros((index.len(), self.columns()));
        let nanoseconds = if matches!(self, Self::Callable(_)) { 0.0 } else { rows.len() as f64 };
        let batch = (COPIED_VALUES / self.columns().max(1)).max(1);
        runtime.each(
            rows.axis_chunks_iter_mut(Axis(0), batch).zip(index.chunks(batch)),
            nanoseconds,
            |(mut rows, index)| {
                for (mut row, &i) in rows.rows_mut().into_iter().zip(index) {
                    match self {
                        Self::Dense(x) => row.assign(&x.row(i)),
                        Self::Single(x) => row.zip_mut_with(&x.row(i), |out, value| *out = value.wide()),
                        _ => self.for_each_nonzero(i, |j, value| row[j] = value),
                    }
                }
                Ok(())
            },
        )?;
        Ok(rows)
    }

    /// These rows above those of `other`, which has as many columns.
    pub(crate) fn stack(&self, runtime: &Runtime, other: Input) -> Result<Points> {
        let (mut rows, mut row) = (Csr::empty(self.columns()), Vec::new());
        for (x, i) in [*self, other].into_iter().flat_map(|x| (0..x.rows()).map(move |i| (x, i))) {
            x.for_each_nonzero(i, |j, value| row.push((j, value)));
            rows.push(row.drain(..));
        }
        if matches!(self, Self::Sparse(_)) || matches!(other, Input::Sparse(_)) {
            return Ok(Points::Sparse(rows));
        }
        Input::from(&rows).dense_rows(runtime, &(0..rows.rows()).collect::<Vec<_>>()).map(Points::Dense)
    }

    /// For each of the rows `index`, the first of them that equals it.
    pub(crate) fn first_equal(&self, index: &[usize]) -> Vec<usize> {
        if matches!(self, Self::Callable(_)) {
            return index.to_vec();
        }
        let content = |i: usize| {
            let mut entries = Vec::new();
            self.for_each_nonzero(i, |j, value| entries.push((j, value.to_bits())));
            entries
        };
        let mut seen = FxHashMap::<u64, usize>::default();
        let first = |&i: &usize| {
            let mut hasher = FxHasher::default();
            self.for_each_nonzero(i, |j, value| (j, value.to_bits().rotate_left(29)).hash(&mut hasher));
            let earlier = *seen.entry(hasher.finish()).or_insert(i);
            if earlier != i && content(earlier) == content(i) { earlier } else { i }
        };
        index.iter().map(first).collect()
    }
}
