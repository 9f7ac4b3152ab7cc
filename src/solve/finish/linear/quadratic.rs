//! The smoothed programme's quadratic model at one point, which gives steps and leverages.

use faer::Mat;

use super::Programme;
use super::system::System;
use crate::linalg::{Factor, axpy, column, column_mut, dot, scramble, zeros};
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::solve::lp::lasso::Lasso;

/// Random directions that estimate a side's leverage, to within about a half.
const PROBES: usize = 6;
/// The subproblem's tolerance, as a fraction of a penalty.
const LASSO_TOLERANCE: f64 = 1e-3;
/// The relative rise of the diagonal that keeps dependent columns from breaking the factor.
const RIDGE: f64 = 1e-12;

pub(super) struct Quadratic<'a> {
    runtime: &'a Runtime,
    programme: &'a Programme<'a>,
    /// The lower triangle of H.
    hessian: Mat<f64>,
    factor: Factor,
}

impl<'a> Quadratic<'a> {
    pub(super) fn new(runtime: &'a Runtime, programme: &'a Programme) -> Result<Self> {
        let order = programme.penalties.len();
        let hessian = zeros(runtime, "the finish's Hessian", order, order)?;
        Ok(Self {
            runtime,
            programme,
            hessian,
            factor: Factor::with_capacity(runtime, Lasso::capacity(order))?,
        })
    }

    /// Sets H to the zone's Hessian, which may be empty, plus a multiple of the Gram matrix.
    pub(super) fn set(&mut self, zone: &[f64], damping: f64) {
        let (moments, columns) = (self.programme.moments, self.hessian.ncols() - 1);
        self.hessian.fill(0.0);
        for (j, entries) in zone.chunks(columns + 1).enumerate() {
            column_mut(&mut self.hessian, j).copy_from_slice(entries);
        }
        (0..columns).for_each(|j| axpy(column_mut(&mut self.hessian, j), damping, column(&moments.gram, j)));
        self.hessian[(columns, columns)] += damping * moments.weight();
    }

    /// The Newton step from θ, plus the move of the minimum as the widths are multiplied by
    /// `narrowing`. Ties stay in the zone as it narrows, so their curvature rises.
    pub(super) fn step(
        &mut self,
        system: &System,
        theta: &[f64],
        narrowing: f64,
        tied: bool,
    ) -> Result<Vec<f64>> {
        let stiffening = if tied { narrowing } else { 1.0 };
        let mix = |(price, pull): (&f64, &f64)| -stiffening * price - (1.0 - narrowing) * pull;
        let gradient: &Vec<f64> = &system.prices.iter().zip(&system.pull).map(mix).collect();
        let penalties: &Vec<f64> = &self.programme.penalties.iter().map(|p| stiffening * p).collect();
        let tolerance =
            |p: &f64| LASSO_TOLERANCE * p.min(self.programme.moments.mean_weight()).max(f64::MIN_POSITIVE);
        let tolerances: &Vec<f64> = &penalties.iter().map(tolerance).collect();
        let (lasso, mut step) =
            (Lasso { hessian: &self.hessian, gradient, theta, penalties, tolerances }, theta.to_vec());
        lasso.solve(self.runtime, &mut self.factor, &mut step)?;
        axpy(&mut step, -1.0, theta);
        Ok(step)
    }

    /// How far a step moves the zone's sides, in widths, as a root mean square.
    pub(super) fn length(&self, system: &System, step: &[f64]) -> f64 {
        let lower = &self.hessian;
        let term =
            |j: usize| step[j] * (2.0 * dot(&column(lower, j)[j..], &step[j..]) - lower[(j, j)] * step[j]);
        ((0..step.len()).map(term).sum::<f64>().max(0.0) / system.breadth.max(f64::MIN_POSITIVE)).sqrt()
    }

    /// Vectors u for which Σ uuᵀ is about depth · H⁻¹, or none if H is far from definite.
    pub(super) fn probes(&mut self, depth: f64) -> Result<Vec<f64>> {
        let (order, size) = (self.hessian.ncols(), (depth / PROBES as f64).sqrt());
        let fill = |j: usize, out: &mut [f64]| out.copy_from_slice(&column(&self.hessian, j)[j..]);
        if !self.factor.factor(self.runtime, order, RIDGE, fill)? {
            return Ok(Vec::new());
        }
        let mut probes: Vec<f64> = (0..PROBES * order).map(|k| size.copysign(scramble(k) - 0.5)).collect();
        probes.chunks_mut(order).for_each(|probe| self.factor.backward(probe, 0));
        Ok(probes)
    }
}
