//! Blocks of a source's matrix, and the walk over K that they share with `products`. Its tiles stay in
//! cache, and threads share out the rows, so every sum has one fixed order.

use faer::Mat;

use super::dense::{self, GROUP, Strips};
use super::packed::line;
use super::source::Origin;
use super::{Centres, PackedRows, Source, one_row};
use crate::linalg::{Real, aligned};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The packed rows of a task should stay in the second-level cache.
const TASK_BYTES: usize = 256 << 10;
/// Rows are cut into at least this many tasks for each helper, so that threads end together.
const TASKS_PER_HELPER: usize = 16;

/// Centres in a tile: few enough that it stays in cache.
pub(super) const HEIGHT: usize = 8 * GROUP;
/// Entries in a call of a callable, which has a cost for each call.
const CALL_ENTRIES: usize = 1 << 20;
/// A callable's diagonal comes from squares of this side.
const DIAGONAL_CALL: usize = 128;

/// A filled tile, and its place in the task's output.
pub(super) struct Tile<'t, T> {
    pub values: &'t [T],
    pub stride: usize,
    pub centres: std::ops::Range<usize>,
    pub rows: std::ops::Range<usize>,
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
    pub(super) fn walk<T: Real, Out: Send>(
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
