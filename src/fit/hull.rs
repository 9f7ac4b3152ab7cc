//! The distance between two convex hulls in the kernel's feature space, with proven bounds.
//!
//! For any points x* and y* of the hulls, with v = x* − y* and the gains p = p_X + p_Y of the best
//! vertices: ‖v‖ is an upper bound, (‖v‖² − p)/‖v‖ a lower bound, and v is within √(2p) of the
//! shortest such vector (Lemma 3.3 of McWhorter's *Fundamental Issues in Support Vector
//! Machines*, 2014).

use serde::{Deserialize, Serialize};

use super::formulations::Sample;
use super::training::{Training, qp_settings};
use super::{Estimator, FitOptions, NearestPointSvc, Report};
use crate::data::Input;
use crate::kernel::{Kernel, KernelKind};
use crate::linalg::dot;
use crate::runtime::Status;
use crate::runtime::error::{Result, invalid, require};
use crate::runtime::{Context, Runtime};
use crate::solve::qp::{self, Settings, Solution};

/// How the nearest points are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HullSolver {
    /// The decomposition method of the other quadratic models.
    #[default]
    Auto,
    /// Kallman's iteration, from McWhorter (2014), which converges much more slowly.
    Kallman,
}

/// What is known of the distance between two hulls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HullBounds {
    /// The distance between the two points that were found: an upper bound.
    pub distance: f64,
    /// The hulls are at least this far apart.
    pub lower_bound: f64,
    /// The vector between the two points is within this of the shortest one.
    pub error_bound: f64,
}

/// Parameters for measuring the distance between two convex hulls.
///
/// ```
/// use leansvm::{HullDistance, ndarray::array};
/// let (segment, point) = (array![[0.0, 0.0], [2.0, 0.0]], array![[1.0, 3.0]]);
/// let found = HullDistance::default().between(&segment, &point, &Default::default())?;
/// assert!((found.bounds.distance - 3.0).abs() < 1e-9 && found.separable == Some(true));
/// # Ok::<(), leansvm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HullDistance {
    /// Linear by default. It must be positive semidefinite.
    #[serde(flatten)]
    pub kernel: Kernel,
    /// The bounds may differ by this fraction. 1e-6 by default.
    pub tol: f64,
    /// How to find the nearest points.
    pub solver: HullSolver,
    /// The most iterations. `None` leaves the solver's own generous limit.
    pub max_iter: Option<usize>,
}

impl Default for HullDistance {
    fn default() -> Self {
        Self { kernel: KernelKind::Linear.into(), tol: 1e-6, solver: HullSolver::Auto, max_iter: None }
    }
}

/// The nearest points of two hulls.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NearestPoints {
    /// Their distance, with its bounds.
    pub bounds: HullBounds,
    /// True if the hulls are proven apart, false if they come within 1e-6 of the points' own size
    /// in feature space, and `None` if a limit was reached first.
    pub separable: Option<bool>,
    /// The first hull's nearest point, as weights on its vertices.
    pub weights_a: Vec<f64>,
    /// The second hull's.
    pub weights_b: Vec<f64>,
    /// How the solve ended.
    pub report: Report,
}

impl HullDistance {
    /// The nearest points of the hulls of the rows of `a` and of `b`.
    pub fn between<'a>(
        &self,
        a: impl Into<Input<'a>>,
        b: impl Into<Input<'a>>,
        context: &Context,
    ) -> Result<NearestPoints> {
        let (a, b) = (a.into(), b.into());
        self.kernel.check_pair((a, "A"), (b, "B"))?;
        self.within(&a.stack(&Runtime::start(context)?, b)?, a.rows(), context)
    }

    /// As [`Self::between`], for the first `split` rows of `x` and the rest. `x` may be a kernel matrix.
    pub fn within<'a>(
        &self,
        x: impl Into<Input<'a>>,
        split: usize,
        context: &Context,
    ) -> Result<NearestPoints> {
        let (x, params) = (x.into(), NearestPointSvc { kernel: self.kernel, ..Default::default() });
        let settings = qp_settings(self.tol, self.max_iter, params.shrinking, params.cache_size)?;
        refuse_sigmoid(&self.kernel)?;
        if split == 0 || split >= x.rows() {
            return Err(invalid(if split == 0 { "A" } else { "B" }, "has no rows"));
        }
        let options = FitOptions { context: context.clone(), ..FitOptions::default() };
        let training = Training::new(Estimator::NearestPointSvc(params), x, &options)?;
        let sample = Sample {
            source: &training.symmetric_source(x.rows())?,
            points: training.rows.clone(),
            weights: training.weights.clone(),
        };
        let signs: Vec<f64> = (0..x.rows()).map(|i| if i < split { 1.0 } else { -1.0 }).collect();
        let (solution, bounds) =
            nearest(&training.runtime, &sample, &signs, f64::INFINITY, self.solver, &settings)?;
        let meet = solution.status == Status::HullsMeet;
        let mut report = Report::new(solution.status, solution.gap, self.tol, x.rows(), solution.history);
        (report.objective, report.iterations) = (vec![solution.objective], vec![solution.iterations]);
        report.warnings.retain(|_| !meet);
        let mut weights_a: Vec<f64> = solution.coefficients.iter().map(|weight| weight.abs()).collect();
        let weights_b = weights_a.split_off(split);
        let separable = if bounds.lower_bound > 0.0 { Some(true) } else { meet.then_some(false) };
        Ok(NearestPoints { bounds, separable, weights_a, weights_b, report })
    }
}

