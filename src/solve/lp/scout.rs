//! Finds roughly which columns are non-zero and which rows lie on the tube's edges.
//!
//! Each round minimises the smoothed programme over a pool of columns, prices the others, adds
//! the promising ones, and narrows the zone in which the loss is smoothed.

use super::newton::{FIRST_DAMPING, Smoothed};
use super::operator::Operator;
use super::pricing::{Prices, promising, worst};
use super::{Approach, Log, PrimalDual, Problem};
use crate::linalg::{gather, smallest, spread_sample};
use crate::runtime::Stage;
use crate::runtime::error::Result;

const MOST_ROUNDS: usize = 80;
/// Rounds without a lower objective after which pivots do better.
const MOST_IDLE_ROUNDS: usize = 6;
/// Newton steps square the condition number, and stop settling long before pivots stop working.
const MOST_UNSETTLED_ROUNDS: usize = 3;
const FIRST_COLUMNS: usize = 30;
/// The first zone, in units of the targets' spread, holds most rows.
const FIRST_WIDTH: f64 = 4.0;
/// Tied targets can keep the zone full however narrow it is.
const LEAST_WIDTH: f64 = 1e-7;
/// The zone narrows until it has this many sides for each term. With fewer, Newton steps overshoot.
const ZONE_PER_TERM: usize = 7;
/// New columns in a round, for each term. A warm start needs half as many.
const GROWTH: f64 = 0.8;
/// The pool is solved to this fraction of the worst violation outside it.
const SETTLED: f64 = 0.3;
/// Below this violation, pivots are quicker than more rounds.
const HAND_OVER: f64 = 0.02;
/// While the worst price is above this, a sample of the columns holds enough violators.
const SAMPLE_ABOVE: f64 = 4.0;
/// The error that the prices may have.
const PRICE_ACCURACY: f64 = 1e-3;

pub(super) fn scout(
    operator: &mut Operator,
    log: &mut Log,
    start: Option<PrimalDual>,
    most_terms: usize,
) -> Result<Approach> {
    let (problem, warm) = (operator.problem, start.is_some());
    let extras = problem.extras.len();
    let point = start.unwrap_or_else(|| cold_start(problem));
    let slack = operator.slack(&point)?;
    let wanted_zone = |terms: usize| ZONE_PER_TERM * (terms + extras + 4);
    let width = if warm {
        let nearest =
            smallest(slack.iter().map(|slack| slack.abs()).zip(0..), wanted_zone(problem.terms(&point)) / 2);
        nearest.last().map_or(FIRST_WIDTH, |&side| 2.0 * slack[side].abs()).clamp(1e-3, FIRST_WIDTH)
    } else {
        FIRST_WIDTH
    };
    let mut state = Smoothed { anchor: anchor(problem, &point), point, slack, width, damping: FIRST_DAMPING };
    let (mut prices, mut violation) = (Prices::new(operator, PRICE_ACCURACY), if warm { 1.0 } else { 1e3 });
    let (mut best, mut idle, mut unsettled) = (f64::INFINITY, 0, 0);
    for round in 0..MOST_ROUNDS {
        let outcome = state.minimise(operator, log, (SETTLED * violation).max(2.0 * PRICE_ACCURACY))?;
        let terms = problem.terms(&state.point);
        let objective = problem.objective(&state.point, &state.slack);
        unsettled += usize::from(!outcome.settled);
        (best, idle) = if objective < best * (1.0 - 1e-6) { (objective, 0) } else { (best, idle + 1) };
        if log.limit().is_some() || idle >= MOST_IDLE_ROUNDS || unsettled > MOST_UNSETTLED_ROUNDS {
            break;
        }
        // The count can overshoot its final value a little on the way.
        let too_many = most_terms.saturating_add(most_terms / 16 + 8);
        if terms > too_many && outcome.settled {
            return Ok(Approach { point: state.point, too_many_terms: true });
        }
        let count = ((if warm { GROWTH / 2.0 } else { GROWTH } * terms as f64) as usize)
            .min(too_many.saturating_sub(terms).saturating_add(terms / 5))
            .max(FIRST_COLUMNS);
        let multipliers = &state.point.multipliers;
        let mut ratios = prices.sample(operator, multipliers, 1000 + 8 * count, round)?;
        if worst(&ratios) < SAMPLE_ABOVE && ratios.len() < problem.centres.len() {
            ratios = prices.all(operator, multipliers)?;
        }
        violation = worst(&ratios) - 1.0;
        log.report(Stage::Scout, terms, violation / (1.0 + violation));
        let crowding = outcome.zone as f64 / wanted_zone(terms) as f64;
        if outcome.settled && violation < HAND_OVER && (crowding <= 1.25 || state.width <= LEAST_WIDTH) {
            break;
        }
        let mut pooled = vec![false; problem.penalties.len()];
        state.point.columns.iter().for_each(|&column| pooled[column] = true);
        ratios.retain(|(column, _)| !pooled[*column]);
        let newcomers = promising(operator, &ratios, 1.0, count)?;
        renew_pool(problem, &mut state.point, &outcome.prices, 1.0 - violation.min(0.1), &newcomers);
        // Moving the anchor after an unsettled solve can diverge.
        if outcome.settled {
            state.anchor = anchor(problem, &state.point);
            state.width = (state.width / crowding.clamp(1.0, 2.0)).max(LEAST_WIDTH);
        }
    }
    Ok(Approach { point: state.point, too_many_terms: false })
}

fn cold_start(problem: &Problem) -> PrimalDual {
    let extras = problem.extras.len();
    let sample = spread_sample(problem.centres.len(), FIRST_COLUMNS, 0);
    let columns: Vec<usize> = (0..extras).chain(sample.into_iter().map(|centre| extras + centre)).collect();
    // A constant width's constraint is tight when every side has this share of its cost.
    let share =
        problem.constant_width.map_or(0.25, |j| problem.penalties[j] / problem.costs.iter().sum::<f64>());
    let multipliers = problem.costs.iter().map(|cost| cost * share).collect();
    PrimalDual { values: vec![0.0; columns.len()], columns, multipliers }
}

fn anchor(problem: &Problem, point: &PrimalDual) -> Vec<f64> {
    point.multipliers.iter().zip(&problem.costs).map(|(multiplier, cost)| multiplier / cost).collect()
}

/// Keeps the columns in use and some that are priced above `threshold`, and appends the newcomers.
/// Large coefficients go first, because late columns are the cheapest to drop from a factor.
fn renew_pool(
    problem: &Problem,
    point: &mut PrimalDual,
    prices: &[f64],
    threshold: f64,
    newcomers: &[usize],
) {
    let extras = problem.extras.len();
    let (used, spare): (Vec<usize>, Vec<usize>) =
        (extras..point.columns.len()).partition(|&k| point.values[k] != 0.0);
    let ratios = spare.into_iter().map(|k| (-prices[k].abs() / problem.penalties[point.columns[k]], k));
    let spare = smallest(ratios.filter(|(ratio, _)| -ratio > threshold), used.len() / 2 + FIRST_COLUMNS);
    let kept = used.into_iter().chain(spare).map(|k| (-point.values[k].abs(), k));
    let order: Vec<usize> = (0..extras).chain(smallest(kept, usize::MAX)).collect();
    (point.columns, point.values) = (gather(&point.columns, &order), gather(&point.values, &order));
    point.columns.extend(newcomers);
    point.values.resize(point.columns.len(), 0.0);
}
