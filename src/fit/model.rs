//! The result of a fit: a predictor, and the account of its training beside it.

use std::ops::Deref;

use ndarray::ArrayView2;

use super::{Estimator, Report};
use crate::data::Points;
use crate::predictor::{Calibration, Encoder, Expansion, Output, Predictor, Terms};
use crate::runtime::error::{Result, invalid};

/// A fitted model: a [`Predictor`], whose methods it has, with the parameters and the report of its fit.
///
/// It is immutable, and threads can share it.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) predictor: Predictor,
    pub(crate) estimator: Estimator,
    pub(crate) report: Report,
    /// What a front end wants kept with the model. The crate does not read it.
    pub(crate) notes: serde_json::Map<String, serde_json::Value>,
}

impl Deref for Model {
    type Target = Predictor;

    fn deref(&self) -> &Predictor {
        &self.predictor
    }
}

impl Model {
    pub(crate) fn new(estimator: Estimator, terms: impl Into<Terms>, output: Output, report: Report) -> Self {
        Self { predictor: Predictor::new(terms.into(), output), estimator, report, notes: Default::default() }
    }

    /// The predictor alone, without the account of its training.
    pub fn into_predictor(self) -> Predictor {
        self.predictor
    }

    /// The parameters that the model was fitted with.
    pub fn estimator(&self) -> &Estimator {
        &self.estimator
    }

    /// How the fit ended, with its certificate.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The model with `encoder` applied to its input first.
    pub fn with_encoder(mut self, encoder: Encoder) -> Result<Self> {
        encoder.check(Some(self.terms().features()))?;
        (self.predictor.encoder, self.predictor.feature_names) = (Some(encoder), None);
        Ok(self)
    }

    /// The model with prediction intervals.
    pub fn with_calibration(mut self, calibration: Calibration) -> Result<Self> {
        let Output::Values(regression) = &mut self.predictor.output else {
            return Err(invalid("model", "is not a regressor, so it cannot have intervals"));
        };
        regression.admits(&calibration)?;
        regression.calibration = Some(calibration);
        Ok(self)
    }
}

/// scikit-learn's attributes. They are empty unless the terms are an [`Expansion`].
impl Model {
    fn expansion(&self) -> Option<&Expansion> {
        self.terms().expansion()
    }

    /// The training rows that have a non-zero coefficient, grouped by class if there are classes.
    pub fn support(&self) -> &[usize] {
        self.expansion().map_or(&[], |expansion| &expansion.support)
    }

    /// Those rows' features, unless the kernel is precomputed.
    pub fn support_vectors(&self) -> Option<&Points> {
        self.expansion()?.vectors.as_ref()
    }

    /// The coefficients, in scikit-learn's layout and signs.
    pub fn dual_coef(&self) -> ArrayView2<'_, f64> {
        self.expansion()
            .map_or_else(|| ndarray::aview2::<f64, 0>(&[]), |expansion| expansion.coefficients.view())
    }

    /// The constant of each decision function.
    pub fn intercept(&self) -> &[f64] {
        self.expansion().map_or(&[], |expansion| &expansion.intercepts)
    }

    /// The value of gamma that was used, or 0 if there is none.
    pub fn gamma(&self) -> f64 {
        self.expansion().map_or(0.0, |expansion| expansion.gamma)
    }

    /// The coefficients of the unpenalised basis.
    pub fn basis_coef(&self) -> &[f64] {
        self.expansion().map_or(&[], |expansion| &expansion.basis_coef)
    }
}
