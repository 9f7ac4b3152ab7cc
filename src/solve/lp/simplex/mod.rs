//! From any point of a [`Block`] to an optimal vertex, by a long-step simplex method.
//!
//! The objective is a sum of *kinks*: each side bends where aₜᵀθ = bₜ, and each coefficient where
//! θⱼ = 0. At a vertex, as many kinks as there are columns sit at their bend. Those fill the
//! *slots* of the tableau, and the others are its *rows*. A pivot releases a slot whose multiplier
//! is out of range and slides past other kinks for as long as the objective falls.

mod refine;

use super::block::Block;
use crate::linalg::{Tableau, axpy, column, dot, scramble, transposed_times};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Each side moves outwards by up to twice this, so that tied targets do not stall the pivots.
const PERTURBATION: f64 = 1e-10;
/// A kink this near its bend is taken to be on it.
pub(crate) const ON_EDGE: f64 = 1e-8;
/// A coefficient that moves no row by more than this is the rounding error of a zero.
const NEGLIGIBLE: f64 = 1e-11;
/// Rounding errors are corrected after the tableau has been settled this many times.
const CYCLE: usize = 8;
/// Cycles without a lower objective after which the pivots stop, and the rise in lenience after each.
const MOST_IDLE_CYCLES: usize = 5;
const LENIENCE_GROWTH: f64 = 30.0;
/// A multiplier may be out of its range by this fraction of it.
const OPTIMALITY: f64 = 1e-10;
/// A change of slope below this fraction of the slopes that are summed with it is rounding error.
const SLOPE_ROUNDING: f64 = 1e-14;
/// A ray is flat, and not unbounded, if its last slope is within this fraction of those slopes.
const FLAT: f64 = 1e-11;
/// The least pivot, for a column whose largest entry is 1, with which a side takes a slot.
const LEAST_PIVOT: f64 = 1e-13;

/// Where the pivots ended.
pub(crate) struct Vertex {
    pub theta: Vec<f64>,
    /// θ before the perturbation was removed, in which every basic column is non-zero.
    pub perturbed: Vec<f64>,
    pub multipliers: Vec<f64>,
    /// The block's sides that lie on an edge.
    pub edges: Vec<usize>,
    /// False if the objective falls for ever, so some pinned side is wrong.
    pub bounded: bool,
}

#[derive(Clone, Copy)]
struct Kink {
    /// A side of the block, or the number of sides plus a column.
    id: usize,
    /// aₜᵀθ − bₜ, or θⱼ.
    value: f64,
    /// The objective's slope in `value` below and above 0.
    low: f64,
    high: f64,
    /// For a row, which of the two applies.
    slope: f64,
    /// How far out of range the multiplier may be.
    tolerance: f64,
}

impl Kink {
    fn jump(&self) -> f64 {
        self.high - self.low
    }

    fn slope_towards(&self, side: f64) -> f64 {
        if side > 0.0 { self.high } else { self.low }
    }
}

struct Simplex<'a> {
    runtime: &'a Runtime,
    block: &'a Block,
    offsets: Vec<f64>,
    tableau: Tableau,
    rows: Vec<Kink>,
    slots: Vec<Kink>,
    /// The objective's slope in each slot, less that slot's own kink.
    reduced: Vec<f64>,
    weights: Vec<f64>,
    /// The largest entry of each column.
    sizes: Vec<f64>,
    /// Grows while corrections undo the pivots' progress, which shows that they are noise.
    lenience: f64,
}

/// Starts from θ. `edges` are sides that are thought to lie on an edge.
pub(crate) fn solve(runtime: &Runtime, block: &Block, theta: &[f64], edges: &[usize]) -> Result<Vertex> {
    let sizes = block.column_sizes();
    let mut simplex = Simplex::new(runtime, block, theta, &sizes)?;
    simplex.seat(edges, &sizes)?;
    let bounded = simplex.push()? && simplex.pivot_to_optimum()?;
    let perturbed = simplex.theta();
    let (mut multipliers, mut edges) = (vec![0.0; block.sides.len()], Vec::new());
    for kink in simplex.rows.iter().filter(|kink| kink.id < block.sides.len()) {
        multipliers[kink.id] = -kink.slope;
    }
    for (kink, reduced) in
        simplex.slots.iter().zip(&simplex.reduced).filter(|(kink, _)| kink.id < block.sides.len())
    {
        multipliers[kink.id] = reduced.max(0.0).min(block.costs[kink.id]);
        edges.push(kink.id);
    }
    simplex.offsets.clone_from(&block.offsets);
    let mut theta = simplex.corrected_theta()?;
    theta
        .iter_mut()
        .zip(sizes)
        .filter(|(value, size)| value.abs() * size < NEGLIGIBLE)
        .for_each(|(value, _)| *value = 0.0);
    Ok(Vertex { theta, perturbed, multipliers, edges, bounded })
}

