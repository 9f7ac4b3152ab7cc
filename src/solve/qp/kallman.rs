//! Kallman's nearest-point iteration, from section 3.2 of McWhorter's *Fundamental Issues in Support
//! Vector Machines* (2014).
//!
//! From points x* and y* of the two hulls, with v = x* − y*, it finds the vertex of each hull that
//! leans furthest towards the other, with gains p_X and p_Y, and minimises ‖v‖ exactly over both
//! step lengths in [0, 1]². It stops when (p_X + p_Y)/‖v‖² is within the tolerance.

use super::problem::{NEGATIVE_CURVATURE, TOUCHING, indefinite};
use super::{Problem, Settings, Solution};
use crate::kernel::Store;
use crate::linalg::{dot, gather, nonzero};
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
    let mut search = Search::new(runtime, problem, settings)?;
    let mean_diagonal = search.diagonal.iter().sum::<f64>() / problem.points.len() as f64;
    let touching = if problem.ridge.is_empty() { TOUCHING * mean_diagonal } else { 0.0 };
    let (mut iterations, mut history) = (0, Vec::new());
    let (status, gap) = loop {
        runtime.check()?;
        let lengths = search.step(iterations == 0)?;
        let squared = search.find_vertices()?;
        let gap = (search.gains[0] + search.gains[1]) / squared.max(f64::MIN_POSITIVE);
        // Every iterate at first, and then ever fewer.
        if iterations % (1 << (iterations / 16usize).max(1).ilog2()) == 0 {
            let terms =
                search.hulls.iter().flat_map(|hull| &hull.weights).filter(|weight| **weight > 0.0).count();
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
    let (coefficients, outputs) = search.difference()?;
    let levels = search.hulls.each_ref().map(|hull| dot(&hull.weights, &outputs));
    Ok(Solution {
        unit: 1.0,
        coefficients,
        outputs,
        levels,
        least_rising: levels,
        objective: (levels[0] - levels[1]) / 2.0,
        gap,
        estimated_gap: gap,
        points_used: problem.points.len(),
        status,
        iterations,
        history,
    })
}

struct Search<'a> {
    runtime: &'a Runtime,
    problem: &'a Problem<'a>,
    store: Store<'a, f64>,
    diagonal: Vec<f64>,
    /// For each hull: its vertices, its point, the vertex to move towards and that one's gain.
    members: [Vec<usize>; 2],
    hulls: [HullPoint; 2],
    vertices: [usize; 2],
    gains: [f64; 2],
}

impl<'a> Search<'a> {
    fn new(runtime: &'a Runtime, problem: &'a Problem<'a>, settings: &Settings) -> Result<Self> {
        let count = problem.points.len();
        let members: [Vec<usize>; 2] =
            [0, 1].map(|group| (0..count).filter(|&k| problem.variables[k].group == group).collect());
        Ok(Self {
            runtime,
            problem,
            store: Store::new(runtime, problem.source, &problem.points, settings.cache_bytes)?,
            diagonal: problem.source.diagonal(runtime, &problem.points)?,
            hulls: [0, 1].map(|_| HullPoint { weights: vec![0.0; count], products: vec![0.0; count] }),
            vertices: [members[0][0], members[1][0]],
            gains: [0.0; 2],
            members,
        })
    }

    fn check_square(&self, square: f64) -> Result<()> {
        let size: f64 = self.vertices.iter().map(|&vertex| self.diagonal[vertex].abs()).sum();
        if square < -NEGATIVE_CURVATURE * size { Err(indefinite()) } else { Ok(()) }
    }

    /// Moves both points towards their vertices, or `all_the_way` onto them. Returns the lengths.
    fn step(&mut self, all_the_way: bool) -> Result<[f64; 2]> {
        let centres = self.vertices.map(|vertex| self.problem.points[vertex]);
        self.store.make_room(2, |_| false);
        self.store.fetch(self.runtime, &centres)?;
        let columns = centres.map(|centre| self.store.column(centre).expect("just fetched"));
        let ([x, y], [p, q]) = (&self.hulls, self.vertices);
        let square = |hull: &HullPoint, k: usize| {
            self.diagonal[k] + self.problem.ridge(k) - 2.0 * hull.products[k]
                + dot(&hull.weights, &hull.products)
        };
        let squares = [square(x, p), square(y, q)];
        let cross = columns[0][q] - y.products[p] - x.products[q] + dot(&x.weights, &y.products);
        self.check_square(squares[0].min(squares[1]))?;
        let lengths = if all_the_way { [1.0; 2] } else { best_lengths(self.gains, squares, cross) };
        for (side, hull) in self.hulls.iter_mut().enumerate() {
            let vertex = self.vertices[side];
            hull.step(vertex, lengths[side], columns[side], self.problem.ridge(vertex));
        }
        Ok(lengths)
    }

    /// Finds the vertices that lean furthest towards the other hull, with their gains. Returns ‖v‖².
    fn find_vertices(&mut self) -> Result<f64> {
        let [x, y] = &self.hulls;
        let at = [x, y].map(|hull| dot(&hull.weights, &x.products) - dot(&hull.weights, &y.products));
        self.check_square(at[0] - at[1])?;
        for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
            let height = |k: usize| sign * (x.products[k] - y.products[k]);
            let best = self.members[side].iter().copied().min_by(|&a, &b| height(a).total_cmp(&height(b)));
            self.vertices[side] = best.unwrap_or(self.vertices[side]);
            self.gains[side] = (sign * at[side] - height(self.vertices[side])).max(0.0);
        }
        Ok(at[0] - at[1])
    }

    /// The coefficients of v and their outputs, which are computed afresh if there is time.
    fn difference(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let minus = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x - y).collect::<Vec<f64>>();
        let ([x, y], Problem { source, points, .. }) = (&self.hulls, self.problem);
        let coefficients = minus(&x.weights, &y.weights);
        let (support, weights) = nonzero(coefficients.iter().copied());
        let afresh = |runtime: &Runtime| {
            let mut outputs = source.product::<f64>(runtime, points, &gather(points, &support), &weights)?;
            support.iter().for_each(|&k| outputs[k] += self.problem.ridge(k) * coefficients[k]);
            Ok(outputs)
        };
        let outputs = self.runtime.in_time(super::GRACE, afresh)?;
        Ok((coefficients, outputs.unwrap_or_else(|| minus(&x.products, &y.products))))
    }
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
