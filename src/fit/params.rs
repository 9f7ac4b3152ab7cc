//! The estimators' parameters and their defaults, which are scikit-learn's where it has them.

use serde::{Deserialize, Serialize};

use super::HullSolver;
use super::{LeanClassifier, LeanRegressor};
use crate::data::ClassWeight;
use crate::kernel::{Gamma, Kernel};
use crate::predictor::{Basis, Tube};
use crate::solve::lp::Method;

/// The price C of a unit of error in a linear programme.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"auto\" or a finite number")]
pub enum Cost {
    /// Chosen from the data, for a model whose terms are under a quarter of the distinct rows (or 25)
    /// and under 2,000. The unit of the weights does not matter.
    #[default]
    Auto,
    /// This value.
    #[serde(untagged)]
    Value(f64),
}

/// Declares an estimator: its own fields with their defaults, then those of its solver.
macro_rules! estimator {
    (lp $(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        estimator!($(#[$doc])* $name, Gamma::Adaptive, {
            $($fields)*
            /// The price of a unit of error, against 1 for a unit of coefficient.
            #[serde(rename = "C")]
            c: Cost = Cost::Auto,
            /// Unpenalised functions beside the intercept.
            basis: Basis = Basis::None,
            /// Whether the kernel sees each column over its spread. `None` is true for
            /// [`Gamma::Adaptive`], and false for any other gamma.
            scale_columns: Option<bool> = None,
            /// Whether predictions are held near the targets' range, if the kernel is bounded and
            /// there is no basis. True by default.
            clip: bool = true,
            /// The most kernel terms that the model may have.
            max_terms: Option<usize> = None,
            /// The relative duality gap to reach. 1e-6 by default.
            tol: f64 = 1e-6,
            /// How to solve the programme.
            solver: Method = Method::Auto,
        });
    };
    (qp $(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        estimator!(qp $(#[$doc])* $name, Gamma::Scale, { $($fields)* });
    };
    (qp $(#[$doc:meta])* $name:ident, $gamma:expr, { $($fields:tt)* }) => {
        estimator!($(#[$doc])* $name, $gamma, {
            $($fields)*
            /// The largest violation of the optimality conditions, relative to the margin or to
            /// the targets' spread. 1e-3 by default.
            tol: f64 = 1e-3,
            /// Whether points that have settled are set aside until the end.
            shrinking: bool = true,
            /// Megabytes of kernel columns that each running solve may keep. 200 by default.
            cache_size: f64 = 200.0,
        });
    };
    ($(#[$doc:meta])* $name:ident, $gamma:expr, { $($(#[$meta:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)*
            /// The kernel.
            #[serde(flatten)]
            pub kernel: Kernel,
            /// The most iterations. `None` leaves the solver's own generous limit.
            pub max_iter: Option<usize>,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* kernel: Kernel { gamma: $gamma, ..Kernel::default() }, max_iter: None }
            }
        }
    };
}

estimator!(lp
    /// ν-LPR: sparse kernel regression that tunes its own error tube, from Smola, Schölkopf and
    /// Rätsch, *Linear Programs for Automatic Accuracy Control in Regression*.
    ///
    /// It minimises Σ|αⱼ| + C Σ wᵢ (max(0, |yᵢ − f(xᵢ)| − ε) + νε) over α, the intercept and ε ≥ 0.
    NuLpr {
        /// At most this fraction of the weight lies outside the tube. 0.5 by default.
        nu: f64 = 0.5,
        /// The shape of the tube.
        tube: Tube = Tube::Constant,
    }
);

estimator!(lp
    /// ε-LPR: sparse kernel regression with a tube of fixed width.
    Lpr {
        /// The tube's half-width. 0.1 by default.
        epsilon: f64 = 0.1,
    }
);

estimator!(lp
    /// Sparse kernel regression of a conditional quantile, by the pinball loss.
    QuantileLpr {
        /// The quantile, in (0, 1). 0.5 by default.
        quantile: f64 = 0.5,
    }
);

estimator!(qp
    /// Classification by the nearest points of two convex hulls, one pair of classes at a time.
    NearestPointSvc, Gamma::Adaptive, {
        /// The soft margin costs (C/2) Σ ξ². Infinity is the hard margin. 1 by default.
        #[serde(rename = "C", with = "unbounded")]
        c: f64 = 1.0,
        /// Factors on the classes' sample weights.
        class_weight: ClassWeight = ClassWeight::Equal,
        /// How to find the nearest points.
        solver: HullSolver = HullSolver::Auto,
    }
);

estimator!(qp
    /// C-support vector classification, one pair of classes at a time.
    Svc {
        /// The soft margin costs C Σ ξ. Infinity is the hard margin. 1 by default.
        #[serde(rename = "C", with = "unbounded")]
        c: f64 = 1.0,
        /// Factors on the classes' sample weights.
        class_weight: ClassWeight = ClassWeight::Equal,
        /// Whether to fit probabilities too, by cross-validation. `false` by default.
        probability: bool = false,
    }
);

estimator!(qp
    /// ν-support vector classification: the nearest points of reduced convex hulls.
    NuSvc {
        /// At most this fraction of a pair's weight is inside the margin. 0.5 by default.
        nu: f64 = 0.5,
        /// Factors on the classes' sample weights.
        class_weight: ClassWeight = ClassWeight::Equal,
        /// Whether to fit probabilities too, by cross-validation. `false` by default.
        probability: bool = false,
    }
);

estimator!(qp
    /// ε-support vector regression.
    Svr {
        /// The price of a unit of error. 1 by default.
        #[serde(rename = "C", with = "unbounded")]
        c: f64 = 1.0,
        /// The tube's half-width. 0.1 by default.
        epsilon: f64 = 0.1,
    }
);

estimator!(qp
    /// ν-support vector regression.
    NuSvr {
        /// At most this fraction of the weight lies outside the tube. 0.5 by default.
        nu: f64 = 0.5,
        /// The price of a unit of error. 1 by default.
        #[serde(rename = "C", with = "unbounded")]
        c: f64 = 1.0,
    }
);

estimator!(qp
    /// Novelty detection by the one-class SVM.
    OneClassSvm {
        /// At most this fraction of the weight is rejected. 0.5 by default.
        nu: f64 = 0.5,
    }
);

/// Any estimator's parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant is its type")]
#[non_exhaustive]
pub enum Estimator {
    #[serde(rename = "NuLPR")]
    NuLpr(NuLpr),
    #[serde(rename = "LPR")]
    Lpr(Lpr),
    #[serde(rename = "QuantileLPR")]
    QuantileLpr(QuantileLpr),
    #[serde(rename = "NearestPointSVC")]
    NearestPointSvc(NearestPointSvc),
    #[serde(rename = "SVC")]
    Svc(Svc),
    #[serde(rename = "NuSVC")]
    NuSvc(NuSvc),
    #[serde(rename = "SVR")]
    Svr(Svr),
    #[serde(rename = "NuSVR")]
    NuSvr(NuSvr),
    #[serde(rename = "OneClassSVM")]
    OneClassSvm(OneClassSvm),
    LeanRegressor(LeanRegressor),
    LeanClassifier(LeanClassifier),
}

impl Estimator {
    /// The kernel. A lean model's is the RBF kernel, in coordinates that it learns.
    pub fn kernel(&self) -> Kernel {
        match self {
            Self::NuLpr(NuLpr { kernel, .. })
            | Self::Lpr(Lpr { kernel, .. })
            | Self::QuantileLpr(QuantileLpr { kernel, .. })
            | Self::NearestPointSvc(NearestPointSvc { kernel, .. })
            | Self::Svc(Svc { kernel, .. })
            | Self::NuSvc(NuSvc { kernel, .. })
            | Self::Svr(Svr { kernel, .. })
            | Self::NuSvr(NuSvr { kernel, .. })
            | Self::OneClassSvm(OneClassSvm { kernel, .. }) => *kernel,
            Self::LeanRegressor(_) | Self::LeanClassifier(_) => Kernel::rbf(1.0),
        }
    }

    pub(crate) fn basis(&self) -> Basis {
        match self {
            Self::NuLpr(NuLpr { basis, .. })
            | Self::Lpr(Lpr { basis, .. })
            | Self::QuantileLpr(QuantileLpr { basis, .. }) => *basis,
            _ => Basis::None,
        }
    }

    /// Whether each decision function's coefficients sum to 0.
    pub(crate) fn is_balanced(&self) -> bool {
        !matches!(self, Self::NuLpr(_) | Self::Lpr(_) | Self::QuantileLpr(_) | Self::OneClassSvm(_))
    }
}

/// JSON has no infinity, so the hard margin's C is the text "inf".
mod unbounded {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(expecting = "expected a number")]
    enum Number {
        #[serde(rename = "inf")]
        Infinite,
        #[serde(untagged)]
        Finite(f64),
    }

    pub(super) fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        if value.is_finite() { Number::Finite(*value) } else { Number::Infinite }.serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Ok(if let Number::Finite(value) = Number::deserialize(deserializer)? { value } else { f64::INFINITY })
    }
}
