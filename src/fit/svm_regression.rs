//! The quadratic models with one decision function: `Svr`, `NuSvr` and `OneClassSvm`.

use ndarray::{Array2, ArrayView1};

use super::formulations::Sample;
use super::training::{Training, check_cost, qp_settings};
use super::{Estimator, FitOptions, Model, NuSvr, OneClassSvm, Regressor, Report, Svr};
use crate::data::Input;
use crate::kernel::Source;
use crate::linalg::{dot, gather, nonzero, spread};
use crate::predictor::{FittedTube, Output};
use crate::runtime::Status;
use crate::runtime::error::{Result, invalid, require_fraction, require_non_negative};
use crate::solve::qp::{self, Solution};

/// The rejection threshold is lowered by this fraction, so that rounding rejects no row on it.
const THRESHOLD_SLACK: f64 = 1e-11;
/// A decision value's rounding error, as a fraction of K[i, i] times the coefficients' norm.
const DECISION_ROUNDING: f64 = 1e-14;
/// The standard deviation of normal targets, in median distances from their median.
const DEVIATION: f64 = 1.5;
/// A stalled fit that is off by this many times the largest target is no model at all.
const SWAMPED: f64 = 1e3;
/// Large targets tighten the tolerance down to this. libsvm's f32 kernel values allow no more.
const TIGHTEST_TOL: f64 = 1e-8;

impl Regressor for Svr {
    fn fit_with<'a>(
        &self,
        x: impl Into<Input<'a>>,
        y: impl Into<ArrayView1<'a, f64>>,
        options: &FitOptions,
    ) -> Result<Model> {
        let settings = qp_settings(self.tol, self.max_iter, self.shrinking, self.cache_size)?;
        check_cost(self.c)?;
        require_non_negative("epsilon", self.epsilon)?;
        let training = Training::new(Estimator::Svr(self.clone()), x.into(), options)?;
        let (source, targets) =
            (training.symmetric_source(training.rows.len())?, Targets::new(&training, y.into(), self.c)?);
        let problem = sample(&training, &source).svr(&targets.centred, self.c, self.epsilon, targets.unit);
        let solution = targets.solve(&training, &problem, &settings)?;
        let intercept = targets.shift - solution.levels[0];
        let output = Output::value(Some(FittedTube::constant(self.epsilon)), None);
        let mut model = assemble(&training, solution, intercept, output, (self.tol, Some(targets.unit)))?;
        model.report.check_tube(self.epsilon, &targets.centred);
        Ok(model)
    }
}

impl Regressor for NuSvr {
    fn fit_with<'a>(
        &self,
        x: impl Into<Input<'a>>,
        y: impl Into<ArrayView1<'a, f64>>,
        options: &FitOptions,
    ) -> Result<Model> {
        let settings = qp_settings(self.tol, self.max_iter, self.shrinking, self.cache_size)?;
        check_cost(self.c)?;
        require_fraction("nu", self.nu)?;
        let training = Training::new(Estimator::NuSvr(self.clone()), x.into(), options)?;
        let (source, targets) =
            (training.symmetric_source(training.rows.len())?, Targets::new(&training, y.into(), self.c)?);
        let problem = sample(&training, &source).nu_svr(&targets.centred, self.c, self.nu, targets.unit);
        let solution = targets.solve(&training, &problem, &settings)?;
        let [upper, lower] = solution.levels;
        let output = Output::value(Some(FittedTube::constant(((lower - upper) / 2.0).max(0.0))), None);
        assemble(
            &training,
            solution,
            targets.shift - (upper + lower) / 2.0,
            output,
            (self.tol, Some(targets.unit)),
        )
    }
}

