//! Whether single precision is accurate enough for an export.
//!
//! Each rounding moves a value v by at most u·|v|, with u = 2⁻²⁴, and by 0.43·u·|v| in the root mean
//! square. Taken as independent, such errors add in squares. So at some rows that are typical of the
//! data, the squares of every rounded value's effect on a decision value are summed. `DEVIATIONS` times u
//! times the root of that sum must stay under `TOLERANCE` of the predictions' spread on those rows.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use super::{Body, Plan, Precision, Sums};
use crate::data::Points;
use crate::kernel::KernelKind;
use crate::linalg::spread_sample;
use crate::predictor::expansion::decision_of;
use crate::predictor::{Output, Votes};
use crate::runtime::Context;
use crate::runtime::error::Result;

const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// Half of the 1e-4 that an export promises, since the rows are a sample.
const TOLERANCE: f64 = 5e-5;
/// In units of u, which makes it over four standard deviations.
const DEVIATIONS: f64 = 2.0;
pub(super) const PROBES: usize = 64;
/// The product of two sizes in this range neither overflows a float nor loses digits to underflow.
pub(super) const SIZES: std::ops::Range<f64> = 1e-15..1e15;
/// Storing a number, and then using it, are about this many roundings in the root sum of squares.
pub(super) const STORE_AND_USE: f64 = 1.5;

/// Decision values at some rows, with a row for each decision value, and their squared errors over u².
pub(super) struct Tally {
    values: Array2<f64>,
    squares: Array2<f64>,
    /// What the expanded form of the squared distances adds to `squares`.
    expanded: Array2<f64>,
}

impl Tally {
    pub(super) fn new(outputs: usize, rows: usize) -> Self {
        let zeros = Array2::zeros((outputs, rows));
        Self { values: zeros.clone(), squares: zeros.clone(), expanded: zeros }
    }

    /// Keeps the larger of each error and the other tally's.
    pub(super) fn take_worse(&mut self, other: &Self) {
        for (own, other) in [(&mut self.squares, &other.squares), (&mut self.expanded, &other.expanded)] {
            own.zip_mut_with(other, |own, &other| *own = own.max(other));
        }
    }

    /// Adds `weight` times a value whose error over u is `errors[0]`, and `errors[1]` more if expanded.
    pub(super) fn add(&mut self, place: [usize; 2], weight: f64, value: f64, errors: [f64; 2]) {
        self.values[place] += weight * value;
        let own = errors[0].powi(2) + (STORE_AND_USE * value).powi(2);
        self.squares[place] += weight.powi(2) * own + self.values[place].powi(2);
        self.expanded[place] += (weight * errors[1]).powi(2);
    }
}

/// The relative error over u of a sum of this many squares or products.
pub(super) fn summing(count: usize) -> f64 {
    STORE_AND_USE + (count as f64).sqrt() / 2.0
}

fn largest(values: ArrayView1<f64>) -> f64 {
    values.fold(0.0, |largest, value| value.abs().max(largest))
}

impl Plan<'_> {
    pub(super) fn least_precision(&self, context: &Context) -> Result<Precision> {
        let ordinary = |size: f64| size == 0.0 || SIZES.contains(&size.abs());
        let fits = |value: f64| !value.is_finite() || value.abs() < SIZES.end;
        let rules = &self.features.rules;
        if !rules
            .iter()
            .all(|rule| ordinary(rule.scaling.scale) && fits(rule.scaling.offset) && fits(rule.filled()))
        {
            return Ok(Precision::Double);
        }
        // What rounding each offset adds to its feature's error, over u.
        let rounded = |offset: f64| (f64::from(offset as f32) - offset).abs() / UNIT_ROUNDOFF;
        let shifts = Array1::from_iter(
            rules.iter().map(|rule| rounded(rule.scaling.offset) / rule.scaling.scale.abs()),
        );
        let (tally, interval) = match &self.body {
            Body::Sums(sums) => (sums.tally(shifts.view(), context)?, sums.interval_error(self.output)),
            Body::Learned(learned) => (learned.tally(shifts.view()), 0.0),
        };
        let Some(Tally { values, squares, expanded }) = tally else { return Ok(Precision::Double) };
        let spreads = match self.output {
            Output::Values(regression) => {
                let spreads = values.std_axis(Axis(1), 0.0);
                Array1::from_shape_fn(self.outputs, |k| spreads[k.min(regression.responses.len() - 1)])
            }
            // Log odds magnify an error by their slope, and two classes' probabilities take a quarter of that.
            Output::Votes(Votes { classes, log_odds: Some(curves) }) => {
                let allowed = if classes.len() == 2 { 4.0 } else { 1.0 };
                curves.slopes.map_axis(Axis(1), |slopes| (allowed / largest(slopes)).min(1.0))
            }
            // A margin and a logit have the unit 1. A novelty score has none.
            Output::Inlier => values.map_axis(Axis(1), largest).mapv(|size| size.min(1.0)),
            _ => Array1::ones(self.outputs),
        };
        let suffices = |squares: &Array2<f64>| {
            squares.indexed_iter().all(|((k, _), square)| {
                let error = DEVIATIONS * UNIT_ROUNDOFF * (square.sqrt() + interval);
                SIZES.contains(&spreads[k]) && error <= TOLERANCE * spreads[k]
            })
        };
        let expands = suffices(&(expanded + &squares));
        Ok(if suffices(&squares) { Precision::Single { expands } } else { Precision::Double })
    }
}

