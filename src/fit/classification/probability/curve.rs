//! The curve from a pair's held-out decision values to their log odds.
//!
//! Its knots are quantiles of the values, and 0. Its parameters are the rise over each piece, under
//! a normal prior about a straight line, so few rows give a line and many give what bends they show.

use nalgebra::{SMatrix, SVector};

use super::folds::HeldOut;
use super::logistic::{Logistic, Observation};
use crate::predictor::log_odds::{Curve, PIECES};

/// The quantiles that are knots. They lie closer together in the tails, where curves bend most.
const LEVELS: [f64; PIECES - 2] = [0.03, 0.15, 0.4, 0.6, 0.85, 0.97];
/// The narrowest piece, and the narrowest at either end, as shares of the values' range. The ends'
/// slopes go on beyond the data.
const NARROWEST: f64 = 1.0 / 200.0;
const NARROWEST_END: f64 = 1.0 / 8.0;
/// Values whose range is below this share of their size differ only by the solver's tolerance.
const LEAST_RANGE: f64 = 1e-3;
/// Rows are merged into this many bins for each piece and class, which bounds the fit's time.
const BINS: usize = 12;
/// The prior's standard deviation of each rise, about the line.
const RISE_DEVIATION: f64 = 0.6;
/// The same for a further slope across the data, for each standard deviation of the values. Under a
/// small C they bunch far from 0, and the odds change within the bunch.
const BUNCH_DEVIATION: f64 = 1.5;
/// The same for the log odds at a decision value of 0.
const OFFSET_DEVIATION: f64 = 3.0;
/// The threshold moves only if that gains this much log likelihood, and each class has this many
/// held-out rows. Otherwise the model predicts as it would without probabilities.
const EVIDENCE: f64 = 1.5;
const FEWEST_ROWS: usize = 5;

/// A normal prior on the line's log odds at a decision value of average size.
#[derive(Clone, Copy)]
pub(super) struct SlopePrior {
    pub mean: f64,
    deviation: f64,
}

impl SlopePrior {
    /// With no evidence, a row on the margin has a probability of 0.88.
    pub(super) const VAGUE: Self = Self { mean: 2.0, deviation: 3.0 };
    /// How far a pair's slope is expected to lie from the slope that all have in common.
    const BETWEEN_PAIRS: f64 = 1.0;

    /// About the slope that fits all these pairs at once. Most pairs of a many-class problem have
    /// too few errors to show their own.
    pub(super) fn pooled<'a>(pairs: impl Iterator<Item = &'a Bins>) -> Self {
        let observe =
            |pair: &'a Bins| pair.bins.iter().map(|bin| bin.observe([bin.value / pair.size].into()));
        let mean = SVector::from([Self::VAGUE.mean]);
        let precision = SMatrix::from_element(Self::VAGUE.deviation.powi(-2));
        let problem = Logistic { rows: pairs.flat_map(observe).collect(), mean, precision, positive: 1 };
        Self { mean: problem.solve(mean).0[0], deviation: Self::BETWEEN_PAIRS }
    }
}

impl HeldOut {
    fn observe<const N: usize>(&self, features: SVector<f64, N>) -> Observation<N> {
        Observation { features: if self.positive { features } else { -features }, weight: self.weight }
    }
}

/// A pair's held-out rows, summarised.
pub(super) struct Bins {
    /// Each at its rows' mean value.
    bins: Vec<HeldOut>,
    /// The knots, with the ends of the outer pieces' data on either side.
    edges: [f64; PIECES + 1],
    /// The values' mean size, extremes and standard deviation.
    size: f64,
    extremes: [f64; 2],
    deviation: f64,
    /// The rows of the class that has fewer.
    fewer: usize,
}

