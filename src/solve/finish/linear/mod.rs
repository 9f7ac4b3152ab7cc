//! The tube and quantiles, solved to a certified vertex in a few passes:
//!
//! ```text
//! tube       minimise  Σⱼ pⱼ|θⱼ| + C Σᵢ wᵢ (max(0, |yᵢ − Φᵢθ| − ε) + νε)
//! quantile   minimise  Σⱼ pⱼ|θⱼ| + C Σᵢ wᵢ max(τ(yᵢ − Φᵢθ), (τ − 1)(yᵢ − Φᵢθ))
//! ```
//!
//! Both are sums over *sides* t with slack bₜ − aₜᵀθ, as in [`lp`](crate::solve::lp), and ε is one more
//! penalised column. `newton` finds roughly which sides lie on an edge. As in Portnoy and Koenker's
//! preprocessing, `vertex` gathers those, pins the others, and solves what is left exactly.

mod certificate;
mod gather;
mod newton;
mod quadratic;
mod schedule;
mod smoothing;
mod system;
mod vertex;

pub(crate) use gather::{GatherQuery, Gathered};
pub(crate) use system::NewtonQuery;

use super::lockstep::{Rows, together};
use super::{Moments, Passes, Solution};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Status};
use certificate::Certificate;
use newton::Newton;
use smoothing::Shape;
use vertex::Search;

/// Each attempt gathers half as many sides again as the one before.
const MOST_ATTEMPTS: usize = 8;
/// The most sides in a first block, as a multiple of the zone's goal.
const BLOCK_GOALS: f64 = 8.0;
/// A programme with no more sides than this multiple of the goal is gathered whole at once.
const WHOLE_GOALS: f64 = 1.5;
/// Sides are gathered this many widths from their edge: a little beyond the zone, which reaches ½.
const RADIUS: f64 = 0.6;

#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) enum Loss {
    Tube { nu: f64 },
    Quantile { level: f64 },
}

pub(crate) struct Linear<'a> {
    /// Which target to fit.
    pub output: usize,
    pub loss: Loss,
    /// C
    pub cost: f64,
    /// p for each column. Proposition 1 needs the intercept's to be 0.
    pub penalties: &'a [f64],
    pub start: &'a [f64],
    /// The tube's half-width at the start.
    pub eps: f64,
}

/// A problem divided by C, with ε as its last column.
struct Programme<'a> {
    shape: Shape,
    penalties: Vec<f64>,
    moments: &'a Moments,
    tol: f64,
}

/// Solves every problem, with each pass shared by all that still need one.
pub(crate) fn linear(
    runtime: &Runtime,
    passes: &dyn Passes,
    moments: &Moments,
    problems: &[Linear],
    tol: f64,
) -> Result<Vec<Solution>> {
    together(passes, problems, async |problem, rows| solve(runtime, rows, moments, problem, tol).await)
}

async fn solve(
    runtime: &Runtime,
    rows: &Rows,
    moments: &Moments,
    problem: &Linear<'_>,
    tol: f64,
) -> Result<Solution> {
    let (output, weight) = (problem.output, moments.weight());
    let (shape, nu) = match problem.loss {
        Loss::Tube { nu } => (Shape { output, tube: true, tilt: 0.0 }, nu),
        Loss::Quantile { level } => (Shape { output, tube: false, tilt: 1.0 - level }, 1.0),
    };
    let penalties =
        problem.penalties.iter().map(|penalty| penalty / problem.cost).chain([nu * weight]).collect();
    let programme = &Programme { shape, penalties, moments, tol };
    let start = [problem.start, &[problem.eps.max(0.0) * shape.widening()]].concat();
    let mut certificate = Certificate::new(programme, start.clone());
    let mut newton = Newton::new(runtime, programme, start);
    let sides = moments.rows() * shape.signs().len() as f64;
    for _ in 0..MOST_ATTEMPTS {
        let whole = sides <= WHOLE_GOALS * newton.schedule.goal();
        if !whole {
            newton.approach(rows, &mut certificate).await?;
        }
        let search = Search {
            runtime,
            programme,
            smoothing: &newton.smoothing,
            radius: if whole { f64::INFINITY } else { RADIUS },
            margin: if newton.schedule.is_crowded(newton.zone) { 0.0 } else { newton.smoothing.base },
            first_sides: (BLOCK_GOALS * newton.schedule.goal()) as usize,
        };
        let late = !whole && runtime.out_of_time();
        if late || search.run(rows, &mut certificate).await? || whole {
            break;
        }
        newton.schedule.deepen(newton.smoothing.base);
    }
    Ok(certificate
        .conclude(problem.cost, if runtime.out_of_time() { Status::TimeLimit } else { Status::Stalled }))
}
