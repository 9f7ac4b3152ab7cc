//! How features are laid out for the inner loops.
//!
//! All features of dense data, and the common ones of sparse data, form a point's *dense part*. The
//! other features form its *sparse part*. Squared distances are either expanded as
//! ‖x‖² + ‖z‖² − 2x·z about a central point or, where that would cancel, summed from direct
//! differences.

use rustc_hash::FxHashMap;

use super::Function;
use super::dense::STRIP;
use super::sparse::SparsePart;
use crate::data::Input;
use crate::linalg::{Real, aligned, level, spread_sample, vector_bytes};
use crate::runtime::error::{Result, invalid};

/// A sparse feature is packed densely if one row in this many has it: scattering is that much slower.
const COMMON: usize = 8;
/// With so few features, direct differences cost no more than the exponential.
const FEW_FEATURES: usize = 12;
/// Past this gamma·‖x‖², the expanded form loses more than three digits.
const CANCELLATION: f64 = 1e3;
/// The origin is the median of this many rows, which outliers do not move. Among very few rows, where
/// that would take longer than the fit, it is the median of three.
const ORIGIN_SAMPLE: usize = 31;
const FEW_ROWS: usize = 64;
/// A centre's zeros are skipped at this cost for each other value, in dense values. It doubles
/// past `CACHED_DEPTH`, where a strip of rows leaves the first-level cache.
const SKIPPING_COST: f64 = 1.5;
const CACHED_DEPTH: usize = 128;
/// Solvers square kernel values, and sum the squares.
const LARGEST_KERNEL_VALUE: f64 = 1e140;

#[derive(Clone, Copy, Debug)]
enum Place {
    Dense(usize),
    Sparse(usize),
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) function: Function,
    /// Where each feature of sparse data goes. `None` if all features are dense.
    places: Option<FxHashMap<usize, Place>>,
    /// Subtracted from the dense part. It is 0 unless the function is centred.
    pub(super) origin: Vec<f64>,
    pub(super) sparse_features: usize,
    /// What an entry's two parts cost on average, in products.
    dense_work: f64,
    sparse_work: f64,
    pub(super) direct: bool,
    /// Whether most values equal the origin's, as one-hot columns do even when they are standardised.
    pub(super) skips_zeros: bool,
    /// ‖z − origin‖² for each centre, and the largest.
    pub(super) norms: Vec<f64>,
    pub(super) largest_norm: f64,
}

impl Layout {
    /// The layout that suits these centres.
    pub(crate) fn new(function: Function, centres: Input) -> Result<Self> {
        let mut layout = Self {
            function,
            places: None,
            origin: Vec::new(),
            sparse_features: 0,
            dense_work: 0.0,
            sparse_work: 0.0,
            direct: false,
            skips_zeros: false,
            norms: Vec::new(),
            largest_norm: 0.0,
        };
        let features = layout.assign_places(centres);
        layout.origin = vec![0.0; features];
        let nonzeros = layout.choose_origin(centres);
        layout.norms = layout.norms_of(centres);
        layout.largest_norm = layout.norms.iter().copied().fold(0.0, f64::max);
        layout.direct = match function {
            Function::Rbf { gamma } => {
                gamma * layout.largest_norm > CANCELLATION
                    || (features <= FEW_FEATURES && layout.places.is_none())
            }
            _ => function.is_distance(),
        };
        let skipping = (nonzeros + 4.0) * SKIPPING_COST * if features > CACHED_DEPTH { 2.0 } else { 1.0 };
        layout.skips_zeros = !layout.direct && centres.rows() > FEW_ROWS && skipping < features as f64;
        layout.dense_work = if layout.skips_zeros { skipping } else { layout.depth() as f64 };
        if function != Function::SquaredDistance
            && function.magnitude(layout.largest_norm) > LARGEST_KERNEL_VALUE
        {
            let problem =
                "has a magnitude above 1e140 on this data: scale the features, or lower gamma or degree";
            return Err(invalid("kernel", problem));
        }
        Ok(layout)
    }

    /// The layout whose entries are what some dense features add to the distance or the dot product.
    pub(super) fn partial_sums(&self, features: std::ops::Range<usize>) -> Self {
        let function = match self.function {
            distance if distance.is_distance() => Function::SquaredDistance,
            Function::CentredLinear => Function::CentredLinear,
            _ => Function::Linear,
        };
        let (origin, dense_work) = (self.origin[features.clone()].to_vec(), features.len() as f64);
        Self { function, origin, dense_work, places: None, skips_zeros: false, norms: Vec::new(), ..*self }
    }

