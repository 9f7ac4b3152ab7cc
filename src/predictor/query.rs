//! Prediction: everything that a predictor can say about some rows.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::terms::Need;
use super::{Band, Encoder, Output, Predictor, Regression, Response, Shape};
use crate::data::{Input, Label, Table};
use crate::runtime::error::{Result, invalid};
use crate::runtime::{Context, Runtime};

#[derive(Clone, Copy)]
enum Rows<'a> {
    Numbers(Input<'a>),
    Table(&'a Table),
}

/// Rows to predict, made by [`Predictor::query`] or [`Predictor::query_table`].
#[derive(Clone)]
pub struct Query<'a> {
    predictor: &'a Predictor,
    rows: Rows<'a>,
    /// The basis functions at each row, for [`Basis::Given`](crate::Basis::Given).
    pub basis: Option<ArrayView2<'a, f64>>,
    /// The width functions at each row, for [`Tube::Given`](crate::Tube::Given).
    pub tube: Option<ArrayView2<'a, f64>>,
    /// Threads, limits and hooks.
    pub context: Context,
}

impl Predictor {
    /// A query on numeric columns, in the order of training. The encoder is applied.
    pub fn query<'a>(&'a self, x: impl Into<Input<'a>>) -> Query<'a> {
        Query::new(self, Rows::Numbers(x.into()))
    }

    /// A query on named columns, in any order.
    pub fn query_table<'a>(&'a self, table: &'a Table) -> Query<'a> {
        Query::new(self, Rows::Table(table))
    }

    /// Regression values, or +1 for inliers and −1 for outliers.
    pub fn predict<'a>(&'a self, x: impl Into<Input<'a>>) -> Result<Array1<f64>> {
        self.query(x).values()
    }

    /// A classifier's labels.
    pub fn classify<'a>(&'a self, x: impl Into<Input<'a>>) -> Result<Vec<&'a Label>> {
        self.query(x).labels()
    }

    /// The decision values, as [`Query::decisions`] has them.
    pub fn decision_function<'a>(&'a self, x: impl Into<Input<'a>>) -> Result<Array2<f64>> {
        self.query(x).decisions()
    }
}

impl<'a> Query<'a> {
    fn new(predictor: &'a Predictor, rows: Rows<'a>) -> Self {
        Self { predictor, rows, basis: None, tube: None, context: Context::default() }
    }

    /// The values of a regressor with one response, or +1 for inliers and −1 for outliers.
    pub fn values(&self) -> Result<Array1<f64>> {
        if self.predictor.output == Output::Inlier {
            return self.inliers();
        }
        let values = self.responses()?;
        if values.ncols() > 1 {
            return Err(invalid("model", "predicts several columns: ask it for its responses"));
        }
        Ok(values.remove_axis(Axis(1)))
    }

    /// A regressor's values, with a column for each column of y.
    pub fn responses(&self) -> Result<Array2<f64>> {
        let regression = self.regression()?;
        let all = self.encoded(|runtime, x| self.regress(regression, runtime, x))?;
        if regression.quantiles.is_empty() {
            Ok(all)
        } else {
            Ok(all.slice_axis(Axis(1), (..1).into()).to_owned())
        }
    }

    /// A regressor's quantiles, with a column for each of its ascending levels. They never cross.
    pub fn quantiles(&self) -> Result<Array2<f64>> {
        let regression = self.regression()?;
        if regression.quantiles.is_empty() {
            return Err(invalid("model", "was fitted without quantiles"));
        }
        Ok(self
            .encoded(|runtime, x| self.regress(regression, runtime, x))?
            .slice_axis(Axis(1), (1..).into())
            .to_owned())
    }

    /// The lower and upper edge of the fitted tube: two columns for each response. The tube describes
    /// the training loss, and is not a prediction interval.
    pub fn tube(&self) -> Result<Array2<f64>> {
        let tubed =
            |regression: &&Regression| regression.responses.iter().all(|response| response.tube.is_some());
        let regression =
            self.predictor.regression().filter(tubed).ok_or_else(|| invalid("model", "has no tube"))?;
        self.encoded(|runtime, x| {
            let centres = self.regress(regression, runtime, x)?;
            let mut edges = Array2::zeros((x.rows(), 2 * regression.responses.len()));
            for (k, response) in regression.responses.iter().enumerate() {
                let half = self.half_widths(response, runtime, x)?;
                edges.column_mut(2 * k).assign(&(&centres.column(k) - &half));
                edges.column_mut(2 * k + 1).assign(&(&centres.column(k) + &half));
            }
            Ok(edges)
        })
    }

    /// The lower and upper end of the calibrated prediction interval.
    pub fn interval(&self) -> Result<Array2<f64>> {
        Ok(self.value_and_interval()?.slice_axis(Axis(1), (1..).into()).to_owned())
    }

    /// The prediction, then the two ends of [`Self::interval`], for the work of one query.
    pub fn value_and_interval(&self) -> Result<Array2<f64>> {
        let calibration =
            self.predictor.calibration().ok_or_else(|| invalid("model", "has no calibrated interval"))?;
        let band = self.band(calibration.shape)?;
        let ends = calibration.interval(&band)?;
        Ok(ndarray::stack![Axis(1), band.centre, ends.column(0), ends.column(1)])
    }

