//! How much each row of the sample counts while kernels are learned and judged.
//!
//! Copies of a row would be held out beside their originals, and make memorising look good. A few very
//! heavy rows would drown the rest. The finish still sees every row with its own weight.

use rustc_hash::FxHashMap;

use super::sample::Sample;
use crate::solve::learn::{Loss, Targets};

/// Rows are merged only if this share of them are copies, and this many are left.
const LEAST_COPIES: f64 = 0.02;
const LEAST_DISTINCT: usize = 30;
/// Equal features are copies, and not chance, if their targets differ this much less often than any two.
const COPIES_DIFFER: f64 = 0.1;
/// A category's rows may be equal far more often than this, and are not copies then.
const MOST_REPEATS: usize = 10;
/// The heaviest rows, up to this share or this number, count no more than the next one, or than
/// `HEAVY` times the others' mean.
const HEAVIEST: (f64, usize) = (0.02, 30);
const HEAVY: f64 = 10.0;

/// The loss of these targets on the sample.
pub(super) fn loss(sample: &Sample, targets: Targets) -> Loss {
    let mut weights = sample.weights.clone();
    for (row, original) in
        originals(sample, &targets).into_iter().enumerate().filter(|(row, original)| row != original)
    {
        weights[original] += std::mem::take(&mut weights[row]);
    }
    let mut classes: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for row in (0..weights.len()).filter(|&row| weights[row] > 0.0) {
        classes
            .entry(if let Targets::Classes { index, .. } = &targets { index[row] } else { 0 })
            .or_default()
            .push(row);
    }
    classes.values().for_each(|rows| cap(&mut weights, rows));
    let mean = weights.iter().sum::<f64>() / classes.values().map(Vec::len).sum::<usize>() as f64;
    let single =
        |&weight: &f64| if weight > 0.0 { ((weight / mean) as f32).max(f32::MIN_POSITIVE) } else { 0.0 };
    Loss::new(targets, weights.iter().map(single).collect())
}

/// For each row, the first of which it is a copy, or else itself.
fn originals(sample: &Sample, targets: &Targets) -> Vec<usize> {
    let rows: Vec<usize> = (0..sample.rows.len()).collect();
    let agree = |a: usize, b: usize| match targets {
        Targets::Values { values, columns, .. } => {
            values[a * columns..][..*columns] == values[b * columns..][..*columns]
        }
        Targets::Classes { index, .. } => index[a] == index[b],
    };
    let firsts = sample.input().first_equal(&rows);
    let (copies, others): (Vec<usize>, Vec<usize>) =
        rows.iter().filter(|&&row| firsts[row] != row).partition(|&&row| agree(row, firsts[row]));
    let differ = rows.iter().filter(|&&row| !agree(row, (row + rows.len() / 2) % rows.len())).count() as f64
        / rows.len() as f64;
    let distinct = rows.len() - copies.len();
    let are_copies = copies.len() as f64 >= LEAST_COPIES * rows.len() as f64
        && others.len() as f64 <= COPIES_DIFFER * differ * copies.len() as f64
        && distinct >= LEAST_DISTINCT
        && (distinct * MOST_REPEATS >= rows.len() || sample.codes.iter().all(Option::is_none));
    rows.iter().map(|&row| if are_copies && agree(row, firsts[row]) { firsts[row] } else { row }).collect()
}

/// Lowers the heaviest of these rows, and keeps their total.
fn cap(weights: &mut [f64], rows: &[usize]) {
    let mut own: Vec<f64> = rows.iter().map(|&row| weights[row]).collect();
    let (total, heavy) =
        (own.iter().sum::<f64>(), ((HEAVIEST.0 * rows.len() as f64) as usize).min(HEAVIEST.1));
    let (lighter, next, _) = own.select_nth_unstable_by(rows.len() - 1 - heavy, f64::total_cmp);
    let most = next.max(HEAVY * (lighter.iter().sum::<f64>() + *next) / (lighter.len() + 1) as f64);
    let left: f64 = rows.iter().map(|&row| weights[row].min(most)).sum();
    rows.iter().for_each(|&row| weights[row] = weights[row].min(most) * (total / left));
}
