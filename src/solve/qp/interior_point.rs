//! A primal-dual predictor-corrector method on the programme with G·Gᵀ in place of K. Its steps do not
//! grow in number with C or with K's condition, which is where pairwise ones crawl.
//!
//! Each variable has a row of B: its point's row of G, and a 1 for its group. With D for the barrier's
//! curvature, a step solves (J + BᵀD⁻¹B)y = BᵀD⁻¹r, where J is 1 for G's columns and 0 for the groups.

use faer::Mat;

use super::low_rank::LowRank;
use super::state::State;
use super::{Unit, Variable};
use crate::linalg::{
    Factor, add_gram, axpy, careful_sum, column, dot, smallest, times, transposed_times, zeros,
};
use crate::runtime::error::Result;

/// A solve's rough time, over the variables and the square of the rank.
const NANOSECONDS: f64 = 0.83;
const MOST_STEPS: usize = 60;
/// A step goes this fraction of the way to the nearest bound.
const INSIDE: f64 = 0.99;
/// The last products of room and multiplier, as a fraction of the span times the allowed violation.
const LAST_BARRIER: f64 = 1e-7;
/// D is at least this many of the factor's roundings, which keeps the free variables' steps accurate.
const LEAST_CURVATURE: f64 = 1e2;
const RIDGE: f64 = 1e-15;
const WHAT: &str = "the interior-point method's matrices";

/// The rank at which a solve takes about this long.
pub(super) fn affordable_rank(state: &State, nanoseconds: f64) -> usize {
    (nanoseconds / NANOSECONDS / state.variables.len() as f64).sqrt() as usize
}

/// Feasible values near the optimum, if they are better than the present ones. Every bound must be
/// finite, and every output up to date.
pub(super) fn solve(state: &State, low_rank: &LowRank, tol: f64) -> Result<Option<Vec<f64>>> {
    let mut path = Path::new(state, low_rank)?;
    let mut unit = 0.0;
    for _ in 0..MOST_STEPS {
        state.runtime.check()?;
        unit = match state.problem.unit {
            Unit::Fixed(unit) => unit,
            Unit::Margin => (path.levels[0] - path.levels[1]).abs() / 2.0,
        };
        let barrier = path.barrier(&path.room, &path.multipliers);
        if barrier <= LAST_BARRIER * (tol * unit).max(state.rounding_floor()) || !path.advance(barrier)? {
            break;
        }
    }
    let values = path.landed(unit);
    let change: Vec<f64> = values.iter().zip(&state.variables).map(|(new, old)| new - old.value).collect();
    let rise = dot(&change, &path.first_gradient) + dot(&change, &path.gradient_at(&change));
    Ok((rise < 0.0).then_some(values))
}

/// A vector for each bound: the lower and then the upper.
type ByBound = [Vec<f64>; 2];
/// A variable's rise changes its room to each bound by this much.
const SIGNS: [f64; 2] = [1.0, -1.0];

struct Path<'s, 'a> {
    state: &'s State<'a>,
    /// B, and D^−½·B.
    rows: Mat<f64>,
    scaled: Mat<f64>,
    rank: usize,
    least_curvature: f64,
    first_gradient: Vec<f64>,
    spans: Vec<f64>,
    room: ByBound,
    multipliers: ByBound,
    levels: [f64; 2],
}

struct Step {
    room: ByBound,
    multipliers: ByBound,
    levels: Vec<f64>,
}

