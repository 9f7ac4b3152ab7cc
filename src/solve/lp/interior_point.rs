//! The primal-dual predictor-corrector method of Smola, Schölkopf and Rätsch (section 5), on the
//! dual of a [`Block`]:
//!
//! ```text
//! maximise  bᵀz   subject to  Az + g − w = 0,  0 ≤ z ≤ c,  −p ≤ w ≤ p
//! ```
//!
//! θ is the multiplier of the equation. Eliminating z, w and their bounds' multipliers leaves the
//! reduced KKT system (A·Dz·Aᵀ + Dw)Δθ = r, with one unknown for each column.

use std::time::Duration;

use faer::Mat;

use super::block::Block;
use super::operator::Operator;
use super::{Log, PrimalDual};
use crate::linalg::{Factor, add_gram, axpy, column, dot, gather, times, transposed_times, zeros};
use crate::runtime::Runtime;
use crate::runtime::Stage;
use crate::runtime::error::Result;

const MOST_ITERATIONS: usize = 100;
/// The relative gap from which the vertex is a few pivots away.
const TOLERANCE: f64 = 1e-9;
/// Steps stop this fraction of the way to a bound.
const STEP_FRACTION: f64 = 0.995;
/// The relative rise of the reduced system's diagonal.
const RIDGE: f64 = 1e-14;
/// The gap is relative to the objective plus this fraction of a side's typical loss.
const GAP_FLOOR: f64 = 1e-6;
/// A coefficient is heading for 0 if its effect is under this fraction of its price's room to move.
const VANISHING: f64 = 1e-3;
/// A multiplier within this fraction of its range from a bound may be heading for it.
const AT_BOUND: f64 = 1e-6;

pub(super) fn solve_whole(operator: &Operator, log: &mut Log) -> Result<PrimalDual> {
    let (sides, count) = (operator.problem.sides(), operator.problem.penalties.len());
    operator.runtime.reserve::<f64>(
        "the interior-point method on the whole programme",
        2 * (sides + count),
        count,
    )?;
    let columns: Vec<usize> = (0..count).collect();
    let block = Block::new(operator, (0..sides).collect(), &columns, &vec![0.0; sides])?;
    let (values, multipliers) = solve(&block, log)?;
    Ok(PrimalDual { columns, values, multipliers })
}

/// The bounded variables x = (z, w), by their distances from their bounds, and the multipliers.
/// It also serves as a step in all of them.
struct Iterate {
    above_low: Vec<f64>,
    below_high: Vec<f64>,
    low_price: Vec<f64>,
    high_price: Vec<f64>,
    theta: Vec<f64>,
}

/// The equation's matrix [A, −I], without the w of unpenalised columns, which are 0.
struct System<'a> {
    block: &'a Block,
    penalised: Vec<usize>,
}

impl System<'_> {
    fn forward(&self, x: &[f64]) -> Vec<f64> {
        let (z, w) = x.split_at(self.block.sides.len());
        let mut product = times(&self.block.matrix, z);
        self.penalised.iter().zip(w).for_each(|(&j, w)| product[j] -= w);
        product
    }

    fn backward(&self, theta: &[f64]) -> Vec<f64> {
        let mut product = transposed_times(&self.block.matrix, theta);
        product.extend(self.penalised.iter().map(|&j| -theta[j]));
        product
    }
}

