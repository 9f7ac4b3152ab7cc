//! The outer loop. Each round solves a block of points, then folds only the coefficients that
//! moved into the gradient of the active points. Points that have settled on a bound go dormant
//! until the end, and a problem with few active points is one block.

mod active;

use super::face::{self, LARGEST_FACE};
use super::pairwise::Block;
use super::state::{Extremes, State};
use super::verify::Doubts;
use super::{Problem, Settings, Solution};
use crate::kernel::Store;
use crate::linalg::{Real, Smallest};
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::runtime::{Progress, Stage, Status};

/// Points in a block, whose f32 kernel matrix about fills a second-level cache.
const BLOCK: usize = 512;
/// Up to this many active points are one block, whose columns are computed as they are needed.
const WHOLE: usize = 2048;
/// A block is left once its violation has fallen to this fraction, or after this many steps for
/// each of its points: the points outside it are about to move anyway.
const BLOCK_REDUCTION: f64 = 0.1;
const STEPS_PER_POINT: usize = 3;
/// Newton steps get one part in this many of the time, until there have been `CRAWLING` pairwise
/// steps for each point. From then on they get half.
const FACE_PATIENCE: f64 = 20.0;
const CRAWLING: usize = 100;
/// The solve aims this far inside the tolerance, so that f64 usually confirms it at once.
const AIM: f64 = 0.9;
/// Failed confirmations after which a precision is given up.
const MOST_CONFIRMATIONS: usize = 6;
/// Rounds in a row that lower neither the objective nor the violation.
const MOST_IDLE_ROUNDS: usize = 30;

/// Iterations allowed when no limit is given: a few seconds' worth on a small problem.
fn default_limit(points: usize) -> usize {
    10_000_000 + 2000 * points
}

pub(crate) fn solve(runtime: &Runtime, problem: &Problem, settings: &Settings) -> Result<Solution> {
    runtime.reserve::<f64>("the solver's vectors", problem.variables.len(), 32)?;
    let mut solver =
        Solver { state: State::new(runtime, problem)?, settings, iterations: 0, history: Vec::new() };
    let all: Vec<usize> = (0..problem.points.len()).collect();
    let (status, doubts) = match solver.attempt::<f32>(&all)? {
        (Status::Stalled | Status::HullsMeet, _) => {
            solver.state.refresh(&all)?;
            solver.state.travel = 0.0;
            solver.attempt::<f64>(&all)?
        }
        ended => ended,
    };
    let Solver { state, iterations, history, .. } = solver;
    if problem.geometric && state.is_indefinite() {
        return Err(super::indefinite());
    }
    let (nominal, worst) = (state.extremes(&all), doubts.extremes(&state));
    let gap = worst.violation().max(state.rounding_floor()) / state.unit(&nominal);
    let status = if status == Status::Optimal && gap > settings.tol { Status::Stalled } else { status };
    let (levels, objective) = (state.levels(&nominal), state.objective());
    let State { coefficients, fit, .. } = state;
    Ok(Solution {
        coefficients,
        fit,
        levels,
        least_rising: worst.rising,
        objective,
        gap,
        status,
        iterations,
        history,
    })
}

struct Solver<'a> {
    state: State<'a>,
    settings: &'a Settings,
    iterations: usize,
    history: Vec<Progress>,
}

/// Points that went dormant together, and the coefficients that their gradient reflects.
struct Dormant {
    points: Vec<usize>,
    /// The points that stayed active, which alone can have changed since, and their coefficients.
    others: Vec<usize>,
    coefficients: Vec<f64>,
}

/// The points whose gradient is kept up.
struct Active<'s, T> {
    points: Vec<usize>,
    store: Option<Store<'s, T>>,
    dormant: Vec<Dormant>,
}

/// Rough nanoseconds of work since something was last done, by which it is rationed.
#[derive(Default)]
struct Ration {
    since_wake: f64,
    violation_at_wake: f64,
    since_face: f64,
    steps_since_face: usize,
    last_face: f64,
}

