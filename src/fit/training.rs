//! What every fit starts with: its options, and checked data behind a kernel source.

use std::cell::OnceCell;

use ndarray::{Array2, ArrayView1, ArrayView2};

use super::adaptive::{Adaptation, Adapted};
use super::{Estimator, Model};
use crate::data::{Input, Labels, Points};
use crate::kernel::{Asymmetry, Function, KernelKind, Source, inspect_matrix, try_callable};
use crate::predictor::Expansion;
use crate::runtime::error::{Result, invalid, require, require_finite, require_positive, require_rows};
use crate::runtime::{Context, Runtime};
use crate::solve::qp;

/// Everything about a fit but its parameters, X and y.
#[derive(Clone, Default)]
pub struct FitOptions<'a> {
    /// A weight of 0 or more for each row. A whole number acts as that many copies of the row.
    pub weights: Option<ArrayView1<'a, f64>>,
    /// The basis functions at each row, for [`Basis::Given`](crate::Basis::Given).
    pub basis: Option<ArrayView2<'a, f64>>,
    /// The width functions at each row, for [`Tube::Given`](crate::Tube::Given).
    pub tube: Option<ArrayView2<'a, f64>>,
    /// A linear-programming model of the same rows to start from. It changes only the time taken.
    pub warm_start: Option<&'a Model>,
    /// Threads, limits and hooks.
    pub context: Context,
}

/// An estimator of real targets.
pub trait Regressor {
    /// Fits with weights, limits or other options.
    fn fit_with<'a>(
        &self,
        x: impl Into<Input<'a>>,
        y: impl Into<ArrayView1<'a, f64>>,
        options: &FitOptions,
    ) -> Result<Model>;

    /// Fits on every core, with equal weights.
    fn fit<'a>(&self, x: impl Into<Input<'a>>, y: impl Into<ArrayView1<'a, f64>>) -> Result<Model> {
        self.fit_with(x, y, &FitOptions::default())
    }
}

/// An estimator of labels.
pub trait Classifier {
    /// Fits with weights, limits or other options.
    fn fit_with<'a>(
        &self,
        x: impl Into<Input<'a>>,
        y: impl Into<Labels>,
        options: &FitOptions,
    ) -> Result<Model>;

    /// Fits on every core, with equal weights.
    fn fit<'a>(&self, x: impl Into<Input<'a>>, y: impl Into<Labels>) -> Result<Model> {
        self.fit_with(x, y, &FitOptions::default())
    }
}

/// Sums and squares of targets and weights must stay finite.
const LARGEST_VALUE: f64 = 1e100;

pub(super) struct Training<'a> {
    pub runtime: Runtime,
    pub estimator: Estimator,
    pub x: Input<'a>,
    /// X as the kernel sees it: each column over its entry in `scales`, if there are any.
    pub scaled: Input<'a>,
    scales: Vec<f64>,
    /// Gamma over its usual value, where it was adapted.
    pub gamma_share: f64,
    pub source: Source<'a>,
    pub weights: Vec<f64>,
    /// The rows whose weight is not 0.
    pub rows: Vec<usize>,
    gamma: f64,
    function: Function,
    asymmetry: Option<Asymmetry>,
}

impl<'a> Training<'a> {
    pub(super) fn new(estimator: Estimator, x: Input<'a>, options: &FitOptions) -> Result<Self> {
        Self::adapted(estimator, x, options, None)
    }

