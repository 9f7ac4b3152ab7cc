//! A kernel expansion with its scales folded into the features, and a linear kernel into weights.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis};

use super::Features;
use crate::data::{Csr, Input, Points};
use crate::kernel::{Function, Kernel};
use crate::predictor::expansion::decision_of;
use crate::predictor::tube::Bumps;
use crate::predictor::{Basis, Expansion};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Sparse rows are made dense if one entry in this many is stored: their indices save no more.
const DENSE_ENOUGH: usize = 3;
/// Past this gamma·‖z‖², the sparse form of a squared distance loses too many digits.
const CANCELLATION: f64 = 1e6;

/// decisions = Σⱼ coefficientsⱼ·k(centresⱼ, f) + linear·f + intercepts
pub(in crate::io) struct Sums {
    pub kernel: Kernel,
    pub gamma: f64,
    /// `None` if the features are the kernel's values, of which `support` picks the terms'.
    pub centres: Option<Points>,
    pub support: Vec<usize>,
    /// As in the expansion. There are none if there are no terms.
    pub groups: Vec<Range<usize>>,
    pub coefficients: Array2<f64>,
    /// A row for each decision value.
    pub linear: Option<Array2<f64>>,
    pub intercepts: Array1<f64>,
    /// The tube's, if an interval needs them.
    pub bumps: Option<Bumps>,
}

impl Sums {
    pub(super) fn new(
        expansion: &Expansion,
        mut bumps: Option<Bumps>,
        features: &mut Features,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (mut centres, mut basis) =
            (expansion.vectors.clone(), Array1::from(expansion.basis_coef.clone()));
        if let Some(scales) = expansion.scales() {
            features.rules.iter_mut().zip(scales).for_each(|(rule, scale)| rule.scaling.scale *= scale);
            basis.iter_mut().zip(scales).for_each(|(coefficient, scale)| *coefficient *= scale);
            centres = centres.map(|centres| centres.over(scales));
        }
        let gamma = if expansion.function.is_distance() { expansion.gamma } else { 0.0 };
        centres.iter_mut().try_for_each(|centres| compact(centres, gamma, runtime))?;
        bumps
            .iter_mut()
            .try_for_each(|bumps| compact(&mut bumps.centres, bumps.bandwidth.recip(), runtime))?;
        let mut sums = Self {
            kernel: expansion.kernel(),
            gamma: expansion.gamma,
            centres,
            support: expansion.support.clone(),
            groups: if expansion.support.is_empty() { Vec::new() } else { expansion.groups() },
            coefficients: expansion.coefficients.clone(),
            linear: (expansion.basis == Basis::Linear).then(|| basis.insert_axis(Axis(0))),
            intercepts: expansion.intercepts.clone().into(),
            bumps,
        };
        if expansion.function.balanced() == Function::CentredLinear {
            sums.collapse(expansion.function == Function::CentredLinear, expansion.features);
        }
        Ok(sums)
    }

    /// Turns a linear kernel's terms into weights, unless those would take more room. The centres stay,
    /// as samples of the features.
    fn collapse(&mut self, sums_to_zero: bool, features: usize) {
        let Some(centres) = &self.centres else { return };
        // Where the coefficients sum to 0, any origin gives the same weights, and one nearby cancels less.
        let mut moved = centres.clone();
        if let (true, Points::Dense(rows)) = (sums_to_zero, &mut moved) {
            *rows -= &rows.mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(features));
        }
        let stored = match centres {
            Points::Dense(rows) => rows.len(),
            Points::Sparse(rows) => 2 * rows.values.len(),
        };
        if self.intercepts.len().saturating_mul(features) > stored + self.coefficients.len() {
            self.centres = Some(moved);
            return;
        }
        let weights = self.linear.get_or_insert_with(|| Array2::zeros((self.intercepts.len(), features)));
        for (group, terms) in self.groups.iter().enumerate() {
            for (row, coefficients) in self.coefficients.rows().into_iter().enumerate() {
                let mut weights = weights.row_mut(decision_of(self.groups.len(), group, row));
                for j in terms.clone() {
                    Input::from(&moved).for_each_nonzero(j, |k, value| weights[k] += coefficients[j] * value);
                }
            }
        }
        self.groups.clear();
    }

    /// Whether the terms depend only on differences between features and centres.
    pub(in crate::io) fn is_distance(&self) -> bool {
        self.kernel.function(self.gamma).is_ok_and(Function::is_distance)
    }

    /// Moves the features' origin to the middle of the centres, if that changes no term.
    pub(super) fn centre(&mut self, features: &mut Features) {
        let sparse_bumps =
            self.bumps.as_ref().is_some_and(|bumps| matches!(bumps.centres, Points::Sparse(_)));
        let movable = (self.groups.is_empty() || self.is_distance()) && !sparse_bumps;
        let (true, Some(Points::Dense(centres))) = (movable, &mut self.centres) else { return };
        let Some(middle) = centres.mean_axis(Axis(0)) else { return };
        let origin: Array1<f64> =
            features.rules.iter_mut().zip(middle).map(|(rule, middle)| rule.centre(middle)).collect();
        *centres -= &origin;
        if let Some(Bumps { centres: Points::Dense(centres), .. }) = &mut self.bumps {
            *centres -= &origin;
        }
        if let Some(linear) = &self.linear {
            self.intercepts += &linear.dot(&origin);
        }
    }
}

/// Makes sparse rows dense where that is no larger, or where their distances would cancel.
fn compact(points: &mut Points, gamma: f64, runtime: &Runtime) -> Result<()> {
    let Points::Sparse(rows) = &*points else { return Ok(()) };
    let full = |rows: &Csr| DENSE_ENOUGH * rows.values.len() >= rows.rows().saturating_mul(rows.columns());
    if full(rows) || gamma * Input::from(rows).validate("support_vectors")?.powi(2) > CANCELLATION {
        *points = Points::Dense(Input::from(rows).dense_rows(runtime, &Vec::from_iter(0..rows.rows()))?);
    }
    Ok(())
}