pub(super) fn refuse_sigmoid(kernel: &Kernel) -> Result<()> {
    require(
        kernel.kind != KernelKind::Sigmoid,
        "kernel",
        "positive semidefinite to define a distance",
        "sigmoid",
    )
}

/// Finds the nearest points. In the solution each class's |a| sums to 1, and `levels` are the two
/// points' inner products with the vector between them.
pub(super) fn nearest(
    runtime: &Runtime,
    sample: &Sample,
    signs: &[f64],
    c: f64,
    solver: HullSolver,
    settings: &Settings,
) -> Result<(Solution, HullBounds)> {
    let mut solution = match solver {
        HullSolver::Kallman => qp::kallman::solve(runtime, &sample.nearest_points(signs, c), settings)?,
        HullSolver::Auto if c.is_finite() => qp::solve(runtime, &sample.squared_hinge(signs, c), settings)?,
        HullSolver::Auto => qp::solve(runtime, &sample.nearest_points(signs, c), settings)?,
    };
    let mass = solution.coefficients.iter().map(|a| a.abs()).sum::<f64>() / 2.0;
    if mass == 0.0 {
        // Stopped before the first step, so there are no points yet: take one vertex of each hull.
        let first = Settings { max_iter: Some(0), ..*settings };
        let vertices = qp::kallman::solve(runtime, &sample.nearest_points(signs, c), &first)?;
        let meet = vertices.status == Status::HullsMeet;
        solution = Solution { status: if meet { vertices.status } else { solution.status }, ..vertices };
    } else {
        solution.coefficients.iter_mut().chain(&mut solution.outputs).for_each(|value| *value /= mass);
    }
    let bounds = measure(&mut solution, signs);
    solution.status = match solution.status {
        Status::HullsMeet => Status::HullsMeet,
        _ if solution.gap <= settings.tol => Status::Optimal,
        Status::Optimal => Status::Stalled,
        missed => missed,
    };
    Ok((solution, bounds))
}

/// The bounds at a solution's two points. Its levels, objective and gap become theirs too.
fn measure(solution: &mut Solution, signs: &[f64]) -> HullBounds {
    let class = |sign: f64| {
        let points = solution.coefficients.iter().zip(&solution.outputs).zip(signs);
        points.filter(move |(_, own)| **own == sign).map(|(pair, _)| pair)
    };
    let [first, second] =
        [1.0, -1.0].map(|sign| class(sign).map(|(_, output)| sign * output).fold(f64::INFINITY, f64::min));
    solution.levels = [1.0, -1.0].map(|sign| class(sign).map(|(a, output)| a.abs() * output).sum());
    let squared = dot(&solution.coefficients, &solution.outputs).max(0.0);
    let gains = if solution.gap.is_finite() { (squared - first - second).max(0.0) } else { f64::INFINITY };
    let (distance, apart) = (squared.sqrt(), solution.status != Status::HullsMeet && squared > gains);
    let lower_bound = if apart { distance * (1.0 - gains / squared) } else { 0.0 };
    (solution.objective, solution.gap) = (squared / 2.0, gains / squared.max(f64::MIN_POSITIVE));
    // The shortest vector is a projection of 0, so it is never further from v than 0 is.
    HullBounds {
        distance,
        lower_bound,
        error_bound: if gains.is_finite() { (2.0 * gains).sqrt() } else { distance },
    }
}