impl<'a> Solver<'a> {
    /// Solves with kernel entries in precision `T`. On return no point is dormant.
    fn attempt<T: Real>(&mut self, all: &[usize]) -> Result<(Status, Doubts)> {
        let mut doubts = Doubts::new::<T>(&self.state);
        if !doubts.typical_noise.is_finite() {
            return Ok((Status::Stalled, doubts));
        }
        let mut active = Active::<T> { points: all.to_vec(), store: None, dormant: Vec::new() };
        self.fold(&mut active, all)?;
        let limit = self.settings.max_iter.unwrap_or(default_limit(all.len()));
        let (mut ration, mut block) =
            (Ration { violation_at_wake: f64::INFINITY, ..Ration::default() }, Vec::new());
        let (mut confirmations, mut idle, mut best) = (0, 0, (f64::INFINITY, f64::INFINITY));
        let status = loop {
            self.state.runtime.check()?;
            let extremes = self.state.extremes(&active.points);
            let (violation, unit) = (extremes.violation(), self.state.unit(&extremes));
            let allowed = (self.settings.tol * unit).max(self.state.rounding_floor());
            let objective = self.state.objective();
            idle = if objective < best.0 - 1e-14 * objective.abs() || violation < 0.9 * best.1 {
                0
            } else {
                idle + 1
            };
            best = (best.0.min(objective), best.1.min(violation));
            self.report(violation / unit);
            let drowned = T::SINGLE && doubts.typical_noise * self.state.travel.sqrt() > unit;
            if self.state.hulls_meet() {
                break Status::HullsMeet;
            } else if drowned
                || !objective.is_finite()
                || idle > MOST_IDLE_ROUNDS
                || confirmations > MOST_CONFIRMATIONS
            {
                break Status::Stalled;
            } else if !active.dormant.is_empty()
                && (violation <= AIM * allowed || self.should_wake(&active, &ration, violation))
            {
                self.wake(&mut active, all)?;
                (ration.since_wake, ration.violation_at_wake, best) =
                    (0.0, violation, (f64::INFINITY, f64::INFINITY));
                continue;
            } else if violation <= AIM * allowed {
                doubts.resolve(&mut self.state, &extremes, allowed)?;
                let unit = self.state.unit(&self.state.extremes(all));
                if doubts.extremes(&self.state).violation()
                    <= (self.settings.tol * unit).max(self.state.rounding_floor())
                {
                    return Ok((Status::Optimal, doubts));
                }
                (confirmations, best) = (confirmations + 1, (f64::INFINITY, f64::INFINITY));
                continue;
            } else if self.iterations >= limit {
                break Status::IterationLimit;
            } else if self.state.runtime.out_of_time() {
                break Status::TimeLimit;
            }
            if self.settings.shrinking {
                self.shrink(&mut active, &extremes)?;
            }
            if self.try_face(&mut active, &mut ration)? {
                continue;
            }
            let (steps, nanoseconds) =
                self.round(&mut active, &mut block, &extremes, AIM * allowed, limit - self.iterations)?;
            self.iterations += steps;
            ration.steps_since_face += steps;
            ration.since_face += nanoseconds;
            ration.since_wake += nanoseconds;
        };
        self.wake(&mut active, all)?;
        if self.state.problem.geometric
            && !(T::SINGLE && matches!(status, Status::Stalled | Status::HullsMeet))
        {
            self.state.refresh(all)?;
        }
        Ok((status, doubts))
    }

    fn report(&mut self, gap: f64) {
        let terms = self.state.terms;
        self.state.runtime.report(
            &mut self.history,
            Progress { stage: Stage::Pairwise, iteration: self.iterations, terms, gap },
        );
    }