impl<'s, 'a> Path<'s, 'a> {
    /// Starts midway between the bounds.
    fn new(state: &'s State<'a>, low_rank: &LowRank) -> Result<Self> {
        let (variables, (points, rank)) = (&state.variables, low_rank.factor.shape());
        let (count, order) = (variables.len(), rank + state.groups);
        state.runtime.reserve::<f64>(WHAT, 2 * count, order)?;
        let scaled = zeros(state.runtime, WHAT, count, order)?;
        let rows = Mat::from_fn(count, order, |k, j| match j.checked_sub(rank) {
            None => low_rank.factor[(if k < points { k } else { k - points }, j)],
            Some(group) => f64::from(variables[k].group == group),
        });
        let spans: Vec<f64> = variables.iter().map(|variable| variable.upper - variable.lower).collect();
        let mut path = Self {
            state,
            rows,
            scaled,
            rank,
            least_curvature: LEAST_CURVATURE * low_rank.rounding,
            first_gradient: (0..count).map(|k| state.gradient(k)).collect(),
            room: SIGNS.map(|_| spans.iter().map(|span| span / 2.0).collect()),
            spans,
            multipliers: Default::default(),
            levels: [0.0; 2],
        };
        let gradient = path.gradient_at(&path.change());
        let size =
            gradient.iter().map(|entry| entry.abs()).sum::<f64>() / count as f64 + path.least_curvature;
        path.multipliers =
            SIGNS.map(|sign| gradient.iter().map(|entry| size + (sign * entry).max(0.0)).collect());
        Ok(path)
    }

    /// How far each variable is from its value in the state.
    fn change(&self) -> Vec<f64> {
        self.room[0].iter().enumerate().map(|(k, room)| room - self.state.room(k, -1.0)).collect()
    }

    fn gradient_at(&self, change: &[f64]) -> Vec<f64> {
        let mut gradient = times(&self.rows, &transposed_times(&self.rows, change)[..self.rank]);
        axpy(&mut gradient, 1.0, &self.first_gradient);
        gradient
    }

    /// The mean product of a room and its multiplier, over the span.
    fn barrier(&self, room: &ByBound, multipliers: &ByBound) -> f64 {
        (dot(&room[0], &multipliers[0]) + dot(&room[1], &multipliers[1]))
            / (2.0 * self.spans.iter().sum::<f64>())
    }

    /// Takes one step. False if rounding allows none.
    fn advance(&mut self, barrier: f64) -> Result<bool> {
        let (runtime, (count, order)) = (self.state.runtime, self.rows.shape());
        let curvature =
            |k: usize| self.multipliers[0][k] / self.room[0][k] + self.multipliers[1][k] / self.room[1][k];
        let inverses: Vec<f64> = (0..count).map(|k| (curvature(k) + self.least_curvature).recip()).collect();
        let roots: Vec<f64> = inverses.iter().map(|inverse| inverse.sqrt()).collect();
        for j in 0..order {
            let entries = column(&self.rows, j).iter().zip(&roots);
            self.scaled
                .col_as_slice_mut(j)
                .iter_mut()
                .zip(entries)
                .for_each(|(out, (entry, root))| *out = entry * root);
        }
        let mut matrix = Mat::from_fn(order, order, |i, j| f64::from(i == j && j < self.rank));
        add_gram(runtime, matrix.as_mut(), 1.0, self.scaled.transpose())?;
        let mut factor = Factor::with_capacity(runtime, order)?;
        if !factor.factor(runtime, order, RIDGE, |j, out| out.copy_from_slice(&column(&matrix, j)[j..]))? {
            return Ok(false);
        }
        let change = self.change();
        let (gradient, excess) = (self.gradient_at(&change), transposed_times(&self.rows, &change));
        let towards =
            |products: &ByBound| self.step(&factor, &inverses, (&gradient, &excess[self.rank..]), products);
        let predictor = towards(&SIGNS.map(|_| vec![0.0; count]));
        let (room, multipliers) = self.after(&predictor, self.longest(&predictor));
        let goal = barrier * (self.barrier(&room, &multipliers) / barrier).powi(3).min(1.0);
        let corrected = |bound: usize| {
            let second_order = predictor.room[bound].iter().zip(&predictor.multipliers[bound]);
            second_order
                .zip(&self.spans)
                .map(|((room, multiplier), span)| goal * span - room * multiplier)
                .collect()
        };
        let step = towards(&[0, 1].map(corrected));
        let length = INSIDE * self.longest(&step);
        let (room, multipliers) = self.after(&step, length);
        if !self.barrier(&room, &multipliers).is_normal() {
            return Ok(false);
        }
        (self.room, self.multipliers) = (room, multipliers);
        axpy(&mut self.levels, length, &step.levels);
        Ok(true)
    }

