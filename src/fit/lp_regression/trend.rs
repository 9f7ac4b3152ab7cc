//! The linear trend of [`Basis::Linear`], which is fitted first and alone.
//!
//! In one programme, a wide kernel's terms can cancel any line inside the data, so its slope and
//! intercept are free to be anything, and are all that is left beyond the data. Alone it must explain
//! the targets, and the kernel terms then fit what it leaves.

use super::Loss;
use super::formulation::Formulation;
use super::rows::Rows;
use crate::fit::FitOptions;
use crate::fit::training::Training;
use crate::predictor::{Basis, Tube};
use crate::runtime::error::Result;
use crate::solve::lp::{Log, Method, Settings};

/// A fixed tube can hold many trends, so ε-LPR takes that of ν-LPR with this ν.
const NU: f64 = 0.5;
/// A residual below this fraction of the targets' spread is the rounding error of an exact fit.
const EXACT: f64 = 1e-10;

/// The trend's coefficients, and the rows with its slopes taken from their targets and its intercept
/// as their shift.
pub(super) fn remove(
    training: &Training,
    rows: Rows,
    loss: Loss,
    settings: &Settings,
    log: &mut Log,
) -> Result<(Vec<f64>, Rows)> {
    let loss = match loss {
        Loss::Nu(nu, _) => Loss::Nu(nu, Tube::Constant),
        Loss::Epsilon(_) => Loss::Nu(NU, Tube::Constant),
        Loss::Quantile(_) => loss,
    };
    let (c, alone) = (rows.len() as f64 / rows.total_weight(), Rows { centres: Vec::new(), ..rows.clone() });
    let trend = Formulation::new(training, alone, loss, Basis::Linear, c, &FitOptions::default())?;
    let solution = trend.solve(&Settings { method: Method::Auto, ..*settings }, log, None)?;
    let (coefficients, intercept) = trend.basis_part(&solution);
    let left = |residual: f64| intercept + if residual.abs() > EXACT * rows.scale { residual } else { 0.0 };
    let targets = trend.residuals(&solution).map(left).collect();
    Ok((coefficients, Rows { shift: intercept, ..rows.with_targets(targets) }))
}
