//! The variables and the outputs of a solve.

use super::extremes::Extremes;
use super::problem::{NEGATIVE_CURVATURE, TOUCHING, indefinite, indefinite_margin};
use super::{Problem, Unit, Variable};
use crate::linalg::{dot, gather, nonzero};
use crate::runtime::error::Result;
use crate::runtime::{Progress, Runtime};

/// A step that ends within this many roundings of a bound lands on it.
const LANDING: f64 = 4.0 * f64::EPSILON;

pub(super) struct State<'a> {
    pub runtime: &'a Runtime,
    pub problem: &'a Problem<'a>,
    pub variables: Vec<Variable>,
    pub groups: usize,
    /// For each point, the extremes of its own variables' linear terms.
    pub linear_terms: Vec<Extremes>,
    /// The coefficients a that `outputs` were computed from.
    pub coefficients: Vec<f64>,
    /// (K + R)a. It is out of date at shrunk points.
    pub outputs: Vec<f64>,
    /// K[i, i] + R[i]
    pub diagonal: Vec<f64>,
    /// aᵀ(K + R)a
    pub quadratic: f64,
    /// Σ Δa² over the changes that were added to `outputs` since all were exact.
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
    pub iterations: usize,
    pub history: Vec<Progress>,
    /// The extremes of the active points when they were last reported.
    pub reported: Option<Extremes>,
}