impl OneClassSvm {
    /// Fits on every core, with equal weights.
    pub fn fit<'a>(&self, x: impl Into<Input<'a>>) -> Result<Model> {
        self.fit_with(x, &FitOptions::default())
    }

    /// Fits with weights, limits or other options.
    pub fn fit_with<'a>(&self, x: impl Into<Input<'a>>, options: &FitOptions) -> Result<Model> {
        let settings = qp_settings(self.tol, self.max_iter, self.shrinking, self.cache_size)?;
        require_fraction("nu", self.nu)?;
        let training = Training::new(Estimator::OneClassSvm(self.clone()), x.into(), options)?;
        let source = training.symmetric_source(training.rows.len())?;
        let (sample, diagonal) =
            (sample(&training, &source), source.diagonal(&training.runtime, &training.rows)?);
        let diagonal = diagonal.iter().map(|entry| entry.abs()).sum::<f64>() / diagonal.len() as f64;
        let solution = qp::solve(&training.runtime, &sample.one_class(self.nu, diagonal), &settings)?;
        // Below this only rows on their bound remain, and those weigh at most νW.
        let threshold = solution.least_rising[0].min(solution.levels[0]);
        let rounding = THRESHOLD_SLACK * threshold.abs()
            + DECISION_ROUNDING * diagonal * dot(&solution.coefficients, &solution.coefficients).sqrt();
        assemble(&training, solution, rounding - threshold, Output::Inlier, (self.tol, None))
    }
}

/// The weighted rows' targets about their median, and what `tol` is relative to.
struct Targets {
    centred: Vec<f64>,
    shift: f64,
    unit: f64,
}

impl Targets {
    fn new(training: &Training, y: ArrayView1<f64>, c: f64) -> Result<Self> {
        let (y, weights) =
            (gather(&training.targets(y)?, &training.rows), gather(&training.weights, &training.rows));
        let (shift, typical) = spread(&y, &weights);
        // With a small C the fit varies less than y.
        let pull = c * weights.iter().sum::<f64>() / weights.len() as f64;
        let unit = if typical > 0.0 { (DEVIATION * typical).min(pull) } else { pull };
        Ok(Self { centred: y.iter().map(|y| y - shift).collect(), shift, unit })
    }

    /// Solves to `tol` relative to the unit and, as libsvm does, in the targets' own units too.
    fn solve(&self, training: &Training, problem: &qp::Problem, settings: &qp::Settings) -> Result<Solution> {
        let tol = (settings.tol / self.unit).max(TIGHTEST_TOL).min(settings.tol);
        let mut solution = qp::solve(&training.runtime, problem, &qp::Settings { tol, ..*settings })?;
        if solution.gap <= settings.tol {
            solution.status = Status::Optimal;
        }
        let farthest = self.centred.iter().fold(0.0, |farthest: f64, y| farthest.max(y.abs()));
        if solution.status == Status::Stalled && solution.gap * self.unit > SWAMPED * farthest {
            return Err(invalid(
                "kernel",
                "has a magnitude whose rounding errors swamp the targets: scale the features, or lower gamma, degree or C",
            ));
        }
        Ok(solution)
    }
}

fn sample<'a>(training: &Training, source: &'a Source<'a>) -> Sample<'a> {
    Sample { source, points: training.rows.clone(), weights: gather(&training.weights, &training.rows) }
}

/// `unit` is what `tol` is relative to, if predictions may be rounded that finely.
fn assemble(
    training: &Training,
    solution: Solution,
    intercept: f64,
    output: Output,
    (tol, unit): (f64, Option<f64>),
) -> Result<Model> {
    let (places, coefficients) = nonzero(solution.coefficients);
    let coefficients = Array2::from_shape_fn((1, places.len()), |(_, k)| coefficients[k]);
    let mut expansion =
        training.expansion(gather(&training.rows, &places), Vec::new(), coefficients, vec![intercept])?;
    if let Some(unit) = unit {
        training.allow_single(&mut expansion, tol, unit);
    }
    let mut report = Report::new(solution.status, solution.gap, tol, training.x.rows(), solution.history);
    (report.objective, report.iterations) = (vec![solution.objective], vec![solution.iterations]);
    Ok(Model::new(training.estimator.clone(), expansion, output, report))
}
