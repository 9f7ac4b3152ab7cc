//! From a rough point to a certified vertex: solve the block around it, check everything outside
//! the block, and enlarge the block by whatever is violated.

use std::time::Duration;

use super::block::Block;
use super::certificate::{Certificate, balanced};
use super::operator::Operator;
use super::pricing::{Ratio, worst};
use super::selection::{Selection, Start};
use super::{Approach, Log, Problem, Solution, interior_point, simplex};
use crate::linalg::gather;
use crate::runtime::error::Result;
use crate::runtime::{Stage, Status};

const MOST_PASSES: usize = 200;
/// Passes in which the gap does not fall although the block holds every violator.
const MOST_IDLE_PASSES: usize = 6;
/// A tolerance above this asks for speed, and is content with a point that is not yet a vertex.
const LOOSE_TOLERANCE: f64 = 1e-5;
/// A gap below this leaves nothing to gain from sides that are still misplaced.
const CLOSED_GAP: f64 = 1e-12;
/// Prices that exceed their penalties by less than this fraction are rounding error.
const PRICE_ROUNDING: f64 = 1e-10;
/// How long after the time limit the columns may still be priced, for a lower bound.
const GRACE: Duration = Duration::from_millis(300);

/// Goes from a point near the optimum to a vertex whose relative duality gap is within `tol`.
pub(crate) fn finish(problem: &Problem, log: &mut Log, near: Approach, tol: f64) -> Result<Solution> {
    let runtime = log.runtime;
    let start = Start::at(&mut Operator::new(runtime, problem), near.point)?;
    let (certificate, selection) = (Certificate::new(problem, tol), Selection::new(problem, &near.variances));
    let mut passes = Passes { problem, tol, certificate, selection, start, margin: 0.0, idle: 0 };
    if log.limit().is_none() {
        runtime.in_time(Duration::ZERO, |runtime| passes.run(&mut Operator::new(runtime, problem), log))?;
    }
    let Passes { mut certificate, start, .. } = passes;
    if !certificate.holds() {
        certificate.offer_primal(&start.point, &start.slack);
        certificate.place_edges();
        let multipliers = balanced(&start.point.multipliers);
        runtime.in_time(GRACE, |runtime| {
            certificate.offer_dual(&Operator::new(runtime, problem), &multipliers)
        })?;
    }
    Ok(certificate.conclude(log.limit().unwrap_or(Status::Stalled)))
}

struct Passes<'a> {
    problem: &'a Problem<'a>,
    tol: f64,
    certificate: Certificate<'a>,
    selection: Selection,
    start: Start,
    /// The fraction by which the block's kernel penalties are lowered, to absorb rounding errors.
    margin: f64,
    /// Passes that have brought nothing.
    idle: usize,
}

/// A block's optimum, as a point of the whole programme.
struct Trial {
    vertex: Start,
    /// Its θ before the simplex's perturbation was removed, from which pivots can resume.
    perturbed: Vec<f64>,
    bounded: bool,
}

