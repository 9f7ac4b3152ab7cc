//! Kernel machines that are small, fast and provably solved.
//!
//! - [`LeanRegressor`] and [`LeanClassifier`]: small models of raw tables, on a kernel that is learned.
//! - [`NuLpr`], [`Lpr`] and [`QuantileLpr`]: sparse regression by linear programming, with a
//!   certificate of optimality.
//! - [`NearestPointSvc`] and [`HullDistance`]: classification as the nearest points of two hulls.
//! - [`Svc`], [`NuSvc`], [`Svr`], [`NuSvr`] and [`OneClassSvm`]: the standard SVMs.
//!
//! Parameters are plain structs, and a fit returns an immutable [`Model`]. Bad input is an
//! [`Error`]; a fit that misses its tolerance returns a model whose [`Report`] says so.
//!
//! ```
//! use leansvm::ndarray::{Array1, Axis};
//! use leansvm::{Kernel, NuLpr, Regressor, Status};
//!
//! let x = Array1::linspace(0.0, 6.0, 200).insert_axis(Axis(1));
//! let y = x.column(0).mapv(|x: f64| x.sin() + 0.1 * (97.0 * x).cos());
//! let model = NuLpr { nu: 0.2, kernel: Kernel::rbf(0.5), ..NuLpr::default() }.fit(&x, &y)?;
//!
//! assert_eq!(model.report().status, Status::Optimal);
//! assert!(model.support().len() < 15);
//! assert!((model.predict(&x)?[50] - x[[50, 0]].sin()).abs() < 0.05);
//! # Ok::<(), leansvm::Error>(())
//! ```
#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod data;
mod fit;
mod io;
mod kernel;
mod linalg;
mod predictor;
#[cfg(feature = "python")]
mod python;
mod runtime;
mod solve;

pub use data::{
    Callable, Category, ClassWeight, Csr, Dictionary, Input, Label, Labels, Points, Table, Values,
};
pub use fit::{
    Classifier, Cost, Estimator, FitOptions, HullBounds, HullDistance, HullSolver, Lpr, Model,
    NearestPointSvc, NearestPoints, NuLpr, NuSvc, NuSvr, OneClassSvm, QuantileLpr, Regressor, Report, Svc,
    Svr, Warning,
};
pub use fit::{LeanClassifier, LeanLoss, LeanRegressor, LeanReport, MaxTerms, Rows};
pub use io::OnnxOptions;
pub use kernel::{Gamma, Kernel, KernelKind};
pub use linalg::Real;
pub use ndarray;
pub use predictor::learned::{Curve, Curves, LearnedKernel, LearnedTerms};
pub use predictor::{
    Band, Basis, Calibration, Encoder, Expansion, Feature, Order, Output, Part, Predictor, Query, Reading,
    Reason, Regression, Response, Scaling, Shape, Step, Terms, Tube, Votes,
};
pub use runtime::error::{Error, Result};
pub use runtime::{Context, Progress, Stage, Status, default_threads};
pub use solve::lp::Method;

/// Runs the examples in the manual's Rust page.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
