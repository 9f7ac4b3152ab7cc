//! Between the user's data and the general linear programme: equal rows are merged, the targets
//! centred and scaled, and the basis and the width functions become stored columns, in the order
//! intercept, basis, constant width, other widths.

use ndarray::Array2;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Job, Loss};
use crate::fit::training::Training;
use crate::fit::{FitOptions, Model, Report};
use crate::linalg::{dot, gather, quantile, spread};
use crate::predictor::basis::Design;
use crate::predictor::tube::{Bumps, FittedTube, given_widths};
use crate::predictor::{Basis, Expansion, Output, Tube};
use crate::runtime::error::Result;
use crate::solve::lp::{Extra, Log, PrimalDual, Problem, Solution};

/// A row this close to an edge, in units of the targets' spread, is on it.
const ON_EDGE: f64 = 1e-8;

pub(super) struct Formulation<'a> {
    training: &'a Training<'a>,
    loss: Loss,
    pub c: f64,
    /// For each of the training's weighted rows, its row in the problem.
    places: Vec<usize>,
    /// For each row of the problem, its target and its total weight.
    pub targets: Vec<f64>,
    weights: Vec<f64>,
    /// The number of distinct pairs of features and target.
    pub distinct: usize,
    /// The problem's targets are (y − shift) / scale.
    shift: f64,
    scale: f64,
    design: Design,
    bumps: Option<Bumps>,
    /// What each width function was divided by.
    width_sizes: Vec<f64>,
}

impl<'a> Formulation<'a> {
    pub(super) fn new(
        training: &'a Training<'a>,
        y: &[f64],
        job: &Job,
        c: f64,
        options: &FitOptions,
    ) -> Result<(Self, Problem<'a>)> {
        let (runtime, x) = (&training.runtime, training.x);
        let originals = x.first_equal(&training.rows);
        // Equal rows of a given matrix need not have equal columns, nor equal given functions.
        let mergeable = training.has_features()
            && job.basis != Basis::Given
            && !matches!(job.loss, Loss::Nu(_, Tube::Given));
        let (mut merged, mut rows, mut weights, mut centres) =
            (FxHashMap::default(), Vec::new(), Vec::new(), Vec::new());
        let place = |(&row, &original): (&usize, &usize)| {
            let place = *merged
                .entry((if mergeable { original } else { row }, y[row].to_bits()))
                .or_insert(rows.len());
            if place == rows.len() {
                centres.extend((row == original || !training.has_features()).then_some(place));
                rows.push(row);
                weights.push(0.0);
            }
            weights[place] += training.weights[row];
            place
        };
        let places: Vec<usize> = training.rows.iter().zip(&originals).map(place).collect();
        let pairs = training.rows.iter().zip(&originals).map(|(&row, original)| (original, y[row].to_bits()));
        let distinct = pairs.collect::<FxHashSet<_>>().len();
        let targets = gather(y, &rows);
        let (shift, typical) = spread(&targets, &weights);
        let largest = targets.iter().fold(0.0, |largest: f64, y| largest.max((y - shift).abs()));
        let scale = if typical > 0.0 { typical.max(1e-100 * largest).log2().round().exp2() } else { 1.0 };

        let design = Design::new(runtime, job.basis, x, options.basis, &rows)?;
        let (mut bumps, constant) = (None, vec![1.0; rows.len()]);
        let mut widths: Vec<Vec<f64>> = Vec::new();
        if let Loss::Nu(nu, tube) = job.loss {
            widths.push(constant.clone());
            if tube == Tube::Kernel {
                let distances: Vec<f64> = targets.iter().map(|y| (y - shift).abs()).collect();
                let (placed, values) = Bumps::place(
                    runtime,
                    x,
                    &rows,
                    &weights,
                    quantile(&distances, &weights, 1.0 - nu).max(typical),
                )?;
                widths.extend(values.rows().into_iter().map(|row| row.to_vec()));
                bumps = Some(placed);
            } else if tube == Tube::Given {
                let values = given_widths(options.tube, x.rows(), None)?;
                widths.extend(
                    values.columns().into_iter().map(|column| rows.iter().map(|&row| column[row]).collect()),
                );
            }
        }
        let width_sizes: Vec<f64> =
            widths.iter().map(|values| values.iter().copied().fold(f64::MIN_POSITIVE, f64::max)).collect();
        let fits = std::iter::once(constant)
            .chain(design.columns.iter().cloned())
            .map(|values| Extra { values, widens: false });
        let widths = widths.into_iter().zip(&width_sizes).map(|(values, size)| Extra {
            values: values.iter().map(|value| value / size).collect(),
            widens: true,
        });
        let extras: Vec<Extra> = fits.chain(widths).collect();

        let (nu, epsilon, shares) = match job.loss {
            Loss::Nu(nu, _) => (nu, 0.0, [1.0; 2]),
            Loss::Epsilon(epsilon) => (0.0, epsilon.min(2.0 * largest), [1.0; 2]),
            Loss::Quantile(quantile) => (0.0, 0.0, [quantile, 1.0 - quantile]),
        };
        let penalty = |extra: &Extra| if extra.widens { c * nu * dot(&extra.values, &weights) } else { 0.0 };
        let problem = Problem {
            source: &training.source,
            offsets: [1.0, -1.0]
                .iter()
                .flat_map(|sign| targets.iter().map(move |y| (sign * (y - shift) - epsilon) / scale))
                .collect(),
            costs: shares
                .iter()
                .flat_map(|share| weights.iter().map(move |weight| (c * share * weight).max(1e-200)))
                .collect(),
            penalties: extras.iter().map(penalty).chain(centres.iter().map(|_| 1.0)).collect(),
            constant_width: extras.iter().position(|extra| extra.widens),
            centres: gather(&rows, &centres),
            nearest_rows: centres,
            rows,
            extras,
        };
        Ok((
            Self {
                training,
                loss: job.loss,
                c,
                places,
                targets,
                weights,
                distinct,
                shift,
                scale,
                design,
                bumps,
                width_sizes,
            },
            problem,
        ))
    }