    /// The Newton step to these products of rooms and multipliers. `excess` is each group's, over its sum.
    fn step(
        &self,
        factor: &Factor,
        inverses: &[f64],
        (gradient, excess): (&[f64], &[f64]),
        products: &ByBound,
    ) -> Step {
        let Self { room, multipliers, .. } = self;
        let pull = |(k, variable): (usize, &Variable)| {
            let push = products[0][k] / room[0][k] - products[1][k] / room[1][k];
            inverses[k] * (self.levels[variable.group] - gradient[k] + push)
        };
        let mut rise: Vec<f64> = self.state.variables.iter().enumerate().map(pull).collect();
        let mut y = transposed_times(&self.rows, &rise);
        axpy(&mut y[self.rank..], 1.0, excess);
        factor.solve(&mut y);
        let held_back = times(&self.rows, &y);
        rise.iter_mut()
            .zip(held_back.iter().zip(inverses))
            .for_each(|(rise, (held, inverse))| *rise -= held * inverse);
        let change = |bound: usize, k: usize| {
            (products[bound][k] - multipliers[bound][k] * (room[bound][k] + SIGNS[bound] * rise[k]))
                / room[bound][k]
        };
        Step {
            room: SIGNS.map(|sign| rise.iter().map(|rise| sign * rise).collect()),
            multipliers: [0, 1].map(|bound| (0..rise.len()).map(|k| change(bound, k)).collect()),
            levels: y[self.rank..].iter().map(|y| -y).collect(),
        }
    }

    /// The largest fraction of a step that leaves no room or multiplier negative.
    fn longest(&self, step: &Step) -> f64 {
        let values = self.room.iter().chain(&self.multipliers).flatten();
        let changes = step.room.iter().chain(&step.multipliers).flatten();
        values.zip(changes).fold(1.0, |most: f64, (value, change)| most.max(-change / value)).recip()
    }

    fn after(&self, step: &Step, length: f64) -> (ByBound, ByBound) {
        let (mut room, mut multipliers) = (self.room.clone(), self.multipliers.clone());
        for bound in 0..2 {
            axpy(&mut room[bound], length, &step.room[bound]);
            axpy(&mut multipliers[bound], length, &step.multipliers[bound]);
        }
        (room, multipliers)
    }

    /// The values, with each on a bound whose multiplier outweighs its room. The roomiest restore the sums.
    fn landed(&self, unit: f64) -> Vec<f64> {
        let variables = &self.state.variables;
        let binds =
            |bound: usize, k: usize| self.room[bound][k] * unit < self.multipliers[bound][k] * self.spans[k];
        let land = |(k, variable): (usize, &Variable)| match usize::from(self.room[1][k] < self.room[0][k]) {
            bound if binds(bound, k) => [variable.lower, variable.upper][bound],
            _ => (variable.lower + self.room[0][k]).min(variable.upper),
        };
        let mut values: Vec<f64> = variables.iter().enumerate().map(land).collect();
        for group in 0..self.state.groups {
            let members = || (0..variables.len()).filter(|&k| variables[k].group == group);
            let mut missing = careful_sum(members().flat_map(|k| [variables[k].value, -values[k]]));
            for k in smallest(members().map(|k| (-self.room[0][k].min(self.room[1][k]), k)), usize::MAX) {
                let wanted = values[k] + missing;
                values[k] = wanted.clamp(variables[k].lower, variables[k].upper);
                missing = wanted - values[k];
            }
        }
        values
    }
}
