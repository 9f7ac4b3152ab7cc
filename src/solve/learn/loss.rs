//! What the scores are asked to fit: the targets, and the slopes of their likelihood.

use std::f32::consts::LOG2_E;

use crate::linalg::{Panel, raise};

/// The weight of a tile in the running size of the errors.
const NOISE_RATE: f32 = 0.02;
/// Smaller errors, in standard deviations of y, are lost in f32.
const LEAST_NOISE: f32 = 1e-4;
/// The weight of a quantile's pinball loss beside the value's log likelihood.
const PINBALL: f32 = 2.0;

/// The learning rows' targets.
pub(crate) enum Targets {
    /// `columns` standardised values for each row. Each score after theirs is the distance from the
    /// first score to a quantile.
    Values { values: Vec<f32>, columns: usize, quantiles: Vec<f32> },
    /// Each row's class. Two classes have one score, the log odds of the second.
    Classes { index: Vec<usize>, count: usize },
}

pub(crate) struct Loss {
    pub targets: Targets,
    pub weights: Vec<f32>,
    /// The rows to learn from: those whose weight is not 0. Their mean weight is 1.
    pub rows: Vec<usize>,
    /// The scores of a model that knows nothing about x.
    pub baseline: Vec<f32>,
}

impl Loss {
    pub(crate) fn new(targets: Targets, weights: Vec<f32>) -> Self {
        let rows: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
        let baseline = match &targets {
            Targets::Values { columns, quantiles, .. } => vec![0.0; columns + quantiles.len()],
            Targets::Classes { index, count } => {
                let mut totals = vec![1e-3; *count];
                index.iter().zip(&weights).for_each(|(&class, &weight)| totals[class] += f64::from(weight));
                let reference =
                    if *count == 2 { totals.remove(0) } else { rows.len() as f64 / *count as f64 };
                totals.iter().map(|total| (total / reference).ln() as f32).collect()
            }
        };
        Self { targets, weights, rows, baseline }
    }

    pub(crate) fn outputs(&self) -> usize {
        self.baseline.len()
    }

    pub(crate) fn classifies(&self) -> bool {
        matches!(self.targets, Targets::Classes { .. })
    }

    /// Replaces the scores of `rows` by the slopes of the negative log likelihood, times `share`.
    ///
    /// A value's likelihood is Huber's, which bends at `outlier` times `noise`. That follows the size
    /// of the errors, so that a prior means the same on any target.
    pub(super) fn slopes(
        &self,
        rows: &[usize],
        scores: &mut Panel<f32>,
        noise: &mut [f32],
        outlier: f32,
        share: f32,
    ) {
        match &self.targets {
            Targets::Values { values, columns, quantiles } => {
                for (i, &row) in rows.iter().enumerate().filter(|_| !quantiles.is_empty()) {
                    let (scores, weight) =
                        (scores.row_mut(i), PINBALL * share * self.weights[row] / noise[0]);
                    let residual = values[row] - scores[0];
                    for (score, level) in scores[1..].iter_mut().zip(quantiles) {
                        *score = weight * (f32::from(*score > residual) - level);
                    }
                }
                for (c, noise) in noise.iter_mut().enumerate().take(*columns) {
                    let (mut square, mut total, unit) = (0.0, f32::MIN_POSITIVE, noise.recip());
                    for (i, &row) in rows.iter().enumerate() {
                        let (score, weight) = (&mut scores.row_mut(i)[c], self.weights[row]);
                        let error = ((*score - values[row * columns + c]) * unit).clamp(-outlier, outlier);
                        *score = unit * share * weight * error;
                        (square, total) = (square + weight * error * error, total + weight);
                    }
                    *noise = (*noise * (1.0 + NOISE_RATE * (square / total - 1.0)).sqrt()).max(LEAST_NOISE);
                }
            }
            Targets::Classes { index, count } => {
                probabilities(scores, rows.len(), *count);
                for (i, &row) in rows.iter().enumerate() {
                    let (slopes, weight) =
                        (&mut scores.row_mut(i)[..self.outputs()], share * self.weights[row]);
                    if *count == 2 {
                        slopes[0] -= index[row] as f32
                    } else {
                        slopes[index[row]] -= 1.0
                    }
                    slopes.iter_mut().for_each(|slope| *slope *= weight);
                }
            }
        }
    }
}

/// Replaces logits by the probabilities of their classes.
fn probabilities(scores: &mut Panel<f32>, rows: usize, classes: usize) {
    // Smaller probabilities would only make subnormal slopes, which are slow.
    const LEAST_LOGIT: f32 = -20.0;
    if classes == 2 {
        return (0..rows)
            .for_each(|i| scores.set(i, 0, 1.0 / (1.0 + (-scores.row(i)[0].max(LEAST_LOGIT)).exp())));
    }
    for i in 0..rows {
        let scores = &mut scores.row_mut(i)[..classes];
        let top = scores.iter().copied().fold(f32::MIN, f32::max);
        scores.iter_mut().for_each(|score| *score = (*score - top).max(LEAST_LOGIT) * LOG2_E);
    }
    let length = rows * scores.stride;
    raise(&mut scores[..length]);
    for i in 0..rows {
        let (scores, padding) = scores.row_mut(i).split_at_mut(classes);
        let total = scores.iter().sum::<f32>().recip();
        scores.iter_mut().for_each(|score| *score *= total);
        padding.fill(0.0);
    }
}