impl<'a> State<'a> {
    /// A start at `variables`, which the outputs have yet to take in.
    pub(super) fn new(
        runtime: &'a Runtime,
        problem: &'a Problem<'a>,
        variables: Vec<Variable>,
    ) -> Result<Self> {
        let count = problem.points.len();
        let mut diagonal = problem.source.diagonal(runtime, &problem.points)?;
        let mean_diagonal = diagonal.iter().map(|entry| entry.abs()).sum::<f64>() / count as f64;
        if problem.gives_distance && diagonal.iter().any(|&entry| entry < -NEGATIVE_CURVATURE * mean_diagonal)
        {
            return Err(indefinite());
        }
        diagonal.iter_mut().zip(&problem.ridge).for_each(|(entry, ridge)| *entry += ridge);
        let mut state = Self {
            runtime,
            problem,
            groups: 1 + variables.iter().map(|variable| variable.group).max().unwrap_or(0),
            linear_terms: vec![Extremes::NONE; count],
            coefficients: vec![0.0; count],
            outputs: vec![0.0; count],
            diagonal,
            quadratic: 0.0,
            travel: 0.0,
            free: 0,
            terms: 0,
            linear: variables.iter().map(|variable| variable.linear * variable.value).sum(),
            size: 0.0,
            mass: variables.iter().map(|variable| variable.value.abs()).sum(),
            mean_diagonal,
            iterations: 0,
            history: Vec::new(),
            reported: None,
            variables,
        };
        (0..count).for_each(|point| state.update_linear_terms(point));
        state.free = (0..state.variables.len()).filter(|&k| state.is_free(k)).count();
        Ok(state)
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.outputs.len()).collect()
    }

    /// The numbers of a point's variables.
    #[inline]
    pub(super) fn variables_of(&self, point: usize) -> impl Iterator<Item = usize> + use<> {
        let (count, total) = (self.outputs.len(), self.variables.len());
        [point, point + count].into_iter().filter(move |&k| k < total)
    }

    #[inline(always)]
    fn update_linear_terms(&mut self, point: usize) {
        let terms = |variable: &Variable| {
            let rising = if variable.value < variable.upper { variable.linear } else { f64::INFINITY };
            let falling = if variable.value > variable.lower { variable.linear } else { f64::NEG_INFINITY };
            match variable.group {
                0 => Extremes { rising: [rising, f64::INFINITY], falling: [falling, f64::NEG_INFINITY] },
                _ => Extremes { rising: [f64::INFINITY, rising], falling: [f64::NEG_INFINITY, falling] },
            }
        };
        let mut own = terms(&self.variables[point]);
        if let Some(second) = self.variables.get(point + self.outputs.len()) {
            own.include(&terms(second), 0.0, 0.0);
        }
        self.linear_terms[point] = own;
    }

    /// How far variable k can move up (`direction` 1) or down (−1).
    #[inline]
    pub(super) fn room(&self, k: usize, direction: f64) -> f64 {
        let variable = &self.variables[k];
        if direction > 0.0 { variable.upper - variable.value } else { variable.value - variable.lower }
    }

    /// Moves variable k of `point`. A step that all but reaches a bound lands exactly on it.
    #[inline(always)]
    pub(super) fn step(&mut self, point: usize, k: usize, change: f64) {
        self.free -= usize::from(self.is_free(k));
        let (room, variable) = (self.room(k, change), &mut self.variables[k]);
        self.linear += variable.linear * change;
        if room - change.abs() <= LANDING * variable.value.abs().max(change.abs()) {
            variable.value = if change > 0.0 { variable.upper } else { variable.lower };
        } else {
            variable.value += change;
        }
        self.free += usize::from(self.is_free(k));
        self.update_linear_terms(point);
    }

    #[inline]
    pub(super) fn is_free(&self, k: usize) -> bool {
        (self.room(k, 1.0) > 0.0) & (self.room(k, -1.0) > 0.0)
    }

    pub(super) fn has_free_variable(&self, point: usize) -> bool {
        self.variables_of(point).any(|k| self.is_free(k))
    }

    pub(super) fn gradient(&self, k: usize) -> f64 {
        self.outputs[k.checked_sub(self.outputs.len()).unwrap_or(k)] + self.variables[k].linear
    }

    #[inline]
    fn coefficient_now(&self, point: usize) -> f64 {
        let second = self.variables.get(point + self.outputs.len());
        self.variables[point].value + second.map_or(0.0, |second| second.value)
    }

    /// How far a point's variables have moved since the outputs took them in.
    pub(super) fn change(&self, point: usize) -> f64 {
        self.coefficient_now(point) - self.coefficients[point]
    }

    /// Those of `points` that have a change, with the changes.
    pub(super) fn changes(&self, points: &[usize]) -> (Vec<usize>, Vec<f64>) {
        let (places, changes) = nonzero(points.iter().map(|&point| self.change(point)));
        (gather(points, &places), changes)
    }

    /// Records a point's change, once the outputs have taken in K times all changes.
    pub(super) fn commit(&mut self, point: usize, output_before: f64) {
        let now = self.coefficient_now(point);
        let before = std::mem::replace(&mut self.coefficients[point], now);
        let change = now - before;
        self.outputs[point] += self.problem.ridge(point) * change;
        self.quadratic += change * (output_before + self.outputs[point]);
        self.travel += change * change;
        self.terms = self.terms + usize::from(now != 0.0) - usize::from(before != 0.0);
        self.size += change * (now + before) * self.diagonal[point].abs();
    }

    pub(super) fn extremes(&self, points: &[usize]) -> Extremes {
        let mut extremes = Extremes::NONE;
        points
            .iter()
            .for_each(|&point| extremes.include(&self.linear_terms[point], self.outputs[point], 0.0));
        extremes
    }

    /// How far a point is into the range in which it violates the conditions with some other.
    #[inline]
    pub(super) fn involvement(&self, point: usize, extremes: &Extremes) -> f64 {
        let (own, output) = (&self.linear_terms[point], self.outputs[point]);
        let depth = |g: usize| {
            (extremes.falling[g] - own.rising[g] - output).max(own.falling[g] + output - extremes.rising[g])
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
                let size = self.quadratic / self.mass;
                let unit = if size < 0.0 { indefinite_margin(margin, size) } else { margin.max(size) };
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
        self.quadratic < -NEGATIVE_CURVATURE * self.mean_diagonal * size * size
    }

    /// The size of the rounding errors of a gradient that is computed in f64.
    pub(super) fn rounding_floor(&self) -> f64 {
        f64::EPSILON * (self.size.max(0.0) * self.mean_diagonal).sqrt()
    }

    /// The same for a gradient that was kept up in f64 since it was last exact.
    pub(super) fn drift_floor(&self) -> f64 {
        f64::EPSILON * self.travel.sqrt() * self.mean_diagonal
    }

    pub(super) fn source_index(&self, points: &[usize]) -> Vec<usize> {
        gather(&self.problem.points, points)
    }

    /// (K + R)·coefficients at some points, in f64.
    fn exact_outputs(&self, points: &[usize], coefficients: &[f64]) -> Result<Vec<f64>> {
        let (support, weights) = nonzero(coefficients.iter().copied());
        let (rows, centres) = (self.source_index(points), self.source_index(&support));
        let mut outputs = self.problem.source.product::<f64>(self.runtime, &rows, &centres, &weights)?;
        outputs
            .iter_mut()
            .zip(points)
            .for_each(|(output, &point)| *output += self.problem.ridge(point) * coefficients[point]);
        Ok(outputs)
    }

    /// The coefficients for these values of the variables.
    pub(super) fn coefficients_of(&self, values: &[f64]) -> Vec<f64> {
        (0..self.outputs.len()).map(|point| self.variables_of(point).map(|k| values[k]).sum()).collect()
    }

    /// Moves to these feasible values if that lowers the objective. The outputs are exact before and after.
    pub(super) fn move_if_better(&mut self, values: Vec<f64>, coefficients: &[f64]) -> Result<bool> {
        let all = self.all();
        let outputs = self.exact_outputs(&all, coefficients)?;
        let linear: f64 =
            values.iter().zip(&self.variables).map(|(value, variable)| value * variable.linear).sum();
        let better = dot(coefficients, &outputs) / 2.0 + linear < self.objective();
        if better {
            for (k, value) in values.into_iter().enumerate() {
                let change = value - self.variables[k].value;
                if change != 0.0 {
                    self.step(k % all.len(), k, change);
                }
            }
            all.iter().for_each(|&point| self.commit(point, 0.0));
            (self.quadratic, self.outputs, self.travel) = (dot(coefficients, &outputs), outputs, 0.0);
            // If the time runs out from here on, the levels must be those of the new values.
            self.report(self.extremes(&all));
        }
        Ok(better)
    }

    /// Computes `outputs` afresh in f64 at some points.
    pub(super) fn refresh(&mut self, points: &[usize]) -> Result<()> {
        let exact = self.exact_outputs(points, &self.coefficients)?;
        points.iter().zip(exact).for_each(|(&point, exact)| self.outputs[point] = exact);
        self.quadratic = dot(&self.coefficients, &self.outputs);
        Ok(())
    }

    pub(super) fn refresh_all(&mut self) -> Result<()> {
        self.refresh(&self.all())?;
        self.travel = 0.0;
        Ok(())
    }

    pub(super) fn objective(&self) -> f64 {
        self.quadratic / 2.0 + self.linear
    }
}
