//! What predicts: transform → terms → output.
//!
//! The transform turns a caller's columns into features. The terms turn a row of features into
//! *decision values*. The output turns those into values, quantiles, labels or probabilities.

pub(crate) mod basis;
mod calibration;
mod classes;
mod encoder;
pub(crate) mod expansion;
pub(crate) mod learned;
pub(crate) mod log_odds;
mod output;
mod query;
mod terms;
pub(crate) mod tube;

use serde::{Deserialize, Serialize};

use crate::data::Label;
use crate::runtime::error::{Error, Result};
pub use basis::Basis;
pub use calibration::{Band, Calibration, Shape};
pub use classes::Votes;
pub use encoder::{Encoder, Feature, Order, Part, Reading, Reason, Scaling, Step};
pub use expansion::Expansion;
pub use learned::{Curve, Curves, LearnedKernel, LearnedTerms};
pub use output::{Output, Regression, Response};
pub use query::Query;
pub use terms::Terms;
pub(crate) use tube::FittedTube;
pub use tube::Tube;

/// All that prediction needs of a fitted model, and nothing about its training.
///
/// It is immutable, and threads can share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictor {
    /// The names of the features, for a predictor that takes them without an encoder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) feature_names: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) encoder: Option<Encoder>,
    pub(crate) terms: Terms,
    pub(crate) output: Output,
}

/// Fails unless a part of a stored model agrees with the rest.
pub(crate) fn consistent(holds: bool, part: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Format(format!("it has inconsistent shapes or values in {part}"))) }
}

impl Predictor {
    pub(crate) fn new(terms: Terms, output: Output) -> Self {
        Self { feature_names: None, encoder: None, terms, output }
    }

    /// The step that turns raw columns into features, if there is one.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.encoder.as_ref()
    }

    /// What turns features into decision values.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// What turns decision values into predictions.
    pub fn output(&self) -> &Output {
        &self.output
    }

    /// The names of the input's columns, if they have any.
    pub fn column_names(&self) -> Option<&[String]> {
        self.encoder.as_ref().map(|encoder| &encoder.columns[..]).or(self.feature_names.as_deref())
    }

    /// The number of the input's columns.
    pub fn n_columns(&self) -> usize {
        self.column_names().map_or(self.terms.features(), <[_]>::len)
    }

    /// The number of kernel terms.
    pub fn n_terms(&self) -> usize {
        self.terms.n_terms()
    }

    /// A classifier's classes, in order. Empty for other models.
    pub fn classes(&self) -> &[Label] {
        self.output.classes()
    }

    /// A regressor's output.
    pub fn regression(&self) -> Option<&Regression> {
        if let Output::Values(regression) = &self.output { Some(regression) } else { None }
    }

    /// A regressor's responses, one for each column of y. Empty for other models.
    pub fn responses(&self) -> &[Response] {
        self.regression().map_or(&[], |regression| &regression.responses)
    }

    /// The first response's tube.
    pub(crate) fn tube(&self) -> Option<&FittedTube> {
        self.responses().first()?.tube.as_ref()
    }

    /// The tube's half-width, or its mean over the training rows if it varies.
    pub fn epsilon(&self) -> Option<f64> {
        self.responses().first()?.epsilon()
    }

    /// The conformal calibration, if there is one.
    pub fn calibration(&self) -> Option<Calibration> {
        self.regression()?.calibration
    }

    /// Whether each query must bring the values of the caller's own basis or width functions.
    pub(crate) fn needs_given_functions(&self) -> bool {
        self.terms.expansion().is_some_and(|expansion| expansion.basis == Basis::Given)
            || self.tube().is_some_and(FittedTube::is_given)
    }

    /// Checks everything that prediction relies on.
    pub(crate) fn check(&self) -> Result<()> {
        self.terms.check()?;
        self.output.check(&self.terms)?;
        let features = self.terms.features();
        consistent(self.feature_names.as_ref().is_none_or(|names| names.len() == features), "feature_names")?;
        self.encoder.iter().try_for_each(|encoder| encoder.check(Some(features)))
    }
}
