//! Squared distances Σₖ sⱼₖ (xₖ − cⱼₖ)² from each row to each centre. Without sharpnesses, s is 1.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::graph::{Attribute, Node, Type};
use crate::io::plan::Precision;

/// Past this gamma·‖c‖², the expanded form loses too many of a double's digits.
const CANCELLATION: f64 = 1e4;

fn middle(centres: ArrayView2<f64>) -> Array1<f64> {
    centres.mean_axis(Axis(0)).unwrap_or_default()
}

/// Σₖ sⱼₖ cⱼₖ² for each centre.
fn norms(centres: &Array2<f64>, sharpness: Option<ArrayView2<f64>>) -> Array1<f64> {
    sharpness.map_or_else(|| centres.pow2(), |sharpness| centres.pow2() * sharpness).sum_axis(Axis(1))
}

type Method = for<'g> fn(Node<'g>, ArrayView2<f64>, Option<ArrayView2<f64>>) -> Node<'g>;

/// The quickest method that is accurate enough for an exponent of gamma times the distance.
pub(super) fn by(
    precision: Precision,
    centres: ArrayView2<f64>,
    sharpness: Option<ArrayView2<f64>>,
    gamma: f64,
) -> Method {
    let expands = match precision {
        Precision::Single { expands } => expands,
        Precision::Double => {
            norms(&(&centres - &middle(centres)), sharpness).iter().all(|norm| gamma * norm < CANCELLATION)
        }
    };
    if expands { expanded } else { direct }
}

/// By matrix products, about the middle of the centres.
fn expanded<'g>(x: Node<'g>, centres: ArrayView2<f64>, sharpness: Option<ArrayView2<f64>>) -> Node<'g> {
    // A float holds this origin exactly, so that rows and centres move by the same amount.
    let origin =
        middle(centres).mapv(|value| if x.kind == Type::Float { f64::from(value as f32) } else { value });
    let (centres, x) = (&centres - &origin, x - origin.to_vec());
    let (own, weighted) = match sharpness {
        Some(sharpness) => ((x * x).times(sharpness.t()), &centres * &sharpness),
        None => (x.reduce("ReduceSumSquare"), centres.clone()),
    };
    x.times((weighted * -2.0).t()) + norms(&centres, sharpness).to_vec() + own
}

/// By differences, in a loop over the features.
pub(super) fn direct<'g>(
    x: Node<'g>,
    centres: ArrayView2<f64>,
    sharpness: Option<ArrayView2<f64>>,
) -> Node<'g> {
    let (graph, body) = (x.graph, x.graph.inner());
    let (total, column) = (body.input(None, x.kind, &[None, None]), body.input(None, x.kind, &[None]));
    let difference = column.with("Unsqueeze", body.integers(&[1])) - body.input(None, x.kind, &[None]);
    let square = difference * difference;
    let square = if sharpness.is_some() { square * body.input(None, x.kind, &[None]) } else { square };
    body.output(None, total + square, &[None, None]);
    let mut inputs = vec![x.zeros(centres.nrows()), x.map("Transpose"), graph.array(x.kind, centres.t())];
    inputs.extend(sharpness.map(|sharpness| graph.array(x.kind, sharpness.t())));
    let scanned = Attribute::Integer("num_scan_inputs", inputs.len() as i64 - 1);
    graph.call("Scan", x.kind, &inputs, vec![Attribute::Body(body.into_message()), scanned])
}
