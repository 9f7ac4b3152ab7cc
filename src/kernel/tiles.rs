//! A source's two operations, the block and the product. Both walk K in tiles that stay in cache,
//! and threads share out the targets, so every sum has one fixed order.

use faer::Mat;

use super::dense::{self, GROUP};
use super::{Centres, PackedRows, Source};
use crate::linalg::{Real, aligned, axpy};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The packed targets of a task should stay in the second-level cache.
const TASK_BYTES: usize = 256 << 10;
/// Centres are prepared in batches of this size, which bounds the memory of one-off products.
const CENTRE_BATCH: usize = 512 * GROUP;

/// A filled tile, and its place in the task's output.
struct Tile<'t, T> {
    values: &'t [T],
    width: usize,
    centres: std::ops::Range<usize>,
    targets: std::ops::Range<usize>,
}

impl Source<'_> {
    /// rows[c][t] = K[t, c]
    pub(crate) fn block<T: Real>(
        &self,
        runtime: &Runtime,
        targets: &PackedRows<T>,
        centres: &Centres<T>,
        rows: Vec<&mut [T]>,
    ) -> Result<()> {
        self.block_as(runtime, targets, centres, rows)
    }

    /// [`Self::block`], computed in one precision and stored in another.
    pub(super) fn block_as<T: Real, Out: Real>(
        &self,
        runtime: &Runtime,
        targets: &PackedRows<T>,
        centres: &Centres<T>,
        rows: Vec<&mut [Out]>,
    ) -> Result<()> {
        self.walk(runtime, targets, centres, rows, |tile, rows| {
            for (row, values) in rows[tile.centres].iter_mut().zip(tile.values.chunks_exact(tile.width)) {
                let row = row[tile.targets.clone()].iter_mut();
                row.zip(values).for_each(|(out, value)| *out = Out::of(value.wide()));
            }
        })
    }

    /// K[targets, centres] in f64, below `extra` rows of zeros.
    pub(crate) fn matrix(
        &self,
        runtime: &Runtime,
        targets: &PackedRows<f64>,
        centres: &[usize],
        extra: usize,
    ) -> Result<Mat<f64>> {
        let mut matrix = crate::linalg::zeros(
            runtime,
            "a block of the kernel matrix",
            targets.index.len() + extra,
            centres.len(),
        )?;
        let columns = matrix
            .col_iter_mut()
            .filter_map(|column| Some(&mut column.try_as_col_major_mut()?.as_slice_mut()[extra..]));
        self.block(runtime, targets, &self.centres(runtime, centres)?, columns.collect())?;
        Ok(matrix)
    }

    /// sums[q][t] += Σ K[t, c]·weights[q][c], for several sets q of weights.
    pub(crate) fn products<T: Real>(
        &self,
        runtime: &Runtime,
        targets: &PackedRows<T>,
        centres: &Centres<T>,
        weights: &[&[f64]],
        sums: Vec<&mut [f64]>,
    ) -> Result<()> {
        if self.collapses() && centres.index.len() > 2 * GROUP {
            for (weights, sums) in weights.iter().zip(sums) {
                self.products(runtime, targets, &centres.weighted_sum(weights), &[&[1.0]], vec![sums])?;
            }
            return Ok(());
        }
        let narrow = |weights: &&[f64]| weights.iter().map(|&weight| T::of(weight)).collect();
        let weights: Vec<Vec<T>> = weights.iter().map(narrow).collect();
        self.walk(runtime, targets, centres, sums, |tile, sums| {
            for (weights, sums) in weights.iter().zip(sums) {
                let (weights, sums) = (&weights[tile.centres.clone()], &mut sums[tile.targets.clone()]);
                dense::fold(self.level, tile.values, tile.width, weights, sums);
            }
        })
    }

    /// sums[t] += Σ K[t, c]·weights[c]
    pub(crate) fn add_product<T: Real>(
        &self,
        runtime: &Runtime,
        targets: &PackedRows<T>,
        centres: &[usize],
        weights: &[f64],
        sums: &mut [f64],
    ) -> Result<()> {
        // Weights are brought near 1, by a power of two, to stay in the range of f32.
        let largest = weights.iter().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
        if T::SINGLE && largest > 0.0 && !(1e-6..1e6).contains(&largest) {
            let unit = largest.log2().round().exp2();
            let (weights, mut scaled) = (weights.iter().map(|weight| weight / unit), vec![0.0; sums.len()]);
            self.add_product(runtime, targets, centres, &weights.collect::<Vec<_>>(), &mut scaled)?;
            axpy(sums, unit, &scaled);
            return Ok(());
        }
        for (centres, weights) in centres.chunks(CENTRE_BATCH).zip(weights.chunks(CENTRE_BATCH)) {
            self.products(runtime, targets, &self.centres(runtime, centres)?, &[weights], vec![sums])?;
        }
        Ok(())
    }

    /// K[targets, centres]·weights, for targets that are used once.
    pub(crate) fn product<T: Real>(
        &self,
        runtime: &Runtime,
        targets: &[usize],
        centres: &[usize],
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; targets.len()];
        if !centres.is_empty() {
            self.add_product(runtime, &self.targets::<T>(runtime, targets)?, centres, weights, &mut sums)?;
        }
        Ok(sums)
    }

    /// K[i, i] for each i of `index`.
    pub(crate) fn diagonal(&self, runtime: &Runtime, index: &[usize]) -> Result<Vec<f64>> {
        if let Some(layout) = self.layout() {
            return Ok(layout.diagonal(index));
        }
        let mut diagonal = Vec::with_capacity(index.len());
        for index in index.chunks(if self.is_callable() { 128 } else { 8 }) {
            let block = self.matrix(runtime, &self.targets(runtime, index)?, index, 0)?;
            diagonal.extend(block.diagonal().column_vector().iter());
        }
        Ok(diagonal)
    }

    /// Fills every tile and hands it to `visit`, with the part of each output row that its task owns.
    fn walk<T: Real, Out: Send>(
        &self,
        runtime: &Runtime,
        targets: &PackedRows<T>,
        centres: &Centres<T>,
        rows: Vec<&mut [Out]>,
        visit: impl Fn(Tile<T>, &mut [&mut [Out]]) + Sync,
    ) -> Result<()> {
        let (across, down, panel) = (targets.index.len(), centres.index.len(), targets.panel);
        let panel_bytes = panel * size_of::<T>() * self.layout().map_or(0, |layout| layout.depth()).max(64);
        let span = panel * (TASK_BYTES / panel_bytes).min(across / panel / (4 * runtime.workers.size)).max(1);
        let mut tasks: Vec<_> =
            (0..across).step_by(span).map(|left| (left, Vec::with_capacity(rows.len()))).collect();
        for row in rows {
            tasks.iter_mut().zip(row[..across].chunks_mut(span)).for_each(|(task, part)| task.1.push(part));
        }
        // A callable may not be safe to call from several threads.
        let nanoseconds =
            if self.is_callable() { 0.0 } else { (across * down) as f64 * self.nanoseconds::<T>() };
        let (height, line) =
            (self.tile_height().min(down.max(1).next_multiple_of(GROUP)), 64 / size_of::<T>());
        runtime.each(tasks, nanoseconds, |(first, mut rows)| {
            let end = across.min(first + span);
            let mut buffer = aligned::<T>(height * panel.min(across.next_multiple_of(line)));
            for (step, top) in (0..down).step_by(height).enumerate() {
                if step % 16 == 15 || self.is_callable() {
                    runtime.check()?;
                }
                let bottom = down.min(top + height);
                for left in (first..end).step_by(panel) {
                    let right = end.min(left + panel);
                    let width = (right - left).next_multiple_of(line);
                    let values = &mut buffer[..(bottom - top).next_multiple_of(GROUP) * width];
                    self.fill((targets, left), (centres, top), values, width)?;
                    visit(
                        Tile { values, width, centres: top..bottom, targets: left - first..right - first },
                        &mut rows,
                    );
                }
            }
            Ok(())
        })
    }
}

impl<T: Real> Centres<T> {
    /// The one centre Σ weights[c]·z[c], which stands for them all under the linear kernel.
    fn weighted_sum(&self, weights: &[f64]) -> Self {
        let group = self.packed.len() / self.index.len().div_ceil(GROUP);
        let mut sums = vec![0.0; group / GROUP];
        for (values, weights) in self.packed.chunks_exact(group).zip(weights.chunks(GROUP)) {
            for (sum, values) in sums.iter_mut().zip(values.as_chunks::<GROUP>().0) {
                *sum += values.iter().zip(weights).map(|(value, weight)| value.wide() * weight).sum::<f64>();
            }
        }
        let mut packed = aligned(group);
        packed.iter_mut().step_by(GROUP).zip(sums).for_each(|(out, sum)| *out = T::of(sum));
        Self { index: vec![0], packed, tail: None }
    }
}
