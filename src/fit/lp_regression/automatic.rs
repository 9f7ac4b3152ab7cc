//! The automatic C: its budget of terms, its highest value, and where the walk to it starts.
//!
//! A high C gives noisy rows a term each, and solves near that regime are the slowest there are. So
//! the walk starts from an estimate of where that begins.

use std::ops::RangeInclusive;

use super::formulation::Formulation;
use super::ladder::{self, DEEPEST};
use super::rows::Rows;
use super::{Loss, ties};
use crate::fit::Model;
use crate::runtime::error::Result;
use crate::solve::lp::{Log, Settings, Solution};

/// The C that suits ordinary rows of weight 1, under the usual gamma.
const TOP_COST: f64 = 10.0;
/// Up to this many rows, the budget is no guard against noise, and the noise is quick to estimate.
const FEW_ROWS: RangeInclusive<usize> = 8..=128;
/// Then a row's cost is at most this times the signal over the noise, in standard deviations. It is
/// never held below `LEAST_CEILING`, where the first terms enter.
const NOISE_COST: f64 = 2.8;
const LEAST_CEILING: f64 = 1.0;

/// The walk starts on the highest rung at which a typical row's pull on its own column is at most this.
const FIRST_PULL: f64 = 1.0;

/// Under a quarter of the distinct rows and under 2,000, but enough for a small table or a few
/// categories, which a quarter would reduce to a constant.
pub(super) fn budget(distinct: usize) -> usize {
    distinct.div_ceil(4).clamp(25, 2000) - 1
}

/// The ladder's top. The weights' unit does not matter, and a wider kernel needs larger coefficients.
pub(super) fn top_cost(rows: &Rows, gamma_share: f64) -> f64 {
    TOP_COST / rows.typical_weight() / gamma_share
}

/// Solves a formulation that was made with [`top_cost`], and leaves it at the choice. `bounded` says
/// that the fit falls back to its intercept away from the data.
pub(super) fn solve(
    formulation: &mut Formulation,
    settings: &Settings,
    log: &mut Log,
    warm: Option<&Model>,
    bounded: bool,
) -> Result<Solution> {
    let (top, budget) = (ceiling(formulation)?, budget(formulation.rows.distinct()));
    formulation.set_cost(top, &mut []);
    if let Some(constant) = ties::solve_if_flat(formulation, settings, log)? {
        return Ok(constant);
    }
    let pull = if formulation.rows.len() > *FEW_ROWS.end() { formulation.own_pull(budget)? } else { 0.0 };
    formulation.set_cost(rung_below(top, top * FIRST_PULL / pull), &mut []);
    let start = warm.and_then(|model| formulation.start(model));
    ladder::walk(formulation, settings, log, start, (top, budget), bounded)
}

/// The highest of `top` and its halvings that is at most `limit`.
pub(super) fn rung_below(top: f64, limit: f64) -> f64 {
    top * (limit / top).clamp(DEEPEST, 1.0).log2().floor().exp2()
}

/// The highest rung that the noise allows.
fn ceiling(formulation: &Formulation) -> Result<f64> {
    let (top, rows, weight) = (formulation.c, &formulation.rows, formulation.rows.typical_weight());
    // Rows that are often repeated show that there is little noise, whatever their pattern.
    let plain = rows.distinct_weights.iter().filter(|each| **each == weight).count();
    let applies = FEW_ROWS.contains(&rows.len()) && 4 * plain >= 3 * rows.len();
    let Some(ratio) = applies.then(|| formulation.noise_ratio()).transpose()?.flatten() else {
        return Ok(top);
    };
    // The pinball loss charges the two sides of a row half as much as a tube does.
    let loss = if let Loss::Quantile(_) = formulation.loss { 2.0 } else { 1.0 };
    let cost = (NOISE_COST / ratio.sqrt()).max(LEAST_CEILING / formulation.training.gamma_share.sqrt());
    Ok(rung_below(top, loss * cost / weight))
}
