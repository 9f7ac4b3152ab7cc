//! Kernel matrices whose entries are given: stored ones, and those that a caller's function computes.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use crate::data::Input;
use crate::linalg::Real;
use crate::runtime::error::Result;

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
    let together = rows.first().filter(|_| rows.windows(2).all(|pair| pair[1] == pair[0] + 1));
    for (out, &centre) in tile.chunks_exact_mut(stride).zip(centres) {
        let (entries, out) = (by_centre.row(centre), out.iter_mut());
        match (entries.as_slice(), together) {
            (Some(entries), Some(&first)) => {
                out.zip(&entries[first..][..rows.len()]).for_each(|(out, entry)| *out = T::of(entry.wide()))
            }
            (Some(entries), None) => out.zip(rows).for_each(|(out, &row)| *out = T::of(entries[row].wide())),
            (None, _) => out.zip(rows).for_each(|(out, &row)| *out = T::of(entries[row].wide())),
        }
    }
}
