//! The input curves u = curve(x) while they are learned.
//!
//! A *channel* is one curve on one feature. A number's curve is linear between knots, and has a
//! value of its own for a gap. A category's curve is a value for each code. The values at the knots
//! are a sum of corrections on ever finer grids, so that a penalty on the corrections prefers
//! smooth curves and still lets the data pay for a spike.

use std::ops::Range;

use super::knots::{axis, centred, knots, locate};
use super::random::Random;
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Each grid has this many segments for one of the next coarser.
const REFINEMENT: usize = 4;
/// A position is an index in its high bits, and the fraction of the way to the next in these.
const FRACTION_BITS: u32 = 12;
const MOST_NODES: usize = 1 << (32 - FRACTION_BITS);
/// The size of a unit correction, which falls slowly as a grid gets finer.
const STEP: f32 = 0.5;
const STEP_DECAY: f32 = 0.2;
/// A category has up to this many channels, which embed it in as many dimensions.
const MOST_CODE_CHANNELS: usize = 4;
/// The first sizes of a category's random values, and of the bend that is a number's second curve.
const FIRST_CODES: f32 = 0.1;
const FIRST_BEND: f32 = 0.3;

/// One feature's values at the learning rows. NaN is a gap.
pub(crate) struct Feature {
    /// Its place among the model's features.
    pub place: usize,
    pub values: Vec<f64>,
    /// The number of codes, if the values are those of a category.
    pub codes: Option<usize>,
}

pub(crate) struct Channel {
    pub feature: usize,
    /// Empty for a category.
    pub knots: Vec<f64>,
    /// The nodes of the knots and then of the gap, or of the codes.
    pub nodes: Range<usize>,
}

/// A point of a grid: its first value, plus the coarser grid's value there, plus its correction.
#[derive(Clone, Copy, Default)]
struct Node {
    first: f32,
    coarser: Position,
    /// The size of a unit correction.
    step: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Position(u32);

impl Position {
    fn new(node: usize, fraction: f64) -> Self {
        Self(((node as u32) << FRACTION_BITS) + (fraction * f64::from(1 << FRACTION_BITS)).round() as u32)
    }

    #[inline(always)]
    fn split(self) -> (usize, f32) {
        let fraction = (self.0 & ((1 << FRACTION_BITS) - 1)) as f32 / (1 << FRACTION_BITS) as f32;
        ((self.0 >> FRACTION_BITS) as usize, fraction)
    }

    #[inline(always)]
    pub(super) fn read(self, values: &[f32]) -> f32 {
        let (node, fraction) = self.split();
        let pair = &values[node..node + 2];
        pair[0] + fraction * (pair[1] - pair[0])
    }

    /// The transpose of [`Self::read`].
    #[inline(always)]
    pub(super) fn spread(self, values: &mut [f32], amount: f32) {
        let (node, fraction) = self.split();
        let pair = &mut values[node..node + 2];
        pair[0] += amount - amount * fraction;
        pair[1] += amount * fraction;
    }
}

/// The channels, and where each learning row falls on each.
pub(crate) struct Channels {
    pub channels: Vec<Channel>,
    nodes: Vec<Node>,
    /// The groups of nodes whose corrections share a prior.
    pub(super) grids: Vec<Range<usize>>,
    positions: Vec<Position>,
}

impl Channels {
    /// A number gets up to `copies` curves, of up to `segments` segments.
    pub(crate) fn new(
        runtime: &Runtime,
        features: &[Feature],
        segments: usize,
        copies: usize,
        random: &mut Random,
    ) -> Result<Self> {
        let rows = features.first().map_or(0, |feature| feature.values.len());
        let mut located: Vec<(Vec<f64>, Vec<Position>)> = vec![Default::default(); features.len()];
        runtime.each(
            features.iter().zip(&mut located),
            60.0 * (rows * features.len()) as f64,
            |(feature, located)| {
                let knots =
                    if feature.codes.is_some() { Vec::new() } else { knots(&feature.values, segments) };
                let size = feature.codes.unwrap_or(knots.len() + 1);
                let spots = feature.values.iter().map(|&x| locate(&knots, size, x));
                let positions = spots.map(|(node, fraction)| Position::new(node, fraction)).collect();
                *located = (knots, positions);
                Ok(())
            },
        )?;
        // The coarsest grids read the first two nodes, which stay 0.
        let mut all = Self {
            channels: Vec::new(),
            nodes: vec![Node::default(); 2],
            grids: Vec::new(),
            positions: Vec::new(),
        };
        let mut sources = Vec::new();
        for (feature, (knots, positions)) in features.iter().zip(&located) {
            all.add(feature, knots, positions, copies, random);
            sources.resize(all.channels.len(), positions);
        }
        all.nodes.push(Node::default());
        let starts: Vec<Position> =
            all.channels.iter().map(|channel| Position::new(channel.nodes.start, 0.0)).collect();
        for row in 0..rows {
            all.positions.extend(
                starts.iter().zip(&sources).map(|(start, positions)| Position(start.0 + positions[row].0)),
            );
        }
        runtime.check().map(|()| all)
    }

