//! The automatic C for targets that are mostly one value.
//!
//! The best fit is then often that value, give or take a millionth. Hundreds of terms go to shaping
//! that millionth among the tied rows, which is slow and changes no prediction. At a low enough C
//! the constant itself is optimal.

use super::automatic::rung_below;
use super::formulation::Formulation;
use crate::runtime::error::Result;
use crate::solve::lp::{self, Log, Method, Problem, Settings, Solution};

/// Terms are worth having if they lower the objective by this fraction.
const LEAST_GAIN: f64 = 0.01;
/// Fewer rows are quick whatever their ties.
const LEAST_ROWS: usize = 200;

/// If most targets are tied and terms gain nothing at the present C, lowers it until the model without
/// terms is optimal, and returns that.
pub(super) fn solve_if_flat(
    formulation: &mut Formulation,
    settings: &Settings,
    log: &mut Log,
) -> Result<Option<Solution>> {
    let Formulation { rows, problem, .. } = &*formulation;
    let tied =
        rows.distances().zip(&rows.weights).filter(|(distance, _)| *distance == 0.0).map(|pair| pair.1);
    if rows.len() < LEAST_ROWS || 2.0 * tied.sum::<f64>() < rows.total_weight() {
        return Ok(None);
    }
    let penalties = problem.penalties[..problem.extras.len()].to_vec();
    let bare = Problem { centres: Vec::new(), nearest_rows: Vec::new(), penalties, ..problem.clone() };
    let near = lp::approach(&bare, Method::Auto, log, None, usize::MAX)?;
    let Solution { mut point, objective, .. } = lp::finish(&bare, log, near, settings.tol)?;
    if lp::reaches(problem, log, (1.0 - LEAST_GAIN) * objective)? {
        return Ok(None);
    }
    if let Some(price) = lp::worst_price(log.runtime, problem, &point.multipliers)? {
        formulation.set_cost(rung_below(formulation.c, formulation.c / price), &mut point.multipliers);
    }
    lp::finish(&formulation.problem, log, point.into(), settings.tol).map(Some)
}
