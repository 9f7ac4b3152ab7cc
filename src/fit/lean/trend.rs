//! The trends that go on beyond the data. The curves are flat there, so a feature keeps a slope only
//! where the model is clearly linear in it: over its whole range, at both ends and in most rows.

use ndarray::{Array1, Array2, Axis};

use super::sample::Sample;
use crate::data::Points;
use crate::linalg::spread_sample;
use crate::predictor::{Curve, Curves, LearnedKernel, LearnedTerms};
use crate::runtime::error::Result;

/// Wider data get no trends: each feature costs `ROWS` × `POINTS` predictions.
const MOST_FEATURES: usize = 64;
const ROWS: usize = 24;
/// Evenly spaced values at which a feature is tried. A third of them make an end.
const POINTS: usize = 13;
/// The line must explain this share of the mean effect, and rise by this many standard deviations of y.
const STRAIGHT: f64 = 0.9;
const LEAST_RISE: f64 = 0.25;
/// The slope at each end must be within this factor of the line's.
const AGREEMENT: f64 = 2.0;
/// Each end must hold this share of the rows, which a long tail does not.
const LEAST_AT_AN_END: f64 = 0.02;
/// A long tail will do if a linear model alone has a held-out error below this, in standard deviations of y.
const CLOSE_FIT: f64 = 0.3;
/// A feature with fewer values is an indicator or a code.
const LEAST_VALUES: usize = 5;

/// A kernel with no terms whose curves are 0 within the data, if any of the first `columns` outputs
/// has a trend. The outputs after those follow the first.
pub(super) fn trend(
    sample: &Sample,
    terms: &LearnedTerms,
    columns: usize,
    held_out_error: f64,
) -> Result<Option<LearnedKernel>> {
    let Points::Dense(x) = &sample.x else { return Ok(None) };
    let (mut curves, mut slopes) = (Curves::default(), Vec::new());
    let least_share = if terms.n_terms() == 0 && held_out_error < CLOSE_FIT { 0.0 } else { LEAST_AT_AN_END };
    let rows = x.select(Axis(0), &spread_sample(x.nrows(), ROWS, 0));
    for feature in (0..x.ncols()).filter(|&j| x.ncols() <= MOST_FEATURES && sample.codes[j].is_none()) {
        let Some([low, high]) = evenly_filled(x.column(feature).iter().copied(), least_share) else {
            continue;
        };
        let cell = |(i, j): (usize, usize)| {
            if j == feature {
                low + (high - low) * (i % POINTS) as f64 / (POINTS - 1) as f64
            } else {
                rows[[i / POINTS, j]]
            }
        };
        let grid = Array2::from_shape_fn((rows.nrows() * POINTS, x.ncols()), cell);
        let decisions = terms.decisions((&grid).into(), 0..grid.nrows())?;
        let effects = |output: usize| {
            Array2::from_shape_fn((rows.nrows(), POINTS), |(i, k)| decisions[[output, i * POINTS + k]])
        };
        let rises: Vec<f64> = (0..decisions.nrows())
            .map(|output| rise(&effects(if output < columns { output } else { 0 })))
            .collect();
        // The trend starts where the last of the feature's curves goes flat.
        let knots = terms
            .kernels()
            .iter()
            .flat_map(|kernel| kernel.curves.iter())
            .filter(|curve| curve.feature == feature)
            .flat_map(|curve| curve.knots);
        let [from, to] = knots.fold([low, high], |[from, to], &knot| [from.min(knot), to.max(knot)]);
        let knots = [from - (high - low), from, to, to + (high - low)];
        if rises.iter().any(|rise| *rise != 0.0)
            && knots.is_sorted_by(|a, b| a < b)
            && (knots[3] - knots[0]).is_finite()
        {
            curves.push(Curve { feature, knots: &knots, values: &[-1.0, 0.0, 0.0, 1.0, 0.0] });
            slopes.push(rises);
        }
    }
    curves.extrapolate = true;
    let linear =
        Array2::from_shape_fn((terms.intercepts().len(), slopes.len()), |(output, k)| slopes[k][output]);
    Ok((!slopes.is_empty()).then(|| LearnedKernel::linear(curves, linear)))
}

/// The range of some values, if they are many and reach well into both ends of it.
fn evenly_filled(values: impl Iterator<Item = f64> + Clone, least_share: f64) -> Option<[f64; 2]> {
    let values = values.filter(|value| !value.is_nan());
    let [low, high] =
        values.clone().fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
    let (mut counts, mut distinct) = ([0.0f64; 3], Vec::new());
    for value in values {
        counts[((3.0 * (value - low) / (high - low)) as usize).min(2)] += 1.0;
        if distinct.len() < LEAST_VALUES && !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    (distinct.len() == LEAST_VALUES && counts[0].min(counts[2]) >= least_share * counts.iter().sum::<f64>())
        .then_some([low, high])
}

/// The rise of the line through the mean of these rows' `effects`, or 0 if they do not follow it.
fn rise(effects: &Array2<f64>) -> f64 {
    // The least-squares rise of evenly spaced values, over as many steps as the whole range has.
    let fit = |values: ndarray::ArrayView1<f64>| {
        let steps = Array1::from_shape_fn(values.len(), |k| k as f64 - (values.len() - 1) as f64 / 2.0);
        steps.dot(&values) / steps.dot(&steps) * (POINTS - 1) as f64
    };
    let mean = effects.sum_axis(Axis(0)) / effects.nrows() as f64;
    let (whole, end) = (fit(mean.view()), POINTS / 3 + 1);
    let straight = Array1::linspace(0.0, whole, POINTS).var(0.0) >= STRAIGHT * mean.var(0.0);
    let ends = [0..end, POINTS - end..POINTS].map(|end| fit(mean.slice_axis(Axis(0), end.into())) / whole);
    let shared = effects.map_axis(Axis(1), fit).std(0.0) * AGREEMENT <= whole.abs();
    let agree = ends.iter().all(|ratio| (AGREEMENT.recip()..=AGREEMENT).contains(ratio));
    if straight && agree && shared && whole.abs() >= LEAST_RISE { whole } else { 0.0 }
}
