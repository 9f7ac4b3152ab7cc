//! The subproblem of a proximal Newton step, by an active set with Cholesky updates:
//!
//! ```text
//! minimise  gᵀ(x − θ) + ½ (x − θ)ᵀH(x − θ) + Σ pⱼ|xⱼ|
//! ```

use faer::Mat;

use crate::linalg::{Factor, axpy, column, column_mut, dot, smallest};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Violators that join together, which shares one pass over H and one over the factor.
/// Among many columns, one in `BATCH_SHARE` may.
const BATCH: usize = 32;
const BATCH_SHARE: usize = 16;
/// To drop more variables at once, a step may give back this fraction of what it gained up to the first.
const GIVEN_BACK: f64 = 0.9;
/// The relative rise of H's diagonal that keeps dependent columns from breaking the factor.
pub(super) const RIDGE: f64 = 1e-13;

fn batch(columns: usize) -> usize {
    BATCH.max(columns / BATCH_SHARE)
}

pub(crate) struct Lasso<'a> {
    /// The lower triangle of H.
    pub hessian: &'a Mat<f64>,
    pub gradient: &'a [f64],
    pub theta: &'a [f64],
    pub penalties: &'a [f64],
    /// For each column, a violation that is small enough to leave.
    pub tolerances: &'a [f64],
}

/// The variables in the factor, by place.
struct Active {
    /// `None` once the variable has left.
    members: Vec<Option<usize>>,
    signs: Vec<f64>,
    /// L⁻¹ times the negative gradient, from which the Newton step is one substitution.
    half: Vec<f64>,
}

impl Active {
    /// Takes the step as far as one of the `crossings` (length, place) of zero, or whole if there is none.
    /// Returns how many it has reached. Each variable stops at zero while the others go on, which spares a
    /// solve for each, and the objective is then ½‖`half`‖² above its minimum over the active ones.
    fn advance(&mut self, factor: &Factor, x: &mut [f64], step: &[f64], crossings: &[(f64, usize)]) -> usize {
        let mut rate: Vec<f64> = self.half.iter().map(|half| -half).collect();
        let (mut length, mut reached) =
            (crossings.first().map_or(1.0, |first| first.0), crossings.len().min(1));
        let before = dot(&self.half, &self.half);
        axpy(&mut self.half, length, &rate);
        let highest = dot(&self.half, &self.half) + GIVEN_BACK * (before - dot(&self.half, &self.half));
        for pair in crossings.windows(2) {
            let ((_, stopped), (next, _)) = (pair[0], pair[1]);
            factor.add_row(stopped, step[stopped], &mut rate);
            let mut there = self.half.clone();
            axpy(&mut there, next - length, &rate);
            if dot(&there, &there) > highest {
                break;
            }
            (self.half, length, reached) = (there, next, reached + 1);
        }
        self.members
            .iter()
            .zip(step)
            .for_each(|(member, step)| member.iter().for_each(|&j| x[j] += length * step));
        reached
    }
}

