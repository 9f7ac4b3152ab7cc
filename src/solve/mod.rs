//! The solvers. Each works on a general form of problem, and knows no estimator.

pub(crate) mod finish;
pub(crate) mod lp;
pub(crate) mod qp;
