//! A large problem's start, from the same problem on a fraction of its points.
//!
//! The subsample's decision function ranks all variables by their likely gradient. Those that want
//! most to rise start on their upper bound and the others on their lower one, so that most never
//! move again. If the time runs out first, the subsample's solution is the model.

use super::decomposition::Start;
use super::{Problem, Settings, Solution, Variable};
use crate::linalg::{dot, gather, nonzero, scramble, smallest, spread_sample};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Status};

/// A subsample has one point in this many, so that it costs a few per cent of the whole.
const THINNING: usize = 5;
/// Smaller problems gain nothing from a subsample, unless their own start is a random guess.
const FEWEST_POINTS: usize = 2048;
const FEWEST_GUESSED_POINTS: usize = 512;
/// Nor do smaller ones from a guess at every coefficient, under a ridge.
const FEWEST_RIDGE_POINTS: usize = 4096;
/// A subsample's own sampling error is larger than this tolerance.
const ROUGH_TOL: f64 = 0.1;
/// Guessing bounds pays only if at most this share of the subsample's terms are between theirs.
const MOST_FREE_SHARE: f64 = 0.7;
/// Guessing from the ridge pays only if that is this share of the subsample's aᵀ(K + R)a.
const LEAST_RIDGE_SHARE: f64 = 0.6;
/// Entries whose f32 errors are below this fraction of the largest are good enough for a ranking.
const RANKING_NOISE: f64 = 1e-4;

/// Values of [`Settings::most_points`] by which several problems of this size can advance together,
/// so that a time limit finds each with a model.
pub(crate) fn stages(points: usize) -> Vec<usize> {
    let smaller = |&size: &usize| (size >= FEWEST_POINTS).then_some(size / THINNING);
    let mut stages: Vec<usize> =
        std::iter::successors(Some(points), smaller).skip(1).map(|size| 2 * size).collect();
    stages.reverse();
    stages.push(usize::MAX);
    stages
}

fn is_large(problem: &Problem) -> bool {
    let count = problem.points.len();
    let guessed = || !problem.gives_distance && !problem.starts_from_zero();
    count >= FEWEST_POINTS || (count >= FEWEST_GUESSED_POINTS && guessed())
}

pub(super) struct Subsample<'a> {
    /// Its points' places in the whole problem, ascending.
    places: Vec<usize>,
    pub problem: Problem<'a>,
}

/// The numbers of a group's variables.
fn members(variables: &[Variable], group: usize) -> impl Iterator<Item = usize> {
    (0..variables.len()).filter(move |&k| variables[k].group == group)
}

fn total(variables: &[Variable], group: usize, part: impl Fn(&Variable) -> f64) -> f64 {
    members(variables, group).map(|k| part(&variables[k])).sum()
}

impl<'a> Subsample<'a> {
    /// Both classes keep their share of the points, and each group's sum its share of the bounds.
    pub(super) fn of(whole: &Problem<'a>) -> Option<Self> {
        let count = whole.points.len();
        if !is_large(whole) {
            return None;
        }
        let (first, second): (Vec<usize>, _) = (0..count).partition(|&k| whole.variables[k].upper > 0.0);
        let thin =
            |class: &[usize]| gather(class, &spread_sample(class.len(), class.len().div_ceil(THINNING), 0));
        let mut places = [thin(&first), thin(&second)].concat();
        places.sort_unstable();
        let at_zero = |variable| Variable { value: 0.0, ..variable };
        let mut variables: Vec<Variable> =
            whole.variables.chunks(count).flat_map(|part| gather(part, &places)).map(at_zero).collect();
        for group in 0..2 {
            let spans = [&variables, &whole.variables].map(|all| total(all, group, |v| v.upper - v.lower));
            let share = if spans[1].is_finite() { spans[0] / spans[1] } else { 1.0 };
            let sum = total(&whole.variables, group, |variable| variable.value);
            if sum != 0.0 {
                let keyed = members(&variables, group).map(|k| (scramble(k % places.len()), k));
                let order = smallest(keyed, usize::MAX);
                Variable::fill(&mut variables, &order, share * sum);
            }
        }
        let ridge = if whole.ridge.is_empty() { Vec::new() } else { gather(&whole.ridge, &places) };
        let problem = Problem { points: gather(&whole.points, &places), variables, ridge, ..*whole };
        Some(Self { places, problem })
    }

    pub(super) fn settings(&self, whole: &Settings) -> Settings {
        Settings { tol: whole.tol.max(ROUGH_TOL), uses_grace: !is_large(&self.problem), ..*whole }
    }

