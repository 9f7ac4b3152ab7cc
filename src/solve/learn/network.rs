//! The learned kernel's parameters, and the forward and backward pass over a tile of rows.
//!
//! With K = 2^E, the exponents E = −Σᵣ sᵣ(zᵣ − cᵣ)² of all terms are one product of the rows'
//! monomials (z, z², 1) with the terms' polynomials, and both gradients are products too.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::dispatch;

use super::parameters::*;
use crate::linalg::{PADDING, Panel, level, padded, raise};

/// Rows that pass together. Their kernel values stay in the first-level cache or near it.
pub(super) const TILE: usize = 64;
/// Sharper terms would lose their exponents to cancellation in f32.
const LARGEST_LOG_SHARPNESS: f32 = 8.0;
/// Below this ‖w‖², a channel's price stops falling.
const SWITCHED_OFF: f32 = 1e-3;
/// The exponent of a term that is padding.
const ABSENT: f32 = -1000.0;

/// The function that some parameters stand for, with a tile's intermediate values.
#[derive(Clone)]
pub(super) struct Network<'a> {
    pub architecture: Architecture<'a>,
    pub curve_values: Vec<f32>,
    pub map: Panel<f32>,
    pub sharpness: Panel<f32>,
    pub coefficients: Panel<f32>,
    intercepts: Vec<f32>,
    polynomials: Panel<f32>,
    /// The transposes of the map, the polynomials and the coefficients.
    transposes: [Panel<f32>; 3],
    pub inputs: Panel<f32>,
    /// z, and then the linear part of each score.
    pub mapped: Panel<f32>,
    monomials: Panel<f32>,
    pub kernel: Panel<f32>,
    /// The scores, which the loss replaces by its slopes.
    pub scores: Panel<f32>,
    exponent_slopes: Panel<f32>,
    polynomial_slopes: Panel<f32>,
}

impl<'a> Network<'a> {
    pub(super) fn new(architecture: Architecture<'a>) -> Self {
        let (Architecture { rank, terms, outputs, .. }, channels) =
            (architecture.clone(), architecture.channels());
        let monomials = rank + 1 + padded(rank);
        Self {
            curve_values: vec![0.0; architecture.curves.nodes()],
            map: Panel::new(channels, rank + outputs),
            sharpness: Panel::new(rank, terms),
            coefficients: Panel::new(outputs, terms),
            intercepts: vec![0.0; padded(outputs)],
            polynomials: Panel::new(2 * rank + 1, terms),
            transposes: [(rank + outputs, channels), (terms, 2 * rank), (terms, outputs)]
                .map(|(rows, columns)| Panel::new(rows, columns)),
            inputs: Panel::new(TILE, channels),
            mapped: Panel::new(TILE, rank + outputs),
            monomials: Panel::new(TILE, monomials),
            kernel: Panel::new(TILE, terms),
            scores: Panel::new(TILE, outputs),
            exponent_slopes: Panel::new(TILE, terms),
            polynomial_slopes: Panel::new(2 * rank + 1, terms),
            architecture,
        }
    }

    pub(super) fn load_curves(&mut self, parameters: &Parameters) {
        self.architecture.curves.evaluate(&parameters[CURVE], &mut self.curve_values);
    }

