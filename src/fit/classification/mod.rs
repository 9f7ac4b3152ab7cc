//! The classifiers: one problem for each pair of classes, gathered into one expansion.

mod pairwise;
mod probability;

use std::cell::OnceCell;

use ndarray::Array2;

use self::pairwise::{Boundary, Margin, Pairs};
use super::adaptive::Adaptation;
use super::hull::refuse_sigmoid;
use super::training::{Training, check_cost, qp_settings};
use super::{
    Classifier, Estimator, FitOptions, HullSolver, Model, NearestPointSvc, NuSvc, Report, Svc, Warning,
};
use crate::data::{ClassWeight, Input, Label, Labels};
use crate::predictor::expansion::pairs;
use crate::predictor::log_odds::LogOdds;
use crate::predictor::{Output, Votes};
use crate::runtime::Status;
use crate::runtime::error::{Result, invalid, require_fraction, require_rows};
use crate::solve::qp::Settings;

macro_rules! classifier {
    ($name:ident, $params:ident => $margin:expr) => {
        impl Classifier for $name {
            fn fit_with<'a>(
                &self,
                x: impl Into<Input<'a>>,
                y: impl Into<Labels>,
                options: &FitOptions,
            ) -> Result<Model> {
                let ($params, settings) =
                    (self, qp_settings(self.tol, self.max_iter, self.shrinking, self.cache_size)?);
                fit(
                    Estimator::$name(self.clone()),
                    $margin,
                    &self.class_weight,
                    &settings,
                    (x.into(), y.into()),
                    options,
                )
            }
        }
    };
}

classifier!(Svc, params => if params.c == f64::INFINITY { Margin::Nearest(params.c, HullSolver::Auto) } else { Margin::Hinge(params.c) });
classifier!(NuSvc, params => Margin::Nu(params.nu));
classifier!(NearestPointSvc, params => Margin::Nearest(params.c, params.solver));

fn fit(
    estimator: Estimator,
    margin: Margin,
    class_weight: &ClassWeight,
    settings: &Settings,
    (x, labels): (Input, Labels),
    options: &FitOptions,
) -> Result<Model> {
    match margin {
        Margin::Nu(nu) => require_fraction("nu", nu)?,
        Margin::Nearest(f64::INFINITY, _) => {}
        Margin::Hinge(c) | Margin::Nearest(c, _) => check_cost(c)?,
    }
    if let Margin::Nearest(..) = margin {
        refuse_sigmoid(&estimator.kernel())?;
    }
    require_rows("y", labels.index.len(), x.rows())?;
    let finite = labels
        .classes
        .iter()
        .filter_map(|label| if let Label::Real(value) = label { Some(*value) } else { None });
    crate::runtime::error::require_finite("y", finite)?;
    let probability = matches!(
        estimator,
        Estimator::Svc(Svc { probability: true, .. }) | Estimator::NuSvc(NuSvc { probability: true, .. })
    );
    let room = OnceCell::new();
    let adaptation = matches!(margin, Margin::Nearest(..)).then_some((Adaptation::default(), &room));
    let (training, classes) = (Training::adapted(estimator, x, options, adaptation)?, labels.classes.len());
    let runtime = &training.runtime;
    runtime.reserve::<[f64; 16]>("a problem for each pair of classes", classes, classes)?;
    runtime.reserve::<[f64; 3]>("the coefficients of every pair of classes", classes, x.rows())?;
    let factors = class_weight.factors(&labels, &training.weights)?;
    let weights: Vec<f64> =
        training.weights.iter().zip(&labels.index).map(|(weight, &class)| weight * factors[class]).collect();
    let mut members = vec![Vec::new(); classes];
    (0..x.rows()).filter(|&i| weights[i] > 0.0).for_each(|i| members[labels.index[i]].push(i));
    if members.iter().filter(|rows| !rows.is_empty()).count() < 2 {
        return Err(invalid("y", "needs at least two classes with a weight above zero, got 1 class or none"));
    }
    if let Margin::Nu(nu) = margin {
        check_feasible(nu, &labels.classes, &members, &weights)?;
    }

    let size = 2 * training.rows.len() / classes;
    let source = &training.symmetric_source(size)?;
    let problems = Pairs {
        runtime,
        source,
        weights: &weights,
        members: &members,
        size,
        margin,
        settings,
        keep_sums: probability,
    };
    let mut boundaries = problems.solve(&labels.classes)?;
    let calibrated = probability.then(|| probability::calibrate(&problems, &mut boundaries)).transpose()?;
    let (log_odds, complete) = calibrated.unzip();
    let mut model = assemble(&training, labels, boundaries, log_odds, settings.tol)?;
    if complete == Some(false) {
        let message =
            "time_limit left no time to cross-validate, so the probabilities are not calibrated".into();
        model.report.warnings.push(Warning { convergence: true, message });
    }
    model.report.class_weight = factors;
    model.report.hulls.retain(|_| matches!(margin, Margin::Nearest(..)));
    Ok(model)
}