    /// Adds a feature's channels. `positions` are those of the rows among the nodes of any one of them.
    fn add(
        &mut self,
        feature: &Feature,
        knots: &[f64],
        positions: &[Position],
        copies: usize,
        random: &mut Random,
    ) {
        let size = feature.codes.unwrap_or(knots.len() + 1);
        let mut counts = vec![0.0; size + 1];
        positions.iter().for_each(|position| position.spread(&mut counts, 1.0));
        counts.pop();
        let (axis, used) =
            (axis(knots, &counts[..knots.len()]), counts.iter().filter(|count| **count > 0.0).count());
        let most = if feature.codes.is_some() { (used.isqrt() + 1).min(MOST_CODE_CHANNELS) } else { copies };
        for copy in 0..most.min(used.saturating_sub(1)).min((MOST_NODES - self.nodes.len()) / (2 * size + 2))
        {
            let first: Vec<f32> = match feature.codes {
                Some(_) if used > 2 => counts.iter().map(|_| FIRST_CODES * random.normal()).collect(),
                None if knots.len() > 1 && copy > 0 => {
                    axis.iter().map(|u| FIRST_BEND * (1.8 * u).cos()).chain([0.0]).collect()
                }
                None if knots.len() > 1 => axis.iter().copied().chain([0.0]).collect(),
                _ => centred((0..size).map(|node| node as f64).collect(), &counts),
            };
            let nodes = self.add_grids(&first, &axis);
            self.channels.push(Channel { feature: feature.place, knots: knots.to_vec(), nodes });
        }
    }

    /// Adds a channel's grids, coarsest first, and returns the nodes of the finest. A grid is linear
    /// in `axis`, which has a value for each knot, between its points.
    fn add_grids(&mut self, first: &[f32], axis: &[f32]) -> Range<usize> {
        let mut grids: Vec<Vec<usize>> = vec![(0..axis.len()).collect()];
        while let Some(finer) = grids.last().filter(|grid| grid.len() > REFINEMENT + 1) {
            let (last, segments) = (finer.len() - 1, (finer.len() - 1).div_ceil(REFINEMENT));
            grids.push((0..=segments).map(|k| finer[(k * last + segments / 2) / segments]).collect());
        }
        let (mut start, mut coarser): (usize, &[usize]) = (0, &[]);
        for grid in grids.iter().rev().filter(|grid| !grid.is_empty()) {
            let step = STEP * (grid.len() as f32).powf(-STEP_DECAY);
            let above = std::mem::replace(&mut start, self.nodes.len());
            self.nodes.extend(grid.iter().map(|&knot| {
                let below = coarser.partition_point(|&other| other <= knot).saturating_sub(1);
                let along = |&next: &usize| {
                    let from = axis[coarser[below]];
                    ((axis[knot] - from) / (axis[next] - from).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0)
                };
                let fraction = coarser.get(below + 1).map_or(0.0, along);
                Node { first: 0.0, coarser: Position::new(above + below, fraction.into()), step }
            }));
            self.grids.push(start..self.nodes.len());
            coarser = grid;
        }
        // The gap and the codes are on no grid.
        let (start, free) = (self.nodes.len() - axis.len(), self.nodes.len());
        self.nodes.resize(start + first.len(), Node { step: STEP, ..Node::default() });
        self.grids.push(free..self.nodes.len());
        self.nodes[start..].iter_mut().zip(first).for_each(|(node, &first)| node.first = first);
        start..self.nodes.len()
    }

    pub(super) fn nodes(&self) -> usize {
        self.nodes.len()
    }

    #[inline(always)]
    pub(super) fn row(&self, i: usize) -> &[Position] {
        &self.positions[i * self.channels.len()..][..self.channels.len()]
    }

    /// Every node's value under these corrections.
    pub(super) fn evaluate(&self, corrections: &[f32], values: &mut [f32]) {
        for (k, (node, correction)) in self.nodes.iter().zip(corrections).enumerate() {
            values[k] = node.first + node.coarser.read(values) + node.step * correction;
        }
    }

    /// Turns a gradient in the nodes' values into the gradient in their corrections.
    pub(super) fn pull_back(&self, gradient: &mut [f32]) {
        for (k, node) in self.nodes.iter().enumerate().rev() {
            let slope = gradient[k];
            if node.coarser.0 > 0 {
                node.coarser.spread(gradient, slope);
            }
            gradient[k] = node.step * slope;
        }
    }
}
