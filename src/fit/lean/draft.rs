//! The first half of a fit: the kernels, learned on the sample and joined into one set of terms.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::family::Learner;
use super::linear::Linear;
use super::sample::Sample;
use super::search::search;
use super::splits::split;
use super::trend::trend;
use super::{LeanLoss, MaxTerms};
use crate::data::{compact, tensor};
use crate::fit::{Estimator, Model, Report};
use crate::linalg::spread_sample;
use crate::predictor::{Encoder, LearnedTerms, Output, Terms};
use crate::runtime::error::Result;
use crate::runtime::{Progress, Runtime, Status};
use crate::solve::finish::Solution;
use crate::solve::learn::{Learned, Loss, Targets};

/// The rows to hold out in all, where the search has sizes to compare and where it has not.
const HELD_OUT: [usize; 2] = [300, 80];
/// The rows on which the columns' variances are measured, and the least that one counts as.
const VARIANCE_ROWS: usize = 1024;
const LEAST_VARIANCE: f64 = 1e-3;

/// What a lean model's fit adds to its [`Report`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeanReport {
    /// Each of the caller's columns' share of the variance of the decision values.
    #[serde(with = "tensor")]
    pub importances: Vec<f32>,
    /// The loss that a regressor was finished with: never `Auto`.
    pub loss: Option<LeanLoss>,
}

/// How to learn.
pub(super) struct Plan {
    pub budget: MaxTerms,
    pub seed: u64,
    /// Errors beyond this many times their usual size count only linearly.
    pub outlier: f32,
    /// When the fit began, and its time limit.
    pub clock: (Instant, Option<Duration>),
}

/// Terms whose kernels are fixed, with coefficients that are near the best.
#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    pub encoder: Option<Encoder>,
    /// They give standardised values and quantiles, or logits.
    pub terms: LearnedTerms,
    /// The variance of each of the terms' columns.
    pub variances: Vec<f64>,
    /// What the caller's weights are divided by.
    pub mean_weight: f64,
    /// Their mean square after that, by which uneven weights raise the noise in any sum over the rows.
    pub unevenness: f64,
    /// The factor that calibrates logits on held-out rows.
    pub factor: f64,
    /// The first value's mean absolute error on held-out rows.
    pub held_out_error: f64,
    importances: Vec<f32>,
    cut_short: bool,
    history: Vec<Progress>,
}

impl Draft {
    pub(super) fn learn(runtime: &Runtime, sample: &Sample, loss: &Loss, plan: &Plan) -> Result<Self> {
        let splits =
            split(runtime, sample, loss, HELD_OUT[usize::from(plan.budget != MaxTerms::Auto)], plan.seed)?;
        let linear = Linear::tune(runtime, sample, loss, &splits)?;
        let mut learner = Learner::new(runtime, loss, &splits, plan.seed, plan.clock);
        let choice = search(
            &mut learner,
            plan.budget,
            linear.as_ref().map(|linear| &linear.scores[..]),
            plan.outlier,
        )?;
        let (share, count) = (f64::from(choice.linear_share), choice.members.len());
        let mut parts: Vec<(Learned, f64)> = learner
            .conclude(choice.members)?
            .into_iter()
            .map(|learned| (learned, (1.0 - share) / count as f64))
            .collect();
        if let Some(linear) = linear.filter(|_| share > 0.0) {
            parts.push((linear.fit(runtime, sample, loss)?, share));
        }
        let importances = importances(sample, &parts);
        let (mut terms, mut held_out_error) = (join(sample, loss, parts), 0.0);
        if let Targets::Values { values, columns, .. } = &loss.targets {
            // Quantiles were learned as distances from the first value.
            let mut combinations = terms.combinations();
            let first = combinations.row(0).to_owned();
            combinations.rows_mut().into_iter().skip(*columns).for_each(|mut quantile| quantile += &first);
            terms = terms.recombined(combinations.view());
            let errors = learner.held.iter().zip(choice.scores.iter().step_by(loss.outputs()));
            held_out_error = sample
                .mean_of(errors.map(|(&row, score)| (row, f64::from(score - values[row * columns]).abs())));
            let kernels = terms
                .kernels
                .iter()
                .cloned()
                .chain(trend(sample, &terms, *columns, held_out_error)?)
                .collect();
            terms = LearnedTerms::new(terms.features, kernels, terms.intercepts);
        }
        let Learner { cut_short, history, .. } = learner;
        Ok(Self {
            encoder: sample.encoder.clone(),
            variances: variances(runtime, sample, &terms)?,
            mean_weight: sample.mean_weight,
            unevenness: sample.mean_of(sample.weights.iter().copied().enumerate()),
            factor: choice.factor,
            terms,
            held_out_error,
            importances,
            cut_short,
            history,
        })
    }