    /// Multiplies C by `factor`, and with it the multipliers of a point of the problem.
    pub(super) fn scale_cost(&mut self, problem: &mut Problem, factor: f64, multipliers: &mut [f64]) {
        self.c *= factor;
        let widths = &mut problem.penalties[..problem.extras.len()];
        problem.costs.iter_mut().chain(widths).chain(multipliers).for_each(|value| *value *= factor);
    }

    /// Another model's solution as a start, if it has the same rows and functions.
    pub(super) fn start(&self, problem: &Problem, model: &Model) -> Option<PrimalDual> {
        let report =
            Some(&model.report).filter(|report| report.multipliers.len() == self.training.x.rows())?;
        let (basis, intercept) = self.design.of_user(model.basis_coef())?;
        let mut values = vec![model.intercept()[0] + intercept - self.shift];
        values.extend(basis);
        let widths = model
            .tube()
            .into_iter()
            .flat_map(|tube| std::iter::once(&tube.constant).chain(&tube.coefficients));
        values.extend(self.width_sizes.iter().zip(widths).map(|(size, width)| size * width));
        values.resize(problem.extras.len(), 0.0);
        let mut columns: Vec<usize> = (0..values.len()).collect();
        for (row, &alpha) in model.support().iter().zip(model.dual_coef()) {
            if let Ok(centre) = problem.centres.binary_search(row) {
                columns.push(problem.extras.len() + centre);
                values.push(alpha);
            }
        }
        let (mut net, ratio) = (vec![0.0; problem.rows.len()], self.c / report.c?);
        self.training
            .rows
            .iter()
            .zip(&self.places)
            .for_each(|(&row, &place)| net[place] += ratio * report.multipliers[row]);
        let sides = [1.0, -1.0].iter().flat_map(|sign| net.iter().map(move |net| sign * net));
        // The certificate scaled the multipliers a hair inside their bounds.
        let multipliers = sides
            .zip(&problem.costs)
            .map(|(z, &cost)| if z > 0.9999 * cost { cost } else { z.max(0.0) })
            .collect();
        Some(PrimalDual {
            columns,
            values: values.iter().map(|value| value / self.scale).collect(),
            multipliers,
        })
    }

    pub(super) fn model(&self, problem: &Problem, solution: Solution, log: &Log, tol: f64) -> Result<Model> {
        let (training, point, extras) = (self.training, &solution.point, problem.extras.len());
        let values: Vec<f64> = point.values.iter().map(|value| value * self.scale).collect();
        let (fit, widths) = values[..extras].split_at(extras - self.width_sizes.len());
        let (basis_coef, intercept) = self.design.to_user(&fit[1..]);
        let used = (extras..values.len()).filter(|&k| values[k] != 0.0);
        let mut terms: Vec<(usize, f64)> =
            used.map(|k| (problem.centre(point.columns[k]), values[k])).collect();
        terms.sort_unstable_by_key(|term| term.0);
        let coefficients = Array2::from_shape_fn((1, terms.len()), |(_, k)| terms[k].1);
        let support = terms.into_iter().map(|term| term.0).collect();
        let expansion =
            training.expansion(support, Vec::new(), coefficients, vec![self.shift + fit[0] + intercept])?;

        let mut report =
            Report::new(solution.status, solution.gap, tol, training.x.rows(), log.history.clone());
        (report.objective, report.iterations, report.c) =
            (vec![solution.objective * self.scale], vec![log.iterations], Some(self.c));
        let net: Vec<f64> = problem.net(&point.multipliers).collect();
        report.multipliers = vec![0.0; training.x.rows()];
        for (&row, &place) in training.rows.iter().zip(&self.places) {
            report.multipliers[row] = net[place] * (training.weights[row] / self.weights[place]);
            let outside = solution.slack[place].max(solution.slack[net.len() + place]) > -ON_EDGE;
            report.tube_support.extend(outside.then_some(row));
        }
        let tube = match self.loss {
            Loss::Nu(..) => Some(self.tube(&problem.extras[fit.len()..], widths)),
            Loss::Epsilon(epsilon) => Some(FittedTube::constant(epsilon)),
            Loss::Quantile(_) => None,
        };
        let expansion = Expansion { basis: training.estimator.basis(), basis_coef, ..expansion };
        Ok(Model::new(training.estimator.clone(), expansion, Output::value(tube, None), report))
    }

    fn tube(&self, functions: &[Extra], values: &[f64]) -> FittedTube {
        let values: Vec<f64> = values.iter().map(|value| value.max(0.0)).collect();
        let total: f64 = self.weights.iter().sum();
        let varying = functions
            .iter()
            .zip(&values)
            .skip(1)
            .map(|(function, value)| value * dot(&function.values, &self.weights) / total);
        let coefficients: Vec<f64> =
            values.iter().zip(&self.width_sizes).skip(1).map(|(value, size)| value / size).collect();
        let widest = values[0] + values[1..].iter().copied().fold(0.0, f64::max);
        let bumps = self.bumps.clone().map(|bumps| Bumps { far: bumps.far.max(widest), ..bumps });
        FittedTube { constant: values[0], mean: values[0] + varying.sum::<f64>(), coefficients, bumps }
    }
}
