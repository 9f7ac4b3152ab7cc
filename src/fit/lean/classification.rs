//! `LeanClassifier`'s fit. With the draft's columns Φ and coefficients θ₀, the finish minimises
//!
//! ```text
//! ½ Σⱼ λⱼ‖θⱼ − θ₀ⱼ‖² + Σᵢ wᵢ logloss(yᵢ, softmax(Φᵢθ))
//! ```
//!
//! The logits are then scaled about the classes' log frequencies by the factor that suited held-out rows.

use std::time::Instant;

use ndarray::Array2;

use super::LeanClassifier;
use super::census::Census;
use super::design::{Fixed, Truth};
use super::draft::{Draft, Plan};
use super::sample::{Population, Rows, Sample};
use super::weights;
use crate::data::{Input, Label, Labels, Table};
use crate::fit::{Classifier, Estimator, FitOptions, Model};
use crate::predictor::Output;
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid, require, require_finite, require_positive, require_rows};
use crate::solve::finish::{self, Partition, Passes, Softmax};
use crate::solve::learn::Targets;

/// Each class has a coefficient on every other's linear part, so the finish grows with their square.
const MOST_CLASSES: usize = 1_000;
/// λⱼ over column j's variance. The intercept's λ is 1.
const PRIOR_ROWS: f64 = 1000.0;
/// The logit of a class whose weights are all 0.
const NEVER: f64 = -1e3;

impl Classifier for LeanClassifier {
    fn fit_with<'a>(
        &self,
        x: impl Into<Input<'a>>,
        y: impl Into<Labels>,
        options: &FitOptions,
    ) -> Result<Model> {
        self.fit_rows(Rows::Numbers(x.into()), y.into(), options)
    }
}

/// A draft, with what is known of the classes.
pub(super) struct Drafted {
    pub sample: Sample,
    pub draft: Draft,
    /// `class_weight`'s factors.
    pub factors: Vec<f64>,
    baseline: Vec<f32>,
    /// Whether each class has any weight.
    present: Vec<bool>,
}

impl LeanClassifier {
    /// Fits a table as it is.
    pub fn fit_table(&self, table: &Table, y: impl Into<Labels>, options: &FitOptions) -> Result<Model> {
        self.fit_rows(table.into(), y.into(), options)
    }

    pub(crate) fn fit_rows(&self, x: Rows, labels: Labels, options: &FitOptions) -> Result<Model> {
        let runtime = &Runtime::start(&options.context)?;
        let drafted = self.draft(runtime, x, &labels, options, None)?;
        let weight = |row: usize| {
            drafted.factors[labels.index[row]] * options.weights.map_or(1.0, |weights| weights[row])
        };
        drafted.sample.with_all_rows(runtime, x, |features| {
            let design = Fixed::new(&drafted.draft, features, Truth::Classes(&labels.index), &weight);
            self.finish(runtime, &drafted, &Partition::new(runtime, &design)?, labels.classes.clone())
        })
    }

    pub(super) fn draft(
        &self,
        runtime: &Runtime,
        x: Rows,
        labels: &Labels,
        options: &FitOptions,
        elsewhere: Option<&Census>,
    ) -> Result<Drafted> {
        let (clock, count) = ((Instant::now(), options.context.time_limit), labels.classes.len());
        require_positive("tol", self.tol)?;
        x.check(options.weights)?;
        require_rows("y", labels.index.len(), x.count())?;
        require(count <= MOST_CLASSES, "y", "of at most 1,000 classes", count)?;
        require_finite(
            "y",
            labels
                .classes
                .iter()
                .filter_map(|label| if let Label::Real(value) = label { Some(*value) } else { None }),
        )?;
        let row = |row: usize| (labels.index[row], options.weights.map_or(1.0, |weights| weights[row]));
        let population = Population::new(x.count(), count, &row, elsewhere);
        let (classes, totals) = (labels.classes.clone(), &population.census.weights);
        let factors = self.class_weight.factors(&Labels { classes, index: (0..count).collect() }, totals)?;
        let present: Vec<bool> =
            totals.iter().zip(&factors).map(|(total, factor)| total * factor > 0.0).collect();
        if present.iter().filter(|present| **present).count() < 2 {
            return Err(invalid(
                "y",
                "needs at least two classes with a weight above zero, got 1 class or none",
            ));
        }
        let sample = Sample::draw(runtime, &options.context, x, &population, &factors, self.random_state)?;
        let targets =
            Targets::Classes { index: sample.rows.iter().map(|&row| labels.index[row]).collect(), count };
        let loss = weights::loss(&sample, targets);
        let draft = Draft::learn(
            runtime,
            &sample,
            &loss,
            &Plan { budget: self.max_terms, seed: self.random_state, outlier: f32::MAX, clock },
        )?;
        Ok(Drafted { sample, draft, factors, baseline: loss.baseline, present })
    }

    /// Solves for the coefficients on all the rows, which `passes` reach.
    pub(super) fn finish(
        &self,
        runtime: &Runtime,
        drafted: &Drafted,
        passes: &dyn Passes,
        classes: Vec<Label>,
    ) -> Result<Model> {
        let (Drafted { sample, draft, factors, baseline, present }, rows) =
            (drafted, drafted.sample.population);
        let learned = draft.terms.combinations();
        let prior: Vec<f64> = learned.iter().copied().collect();
        let mut ridge: Vec<f64> =
            draft.variances.iter().map(|variance| PRIOR_ROWS * draft.unevenness * variance).collect();
        ridge[0] = 1.0;
        let problem = Softmax { classes: classes.len(), ridge: &ridge, prior: &prior, start: &prior };
        let solution = finish::softmax(runtime, passes, &problem, self.tol)?;
        // Where the finish saw many rows that the learning did not, it has calibrated the logits itself.
        let factor = draft.factor.powf(sample.rows.len() as f64 / rows as f64);
        let combinations = Array2::from_shape_fn(learned.dim(), |(class, j)| {
            let base = if j == 0 { f64::from(baseline[class]) } else { 0.0 };
            if present[class] {
                base + factor * (solution.theta[class * learned.ncols() + j] - base)
            } else {
                f64::from(j == 0) * NEVER
            }
        });
        let mut report = draft.report(&[solution], self.tol, rows, None);
        report.class_weight.clone_from(factors);
        draft.model(
            Estimator::LeanClassifier(self.clone()),
            combinations.view(),
            Output::Softmax(classes),
            report,
        )
    }
}
