//! Tubes whose half-width varies with x (Smola, Schölkopf and Rätsch, section 7): ε(x) = e₀ + Σ eᵣ ψᵣ(x), with
//! e ≥ 0 and ψ ≥ 0.

use ndarray::{Array1, Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::consistent;
use crate::data::{Input, Points, tensor};
use crate::kernel::{Function, Source};
use crate::linalg::{dot, gather, quantile, spread_sample};
use crate::predictor::basis::given;
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// Bump centres are chosen among this many rows.
const CANDIDATES: usize = 512;
/// There are 1.25·√rows bumps, up to this many. Few of them end with a width.
const MOST_BUMPS: usize = 128;
const BATCH: usize = 4096;

/// The shape of ν-LPR's tube.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tube {
    /// One width everywhere.
    #[default]
    Constant,
    /// Gaussian bumps at a few typical rows, normalised to sum to 1.
    Kernel,
    /// Non-negative values that the caller supplies, in [`FitOptions`](crate::FitOptions) and in
    /// each [`Query`](crate::Query).
    Given,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FittedTube {
    /// e₀
    pub constant: f64,
    /// The weighted mean of ε over the training rows.
    pub mean: f64,
    /// The other e, for the bumps or else for the caller's functions.
    #[serde(with = "tensor", default, skip_serializing_if = "Vec::is_empty")]
    pub coefficients: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bumps: Option<Bumps>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bumps {
    /// In the kernel's units: over the expansion's scales, if it has any.
    pub centres: Points,
    /// A bump is exp(−‖x − centre‖² / bandwidth) before normalising.
    pub bandwidth: f64,
    /// No training row has a larger squared distance to its nearest centre.
    pub reach: f64,
    /// The half-width that the tube rises to beyond that reach, where the fit knows nothing.
    pub far: f64,
}

impl Bumps {
    /// Bumps that suit the weighted `rows`, and their values there, one row for each bump.
    pub(crate) fn place(
        runtime: &Runtime,
        x: Input,
        rows: &[usize],
        weights: &[f64],
        far: f64,
    ) -> Result<(Self, Array2<f64>)> {
        let count = (rows.len().isqrt() * 5 / 4).clamp(2, MOST_BUMPS);
        let sample = spread_sample(rows.len(), CANDIDATES, 0);
        let candidates = x.select(runtime, &gather(rows, &sample))?;
        let distances = squared_distances(
            runtime,
            &candidates,
            (&candidates).into(),
            &(0..sample.len()).collect::<Vec<_>>(),
        )?;
        let chosen = medoids(&distances.mapv(f64::sqrt), &gather(weights, &sample), count);
        let centres = Input::from(&candidates).select(runtime, &chosen)?;
        let mut values = squared_distances(runtime, &centres, x, rows)?;
        let nearest: Vec<f64> =
            values.columns().into_iter().map(|column| column.fold(f64::INFINITY, |a, &b| a.min(b))).collect();
        // The bandwidth follows the spacing of the centres, which sets how their distances differ.
        let neighbour = |&a: &usize| {
            chosen.iter().filter(|&&b| b != a).map(|&b| distances[[a, b]]).fold(f64::MAX, f64::min)
        };
        let spacing =
            quantile(&chosen.iter().map(neighbour).collect::<Vec<_>>(), &vec![1.0; chosen.len()], 0.5);
        let bandwidth = spacing.max(f64::MIN_POSITIVE);
        let reach = nearest.into_iter().fold(bandwidth, f64::max);
        let bumps = Self { centres, bandwidth, reach, far };
        bumps.normalise(&mut values);
        Ok((bumps, values))
    }

    /// Turns squared distances into the bumps' values. Returns the least distance of each column.
    fn normalise(&self, values: &mut Array2<f64>) -> Vec<f64> {
        let normalise = |mut column: ndarray::ArrayViewMut1<f64>| {
            let nearest = column.fold(f64::INFINITY, |a, &b| a.min(b));
            column.mapv_inplace(|distance| ((nearest - distance) / self.bandwidth).max(-100.0).exp());
            column /= column.sum();
            nearest
        };
        values.columns_mut().into_iter().map(normalise).collect()
    }
}

/// One row for each centre, one column for each of `rows`.
fn squared_distances(runtime: &Runtime, centres: &Points, x: Input, rows: &[usize]) -> Result<Array2<f64>> {
    let (source, count) = (
        Source::between(runtime, Function::SquaredDistance, x, centres.into())?,
        Input::from(centres).rows(),
    );
    runtime.reserve::<f64>("the tube's bumps", 2 * count, rows.len())?;
    let mut distances = Array2::zeros((count, rows.len()));
    let out = distances.rows_mut().into_iter().filter_map(|row| row.into_slice()).collect();
    source.block::<f64>(
        runtime,
        &source.rows(runtime, rows)?,
        &source.centres(runtime, &(0..count).collect::<Vec<_>>())?,
        out,
    )?;
    Ok(distances)
}

/// Up to `count` points, each the one that most lowers the weighted distance to the nearest.
fn medoids(distances: &Array2<f64>, weights: &[f64], count: usize) -> Vec<usize> {
    let mut nearest = vec![distances.fold(1e-300, |a: f64, &b| a.max(b)); weights.len()];
    let (mut chosen, mut gains) = (Vec::new(), vec![f64::INFINITY; weights.len()]);
    while chosen.len() < count {
        // Gains only fall, so a point's last gain bounds its present one.
        let mut best = (0, 0.0);
        for (k, row) in distances.rows().into_iter().enumerate() {
            if gains[k] > best.1 {
                gains[k] = row
                    .iter()
                    .zip(&nearest)
                    .zip(weights)
                    .map(|((distance, nearest), weight)| weight * (nearest - distance).max(0.0))
                    .sum();
                best = if gains[k] > best.1 { (k, gains[k]) } else { best };
            }
        }
        if best.1 == 0.0 && !chosen.is_empty() {
            break;
        }
        nearest
            .iter_mut()
            .zip(distances.row(best.0))
            .for_each(|(nearest, &distance)| *nearest = nearest.min(distance));
        chosen.push(best.0);
    }
    chosen
}

/// Checks the caller's width functions.
pub(crate) fn given_widths<'a>(
    values: Option<ArrayView2<'a, f64>>,
    rows: usize,
    columns: Option<usize>,
) -> Result<ArrayView2<'a, f64>> {
    let values = given("tube", values, rows, columns)?;
    match values.iter().find(|value| **value < 0.0) {
        Some(negative) => Err(invalid("tube", format!("must not be negative, got {negative}"))),
        None => Ok(values),
    }
}

