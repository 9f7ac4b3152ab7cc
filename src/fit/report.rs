//! What a fit says about itself.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{HullBounds, LeanReport};
use crate::data::tensor;
use crate::predictor::{Predictor, consistent};
use crate::runtime::error::Result;
use crate::runtime::{Progress, Status};

/// A longer history is thinned to this many lines.
const LONGEST_HISTORY: usize = 400;

/// How a fit ended. Vectors have an entry for each pair of classes, or else one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The worst status of any pair.
    pub status: Status,
    /// What `tol` bounds: a linear programme's relative duality gap, or a quadratic programme's
    /// largest relative violation of the optimality conditions.
    pub gap: f64,
    /// The linear programme's primal objective, or the quadratic programme's (dual) objective.
    #[serde(with = "tensor")]
    pub objective: Vec<f64>,
    /// The solver's iterations.
    #[serde(with = "tensor")]
    pub iterations: Vec<usize>,
    /// The progress of the longest solve.
    pub history: Vec<Progress>,
    /// What the user should know about this fit.
    pub warnings: Vec<Warning>,
    /// The number of training rows.
    pub rows: usize,
    /// The C of a linear programme, as given or as chosen.
    pub c: Option<f64>,
    /// A classifier's factor on each class's weights.
    pub class_weight: Vec<f64>,
    /// The distance between the hulls, for the nearest-point models.
    pub hulls: Vec<HullBounds>,
    /// A linear programme's dual solution β, for each training row. It is feasible, so it proves
    /// the gap. Only [`Model::save_with_certificate`](super::Model::save_with_certificate) keeps it.
    #[serde(with = "tensor", default)]
    pub multipliers: Vec<f64>,
    /// A linear programme's training rows on or outside the tube. It is kept with the multipliers.
    #[serde(with = "tensor", default)]
    pub tube_support: Vec<usize>,
    /// What only a lean model reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lean: Option<LeanReport>,
}

/// Something about a fit that is probably not what was wanted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    /// Whether it is about a missed tolerance.
    pub convergence: bool,
    /// What happened, and what to do.
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(out)
    }
}

impl Warning {
    /// The warning for a solve that ended with this status, if it needs one.
    pub(super) fn of(status: Status, gap: f64, tol: f64) -> Option<Self> {
        let advice = "The usual causes are badly scaled features and a margin that is too hard: scale the features, lower C or raise tol";
        let missed = match gap < f64::MAX {
            true => format!("at a gap of {gap:.1e}, above tol={tol:e}"),
            false => format!("at a gap of unknown size, where tol={tol:e}"),
        };
        let message = match status {
            Status::Optimal => return None,
            Status::HullsMeet => {
                "the reduced hulls of two classes meet, so no boundary between them exists and \
                their decision function is 0. Raise nu, or use a narrower kernel"
                    .into()
            }
            Status::Stalled => format!("rounding errors stalled the solver {missed}. {advice}"),
            Status::IterationLimit => {
                format!("the solver reached its iteration limit {missed}. Raise max_iter. {advice}")
            }
            Status::TimeLimit => format!("the solver reached time_limit {missed}"),
        };
        Some(Self { convergence: true, message })
    }
}

impl Report {
    pub(super) fn new(status: Status, gap: f64, tol: f64, rows: usize, mut history: Vec<Progress>) -> Self {
        let (mut remaining, stride) = (history.len(), history.len().div_ceil(LONGEST_HISTORY));
        history.retain(|_| {
            remaining -= 1;
            remaining % stride == 0
        });
        Self {
            status,
            gap: gap.min(f64::MAX),
            objective: Vec::new(),
            iterations: Vec::new(),
            history,
            warnings: Warning::of(status, gap, tol).into_iter().collect(),
            rows,
            c: None,
            class_weight: Vec::new(),
            hulls: Vec::new(),
            multipliers: Vec::new(),
            tube_support: Vec::new(),
            lean: None,
        }
    }

    /// The report without what grows with the rows or the iterations: the history keeps its ends.
    pub(crate) fn summary(&self) -> Self {
        let history = match &self.history[..] {
            [first, .., last] => vec![first.clone(), last.clone()],
            short => short.to_vec(),
        };
        Self { history, multipliers: Vec::new(), tube_support: Vec::new(), ..self.clone() }
    }

    /// Checks a stored report against the predictor that it is about.
    pub(crate) fn check(&self, predictor: &Predictor) -> Result<()> {
        let are_rows = |rows: &[usize]| rows.iter().all(|&row| row < self.rows);
        let expansion = predictor.terms().expansion();
        consistent(expansion.is_none_or(|expansion| are_rows(&expansion.support)), "support")?;
        let solves = expansion.map_or(self.objective.len(), |expansion| expansion.intercepts.len());
        consistent(self.objective.len() == solves && self.iterations.len() == solves, "report")?;
        consistent(
            [0, self.rows].contains(&self.multipliers.len()) && are_rows(&self.tube_support),
            "multipliers",
        )
    }

    pub(super) fn warn(&mut self, message: String) {
        self.warnings.push(Warning { convergence: false, message });
    }

    /// Warns if a fixed tube holds every target.
    pub(super) fn check_tube(&mut self, epsilon: f64, targets: &[f64]) {
        let range = targets.iter().copied().fold(f64::MIN, f64::max)
            - targets.iter().copied().fold(f64::MAX, f64::min);
        if epsilon > 0.0 && 2.0 * epsilon >= range {
            self.warn(format!(
                "a tube of epsilon={epsilon} swallows every target (their range is {range:.3e}), so the model is a \
                 constant. Lower epsilon, or scale y"
            ));
        }
    }
}
