//! A few rows of the design, and the products that every pass is made of.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::dispatch;

use crate::linalg::{Aligned, aligned, dot_lanes, level};

/// Rows in a tile: with a few hundred columns it stays in a core's own cache.
pub(super) const TILE_ROWS: usize = 256;

/// Each matrix is stored by columns.
pub(super) struct Tile {
    /// The number of the first row, which no row of another partition has.
    pub first: u64,
    pub features: Aligned<f64>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Tile {
    pub(super) fn empty() -> Self {
        Self { first: 0, features: aligned(0), targets: Vec::new(), weights: Vec::new() }
    }

    pub(super) fn rows(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn columns(&self) -> usize {
        self.features.len() / self.rows()
    }

    pub(super) fn target(&self, output: usize) -> &[f64] {
        &self.targets[output * self.rows()..][..self.rows()]
    }

    pub(super) fn row(&self, i: usize) -> impl Iterator<Item = f64> {
        self.features[i..].iter().step_by(self.rows()).copied()
    }

    /// Φ·v for each vector v in `vectors`.
    pub(super) fn times(&self, vectors: &[f64]) -> Vec<f64> {
        let (rows, columns) = (self.rows(), self.columns());
        let mut products = vec![0.0; vectors.len() / columns * rows];
        let (left, right) = (by_columns(&self.features, rows), by_columns(vectors, columns));
        matmul(by_columns_mut(&mut products, rows), Accum::Replace, left, right, 1.0, Par::Seq);
        products
    }

    /// sums += Φᵀ·v for each vector v in `vectors`.
    pub(super) fn add_transposed_times(&self, vectors: &[f64], sums: &mut [f64]) {
        let rows = self.rows();
        if vectors.len() == rows {
            return add_dots(&self.features, vectors, sums);
        }
        let (left, right) = (by_columns(&self.features, rows).transpose(), by_columns(vectors, rows));
        matmul(by_columns_mut(sums, self.columns()), Accum::Add, left, right, 1.0, Par::Seq);
    }

    /// Replaces `out` by the matrix with a row factor · Φᵢ for each pair (i, factor).
    pub(super) fn scale_rows(&self, chosen: &[(usize, f64)], out: &mut Vec<f64>) {
        out.clear();
        for column in self.features.chunks_exact(self.rows()) {
            out.extend(chosen.iter().map(|&(i, factor)| factor * column[i]));
        }
    }
}

/// sums += Aᵀ·v, where A has as many rows as v.
pub(super) fn add_dots(matrix: &[f64], vector: &[f64], sums: &mut [f64]) {
    dispatch!(level(), simd => {
        for (sum, column) in sums.iter_mut().zip(matrix.chunks_exact(vector.len())) {
            *sum += dot_lanes(simd, column, vector);
        }
    });
}

/// The lower triangle of gram += AᵀA.
pub(super) fn add_squares(matrix: &[f64], rows: usize, gram: &mut [f64]) {
    if rows > 0 {
        let (matrix, whole) = (by_columns(matrix, rows), BlockStructure::Rectangular);
        let (gram, lower) = (by_columns_mut(gram, matrix.ncols()), BlockStructure::TriangularLower);
        triangular::matmul(gram, lower, Accum::Add, matrix.transpose(), whole, matrix, whole, 1.0, Par::Seq);
    }
}

pub(super) fn by_columns(values: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, rows, values.len() / rows)
}

fn by_columns_mut(values: &mut [f64], rows: usize) -> MatMut<'_, f64> {
    let columns = values.len() / rows;
    MatMut::from_column_major_slice_mut(values, rows, columns)
}