impl FittedTube {
    pub(crate) fn constant(half_width: f64) -> Self {
        Self { constant: half_width, mean: half_width, coefficients: Vec::new(), bumps: None }
    }

    /// Whether the width functions are the caller's.
    pub(crate) fn is_given(&self) -> bool {
        self.bumps.is_none() && !self.coefficients.is_empty()
    }

    pub(super) fn check(&self, features: usize) -> Result<()> {
        let sound = |value: &f64| value.is_finite() && *value >= 0.0;
        let fits = |Bumps { centres, bandwidth, reach, far }: &Bumps| {
            let centres = Input::from(centres);
            (centres.rows(), centres.columns()) == (self.coefficients.len(), features)
                && centres.rows() > 0
                && centres.validate("centres").is_ok()
                && (*bandwidth > 0.0 && *reach > 0.0 && sound(far))
        };
        let widths = [self.constant, self.mean];
        consistent(
            widths.iter().chain(&self.coefficients).all(sound) && self.bumps.as_ref().is_none_or(fits),
            "tube",
        )
    }

    /// ε at each row. The bumps see each feature over its scale, if there are `scales`.
    pub(crate) fn half_widths(
        &self,
        runtime: &Runtime,
        x: Input,
        scales: &[f64],
        values: Option<ArrayView2<f64>>,
    ) -> Result<Array1<f64>> {
        let mut widths = vec![self.constant; x.rows()];
        if let Some(bumps) = &self.bumps {
            runtime.each(
                widths.chunks_mut(BATCH).enumerate(),
                500.0 * x.rows() as f64,
                |(number, widths)| {
                    let rows: Vec<usize> = (number * BATCH..).take(widths.len()).collect();
                    let mut values = if scales.is_empty() {
                        squared_distances(runtime, &bumps.centres, x, &rows)?
                    } else {
                        let (scaled, all) =
                            (x.select(runtime, &rows)?.over(scales), Vec::from_iter(0..rows.len()));
                        squared_distances(runtime, &bumps.centres, (&scaled).into(), &all)?
                    };
                    for ((width, nearest), column) in
                        widths.iter_mut().zip(bumps.normalise(&mut values)).zip(values.columns())
                    {
                        *width += dot(&column.to_vec(), &self.coefficients);
                        *width +=
                            (nearest / bumps.reach - 1.0).clamp(0.0, 1.0) * (bumps.far - *width).max(0.0);
                    }
                    Ok(())
                },
            )?;
        } else if !self.coefficients.is_empty() {
            let values = given_widths(values, x.rows(), Some(self.coefficients.len()))?;
            widths
                .iter_mut()
                .zip(values.rows())
                .for_each(|(width, row)| *width += dot(&row.to_vec(), &self.coefficients));
        }
        Ok(widths.into())
    }
}
