//! Learned terms as graph nodes.

use super::distances;
use super::graph::Node;
use crate::io::plan::{Learned, Line, Precision};

pub(super) fn decisions<'g>(x: Node<'g>, learned: &Learned, precision: Precision) -> Node<'g> {
    let mut parts = Vec::new();
    for (kernel, lines) in learned.kernels.iter().filter(|kernel| !kernel.1.is_empty()) {
        let u = curves(x, lines);
        parts.push(u.times(kernel.linear.t()));
        if kernel.n_terms() > 0 {
            let [metric, centres, sharpness] =
                [&kernel.metric, &kernel.centres, &kernel.sharpness].map(|array| array.mapv(f64::from));
            let squares = distances::by(precision, centres.view(), Some(sharpness.view()), 1.0);
            let exponents = squares(u.times(metric.view()), centres.view(), Some(sharpness.view()));
            parts.push(exponents.map("Neg").map("Exp").times(kernel.coefficients.t()));
        }
    }
    let sum = parts.into_iter().reduce(|sum, part| sum + part);
    sum.unwrap_or_else(|| x.zeros(learned.intercepts.len())) + learned.intercepts.to_vec()
}

/// The start, the value there and the slope of each of a curve's pieces. A code is a flat piece.
fn pieces(line: &Line) -> Vec<[f64; 3]> {
    let value = |k: usize| f64::from(line.values[k]);
    match line.knots.len() {
        0 => (0..line.values.len()).map(|code| [code as f64, value(code), 0.0]).collect(),
        1 => vec![[line.knots[0], value(0), 0.0]],
        knots => (0..knots - 1).map(|k| [line.knots[k], value(k), line.slope(k)]).collect(),
    }
}

/// A column for each curve. All cells find their pieces in one binary search of a joint table.
fn curves<'g>(x: Node<'g>, lines: &[Line]) -> Node<'g> {
    let (graph, cells) = (x.graph, x.columns(lines.iter().map(|line| line.feature)));
    let (mut table, mut first, mut last) = (Vec::new(), Vec::new(), Vec::new());
    for line in lines {
        first.push(table.len());
        table.extend(pieces(line));
        last.push(table.len() - 1);
    }
    let [starts, values, slopes] =
        [0, 1, 2].map(|part| graph.vector(x.kind, table.iter().map(|piece| piece[part])));
    let each = |value: fn(&Line) -> Option<f64>, otherwise: f64| {
        lines.iter().map(|line| value(line).unwrap_or(otherwise)).collect::<Vec<_>>()
    };
    let least = each(|line| line.knots.first().copied().filter(|_| !line.extrapolates), f64::NEG_INFINITY);
    let greatest = each(|line| line.knots.last().copied().filter(|_| !line.extrapolates), f64::INFINITY);
    let present = cells.is_present();
    let cells = cells.or_unless(present, 0.0).with("Max", least).with("Min", greatest);
    let longest = first.iter().zip(&last).map(|(first, last)| last - first).fold(1, usize::max);
    let (mut places, last) = (graph.places(first), graph.places(last));
    for bit in (0..=longest.ilog2()).rev() {
        let further = (places + f64::from(1u32 << bit)).with("Min", last);
        places = further.or_unless(starts.at(further).is("LessOrEqual", cells), places);
    }
    let gaps = each(|line| Some(line.values[line.knots.len()].into()), 0.0);
    (values.at(places) + slopes.at(places) * (cells - starts.at(places))).or_unless(present, gaps)
}
