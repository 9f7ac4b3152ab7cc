//! The solvers. Each works on a general form of problem, and knows no estimator.

pub(crate) mod finish;
pub(crate) mod learn;
pub(crate) mod lp;
pub(crate) mod qp;
pub(crate) mod ridge;