impl<'a> Simplex<'a> {
    fn new(runtime: &'a Runtime, block: &'a Block, theta: &[f64], sizes: &[f64]) -> Result<Self> {
        let sides = block.sides.len();
        let offsets: Vec<f64> = block
            .offsets
            .iter()
            .zip(&block.sides)
            .map(|(offset, &side)| offset - PERTURBATION * (1.0 + scramble(side)))
            .collect();
        // Clipping a side's multiplier by this much moves no price by more than its penalty.
        let harmless = block
            .penalties
            .iter()
            .zip(sizes)
            .filter(|(p, _)| **p > 0.0)
            .fold(f64::INFINITY, |least, (p, size)| least.min(p / size));
        let side = |(id, fit): (usize, f64)| {
            let (cost, value) = (block.costs[id], fit - offsets[id]);
            let tolerance = (OPTIMALITY * cost.min(harmless)).max(SLOPE_ROUNDING * cost);
            Kink { id, value, low: -cost, high: 0.0, slope: if value < 0.0 { -cost } else { 0.0 }, tolerance }
        };
        let rows = transposed_times(&block.matrix, theta).into_iter().enumerate().map(side).collect();
        let least_cost = block.costs.iter().copied().fold(f64::INFINITY, f64::min);
        let coefficient = |(j, &penalty): (usize, &f64)| {
            let tolerance = OPTIMALITY * if penalty > 0.0 { penalty } else { least_cost };
            Kink { id: sides + j, value: theta[j], low: -penalty, high: penalty, slope: 0.0, tolerance }
        };
        let slots = block.penalties.iter().enumerate().map(coefficient).collect();
        let (tableau, zeros) = (Tableau::new(runtime, block.matrix.clone())?, vec![0.0; theta.len()]);
        Ok(Self {
            runtime,
            block,
            offsets,
            tableau,
            rows,
            slots,
            reduced: zeros.clone(),
            weights: zeros,
            sizes: sizes.to_vec(),
            lenience: 1.0,
        })
    }

    /// Gives the slots of non-zero coefficients to `edges`, by partial pivoting. θ does not move.
    fn seat(&mut self, edges: &[usize], sizes: &[f64]) -> Result<()> {
        let mut waiting = edges.to_vec();
        for (slot, size) in sizes.iter().enumerate() {
            if waiting.is_empty() || (self.slots[slot].value == 0.0 && self.slots[slot].jump() > 0.0) {
                continue;
            }
            let entering = self.tableau.column(slot);
            let best = (0..waiting.len())
                .max_by(|&a, &b| entering[waiting[a]].abs().total_cmp(&entering[waiting[b]].abs()));
            if let Some(best) = best.filter(|&best| entering[waiting[best]].abs() > LEAST_PIVOT * size) {
                self.slots[slot].slope = self.slots[slot].slope_towards(self.slots[slot].value);
                self.exchange(waiting.swap_remove(best), slot, &entering)?;
            }
        }
        for slot in self
            .slots
            .iter_mut()
            .filter(|slot| slot.id < self.block.sides.len() && slot.value.abs() < ON_EDGE)
        {
            slot.value = 0.0;
        }
        self.correct()
    }

