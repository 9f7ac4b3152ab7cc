//! Learned terms, with each number's knots moved to where a float resolves them best.

use ndarray::{Array1, ArrayView1};

use super::rounding::{PROBES, SIZES, STORE_AND_USE, Tally, summing};
use super::{Features, Rule};
use crate::linalg::scramble;
use crate::predictor::{Curve, LearnedKernel, LearnedTerms};

/// A curve, on its feature as the plan's rule makes it.
pub(in crate::io) struct Line<'a> {
    pub feature: usize,
    /// Empty for a category.
    pub knots: Vec<f64>,
    pub values: &'a [f32],
    pub extrapolates: bool,
}

pub(in crate::io) struct Learned<'a> {
    /// Each kernel, with its curves.
    pub kernels: Vec<(&'a LearnedKernel, Vec<Line<'a>>)>,
    pub intercepts: &'a [f64],
}

impl Line<'_> {
    /// The slope from knot k to the next.
    pub(in crate::io) fn slope(&self, k: usize) -> f64 {
        (f64::from(self.values[k + 1]) - f64::from(self.values[k])) / (self.knots[k + 1] - self.knots[k])
    }

    /// The value at a knot or a code, a `share` of the way through them, and its error over u.
    fn probe(&self, share: f64, shift: f64) -> (f64, f64) {
        let k = (share * if self.knots.is_empty() { self.values.len() } else { self.knots.len() } as f64)
            as usize;
        let value = f64::from(self.values[k]);
        let sides = k.saturating_sub(1)..(k + 1).min(self.knots.len().saturating_sub(1));
        let moved = |side: usize| self.slope(side).abs() * (STORE_AND_USE * self.knots[k].abs() + shift);
        (value, sides.map(moved).fold(0.0, f64::max).hypot(STORE_AND_USE * value))
    }
}

impl<'a> Learned<'a> {
    pub(super) fn new(terms: &'a LearnedTerms) -> Self {
        let lines = |kernel: &'a LearnedKernel| {
            let extrapolates = kernel.curves.extrapolate;
            let line = |curve: Curve<'a>| Line {
                feature: curve.feature,
                knots: curve.knots.into(),
                values: curve.values,
                extrapolates,
            };
            (kernel, kernel.curves.iter().map(line).collect())
        };
        Self { kernels: terms.kernels().iter().map(lines).collect(), intercepts: terms.intercepts() }
    }

    pub(in crate::io) fn lines(&self) -> impl Iterator<Item = &Line<'a>> + Clone {
        self.kernels.iter().flat_map(|kernel| &kernel.1)
    }

    /// Moves the origin of each feature whose knots lie far from 0 to their middle.
    pub(super) fn centre(&mut self, features: &mut Features) {
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; features.rules.len()];
        for line in self.lines() {
            // Codes count from 0.
            let ends = [line.knots.first(), line.knots.last()].map(|knot| knot.copied().unwrap_or(0.0));
            let [least, greatest] = ranges[line.feature];
            ranges[line.feature] = [least.min(ends[0]), greatest.max(ends[1])];
        }
        let centre = |(rule, [least, greatest]): (&mut Rule, [f64; 2])| {
            let is_far = least <= greatest && least.max(-greatest) > greatest - least;
            if is_far { rule.centre((least + greatest) / 2.0) } else { 0.0 }
        };
        let origin: Vec<f64> = features.rules.iter_mut().zip(ranges).map(centre).collect();
        for line in self.kernels.iter_mut().flat_map(|kernel| &mut kernel.1) {
            line.knots.iter_mut().for_each(|knot| *knot -= origin[line.feature]);
        }
    }

    /// The tally at rows whose features are drawn one by one from their knots. `None` if a float cannot
    /// hold those.
    pub(super) fn tally(&self, shifts: ArrayView1<f64>) -> Option<Tally> {
        let apart = |a: &f64, b: &f64| f64::from(*b as f32 - *a as f32) > SIZES.start;
        let held = |line: &Line| {
            line.knots.is_sorted_by(apart) && line.knots.iter().all(|knot| knot.abs() < SIZES.end)
        };
        self.lines().all(held).then_some(())?;
        // Real features are not independent, so such rows can miss the terms. A second tally visits their centres.
        let [mut tally, at_centres] = [false, true].map(|at_centres| {
            let mut tally = Tally::new(self.intercepts.len(), PROBES);
            for i in 0..PROBES {
                self.kernels
                    .iter()
                    .for_each(|(kernel, lines)| probe(&mut tally, i, kernel, lines, shifts, at_centres));
                self.intercepts
                    .iter()
                    .enumerate()
                    .for_each(|(output, &value)| tally.add([output, i], 1.0, value, [0.0; 2]));
            }
            tally
        });
        tally.take_worse(&at_centres);
        Some(tally)
    }
}

/// Adds one kernel's part at row i.
fn probe(
    tally: &mut Tally,
    i: usize,
    kernel: &LearnedKernel,
    lines: &[Line],
    shifts: ArrayView1<f64>,
    at_centre: bool,
) {
    let (mut z, mut squares) = (Array1::<f64>::zeros(kernel.rank()), Array1::<f64>::zeros(kernel.rank()));
    for (k, line) in lines.iter().enumerate() {
        let share = scramble(line.feature * PROBES + i);
        let (u, error) = line.probe(share, shifts[line.feature]);
        kernel
            .linear
            .column(k)
            .indexed_iter()
            .for_each(|(output, &weight)| tally.add([output, i], weight, u, [error, 0.0]));
        for (r, &weight) in kernel.metric.row(k).indexed_iter() {
            z[r] += f64::from(weight) * u;
            squares[r] += (f64::from(weight) * error).powi(2) + z[r].powi(2);
        }
    }
    if at_centre && kernel.n_terms() > 0 {
        // Beside the centre, where its term is steepest.
        let j = i * kernel.n_terms() / PROBES;
        let aside = (0.5 / f64::from(kernel.sharpness.row(j).sum())).sqrt().min(1.0);
        z = kernel.centres.row(j).mapv(|centre| f64::from(centre) + aside);
    }
    for (j, (centre, sharpness)) in kernel.centres.rows().into_iter().zip(kernel.sharpness.rows()).enumerate()
    {
        let (mut exponent, mut moved, mut size) = (0.0, 0.0, 0.0);
        for r in 0..kernel.rank() {
            let (c, s) = (f64::from(centre[r]), f64::from(sharpness[r]));
            exponent += s * (z[r] - c).powi(2);
            moved += (2.0 * s * (z[r] - c)).powi(2) * squares[r];
            size += s * (z[r].abs() + c.abs()).powi(2);
        }
        let (value, summing) = ((-exponent).exp(), summing(kernel.rank()));
        let errors = [value * (summing * exponent).hypot(moved.sqrt()), value * summing * size];
        kernel
            .coefficients
            .column(j)
            .indexed_iter()
            .for_each(|(output, &weight)| tally.add([output, i], weight, value, errors));
    }
}
