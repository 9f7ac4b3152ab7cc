//! The kernel as users choose it.

use ndarray::{Array1, Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use super::{Function, Source};
use crate::data::Input;
use crate::linalg::{Real, dot};
use crate::runtime::error::{Result, invalid, require, require_finite, require_non_negative};
use crate::runtime::{Context, Runtime};

/// The family of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelKind {
    /// exp(−gamma·‖x − z‖²)
    #[default]
    Rbf,
    /// exp(−gamma·‖x − z‖^power)
    PowerExponential,
    /// x·z
    Linear,
    /// (gamma·x·z + coef0)^degree
    Poly,
    /// tanh(gamma·x·z + coef0), which is not positive semidefinite.
    Sigmoid,
    /// The input is the kernel matrix itself, stored or [`Callable`](crate::Callable), with a
    /// column for each training row.
    Precomputed,
}

/// The kernel's inverse length scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "snake_case",
    expecting = "expected \"scale\", \"auto\", \"adaptive\" or a finite number"
)]
pub enum Gamma {
    /// 1 / (features × the weighted variance of all entries of X).
    #[default]
    Scale,
    /// 1 / features.
    Auto,
    /// `Scale`, with each column first divided by its spread, so that its unit does not matter. Under
    /// [`Cost::Auto`](crate::Cost::Auto) it is up to four times smaller on wide data. It is the default
    /// of the linear programmes and of [`NearestPointSvc`](crate::NearestPointSvc), and only for them.
    Adaptive,
    /// This value.
    #[serde(untagged)]
    Value(f64),
}

/// A kernel and its parameters, as scikit-learn defines them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// The family.
    #[serde(rename = "kernel")]
    pub kind: KernelKind,
    /// Used by all but the linear kernel.
    pub gamma: Gamma,
    /// Used by the polynomial kernel. 3 by default.
    pub degree: u32,
    /// Used by the polynomial and sigmoid kernels. 0 by default.
    pub coef0: f64,
    /// Used by the power-exponential kernel, in (0, 2]. 1 by default.
    pub power: f64,
}

impl Default for Kernel {
    fn default() -> Self {
        Self { kind: KernelKind::Rbf, gamma: Gamma::Scale, degree: 3, coef0: 0.0, power: 1.0 }
    }
}

impl From<KernelKind> for Kernel {
    fn from(kind: KernelKind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl Kernel {
    /// exp(−gamma·‖x − z‖²)
    pub fn rbf(gamma: f64) -> Self {
        Self { gamma: Gamma::Value(gamma), ..Self::default() }
    }

    /// exp(−gamma·‖x − z‖^power)
    pub fn power_exponential(gamma: f64, power: f64) -> Self {
        Self { kind: KernelKind::PowerExponential, power, ..Self::rbf(gamma) }
    }

    /// The matrix of k(xᵢ, zⱼ), in `f32` or `f64`. [`Gamma::Scale`] is taken from `z`.
    ///
    /// ```
    /// use leansvm::{Context, Kernel, ndarray::array};
    /// let x = array![[0.0], [2.0]];
    /// let k = Kernel::power_exponential(0.5, 1.0).matrix::<f64>(&x, &x, &Context::default())?;
    /// assert!((k[[0, 1]] - (-1.0f64).exp()).abs() < 1e-15);
    /// # Ok::<(), leansvm::Error>(())
    /// ```
    pub fn matrix<'a, T: Real>(
        &self,
        x: impl Into<Input<'a>>,
        z: impl Into<Input<'a>>,
        context: &Context,
    ) -> Result<Array2<T>> {
        let (x, z, runtime) = (x.into(), z.into(), &Runtime::start(context)?);
        let source = self.source(runtime, x, z, true)?;
        runtime.reserve::<T>("the kernel matrix", x.rows(), z.rows())?;
        let (rows, columns): (Vec<_>, Vec<_>) = ((0..x.rows()).collect(), (0..z.rows()).collect());
        let mut matrix = Array2::<T>::default((x.rows(), z.rows()));
        let out = matrix.rows_mut().into_iter().filter_map(|row| row.into_slice()).collect();
        if T::SINGLE && !source.single_suffices(&rows, SINGLE_NOISE) {
            source.block_as::<f64, T>(
                runtime,
                &source.rows(runtime, &columns)?,
                &source.centres(runtime, &rows)?,
                out,
            )?;
        } else {
            source.block::<T>(
                runtime,
                &source.rows(runtime, &columns)?,
                &source.centres(runtime, &rows)?,
                out,
            )?;
        }
        if !matches!(self.kind, KernelKind::Rbf | KernelKind::PowerExponential) {
            check_magnitude(matrix.iter().map(|value| value.wide()))?;
        }
        Ok(matrix)
    }

    /// Σⱼ k(xᵢ, zⱼ)·vⱼ for each row of `x`, without storing the matrix. Entries are computed in `T`,
    /// unless `f32` would be off by more than 1e-5.
    pub fn product<'a, T: Real>(
        &self,
        x: impl Into<Input<'a>>,
        z: impl Into<Input<'a>>,
        v: ArrayView1<f64>,
        context: &Context,
    ) -> Result<Array1<f64>> {
        let (x, z, v, runtime) = (x.into(), z.into(), v.to_vec(), &Runtime::start(context)?);
        require(v.len() == z.rows(), "v", &format!("{} long, as Y is", z.rows()), v.len())?;
        require_finite("v", v.iter().copied())?;
        let source = self.source(runtime, x, z, false)?;
        let (rows, columns): (Vec<_>, Vec<_>) = ((0..x.rows()).collect(), (0..z.rows()).collect());
        let sums = if T::SINGLE && source.single_suffices(&columns, SINGLE_NOISE) {
            source.product::<f32>(runtime, &rows, &columns, &v)?
        } else {
            source.product::<f64>(runtime, &rows, &columns, &v)?
        };
        check_magnitude(sums.iter().copied())?;
        Ok(sums.into())
    }

