//! Which features a kernel sees when there are too many: those that best predict the targets alone.

use rustc_hash::FxHashMap;

use super::sample::Sample;
use crate::data::Input;
use crate::linalg::smallest;
use crate::solve::learn::{Loss, Targets};

/// A kernel sees at most half as many features as there are rows, within this range.
const FEATURES: (usize, usize) = (100, 1024);
/// Each target, or class, is added with a sign of its own into one of this many sums.
const SUMS: usize = 16;

/// The features to keep, in order, judged on `rows` alone.
pub(super) fn screen(sample: &Sample, loss: &Loss, rows: &[usize]) -> Vec<usize> {
    let (width, x) = (sample.codes.len(), sample.input());
    let most = (rows.len() / 2).clamp(FEATURES.0, FEATURES.1);
    if width <= most {
        return (0..width).collect();
    }
    let targets = centred_targets(loss, rows);
    // Dense rows are measured from the first, which keeps a large offset out of the sums.
    let (dense, mut shifts) = (!matches!(x, Input::Sparse(_)), vec![0.0; width]);
    if dense {
        x.for_each_nonzero(rows[0], |j, value| shifts[j] = if value.is_nan() { 0.0 } else { value });
    }
    // Σ v, Σ v² and Σ v·target, for v = x less its shift, and for each code's indicator.
    let (mut numbers, mut codes) =
        (vec![[0.0; 2 + SUMS]; width], FxHashMap::<(usize, usize), [f64; 2 + SUMS]>::default());
    let add = |sums: &mut [f64; 2 + SUMS], value: f64, target: &[f64; SUMS]| {
        (sums[0], sums[1]) = (sums[0] + value, sums[1] + value * value);
        sums[2..].iter_mut().zip(target).for_each(|(sum, target)| *sum += value * target);
    };
    let mut stored = Vec::new();
    for (&row, target) in rows.iter().zip(&targets) {
        let mut visit = |j: usize, value: f64| match sample.codes[j] {
            Some(_) => add(codes.entry((j, value as usize)).or_insert([0.0; 2 + SUMS]), 1.0, target),
            None if value.is_nan() => {}
            None => add(&mut numbers[j], value - shifts[j], target),
        };
        if dense {
            x.stored(row, &mut stored);
            stored.iter().enumerate().for_each(|(j, &value)| visit(j, value));
        } else {
            x.for_each_nonzero(row, visit);
        }
    }
    let explained = |sums: &[f64; 2 + SUMS]| {
        let variance = sums[1] - sums[0].powi(2) / rows.len() as f64;
        if variance > 0.0 { sums[2..].iter().map(|sum| sum * sum).sum::<f64>() / variance } else { 0.0 }
    };
    let mut scores: Vec<f64> = numbers.iter().map(explained).collect();
    codes.iter().for_each(|(&(j, _), sums)| scores[j] = scores[j].max(explained(sums)));
    let mut kept = smallest(scores.into_iter().map(|score| -score).zip(0..), most);
    kept.sort_unstable();
    kept
}

fn centred_targets(loss: &Loss, rows: &[usize]) -> Vec<[f64; SUMS]> {
    let sign = |k: usize| if (k / SUMS).is_multiple_of(2) { 1.0 } else { -1.0 };
    let target = |&row: &usize| {
        let mut sums = [0.0; SUMS];
        match &loss.targets {
            Targets::Values { values, columns, .. } => {
                (0..*columns).for_each(|k| sums[k % SUMS] += sign(k) * f64::from(values[row * columns + k]))
            }
            Targets::Classes { index, .. } => sums[index[row] % SUMS] = sign(index[row]),
        }
        sums
    };
    let mut targets: Vec<[f64; SUMS]> = rows.iter().map(target).collect();
    for k in 0..SUMS {
        let mean = targets.iter().map(|target| target[k]).sum::<f64>() / rows.len() as f64;
        targets.iter_mut().for_each(|target| target[k] -= mean);
    }
    targets
}
