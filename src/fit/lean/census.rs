//! How many rows each class has, and which of them a kernel is learned from.
//!
//! A row is drawn by its rank within its class, so the sample is the same wherever the rows are kept.

use rustc_hash::FxHashSet;

use crate::linalg::scramble;

/// More rows than this teach a kernel of 256 terms little more.
const MOST_ROWS: usize = 200_000;
/// A sample of wide rows is cut to this many cells, or to `LEAST_ROWS`.
const MOST_CELLS: usize = 1 << 25;
const LEAST_ROWS: usize = 5_000;
/// A class keeps at least this many of its rows, if there are few classes.
const RARE: usize = 1_000;

/// The rows whose weight is above 0. Regression has one class.
#[derive(Clone)]
pub(crate) struct Census {
    /// The rows of each class.
    pub rows: Vec<usize>,
    /// Their total weights.
    pub weights: Vec<f64>,
}

impl Census {
    /// Counts pairs of a class and a weight.
    pub(super) fn of(classes: usize, rows: impl Iterator<Item = (usize, f64)>) -> Self {
        let mut census = Self { rows: vec![0; classes], weights: vec![0.0; classes] };
        for (class, weight) in rows.filter(|(_, weight)| *weight > 0.0) {
            census.rows[class] += 1;
            census.weights[class] += weight;
        }
        census
    }
}

/// For classes of these sizes, the rising ranks of the rows to draw. A row stores `cells` values.
pub(crate) fn sample_ranks(classes: &[usize], cells: usize, seed: u64) -> Vec<Vec<usize>> {
    let wanted = (MOST_CELLS / cells.max(1)).clamp(LEAST_ROWS, MOST_ROWS);
    let share = wanted as f64 / classes.iter().sum::<usize>().max(1) as f64;
    let ranks = |&rows: &usize| {
        let count = ((share * rows as f64).round() as usize).max(RARE.min(wanted / classes.len() + 1));
        if count < rows { choose(rows, count, seed) } else { (0..rows).collect() }
    };
    classes.iter().map(ranks).collect()
}

/// A uniform sample of `0..length`, in order, by Floyd's algorithm.
fn choose(length: usize, count: usize, seed: u64) -> Vec<usize> {
    let (mut chosen, stream) = (FxHashSet::default(), scramble(seed as usize).to_bits() as usize);
    chosen.reserve(count);
    for last in length - count..length {
        if !chosen.insert((scramble(stream.wrapping_add(last)) * (last + 1) as f64) as usize) {
            chosen.insert(last);
        }
    }
    let mut chosen: Vec<usize> = chosen.into_iter().collect();
    chosen.sort_unstable();
    chosen
}
