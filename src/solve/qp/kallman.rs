//! The dissertation's nearest-point iteration (section 3.2), due to Kallman.
//!
//! From points x* and y* of the two hulls, with v = x* − y*, it finds the vertex of each hull that
//! leans furthest towards the other, with gains p_X and p_Y, and minimises ‖v‖ exactly over both
//! step lengths in [0, 1]². It stops when (p_X + p_Y)/‖v‖² is within the tolerance.

use super::{NEGATIVE_CURVATURE, Problem, Settings, Solution, TOUCHING, indefinite};
use crate::kernel::Store;
use crate::linalg::{dot, nonzero};
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::runtime::{Progress, Stage, Status};

/// Iterations allowed when no limit is given. Convergence is sublinear.
const DEFAULT_LIMIT: usize = 1_000_000;

/// A point of one hull.
struct HullPoint {
    /// Its weights on the vertices, and its inner product with every vertex of both hulls.
    weights: Vec<f64>,
    products: Vec<f64>,
}

impl HullPoint {
    fn step(&mut self, vertex: usize, length: f64, column: &[f64], ridge: f64) {
        self.weights.iter_mut().for_each(|weight| *weight *= 1.0 - length);
        self.weights[vertex] += length;
        self.products
            .iter_mut()
            .zip(column)
            .for_each(|(product, entry)| *product += length * (entry - *product));
        self.products[vertex] += length * ridge;
    }
}

/// Solves a problem whose group 0 is the first hull and whose group 1 is the second.
pub(crate) fn solve(runtime: &Runtime, problem: &Problem, settings: &Settings) -> Result<Solution> {
    let (points, count) = (&problem.points, problem.points.len());
    let ridge = |point: usize| problem.ridge.get(point).copied().unwrap_or(0.0);
    let diagonal = problem.source.diagonal(runtime, points)?;
    let touching =
        if problem.ridge.is_empty() { TOUCHING * diagonal.iter().sum::<f64>() / count as f64 } else { 0.0 };
    let members =
        [0, 1].map(|group| (0..count).filter(|&k| problem.variables[k].group == group).collect::<Vec<_>>());
    let mut store = Store::<f64>::new(runtime, problem.source, points, settings.cache_bytes)?;
    let mut hulls = [0, 1].map(|_| HullPoint { weights: vec![0.0; count], products: vec![0.0; count] });
    let (mut vertices, mut lengths) = ([members[0][0], members[1][0]], Some([1.0; 2]));
    let (mut iterations, mut history, mut gains) = (0, Vec::new(), [0.0; 2]);
    let (status, gap) = loop {
        runtime.check()?;
        let centres = vertices.map(|vertex| points[vertex]);
        store.make_room(2, |_| false);
        store.fetch(runtime, &centres)?;
        let columns = centres.map(|centre| store.column(centre).expect("just fetched"));
        let [x, y] = &hulls;
        let [p, q] = vertices;
        let square = |hull: &HullPoint, k: usize| {
            diagonal[k] + ridge(k) - 2.0 * hull.products[k] + dot(&hull.weights, &hull.products)
        };
        let cross = columns[0][q] - y.products[p] - x.products[q] + dot(&x.weights, &y.products);
        let squares = [square(x, p), square(y, q)];
        if squares[0].min(squares[1]) < -NEGATIVE_CURVATURE * (diagonal[p].abs() + diagonal[q].abs()) {
            return Err(indefinite());
        }
        let lengths = lengths.take().unwrap_or_else(|| best_lengths(gains, squares, cross));
        (0..2).for_each(|side| {
            hulls[side].step(vertices[side], lengths[side], columns[side], ridge(vertices[side]))
        });

        let [x, y] = &hulls;
        let lean = |k: usize| x.products[k] - y.products[k];
        let at = [x, y].map(|hull| dot(&hull.weights, &x.products) - dot(&hull.weights, &y.products));
        for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
            let best =
                members[side].iter().copied().min_by(|&a, &b| (sign * lean(a)).total_cmp(&(sign * lean(b))));
            vertices[side] = best.unwrap_or(vertices[side]);
            gains[side] = (sign * (at[side] - lean(vertices[side]))).max(0.0);
        }
        let squared = at[0] - at[1];
        if squared < -NEGATIVE_CURVATURE * (diagonal[p].abs() + diagonal[q].abs()) {
            return Err(indefinite());
        }
        let gap = (gains[0] + gains[1]) / squared.max(f64::MIN_POSITIVE);
        // Every iterate at first, and then ever fewer.
        if iterations % (1 << (iterations / 16usize).max(1).ilog2()) == 0 {
            let terms = x.weights.iter().chain(&y.weights).filter(|weight| **weight > 0.0).count();
            runtime
                .report(&mut history, Progress { stage: Stage::Kallman, iteration: iterations, terms, gap });
        }
        match () {
            () if squared <= touching => break (Status::HullsMeet, gap),
            () if gap <= settings.tol => break (Status::Optimal, gap),
            () if lengths == [0.0; 2] => break (Status::Stalled, gap),
            () if iterations >= settings.max_iter.unwrap_or(DEFAULT_LIMIT) => {
                break (Status::IterationLimit, gap);
            }
            () if runtime.out_of_time() => break (Status::TimeLimit, gap),
            () => iterations += 1,
        }
    };
    let coefficients: Vec<f64> = hulls[0].weights.iter().zip(&hulls[1].weights).map(|(x, y)| x - y).collect();
    let (support, weights) = nonzero(coefficients.iter().copied());
    let mut fit =
        problem.source.product::<f64>(runtime, points, &crate::linalg::gather(points, &support), &weights)?;
    fit.iter_mut().enumerate().for_each(|(k, fit)| *fit += ridge(k) * coefficients[k]);
    let levels = [0, 1].map(|side| dot(&hulls[side].weights, &fit));
    let objective = (levels[0] - levels[1]) / 2.0;
    Ok(Solution {
        coefficients,
        fit,
        levels,
        least_rising: levels,
        objective,
        gap,
        status,
        iterations,
        history,
    })
}

/// The (λ, μ) in [0, 1]² that minimises ‖v + λ·dx − μ·dy‖², given the gains (p_X, p_Y), the squares
/// (‖dx‖², ‖dy‖²) and dx·dy. The minimum is stationary or on an edge of the square, and an edge
/// also serves when the two directions are parallel or one is zero.
fn best_lengths(gains: [f64; 2], squares: [f64; 2], cross: f64) -> [f64; 2] {
    let along = |side: usize, other: f64| match gains[side] + other * cross {
        pull if pull <= 0.0 => 0.0,
        pull if pull >= squares[side] => 1.0,
        pull => pull / squares[side],
    };
    let determinant = squares[0] * squares[1] - cross * cross;
    let stationary = [gains[0] * squares[1] + gains[1] * cross, gains[1] * squares[0] + gains[0] * cross]
        .map(|value| value / determinant);
    let edges = [0.0, 1.0].into_iter().flat_map(|end| [[along(0, end), end], [end, along(1, end)]]);
    let inside = stationary.iter().all(|length| (0.0..=1.0).contains(length));
    let change = |[l, m]: &[f64; 2]| {
        l * (l * squares[0] - 2.0 * gains[0]) + m * (m * squares[1] - 2.0 * gains[1]) - 2.0 * l * m * cross
    };
    edges
        .chain(inside.then_some(stationary))
        .min_by(|a, b| change(a).total_cmp(&change(b)))
        .unwrap_or([0.0; 2])
}
