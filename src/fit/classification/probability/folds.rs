//! A pair's decision values at rows that the model which gives them was not fitted on.

use crate::fit::classification::pairwise::{Margin, Pairs, separate};
use crate::fit::formulations::Sample;
use crate::linalg::{gather, scramble, smallest};
use crate::runtime::Status;
use crate::runtime::error::Result;

pub(super) const FOLDS: usize = 5;
/// Folds are solved only until each class has had this many rows held out. The sampling error of
/// the curve then costs under 0.001 of log loss.
const ENOUGH_ROWS: usize = 2000;

/// A held-out row.
#[derive(Clone, Copy)]
pub(super) struct HeldOut {
    pub value: f64,
    /// Whether its class is the one that a positive value stands for.
    pub positive: bool,
    pub weight: f64,
}

/// Values are multiplied by `sign`. `None` if the time ran out before any fold was solved.
pub(super) fn cross_validate(
    problems: &Pairs,
    pair: (usize, usize),
    sign: f64,
) -> Result<Option<Vec<HeldOut>>> {
    let (runtime, (sample, signs)) = (problems.runtime, problems.sample(pair));
    let fold_of = deal(&signs);
    let fewer = problems.members[pair.0].len().min(problems.members[pair.1].len());
    let mut folds = vec![None; (FOLDS * ENOUGH_ROWS).div_ceil(fewer).min(FOLDS)];
    // Two classes have no pairs to share between the threads, so they share the folds.
    let nanoseconds = if problems.members.len() == 2 { problems.nanoseconds(folds.len()) } else { 0.0 };
    runtime.each(folds.iter_mut().enumerate(), nanoseconds, |(fold, rows)| {
        if runtime.out_of_time() {
            return Ok(());
        }
        let (held, kept): (Vec<usize>, Vec<usize>) = (0..signs.len()).partition(|&k| fold_of[k] == fold);
        *rows = predict(problems, &sample, &signs, &kept, &held)?.map(|values| {
            let row = |(value, k): (f64, usize)| HeldOut {
                value: sign * value,
                positive: sign * signs[k] > 0.0,
                weight: sample.weights[k],
            };
            Vec::from_iter(values.into_iter().zip(held).map(row))
        });
        Ok(())
    })?;
    Ok(folds.iter().any(Option::is_some).then(|| folds.into_iter().flatten().flatten().collect()))
}

/// Each row's fold. Each class is shuffled, always in the same way, and dealt out in turn. The only
/// row of a class is in no fold, since no model could be fitted without it.
fn deal(signs: &[f64]) -> Vec<usize> {
    let mut folds = vec![FOLDS; signs.len()];
    for class in [1.0, -1.0] {
        let members = (0..signs.len()).filter(|&k| signs[k] == class);
        let shuffled = smallest(members.enumerate().map(|(rank, k)| (scramble(rank), k)), usize::MAX);
        if shuffled.len() > 1 {
            shuffled.into_iter().enumerate().for_each(|(turn, k)| folds[k] = turn % FOLDS);
        }
    }
    folds
}

/// The decision values at the rows `held` of a model of the rows `kept`. There are none if that
/// model has no boundary, and `None` if the time ran out.
fn predict(
    problems: &Pairs,
    whole: &Sample,
    signs: &[f64],
    kept: &[usize],
    held: &[usize],
) -> Result<Option<Vec<f64>>> {
    if held.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let (runtime, source, signs) = (problems.runtime, whole.source, gather(signs, kept));
    let part = Sample { source, points: gather(&whole.points, kept), weights: gather(&whole.weights, kept) };
    let [first, second] = [1.0, -1.0].map(|class| {
        part.weights.iter().zip(&signs).filter(|row| *row.1 == class).map(|row| row.0).sum::<f64>()
    });
    let margin = match problems.margin {
        // The same C × total weight gives decision values of the same size.
        Margin::Hinge(c) => Margin::Hinge(c * whole.weights.iter().sum::<f64>() / (first + second)),
        Margin::Nu(nu) => Margin::Nu(nu.min(2.0 * first.min(second) / (first + second))),
        hard => hard,
    };
    let boundary = separate(runtime, &part, &signs, margin, problems.settings)?;
    Ok(match boundary.status {
        Status::TimeLimit => None,
        Status::HullsMeet => Some(Vec::new()),
        _ => {
            let rows = gather(&whole.points, held);
            let sums = source.product::<f64>(runtime, &rows, &boundary.rows, &boundary.coefficients)?;
            Some(sums.into_iter().map(|sum| sum + boundary.intercept).collect())
        }
    })
}
