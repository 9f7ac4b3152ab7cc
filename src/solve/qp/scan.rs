//! The vector loops of a pairwise step: choosing its two points, and moving every gradient.

use fearless_simd::prelude::*;

use self::Part::{Diagonal, Drift, Falling, Rising};
use crate::linalg::{Aligned, Lanes, Real, aligned};

/// In choosing a partner, curvature counts as at least this fraction of K[i, i], and as at least a
/// number that f32 can divide by.
const FLAT: f64 = 1e-12;
const SMALLEST_DIVISOR: f64 = 1e-30;
/// The values between two parts.
const GAP: usize = 16;

/// The vectors that every step scans, padded so that the padding is never chosen.
pub(super) struct Scan<T> {
    /// The parts, a cache line apart so that they fall in different sets of the cache.
    values: Aligned<T>,
    length: usize,
    groups: usize,
}

/// One of a [`Scan`]'s vectors, which has a value for each point.
#[derive(Clone, Copy)]
pub(super) enum Part {
    /// How far the gradient has moved since the start.
    Drift,
    Diagonal,
    /// The gradient at the start if the point can rise in this group, and if it can fall.
    Rising(usize),
    Falling(usize),
}

/// The point of a group that most wants to rise, its gradient, and the group's violation.
#[derive(Clone, Copy)]
pub(super) struct Worst {
    pub group: usize,
    pub place: usize,
    pub gradient: f64,
    pub violation: f64,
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

/// The least gradient of a group that can rise, and the greatest that can fall.
struct Range<S: Simd, T: Real> {
    least: Least<S, T>,
    most: Lanes<T, S>,
}

impl<S: Simd, T: Real> Range<S, T> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { least: Least::new(simd), most: Lanes::<T, S>::splat(simd, T::of(f64::NEG_INFINITY)) }
    }

    #[inline(always)]
    fn push(&mut self, rising: Lanes<T, S>, falling: Lanes<T, S>) {
        self.least.push(rising);
        self.most = self.most.max(falling);
    }

    #[inline(always)]
    fn finish(self, simd: S, group: usize) -> Worst {
        let (gradient, place) = self.least.finish(simd);
        Worst { group, place, gradient, violation: (self.most.reduce_max().wide() - gradient).max(0.0) }
    }
}

impl<T: Real> Scan<T> {
    /// Vectors of this length, in which no point can rise or fall.
    pub(super) fn new(length: usize, groups: usize) -> Self {
        let mut scan = Self { values: aligned((2 + 2 * groups) * (length + GAP)), length, groups };
        for group in 0..groups {
            scan.part_mut(Rising(group)).fill(T::of(f64::INFINITY));
            scan.part_mut(Falling(group)).fill(T::of(f64::NEG_INFINITY));
        }
        scan
    }

    #[inline(always)]
    fn start(&self, part: Part) -> usize {
        (self.length + GAP)
            * match part {
                Drift => 0,
                Diagonal => 1,
                Rising(group) => 2 + 2 * group,
                Falling(group) => 3 + 2 * group,
            }
    }

    #[inline(always)]
    pub(super) fn part(&self, part: Part) -> &[T] {
        &self.values[self.start(part)..][..self.length]
    }

    #[inline(always)]
    pub(super) fn part_mut(&mut self, part: Part) -> &mut [T] {
        let start = self.start(part);
        &mut self.values[start..][..self.length]
    }

    /// Moves every gradient by `length` times the difference of two columns, and finds the worst point then.
    #[inline(always)]
    pub(super) fn shift<S: Simd>(&mut self, simd: S, length: T, [up, down]: [&[T]; 2]) -> Worst {
        let (length, mut range) = (Lanes::<T, S>::splat(simd, length), Range::<S, T>::new(simd));
        let columns = vectors(simd, up).zip(vectors(simd, down));
        let starts = [self.start(Rising(0)), self.start(Falling(0))].map(|start| start - self.length);
        let (drift, rest) = self.values.split_at_mut(self.length);
        let gradients = vectors(simd, &rest[starts[0]..]).zip(vectors(simd, &rest[starts[1]..]));
        for ((out, (up, down)), (rising, falling)) in
            drift.chunks_exact_mut(Lanes::<T, S>::LEN).zip(columns).zip(gradients)
        {
            let drift = (up - down).mul_add(length, Lanes::<T, S>::from_slice(simd, out));
            drift.store_slice(out);
            range.push(rising + drift, falling + drift);
        }
        self.worse(simd, range.finish(simd, 0))
    }