impl Lasso<'_> {
    /// Improves `x` in place. `factor` is workspace, with room for more than all the columns.
    pub(crate) fn solve(&self, runtime: &Runtime, factor: &mut Factor, x: &mut [f64]) -> Result<()> {
        let mut gradient = self.gradient_at(x);
        let mut active = None;
        for _ in 0..x.len() / 16 + 12 {
            let mut current = match active.take() {
                Some(current) if factor.room() >= batch(x.len()) => current,
                _ => {
                    let Some(mut current) = self.factor(runtime, factor, x, &gradient)? else { break };
                    self.descend(runtime, factor, &mut current, x, usize::MAX)?;
                    gradient = self.gradient_at(x);
                    current
                }
            };
            let newcomers = current.members.len();
            if runtime.out_of_time() || !self.admit(runtime, factor, &mut current, x, &gradient)? {
                break;
            }
            self.descend(runtime, factor, &mut current, x, newcomers)?;
            gradient = self.gradient_at(x);
            active = Some(current);
        }
        Ok(())
    }

    /// The room that the factor should have for this many columns.
    pub(crate) fn capacity(columns: usize) -> usize {
        columns + columns / 8 + 2 * BATCH
    }

    fn gradient_at(&self, x: &[f64]) -> Vec<f64> {
        let mut gradient = self.gradient.to_vec();
        if x != self.theta {
            let step: Vec<f64> = x.iter().zip(self.theta).map(|(x, theta)| x - theta).collect();
            for j in 0..step.len() {
                let below = &column(self.hessian, j)[j..];
                gradient[j] += dot(below, &step[j..]);
                if step[j] != 0.0 {
                    axpy(&mut gradient[j + 1..], step[j], &below[1..]);
                }
            }
        }
        gradient
    }

    fn factor(
        &self,
        runtime: &Runtime,
        factor: &mut Factor,
        x: &[f64],
        gradient: &[f64],
    ) -> Result<Option<Active>> {
        let members: Vec<usize> = (0..x.len()).filter(|&j| x[j] != 0.0 || self.penalties[j] == 0.0).collect();
        if !factor.factor_part(runtime, self.hessian, &members, RIDGE)? {
            return Ok(None);
        }
        let signs: Vec<f64> = members.iter().map(|&j| x[j].signum()).collect();
        let mut half: Vec<f64> =
            members.iter().zip(&signs).map(|(&j, sign)| -gradient[j] - self.penalties[j] * sign).collect();
        factor.forward(&mut half);
        Ok(Some(Active { members: members.into_iter().map(Some).collect(), signs, half }))
    }

    /// Moves to the minimum over the active variables, dropping those that reach zero on the way.
    fn descend(
        &self,
        runtime: &Runtime,
        factor: &mut Factor,
        active: &mut Active,
        x: &mut [f64],
        newcomers: usize,
    ) -> Result<()> {
        // Newcomers that would start the wrong way are found from the end of the step alone.
        let mut from = if newcomers < active.members.len() { newcomers } else { 0 };
        loop {
            runtime.check()?;
            let mut step = active.half.clone();
            factor.backward(&mut step, from);

            let crossing = |(place, member): (usize, &Option<usize>)| {
                let j =
                    member.filter(|&j| self.penalties[j] > 0.0 && step[place] * active.signs[place] < 0.0)?;
                Some(((-x[j] / step[place]).max(0.0), place)).filter(|(length, _)| *length < 1.0)
            };
            let mut crossings: Vec<(f64, usize)> =
                active.members.iter().enumerate().skip(from).filter_map(crossing).collect();
            crossings.sort_by(|a, b| a.0.total_cmp(&b.0));
            let leaving = match from {
                0 => active.advance(factor, x, &step, &crossings),
                _ => crossings.len().min(1),
            };
            for &(_, place) in &crossings[..leaving] {
                active.members[place].take().into_iter().for_each(|j| x[j] = 0.0);
                factor.remove(place, &mut active.half);
            }
            if leaving == 0 && std::mem::take(&mut from) == 0 {
                return Ok(());
            }
        }
    }

    /// Adds the worst violators, except those that the ones before them would satisfy.
    fn admit(
        &self,
        runtime: &Runtime,
        factor: &mut Factor,
        active: &mut Active,
        x: &[f64],
        gradient: &[f64],
    ) -> Result<bool> {
        let excess = |j: usize| gradient[j].abs() - self.penalties[j];
        let mut outside: Vec<bool> = x.iter().map(|x| *x == 0.0).collect();
        active.members.iter().flatten().for_each(|&j| outside[j] = false);
        let violators = (0..x.len()).filter(|&j| outside[j] && excess(j) > self.tolerances[j]);
        let batch = smallest(violators.map(|j| (-excess(j) / self.tolerances[j], j)), batch(x.len()));
        let entry = |i: usize, j: usize| self.hessian[(i.max(j), i.min(j))];
        let order = active.members.len();
        let mut rows = Mat::from_fn(order, batch.len(), |place, k| {
            active.members[place].map_or(0.0, |i| entry(i, batch[k]))
        });
        factor.forward_many(runtime, rows.as_mut())?;
        let mut admitted: Vec<(usize, Vec<f64>, f64)> = Vec::new();
        for (k, &j) in batch.iter().enumerate() {
            let mut row = column_mut(&mut rows, k).to_vec();
            for (other, other_row, diagonal) in &admitted {
                row.push((entry(*other, j) - dot(other_row, &row)) / diagonal);
            }
            let sign = -gradient[j].signum();
            let remaining = sign * excess(j) - dot(&row, &active.half);
            let diagonal = (entry(j, j) - dot(&row, &row)).max(RIDGE * entry(j, j)).sqrt();
            if remaining * sign > self.tolerances[j] && diagonal > 0.0 {
                factor.push(&row, diagonal);
                active.members.push(Some(j));
                active.signs.push(sign);
                active.half.push(remaining / diagonal);
                admitted.push((j, row, diagonal));
            }
        }
        Ok(!admitted.is_empty())
    }
}