impl Passes<'_> {
    fn run(&mut self, operator: &mut Operator, log: &mut Log) -> Result<()> {
        let problem = self.problem;
        let mut ratios = self.certificate.offer_dual(operator, &self.start.point.multipliers)?;
        // Without terms there is nothing for pivots to make sparser, and tied rows would make them many.
        if !problem.centres.is_empty() && problem.terms(&self.start.point) == 0 {
            self.certificate.offer_vertex(&self.start.point, &self.start.slack);
            if self.certificate.gap() <= self.tol.min(PRICE_ROUNDING) {
                return Ok(());
            }
        }
        let (mut last_objective, mut last_gap) =
            (problem.objective(&self.start.point, &self.start.slack), f64::INFINITY);
        for _ in 0..MOST_PASSES {
            if log.limit().is_some() || self.idle >= MOST_IDLE_PASSES {
                break;
            }
            log.iterations += 1;
            let Trial { vertex, perturbed, bounded } = self.solve_block(operator, log, &ratios)?;
            let objective = self.certificate.offer_vertex(&vertex.point, &vertex.slack);
            let misplaced = self.selection.misplaced(problem, &vertex);
            let held = misplaced.len() <= self.selection.sides() / 4 || objective < last_objective;
            if !(bounded && objective.is_finite() && held) {
                // The block was too narrow to hold the step. Widen it around the same start.
                self.idle += usize::from(self.selection.sides() == problem.sides());
                self.selection.widen(&self.start, &vertex, &misplaced);
                continue;
            }
            ratios = self.certificate.offer_dual(operator, &vertex.point.multipliers)?;
            let gap = self.certificate.gap();
            log.report(Stage::Vertex, problem.terms(&vertex.point), gap);
            if gap <= self.tol && (misplaced.is_empty() || gap <= CLOSED_GAP || self.tol > LOOSE_TOLERANCE) {
                break;
            }
            if misplaced.is_empty() && self.absorb_rounding(&vertex.point.columns, &ratios) {
                self.idle += usize::from(gap > 0.5 * last_gap);
            }
            self.selection.restart(&misplaced, objective > last_objective);
            (self.start, last_objective, last_gap) = (Start { resume: perturbed, ..vertex }, objective, gap);
        }
        Ok(())
    }

    /// Chooses the block around the start, and pivots to its optimum.
    fn solve_block(&mut self, operator: &mut Operator, log: &mut Log, ratios: &[Ratio]) -> Result<Trial> {
        let problem = self.problem;
        let (sides, mut point) = self.selection.choose(operator, &self.start, ratios)?;
        let mut block = Block::new(operator, sides, &point.columns, &point.multipliers)?;
        block.penalties[problem.extras.len()..].iter_mut().for_each(|penalty| *penalty *= 1.0 - self.margin);
        let mut edges: Vec<usize> =
            self.start.edges.iter().filter_map(|side| block.sides.binary_search(side).ok()).collect();
        // The interior-point method does not depend on the start, so it gets past a bad basis.
        if self.idle == MOST_IDLE_PASSES / 2 {
            let multipliers;
            (point.values, multipliers) = interior_point::solve(&block, log)?;
            let free = |&k: &usize| multipliers[k] > 0.0 && multipliers[k] < block.costs[k];
            edges = (0..block.sides.len()).filter(free).collect();
        }
        let vertex = simplex::solve(operator.runtime, &block, &point.values, &edges)?;
        block.sides.iter().zip(&vertex.multipliers).for_each(|(&t, &z)| point.multipliers[t] = z);
        point.values = vertex.theta;
        for (value, _) in point.values.iter_mut().zip(&problem.extras).filter(|(_, extra)| extra.widens) {
            *value = value.max(0.0);
        }
        let (slack, edges) = (operator.slack(&point)?, gather(&block.sides, &vertex.edges));
        Ok(Trial {
            vertex: Start { resume: Vec::new(), point, slack, edges },
            perturbed: vertex.perturbed,
            bounded: vertex.bounded,
        })
    }

    /// If no column is priced much further past its penalty than the block's own are, only rounding
    /// errors are left. Then it lowers the block's penalties, which costs little if the coefficients
    /// are small, and returns true.
    fn absorb_rounding(&mut self, columns: &[usize], ratios: &[Ratio]) -> bool {
        let extras = self.problem.extras.len();
        let inside: Vec<Ratio> = columns[extras..].iter().map(|j| ratios[j - extras]).collect();
        let (rounding, overall) = (worst(&inside) - 1.0, worst(ratios) - 1.0);
        let only_rounding = overall <= 4.0 * rounding.max(PRICE_ROUNDING);
        if only_rounding {
            self.margin = (2.0 * self.margin + 4.0 * overall).min(0.5);
        }
        only_rounding
    }
}
