//! Pairwise steps for a problem of a few points, in f64 throughout.
//!
//! A fit of many small classes is thousands of these, and setting up the decomposition would take
//! several times as long as solving one. Whatever is not solved at once is left to it.

use super::pairwise::Subproblem;
use super::state::State;
use super::{AIM, Problem, Settings, Solution};
use crate::kernel::Square;
use crate::linalg::axpy;
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Status};

const MOST_POINTS: usize = 160;
/// Up to this many, all columns are computed at once, as they are wherever one alone is dear.
const FEW_POINTS: usize = 48;
const STEPS_PER_POINT: usize = 10;
/// The unit can change as the steps go on, so they are taken in rounds.
const MOST_ROUNDS: usize = 8;
/// The tolerance must be this far above the outputs' rounding errors.
const ROUNDING_ROOM: f64 = 1e3;

/// `None` if the problem is not small, or not easy.
pub(super) fn solve(runtime: &Runtime, problem: &Problem, settings: &Settings) -> Result<Option<Solution>> {
    let count = problem.points.len();
    if count > MOST_POINTS || !runtime.fits::<f64>(count, 2 * count) {
        return Ok(None);
    }
    let (mut state, mut square) =
        (State::new(runtime, problem, problem.variables.clone())?, Square::<f64>::new(problem.source));
    let all = state.all();
    square.reset(runtime, &problem.points)?;
    if count <= FEW_POINTS || square.batch() > 1 {
        square.fetch(runtime, &all)?;
    }
    let most_steps = settings.max_iter.unwrap_or(usize::MAX).min(STEPS_PER_POINT * count);
    for _ in 0..MOST_ROUNDS {
        for point in 0..count {
            let (change, before) = (state.change(point), state.outputs[point]);
            if change != 0.0 {
                if !square.has(point) {
                    square.fetch(runtime, &[point])?;
                }
                axpy(&mut state.outputs, change, square.column(point));
                state.commit(point, before);
            }
        }
        let extremes = state.extremes(&all);
        let allowed = settings.tol * state.unit(&extremes);
        let unsound = state.hulls_meet() || (problem.gives_distance && state.is_indefinite());
        if unsound || allowed < ROUNDING_ROOM * state.rounding_floor().max(state.drift_floor()) {
            break;
        }
        if extremes.violation() <= allowed {
            state.report(extremes);
            let found = state.finished(Status::Optimal, &extremes, settings.tol);
            return Ok(Some(found).filter(|found| found.status == Status::Optimal));
        }
        let steps_left = most_steps - state.iterations;
        state.iterations += Subproblem::new(&state, &all, &mut square, &extremes).solve(
            &mut state,
            AIM * allowed,
            steps_left,
        )?;
    }
    Ok(None)
}
