//! Prediction: everything that a model can say about some rows.

use ndarray::{Array1, Array2, ArrayView2, Axis, stack};

use super::Encoder;
use crate::data::Input;
use crate::data::Label;
use crate::data::Table;
use crate::fit::{Model, Output};
use crate::predictor::expansion::pairs;
use crate::runtime::error::{Result, invalid};
use crate::runtime::{Context, Runtime};

#[derive(Clone, Copy)]
enum Rows<'a> {
    Numbers(Input<'a>),
    Table(&'a Table),
}

/// Rows to predict, made by [`Model::query`] or [`Model::query_table`].
#[derive(Clone)]
pub struct Query<'a> {
    model: &'a Model,
    rows: Rows<'a>,
    /// The basis functions at each row, for [`Basis::Given`](crate::Basis::Given).
    pub basis: Option<ArrayView2<'a, f64>>,
    /// The width functions at each row, for [`Tube::Given`](crate::Tube::Given).
    pub tube: Option<ArrayView2<'a, f64>>,
    /// Threads, limits and hooks.
    pub context: Context,
}

impl Model {
    /// A query on numeric columns, in the order of training. The model's encoder is applied.
    pub fn query<'a>(&'a self, x: impl Into<Input<'a>>) -> Query<'a> {
        Query {
            model: self,
            rows: Rows::Numbers(x.into()),
            basis: None,
            tube: None,
            context: Context::default(),
        }
    }

    /// A query on named columns, in any order.
    pub fn query_table<'a>(&'a self, table: &'a Table) -> Query<'a> {
        Query { model: self, rows: Rows::Table(table), basis: None, tube: None, context: Context::default() }
    }
}

impl<'a> Query<'a> {
    /// Regression values, or +1 for inliers and −1 for outliers.
    pub fn values(&self) -> Result<Array1<f64>> {
        match self.model.output {
            Output::Label(_) => Err(invalid("model", "is a classifier: ask it for labels")),
            Output::Value => self.encoded(|runtime, x| self.fit(runtime, x)),
            Output::Inlier => Ok(self
                .encoded(|runtime, x| self.fit(runtime, x))?
                .mapv(|value| if value >= 0.0 { 1.0 } else { -1.0 })),
        }
    }

    /// The kernel expansion's values: one column, or one for each pair of three or more classes.
    pub fn decisions(&self) -> Result<Array2<f64>> {
        let width = self.model.intercept().len();
        if width == 1 {
            return Ok(self.encoded(|runtime, x| self.fit(runtime, x))?.insert_axis(Axis(1)));
        }
        self.table(width, |decisions, out| {
            out.iter_mut().zip(decisions.t()).for_each(|(out, value)| *out = *value)
        })
    }

    /// A score for each class: its votes, and less than ±⅓ for the sum of its decision values.
    pub fn scores(&self) -> Result<Array2<f64>> {
        let classes = self.class_count()?;
        self.table(classes, |decisions, out| {
            out.iter_mut().zip(scores(classes, decisions).t()).for_each(|(out, score)| *out = *score)
        })
    }

    /// The place in [`Model::classes`] of the class with the highest score.
    pub fn class_indices(&self) -> Result<Vec<usize>> {
        let classes = self.class_count()?;
        let winners = |decisions: ArrayView2<f64>, out: &mut [usize]| {
            for (out, scores) in out.iter_mut().zip(scores(classes, decisions).columns()) {
                *out = (1..classes)
                    .fold(0, |best, class| if scores[class] > scores[best] { class } else { best });
            }
        };
        self.encoded(|runtime, x| self.model.expansion.map(runtime, x, 1, winners))
    }

