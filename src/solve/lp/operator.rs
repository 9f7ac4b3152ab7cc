//! The constraint matrix of a [`Problem`], through the kernel engine: its products and its blocks.

use std::sync::OnceLock;

use faer::Mat;

use super::{PrimalDual, Problem};
use crate::kernel::{PackedRows, Source, Store};
use crate::linalg::{Real, axpy, dot, gather, nonzero};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, get_or_try};

/// The most that is spent on keeping the pool's columns, where features are many.
const STORE_BYTES: usize = 768 << 20;
/// A Hessian may be made of f32 entries whose errors are below this fraction of the largest.
const ROUGH_NOISE: f64 = 1e-6;
const SIDES_IN_A_TASK: usize = 128;

pub(super) struct Operator<'a> {
    pub runtime: &'a Runtime,
    pub problem: &'a Problem<'a>,
    transposed: Source<'a>,
    /// A typical rounding error of an f32 entry, and a bound on the entries.
    noise: f64,
    magnitude: f64,
    stores: (Option<Store<'a, f32>>, Option<Store<'a, f64>>),
}

/// Columns, the extras first, prepared for prices and blocks.
pub(super) struct Columns {
    pub index: Vec<usize>,
    /// The centres, as rows of Kᵀ.
    packed: PackedRows<f64>,
    single: OnceLock<PackedRows<f32>>,
}

impl<'a> Operator<'a> {
    pub(super) fn new(runtime: &'a Runtime, problem: &'a Problem<'a>) -> Self {
        let bounds = problem.source.noise::<f32>(&problem.centres);
        // The bounds are for the worst case, which is about eight times the usual one.
        let noise = (dot(&bounds, &bounds) / bounds.len().max(1) as f64).sqrt() / 8.0;
        Self {
            runtime,
            problem,
            transposed: problem.source.transposed(),
            noise,
            magnitude: problem.source.magnitude(),
            stores: (None, None),
        }
    }

    /// Whether f32 computes a product with these weights to about `accuracy`.
    fn single_suffices(&self, weights: &[f64], accuracy: f64) -> bool {
        self.noise * dot(weights, weights).sqrt() < accuracy
    }

    /// aₜᵀθ for every side, to about `accuracy`.
    pub(super) fn effect(&mut self, columns: &[usize], values: &[f64], accuracy: f64) -> Result<Vec<f64>> {
        let (runtime, problem, extras) = (self.runtime, self.problem, self.problem.extras.len());
        let (used, weights) = nonzero(values[extras..].iter().copied());
        let centres = problem.source_centres(&gather(&columns[extras..], &used));
        let mut effect = vec![0.0; problem.sides()];
        let (upper, lower) = effect.split_at_mut(problem.rows.len());
        macro_rules! multiply {
            ($store:expr) => {{
                let store = match &mut $store {
                    Some(store) => store,
                    empty => empty.insert(Store::new(runtime, problem.source, &problem.rows, STORE_BYTES)?),
                };
                store.make_room(centres.len(), |centre| centres.contains(&centre));
                store.add_product(runtime, &centres, &weights, upper)?
            }};
        }
        if self.single_suffices(&weights, accuracy) {
            multiply!(self.stores.0);
        } else {
            multiply!(self.stores.1);
        }
        axpy(lower, -1.0, upper);
        for (extra, &value) in problem.extras.iter().zip(values) {
            axpy(upper, value, &extra.values);
            axpy(lower, if extra.widens { value } else { -value }, &extra.values);
        }
        Ok(effect)
    }

    /// For every row, the mean of (aₜᵀθ)² at its upper side over some θ, each to about `accuracy`.
    pub(super) fn mean_square_effect(
        &self,
        columns: &[usize],
        thetas: &[Vec<f64>],
        accuracy: f64,
    ) -> Result<Vec<f64>> {
        let (problem, extras) = (self.problem, self.problem.extras.len());
        let centres = problem.source_centres(&columns[extras..]);
        let mut effects = vec![vec![0.0; problem.rows.len()]; thetas.len()];
        let weights: Vec<&[f64]> = thetas.iter().map(|theta| &theta[extras..]).collect();
        let sums = effects.iter_mut().map(|effect| &mut effect[..]).collect();
        let single = weights.iter().all(|weights| self.single_suffices(weights, accuracy));
        let products = if single { Self::products::<f32> } else { Self::products::<f64> };
        products(self, &centres, &weights, sums)?;
        let mut squares = vec![0.0; problem.rows.len()];
        for (effect, theta) in effects.iter_mut().zip(thetas) {
            for (extra, &value) in problem.extras.iter().zip(theta) {
                axpy(effect, value, &extra.values);
            }
            squares
                .iter_mut()
                .zip(effect)
                .for_each(|(sum, effect)| *sum += *effect * *effect / thetas.len() as f64);
        }
        Ok(squares)
    }

