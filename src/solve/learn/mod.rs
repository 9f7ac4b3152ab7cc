//! Learning a kernel from the data. The scores
//!
//! ```text
//! f(x) = b + vᵀu + Σⱼ αⱼ exp(−Σᵣ sⱼᵣ (zᵣ − cⱼᵣ)²)      where  uₖ = curveₖ(x)  and  z = Wᵀu
//! ```
//!
//! are fitted in every parameter at once, by a [`Descent`] in f32. The problem is not convex, so
//! nothing here is certified. [`finish`](super::finish) solves for b, v and α afterwards.

mod adam;
mod assessment;
mod channels;
mod descent;
mod extract;
mod knots;
mod loss;
mod network;
mod parameters;
mod probe;
mod random;
mod refine;
mod relocate;
mod start;
#[cfg(test)]
mod tests;

pub(crate) use assessment::Assessment;
pub(crate) use channels::{Channels, Feature};
pub(crate) use descent::Descent;
pub(crate) use loss::{Loss, Targets};
pub(crate) use random::Random;

use crate::predictor::LearnedKernel;

/// How one kernel is learned.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub terms: usize,
    /// The length of z.
    pub rank: usize,
    pub steps: usize,
    /// The rows in a step, unless that is more than half of them.
    pub batch: usize,
    /// Steps of [`Descent::refine`] after those. A kernel that has any keeps its curves straight.
    pub refinements: usize,
    /// The terms' first sharpness, against one at which neighbours overlap well.
    pub sharpness: f32,
    /// The size of a unit change in the metric.
    pub metric_step: f32,
    /// The standard deviation of the noise that is added to u, which smooths the fit.
    pub input_noise: f32,
    /// A factor on the priors' strength.
    pub shrinkage: f32,
    /// What a channel must gain in log likelihood, for each factor e in its size.
    pub channel_price: f32,
    /// Errors beyond this many times their usual size count only linearly.
    pub outlier: f32,
    /// The variance that leaving out knots may add to the scores, as a fraction of the noise's.
    pub coarseness: f64,
}

/// A kernel with the intercepts that go with it.
pub(crate) struct Learned {
    pub kernel: LearnedKernel,
    pub intercepts: Vec<f64>,
    /// Features, with the variance of the scores that is due to each.
    pub importances: Vec<(usize, f64)>,
}
