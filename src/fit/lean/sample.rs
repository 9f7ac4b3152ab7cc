//! The rows from which a kernel is learned: all of them or a uniform sample, as numeric features.

use ndarray::ArrayView1;

use super::census::{Census, sample_ranks};
use crate::data::{Input, Points, Table};
use crate::fit::training::check_weights;
use crate::linalg::dot;
use crate::predictor::Encoder;
use crate::predictor::learned::check_rows;
use crate::runtime::error::{Result, invalid};
use crate::runtime::{Context, Runtime};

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
    /// The rows that they were drawn from.
    pub population: usize,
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

/// All the rows of a fit.
pub(super) struct Population<'a> {
    pub census: Census,
    /// Whether the rows at hand are the sample already, and the others are elsewhere.
    pub drawn: bool,
    /// The class and the weight of a row at hand. Regression has one class.
    pub row: &'a dyn Fn(usize) -> (usize, f64),
}

impl<'a> Population<'a> {
    /// Without a census from `elsewhere`, it is the `rows` at hand.
    pub(super) fn new(
        rows: usize,
        classes: usize,
        row: &'a dyn Fn(usize) -> (usize, f64),
        elsewhere: Option<&Census>,
    ) -> Self {
        let census = elsewhere.cloned().unwrap_or_else(|| Census::of(classes, (0..rows).map(row)));
        Self { census, drawn: elsewhere.is_some(), row }
    }

    /// The rows of `x` that are in the sample.
    fn choose(&self, x: Rows, seed: u64) -> Vec<usize> {
        let cells =
            if let Rows::Numbers(Input::Sparse(x)) = x { x.values.len() / x.rows() + 1 } else { x.columns() };
        let weighted = (0..x.count()).filter(|&row| (self.row)(row).1 > 0.0);
        if self.drawn {
            return weighted.collect();
        }
        let ranks = sample_ranks(&self.census.rows, cells, seed);
        // Each class's rows so far, and how many of them were chosen.
        let mut counts = vec![(0, 0); ranks.len()];
        let chosen = |&row: &usize| {
            let class = (self.row)(row).0;
            let (seen, taken) = counts[class];
            let chosen = ranks[class].get(taken) == Some(&seen);
            counts[class] = (seen + 1, taken + usize::from(chosen));
            chosen
        };
        weighted.filter(chosen).collect()
    }
}

impl Sample {
    /// `factors` multiply each class's weights.
    pub(super) fn draw(
        runtime: &Runtime,
        context: &Context,
        x: Rows,
        population: &Population,
        factors: &[f64],
        seed: u64,
    ) -> Result<Self> {
        let (Population { census, row, .. }, mut rows) = (population, population.choose(x, seed));
        rows.retain(|&chosen| factors[row(chosen).0] > 0.0);
        let drawn = Census::of(factors.len(), rows.iter().copied().map(row));
        let raised = |(class, weight): (usize, f64)| {
            weight * factors[class] * (census.rows[class] as f64 / drawn.rows[class] as f64)
        };
        let mut weights: Vec<f64> = rows.iter().copied().map(row).map(raised).collect();
        let weighted: usize =
            census.rows.iter().zip(factors).filter(|pair| *pair.1 > 0.0).map(|pair| pair.0).sum();
        let total = dot(&census.weights, factors);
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
        Ok(Self {
            rows,
            population: weighted,
            x,
            encoder,
            codes,
            weights,
            mean_weight: total / weighted as f64,
        })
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
