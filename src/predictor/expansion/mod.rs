//! The kernel expansion f(x) = Σ αⱼ k(xⱼ, x) + basis + b, or one for each pair of classes.
//!
//! With three classes or more the layout is libsvm's. Terms are grouped by class. In the pair
//! (i, j), i < j, class i's coefficients are in row j − 1 and class j's in row i, and a positive
//! value votes for i. With two classes, a positive value stands for the second.

mod by_pair;
mod evaluate;
mod single;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Basis, consistent};
use crate::data::{Csr, Input, Points, tensor};
use crate::kernel::{Function, Gamma, Kernel, KernelKind};
use crate::runtime::error::Result;

/// More features than this could not be counted in bytes.
const MOST_FEATURES: usize = 1 << 48;

/// Terms of one kernel, each centred on a training row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Expansion {
    pub(crate) function: Function,
    pub(crate) gamma: f64,
    /// The columns of X: features, or the training rows if the kernel is precomputed.
    pub(crate) features: usize,
    /// The kernel sees each feature over its scale. Empty if it sees them as they are.
    #[serde(with = "tensor", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) scales: Vec<f64>,
    #[serde(with = "tensor")]
    pub(crate) support: Vec<usize>,
    /// The terms of each class, or nothing if there are no classes.
    #[serde(rename = "n_support", with = "tensor", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) counts: Vec<usize>,
    /// In the caller's units, as the linear basis is.
    #[serde(rename = "support_vectors")]
    pub(crate) vectors: Option<Points>,
    #[serde(rename = "dual_coef", with = "tensor")]
    pub(crate) coefficients: Array2<f64>,
    #[serde(rename = "intercept", with = "tensor")]
    pub(crate) intercepts: Vec<f64>,
    pub(crate) basis: Basis,
    #[serde(with = "tensor", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) basis_coef: Vec<f64>,
    /// Whether f32 rows are predicted in f32, because its rounding is well within the fit's tolerance.
    #[serde(rename = "float32", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) single: bool,
    /// Filled by the first prediction.
    #[serde(skip)]
    pub(crate) prepared: Arc<OnceLock<evaluate::Prepared>>,
}

impl fmt::Debug for Expansion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?} with {} terms", self.function, self.support.len())
    }
}

/// The pairs (i, j), i < j, in the order of their decision functions.
pub(crate) fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |i| (i + 1..classes).map(move |j| (i, j)))
}

/// The decision function that a row of a group's coefficients belongs to.
pub(crate) fn decision_of(groups: usize, group: usize, row: usize) -> usize {
    let (i, j) = if row < group { (row, group) } else { (group, row + 1) };
    i * (2 * groups - i - 1) / 2 + j - i - 1
}

impl Expansion {
    /// An expansion with no terms and no decision function yet.
    pub(crate) fn empty(function: Function, gamma: f64, features: usize) -> Self {
        Self {
            function,
            gamma,
            features,
            scales: Vec::new(),
            support: Vec::new(),
            counts: Vec::new(),
            vectors: None,
            coefficients: Array2::zeros((0, 0)),
            intercepts: Vec::new(),
            basis: Basis::None,
            basis_coef: Vec::new(),
            single: false,
            prepared: Arc::default(),
        }
    }

    /// The kernel, with the value of gamma that was used.
    pub fn kernel(&self) -> Kernel {
        let of = |kind, gamma| Kernel { kind, gamma: Gamma::Value(gamma), ..Kernel::default() };
        match self.function {
            Function::Rbf { gamma } => Kernel::rbf(gamma),
            Function::PowerExponential { gamma, power } => Kernel::power_exponential(gamma, power),
            Function::Poly { gamma, degree, coef0 } => {
                Kernel { degree, coef0, ..of(KernelKind::Poly, gamma) }
            }
            Function::Sigmoid { gamma, coef0 } => Kernel { coef0, ..of(KernelKind::Sigmoid, gamma) },
            Function::Linear | Function::CentredLinear => of(KernelKind::Linear, self.gamma),
            Function::Given | Function::SquaredDistance => of(KernelKind::Precomputed, self.gamma),
        }
    }

    /// What the kernel divides each feature by, if anything.
    pub fn scales(&self) -> Option<&[f64]> {
        (!self.scales.is_empty()).then_some(&self.scales)
    }

    /// The coefficients unpacked: a row for each decision function, and a column for each term.
    pub fn coefficients_by_decision(&self) -> Csr {
        let (groups, mut unpacked) = (self.groups(), Csr::empty(self.support.len()));
        let part =
            |row: usize, group: usize| groups[group].clone().map(move |k| (k, self.coefficients[[row, k]]));
        match groups.len() {
            1 => (0..self.intercepts.len()).for_each(|row| unpacked.push(part(row, 0))),
            classes => pairs(classes).for_each(|(i, j)| unpacked.push(part(j - 1, i).chain(part(i, j)))),
        }
        unpacked
    }

    /// The terms of each class, or all terms if every decision function shares them.
    pub(crate) fn groups(&self) -> Vec<Range<usize>> {
        let all = [self.support.len()];
        let counts = if self.counts.len() > 2 { &self.counts[..] } else { &all };
        counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)..*end)).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let (terms, classes, features) = (self.support.len(), self.counts.len(), self.features);
        let (outputs, given) = (self.intercepts.len(), self.function == Function::Given);
        let finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        let function = self.kernel().function(self.gamma)?;
        consistent(self.function == function || self.function == function.balanced(), "function")?;
        consistent((1..MOST_FEATURES).contains(&features), "features")?;
        let positive = finite(&self.scales) && self.scales.iter().all(|&scale| scale > 0.0);
        consistent(
            self.scales.is_empty() || (!given && positive && self.scales.len() == features),
            "scales",
        )?;
        consistent(!self.single || matches!(function, Function::Rbf { .. }), "float32")?;
        consistent(!given || self.support.iter().all(|&row| row < features), "support")?;
        let counted = self.counts.iter().try_fold(0usize, |sum, &count| sum.checked_add(count));
        consistent(classes == 0 || (classes > 1 && counted == Some(terms)), "n_support")?;
        let fit = |vectors: &Points| {
            let vectors = Input::from(vectors);
            (vectors.rows(), vectors.columns()) == (terms, features) && vectors.validate("vectors").is_ok()
        };
        consistent(self.vectors.as_ref().map_or(given, |vectors| !given && fit(vectors)), "support_vectors")?;
        let (rows, decisions) =
            if classes > 0 { (classes - 1, classes * (classes - 1) / 2) } else { (outputs, outputs) };
        let shaped = self.coefficients.dim() == (rows, terms);
        consistent(shaped && self.coefficients.as_slice().is_some_and(finite), "dual_coef")?;
        consistent(outputs == decisions && finite(&self.intercepts), "intercept")?;
        let functions = match self.basis {
            Basis::None => self.basis_coef.is_empty(),
            Basis::Linear => outputs == 1 && !given && self.basis_coef.len() == features,
            Basis::Given => outputs == 1,
        };
        consistent(functions && finite(&self.basis_coef), "basis_coef")
    }
}
