//! When the dear steps are worth taking. Each waits until the cheap ones have cost as much as it
//! would. Costs are estimates in nanoseconds and never the clock, so every run takes the same steps.

use crate::solve::qp::state::State;
use crate::solve::qp::{interior_point, low_rank, newton};

/// Shrunk points are looked at again only after the violation has fallen to this fraction.
const UNSHRINKING_PROGRESS: f64 = 0.1;
/// It also waits until the steps have cost this many times as much as it would.
const UNSHRINKING_PATIENCE: f64 = 3.0;
/// Pairwise steps crawl once there have been this many for each point.
const CRAWLING: usize = 20;
/// After this many, K is tried for a low rank, from this one.
const SLOW: usize = 4;
const LEAST_RANK: usize = 8;

/// Newton steps wait until pairwise ones have cost `patience` times as much as they would, and may
/// then take `overrun` times as long as that wait.
struct Share {
    patience: f64,
    overrun: f64,
}

pub(super) fn crawls(state: &State) -> bool {
    state.iterations > CRAWLING * state.outputs.len()
}

fn newton_share(state: &State) -> Share {
    match crawls(state) {
        true => Share { patience: 0.12, overrun: 64.0 },
        false => Share { patience: 8.0, overrun: 4.0 },
    }
}

/// The pairwise steps' work since each dear step was last taken.
#[derive(Default)]
pub(super) struct Effort {
    since_unshrinking: f64,
    violation_at_unshrinking: Option<f64>,
    since_newton: f64,
    steps_since_newton: usize,
    last_newton: f64,
    /// All steps' work, and the rank that an interior-point solve has been allowed.
    total: f64,
    rank_tried: usize,
}

impl Effort {
    pub(super) fn took_pairwise_steps(&mut self, steps: usize, nanoseconds: f64) {
        self.steps_since_newton += steps;
        self.since_newton += nanoseconds;
        self.since_unshrinking += nanoseconds;
        self.total += nanoseconds;
    }

    pub(super) fn unshrinking_pays(&self, violation: f64, cost: impl Fn() -> f64) -> bool {
        self.violation_at_unshrinking.is_none_or(|then| violation < UNSHRINKING_PROGRESS * then)
            && self.since_unshrinking > UNSHRINKING_PATIENCE * cost()
    }

    pub(super) fn unshrank(&mut self, violation: f64) {
        (self.since_unshrinking, self.violation_at_unshrinking) = (0.0, Some(violation));
    }

    /// The rank up to which an interior-point solve is now worth trying, if that has grown enough.
    pub(super) fn next_rank(&mut self, state: &State, cache_bytes: usize) -> Option<usize> {
        let (points, problem) = (state.outputs.len(), state.problem);
        let rank = interior_point::affordable_rank(state, self.total)
            .min(points)
            .min(cache_bytes / size_of::<f64>() / state.variables.len());
        let due = state.iterations > SLOW * points
            && rank >= self.rank_tried.saturating_add(self.rank_tried / 2).max(LEAST_RANK)
            && problem.ridge.is_empty()
            && !problem.gives_distance
            && state.runtime.fits::<f64>(4 * state.variables.len(), rank + low_rank::BATCH);
        if due {
            self.rank_tried = rank;
        }
        due.then_some(rank)
    }

    /// The free variables are now few, so Newton steps may be cheap again.
    pub(super) fn jumped(&mut self) {
        self.last_newton = 0.0;
    }

    pub(super) fn newton_pays(&self, state: &State) -> bool {
        let cost = newton::nanoseconds(state, state.free).max(self.last_newton);
        // With fewer steps than a few for each free variable, the free set is still changing.
        self.steps_since_newton >= 2 * state.free + 200
            && self.since_newton >= newton_share(state).patience * cost
            && newton::fits(state)
    }

    pub(super) fn newton_budget(&self, state: &State) -> f64 {
        newton_share(state).overrun * self.since_newton
    }

    pub(super) fn took_newton_steps(&mut self, nanoseconds: f64) {
        self.total += nanoseconds;
        (self.last_newton, self.since_newton, self.steps_since_newton) = (nanoseconds, 0.0, 0);
    }
}
