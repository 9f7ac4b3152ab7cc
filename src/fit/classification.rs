//! The classifiers: one problem for each pair of classes, gathered into one expansion.

use ndarray::Array2;

use super::formulations::Sample;
use super::hull::{nearest, refuse_sigmoid};
use super::training::{Training, check_cost, qp_settings};
use super::{
    Classifier, Estimator, FitOptions, HullBounds, HullSolver, Model, NearestPointSvc, NuSvc, Report, Svc,
};
use crate::data::Input;
use crate::data::{ClassWeight, Label, Labels};
use crate::linalg::{gather, nonzero};
use crate::predictor::expansion::pairs;
use crate::predictor::{Output, Votes};
use crate::runtime::Runtime;
use crate::runtime::error::{Error, Result, invalid, require_fraction, require_rows};
use crate::runtime::{Progress, Status};
use crate::solve::qp::{self, Settings};

/// A pair of more rows than this can keep every thread busy on its own.
const LARGE_PAIR: usize = 4096;
/// So many pairs keep every thread busy, whatever their size.
const MANY_PAIRS: usize = 24;

#[derive(Clone, Copy)]
enum Margin {
    Hinge(f64),
    Nu(f64),
    Nearest(f64, HullSolver),
}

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

/// One pair's decision function, positive for its first class.
struct Boundary {
    rows: Vec<usize>,
    coefficients: Vec<f64>,
    intercept: f64,
    bounds: HullBounds,
    status: Status,
    gap: f64,
    objective: f64,
    iterations: usize,
    /// The rows that it was fitted on, which a time limit can make fewer than the pair's.
    rows_used: usize,
    history: Vec<Progress>,
}

impl Boundary {
    /// The function of a pair in which a class has no weight: the other always wins.
    fn constant(intercept: f64) -> Self {
        let (rows, coefficients, history, bounds) = Default::default();
        Self {
            rows,
            coefficients,
            intercept,
            bounds,
            status: Status::Optimal,
            gap: 0.0,
            objective: 0.0,
            iterations: 0,
            rows_used: 0,
            history,
        }
    }
}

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
    let (training, classes) = (Training::new(estimator, x, options)?, labels.classes.len());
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
    let source = training.symmetric_source(size)?;
    let mut boundaries: Vec<Boundary> =
        (0..classes * (classes - 1) / 2).map(|_| Boundary::constant(0.0)).collect();
    let by_pair = !source.is_callable() && (size < LARGE_PAIR || boundaries.len() >= MANY_PAIRS);
    let nanoseconds = if by_pair { boundaries.len() as f64 * (20_000.0 + 500.0 * size as f64) } else { 0.0 };
    let solve = |(i, j): (usize, usize), boundary: &mut Boundary, settings: &Settings| {
        if members[i].is_empty() || members[j].is_empty() {
            *boundary =
                Boundary::constant(f64::from(members[j].is_empty()) - f64::from(members[i].is_empty()));
            return Ok(());
        }
        let points = members[i].len() + members[j].len();
        if boundary.rows_used == points || (boundary.rows_used > 0 && runtime.out_of_time()) {
            return Ok(());
        }
        let mut points = [&members[i][..], &members[j]].concat();
        points.sort();
        let signs: Vec<f64> =
            points.iter().map(|&row| if labels.index[row] == i { 1.0 } else { -1.0 }).collect();
        let found = separate(
            runtime,
            &Sample { source: &source, weights: gather(&weights, &points), points },
            &signs,
            margin,
            settings,
        )?;
        if found.rows_used > boundary.rows_used {
            *boundary = found;
        }
        match (margin, boundary.status) {
            (Margin::Nearest(..), Status::HullsMeet) => Err(Error::NotSeparable {
                first: labels.classes[i].to_string(),
                second: labels.classes[j].to_string(),
            }),
            _ => Ok(()),
        }
    };
    // Under a time limit the pairs advance together, so that the last one has a model too.
    let largest = 2 * members.iter().map(Vec::len).max().unwrap_or(0);
    for most_points in qp::stages(if runtime.has_time_limit() && classes > 2 { largest } else { 0 }) {
        let (tasks, settings) = (pairs(classes).zip(&mut boundaries), Settings { most_points, ..*settings });
        runtime.each(tasks, nanoseconds, |(pair, boundary)| solve(pair, boundary, &settings))?;
    }
    let mut model = assemble(&training, labels, boundaries, settings.tol)?;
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

fn separate(
    runtime: &Runtime,
    sample: &Sample,
    signs: &[f64],
    margin: Margin,
    settings: &Settings,
) -> Result<Boundary> {
    let (solution, bounds) = match margin {
        Margin::Hinge(c) => (qp::solve(runtime, &sample.svc(signs, c), settings)?, HullBounds::default()),
        Margin::Nu(nu) => (qp::solve(runtime, &sample.nu_svc(signs, nu), settings)?, HullBounds::default()),
        Margin::Nearest(c, solver) => nearest(runtime, sample, signs, c, solver, settings)?,
    };
    // Two groups' levels become ±1.
    let [first, second] = solution.levels;
    let (level, scale) = match margin {
        Margin::Hinge(_) => (first, 1.0),
        _ if solution.status == Status::HullsMeet => (0.0, 0.0),
        _ => ((first + second) / 2.0, if first != second { 2.0 / (first - second).abs() } else { 1.0 }),
    };
    let (places, coefficients) = nonzero(solution.coefficients.iter().map(|a| a * scale));
    let qp::Solution { status, gap, objective, iterations, points_used: rows_used, history, .. } = solution;
    Ok(Boundary {
        rows: gather(&sample.points, &places),
        coefficients,
        intercept: -level * scale,
        bounds,
        status,
        gap,
        objective,
        iterations,
        rows_used,
        history,
    })
}

fn assemble(training: &Training, labels: Labels, mut boundaries: Vec<Boundary>, tol: f64) -> Result<Model> {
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
    let expansion = training.expansion(support, counts, coefficients, intercepts)?;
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
    Ok(Model::new(training.estimator.clone(), expansion, Output::Votes(Votes::new(labels.classes)), report))
}
