//! Damped proximal Newton steps on the smoothed programme, over a fixed pool of columns.
//!
//! The augmented Lagrangian gives side t the multiplier zₜ = cₜ·clip(φₜ, 0, 1), where
//! φₜ = anchorₜ + slackₜ / bandₜ. Only the *zone*, where 0 < φₜ < 1, has curvature, so the Hessian
//! is the Gram matrix of the zone's sides.

use faer::Mat;

use super::bands::{Bands, ZONE_PER_TERM};
use super::gram::Gram;
use super::lasso::{Lasso, RIDGE};
use super::operator::{Columns, Operator};
use super::{Log, PrimalDual, Problem};
use crate::linalg::{Factor, axpy, column, column_mut, gather, scramble, zeros};
use crate::runtime::error::Result;

const MOST_STEPS: usize = 25;
const FIRST_DAMPING: f64 = 0.1;
const DAMPING_RANGE: (f64, f64) = (1e-4, 1e6);
/// The subproblem's tolerance, as a fraction of the steps' own.
const LASSO_TOLERANCE: f64 = 0.3;
/// Products may be off by this fraction of the mean band, and prices by this fraction of the tolerance.
const ACCURACY: f64 = 2e-3;
const PRICE_ACCURACY: f64 = 1e-2;
/// After a step, unused columns that are priced under this fraction of their penalty leave the pool, if
/// they are this share of it.
const HOPELESS: f64 = 0.7;
const TRIMMED_SHARE: f64 = 0.12;
/// Random steps from which the sides' variances are estimated, and their accuracy as a fraction of a typical one.
const PROBES: usize = 5;
const PROBE_ACCURACY: f64 = 0.1;
/// The metric's diagonal rises by this many sides for an extra, and by this fraction over all columns.
const EXTRA_RIDGE: f64 = 1e-2;
const METRIC_RIDGE: f64 = 1e-7;

/// The state of the augmented Lagrangian.
pub(super) struct Smoothed {
    pub point: PrimalDual,
    pub slack: Vec<f64>,
    anchor: Vec<f64>,
    pub bands: Bands,
    damping: f64,
    /// Σ (cₜ/bandₜ) aₜaₜᵀ over the zone.
    curvature: Gram,
    /// The same over the rows nearest to the pool's centres.
    metric: Gram,
}

pub(super) struct Outcome {
    /// If the tolerance was met, aᵀH⁻¹a for each row, over the columns in use.
    pub variances: Option<Vec<f64>>,
    /// The prices of the pool's columns.
    pub prices: Vec<f64>,
}

impl Smoothed {
    /// The state at `point`, with the slack of θ = 0.
    pub(super) fn new(problem: &Problem, point: PrimalDual, band: f64) -> Self {
        let slack = problem.offsets.clone();
        let anchor = shares(problem, &point);
        let (curvature, metric) = (Gram::new(problem.sides()), Gram::new(problem.sides()));
        Self {
            point,
            slack,
            anchor,
            bands: Bands::equal(problem, band),
            damping: FIRST_DAMPING,
            curvature,
            metric,
        }
    }

    /// The multiplier update: the next smoothing is centred on the present multipliers.
    pub(super) fn move_anchor(&mut self, problem: &Problem) {
        self.anchor = shares(problem, &self.point);
    }

    /// φ for each side.
    pub(super) fn fractions(&self) -> impl Iterator<Item = f64> {
        self.anchor
            .iter()
            .zip(&self.slack)
            .zip(&self.bands.rates)
            .map(|((anchor, slack), rate)| anchor + slack * rate)
    }

    /// Whether each side is in the zone.
    pub(super) fn zone(&self) -> impl Iterator<Item = bool> {
        self.fractions().map(|fraction| fraction > 0.0 && fraction < 1.0)
    }

