//! Checks in f64 what a solve found with running outputs.
//!
//! Each output has an error bound, which grows with the changes that were added to it since it was
//! last exact. Only the points whose bound leaves the result in doubt are recomputed. The bound
//! is statistical, and is tested on every output that is recomputed: `docs/algorithms.md` derives it.

use super::extremes::Extremes;
use super::state::State;
use crate::linalg::{Real, dot, spread_sample};
use crate::runtime::error::Result;

/// Rounding errors add up like a random walk, and the entries' bounds are some twenty times their
/// usual errors. Repeated rows break the first assumption, so this is raised if a probe shows it.
const FIRST_SAFETY: f64 = 1.5;
/// An error above this fraction of its bound discredits the bounds, which become this many times it.
const SURPRISE: f64 = 0.5;
const SAFETY_AFTER_SURPRISE: f64 = 4.0;
/// With this factor every output is in doubt.
const MOST_SAFETY: f64 = 1e12;
/// The share of an entry's bound that all entries of a row can have in common, from the rounding of
/// that row's own features.
const SHARED_NOISE: f64 = 1.0 / 8.0;
/// Summing exact entries errs by this many roundings of the largest.
const SUMMING_ROUNDINGS: f64 = 4.0;
/// Points that are recomputed in any case, to test the bounds.
const PROBES: usize = 32;

pub(super) struct ErrorBounds {
    /// For each point, a bound on its entries' errors, and `travel` when it was last exact.
    noise: Vec<f64>,
    exact_at: Vec<f64>,
    pub typical_noise: f64,
    /// `travel` when the doubtful points were last recomputed.
    resolved_at: f64,
    /// Whether the entries are f32.
    pub single: bool,
    safety: f64,
    root_count: f64,
}

impl ErrorBounds {
    /// For outputs that are exact now and will be kept up in precision `T`.
    pub(super) fn new<T: Real>(state: &State) -> Self {
        let (problem, count) = (state.problem, state.outputs.len());
        let mut noise = problem.source.noise::<T>(&problem.points);
        let largest = state.diagonal.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
        let exact = noise.iter_mut().filter(|noise| **noise == 0.0);
        exact.for_each(|noise| *noise = SUMMING_ROUNDINGS * T::ROUNDING * largest);
        let typical_noise = (dot(&noise, &noise) / count as f64).sqrt();
        Self {
            noise,
            exact_at: vec![state.travel; count],
            typical_noise,
            resolved_at: state.travel,
            single: T::SINGLE,
            safety: FIRST_SAFETY,
            root_count: (count as f64).sqrt(),
        }
    }

    /// A typical bound among the points that matter.
    pub(super) fn typical(&self, state: &State) -> f64 {
        self.typical_noise * (state.travel - self.resolved_at).sqrt()
    }

    #[inline]
    fn at(&self, state: &State, point: usize) -> f64 {
        let walk = (state.travel - self.exact_at[point]).sqrt();
        // An error that a point's entries share scales with its output, up to the whole change.
        let shared = (state.outputs[point] / state.diagonal[point]).abs().min(walk * self.root_count);
        self.safety * self.noise[point] * (walk + SHARED_NOISE * shared)
    }

    /// The extremes of the gradient, at their worst within the bounds.
    pub(super) fn extremes(&self, state: &State) -> Extremes {
        let mut extremes = Extremes::NONE;
        for (point, own) in state.linear_terms.iter().enumerate() {
            extremes.include(own, state.outputs[point], self.at(state, point));
        }
        extremes
    }

    /// Recomputes the points that could lie outside a band of width `allowed` about the middle of
    /// their group, or for a distance all that could lie near it. No point may be shrunk.
    pub(super) fn resolve(&mut self, state: &mut State, nominal: &Extremes, allowed: f64) -> Result<()> {
        let count = state.outputs.len();
        self.resolved_at = state.travel;
        let half = if state.problem.gives_distance { -allowed } else { allowed / 2.0 };
        let band = Extremes {
            rising: [0, 1].map(|g| nominal.middle(g) + half),
            falling: [0, 1].map(|g| nominal.middle(g) - half),
        };
        let mut probe = vec![false; count];
        spread_sample(count, PROBES, 0).into_iter().for_each(|point| probe[point] = true);
        loop {
            let doubtful = |&(point, bound): &(usize, f64)| {
                bound > 0.0 && (probe[point] || state.involvement(point, &band) + bound > 0.0)
            };
            let bounds = (0..count).map(|point| (point, self.at(state, point)));
            let (points, bounds): (Vec<usize>, Vec<f64>) = bounds.filter(doubtful).unzip();
            let before = crate::linalg::gather(&state.outputs, &points);
            state.refresh(&points)?;
            let mut worst = 0.0f64;
            for ((&point, before), bound) in points.iter().zip(before).zip(bounds) {
                worst = worst.max((state.outputs[point] - before).abs() / bound);
                self.exact_at[point] = state.travel;
            }
            if worst <= SURPRISE {
                return Ok(());
            }
            self.safety = (self.safety * SAFETY_AFTER_SURPRISE * worst).min(MOST_SAFETY);
        }
    }
}
