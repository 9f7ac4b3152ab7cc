//! `LeanRegressor`'s fit. With the draft's columns Φ and coefficients θ₀, the finish minimises
//!
//! ```text
//! tube       Σⱼ pⱼ|θⱼ − θ₀ⱼ| + Σᵢ wᵢ (max(0, |yᵢ − Φᵢθ| − ε) + νε)
//! quantile   Σⱼ pⱼ|θⱼ − θ₀ⱼ| + Σᵢ wᵢ pinball(yᵢ − Φᵢθ)
//! squared    Σⱼ λⱼ(θⱼ − θ₀ⱼ)² + Σᵢ wᵢ (yᵢ − Φᵢθ)²
//! ```
//!
//! The penalties are about θ₀, which holds what the learning's priors and averaging gained. Each pⱼ is
//! about the pull that noise alone exerts on column j, so a coefficient moves where the rows demand it.

use std::time::Instant;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use super::census::Census;
use super::design::{Fixed, Truth};
use super::draft::{Draft, Plan};
use super::sample::{Population, Rows, Sample};
use super::scales::{Scale, Scales};
use super::weights;
use super::{LeanLoss, LeanRegressor};
use crate::data::{Input, Table};
use crate::fit::training::check_values;
use crate::fit::{Estimator, FitOptions, Model, Regressor};
use crate::linalg::quantile;
use crate::predictor::{FittedTube, LearnedTerms, Output, Regression, Response};
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::solve::finish::{self, Linear, Moments, Partition, Passes, Solution};
use crate::solve::learn::Targets;

/// In learning, errors count only linearly beyond this many times their usual size: for the tube, until
/// the loss is chosen, and for squared error.
const OUTLIERS: [f32; 3] = [1.5, 5.0, 50.0];
/// Standardised targets are held within this, for the learner's f32.
const LARGEST: f64 = 1e4;
/// Smaller residuals, in units of the targets' spread, are rounding error.
const LEAST_RESIDUAL: f64 = 1e-7;
/// pⱼ, in standard deviations of the noise's pull.
const THRESHOLD: f64 = 1.5;
/// The tube starts this wide, in units of the mean absolute residual.
const FIRST_HALF_WIDTH: f64 = 0.8;
/// λⱼ over column j's variance: the rows that it takes to move a coefficient half way.
const PRIOR_ROWS: f64 = 1000.0;
/// Squared error is clearly better if it lowers the expected squared error by this fraction.
const CLEARLY: f64 = 0.004;
/// So it is if the tube's mean residual is also this many standard errors from 0.
const OFF_CENTRE: f64 = 2.0;
/// The rows that are evaluated in one task.
const BATCH: usize = 1024;

impl Regressor for LeanRegressor {
    fn fit_with<'a>(
        &self,
        x: impl Into<Input<'a>>,
        y: impl Into<ArrayView1<'a, f64>>,
        options: &FitOptions,
    ) -> Result<Model> {
        self.fit_columns(x.into(), y.into().insert_axis(Axis(1)), options)
    }
}

