//! The certificate never claims more than is true.

use super::{nu_problem, points, runtime, solve, targets};
use crate::Status;
use crate::kernel::{Function, Source};
use crate::linalg::scramble;
use crate::solve::lp::certificate::{Certificate, balanced};
use crate::solve::lp::operator::Operator;
use crate::solve::lp::{Method, Solution};

/// Runs `test` on a small programme and its optimum.
fn with_optimum(test: impl Fn(&mut Operator, Solution)) {
    let (runtime, rows) = (&runtime(), points(50, 2, 0.0));
    let source = Source::square(runtime, Function::Rbf { gamma: 0.5 }, (&rows).into(), 0.0).unwrap();
    let problem = nu_problem(&source, &targets(&rows), 50, 0.4, 3.0);
    test(&mut Operator::new(runtime, &problem), solve(runtime, &problem, Method::InteriorPoint));
}

#[test]
fn any_pair_of_points_brackets_the_optimum() {
    with_optimum(|operator, optimum| {
        for seed in 0..100 {
            let (size, mut point) = (0.1f64.powi(seed as i32 % 5), optimum.point.clone());
            let noise = |k: usize| size * (scramble(1000 * seed + k) - 0.5);
            point.values.iter_mut().enumerate().for_each(|(k, value)| *value += noise(k) * *value);
            point.multipliers.iter_mut().enumerate().for_each(|(k, z)| *z = (*z + noise(k)).clamp(0.0, 3.0));
            let mut certificate = Certificate::new(operator.problem, 1e-9);
            certificate.offer_primal(&point, &operator.slack(&point).unwrap());
            certificate.offer_dual(operator, &balanced(&point.multipliers)).unwrap();
            let found = certificate.conclude(Status::Stalled);
            assert_eq!(found.status, Status::Stalled);
            assert!(
                found.objective * (1.0 - found.gap) <= optimum.objective
                    && optimum.objective <= found.objective
            );
            assert!(found.gap < 30.0 * size);
        }
    });
}

#[test]
fn unbalanced_multipliers_prove_nothing() {
    with_optimum(|operator, mut optimum| {
        optimum.point.multipliers[..50].iter_mut().for_each(|z| *z *= 0.999);
        let mut certificate = Certificate::new(operator.problem, 0.1);
        certificate.offer_primal(&optimum.point, &optimum.slack);
        certificate.offer_dual(operator, &optimum.point.multipliers).unwrap();
        assert_eq!(certificate.gap(), 1.0);
    });
}

#[test]
fn a_slight_imbalance_is_charged_at_the_intercept() {
    with_optimum(|operator, mut optimum| {
        // Targets and an intercept that are far from 0 make the same fit, and magnify an imbalance.
        let (mut problem, shift) = (operator.problem.clone(), 1e6);
        problem.offsets.iter_mut().enumerate().for_each(|(t, b)| *b += if t < 50 { shift } else { -shift });
        optimum.point.values[0] += shift;
        optimum.point.multipliers[50..].iter_mut().for_each(|z| *z *= 1.0 - 1e-9);
        let mut certificate = Certificate::new(&problem, 1e-6);
        certificate.offer_primal(&optimum.point, &optimum.slack);
        certificate
            .offer_dual(&Operator::new(operator.runtime, &problem), &optimum.point.multipliers)
            .unwrap();
        assert!(certificate.holds(), "the uncharged bound passes the optimum by a thousandth");
    });
}

#[test]
fn a_lower_bound_above_the_upper_one_is_no_proof() {
    with_optimum(|operator, optimum| {
        let mut certificate = Certificate::new(operator.problem, 1e-3);
        certificate.offer_dual(operator, &optimum.point.multipliers).unwrap();
        certificate.offer_primal(&optimum.point, &optimum.slack);
        assert!(certificate.holds());
        let wrong: Vec<f64> = optimum.slack.iter().map(|slack| slack - 1e-4).collect();
        certificate.offer_primal(&optimum.point, &wrong);
        let found = certificate.conclude(Status::Stalled);
        assert_eq!((found.status, found.gap), (Status::Stalled, 1.0));
    });
}
