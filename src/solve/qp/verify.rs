//! Confirms in f64 what a solve found with a running gradient.
//!
//! Each point's gradient has an error bound, which grows with the changes that were added to it
//! since it was last exact. Only the points whose bound leaves the result in doubt are recomputed.

use super::state::{Extremes, State};
use crate::linalg::{Real, dot, spread_sample};
use crate::runtime::error::Result;

/// Rounding errors add up like a random walk, and the entries' bounds are some twenty times their
/// usual errors. Repeated rows break the first assumption, so this is raised if a probe shows it.
const FIRST_SAFETY: f64 = 1.5;
/// Points that are recomputed in any case, to test the bounds.
const PROBES: usize = 32;

pub(super) struct Doubts {
    /// For each point, a bound on its entries' errors, and `travel` when it was last exact.
    noise: Vec<f64>,
    exact_at: Vec<f64>,
    pub typical_noise: f64,
    safety: f64,
}

impl Doubts {
    /// For a gradient that is exact now and will be kept up in precision `T`.
    pub(super) fn new<T: Real>(state: &State) -> Self {
        let (problem, count) = (state.problem, state.fit.len());
        let mut noise = problem.source.noise::<T>(&problem.points);
        let largest = state.diagonal.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
        noise
            .iter_mut()
            .filter(|noise| **noise == 0.0)
            .for_each(|noise| *noise = 4.0 * T::ROUNDING * largest);
        let typical_noise = (dot(&noise, &noise) / count as f64).sqrt();
        Self { noise, exact_at: vec![state.travel; count], typical_noise, safety: FIRST_SAFETY }
    }

    fn at(&self, state: &State, point: usize) -> f64 {
        let travel = state.travel - self.exact_at[point];
        // An error that a point's entries share scales with its gradient, up to the whole change.
        let shared = (state.fit[point].abs() / state.diagonal[point].abs())
            .min((travel * state.fit.len() as f64).sqrt());
        self.safety * self.noise[point] * (travel.sqrt() + shared / 8.0)
    }

    /// The extremes of the gradient, at their worst within the bounds.
    pub(super) fn extremes(&self, state: &State) -> Extremes {
        let mut extremes = Extremes::NONE;
        (0..state.fit.len())
            .for_each(|point| extremes.include(&state.reach[point], state.fit[point], self.at(state, point)));
        extremes
    }

    /// Recomputes the points that could lie outside a band of width `allowed` about the middle of
    /// their group. No point may be dormant.
    pub(super) fn resolve(&mut self, state: &mut State, nominal: &Extremes, allowed: f64) -> Result<()> {
        let count = state.fit.len();
        let half = if state.problem.geometric { -allowed } else { allowed / 2.0 };
        let band = Extremes {
            rising: [0, 1].map(|g| nominal.middle(g) + half),
            falling: [0, 1].map(|g| nominal.middle(g) - half),
        };
        let mut probe = vec![false; count];
        spread_sample(count, PROBES, 0).into_iter().for_each(|point| probe[point] = true);
        loop {
            let doubtful = |&point: &usize| {
                let doubt = self.at(state, point);
                doubt > 0.0 && (probe[point] || state.involvement(point, &band) + doubt > 0.0)
            };
            let points: Vec<usize> = (0..count).filter(doubtful).collect();
            let before: Vec<(f64, f64)> =
                points.iter().map(|&point| (state.fit[point], self.at(state, point))).collect();
            state.refresh(&points)?;
            let mut surprise = 0.0f64;
            for (&point, (fit, doubt)) in points.iter().zip(before) {
                surprise = surprise.max((state.fit[point] - fit).abs() / doubt);
                self.exact_at[point] = state.travel;
            }
            if surprise <= 0.5 {
                return Ok(());
            }
            self.safety = (self.safety * 4.0 * surprise).min(1e12);
        }
    }
}