    /// Splits sparse features into the two parts. Returns the size of the dense one.
    fn assign_places(&mut self, centres: Input) -> usize {
        let Input::Sparse(x) = centres else { return centres.columns() };
        if x.columns() <= FEW_FEATURES {
            return x.columns();
        }
        let mut counts = FxHashMap::<usize, usize>::default();
        x.indices.iter().for_each(|&feature| *counts.entry(feature).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable();
        let (mut places, mut dense) = (FxHashMap::default(), 0);
        for (feature, count) in counts {
            if count * COMMON >= x.rows() {
                places.insert(feature, Place::Dense(dense));
                dense += 1;
            } else {
                places.insert(feature, Place::Sparse(self.sparse_features));
                self.sparse_features += 1;
                self.sparse_work += (count as f64 / x.rows() as f64).powi(2);
            }
        }
        self.places = Some(places);
        dense
    }

    /// Sets the origin from a sample. Returns how many of a row's values differ from it on average.
    fn choose_origin(&mut self, centres: Input) -> f64 {
        let few = centres.rows() <= FEW_ROWS && self.origin.len() > FEW_ROWS * FEW_ROWS;
        let sample = spread_sample(centres.rows(), if few { 3 } else { ORIGIN_SAMPLE }, 0);
        let mut scratch = vec![Vec::new(); sample.len()];
        let rows: Vec<&[f64]> = sample
            .iter()
            .zip(&mut scratch)
            .map(|(&i, scratch)| self.dense_part(centres, i, scratch))
            .collect();
        let (mut values, mut nonzeros) = (vec![0.0; rows.len()], 0);
        for (j, origin) in self.origin.iter_mut().enumerate() {
            values.iter_mut().zip(&rows).for_each(|(value, row)| *value = row[j]);
            if self.function.is_centred() && !rows.is_empty() {
                *origin = *values.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1;
            }
            nonzeros += values.iter().filter(|&value| value != origin).count();
        }
        nonzeros as f64 / rows.len().max(1) as f64
    }

    /// ‖x − origin‖² for each row of `x`.
    pub(super) fn norms_of(&self, x: Input) -> Vec<f64> {
        let (all, mut scratch): (Vec<usize>, _) = ((0..x.rows()).collect(), Vec::new());
        let sparse = self.sparse_part(x, &all);
        let norm = |i: usize| {
            self.dense_norm(self.dense_part(x, i, &mut scratch))
                + sparse.as_ref().map_or(0.0, |sparse| sparse.norms[i])
        };
        all.into_iter().map(norm).collect()
    }

    /// ‖part − origin‖²
    #[inline]
    pub(super) fn dense_norm(&self, part: &[f64]) -> f64 {
        let ((values, last), (origins, last_origins)) = (part.as_chunks::<8>(), self.origin.as_chunks::<8>());
        let mut sums = [0.0; 8];
        for (values, origins) in values.iter().zip(origins) {
            (0..8).for_each(|lane| sums[lane] += (values[lane] - origins[lane]).powi(2));
        }
        last.iter()
            .zip(last_origins)
            .fold(sums.iter().sum(), |sum, (value, origin)| sum + (value - origin).powi(2))
    }

    /// Values packed for each point: the dense part, and the two norm terms of the expanded form.
    pub(super) fn depth(&self) -> usize {
        self.origin.len() + if self.is_expanded() { 2 } else { 0 }
    }

    pub(super) fn is_expanded(&self) -> bool {
        self.function.is_distance() && !self.direct
    }

    pub(super) fn has_sparse_part(&self) -> bool {
        self.places.is_some()
    }

    /// k(z, z) for the centres `index`.
    pub(super) fn diagonal(&self, index: &[usize]) -> Vec<f64> {
        if self.function.is_distance() && self.function.is_bounded() {
            return vec![1.0; index.len()];
        }
        let mut values = aligned::<f64>(index.len().next_multiple_of(STRIP));
        if !self.function.is_distance() {
            values.iter_mut().zip(index).for_each(|(value, &i)| *value = self.norms[i]);
        }
        self.function.apply(level(), &mut values);
        values[..index.len()].to_vec()
    }

    /// One core's rough time for an entry.
    pub(super) fn nanoseconds<T: Real>(&self) -> f64 {
        let dense = (self.dense_work + 12.0) * size_of::<T>() as f64 / (6 * vector_bytes()) as f64;
        dense + if self.has_sparse_part() { 0.5 + self.sparse_work } else { 0.0 }
    }

    /// The dense part of row `i`, in place if it can be and else in `scratch`.
    #[inline]
    pub(super) fn dense_part<'x>(&self, x: Input<'x>, i: usize, scratch: &'x mut Vec<f64>) -> &'x [f64] {
        if self.places.is_none() && !matches!(x, Input::Sparse(_)) {
            return x.stored_in_place(i, scratch);
        }
        scratch.clear();
        scratch.resize(self.origin.len(), 0.0);
        x.for_each_nonzero(i, |feature, value| {
            match self.places.as_ref().map(|places| places.get(&feature)) {
                None => scratch[feature] = value,
                Some(Some(&Place::Dense(j))) => scratch[j] = value,
                Some(_) => {}
            }
        });
        scratch
    }

    /// The sparse parts of the rows `index`, if the centres were sparse.
    pub(super) fn sparse_part(&self, x: Input, index: &[usize]) -> Option<SparsePart> {
        let places = self.places.as_ref()?;
        let (mut part, mut row) = (SparsePart::new(self.sparse_features), Vec::new());
        for &i in index {
            let mut unseen = 0.0;
            x.for_each_nonzero(i, |feature, value| match places.get(&feature) {
                Some(&Place::Sparse(j)) => row.push((j, value)),
                Some(Place::Dense(_)) => {}
                None => unseen += value * value,
            });
            part.push(&row, unseen);
            row.clear();
        }
        Some(part)
    }
}
