//! The rows of the programme: the training's rows with equal ones merged, and their targets centred
//! and scaled.

use rustc_hash::FxHashMap;

use crate::fit::training::Training;
use crate::linalg::{gather, quantile, spread};

/// No scaled target is larger than the inverse of this.
const LEAST_SCALE: f64 = 1e-100;

/// The typical weight is at least this fraction of the mean, however many rows weigh next to nothing.
const LEAST_TYPICAL: f64 = 1.0 / 32.0;

#[derive(Clone)]
pub(super) struct Rows {
    /// Each row's index in the training data.
    pub index: Vec<usize>,
    pub targets: Vec<f64>,
    /// The total weight of the training rows that each stands for.
    pub weights: Vec<f64>,
    /// For each of the training's weighted rows, its row here.
    pub places: Vec<usize>,
    /// The rows that are kernel centres: one for each distinct row of features.
    pub centres: Vec<usize>,
    /// The weight of each distinct pair of features and target, even where they were not merged.
    pub distinct_weights: Vec<f64>,
    /// The programme's zero, which is the targets' median unless a trend sets it, and their typical
    /// distance from the median.
    pub shift: f64,
    pub spread: f64,
    /// The power of two near that distance, which the programme's targets are in units of.
    pub scale: f64,
}

impl Rows {
    /// Rows with equal features and targets become one if they are `mergeable`.
    pub(super) fn new(training: &Training, y: &[f64], mergeable: bool) -> Self {
        let originals = training.x.first_equal(&training.rows);
        let (mut merged, mut distinct) = (FxHashMap::default(), FxHashMap::default());
        let (mut index, mut weights, mut centres) = (Vec::new(), Vec::new(), Vec::new());
        let place = |(&row, &original): (&usize, &usize)| {
            let target = y[row].to_bits();
            *distinct.entry((original, target)).or_default() += training.weights[row];
            let place =
                *merged.entry((if mergeable { original } else { row }, target)).or_insert(index.len());
            if place == index.len() {
                centres.extend((row == original || !training.has_features()).then_some(place));
                index.push(row);
                weights.push(0.0);
            }
            weights[place] += training.weights[row];
            place
        };
        let places = training.rows.iter().zip(&originals).map(place).collect();
        let (targets, distinct_weights) = (gather(y, &index), distinct.into_values().collect());
        let unscaled = Self {
            index,
            targets: Vec::new(),
            weights,
            places,
            centres,
            distinct_weights,
            shift: 0.0,
            spread: 0.0,
            scale: 1.0,
        };
        unscaled.with_targets(targets)
    }

    /// The same rows with other targets.
    pub(super) fn with_targets(self, targets: Vec<f64>) -> Self {
        let (shift, spread) = spread(&targets, &self.weights);
        let rows = Self { targets, shift, spread, ..self };
        let scale = spread.max(LEAST_SCALE * rows.farthest()).log2().round().exp2();
        Self { scale: if spread > 0.0 { scale } else { 1.0 }, ..rows }
    }

    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    pub(super) fn total_weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// The median weight of a distinct row. It scales with the weights, and is the same for whole
    /// weights as for repeated rows.
    pub(super) fn typical_weight(&self) -> f64 {
        let weights = &self.distinct_weights;
        quantile(weights, &vec![1.0; weights.len()], 0.5)
            .max(LEAST_TYPICAL * self.total_weight() / weights.len() as f64)
    }

    /// The number of distinct pairs of features and target.
    pub(super) fn distinct(&self) -> usize {
        self.distinct_weights.len()
    }

    /// Each target's distance from the shift.
    pub(super) fn distances(&self) -> impl Iterator<Item = f64> {
        self.targets.iter().map(|y| (y - self.shift).abs())
    }

    pub(super) fn farthest(&self) -> f64 {
        self.distances().fold(0.0, f64::max)
    }

    /// The least and the greatest target.
    pub(super) fn range(&self) -> [f64; 2] {
        [f64::min, f64::max].map(|extreme| self.targets.iter().copied().fold(self.shift, extreme))
    }
}
