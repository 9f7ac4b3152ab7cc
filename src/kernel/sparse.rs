//! The rare features of sparse data. Rows are indexed by feature, so a centre meets only the
//! rows that share a feature with it.

use crate::data::Csr;
use crate::linalg::{Real, dot};

/// A distance below this fraction of the norms has lost too many digits to cancellation.
const CANCELLED: f64 = 1e-2;

/// The sparse parts of some points.
pub(super) struct SparsePart {
    rows: Csr,
    /// The squared norm of each row's features that no centre has.
    unseen: Vec<f64>,
    pub(super) norms: Vec<f64>,
}

impl SparsePart {
    pub(super) fn new(features: usize) -> Self {
        Self { rows: Csr::empty(features), unseen: Vec::new(), norms: Vec::new() }
    }

    pub(super) fn push(&mut self, row: &[(usize, f64)], unseen: f64) {
        self.rows.push(row.iter().copied());
        let values = self.rows.row(self.norms.len()).1;
        self.norms.push(dot(values, values) + unseen);
        self.unseen.push(unseen);
    }

    /// The squared distance from row `i` to row `j` of `other`, by direct differences.
    fn distance(&self, i: usize, other: &Self, j: usize) -> f64 {
        let (mut sum, mut theirs) = (self.unseen[i] + other.unseen[j], other.rows.entries(j).peekable());
        for (feature, value) in self.rows.entries(i) {
            while let Some((_, alone)) = theirs.next_if(|entry| entry.0 < feature) {
                sum += alone * alone;
            }
            sum += (value - theirs.next_if(|entry| entry.0 == feature).map_or(0.0, |entry| entry.1)).powi(2);
        }
        theirs.fold(sum, |sum, (_, alone)| sum + alone * alone)
    }
}

/// For each feature, the rows of one panel that have it.
pub(super) struct Postings<T> {
    part: SparsePart,
    norms: Vec<T>,
    starts: Vec<u32>,
    entries: Vec<(u32, T)>,
}

impl<T: Real> Postings<T> {
    pub(super) fn new(part: SparsePart) -> Self {
        let rows = &part.rows;
        let mut starts = vec![0u32; rows.columns() + 2];
        rows.indices.iter().for_each(|&feature| starts[feature + 2] += 1);
        (1..starts.len()).for_each(|feature| starts[feature] += starts[feature - 1]);
        let mut entries = vec![(0, T::default()); rows.indices.len()];
        for row in 0..rows.rows() {
            for (feature, value) in rows.entries(row) {
                entries[starts[feature + 1] as usize] = (row as u32, T::of(value));
                starts[feature + 1] += 1;
            }
        }
        Self { norms: part.norms.iter().map(|&norm| T::of(norm)).collect(), part, starts, entries }
    }

    /// Adds `factor` times each row's dot product with centre `c` to `out`.
    pub(super) fn add_dots(&self, centres: &SparsePart, c: usize, factor: f64, out: &mut [T]) {
        for (feature, value) in centres.rows.entries(c) {
            let weight = T::of(factor * value);
            for &(row, value) in
                &self.entries[self.starts[feature] as usize..self.starts[feature + 1] as usize]
            {
                out[row as usize] += weight * value;
            }
        }
    }

    /// Adds each row's squared distance from centre `c` to `out`. If `careful`, those that
    /// cancel are taken again from direct differences.
    pub(super) fn add_distances(&self, centres: &SparsePart, c: usize, careful: bool, out: &mut [T]) {
        let norm = T::of(centres.norms[c]);
        if !careful {
            out.iter_mut().zip(&self.norms).for_each(|(sum, &other)| *sum += other + norm);
            return self.add_dots(centres, c, -2.0, out);
        }
        let mut distances: Vec<T> = self.norms.iter().map(|&other| other + norm).collect();
        self.add_dots(centres, c, -2.0, &mut distances);
        let doubtful = norm * T::of(CANCELLED);
        for (row, (sum, distance)) in out.iter_mut().zip(distances).enumerate() {
            *sum += if distance < doubtful { T::of(self.part.distance(row, centres, c)) } else { distance };
        }
    }
}
