//! The fitted model.

use ndarray::{Array1, Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::{Estimator, Report};
use crate::data::{Input, Label, Points};
use crate::predictor::{Encoder, Expansion, FittedTube};
use crate::runtime::error::Result;

/// A fitted model: named columns → scaling and one-hot encoding → kernel expansion → output.
///
/// It is immutable, and threads can share it.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) estimator: Estimator,
    pub(crate) encoder: Option<Encoder>,
    pub(crate) feature_names: Option<Vec<String>>,
    pub(crate) expansion: Expansion,
    pub(crate) output: Output,
    /// Regression only: the coefficients of the unpenalised basis, and the tube.
    pub(crate) basis_coef: Vec<f64>,
    pub(crate) tube: Option<FittedTube>,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) report: Report,
    /// What a front end wants kept with the model. The crate does not read it.
    pub(crate) notes: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Output {
    Value,
    Label(Vec<Label>),
    Inlier,
}

/// A conformal interval: the prediction ± `scale`·(the tube's half-width + `floor`).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The probability with which the interval holds a new target.
    pub coverage: f64,
    /// The conformal quantile of the scaled residuals.
    pub scale: f64,
    /// Keeps the interval open where the tube is not.
    pub floor: f64,
}

impl Model {
    pub(crate) fn new(estimator: Estimator, expansion: Expansion, output: Output, report: Report) -> Self {
        let (basis_coef, notes) = (Vec::new(), serde_json::Value::Null);
        Self {
            estimator,
            encoder: None,
            feature_names: None,
            expansion,
            output,
            basis_coef,
            tube: None,
            calibration: None,
            report,
            notes,
        }
    }

    /// Regression values, or +1 for inliers and −1 for outliers.
    pub fn predict<'a>(&'a self, x: impl Into<Input<'a>>) -> Result<Array1<f64>> {
        self.query(x).values()
    }

    /// A classifier's labels.
    pub fn classify<'a>(&'a self, x: impl Into<Input<'a>>) -> Result<Vec<&'a Label>> {
        self.query(x).labels()
    }

    /// The kernel expansion's values: one column, or one for each pair of three or more classes.
    pub fn decision_function<'a>(&'a self, x: impl Into<Input<'a>>) -> Result<Array2<f64>> {
        self.query(x).decisions()
    }

    /// The parameters that the model was fitted with.
    pub fn estimator(&self) -> &Estimator {
        &self.estimator
    }

    /// How the fit ended, with its certificate.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The training rows that have a non-zero coefficient, grouped by class if there are classes.
    pub fn support(&self) -> &[usize] {
        &self.expansion.support
    }

    /// Those rows' features, unless the kernel is precomputed.
    pub fn support_vectors(&self) -> Option<&Points> {
        self.expansion.vectors.as_ref()
    }

    /// The coefficients, in scikit-learn's layout and signs.
    pub fn dual_coef(&self) -> ArrayView2<'_, f64> {
        self.expansion.coefficients.view()
    }

    /// The constant of each decision function.
    pub fn intercept(&self) -> &[f64] {
        &self.expansion.intercepts
    }

    /// The value of gamma that was used.
    pub fn gamma(&self) -> f64 {
        self.expansion.gamma
    }

    /// The coefficients of the unpenalised basis.
    pub fn basis_coef(&self) -> &[f64] {
        &self.basis_coef
    }

    /// The tube's half-width, or its mean over the training rows if it varies.
    pub fn epsilon(&self) -> Option<f64> {
        self.tube.as_ref().map(|tube| tube.mean)
    }

    /// A classifier's classes, in order. Empty for other models.
    pub fn classes(&self) -> &[Label] {
        if let Output::Label(classes) = &self.output { classes } else { &[] }
    }

    /// The step that turns raw columns into features, if the model has one.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.encoder.as_ref()
    }

    /// The model with `encoder` applied to its input first.
    pub fn with_encoder(self, encoder: Encoder) -> Result<Self> {
        encoder.check(Some(self.expansion.features))?;
        Ok(Self { encoder: Some(encoder), ..self })
    }

    /// The conformal calibration, if the model has one.
    pub fn calibration(&self) -> Option<Calibration> {
        self.calibration
    }
}