    /// The first response's predictions with the band about them, which a
    /// [`Calibration`](crate::Calibration) stretches.
    pub fn band(&self, shape: Shape) -> Result<Band> {
        let regression = self.regression()?;
        self.encoded(|runtime, x| {
            let values = self.regress(regression, runtime, x)?;
            let (centre, levels) = (values.column(0), regression.quantiles.len());
            match shape {
                Shape::Quantiles if levels == 0 => Err(invalid("model", "was fitted without quantiles")),
                Shape::Quantiles => Band::between(values.column(1), Some(centre), values.column(levels)),
                Shape::Tube => {
                    let half = self.half_widths(&regression.responses[0], runtime, x)?;
                    Ok(Band { centre: centre.to_owned(), below: half.clone(), above: half })
                }
            }
        })
    }

    /// The terms' decision values, with the columns that the [`Output`] lists.
    pub fn decisions(&self) -> Result<Array2<f64>> {
        let count = self.predictor.terms.outputs();
        self.encoded(|runtime, x| self.tabulate(runtime, x, count, &transpose))
    }

    /// A score for each class: its logit, or its votes and less than ±⅓ for its decision values.
    pub fn scores(&self) -> Result<Array2<f64>> {
        self.by_class(Output::scores)
    }

    /// The probability of each class.
    pub fn probabilities(&self) -> Result<Array2<f64>> {
        if !self.predictor.output.has_probabilities() {
            return Err(invalid("model", "has no probabilities"));
        }
        self.by_class(Output::probabilities)
    }

    /// The place in [`Predictor::classes`] of the class with the highest score.
    pub fn class_indices(&self) -> Result<Vec<usize>> {
        let classes = self.class_count()?;
        let need = if self.predictor.output.has_probabilities() { Need::Values } else { Need::Signs };
        let winners = |decisions: ArrayView2<f64>, out: &mut [usize]| {
            for (out, scores) in out.iter_mut().zip(self.predictor.output.scores(decisions).columns()) {
                *out = (1..classes)
                    .fold(0, |best, class| if scores[class] > scores[best] { class } else { best });
            }
        };
        self.encoded(|runtime, x| self.predictor.terms.map(runtime, x, self.basis, need, 1, &winners))
    }

    /// The label of the class with the highest score.
    pub fn labels(&self) -> Result<Vec<&'a Label>> {
        Ok(self.class_indices()?.into_iter().map(|class| &self.predictor.classes()[class]).collect())
    }

    fn inliers(&self) -> Result<Array1<f64>> {
        let signs = |decisions: ArrayView2<f64>, out: &mut [f64]| {
            out.iter_mut()
                .zip(decisions)
                .for_each(|(out, &value)| *out = if value >= 0.0 { 1.0 } else { -1.0 });
        };
        self.encoded(|runtime, x| self.predictor.terms.map(runtime, x, self.basis, Need::Signs, 1, &signs))
            .map(Array1::from)
    }

    fn regression(&self) -> Result<&'a Regression> {
        self.predictor.regression().ok_or_else(|| match self.predictor.output {
            Output::Inlier => invalid("model", "is not a regressor"),
            _ => invalid("model", "is a classifier: ask it for labels"),
        })
    }

    fn class_count(&self) -> Result<usize> {
        Some(self.predictor.classes().len())
            .filter(|&count| count > 0)
            .ok_or_else(|| invalid("model", "is not a classifier"))
    }

    /// A column for each response, then one for each quantile.
    fn regress(&self, regression: &Regression, runtime: &Runtime, x: Input) -> Result<Array2<f64>> {
        let count = self.predictor.terms.outputs();
        if count == 1 && regression.responses[0].clip.is_none() {
            return self.tabulate(runtime, x, count, &transpose);
        }
        self.tabulate(runtime, x, count, &|decisions, out| {
            let rows = decisions.columns().into_iter().zip(out.chunks_exact_mut(count));
            rows.for_each(|(decisions, out)| regression.predict(decisions, out));
        })
    }

    fn half_widths(&self, response: &Response, runtime: &Runtime, x: Input) -> Result<Array1<f64>> {
        let scales = self.predictor.terms.expansion().map_or(&[][..], |expansion| &expansion.scales);
        let tube = response.tube.as_ref();
        tube.map_or_else(
            || Ok(Array1::zeros(x.rows())),
            |tube| tube.half_widths(runtime, x, scales, self.tube),
        )
    }

    fn by_class(&self, convert: fn(&Output, ArrayView2<f64>) -> Array2<f64>) -> Result<Array2<f64>> {
        let classes = self.class_count()?;
        self.encoded(|runtime, x| {
            self.tabulate(runtime, x, classes, &|decisions, out| {
                transpose(convert(&self.predictor.output, decisions).view(), out)
            })
        })
    }

    /// The matrix whose `columns` values for each row `emit` makes of the decision values.
    fn tabulate(
        &self,
        runtime: &Runtime,
        x: Input,
        columns: usize,
        emit: &(dyn Fn(ArrayView2<f64>, &mut [f64]) + Sync),
    ) -> Result<Array2<f64>> {
        let values = self.predictor.terms.map(runtime, x, self.basis, Need::Values, columns, emit)?;
        Ok(Array2::from_shape_vec((x.rows(), columns), values).expect("`columns` values for each row"))
    }

    /// Runs `work` on the rows as features.
    fn encoded<T>(&self, work: impl FnOnce(&Runtime, Input) -> Result<T>) -> Result<T> {
        let runtime = &Runtime::start(&self.context)?;
        let features = match (self.rows, &self.predictor.encoder, &self.predictor.feature_names) {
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

/// Writes a batch that has a column for each row as those rows.
fn transpose(batch: ArrayView2<f64>, out: &mut [f64]) {
    match batch.as_slice() {
        Some(values) if batch.nrows() == 1 => out.copy_from_slice(values),
        _ => out.iter_mut().zip(batch.t()).for_each(|(out, value)| *out = *value),
    }
}