/// Each class must be able to carry half of νW.
fn check_feasible(nu: f64, classes: &[Label], members: &[Vec<usize>], weights: &[f64]) -> Result<()> {
    let totals = members.iter().map(|rows| rows.iter().map(|&row| weights[row]).sum::<f64>()).zip(classes);
    let mut totals: Vec<(f64, &Label)> = totals.filter(|(total, _)| *total > 0.0).collect();
    totals.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((light, first), (heavy, second)) = (totals[0], totals[totals.len() - 1]);
    let largest = 2.0 * light / (light + heavy);
    if nu > largest * (1.0 + 1e-12) {
        // Rounded down, so that the value shown is feasible.
        let digits = 10f64.powi(3 - largest.log10().floor() as i32);
        let shown = (largest * digits * (1.0 + 1e-13)).floor() / digits;
        return Err(invalid(
            "nu",
            format!(
                "of {nu} is infeasible for classes {first} and {second}: the largest feasible nu is {shown}"
            ),
        ));
    }
    Ok(())
}

fn assemble(
    training: &Training,
    labels: Labels,
    mut boundaries: Vec<Boundary>,
    log_odds: Option<LogOdds>,
    tol: f64,
) -> Result<Model> {
    let (classes, rows) = (labels.classes.len(), labels.index.len());
    let mut places = vec![None; rows];
    boundaries.iter().flat_map(|boundary| &boundary.rows).for_each(|&row| places[row] = Some(0));
    let mut support: Vec<usize> = (0..rows).filter(|&row| places[row].is_some()).collect();
    support.sort_by_key(|&row| labels.index[row]);
    let mut counts = vec![0; classes];
    for (place, &row) in support.iter().enumerate() {
        places[row] = Some(place);
        counts[labels.index[row]] += 1;
    }
    let sign = if classes == 2 { -1.0 } else { 1.0 };
    let mut coefficients = Array2::zeros((classes - 1, support.len()));
    for ((i, j), boundary) in pairs(classes).zip(&boundaries) {
        for (&row, coefficient) in boundary.rows.iter().zip(&boundary.coefficients) {
            coefficients[[if labels.index[row] == i { j - 1 } else { i }, places[row].unwrap_or(0)]] =
                sign * coefficient;
        }
    }
    let intercepts = boundaries.iter().map(|boundary| sign * boundary.intercept).collect();
    let mut expansion = training.expansion(support, counts, coefficients, intercepts)?;
    training.allow_single(&mut expansion, tol, 1.0);
    let status = boundaries.iter().map(|boundary| boundary.status).max().unwrap_or(Status::Optimal);
    let gap = boundaries.iter().map(|boundary| boundary.gap).fold(0.0, f64::max);
    let longest = boundaries.iter_mut().max_by_key(|boundary| boundary.iterations);
    let mut report = Report::new(
        status,
        gap,
        tol,
        rows,
        longest.map(|boundary| std::mem::take(&mut boundary.history)).unwrap_or_default(),
    );
    report.objective = boundaries.iter().map(|boundary| boundary.objective).collect();
    report.iterations = boundaries.iter().map(|boundary| boundary.iterations).collect();
    report.hulls = boundaries.iter().map(|boundary| boundary.bounds).collect();
    Ok(Model::new(
        training.estimator.clone(),
        expansion,
        Output::Votes(Votes { classes: labels.classes, log_odds }),
        report,
    ))
}
