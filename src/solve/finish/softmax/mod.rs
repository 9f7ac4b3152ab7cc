//! Classes, by Newton's method for two and by preconditioned L-BFGS for more:
//!
//! ```text
//! minimise  −Σᵢ wᵢ log softmax(Φᵢθ)[yᵢ] + ½ Σₖ Σⱼ λⱼ (θₖⱼ − priorₖⱼ)²
//! ```
//!
//! With gradient g, strong convexity puts the optimum at most Σ gₖⱼ² / 2λⱼ below the objective.

mod curvature;
mod query;

pub(crate) use query::SoftmaxQuery;

use super::pass::{Passes, Query};
use super::{Solution, relative_gap};
use crate::linalg::{axpy, dot};
use crate::runtime::error::{Result, require};
use crate::runtime::{Progress, Runtime, Stage, Status};
use curvature::{Curvature, MEMORY, centre};

const MOST_PASSES: usize = 1000;
/// Classes share their blocks of the Hessian once those would hold more entries than this.
const BLOCK_ENTRIES: usize = 4 << 20;
/// Below these, rows are sampled for the curvature: hardly for Newton's method, and freely for
/// blocks that only precondition.
const LEAST_CURVATURE: [f64; 2] = [1e-5, 1e-2];
/// The blocks are measured again whenever the steps have grown by this factor.
const RENEWAL: usize = 4;
/// The fraction of the predicted fall that a step must achieve (Armijo's rule).
const SUFFICIENT_FALL: f64 = 1e-4;
/// Objectives that differ by this fraction are equal, up to rounding.
const ROUNDING: f64 = 1e-12;
/// A line search that needs a shorter step has only rounding errors left to work on.
const SHORTEST_STEP: f64 = 1e-10;

/// Two classes have one score, the log odds of the second. More have one each.
pub(crate) struct Softmax<'a> {
    pub classes: usize,
    /// λ for each column, above 0.
    pub ridge: &'a [f64],
    pub prior: &'a [f64],
    pub start: &'a [f64],
}

struct Point {
    theta: Vec<f64>,
    objective: f64,
    gradient: Vec<f64>,
    /// The lower bound on the optimum that the gradient gives.
    bound: f64,
    weight: f64,
    /// Empty unless they were asked for.
    blocks: Vec<f64>,
}

pub(crate) fn softmax(
    runtime: &Runtime,
    passes: &dyn Passes,
    problem: &Softmax,
    tol: f64,
) -> Result<Solution> {
    let columns = passes.columns();
    let scores = problem.start.len() / columns;
    runtime.reserve::<f64>("the softmax's steps", 2 * MEMORY, problem.start.len())?;
    let mut theta = difference(problem.start, problem.prior);
    centre(&mut theta, columns);
    axpy(&mut theta, 1.0, problem.prior);
    let mut point = problem.evaluate(passes, theta, true)?;
    require(point.objective.is_finite(), "the log loss at the start", "finite", point.objective)?;
    let (mut curvature, mut history) = (Curvature::new(columns), Vec::new());
    let (mut bound, mut iterations, mut steps, mut renewal) = (point.bound, 1, 0, 2);
    let (gap, status) = loop {
        let gap = relative_gap(point.objective, bound, point.weight);
        runtime.report(
            &mut history,
            Progress { stage: Stage::Newton, iteration: iterations, terms: columns, gap },
        );
        let ends = [
            (gap <= tol, Status::Optimal),
            (runtime.out_of_time(), Status::TimeLimit),
            (iterations >= MOST_PASSES, Status::IterationLimit),
        ];
        if let Some((_, status)) = ends.into_iter().find(|(reached, _)| *reached) {
            break (gap, status);
        }
        if !point.blocks.is_empty() {
            curvature.renew(runtime, &std::mem::take(&mut point.blocks), scores, problem.ridge)?;
        }
        steps += 1;
        let renew = scores == 1 || steps == renewal;
        renewal *= if steps == renewal { RENEWAL } else { 1 };
        let direction = curvature.descent(&point.gradient);
        let Some(next) = problem.search(runtime, passes, &point, &direction, renew, &mut iterations)? else {
            break (gap, if runtime.out_of_time() { Status::TimeLimit } else { Status::Stalled });
        };
        if scores > 1 {
            curvature
                .remember(difference(&next.theta, &point.theta), difference(&next.gradient, &point.gradient));
        }
        (bound, point) = (bound.max(next.bound), next);
    };
    Ok(Solution {
        theta: point.theta,
        eps: 0.0,
        objective: point.objective,
        gap,
        status,
        iterations,
        history,
    })
}

impl Softmax<'_> {
    fn evaluate(&self, passes: &dyn Passes, theta: Vec<f64>, with_blocks: bool) -> Result<Point> {
        let (columns, classes) = (passes.columns(), self.classes);
        let blocks =
            usize::from(with_blocks) * (BLOCK_ENTRIES / columns.pow(2)).clamp(1, theta.len() / columns);
        let least_curvature = LEAST_CURVATURE[usize::from(theta.len() > columns)];
        let sums = passes.ask(Query::Softmax(SoftmaxQuery {
            classes,
            theta: theta.clone(),
            blocks,
            least_curvature,
        }))?;
        let (mut objective, mut gradient, mut excess) = (sums.numbers[0], sums.vectors, 0.0);
        for ((slope, shift), ridge) in
            gradient.iter_mut().zip(difference(&theta, self.prior)).zip(self.ridge.iter().cycle())
        {
            objective += ridge * shift * shift / 2.0;
            *slope += ridge * shift;
            excess += *slope * *slope / (2.0 * ridge.max(f64::MIN_POSITIVE));
        }
        Ok(Point {
            theta,
            objective,
            gradient,
            bound: objective - excess,
            weight: sums.numbers[1],
            blocks: sums.matrices,
        })
    }

    /// Backtracks from the whole step, with one pass for each trial.
    fn search(
        &self,
        runtime: &Runtime,
        passes: &dyn Passes,
        from: &Point,
        direction: &[f64],
        with_blocks: bool,
        iterations: &mut usize,
    ) -> Result<Option<Point>> {
        let (slope, mut length) = (dot(&from.gradient, direction), 1.0);
        while slope < 0.0 && length > SHORTEST_STEP && !runtime.out_of_time() {
            let mut theta = from.theta.clone();
            axpy(&mut theta, length, direction);
            let point = self.evaluate(passes, theta, with_blocks)?;
            *iterations += 1;
            let (rise, last) = (point.objective - from.objective, dot(&point.gradient, direction));
            // Where rounding hides the fall, the slopes at both ends still show it.
            let level = rise.abs() <= ROUNDING * from.objective && last.abs() < -slope;
            if rise < SUFFICIENT_FALL * length * slope || level {
                return Ok(Some(point));
            }
            // The minimum of the parabola through both objectives.
            length *= (slope * length / (2.0 * (slope * length - rise))).clamp(0.05, 0.5);
        }
        Ok(None)
    }
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}
