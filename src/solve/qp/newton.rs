//! Newton steps on the free variables, with the bounded ones held still. Pairwise steps crawl when
//! K is ill-conditioned or C is large; this goes straight to the minimum over the free variables,
//! and leaves on its bound each one that is in the way.
//!
//! One variable of each group, its *anchor*, keeps the group's sum while the others move freely.

use faer::Mat;

use super::state::State;
use crate::linalg::{Factor, Real, axpy, column, times};
use crate::runtime::error::Result;

/// More free variables take too long to factor.
const MOST_FREE: usize = 3000;
/// The relative accuracy of an f32 and an f64 gradient, below which curvature means nothing.
const LEAST_CURVATURE: [f64; 2] = [1e-8, 1e-14];

/// Whether the free variables are few enough, and the memory limit allows their matrix.
pub(super) fn fits(state: &State) -> bool {
    state.free <= MOST_FREE && state.runtime.fits::<f64>(state.free, state.free)
}

/// The rough time of a factorisation.
pub(super) fn nanoseconds(state: &State, free: usize) -> f64 {
    let order = free as f64;
    order * order * (state.problem.source.nanoseconds::<f64>() + 2.0 + order / 100.0) + 5000.0
}

/// Moves the variables `free` for up to about `budget` nanoseconds, and returns the time taken.
/// The outputs were computed in precision `T`.
pub(super) fn descend<T: Real>(state: &mut State, free: &[usize], budget: f64) -> Result<f64> {
    let mut newton = Newton::new(state, free, budget)?;
    while newton.spent <= budget {
        let movers = newton.movers();
        if movers.is_empty()
            || !newton.factor(&movers, LEAST_CURVATURE[usize::from(!T::SINGLE)])?
            || !newton.follow(&movers)?
        {
            break;
        }
    }
    Ok(newton.spent)
}

/// Vectors are indexed by place in `free`.
struct Newton<'s, 'a> {
    state: &'s mut State<'a>,
    free: &'s [usize],
    points: Vec<usize>,
    hessian: Mat<f64>,
    gradient: Vec<f64>,
    factor: Factor,
    spent: f64,
    budget: f64,
}

impl<'s, 'a> Newton<'s, 'a> {
    fn new(state: &'s mut State<'a>, free: &'s [usize], budget: f64) -> Result<Self> {
        let (runtime, source) = (state.runtime, state.problem.source);
        let points: Vec<usize> = free.iter().map(|k| k % state.outputs.len()).collect();
        let centres = state.source_index(&points);
        let mut hessian = source.matrix(runtime, &source.rows(runtime, &centres)?, &centres, 0)?;
        points
            .iter()
            .enumerate()
            .for_each(|(place, &point)| hessian[(place, place)] += state.problem.ridge(point));
        let gradient = free.iter().map(|&k| state.gradient(k)).collect();
        let factor = Factor::with_capacity(runtime, free.len())?;
        Ok(Self { state, free, points, hessian, gradient, factor, spent: 0.0, budget })
    }

    /// (place, its anchor's place) for each variable that is still free and is no anchor. The anchors
    /// are the variables that are furthest from their bounds.
    fn movers(&self) -> Vec<(usize, usize)> {
        let (state, free) = (&*self.state, self.free);
        let open = || (0..free.len()).filter(|&place| state.is_free(free[place]));
        let group = |place: usize| state.variables[free[place]].group;
        let slack = |place: usize| state.room(free[place], 1.0).min(state.room(free[place], -1.0));
        let anchors = [0, 1].map(|own| {
            open().filter(|&place| group(place) == own).max_by(|&a, &b| slack(a).total_cmp(&slack(b)))
        });
        open()
            .filter_map(|place| Some((place, anchors[group(place)].filter(|&anchor| anchor != place)?)))
            .collect()
    }

    /// Factors the Hessian of the movers. False if it is far from definite.
    fn factor(&mut self, movers: &[(usize, usize)], ridge: f64) -> Result<bool> {
        let hessian = &self.hessian;
        let fill = |m: usize, out: &mut [f64]| {
            let (own, anchor) = (column(hessian, movers[m].0), column(hessian, movers[m].1));
            let entries = out.iter_mut().zip(&movers[m..]);
            entries.for_each(|(out, &(i, a))| *out = own[i] - own[a] - anchor[i] + anchor[a]);
            out[0] += ridge * (own[movers[m].0].abs() + anchor[movers[m].1].abs());
        };
        self.spent += nanoseconds(self.state, movers.len());
        self.factor.factor(self.state.runtime, movers.len(), ridge, fill)
    }

    /// Steps towards the minimum, and drops from the factor each mover that meets a bound. True if
    /// an anchor met one, so that a new factor is due.
    fn follow(&mut self, movers: &[(usize, usize)]) -> Result<bool> {
        let slope = |&(place, anchor): &(usize, usize)| self.gradient[anchor] - self.gradient[place];
        let mut half: Vec<f64> = movers.iter().map(slope).collect();
        self.factor.forward(&mut half);
        let mut moved = vec![0.0; self.free.len()];
        loop {
            self.state.runtime.check()?;
            let step = self.step(movers, half.clone());
            if !step.iter().all(|change| change.is_finite()) {
                return Ok(false);
            }
            let blocker = self.blocker(&step);
            let length = blocker.map_or(1.0, |(length, _)| length);
            for place in (0..step.len()).filter(|&place| length * step[place] != 0.0) {
                self.state.step(self.points[place], self.free[place], length * step[place]);
                moved[place] += length * step[place];
            }
            self.spent += 0.15 * (movers.len() as f64 + 30.0).powi(2);
            let Some((_, blocked)) = blocker.filter(|_| self.spent <= self.budget) else { return Ok(false) };
            let Some(m) = movers.iter().position(|mover| mover.0 == blocked) else { break };
            half.iter_mut().for_each(|half| *half *= 1.0 - length);
            self.factor.remove(m, &mut half);
        }
        axpy(&mut self.gradient, 1.0, &times(&self.hessian, &moved));
        Ok(true)
    }

    /// The whole step, from the first half of its solve.
    fn step(&self, movers: &[(usize, usize)], mut half: Vec<f64>) -> Vec<f64> {
        let mut step = vec![0.0; self.free.len()];
        self.factor.backward(&mut half, 0);
        for (&(place, anchor), change) in movers.iter().zip(half) {
            step[place] = change;
            step[anchor] -= change;
        }
        step
    }

    /// The fraction of the step at which a variable first meets its bound, and its place.
    fn blocker(&self, step: &[f64]) -> Option<(f64, usize)> {
        let limit =
            |place: usize| (self.state.room(self.free[place], step[place]) / step[place].abs(), place);
        let limits = (0..step.len()).filter(|&place| step[place] != 0.0).map(limit);
        limits.filter(|limit| limit.0 < 1.0).min_by(|a, b| a.0.total_cmp(&b.0))
    }
}
