//! Learning one kernel: steps of Adam on batches of rows, at a rate that rises and then falls to 0.

use fearless_simd::dispatch;

use super::Recipe;
use super::adam::{Adam, Step};
use super::channels::Channels;
use super::loss::Loss;
use super::network::{Network, TILE};
use super::parameters::*;
use super::random::Random;
use super::start::start;
use crate::linalg::level;
use crate::runtime::error::Result;

const PEAK_RATE: f32 = 0.035;
/// The share of the steps over which the rate rises, and before which the priors stay as they are.
const WARM_UP: f32 = 0.05;
/// The curves have the most parameters, so they move only this often.
const CURVE_INTERVAL: usize = 4;
/// The priors are updated, and idle terms moved, this many times over the planned steps. Terms move
/// only in the first half, which leaves them time to settle.
const REWEIGHINGS: usize = 100;
const RELOCATIONS: usize = 16;
/// Input noise is read from a table of this length, at a random place for each row.
const NOISE_TABLE: usize = 4096;
/// A channel's price is at most this share of the rows, or tiny samples could afford none.
const DEAREST_CHANNEL: f32 = 0.04;
/// For each group of parameters: its rate, and its first prior precision.
const GROUPS: [(f32, f32); 8] =
    [(1.4, 0.7), (1.0, 0.7), (0.8, 1.0), (0.7, 0.035), (1.5, 0.7), (1.0, 0.7), (1.0, 0.7), (1.0, 0.007)];
/// The groups whose precision is learned: the factor on the evidence's choice, for values and for
/// classes, and the floor under the group's squared size. The evidence is judged one parameter at a
/// time, which misses what they overfit together.
const LEARNED_PRIORS: [(usize, [f32; 2], f32); 5] = [
    (CURVE, [1.75, 1.35], 0.04),
    (MAP, [2.0, 0.75], 0.85),
    (SHAPE, [0.55, 0.75], 0.85),
    (SIZE, [0.55, 0.75], 0.85),
    (COEFFICIENT, [0.9, 0.45], 0.85),
];
/// The running average of the parameters spans this share of the steps, and at least 20.
const AVERAGED: f32 = 0.01;

#[derive(Clone)]
pub(crate) struct Descent<'a> {
    pub(super) network: Network<'a>,
    pub(super) loss: &'a Loss,
    pub(super) recipe: Recipe,
    pub(super) random: Random,
    /// The rows to learn from, shuffled anew each time that `next` reaches their end.
    pub(super) rows: Vec<usize>,
    next: usize,
    /// How many equally weighted rows they are worth.
    effective_rows: f32,
    /// The running size of each value's errors. It stays 1 for other outputs.
    pub(super) noise: Vec<f32>,
    noise_table: Vec<f32>,
    step: usize,
    /// The step at which the rate reaches 0, and the rate's fall at each step before that.
    end: usize,
    fall: f32,
    pub(super) parameters: Parameters,
    /// The running average of the parameters, which is the model.
    pub(super) average: Parameters,
    gradient: Parameters,
    optimisers: Vec<Adam>,
}

impl<'a> Descent<'a> {
    pub(crate) fn new(
        curves: &'a Channels,
        loss: &'a Loss,
        rows: &[usize],
        recipe: Recipe,
        mut random: Random,
    ) -> Self {
        let mut rows = rows.to_vec();
        random.shuffle(&mut rows);
        let (architecture, parameters) = start(curves, loss, &rows, &recipe, &mut random);
        let gradient = architecture.zeros();
        Self {
            noise_table: (0..NOISE_TABLE + gradient[RELEVANCE].len())
                .map(|_| recipe.input_noise * random.normal())
                .collect(),
            optimisers: gradient.iter().zip(GROUPS).map(|(zeros, group)| Adam::new(zeros, group.1)).collect(),
            network: Network::new(architecture),
            effective_rows: effective_rows(loss, &rows),
            noise: vec![1.0; loss.outputs()],
            next: 0,
            step: 0,
            end: recipe.steps,
            fall: PEAK_RATE / recipe.steps as f32,
            average: parameters.clone(),
            parameters,
            gradient,
            loss,
            recipe,
            random,
            rows,
        }
    }

    pub(crate) fn recipe(&self) -> Recipe {
        self.recipe
    }

    /// Plans the last quarter of the learning, on every row, and returns its steps.
    pub(crate) fn plan_last_quarter(&mut self) -> usize {
        let (rate, steps) = (self.fall * (self.end - self.step) as f32, self.step.div_ceil(3).max(1));
        (self.end, self.fall) = (self.step + steps, rate / steps as f32);
        (self.rows, self.next) = (self.loss.rows.clone(), usize::MAX / 2);
        (self.effective_rows, self.recipe.steps) = (effective_rows(self.loss, &self.rows), self.end);
        steps
    }

