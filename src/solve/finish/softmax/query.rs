//! The log loss of a tile, with its gradient and each class's own curvature.

use std::f64::consts::LOG2_E;

use fearless_simd::{dispatch, prelude::*};
use serde::{Deserialize, Serialize};

use crate::linalg::{exp2, level, scramble};
use crate::solve::finish::pass::{Question, Sums};
use crate::solve::finish::tile::{Tile, add_squares};

/// A multiple of every vector's length.
const PADDING: usize = 8;

/// Answered by the numbers (Σ w · loss, Σ w), the gradient of the first, and `blocks` matrices.
/// Score k adds Σ w p(1 − p) ΦᵢᵀΦᵢ to matrix k mod `blocks`.
#[derive(Serialize, Deserialize)]
pub(crate) struct SoftmaxQuery {
    pub(super) classes: usize,
    pub(super) theta: Vec<f64>,
    pub(super) blocks: usize,
    /// Rows whose p(1 − p) is smaller are sampled in proportion to it, and count as this.
    pub(super) least_curvature: f64,
}

impl Question for SoftmaxQuery {
    fn lengths(&self, columns: usize) -> [usize; 3] {
        [2, self.theta.len(), self.blocks * columns * columns]
    }

    fn add(&self, tile: &Tile, sums: &mut Sums, scratch: &mut Vec<f64>) {
        let (rows, labels) = (tile.rows(), tile.target(0));
        let mut chances = tile.times(&self.theta);
        // Of two classes, the first has the score 0.
        let unscored = self.classes * rows - chances.len();
        chances.splice(0..0, std::iter::repeat_n(0.0, unscored));
        let losses = normalise(&mut chances, labels);
        sums.numbers[0] += crate::linalg::dot(&losses, &tile.weights);
        sums.numbers[1] += tile.weights.iter().sum::<f64>();
        if self.blocks > 0 {
            self.add_curvature(tile, &chances[unscored..], &mut sums.matrices, scratch);
        }
        labels.iter().enumerate().for_each(|(i, &label)| chances[label as usize * rows + i] -= 1.0);
        for errors in chances.chunks_exact_mut(rows) {
            errors.iter_mut().zip(&tile.weights).for_each(|(error, weight)| *error *= weight);
        }
        tile.add_transposed_times(&chances[unscored..], &mut sums.vectors);
    }
}

impl SoftmaxQuery {
    fn add_curvature(&self, tile: &Tile, chances: &[f64], matrices: &mut [f64], scratch: &mut Vec<f64>) {
        let rows = tile.rows();
        for (block, matrix) in matrices.chunks_exact_mut(tile.columns().pow(2)).enumerate() {
            let mut curvatures = vec![0.0; rows];
            for chances in chances.chunks_exact(rows).skip(block).step_by(self.blocks) {
                curvatures.iter_mut().zip(chances).for_each(|(sum, p)| *sum += p * (1.0 - p));
            }
            let sampled = |(i, &curvature): (usize, &f64)| {
                let draw =
                    scramble(((tile.first + i as u64).wrapping_mul(self.blocks as u64) as usize) ^ block);
                let kept = curvature > draw * self.least_curvature && tile.weights[i] > 0.0;
                kept.then(|| (i, (tile.weights[i] * curvature.max(self.least_curvature)).sqrt()))
            };
            let chosen: Vec<(usize, f64)> = curvatures.iter().enumerate().filter_map(sampled).collect();
            tile.scale_rows(&chosen, scratch);
            add_squares(scratch, chosen.len(), matrix);
        }
    }
}

/// Turns each class's scores into probabilities, and returns each row's loss.
fn normalise(scores: &mut Vec<f64>, labels: &[f64]) -> Vec<f64> {
    let (rows, length) = (labels.len(), scores.len());
    let (mut highest, mut totals) = (vec![f64::NEG_INFINITY; rows], vec![0.0; rows]);
    for scores in scores.chunks_exact(rows) {
        highest.iter_mut().zip(scores).for_each(|(highest, score)| *highest = score.max(*highest));
    }
    let mut losses: Vec<f64> =
        (0..rows).map(|i| highest[i] - scores[labels[i] as usize * rows + i]).collect();
    for scores in scores.chunks_exact_mut(rows) {
        scores.iter_mut().zip(&highest).for_each(|(score, highest)| *score = (*score - highest) * LOG2_E);
    }
    scores.resize(length.next_multiple_of(PADDING), 0.0);
    dispatch!(level(), simd => raise_two(simd, scores));
    scores.truncate(length);
    scores.chunks_exact(rows).for_each(|odds| crate::linalg::axpy(&mut totals, 1.0, odds));
    for (loss, total) in losses.iter_mut().zip(&mut totals) {
        (*loss, *total) = (*loss + total.ln(), total.recip());
    }
    for odds in scores.chunks_exact_mut(rows) {
        odds.iter_mut().zip(&totals).for_each(|(odds, inverse)| *odds *= inverse);
    }
    losses
}

#[inline(always)]
fn raise_two<S: Simd>(simd: S, powers: &mut [f64]) {
    for powers in powers.chunks_exact_mut(S::f64s::LEN) {
        exp2::<S, f64>(simd, S::f64s::from_slice(simd, powers)).store_slice(powers);
    }
}