    /// The label of the class with the highest score.
    pub fn labels(&self) -> Result<Vec<&'a Label>> {
        Ok(self.class_indices()?.into_iter().map(|class| &self.model.classes()[class]).collect())
    }

    /// The lower and upper edge of the fitted tube. It describes the training loss, and is not a
    /// prediction interval.
    pub fn tube(&self) -> Result<Array2<f64>> {
        if self.model.tube.is_none() {
            return Err(invalid("model", "has no tube"));
        }
        self.band(1.0, 0.0)
    }

    /// The lower and upper end of the calibrated prediction interval.
    pub fn interval(&self) -> Result<Array2<f64>> {
        let calibration =
            self.model.calibration.ok_or_else(|| invalid("model", "has no calibrated interval"))?;
        self.band(calibration.scale, calibration.floor)
    }

    fn band(&self, scale: f64, floor: f64) -> Result<Array2<f64>> {
        self.encoded(|runtime, x| {
            let centre = self.fit(runtime, x)?;
            let tube =
                self.model.tube.as_ref().map(|tube| tube.half_widths(runtime, x, self.tube)).transpose()?;
            let half = (tube.unwrap_or_else(|| Array1::zeros(x.rows())) + floor) * scale;
            Ok(stack![Axis(1), &centre - &half, &centre + &half].as_standard_layout().into_owned())
        })
    }

    fn class_count(&self) -> Result<usize> {
        Some(self.model.classes().len())
            .filter(|&count| count > 0)
            .ok_or_else(|| invalid("model", "is not a classifier"))
    }

    /// The one decision function, with its basis.
    fn fit(&self, runtime: &Runtime, x: Input) -> Result<Array1<f64>> {
        let copy = |decisions: ArrayView2<f64>, out: &mut [f64]| {
            out.iter_mut().zip(decisions).for_each(|(out, value)| *out = *value)
        };
        let mut values = self.model.expansion.map(runtime, x, 1, copy)?;
        self.model.estimator.basis().add(x, self.basis, &self.model.basis_coef, &mut values)?;
        Ok(values.into())
    }

    fn table(&self, width: usize, emit: impl Fn(ArrayView2<f64>, &mut [f64]) + Sync) -> Result<Array2<f64>> {
        let values = self.encoded(|runtime, x| self.model.expansion.map(runtime, x, width, emit))?;
        Ok(Array2::from_shape_vec((values.len() / width, width), values)
            .expect("`width` values for each row"))
    }

    /// Runs `work` on the rows as features.
    fn encoded<T>(&self, work: impl FnOnce(&Runtime, Input) -> Result<T>) -> Result<T> {
        let runtime = &Runtime::start(&self.context)?;
        let features = match (self.rows, &self.model.encoder, &self.model.feature_names) {
            (Rows::Numbers(x), None, _) => return work(runtime, x),
            (Rows::Numbers(x), Some(encoder), _) => encoder.encode_numbers(runtime, x)?,
            (Rows::Table(table), Some(encoder), _) => encoder.encode_table(runtime, table)?,
            (Rows::Table(table), None, Some(names)) => {
                Encoder::identity(names).encode_table(runtime, table)?
            }
            (Rows::Table(_), None, None) => {
                return Err(invalid("model", "was fitted without column names: give it an array"));
            }
        };
        work(runtime, (&features).into())
    }
}

/// One row for each class, from one for each pair.
fn scores(classes: usize, decisions: ArrayView2<f64>) -> Array2<f64> {
    let shape = (classes, decisions.ncols());
    let (mut votes, mut sums) = (Array2::<f64>::zeros(shape), Array2::<f64>::zeros(shape));
    let sign = if classes == 2 { -1.0 } else { 1.0 };
    for ((i, j), values) in pairs(classes).zip(decisions.rows()) {
        votes.row_mut(i).zip_mut_with(&values, |votes, value| *votes += f64::from(sign * value >= 0.0));
        votes.row_mut(j).zip_mut_with(&values, |votes, value| *votes += f64::from(sign * value < 0.0));
        sums.row_mut(i).scaled_add(sign, &values);
        sums.row_mut(j).scaled_add(-sign, &values);
    }
    votes.zip_mut_with(&sums, |votes, sum| *votes += sum / (3.0 * (sum.abs() + 1.0)));
    votes
}
