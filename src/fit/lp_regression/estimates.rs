//! Quick estimates that guide the automatic C, each from a small block of the kernel matrix.

use faer::Mat;

use super::formulation::Formulation;
use crate::linalg::{Factor, column, dot, gather, quantile, spread_sample};
use crate::runtime::error::Result;
use crate::solve::lp::Solution;

/// The most columns that stand for the whole kernel matrix.
const LANDMARKS: usize = 192;
/// Keeps nearly dependent landmarks from breaking the factor.
const RIDGE: f64 = 1e-8;
/// The ratios of noise to signal, in variance, that are weighed against one another.
const NOISE_RATIOS: [f64; 7] = [0.0005, 0.004, 0.03, 0.25, 2.0, 16.0, 128.0];
/// The prior variance of the intercept, over that of the signal.
const INTERCEPT_VARIANCE: f64 = 10.0;
/// Targets count only up to this many spreads from their median.
const WILD: f64 = 6.0;
/// A centre is isolated if its kernel sums to less than this over all other rows.
const ISOLATED: f64 = 0.5;

impl Formulation<'_> {
    /// K between two sets of the programme's rows.
    fn kernel(&self, rows: &[usize], centres: &[usize]) -> Result<Mat<f64>> {
        let (runtime, source, index) = (&self.training.runtime, &self.training.source, &self.rows.index);
        source.matrix(
            runtime,
            &source.rows::<f64>(runtime, &gather(index, rows))?,
            &gather(index, centres),
            0,
        )
    }

    /// A typical row's pull on its own column: its cost times the part of K[i, i] that up to `terms`
    /// other columns do not explain. Rows start to get a term each once that passes 1.
    pub(super) fn own_pull(&self, terms: usize) -> Result<f64> {
        let (runtime, problem, centres) = (&self.training.runtime, &self.problem, &self.rows.centres);
        let rows = gather(centres, &spread_sample(centres.len(), terms.min(LANDMARKS) * 3 / 2, 0));
        let (probes, landmarks): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|k| k % 3 == 0);
        let kernel = self.kernel(&gather(&rows, &landmarks), &rows)?;
        let mut factor = Factor::with_capacity(runtime, landmarks.len())?;
        let fill = |j: usize, out: &mut [f64]| out.copy_from_slice(&column(&kernel, landmarks[j])[j..]);
        if !factor.factor(runtime, landmarks.len(), RIDGE, fill)? {
            return Ok(0.0);
        }
        let diagonal = problem.source.diagonal(runtime, &gather(&problem.rows, &gather(&rows, &probes)))?;
        let pull = |(&probe, diagonal): (&usize, f64)| {
            let (mut explained, row) = (column(&kernel, probe).to_vec(), rows[probe]);
            factor.forward(&mut explained);
            (diagonal - dot(&explained, &explained))
                * problem.costs[row].max(problem.costs[self.rows.len() + row])
        };
        let pulls: Vec<f64> = probes.iter().zip(diagonal).map(pull).collect();
        Ok(quantile(&pulls, &vec![1.0; pulls.len()], 0.5).max(0.0))
    }

    /// The noise's variance over the signal's, for a Gaussian process with this kernel: the geometric
    /// mean of `NOISE_RATIOS`, each weighted by its marginal likelihood. It takes rows³ time.
    pub(super) fn noise_ratio(&self) -> Result<Option<f64>> {
        let (runtime, rows, count) = (&self.training.runtime, &self.rows, self.rows.len());
        let all: Vec<usize> = (0..count).collect();
        let kernel = self.kernel(&all, &all)?;
        let size = kernel.diagonal().column_vector().sum() / count as f64;
        let y: Vec<f64> =
            rows.targets.iter().map(|y| ((y - rows.shift) / rows.spread).clamp(-WILD, WILD)).collect();
        let (mut factor, mut surprises) = (Factor::with_capacity(runtime, count)?, Vec::new());
        for ratio in NOISE_RATIOS {
            let fill = |j: usize, out: &mut [f64]| {
                out.iter_mut()
                    .zip(&column(&kernel, j)[j..])
                    .for_each(|(out, k)| *out = k / size + INTERCEPT_VARIANCE);
                out[0] += ratio;
            };
            if !factor.factor(runtime, count, RIDGE, fill)? {
                return Ok(None);
            }
            let mut white = y.clone();
            factor.forward(&mut white);
            surprises.push((count as f64 * dot(&white, &white).ln() + factor.log_determinant()) / 2.0);
        }
        let least = surprises.iter().copied().fold(f64::INFINITY, f64::min);
        let likelihoods: Vec<f64> = surprises.iter().map(|surprise| (least - surprise).exp()).collect();
        let ratio = (dot(&likelihoods, &NOISE_RATIOS.map(f64::ln)) / likelihoods.iter().sum::<f64>()).exp();
        Ok(ratio.is_finite().then_some(ratio))
    }

    /// The share of the weight on rows that have a term and no neighbours. About as many new rows
    /// will be out of every term's reach, and get the intercept alone.
    pub(super) fn isolated_share(&self, solution: &Solution) -> Result<f64> {
        let (runtime, problem, point) = (&self.training.runtime, &self.problem, &solution.point);
        let used = (problem.extras.len()..point.columns.len()).filter(|&k| point.values[k] != 0.0);
        let rows: Vec<usize> = used.map(|k| problem.nearest_row(point.columns[k])).collect();
        let (index, ones) = (gather(&problem.rows, &rows), vec![1.0; problem.centres.len()]);
        let sums = problem.source.product::<f64>(runtime, &index, &problem.centres, &ones)?;
        let own = problem.source.diagonal(runtime, &index)?;
        let isolated = (0..rows.len()).filter(|&k| sums[k] - own[k] < ISOLATED * own[k]);
        Ok(isolated.map(|k| self.rows.weights[rows[k]]).sum::<f64>() / self.rows.total_weight())
    }
}
