//! A kernel expansion and a kernel tube as graph nodes.

use ndarray::{Axis, CowArray, Ix2, aview1};

use super::graph::{Node, Type};
use super::{MOST_BYTES, distances, too_large};
use crate::data::{Input, Points};
use crate::io::plan::{Precision, Sums};
use crate::kernel::KernelKind;
use crate::predictor::FittedTube;
use crate::predictor::expansion::pairs;
use crate::predictor::tube::Bumps;
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// tanh is ±1 in a double well before half of this argument, whose exponential a float still holds.
const SATURATED: f64 = 80.0;

fn dense<'a>(points: &'a Points, runtime: &Runtime) -> Result<CowArray<'a, f64, Ix2>> {
    match points {
        Points::Dense(rows) => Ok(rows.into()),
        Points::Sparse(rows) if rows.rows().saturating_mul(rows.columns()) >= MOST_BYTES / 8 => {
            Err(too_large())
        }
        Points::Sparse(rows) => {
            Ok(Input::from(rows).dense_rows(runtime, &Vec::from_iter(0..rows.rows()))?.into())
        }
    }
}

pub(super) fn decisions<'g>(
    x: Node<'g>,
    sums: &Sums,
    precision: Precision,
    runtime: &Runtime,
) -> Result<Node<'g>> {
    let terms = (!sums.groups.is_empty()).then(|| kernel(x, sums, precision, runtime)).transpose()?;
    let parts =
        [terms.map(|values| weigh(values, sums)), sums.linear.as_ref().map(|linear| x.times(linear.t()))];
    let zeros = || x.zeros(sums.intercepts.len());
    Ok(parts.into_iter().flatten().reduce(|sum, part| sum + part).unwrap_or_else(zeros)
        + sums.intercepts.to_vec())
}

/// The kernel's values, with a column for each term.
fn kernel<'g>(x: Node<'g>, sums: &Sums, precision: Precision, runtime: &Runtime) -> Result<Node<'g>> {
    let Some(centres) = &sums.centres else { return Ok(x.columns(sums.support.iter().copied())) };
    let (centres, gamma, kernel) = (dense(centres, runtime)?, sums.gamma, sums.kernel);
    let argument = || x.times((&centres * gamma).t()) + kernel.coef0;
    Ok(match kernel.kind {
        KernelKind::Rbf => {
            let squares = distances::by(precision, centres.view(), None, gamma);
            (squares(x, centres.view(), None) * -gamma).map("Exp")
        }
        KernelKind::PowerExponential => {
            (distances::direct(x, centres.view(), None).with("Pow", kernel.power / 2.0) * -gamma).map("Exp")
        }
        KernelKind::Poly => argument().with("Pow", f64::from(kernel.degree)),
        KernelKind::Sigmoid => {
            // Runtimes approximate Tanh to single precision, even for doubles.
            let growth = (argument() * 2.0).with("Min", SATURATED).map("Exp");
            (growth - 1.0) / (growth + 1.0)
        }
        KernelKind::Linear | KernelKind::Precomputed => x.times(centres.t()),
    })
}

/// The weighted sums. Each class's terms meet only their own coefficients, so no array is larger than those.
fn weigh<'g>(values: Node<'g>, sums: &Sums) -> Node<'g> {
    let classes = sums.groups.len();
    if classes == 1 {
        return values.times(sums.coefficients.t());
    }
    let part = |terms: &std::ops::Range<usize>| match terms.is_empty() {
        true => values.zeros(classes - 1),
        false => values
            .columns(terms.clone())
            .times(sums.coefficients.slice_axis(Axis(1), terms.clone().into()).t()),
    };
    let parts = values.graph.concat(&sums.groups.iter().map(part).collect::<Vec<_>>());
    let place = |class: usize, row: usize| class * (classes - 1) + row;
    parts.columns(pairs(classes).map(|(i, j)| place(i, j - 1)))
        + parts.columns(pairs(classes).map(|(i, j)| place(j, i)))
}

pub(super) fn half_width<'g>(
    x: Node<'g>,
    tube: &FittedTube,
    bumps: &Bumps,
    runtime: &Runtime,
) -> Result<Node<'g>> {
    let centres = dense(&bumps.centres, runtime)?;
    let precision =
        if x.kind == Type::Double { Precision::Double } else { Precision::Single { expands: false } };
    let squares =
        distances::by(precision, centres.view(), None, bumps.bandwidth.recip())(x, centres.view(), None);
    let nearest = squares.reduce("ReduceMin");
    let heights = ((nearest - squares) / bumps.bandwidth).map("Exp");
    let width = heights.times(aview1(&tube.coefficients).insert_axis(Axis(1))) / heights.reduce("ReduceSum")
        + tube.constant;
    let beyond = (nearest / bumps.reach - 1.0).with("Max", 0.0).with("Min", 1.0);
    Ok(width + beyond * (width.with("Max", bumps.far) - width))
}
