//! A walk on a ladder of halvings of C, to the best model within a budget of terms.
//!
//! It descends until the optimum is within the budget, or climbs while that pays by generalised
//! cross-validation. On wide data one rung can have a few terms and the next nearly all. Then the
//! higher rung's best terms, as many as the budget allows, make the better model.

use super::formulation::Formulation;
use crate::runtime::error::Result;
use crate::solve::lp::{self, Log, PrimalDual, Problem, Settings, Solution};

/// No descent is longer than this factor.
pub(super) const DEEPEST: f64 = 1e-90;
/// A solve's time grows with the cube of its terms. From this many times √rows terms, the next rung
/// would take longer than a dense model of the same rows, so the walk climbs no further. It gives up
/// a climb at twice as many.
const AFFORDABLE: f64 = 4.5;
/// Nor does it after a rung that lowered the score by less than this fraction. A pruned rung must gain as much.
const LEAST_GAIN: f64 = 0.03;
/// The rows that a term costs in the score, since its centre is chosen too; and more after pruning.
const FREEDOM: f64 = 1.15;
const PRUNED_FREEDOM: f64 = 1.4;
/// Pruning is tried for a rung with fewer terms than this plus an eighth of the budget.
const PRUNE_BELOW: usize = 100;
/// It starts from up to this many terms, or twice the budget.
const MOST_PRUNED: usize = 600;
/// A wild intercept is held back once this share of the rows would get nothing else.
const STRANDED: f64 = 0.001;

/// Walks from the formulation's C, no higher than `top`, and leaves the formulation at its choice.
/// `bounded` says that the fit falls back to its intercept away from the data.
pub(super) fn walk(
    formulation: &mut Formulation,
    settings: &Settings,
    log: &mut Log,
    start: Option<PrimalDual>,
    (top, budget): (f64, usize),
    bounded: bool,
) -> Result<Solution> {
    let mut ladder = Ladder { formulation, settings, log, budget, top, above: None };
    let mut rung = ladder.descend(start)?;
    rung = ladder.climb(rung)?;
    if bounded && ladder.strands_rows(&rung)? {
        rung = ladder.hold_intercept(rung)?;
    }
    Ok(ladder.choose(rung)?.solution)
}

/// The optimum at one C.
struct Rung {
    c: f64,
    solution: Solution,
    terms: usize,
    /// The loss for a unit of C.
    loss: f64,
}

struct Ladder<'f, 'a, 'r> {
    formulation: &'f mut Formulation<'a>,
    settings: &'f Settings,
    log: &'f mut Log<'r>,
    budget: usize,
    top: f64,
    /// The lowest C that had too many terms.
    above: Option<(f64, Attempt)>,
}

enum Attempt {
    Solved(Rung),
    /// The point at which it became clear that the optimum has too many terms.
    Abandoned(PrimalDual),
}

impl<'a> Ladder<'_, 'a, '_> {
    fn rung(&self, solution: Solution) -> Rung {
        let Formulation { problem, c, .. } = &*self.formulation;
        let size: f64 = solution.point.values[problem.extras.len()..].iter().map(|alpha| alpha.abs()).sum();
        Rung { c: *c, terms: problem.terms(&solution.point), loss: (solution.objective - size) / c, solution }
    }

    /// An estimate of the loss on new rows, for a model that spends `freedom` rows on each term.
    fn score(&self, rung: &Rung, freedom: f64) -> f64 {
        let rows = self.formulation.rows.distinct() as f64;
        rung.loss / (1.0 - freedom * rung.terms as f64 / rows).max(rows.recip())
    }

    fn stopped(&self) -> bool {
        self.log.limit().is_some()
    }

    /// Solves at the present C, unless that clearly takes more than `most` terms.
    fn attempt(&mut self, start: Option<PrimalDual>, most: usize) -> Result<Attempt> {
        let problem = &self.formulation.problem;
        let near = lp::approach(problem, self.settings.method, self.log, start, most)?;
        if near.too_many_terms && !self.stopped() {
            return Ok(Attempt::Abandoned(near.point));
        }
        let solution = lp::finish(problem, self.log, near, self.settings.tol)?;
        Ok(Attempt::Solved(self.rung(solution)))
    }

