//! The rows from which a kernel is learned: all of them or a uniform sample, as numeric features.

use ndarray::ArrayView1;

use crate::data::{Input, Points, Table};
use crate::fit::training::check_weights;
use crate::predictor::Encoder;
use crate::predictor::learned::check_rows;
use crate::runtime::error::{Result, invalid};
use crate::runtime::{Context, Runtime};
use crate::solve::learn::Random;

/// More rows than this teach a kernel of 256 terms little more.
const MOST_ROWS: usize = 200_000;
/// A sample of wide rows is cut to this many cells, or to `LEAST_ROWS`.
const MOST_CELLS: usize = 1 << 25;
const LEAST_ROWS: usize = 5_000;
/// A class keeps at least about this many of its rows, if there are few classes.
const RARE: usize = 1_000;

/// X for a lean model. Anything that converts into an [`Input`], and a [`Table`], convert into it.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    /// Numbers in any units. NaN is a gap.
    Numbers(Input<'a>),
    /// Named columns of numbers, text or times.
    Table(&'a Table),
}

impl<'a, X: Into<Input<'a>>> From<X> for Rows<'a> {
    fn from(x: X) -> Self {
        Self::Numbers(x.into())
    }
}

impl<'a> From<&'a Table> for Rows<'a> {
    fn from(table: &'a Table) -> Self {
        Self::Table(table)
    }
}

impl Rows<'_> {
    pub(super) fn count(self) -> usize {
        match self {
            Self::Numbers(x) => x.rows(),
            Self::Table(table) => table.rows(),
        }
    }

    fn columns(self) -> usize {
        match self {
            Self::Numbers(x) => x.columns(),
            Self::Table(table) => table.columns.len(),
        }
    }

    /// Checks that there is something to fit, and that the weights suit it.
    pub(super) fn check(self, weights: Option<ArrayView1<f64>>) -> Result<()> {
        if self.columns() == 0 || self.count() == 0 {
            return Err(invalid("X", if self.columns() == 0 { "has no features" } else { "has no rows" }));
        }
        weights.map_or(Ok(()), |weights| check_weights(weights, self.count()))
    }
}

pub(super) struct Sample {
    /// The caller's rows that were drawn, in order. None has a weight of 0.
    pub rows: Vec<usize>,
    pub x: Points,
    /// What made `x` of a table.
    pub encoder: Option<Encoder>,
    /// For each feature, its number of codes if it is a category.
    pub codes: Vec<Option<usize>>,
    /// Of mean 1, and raised for rows that had less chance to be drawn.
    pub weights: Vec<f64>,
    /// The mean of the caller's weights that are not 0.
    pub mean_weight: f64,
}

impl Sample {
    /// `class(row)` is below `classes`. Regression has one class.
    pub(super) fn draw(
        runtime: &Runtime,
        context: &Context,
        x: Rows,
        weight: impl Fn(usize) -> f64,
        (classes, class): (usize, impl Fn(usize) -> usize),
        seed: u64,
    ) -> Result<Self> {
        let (mut counts, mut total) = (vec![0; classes], 0.0);
        for row in (0..x.count()).filter(|&row| weight(row) > 0.0) {
            (counts[class(row)], total) = (counts[class(row)] + 1, total + weight(row));
        }
        let weighted: usize = counts.iter().sum();
        let cells =
            if let Rows::Numbers(Input::Sparse(x)) = x { x.values.len() / x.rows() + 1 } else { x.columns() };
        let wanted = (MOST_CELLS / cells).clamp(LEAST_ROWS, MOST_ROWS);
        let chance = |&count: &usize| {
            (wanted as f64 / weighted as f64)
                .max(RARE.min(wanted / classes + 1) as f64 / count as f64)
                .min(1.0)
        };
        let (chances, mut random): (Vec<f64>, _) =
            (counts.iter().map(chance).collect(), Random::new(seed, 0));
        let rows: Vec<usize> = (0..x.count())
            .filter(|&row| weight(row) > 0.0 && random.uniform() < chances[class(row)])
            .collect();
        let mut weights: Vec<f64> = rows.iter().map(|&row| weight(row) / chances[class(row)]).collect();
        let mean = weights.iter().sum::<f64>() / rows.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);

        let (x, encoder) = match x {
            Rows::Numbers(x) => {
                rows.iter().try_for_each(|&row| check_rows(x, row..row + 1))?;
                (x.select(runtime, &rows)?, None)
            }
            Rows::Table(table) => {
                let taken = if rows.len() < table.rows() { &table.take(&rows)? } else { table };
                let encoder = Encoder::learn_coded(taken, context)?;
                let features = encoder.encode_table(runtime, taken)?;
                check_rows((&features).into(), 0..rows.len())?;
                (features, Some(encoder))
            }
        };
        let width = Input::from(&x).columns();
        runtime.reserve::<f64>("the features' statistics", 64, width)?;
        let codes = match &encoder {
            Some(encoder) => encoder.features().iter().map(|feature| feature.codes).collect(),
            None => vec![None; width],
        };
        Ok(Self { rows, x, encoder, codes, weights, mean_weight: total / weighted as f64 })
    }

    pub(super) fn input(&self) -> Input<'_> {
        (&self.x).into()
    }

    /// The weighted mean of values at some of the sample's rows.
    pub(super) fn mean_of(&self, values: impl Iterator<Item = (usize, f64)>) -> f64 {
        let add = |[sum, total]: [f64; 2], (row, value): (usize, f64)| {
            [sum + self.weights[row] * value, total + self.weights[row]]
        };
        let [sum, total] = values.fold([0.0, f64::MIN_POSITIVE], add);
        sum / total
    }

    /// The mean number of values that a row stores.
    pub(super) fn row_length(&self) -> usize {
        if let Points::Sparse(x) = &self.x { x.values.len() / x.rows() + 1 } else { self.codes.len() }
    }

    /// Runs `work` on the features of all the caller's rows.
    pub(super) fn with_all_rows<T>(
        &self,
        runtime: &Runtime,
        x: Rows,
        work: impl FnOnce(Input) -> Result<T>,
    ) -> Result<T> {
        match (x, &self.encoder) {
            (Rows::Numbers(x), _) => work(x),
            (Rows::Table(table), Some(encoder)) if self.rows.len() < table.rows() => {
                work((&encoder.encode_table(runtime, table)?).into())
            }
            _ => work(self.input()),
        }
    }
}
