//! The variables and the gradient of a solve, and the optimality conditions on them.
//!
//! A point is optimal when, in each group, no variable that can rise has a lower gradient than one
//! that can fall.

use super::{Problem, TOUCHING, Unit, Variable};
use crate::linalg::{dot, gather, nonzero};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// For each group, the least gradient that can rise and the greatest that can fall.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extremes {
    pub rising: [f64; 2],
    pub falling: [f64; 2],
}

impl Extremes {
    pub(super) const NONE: Self = Self { rising: [f64::INFINITY; 2], falling: [f64::NEG_INFINITY; 2] };

    #[inline]
    pub(super) fn include(&mut self, other: &Self, shift: f64, doubt: f64) {
        for group in 0..2 {
            let (rising, falling) =
                (other.rising[group] + shift - doubt, other.falling[group] + shift + doubt);
            self.rising[group] = if rising < self.rising[group] { rising } else { self.rising[group] };
            self.falling[group] = if falling > self.falling[group] { falling } else { self.falling[group] };
        }
    }

    pub(super) fn violation(&self) -> f64 {
        (self.falling[0] - self.rising[0]).max(self.falling[1] - self.rising[1]).max(0.0)
    }

    /// Midway between the two, or at the one that exists.
    pub(super) fn middle(&self, group: usize) -> f64 {
        match (self.rising[group], self.falling[group]) {
            (f64::INFINITY, f64::NEG_INFINITY) => 0.0,
            (f64::INFINITY, only) | (only, f64::NEG_INFINITY) => only,
            (rising, falling) => (rising + falling) / 2.0,
        }
    }
}

pub(super) struct State<'a> {
    pub runtime: &'a Runtime,
    pub problem: &'a Problem<'a>,
    pub variables: Vec<Variable>,
    pub groups: usize,
    /// For each point, the extremes of its own variables' linear terms.
    pub reach: Vec<Extremes>,
    /// The coefficients a that `fit` was computed from.
    pub coefficients: Vec<f64>,
    /// (K + R)a. It is out of date at dormant points.
    pub fit: Vec<f64>,
    /// K[i, i] + R[i]
    pub diagonal: Vec<f64>,
    /// aᵀ(K + R)a
    pub quadratic: f64,
    /// Σ Δa² over the changes that were added to `fit` in f32.
    pub travel: f64,
    /// Running totals, which spare each round a pass: the free variables, the non-zero a, pᵀv
    /// and Σ a²·|diagonal|.
    pub free: usize,
    pub terms: usize,
    linear: f64,
    size: f64,
    /// Σ |v| at the start.
    mass: f64,
    mean_diagonal: f64,
}

impl<'a> State<'a> {
    /// The problem's start, with a gradient that has yet to take it in.
    pub(super) fn new(runtime: &'a Runtime, problem: &'a Problem<'a>) -> Result<Self> {
        let count = problem.points.len();
        let mut diagonal = problem.source.diagonal(runtime, &problem.points)?;
        let mean_diagonal = diagonal.iter().map(|entry| entry.abs()).sum::<f64>() / count as f64;
        if problem.geometric
            && diagonal.iter().any(|&entry| entry < -super::NEGATIVE_CURVATURE * mean_diagonal)
        {
            return Err(super::indefinite());
        }
        diagonal.iter_mut().zip(&problem.ridge).for_each(|(entry, ridge)| *entry += ridge);
        let mut state = Self {
            runtime,
            problem,
            variables: problem.variables.clone(),
            groups: 1 + problem.variables.iter().map(|variable| variable.group).max().unwrap_or(0),
            reach: vec![Extremes::NONE; count],
            coefficients: vec![0.0; count],
            fit: vec![0.0; count],
            diagonal,
            quadratic: 0.0,
            travel: 0.0,
            free: 0,
            terms: 0,
            linear: problem.variables.iter().map(|variable| variable.linear * variable.value).sum(),
            size: 0.0,
            mass: problem.variables.iter().map(|variable| variable.value.abs()).sum(),
            mean_diagonal,
        };
        (0..count).for_each(|point| state.update_reach(point));
        state.free = (0..state.variables.len()).filter(|&k| state.is_free(k)).count();
        Ok(state)
    }

    /// The numbers of a point's variables.
    #[inline]
    pub(super) fn variables_of(&self, point: usize) -> impl Iterator<Item = usize> + use<> {
        let (count, total) = (self.fit.len(), self.variables.len());
        [point, point + count].into_iter().filter(move |&k| k < total)
    }

    fn update_reach(&mut self, point: usize) {
        let mut reach = Extremes::NONE;
        for k in self.variables_of(point) {
            let Variable { linear, lower, upper, value, group } = self.variables[k];
            if value < upper {
                reach.rising[group] = reach.rising[group].min(linear);
            }
            if value > lower {
                reach.falling[group] = reach.falling[group].max(linear);
            }
        }
        self.reach[point] = reach;
    }

    /// How far variable k can move up (`direction` 1) or down (−1).
    #[inline]
    pub(super) fn room(&self, k: usize, direction: f64) -> f64 {
        let variable = &self.variables[k];
        if direction > 0.0 { variable.upper - variable.value } else { variable.value - variable.lower }
    }

