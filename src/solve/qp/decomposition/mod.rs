//! The decomposition method. Each round solves the problem on a working set of points, then adds
//! only the coefficients that moved to the outputs of the active points. Shrinking sets aside the
//! points that have settled on a bound, and the result is confirmed on all of them.
//!
//! Kernel entries are f32 for as long as that makes progress, and f64 from then on.

mod effort;
mod jump;
mod momentum;
mod shrinking;
mod stopping;
mod working_set;

use self::effort::Effort;
use self::momentum::Momentum;
use self::shrinking::ActiveSet;
use self::stopping::{Stagnation, Standing};
use super::low_rank::LowRank;
use super::problem::indefinite;
use super::state::State;
use super::verify::ErrorBounds;
use super::{GRACE, Problem, Settings, Solution, Variable, newton};
use crate::linalg::{Factor, Real};
use crate::runtime::error::{Error, Result};
use crate::runtime::{Progress, Runtime, Status};

/// Where a solve begins, and the work that led there.
pub(super) struct Start {
    pub variables: Vec<Variable>,
    pub iterations: usize,
    pub history: Vec<Progress>,
}

impl Start {
    pub(super) fn cold(problem: &Problem) -> Self {
        Self { variables: problem.variables.clone(), iterations: 0, history: Vec::new() }
    }
}

pub(super) fn solve(
    runtime: &Runtime,
    problem: &Problem,
    settings: &Settings,
    start: Start,
) -> Result<Solution> {
    let Start { variables, iterations, history } = start;
    let timed = runtime.abandoning(GRACE);
    let mut state = State::new(runtime, problem, variables)?;
    (state.runtime, state.iterations, state.history) =
        (timed.as_ref().unwrap_or(runtime), iterations, history);
    match in_either_precision(&mut state, settings) {
        Err(Error::Interrupted) => runtime.check().map(|()| state.abandoned()),
        Err(error) => Err(error),
        Ok(_) if problem.gives_distance && state.is_indefinite() => Err(indefinite()),
        Ok((status, bounds)) => {
            let worst = bounds.extremes(&state);
            Ok(state.finished(status, &worst, settings.tol))
        }
    }
}

fn in_either_precision(state: &mut State, settings: &Settings) -> Result<(Status, ErrorBounds)> {
    let bounds = ErrorBounds::new::<f32>(state);
    let mut ended = match bounds.typical_noise.is_finite() {
        true => Decomposition::<f32>::run(state, settings, bounds)?,
        false => Decomposition::<f64>::run(state, settings, ErrorBounds::new::<f64>(state))?,
    };
    if ended.1.single && matches!(ended.0, Status::Stalled | Status::HullsMeet) {
        state.refresh_all()?;
        ended = Decomposition::<f64>::run(state, settings, ErrorBounds::new::<f64>(state))?;
    }
    if state.problem.gives_distance && ended.0 != Status::Optimal {
        state.refresh_all()?;
        ended.1 = ErrorBounds::new::<f64>(state);
    }
    Ok(ended)
}

/// A solve with kernel entries in precision `T`.
struct Decomposition<'s, 'a, T> {
    state: &'s mut State<'a>,
    settings: &'s Settings,
    active: ActiveSet<'a, T>,
    working_set: Vec<usize>,
    bounds: ErrorBounds,
    effort: Effort,
    momentum: Momentum,
    stagnation: Stagnation,
    low_rank: Option<LowRank>,
    /// Workspace for Newton steps.
    factor: Factor,
}

impl<'s, 'a, T: Real> Decomposition<'s, 'a, T> {
    /// On return no point is shrunk.
    fn run(
        state: &'s mut State<'a>,
        settings: &'s Settings,
        bounds: ErrorBounds,
    ) -> Result<(Status, ErrorBounds)> {
        let active = ActiveSet::new(state, settings.cache_bytes)?;
        let (working_set, effort, momentum, stagnation, factor) = Default::default();
        let mut solver = Self {
            state,
            settings,
            active,
            working_set,
            bounds,
            effort,
            momentum,
            stagnation,
            low_rank: None,
            factor,
        };
        let status = solver.iterate()?;
        solver.active.unshrink(solver.state)?;
        Ok((status, solver.bounds))
    }

    fn iterate(&mut self) -> Result<Status> {
        loop {
            let standing = self.assess()?;
            if let Some(status) = self.dead_end(&standing) {
                return Ok(status);
            }
            if self.active.is_shrunk() && (standing.has_converged() || self.unshrinking_pays(&standing)) {
                self.unshrink(&standing)?;
            } else if standing.has_converged() {
                if self.confirm(&standing)? {
                    return Ok(Status::Optimal);
                }
            } else if let Some(status) = self.limit_reached() {
                return Ok(status);
            } else if let Some(rank) = self.effort.next_rank(self.state, self.settings.cache_bytes) {
                self.jump(rank, &standing)?;
            } else {
                if self.settings.shrinking {
                    self.active.shrink(self.state, &standing.extremes)?;
                }
                if self.effort.newton_pays(self.state) {
                    self.take_newton_steps()?;
                } else if self.momentum.is_due(self.state) {
                    self.push()?;
                } else {
                    self.take_pairwise_steps(&standing)?;
                }
            }
        }
    }

    fn unshrinking_pays(&self, standing: &Standing) -> bool {
        self.effort.unshrinking_pays(standing.violation, || self.active.unshrinking_nanoseconds(self.state))
    }

    fn unshrink(&mut self, standing: &Standing) -> Result<()> {
        self.effort.unshrank(standing.violation);
        self.stagnation.forget_best();
        self.active.unshrink(self.state)
    }

    fn push(&mut self) -> Result<()> {
        let points = self.active.points.clone();
        if self.momentum.push(self.state, &points) {
            self.stagnation.forget_best();
            self.active.update_outputs(self.state, &points)?;
        }
        Ok(())
    }

    fn take_newton_steps(&mut self) -> Result<()> {
        let (state, points) = (&mut *self.state, self.active.points.clone());
        let variables = points.iter().flat_map(|&point| state.variables_of(point));
        let free: Vec<usize> = variables.filter(|&k| state.is_free(k)).collect();
        let budget = self.effort.newton_budget(state);
        let nanoseconds = newton::descend::<T>(state, &free, &mut self.factor, budget)?;
        self.effort.took_newton_steps(nanoseconds);
        self.momentum.forget();
        self.active.update_outputs(state, &points).map(drop)
    }
}