    /// The source with `x` as its rows or, if `transposed`, as its centres.
    fn source<'a>(
        &self,
        runtime: &Runtime,
        x: Input<'a>,
        z: Input<'a>,
        transposed: bool,
    ) -> Result<Source<'a>> {
        self.check_pair((x, "X"), (z, "Y"))?;
        let (_, function) = self.resolve(z, &vec![1.0; z.rows()])?;
        if transposed {
            Source::between(runtime, function, z, x)
        } else {
            Source::between(runtime, function, x, z)
        }
    }

    /// Checks that the kernel can compare two named sets of rows.
    pub(crate) fn check_pair(&self, (x, first): (Input, &str), (z, second): (Input, &str)) -> Result<()> {
        require(self.kind != KernelKind::Precomputed, "kernel", "one that has a formula", "precomputed")?;
        for (input, name) in [(x, first), (z, second)] {
            require(
                !matches!(input, Input::Callable(_)),
                name,
                "rows of features",
                "a callable kernel matrix",
            )?;
        }
        x.validate(first)?;
        z.validate(second)?;
        require(
            x.columns() == z.columns(),
            second,
            &format!("{} features wide, as {first} is", x.columns()),
            z.columns(),
        )
    }

    /// Checks the parameters, and returns gamma's value with the function to evaluate.
    pub(crate) fn resolve(&self, x: Input, weights: &[f64]) -> Result<(f64, Function)> {
        let features = x.columns() as f64;
        let gamma = match self.gamma {
            Gamma::Value(gamma) => gamma,
            _ if matches!(self.kind, KernelKind::Precomputed | KernelKind::Linear) => 0.0,
            Gamma::Adaptive => {
                let only = "cannot be \"adaptive\" here: only the linear programmes and NearestPointSVC scale their columns";
                return Err(invalid("gamma", only));
            }
            Gamma::Auto => features.recip(),
            Gamma::Scale => match variance(x, weights) {
                0.0 => 1.0,
                variance if variance.is_normal() => (features * variance).recip(),
                _ => return Err(invalid("X", "has a variance beyond the range of f64: scale the features")),
            },
        };
        Ok((gamma, self.function(gamma)?))
    }

    pub(crate) fn function(&self, gamma: f64) -> Result<Function> {
        let Self { degree, coef0, power, .. } = *self;
        require_non_negative("gamma", gamma)?;
        require(coef0.is_finite(), "coef0", "finite", coef0)?;
        require(power > 0.0 && power <= 2.0, "power", "in (0, 2]", power)?;
        Ok(match self.kind {
            KernelKind::PowerExponential if power < 2.0 => Function::PowerExponential { gamma, power },
            KernelKind::Rbf | KernelKind::PowerExponential => Function::Rbf { gamma },
            KernelKind::Linear => Function::Linear,
            KernelKind::Poly => Function::Poly { gamma, degree, coef0 },
            KernelKind::Sigmoid => Function::Sigmoid { gamma, coef0 },
            KernelKind::Precomputed => Function::Given,
        })
    }
}

/// An `f32` matrix whose entries could be off by more than this fraction is computed in `f64`.
const SINGLE_NOISE: f64 = 1e-5;

fn check_magnitude(mut values: impl Iterator<Item = f64>) -> Result<()> {
    if values.all(f64::is_finite) {
        Ok(())
    } else {
        Err(invalid("kernel", "has a magnitude that overflows: scale the features"))
    }
}

/// The variance of all entries, with each row counted by its weight.
fn variance(x: Input, weights: &[f64]) -> f64 {
    let mut row = Vec::new();
    let weighted = || weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
    // Sums are taken about one entry, so that a large common offset does not cancel.
    let mut shift = 0.0;
    if let Some((first, _)) = weighted().next() {
        x.stored(first, &mut row);
        shift = if row.len() == x.columns() { row[0] } else { 0.0 };
    }
    let (mut total, mut sum, mut squares, mut ones) = (0.0, 0.0, 0.0, Vec::new());
    for (i, weight) in weighted() {
        x.stored(i, &mut row);
        row.iter_mut().for_each(|value| *value -= shift);
        ones.resize(row.len(), 1.0);
        let absent = (x.columns() - row.len()) as f64;
        total += weight * x.columns() as f64;
        sum += weight * (dot(&row, &ones) - absent * shift);
        squares += weight * (dot(&row, &row) + absent * shift * shift);
    }
    let variance = squares / total - (sum / total).powi(2);
    if variance < 0.0 || total == 0.0 { 0.0 } else { variance }
}