impl Bins {
    pub(super) fn new(mut rows: Vec<HeldOut>) -> Self {
        rows.retain(|row| row.value.is_finite());
        rows.sort_by(|a, b| a.value.total_cmp(&b.value));
        // Weights are scaled to sum to the effective number of rows, (Σw)²/Σw².
        let heaviest = rows.iter().map(|row| row.weight).fold(0.0, f64::max);
        let [sum, squares] =
            [1, 2].map(|power| rows.iter().map(|row| (row.weight / heaviest).powi(power)).sum::<f64>());
        rows.iter_mut().for_each(|row| row.weight *= sum / squares / heaviest);

        let mean =
            |of: &dyn Fn(f64) -> f64| rows.iter().map(|row| of(row.value)).sum::<f64>() / rows.len() as f64;
        let quantile = |level: f64| {
            rows.get((level * (rows.len() as f64 - 1.0)).round() as usize).map_or(0.0, |row| row.value)
        };
        let size = Some(mean(&f64::abs)).filter(|&size| size > f64::EPSILON).unwrap_or(1.0);
        let (centre, extremes) = (mean(&|value| value), [quantile(0.0), quantile(1.0)]);
        let range = (extremes[1] - extremes[0]).max(LEAST_RANGE * size);
        let deviation = mean(&|value| (value - centre).powi(2)).sqrt().max(NARROWEST * range);

        let mut edges = [0.0; PIECES + 1];
        edges[1..PIECES - 1].copy_from_slice(&LEVELS.map(quantile));
        edges[1..PIECES].sort_by(f64::total_cmp);
        (2..PIECES).for_each(|k| edges[k] = edges[k].max(edges[k - 1] + NARROWEST * range));
        edges[0] = extremes[0].min(edges[1] - NARROWEST_END * range);
        edges[PIECES] = extremes[1].max(edges[PIECES - 1] + NARROWEST_END * range);

        let positives = rows.iter().filter(|row| row.positive).count();
        let fewer = positives.min(rows.len() - positives);
        Self { bins: merge(&rows, &edges), edges, size, extremes, deviation, fewer }
    }

    /// The curve and a threshold. The curve is of the decision value less the threshold.
    pub(super) fn fit(&self, prior: SlopePrior) -> (Curve, f64) {
        let knots = std::array::from_fn(|k| self.edges[k + 1]);
        let widths = SVector::<f64, PIECES>::from_fn(|k, _| self.edges[k + 1] - self.edges[k]);
        let curve = |rises: &[f64]| Curve { knots, slopes: std::array::from_fn(|k| rises[k] / widths[k]) };
        let shares = |bin: &HeldOut| SVector::from(Curve::runs(&knots, bin.value)).component_div(&widths);

        let line = widths / self.size;
        let within = self.edges.map(|edge| edge.clamp(self.extremes[0], self.extremes[1]));
        let bunch = SVector::<f64, PIECES>::from_fn(|k, _| (within[k + 1] - within[k]) / self.deviation);
        let covariance = line * line.transpose() * prior.deviation.powi(2)
            + bunch * bunch.transpose() * BUNCH_DEVIATION.powi(2)
            + SMatrix::identity() * RISE_DEVIATION.powi(2);
        let Some(factor) = covariance.cholesky() else { return (Curve::line(prior.mean / self.size), 0.0) };
        let (mean, precision) = (line * prior.mean, factor.inverse());
        let rows = self.bins.iter().map(|bin| bin.observe(shares(bin))).collect();
        let (rises, loss) = Logistic { rows, mean, precision, positive: PIECES }.solve(mean);
        if self.fewer < FEWEST_ROWS {
            return (curve(rises.as_slice()), 0.0);
        }

        // The same with one more parameter: the log odds at 0.
        let rows = self.bins.iter().map(|bin| bin.observe(shares(bin).push(1.0))).collect();
        let mut precision = precision.fixed_resize(0.0);
        precision[(PIECES, PIECES)] = OFFSET_DEVIATION.powi(-2);
        let offset = Logistic { rows, mean: mean.push(0.0), precision, positive: PIECES };
        let (parameters, offset_loss) = offset.solve(rises.push(0.0));
        if offset_loss > loss - EVIDENCE {
            return (curve(rises.as_slice()), 0.0);
        }
        let curve = curve(parameters.as_slice());
        let threshold = curve.inverse().at(-parameters[PIECES]);
        (Curve { knots: knots.map(|knot| knot - threshold), ..curve }, threshold)
    }
}

fn merge(rows: &[HeldOut], edges: &[f64; PIECES + 1]) -> Vec<HeldOut> {
    let mut sums = [[0.0; 2]; 2 * BINS * PIECES];
    for row in rows {
        let piece = edges[1..PIECES].partition_point(|&knot| knot < row.value);
        let share = (row.value - edges[piece]) / (edges[piece + 1] - edges[piece]);
        let bin = piece * BINS + ((share * BINS as f64) as usize).min(BINS - 1);
        let [weight, moment] = &mut sums[2 * bin + usize::from(row.positive)];
        *weight += row.weight;
        *moment += row.weight * row.value;
    }
    let bin = |(k, [weight, moment]): (usize, [f64; 2])| {
        (weight > 0.0).then(|| HeldOut { value: moment / weight, positive: k % 2 == 1, weight })
    };
    sums.into_iter().enumerate().filter_map(bin).collect()
}