    /// Takes every parameter but the curves.
    pub(super) fn load(&mut self, parameters: &Parameters) {
        let architecture = &self.architecture;
        let (Architecture { rank, terms, outputs, .. }, channels) = (architecture, architecture.channels());
        dispatch!(level(), _simd => {
            for k in 0..channels {
                let (relevance, first) = (parameters[RELEVANCE][k].exp(), architecture.first_map.row(k));
                let steps = parameters[MAP].row(k).iter().zip(&*architecture.map_steps);
                for ((entry, first), (value, step)) in self.map.row_mut(k).iter_mut().zip(first).zip(steps) {
                    *entry = relevance * (first + value * step);
                }
            }
            for r in 0..*rank {
                let logs = parameters[SHAPE].row(r).iter().zip(&*parameters[SIZE]);
                for (sharpness, (shape, size)) in self.sharpness.row_mut(r).iter_mut().zip(logs) {
                    *sharpness = LOG2_E * (architecture.log_sharpness + shape + size).min(LARGEST_LOG_SHARPNESS);
                }
            }
            raise(&mut self.sharpness);
            let (linear, rest) = self.polynomials.split_at_mut(self.sharpness.len());
            let (square, constant) = rest.split_at_mut(self.sharpness.len());
            for (((linear, square), s), c) in linear.iter_mut().zip(square).zip(&*self.sharpness).zip(&*parameters[CENTRE]) {
                (*linear, *square) = (2.0 * s * c, -s);
            }
            constant.fill(0.0);
            constant[*terms..].fill(ABSENT);
            for r in 0..*rank {
                for ((constant, s), c) in constant.iter_mut().zip(self.sharpness.row(r)).zip(parameters[CENTRE].row(r)) {
                    *constant -= s * c * c;
                }
            }
            for (coefficient, value) in self.coefficients.iter_mut().zip(&*parameters[COEFFICIENT]) {
                *coefficient = architecture.coefficient_step * value;
            }
        });
        self.intercepts.copy_from_slice(&parameters[INTERCEPT]);
        self.transposes[0].set_transpose(&self.map, rank + outputs, channels);
        self.transposes[1].set_transpose(&self.polynomials, *terms, 2 * rank);
        self.transposes[2].set_transpose(&self.coefficients, *terms, *outputs);
    }

    /// Reads the curves at up to [`TILE`] rows.
    pub(super) fn read(&mut self, rows: &[usize]) {
        for (i, &row) in rows.iter().enumerate() {
            for (input, position) in self.inputs.row_mut(i).iter_mut().zip(self.architecture.curves.row(row))
            {
                *input = position.read(&self.curve_values);
            }
        }
    }

    /// From the inputs to the scores.
    pub(super) fn forward(&mut self, rows: usize) {
        let Architecture { rank, terms, outputs, .. } = self.architecture;
        self.mapped.set_product(&self.inputs, &self.map, rows, self.architecture.channels());
        dispatch!(level(), _simd => {
            for i in 0..rows {
                // Whole vectors are written, each over the spare lanes of the one before.
                let (z, monomials) = (self.mapped.row(i)[..padded(rank)].as_chunks::<PADDING>().0, self.monomials.row_mut(i));
                monomials.as_chunks_mut().0.iter_mut().zip(z).for_each(|(out, z)| *out = *z);
                monomials[rank..].as_chunks_mut().0.iter_mut().zip(z).for_each(|(out, z): (&mut [f32; PADDING], _)| for l in 0..PADDING { out[l] = z[l] * z[l] });
                monomials[2 * rank] = 1.0;
            }
        });
        self.kernel.set_product(&self.monomials, &self.polynomials, rows, 2 * rank + 1);
        let length = rows * self.kernel.stride;
        raise(&mut self.kernel[..length]);
        if outputs == 1 {
            self.scores.set_first_column(&self.kernel, &self.coefficients, rows);
        } else {
            self.scores.set_product(&self.kernel, &self.transposes[2], rows, terms);
        }
        for i in 0..rows {
            let linear = self.mapped.row(i)[rank..rank + outputs].iter().zip(&self.intercepts);
            self.scores
                .row_mut(i)
                .iter_mut()
                .zip(linear)
                .for_each(|(score, (linear, b))| *score += linear + b);
        }
    }

