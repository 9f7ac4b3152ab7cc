//! When rows may be predicted in f32, which is twice as quick: f32 rows if that is accurate enough, and
//! any rows whose label it leaves in no doubt.

use ndarray::{ArrayView1, ArrayView2};

use super::{Expansion, pairs};
use crate::data::Input;
use crate::kernel::{Function, Source};
use crate::linalg::Real;

/// A decision value's error must be within this fraction of its unit, however loose the fit was.
const LOOSEST: f64 = 1e-3;
/// Adding a term to a tile's sum errs by about this many roundings of its coefficient.
const SUMMING: f64 = 24.0;
/// A unit or a largest coefficient in this range leaves the coefficients within that of f32.
const UNITS: std::ops::Range<f64> = 1e-6..1e6;
/// The squares of a row with a larger norm could overflow.
const LARGEST_NORM: f64 = 1e15;
/// A sign is in doubt within this many times the bound, which is a statistical one.
const DOUBT: f64 = 4.0;
/// With a wider doubt, beside a margin of 1, too many rows would be predicted twice.
const WIDEST_DOUBT: f64 = 0.2;

impl Expansion {
    /// The bound on the f32 rounding of a decision value, given that on each term's entries.
    /// Only the RBF has one that holds for any new row.
    fn single_error(&self, noise: &[f64]) -> Option<f64> {
        if !matches!(self.function, Function::Rbf { .. }) {
            return None;
        }
        // Copies of a centre have the same errors, so they count as one term. Centres with the same bound
        // may be copies in f32 alone, so their errors are added in full.
        let vectors = Input::from(self.vectors.as_ref()?);
        let first: Vec<usize> =
            self.groups().into_iter().flat_map(|span| vectors.first_equal(&Vec::from_iter(span))).collect();
        let mut order = Vec::from_iter(0..noise.len());
        order.sort_unstable_by(|&a, &b| noise[a].total_cmp(&noise[b]));
        let error = |coefficients: ArrayView1<f64>| {
            let mut merged = vec![0.0; noise.len()];
            first.iter().zip(coefficients).for_each(|(&k, coefficient)| merged[k] += coefficient);
            let alike = order.chunk_by(|&a, &b| noise[a] as f32 == noise[b] as f32);
            let entries =
                alike.map(|terms| terms.iter().map(|&k| merged[k].abs() * noise[k]).sum::<f64>().powi(2));
            let sums = SUMMING * f32::ROUNDING * coefficients.dot(&coefficients).sqrt();
            (entries.sum::<f64>().sqrt() + sums).powi(2)
        };
        // A pair's terms are in two rows of the coefficients, unless there is only one.
        let rows = self.coefficients.rows().into_iter().map(error);
        let squared = rows.fold(0.0, f64::max) * self.coefficients.nrows().min(2) as f64;
        noise.iter().all(|noise| noise.is_finite()).then_some(squared.sqrt())
    }

    /// Lets f32 rows be predicted in f32, if the bound on that rounding is within `tol` times `unit`.
    /// `source` is that of the fit.
    pub(crate) fn allow_single(&mut self, source: &Source, tol: f64, unit: f64) {
        let within = |error: f64| UNITS.contains(&unit) && error <= tol.min(LOOSEST) * unit;
        self.single = self.single_error(&source.noise::<f32>(&self.support)).is_some_and(within);
    }

    /// How near to 0 an f32 decision value leaves its sign in doubt, unless f32 is of no use for signs.
    pub(super) fn doubt(&self, source: &Source, index: &[usize]) -> Option<f64> {
        let largest = |values: &mut dyn Iterator<Item = &f64>| {
            values.fold(0.0, |most: f64, value| most.max(value.abs()))
        };
        // Where the decision value is 0 the terms sum to minus the intercept, and share their row's rounding.
        let noise = source.noise::<f32>(index);
        let shared =
            (largest(&mut noise.iter()) + SUMMING * f32::ROUNDING) * largest(&mut self.intercepts.iter());
        let doubt = DOUBT * (self.single_error(&noise)? + shared);
        (UNITS.contains(&largest(&mut self.coefficients.iter())) && doubt < WIDEST_DOUBT).then_some(doubt)
    }

    /// Whether the signs that are beyond `doubt` settle each row's label.
    pub(super) fn settled(&self, decisions: ArrayView2<f64>, doubt: f64) -> Vec<bool> {
        let (classes, rows) = (self.counts.len().max(2), decisions.ncols());
        // For each class and row, the votes that are certainly won and certainly lost.
        let (mut won, mut lost) = (vec![0u32; classes * rows], vec![0u32; classes * rows]);
        for ((i, j), values) in pairs(classes).zip(decisions.rows()) {
            let values = values.to_slice().expect("made in row order");
            for (winner, loser, sign) in [(i, j, 1.0), (j, i, -1.0)] {
                let tallies = won[winner * rows..].iter_mut().zip(&mut lost[loser * rows..]);
                for ((won, lost), value) in tallies.zip(values) {
                    let certain = u32::from(sign * value > doubt);
                    (*won, *lost) = (*won + certain, *lost + certain);
                }
            }
        }
        let settled = |row: usize| {
            let most = (0..classes).map(|class| won[class * rows + row]).max().unwrap_or(0);
            (0..classes).filter(|class| classes as u32 - 1 - lost[class * rows + row] >= most).count() == 1
        };
        (0..rows).map(settled).collect()
    }

    /// The norm above which a row is predicted in f64 all the same.
    pub(super) fn largest_single_norm(&self) -> f64 {
        LARGEST_NORM * self.scales.iter().copied().fold(1.0, f64::min)
    }
}
