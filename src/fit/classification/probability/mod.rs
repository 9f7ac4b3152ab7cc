//! `probability=True`: a curve from each pair's decision value to its log odds.
//!
//! As in Platt's method, the curve is a logistic fit to cross-validated decision values. It has
//! several pieces where Platt's has one, it always increases, and it passes through the origin, so
//! that the probabilities never contradict the decision values. Where the held-out rows show even
//! odds to lie elsewhere, the pair's intercept moves there.

mod curve;
mod folds;
mod logistic;

use self::curve::{Bins, SlopePrior};
use self::folds::FOLDS;
use super::pairwise::{Boundary, Pairs};
use crate::linalg::spread_sample;
use crate::predictor::expansion::pairs;
use crate::predictor::log_odds::{Curve, LARGEST_LOG_ODDS, LogOdds};
use crate::runtime::error::Result;

/// The slope that the pairs have in common is fitted to this many of them at most.
const POOLED_PAIRS: usize = 500;
/// The rough time to fit one curve.
const CURVE_NANOSECONDS: f64 = 50_000.0;

/// Fits the curves, and moves the `boundaries` to match. The flag is false if the time ran out
/// before every pair had held-out decision values.
pub(super) fn calibrate(problems: &Pairs, boundaries: &mut [Boundary]) -> Result<(LogOdds, bool)> {
    let (runtime, classes) = (problems.runtime, problems.members.len());
    runtime.reserve::<[f64; 64]>("the probabilities of each pair of classes", classes, classes)?;
    runtime.reserve::<[f64; 4]>("the held-out decision values", classes, problems.weights.len())?;
    // With two classes, a positive decision value stands for the second.
    let sign = if classes == 2 { -1.0 } else { 1.0 };
    let mut binned: Vec<Option<Bins>> = boundaries.iter().map(|_| None).collect();
    let nanoseconds = if classes == 2 { 0.0 } else { FOLDS as f64 * problems.nanoseconds(binned.len()) };
    let tasks =
        pairs(classes).zip(&*boundaries).zip(&mut binned).filter(|((pair, _), _)| problems.has_rows(*pair));
    runtime.each(tasks, nanoseconds, |((pair, boundary), bins)| {
        *bins = folds::cross_validate(problems, pair, boundary, sign)?.map(Bins::new);
        Ok(())
    })?;
    let complete = pairs(classes).zip(&binned).all(|(pair, bins)| bins.is_some() || !problems.has_rows(pair));

    let pooled = spread_sample(binned.len(), POOLED_PAIRS, 0).into_iter().flat_map(|pair| &binned[pair]);
    let prior = if classes == 2 { SlopePrior::VAGUE } else { SlopePrior::pooled(pooled) };
    // A class with no weight loses each of its pairs by a decision value of 1.
    let mut curves = vec![Curve::line(LARGEST_LOG_ODDS); binned.len()];
    let tasks = pairs(classes).zip(&binned).zip(curves.iter_mut().zip(boundaries));
    runtime.each(tasks, binned.len() as f64 * CURVE_NANOSECONDS, |((pair, bins), (curve, boundary))| {
        match bins {
            Some(bins) => {
                let threshold;
                (*curve, threshold) = bins.fit(prior);
                boundary.intercept -= sign * threshold;
            }
            None if problems.has_rows(pair) => *curve = Curve::line(prior.mean),
            None => {}
        }
        Ok(())
    })?;
    Ok((LogOdds::new(&curves), complete))
}
