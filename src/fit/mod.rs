//! Parameters, the formulations that turn them into problems for the solvers, and the report.

mod adaptive;
mod classification;
mod formulations;
mod hull;
pub(crate) mod lean;
mod lp_regression;
mod model;
mod params;
mod report;
mod svm_regression;
mod training;

pub use hull::{HullBounds, HullDistance, HullSolver, NearestPoints};
pub use lean::{LeanClassifier, LeanLoss, LeanRegressor, LeanReport, MaxTerms, Rows};
pub use model::Model;
pub use params::{
    Cost, Estimator, Lpr, NearestPointSvc, NuLpr, NuSvc, NuSvr, OneClassSvm, QuantileLpr, Svc, Svr,
};
pub use report::{Report, Warning};
pub use training::{Classifier, FitOptions, Regressor};
