//! Column generation, which finds roughly which columns are non-zero and which rows lie on the
//! tube's edges.
//!
//! Each round minimises the smoothed programme over a pool of columns, prices the others, adds
//! the promising ones, and narrows the `bands` in which the loss is smoothed.

use std::time::Duration;

use super::bands::{Bands, ZONE_PER_TERM};
use super::newton::{Outcome, Smoothed};
use super::operator::Operator;
use super::pricing::{Prices, Ratio, promising, worst};
use super::{Approach, Log, PrimalDual, Problem};
use crate::linalg::{gather, smallest, spread_sample};
use crate::runtime::Stage;
use crate::runtime::error::Result;

const MOST_ROUNDS: usize = 80;
/// Rounds without a lower objective after which pivots do better.
const MOST_IDLE_ROUNDS: usize = 6;
/// A relative fall of the objective that is smaller than this is no progress.
const LEAST_PROGRESS: f64 = 1e-6;
/// Newton steps square the condition number, and stop settling long before pivots stop working:
/// the search gives up after this many such rounds in a row, or the second number while the objective falls.
const MOST_UNSETTLED_ROUNDS: [usize; 2] = [3, 7];
const FIRST_COLUMNS: usize = 30;
/// New columns in a round, for each term. A warm start needs half as many.
const GROWTH: f64 = 0.8;
/// The pool is solved to this fraction of the worst violation outside it, and to one more such for each
/// round in a row that did not settle.
const SETTLED: f64 = 0.15;
/// Below this violation, pivots are quicker than more rounds.
const HAND_OVER: f64 = 0.02;
/// On a small problem they are quicker below this one.
const EARLY_HAND_OVER: f64 = 1.0;
/// They are also quicker once there are fewer such violators than this for each term, if the zone is
/// down to this fraction of its due size.
const FEW_VIOLATORS: f64 = 0.08;
const NEARLY_A_VERTEX: f64 = 0.25;
/// The first band, in units of the targets' spread, holds most rows.
const FIRST_BAND: f64 = 4.0;
/// A warm start may be further from the optimum than its residuals suggest.
const WARM_WIDENING: f64 = 3.0;
const LEAST_WARM_BAND: f64 = 1e-3;
/// Under this band, the smoothed optimum is within about a thousandth of the true one.
const TELLING_BAND: f64 = 0.01;
/// A search that needs more terms than this is taken to reach its goal.
const MOST_TERMS_FOR_A_GOAL: usize = 500;
/// No band narrows once the zone is this fraction of its due size, until the violation is below this.
const DRAINED: f64 = 0.5;
const NARROW_BELOW: f64 = 1.0;
/// A zone within this factor of its due size is small enough for the pivots.
const NEARLY_NARROW: f64 = 1.25;
/// A multiplier update drains the zone, so it waits until the violation is below this.
const ANCHOR_BELOW: f64 = 4.0;
/// The violation that is assumed before any column has been priced, from a cold and a warm start.
const FIRST_VIOLATION: [f64; 2] = [1e3, 1.0];
/// While the worst price is above this, a sample of the columns holds enough violators. It serves
/// too while the zone is this many times its due size, since then most rows' multipliers change.
const SAMPLE_ABOVE: f64 = 20.0;
const CROWDED: f64 = 2.0;
/// The error that the prices may have.
const PRICE_ACCURACY: f64 = 1e-3;
/// An unused column stays in the pool only if its price is within this fraction of its penalty.
const SPARE_WITHIN: f64 = 0.1;

/// Comes near the optimum from `start`, if given, unless it has clearly more than `most_terms` terms.
pub(super) fn generate_columns(
    problem: &Problem,
    log: &mut Log,
    start: Option<PrimalDual>,
    most_terms: usize,
) -> Result<Approach> {
    let mut search = Search::new(problem, start, most_terms);
    let ended = log
        .runtime
        .in_time(Duration::ZERO, |runtime| search.run(&mut Operator::new(runtime, problem), log))?;
    let Search { mut state, best, variances, .. } = search;
    if log.limit().is_some() && best.objective < problem.objective(&state.point, &state.slack) {
        (state.point.columns, state.point.values) = (best.columns, best.values);
    }
    Ok(Approach { point: state.point, variances, too_many_terms: ended == Some(End::TooManyTerms) })
}

