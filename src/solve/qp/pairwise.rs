//! Pairwise steps on a block of points, with the others held still. Each step raises the variable
//! with the least gradient and lowers the partner that gains most (second-order selection).
//!
//! The block's gradients are kept relative to the middle of their group at the start, so f32 has
//! enough digits however tight the tolerance is.

use fearless_simd::{dispatch, prelude::*};

use super::state::{Extremes, State};
use crate::kernel::Store;
use crate::linalg::{Aligned, Lanes, Real, Smallest, aligned, level};
use crate::runtime::error::Result;

/// A pair's curvature counts as at least this many roundings of its diagonal entries.
const LEAST_CURVATURE: f64 = 4.0;

/// The vectors that every step scans, padded so that the padding is never chosen.
struct Scan<T> {
    /// How far each point's gradient has moved since the start.
    drift: Aligned<T>,
    diagonal: Aligned<T>,
    /// For each group, each point's gradient at the start if it can rise, and if it can fall.
    rising: Vec<Aligned<T>>,
    falling: Vec<Aligned<T>>,
}

/// The point of a group that most wants to rise, its gradient, and the group's violation.
#[derive(Clone, Copy)]
struct Worst {
    group: usize,
    place: usize,
    gradient: f64,
    violation: f64,
}

pub(super) struct Block<'b, 's, T> {
    points: &'b [usize],
    centres: Vec<usize>,
    /// Columns of K over the block's points.
    store: &'b mut Store<'s, T>,
    middles: [f64; 2],
    /// Gradients are divided by this, which keeps their squares within f32's range.
    scale: f64,
    scan: Scan<T>,
}

impl<'b, 's, T: Real> Block<'b, 's, T> {
    pub(super) fn new(
        state: &State,
        points: &'b [usize],
        store: &'b mut Store<'s, T>,
        extremes: &Extremes,
    ) -> Self {
        let filled = |value: f64| {
            let mut vector = aligned::<T>(store.padded());
            vector.fill(T::of(value));
            vector
        };
        let scan = Scan {
            drift: filled(0.0),
            diagonal: filled(0.0),
            rising: vec![filled(f64::INFINITY); state.groups],
            falling: vec![filled(f64::NEG_INFINITY); state.groups],
        };
        let (middles, scale) = ([extremes.middle(0), extremes.middle(1)], extremes.violation().max(1e-290));
        let mut block = Self { points, centres: state.source_index(points), store, middles, scale, scan };
        for (place, &point) in points.iter().enumerate() {
            block.scan.diagonal[place] = T::of(state.diagonal[point]);
            block.update_reach(state, place);
        }
        block
    }

    #[inline]
    fn update_reach(&mut self, state: &State, place: usize) {
        let point = self.points[place];
        for group in 0..state.groups {
            let (reach, shift) = (&state.reach[point], state.fit[point] - self.middles[group]);
            self.scan.rising[group][place] = T::of((reach.rising[group] + shift) / self.scale);
            self.scan.falling[group][place] = T::of((reach.falling[group] + shift) / self.scale);
        }
    }

    /// Steps until the block's violation is at most `tolerance`. Returns the number of steps.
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
            let second = self.scan.partner(simd, &worst, stored(self.store, self.centres[first]));
            if second >= self.points.len() {
                return Ok(steps);
            }
            self.require(state, second)?;
            let columns = [stored(self.store, self.centres[first]), stored(self.store, self.centres[second])];
            let (i, j) = (self.points[first], self.points[second]);
            let size = state.diagonal[i].abs() + state.diagonal[j].abs();
            let curvature = if i == j {
                0.0
            } else {
                state.diagonal[i] + state.diagonal[j] - 2.0 * columns[0][second].wide()
            };
            let negative = curvature - state.ridge(i) - state.ridge(j)
                < -(super::NEGATIVE_CURVATURE + 1e4 * T::ROUNDING) * size;
            if state.problem.geometric && i != j && negative {
                return Err(super::indefinite());
            }
            let pick = |point: usize, direction: f64, linear: f64| {
                let fits = |&k: &usize| {
                    let variable = &state.variables[k];
                    variable.group == worst.group
                        && variable.linear == linear
                        && state.room(k, direction) > 0.0
                };
                state.variables_of(point).find(fits)
            };
            let up = pick(i, 1.0, state.reach[i].rising[worst.group]);
            let down = pick(j, -1.0, state.reach[j].falling[worst.group]);
            let (Some(up), Some(down)) = (up, down) else { return Ok(steps) };
            let slope =
                (self.scan.falling[worst.group][second] + self.scan.drift[second]).wide() - worst.gradient;
            let newton = slope * self.scale / curvature.max(LEAST_CURVATURE * T::ROUNDING * size).max(1e-290);
            let length = newton.min(state.room(up, 1.0)).min(state.room(down, -1.0));
            if length <= 0.0 || length.is_nan() {
                return Ok(steps);
            }
            state.step(i, up, length);
            state.step(j, down, -length);
            let relative = length / self.scale;
            self.scan.drift[first] += T::of(relative * state.ridge(i));
            self.scan.drift[second] -= T::of(relative * state.ridge(j));
            self.scan.shift(simd, T::of(relative), columns);
            self.update_reach(state, first);
            self.update_reach(state, second);
            worst = self.scan.worst(simd);
        }
        Ok(most_steps)
    }

    #[inline(always)]
    fn require(&mut self, state: &State, place: usize) -> Result<()> {
        if self.store.column(self.centres[place]).is_some() { Ok(()) } else { self.fetch(state, place) }
    }

    /// Computes a missing column, and with it those that are likely to be wanted next: a batch
    /// costs little more than one, because it shares the pass over the block's features.
    #[inline(never)]
    fn fetch(&mut self, state: &State, place: usize) -> Result<()> {
        let cost = state.problem.source.nanoseconds::<T>();
        let half = if state.problem.source.is_callable() {
            96
        } else if cost > 1.0 {
            12
        } else {
            6
        };
        let (Scan { drift, rising, falling, .. }, mut batch) = (&self.scan, vec![self.centres[place]]);
        for (sides, sign) in [(rising, 1.0), (falling, -1.0)] {
            let wanted = half / sides.len();
            for side in sides {
                let mut best = Smallest::new(wanted, f64::INFINITY);
                for ((gradient, drift), &centre) in side.iter().zip(drift.iter()).zip(&self.centres) {
                    let key = sign * (*gradient + *drift).wide();
                    if best.admits(key) && self.store.column(centre).is_none() && !batch.contains(&centre) {
                        best.push(key, centre);
                    }
                }
                batch.extend(best.finish());
            }
        }
        batch.truncate(2 * half);
        self.store.fetch(state.runtime, &batch)
    }
}

