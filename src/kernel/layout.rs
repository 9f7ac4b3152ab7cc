//! How features are laid out for the inner loops, and how far their results can be trusted.
//!
//! All features of dense data, and the common ones of sparse data, form the *head*, which is
//! packed densely. The other sparse features form the *tail*. Squared distances are either
//! expanded as ‖x‖² + ‖z‖² − 2x·z about a central point, or, where that would cancel, summed
//! from direct differences.

use rustc_hash::FxHashMap;

use super::Function;
use super::dense::{GROUP, STRIP};
use super::tail::Tail;
use crate::data::Input;
use crate::linalg::{Aligned, Real, aligned, dot, level, spread_sample, vector_bytes};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// A sparse feature joins the head if one row in this many has it: scattering is that much slower.
const COMMON: usize = 8;
/// With so few features, direct differences cost no more than the exponential.
const FEW_FEATURES: usize = 12;
/// Past this gamma·‖x‖², the expanded form loses more than three digits.
const CANCELLATION: f64 = 1e3;
/// The origin is the median of this many rows, which outliers do not move.
const ORIGIN_SAMPLE: usize = 31;
/// Solvers square kernel values, and sum the squares.
const LARGEST_KERNEL_VALUE: f64 = 1e140;

#[derive(Clone, Copy, Debug)]
enum Place {
    Head(usize),
    Tail(usize),
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) function: Function,
    /// Where each feature of sparse data goes. `None` if the head is all the features.
    places: Option<FxHashMap<usize, Place>>,
    /// Subtracted from the head, for the functions that are centred.
    origin: Vec<f64>,
    pub(super) tail_features: usize,
    /// Products that an entry's tail takes on average.
    tail_work: f64,
    pub(super) direct: bool,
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
            tail_features: 0,
            tail_work: 0.0,
            direct: false,
            norms: Vec::new(),
            largest_norm: 0.0,
        };
        let head = layout.assign_places(centres);
        layout.origin = vec![0.0; head];
        let mut row = Vec::new();
        if function.is_centred() && centres.rows() > 0 {
            let sample = spread_sample(centres.rows(), ORIGIN_SAMPLE, 0);
            let mut by_feature = vec![0.0; head * sample.len()];
            for (k, &i) in sample.iter().enumerate() {
                layout.head(centres, i, false, &mut row);
                row.iter().enumerate().for_each(|(j, &value)| by_feature[j * sample.len() + k] = value);
            }
            let median =
                |values: &mut [f64]| *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
            layout.origin = by_feature.chunks_mut(sample.len()).map(median).collect();
        }
        layout.norms = layout.norms_of(centres);
        layout.largest_norm = layout.norms.iter().copied().fold(0.0, f64::max);
        layout.direct = match function {
            Function::Rbf { gamma } => {
                gamma * layout.largest_norm > CANCELLATION
                    || (head <= FEW_FEATURES && layout.places.is_none())
            }
            _ => function.is_distance(),
        };
        if function != Function::SquaredDistance
            && function.magnitude(layout.largest_norm) > LARGEST_KERNEL_VALUE
        {
            let problem =
                "has a magnitude above 1e140 on this data: scale the features, or lower gamma or degree";
            return Err(invalid("kernel", problem));
        }
        Ok(layout)
    }

    /// ‖x − origin‖² for each row of `x`.
    pub(super) fn norms_of(&self, x: Input) -> Vec<f64> {
        let (all, mut row): (Vec<usize>, _) = ((0..x.rows()).collect(), Vec::new());
        let tail = self.tail(x, &all);
        let norm = |i: usize| {
            self.head(x, i, true, &mut row);
            dot(&row, &row) + tail.as_ref().map_or(0.0, |tail| tail.norms[i])
        };
        all.into_iter().map(norm).collect()
    }

    /// Splits sparse features into head and tail. Returns the size of the head.
    fn assign_places(&mut self, centres: Input) -> usize {
        let Input::Sparse(x) = centres else { return centres.columns() };
        if x.columns() <= FEW_FEATURES {
            return x.columns();
        }
        let mut counts = FxHashMap::<usize, usize>::default();
        x.indices.iter().for_each(|&feature| *counts.entry(feature).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable();
        let (mut places, mut head) = (FxHashMap::default(), 0);
        for (feature, count) in counts {
            if count * COMMON >= x.rows() {
                places.insert(feature, Place::Head(head));
                head += 1;
            } else {
                places.insert(feature, Place::Tail(self.tail_features));
                self.tail_features += 1;
                self.tail_work += (count as f64 / x.rows() as f64).powi(2);
            }
        }
        self.places = Some(places);
        head
    }

    /// Values packed for each point: the head, and the two norm terms of the expanded form.
    pub(super) fn depth(&self) -> usize {
        self.origin.len() + if self.expanded() { 2 } else { 0 }
    }

    fn expanded(&self) -> bool {
        self.function.is_distance() && !self.direct
    }

    pub(super) fn has_tail(&self) -> bool {
        self.places.is_some()
    }

    /// k(z, z) for the centres `index`.
    pub(super) fn diagonal(&self, index: &[usize]) -> Vec<f64> {
        let mut values = aligned::<f64>(index.len().next_multiple_of(STRIP));
        if !self.function.is_distance() {
            values.iter_mut().zip(index).for_each(|(value, &i)| *value = self.norms[i]);
        }
        self.function.apply(level(), &mut values);
        values[..index.len()].to_vec()
    }

    /// One core's rough time for an entry.
    pub(super) fn nanoseconds<T: Real>(&self) -> f64 {
        let head = (self.depth() + 12) as f64 * size_of::<T>() as f64 / (6 * vector_bytes()) as f64;
        head + if self.has_tail() { 0.5 + self.tail_work } else { 0.0 }
    }

    /// A bound on the rounding error of an entry between a point of squared norm `norm` and any
    /// whose squared norm is at most `largest`.
    pub(super) fn noise<T: Real>(&self, norm: f64, largest: f64) -> f64 {
        let summing = 2.0 + (self.depth() as f64).sqrt() / 4.0;
        let reach = (norm * largest).sqrt();
        let roundings = match self.function {
            Function::Rbf { .. } | Function::PowerExponential { .. } if self.direct && !T::SINGLE => {
                4.0 + summing
            }
            Function::Rbf { gamma } if self.direct && !self.has_tail() => {
                4.0 + summing + 2.0 * (gamma * norm).sqrt()
            }
            Function::Rbf { gamma } => 4.0 + 2.0 * summing * (gamma * norm + 1.0),
            Function::PowerExponential { gamma, power } => {
                // The error of moving a point by its own rounding, where the kernel is steepest.
                let (shift, exponent) = (2.0 * T::ROUNDING * norm.sqrt(), power.min(1.0));
                8.0 + summing + (gamma.powf(power.recip()) * shift).powf(exponent) / T::ROUNDING
            }
            Function::Poly { degree, .. } => summing * f64::from(degree + 1) * self.function.magnitude(reach),
            Function::Sigmoid { gamma, coef0 } => 4.0 + summing * (gamma * reach + coef0.abs()),
            _ => summing * reach,
        };
        let fits = |value: f64| (1e-15..1e15).contains(&value);
        let in_range = !T::SINGLE || (fits(largest) && fits(self.function.magnitude(largest)));
        if in_range { T::ROUNDING * roundings } else { f64::INFINITY }
    }

    /// Replaces `out` by the head of row `i`.
    fn head(&self, x: Input, i: usize, centred: bool, out: &mut Vec<f64>) {
        if self.places.is_none() && !matches!(x, Input::Sparse(_)) {
            x.stored(i, out);
        } else {
            out.clear();
            out.resize(self.origin.len(), 0.0);
            x.for_each_nonzero(i, |feature, value| {
                match self.places.as_ref().map(|places| places.get(&feature)) {
                    None => out[feature] = value,
                    Some(Some(&Place::Head(j))) => out[j] = value,
                    Some(_) => {}
                }
            });
        }
        if centred {
            out.iter_mut().zip(&self.origin).for_each(|(value, origin)| *value -= origin);
        }
    }

    /// The tails of the rows `index`, if the centres were sparse.
    pub(super) fn tail(&self, x: Input, index: &[usize]) -> Option<Tail> {
        let places = self.places.as_ref()?;
        let (mut tail, mut row) = (Tail::new(self.tail_features), Vec::new());
        for &i in index {
            let mut unseen = 0.0;
            x.for_each_nonzero(i, |feature, value| match places.get(&feature) {
                Some(&Place::Tail(j)) => row.push((j, value)),
                Some(Place::Head(_)) => {}
                None => unseen += value * value,
            });
            tail.push(&row, unseen);
            row.clear();
        }
        Some(tail)
    }

    /// Packs the heads of the rows `index`, as strips of rows or as groups of centres.
    pub(super) fn pack<T: Real, const SIZE: usize>(
        &self,
        runtime: &Runtime,
        x: Input,
        index: &[usize],
    ) -> Result<Aligned<T>> {
        /// Rows transposed at a time.
        const BATCH: usize = 16;
        const { assert!(SIZE == STRIP || SIZE == GROUP) };
        let (depth, padded) = (self.depth(), index.len().next_multiple_of(SIZE));
        runtime.reserve::<T>("a packed copy of X", padded, depth)?;
        let mut packed = aligned::<T>(padded * depth);
        // Direct differences of the untouched f64 values are exact; centring would round them.
        let centred = self.function.is_centred() && (T::SINGLE || !self.direct);
        let task = SIZE * (32_768 / (SIZE * depth.max(1))).max(1);
        let tasks = packed.chunks_mut(task * depth.max(1)).zip(index.chunks(task));
        runtime.each(tasks, (padded * (depth + 10)) as f64, |(packed, index)| {
            let (mut row, mut rows) =
                (Vec::new(), vec![T::default(); BATCH.min(SIZE).min(index.len()) * depth]);
            for (packed, index) in packed.chunks_mut(SIZE * depth).zip(index.chunks(SIZE)) {
                for (batch, index) in index.chunks(BATCH).enumerate() {
                    for (out, &i) in rows.chunks_exact_mut(depth).zip(index) {
                        self.head(x, i, centred, &mut row);
                        let mut factor = 1.0;
                        if self.expanded() {
                            let norm = dot(&row, &row);
                            row.extend(if SIZE == STRIP { [norm, 1.0] } else { [-0.5, -0.5 * norm] });
                            factor = if SIZE == STRIP { 1.0 } else { -2.0 };
                        }
                        out.iter_mut().zip(&row).for_each(|(out, value)| *out = T::of(factor * value));
                    }
                    for (j, out) in packed.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                        let out = &mut out[batch * BATCH..][..index.len()];
                        out.iter_mut().enumerate().for_each(|(k, out)| *out = rows[k * depth + j]);
                    }
                }
            }
            Ok(())
        })?;
        Ok(packed)
    }
}
