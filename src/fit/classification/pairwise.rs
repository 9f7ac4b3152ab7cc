//! The two-class problem of each pair of classes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::data::Label;
use crate::fit::formulations::Sample;
use crate::fit::hull::nearest;
use crate::fit::{HullBounds, HullSolver};
use crate::kernel::Source;
use crate::linalg::{gather, nonzero};
use crate::predictor::expansion::pairs;
use crate::runtime::error::{Error, Result};
use crate::runtime::{Progress, Runtime, Status};
use crate::solve::qp::{self, Settings};

/// A pair of more rows than this can keep every thread busy on its own.
const LARGE_PAIR: usize = 4096;
/// So many pairs keep every thread busy, whatever their size.
const MANY_PAIRS: usize = 24;

#[derive(Clone, Copy)]
pub(super) enum Margin {
    Hinge(f64),
    Nu(f64),
    Nearest(f64, HullSolver),
}

/// One pair's decision function, positive for its first class.
pub(super) struct Boundary {
    pub rows: Vec<usize>,
    pub coefficients: Vec<f64>,
    pub intercept: f64,
    /// The function less its intercept at each row of the pair, if [`Pairs::keep_sums`] asked for it.
    pub sums: Vec<f64>,
    pub bounds: HullBounds,
    pub status: Status,
    pub gap: f64,
    pub objective: f64,
    pub iterations: usize,
    /// The rows that it was fitted on, which a time limit can make fewer than the pair's.
    pub rows_used: usize,
    pub history: Vec<Progress>,
}

impl Boundary {
    /// The function of a pair in which a class has no weight: the other always wins.
    fn constant(intercept: f64) -> Self {
        let (rows, coefficients, sums, history, bounds) = Default::default();
        Self {
            rows,
            coefficients,
            intercept,
            sums,
            bounds,
            status: Status::Optimal,
            gap: 0.0,
            objective: 0.0,
            iterations: 0,
            rows_used: 0,
            history,
        }
    }
}

/// What the pairs' problems share.
pub(super) struct Pairs<'a> {
    pub runtime: &'a Runtime,
    pub source: &'a Source<'a>,
    /// Each row's weight, with its class's factor.
    pub weights: &'a [f64],
    /// Each class's rows whose weight is above 0.
    pub members: &'a [Vec<usize>],
    /// The rows of an average pair.
    pub size: usize,
    pub margin: Margin,
    pub settings: &'a Settings,
    pub keep_sums: bool,
}

impl<'a> Pairs<'a> {
    pub(super) fn has_rows(&self, (i, j): (usize, usize)) -> bool {
        !self.members[i].is_empty() && !self.members[j].is_empty()
    }

    /// The pair's rows, with the sign +1 for those of its first class.
    pub(super) fn sample(&self, (i, j): (usize, usize)) -> (Sample<'a>, Vec<f64>) {
        let signed = |class: usize, sign: f64| self.members[class].iter().map(move |&row| (row, sign));
        let mut rows: Vec<(usize, f64)> = signed(i, 1.0).chain(signed(j, -1.0)).collect();
        rows.sort_by_key(|row| row.0);
        let (points, signs): (Vec<usize>, _) = rows.into_iter().unzip();
        (Sample { source: self.source, weights: gather(self.weights, &points), points }, signs)
    }

    /// The rough time of so many solves, for [`Runtime::each`]. It is 0 if they should run in turn.
    pub(super) fn nanoseconds(&self, solves: usize) -> f64 {
        let shared = !self.source.is_callable() && (self.size < LARGE_PAIR || solves >= MANY_PAIRS);
        if shared { solves as f64 * (20_000.0 + 500.0 * self.size as f64) } else { 0.0 }
    }

    /// Each pair's boundary.
    pub(super) fn solve(&self, classes: &[Label]) -> Result<Vec<Boundary>> {
        let (runtime, members) = (self.runtime, self.members);
        let constant = |(i, j): (usize, usize)| {
            Boundary::constant(f64::from(members[j].is_empty()) - f64::from(members[i].is_empty()))
        };
        let mut boundaries: Vec<Boundary> = pairs(classes.len()).map(constant).collect();
        let longest = AtomicUsize::new(0);
        let improve = |(i, j): (usize, usize), boundary: &mut Boundary, settings: &Settings| {
            let points = members[i].len() + members[j].len();
            if boundary.rows_used == points || (boundary.rows_used > 0 && runtime.out_of_time()) {
                return Ok(());
            }
            let (sample, signs) = self.sample((i, j));
            let mut found = separate(runtime, &sample, &signs, self.margin, settings)?;
            // Only the longest history is reported, and there can be a million pairs.
            if longest.load(Relaxed) > found.iterations {
                found.history = Vec::new();
            } else {
                longest.fetch_max(found.iterations, Relaxed);
            }
            if found.rows_used > boundary.rows_used {
                *boundary = if self.keep_sums { found } else { Boundary { sums: Vec::new(), ..found } };
            }
            match (self.margin, boundary.status) {
                (Margin::Nearest(..), Status::HullsMeet) => {
                    Err(Error::NotSeparable { first: classes[i].to_string(), second: classes[j].to_string() })
                }
                _ => Ok(()),
            }
        };
        // Under a time limit the pairs advance together, so that the last one has a model too.
        let largest = 2 * members.iter().map(Vec::len).max().unwrap_or(0);
        let nanoseconds = self.nanoseconds(boundaries.len());
        for most_points in qp::stages(if runtime.has_time_limit() && classes.len() > 2 { largest } else { 0 })
        {
            longest.store(0, Relaxed);
            let settings = Settings { most_points, ..*self.settings };
            let tasks = pairs(classes.len()).zip(&mut boundaries).filter(|(pair, _)| self.has_rows(*pair));
            runtime.each(tasks, nanoseconds, |(pair, boundary)| improve(pair, boundary, &settings))?;
        }
        Ok(boundaries)
    }
}

pub(super) fn separate(
    runtime: &Runtime,
    sample: &Sample,
    signs: &[f64],
    margin: Margin,
    settings: &Settings,
) -> Result<Boundary> {
    let (solution, bounds) = match margin {
        Margin::Hinge(c) => (qp::solve(runtime, &sample.svc(signs, c), settings)?, HullBounds::default()),
        Margin::Nu(nu) => (qp::solve(runtime, &sample.nu_svc(signs, nu), settings)?, HullBounds::default()),
        Margin::Nearest(c, solver) => nearest(runtime, sample, signs, c, solver, settings)?,
    };
    // Two groups' levels become ±1.
    let [first, second] = solution.levels;
    let (level, scale) = match margin {
        Margin::Hinge(_) => (first, 1.0),
        _ if solution.status == Status::HullsMeet => (0.0, 0.0),
        // An indefinite kernel's margin can vanish, and then the solver's unit stands in.
        Margin::Nu(_) if solution.objective < 0.0 => {
            ((first + second) / 2.0, ((first - second).abs() / 2.0).max(solution.unit).recip())
        }
        _ => ((first + second) / 2.0, if first != second { 2.0 / (first - second).abs() } else { 1.0 }),
    };
    let (places, coefficients) = nonzero(solution.coefficients.iter().map(|a| a * scale));
    let qp::Solution { outputs, status, gap, objective, iterations, points_used: rows_used, history, .. } =
        solution;
    Ok(Boundary {
        rows: gather(&sample.points, &places),
        coefficients,
        intercept: -level * scale,
        sums: outputs.into_iter().map(|output| output * scale).collect(),
        bounds,
        status,
        gap,
        objective,
        iterations,
        rows_used,
        history,
    })
}
