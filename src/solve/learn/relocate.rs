//! Moving the terms that matter least to rows that are fitted badly. Gradient steps alone leave
//! terms idle where there is nothing to fit.

use super::descent::Descent;
use super::network::{Network, TILE};
use super::parameters::*;

/// The rows on which terms are judged.
const SAMPLE: usize = 512;
/// The share of the terms that moves each time.
const MOVED: f32 = 0.08;
/// A moved term's log sharpness is this much above that of a useful term.
const SHARPER: f32 = 0.9;

/// Each term's mean and variance over some rows.
pub(super) struct Activity {
    rows: usize,
    sums: Vec<[f64; 2]>,
}

impl Activity {
    pub(super) fn new(terms: usize) -> Self {
        Self { rows: 0, sums: vec![[0.0; 2]; terms] }
    }

    pub(super) fn add(&mut self, network: &Network, rows: usize) {
        self.rows += rows;
        for i in 0..rows {
            for ([sum, square], &value) in self.sums.iter_mut().zip(network.kernel.row(i)) {
                (*sum, *square) = (*sum + f64::from(value), *square + f64::from(value).powi(2));
            }
        }
    }

    pub(super) fn mean(&self, term: usize) -> f64 {
        self.sums[term][0] / self.rows as f64
    }

    /// The terms and the variance that each adds to the scores, least first. `units` weigh the outputs.
    pub(super) fn ranking(&self, network: &Network, units: &[f32]) -> Vec<(usize, f64)> {
        let worth = |term: usize| {
            let size = |(output, unit): (usize, &f32)| {
                f64::from(unit * network.coefficients.row(output)[term]).powi(2)
            };
            let variance = (self.sums[term][1] / self.rows as f64 - self.mean(term).powi(2)).max(0.0);
            (term, variance * units.iter().enumerate().map(size).sum::<f64>())
        };
        let mut ranking: Vec<_> = (0..self.sums.len()).map(worth).collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }
}

impl Descent<'_> {
    pub(super) fn relocate(&mut self) {
        let Architecture { terms, rank, outputs, .. } = self.network.architecture;
        self.network.load(&self.parameters);
        let rows: Vec<usize> =
            (0..SAMPLE.min(self.rows.len())).map(|_| self.rows[self.random.below(self.rows.len())]).collect();
        let (mut activity, mut spots) = (Activity::new(terms), Vec::new());
        for rows in rows.chunks(TILE) {
            self.network.read(rows);
            self.network.forward(rows.len());
            activity.add(&self.network, rows.len());
            self.loss.slopes(rows, &mut self.network.scores, &mut self.noise, self.recipe.outlier, 1.0);
            for i in 0..rows.len() {
                // The largest of these keys are a draw in proportion to the squared slopes.
                let pull: f32 = self.network.scores.row(i)[..outputs].iter().map(|slope| slope * slope).sum();
                spots.push((
                    f64::from(pull) / -self.random.uniform().ln(),
                    self.network.mapped.row(i)[..rank].to_vec(),
                ));
            }
        }
        spots.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ranking = activity.ranking(&self.network, &vec![1.0; outputs]);
        let moved = (terms as f32 * MOVED + self.random.uniform() as f32) as usize;
        for (&(term, _), (_, z)) in ranking[..moved.min(terms / 2)].iter().zip(&spots) {
            let useful = ranking[terms / 2 + self.random.below(terms - terms / 2)].0;
            for parameters in [&mut self.parameters, &mut self.average] {
                for (r, &z) in z.iter().enumerate() {
                    parameters[CENTRE].set(r, term, z);
                    parameters[SHAPE].set(r, term, 0.0);
                }
                parameters[SIZE][term] = parameters[SIZE][useful] + SHARPER;
                (0..outputs).for_each(|output| parameters[COEFFICIENT].set(output, term, 0.0));
            }
        }
    }
}
