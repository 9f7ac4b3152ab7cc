//! A source's two operations, the block and the product. Both walk K in tiles that stay in cache,
//! and threads share out the rows, so every sum has one fixed order.

use faer::Mat;

use super::dense::{self, GROUP, Strips};
use super::packed::line;
use super::source::Origin;
use super::{Centres, PackedRows, Source, one_row};
use crate::linalg::{Real, aligned, axpy};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The packed rows of a task should stay in the second-level cache.
const TASK_BYTES: usize = 256 << 10;
/// Rows are cut into at least this many tasks for each helper, so that threads end together.
const TASKS_PER_HELPER: usize = 16;
/// Centres are prepared in batches of this size, which bounds the memory of one-off products.
pub(super) const CENTRE_BATCH: usize = 512 * GROUP;

/// Centres in a tile: few enough that it stays in cache.
pub(super) const HEIGHT: usize = 8 * GROUP;
/// Entries in a call of a callable, which has a cost for each call.
const CALL_ENTRIES: usize = 1 << 20;
/// A callable's diagonal comes from squares of this side.
const DIAGONAL_CALL: usize = 128;
/// Weights in this range can be f32 as they are.
const SINGLE_WEIGHTS: std::ops::Range<f64> = 1e-6..1e6;

/// A filled tile, and its place in the task's output.
struct Tile<'t, T> {
    values: &'t [T],
    stride: usize,
    centres: std::ops::Range<usize>,
    rows: std::ops::Range<usize>,
}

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
    /// out[c][r] = K[r, c]
    pub(crate) fn block<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &PackedRows<T>,
        centres: &Centres<T>,
        out: Vec<&mut [T]>,
    ) -> Result<()> {
        self.block_as(runtime, rows, centres, out)
    }

    /// [`Self::block`], computed in one precision and stored in another.
    pub(super) fn block_as<T: Real, Out: Real>(
        &self,
        runtime: &Runtime,
        rows: &PackedRows<T>,
        centres: &Centres<T>,
        mut out: Vec<&mut [Out]>,
    ) -> Result<()> {
        if let Some(layout) = self.goes_row_by_row(rows.index.len()) {
            one_row::walk(self.level, layout, rows, centres, |r, top, values| {
                out[top..].iter_mut().zip(values).for_each(|(out, value)| out[r] = Out::of(value.wide()));
            });
            return Ok(());
        }
        self.walk(runtime, rows, centres, out, |tile, out| {
            for (row, values) in out[tile.centres].iter_mut().zip(tile.values.chunks_exact(tile.stride)) {
                let row = row[tile.rows.clone()].iter_mut();
                row.zip(values).for_each(|(out, value)| *out = Out::of(value.wide()));
            }
        })
    }

    /// K[rows, centres] in f64, below `extra` rows of zeros.
    pub(crate) fn matrix<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &PackedRows<T>,
        centres: &[usize],
        extra: usize,
    ) -> Result<Mat<f64>> {
        let mut matrix = crate::linalg::zeros(
            runtime,
            "a block of the kernel matrix",
            rows.index.len() + extra,
            centres.len(),
        )?;
        let columns = matrix
            .col_iter_mut()
            .filter_map(|column| Some(&mut column.try_as_col_major_mut()?.as_slice_mut()[extra..]));
        self.block_as(runtime, rows, &self.centres(runtime, centres)?, columns.collect())?;
        Ok(matrix)
    }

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

    /// K[index, index], by centres.
    pub(crate) fn square_block(&self, runtime: &Runtime, index: &[usize]) -> Result<Vec<f64>> {
        let mut block = vec![0.0; index.len() * index.len()];
        if let Origin::Matrix { entries, transposed, .. } = &self.origin {
            entries.fill(*transposed, index, index, &mut block, index.len())?;
        } else {
            let out = block.chunks_exact_mut(index.len()).collect();
            self.block::<f64>(runtime, &self.rows(runtime, index)?, &self.centres(runtime, index)?, out)?;
        }
        Ok(block)
    }

    /// K[i, i] for each i of `index`.
    pub(crate) fn diagonal(&self, runtime: &Runtime, index: &[usize]) -> Result<Vec<f64>> {
        let mut diagonal = vec![0.0; index.len()];
        match &self.origin {
            Origin::Features { layout, .. } => diagonal = layout.diagonal(index),
            Origin::Matrix { .. } if self.is_callable() => {
                for (index, out) in index.chunks(DIAGONAL_CALL).zip(diagonal.chunks_mut(DIAGONAL_CALL)) {
                    runtime.check()?;
                    let block = self.square_block(runtime, index)?;
                    out.iter_mut()
                        .zip(block.into_iter().step_by(index.len() + 1))
                        .for_each(|(out, entry)| *out = entry);
                }
            }
            Origin::Matrix { entries, .. } => {
                for (index, out) in index.chunks(1).zip(diagonal.chunks_mut(1)) {
                    entries.fill(true, index, index, out, 1)?;
                }
            }
        }
        Ok(diagonal)
    }

    /// Centres in a tile: fewer if it is wide, and many for a callable.
    fn tile_height(&self, rows: usize) -> usize {
        match self.layout() {
            Some(layout) if layout.has_sparse_part() => HEIGHT / 2,
            Some(_) => HEIGHT,
            None if self.is_callable() => (CALL_ENTRIES / rows.max(1)).next_multiple_of(GROUP),
            None => HEIGHT / 4,
        }
    }

    /// Fills `tile` for the centres from `top` and the panel of rows from `left`. What lies past the
    /// last centre and the last row is padding.
    pub(super) fn fill<T: Real>(
        &self,
        (rows, left): (&PackedRows<T>, usize),
        (centres, top): (&Centres<T>, usize),
        tile: &mut [T],
        stride: usize,
    ) -> Result<()> {
        let down = &centres.index[top..centres.index.len().min(top + tile.len() / stride)];
        let layout = match &self.origin {
            Origin::Features { layout, .. } => layout,
            Origin::Matrix { entries, transposed, .. } => {
                let across = &rows.index[left..rows.index.len().min(left + stride)];
                return entries.fill(*transposed, across, down, tile, stride);
            }
        };
        let depth = layout.depth();
        let strips = Strips { values: &rows.packed[left * depth..], depth, size: rows.strip };
        match &centres.nonzeros {
            Some(nonzeros) => dense::fill_skipping(self.level, strips, (nonzeros, top), tile, stride),
            None => {
                dense::fill(self.level, layout.direct, strips, &centres.packed[top * depth..], tile, stride)
            }
        }
        let tile = &mut tile[..down.len() * stride];
        if let Some(part) = &centres.sparse_part {
            let postings = &rows.postings[left / rows.panel];
            for (c, out) in tile.chunks_exact_mut(stride).enumerate() {
                if layout.function.is_distance() {
                    postings.add_distances(part, top + c, layout.direct, out);
                } else {
                    postings.add_dots(part, top + c, 1.0, out);
                }
            }
        }
        layout.function.apply(self.level, tile);
        Ok(())
    }

    /// Fills every tile and hands it to `visit`, with the part of each output row that its task owns.
    fn walk<T: Real, Out: Send>(
        &self,
        runtime: &Runtime,
        rows: &PackedRows<T>,
        centres: &Centres<T>,
        out: Vec<&mut [Out]>,
        visit: impl Fn(Tile<T>, &mut [&mut [Out]]) + Sync,
    ) -> Result<()> {
        let (across, down, panel) = (rows.index.len(), centres.index.len(), rows.panel);
        let panel_bytes = panel * size_of::<T>() * self.layout().map_or(0, |layout| layout.depth()).max(64);
        // A callable may not be safe to call from several threads.
        let nanoseconds =
            if self.is_callable() { 0.0 } else { (across * down) as f64 * self.nanoseconds::<T>() };
        // No sum depends on how the rows are cut.
        let fewest = TASKS_PER_HELPER * (runtime.workers.threads_for(nanoseconds) - 1);
        let span = panel * (TASK_BYTES / panel_bytes).min(across.div_ceil(panel) / fewest.max(1)).max(1);
        let mut tasks: Vec<_> =
            (0..across).step_by(span).map(|left| (left, Vec::with_capacity(out.len()))).collect();
        for row in out {
            tasks.iter_mut().zip(row[..across].chunks_mut(span)).for_each(|(task, part)| task.1.push(part));
        }
        let (height, line) =
            (self.tile_height(across.min(panel)).min(down.max(1).next_multiple_of(GROUP)), line::<T>());
        runtime.each(tasks, nanoseconds, |(first, mut out)| {
            let end = across.min(first + span);
            let mut buffer = aligned::<T>(height * panel.min(across.next_multiple_of(line)));
            for (step, top) in (0..down).step_by(height).enumerate() {
                if step % 16 == 15 || self.is_callable() {
                    runtime.check()?;
                }
                let bottom = down.min(top + height);
                for left in (first..end).step_by(panel) {
                    let right = end.min(left + panel);
                    let stride = (right - left).next_multiple_of(line);
                    let values = &mut buffer[..(bottom - top).next_multiple_of(GROUP) * stride];
                    self.fill((rows, left), (centres, top), values, stride)?;
                    visit(
                        Tile { values, stride, centres: top..bottom, rows: left - first..right - first },
                        &mut out,
                    );
                }
            }
            Ok(())
        })
    }
}
