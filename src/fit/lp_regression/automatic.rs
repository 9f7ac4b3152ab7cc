//! The automatic C: the highest rung of 10, 5, 2.5, … at which the model stays sparse.
//!
//! Where K is near the identity, as on wide data, a high C interpolates, and solves near that
//! regime are the slowest there are. So the path starts from an estimate of the right rung.

use super::formulation::Formulation;
use crate::fit::Model;
use crate::linalg::{Factor, column, dot, gather, quantile, spread_sample};
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::solve::lp::{self, Log, Method, Problem, Settings, Solution};

/// The C that suits ordinary standardised data.
pub(super) const FIRST_COST: f64 = 10.0;
/// Columns that stand for the whole kernel matrix in the estimate. Problems with fewer than twice
/// this many rows are quick on any rung.
const LANDMARKS: usize = 192;
/// A column tends to enter once its row's cost times its own unexplained part passes this.
const ENTRY: f64 = 2.0;

/// Under a quarter of the distinct rows and under 2,000, but enough for a small table or a few
/// categories, which a quarter would reduce to a constant.
pub(super) fn most_terms(distinct: usize) -> usize {
    distinct.div_ceil(4).clamp(25, 2000) - 1
}

/// Solves a problem that was made with `FIRST_COST`, and leaves it at the chosen C.
pub(super) fn solve(
    formulation: &mut Formulation,
    problem: &mut Problem,
    settings: &Settings,
    log: &mut Log,
    warm: Option<&Model>,
) -> Result<Solution> {
    let most = most_terms(formulation.distinct);
    let pull = if settings.method == Method::Auto { own_pull(log.runtime, problem)? } else { 0.0 };
    formulation.scale_cost(problem, (-(pull / ENTRY).log2().ceil().max(0.0)).exp2(), &mut []);
    let start = warm.and_then(|model| formulation.start(problem, model));
    let mut near = lp::approach(problem, settings.method, log, start, most)?;
    while !near.too_many_terms && log.limit().is_none() && formulation.c < FIRST_COST {
        let mut start = near.point.clone();
        formulation.scale_cost(problem, 2.0, &mut start.multipliers);
        let higher = lp::approach(problem, settings.method, log, Some(start), most)?;
        if higher.too_many_terms {
            formulation.scale_cost(problem, 0.5, &mut []);
            break;
        }
        near = higher;
    }
    loop {
        let mut point = if near.too_many_terms {
            near.point
        } else {
            let solution = lp::finish(problem, log, near.point, settings.tol)?;
            if problem.terms(&solution.point) <= most
                || log.limit().is_some()
                || formulation.c < f64::EPSILON.powi(6)
            {
                return Ok(solution);
            }
            solution.point
        };
        formulation.scale_cost(problem, 0.5, &mut point.multipliers);
        near = lp::approach(problem, settings.method, log, Some(point), most)?;
    }
}

/// The median, over some rows, of the cost times the part of K[i, i] that landmarks do not explain.
fn own_pull(runtime: &Runtime, problem: &Problem) -> Result<f64> {
    if problem.centres.len() < 2 * LANDMARKS {
        return Ok(0.0);
    }
    let rows = gather(&problem.nearest_rows, &spread_sample(problem.centres.len(), LANDMARKS * 3 / 2, 0));
    let (probes, landmarks): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|k| k % 3 == 0);
    let (points, source) = (gather(&problem.rows, &rows), problem.source);
    let kernel =
        source.matrix(runtime, &source.targets(runtime, &gather(&points, &landmarks))?, &points, 0)?;
    let mut factor = Factor::with_capacity(runtime, LANDMARKS)?;
    if !factor
        .factor(runtime, LANDMARKS, 1e-8, |j, out| out.copy_from_slice(&column(&kernel, landmarks[j])[j..]))?
    {
        return Ok(0.0);
    }
    let pull = |(&probe, diagonal): (&usize, f64)| {
        let (mut explained, row) = (column(&kernel, probe).to_vec(), rows[probe]);
        factor.forward(&mut explained);
        (diagonal - dot(&explained, &explained))
            * problem.costs[row].max(problem.costs[problem.rows.len() + row])
    };
    let pulls: Vec<f64> =
        probes.iter().zip(source.diagonal(runtime, &gather(&points, &probes))?).map(pull).collect();
    Ok(quantile(&pulls, &vec![1.0; pulls.len()], 0.5).max(0.0))
}
