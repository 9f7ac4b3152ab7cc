//! The pass that gathers the sides near an edge and pins all others at their smoothed multipliers.
//!
//! A pinned side adds a linear term that is nowhere above its loss. So the gathered block's optimum
//! is a lower bound on the whole programme's, whichever sides were gathered.

use serde::{Deserialize, Serialize};

use super::smoothing::{Smoothing, ramp};
use crate::linalg::{axpy, scramble};
use crate::solve::finish::pass::{Question, Sums};
use crate::solve::finish::tile::Tile;
use crate::solve::lp::simplex::ON_EDGE;

/// A side this near its edge may have any multiplier.
const TIED: f64 = ON_EDGE / 16.0;
/// An odd number with no pattern in its bits: 2⁶⁴ over the golden ratio.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Answered by [`Gathered`], and by two numbers for the last vertex: the loss there, and the sides
/// that it misplaces although they were not gathered for the vertices before it.
#[derive(Serialize, Deserialize)]
pub(crate) struct GatherQuery {
    pub(super) smoothing: Smoothing,
    /// Sides are gathered within `radius` · (`margin` + spread) of their edge. Where that is only a
    /// part of the zone, a sample of the zone is gathered instead.
    pub(super) radius: f64,
    pub(super) margin: f64,
    /// Sides are also gathered if their slack at one of these contradicts their multiplier.
    pub(super) vertices: Vec<f64>,
    pub(super) most_sides: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Side {
    /// A hash of a and b, the same for identical sides.
    pub id: u64,
    /// The distance from the edge, in the unit of the radius.
    distance: f64,
    /// The multiplier at which it would be pinned.
    multiplier: f64,
    pub weight: f64,
    /// b
    pub offset: f64,
    /// a
    pub entries: Vec<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Gathered {
    most_sides: usize,
    pub(super) sides: Vec<Side>,
    /// Σ zₜaₜ, Σ zₜbₜ and Σ |zₜ| over the pinned sides.
    pub(super) prices: Vec<f64>,
    pub(super) value: f64,
    pub(super) total: f64,
}

impl Gathered {
    pub(crate) fn merge(&mut self, other: Self) {
        axpy(&mut self.prices, 1.0, &other.prices);
        (self.value, self.total) = (self.value + other.value, self.total + other.total);
        self.sides.extend(other.sides);
        self.trim();
    }

    /// Joins identical sides, and then pins the farthest if there are too many.
    fn trim(&mut self) {
        self.sides.sort_by_key(|side| side.id);
        self.sides.dedup_by(|side, kept| {
            let same = side.id == kept.id && side.offset == kept.offset && side.entries == kept.entries;
            if same {
                kept.weight += side.weight;
                kept.multiplier += side.multiplier;
                kept.distance = kept.distance.min(side.distance);
            }
            same
        });
        if self.sides.len() > self.most_sides {
            self.sides.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            for side in self.sides.drain(self.most_sides..) {
                axpy(&mut self.prices, side.multiplier, &side.entries);
                self.value += side.multiplier * side.offset;
                self.total += side.multiplier.abs();
            }
        }
    }
}

impl GatherQuery {
    pub(crate) fn nothing(&self) -> Gathered {
        let prices = vec![0.0; self.smoothing.theta.len()];
        Gathered { most_sides: self.most_sides, prices, ..Gathered::default() }
    }
}

impl Question for GatherQuery {
    fn lengths(&self, _columns: usize) -> [usize; 3] {
        [2, 0, 0]
    }

    fn add(&self, tile: &Tile, sums: &mut Sums, _scratch: &mut Vec<f64>) {
        let (smoothing, shape, columns) = (&self.smoothing, self.smoothing.shape, tile.columns());
        let (rows, targets) = (smoothing.apply(tile, &self.vertices), tile.target(shape.output));
        let vertices: Vec<(&[f64], f64)> = rows
            .others
            .chunks(tile.rows())
            .zip(self.vertices.chunks(columns + 1).map(|v| v[columns]))
            .collect();
        let (mut net, gathered) = (vec![0.0; tile.rows()], &mut sums.gathered);
        let (mut loss, mut fresh, mut total, eps) = (0.0, 0.0, 0.0, smoothing.eps());
        for (i, &weight) in tile.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            for (edge, &sign) in shape.signs().iter().enumerate() {
                let (width, spread) =
                    (rows.widths[edge * tile.rows() + i], rows.spreads[edge * tile.rows() + i]);
                let (rate, unit) = (width.recip(), self.margin + spread + f64::MIN_POSITIVE);
                let (number, slack) =
                    (2 * (tile.first + i as u64) + edge as u64, sign * rows.residuals[i] - eps);
                let fraction = ramp(slack * rate);
                let in_zone = 2.0 * slack.abs() < width;
                let distance = if in_zone { scramble(number as usize) * width / 2.0 } else { slack.abs() };
                let (mut wanted, mut misplaced, mut last_slack) =
                    (distance <= self.radius * unit, false, slack);
                for (fits, eps) in &vertices {
                    wanted |= misplaced;
                    last_slack = sign * (targets[i] - fits[i]) - eps;
                    misplaced =
                        (last_slack > TIED) & (fraction < 1.0) | (last_slack < -TIED) & (fraction > 0.0);
                }
                loss += weight * shape.loss(last_slack);
                let mut multiplier = weight * fraction;
                if wanted | misplaced {
                    fresh += f64::from(!wanted);
                    let entries: Vec<f64> =
                        tile.row(i).map(|entry| sign * entry).chain([shape.widening()]).collect();
                    let (distance, offset) = (distance / unit, sign * targets[i]);
                    let mix =
                        |hash: u64, entry: &f64| (hash.rotate_left(23) ^ entry.to_bits()).wrapping_mul(MIXER);
                    let id = entries.iter().chain([&offset]).fold(0, mix);
                    gathered.sides.push(Side { id, distance, multiplier, weight, offset, entries });
                    multiplier = 0.0;
                }
                multiplier -= weight * shape.tilt;
                net[i] += sign * multiplier;
                total += multiplier.abs();
            }
        }
        axpy(&mut sums.numbers, 1.0, &[loss, fresh]);
        tile.add_transposed_times(&net, &mut gathered.prices[..columns]);
        gathered.prices[columns] += shape.widening() * total;
        gathered.value += crate::linalg::dot(&net, targets);
        gathered.total += total;
        if gathered.sides.len() > 2 * self.most_sides {
            gathered.trim();
        }
    }
}
