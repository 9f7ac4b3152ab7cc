//! Nesterov's extrapolation between stretches of pairwise steps.
//!
//! Pairwise steps soon remove the errors that have much curvature, and then creep along the directions
//! that have little. Pushing the free variables on along their last move lets that creep gather speed.
//! A push may raise the objective, so the speed is dropped whenever a stretch ends no lower than the last.

use super::stopping::OBJECTIVE_PROGRESS;
use crate::solve::qp::state::State;

/// A solve that takes fewer steps than this only loses by a push, which unsettles its shrinking.
const FIRST_STEPS_PER_POINT: usize = 10;
/// The steps of a stretch: so many for each free variable, and some more.
const STRETCH: usize = 3;
const LEAST_STRETCH: usize = 200;
/// A push is at most this fraction of the last move.
const MOST_FACTOR: f64 = 0.95;

#[derive(Default)]
pub(super) struct Momentum {
    /// Each variable's value, the objective and the number of steps when the last stretch ended.
    values: Vec<f64>,
    objective: f64,
    iterations: usize,
    /// The stretches since the speed was last dropped.
    run: usize,
}

impl Momentum {
    pub(super) fn is_due(&self, state: &State) -> bool {
        state.iterations > FIRST_STEPS_PER_POINT * state.outputs.len()
            && state.iterations >= self.iterations + STRETCH * state.free + LEAST_STRETCH
    }

    /// After a step of another kind, the last move says nothing of the next.
    pub(super) fn forget(&mut self) {
        self.values.clear();
    }

    /// Ends a stretch, and pushes the free variables of `points`. False if it leaves them.
    pub(super) fn push(&mut self, state: &mut State, points: &[usize]) -> bool {
        let now = state.variables.iter().map(|variable| variable.value).collect();
        let (before, objective) = (std::mem::replace(&mut self.values, now), state.objective());
        let lower = objective < self.objective - OBJECTIVE_PROGRESS * objective.abs();
        self.run = if !before.is_empty() && lower { self.run + 1 } else { 0 };
        (self.objective, self.iterations) = (objective, state.iterations);
        if self.run < 2 {
            return false;
        }
        let factor = ((self.run - 1) as f64 / (self.run + 2) as f64).min(MOST_FACTOR);
        for group in 0..state.groups {
            let all = points.iter().flat_map(|&point| state.variables_of(point));
            let free = all.filter(|&k| state.variables[k].group == group && state.is_free(k));
            let mut moves: Vec<(usize, f64)> =
                free.map(|k| (k, factor * (self.values[k] - before[k]))).collect();
            moves.retain(|(_, change)| *change != 0.0);
            balance(state, &mut moves);
            moves.into_iter().for_each(|(k, change)| state.step(k % state.outputs.len(), k, change));
        }
        true
    }
}

/// Cuts each move at its bound, and then scales down the heavier direction so that the sum is 0.
fn balance(state: &State, moves: &mut [(usize, f64)]) {
    let mut sums = [0.0; 2];
    for (k, change) in moves.iter_mut() {
        *change = change.abs().min(state.room(*k, *change)).copysign(*change);
        sums[usize::from(*change < 0.0)] += change.abs();
    }
    for (_, change) in moves {
        *change *= sums[0].min(sums[1]) / sums[usize::from(*change < 0.0)];
    }
}
