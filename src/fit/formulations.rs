//! Each support vector machine as variables of the one quadratic programme. `signs` are ±1 by
//! class, `weights` are above 0, and W is their sum.

use crate::kernel::Source;
use crate::linalg::{scramble, smallest};
use crate::solve::qp::{Problem, Unit, Variable};

/// Under a kernel with large entries, a one-class unit is this fraction of them: 1 is out of reach.
const LARGE_KERNEL_UNIT: f64 = 1e-4;

/// The rows of one problem.
pub(super) struct Sample<'a> {
    pub source: &'a Source<'a>,
    pub points: Vec<usize>,
    pub weights: Vec<f64>,
}

/// A variable between 0 and `sign`·`size`, at 0.
fn signed(sign: f64, size: f64, linear: f64, group: usize) -> Variable {
    let (lower, upper) = if sign > 0.0 { (0.0, size) } else { (-size, 0.0) };
    Variable { linear, lower, upper, value: 0.0, group }
}

/// Puts variables of `group` on their outer bound, in the order of `key`, until they sum to `mass`.
fn fill(variables: &mut [Variable], group: usize, mass: f64, key: impl Fn(usize) -> f64) {
    let members = (0..variables.len()).filter(|&k| variables[k].group == group);
    let order = smallest(members.map(|k| (key(k), k)), usize::MAX);
    let sign = if variables[order[0]].upper > 0.0 { 1.0 } else { -1.0 };
    Variable::fill(variables, &order, sign * mass);
}

impl<'a> Sample<'a> {
    fn problem(&self, variables: Vec<Variable>, unit: Unit) -> Problem<'a> {
        Problem {
            source: self.source,
            points: self.points.clone(),
            variables,
            ridge: Vec::new(),
            unit,
            gives_distance: false,
        }
    }

    fn total(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// minimise ½aᵀKa − Σ|a|, with 0 ≤ sign·a ≤ Cw and Σa = 0.
    pub(super) fn svc(&self, signs: &[f64], c: f64) -> Problem<'a> {
        let variables =
            signs.iter().zip(&self.weights).map(|(&sign, weight)| signed(sign, c * weight, -sign, 0));
        self.problem(variables.collect(), Unit::Fixed(1.0))
    }

    /// minimise ½aᵀKa, with 0 ≤ sign·a ≤ w and each class's |a| summing to νW/2.
    pub(super) fn nu_svc(&self, signs: &[f64], nu: f64) -> Problem<'a> {
        let variables = signs
            .iter()
            .zip(&self.weights)
            .map(|(&sign, &weight)| signed(sign, weight, 0.0, usize::from(sign < 0.0)));
        let mut variables: Vec<Variable> = variables.collect();
        (0..2).for_each(|group| fill(&mut variables, group, nu * self.total() / 2.0, scramble));
        self.problem(variables, Unit::Margin)
    }

    /// minimise ½aᵀ(K + R)a, with sign·a ≥ 0 and each class's |a| summing to 1, where R = 1/(Cw).
    pub(super) fn nearest_points(&self, signs: &[f64], c: f64) -> Problem<'a> {
        let mut variables: Vec<Variable> =
            signs.iter().map(|&sign| signed(sign, f64::INFINITY, 0.0, usize::from(sign < 0.0))).collect();
        (0..2).for_each(|group| fill(&mut variables, group, 1.0, |k| k as f64));
        let ridge = if c.is_finite() {
            self.weights.iter().map(|weight| (c * weight).recip()).collect()
        } else {
            Vec::new()
        };
        Problem { ridge, gives_distance: true, ..self.problem(variables, Unit::Margin) }
    }

    /// A multiple of [`Self::nearest_points`] at finite C: minimise ½aᵀ(K + R)a − Σ|a|, with Σa = 0.
    /// Its weights can grow from 0, where those of the nearest points must all shrink to make room.
    pub(super) fn squared_hinge(&self, signs: &[f64], c: f64) -> Problem<'a> {
        Problem {
            ridge: self.nearest_points(signs, c).ridge,
            gives_distance: true,
            ..self.svc(signs, f64::INFINITY)
        }
    }

    /// The two variables of each row, for the upper edge and then for the lower.
    fn edges(&self, targets: &[f64], c: f64, epsilon: f64, lower_group: usize) -> Vec<Variable> {
        let edge = |sign: f64, group: usize| {
            targets
                .iter()
                .zip(&self.weights)
                .map(move |(y, weight)| signed(sign, c * weight, sign * epsilon - y, group))
        };
        edge(1.0, 0).chain(edge(-1.0, lower_group)).collect()
    }

    /// minimise ½aᵀKa − yᵀa + ε Σ|a|, with |a| ≤ Cw and Σa = 0.
    pub(super) fn svr(&self, targets: &[f64], c: f64, epsilon: f64, unit: f64) -> Problem<'a> {
        self.problem(self.edges(targets, c, epsilon, 0), Unit::Fixed(unit))
    }

    /// minimise ½aᵀKa − yᵀa, with a = u − v, 0 ≤ u, v ≤ Cw and Σu = Σv = CνW/2.
    pub(super) fn nu_svr(&self, targets: &[f64], c: f64, nu: f64, unit: f64) -> Problem<'a> {
        let mut variables = self.edges(targets, c, 0.0, 1);
        // The same rows on both edges cancel, so the start costs no kernel entries.
        (0..2).for_each(|group| {
            fill(&mut variables, group, c * nu * self.total() / 2.0, |k| scramble(k % targets.len()))
        });
        self.problem(variables, Unit::Fixed(unit))
    }

    /// minimise ½aᵀKa, with 0 ≤ a ≤ w and Σa = νW.
    pub(super) fn one_class(&self, nu: f64, diagonal: f64) -> Problem<'a> {
        let mut variables: Vec<Variable> =
            self.weights.iter().map(|&weight| signed(1.0, weight, 0.0, 0)).collect();
        fill(&mut variables, 0, nu * self.total(), scramble);
        // libsvm's unit is 1: one row's pull under a kernel with a unit diagonal.
        let pull = (self.total() / self.weights.len() as f64).min(nu * self.total());
        self.problem(
            variables,
            Unit::Fixed(
                (pull * diagonal.min((LARGE_KERNEL_UNIT * diagonal).max(1.0))).max(f64::MIN_POSITIVE),
            ),
        )
    }
}