    /// Adds the tile's part to `sums`, from the loss's slopes in `scores`. [`Self::finish_gradient`]
    /// turns the sums of a batch into its gradient. The inputs are replaced by the slopes in them.
    pub(super) fn backward(&mut self, rows: &[usize], sums: &mut Parameters) {
        let (Architecture { rank, terms, outputs, .. }, count) = (&self.architecture, rows.len());
        let (rank, terms, outputs) = (*rank, *terms, *outputs);
        sums[COEFFICIENT].add_transposed_product(&self.scores, &self.kernel, outputs, count);
        self.exponent_slopes.set_product(&self.scores, &self.coefficients, count, outputs);
        dispatch!(level(), _simd => {
            self.exponent_slopes.iter_mut().zip(&self.kernel[..count * self.kernel.stride]).for_each(|(slope, k)| *slope *= LN_2 * k);
        });
        self.polynomial_slopes.add_transposed_product(
            &self.monomials,
            &self.exponent_slopes,
            2 * rank + 1,
            count,
        );
        self.monomials.set_product(&self.exponent_slopes, &self.transposes[1], count, terms);
        dispatch!(level(), _simd => {
            for i in 0..count {
                let (z, slopes) = (self.mapped.row_mut(i), self.monomials.row(i));
                let pairs = slopes.as_chunks::<PADDING>().0.iter().zip(slopes[rank..].as_chunks::<PADDING>().0);
                for (z, (linear, square)) in z[..padded(rank)].as_chunks_mut::<PADDING>().0.iter_mut().zip(pairs) {
                    (0..PADDING).for_each(|l| z[l] = linear[l] + 2.0 * z[l] * square[l]);
                }
                for ((z, sum), slope) in z[rank..].iter_mut().zip(&mut *sums[INTERCEPT]).zip(&self.scores.row(i)[..outputs]) {
                    *z = *slope;
                    *sum += slope;
                }
            }
        });
        sums[MAP].add_transposed_product(&self.inputs, &self.mapped, self.architecture.channels(), count);
        self.inputs.set_product(&self.mapped, &self.transposes[0], count, rank + outputs);
        for (i, &row) in rows.iter().enumerate() {
            for (&slope, position) in self.inputs.row(i).iter().zip(self.architecture.curves.row(row)) {
                position.spread(&mut sums[CURVE], slope);
            }
        }
    }

    /// Completes every group but the curves. Each channel's row w of the map costs `price`·ln ‖w‖,
    /// which switches off those that do not pay.
    pub(super) fn finish_gradient(&mut self, parameters: &Parameters, sums: &mut Parameters, price: f32) {
        let architecture = &self.architecture;
        let [_, map, relevance, centre, shape, size, coefficient, _] = sums;
        dispatch!(level(), _simd => {
            for k in 0..architecture.channels() {
                let (row, slopes) = (self.map.row(k), map.row_mut(k));
                let shrink = price / (sum_of_products(row, row) + SWITCHED_OFF);
                slopes.iter_mut().zip(row).for_each(|(slope, entry)| *slope += shrink * entry);
                relevance[k] = sum_of_products(slopes, row);
                let factor = parameters[RELEVANCE][k].exp();
                slopes.iter_mut().zip(&*architecture.map_steps).for_each(|(slope, step)| *slope *= factor * step);
            }
            let (rank, slopes, count) = (architecture.rank, &self.polynomial_slopes, size.stride);
            for r in 0..rank {
                let (linear, square, constant) = (&slopes.row(r)[..count], &slopes.row(rank + r)[..count], &slopes.row(2 * rank)[..count]);
                let (s, c) = (&self.sharpness.row(r)[..count], &parameters[CENTRE].row(r)[..count]);
                let (centre, shape, size) = (&mut centre.row_mut(r)[..count], &mut shape.row_mut(r)[..count], &mut size[..count]);
                for j in 0..count {
                    centre[j] = 2.0 * s[j] * (linear[j] - c[j] * constant[j]);
                    shape[j] = s[j] * (c[j] * (2.0 * linear[j] - c[j] * constant[j]) - square[j]);
                    size[j] += shape[j];
                }
            }
            coefficient.iter_mut().for_each(|slope| *slope *= architecture.coefficient_step);
        });
        self.polynomial_slopes.fill(0.0);
    }
}

/// Of two padded rows.
#[inline(always)]
fn sum_of_products(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; PADDING];
    for (a, b) in a.as_chunks::<PADDING>().0.iter().zip(b.as_chunks::<PADDING>().0) {
        (0..PADDING).for_each(|l| sums[l] += a[l] * b[l]);
    }
    sums.iter().sum()
}