    /// The model whose decision values are these combinations of the terms' columns.
    pub(super) fn model(
        &self,
        estimator: Estimator,
        combinations: ArrayView2<f64>,
        output: Output,
        report: Report,
    ) -> Result<Model> {
        let mut terms = self.terms.recombined(combinations);
        if let Output::Softmax(_) = output {
            // Logits need few digits, and many classes have many coefficients.
            let arrays =
                terms.kernels.iter_mut().flat_map(|kernel| [&mut kernel.linear, &mut kernel.coefficients]);
            arrays.for_each(|array| array.mapv_inplace(compact::rounded));
        }
        // A table's columns that no curve reads are not needed for prediction.
        let encoder = self.encoder.as_ref().map(|encoder| {
            let mut used: Vec<usize> = terms
                .kernels
                .iter()
                .flat_map(|kernel| kernel.curves.iter().map(|curve| curve.feature))
                .collect();
            used.sort_unstable();
            used.dedup();
            terms.kernels.iter_mut().for_each(|kernel| {
                kernel.curves.renumber(|feature| used.partition_point(|&other| other < feature))
            });
            terms.features = used.len();
            encoder.keep(&used, |_, _| true)
        });
        let model = Model::new(estimator, Terms::Learned(terms), output, report);
        model.check()?;
        encoder.into_iter().try_fold(model, Model::with_encoder)
    }

    /// The account of a fit that these solves finished.
    pub(super) fn report(
        &self,
        solutions: &[Solution],
        tol: f64,
        rows: usize,
        loss: Option<LeanLoss>,
    ) -> Report {
        let statuses = solutions
            .iter()
            .map(|solution| solution.status)
            .chain(self.cut_short.then_some(Status::TimeLimit));
        let gap = solutions.iter().map(|solution| solution.gap).fold(0.0, f64::max);
        let history = self
            .history
            .iter()
            .chain(solutions.iter().take(1).flat_map(|first| &first.history))
            .cloned()
            .collect();
        let mut report = Report::new(statuses.max().unwrap_or(Status::Optimal), gap, tol, rows, history);
        if self.cut_short && gap <= tol {
            report.warnings[0].message =
                "time_limit was reached while the kernel was learned, so more time may give a better model"
                    .into();
        }
        report.objective = solutions.iter().map(|solution| solution.objective).collect();
        report.iterations = solutions.iter().map(|solution| solution.iterations).collect();
        report.lean = Some(LeanReport { importances: self.importances.clone(), loss });
        report
    }
}

/// The weighted sum of some kernels, or the baseline if there are none.
fn join(sample: &Sample, loss: &Loss, parts: Vec<(Learned, f64)>) -> LearnedTerms {
    let mut intercepts: Vec<f64> =
        loss.baseline.iter().map(|&base| if parts.is_empty() { base.into() } else { 0.0 }).collect();
    let mut kernels = Vec::new();
    for (Learned { mut kernel, intercepts: own, .. }, share) in parts {
        intercepts.iter_mut().zip(own).for_each(|(sum, own)| *sum += share * own);
        kernel.linear *= share;
        kernel.coefficients *= share;
        kernels.extend((kernel.curves.iter().len() > 0 || kernel.n_terms() > 0).then_some(kernel));
    }
    LearnedTerms::new(sample.codes.len(), kernels, intercepts)
}

fn importances(sample: &Sample, parts: &[(Learned, f64)]) -> Vec<f32> {
    let features = sample.encoder.as_ref().map(Encoder::features);
    let mut shares =
        vec![0.0; sample.encoder.as_ref().map_or(sample.codes.len(), |encoder| encoder.columns.len())];
    for (Learned { importances, .. }, share) in parts {
        let total = importances.iter().map(|pair| pair.1).sum::<f64>().max(f64::MIN_POSITIVE);
        for &(feature, importance) in importances {
            shares[features.as_ref().map_or(feature, |features| features[feature].column)] +=
                share * importance / total;
        }
    }
    let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    shares.iter().map(|share| (share / total) as f32).collect()
}

fn variances(runtime: &Runtime, sample: &Sample, terms: &LearnedTerms) -> Result<Vec<f64>> {
    let rows = spread_sample(sample.rows.len(), VARIANCE_ROWS, 0);
    let (x, mut values) = (sample.input().select(runtime, &rows)?, vec![0.0; rows.len() * terms.columns()]);
    terms.fill_columns((&x).into(), 0..rows.len(), &mut values)?;
    let columns = Array2::from_shape_vec((terms.columns(), rows.len()), values)
        .expect("a value for each column and row");
    Ok(columns.rows().into_iter().map(|column| column.var(0.0).max(LEAST_VARIANCE)).collect())
}
