//! The way out of a crawl where K is of low rank: a jump to the interior-point method's solution.

use super::Decomposition;
use super::stopping::Standing;
use crate::linalg::{Real, dot};
use crate::runtime::error::Result;
use crate::solve::qp::interior_point;
use crate::solve::qp::low_rank::LowRank;
use crate::solve::qp::verify::ErrorBounds;

/// The factor's error in an output, in allowed violations: what is sought, and what is still of use.
const SOUGHT_ERROR: f64 = 1.0;
const USEFUL_ERROR: f64 = 100.0;

impl<T: Real> Decomposition<'_, '_, T> {
    /// Jumps, if a factor of this rank is near enough to K.
    pub(super) fn jump(&mut self, rank: usize, standing: &Standing) -> Result<()> {
        let state = &mut *self.state;
        let low_rank = self.low_rank.get_or_insert_with(|| LowRank::new(state));
        let allowed = standing.aim() / norm(&state.coefficients).max(low_rank.norm_sought);
        if low_rank.extend(state, rank, SOUGHT_ERROR * allowed)? > USEFUL_ERROR * allowed {
            return Ok(());
        }
        self.active.unshrink(state)?;
        state.refresh_all()?;
        if let Some(values) = interior_point::solve(state, low_rank, self.settings.tol)? {
            // The factor's error grows with the coefficients, which may be far larger than they are now.
            let coefficients = state.coefficients_of(&values);
            low_rank.norm_sought = norm(&coefficients);
            if state.move_if_better(values, &coefficients)? {
                self.effort.jumped();
                self.momentum.forget();
            }
        }
        self.bounds = ErrorBounds::new::<T>(state);
        self.stagnation.forget_best();
        Ok(())
    }
}

fn norm(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}