    /// The whole problem's start, from the subsample's solution.
    pub(super) fn start(&self, runtime: &Runtime, whole: &Problem, rough: &Solution) -> Result<Start> {
        let mut start = Start::cold(whole);
        (start.iterations, start.history) = (rough.iterations, rough.history.clone());
        let bounded = whole.variables.iter().all(|variable| (variable.upper - variable.lower).is_finite());
        let from_zero = whole.starts_from_zero();
        if bounded
            && rough.status == Status::Optimal
            && (!from_zero || self.free_share(rough) <= MOST_FREE_SHARE)
        {
            place_on_bounds(&mut start.variables, &self.outputs(runtime, whole, rough)?);
        } else if from_zero
            && !whole.ridge.is_empty()
            && rough.status == Status::Optimal
            && whole.points.len() >= FEWEST_RIDGE_POINTS
            && self.is_soft(rough)
        {
            place_by_ridge(
                &mut start.variables,
                &self.outputs(runtime, whole, rough)?,
                rough.levels[0],
                &whole.ridge,
            );
        } else if !bounded || whole.variables.iter().all(|variable| variable.value == 0.0) {
            // The subsample has the same sums, so its solution is feasible as it is.
            let coefficients = self.spread(whole, &rough.coefficients);
            for (variable, a) in start.variables.iter_mut().zip(coefficients.iter().cycle()) {
                variable.value = a.clamp(variable.lower, variable.upper);
            }
        }
        Ok(start)
    }

    /// The subsample's values at its points, and 0 at the others.
    fn spread(&self, whole: &Problem, values: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; whole.points.len()];
        self.places.iter().zip(values).for_each(|(&place, &value)| all[place] = value);
        all
    }

    fn free_share(&self, rough: &Solution) -> f64 {
        let (support, coefficients) = nonzero(rough.coefficients.iter().copied());
        let is_free = |(point, a): &(&usize, f64)| {
            let Variable { lower, upper, .. } = self.problem.variables[**point];
            a.abs() < upper - lower
        };
        support.iter().zip(coefficients).filter(is_free).count() as f64 / support.len().max(1) as f64
    }

    /// Whether the ridge is large beside the kernel. If not, a small error of an output is a large one of its variable.
    fn is_soft(&self, rough: &Solution) -> bool {
        let ridge: f64 =
            rough.coefficients.iter().zip(&self.problem.ridge).map(|(a, ridge)| ridge * a * a).sum();
        ridge >= LEAST_RIDGE_SHARE * dot(&rough.coefficients, &rough.outputs)
    }

    /// The subsample's decision function at every point.
    fn outputs(&self, runtime: &Runtime, whole: &Problem, rough: &Solution) -> Result<Vec<f64>> {
        let (support, weights) = nonzero(rough.coefficients.iter().copied());
        let (source, centres) = (whole.source, gather(&self.problem.points, &support));
        if source.single_suffices(&centres, RANKING_NOISE) {
            source.product::<f32>(runtime, &whole.points, &centres, &weights)
        } else {
            source.product::<f64>(runtime, &whole.points, &centres, &weights)
        }
    }

    /// The subsample's solution in the place of the whole problem's, at an unknown gap.
    pub(super) fn stand_in(&self, whole: &Problem, rough: Solution) -> Solution {
        let [coefficients, outputs] =
            [&rough.coefficients, &rough.outputs].map(|values| self.spread(whole, values));
        Solution { coefficients, outputs, gap: f64::INFINITY, status: Status::TimeLimit, ..rough }
    }
}

/// Keeps each group's sum, and raises the variables whose gradients are least for these outputs.
fn place_on_bounds(variables: &mut [Variable], outputs: &[f64]) {
    for group in 0..2 {
        let gradient = |k: usize| (variables[k].linear + outputs[k % outputs.len()], k);
        let order = smallest(members(variables, group).map(gradient), usize::MAX);
        let mass = total(variables, group, |variable| variable.value - variable.lower);
        let sum = total(variables, group, |variable| variable.value);
        order.iter().for_each(|&k| variables[k].value = variables[k].lower);
        if let Some(last) = Variable::fill(variables, &order, mass) {
            // The long sums above round, and the last variable to rise makes up for that.
            let missing = sum - total(variables, group, |variable| variable.value);
            let Variable { lower, upper, value, .. } = &mut variables[last];
            if *lower < *value && *value < *upper {
                *value = (*value + missing).clamp(*lower, *upper);
            }
        }
    }
}

/// Gives each variable the value at which the ridge brings its gradient to `level`, for these outputs.
/// The heavier class is then scaled down, so that the sum is 0.
fn place_by_ridge(variables: &mut [Variable], outputs: &[f64], level: f64, ridge: &[f64]) {
    for ((variable, output), ridge) in variables.iter_mut().zip(outputs).zip(ridge) {
        variable.value = ((level - output - variable.linear) / ridge).clamp(variable.lower, variable.upper);
    }
    let sums = [1.0, -1.0].map(|sign: f64| total(variables, 0, |variable| (sign * variable.value).max(0.0)));
    for variable in variables.iter_mut().filter(|variable| variable.value != 0.0) {
        variable.value *= sums[0].min(sums[1]) / sums[usize::from(variable.value < 0.0)];
    }
}
