//! How well some scores do on held-out rows, and how surely better than others.

use super::loss::{Loss, Targets};

/// A held-out error counts only linearly beyond this many standard deviations of y.
const WILD: f64 = 4.0;
/// The range of the factor on a classifier's scores, and the Newton steps that find it.
const TEMPERATURES: (f64, f64) = (0.1, 30.0);
const TEMPERATURE_STEPS: usize = 8;
/// The steps stop at a smaller relative change.
const SETTLED: f64 = 0.03;

#[derive(Clone, Default)]
pub(crate) struct Assessment {
    /// The mean squared error, or the log loss after `factor`.
    pub loss: f64,
    /// What the scores' distances from the baseline should be multiplied by: the inverse temperature.
    pub factor: f64,
    /// Each row's part of the loss.
    parts: Vec<f64>,
}

impl Assessment {
    /// The standard error of the difference between this loss and another on the same rows.
    pub(crate) fn doubt(&self, other: &Self) -> f64 {
        let mean = (self.loss - other.loss) / self.parts.len() as f64;
        let squares: f64 =
            self.parts.iter().zip(&other.parts).map(|(own, other)| (own - other - mean).powi(2)).sum();
        if squares.is_finite() { squares.sqrt() } else { 0.0 }
    }
}

impl Loss {
    /// `scores` has those of each of `rows`, one row after another.
    pub(crate) fn assess(&self, rows: &[usize], scores: &[f32]) -> Assessment {
        let total = rows.iter().map(|&row| f64::from(self.weights[row])).sum::<f64>().max(f64::MIN_POSITIVE);
        let each = || {
            rows.iter()
                .zip(scores.chunks_exact(self.outputs()))
                .map(|(&row, scores)| (row, f64::from(self.weights[row]) / total, scores))
        };
        let (mut parts, mut factor) = (Vec::with_capacity(rows.len()), 1.0);
        match &self.targets {
            Targets::Values { values, columns, .. } => parts.extend(each().map(|(row, share, scores)| {
                let errors = scores
                    .iter()
                    .zip(&values[row * columns..][..*columns])
                    .map(|(score, y)| f64::from(score - y).abs());
                share / *columns as f64
                    * errors.map(|error| error.min(WILD) * (2.0 * error - error.min(WILD))).sum::<f64>()
            })),
            Targets::Classes { index, .. } => {
                // Doubting one label in all keeps the factor finite where the rows are separable.
                let doubt = (rows.len() as f64 + 2.0).recip();
                for _ in 0..TEMPERATURE_STEPS {
                    let (mut slope, mut curvature) = (0.0, f64::MIN_POSITIVE);
                    parts.clear();
                    for (row, share, scores) in each() {
                        let [loss, first, second] = self.tempered(scores, index[row], factor, doubt);
                        (slope, curvature) = (slope + share * first, curvature + share * second.max(0.0));
                        parts.push(share * loss);
                    }
                    let next = (factor - slope / curvature).clamp(factor / 2.0, factor * 2.0);
                    if !next.is_finite() || (next / factor - 1.0).abs() < SETTLED {
                        break;
                    }
                    factor = next.clamp(TEMPERATURES.0, TEMPERATURES.1);
                }
            }
        }
        let loss: f64 = parts.iter().sum();
        Assessment { loss: if loss.is_nan() { f64::INFINITY } else { loss }, factor, parts }
    }

    /// One row's log loss at this factor, with its first two derivatives in the factor.
    fn tempered(&self, scores: &[f32], class: usize, factor: f64, doubt: f64) -> [f64; 3] {
        // Each class's logit and distance from its baseline. The first of two classes has neither.
        let scored = scores.iter().zip(&self.baseline).map(|(score, &base)| {
            let distance = f64::from(score - base);
            (f64::from(base) + factor * distance, distance)
        });
        let all = (scores.len() == 1).then_some((0.0, 0.0)).into_iter().chain(scored);
        let (top, count) =
            (all.clone().fold(f64::MIN, |top, pair| top.max(pair.0)), scores.len().max(2) as f64);
        let (mut mass, mut first, mut second, mut logit, mut distance) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for (k, (own, far)) in all.enumerate() {
            let (chance, target) = (
                f64::from(((own - top) as f32).exp()),
                doubt / count + f64::from(k == class) * (1.0 - doubt),
            );
            (mass, first, second) = (mass + chance, first + chance * far, second + chance * far * far);
            (logit, distance) = (logit + target * own, distance + target * far);
        }
        [mass.ln() + top - logit, first / mass - distance, second / mass - (first / mass).powi(2)]
    }
}