    /// Moves each slot that is not at its bend downhill until some kink is. False if unbounded.
    fn push(&mut self) -> Result<bool> {
        for slot in 0..self.slots.len() {
            let kink = self.slots[slot];
            if kink.value != 0.0 {
                let slope = self.reduced[slot] + kink.slope_towards(kink.value);
                let direction =
                    if slope.abs() > kink.tolerance { -slope.signum() } else { -kink.value.signum() };
                if !self.slide(slot, direction)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Pivots until no multiplier is out of range or rounding stops progress. False if unbounded.
    fn pivot_to_optimum(&mut self) -> Result<bool> {
        let (mut best, mut idle) = (f64::INFINITY, 0);
        loop {
            self.correct()?;
            let objective = self.objective();
            (best, idle) = if objective < best { (objective, 0) } else { (best, idle + 1) };
            self.lenience *= if idle > 0 { LENIENCE_GROWTH } else { 1.0 };
            for step in 0..CYCLE * self.tableau.patience() {
                if step % self.tableau.patience() == 0 {
                    self.reweigh()?;
                }
                match self.steepest() {
                    Some((slot, direction)) if idle < MOST_IDLE_CYCLES && !self.runtime.out_of_time() => {
                        if !self.slide(slot, direction)? {
                            return Ok(false);
                        }
                    }
                    _ if step == 0 => return Ok(true),
                    _ => break,
                }
            }
        }
    }

    /// The slot along whose edge the objective falls fastest, and the direction.
    fn steepest(&self) -> Option<(usize, f64)> {
        let (mut best, mut choice) = (0.0, None);
        for (slot, ((kink, reduced), weight)) in
            self.slots.iter().zip(&self.reduced).zip(&self.weights).enumerate()
        {
            let (up, down) = (-reduced - kink.high, reduced + kink.low);
            let violation = up.max(down);
            if violation > kink.tolerance && violation * violation > best * weight {
                (best, choice) =
                    (violation * violation / weight, Some((slot, if up > down { 1.0 } else { -1.0 })));
            }
        }
        choice
    }

    /// Each edge's squared length, with every kink measured by its jump.
    fn reweigh(&mut self) -> Result<()> {
        self.weights = self.slots.iter().map(|kink| kink.jump().powi(2) + f64::MIN_POSITIVE).collect();
        let rows = self.tableau.settled(self.runtime)?;
        fearless_simd::dispatch!(crate::linalg::level(), _simd => {
            for (i, kink) in self.rows.iter().enumerate() {
                let jump = kink.jump();
                self.weights.iter_mut().zip(column(rows, i)).for_each(|(weight, entry)| *weight += (jump * entry).powi(2));
            }
        });
        Ok(())
    }

    /// Moves one slot's value in `direction` to the lowest point on that ray. False if there is none.
    fn slide(&mut self, slot: usize, direction: f64) -> Result<bool> {
        self.runtime.check()?;
        let (own, entering) = (self.slots[slot], self.tableau.column(slot));
        let returning = own.value * direction < 0.0;
        let own_slope = own.slope_towards(if returning { own.value } else { direction });
        let mut slope = direction * (self.reduced[slot] + own_slope);
        let total: f64 = self.rows.iter().zip(&entering).map(|(kink, rate)| kink.jump() * rate.abs()).sum();
        // (distance, row) of each bend ahead, with the slot's own as one past the last row.
        let mut bends = Vec::with_capacity(entering.len() / 2);
        for (row, (kink, rate)) in self.rows.iter().zip(&entering).enumerate() {
            let rate = rate * direction;
            if (kink.slope == kink.low) == (rate > 0.0) && kink.jump() * rate.abs() > SLOPE_ROUNDING * total {
                bends.push(((-kink.value / rate).max(0.0), row));
            }
        }
        bends.extend(returning.then_some((own.value.abs(), entering.len())));
        let (mut passed, mut sorted, mut stop) = (0, 0, None);
        while stop.is_none() && passed < bends.len() {
            if passed == sorted {
                sorted = (4 * sorted + 8).min(bends.len());
                let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
                bends[passed..].select_nth_unstable_by(sorted - passed - 1, order);
                bends[passed..sorted].sort_unstable_by(order);
            }
            let row = bends[passed].1;
            slope += self.rows.get(row).map_or(own.jump(), |kink| kink.jump() * entering[row].abs());
            if slope >= -own.tolerance || (passed + 1 == bends.len() && slope >= -FLAT * total) {
                stop = Some(bends[passed]);
            } else {
                passed += 1;
            }
        }
        let Some((distance, row)) = stop else { return Ok(false) };
        self.rows
            .iter_mut()
            .zip(&entering)
            .for_each(|(kink, rate)| kink.value += direction * distance * rate);
        let (mut changes, mut own_slope) = (Vec::new(), own_slope);
        for &(_, crossed) in &bends[..passed] {
            let Some(kink) = self.rows.get_mut(crossed) else {
                own_slope = own.slope_towards(direction);
                continue;
            };
            let before = kink.slope;
            kink.slope = kink.slope_towards(direction * entering[crossed]);
            changes.push((crossed, kink.slope - before));
        }
        if !changes.is_empty() {
            axpy(&mut self.reduced, 1.0, &self.tableau.combine_rows(&changes));
        }
        if row < entering.len() {
            self.slots[slot] = Kink { value: own.value + direction * distance, slope: own_slope, ..own };
            self.exchange(row, slot, &entering)?;
        }
        self.slots[slot].value = 0.0;
        Ok(true)
    }

    /// Swaps a row's kink with a slot's, whose `slope` has been set for its life as a row.
    fn exchange(&mut self, row: usize, slot: usize, entering: &[f64]) -> Result<()> {
        let leaving = self.tableau.exchange(self.runtime, row, slot, entering)?;
        let ratio = (self.reduced[slot] + self.slots[slot].slope) / entering[row];
        axpy(&mut self.reduced, -ratio, &leaving);
        self.reduced[slot] = ratio - self.rows[row].slope;
        // Devex's estimate, until the next exact weights.
        let weight = self.weights[slot] / entering[row].powi(2);
        self.weights.iter_mut().zip(&leaving).for_each(|(old, entry)| *old = old.max(entry * entry * weight));
        self.weights[slot] = weight;
        std::mem::swap(&mut self.rows[row], &mut self.slots[slot]);
        Ok(())
    }

    fn theta(&self) -> Vec<f64> {
        let mut theta = vec![0.0; self.slots.len()];
        for kink in self.rows.iter().chain(&self.slots).filter(|kink| kink.id >= self.offsets.len()) {
            theta[kink.id - self.offsets.len()] = kink.value;
        }
        theta
    }

    fn objective(&self) -> f64 {
        let kinks: f64 = self.rows.iter().map(|kink| kink.value * kink.slope_towards(kink.value)).sum();
        kinks - dot(&self.block.pinned, &self.theta())
    }
}
