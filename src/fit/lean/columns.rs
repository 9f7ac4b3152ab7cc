//! The sample's features as the columns of a linear model.

use ndarray::Array2;

use super::sample::Sample;
use crate::data::{Csr, Input, Points};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// How a feature becomes columns: one for a number, and an indicator for each code.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub first: usize,
    pub range: [f64; 2],
    /// What a gap counts as.
    pub mean: f64,
    pub shift: f64,
    pub scale: f64,
}

/// Each feature's columns, and their total. Dense numbers are standardised, and so is a sparse column with
/// no zeros, which may lie far from 0. The other sparse ones and indicators are only scaled by their
/// range, which keeps their zeros and does not blow up rare values.
pub(super) fn describe(sample: &Sample) -> (Vec<Column>, usize) {
    let (x, rows) = (sample.input(), sample.rows.len());
    let mut columns = vec![
        Column { first: 0, range: [f64::MAX, f64::MIN], mean: 0.0, shift: 0.0, scale: 0.0 };
        x.columns()
    ];
    let (mut zeros, mut present) = (vec![rows; x.columns()], vec![rows; x.columns()]);
    let widen = |column: &mut Column, value: f64| {
        column.range = [column.range[0].min(value), column.range[1].max(value)]
    };
    let each =
        |visit: &mut dyn FnMut(usize, f64)| (0..rows).for_each(|row| x.for_each_nonzero(row, &mut *visit));
    each(&mut |j, value| {
        (zeros[j], present[j]) = (zeros[j] - 1, present[j] - usize::from(value.is_nan()));
        columns[j].mean += if value.is_nan() { 0.0 } else { value };
        widen(&mut columns[j], value);
    });
    columns.iter_mut().zip(&present).for_each(|(column, &present)| column.mean /= present.max(1) as f64);
    columns
        .iter_mut()
        .zip(&zeros)
        .filter(|(_, zeros)| **zeros > 0)
        .for_each(|(column, _)| widen(column, 0.0));
    let span = |column: &Column| (column.range[1] - column.range[0]).max(f64::MIN_POSITIVE);
    each(&mut |j, value| {
        columns[j].scale += ((value - columns[j].mean) / span(&columns[j])).powi(2).max(0.0)
    });
    let mut width = 0;
    for (j, column) in columns.iter_mut().enumerate() {
        let squares = column.scale
            + if zeros[j] > 0 { zeros[j] as f64 * (column.mean / span(column)).powi(2) } else { 0.0 };
        let (dense, varies) =
            (zeros[j] == 0 || !matches!(x, Input::Sparse(_)), column.range[0] < column.range[1]);
        let share = if dense && column.range != [0.0, 1.0] {
            (squares / present[j].max(1) as f64).sqrt()
        } else {
            1.0
        };
        column.scale = if varies { share * span(column) } else { f64::INFINITY };
        (column.first, column.shift) =
            (width, if dense && sample.codes[j].is_none() { column.mean } else { 0.0 });
        width += sample.codes[j].unwrap_or(1);
    }
    (columns, width)
}

pub(super) fn expand(runtime: &Runtime, sample: &Sample, columns: &[Column], width: usize) -> Result<Points> {
    let entry = |j: usize, value: f64| match (sample.codes[j], columns[j]) {
        (Some(_), column) => (column.first + value as usize, 1.0),
        (None, column) => {
            (column.first, (if value.is_nan() { column.mean } else { value } - column.shift) / column.scale)
        }
    };
    runtime.reserve::<f64>("the ridge regression's features", 2 * sample.rows.len(), sample.row_length())?;
    let mut sparse = Csr::empty(width);
    match &sample.x {
        Points::Dense(x) if width == x.ncols() => {
            return Ok(Points::Dense(Array2::from_shape_fn(x.dim(), |(i, j)| entry(j, x[[i, j]]).1)));
        }
        Points::Dense(x) => x
            .rows()
            .into_iter()
            .for_each(|row| sparse.push(row.iter().enumerate().map(|(j, &value)| entry(j, value)))),
        Points::Sparse(x) => {
            (0..x.rows()).for_each(|i| sparse.push(x.entries(i).map(|(j, value)| entry(j, value))))
        }
    }
    Ok(Points::Sparse(sparse))
}