    #[inline(always)]
    pub(super) fn worst<S: Simd>(&self, simd: S) -> Worst {
        self.worse(simd, self.worst_of(simd, 0))
    }

    /// The first group's worst point, or the second's if that is worse.
    #[inline(always)]
    fn worse<S: Simd>(&self, simd: S, first: Worst) -> Worst {
        if self.groups == 1 {
            return first;
        }
        let second = self.worst_of(simd, 1);
        if second.violation > first.violation { second } else { first }
    }

    #[inline(always)]
    fn worst_of<S: Simd>(&self, simd: S, group: usize) -> Worst {
        let mut range = Range::<S, T>::new(simd);
        let gradients = vectors(simd, self.part(Rising(group))).zip(vectors(simd, self.part(Falling(group))));
        for (drift, (rising, falling)) in vectors(simd, self.part(Drift)).zip(gradients) {
            range.push(rising + drift, falling + drift);
        }
        range.finish(simd, group)
    }

    /// (key, place) for about twice `wanted` of the points that most want to rise, or to fall: the best
    /// of each lane in each stretch. Lower keys are better. An infinite `penalty` rules a point out.
    #[inline(always)]
    pub(super) fn candidates<S: Simd>(
        &self,
        simd: S,
        group: usize,
        rising: bool,
        penalty: &[T],
        wanted: usize,
    ) -> Vec<(f64, usize)> {
        let (side, sign) =
            if rising { (self.part(Rising(group)), 1.0) } else { (self.part(Falling(group)), -1.0) };
        let (lanes, sign) = (Lanes::<T, S>::LEN, Lanes::<T, S>::splat(simd, T::of(sign)));
        let stretch = side.len().div_ceil((2 * wanted).div_ceil(lanes)).next_multiple_of(lanes);
        let mut found = Vec::with_capacity(2 * wanted + lanes);
        for (number, side) in side.chunks(stretch).enumerate() {
            let (first, mut least) = (number * stretch, Least::<S, T>::new(simd));
            let others = vectors(simd, &self.part(Drift)[first..]).zip(vectors(simd, &penalty[first..]));
            for (gradient, (drift, penalty)) in vectors(simd, side).zip(others) {
                least.push((gradient + drift).mul_add(sign, penalty));
            }
            let best = least.value.as_slice().iter().zip(least.place.as_slice());
            found.extend(
                best.map(|(key, place)| (key.wide(), first + place.wide() as usize))
                    .filter(|best| best.0.is_finite()),
            );
        }
        found
    }

    /// The point whose fall, against the worst one's rise, lowers the objective most.
    #[inline(always)]
    pub(super) fn partner<S: Simd>(&self, simd: S, worst: &Worst, column: &[T]) -> usize {
        let splat = |value: f64| Lanes::<T, S>::splat(simd, T::of(value));
        let own = self.part(Diagonal)[worst.place];
        let (gradient, floor) =
            (splat(worst.gradient), splat((own.wide().abs() * FLAT).max(SMALLEST_DIVISOR)));
        let (mut best, minus_two, zero) = (Least::<S, T>::new(simd), splat(-2.0), splat(0.0));
        let gradients = vectors(simd, self.part(Drift)).zip(vectors(simd, self.part(Falling(worst.group))));
        for ((drift, falling), (diagonal, entry)) in
            gradients.zip(vectors(simd, self.part(Diagonal)).zip(vectors(simd, column)))
        {
            let descent = (gradient - (falling + drift)).min(zero);
            let curvature = entry.mul_add(minus_two, diagonal + own).max(floor);
            best.push(-descent * descent / curvature);
        }
        best.finish(simd).1
    }
}
