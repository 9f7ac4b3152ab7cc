//! How much each term and each channel moves the scores, against the noise and by the rows' weights.

use super::descent::Descent;
use super::loss::Targets;
use super::network::TILE;
use super::relocate::Activity;

/// The rows on which effects are measured.
const SAMPLE: usize = 2048;
/// Features are permuted in at most this many tiles in all, and in at least one each.
const PERMUTATIONS: usize = 256;
/// A logit's noise is at least 2, where a probability is ½.
const LOGIT_NOISE: f32 = 2.0;

pub(super) struct Effects {
    pub activity: Activity,
    /// The weight of the rows at each node of the curves.
    pub weights: Vec<f32>,
    /// For each channel, the variance that a unit of its own adds to the scores.
    pub sensitivities: Vec<f64>,
    /// Each feature, and the variance that permuting it adds.
    pub importances: Vec<(usize, f64)>,
}

impl Descent<'_> {
    /// For each output, the factor that measures it against its noise.
    pub(super) fn units(&self) -> Vec<f32> {
        let outputs = self.loss.outputs();
        let noise = |output: usize| match self.loss.targets {
            Targets::Values { columns, .. } => self.noise[output.min(columns - 1)],
            Targets::Classes { .. } => LOGIT_NOISE,
        };
        (0..outputs).map(|output| (noise(output) * (outputs as f32).sqrt()).recip()).collect()
    }

    /// A channel's sensitivity is the scores' mean squared slope in it. That misses a feature whose few
    /// values sit at the terms' centres, so it is raised to what permuting the feature shows.
    pub(super) fn probe(&mut self) -> Effects {
        self.network.load_curves(&self.average);
        self.network.load(&self.average);
        let (curves, rows) = (self.network.architecture.curves, self.draw_by_weight());
        let (mut activity, mut weights) =
            (Activity::new(self.network.architecture.terms), vec![0.0; curves.nodes()]);
        for &row in &self.rows {
            curves.row(row).iter().for_each(|position| position.spread(&mut weights, self.loss.weights[row]));
        }
        let mut sensitivities = self.squared_slopes(&rows, &mut activity);
        let features: Vec<_> = curves.channels.chunk_by(|a, b| a.feature == b.feature).collect();
        let (permuted, mut first) =
            (&rows[..rows.len().min(TILE * (PERMUTATIONS / features.len()).max(1))], 0);
        let mut importances = Vec::new();
        for channels in features {
            let own = first..first + channels.len();
            let variances = channels.iter().map(|channel| {
                centre(&self.network.curve_values[channel.nodes.clone()], &weights[channel.nodes.clone()]).1
            });
            let linear: f64 =
                variances.zip(&sensitivities[own.clone()]).map(|(variance, slope)| variance * slope).sum();
            let effect = self.permutation_effect(permuted, own.clone());
            let shortfall = if linear > 0.0 { (effect / linear).max(1.0) } else { 1.0 };
            importances.push((channels[0].feature, effect));
            sensitivities[own].iter_mut().for_each(|sensitivity| *sensitivity *= shortfall);
            first += channels.len();
        }
        Effects { activity, weights, sensitivities, importances }
    }

    /// Rows at even steps of the summed weight, in random order.
    fn draw_by_weight(&mut self) -> Vec<usize> {
        let weight = |&row: &usize| f64::from(self.loss.weights[row]);
        let step = self.rows.iter().map(weight).sum::<f64>() / SAMPLE.min(2 * self.rows.len()) as f64;
        let (mut drawn, mut sum) = (Vec::new(), step / 2.0);
        for row in &self.rows {
            sum += weight(row);
            drawn.resize(((sum / step) as usize).max(1), *row);
        }
        self.random.shuffle(&mut drawn);
        drawn
    }

    /// Random signs on the outputs give the sum of their squared slopes from one backward pass.
    fn squared_slopes(&mut self, rows: &[usize], activity: &mut Activity) -> Vec<f64> {
        let (architecture, units) = (&self.network.architecture, self.units());
        let (mut squares, mut unused) = (vec![0.0; architecture.channels()], architecture.zeros());
        for tile in rows.chunks(TILE) {
            self.network.read(tile);
            self.network.forward(tile.len());
            activity.add(&self.network, tile.len());
            for i in 0..tile.len() {
                let slopes = self.network.scores.row_mut(i).iter_mut().zip(&units);
                slopes.for_each(|(slope, unit)| *slope = unit.copysign(self.random.normal()));
            }
            self.network.backward(tile, &mut unused);
            for i in 0..tile.len() {
                let slopes = squares.iter_mut().zip(self.network.inputs.row(i));
                slopes.for_each(|(square, &slope)| *square += f64::from(slope).powi(2) / rows.len() as f64);
            }
        }
        squares
    }

    /// Half the mean squared change of the scores when each row takes these `channels` from the next.
    fn permutation_effect(&mut self, rows: &[usize], channels: std::ops::Range<usize>) -> f64 {
        let (units, mut sum) = (self.units(), 0.0);
        for tile in rows.chunks(TILE) {
            self.network.read(tile);
            self.network.forward(tile.len());
            let before = self.network.scores.clone();
            for (i, &next) in tile.iter().cycle().skip(1).take(tile.len()).enumerate() {
                let positions = self.network.architecture.curves.row(next);
                channels.clone().for_each(|k| {
                    self.network.inputs.set(i, k, positions[k].read(&self.network.curve_values))
                });
            }
            self.network.forward(tile.len());
            for i in 0..tile.len() {
                let changes = self.network.scores.row(i).iter().zip(before.row(i)).zip(&units);
                sum += changes
                    .map(|((after, before), unit)| f64::from(unit * (after - before)).powi(2))
                    .sum::<f64>();
            }
        }
        sum / (2 * rows.len()) as f64
    }
}

/// A curve's mean and variance over the rows, and its values less that mean. A gap or a code that no
/// row had gets 0.
pub(super) fn centre(values: &[f32], weights: &[f32]) -> (f64, f64, Vec<f32>) {
    let pairs = || values.iter().zip(weights).map(|(&value, &weight)| (f64::from(value), f64::from(weight)));
    let total: f64 = pairs().map(|(_, weight)| weight).sum();
    let mean = pairs().map(|(value, weight)| value * weight).sum::<f64>() / total;
    let variance = pairs().map(|(value, weight)| (value - mean).powi(2) * weight).sum::<f64>() / total;
    (
        mean,
        variance,
        pairs().map(|(value, weight)| if weight > 0.0 { (value - mean) as f32 } else { 0.0 }).collect(),
    )
}
