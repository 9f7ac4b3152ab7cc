//! The quadratic programme behind the nearest points and the standard SVMs:
//!
//! ```text
//! minimise  ½ aᵀ(K + R)a + pᵀv   subject to  l ≤ v ≤ u  and a fixed sum of v over each group
//! ```
//!
//! Each point has one or two signed variables v, whose sum is its coefficient a, and R is
//! diagonal. There are one or two groups. A point's *output* is its entry of (K + R)a, and a
//! variable's gradient is that plus p.
//!
//! A large problem starts from the solution of a `subsample`. `decomposition` then takes `pairwise`
//! steps on working sets, with momentum and `newton` steps where those are slow, and `verify` checks the
//! result in f64. If K is of `low_rank`, an `interior_point` solve ends a crawl. `small` is a short cut for a few
//! points, and `kallman` is another iteration, for the nearest points only.

mod decomposition;
mod extremes;
mod held;
mod interior_point;
pub(crate) mod kallman;
mod low_rank;
mod newton;
mod outcome;
mod pairwise;
mod problem;
mod scan;
mod small;
mod state;
mod subsample;
mod verify;

use std::time::Duration;

use self::decomposition::Start;
pub(crate) use self::problem::{Problem, Settings, Solution, Unit, Variable};
use self::subsample::Subsample;
pub(crate) use self::subsample::stages;
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Status};

/// A solve aims this far inside the tolerance, so that f64 usually confirms it at once.
const AIM: f64 = 0.9;
/// After the time limit, a solve has this long to find out how far it is from the optimum.
const GRACE: Duration = Duration::from_millis(400);
/// An unfinished solve with a larger violation, in units, predicts worse than its subsample.
const USABLE_VIOLATION: f64 = 0.25;

pub(crate) fn solve(runtime: &Runtime, problem: &Problem, settings: &Settings) -> Result<Solution> {
    runtime.reserve::<f64>("the solver's vectors", problem.variables.len(), 32)?;
    if let Some(solution) = small::solve(runtime, problem, settings)? {
        return Ok(solution);
    }
    let Some(subsample) = Subsample::of(problem) else {
        return decomposition::solve(runtime, problem, settings, Start::cold(problem));
    };
    let rough = solve(runtime, &subsample.problem, &subsample.settings(settings))?;
    let wanted = problem.points.len() <= settings.most_points && !runtime.out_of_time();
    let start = |runtime: &Runtime| subsample.start(runtime, problem, &rough);
    let Some(start) = wanted.then(|| runtime.in_time(Duration::ZERO, start)).transpose()?.flatten() else {
        return Ok(subsample.stand_in(problem, rough));
    };
    let solution = decomposition::solve(runtime, problem, settings, start)?;
    if solution.status == Status::TimeLimit && solution.estimated_gap > USABLE_VIOLATION {
        let Solution { iterations, history, .. } = solution;
        return Ok(Solution { iterations, history, ..subsample.stand_in(problem, rough) });
    }
    Ok(solution)
}
