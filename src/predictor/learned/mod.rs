//! Terms whose kernel was learned. The decision values are an intercept plus, for each of a few
//! kernels,
//!
//! ```text
//! vᵀu + Σⱼ αⱼ exp(−Σᵣ sⱼᵣ (zᵣ − cⱼᵣ)²)      where  uₖ = curveₖ(x)  and  z = Wᵀu.
//! ```

mod curves;
mod evaluate;
mod lookup;

use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::consistent;
use crate::data::{compact, tensor};
use crate::runtime::error::Result;
pub use curves::{Curve, Curves};
use evaluate::Packed;
pub(crate) use evaluate::check_rows;

/// One learned kernel, with its terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LearnedKernel {
    /// The curves that make u of the features.
    pub curves: Curves,
    /// W, with a row for each curve.
    #[serde(with = "compact")]
    pub metric: Array2<f32>,
    /// c, with a row for each term.
    #[serde(with = "compact")]
    pub centres: Array2<f32>,
    /// s, with a row for each term.
    #[serde(with = "compact")]
    pub sharpness: Array2<f32>,
    /// v, with a row for each decision value.
    #[serde(with = "compact")]
    pub linear: Array2<f64>,
    /// α, with a row for each decision value.
    #[serde(with = "compact")]
    pub coefficients: Array2<f64>,
}

/// The terms of a lean model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LearnedTerms {
    pub(crate) features: usize,
    pub(crate) kernels: Vec<LearnedKernel>,
    #[serde(with = "tensor")]
    pub(crate) intercepts: Vec<f64>,
    #[serde(skip)]
    packed: Arc<OnceLock<Packed>>,
}

impl LearnedKernel {
    /// A kernel with no terms.
    pub(crate) fn linear(curves: Curves, linear: Array2<f64>) -> Self {
        let (metric, coefficients) = (Array2::zeros((linear.ncols(), 0)), Array2::zeros((linear.nrows(), 0)));
        Self {
            curves,
            metric,
            centres: Array2::zeros((0, 0)),
            sharpness: Array2::zeros((0, 0)),
            linear,
            coefficients,
        }
    }

    /// The number of terms.
    pub fn n_terms(&self) -> usize {
        self.centres.nrows()
    }

    /// The length of z.
    pub fn rank(&self) -> usize {
        self.metric.ncols()
    }

    fn check(&self, features: usize, outputs: usize) -> Result<()> {
        self.curves.check(features)?;
        let (curves, terms, rank) = (self.curves.iter().len(), self.n_terms(), self.rank());
        let singles = [(&self.metric, curves), (&self.centres, terms), (&self.sharpness, terms)];
        let doubles = [(&self.linear, curves), (&self.coefficients, terms)];
        let sound = singles.iter().all(|(array, rows)| array.dim() == (*rows, rank) && array.iter().all(|x| x.is_finite()))
            && doubles.iter().all(|(array, columns)| array.dim() == (outputs, *columns) && array.iter().all(|x| x.is_finite()))
            && self.sharpness.iter().all(|sharpness| *sharpness >= 0.0)
            // Empty arrays could claim any size.
            && (rank > 0) == (terms > 0);
        consistent(sound, "a learned kernel")
    }
}

impl LearnedTerms {
    pub(crate) fn new(features: usize, kernels: Vec<LearnedKernel>, intercepts: Vec<f64>) -> Self {
        Self { features, kernels, intercepts, packed: Arc::default() }
    }

    /// The kernels whose values are added.
    pub fn kernels(&self) -> &[LearnedKernel] {
        &self.kernels
    }

    /// The constant of each decision value.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// The number of terms of all the kernels.
    pub fn n_terms(&self) -> usize {
        self.kernels.iter().map(LearnedKernel::n_terms).sum()
    }

    /// With the kernels fixed, each decision value is a combination of these *columns*: the constant
    /// 1, the whole linear part of each decision value, and each term's kernel value.
    pub(crate) fn columns(&self) -> usize {
        1 + self.intercepts.len() + self.n_terms()
    }

    /// Those combinations, with a row for each decision value.
    pub(crate) fn combinations(&self) -> Array2<f64> {
        let outputs = self.intercepts.len();
        let (intercepts, identity) =
            (ndarray::aview1(&self.intercepts).insert_axis(Axis(1)), Array2::eye(outputs));
        let mut blocks = vec![intercepts, identity.view()];
        blocks.extend(self.kernels.iter().map(|kernel| kernel.coefficients.view()));
        let joined = ndarray::concatenate(Axis(1), &blocks).expect("a row for each decision value");
        joined.as_standard_layout().into_owned()
    }

    /// The terms whose decision values are other combinations of the columns.
    pub(crate) fn recombined(&self, combinations: ArrayView2<f64>) -> Self {
        let mut first = 1 + self.intercepts.len();
        let mixing = combinations.slice_axis(Axis(1), (1..first).into());
        let kernels = self.kernels.iter().map(|kernel| {
            let own = first;
            first += kernel.n_terms();
            let coefficients =
                combinations.slice_axis(Axis(1), (own..first).into()).as_standard_layout().into_owned();
            LearnedKernel {
                linear: mixing.dot(&kernel.linear).as_standard_layout().into_owned(),
                coefficients,
                ..kernel.clone()
            }
        });
        Self::new(self.features, kernels.collect(), combinations.column(0).to_vec())
    }

    pub(super) fn check(&self) -> Result<()> {
        consistent(
            self.features < 1 << 32 && self.intercepts.iter().all(|value| value.is_finite()),
            "the learned terms",
        )?;
        self.kernels.iter().try_for_each(|kernel| kernel.check(self.features, self.intercepts.len()))
    }
}
