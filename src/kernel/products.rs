//! Products with a source's matrix, which never store it.

use super::dense::{self, GROUP};
use super::{Centres, PackedRows, Source, one_row};
use crate::linalg::{Real, axpy};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Centres are prepared in batches of this size, which bounds the memory of one-off products.
pub(super) const CENTRE_BATCH: usize = 512 * GROUP;
/// Weights in this range can be f32 as they are.
const SINGLE_WEIGHTS: std::ops::Range<f64> = 1e-6..1e6;

/// Runs `add(weights, sums)`, with the weights brought near 1 by a power of two if f32 needs that.
pub(super) fn with_single_range<T: Real>(
    weights: &[f64],
    sums: &mut [f64],
    add: impl FnOnce(&[f64], &mut [f64]) -> Result<()>,
) -> Result<()> {
    let largest = weights.iter().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
    if !T::SINGLE || largest == 0.0 || SINGLE_WEIGHTS.contains(&largest) {
        return add(weights, sums);
    }
    let (unit, mut scaled) = (largest.log2().round().exp2(), vec![0.0; sums.len()]);
    add(&weights.iter().map(|weight| weight / unit).collect::<Vec<_>>(), &mut scaled)?;
    axpy(sums, unit, &scaled);
    Ok(())
}

impl Source<'_> {
    /// sums[q][r] += Σ K[r, c]·weights[q][c], for several sets q of weights.
    pub(crate) fn products<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &PackedRows<T>,
        centres: &Centres<T>,
        weights: &[&[f64]],
        sums: Vec<&mut [f64]>,
    ) -> Result<()> {
        if self.collapses() && centres.index.len() > 2 * GROUP {
            for (weights, sums) in weights.iter().zip(sums) {
                self.products(
                    runtime,
                    rows,
                    &centres.weighted_sums([weights].into_iter()),
                    &[&[1.0]],
                    vec![sums],
                )?;
            }
            return Ok(());
        }
        if let Some(layout) = self.goes_row_by_row(rows.index.len()) {
            one_row::products(self.level, layout, (rows, centres), weights, sums);
            return Ok(());
        }
        let narrow = |weights: &&[f64]| weights.iter().map(|&weight| T::of(weight)).collect();
        let weights: Vec<Vec<T>> = weights.iter().map(narrow).collect();
        self.walk(runtime, rows, centres, sums, |tile, sums| {
            for (weights, sums) in weights.iter().zip(sums) {
                let (weights, sums) = (&weights[tile.centres.clone()], &mut sums[tile.rows.clone()]);
                dense::add_weighted(self.level, tile.values, tile.stride, weights, sums);
            }
        })
    }

    /// sums[r] += Σ K[r, c]·weights[c]
    pub(crate) fn add_product<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &PackedRows<T>,
        centres: &[usize],
        weights: &[f64],
        sums: &mut [f64],
    ) -> Result<()> {
        with_single_range::<T>(weights, sums, |weights, sums| {
            for (centres, weights) in centres.chunks(CENTRE_BATCH).zip(weights.chunks(CENTRE_BATCH)) {
                self.products(runtime, rows, &self.centres(runtime, centres)?, &[weights], vec![sums])?;
            }
            Ok(())
        })
    }

    /// K[rows, centres]·weights, for rows that are used once. It is quickest if both lists ascend.
    pub(crate) fn product<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &[usize],
        centres: &[usize],
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        match self.product_by_symmetry::<T>(runtime, rows, centres, weights)? {
            Some(sums) => Ok(sums),
            None => self.plain_product::<T>(runtime, rows, centres, weights),
        }
    }

    pub(super) fn plain_product<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &[usize],
        centres: &[usize],
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; rows.len()];
        if !centres.is_empty() && !rows.is_empty() {
            self.add_product(runtime, &self.rows::<T>(runtime, rows)?, centres, weights, &mut sums)?;
        }
        Ok(sums)
    }
}
