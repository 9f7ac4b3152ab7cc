//! From the parameters to a kernel as small as its accuracy allows: terms, channels and knots that
//! hardly move the scores are left out.

use std::f32::consts::LN_2;

use ndarray::Array2;

use super::Learned;
use super::channels::Channel;
use super::descent::Descent;
use super::loss::Targets;
use super::network::TILE;
use super::parameters::*;
use super::relocate::Activity;
use crate::predictor::{Curve, Curves, LearnedKernel};

/// The rows on which effects are measured.
const SAMPLE: usize = 2048;
/// The variance that leaving out terms may add to the scores, as a fraction of the noise's.
const ALLOWANCE: f64 = 3e-3;
/// The segments among which a curve's allowance is expected to be shared.
const SEGMENTS: f64 = 4.0;
/// A logit's noise is at least 2, where a probability is ½.
const LOGIT_NOISE: f32 = 2.0;

impl Descent<'_> {
    pub(crate) fn extract(&mut self) -> Learned {
        let Architecture { curves: channels, rank, outputs, .. } = self.network.architecture;
        let (activity, sensitivities) = self.probe();
        let network = &self.network;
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
        let (mut curves, mut kept, mut importances) = (Curves::default(), Vec::new(), Vec::new());
        let mut shift = vec![0.0; rank + outputs];
        for (k, (channel, sensitivity)) in channels.channels.iter().zip(sensitivities).enumerate() {
            let (mean, variance, values) = centre(channel, &network.curve_values[channel.nodes.clone()]);
            shift
                .iter_mut()
                .zip(network.map.row(k))
                .for_each(|(shift, &entry)| *shift += mean * f64::from(entry));
            let tolerance =
                self.recipe.coarseness / channels.channels.len() as f64 / sensitivity.max(f64::MIN_POSITIVE);
            if variance > tolerance {
                let (knots, values) = simplify(channel, values, tolerance / SEGMENTS);
                curves.push(Curve { feature: channel.feature, knots: &knots, values: &values });
                kept.push(k);
                importances.push((channel.feature, variance * sensitivity));
            }
        }
        intercepts.iter_mut().zip(&shift[rank..]).for_each(|(intercept, shift)| *intercept += shift);

        let used = if terms.is_empty() { 0 } else { rank };
        let kernel = LearnedKernel {
            curves,
            metric: Array2::from_shape_fn((kept.len(), used), |(k, r)| network.map.row(kept[k])[r]),
            centres: Array2::from_shape_fn((terms.len(), used), |(j, r)| {
                self.average[CENTRE].row(r)[terms[j]] - shift[r] as f32
            }),
            sharpness: Array2::from_shape_fn((terms.len(), used), |(j, r)| {
                LN_2 * network.sharpness.row(r)[terms[j]]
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

    /// For each output, the factor that measures it against its noise.
    fn units(&self) -> Vec<f32> {
        let outputs = self.loss.outputs();
        let noise = |output: usize| match self.loss.targets {
            Targets::Values { columns, .. } => self.noise[output.min(columns - 1)],
            Targets::Classes { .. } => LOGIT_NOISE,
        };
        (0..outputs).map(|output| (noise(output) * (outputs as f32).sqrt()).recip()).collect()
    }

    /// The terms' activity, and the mean square of the scores' slopes in each channel. Random signs
    /// on the outputs give the sum of their squares from one backward pass.
    fn probe(&mut self) -> (Activity, Vec<f64>) {
        self.network.load_curves(&self.average);
        self.network.load(&self.average);
        let (architecture, units) = (&self.network.architecture, self.units());
        let (mut activity, mut unused) = (Activity::new(architecture.terms), architecture.zeros());
        let (mut squares, rows) =
            (vec![0.0; architecture.channels()], &self.rows[..self.rows.len().min(SAMPLE)]);
        for tile in rows.chunks(TILE) {
            self.network.read(tile);
            self.network.forward(tile.len());
            activity.add(&self.network, tile.len());
            for i in 0..tile.len() {
                let slopes = self.network.scores.row_mut(i).iter_mut().zip(&units);
                slopes.for_each(|(slope, unit)| *slope = unit.copysign(self.random.normal()));
            }
            self.network.backward(tile, &mut unused);
            for i in 0..tile.len() {
                let slopes = squares.iter_mut().zip(self.network.inputs.row(i));
                slopes.for_each(|(square, &slope)| *square += f64::from(slope).powi(2) / rows.len() as f64);
            }
        }
        (activity, squares)
    }
}

/// A curve's mean and variance over the rows, and its values less that mean. A gap or a code that no
/// row had gets 0.
fn centre(channel: &Channel, values: &[f32]) -> (f64, f64, Vec<f32>) {
    let pairs =
        || values.iter().zip(&channel.counts).map(|(&value, &count)| (f64::from(value), f64::from(count)));
    let total: f64 = pairs().map(|(_, count)| count).sum();
    let mean = pairs().map(|(value, count)| value * count).sum::<f64>() / total;
    let variance = pairs().map(|(value, count)| (value - mean).powi(2) * count).sum::<f64>() / total;
    (
        mean,
        variance,
        pairs().map(|(value, count)| if count > 0.0 { (value - mean) as f32 } else { 0.0 }).collect(),
    )
}

/// Splits a number's curve at its worst knot until no segment adds more than `tolerance` to the mean
/// squared error, as in the Douglas-Peucker algorithm.
fn simplify(
    Channel { knots, counts, .. }: &Channel,
    values: Vec<f32>,
    tolerance: f64,
) -> (Vec<f64>, Vec<f32>) {
    if knots.len() < 3 {
        return (knots.clone(), values);
    }
    let total = f64::from(counts.iter().sum::<f32>());
    let (mut kept, mut pending) = (vec![0], vec![knots.len() - 1]);
    while let (Some(&from), Some(&to)) = (kept.last(), pending.last()) {
        let slope = f64::from(values[to] - values[from]) / (knots[to] - knots[from]);
        let miss =
            |k: usize| (f64::from(values[k] - values[from]) - slope * (knots[k] - knots[from])).powi(2);
        let error: f64 = (from + 1..to).map(|k| miss(k) * f64::from(counts[k])).sum();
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