    fn products<T: Real>(&self, centres: &[usize], weights: &[&[f64]], sums: Vec<&mut [f64]>) -> Result<()> {
        let (runtime, Problem { source, rows, .. }) = (self.runtime, self.problem);
        source.products::<T>(
            runtime,
            &source.rows(runtime, rows)?,
            &source.centres(runtime, centres)?,
            weights,
            sums,
        )
    }

    /// bₜ − aₜᵀθ for every side, in f64.
    pub(super) fn slack(&mut self, point: &PrimalDual) -> Result<Vec<f64>> {
        let effect = self.effect(&point.columns, &point.values, 0.0)?;
        Ok(self.problem.offsets.iter().zip(effect).map(|(offset, effect)| offset - effect).collect())
    }

    pub(super) fn prepare(&self, columns: &[usize]) -> Result<Columns> {
        let centres = self.problem.source_centres(&columns[self.problem.extras.len()..]);
        Ok(Columns {
            index: columns.to_vec(),
            packed: self.transposed.rows(self.runtime, &centres)?,
            single: OnceLock::new(),
        })
    }

    fn single<'c>(&self, columns: &'c Columns) -> Result<&'c PackedRows<f32>> {
        get_or_try(&columns.single, || self.transposed.rows(self.runtime, &columns.packed.index))
    }

    /// Σₜ zₜ aₜⱼ for the extras.
    pub(super) fn extra_prices(&self, multipliers: &[f64]) -> Vec<f64> {
        let (upper, lower) = multipliers.split_at(self.problem.rows.len());
        let price = |extra: &super::Extra| {
            dot(&extra.values, upper) + dot(&extra.values, lower) * if extra.widens { 1.0 } else { -1.0 }
        };
        self.problem.extras.iter().map(price).collect()
    }

    /// Σₜ zₜ aₜⱼ for prepared columns, to about `accuracy`.
    pub(super) fn prices(&self, columns: &Columns, multipliers: &[f64], accuracy: f64) -> Result<Vec<f64>> {
        let mut prices = self.extra_prices(multipliers);
        prices.resize(columns.index.len(), 0.0);
        let (rows, weights) = nonzero(self.problem.net(multipliers));
        let (rows, sums) = (gather(&self.problem.rows, &rows), &mut prices[self.problem.extras.len()..]);
        if self.single_suffices(&weights, accuracy) {
            self.transposed.add_product(self.runtime, self.single(columns)?, &rows, &weights, sums)?;
        } else {
            self.transposed.add_product(self.runtime, &columns.packed, &rows, &weights, sums)?;
        }
        Ok(prices)
    }

    /// Kᵀβ for any kernel columns, to about `accuracy`.
    pub(super) fn kernel_prices(
        &self,
        columns: &[usize],
        net: impl Iterator<Item = f64>,
        accuracy: f64,
    ) -> Result<Vec<f64>> {
        let (rows, weights) = nonzero(net);
        let (rows, centres) = (gather(&self.problem.rows, &rows), self.problem.source_centres(columns));
        if self.single_suffices(&weights, accuracy) {
            self.transposed.product::<f32>(self.runtime, &centres, &rows, &weights)
        } else {
            self.transposed.product::<f64>(self.runtime, &centres, &rows, &weights)
        }
    }

    /// The matrix whose k-th column is `scale(t)`·aₜ for t = `sides[k]`. A `rough` one may be computed in f32.
    pub(super) fn block(
        &self,
        columns: &Columns,
        sides: &[usize],
        scale: impl Fn(usize) -> f64 + Sync,
        rough: bool,
    ) -> Result<Mat<f64>> {
        let Problem { rows, extras, .. } = self.problem;
        let of_sides: Vec<usize> = sides.iter().map(|side| rows[side % rows.len()]).collect();
        let mut matrix = match rough && self.noise < ROUGH_NOISE * self.magnitude {
            true => self.transposed.matrix(self.runtime, self.single(columns)?, &of_sides, extras.len())?,
            false => self.transposed.matrix(self.runtime, &columns.packed, &of_sides, extras.len())?,
        };
        let nanoseconds = (matrix.nrows() * sides.len()) as f64;
        let entries =
            matrix.col_iter_mut().filter_map(|column| Some(column.try_as_col_major_mut()?.as_slice_mut()));
        let mut entries: Vec<_> = entries.zip(sides).collect();
        self.runtime.each(entries.chunks_mut(SIDES_IN_A_TASK), nanoseconds, |entries| {
            for (entries, side) in entries {
                let ((head, kernel), scale) = (entries.split_at_mut(extras.len()), scale(**side));
                head.iter_mut().zip(extras).for_each(|(entry, extra)| *entry = scale * extra.at(**side));
                let scale = if **side < rows.len() { scale } else { -scale };
                kernel.iter_mut().for_each(|entry| *entry *= scale);
            }
            Ok(())
        })?;
        Ok(matrix)
    }
}
