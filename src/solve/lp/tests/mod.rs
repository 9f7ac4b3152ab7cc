//! Each part of the solver against independent truth.

mod certificate;
mod gram;
mod lasso;
mod rectangular;
mod simplex;

use ndarray::Array2;

use super::{Extra, Log, Method, Problem, Solution, approach, finish};
use crate::Context;
use crate::kernel::Source;
use crate::runtime::Runtime;

fn runtime() -> Runtime {
    Runtime::start(&Context::default()).unwrap()
}

/// Scattered points, by a formula that `tests/test_lp_rectangular.py` shares.
fn points(count: usize, features: usize, phase: f64) -> Array2<f64> {
    Array2::from_shape_fn((count, features), |(i, j)| 2.0 * (phase + (i * i * (j + 1) + 3 * j) as f64).sin())
}

fn targets(rows: &Array2<f64>) -> Vec<f64> {
    let target =
        |(i, row): (usize, ndarray::ArrayView1<f64>)| row.sum().sin() + 0.3 * ((i * i * i) as f64).cos();
    rows.rows().into_iter().enumerate().map(target).collect()
}

/// ν-LPR on every row and centre of `source`. The centres' nearest rows are chosen badly.
fn nu_problem<'a>(source: &'a Source<'a>, y: &[f64], centres: usize, nu: f64, c: f64) -> Problem<'a> {
    let extra = |widens| Extra { values: vec![1.0; y.len()], widens };
    Problem {
        source,
        rows: (0..y.len()).collect(),
        centres: (0..centres).collect(),
        nearest_rows: (0..centres).map(|centre| centre % y.len()).collect(),
        offsets: y.iter().copied().chain(y.iter().map(|y| -y)).collect(),
        costs: vec![c; 2 * y.len()],
        extras: vec![extra(false), extra(true)],
        constant_width: Some(1),
        penalties: [0.0, c * nu * y.len() as f64].into_iter().chain(vec![1.0; centres]).collect(),
    }
}

fn solve(runtime: &Runtime, problem: &Problem, method: Method) -> Solution {
    let log = &mut Log::new(runtime, None);
    let near = approach(problem, method, log, None, usize::MAX).unwrap();
    finish(problem, log, near, 1e-9).unwrap()
}
