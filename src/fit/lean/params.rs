//! The lean estimators' parameters.

use serde::{Deserialize, Serialize};

use crate::data::ClassWeight;
use crate::runtime::error::{Result, require, require_fraction, require_positive};

/// The size of a lean model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"auto\" or a whole number, 0 or more")]
pub enum MaxTerms {
    /// The smallest size that is about as good as any on held-out rows, and at most 256 terms.
    #[default]
    Auto,
    /// At most this many terms.
    #[serde(untagged)]
    Value(usize),
}

/// What a [`LeanRegressor`]'s prediction estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeanLoss {
    /// The tube, unless squared error predicts clearly better.
    #[default]
    Auto,
    /// ν-LPR's loss, which resists outliers. The prediction is the tube's centre.
    Tube,
    /// Squared error. The prediction is the mean.
    Squared,
}

/// Regression on a kernel that is learned from the data, and finished by ν-LPR.
///
/// It takes features in any units, with NaN for a gap, or a [`Table`](crate::Table) as it is.
///
/// ```
/// use leansvm::ndarray::Array1;
/// use leansvm::{FitOptions, LeanRegressor, Table};
///
/// let size = Array1::linspace(40.0, 200.0, 300);
/// let towns = (0..300).map(|i| ["Lyon", "Nice", "Lille"][i % 3]);
/// let price = Array1::from_shape_fn(300, |i| size[i] * [4.0, 5.0, 3.0][i % 3]);
/// let houses = Table::default().numbers("size", size).text("town", towns);
///
/// let model = LeanRegressor::default().fit_table(&houses, &price, &FitOptions::default())?;
/// let house = Table::default().numbers("size", [100.0]).text("town", ["Nice"]);
/// assert!((model.query_table(&house).values()?[0] - 500.0).abs() < 10.0);
/// # Ok::<(), leansvm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeanRegressor {
    /// The most kernel terms that the model may have.
    pub max_terms: MaxTerms,
    /// At most this fraction of the weight lies outside the tube. 0.5 by default.
    pub nu: f64,
    /// What the prediction estimates.
    pub loss: LeanLoss,
    /// The rising levels, in (0, 1), of the conditional quantiles to fit as well.
    pub quantiles: Option<Vec<f64>>,
    /// The relative duality gap that the finish must reach. 1e-6 by default.
    pub tol: f64,
    /// Seeds the learning.
    pub random_state: u64,
}

/// Classification on a kernel that is learned from the data, with calibrated probabilities.
///
/// It takes the same inputs as a [`LeanRegressor`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeanClassifier {
    /// The most kernel terms that the model may have.
    pub max_terms: MaxTerms,
    /// Factors on the classes' sample weights.
    pub class_weight: ClassWeight,
    /// The relative duality gap that the finish must reach. 1e-6 by default.
    pub tol: f64,
    /// Seeds the learning.
    pub random_state: u64,
}

const TOL: f64 = 1e-6;
/// Each column of y and each quantile is a linear programme of its own.
const MOST_COLUMNS: usize = 256;
const MOST_QUANTILES: usize = 99;

impl Default for LeanRegressor {
    fn default() -> Self {
        Self {
            max_terms: MaxTerms::Auto,
            nu: 0.5,
            loss: LeanLoss::Auto,
            quantiles: None,
            tol: TOL,
            random_state: 0,
        }
    }
}

impl Default for LeanClassifier {
    fn default() -> Self {
        Self { max_terms: MaxTerms::Auto, class_weight: ClassWeight::Equal, tol: TOL, random_state: 0 }
    }
}

impl LeanRegressor {
    pub(super) fn levels(&self) -> &[f64] {
        self.quantiles.as_deref().unwrap_or_default()
    }

    /// Checks the parameters, for a y of this many columns.
    pub(super) fn check(&self, columns: usize) -> Result<()> {
        let levels = self.levels();
        require_fraction("nu", self.nu)?;
        require_positive("tol", self.tol)?;
        require((1..=MOST_COLUMNS).contains(&columns), "y", "from 1 to 256 columns wide", columns)?;
        require(levels.len() <= MOST_QUANTILES, "quantiles", "at most 99 levels", levels.len())?;
        let rise =
            levels.is_sorted_by(|a, b| a < b) && levels.iter().all(|&level| level > 0.0 && level < 1.0);
        require(rise, "quantiles", "rising levels in (0, 1)", format_args!("{levels:?}"))?;
        require(levels.is_empty() || columns == 1, "y", "one column wide to have quantiles", columns)
    }
}
