//! Products whose rows and centres share points. Among those K is symmetric, so each entry below the
//! diagonal serves its mirror image too.

use super::Source;
use super::dense::{self, GROUP, STRIP};
use super::packed::line;
use super::products::{CENTRE_BATCH, with_single_range};
use super::source::{LaidOut, Origin};
use super::tiles::HEIGHT;
use crate::linalg::{Real, aligned, axpy, gather};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The squares on the diagonal are computed in full. Their side is a whole number of tiles each way.
const SIDE: usize = 3 * STRIP;
const _: () = assert!(SIDE.is_multiple_of(HEIGHT) && CENTRE_BATCH.is_multiple_of(SIDE));
/// With fewer shared points, or a smaller share of the entries, the extra packing costs more than is saved.
const FEWEST_SHARED: usize = 2 * SIDE;
const LEAST_SHARE: f64 = 0.15;
/// Each task keeps its own sums for the centres, so there are at most this many.
const MOST_TASKS: usize = 256;

/// The places in two lists of the points that both have, and of each one's other points.
#[derive(Default)]
struct Overlap {
    shared: [Vec<usize>; 2],
    own: [Vec<usize>; 2],
}

impl Overlap {
    /// It finds every shared point if both lists ascend.
    fn of(rows: &[usize], centres: &[usize]) -> Self {
        let (mut overlap, mut c) = (Self::default(), 0);
        for (r, row) in rows.iter().enumerate() {
            while centres.get(c).is_some_and(|centre| centre < row) {
                overlap.own[1].push(c);
                c += 1;
            }
            if centres.get(c) == Some(row) {
                overlap.shared[0].push(r);
                overlap.shared[1].push(c);
                c += 1;
            } else {
                overlap.own[0].push(r);
            }
        }
        overlap.own[1].extend(c..centres.len());
        overlap
    }
}

impl Source<'_> {
    /// K[rows, centres]·weights, if enough points are on both sides for symmetry to pay.
    pub(super) fn product_by_symmetry<T: Real>(
        &self,
        runtime: &Runtime,
        rows: &[usize],
        centres: &[usize],
        weights: &[f64],
    ) -> Result<Option<Vec<f64>>> {
        let square = matches!(&self.origin, Origin::Features { layout, laid_out: LaidOut::Both, .. } if !layout.has_sparse_part());
        if !square || self.collapses() || rows.len().min(centres.len()) < FEWEST_SHARED {
            return Ok(None);
        }
        let Overlap { shared, own } = Overlap::of(rows, centres);
        let points = gather(rows, &shared[0]);
        let share = (points.len() as f64).powi(2) / (rows.len() * centres.len()) as f64;
        if points.len() < FEWEST_SHARED || share < LEAST_SHARE {
            return Ok(None);
        }
        let (packed, mut among) = (self.rows::<T>(runtime, &points)?, vec![0.0; points.len()]);
        with_single_range::<T>(&gather(weights, &shared[1]), &mut among, |weights, sums| {
            self.add_square_product(runtime, &packed, weights, sums)
        })?;
        self.add_product(runtime, &packed, &gather(centres, &own[1]), &gather(weights, &own[1]), &mut among)?;
        drop(packed);
        let others = self.plain_product::<T>(runtime, &gather(rows, &own[0]), centres, weights)?;
        let mut sums = vec![0.0; rows.len()];
        shared[0].iter().zip(among).chain(own[0].iter().zip(others)).for_each(|(&r, sum)| sums[r] = sum);
        Ok(Some(sums))
    }

    /// sums += K[points, points]·weights
    fn add_square_product<T: Real>(
        &self,
        runtime: &Runtime,
        points: &super::PackedRows<T>,
        weights: &[f64],
        sums: &mut [f64],
    ) -> Result<()> {
        let (count, mut narrow) = (weights.len(), aligned::<T>(weights.len().next_multiple_of(STRIP)));
        narrow.iter_mut().zip(weights).for_each(|(out, &weight)| *out = T::of(weight));
        let span = count.div_ceil(MOST_TASKS).next_multiple_of(SIDE);
        for (start, batch) in (0..).step_by(CENTRE_BATCH).zip(points.index.chunks(CENTRE_BATCH)) {
            let centres = self.centres::<T>(runtime, batch)?;
            let mut mirrored = vec![vec![0.0; batch.len()]; (count - start).div_ceil(span)];
            let nanoseconds = ((count - start) * batch.len() / 2) as f64 * self.nanoseconds::<T>();
            // The last rows have the most tiles, and go first.
            let tasks = sums[start..].chunks_mut(span).zip(&mut mirrored).enumerate().rev();
            runtime.each(tasks, nanoseconds, |(task, (sums, mirrored))| {
                let (first, mut buffer) = (start + task * span, aligned::<T>(HEIGHT * STRIP));
                for (top, mirrored) in (start..).step_by(HEIGHT).zip(mirrored.chunks_mut(HEIGHT)) {
                    if top.is_multiple_of(4 * SIDE) {
                        runtime.check()?;
                    }
                    let strips = (first..).step_by(STRIP).zip(sums.chunks_mut(STRIP));
                    for (left, sums) in strips.filter(|(left, _)| left / SIDE >= top / SIDE) {
                        let stride = sums.len().next_multiple_of(line::<T>());
                        let tile = &mut buffer[..mirrored.len().next_multiple_of(GROUP) * stride];
                        self.fill((points, left), (&centres, top - start), tile, stride)?;
                        dense::add_weighted(self.level, tile, stride, &narrow[top..][..mirrored.len()], sums);
                        if left / SIDE > top / SIDE {
                            dense::add_dots(self.level, tile, &narrow[left..][..stride], mirrored);
                        }
                    }
                }
                Ok(())
            })?;
            mirrored.iter().for_each(|mirrored| axpy(&mut sums[start..], 1.0, mirrored));
        }
        Ok(())
    }
}
