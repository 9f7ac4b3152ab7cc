//! Theorems that must hold on any data, from Rust.

use leansvm::ndarray::{Array1, Array2, Axis};
use leansvm::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Rows of two features and a target. Rounding some of them makes ties and repeats.
fn data() -> impl Strategy<Value = (Array2<f64>, Array1<f64>)> {
    (vec([-3.0..3.0f64, -3.0..3.0, -1.0..1.0], 2..60), any::<bool>()).prop_map(|(rows, tied)| {
        let value = |i: usize, j: usize| if tied { rows[i][j].round() } else { rows[i][j] };
        (
            Array2::from_shape_fn((rows.len(), 2), |(i, j)| value(i, j)),
            (0..rows.len()).map(|i| value(i, 2)).collect(),
        )
    })
}

fn kernel() -> impl Strategy<Value = Kernel> {
    (0.05..3.0, 0.2..=2.0).prop_map(|(gamma, power)| Kernel::power_exponential(gamma, power))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_multipliers_prove_the_optimum((x, y) in data(), kernel in kernel(), nu in 0.02..1.0, c in 0.01..100.0) {
        let model = NuLpr { nu, c: Cost::Value(c), kernel, ..NuLpr::default() }.fit(&x, &y)?;
        let (beta, rows) = (Array1::from(model.report().multipliers.clone()), y.len() as f64);
        let prices = kernel.matrix::<f64>(&x, &x, &Context::default())?.dot(&beta);
        prop_assert!(prices.iter().all(|price| price.abs() <= 1.0 + 1e-9) && beta.iter().all(|beta| beta.abs() <= c * (1.0 + 1e-12)));
        prop_assert!(beta.sum().abs() <= 1e-9 * c && beta.mapv(f64::abs).sum() <= c * nu * rows * (1.0 + 1e-9));
        let epsilon = model.epsilon().unwrap();
        let excess = (&y - &model.predict(&x)?).mapv(|residual| residual.abs() - epsilon);
        let primal = model.dual_coef().mapv(f64::abs).sum() + c * (excess.mapv(|excess| excess.max(0.0)).sum() + nu * rows * epsilon);
        prop_assert!(primal - y.dot(&beta) <= 1e-6 * primal + 1e-10);
        // Proposition 1.
        prop_assert!(epsilon == 0.0 || excess.iter().filter(|excess| **excess > 1e-8).count() as f64 <= nu * rows);
        prop_assert!(model.report().tube_support.len() as f64 >= nu * rows);
    }

    #[test]
    fn the_power_exponential_kernel_is_positive_semidefinite((x, _) in data(), kernel in kernel()) {
        let matrix = kernel.matrix::<f64>(&x, &x, &Context::default())?;
        let matrix = nalgebra::DMatrix::from_fn(x.nrows(), x.nrows(), |i, j| matrix[[i, j]]);
        prop_assert!(matrix.symmetric_eigenvalues().min() > -1e-12);
    }

    #[test]
    fn both_solvers_bracket_the_same_distance((a, _) in data(), (b, _) in data(), shift in 0.0..9.0, steps in 0..40usize) {
        let b = b + shift;
        let exact = HullDistance::default().between(&a, &b, &Context::default())?;
        let early = HullDistance { solver: HullSolver::Kallman, max_iter: Some(steps), ..Default::default() }.between(&a, &b, &Context::default())?;
        prop_assert!(early.bounds.lower_bound <= exact.bounds.distance + 1e-9 && exact.bounds.lower_bound <= early.bounds.distance + 1e-9);
        let point = |rows: &Array2<f64>, weights: Vec<f64>| (rows * &Array1::from(weights).insert_axis(Axis(1))).sum_axis(Axis(0));
        let between = point(&a, exact.weights_a) - point(&b, exact.weights_b);
        prop_assert!((between.dot(&between).sqrt() - exact.bounds.distance).abs() < 1e-6 && exact.separable.is_some());
    }

    #[test]
    fn a_damaged_file_never_panics(place in 0.0..1.0f64, byte in b'0'..=b'9') {
        let mut bytes = include_bytes!("fixtures/format1/SVC.safetensors").to_vec();
        let digits: Vec<usize> = (0..bytes.len()).filter(|&k| bytes[k].is_ascii_digit()).collect();
        bytes[digits[(place * digits.len() as f64) as usize]] = byte;
        match Model::from_bytes(&bytes) {
            Ok(model) => prop_assert_eq!(model.classify(&Array2::<f64>::zeros((2, 3))).map_or(2, |labels| labels.len()), 2),
            Err(error) => prop_assert!(matches!(error, Error::Format(_))),
        }
    }
}
