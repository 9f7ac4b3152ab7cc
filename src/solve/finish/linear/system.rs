//! The pass of a Newton step: the smoothed programme's gradient and Hessian, and its slopes along
//! the step that led here.

use serde::{Deserialize, Serialize};

use super::smoothing::{Smoothing, ramp};
use crate::linalg::{axpy, scramble};
use crate::solve::finish::pass::{Question, Sums};
use crate::solve::finish::tile::{Tile, add_dots, add_squares};

/// The fractions of the last step at which its slope is measured.
pub(super) const TRIALS: [f64; 8] = [0.0, 1.0 / 256.0, 1.0 / 64.0, 1.0 / 16.0, 0.25, 0.5, 0.75, 1.0];

/// The zone's sides are hashed into buckets, to count the distinct ones up to a few times as many.
const BUCKETS_PER_COLUMN: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct NewtonQuery {
    pub(super) smoothing: Smoothing,
    /// The step that ended at θ.
    pub(super) step: Vec<f64>,
}

/// The answer.
pub(super) struct System {
    /// The loss without smoothing.
    pub loss: f64,
    /// Roughly the distinct sides in the zone.
    pub zone: f64,
    /// Σ w·h over the zone. A step d with dᵀHd equal to this moves the zone by its width.
    pub breadth: f64,
    /// The loss's slope at each trial, less that at the step's end.
    pub bends: Vec<f64>,
    /// Σ zₜaₜ, the negative gradient of the loss.
    pub prices: Vec<f64>,
    /// The part of the prices that is inversely proportional to the widths.
    pub pull: Vec<f64>,
    pub hessian: Vec<f64>,
}

impl From<Sums> for System {
    fn from(Sums { mut numbers, vectors: mut prices, matrices: hessian, .. }: Sums) -> Self {
        let buckets = numbers.split_off(3 + TRIALS.len());
        let (bends, pull) = (numbers.split_off(3), prices.split_off(prices.len() / 2));
        // Linear counting: n distinct sides leave the fraction exp(−n / buckets) of the buckets empty.
        let empty = buckets.iter().filter(|count| **count == 0.0).count() as f64 / buckets.len() as f64;
        let zone = numbers[1].min(-(buckets.len() as f64) * empty.ln()).abs();
        Self { loss: numbers[0], zone, breadth: numbers[2], bends, prices, pull, hessian }
    }
}

impl Question for NewtonQuery {
    fn lengths(&self, columns: usize) -> [usize; 3] {
        [3 + TRIALS.len() + BUCKETS_PER_COLUMN * (columns + 16), 2 * (columns + 1), (columns + 1).pow(2)]
    }

    fn add(&self, tile: &Tile, sums: &mut Sums, scratch: &mut Vec<f64>) {
        let (smoothing, shape, columns) = (&self.smoothing, self.smoothing.shape, tile.columns());
        let rows = smoothing.apply(tile, &self.step);
        let (eps, eps_step) = (smoothing.eps(), self.step[columns]);
        let (mut loss, mut zone, mut breadth, mut bends) = (0.0, 0.0, 0.0, [0.0; TRIALS.len()]);
        let (mut net, mut total) = (vec![0.0; tile.rows()], 0.0);
        // (row, signed root of its curvature) for each side that has any, and its pull over that root.
        let (mut curved, mut pulls) = (Vec::new(), Vec::new());
        let buckets = &mut sums.numbers[3 + TRIALS.len()..];
        for (i, &weight) in tile.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            for (edge, &sign) in shape.signs().iter().enumerate() {
                let (width, spread) =
                    (rows.widths[edge * tile.rows() + i], rows.spreads[edge * tile.rows() + i]);
                let rate = width.recip();
                let (slack, fall) = (sign * rows.residuals[i] - eps, sign * rows.others[i] + eps_step);
                let fraction = ramp(slack * rate);
                loss += weight * shape.loss(slack);
                net[i] += sign * weight * (fraction - shape.tilt);
                total += weight * fraction;
                let distance = 2.0 * slack.abs();
                if distance >= smoothing.base + spread + 2.0 * fall.abs() {
                    continue;
                }
                for (bend, trial) in bends.iter_mut().zip(TRIALS) {
                    *bend += weight * fall * (fraction - ramp((slack + (1.0 - trial) * fall) * rate));
                }
                // Outside the zone, a row of very high leverage gets the curvature of the parabola
                // that bounds its loss, which keeps the step from flinging it past its edge.
                if distance < smoothing.base + spread {
                    let root = (weight / width.max(distance)).sqrt();
                    curved.push((i, sign * root));
                    pulls.push(if distance < width { root * slack } else { 0.0 });
                    (zone, breadth) = (zone + 1.0, breadth + weight * width);
                    let hash = scramble((slack.to_bits() ^ spread.to_bits() >> 8) as usize);
                    buckets[(hash * buckets.len() as f64) as usize] = 1.0;
                }
            }
        }
        axpy(&mut sums.numbers, 1.0, &[loss, zone, breadth]);
        axpy(&mut sums.numbers[3..], 1.0, &bends);
        let (prices, pull) = sums.vectors.split_at_mut(columns + 1);
        tile.add_transposed_times(&net, &mut prices[..columns]);
        prices[columns] += shape.widening() * total;
        if !curved.is_empty() {
            tile.scale_rows(&curved, scratch);
            scratch.extend(curved.iter().map(|(_, root)| shape.widening() * root.abs()));
            add_dots(scratch, &pulls, pull);
            add_squares(scratch, curved.len(), &mut sums.matrices);
        }
    }
}