impl LeanRegressor {
    /// Fits a table as it is.
    pub fn fit_table<'a>(
        &self,
        table: &'a Table,
        y: impl Into<ArrayView1<'a, f64>>,
        options: &FitOptions,
    ) -> Result<Model> {
        self.fit_columns(table, y.into().insert_axis(Axis(1)), options)
    }

    /// Fits every column of `y`, with shared terms.
    pub fn fit_columns<'a>(
        &self,
        x: impl Into<Rows<'a>>,
        y: ArrayView2<f64>,
        options: &FitOptions,
    ) -> Result<Model> {
        let (x, runtime) = (x.into(), &Runtime::start(&options.context)?);
        let drafted = self.draft(runtime, x, y, options, None)?;
        let weight = |row: usize| options.weights.map_or(1.0, |weights| weights[row]);
        drafted.sample.with_all_rows(runtime, x, |features| {
            let design = Fixed::new(&drafted.draft, features, Truth::Values(y, &drafted.scales), &weight);
            self.finish(runtime, &drafted, &Partition::new(runtime, &design)?)
        })
    }

    pub(super) fn draft(
        &self,
        runtime: &Runtime,
        x: Rows,
        y: ArrayView2<f64>,
        options: &FitOptions,
        elsewhere: Option<&Census>,
    ) -> Result<Drafted> {
        let clock = (Instant::now(), options.context.time_limit);
        self.check(y.ncols())?;
        x.check(options.weights)?;
        y.columns().into_iter().try_for_each(|column| check_values("y", column, x.count()))?;
        let row = |row: usize| (0, options.weights.map_or(1.0, |weights| weights[row]));
        let population = Population::new(x.count(), 1, &row, elsewhere);
        let sample = Sample::draw(runtime, &options.context, x, &population, &[1.0], self.random_state)?;
        let y = y.select(Axis(0), &sample.rows);
        let mut scales = Scales::measure(y.view(), &sample.weights);
        let y = Array2::from_shape_fn(y.dim(), |(row, column)| scales.0[column].standard(y[[row, column]]));
        let targets = Targets::Values {
            values: y.iter().map(|y| y.clamp(-LARGEST, LARGEST) as f32).collect(),
            columns: y.ncols(),
            quantiles: self.levels().iter().map(|&level| level as f32).collect(),
        };
        let loss = weights::loss(&sample, targets);
        let outlier = match self.loss_for(&scales) {
            LeanLoss::Tube => OUTLIERS[0],
            LeanLoss::Auto => OUTLIERS[1],
            LeanLoss::Squared => OUTLIERS[2],
        };
        let draft = Draft::learn(
            runtime,
            &sample,
            &loss,
            &Plan { budget: self.max_terms, seed: self.random_state, outlier, clock },
        )?;
        for (scale, errors) in scales.0.iter_mut().zip(errors(runtime, &sample, &draft.terms, &y)?) {
            scale.residual = sample.mean_of(errors.into_iter().enumerate()).max(LEAST_RESIDUAL);
        }
        Ok(Drafted { sample, y, scales, draft })
    }

    /// Solves for the coefficients on all the rows, which `passes` reach.
    pub(super) fn finish(&self, runtime: &Runtime, drafted: &Drafted, passes: &dyn Passes) -> Result<Model> {
        let (Drafted { sample, y, scales, draft }, rows) = (drafted, drafted.sample.population);
        let (loss, solutions) = self.solve(runtime, draft, passes, scales)?;
        let mut combinations = draft.terms.combinations();
        let changes = solutions.iter().flat_map(|solution| solution.theta.chunks(passes.columns()));
        for (output, (mut row, change)) in combinations.rows_mut().into_iter().zip(changes).enumerate() {
            row.scaled_add(scales.of(output).1.residual, &ArrayView1::from(change));
        }
        let half_widths: Vec<f64> = if loss == LeanLoss::Tube {
            scales.0.iter().zip(&solutions).map(|(scale, tube)| scale.residual * tube.eps).collect()
        } else {
            let errors = errors(runtime, sample, &draft.terms.recombined(combinations.view()), y)?;
            errors
                .iter()
                .map(
                    |errors| {
                        if self.nu < 1.0 { quantile(errors, &sample.weights, 1.0 - self.nu) } else { 0.0 }
                    },
                )
                .collect()
        };
        // Training residuals are smaller than those of new rows, and so are their quantiles.
        let seen = sample.rows.len() as f64 / rows as f64;
        let stretch = 1.0 + seen * ((draft.held_out_error / scales.0[0].residual).max(1.0) - 1.0);
        let first = combinations.row(0).to_owned();
        for (output, mut row) in combinations.rows_mut().into_iter().enumerate() {
            if output >= y.ncols() {
                row.zip_mut_with(&first, |quantile, value| *quantile = value + stretch * (*quantile - value));
            }
            row *= scales.of(output).1.spread;
            row[0] += scales.of(output).1.centre;
        }
        let has_trend = draft.terms.kernels().iter().any(|kernel| kernel.curves.extrapolate);
        let responses = scales.0.iter().zip(half_widths).map(|(scale, half_width)| Response {
            tube: Some(FittedTube::constant(scale.spread * half_width)),
            clip: Some(scale.clip(has_trend)),
        });
        let output = Output::Values(Regression::new(responses.collect(), self.levels().to_vec()));
        let report = draft.report(&solutions, self.tol, rows, Some(loss));
        draft.model(Estimator::LeanRegressor(self.clone()), combinations.view(), output, report)
    }

    /// The loss, as far as the targets alone decide it.
    fn loss_for(&self, scales: &Scales) -> LeanLoss {
        if self.loss == LeanLoss::Auto && scales.0.iter().any(Scale::is_lopsided) {
            LeanLoss::Squared
        } else {
            self.loss
        }
    }

    /// The loss that is kept, and the changes to the draft: those of the values, in one
    /// solution or several, and then those of the quantiles.
    fn solve(
        &self,
        runtime: &Runtime,
        draft: &Draft,
        passes: &dyn Passes,
        scales: &Scales,
    ) -> Result<(LeanLoss, Vec<Solution>)> {
        let (count, levels, columns, asked) =
            (passes.columns(), self.levels(), scales.0.len(), self.loss_for(scales));
        let unchanged = vec![0.0; (columns + levels.len()) * count];
        let moments = Moments::measure(passes, &unchanged)?;
        // The intercept is free.
        let by_variance = |size: &dyn Fn(f64) -> f64| -> Vec<f64> {
            [0.0].into_iter().chain(draft.variances[1..].iter().map(|&variance| size(variance))).collect()
        };
        let tubes = (0..columns)
            .filter(|_| asked != LeanLoss::Squared)
            .map(|output| (output, finish::Loss::Tube { nu: self.nu }, self.nu));
        let quantiles = levels
            .iter()
            .zip(columns..)
            .map(|(&level, output)| (output, finish::Loss::Quantile { level }, level * (1.0 - level)));
        let penalties = |pull: f64| {
            by_variance(&|variance| {
                THRESHOLD * (pull * variance * moments.weight() * draft.unevenness).sqrt()
            })
        };
        let losses: Vec<_> =
            tubes.chain(quantiles).map(|(output, loss, pull)| (output, loss, penalties(pull))).collect();
        let problems: Vec<Linear> = losses
            .iter()
            .map(|(output, loss, penalties)| Linear {
                output: *output,
                loss: *loss,
                cost: 1.0,
                penalties,
                start: &unchanged[..count],
                eps: FIRST_HALF_WIDTH,
            })
            .collect();
        let mut solutions = finish::linear(runtime, passes, &moments, &problems, self.tol)?;
        if asked == LeanLoss::Tube {
            return Ok((LeanLoss::Tube, solutions));
        }
        let mut ridge = by_variance(&|variance| PRIOR_ROWS * draft.unevenness * variance);
        ridge[0] = self.tol;
        let mut squared = moments.ridge(runtime, &ridge, &unchanged[..columns * count])?;
        squared.theta.truncate(columns * count);
        if asked == LeanLoss::Auto {
            let tubes: Vec<f64> = solutions[..columns].iter().flat_map(|tube| &tube.theta).copied().collect();
            // Mallows's Cp: the training error understates that of new rows by twice the degrees of freedom.
            let optimism = 2.0 * (moments.degrees_of_freedom(runtime, &ridge)? + 1.0) / moments.rows();
            // The intercept alone has little of that, so a tube that is off centre shows sooner.
            let mut centred = tubes.clone();
            centred
                .iter_mut()
                .step_by(count)
                .zip(moments.mean_residuals(&tubes))
                .for_each(|(intercept, mean)| *intercept += mean);
            let loses = |other: &[f64], optimism: f64| {
                moments.squared_error(&tubes)
                    > moments.squared_error(other) * (1.0 + CLEARLY + draft.unevenness * optimism)
            };
            if !loses(&squared.theta, optimism) && !loses(&centred, OFF_CENTRE.powi(2) / moments.rows()) {
                return Ok((LeanLoss::Tube, solutions));
            }
        }
        solutions.splice(..solutions.len() - levels.len(), [squared]);
        Ok((LeanLoss::Squared, solutions))
    }
}

/// A draft, with the sample that it was learned on and its standardised targets.
pub(super) struct Drafted {
    pub sample: Sample,
    y: Array2<f64>,
    pub scales: Scales,
    pub draft: Draft,
}

/// The absolute errors on the sample, for each column of `y`.
fn errors(
    runtime: &Runtime,
    sample: &Sample,
    terms: &LearnedTerms,
    y: &Array2<f64>,
) -> Result<Vec<Vec<f64>>> {
    let mut errors = y.clone();
    let batches = errors.axis_chunks_iter_mut(Axis(0), BATCH).enumerate();
    runtime.each(batches, y.nrows() as f64 * 300.0, |(number, mut errors)| {
        let decisions = terms.decisions(sample.input(), number * BATCH..number * BATCH + errors.nrows())?;
        errors
            .indexed_iter_mut()
            .for_each(|((row, column), error)| *error = (*error - decisions[[column, row]]).abs());
        Ok(())
    })?;
    Ok(errors.columns().into_iter().map(|column| column.to_vec()).collect())
}
