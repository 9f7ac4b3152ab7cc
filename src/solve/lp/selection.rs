//! Which sides and columns make up the block of a pass.

use super::operator::Operator;
use super::pricing::{Ratio, promising};
use super::simplex::ON_EDGE;
use super::{PrimalDual, Problem};
use crate::linalg::smallest;
use crate::runtime::error::Result;

/// After this many passes nothing leaves the block, so that passes cannot cycle.
const FORGETFUL_PASSES: usize = 8;
/// The block's sides for each side whose multiplier is free, and their rise after a failed or a worse pass.
const FIRST_BREADTH: f64 = 1.4;
const BREADTH_GROWTH: f64 = 1.4;
/// Sides and columns that a block has room for however few are in use.
const SPARE_SIDES: usize = 50;
const SPARE_COLUMNS: usize = 60;
/// A column priced within this fraction of its penalty is likely to be needed.
const NEARLY_BINDING: f64 = 0.05;
/// A row's variance counts as at least this fraction of the typical one.
const LEAST_VARIANCE: f64 = 0.2;
/// A block with this share of the sides or columns takes them all, which costs less than another pass.
const NEARLY_ALL: f64 = 0.75;
/// A pinned side may be this far past its edge.
const STRAY: f64 = ON_EDGE / 16.0;

/// The point around which a block is chosen.
pub(super) struct Start {
    pub point: PrimalDual,
    pub slack: Vec<f64>,
    /// The sides that define the vertex, if it is one.
    pub edges: Vec<usize>,
    /// The θ from which the pivots start.
    pub resume: Vec<f64>,
}

impl Start {
    pub(super) fn at(operator: &mut Operator, point: PrimalDual) -> Result<Self> {
        let (problem, slack) = (operator.problem, operator.slack(&point)?);
        let on_edge = |&t: &usize| problem.is_free(&point, t) && slack[t].abs() < ON_EDGE;
        // Edges that do not determine the vertex would be seated on columns that hardly reach them.
        let rows = problem.rows.len();
        let complete =
            (0..rows).filter(|&row| on_edge(&row) || on_edge(&(rows + row))).count() >= problem.terms(&point);
        let edges = (0..problem.sides()).filter(|t| complete && on_edge(t)).collect();
        Ok(Self { resume: point.values.clone(), point, slack, edges })
    }
}

pub(super) struct Selection {
    in_block: Vec<bool>,
    /// A side's distance from its edge is its slack times this.
    rates: Vec<f64>,
    columns: Vec<usize>,
    breadth: f64,
    passes: usize,
}

impl Selection {
    pub(super) fn new(problem: &Problem, variances: &[f64]) -> Self {
        let typical =
            (variances.iter().map(|variance| variance.ln()).sum::<f64>() / variances.len() as f64).exp();
        let rate = |variance: &f64| (variance / typical).max(LEAST_VARIANCE).sqrt().recip();
        let rates = if typical.is_normal() {
            variances.iter().map(rate).collect()
        } else {
            vec![1.0; problem.rows.len()]
        };
        Self {
            in_block: vec![false; problem.sides()],
            rates: rates.repeat(2),
            columns: Vec::new(),
            breadth: FIRST_BREADTH,
            passes: 0,
        }
    }

    /// The number of sides in the block.
    pub(super) fn sides(&self) -> usize {
        self.in_block.iter().filter(|inside| **inside).count()
    }

    /// The next block's sides, and a point with its columns, their first values, and the pinned
    /// multipliers of all other sides.
    pub(super) fn choose(
        &mut self,
        operator: &Operator,
        start: &Start,
        ratios: &[Ratio],
    ) -> Result<(Vec<usize>, PrimalDual)> {
        let problem = operator.problem;
        let values = self.choose_columns(operator, start, ratios)?;
        self.choose_sides(problem, start);
        self.passes += 1;
        let pin = |t: usize| if !self.in_block[t] && start.slack[t] > 0.0 { problem.costs[t] } else { 0.0 };
        let multipliers = (0..problem.sides()).map(pin).collect();
        let sides = (0..problem.sides()).filter(|&t| self.in_block[t]).collect();
        Ok((sides, PrimalDual { columns: self.columns.clone(), values, multipliers }))
    }

