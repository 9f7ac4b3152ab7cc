//! When a solve ends: at the tolerance, at a limit, or where it cannot go on.

use super::Decomposition;
use super::effort::crawls;
use crate::linalg::Real;
use crate::runtime::Status;
use crate::runtime::error::Result;
use crate::solve::qp::AIM;
use crate::solve::qp::extremes::Extremes;

/// Failed confirmations after which a precision is given up.
const MOST_CONFIRMATIONS: usize = 6;
/// Rounds in a row that may lower neither the objective nor the violation.
const MOST_IDLE_ROUNDS: usize = 30;
/// A round is not idle if it lowers the objective, or the least violation so far, by these fractions.
pub(super) const OBJECTIVE_PROGRESS: f64 = 1e-14;
const VIOLATION_PROGRESS: f64 = 0.1;
/// f32 is given up once the bound on its errors is this many times the violation. A crawl takes the
/// second number, since its Newton steps magnify those errors.
const TOLERATED_NOISE: [f64; 2] = [5.0, 0.1];

/// Iterations allowed when no limit is given: a few seconds' worth on a small problem.
fn default_limit(points: usize) -> usize {
    10_000_000 + 2000 * points
}

/// How far the active points are from optimal.
pub(super) struct Standing {
    pub extremes: Extremes,
    pub violation: f64,
    unit: f64,
    allowed: f64,
}

impl Standing {
    /// The violation to reach.
    pub(super) fn aim(&self) -> f64 {
        AIM * self.allowed
    }

    pub(super) fn has_converged(&self) -> bool {
        self.violation <= self.aim()
    }
}

/// Signs that rounding errors have taken over.
#[derive(Default)]
pub(super) struct Stagnation {
    /// The least objective and the least violation so far.
    best: Option<(f64, f64)>,
    idle_rounds: usize,
    failed_confirmations: usize,
}

impl Stagnation {
    fn observe(&mut self, objective: f64, violation: f64) {
        let best = self.best.unwrap_or((f64::INFINITY, f64::INFINITY));
        let progress = objective < best.0 - OBJECTIVE_PROGRESS * objective.abs()
            || violation < (1.0 - VIOLATION_PROGRESS) * best.1;
        self.idle_rounds = if progress { 0 } else { self.idle_rounds + 1 };
        self.best = Some((best.0.min(objective), best.1.min(violation)));
    }

    /// Called when outputs were recomputed, which can raise both measures.
    pub(super) fn forget_best(&mut self) {
        self.best = None;
    }
}

impl<T: Real> Decomposition<'_, '_, T> {
    fn allowed(&self, unit: f64) -> f64 {
        (self.settings.tol * unit).max(self.state.rounding_floor())
    }

    /// Measures the violation, and reports it.
    pub(super) fn assess(&mut self) -> Result<Standing> {
        let extremes = self.state.extremes(&self.active.points);
        let (violation, unit) = (extremes.violation(), self.state.unit(&extremes));
        self.stagnation.observe(self.state.objective(), violation);
        self.state.report(extremes);
        self.state.runtime.check()?;
        Ok(Standing { extremes, violation, unit, allowed: self.allowed(unit) })
    }

    pub(super) fn dead_end(&self, standing: &Standing) -> Option<Status> {
        let tolerated =
            TOLERATED_NOISE[usize::from(crawls(self.state))] * standing.violation.max(standing.allowed);
        let drowned = T::SINGLE && self.bounds.typical(self.state) > tolerated.min(standing.unit);
        let stalled = drowned
            || !self.state.objective().is_finite()
            || self.stagnation.idle_rounds > MOST_IDLE_ROUNDS
            || self.stagnation.failed_confirmations > MOST_CONFIRMATIONS;
        if self.state.hulls_meet() { Some(Status::HullsMeet) } else { stalled.then_some(Status::Stalled) }
    }

    pub(super) fn iterations_left(&self) -> usize {
        let limit = self.settings.max_iter.unwrap_or(default_limit(self.state.outputs.len()));
        limit.saturating_sub(self.state.iterations)
    }

    pub(super) fn limit_reached(&self) -> Option<Status> {
        match self.iterations_left() {
            0 => Some(Status::IterationLimit),
            _ => (self.state.runtime.out_of_time() && !self.settings.uses_grace).then_some(Status::TimeLimit),
        }
    }

    /// Whether the tolerance still holds once the outputs in doubt are recomputed in f64.
    pub(super) fn confirm(&mut self, standing: &Standing) -> Result<bool> {
        self.bounds.resolve(self.state, &standing.extremes, standing.allowed)?;
        let unit = self.state.unit(&self.state.extremes(&self.active.points));
        let holds = self.bounds.extremes(self.state).violation() <= self.allowed(unit);
        self.stagnation.failed_confirmations += usize::from(!holds);
        self.stagnation.forget_best();
        Ok(holds)
    }
}
