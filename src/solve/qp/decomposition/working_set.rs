//! One round: choosing a working set, and solving the problem on it.

use super::Decomposition;
use super::stopping::Standing;
use crate::linalg::{Real, Smallest};
use crate::runtime::error::Result;
use crate::solve::qp::extremes::Extremes;
use crate::solve::qp::pairwise::Subproblem;
use crate::solve::qp::state::State;

/// A working set has one point for every `FREE_PER_POINT` free variables, within this range. The columns
/// that it uses then stay in the second-level cache.
const SIZES: (usize, usize) = (768, 1024);
const FREE_PER_POINT: usize = 4;
/// Up to this many active points are one working set.
pub(super) const WHOLE: usize = 1536;
/// A working set is left once its violation has fallen to this fraction, or after this many steps
/// for each of its points: the points outside it are about to move anyway.
const REDUCTION: f64 = 0.2;
const STEPS_PER_POINT: usize = 3;
const LEAST_STEPS: usize = 200;
/// With no points outside, it is left before the drift of its gradients can matter, in f32 and f64.
const WHOLE_REDUCTION: [f64; 2] = [1e-4, 1e-9];
/// Steps go this far below the solve's aim, so that the drift does not call for another round.
const UNDERSHOOT: f64 = 0.95;

impl<T: Real> Decomposition<'_, '_, T> {
    pub(super) fn take_pairwise_steps(&mut self, standing: &Standing) -> Result<()> {
        let (steps_left, whole) = (self.iterations_left(), self.active.is_one_working_set());
        let (state, points) = (&mut *self.state, &mut self.working_set);
        let reduction = if whole {
            points.clone_from(&self.active.points);
            WHOLE_REDUCTION[usize::from(!T::SINGLE)]
        } else {
            *points = select(state, &self.active.points, points, &standing.extremes, self.active.room);
            REDUCTION
        };
        let square = self.active.square(state, points)?;
        let tolerance = (reduction * standing.violation).max(UNDERSHOOT * standing.aim());
        let most_steps = steps_left.min(STEPS_PER_POINT * points.len() + LEAST_STEPS);
        let steps =
            Subproblem::new(state, points, square, &standing.extremes).solve(state, tolerance, most_steps)?;
        state.iterations += steps;
        let entries = self.active.update_outputs(state, points)? * self.active.points.len();
        let entry = if whole { 0.2 } else { state.problem.source.nanoseconds::<T>() };
        let step = 0.25 * points.len() as f64 + 60.0;
        self.effort.took_pairwise_steps(steps, steps as f64 * step + entries as f64 * entry + 2000.0);
        Ok(())
    }
}

/// The next working set: some free points of the last, which damps zigzags, and the worst violators.
fn select(state: &State, active: &[usize], last: &[usize], extremes: &Extremes, room: usize) -> Vec<usize> {
    let size = (state.free / FREE_PER_POINT).clamp(SIZES.0, SIZES.1).min(room);
    let mut chosen = vec![false; state.outputs.len()];
    let free = last.iter().rev().copied().filter(|&point| state.has_free_variable(point));
    let mut points: Vec<usize> = free.take(size / 2).collect();
    points.iter().for_each(|&point| chosen[point] = true);
    let share = (size - points.len()) / (2 * state.groups);
    for group in 0..state.groups {
        let mut rising = Smallest::new(share, extremes.falling[group]);
        let mut falling = Smallest::new(share, -extremes.rising[group]);
        for &point in active {
            let (own, output) = (&state.linear_terms[point], state.outputs[point]);
            for (worst, key) in
                [(&mut rising, own.rising[group] + output), (&mut falling, -own.falling[group] - output)]
            {
                if worst.admits(key) && !chosen[point] {
                    worst.push(key, point);
                }
            }
        }
        let candidates = rising.finish().into_iter().chain(falling.finish());
        points.extend(candidates.filter(|&point| !std::mem::replace(&mut chosen[point], true)));
    }
    points
}
