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
        let allowed = standing.aim() / dot(&state.coefficients, &state.coefficients).sqrt();
        if low_rank.extend(state, rank, SOUGHT_ERROR * allowed)? > USEFUL_ERROR * allowed {
            return Ok(());
        }
        self.active.unshrink(state)?;
        state.refresh_all()?;
        if let Some(values) = interior_point::solve(state, low_rank, self.settings.tol)? {
            values.into_iter().enumerate().for_each(|(k, value)| state.set(k, value));
            self.active.update_outputs(state, &state.all())?;
            // If the time runs out from here on, the levels must be those of the new values.
            state.report(state.extremes(&state.all()));
            state.refresh_all()?;
            self.effort.jumped();
            self.momentum.forget();
        }
        self.bounds = ErrorBounds::new::<T>(state);
        self.stagnation.forget_best();
        Ok(())
    }
}
