//! Checks on a kernel matrix that the caller gives.

use ndarray::{Array2, ArrayView2, Axis};

use crate::data::{Callable, Input};
use crate::linalg::{axpy, dot, scramble, smallest, spread_sample};
use crate::runtime::Runtime;
use crate::runtime::error::{Error, Result, invalid};

/// Entries that should be equal may differ by this fraction of their neighbours, as f32 ones can.
const ASYMMETRY: f64 = 1e-4;
/// Between calls of different shapes they may differ by this fraction of the neighbours' range.
const DEPENDENCE: f64 = 1e-3;
const SINGLE_ROUNDING: f64 = 1e-6;
/// A callable is tried on this many rows.
const TRIAL_ROWS: usize = 48;
/// A stored matrix is read in this many parts, and this many of its rows are compared with their columns.
const PARTS: usize = 16;
const SUSPECTS: usize = 8;

/// An entry that differs from its mirror image.
#[derive(Clone, Copy)]
pub(crate) struct Asymmetry {
    place: (usize, usize),
    values: (f64, f64),
}

impl From<Asymmetry> for Error {
    fn from(Asymmetry { place: (i, j), values: (a, b) }: Asymmetry) -> Self {
        let entries = format!("K[{i}, {j}] is {a} and K[{j}, {i}] is {b}");
        invalid("kernel", format!("must give a symmetric matrix on the training rows, but {entries}"))
    }
}

/// Validates X in one pass. Returns its largest row norm and, if it is a stored square matrix, any
/// asymmetry: Kr − Kᵀr for a random r shows in which rows to look (Freivalds' test).
pub(crate) fn inspect_matrix(runtime: &Runtime, x: Input) -> Result<(f64, Option<Asymmetry>)> {
    let order = x.rows();
    if order != x.columns() || !matches!(x, Input::Dense(_) | Input::Single(_)) {
        return Ok((x.validate("X")?, None));
    }
    let random: Vec<f64> = (0..order).map(|i| 1.0 + scramble(i)).collect();
    let size = order.div_ceil(PARTS);
    let mut parts: Vec<_> = (0..order).step_by(size).map(|first| (first, 0.0f64, vec![0.0; order])).collect();
    runtime.each(&mut parts, (order * order) as f64, |(first, largest, skew)| {
        let mut scratch = Vec::new();
        for i in *first..order.min(*first + size) {
            let row = x.stored_in_place(i, &mut scratch);
            *largest = largest.max(crate::data::checked_norm("X", row)?);
            skew[i] -= dot(row, &random);
            axpy(skew, random[i], row);
        }
        Ok(())
    })?;
    let skew = (0..order).map(|i| (-parts.iter().map(|part| part.2[i]).sum::<f64>().abs(), i));
    let entry = |i: usize, j: usize| match x {
        Input::Dense(x) => x[(i, j)],
        Input::Single(x) => x[(i, j)].into(),
        _ => unreachable!("only stored matrices get here"),
    };
    let asymmetry = smallest(skew, SUSPECTS).into_iter().find_map(|i| compare_row(i, order, entry));
    Ok((parts.iter().map(|part| part.1).fold(0.0, f64::max), asymmetry))
}

fn compare_row(i: usize, order: usize, entry: impl Fn(usize, usize) -> f64) -> Option<Asymmetry> {
    let allowed =
        ASYMMETRY * (0..order).map(|j| entry(i, j).abs().max(entry(j, j).abs())).fold(0.0, f64::max);
    let pairs = (0..order).map(|j| Asymmetry { place: (i, j), values: (entry(i, j), entry(j, i)) });
    pairs.into_iter().find(|pair| (pair.values.0 - pair.values.1).abs() > allowed)
}

/// Checks that a callable gives an entry the same value in any block. Returns any asymmetry that
/// the same trial shows.
pub(crate) fn try_callable(callable: &Callable, order: usize) -> Result<Option<Asymmetry>> {
    let sample = spread_sample(order, TRIAL_ROWS, 0);
    let (whole, half) = (callable.block(&sample, &sample)?, sample.len().div_ceil(2));
    let (least, most) =
        whole.fold((f64::MAX, f64::MIN), |(least, most), &entry| (least.min(entry), most.max(entry)));
    let allowed = DEPENDENCE * (most - least) + SINGLE_ROUNDING * most.max(-least);
    let agrees = |block: Result<Array2<f64>>, expected: ArrayView2<f64>| match block {
        Ok(block) => {
            Ok(block.iter().zip(expected).all(|(entry, expected)| (entry - expected).abs() <= allowed))
        }
        Err(Error::Invalid { .. }) => Ok(false),
        Err(error) => Err(error),
    };
    // Half of the rows against all, and all against the other half.
    let (first, second) = (0..half, sample.len() - half..sample.len());
    let (rows, columns) =
        (whole.slice_axis(Axis(0), first.clone().into()), whole.slice_axis(Axis(1), second.clone().into()));
    if !agrees(callable.block(&sample[first], &sample), rows)?
        || !agrees(callable.block(&sample, &sample[second]), columns)?
    {
        let problem = "gives a pair of rows a value that depends on the other rows in the call. It is \
                called on blocks, so take any scaling or other statistic from the training set beforehand, \
                or pass the whole matrix with kernel=\"precomputed\"";
        return Err(invalid("kernel", problem));
    }
    let found = (0..sample.len()).find_map(|i| compare_row(i, sample.len(), |i, j| whole[(i, j)]));
    Ok(found.map(|found| Asymmetry { place: (sample[found.place.0], sample[found.place.1]), ..found }))
}
