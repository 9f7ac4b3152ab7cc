//! Pairwise steps for a problem of a few points, on its whole matrix in f64.
//!
//! A fit of many small classes is thousands of these, and setting up the decomposition would take
//! several times as long as solving one. Whatever is not solved at once is left to it.

use super::extremes::Extremes;
use super::pairwise::{curvature, pair};
use super::state::State;
use super::{Problem, Settings, Solution};
use crate::linalg::dot;
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Status};

const MOST_POINTS: usize = 48;
const STEPS_PER_POINT: usize = 10;
/// The tolerance must be this far above the outputs' rounding errors.
const ROUNDING_ROOM: f64 = 1e3;

/// `None` if the problem is not small, or not easy.
pub(super) fn solve(runtime: &Runtime, problem: &Problem, settings: &Settings) -> Result<Option<Solution>> {
    let count = problem.points.len();
    if count > MOST_POINTS {
        return Ok(None);
    }
    let matrix = problem.source.square_block(runtime, &problem.points)?;
    let column = |point: usize| &matrix[point * count..][..count];
    let mut state = State::new(runtime, problem, problem.variables.clone())?;
    let all = state.all();
    let most_steps = settings.max_iter.unwrap_or(usize::MAX).min(STEPS_PER_POINT * count);
    for &point in &all {
        take_in(&mut state, point, column(point));
    }
    loop {
        let extremes = state.extremes(&all);
        let allowed = settings.tol * state.unit(&extremes);
        if state.hulls_meet() || allowed < ROUNDING_ROOM * state.rounding_floor() {
            return Ok(None);
        }
        if extremes.violation() <= super::AIM * allowed {
            break;
        }
        let (group, i) = most_violating(&state, &extremes);
        let j = partner(&state, group, extremes.rising[group], i, column(i));
        let Some((up, down)) = pair(&state, i, j, group).filter(|_| state.iterations < most_steps) else {
            return Ok(None);
        };
        let newton =
            (state.gradient(down) - state.gradient(up)) / curvature::<f64>(&state, i, j, column(i)[j])?;
        let length = newton.min(state.room(up, 1.0)).min(state.room(down, -1.0));
        state.step(i, up, length);
        state.step(j, down, -length);
        take_in(&mut state, i, column(i));
        take_in(&mut state, j, column(j));
        state.iterations += 1;
    }
    for &point in &all {
        state.outputs[point] =
            dot(column(point), &state.coefficients) + problem.ridge(point) * state.coefficients[point];
    }
    state.quadratic = dot(&state.coefficients, &state.outputs);
    if problem.gives_distance && state.is_indefinite() {
        return Ok(None);
    }
    let exact = state.extremes(&all);
    state.report(exact);
    Ok(Some(state.finished(Status::Optimal, &exact, settings.tol))
        .filter(|found| found.status == Status::Optimal))
}

/// Adds a point's change to every output.
fn take_in(state: &mut State, point: usize, column: &[f64]) {
    let (change, before) = (state.change(point), state.outputs[point]);
    if change != 0.0 {
        state.outputs.iter_mut().zip(column).for_each(|(output, entry)| *output += change * entry);
        state.commit(point, before);
    }
}

/// The group with the larger violation, and its point that most wants to rise.
fn most_violating(state: &State, extremes: &Extremes) -> (usize, usize) {
    let violation = |group: usize| extremes.falling[group] - extremes.rising[group];
    let group = usize::from(violation(1) > violation(0));
    let mut gradients =
        state.linear_terms.iter().zip(&state.outputs).map(|(own, output)| own.rising[group] + output);
    (group, gradients.position(|gradient| gradient <= extremes.rising[group]).unwrap_or(0))
}

/// The point whose fall, against the rise of point i with this gradient, lowers the objective most.
fn partner(state: &State, group: usize, gradient: f64, i: usize, column: &[f64]) -> usize {
    let (least_curvature, mut best) = (f64::EPSILON * state.diagonal[i].abs() + f64::MIN_POSITIVE, (0.0, i));
    for (j, entry) in column.iter().enumerate() {
        let descent = (state.linear_terms[j].falling[group] + state.outputs[j] - gradient).max(0.0);
        let gain =
            descent * descent / (state.diagonal[i] + state.diagonal[j] - 2.0 * entry).max(least_curvature);
        if gain > best.0 {
            best = (gain, j);
        }
    }
    best.1
}
