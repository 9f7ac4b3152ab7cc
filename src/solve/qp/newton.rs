//! Newton steps on the free variables, with the bounded ones held still. Pairwise steps crawl when
//! K is ill-conditioned or C is large; this goes straight to the minimum over the free variables,
//! and leaves on its bound each one that is in the way.
//!
//! One variable of each group, its *anchor*, keeps the group's sum while the others move freely.

use faer::MatMut;

use super::held::{Held, Path};
use super::state::State;
use crate::linalg::{Factor, Real, column, gather};
use crate::runtime::error::Result;

/// More free variables take too long to factor.
const MOST_FREE: usize = 6000;
/// The relative accuracy of an f32 and an f64 gradient, below which curvature means nothing.
const LEAST_CURVATURE: [f64; 2] = [1e-7, 1e-14];

/// Whether the free variables are few enough, and the memory limit allows their matrix.
pub(super) fn fits(state: &State) -> bool {
    state.free <= MOST_FREE && state.runtime.fits::<f64>(5 * state.free / 2, state.free)
}

/// The rough time of a factorisation.
pub(super) fn nanoseconds(state: &State, free: usize) -> f64 {
    let order = free as f64;
    order * order * (state.problem.source.nanoseconds::<f64>() + 2.0 + order / 200.0) + 5000.0
}

