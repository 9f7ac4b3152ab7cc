//! The simplex and the interior-point method on dense blocks, against a search of every vertex.

use faer::Mat;
use nalgebra::{Matrix3, Vector3};

use super::runtime;
use crate::linalg::{column, dot, scramble, times};
use crate::solve::lp::block::Block;
use crate::solve::lp::{Log, interior_point, simplex};

const SIDES: usize = 12;

/// Three columns, the first unpenalised. With `ties`, entries and offsets are whole numbers.
fn block(seed: usize, ties: bool) -> Block {
    let draw = |k: usize| 4.0 * scramble(1000 * seed + k) - 2.0;
    let value = |k: usize| if ties { draw(k).round() } else { draw(k) };
    Block {
        sides: (0..SIDES).collect(),
        matrix: Mat::from_fn(3, SIDES, |j, t| if j == 0 { [1.0, -1.0][t % 2] } else { value(3 * t + j) }),
        offsets: (100..100 + SIDES).map(value).collect(),
        costs: (200..200 + SIDES).map(|k| draw(k) + 2.5).collect(),
        penalties: vec![0.0, 0.5, 2.0],
        pinned: (300..303).map(|k| 0.2 * draw(k)).collect(),
    }
}

fn objective(block: &Block, theta: &[f64]) -> f64 {
    let loss = |t: usize| block.costs[t] * (block.offsets[t] - dot(column(&block.matrix, t), theta)).max(0.0);
    let sizes: Vec<f64> = theta.iter().map(|value| value.abs()).collect();
    (0..SIDES).map(loss).sum::<f64>() + dot(&block.penalties, &sizes) - dot(&block.pinned, theta)
}

/// The least objective over the points where three kinks meet.
fn best_vertex(block: &Block) -> f64 {
    let side = |t: usize| (Vector3::from_column_slice(column(&block.matrix, t)), block.offsets[t]);
    let kinks: Vec<_> = (0..SIDES).map(side).chain((0..3).map(|j| (Vector3::ith(j, 1.0), 0.0))).collect();
    let triples = (0..kinks.len()).flat_map(|i| (0..i).flat_map(move |j| (0..j).map(move |k| [i, j, k])));
    let vertex = |triple: [usize; 3]| {
        let system = Matrix3::from_rows(&triple.map(|k| kinks[k].0.transpose()));
        Some(objective(block, (system.try_inverse()? * Vector3::from(triple.map(|k| kinks[k].1))).as_slice()))
    };
    triples.filter_map(vertex).fold(f64::INFINITY, f64::min)
}

#[test]
fn pivots_reach_the_best_vertex_from_any_start_and_prove_it() {
    let runtime = &runtime();
    for seed in 0..200 {
        let block = block(seed, seed % 2 == 1);
        let start = [0, 1, 2].map(|j| if seed % 3 == 0 { 0.0 } else { 20.0 * scramble(seed + j) - 10.0 });
        let vertex = simplex::solve(runtime, &block, &start, &[0, 5][..seed % 3]).unwrap();
        let best = best_vertex(&block);
        assert!(vertex.bounded && (objective(&block, &vertex.theta) - best).abs() < 1e-8, "seed {seed}");

        assert!((dot(&block.offsets, &vertex.multipliers) - best).abs() < 1e-7, "seed {seed}");
        assert!(vertex.multipliers.iter().zip(&block.costs).all(|(z, cost)| (0.0..=*cost).contains(z)));
        let prices = times(&block.matrix, &vertex.multipliers);
        assert!((0..3).all(|j| (prices[j] + block.pinned[j]).abs() <= block.penalties[j] + 1e-8));
    }
}

#[test]
fn the_interior_point_method_comes_near_the_best_vertex() {
    let runtime = &runtime();
    for seed in 0..50 {
        let block = block(seed, seed % 2 == 1);
        let (theta, _) = interior_point::solve(&block, &mut Log::new(runtime, None)).unwrap();
        assert!((objective(&block, &theta) - best_vertex(&block)).abs() < 1e-5, "seed {seed}");
    }
}

#[test]
fn a_pinned_price_that_no_side_can_balance_is_unbounded() {
    let block = Block { pinned: vec![1e3, 0.0, 0.0], ..block(0, false) };
    assert!(!simplex::solve(&runtime(), &block, &[0.0; 3], &[]).unwrap().bounded);
}
