//! What a solve tells of its state: its progress, and its solution.

use super::Solution;
use super::extremes::Extremes;
use super::state::State;
use crate::runtime::{Progress, Stage, Status};

impl State<'_> {
    /// For each group, the mean gradient of its free variables, or else the middle of its range.
    fn levels(&self, extremes: &Extremes) -> [f64; 2] {
        [0, 1].map(|group| {
            let free =
                (0..self.variables.len()).filter(|&k| self.variables[k].group == group && self.is_free(k));
            let (sum, count) = free.fold((0.0, 0.0), |(sum, count), k| (sum + self.gradient(k), count + 1.0));
            if count > 0.0 { sum / count } else { extremes.middle(group) }
        })
    }

    /// Logs the progress that these extremes of the active points show.
    pub(super) fn report(&mut self, extremes: Extremes) {
        let gap = extremes.violation() / self.unit(&extremes);
        let progress =
            Progress { stage: Stage::Pairwise, iteration: self.iterations, terms: self.terms, gap };
        self.runtime.report(&mut self.history, progress);
        self.reported = Some(extremes);
    }

    /// The solution once every output is up to date. `worst` allows for their errors.
    pub(super) fn finished(self, status: Status, worst: &Extremes, tol: f64) -> Solution {
        let nominal = self.extremes(&self.all());
        let unit = self.unit(&nominal);
        let gap = worst.violation().max(self.rounding_floor()) / unit;
        let status = if status == Status::Optimal && gap > tol { Status::Stalled } else { status };
        Solution {
            status,
            unit,
            gap,
            estimated_gap: gap,
            least_rising: worst.rising,
            levels: self.levels(&nominal),
            ..self.abandoned()
        }
    }

    /// The solution as it was last reported, when there is no time to look at the shrunk points.
    pub(super) fn abandoned(self) -> Solution {
        let extremes = self.reported.unwrap_or(Extremes::NONE);
        Solution {
            levels: [0, 1].map(|group| extremes.middle(group)),
            least_rising: extremes.rising,
            objective: self.objective(),
            unit: self.unit(&extremes),
            gap: f64::INFINITY,
            estimated_gap: self
                .reported
                .map_or(f64::INFINITY, |_| extremes.violation() / self.unit(&extremes)),
            points_used: self.outputs.len(),
            status: Status::TimeLimit,
            coefficients: self.coefficients,
            outputs: self.outputs,
            iterations: self.iterations,
            history: self.history,
        }
    }
}