    /// Takes `steps` steps, or stops early once `go_on` says so.
    pub(crate) fn advance(&mut self, steps: usize, go_on: impl Fn() -> Result<bool>) -> Result<()> {
        self.network.load_curves(&self.parameters);
        for _ in 0..steps.min(self.end - self.step) {
            if self.step.is_multiple_of(CURVE_INTERVAL) && !go_on()? {
                break;
            }
            self.step += 1;
            let progress = self.step as f32 / self.recipe.steps as f32;
            let is_due =
                |times: usize| self.step.is_multiple_of((self.recipe.steps / times).max(CURVE_INTERVAL));
            let (relocate, reweigh) =
                (is_due(RELOCATIONS) && progress <= 0.5, is_due(REWEIGHINGS) && progress > WARM_UP);
            if relocate {
                self.relocate();
            }
            self.measure_gradient(progress);
            self.update(progress);
            if reweigh {
                self.reweigh();
            }
        }
        Ok(())
    }

    fn batch(&self) -> usize {
        self.recipe.batch.min(self.rows.len().div_ceil(2))
    }

    fn measure_gradient(&mut self, progress: f32) {
        let batch = self.batch();
        if self.next + batch > self.rows.len() {
            self.random.shuffle(&mut self.rows);
            self.next = 0;
        }
        self.network.load(&self.parameters);
        for rows in self.rows[self.next..][..batch].chunks(TILE) {
            self.network.read(rows);
            dispatch!(level(), _simd => for i in 0..rows.len() {
                let noise = &self.noise_table[self.random.below(NOISE_TABLE)..];
                self.network.inputs.row_mut(i).iter_mut().zip(noise).for_each(|(input, noise)| *input += noise);
            });
            self.network.forward(rows.len());
            self.loss.slopes(
                rows,
                &mut self.network.scores,
                &mut self.noise,
                self.recipe.outlier,
                1.0 / batch as f32,
            );
            self.network.backward(rows, &mut self.gradient);
        }
        self.next += batch;
        // The penalty waits until the channels have had a chance to prove useful.
        let price = (self.recipe.channel_price / self.effective_rows).min(DEAREST_CHANNEL);
        self.network.finish_gradient(
            &self.parameters,
            &mut self.gradient,
            price * (progress / (4.0 * WARM_UP)).min(1.0),
        );
    }

    fn update(&mut self, progress: f32) {
        let rate = self.fall * (self.end - self.step) as f32 * (0.1 + progress / WARM_UP).min(1.0);
        let averaging = (AVERAGED * self.recipe.steps as f32).max(20.0).recip();
        let moves_curves = self.step.is_multiple_of(CURVE_INTERVAL);
        if moves_curves {
            self.network.architecture.curves.pull_back(&mut self.gradient[CURVE]);
        }
        for group in (0..GROUPS.len()).filter(|&group| group != CURVE || moves_curves) {
            let batches = if group == CURVE { CURVE_INTERVAL as f32 } else { 1.0 };
            let step = Step {
                rate: rate * GROUPS[group].0,
                prior: batches / self.effective_rows,
                averaging: averaging * batches,
            };
            self.optimisers[group].step(
                &mut self.parameters[group],
                &mut self.gradient[group],
                &mut self.average[group],
                &step,
            );
        }
        if moves_curves {
            self.network.load_curves(&self.parameters);
        }
    }

    fn reweigh(&mut self) {
        let (rows, batch) = (self.rows.len() as f32, self.batch() as f32);
        // Batches are drawn without replacement, and uneven weights add to their gradients' variance.
        let information = self.effective_rows.powi(2) / rows * batch / (1.0 - batch / rows).max(0.5);
        for (group, strengths, floor) in LEARNED_PRIORS {
            let strength = self.recipe.shrinkage * strengths[usize::from(self.loss.classifies())];
            let values = &self.average[group];
            let (sharing, batches) = match group {
                CURVE => (self.network.architecture.curves.grids.clone(), CURVE_INTERVAL as f32),
                // Each value and each quantile has a scale of its own.
                COEFFICIENT if !self.loss.classifies() => {
                    ((0..values.len()).step_by(values.stride).map(|k| k..k + values.stride).collect(), 1.0)
                }
                _ => (std::iter::once(0..values.len()).collect(), 1.0),
            };
            for range in sharing {
                self.optimisers[group].reweigh(range, values, information / batches, strength, floor);
            }
        }
    }

    /// The model's scores, one of `rows` after another.
    pub(crate) fn scores(&mut self, rows: &[usize]) -> Vec<f32> {
        self.network.load_curves(&self.average);
        self.network.load(&self.average);
        let mut scores = Vec::with_capacity(rows.len() * self.loss.outputs());
        for rows in rows.chunks(TILE) {
            self.network.read(rows);
            self.network.forward(rows.len());
            (0..rows.len()).for_each(|i| scores.extend(&self.network.scores.row(i)[..self.loss.outputs()]));
        }
        scores
    }
}

fn effective_rows(loss: &Loss, rows: &[usize]) -> f32 {
    let sum = |power: i32| rows.iter().map(|&row| f64::from(loss.weights[row]).powi(power)).sum::<f64>();
    (sum(1).powi(2) / sum(2).max(f64::MIN_POSITIVE)).max(1.0) as f32
}
