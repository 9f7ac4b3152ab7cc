//! Adam, with a Gaussian prior on each parameter whose precision is learned too.
//!
//! The mean square of a parameter's batch gradients estimates the information h that the rows hold
//! on it. A group of parameters θ with the prior precision λ then has γ = Σ h / (h + λ) that are well
//! determined, and the evidence is greatest at λ = γ / ‖θ‖² (MacKay's update). So each grid of each
//! curve, the metric, the shapes and the coefficients get the penalty that the data call for.

use std::ops::Range;

use fearless_simd::dispatch;

use crate::linalg::{Panel, level};

/// The weights of a new gradient in its running mean and mean square.
const MEAN_RATE: f32 = 0.07;
const SQUARE_RATE: f32 = 0.01;
/// Keeps the mean square clear of the subnormal numbers, and a step's divisor of 0.
const LEAST_SLOPE: f32 = 1e-15;
const LEAST_SIZE: f32 = 1e-7;
/// Each update takes a precision this share of the way, in its logarithm, to at most `LEAP` times itself.
const DAMPING: f32 = 0.15;
const LEAP: f32 = 4.0;
/// A group starts as if this many of its parameters were well determined.
const PRIOR_COUNT: f32 = 0.6;

/// The optimiser's state for one group of parameters.
#[derive(Clone)]
pub(super) struct Adam {
    mean: Panel<f32>,
    square: Panel<f32>,
    precision: Panel<f32>,
    steps: i32,
}

/// The sizes of one step.
pub(super) struct Step {
    pub rate: f32,
    /// The prior's weight beside the batch's mean loss: one over the rows.
    pub prior: f32,
    /// The weight of the new parameters in their running average.
    pub averaging: f32,
}

impl Adam {
    pub(super) fn new(zeros: &Panel<f32>, precision: f32) -> Self {
        let mut adam =
            Self { mean: zeros.clone(), square: zeros.clone(), precision: zeros.clone(), steps: 0 };
        adam.precision.fill(precision);
        adam
    }

    /// Moves `values` and their `average`, and clears `gradient`.
    pub(super) fn step(
        &mut self,
        values: &mut [f32],
        gradient: &mut [f32],
        average: &mut [f32],
        step: &Step,
    ) {
        self.steps = self.steps.saturating_add(1);
        let (rate, prior) =
            (step.rate / (1.0 - (1.0 - MEAN_RATE).powi(self.steps.min(500))), step.rate * step.prior);
        let (unbias, averaging) = (self.unbias(), step.averaging);
        let Self { mean, square, precision, .. } = self;
        dispatch!(level(), _simd => {
            let state = mean.iter_mut().zip(square.iter_mut()).zip(precision.iter());
            for (((value, slope), average), ((mean, square), precision)) in values.iter_mut().zip(gradient).zip(average).zip(state) {
                let slope = std::mem::take(slope) + LEAST_SLOPE;
                *mean += MEAN_RATE * (slope - *mean);
                *square += SQUARE_RATE * (slope * slope - *square);
                // The prior is taken implicitly, which is stable however strong it is.
                let size = (unbias * *square).sqrt() + LEAST_SIZE;
                *value = (*value * size - rate * *mean) / (size + prior * precision);
                *average += averaging * (*value - *average);
            }
        });
    }

    fn unbias(&self) -> f32 {
        (1.0 - (1.0 - SQUARE_RATE).powi(self.steps.min(2000))).recip()
    }

    /// Updates the precision that the parameters `group` share. `information` turns a mean square
    /// into h. `strength` is a factor on γ, and `floor` is added to ‖θ‖².
    pub(super) fn reweigh(
        &mut self,
        group: Range<usize>,
        values: &[f32],
        information: f32,
        strength: f32,
        floor: f32,
    ) {
        let (old, information) = (self.precision[group.start], information * self.unbias());
        let determined: f32 =
            self.square[group.clone()].iter().map(|square| 1.0 - old / (information * square + old)).sum();
        let size: f32 = values[group.clone()].iter().map(|value| value * value).sum();
        let change = (strength * determined + PRIOR_COUNT) / (size + floor) / old;
        self.precision[group].fill(old * change.clamp(LEAP.recip(), LEAP).powf(DAMPING));
    }
}