    /// Halves C until the optimum is within the budget, or a limit is reached.
    fn descend(&mut self, mut start: Option<PrimalDual>) -> Result<Rung> {
        loop {
            let c = self.formulation.c;
            let last = c < DEEPEST * self.top;
            let attempt = match self.attempt(start, if last { usize::MAX } else { self.budget })? {
                Attempt::Solved(rung) if rung.terms <= self.budget || last || self.stopped() => {
                    return Ok(rung);
                }
                attempt => attempt,
            };
            let mut point = match &attempt {
                Attempt::Solved(rung) => self.formulation.resumable(rung.solution.point.clone()),
                Attempt::Abandoned(point) => point.clone(),
            };
            self.formulation.set_cost(c / 2.0, &mut point.multipliers);
            (self.above, start) = (Some((c, attempt)), Some(point));
        }
    }

    /// Whether the intercept is outside the targets' range, and enough new rows will get nothing else.
    fn strands_rows(&self, rung: &Rung) -> Result<bool> {
        let ([least, greatest], (_, intercept)) =
            (self.formulation.rows.range(), self.formulation.basis_part(&rung.solution));
        let wild = !(least..=greatest).contains(&intercept);
        Ok(wild && !self.stopped() && self.formulation.isolated_share(&rung.solution)? >= STRANDED)
    }

    /// The optimum with the intercept held at the targets' median.
    fn hold_intercept(&mut self, free: Rung) -> Result<Rung> {
        let whole = self.formulation.problem.clone();
        self.formulation.hold_intercept();
        self.above = None;
        let held = self.descend(None)?;
        Ok(if self.stopped() { self.go_back(whole, free) } else { held })
    }

    fn go_back(&mut self, problem: Problem<'a>, rung: Rung) -> Rung {
        (self.formulation.problem, self.formulation.c) = (problem, rung.c);
        rung
    }

    /// Doubles C while that lowers the score.
    fn climb(&mut self, mut rung: Rung) -> Result<Rung> {
        let affordable = AFFORDABLE * (self.formulation.rows.distinct() as f64).sqrt();
        while rung.c < self.top && (rung.terms as f64) < affordable && self.above.is_none() && !self.stopped()
        {
            let mut start = self.formulation.resumable(rung.solution.point.clone());
            self.formulation.set_cost(2.0 * rung.c, &mut start.multipliers);
            let usual = self.budget.min(2 * affordable as usize);
            let most = self.prunable(&rung).filter(|_| rung.terms < PRUNE_BELOW).unwrap_or(usual);
            match self.attempt(Some(start), most)? {
                Attempt::Solved(higher) if higher.terms <= self.budget => {
                    // A rung with no terms says nothing of the next.
                    let gain = if rung.terms == 0 {
                        1.0
                    } else {
                        1.0 - self.score(&higher, FREEDOM) / self.score(&rung, FREEDOM)
                    };
                    if gain > 0.0 {
                        rung = higher;
                    }
                    if gain < LEAST_GAIN {
                        break;
                    }
                }
                Attempt::Abandoned(_) => break,
                too_many => self.above = Some((2.0 * rung.c, too_many)),
            }
        }
        self.formulation.set_cost(rung.c, &mut []);
        Ok(rung)
    }

    /// The most terms that the next rung may be pruned from, if this one has few enough to try that.
    fn prunable(&self, rung: &Rung) -> Option<usize> {
        (rung.terms < (self.budget - self.budget / 16).min(PRUNE_BELOW + self.budget / 8))
            .then_some(MOST_PRUNED.max(2 * self.budget))
    }

    /// This rung or, if it scores clearly better, the one above it pruned to the budget.
    fn choose(mut self, rung: Rung) -> Result<Rung> {
        let (Some((c, mut above)), Some(most), false) =
            (self.above.take(), self.prunable(&rung), self.stopped())
        else {
            return Ok(rung);
        };
        let whole = self.formulation.problem.clone();
        self.formulation.set_cost(c, &mut []);
        if let Attempt::Abandoned(start) = above {
            above = self.attempt(Some(start), most)?;
        }
        if let (Attempt::Solved(mut higher), false) = (above, self.stopped()) {
            if higher.terms > self.budget {
                let start = self.formulation.resumable(higher.solution.point);
                let solution = self.formulation.solve_pruned(self.settings, self.log, start, self.budget)?;
                higher = self.rung(solution);
            }
            if !self.stopped()
                && self.score(&higher, PRUNED_FREEDOM) < (1.0 - LEAST_GAIN) * self.score(&rung, FREEDOM)
            {
                return Ok(higher);
            }
        }
        Ok(self.go_back(whole, rung))
    }
}
