//! The prices of all columns, and which of those that exceed their penalty to try next.

use std::time::Duration;

use super::Problem;
use super::operator::Operator;
use crate::linalg::{axpy, gather, scramble, smallest, spread_sample};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Violators that are compared with one another, for each one chosen.
const SHORTLIST: usize = 4;
/// Longer shortlists cost more to compare than a better choice saves.
const LONGEST_SHORTLIST: usize = 2048;

/// A kernel column, and its price over its penalty. Past ±1 the column violates the dual.
pub(super) type Ratio = (usize, f64);

/// Kᵀβ for the last β, so that the next costs only the rows that changed.
pub(super) struct Prices {
    net: Vec<f64>,
    values: Vec<f64>,
    accuracy: f64,
}

impl Prices {
    /// Prices that are kept to about `accuracy`; 0 keeps them in f64.
    pub(super) fn new(problem: &Problem, accuracy: f64) -> Self {
        Self { net: vec![0.0; problem.rows.len()], values: vec![0.0; problem.centres.len()], accuracy }
    }

    pub(super) fn all(&mut self, operator: &Operator, multipliers: &[f64]) -> Result<Vec<Ratio>> {
        let problem = operator.problem;
        let (columns, net): (Vec<usize>, Vec<f64>) =
            (problem.kernel_columns().collect(), problem.net(multipliers).collect());
        if net.iter().filter(|net| **net != 0.0).count() <= self.changed(operator, multipliers) {
            *self = Self::new(problem, self.accuracy);
        }
        let change = net.iter().zip(&self.net).map(|(now, before)| now - before);
        axpy(&mut self.values, 1.0, &operator.kernel_prices(&columns, change, self.accuracy)?);
        self.net = net;
        Ok(ratios(operator, columns, &self.values))
    }

    fn changed(&self, operator: &Operator, multipliers: &[f64]) -> usize {
        operator.problem.net(multipliers).zip(&self.net).filter(|(now, before)| now != *before).count()
    }

    /// The ratios of about `count` columns, or of all where that is nearly as cheap.
    pub(super) fn sample(
        &mut self,
        operator: &Operator,
        multipliers: &[f64],
        count: usize,
        seed: usize,
    ) -> Result<Vec<Ratio>> {
        let problem = operator.problem;
        let used = problem.net(multipliers).filter(|net| *net != 0.0).count();
        if 2 * count * used >= problem.centres.len() * self.changed(operator, multipliers).min(used) {
            return self.all(operator, multipliers);
        }
        let sample = spread_sample(problem.centres.len(), count, seed);
        let columns: Vec<usize> = sample.into_iter().map(|centre| centre + problem.extras.len()).collect();
        let prices = operator.kernel_prices(&columns, problem.net(multipliers), self.accuracy)?;
        Ok(ratios(operator, columns, &prices))
    }
}

fn ratios(operator: &Operator, columns: Vec<usize>, prices: &[f64]) -> Vec<Ratio> {
    columns.into_iter().zip(prices).map(|(j, price)| (j, price / operator.problem.penalties[j])).collect()
}

/// The largest ratio in size, and at least 1.
pub(super) fn worst(ratios: &[Ratio]) -> f64 {
    ratios.iter().fold(1.0, |worst, (_, ratio)| worst.max(ratio.abs()))
}

/// The largest ratio of any kernel column and at least 1, or `None` if the time is up first.
pub(crate) fn worst_price(runtime: &Runtime, problem: &Problem, multipliers: &[f64]) -> Result<Option<f64>> {
    runtime.in_time(Duration::ZERO, |runtime| {
        Ok(worst(&Prices::new(problem, 0.0).all(&Operator::new(runtime, problem), multipliers)?))
    })
}

/// Up to `count` of the columns that violate the dual: the worst, except that one counts
/// for less where a worse one of the same sign is nearly the same column.
pub(super) fn promising(operator: &Operator, ratios: &[Ratio], count: usize) -> Result<Vec<usize>> {
    let (runtime, problem, source) = (operator.runtime, operator.problem, operator.problem.source);
    let violators = ratios.iter().enumerate().filter(|(_, (_, ratio))| ratio.abs() > 1.0);
    let length = (SHORTLIST * count).min(LONGEST_SHORTLIST.max(count));
    // The very worst are near copies of a few columns, so chance has a part in the shortlist.
    let key =
        |(k, (j, ratio)): (usize, &Ratio)| ((1.0 - ratio.abs()) / (1.0 - scramble(j + count)).sqrt(), k);
    let mut shortlist = gather(ratios, &smallest(violators.map(key), length));
    shortlist.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    if shortlist.len() <= count {
        return Ok(shortlist.into_iter().map(|(column, _)| column).collect());
    }
    let mut scores = Vec::with_capacity(shortlist.len());
    for positive in [true, false] {
        let same_sign = shortlist.iter().filter(|(_, ratio)| (*ratio > 0.0) == positive);
        let (columns, sizes): (Vec<usize>, Vec<f64>) =
            same_sign.map(|(column, ratio)| (*column, ratio.abs())).unzip();
        // Two columns are alike if each is large at the other's nearest row.
        let rows: Vec<usize> = columns.iter().map(|&j| problem.rows[problem.nearest_row(j)]).collect();
        let kernel = source.matrix(
            runtime,
            &source.rows::<f64>(runtime, &rows)?,
            &problem.source_centres(&columns),
            0,
        )?;
        let inverse_norms: Vec<f64> =
            (0..columns.len()).map(|k| kernel[(k, k)].abs().sqrt().recip()).collect();
        for (k, (column, size)) in columns.into_iter().zip(sizes).enumerate() {
            let worse = kernel.col_as_slice(k)[..k].iter().zip(&inverse_norms);
            let nearest = worse.fold(
                0.0,
                |most, (entry, inverse)| if entry * inverse > most { entry * inverse } else { most },
            );
            let unlike = (1.0 - nearest * inverse_norms[k]).max(0.0);
            scores.push(((1.0 - size) * unlike.sqrt(), column));
        }
    }
    Ok(smallest(scores, count))
}
