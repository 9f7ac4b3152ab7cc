//! The updated Gram matrix against its definition.

use super::{nu_problem, points, runtime, targets};
use crate::kernel::{Function, Source};
use crate::linalg::scramble;
use crate::solve::lp::gram::Gram;
use crate::solve::lp::operator::Operator;

#[test]
fn it_follows_sides_and_columns_that_come_and_go() {
    let (runtime, rows) = (&runtime(), points(100, 2, 0.0));
    let source = Source::square(runtime, Function::Rbf { gamma: 0.5 }, (&rows).into(), 0.0).unwrap();
    let problem = nu_problem(&source, &targets(&rows), 100, 0.4, 3.0);
    let (operator, sides) = (&Operator::new(runtime, &problem), Vec::from_iter(0..200));
    let (mut gram, mut pool, mut weights) = (Gram::new(200), Vec::from_iter(0..30), vec![0.0; 200]);
    for step in 0..40 {
        for t in (0..200).filter(|t| step % 20 == 0 || scramble(200 * step + t) < 0.1) {
            weights[t] = (3.0 * scramble(10_000 + 200 * step + t) - 1.0).max(0.0);
        }
        if step % 3 != 0 {
            pool[2..].reverse();
            pool[29] = 30 + step;
        }
        let columns = operator.prepare(&pool).unwrap();
        gram.update(operator, &columns, weights.clone()).unwrap();
        let [block, exact] = [true, false]
            .map(|rough| operator.block(&columns, &sides, |t| weights[t].sqrt(), rough).unwrap());
        assert!((&block - &exact).norm_max() < 1e-6 * exact.norm_max());
        let expected = &block * block.transpose();
        assert!((0..30).all(|j| (j..30).all(|i| (gram.matrix[(i, j)] - expected[(i, j)]).abs() < 1e-10)));
    }
}
