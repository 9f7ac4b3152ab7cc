//! ν-LPR, ε-LPR and quantile regression, as problems for the one linear-programming solver.

mod automatic;
mod formulation;

use ndarray::ArrayView1;

use super::training::{Training, check_cost};
use super::{Cost, Estimator, FitOptions, Lpr, Model, NuLpr, QuantileLpr, Regressor};
use crate::data::Input;
use crate::predictor::{Basis, Tube};
use crate::runtime::error::{
    Result, invalid, require, require_fraction, require_non_negative, require_positive,
};
use crate::solve::lp::{self, Log, Settings};
use formulation::Formulation;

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
                let Self { c, basis, max_terms, tol, solver, max_iter, .. } = *self;
                let job = Job {
                    loss: $loss,
                    c,
                    basis,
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

    fn fit(&self, estimator: Estimator, x: Input, y: ArrayView1<f64>, options: &FitOptions) -> Result<Model> {
        self.check()?;
        let training = Training::new(estimator, x, options)?;
        for (name, needed) in [
            ("basis=\"linear\"", self.basis == Basis::Linear),
            ("tube=\"kernel\"", matches!(self.loss, Loss::Nu(_, Tube::Kernel))),
        ] {
            if needed && !training.has_features() {
                return Err(invalid(
                    name,
                    "needs features, which a precomputed or callable kernel does not have",
                ));
            }
        }
        let c = if let Cost::Value(c) = self.c { c } else { automatic::FIRST_COST };
        let (mut formulation, mut problem) =
            Formulation::new(&training, &training.targets(y)?, self, c, options)?;
        let sparse = automatic::most_terms(formulation.distinct);
        let (log, Settings { method, tol, .. }) =
            (&mut Log::new(&training.runtime, self.settings.max_iter), self.settings);
        let solve = |problem: &lp::Problem, log: &mut Log, start| {
            let near = lp::approach(problem, method, log, start, usize::MAX)?;
            lp::finish(problem, log, near.point, tol)
        };
        let mut solution = if self.c == Cost::Auto {
            automatic::solve(&mut formulation, &mut problem, &self.settings, log, options.warm_start)?
        } else {
            solve(&problem, log, options.warm_start.and_then(|model| formulation.start(&problem, model)))?
        };
        if let Some(budget) = self.max_terms.filter(|&budget| problem.terms(&solution.point) > budget) {
            let start = lp::prune(&training.runtime, &mut problem, solution.point, budget)?;
            solution = solve(&problem, log, Some(start))?;
        }
        let mut model = formulation.model(&problem, solution, log, tol)?;
        let terms = model.support().len();
        match self.loss {
            Loss::Epsilon(epsilon) => model.report.check_tube(epsilon, &formulation.targets),
            Loss::Nu(nu, _) if nu < 1.0 && terms > sparse && model.epsilon() == Some(0.0) => model.report.warn(format!(
                "C={c} collapsed the tube: epsilon is 0 and the model interpolates, with {terms} terms for {} distinct \
                 rows, because the kernel is narrow for this data. Use C=\"auto\", or a smaller C or gamma",
                formulation.distinct
            )),
            _ => {}
        }
        Ok(model)
    }
}
