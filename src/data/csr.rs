//! Sparse rows.

use serde::{Deserialize, Serialize};

use super::tensor;
use crate::runtime::error::{Error, Result, invalid};

/// A matrix in compressed sparse row form, with each row's columns sorted and distinct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Csr {
    columns: usize,
    #[serde(with = "tensor")]
    pub(crate) starts: Vec<usize>,
    #[serde(with = "tensor")]
    pub(crate) indices: Vec<usize>,
    #[serde(with = "tensor")]
    pub(crate) values: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    columns: usize,
    #[serde(with = "tensor")]
    starts: Vec<usize>,
    #[serde(with = "tensor")]
    indices: Vec<usize>,
    #[serde(with = "tensor")]
    values: Vec<f64>,
}

impl TryFrom<Unchecked> for Csr {
    type Error = Error;

    fn try_from(parts: Unchecked) -> Result<Self> {
        Self::new(parts.columns, &parts.starts, &parts.indices, &parts.values)
    }
}

impl Csr {
    /// Takes SciPy's `indptr`, `indices` and `data`. Rows may be unsorted; repeats are summed.
    ///
    /// ```
    /// let x = leansvm::Csr::new(1000, &[0, 2, 3], &[999, 4, 17], &[1.0, 2.0, 3.0])?;
    /// assert_eq!(x.row(0), (&[4, 999][..], &[2.0, 1.0][..]));
    /// # Ok::<(), leansvm::Error>(())
    /// ```
    pub fn new(columns: usize, starts: &[usize], indices: &[usize], values: &[f64]) -> Result<Self> {
        let ends_fit = starts.first() == Some(&0) && starts.last().is_some_and(|&end| end <= indices.len());
        if !ends_fit || !starts.is_sorted() || indices.len() != values.len() {
            return Err(invalid("X", "is not a valid CSR matrix: its row pointers do not fit its entries"));
        }
        let (mut matrix, mut row) = (Self::empty(columns), Vec::new());
        for span in starts.windows(2) {
            row.clear();
            row.extend((span[0]..span[1]).map(|k| (indices[k], values[k])));
            row.sort_by_key(|entry| entry.0);
            if let Some((column, _)) = row.last().filter(|entry| entry.0 >= columns) {
                return Err(invalid(
                    "X",
                    format!("has an entry in column {column}, but only {columns} columns"),
                ));
            }
            let repeats = row.chunk_by(|a, b| a.0 == b.0);
            matrix.push(repeats.map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum())));
        }
        Ok(matrix)
    }

    pub(crate) fn empty(columns: usize) -> Self {
        Self { columns, starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    /// Appends a row whose columns ascend. Zeros are not stored.
    pub(crate) fn push(&mut self, row: impl IntoIterator<Item = (usize, f64)>) {
        for (column, value) in row.into_iter().filter(|entry| entry.1 != 0.0) {
            self.indices.push(column);
            self.values.push(value);
        }
        self.starts.push(self.indices.len());
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The columns and values of row `i`.
    pub fn row(&self, i: usize) -> (&[usize], &[f64]) {
        let span = self.starts[i]..self.starts[i + 1];
        (&self.indices[span.clone()], &self.values[span])
    }

    pub(crate) fn entries(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        let (columns, values) = self.row(i);
        columns.iter().copied().zip(values.iter().copied())
    }
}