    /// With an adaptation of the kernel to the data, and room for the scaled copy that it may need.
    pub(super) fn adapted(
        estimator: Estimator,
        x: Input<'a>,
        options: &FitOptions,
        adaptation: Option<(Adaptation, &'a OnceCell<Points>)>,
    ) -> Result<Self> {
        let runtime = Runtime::start(&options.context)?;
        if x.rows() == 0 {
            return Err(invalid("X", "has no rows"));
        }
        runtime.reserve::<f64>("the fit's vectors", x.rows(), 48)?;
        let (norm, asymmetry) = match estimator.kernel().kind {
            KernelKind::Precomputed => inspect_matrix(&runtime, x)?,
            _ => (Source::require_features(x).and_then(|()| x.validate("X"))?, None),
        };
        let weights = options.weights.map_or_else(|| vec![1.0; x.rows()], |weights| weights.to_vec());
        check_weights(ArrayView1::from(&weights), x.rows())?;
        let rows: Vec<usize> = (0..x.rows()).filter(|&i| weights[i] > 0.0).collect();
        let Adapted { kernel, scales, gamma_share } = match adaptation {
            Some((adaptation, _)) => adaptation.apply(&runtime, estimator.kernel(), x, &rows, &weights)?,
            None => Adapted::unchanged(estimator.kernel()),
        };
        let scaled = match adaptation.filter(|_| !scales.is_empty()) {
            Some((_, room)) => {
                let copy = x.select(&runtime, &Vec::from_iter(0..x.rows()))?.over(&scales);
                room.get_or_init(|| copy).into()
            }
            None => x,
        };
        let (gamma, function) = kernel.resolve(scaled, &weights)?;
        let function = if estimator.is_balanced() { function.balanced() } else { function };
        let source = Source::square(&runtime, function, scaled, norm)?;
        let training = Self {
            runtime,
            estimator,
            x,
            scaled,
            scales,
            gamma_share,
            source,
            weights,
            rows,
            gamma,
            function,
            asymmetry,
        };
        // The quadratic models try a callable later, once their own checks have passed.
        if matches!(training.estimator, Estimator::NuLpr(_) | Estimator::Lpr(_) | Estimator::QuantileLpr(_)) {
            training.try_callable()?;
        }
        Ok(training)
    }

    pub(super) fn targets(&self, y: ArrayView1<f64>) -> Result<Vec<f64>> {
        check_values("y", y, self.x.rows())?;
        Ok(y.to_vec())
    }

    pub(super) fn has_features(&self) -> bool {
        self.function != Function::Given
    }

    /// The source for quadratic programmes of about `points` points each, whose K must be symmetric.
    /// A stored matrix is read by rows.
    pub(super) fn symmetric_source(&self, points: usize) -> Result<Source<'a>> {
        match self.asymmetry.or(self.try_callable()?) {
            Some(asymmetry) => Err(asymmetry.into()),
            None => self.source.transposed().whole_if_quicker(&self.runtime, self.x.rows(), points),
        }
    }

    fn try_callable(&self) -> Result<Option<Asymmetry>> {
        if let Input::Callable(callable) = self.x { try_callable(callable, self.x.rows()) } else { Ok(None) }
    }

    /// Lets a model of f32 data predict in f32, if that is accurate to `tol` times `unit`.
    pub(super) fn allow_single(&self, expansion: &mut Expansion, tol: f64, unit: f64) {
        if matches!(self.x, Input::Single(_)) {
            expansion.allow_single(&self.source, tol, unit);
        }
    }

    /// The expansion with these terms. `counts` has the number of terms of each class, if any.
    pub(super) fn expansion(
        &self,
        support: Vec<usize>,
        counts: Vec<usize>,
        coefficients: Array2<f64>,
        intercepts: Vec<f64>,
    ) -> Result<Expansion> {
        if !coefficients.iter().chain(&intercepts).all(|value| value.is_finite()) {
            return Err(invalid(
                "kernel",
                "has a magnitude that overflows the solver: scale the features, or lower C",
            ));
        }
        let vectors = self.has_features().then(|| self.x.select(&self.runtime, &support)).transpose()?;
        let empty = Expansion::empty(self.function, self.gamma, self.x.columns());
        let mut expansion = Expansion {
            scales: self.scales.clone(),
            support,
            counts,
            vectors,
            coefficients,
            intercepts,
            ..empty
        };
        expansion.uncentre(&self.runtime, &self.source)?;
        Ok(expansion)
    }
}

pub(super) fn check_weights(weights: ArrayView1<f64>, rows: usize) -> Result<()> {
    check_values("sample_weight", weights, rows)?;
    if let Some(negative) = weights.iter().find(|weight| **weight < 0.0) {
        return Err(invalid("sample_weight", format!("must not be negative, got {negative}")));
    }
    if weights.iter().all(|weight| *weight == 0.0) {
        return Err(invalid("sample_weight", "must have at least one weight that is not zero"));
    }
    Ok(())
}

pub(super) fn check_values(name: &str, values: ArrayView1<f64>, rows: usize) -> Result<()> {
    require_rows(name, values.len(), rows)?;
    require_finite(name, values.iter().copied())?;
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    require(largest <= LARGEST_VALUE, name, "below 1e100 in size", format_args!("{largest:e}"))
}

/// Checks a finite C.
pub(super) fn check_cost(c: f64) -> Result<()> {
    require_positive("C", c)?;
    require(
        (LARGEST_VALUE.recip()..=LARGEST_VALUE).contains(&c),
        "C",
        "between 1e-100 and 1e100",
        format_args!("{c:e}"),
    )
}

/// Checks the parameters that the quadratic models share.
pub(super) fn qp_settings(
    tol: f64,
    max_iter: Option<usize>,
    shrinking: bool,
    cache_size: f64,
) -> Result<qp::Settings> {
    require_positive("tol", tol)?;
    require_positive("cache_size", cache_size)?;
    Ok(qp::Settings {
        tol,
        max_iter,
        shrinking,
        cache_bytes: (cache_size * 1024.0 * 1024.0) as usize,
        most_points: usize::MAX,
        uses_grace: false,
    })
}
