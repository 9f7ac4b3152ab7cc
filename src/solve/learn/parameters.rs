//! What is learned, and what stays fixed meanwhile.

use super::channels::Channels;
use crate::linalg::Panel;

// The groups of parameters, which index `Parameters`.
/// The corrections of all the curves' grids.
pub(super) const CURVE: usize = 0;
/// For each channel, its row of the metric W and then its linear coefficients v.
pub(super) const MAP: usize = 1;
/// The logarithm of a factor on each row of the map.
pub(super) const RELEVANCE: usize = 2;
pub(super) const CENTRE: usize = 3;
/// A term's log sharpness along a direction is its `SHAPE` there plus its `SIZE`.
pub(super) const SHAPE: usize = 4;
pub(super) const SIZE: usize = 5;
pub(super) const COEFFICIENT: usize = 6;
pub(super) const INTERCEPT: usize = 7;

/// Parameters, or anything of their shape. Terms run along the rows.
pub(super) type Parameters = [Panel<f32>; 8];

/// What stays fixed while the parameters are learned.
#[derive(Clone)]
pub(super) struct Architecture<'a> {
    pub curves: &'a Channels,
    pub rank: usize,
    pub terms: usize,
    pub outputs: usize,
    /// The map is this, plus its parameters times `map_steps`.
    pub first_map: Panel<f32>,
    pub map_steps: Panel<f32>,
    pub log_sharpness: f32,
    /// The size of a unit coefficient.
    pub coefficient_step: f32,
}

impl Architecture<'_> {
    pub(super) fn channels(&self) -> usize {
        self.curves.channels.len()
    }

    pub(super) fn zeros(&self) -> Parameters {
        let Self { rank, terms, outputs, .. } = *self;
        [
            (1, self.curves.nodes()),
            (self.channels(), rank + outputs),
            (1, self.channels()),
            (rank, terms),
            (rank, terms),
            (1, terms),
            (outputs, terms),
            (1, outputs),
        ]
        .map(|(rows, columns)| Panel::new(rows, columns))
    }
}
