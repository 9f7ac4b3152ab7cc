//! From the parameters to a kernel as small as its accuracy allows: terms, channels and knots that
//! hardly move the scores are left out.

use std::f32::consts::LN_2;

use ndarray::Array2;

use super::Learned;
use super::descent::Descent;
use super::parameters::*;
use super::probe::{Effects, centre};
use crate::data::compact::rounded;
use crate::predictor::{Curve, Curves, LearnedKernel};

/// The variance that leaving out terms may add to the scores, as a fraction of the noise's.
const ALLOWANCE: f64 = 3e-3;
/// The segments among which a curve's allowance is expected to be shared.
const SEGMENTS: f64 = 4.0;
/// Above this noise, in standard deviations of y, a kernel loses nothing in half precision.
const HALF_PRECISION_NOISE: f32 = 0.03;
/// Knots are rounded to f32 if that moves none by more than this share of a segment.
const KNOT_SHIFT: f64 = 1e-4;

impl Descent<'_> {
    pub(crate) fn extract(&mut self) -> Learned {
        let Architecture { curves: channels, rank, outputs, .. } = self.network.architecture;
        let Effects { activity, weights, sensitivities, mut importances } = self.probe();
        let network = &self.network;
        let is_noisy = self.noise.iter().all(|&noise| noise > HALF_PRECISION_NOISE);
        let stored = |value: f32| if is_noisy { rounded(value) } else { value };
        let mut intercepts: Vec<f64> = self.average[INTERCEPT][..outputs].iter().map(|&b| b.into()).collect();

        let (mut lost, mut terms) = (0.0, Vec::new());
        for (term, worth) in activity.ranking(network, &self.units()) {
            lost += worth;
            if lost > ALLOWANCE {
                terms.push(term);
            } else {
                (0..outputs).for_each(|o| {
                    intercepts[o] += activity.mean(term) * f64::from(network.coefficients.row(o)[term])
                });
            }
        }

        // Each curve is centred, so that leaving it out, or meeting a value new to it, means its mean.
        let (mut curves, mut kept) = (Curves::default(), Vec::new());
        let mut shift = vec![0.0; rank + outputs];
        for (k, (channel, sensitivity)) in channels.channels.iter().zip(sensitivities).enumerate() {
            let weights = &weights[channel.nodes.clone()];
            let (mean, variance, values) = centre(&network.curve_values[channel.nodes.clone()], weights);
            shift
                .iter_mut()
                .zip(network.map.row(k))
                .for_each(|(shift, &entry)| *shift += mean * f64::from(entry));
            let tolerance =
                self.recipe.coarseness / channels.channels.len() as f64 / sensitivity.max(f64::MIN_POSITIVE);
            if variance > tolerance {
                let (knots, values) = simplify(&channel.knots, values, weights, tolerance / SEGMENTS);
                let values: Vec<f32> = values.into_iter().map(stored).collect();
                curves.push(Curve { feature: channel.feature, knots: &shortened(knots), values: &values });
                kept.push(k);
            }
        }
        intercepts.iter_mut().zip(&shift[rank..]).for_each(|(intercept, shift)| *intercept += shift);

        importances.retain(|pair| kept.iter().any(|&k| channels.channels[k].feature == pair.0));
        let used = if terms.is_empty() { 0 } else { rank };
        let kernel = LearnedKernel {
            curves,
            metric: Array2::from_shape_fn((kept.len(), used), |(k, r)| stored(network.map.row(kept[k])[r])),
            centres: Array2::from_shape_fn((terms.len(), used), |(j, r)| {
                stored(self.average[CENTRE].row(r)[terms[j]] - shift[r] as f32)
            }),
            sharpness: Array2::from_shape_fn((terms.len(), used), |(j, r)| {
                stored(LN_2 * network.sharpness.row(r)[terms[j]])
            }),
            linear: Array2::from_shape_fn((outputs, kept.len()), |(o, k)| {
                network.map.row(kept[k])[rank + o].into()
            }),
            coefficients: Array2::from_shape_fn((outputs, terms.len()), |(o, j)| {
                network.coefficients.row(o)[terms[j]].into()
            }),
        };
        Learned { kernel, intercepts, importances }
    }
}

fn shortened(knots: Vec<f64>) -> Vec<f64> {
    let single = |knot: &f64| f64::from(*knot as f32);
    let stays = |pair: &[f64]| {
        pair.iter().all(|knot| (single(knot) - knot).abs() <= KNOT_SHIFT * (pair[1] - pair[0]))
    };
    if knots.len() > 1 && knots.windows(2).all(stays) { knots.iter().map(single).collect() } else { knots }
}

/// Splits a number's curve at its worst knot until no segment adds more than `tolerance` to the mean
/// squared error, as in the Douglas-Peucker algorithm.
fn simplify(knots: &[f64], values: Vec<f32>, weights: &[f32], tolerance: f64) -> (Vec<f64>, Vec<f32>) {
    if knots.len() < 3 {
        return (knots.to_vec(), values);
    }
    let total = f64::from(weights.iter().sum::<f32>());
    let (mut kept, mut pending) = (vec![0], vec![knots.len() - 1]);
    while let (Some(&from), Some(&to)) = (kept.last(), pending.last()) {
        let slope = f64::from(values[to] - values[from]) / (knots[to] - knots[from]);
        let miss =
            |k: usize| (f64::from(values[k] - values[from]) - slope * (knots[k] - knots[from])).powi(2);
        let error: f64 = (from + 1..to).map(|k| miss(k) * f64::from(weights[k])).sum();
        match (from + 1..to).max_by(|&a, &b| miss(a).total_cmp(&miss(b))) {
            Some(worst) if error > tolerance * total => pending.push(worst),
            _ => kept.extend(pending.pop()),
        }
    }
    (
        kept.iter().map(|&k| knots[k]).collect(),
        kept.iter().chain([&knots.len()]).map(|&k| values[k]).collect(),
    )
}