#[inline(always)]
fn stored<'c, T: Real>(store: &'c Store<T>, centre: usize) -> &'c [T] {
    store.column(centre).expect("fetched before use")
}

#[inline(always)]
fn vectors<S: Simd, T: Real>(simd: S, values: &[T]) -> impl Iterator<Item = Lanes<T, S>> {
    values.chunks_exact(Lanes::<T, S>::LEN).map(
        #[inline(always)]
        move |lanes| Lanes::<T, S>::from_slice(simd, lanes),
    )
}

/// A running minimum in each lane, with where it was.
struct Least<S: Simd, T: Real> {
    value: Lanes<T, S>,
    place: Lanes<T, S>,
    next: Lanes<T, S>,
}

impl<S: Simd, T: Real> Least<S, T> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let next = Lanes::<T, S>::from_fn(simd, |lane| T::of(lane as f64));
        Self { value: Lanes::<T, S>::splat(simd, T::of(f64::INFINITY)), place: next, next }
    }

    #[inline(always)]
    fn push(&mut self, values: Lanes<T, S>) {
        self.place = values.simd_lt(self.value).select(self.next, self.place);
        self.value = self.value.min(values);
        self.next += T::of(Lanes::<T, S>::LEN as f64);
    }

    /// The minimum, and its first place.
    #[inline(always)]
    fn finish(self, simd: S) -> (f64, usize) {
        let least = self.value.reduce_min();
        let above = self.value.simd_gt(Lanes::<T, S>::splat(simd, least));
        (least.wide(), above.select(self.next, self.place).reduce_min().wide() as usize)
    }
}

impl<T: Real> Scan<T> {
    #[inline(always)]
    fn shift<S: Simd>(&mut self, simd: S, length: T, [up, down]: [&[T]; 2]) {
        let length = Lanes::<T, S>::splat(simd, length);
        for ((drift, up), down) in
            self.drift.chunks_exact_mut(Lanes::<T, S>::LEN).zip(vectors(simd, up)).zip(vectors(simd, down))
        {
            (up - down).mul_add(length, Lanes::<T, S>::from_slice(simd, drift)).store_slice(drift);
        }
    }

    #[inline(always)]
    fn worst<S: Simd>(&self, simd: S) -> Worst {
        let mut worst = Worst { group: 0, place: 0, gradient: 0.0, violation: 0.0 };
        for (group, (rising, falling)) in self.rising.iter().zip(&self.falling).enumerate() {
            let (mut least, mut most) =
                (Least::<S, T>::new(simd), Lanes::<T, S>::splat(simd, T::of(f64::NEG_INFINITY)));
            for ((drift, rising), falling) in
                vectors(simd, &self.drift).zip(vectors(simd, rising)).zip(vectors(simd, falling))
            {
                least.push(rising + drift);
                most = most.max(falling + drift);
            }
            let (gradient, place) = least.finish(simd);
            let violation = most.reduce_max().wide() - gradient;
            if violation > worst.violation {
                worst = Worst { group, place, gradient, violation };
            }
        }
        worst
    }

    /// The point whose fall, against the worst one's rise, lowers the objective most.
    #[inline(always)]
    fn partner<S: Simd>(&self, simd: S, worst: &Worst, column: &[T]) -> usize {
        let splat = |value: f64| Lanes::<T, S>::splat(simd, T::of(value));
        let own = self.diagonal[worst.place];
        let (gradient, floor) = (splat(worst.gradient), splat((own.wide().abs() * 1e-12).max(1e-30)));
        let (mut best, minus_two, zero) = (Least::<S, T>::new(simd), splat(-2.0), splat(0.0));
        let gradients = vectors(simd, &self.drift).zip(vectors(simd, &self.falling[worst.group]));
        for ((drift, falling), (diagonal, entry)) in
            gradients.zip(vectors(simd, &self.diagonal).zip(vectors(simd, column)))
        {
            let descent = (gradient - (falling + drift)).min(zero);
            let curvature = entry.mul_add(minus_two, diagonal + own).max(floor);
            best.push(-descent * descent / curvature);
        }
        best.finish(simd).1
    }
}
