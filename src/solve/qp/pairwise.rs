//! Pairwise steps on a working set, with the other points held still. Each step raises the variable
//! with the least gradient and lowers the partner that gains most (second-order selection).
//!
//! The gradients are kept relative to the middle of their group at the start, so f32 has
//! enough digits however tight the tolerance is.

use fearless_simd::{dispatch, prelude::*};

use super::extremes::Extremes;
use super::problem::{NEGATIVE_CURVATURE, indefinite};
use super::scan::Part::{Diagonal, Drift, Falling, Rising};
use super::scan::Scan;
use super::state::State;
use crate::kernel::Square;
use crate::linalg::{Aligned, Real, aligned, level, smallest};
use crate::runtime::error::Result;

/// A pair's curvature counts as at least this many roundings of its diagonal entries.
const LEAST_CURVATURE: f64 = 4.0;
/// An entry can be off by this many roundings before its kernel is called indefinite.
const ENTRY_ROUNDINGS: f64 = 1e4;
/// The least divisor, which leaves room for its quotient in f64.
const TINY: f64 = 1e-290;

pub(super) struct Subproblem<'b, 's, T> {
    points: &'b [usize],
    /// K among those points.
    square: &'b mut Square<'s, T>,
    /// The columns to fetch together.
    batch: usize,
    middles: [f64; 2],
    /// Gradients are divided by this, which keeps their squares within f32's range.
    scale: f64,
    rate: f64,
    scan: Scan<T>,
    /// Infinite for each point whose column is stored, and else 0. Empty until a column is missing.
    stored: Aligned<T>,
}

impl<'b, 's, T: Real> Subproblem<'b, 's, T> {
    pub(super) fn new(
        state: &State,
        points: &'b [usize],
        square: &'b mut Square<'s, T>,
        extremes: &Extremes,
    ) -> Self {
        let scan = Scan::new(square.padded(), state.groups);
        let (middles, scale) = ([extremes.middle(0), extremes.middle(1)], extremes.violation().max(TINY));
        let mut subproblem = Self {
            points,
            batch: square.batch(),
            square,
            middles,
            scale,
            rate: scale.recip(),
            scan,
            stored: aligned(0),
        };
        for (place, &point) in points.iter().enumerate() {
            subproblem.scan.part_mut(Diagonal)[place] = T::of(state.diagonal[point]);
            subproblem.update_gradients(state, place);
        }
        subproblem
    }

    #[inline(always)]
    fn update_gradients(&mut self, state: &State, place: usize) {
        let point = self.points[place];
        for group in 0..state.groups {
            let (own, shift) = (&state.linear_terms[point], state.outputs[point] - self.middles[group]);
            self.scan.part_mut(Rising(group))[place] = T::of((own.rising[group] + shift) * self.rate);
            self.scan.part_mut(Falling(group))[place] = T::of((own.falling[group] + shift) * self.rate);
        }
    }

    /// Steps until the working set's violation is at most `tolerance`. Returns the number of steps.
    pub(super) fn solve(&mut self, state: &mut State, tolerance: f64, most_steps: usize) -> Result<usize> {
        dispatch!(level(), simd => self.solve_lanes(simd, state, tolerance / self.scale, most_steps))
    }

    #[inline(always)]
    fn solve_lanes<S: Simd>(
        &mut self,
        simd: S,
        state: &mut State,
        tolerance: f64,
        most_steps: usize,
    ) -> Result<usize> {
        let mut worst = self.scan.worst(simd);
        for steps in 0..most_steps {
            if worst.violation <= tolerance || worst.violation.is_nan() {
                return Ok(steps);
            }
            let first = worst.place;
            self.require(state, first)?;
            let second = self.scan.partner(simd, &worst, self.square.column(first));
            if second >= self.points.len() {
                return Ok(steps);
            }
            self.require(state, second)?;
            let (i, j) = (self.points[first], self.points[second]);
            let curvature = curvature::<T>(state, i, j, self.square.column(first)[second].wide())?;
            let Some((up, down)) = pair(state, i, j, worst.group) else { return Ok(steps) };
            let slope = (self.scan.part(Falling(worst.group))[second] + self.scan.part(Drift)[second]).wide()
                - worst.gradient;
            let length =
                (slope * self.scale / curvature).min(state.room(up, 1.0)).min(state.room(down, -1.0));
            if length <= 0.0 || length.is_nan() {
                return Ok(steps);
            }
            state.step(i, up, length);
            state.step(j, down, -length);
            let relative = length * self.rate;
            self.scan.part_mut(Drift)[first] += T::of(relative * state.problem.ridge(i));
            self.scan.part_mut(Drift)[second] -= T::of(relative * state.problem.ridge(j));
            self.update_gradients(state, first);
            self.update_gradients(state, second);
            worst = self.scan.shift(
                simd,
                T::of(relative),
                [self.square.column(first), self.square.column(second)],
            );
        }
        Ok(most_steps)
    }

    #[inline(always)]
    fn require(&mut self, state: &State, place: usize) -> Result<()> {
        if self.square.has(place) { Ok(()) } else { self.fetch(state, place) }
    }

    /// Computes a missing column, and with it those that are likely to be wanted next: a batch
    /// costs little more than one, because it shares the pass over the working set's features.
    #[inline(never)]
    fn fetch(&mut self, state: &State, place: usize) -> Result<()> {
        let size = self.batch;
        if size == 1 {
            return self.square.fetch(state.runtime, &[place]);
        }
        if self.stored.is_empty() {
            self.stored = aligned(self.square.padded());
            let stored = (0..self.points.len()).filter(|&place| self.square.has(place));
            stored.for_each(|place| self.stored[place] = T::of(f64::INFINITY));
        }
        let (mut places, wanted) = (vec![place], size.div_ceil(2 * state.groups));
        self.stored[place] = T::of(f64::INFINITY);
        for (group, rising) in (0..state.groups).flat_map(|group| [(group, true), (group, false)]) {
            let candidates =
                dispatch!(level(), simd => self.scan.candidates(simd, group, rising, &self.stored, wanted));
            for place in smallest(candidates, wanted.min(size - places.len())) {
                self.stored[place] = T::of(f64::INFINITY);
                places.push(place);
            }
        }
        self.square.fetch(state.runtime, &places)
    }
}

/// The objective's curvature along a step between points i and j, whose kernel value is `entry`.
#[inline(always)]
fn curvature<T: Real>(state: &State, i: usize, j: usize, entry: f64) -> Result<f64> {
    let size = state.diagonal[i].abs() + state.diagonal[j].abs();
    let curvature = if i == j { 0.0 } else { state.diagonal[i] + state.diagonal[j] - 2.0 * entry };
    let least = -(NEGATIVE_CURVATURE + ENTRY_ROUNDINGS * T::ROUNDING) * size;
    let problem = state.problem;
    if problem.gives_distance && i != j && curvature - problem.ridge(i) - problem.ridge(j) < least {
        return Err(indefinite());
    }
    Ok(curvature.max(LEAST_CURVATURE * T::ROUNDING * size).max(TINY))
}

/// The variable of point i that most wants to rise, and that of point j that most wants to fall.
#[inline(always)]
fn pair(state: &State, i: usize, j: usize, group: usize) -> Option<(usize, usize)> {
    let pick = |point: usize, direction: f64, linear: f64| {
        state.variables_of(point).find(|&k| {
            let variable = &state.variables[k];
            variable.group == group && variable.linear == linear && state.room(k, direction) > 0.0
        })
    };
    pick(i, 1.0, state.linear_terms[i].rising[group]).zip(pick(j, -1.0, state.linear_terms[j].falling[group]))
}
