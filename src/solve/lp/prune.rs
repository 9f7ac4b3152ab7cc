//! Chooses which terms of a solution to keep under a budget, by backward elimination: it drops the
//! term that the others can best stand in for, in least squares over the rows, and repeats.
//!
//! With G the Gram matrix of the columns, dropping j costs θⱼ² / G⁻¹[j, j].

use super::operator::Operator;
use super::{PrimalDual, Problem};
use crate::linalg::{Tableau, add_gram, axpy, gather, zeros};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// The relative rise of G's diagonal, which keeps huge cancelling coefficients from looking free.
const RIDGE: f64 = 1e-9;
const ROWS_AT_A_TIME: usize = 2048;

/// Restricts the problem's centres to `budget` of those that `point` uses, and returns a start.
pub(crate) fn prune(
    runtime: &Runtime,
    problem: &mut Problem,
    point: PrimalDual,
    budget: usize,
) -> Result<PrimalDual> {
    let extras = problem.extras.len();
    let (columns, mut values) = problem.in_use(&point);
    let mut gram = Tableau::new(runtime, gram(&Operator::new(runtime, problem), &columns)?)?;
    // Exchanging every variable of the fit turns G into G⁻¹, and exchanging one back removes it.
    for j in (0..columns.len()).filter(|&j| j >= extras || !problem.extras[j].widens) {
        gram.exchange(runtime, j, j, &gram.column(j))?;
    }
    let mut diagonal: Vec<f64> = gram.settled(runtime)?.diagonal().column_vector().iter().copied().collect();
    let mut kept: Vec<usize> = (extras..columns.len()).collect();
    while kept.len() > budget {
        runtime.check()?;
        let loss = |place: &usize| values[kept[*place]].powi(2) / diagonal[kept[*place]].abs();
        let least = (0..kept.len()).min_by(|a, b| loss(a).total_cmp(&loss(b)));
        let j = kept.remove(least.unwrap_or(0));
        let (column, widths) = (gram.column(j), values[..extras].to_vec());
        let step = -values[j] / column[j];
        axpy(&mut values, step, &column);
        (0..extras).filter(|&k| problem.extras[k].widens).for_each(|k| values[k] = widths[k]);
        diagonal.iter_mut().zip(&column).for_each(|(entry, along)| *entry -= along * along / column[j]);
        gram.exchange(runtime, j, j, &column)?;
    }
    let kept: Vec<usize> = (0..extras).chain(kept).collect();
    let columns = gather(&columns, &kept);
    problem.nearest_rows = columns[extras..].iter().map(|&j| problem.nearest_row(j)).collect();
    problem.centres = columns[extras..].iter().map(|&j| problem.centre(j)).collect();
    problem.penalties = gather(&problem.penalties, &columns);
    Ok(PrimalDual { columns: (0..kept.len()).collect(), values: gather(&values, &kept), ..point })
}

fn gram(operator: &Operator, columns: &[usize]) -> Result<faer::Mat<f64>> {
    let (runtime, problem, order) = (operator.runtime, operator.problem, columns.len());
    let (prepared, rows) = (operator.prepare(columns)?, (0..problem.rows.len()).collect::<Vec<_>>());
    let mut gram = zeros(runtime, "the Gram matrix of the terms", order, order)?;
    for rows in rows.chunks(ROWS_AT_A_TIME) {
        let block = operator.block(&prepared, rows, |row| problem.costs[row].sqrt(), false)?;
        add_gram(runtime, gram.as_mut(), 1.0, block.as_ref())?;
    }
    for j in 0..order {
        gram[(j, j)] *= 1.0 + RIDGE;
        (0..j).for_each(|i| gram[(i, j)] = gram[(j, i)]);
    }
    Ok(gram)
}
