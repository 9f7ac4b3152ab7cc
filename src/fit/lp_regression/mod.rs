//! ν-LPR, ε-LPR and quantile regression, as problems for the one linear-programming solver.

mod automatic;
mod design;
mod estimates;
mod formulation;
mod ladder;
mod model;
mod rows;
mod ties;
mod trend;
mod widths;

use std::cell::OnceCell;

use ndarray::ArrayView1;

use super::adaptive::Adaptation;
use super::training::{Training, check_cost};
use super::{Cost, Estimator, FitOptions, Lpr, Model, NuLpr, QuantileLpr, Regressor, Warning};
use crate::data::Input;
use crate::kernel::KernelKind;
use crate::linalg::{gather, spread_sample};
use crate::predictor::{Basis, Tube};
use crate::runtime::Status;
use crate::runtime::error::{
    Result, invalid, require, require_fraction, require_non_negative, require_positive,
};
use crate::solve::lp::{Log, Settings};
use formulation::Formulation;
use rows::Rows;

/// The entries of a given kernel's diagonal that are compared, and how far they may differ.
const DIAGONAL_SAMPLE: usize = 64;
const DIAGONAL_ROUNDING: f64 = 1e-4;

/// What tells the three models apart.
#[derive(Clone, Copy)]
enum Loss {
    Nu(f64, Tube),
    Epsilon(f64),
    Quantile(f64),
}

struct Job {
    loss: Loss,
    c: Cost,
    basis: Basis,
    scale_columns: Option<bool>,
    clip: bool,
    max_terms: Option<usize>,
    settings: Settings,
}

macro_rules! regressor {
    ($name:ident, $params:ident => $loss:expr) => {
        impl Regressor for $name {
            fn fit_with<'a>(
                &self,
                x: impl Into<Input<'a>>,
                y: impl Into<ArrayView1<'a, f64>>,
                options: &FitOptions,
            ) -> Result<Model> {
                let $params = self;
                let Self { c, basis, scale_columns, clip, max_terms, tol, solver, max_iter, .. } = *self;
                let job = Job {
                    loss: $loss,
                    c,
                    basis,
                    scale_columns,
                    clip,
                    max_terms,
                    settings: Settings { method: solver, tol, max_iter },
                };
                job.fit(Estimator::$name(self.clone()), x.into(), y.into(), options)
            }
        }
    };
}

regressor!(NuLpr, params => Loss::Nu(params.nu, params.tube));
regressor!(Lpr, params => Loss::Epsilon(params.epsilon));
regressor!(QuantileLpr, params => Loss::Quantile(params.quantile));

impl Job {
    fn check(&self) -> Result<()> {
        match self.loss {
            Loss::Nu(nu, _) => require_fraction("nu", nu)?,
            Loss::Epsilon(epsilon) => require_non_negative("epsilon", epsilon)?,
            Loss::Quantile(quantile) => {
                require(quantile > 0.0 && quantile < 1.0, "quantile", "in (0, 1)", quantile)?
            }
        }
        if let Cost::Value(c) = self.c {
            check_cost(c)?;
        }
        require_positive("tol", self.settings.tol)
    }

    fn check_features(&self, training: &Training) -> Result<()> {
        let needs = [
            ("basis=\"linear\"", self.basis == Basis::Linear),
            ("tube=\"kernel\"", matches!(self.loss, Loss::Nu(_, Tube::Kernel))),
            ("scale_columns", self.scale_columns == Some(true)),
        ];
        match needs.into_iter().find(|&(_, needed)| needed && !training.has_features()) {
            Some((name, _)) => {
                Err(invalid(name, "needs features, which a precomputed or callable kernel does not have"))
            }
            None => Ok(()),
        }
    }

    fn fit(&self, estimator: Estimator, x: Input, y: ArrayView1<f64>, options: &FitOptions) -> Result<Model> {
        self.check()?;
        let (room, settings) = (OnceCell::new(), &self.settings);
        let adaptation = Adaptation { scale_columns: self.scale_columns, sparse: self.c == Cost::Auto };
        let training = &Training::adapted(estimator, x, options, Some((adaptation, &room)))?;
        self.check_features(training)?;
        let log = &mut Log::new(&training.runtime, settings.max_iter);
        // Equal rows of a given matrix need not have equal columns, nor equal given functions.
        let given = self.basis == Basis::Given || matches!(self.loss, Loss::Nu(_, Tube::Given));
        let rows = Rows::new(training, &training.targets(y)?, training.has_features() && !given);
        let range = rows.range();

        let (trend, rows, basis) = if self.basis == Basis::Linear {
            let (trend, rows) = trend::remove(training, rows, self.loss, settings, log)?;
            (Some(trend), rows, Basis::None)
        } else {
            (None, rows, self.basis)
        };
        let c =
            if let Cost::Value(c) = self.c { c } else { automatic::top_cost(&rows, training.gamma_share) };
        let mut formulation = Formulation::new(training, rows, self.loss, basis, c, options)?;
        if trend.is_some() {
            formulation.hold_intercept();
        }
        let bounded = self.basis == Basis::None && is_bounded(training)?;
        let mut solution = match self.c {
            Cost::Auto => automatic::solve(&mut formulation, settings, log, options.warm_start, bounded)?,
            Cost::Value(_) => formulation.solve(
                settings,
                log,
                options.warm_start.and_then(|model| formulation.start(model)),
            )?,
        };
        if let Some(budget) =
            self.max_terms.filter(|&budget| formulation.problem.terms(&solution.point) > budget)
        {
            solution = formulation.solve_pruned(settings, log, solution.point, budget)?;
        }

        let clip = self.clip && bounded;
        let mut model = formulation.model(&solution, trend, clip, log, settings.tol)?;
        if self.c == Cost::Auto && log.limit().is_some() && solution.status == Status::Optimal {
            let message = format!("a limit ended the search for C, at C={}", formulation.c);
            model.report.warnings.push(Warning { convergence: true, message });
        }
        self.warn(&mut model, range, formulation.rows.distinct());
        Ok(model)
    }

    /// Warns of a tube that holds every target, or none.
    fn warn(&self, model: &mut Model, range: [f64; 2], distinct: usize) {
        let terms = model.support().len();
        let interpolates = terms > automatic::budget(distinct) && model.epsilon() == Some(0.0);
        match (self.loss, self.c) {
            (Loss::Epsilon(epsilon), _) => model.report.check_tube(epsilon, &range),
            (Loss::Nu(nu, _), Cost::Value(c)) if nu < 1.0 && interpolates => model.report.warn(format!(
                "C={c} collapsed the tube: epsilon is 0 and the model interpolates, with {terms} terms for {distinct} \
                 distinct rows, because the kernel is narrow for this data. Use C=\"auto\", or a smaller C or gamma"
            )),
            _ => {}
        }
    }
}

/// Whether the kernel's values are bounded. A given one is taken to be if its diagonal is constant,
/// as that of a function of the distance is.
fn is_bounded(training: &Training) -> Result<bool> {
    if training.has_features() {
        return Ok(!matches!(training.estimator.kernel().kind, KernelKind::Linear | KernelKind::Poly));
    }
    let sample = gather(&training.rows, &spread_sample(training.rows.len(), DIAGONAL_SAMPLE, 0));
    let diagonal = training.source.diagonal(&training.runtime, &sample)?;
    Ok(diagonal.iter().all(|entry| (entry - diagonal[0]).abs() < DIAGONAL_ROUNDING * diagonal[0]))
}
