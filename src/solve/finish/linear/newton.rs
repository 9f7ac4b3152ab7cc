//! Proximal Newton steps on the smoothed programme, which narrow the zone until it is small enough
//! to gather. Each step takes one pass, which also checks the step before.

use super::Programme;
use super::certificate::Certificate;
use super::quadratic::Quadratic;
use super::schedule::{Next, Schedule};
use super::smoothing::Smoothing;
use super::system::{NewtonQuery, System, TRIALS};
use crate::linalg::{axpy, dot};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Stage};
use crate::solve::finish::lockstep::Rows;
use crate::solve::finish::pass::Query;

const MOST_STEPS: usize = 60;
/// A start that fits more closely than this says nothing of the optimum's residuals.
const LEAST_SCALE: f64 = 1e-3;
/// The first base and the widest width, as multiples of the residuals' size.
const FIRST_BASE: f64 = 1.3;
const WIDEST: f64 = 4.0;
/// A guess at the residuals' density at an edge, times their size.
const DENSITY: f64 = 0.3;
/// Steps are damped by a multiple of the Gram matrix over the widest width. That multiple starts
/// here, changes by one factor after a good step and by the other after a bad one, and has a range.
const FIRST_DAMPING: f64 = 0.2;
const DAMPING_CHANGE: (f64, f64) = (1.0 / 3.0, 10.0);
const DAMPING_RANGE: (f64, f64) = (1e-5, 1e4);
/// A step stands unless its end gives back this share of its gain, plus this share of the breadth.
const OVERSHOOT: f64 = 0.7;
const HARMLESS: f64 = 0.01;
/// A narrowing is undone if no more than this much of its step is good, or if the next is this long.
const LEAST_OF_STEP: f64 = 0.1;
const LOST: f64 = 1.0;
/// Slopes are taken this far inside a step, since its ends may lie on kinks.
const INSIDE: f64 = 1e-9;

pub(super) struct Newton<'a> {
    runtime: &'a Runtime,
    programme: &'a Programme<'a>,
    pub smoothing: Smoothing,
    pub schedule: Schedule,
    /// The sides in the zone at the last pass.
    pub zone: f64,
    damping: f64,
}

impl<'a> Newton<'a> {
    pub(super) fn new(runtime: &'a Runtime, programme: &'a Programme, theta: Vec<f64>) -> Self {
        let (shape, typical_weight) = (programme.shape, programme.moments.mean_weight());
        let scale = programme.moments.typical_residual(shape.output).max(LEAST_SCALE);
        let (base, widest, schedule) =
            (FIRST_BASE * scale, WIDEST * scale, Schedule::new(theta.len(), scale));
        let smoothing = Smoothing { shape, theta, base, widest, probes: Vec::new(), typical_weight };
        Self { runtime, programme, smoothing, schedule, zone: 0.0, damping: FIRST_DAMPING }
    }

    /// Steps until the zone is ready, or time is up.
    pub(super) async fn approach(&mut self, rows: &Rows, certificate: &mut Certificate<'_>) -> Result<()> {
        let mut model = Quadratic::new(self.runtime, self.programme)?;
        if self.smoothing.probes.is_empty() {
            model.set(&[], DENSITY * WIDEST / self.smoothing.widest);
            self.smoothing.probes = model.probes(self.schedule.depth)?;
        }
        // The last step, and the smoothing to return to if that step narrowed it too far.
        let (mut step, mut wider) = (vec![0.0; self.smoothing.theta.len()], None::<Smoothing>);
        for _ in 0..MOST_STEPS {
            let query = NewtonQuery { smoothing: self.smoothing.clone(), step: step.clone() };
            let system = System::from(rows.ask(Query::Newton(query)).await);
            certificate.offer_primal(self.runtime, Stage::Newton, &self.smoothing.theta, system.loss);
            self.zone = system.zone;
            if self.runtime.out_of_time() {
                break;
            }
            let overshoot = self.overshoot(&system, &step);
            if let Some(fraction) = overshoot.filter(|fraction| *fraction > LEAST_OF_STEP || wider.is_none())
            {
                axpy(&mut self.smoothing.theta, fraction - 1.0, &step);
                self.damp(DAMPING_CHANGE.1);
                step.fill(0.0);
                continue;
            }
            model.set(&system.hessian, self.damping / self.smoothing.widest);
            step = model.step(&system, &self.smoothing.theta, 1.0, false)?;
            let length = model.length(&system, &step);
            if let Some(wider) = wider.take().filter(|_| overshoot.is_some() || length > LOST) {
                self.smoothing = wider;
                self.schedule.slow_down();
                step.fill(0.0);
                continue;
            }
            self.damp(DAMPING_CHANGE.0);
            let Next::Narrow { factor, tied } = self.schedule.next(self.smoothing.base, system.zone, length)
            else {
                self.smoothing = self.smoothing.moved(&step, 1.0);
                break;
            };
            if factor < 1.0 {
                wider = Some(self.smoothing.moved(&step, 1.0));
                step = model.step(&system, &self.smoothing.theta, factor, tied)?;
            }
            self.smoothing = self.smoothing.moved(&step, factor);
            if factor != 1.0 {
                self.smoothing.probes = model.probes(self.schedule.depth)?;
            }
        }
        Ok(())
    }

    fn damp(&mut self, change: f64) {
        self.damping = (self.damping * change).clamp(DAMPING_RANGE.0, DAMPING_RANGE.1);
    }

    /// The best fraction of the last step, if the whole of it was clearly worse.
    fn overshoot(&self, system: &System, step: &[f64]) -> Option<f64> {
        let slope = |(trial, bend): (&f64, &f64)| {
            let kinks = self.smoothing.theta.iter().zip(step).zip(&self.programme.penalties);
            let back = (1.0 - trial).clamp(INSIDE, 1.0 - INSIDE);
            let penalties = kinks.map(|((theta, step), p)| p * step * (theta - back * step).signum());
            penalties.sum::<f64>() + bend - dot(&system.prices, step)
        };
        let slopes: Vec<f64> = TRIALS.iter().zip(&system.bends).map(slope).collect();
        // The slope is taken to be linear between the trials.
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
}
