//! From a classifier's decision values to a score, or a probability, for each class.
//!
//! Batches have a column for each row.

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::Output;
use super::log_odds::LogOdds;
use crate::data::Label;

/// A vote between each pair of classes or, with probabilities, each pair's odds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Votes {
    /// The classes, in order.
    pub classes: Vec<Label>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) log_odds: Option<LogOdds>,
}

impl Votes {
    pub(crate) fn new(classes: Vec<Label>) -> Self {
        Self { classes, log_odds: None }
    }

    /// Each class's votes, and less than ±⅓ for the sum of its decision values, which breaks ties.
    fn scores(&self, decisions: ArrayView2<f64>) -> Array2<f64> {
        let classes = self.classes.len();
        let (rows, decisions) = (decisions.ncols(), decisions.as_standard_layout());
        let decisions = decisions.as_slice().expect("in standard layout");
        let sign = if classes == 2 { -1.0 } else { 1.0 };
        // (votes, sum) for each class and row. There can be a million pairs, and a single row.
        let mut tallies = vec![(0.0, 0.0); classes * rows];
        let mut by_pair = decisions.chunks_exact(rows.max(1));
        for class in 0..classes {
            let (own, later) = tallies[class * rows..].split_at_mut(rows);
            for (other, values) in later.chunks_exact_mut(rows.max(1)).zip(&mut by_pair) {
                for ((own, other), value) in own.iter_mut().zip(other).zip(values) {
                    let (won, value) = (f64::from(sign * value >= 0.0), sign * value);
                    (*own, *other) = ((own.0 + won, own.1 + value), (other.0 + (1.0 - won), other.1 - value));
                }
            }
        }
        Array2::from_shape_fn((classes, rows), |(class, row)| {
            let (votes, sum): (f64, f64) = tallies[class * rows + row];
            votes + sum / (3.0 * (sum.abs() + 1.0))
        })
    }
}

impl Output {
    /// A row of scores for each class. The first of the highest wins.
    pub(super) fn scores(&self, decisions: ArrayView2<f64>) -> Array2<f64> {
        if let Self::Votes(votes) = self {
            return match &votes.log_odds {
                Some(log_odds) => log_odds.scores(votes.classes.len(), decisions),
                None => votes.scores(decisions),
            };
        }
        // The first of two classes has the logit 0.
        let mut logits = Array2::zeros((self.classes().len(), decisions.ncols()));
        logits.view_mut().split_at(Axis(0), self.classes().len() - decisions.nrows()).1.assign(&decisions);
        logits
    }

    /// Whether the classes have probabilities.
    pub fn has_probabilities(&self) -> bool {
        matches!(self, Self::Softmax(_) | Self::Votes(Votes { log_odds: Some(_), .. }))
    }

    /// A row of probabilities for each class, for an output that has them.
    pub(super) fn probabilities(&self, decisions: ArrayView2<f64>) -> Array2<f64> {
        softmax(self.scores(decisions))
    }
}

fn softmax(mut logits: Array2<f64>) -> Array2<f64> {
    for mut column in logits.columns_mut() {
        let highest = column.fold(f64::MIN, |highest, &logit| highest.max(logit));
        column.mapv_inplace(|logit| (logit - highest).exp());
        column /= column.sum();
    }
    logits
}
