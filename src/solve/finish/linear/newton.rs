//! Proximal Newton steps on the smoothed programme, which narrow the zone until it is small enough
//! to gather. Each step takes one pass, which also checks the step before.

use faer::Mat;

use super::Programme;
use super::certificate::Certificate;
use super::schedule::{Next, Schedule};
use super::smoothing::Smoothing;
use super::system::{NewtonQuery, System, TRIALS};
use crate::linalg::{Factor, axpy, column, column_mut, dot, scramble, zeros};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Stage};
use crate::solve::finish::Moments;
use crate::solve::finish::lockstep::Rows;
use crate::solve::finish::pass::Query;
use crate::solve::lp::lasso::Lasso;

const MOST_STEPS: usize = 60;
/// Random directions that estimate a row's leverage, to within about a half.
const PROBES: usize = 6;
/// A start that fits more closely than this says nothing of the optimum's residuals.
const LEAST_SCALE: f64 = 1e-3;
/// The first base and the widest width, as multiples of the residuals' size.
const FIRST_BASE: f64 = 1.3;
const WIDEST: f64 = 4.0;
/// A guess at the residuals' density at an edge, times their size.
const DENSITY: f64 = 0.3;
/// Steps are damped by a multiple of the Gram matrix over the widest width: its start and its range.
const FIRST_DAMPING: f64 = 0.2;
const DAMPING_RANGE: (f64, f64) = (1e-5, 1e4);
/// A step stands unless its end gives back this share of its gain, plus this share of the breadth.
const OVERSHOOT: f64 = 0.7;
const HARMLESS: f64 = 0.01;
/// A narrowing is undone if no more than this much of its step is good, or if the next is this long.
const LEAST_OF_STEP: f64 = 0.1;
const LOST: f64 = 1.0;
/// The subproblem's tolerance, as a fraction of a penalty.
const LASSO_TOLERANCE: f64 = 1e-3;
const RIDGE: f64 = 1e-12;

pub(super) struct Newton<'a> {
    runtime: &'a Runtime,
    programme: &'a Programme,
    gram: &'a Mat<f64>,
    pub smoothing: Smoothing,
    pub schedule: Schedule,
    /// The sides in the zone at the last pass.
    pub zone: f64,
    damping: f64,
}

impl<'a> Newton<'a> {
    pub(super) fn new(
        runtime: &'a Runtime,
        programme: &'a Programme,
        moments: &'a Moments,
        theta: Vec<f64>,
    ) -> Self {
        let (shape, typical_weight) = (programme.shape, programme.weight / moments.rows());
        let scale = moments.typical_residual(shape.output).max(LEAST_SCALE);
        let (base, widest, schedule) =
            (FIRST_BASE * scale, WIDEST * scale, Schedule::new(theta.len(), scale));
        let smoothing = Smoothing { shape, theta, base, widest, probes: Vec::new(), typical_weight };
        Self {
            runtime,
            programme,
            gram: &moments.gram,
            smoothing,
            schedule,
            zone: 0.0,
            damping: FIRST_DAMPING,
        }
    }

    /// Steps until the zone is ready, or time is up.
    pub(super) async fn approach(&mut self, rows: &Rows, certificate: &mut Certificate<'_>) -> Result<()> {
        let order = self.smoothing.theta.len();
        self.runtime.reserve::<f64>("the finish's Hessian", 4 * order, order)?;
        let mut factor = Factor::with_capacity(self.runtime, Lasso::capacity(order))?;
        // The last step, and the smoothing to return to if that step narrowed it too far.
        let (mut step, mut wider) = (vec![0.0; order], None::<Smoothing>);
        if self.smoothing.probes.is_empty() {
            self.probe(&self.hessian(&[], DENSITY * WIDEST / self.smoothing.widest)?, &mut factor)?;
        }
        for _ in 0..MOST_STEPS {
            let query = NewtonQuery { smoothing: self.smoothing.clone(), step: step.clone() };
            let system = System::from(rows.ask(Query::Newton(query)).await);
            certificate.offer_primal(self.runtime, Stage::Newton, &self.smoothing.theta, system.loss);
            self.zone = system.zone;
            if self.runtime.out_of_time() {
                break;
            }
            let overshoot = self.overshoot(&system, &step);
            if let Some(length) = overshoot.filter(|length| *length > LEAST_OF_STEP || wider.is_none()) {
                axpy(&mut self.smoothing.theta, length - 1.0, &step);
                self.damping = (self.damping * 10.0).min(DAMPING_RANGE.1);
                step.fill(0.0);
                continue;
            }
            let hessian = self.hessian(&system.hessian, self.damping / self.smoothing.widest)?;
            step = self.step(&system, &hessian, &mut factor, 1.0, false)?;
            let length = (quadratic_form(&hessian, &step) / system.breadth.max(f64::MIN_POSITIVE)).sqrt();
            if let Some(wider) = wider.take().filter(|_| overshoot.is_some() || length > LOST) {
                // The narrower zone lost its sides.
                self.smoothing = wider;
                self.schedule.slow_down();
                step.fill(0.0);
                continue;
            }
            self.damping = (self.damping / 3.0).max(DAMPING_RANGE.0);
            let mut stepped = self.smoothing.clone();
            axpy(&mut stepped.theta, 1.0, &step);
            let next = self.schedule.next(self.smoothing.base, system.zone, length);
            let Next::Narrow { factor: narrowing, tied } = next else {
                self.smoothing = stepped;
                break;
            };
            if narrowing < 1.0 {
                step = self.step(&system, &hessian, &mut factor, narrowing, tied)?;
                wider = Some(stepped);
            }
            axpy(&mut self.smoothing.theta, 1.0, &step);
            if narrowing != 1.0 {
                self.smoothing.base *= narrowing;
                self.smoothing.widest = self.smoothing.widest.max(self.smoothing.base);
                self.probe(&hessian, &mut factor)?;
            }
        }
        Ok(())
    }

