//! The lasso against its optimality conditions.

use faer::Mat;

use super::runtime;
use crate::linalg::{Factor, scramble, times};
use crate::solve::lp::lasso::Lasso;

fn solve(hessian: &Mat<f64>, gradient: &[f64], theta: &[f64], penalties: &[f64]) -> Vec<f64> {
    let (runtime, mut x) = (&runtime(), theta.to_vec());
    let mut factor = Factor::with_capacity(runtime, Lasso::capacity(x.len())).unwrap();
    let lasso = Lasso { hessian, gradient, theta, penalties, tolerances: &vec![1e-9; x.len()] };
    lasso.solve(runtime, &mut factor, &mut x).unwrap();
    x
}

#[test]
fn a_diagonal_hessian_gives_soft_thresholding() {
    let hessian = Mat::from_fn(4, 4, |i, j| if i == j { 2.0 } else { 0.0 });
    let x = solve(&hessian, &[-3.0, 0.5, 5.0, 0.5], &[0.0; 4], &[1.0, 1.0, 1.0, 0.0]);
    assert!(x.iter().zip([1.0, 0.0, -2.0, -0.25]).all(|(x, expected)| (x - expected).abs() < 1e-10));
    assert_eq!(x[1], 0.0);
}

#[test]
fn the_result_is_optimal_from_a_dense_start_and_with_repeated_columns() {
    for (seed, order, distinct) in [(0, 5, 5), (1, 40, 40), (2, 150, 150), (3, 40, 25)] {
        let draw = |k: usize| scramble(1_000_000 * seed + k) - 0.5;
        let design = Mat::from_fn(2 * order, order, |i, j| draw(1000 * i + j % distinct));
        let hessian = design.transpose() * &design;
        let y: Vec<f64> = (0..2 * order).map(|i| 4.0 * draw(500_000 + i)).collect();
        let gradient = times(&design.transpose().to_owned(), &y);
        let penalties: Vec<f64> = (0..order).map(|j| if j < 2 { 0.0 } else { 1.0 + draw(j) }).collect();
        for theta in [vec![0.0; order], (0..order).map(|j| draw(700_000 + j)).collect()] {
            let x = solve(&hessian, &gradient, &theta, &penalties);
            let step: Vec<f64> = x.iter().zip(&theta).map(|(x, theta)| x - theta).collect();
            for (j, bend) in times(&hessian, &step).into_iter().enumerate() {
                let slope = gradient[j] + bend;
                let violation = if x[j] == 0.0 {
                    slope.abs() - penalties[j]
                } else {
                    (slope + penalties[j] * x[j].signum()).abs()
                };
                assert!(violation < 1e-6, "seed {seed}, column {j}: {violation}");
            }
            assert!(order < 40 || x.contains(&0.0));
        }
    }
}