impl Sums {
    /// The tally at some of the centres, which are training rows. `None` if there is no such sample.
    fn tally(&self, shifts: ArrayView1<f64>, context: &Context) -> Result<Option<Tally>> {
        let Some(Points::Dense(centres)) = &self.centres else { return Ok(None) };
        let moved = self.kernel.kind == KernelKind::Linear && !self.groups.is_empty();
        let size = centres.fold(0.0, |size: f64, value| size.max(value.abs()));
        if moved || !SIZES.contains(&size) || !(self.gamma == 0.0 || SIZES.contains(&self.gamma)) {
            return Ok(None);
        }
        let probes = centres.select(Axis(0), &spread_sample(centres.nrows(), PROBES, 0));
        let mut tally = Tally::new(self.intercepts.len(), probes.nrows());
        if !self.groups.is_empty() {
            let values = self.kernel.matrix::<f64>(&probes, centres, context)?;
            if !values.iter().all(|value| value.abs() < SIZES.end) {
                return Ok(None);
            }
            self.tally_terms(&mut tally, probes.view(), centres.view(), values.view(), largest(shifts));
        }
        for (i, probe) in probes.rows().into_iter().enumerate() {
            for ((output, k), &weight) in self.linear.iter().flat_map(|linear| linear.indexed_iter()) {
                tally.add([output, i], weight, probe[k], [shifts[k], 0.0]);
            }
            self.intercepts
                .indexed_iter()
                .for_each(|(output, &value)| tally.add([output, i], 1.0, value, [0.0; 2]));
        }
        Ok(Some(tally))
    }

    fn tally_terms(
        &self,
        tally: &mut Tally,
        probes: ArrayView2<f64>,
        centres: ArrayView2<f64>,
        values: ArrayView2<f64>,
        shift: f64,
    ) {
        let extent = |row: ArrayView1<f64>| (largest(row) + shift, row.dot(&row).sqrt() + shift);
        let extents: Vec<_> = centres.rows().into_iter().map(extent).collect();
        for (i, probe) in probes.rows().into_iter().map(extent).enumerate() {
            for (group, terms) in self.groups.iter().enumerate() {
                for j in terms.clone() {
                    let errors = self.errors(values[[i, j]], probe, extents[j], centres.ncols());
                    for (row, &weight) in self.coefficients.column(j).indexed_iter() {
                        tally.add(
                            [decision_of(self.groups.len(), group, row), i],
                            weight,
                            values[[i, j]],
                            errors,
                        );
                    }
                }
            }
        }
    }

    /// The errors over u of a kernel value, between points of this largest coordinate and norm.
    fn errors(&self, value: f64, first: (f64, f64), second: (f64, f64), features: usize) -> [f64; 2] {
        let (gamma, summing) = (self.gamma, summing(features));
        let argument = summing * (gamma * first.1 * second.1 + self.kernel.coef0.abs());
        match self.kernel.kind {
            KernelKind::Poly => {
                let degree = f64::from(self.kernel.degree.max(1));
                [degree * value.abs().powf(1.0 - degree.recip()) * argument, 0.0]
            }
            KernelKind::Sigmoid => [(1.0 - value * value) * argument + summing, 0.0],
            _ => {
                let power = if self.kernel.kind == KernelKind::Rbf { 2.0 } else { self.kernel.power };
                let (exponent, moved) =
                    (-value.max(f64::MIN_POSITIVE).ln(), STORE_AND_USE * first.0.hypot(second.0));
                // Below a power of 1 the slope has no bound at 0, but rounding keeps the points apart.
                let distance = (exponent / gamma).powf(power.recip()).max(UNIT_ROUNDOFF * moved);
                let slope = power * gamma * distance.powf(power - 1.0);
                let cancelled =
                    if power == 2.0 { summing * gamma * (first.1 + second.1).powi(2) } else { f64::INFINITY };
                [value * (summing * exponent).hypot(slope * moved), value * cancelled]
            }
        }
    }

    /// The error over u that the tube's bumps give an interval, within twice their reach. Beyond that its
    /// width is a constant.
    fn interval_error(&self, output: &Output) -> f64 {
        let (Some(bumps), Output::Values(regression)) = (&self.bumps, output) else { return 0.0 };
        let Points::Dense(centres) = &bumps.centres else { return f64::INFINITY };
        let moved = centres.fold(0.0, |size: f64, value| size.max(value.abs())) * (2.0 * bumps.reach).sqrt();
        let exponent = 2.0 * (summing(centres.ncols()) * bumps.reach).hypot(moved) / bumps.bandwidth;
        // A weight of the softmax moves by at most a quarter of its exponent's error.
        let error =
            regression.calibration.map_or(0.0, |calibration| calibration.scale) * bumps.far * exponent / 4.0;
        if SIZES.contains(&bumps.bandwidth) { error } else { f64::INFINITY }
    }
}