    /// Moves variable k of `point`. A step that all but reaches a bound lands exactly on it.
    #[inline]
    pub(super) fn step(&mut self, point: usize, k: usize, change: f64) {
        self.free -= usize::from(self.is_free(k));
        let (room, variable) = (self.room(k, change), &mut self.variables[k]);
        self.linear += variable.linear * change;
        if room - change.abs() <= 4.0 * f64::EPSILON * variable.value.abs().max(change.abs()) {
            variable.value = if change > 0.0 { variable.upper } else { variable.lower };
        } else {
            variable.value += change;
        }
        self.free += usize::from(self.is_free(k));
        self.update_reach(point);
    }

    pub(super) fn is_free(&self, k: usize) -> bool {
        self.room(k, 1.0) > 0.0 && self.room(k, -1.0) > 0.0
    }

    /// Those of `points` whose variables have moved since `fit` took them in, with the changes.
    pub(super) fn take_changes(&mut self, points: &[usize]) -> (Vec<usize>, Vec<f64>) {
        let change = |&point: &usize| {
            let now: f64 = self.variables_of(point).map(|k| self.variables[k].value).sum();
            let before = std::mem::replace(&mut self.coefficients[point], now);
            self.terms = self.terms + usize::from(now != 0.0) - usize::from(before != 0.0);
            self.size += (now - before) * (now + before) * self.diagonal[point].abs();
            now - before
        };
        let (places, changes) = nonzero(points.iter().map(change));
        (gather(points, &places), changes)
    }

    pub(super) fn extremes(&self, points: &[usize]) -> Extremes {
        let mut extremes = Extremes::NONE;
        points.iter().for_each(|&point| extremes.include(&self.reach[point], self.fit[point], 0.0));
        extremes
    }

    /// How far a point is into the range in which it violates the conditions with some other.
    #[inline]
    pub(super) fn involvement(&self, point: usize, extremes: &Extremes) -> f64 {
        let (reach, fit) = (&self.reach[point], self.fit[point]);
        let depth = |g: usize| {
            (extremes.falling[g] - reach.rising[g] - fit).max(reach.falling[g] + fit - extremes.rising[g])
        };
        depth(0).max(depth(1))
    }

    pub(super) fn unit(&self, extremes: &Extremes) -> f64 {
        match self.problem.unit {
            Unit::Fixed(unit) => unit,
            Unit::Margin => {
                let margin = (extremes.rising[0].min(extremes.middle(0))
                    - extremes.falling[1].max(extremes.middle(1)))
                    / 2.0;
                // Only an indefinite kernel makes the quadratic negative.
                let unit =
                    if self.quadratic < 0.0 { margin.abs() } else { margin.max(self.quadratic / self.mass) };
                unit.max(f64::MIN_POSITIVE)
            }
        }
    }

    /// Whether the two groups' weighted means have come together.
    pub(super) fn hulls_meet(&self) -> bool {
        self.problem.unit == Unit::Margin
            && self.quadratic.abs() <= TOUCHING * self.mean_diagonal * (self.mass / 2.0).powi(2)
    }

    /// Whether aᵀKa is too negative for rounding to explain.
    pub(super) fn is_indefinite(&self) -> bool {
        let size: f64 = self.coefficients.iter().map(|a| a.abs()).sum();
        self.quadratic < -super::NEGATIVE_CURVATURE * self.mean_diagonal * size * size
    }

    /// The size of the rounding errors of a gradient that is computed in f64.
    pub(super) fn rounding_floor(&self) -> f64 {
        f64::EPSILON * (self.size.max(0.0) * self.mean_diagonal).sqrt()
    }

    pub(super) fn ridge(&self, point: usize) -> f64 {
        self.problem.ridge.get(point).copied().unwrap_or(0.0)
    }

    pub(super) fn source_index(&self, points: &[usize]) -> Vec<usize> {
        gather(&self.problem.points, points)
    }

    /// Computes `fit` afresh in f64 at some points.
    pub(super) fn refresh(&mut self, points: &[usize]) -> Result<()> {
        let (support, weights) = nonzero(self.coefficients.iter().copied());
        let (targets, centres) = (self.source_index(points), self.source_index(&support));
        let exact = self.problem.source.product::<f64>(self.runtime, &targets, &centres, &weights)?;
        for (&point, exact) in points.iter().zip(exact) {
            self.fit[point] = exact + self.ridge(point) * self.coefficients[point];
        }
        self.quadratic = dot(&self.coefficients, &self.fit);
        Ok(())
    }

    pub(super) fn objective(&self) -> f64 {
        self.quadratic / 2.0 + self.linear
    }

    /// For each group, the mean gradient of its free variables, or else the middle of its range.
    pub(super) fn levels(&self, extremes: &Extremes) -> [f64; 2] {
        [0, 1].map(|group| {
            let free =
                (0..self.variables.len()).filter(|&k| self.variables[k].group == group && self.is_free(k));
            let gradients: Vec<f64> =
                free.map(|k| self.fit[k % self.fit.len()] + self.variables[k].linear).collect();
            if gradients.is_empty() {
                extremes.middle(group)
            } else {
                gradients.iter().sum::<f64>() / gradients.len() as f64
            }
        })
    }
}
