//! From a rough point to a certified vertex: solve the block around it, check everything outside
//! the block, and enlarge the block by whatever is violated.

use super::block::Block;
use super::certificate::{Certificate, balanced, place_edges};
use super::operator::Operator;
use super::pricing::{Ratio, promising, worst};
use super::simplex::{self, ON_EDGE};
use super::{Log, PrimalDual, Problem, Solution, interior_point};
use crate::linalg::{gather, smallest};
use crate::runtime::error::Result;
use crate::runtime::{Stage, Status};

const MOST_PASSES: usize = 200;
/// After this many passes nothing leaves the block, so that passes cannot cycle.
const FORGETFUL_PASSES: usize = 8;
/// Passes in which the gap does not fall although the block holds every violator.
const MOST_IDLE_PASSES: usize = 6;
/// The block's sides, for each side whose multiplier is free.
const FIRST_BREADTH: f64 = 1.6;
/// A column priced within this fraction of its penalty is likely to be needed.
const NEARLY_BINDING: f64 = 0.05;

/// The point from which the next pass starts.
#[derive(Clone)]
struct Start {
    point: PrimalDual,
    slack: Vec<f64>,
    /// The sides that define the vertex, if it is one.
    edges: Vec<usize>,
}

pub(super) fn finish(
    operator: &mut Operator,
    log: &mut Log,
    point: PrimalDual,
    tol: f64,
) -> Result<Solution> {
    let (runtime, problem) = (operator.runtime, operator.problem);
    let mut certificate = Certificate::new(operator);
    let slack = operator.slack(&point)?;
    let mut start_objective = problem.objective(&point, &slack);
    let mut ratios = certificate.offer_dual(operator, &point.multipliers)?;
    let edges = (0..problem.sides())
        .filter(|&t| is_interior(problem, &point, t) && slack[t].abs() < ON_EDGE)
        .collect();
    let mut start = Start { point, slack, edges };
    let mut in_block = vec![false; problem.sides()];
    let (mut columns, mut breadth) = (Vec::new(), FIRST_BREADTH);
    let (mut margin, mut idle, mut last_gap) = (0.0, 0, f64::INFINITY);
    for pass in 0..MOST_PASSES {
        if log.limit().is_some() || idle >= MOST_IDLE_PASSES {
            break;
        }
        log.iterations += 1;
        let before = if pass < FORGETFUL_PASSES { &[] } else { columns.as_slice() };
        let mut point = choose_columns(operator, &start.point, &ratios, before)?;
        choose_sides(problem, &start, breadth, &mut in_block);
        let sides: Vec<usize> = (0..problem.sides()).filter(|&t| in_block[t]).collect();
        let pin = |t: usize| if !in_block[t] && start.slack[t] > 0.0 { problem.costs[t] } else { 0.0 };
        point.multipliers = (0..problem.sides()).map(pin).collect();
        let mut block = Block::new(operator, sides, &point.columns, &point.multipliers)?;
        block.penalties[problem.extras.len()..].iter_mut().for_each(|penalty| *penalty *= 1.0 - margin);
        let mut edges: Vec<usize> =
            start.edges.iter().filter_map(|side| block.sides.binary_search(side).ok()).collect();
        // The interior-point method does not depend on the start, so it gets past a bad basis.
        if idle == MOST_IDLE_PASSES / 2 {
            let multipliers;
            (point.values, multipliers) = interior_point::solve(&block, log)?;
            edges = (0..block.sides.len())
                .filter(|&k| multipliers[k] > 0.0 && multipliers[k] < block.costs[k])
                .collect();
        }
        let vertex = simplex::solve(runtime, &block, &point.values, &edges)?;
        block
            .sides
            .iter()
            .zip(&vertex.multipliers)
            .for_each(|(&t, &multiplier)| point.multipliers[t] = multiplier);
        point.values = vertex.theta;
        columns.clone_from(&point.columns);
        for (value, _) in point.values.iter_mut().zip(&problem.extras).filter(|(_, extra)| extra.widens) {
            *value = value.max(0.0);
        }
        let slack = operator.slack(&point)?;
        let objective = certificate.offer_primal(problem, &point, &slack, true);
        let misplaced = |&t: &usize| {
            !in_block[t]
                && slack[t].abs() > ON_EDGE / 16.0
                && (slack[t] > 0.0) != (point.multipliers[t] > 0.0)
        };
        let mut misplaced: Vec<usize> = (0..problem.sides()).filter(misplaced).collect();
        let sound = vertex.bounded
            && objective.is_finite()
            && (misplaced.len() <= block.sides.len() / 4 || objective < start_objective);
        if !sound {
            // The block was too narrow to hold the step. Widen it around the same start.
            idle += usize::from(block.sides.len() == problem.sides());
            breadth *= 2.0;
            continue;
        }
        ratios = certificate.offer_dual(operator, &point.multipliers)?;
        let gap = certificate.gap(problem);
        log.report(Stage::Vertex, problem.terms(&point), gap);
        if gap <= tol && (misplaced.is_empty() || gap <= 1e-12 || tol > 1e-5) {
            return Ok(certificate.conclude(problem, tol, Status::Stalled));
        }
        let inside: Vec<Ratio> =
            columns[problem.extras.len()..].iter().map(|j| ratios[j - problem.extras.len()]).collect();
        let (rounding, overall) = (worst(&inside) - 1.0, worst(&ratios) - 1.0);
        if misplaced.is_empty() && overall <= 4.0 * rounding.max(1e-10) {
            // Only rounding errors are left. Where they push prices past the penalties, the
            // penalties are lowered, which costs little if the coefficients are small.
            margin = (2.0 * margin + 4.0 * overall).min(0.5);
            idle += usize::from(gap > 0.5 * last_gap);
        }
        last_gap = gap;
        misplaced.extend(if pass + 1 < FORGETFUL_PASSES { Vec::new() } else { block.sides.clone() });
        in_block.fill(false);
        misplaced.iter().for_each(|&t| in_block[t] = true);
        point.values = vertex.perturbed;
        (start, start_objective) =
            (Start { point, slack, edges: gather(&block.sides, &vertex.edges) }, objective);
    }
    certificate.offer_dual(operator, &balanced(&start.point.multipliers))?;
    if certificate.gap(problem) > tol {
        certificate.offer_primal(problem, &start.point, &operator.slack(&start.point)?, false);
        let (mut point, mut slack) = (certificate.point.clone(), certificate.slack.clone());
        place_edges(problem, &mut point, &mut slack);
        certificate.offer_primal(problem, &point, &slack, true);
    }
    Ok(certificate.conclude(problem, tol, log.limit().unwrap_or(Status::Stalled)))
}