/// Moves the variables `free` for up to about `budget` nanoseconds, and returns the time taken.
/// The outputs were computed in precision `T`. `factor` is workspace.
pub(super) fn descend<T: Real>(
    state: &mut State,
    free: &[usize],
    factor: &mut Factor,
    budget: f64,
) -> Result<f64> {
    factor.make_room(state.runtime, free.len())?;
    let points = free.iter().map(|k| k % state.outputs.len()).collect();
    let gradient = free.iter().map(|&k| state.gradient(k)).collect();
    let mut newton = Newton { state, free, points, gradient, spent: 0.0, budget };
    while newton.spent <= budget {
        let movers = newton.movers();
        if movers.places.is_empty()
            || !newton.factor(factor, &movers, LEAST_CURVATURE[usize::from(!T::SINGLE)])?
            || !newton.follow(factor, &movers)?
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
    gradient: Vec<f64>,
    spent: f64,
    budget: f64,
}

/// The places of the variables that are free and no anchors, and of each group's anchor.
struct Movers {
    places: Vec<usize>,
    groups: Vec<usize>,
    anchors: [usize; 2],
}

impl Newton<'_, '_> {
    /// The anchors are the variables that are furthest from their bounds.
    fn movers(&self) -> Movers {
        let (state, free) = (&*self.state, self.free);
        let open = || (0..free.len()).filter(|&place| state.is_free(free[place]));
        let group = |place: usize| state.variables[free[place]].group;
        let slack = |place: usize| state.room(free[place], 1.0).min(state.room(free[place], -1.0));
        let anchors = [0, 1].map(|own| {
            open().filter(|&place| group(place) == own).max_by(|&a, &b| slack(a).total_cmp(&slack(b)))
        });
        let places: Vec<usize> = open().filter(|&place| anchors[group(place)] != Some(place)).collect();
        let groups = places.iter().map(|&place| group(place)).collect();
        Movers { places, groups, anchors: anchors.map(Option::unwrap_or_default) }
    }

    /// Factors the Hessian of the movers. False if it is far from definite.
    fn factor(&mut self, factor: &mut Factor, movers: &Movers, ridge: f64) -> Result<bool> {
        let (state, Movers { places, groups, anchors }) = (&*self.state, movers);
        let (runtime, problem, source) = (state.runtime, state.problem, state.problem.source);
        let (points, ends) = (gather(&self.points, places), gather(&self.points, anchors));
        let (index, end_index) = (state.source_index(&points), state.source_index(&ends));
        let (rows, centres) = (source.rows::<f64>(runtime, &index)?, source.centres(runtime, &index)?);
        let across = source.matrix(runtime, &rows, &end_index, 0)?;
        let mut corner = source.square_block(runtime, &end_index)?;
        [0, 1].into_iter().for_each(|group| corner[3 * group] += problem.ridge(ends[group]));
        // For a column of each group, what the anchors add to each row's entry, less the column's own part.
        let shifts = [0, 1].map(|own| {
            let rows = groups.iter().zip(column(&across, own));
            rows.map(|(group, entry)| corner[2 * own + group] - entry).collect::<Vec<f64>>()
        });
        let fill = |matrix: MatMut<f64>| {
            let columns = matrix
                .col_iter_mut()
                .filter_map(|column| Some(column.try_as_col_major_mut()?.as_slice_mut()));
            source.block(runtime, &rows, &centres, columns.collect())
        };
        let finish = |m: usize, out: &mut [f64]| {
            let (own, group) = ([across[(m, 0)], across[(m, 1)]], groups[m]);
            let size = state.diagonal[points[m]].abs() + state.diagonal[ends[group]].abs();
            for ((out, shift), &group) in out.iter_mut().zip(&shifts[group][m..]).zip(&groups[m..]) {
                *out += shift - if group == 0 { own[0] } else { own[1] };
            }
            out[0] += problem.ridge(points[m]) + ridge * size;
        };
        self.spent += nanoseconds(state, places.len());
        factor.factor_in_place(runtime, places.len(), ridge, fill, finish)
    }

    /// Steps towards the minimum, and holds still each mover that meets a bound. True if a new factor is
    /// due, as it is when an anchor meets one.
    fn follow(&mut self, factor: &Factor, movers: &Movers) -> Result<bool> {
        let (runtime, Movers { places, groups, anchors }) = (self.state.runtime, movers);
        let slope = |(&place, &group): (&usize, &usize)| self.gradient[anchors[group]] - self.gradient[place];
        let mut step: Vec<f64> = places.iter().zip(groups).map(slope).collect();
        factor.solve(&mut step);
        // The path has the movers, and then the two anchors.
        let range = |&place: &usize| [-1.0, 1.0].map(|sign| sign * self.state.room(self.free[place], sign));
        let mut path = Path::new(places.iter().chain(anchors).map(range).collect());
        let mut held = Held::new(factor, step.len());
        let again = loop {
            runtime.check()?;
            let mut sums = [0.0; 2];
            for (change, &group) in step.iter().zip(groups) {
                sums = if group == 0 { [sums[0] - change, sums[1]] } else { [sums[0], sums[1] - change] };
            }
            if !sums.iter().all(|sum| sum.is_finite()) {
                break false;
            }
            step.extend(sums);
            let blocker = path.advance(&mut step);
            step.truncate(places.len());
            let Some(m) = blocker.filter(|_| self.spent + held.nanoseconds <= self.budget) else {
                break false;
            };
            if m >= step.len() {
                break true;
            }
            held.prepare(runtime, m, |m| path.limit(m, step[m]))?;

            if !held.hold(m, &mut step) {
                break true;
            }
        };
        self.spent += held.nanoseconds;
        let mut moved = vec![0.0; self.free.len()];
        for (&place, &change) in
            places.iter().chain(anchors).zip(&path.moved).filter(|(_, change)| **change != 0.0)
        {
            self.state.step(self.points[place], self.free[place], change);
            moved[place] = change;
        }
        if again {
            self.update_gradient(&moved)?;
        }
        Ok(again)
    }

    fn update_gradient(&mut self, moved: &[f64]) -> Result<()> {
        let (problem, index) = (self.state.problem, self.state.source_index(&self.points));
        let sums = problem.source.product::<f64>(self.state.runtime, &index, &index, moved)?;
        for (place, gradient) in self.gradient.iter_mut().enumerate() {
            *gradient += sums[place] + problem.ridge(self.points[place]) * moved[place];
        }
        Ok(())
    }
}