    /// Steps until no column of the pool violates optimality by more than `tolerance`.
    pub(super) fn minimise(
        &mut self,
        operator: &mut Operator,
        log: &mut Log,
        tolerance: f64,
    ) -> Result<Outcome> {
        let (runtime, problem, order) = (operator.runtime, operator.problem, self.point.columns.len());
        runtime.reserve::<f64>("the Hessian of the pool's columns", 5 * order, order)?;
        let mut columns = operator.prepare(&self.point.columns)?;
        self.metric.update(operator, &columns, metric_weights(problem, &columns, &self.bands))?;
        let mut hessian = zeros(runtime, "the Hessian of the pool's columns", order, order)?;
        let mut factor = Factor::with_capacity(runtime, Lasso::capacity(order))?;
        let (mut prices, mut target) = (vec![0.0; order], self.point.values.clone());
        self.point.multipliers.fill(0.0);
        let (mean_cost, accuracy) = (problem.mean_cost(), ACCURACY * self.bands.mean());
        let unit =
            |column: usize| if column < problem.extras.len() { mean_cost } else { problem.penalties[column] };
        for steps in 0.. {
            let multipliers: Vec<f64> = self
                .fractions()
                .zip(&problem.costs)
                .map(|(fraction, cost)| cost * fraction.clamp(0.0, 1.0))
                .collect();
            let mut change = std::mem::replace(&mut self.point.multipliers, multipliers);
            axpy(&mut change, -1.0, &self.point.multipliers);
            axpy(&mut prices, -1.0, &operator.prices(&columns, &change, PRICE_ACCURACY * tolerance)?);
            let within = |((&column, &theta), price): ((&usize, &f64), &f64)| {
                let penalty = problem.penalties[column];
                let violation = if theta == 0.0 {
                    price.abs() - penalty
                } else {
                    (price - penalty * theta.signum()).abs()
                };
                violation <= tolerance * unit(column)
            };
            let settled = steps > 0 && columns.index.iter().zip(&self.point.values).zip(&prices).all(within);
            if settled || steps == MOST_STEPS || log.limit().is_some() {
                let variances = if settled {
                    self.variances(operator, &hessian, &mut factor, log.iterations)?
                } else {
                    None
                };
                return Ok(Outcome { variances, prices });
            }
            log.iterations += 1;
            if steps > 0
                && let Some(kept) = self.trim(problem, &target, &prices)
            {
                (prices, target) = (gather(&prices, &kept), gather(&target, &kept));
                columns = operator.prepare(&self.point.columns)?;
                self.metric.narrow(operator, &columns)?;
                hessian.truncate(kept.len(), kept.len());
            }
            let weights = problem.costs.iter().zip(&self.bands.rates);
            let in_zone =
                self.zone().zip(weights).map(|(inside, (cost, rate))| if inside { cost * rate } else { 0.0 });
            self.curvature.update(operator, &columns, in_zone.collect())?;
            self.fill_hessian(problem, &mut hessian);
            let (theta, penalties) = (&self.point.values, gather(&problem.penalties, &columns.index));
            let lasso = Lasso {
                hessian: &hessian,
                gradient: &prices.iter().map(|price| -price).collect::<Vec<_>>(),
                theta,
                penalties: &penalties,
                tolerances: &columns
                    .index
                    .iter()
                    .map(|&j| unit(j) * LASSO_TOLERANCE * tolerance)
                    .collect::<Vec<_>>(),
            };
            lasso.solve(runtime, &mut factor, &mut target)?;
            let direction: Vec<f64> =
                target.iter().zip(theta).map(|(target, theta)| target - theta).collect();
            let effect = operator.effect(&columns.index, &direction, accuracy)?;
            let length = self.step_length(&problem.costs, &effect, &direction, &prices, &penalties);
            if length > 0.0 {
                axpy(&mut self.point.values, length, &direction);
                axpy(&mut self.slack, -length, &effect);
            } else {
                target.clone_from(&self.point.values);
            }
            let change = match length {
                1.0 => 0.3,
                0.5.. => 1.0,
                0.1.. => 3.0,
                _ => 10.0,
            };
            self.damping = (self.damping * change).clamp(DAMPING_RANGE.0, DAMPING_RANGE.1);
        }
        unreachable!("the loop ends at MOST_STEPS")
    }