/// Whether the optimum is clearly below `goal`. That shows long before the optimum is near. If a limit
/// is reached first, the answer is yes.
pub(crate) fn reaches(problem: &Problem, log: &mut Log, goal: f64) -> Result<bool> {
    let mut search = Search { goal: Some(goal), ..Search::new(problem, None, MOST_TERMS_FOR_A_GOAL) };
    let ended = log
        .runtime
        .in_time(Duration::ZERO, |runtime| search.run(&mut Operator::new(runtime, problem), log))?;
    Ok(search.best.objective < goal || ended != Some(End::HandOver) || log.limit().is_some())
}

#[derive(PartialEq)]
enum End {
    /// Pivots are the quicker way on, or a limit has been reached.
    HandOver,
    TooManyTerms,
}

/// The θ with the lowest objective so far, for a search that is cut short.
struct Best {
    objective: f64,
    columns: Vec<usize>,
    values: Vec<f64>,
    /// Rounds since then.
    idle_rounds: usize,
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    state: Smoothed,
    best: Best,
    /// Those of the last round that settled.
    variances: Vec<f64>,
    warm: bool,
    /// More terms than this end the search.
    too_many: usize,
    /// An objective that ends it, as does a band too narrow to leave hope of that.
    goal: Option<f64>,
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem<'a>, start: Option<PrimalDual>, most_terms: usize) -> Self {
        let warm = start.is_some();
        let state = Smoothed::new(problem, start.unwrap_or_else(|| cold_start(problem)), FIRST_BAND);
        let best = Best { objective: f64::INFINITY, columns: Vec::new(), values: Vec::new(), idle_rounds: 0 };
        // The count can overshoot its final value a little on the way.
        Self {
            problem,
            state,
            best,
            variances: Vec::new(),
            warm,
            goal: None,
            too_many: most_terms.saturating_add(most_terms / 16 + 8),
        }
    }

    fn run(&mut self, operator: &mut Operator, log: &mut Log) -> Result<End> {
        let problem = self.problem;
        if self.warm {
            self.state.slack = operator.slack(&self.state.point)?;
            self.state.bands = Bands::equal(problem, self.warm_band());
            self.record();
        }
        let mut prices = Prices::new(problem, PRICE_ACCURACY);
        let (mut violation, mut unsettled) = (FIRST_VIOLATION[usize::from(self.warm)], 0);
        for round in 0..MOST_ROUNDS {
            let outcome = self.state.minimise(
                operator,
                log,
                (SETTLED * violation * (1 + unsettled) as f64).max(2.0 * PRICE_ACCURACY),
            )?;
            let terms = problem.terms(&self.state.point);
            let settled = outcome.variances.is_some();
            unsettled = if settled { 0 } else { unsettled + 1 };
            self.record();
            let patience = MOST_UNSETTLED_ROUNDS[usize::from(self.best.idle_rounds == 0)];
            let stuck = self.best.idle_rounds >= MOST_IDLE_ROUNDS || unsettled >= patience;
            let decided = self
                .goal
                .is_some_and(|goal| self.best.objective < goal || self.state.bands.mean() < TELLING_BAND);
            if stuck || decided || log.limit().is_some() {
                break;
            }
            if terms > self.too_many && settled {
                return Ok(End::TooManyTerms);
            }
            let crowding = self.state.zone().filter(|inside| *inside).count() as f64 / self.wanted_zone();
            let ratios = self.price(operator, &mut prices, round, crowding)?;
            violation = worst(&ratios) - 1.0;
            log.report(Stage::ColumnGeneration, terms, violation / (1.0 + violation));
            if let Some(variances) = &outcome.variances {
                self.variances.clone_from(variances);
                let violators = ratios.iter().filter(|(_, ratio)| ratio.abs() > 1.0 + HAND_OVER).count();
                let few =
                    ratios.len() == problem.centres.len() && violators as f64 <= FEW_VIOLATORS * terms as f64;
                if (problem.is_small() && violation < EARLY_HAND_OVER && crowding < CROWDED)
                    || (few && crowding <= NEARLY_A_VERTEX)
                    || (violation < HAND_OVER && crowding <= NEARLY_NARROW)
                {
                    break;
                }
                let narrows = crowding > DRAINED || violation < NARROW_BELOW;
                if narrows && !self.state.bands.narrow(problem, variances) && violation < HAND_OVER {
                    break;
                }
                if violation < ANCHOR_BELOW {
                    self.state.move_anchor(problem);
                }
            } else {
                // The steps had too little curvature to go by, and moving the anchor now can diverge.
                self.state.bands.widen();
            }
            self.renew_pool(operator, &outcome, ratios, violation)?;
        }
        Ok(End::HandOver)
    }

    /// The number of sides that the zone should hold.
    fn wanted_zone(&self) -> f64 {
        ZONE_PER_TERM * (self.problem.terms(&self.state.point) + self.problem.extras.len() + 4) as f64
    }

    /// A few times the band whose zone has the wanted size at a warm start.
    fn warm_band(&self) -> f64 {
        let slack = &self.state.slack;
        let nearest =
            smallest(slack.iter().map(|slack| slack.abs()).zip(0..), self.wanted_zone() as usize / 2);
        nearest
            .last()
            .map_or(FIRST_BAND, |&side| WARM_WIDENING * 2.0 * slack[side].abs())
            .max(LEAST_WARM_BAND)
    }

    fn record(&mut self) {
        let Smoothed { point, slack, .. } = &self.state;
        let objective = self.problem.objective(point, slack);
        if objective < self.best.objective * (1.0 - LEAST_PROGRESS) {
            let (columns, values) = self.problem.in_use(point);
            self.best = Best { objective, columns, values, idle_rounds: 0 };
        } else {
            self.best.idle_rounds += 1;
        }
    }

    /// How many columns the next round adds to the pool.
    fn newcomers(&self) -> usize {
        let terms = self.problem.terms(&self.state.point);
        let growth = if self.warm { GROWTH / 2.0 } else { GROWTH };
        let room = self.too_many.saturating_sub(terms).saturating_add(terms / 5);
        ((growth * terms as f64) as usize).min(room).max(FIRST_COLUMNS)
    }

    /// The ratios of a sample of the columns while that holds bad violators, and then of all.
    fn price(
        &self,
        operator: &Operator,
        prices: &mut Prices,
        round: usize,
        crowding: f64,
    ) -> Result<Vec<Ratio>> {
        let multipliers = &self.state.point.multipliers;
        let ratios = prices.sample(operator, multipliers, 1000 + 8 * self.newcomers(), round)?;
        if worst(&ratios) < SAMPLE_ABOVE && crowding < CROWDED && ratios.len() < self.problem.centres.len() {
            return prices.all(operator, multipliers);
        }
        Ok(ratios)
    }

    /// Keeps the columns in use and some that nearly are, and appends the promising violators.
    /// Large coefficients go first, because late columns are the cheapest to drop from a factor.
    fn renew_pool(
        &mut self,
        operator: &Operator,
        outcome: &Outcome,
        mut ratios: Vec<Ratio>,
        violation: f64,
    ) -> Result<()> {
        let (problem, extras) = (self.problem, self.problem.extras.len());
        let mut pooled = vec![false; problem.penalties.len()];
        self.state.point.columns.iter().for_each(|&column| pooled[column] = true);
        ratios.retain(|(column, _)| !pooled[*column]);
        let newcomers = promising(operator, &ratios, self.newcomers())?;

        let point = &mut self.state.point;
        let (used, unused): (Vec<usize>, Vec<usize>) =
            (extras..point.columns.len()).partition(|&k| point.values[k] != 0.0);
        let shortfall = |k: usize| (1.0 - outcome.prices[k].abs() / problem.penalties[point.columns[k]], k);
        let near =
            unused.into_iter().map(shortfall).filter(|(short, _)| *short < violation.min(SPARE_WITHIN));
        let spare = smallest(near, used.len() / 2 + FIRST_COLUMNS);
        let kept = used.into_iter().chain(spare).map(|k| (-point.values[k].abs(), k));
        let order: Vec<usize> = (0..extras).chain(smallest(kept, usize::MAX)).collect();
        (point.columns, point.values) = (gather(&point.columns, &order), gather(&point.values, &order));
        point.columns.extend(newcomers);
        point.values.resize(point.columns.len(), 0.0);
        Ok(())
    }
}

/// θ = 0 on a few columns that are spread over the centres.
fn cold_start(problem: &Problem) -> PrimalDual {
    let extras = problem.extras.len();
    let sample = spread_sample(problem.centres.len(), FIRST_COLUMNS, 0);
    let columns: Vec<usize> = (0..extras).chain(sample.into_iter().map(|centre| extras + centre)).collect();
    // A constant width's constraint is tight when every side has this share of its cost.
    let share = problem.constant_width.map_or(0.25, |j| problem.penalties[j] / problem.total_cost());
    let multipliers = problem.costs.iter().map(|cost| cost * share).collect();
    PrimalDual { values: vec![0.0; columns.len()], columns, multipliers }
}
