//! A pair's decision values at rows that the model which gives them was not fitted on.

use crate::fit::classification::pairwise::{Boundary, Margin, Pairs, separate};
use crate::fit::formulations::Sample;
use crate::linalg::{gather, scramble, smallest};
use crate::runtime::Status;
use crate::runtime::error::Result;
use crate::solve::qp::Settings;

pub(super) const FOLDS: usize = 5;
/// Folds are solved only until each class has had this many rows held out. The sampling error of
/// the curve then costs under 0.001 of log loss.
const ENOUGH_ROWS: usize = 2000;
/// A fold is fitted on this many rows for each support vector of the whole pair, and a few more. Rows
/// further from the margin seldom become support vectors: they changed the log loss by under 0.5%.
const ROWS_PER_SUPPORT_VECTOR: f64 = 1.5;
const SPARE_ROWS: usize = 10;
/// A fold's tolerance is this many times the fit's, since its sampling error is larger still.
const LOOSENING: f64 = 30.0;

/// A held-out row.
#[derive(Clone, Copy)]
pub(super) struct HeldOut {
    pub value: f64,
    /// Whether its class is the one that a positive value stands for.
    pub positive: bool,
    pub weight: f64,
}

/// The held-out rows of the pair whose whole solution is `boundary`, with their values multiplied by
/// `sign`. `None` if the time ran out before any fold was solved.
pub(super) fn cross_validate(
    problems: &Pairs,
    pair: (usize, usize),
    boundary: &Boundary,
    sign: f64,
) -> Result<Option<Vec<HeldOut>>> {
    let (runtime, (sample, signs)) = (problems.runtime, problems.sample(pair));
    let settings = Settings { tol: problems.settings.tol * loosening(&boundary.sums), ..*problems.settings };
    let folds =
        Folds { fold_of: deal(&signs), candidates: screen(&signs, boundary), sample, signs, settings };
    let fewer = problems.members[pair.0].len().min(problems.members[pair.1].len());
    let mut found = vec![None; (FOLDS * ENOUGH_ROWS).div_ceil(fewer).min(FOLDS)];
    // Two classes have no pairs to share between the threads, so they share the folds.
    let nanoseconds = if problems.members.len() == 2 { problems.nanoseconds(found.len()) } else { 0.0 };
    runtime.each(found.iter_mut().enumerate(), nanoseconds, |(fold, rows)| {
        if !runtime.out_of_time() {
            *rows = folds.hold_out(problems, fold, sign)?;
        }
        Ok(())
    })?;
    Ok(found.iter().any(Option::is_some).then(|| found.into_iter().flatten().flatten().collect()))
}

/// Less than [`LOOSENING`] if the decision values bunch within a fraction of the margin.
fn loosening(sums: &[f64]) -> f64 {
    let range = sums.iter().copied().fold(f64::MIN, f64::max) - sums.iter().copied().fold(f64::MAX, f64::min);
    (LOOSENING * range / 2.0).clamp(1.0, LOOSENING)
}

/// The rows that a fold's model may need, ascending: each class's nearest to the other side.
fn screen(signs: &[f64], boundary: &Boundary) -> Vec<usize> {
    if boundary.status != Status::Optimal {
        return (0..signs.len()).collect();
    }
    let nearest = |class: f64| {
        let support = boundary.coefficients.iter().filter(|&&a| a * class > 0.0).count();
        let members = (0..signs.len()).filter(|&k| signs[k] == class);
        let count = (ROWS_PER_SUPPORT_VECTOR * support as f64) as usize + SPARE_ROWS;
        smallest(members.map(|k| (class * boundary.sums[k], k)), count)
    };
    let mut rows = [nearest(1.0), nearest(-1.0)].concat();
    rows.sort_unstable();
    rows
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

/// One pair's cross-validation.
struct Folds<'a> {
    sample: Sample<'a>,
    signs: Vec<f64>,
    fold_of: Vec<usize>,
    candidates: Vec<usize>,
    settings: Settings,
}

impl Folds<'_> {
    /// One fold's rows. There are none if the other folds give no boundary, and `None` if the time
    /// ran out.
    fn hold_out(&self, problems: &Pairs, fold: usize, sign: f64) -> Result<Option<Vec<HeldOut>>> {
        let Sample { source, points, weights } = &self.sample;
        let held: Vec<usize> = (0..points.len()).filter(|&k| self.fold_of[k] == fold).collect();
        let kept: Vec<usize> = self.candidates.iter().copied().filter(|&k| self.fold_of[k] != fold).collect();
        let classes = [1.0, -1.0]
            .map(|class| kept.iter().filter(|&&k| self.signs[k] == class).map(|&k| weights[k]).sum::<f64>());
        let (lighter, both) = (classes[0].min(classes[1]), classes[0] + classes[1]);
        if held.is_empty() || lighter == 0.0 {
            return Ok(Some(Vec::new()));
        }
        // The rows that were screened out count as fitted, with coefficients of 0.
        let fitted: f64 = (0..points.len()).filter(|&k| self.fold_of[k] != fold).map(|k| weights[k]).sum();
        let margin = match problems.margin {
            // The same C × total weight gives decision values of the same size.
            Margin::Hinge(c) => Margin::Hinge(c * weights.iter().sum::<f64>() / fitted),
            Margin::Nu(nu) => Margin::Nu((nu * fitted).min(2.0 * lighter) / both),
            hard => hard,
        };
        let part = Sample { source, points: gather(points, &kept), weights: gather(weights, &kept) };
        let boundary =
            separate(problems.runtime, &part, &gather(&self.signs, &kept), margin, &self.settings)?;
        match boundary.status {
            Status::TimeLimit => return Ok(None),
            Status::HullsMeet => return Ok(Some(Vec::new())),
            _ => {}
        }
        let rows = gather(points, &held);
        let sums = source.product::<f64>(problems.runtime, &rows, &boundary.rows, &boundary.coefficients)?;
        let row = |(sum, k): (f64, usize)| HeldOut {
            value: sign * (sum + boundary.intercept),
            positive: sign * self.signs[k] > 0.0,
            weight: weights[k],
        };
        Ok(Some(sums.into_iter().zip(held).map(row).collect()))
    }
}
