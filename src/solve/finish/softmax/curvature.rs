//! An estimate of the inverse Hessian: each class's own block, corrected by L-BFGS.

use std::collections::VecDeque;

use crate::linalg::{Factor, axpy, dot};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Steps that L-BFGS remembers.
pub(super) const MEMORY: usize = 24;
/// The relative rise of a block's diagonal that keeps dependent columns from breaking its factor.
const RIDGE: f64 = 1e-14;

pub(super) struct Curvature {
    columns: usize,
    /// Score k uses factor k mod their number.
    factors: Vec<Factor>,
    /// Each step, the change of the gradient over it, and their dot product.
    steps: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
}

impl Curvature {
    pub(super) fn new(columns: usize) -> Self {
        Self { columns, factors: Vec::new(), steps: VecDeque::new() }
    }

    /// Takes new blocks, each the sum over the scores that share it.
    pub(super) fn renew(
        &mut self,
        runtime: &Runtime,
        blocks: &[f64],
        scores: usize,
        ridge: &[f64],
    ) -> Result<()> {
        let (order, count) = (self.columns, blocks.len() / self.columns.pow(2));
        while self.factors.len() < count {
            self.factors.push(Factor::with_capacity(runtime, order)?);
        }
        let tasks = self.factors.iter_mut().zip(blocks.chunks_exact(order * order)).enumerate();
        runtime.each(tasks, (count * order.pow(3)) as f64 / 50.0, |(number, (factor, block))| {
            let share = 1.0 / (scores - number).div_ceil(count) as f64;
            let fill = |j: usize, out: &mut [f64]| {
                out.iter_mut().zip(&block[j * order + j..]).for_each(|(out, entry)| *out = share * entry);
                out[0] += ridge[j];
            };
            factor.factor(runtime, order, RIDGE, fill).map(drop)
        })
    }

    pub(super) fn remember(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let product = dot(&step, &change);
        if product > 0.0 {
            self.steps.truncate(MEMORY - 1);
            self.steps.push_front((step, change, product));
        }
    }

    /// The step −H⁻¹g, by the two-loop recursion.
    pub(super) fn descent(&self, gradient: &[f64]) -> Vec<f64> {
        let mut direction: Vec<f64> = gradient.iter().map(|entry| -entry).collect();
        let mut shares = Vec::new();
        for (step, change, product) in &self.steps {
            let share = dot(step, &direction) / product;
            axpy(&mut direction, -share, change);
            shares.push(share);
        }
        self.solve_blocks(&mut direction);
        if let Some((_, change, product)) = self.steps.front() {
            let mut solved = change.clone();
            self.solve_blocks(&mut solved);
            let scale = product / dot(change, &solved);
            direction.iter_mut().for_each(|entry| *entry *= scale);
        }
        for ((step, change, product), share) in self.steps.iter().zip(shares).rev() {
            let correction = share - dot(change, &direction) / product;
            axpy(&mut direction, correction, step);
        }
        direction
    }

    fn solve_blocks(&self, vector: &mut [f64]) {
        vector
            .chunks_mut(self.columns)
            .zip(self.factors.iter().cycle())
            .for_each(|(own, factor)| factor.solve(own));
        centre(vector, self.columns);
    }
}

/// Subtracts the mean over the classes, if each has a score. Adding one vector to every class's
/// coefficients changes no probability, so the optimum's mean is the prior's.
pub(super) fn centre(vector: &mut [f64], columns: usize) {
    let scores = vector.len() / columns;
    if scores > 1 {
        let mut total = vec![0.0; columns];
        vector.chunks(columns).for_each(|own| axpy(&mut total, 1.0, own));
        vector.chunks_mut(columns).for_each(|own| axpy(own, -1.0 / scores as f64, &total));
    }
}
