//! The candidate with no terms: ridge regression on every feature, which wide, tiny and exactly
//! linear data need. Classes are regressed as indicators, and read as linear discriminants.

use ndarray::Array2;

use super::columns::{Column, describe, expand};
use super::sample::Sample;
use super::splits::Split;
use crate::data::{Input, Points};
use crate::predictor::{Curve, Curves, LearnedKernel};
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::solve::learn::{Learned, Loss, Targets};
use crate::solve::ridge::{Ridge, row_times};

/// The strengths that are tried, for features of unit variance.
const STRENGTHS: [f64; 16] =
    [1e-10, 1e-7, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 50.0, 1e3];
/// Conjugate gradients get about this many multiplications, within this range of steps.
const WORK: usize = 300_000_000;
const STEPS: (usize, usize) = (25, 400);
/// With this many rows for each column, the kernels' own linear parts do as well unless the fit is
/// exact, and that many rows show whether it is.
const TALL: usize = 30;
/// The lines run on for this share of a feature's range beyond each of its ends.
const MARGIN: f64 = 0.5;

pub(super) struct Linear {
    columns: Vec<Column>,
    x: Points,
    strength: usize,
    /// The scores of the splits' held-out rows.
    pub scores: Vec<f32>,
}

impl Linear {
    /// Chooses the strength. `None` for tall data on which that would take long.
    pub(super) fn tune(
        runtime: &Runtime,
        sample: &Sample,
        loss: &Loss,
        splits: &[Split],
    ) -> Result<Option<Self>> {
        let (columns, width) = describe(sample);
        let (rows, cost) = (sample.rows.len(), sample.row_length() * loss.outputs());
        if rows > 5 * width && rows.min(TALL * width) * cost * STEPS.0 > WORK {
            return Ok(None);
        }
        let mut linear =
            Self { x: expand(runtime, sample, &columns, width)?, columns, strength: 0, scores: Vec::new() };
        let (mut paths, mut held) = (vec![Vec::new(); STRENGTHS.len()], Vec::<usize>::new());
        for split in splits {
            let stride = (split.train.len() / (TALL * width).max(2_000)).max(1);
            let train: Vec<usize> = split.train.iter().copied().step_by(stride).collect();
            let fits = linear.solve(runtime, sample, loss, &train, &STRENGTHS)?;
            for (k, scores) in paths.iter_mut().enumerate() {
                let score = |row: usize, (intercept, beta): &(f64, Vec<f64>)| {
                    (intercept + row_times((&linear.x).into(), row, beta)) as f32
                };
                scores.extend(
                    split.held.iter().flat_map(|&row| fits.iter().map(move |fits| score(row, &fits[k]))),
                );
            }
            held.extend(&split.held);
        }
        let losses: Vec<f64> = paths.iter().map(|scores| loss.assess(&held, scores).loss).collect();
        linear.strength =
            (0..losses.len()).rev().min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0);
        linear.scores = paths.swap_remove(linear.strength);
        Ok(Some(linear))
    }

    /// The intercept and the coefficients, for each output and then each strength.
    #[allow(clippy::type_complexity)]
    fn solve(
        &self,
        runtime: &Runtime,
        sample: &Sample,
        loss: &Loss,
        rows: &[usize],
        strengths: &[f64],
    ) -> Result<Vec<Vec<(f64, Vec<f64>)>>> {
        let x = Input::from(&self.x);
        runtime.reserve::<f64>(
            "the ridge regressions",
            (loss.outputs() + 2) * strengths.len(),
            x.columns(),
        )?;
        let (ridge, cost) = (
            Ridge::new(x, rows, |row| loss.weights[row].into()),
            2 * rows.len() * sample.row_length().max(1) * loss.outputs(),
        );
        let (steps, mut fits) = ((WORK / cost).clamp(STEPS.0, STEPS.1), vec![Vec::new(); loss.outputs()]);
        let totals: f64 = loss.baseline.iter().map(|&logit| f64::from(logit).exp()).sum();
        runtime.each(fits.iter_mut().enumerate(), (cost * STEPS.0) as f64, |(output, fits)| {
            let base = f64::from(loss.baseline[output]);
            // To first order, a logit moves by the change in its class's probability over that probability.
            let target = |row: usize| match &loss.targets {
                Targets::Values { values, columns, .. } if output < *columns => {
                    f64::from(values[row * columns + output])
                }
                Targets::Values { .. } => 0.0,
                Targets::Classes { index, count: 2 } => {
                    base + if index[row] == 1 { 1.0 + (-base).exp() } else { -1.0 - base.exp() }
                }
                Targets::Classes { index, .. } => {
                    base - 1.0 + f64::from(index[row] == output) * totals / base.exp()
                }
            };
            *fits = ridge.solve(runtime, target, strengths, steps)?;
            Ok(())
        })?;
        Ok(fits)
    }

    /// The fit on the whole sample, as curves with no terms.
    pub(super) fn fit(&self, runtime: &Runtime, sample: &Sample, loss: &Loss) -> Result<Learned> {
        let fits =
            self.solve(runtime, sample, loss, &loss.rows, &STRENGTHS[self.strength..=self.strength])?;
        let (mut curves, mut slopes, mut importances) =
            (Curves::default(), Vec::<Vec<f64>>::new(), Vec::new());
        for (feature, (column, codes)) in self.columns.iter().zip(&sample.codes).enumerate() {
            let betas = |code: usize| fits.iter().map(move |fit| fit[0].1[column.first + code]);
            let [low, high] = column.range;
            if let Some(codes) = *codes {
                // Each output has a curve of its own, since codes have no order to share.
                for (output, fit) in fits.iter().enumerate() {
                    let values: Vec<f32> =
                        fit[0].1[column.first..][..codes].iter().map(|&beta| beta as f32).collect();
                    curves.push(Curve { feature, knots: &[], values: &values });
                    slopes.push((0..fits.len()).map(|other| f64::from(other == output)).collect());
                }
                importances.push((
                    feature,
                    (0..codes).flat_map(betas).map(|beta| beta * beta).sum::<f64>() / codes as f64,
                ));
            } else if low < high {
                let knots = [low - MARGIN * (high - low), high + MARGIN * (high - low)];
                let values =
                    [knots[0], knots[1], column.mean].map(|x| ((x - column.shift) / column.scale) as f32);
                curves.push(Curve { feature, knots: &knots, values: &values });
                slopes.push(betas(0).collect());
                importances.push((feature, betas(0).map(|beta| beta * beta).sum()));
            }
        }
        let linear = Array2::from_shape_fn((fits.len(), slopes.len()), |(output, k)| slopes[k][output]);
        Ok(Learned {
            kernel: LearnedKernel::linear(curves, linear),
            intercepts: fits.iter().map(|fit| fit[0].0).collect(),
            importances,
        })
    }
}
