//! Programmes whose centres are not their rows, against the optima that HiGHS found.

use serde::Deserialize;

use super::{nu_problem, points, runtime, solve, targets};
use crate::kernel::{Function, Source};
use crate::solve::lp::{Log, Method, finish, prune};
use crate::{Context, Kernel, Status};

#[derive(Deserialize)]
struct Case {
    rows: usize,
    centres: usize,
    features: usize,
    kernel: Kernel,
    nu: f64,
    #[serde(rename = "C")]
    c: f64,
    objective: f64,
}

#[test]
fn both_methods_match_highs_from_features_and_from_a_matrix() {
    let cases: Vec<Case> =
        serde_json::from_str(include_str!("../../../../tests/fixtures/rectangular.json")).unwrap();
    let runtime = &runtime();
    for case in cases {
        let (rows, centres) =
            (points(case.rows, case.features, 0.0), points(case.centres, case.features, 1.0));
        let (_, function) = case.kernel.resolve((&rows).into(), &[]).unwrap();
        let matrix = case.kernel.matrix::<f64>(&rows, &centres, &Context::default()).unwrap();
        let features = Source::between(runtime, function, (&rows).into(), (&centres).into()).unwrap();
        for source in [features, Source::given((&matrix).into(), 0.0).unwrap()] {
            let problem = nu_problem(&source, &targets(&rows), case.centres, case.nu, case.c);
            for method in [Method::Auto, Method::InteriorPoint] {
                let solution = solve(runtime, &problem, method);
                assert_eq!(solution.status, Status::Optimal);
                assert!((solution.objective / case.objective - 1.0).abs() < 1e-7, "{}", case.objective);
            }
        }
    }
}

#[test]
fn pruning_leaves_the_programme_of_the_kept_centres() {
    let (runtime, rows, centres) = (&runtime(), points(40, 2, 0.0), points(90, 2, 1.0));
    let (function, y) = (Function::Rbf { gamma: 0.7 }, targets(&rows));
    let source = Source::between(runtime, function, (&rows).into(), (&centres).into()).unwrap();
    let mut problem = nu_problem(&source, &y, 90, 0.5, 10.0);
    let whole = solve(runtime, &problem, Method::Auto);
    let start = prune(runtime, &mut problem, whole.point, 5).unwrap();
    let pruned = finish(&problem, &mut Log::new(runtime, None), start.into(), 1e-9).unwrap();

    let kept = centres.select(ndarray::Axis(0), &problem.centres);
    let source = Source::between(runtime, function, (&rows).into(), (&kept).into()).unwrap();
    let expected = solve(runtime, &nu_problem(&source, &y, 5, 0.5, 10.0), Method::InteriorPoint);
    assert!(pruned.objective > whole.objective);
    assert!((pruned.objective / expected.objective - 1.0).abs() < 1e-8);
}
