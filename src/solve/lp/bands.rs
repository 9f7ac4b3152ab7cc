//! The range of slack over which each side's loss is smoothed.
//!
//! A Newton step is sound where several sides in the zone bear on each term. One band for all would
//! crowd the zone where rows are dense or residuals small, and leave it empty elsewhere. So each side's
//! band follows its *leverage*, (cₜ/bandₜ)·aₜᵀH⁻¹aₜ: the share of a term that it bears when in the zone.

use super::Problem;

/// The zone should have this many sides for each term. With fewer, steps overshoot.
pub(super) const ZONE_PER_TERM: f64 = 7.0;
/// Tied targets can keep the zone full however narrow a band is.
const LEAST: f64 = 1e-7;
/// A band is halved if it is this many times too wide. One that stays as it is leaves its part of the
/// Hessian unchanged.
const TOO_WIDE: f64 = 1.3;
/// A side that no term reaches has no leverage, until its own column enters. So a band stops narrowing
/// once it is this many times narrower than the mean.
const MOST_AHEAD: f64 = 2.0;

pub(super) struct Bands {
    /// For each side, 1 over its band.
    pub rates: Vec<f64>,
}

impl Bands {
    pub(super) fn equal(problem: &Problem, band: f64) -> Self {
        Self { rates: vec![band.recip(); problem.sides()] }
    }

    /// The harmonic mean.
    pub(super) fn mean(&self) -> f64 {
        self.rates.len() as f64 / self.rates.iter().sum::<f64>()
    }

    /// Halves each band that is too wide, given aᵀH⁻¹a for each row. False if none is.
    pub(super) fn narrow(&mut self, problem: &Problem, variances: &[f64]) -> bool {
        let (most, mut narrowed) = ((MOST_AHEAD / self.mean()).min(LEAST.recip()), false);
        for ((rate, cost), variance) in
            self.rates.iter_mut().zip(&problem.costs).zip(variances.iter().cycle())
        {
            if TOO_WIDE * ZONE_PER_TERM * variance * cost * *rate < 1.0 && *rate <= most {
                (*rate, narrowed) = (2.0 * *rate, true);
            }
        }
        narrowed
    }

    pub(super) fn widen(&mut self) {
        self.rates.iter_mut().for_each(|rate| *rate /= 2.0);
    }
}