    /// Drops the hopeless columns from the pool, if there are enough. Returns the places of the others.
    fn trim(&mut self, problem: &Problem, target: &[f64], prices: &[f64]) -> Option<Vec<usize>> {
        let PrimalDual { columns, values, .. } = &mut self.point;
        let stays = |&k: &usize| {
            k < problem.extras.len()
                || values[k] != 0.0
                || target[k] != 0.0
                || prices[k].abs() > HOPELESS * problem.penalties[columns[k]]
        };
        let kept: Vec<usize> = (0..columns.len()).filter(stays).collect();
        (kept.len() as f64 <= (1.0 - TRIMMED_SHARE) * columns.len() as f64).then(|| {
            (*columns, *values) = (gather(columns, &kept), gather(values, &kept));
            kept
        })
    }

    /// Estimates aᵀH⁻¹a for each row, as its mean square move under random steps whose covariance is H⁻¹.
    fn variances(
        &self,
        operator: &Operator,
        hessian: &Mat<f64>,
        factor: &mut Factor,
        seed: usize,
    ) -> Result<Option<Vec<f64>>> {
        let (problem, PrimalDual { columns, values, .. }) = (operator.problem, &self.point);
        let used: Vec<usize> =
            (0..values.len()).filter(|&k| k < problem.extras.len() || values[k] != 0.0).collect();
        if !factor.factor_part(operator.runtime, hessian, &used, RIDGE)? {
            return Ok(None);
        }
        let probe = |number: usize| {
            let first = (seed * PROBES + number) * used.len();
            let mut step: Vec<f64> =
                (first..first + used.len()).map(|k| (scramble(k) - 0.5).signum()).collect();
            factor.backward(&mut step, 0);
            step
        };
        let typical = (self.bands.mean() / problem.mean_cost() / ZONE_PER_TERM).sqrt();
        let probes: Vec<Vec<f64>> = (0..PROBES).map(probe).collect();
        operator.mean_square_effect(&gather(columns, &used), &probes, PROBE_ACCURACY * typical).map(Some)
    }

    /// H = the curvature + damping × the metric.
    ///
    /// The metric measures a step by the change of the fit near the pool's centres. Unlike the identity,
    /// that holds back a lone column with no row in the zone, and leaves free the nearly dependent ones.
    fn fill_hessian(&self, problem: &Problem, hessian: &mut Mat<f64>) {
        let (order, extra_ridge) = (hessian.ncols(), EXTRA_RIDGE * problem.mean_cost() / self.bands.mean());
        for j in 0..order {
            let (out, metric) = (&mut column_mut(hessian, j)[j..], &column(&self.metric.matrix, j)[j..]);
            let entries = column(&self.curvature.matrix, j)[j..].iter().zip(metric);
            out.iter_mut()
                .zip(entries)
                .for_each(|(out, (curvature, metric))| *out = curvature + self.damping * metric);
            let ridge =
                if j < problem.extras.len() { extra_ridge } else { METRIC_RIDGE * metric[0] / order as f64 };
            out[0] += self.damping * ridge;
        }
    }
}

/// Each side's multiplier over its cost.
fn shares(problem: &Problem, point: &PrimalDual) -> Vec<f64> {
    point.multipliers.iter().zip(&problem.costs).map(|(z, cost)| z / cost).collect()
}

/// One side of the row nearest to each centre of the pool. The sides vary, so that a width and a shift
/// of the fit cannot cancel.
fn metric_weights(problem: &Problem, columns: &Columns, bands: &Bands) -> Vec<f64> {
    let (mut weights, mean_cost) = (vec![0.0; problem.sides()], problem.mean_cost());
    for &j in &columns.index[problem.extras.len()..] {
        let side = problem.nearest_row(j) + usize::from(scramble(j) < 0.5) * problem.rows.len();
        weights[side] += mean_cost * bands.rates[side];
    }
    weights
}
