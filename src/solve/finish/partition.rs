//! Passes over rows that this process can reach, a tile at a time.
//!
//! The rows are cut into tasks by the design's shape alone, and the tasks' sums are added in order,
//! so neither the threads nor the memory limit changes a bit of an answer.

use std::ops::Range;
use std::sync::OnceLock;

use super::pass::{Passes, Query, Sums};
use super::tile::{TILE_ROWS, Tile};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// A larger design is computed again in each pass, which costs about as much as reading it back.
const CACHE_BYTES: usize = 32 << 20;
const MOST_TASKS: usize = 256;
/// A task has this many rows for each column, so that its Hessian costs little beside them.
const ROWS_PER_COLUMN: usize = 16;
/// The sums that wait to be added take this much, unless one for each thread is more.
const WAITING_BYTES: usize = 32 << 20;
/// A rough time for one entry of Φ in one query.
const NANOSECONDS_PER_ENTRY: f64 = 0.5;

/// The matrix Φ, whose column 0 is all ones, with targets and weights. All are of order 1.
pub(crate) trait Design: Sync {
    fn rows(&self) -> usize;
    fn columns(&self) -> usize;
    /// Targets for each row. A class is one target, its number.
    fn outputs(&self) -> usize;
    /// Writes every entry for n ≤ 256 rows, by columns: `features[j * n + i]`, `targets[o * n + i]`.
    fn fill(
        &self,
        rows: Range<usize>,
        features: &mut [f64],
        targets: &mut [f64],
        weights: &mut [f64],
    ) -> Result<()>;
}

pub(crate) struct Partition<'a> {
    runtime: &'a Runtime,
    design: &'a dyn Design,
    /// The number of row 0.
    first: u64,
    /// Every tile, or none.
    cache: Vec<OnceLock<Tile>>,
}

impl<'a> Partition<'a> {
    /// All the rows of a problem.
    pub(crate) fn new(runtime: &'a Runtime, design: &'a dyn Design) -> Result<Self> {
        let (rows, width) = (design.rows(), design.columns() + design.outputs() + 1);
        let mut partition = Self::numbered(runtime, design, 0);
        if rows.saturating_mul(width * size_of::<f64>()) <= CACHE_BYTES.min(runtime.memory_limit() / 2) {
            runtime.reserve::<f64>("the design", rows, width)?;
            partition.cache.resize_with(rows.div_ceil(TILE_ROWS), OnceLock::new);
        }
        Ok(partition)
    }

    /// One of several partitions, for a single pass.
    pub(crate) fn numbered(runtime: &'a Runtime, design: &'a dyn Design, number: u64) -> Self {
        Self { runtime, design, first: number << 36, cache: Vec::new() }
    }

    fn fill(&self, number: usize, tile: &mut Tile) -> Result<()> {
        let rows = number * TILE_ROWS..self.design.rows().min((number + 1) * TILE_ROWS);
        tile.first = self.first + rows.start as u64;
        tile.features.resize(rows.len() * self.design.columns(), 0.0);
        tile.targets.resize(rows.len() * self.design.outputs(), 0.0);
        tile.weights.resize(rows.len(), 0.0);
        self.design.fill(rows, &mut tile.features, &mut tile.targets, &mut tile.weights)
    }

    fn zeros(&self, queries: &[Query]) -> Vec<Sums> {
        queries.iter().map(|query| query.zero(self.columns())).collect()
    }

    fn add_tiles(&self, queries: &[Query], tiles: Range<usize>) -> Result<Vec<Sums>> {
        let (mut sums, mut fresh, mut scratch) = (self.zeros(queries), Tile::empty(), Vec::new());
        for number in tiles {
            self.runtime.check()?;
            let slot = self.cache.get(number);
            if slot.and_then(OnceLock::get).is_none() {
                self.fill(number, &mut fresh)?;
            }
            let tile = match slot {
                Some(slot) => slot.get_or_init(|| std::mem::replace(&mut fresh, Tile::empty())),
                None => &fresh,
            };
            for (query, sums) in queries.iter().zip(&mut sums) {
                query.question().add(tile, sums, &mut scratch);
            }
        }
        Ok(sums)
    }
}

impl Passes for Partition<'_> {
    fn columns(&self) -> usize {
        self.design.columns()
    }

    fn run(&self, queries: &[Query]) -> Result<Vec<Sums>> {
        let (runtime, columns, tiles) =
            (self.runtime, self.columns(), self.design.rows().div_ceil(TILE_ROWS));
        let length = (ROWS_PER_COLUMN * columns).div_ceil(TILE_ROWS).max(tiles.div_ceil(MOST_TASKS));
        let firsts: Vec<usize> = (0..tiles).step_by(length).collect();
        let answers: usize = queries.iter().flat_map(|query| query.question().lengths(columns)).sum();
        let values = answers + 2 * columns * TILE_ROWS.min(self.design.rows());
        runtime.reserve::<f64>("a pass over the rows", 2, values)?;
        let bytes = (values * size_of::<f64>()).max(1);
        let at_once =
            (WAITING_BYTES / bytes).max(runtime.workers.size).min(runtime.memory_limit() / 2 / bytes);
        let mut totals = self.zeros(queries);
        for firsts in firsts.chunks(at_once.max(1)) {
            let mut parts: Vec<Vec<Sums>> = firsts.iter().map(|_| Vec::new()).collect();
            let entries = firsts.len() * length * TILE_ROWS * columns * queries.len();
            runtime.each(
                firsts.iter().zip(&mut parts),
                entries as f64 * NANOSECONDS_PER_ENTRY,
                |(&first, part)| {
                    *part = self.add_tiles(queries, first..tiles.min(first + length))?;
                    Ok(())
                },
            )?;
            parts.into_iter().for_each(|part| Sums::merge(&mut totals, part));
        }
        Ok(totals)
    }
}