fn is_interior(problem: &Problem, point: &PrimalDual, side: usize) -> bool {
    point.multipliers[side] > 0.0 && point.multipliers[side] < problem.costs[side]
}

/// The columns in use, those of `before`, and those that violate the dual or nearly do.
fn choose_columns(
    operator: &Operator,
    from: &PrimalDual,
    ratios: &[Ratio],
    before: &[usize],
) -> Result<PrimalDual> {
    let (problem, mut chosen) = (operator.problem, vec![false; operator.problem.penalties.len()]);
    let (mut columns, mut values) = problem.in_use(from);
    let count = 60 + columns.len() / 3;
    columns.iter().for_each(|&j| chosen[j] = true);
    columns.extend(before.iter().filter(|&&j| !std::mem::replace(&mut chosen[j], true)));
    let others: Vec<Ratio> = ratios.iter().copied().filter(|(j, _)| !chosen[*j]).collect();
    let mut newcomers = promising(operator, &others, 1.0, count)?;
    let near = others.iter().filter(|(_, ratio)| (1.0 - NEARLY_BINDING..=1.0).contains(&ratio.abs()));
    newcomers.extend(smallest(near.map(|(j, ratio)| (-ratio.abs(), *j)), count - newcomers.len()));
    columns.extend(newcomers);
    values.resize(columns.len(), 0.0);
    Ok(PrimalDual { columns, values, multipliers: Vec::new() })
}

/// Adds the sides whose multiplier is free or on the wrong side, and those nearest to an edge.
fn choose_sides(problem: &Problem, start: &Start, breadth: f64, in_block: &mut [bool]) {
    let mut free = 0;
    for (t, slack) in start.slack.iter().enumerate() {
        let interior = is_interior(problem, &start.point, t);
        in_block[t] |=
            interior || slack.abs() < ON_EDGE || (*slack > 0.0) != (start.point.multipliers[t] > 0.0);
        free += usize::from(interior);
    }
    let nearest = smallest(
        start.slack.iter().map(|slack| slack.abs()).zip(0..),
        (breadth * (free + 50) as f64) as usize,
    );
    nearest.into_iter().for_each(|t| in_block[t] = true);
}