    /// Solves one block and folds it in. Returns the steps and the rough time that they took.
    fn round<T: Real>(
        &mut self,
        active: &mut Active<'a, T>,
        block: &mut Vec<usize>,
        extremes: &Extremes,
        aim: f64,
        most_steps: usize,
    ) -> Result<(usize, f64)> {
        let (runtime, violation) = (self.state.runtime, extremes.violation());
        let (mut own, whole) = (None, active.points.len() <= WHOLE);
        let (store, tolerance) = if whole {
            block.clone_from(&active.points);
            (self.store(block, &mut active.store)?, violation * if T::SINGLE { 1e-4 } else { 1e-9 })
        } else {
            *block = self.select(&active.points, block, extremes);
            let store = self.store(block, &mut own)?;
            store.fetch(runtime, &self.state.source_index(block))?;
            (store, violation * BLOCK_REDUCTION)
        };
        let most_steps = most_steps.min(STEPS_PER_POINT * block.len() + 200);
        let steps = Block::new(&self.state, block, store, extremes).solve(
            &mut self.state,
            tolerance.max(aim * 0.95),
            most_steps,
        )?;
        let changed = self.fold(active, block)?;
        let entry = if whole { 0.2 } else { self.state.problem.source.nanoseconds::<T>() };
        Ok((
            steps,
            steps as f64 * (0.25 * block.len() as f64 + 60.0)
                + (changed * active.points.len()) as f64 * entry
                + 2000.0,
        ))
    }

    /// The next block: some free points of the last, which damps zigzags, and the worst violators.
    fn select(&self, active: &[usize], last: &[usize], extremes: &Extremes) -> Vec<usize> {
        let state = &self.state;
        let mut chosen = vec![false; state.fit.len()];
        let free =
            last.iter().rev().copied().filter(|&point| state.variables_of(point).any(|k| state.is_free(k)));
        let mut block: Vec<usize> = free.take(BLOCK / 2).collect();
        block.iter().for_each(|&point| chosen[point] = true);
        let share = (BLOCK - block.len()) / (2 * state.groups);
        for group in 0..state.groups {
            let mut rising = Smallest::new(share, extremes.falling[group]);
            let mut falling = Smallest::new(share, -extremes.rising[group]);
            for &point in active {
                let (reach, fit) = (&state.reach[point], state.fit[point]);
                for (worst, key) in
                    [(&mut rising, reach.rising[group] + fit), (&mut falling, -reach.falling[group] - fit)]
                {
                    if worst.admits(key) && !chosen[point] {
                        worst.push(key, point);
                    }
                }
            }
            let candidates = rising.finish().into_iter().chain(falling.finish());
            block.extend(candidates.filter(|&point| !std::mem::replace(&mut chosen[point], true)));
        }
        block
    }

    /// Takes Newton steps on the free variables if pairwise steps have been slow enough to pay.
    fn try_face<T: Real>(&mut self, active: &mut Active<'a, T>, ration: &mut Ration) -> Result<bool> {
        let state = &mut self.state;
        let cost = face::nanoseconds(state, state.free).max(ration.last_face);
        let patience = if self.iterations > CRAWLING * state.fit.len() { 1.0 } else { FACE_PATIENCE };
        if state.free > LARGEST_FACE
            || ration.steps_since_face < 4 * state.free + 200
            || ration.since_face < patience * cost
        {
            return Ok(false);
        }
        let free: Vec<usize> = active
            .points
            .iter()
            .flat_map(|&point| state.variables_of(point))
            .filter(|&k| state.is_free(k))
            .collect();
        ration.last_face = match face::descend(
            state,
            &free,
            if T::SINGLE { 1e-8 } else { 1e-14 },
            4.0 * ration.since_face,
        ) {
            Err(crate::Error::Memory { .. }) => f64::INFINITY,
            spent => spent?,
        };
        (ration.since_face, ration.steps_since_face) = (0.0, 0);
        self.fold(active, &active.points.clone())?;
        Ok(true)
    }
}