/// Returns θ, with the entries that are heading for 0 set to it, and z likewise at its bounds.
pub(crate) fn solve(block: &Block, log: &mut Log) -> Result<(Vec<f64>, Vec<f64>)> {
    let (runtime, sides, order) = (log.runtime, block.sides.len(), block.penalties.len());
    let system = System { block, penalised: (0..order).filter(|&j| block.penalties[j] > 0.0).collect() };
    let penalties = gather(&block.penalties, &system.penalised);
    let ranges: Vec<f64> = block.costs.iter().copied().chain(penalties.iter().map(|p| 2.0 * p)).collect();
    let count = ranges.len();
    let gains: Vec<f64> = (0..count).map(|k| block.offsets.get(k).copied().unwrap_or(0.0)).collect();
    // With x measured from its lower bound, the equation is [A, −I]·x = rhs.
    let rhs: Vec<f64> = block.pinned.iter().zip(&block.penalties).map(|(g, p)| -g - p).collect();
    let scale =
        block.offsets.iter().zip(&block.costs).map(|(b, c)| c * (b.abs() + 1.0)).sum::<f64>() / sides as f64;
    let start = |sign: f64| (0..count).map(|k| (sign * gains[k]).max(0.0) + scale / ranges[k]).collect();
    let halves: Vec<f64> = ranges.iter().map(|range| range / 2.0).collect();
    let mut now = Iterate {
        above_low: halves.clone(),
        below_high: halves,
        low_price: start(-1.0),
        high_price: start(1.0),
        theta: vec![0.0; order],
    };
    let mut scaled = zeros(runtime, "the reduced KKT system", order, sides)?;
    let mut normal = zeros(runtime, "the reduced KKT system", order, order)?;
    let mut factor = Factor::with_capacity(runtime, order)?;
    for _ in 0..MOST_ITERATIONS {
        let gap = dot(&now.above_low, &now.low_price) + dot(&now.below_high, &now.high_price);
        let relative = gap / (dot(&gains, &now.above_low).abs() + GAP_FLOOR * scale);
        log.report(Stage::InteriorPoint, order, relative);
        if relative < TOLERANCE || log.limit().is_some() {
            break;
        }
        log.iterations += 1;
        let weights: Vec<f64> = (0..count)
            .map(|k| 1.0 / (now.low_price[k] / now.above_low[k] + now.high_price[k] / now.below_high[k]))
            .collect();
        let factored = runtime.in_time(Duration::ZERO, |runtime| {
            reduce(runtime, &system, &weights, &mut scaled, &mut normal)?;
            factor.factor(runtime, order, RIDGE, |j, out| out.copy_from_slice(&column(&normal, j)[j..]))
        });
        if factored? != Some(true) {
            break;
        }
        let mut infeasibility = rhs.clone();
        axpy(&mut infeasibility, -1.0, &system.forward(&now.above_low));
        let fit = system.backward(&now.theta);
        // The Newton step towards complementarity products `low` and `high`.
        let newton = |low: &[f64], high: &[f64]| {
            let pull = |k: usize| gains[k] - fit[k] + low[k] / now.above_low[k] - high[k] / now.below_high[k];
            let mut dx: Vec<f64> = (0..count).map(|k| weights[k] * pull(k)).collect();
            let mut theta = vec![0.0; order];
            // The second and third solves refine the first.
            for _ in 0..3 {
                let mut correction = system.forward(&dx);
                axpy(&mut correction, -1.0, &infeasibility);
                factor.solve(&mut correction);
                dx.iter_mut()
                    .zip(system.backward(&correction))
                    .zip(&weights)
                    .for_each(|((dx, back), weight)| *dx -= weight * back);
                axpy(&mut theta, 1.0, &correction);
            }
            Iterate {
                low_price: (0..count)
                    .map(|k| (low[k] - now.low_price[k] * dx[k]) / now.above_low[k] - now.low_price[k])
                    .collect(),
                high_price: (0..count)
                    .map(|k| (high[k] + now.high_price[k] * dx[k]) / now.below_high[k] - now.high_price[k])
                    .collect(),
                below_high: dx.iter().map(|dx| -dx).collect(),
                above_low: dx,
                theta,
            }
        };
        let predictor = newton(&vec![0.0; count], &vec![0.0; count]);
        let predicted = now.moved(&predictor);
        let left = dot(&predicted.above_low, &predicted.low_price)
            + dot(&predicted.below_high, &predicted.high_price);
        let centre = (left / gap).powi(3) * gap / (2 * count) as f64;
        let correct = |dx: &[f64], price: &[f64]| {
            dx.iter().zip(price).map(|(dx, price)| centre - dx * price).collect::<Vec<_>>()
        };
        let corrector = newton(
            &correct(&predictor.above_low, &predictor.low_price),
            &correct(&predictor.below_high, &predictor.high_price),
        );
        if !corrector
            .theta
            .iter()
            .chain(&corrector.low_price)
            .chain(&corrector.high_price)
            .all(|value| value.is_finite())
        {
            break;
        }
        now = now.moved(&corrector);
    }
    Ok(now.rounded(&system, &ranges))
}

/// The lower triangle of normal ← [A, −I]·diag(weights)·[A, −I]ᵀ.
fn reduce(
    runtime: &Runtime,
    system: &System,
    weights: &[f64],
    scaled: &mut Mat<f64>,
    normal: &mut Mat<f64>,
) -> Result<()> {
    let (side_weights, column_weights) = weights.split_at(scaled.ncols());
    for (side, weight) in side_weights.iter().enumerate() {
        let (out, root) = (scaled.col_as_slice_mut(side), weight.sqrt());
        out.iter_mut().zip(column(&system.block.matrix, side)).for_each(|(out, entry)| *out = root * entry);
    }
    normal.fill(0.0);
    system.penalised.iter().zip(column_weights).for_each(|(&j, &weight)| normal[(j, j)] = weight);
    add_gram(runtime, normal.as_mut(), 1.0, scaled.as_ref())
}

impl Iterate {
    /// As far along `step` as keeps everything positive, with one length for x and one for the rest.
    fn moved(&self, step: &Self) -> Self {
        let reach = |pairs: [(&[f64], &[f64]); 2]| {
            let rates = pairs
                .into_iter()
                .flat_map(|(values, steps)| values.iter().zip(steps).map(|(value, step)| -step / value));
            STEP_FRACTION / rates.fold(STEP_FRACTION, f64::max)
        };
        let x = reach([(&self.above_low, &step.above_low), (&self.below_high, &step.below_high)]);
        let rest = reach([(&self.low_price, &step.low_price), (&self.high_price, &step.high_price)]);
        let along = |values: &[f64], steps: &[f64], length: f64| {
            values.iter().zip(steps).map(|(value, step)| value + length * step).collect()
        };
        Self {
            above_low: along(&self.above_low, &step.above_low, x),
            below_high: along(&self.below_high, &step.below_high, x),
            low_price: along(&self.low_price, &step.low_price, rest),
            high_price: along(&self.high_price, &step.high_price, rest),
            theta: along(&self.theta, &step.theta, rest),
        }
    }

    /// Of each complementary pair, sets the one that is relatively smaller to 0.
    fn rounded(mut self, system: &System, ranges: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (sides, sizes) = (system.block.sides.len(), system.block.column_sizes());
        for (k, &j) in (sides..).zip(&system.penalised) {
            if self.theta[j].abs() * sizes[j]
                < VANISHING * self.above_low[k].min(self.below_high[k]) / ranges[k]
            {
                self.theta[j] = 0.0;
            }
        }
        let multiplier = |k: usize| match (self.above_low[k] / ranges[k], self.below_high[k] / ranges[k]) {
            (low, _) if low < self.low_price[k].min(AT_BOUND) => 0.0,
            (_, high) if high < self.high_price[k].min(AT_BOUND) => ranges[k],
            _ => self.above_low[k].min(ranges[k]),
        };
        let multipliers = (0..sides).map(multiplier).collect();
        (self.theta, multipliers)
    }
}
