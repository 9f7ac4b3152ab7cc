//! The end of a predictor: what its decision values mean.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::{Calibration, FittedTube, Shape, Terms, Votes, consistent};
use crate::data::Label;
use crate::runtime::error::{Result, invalid};

/// How decision values become predictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Output {
    /// A decision value for each response, then one for each quantile.
    Values(Regression),
    /// A decision value for each pair of classes.
    Votes(Votes),
    /// A logit for each of these classes. Two classes have one logit, the second's.
    Softmax(Vec<Label>),
    /// One decision value, which is negative for outliers.
    Inlier,
}

/// A regressor's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Regression {
    /// One for each column of y.
    pub responses: Vec<Response>,
    /// The ascending levels of the quantiles, if there is one response.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<f64>,
    /// What makes a prediction interval of the tube or the quantiles, if there is one response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
}

/// What is known of one column of y, beside its decision value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Response {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tube: Option<FittedTube>,
    /// The range that the prediction and its quantiles are held to. The tube and the interval stand
    /// about the clipped prediction, and may pass it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<[f64; 2]>,
}

impl Response {
    /// The tube's half-width, or its mean over the training rows if it varies.
    pub fn epsilon(&self) -> Option<f64> {
        self.tube.as_ref().map(|tube| tube.mean)
    }

    fn clipped(&self, value: f64) -> f64 {
        self.clip.map_or(value, |[least, greatest]| value.clamp(least, greatest))
    }
}

impl Regression {
    pub(crate) fn new(responses: Vec<Response>, quantiles: Vec<f64>) -> Self {
        Self { responses, quantiles, calibration: None }
    }

    /// One row's predictions, then its quantiles, which are sorted so that they never cross.
    pub(super) fn predict(&self, decisions: ArrayView1<f64>, out: &mut [f64]) {
        let last = self.responses.len() - 1;
        for (k, (out, &decision)) in out.iter_mut().zip(decisions).enumerate() {
            *out = self.responses[k.min(last)].clipped(decision);
        }
        out[last + 1..].sort_unstable_by(f64::total_cmp);
    }

    /// Checks that there is a band of the shape that `calibration` stretches.
    pub(crate) fn admits(&self, calibration: &Calibration) -> Result<()> {
        calibration.check()?;
        if self.responses.len() > 1 {
            return Err(invalid("model", "predicts several columns, and an interval is for one"));
        }
        if calibration.shape == Shape::Quantiles && self.quantiles.is_empty() {
            return Err(invalid("model", "has no quantiles to calibrate"));
        }
        Ok(())
    }

    fn check(&self, terms: &Terms) -> Result<()> {
        let (responses, levels) = (self.responses.len(), &self.quantiles);
        consistent(responses > 0 && responses + levels.len() == terms.outputs(), "output")?;
        let ascend = levels.is_sorted() && levels.iter().all(|&level| level > 0.0 && level < 1.0);
        consistent(levels.is_empty() || (responses == 1 && ascend), "quantiles")?;
        for response in &self.responses {
            let ordered = |[least, greatest]: [f64; 2]| least <= greatest && (greatest - least).is_finite();
            consistent(response.clip.is_none_or(ordered), "clip")?;
            response.tube.iter().try_for_each(|tube| tube.check(terms.features()))?;
        }
        self.calibration.iter().try_for_each(|calibration| self.admits(calibration))
    }
}

impl Output {
    /// The output of a regressor with one response.
    pub(crate) fn value(tube: Option<FittedTube>, clip: Option<[f64; 2]>) -> Self {
        Self::Values(Regression::new(vec![Response { tube, clip }], Vec::new()))
    }

    /// A classifier's classes, in order. Empty for other models.
    pub fn classes(&self) -> &[Label] {
        match self {
            Self::Votes(Votes { classes, .. }) | Self::Softmax(classes) => classes,
            Self::Values(_) | Self::Inlier => &[],
        }
    }

    pub(super) fn check(&self, terms: &Terms) -> Result<()> {
        let classes = self.classes().len();
        let grouped = terms.expansion().map_or(0, |expansion| expansion.counts.len());
        consistent(grouped == 0 || (grouped == classes && matches!(self, Self::Votes(_))), "n_support")?;
        let expected = match self {
            Self::Values(regression) => return regression.check(terms),
            Self::Votes(_) => classes * classes.saturating_sub(1) / 2,
            Self::Softmax(_) if classes > 2 => classes,
            Self::Softmax(_) => classes / 2,
            Self::Inlier => 1,
        };
        if let Self::Votes(Votes { log_odds: Some(log_odds), .. }) = self {
            log_odds.check(expected)?;
        }
        consistent(expected > 0 && expected == terms.outputs(), "output")
    }
}