    /// The pinned sides that `vertex` has moved across their edge.
    pub(super) fn misplaced(&self, problem: &Problem, vertex: &Start) -> Vec<usize> {
        let misplaced = |&t: &usize| {
            let (slack, multiplier) = (vertex.slack[t], vertex.point.multipliers[t]);
            !self.in_block[t] && slack.abs() > STRAY && (slack > 0.0) != (multiplier > 0.0)
        };
        (0..problem.sides()).filter(misplaced).collect()
    }

    /// Makes room for a step from `start` to `end` that went too far. The sides that it crossed
    /// first are the ones that should have stopped it.
    pub(super) fn widen(&mut self, start: &Start, end: &Start, misplaced: &[usize]) {
        let crossing = |&t: &usize| (start.slack[t] / (start.slack[t] - end.slack[t]), t);
        let first = smallest(misplaced.iter().map(crossing), self.sides() / 2);
        first.into_iter().for_each(|t| self.in_block[t] = true);
        self.breadth *= BREADTH_GROWTH;
    }

    /// Begins the block for a new start with these sides. `worse` says that they have raised the objective.
    pub(super) fn restart(&mut self, sides: &[usize], worse: bool) {
        // The first start had more free multipliers than a vertex has.
        if worse || self.passes == 1 {
            self.breadth *= BREADTH_GROWTH;
        }
        if self.passes < FORGETFUL_PASSES {
            self.in_block.fill(false);
        }
        sides.iter().for_each(|&t| self.in_block[t] = true);
    }

    /// Takes the columns in use, and those that violate the dual or nearly do. Returns their values.
    fn choose_columns(&mut self, operator: &Operator, start: &Start, ratios: &[Ratio]) -> Result<Vec<f64>> {
        let (problem, mut chosen) = (operator.problem, vec![false; operator.problem.penalties.len()]);
        let all = start.point.columns.iter().copied().zip(start.resume.iter().copied());
        let (mut columns, mut values): (Vec<usize>, Vec<f64>) =
            all.filter(|&(column, value)| column < problem.extras.len() || value != 0.0).unzip();
        let count = SPARE_COLUMNS + columns.len() / 3;
        columns.iter().for_each(|&j| chosen[j] = true);
        if self.passes >= FORGETFUL_PASSES {
            columns.extend(self.columns.iter().filter(|&&j| !std::mem::replace(&mut chosen[j], true)));
        }
        let others: Vec<Ratio> = ratios.iter().copied().filter(|(j, _)| !chosen[*j]).collect();
        if columns.len() as f64 >= NEARLY_ALL * problem.penalties.len() as f64 {
            columns.extend(others.iter().map(|(j, _)| j));
        } else {
            let mut newcomers = promising(operator, &others, count)?;
            let near = others.iter().filter(|(_, ratio)| (1.0 - NEARLY_BINDING..=1.0).contains(&ratio.abs()));
            newcomers.extend(smallest(near.map(|(j, ratio)| (-ratio.abs(), *j)), count - newcomers.len()));
            columns.extend(newcomers);
        }
        values.resize(columns.len(), 0.0);
        self.columns = columns;
        Ok(values)
    }

    /// Adds the sides whose multiplier is free or on the wrong side, and those nearest to an edge.
    fn choose_sides(&mut self, problem: &Problem, start: &Start) {
        let mut free = 0;
        for (t, slack) in start.slack.iter().enumerate() {
            let is_free = problem.is_free(&start.point, t);
            self.in_block[t] |=
                is_free || slack.abs() < ON_EDGE || (*slack > 0.0) != (start.point.multipliers[t] > 0.0);
            free += usize::from(is_free);
        }
        let distance = |t: usize| (start.slack[t].abs() * self.rates[t], t);
        let count = (self.breadth * (free + SPARE_SIDES) as f64) as usize;
        let count = if count as f64 >= NEARLY_ALL * problem.sides() as f64 { usize::MAX } else { count };
        smallest((0..problem.sides()).map(distance), count).into_iter().for_each(|t| self.in_block[t] = true);
    }
}
