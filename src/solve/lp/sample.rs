//! A start for a programme of many rows: the solution on a sample of them. It is a useful model
//! long before all the columns could be priced even once, so a time limit leaves one.

use super::operator::Operator;
use super::{Approach, Extra, Log, Method, PrimalDual, Problem, approach};
use crate::linalg::{dot, gather, spread_sample};
use crate::runtime::error::Result;

/// With fewer rows, a cold start is as quick.
const MANY_ROWS: usize = 30_000;
/// The sample has one row in this many, and may itself start from a sample.
const THINNING: usize = 6;

/// The sample's solution as a point of `problem`, or `None` if that is quick without one.
pub(super) fn solve(problem: &Problem, log: &mut Log, most_terms: usize) -> Result<Option<Approach>> {
    if problem.rows.len() < MANY_ROWS || problem.centres.is_empty() {
        return Ok(None);
    }
    let rows = spread_sample(problem.rows.len(), problem.rows.len() / THINNING, 0);
    let (sampled, centres) = restrict(problem, &rows);
    let Approach { point, too_many_terms, .. } = approach(&sampled, Method::Auto, log, None, most_terms)?;
    let (mut columns, values) = sampled.in_use(&point);
    let extras = problem.extras.len();
    columns[extras..].iter_mut().for_each(|column| *column = extras + centres[*column - extras]);
    let mut point = PrimalDual { columns, values, multipliers: vec![0.0; problem.sides()] };
    if log.limit().is_none() {
        let slack = Operator::new(log.runtime, problem).slack(&point)?;
        let outside = |(slack, cost): (&f64, &f64)| if *slack > 0.0 { *cost } else { 0.0 };
        point.multipliers = slack.iter().zip(&problem.costs).map(outside).collect();
    }
    Ok(Some(Approach { too_many_terms, ..point.into() }))
}

/// The programme on some ascending rows and the centres nearest to them, and those centres' places.
fn restrict<'a>(problem: &Problem<'a>, rows: &[usize]) -> (Problem<'a>, Vec<usize>) {
    let count = problem.rows.len();
    let sides: Vec<usize> = rows.iter().copied().chain(rows.iter().map(|row| count + row)).collect();
    let kept = |(centre, row): (usize, &usize)| Some((centre, rows.binary_search(row).ok()?));
    let (centres, nearest_rows): (Vec<usize>, Vec<usize>) =
        problem.nearest_rows.iter().enumerate().filter_map(kept).unzip();
    let costs = gather(&problem.costs, &sides);
    let extras: Vec<Extra> =
        problem.extras.iter().map(|extra| Extra { values: gather(&extra.values, rows), ..*extra }).collect();
    // A width costs the same share of the sides that it moves.
    let (extra_penalties, kernel_penalties) = problem.penalties.split_at(extras.len());
    let penalty = |((part, whole), &penalty): ((&Extra, &Extra), &f64)| match penalty {
        0.0 => 0.0,
        _ => penalty * dot(&part.values, &costs[..rows.len()]) / dot(&whole.values, &problem.costs[..count]),
    };
    let penalties = extras.iter().zip(&problem.extras).zip(extra_penalties).map(penalty);
    let sampled = Problem {
        source: problem.source,
        rows: gather(&problem.rows, rows),
        centres: gather(&problem.centres, &centres),
        nearest_rows,
        offsets: gather(&problem.offsets, &sides),
        penalties: penalties.chain(gather(kernel_penalties, &centres)).collect(),
        constant_width: problem.constant_width,
        costs,
        extras,
    };
    (sampled, centres)
}