    /// The best fraction of the last step, if the whole of it was clearly worse.
    fn overshoot(&self, system: &System, step: &[f64]) -> Option<f64> {
        let slope = |(trial, bend): (&f64, &f64)| {
            let kinks = self.smoothing.theta.iter().zip(step).zip(&self.programme.penalties);
            // Just inside the step, since its ends may lie on kinks.
            let back = (1.0 - trial).clamp(1e-9, 1.0 - 1e-9);
            let penalty: f64 =
                kinks.map(|((theta, step), p)| p * step * (theta - back * step).signum()).sum();
            penalty + bend - dot(&system.prices, step)
        };
        let slopes: Vec<f64> = TRIALS.iter().zip(&system.bends).map(slope).collect();
        let (mut best, mut gained, mut lost) = (0.0, 0.0, 0.0);
        for (trials, slopes) in TRIALS.windows(2).zip(slopes.windows(2)) {
            let (span, fall, rise) = (trials[1] - trials[0], (-slopes[0]).max(0.0), slopes[1].max(0.0));
            let downhill = if fall > 0.0 { fall / (fall + rise) } else { 0.0 };
            best += span * downhill;
            gained += span * downhill * (fall + (-slopes[1]).max(0.0)) / 2.0;
            lost += span * (1.0 - downhill) * (rise + slopes[0].max(0.0)) / 2.0;
        }
        let harmless = HARMLESS * system.breadth * (self.schedule.goal() / system.zone).min(1.0);
        (lost > OVERSHOOT * gained + harmless).then_some(best)
    }

    /// The zone's Hessian, plus a multiple of the Gram matrix.
    fn hessian(&self, zone: &[f64], damping: f64) -> Result<Mat<f64>> {
        let columns = self.gram.ncols();
        let mut hessian = zeros(self.runtime, "the finish's Hessian", columns + 1, columns + 1)?;
        for (j, entries) in zone.chunks(columns + 1).enumerate() {
            column_mut(&mut hessian, j).copy_from_slice(entries);
        }
        (0..columns).for_each(|j| axpy(column_mut(&mut hessian, j), damping, column(self.gram, j)));
        hessian[(columns, columns)] += damping * self.programme.weight;
        Ok(hessian)
    }

    /// The Newton step, plus the move of the minimum as the widths are multiplied by `narrowing`. Ties
    /// stay in the zone as it narrows, so their curvature rises.
    fn step(
        &self,
        system: &System,
        hessian: &Mat<f64>,
        factor: &mut Factor,
        narrowing: f64,
        tied: bool,
    ) -> Result<Vec<f64>> {
        let (theta, stiffening) = (&self.smoothing.theta, if tied { narrowing } else { 1.0 });
        let mix = |(price, pull): (&f64, &f64)| -stiffening * price - (1.0 - narrowing) * pull;
        let gradient: Vec<f64> = system.prices.iter().zip(&system.pull).map(mix).collect();
        let penalties: Vec<f64> = self.programme.penalties.iter().map(|p| stiffening * p).collect();
        let tolerance = |p: &f64| LASSO_TOLERANCE * p.clamp(f64::MIN_POSITIVE, self.smoothing.typical_weight);
        let tolerances: Vec<f64> = penalties.iter().map(tolerance).collect();
        let mut step = theta.clone();
        Lasso { hessian, gradient: &gradient, theta, penalties: &penalties, tolerances: &tolerances }.solve(
            self.runtime,
            factor,
            &mut step,
        )?;
        axpy(&mut step, -1.0, theta);
        Ok(step)
    }

    /// Draws vectors whose covariance is depth · H⁻¹.
    fn probe(&mut self, hessian: &Mat<f64>, factor: &mut Factor) -> Result<()> {
        let order = hessian.ncols();
        if factor
            .factor(self.runtime, order, RIDGE, |j, out| out.copy_from_slice(&column(hessian, j)[j..]))?
        {
            let size = (self.schedule.depth / PROBES as f64).sqrt();
            self.smoothing.probes.clear();
            for k in 0..PROBES {
                let mut probe: Vec<f64> =
                    (0..order).map(|j| size.copysign(scramble(k * order + j) - 0.5)).collect();
                factor.backward(&mut probe, 0);
                self.smoothing.probes.extend(probe);
            }
        }
        Ok(())
    }
}

/// xᵀHx, from the lower triangle of H.
fn quadratic_form(lower: &Mat<f64>, x: &[f64]) -> f64 {
    let term = |j: usize| x[j] * (2.0 * dot(&column(lower, j)[j..], &x[j..]) - lower[(j, j)] * x[j]);
    (0..x.len()).map(term).sum::<f64>().max(0.0)
}
