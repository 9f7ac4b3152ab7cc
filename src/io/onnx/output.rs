//! From decision values to the graph's outputs.

use super::classes::{labels, scores};
use super::graph::{Attribute, Node, Type};
use crate::predictor::{Output, Regression, Shape};

/// Declares an output of the caller's type. Without `columns`, it is a vector.
fn emit(name: &str, values: Node, columns: Option<usize>, outer: Type) {
    let values = if columns.is_some() { values } else { values.flat() };
    values.graph.output(
        Some(name),
        values.cast(outer),
        &[None, columns][..1 + usize::from(columns.is_some())],
    );
}

/// `half_width` is the tube's, if that varies.
pub(super) fn define(
    output: &Output,
    decisions: Node,
    half_width: Option<Node>,
    outer: Type,
    pairwise: bool,
) {
    let classes = output.classes().len();
    let scores = match output {
        Output::Values(regression) => return regress(regression, decisions, half_width, outer),
        Output::Inlier => {
            let inside = decisions.flat().is("GreaterOrEqual", 0.0).cast(Type::Integer);
            decisions.graph.output(Some("label"), inside * 2.0 - 1.0, &[None]);
            return emit("decision", decisions, None, outer);
        }
        Output::Votes(_) | Output::Softmax(_) => scores(output, decisions),
    };
    let graph = scores.graph;
    let winners = graph.call("ArgMax", Type::Integer, &[scores], vec![Attribute::Integer("axis", 1)]).flat();
    graph.output(Some("label"), labels(winners, output.classes()), &[None]);
    match output {
        _ if classes == 2 => emit("decision", decisions, None, outer),
        Output::Votes(_) if pairwise => emit("decision", decisions, Some(classes * (classes - 1) / 2), outer),
        _ => emit("decision", scores, Some(classes), outer),
    }
    if output.has_probabilities() {
        emit("probabilities", scores.map("Softmax"), Some(classes), outer);
    }
}

fn regress(regression: &Regression, decisions: Node, half_width: Option<Node>, outer: Type) {
    let (graph, responses, levels) =
        (decisions.graph, regression.responses.len(), regression.quantiles.len());
    let mut values = decisions;
    if regression.responses.iter().any(|response| response.clip.is_some()) {
        let clips = regression
            .responses
            .iter()
            .map(|response| response.clip.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]));
        let (least, greatest): (Vec<f64>, Vec<f64>) = clips.map(Into::into).unzip();
        values = values.with("Max", least).with("Min", greatest);
    }
    let centre = values.columns(0..responses);
    emit("prediction", centre, (responses > 1).then_some(responses), outer);
    let ascending = vec![Attribute::Integer("largest", 0)];
    let sorted =
        || graph.call("TopK", values.kind, &[values.columns(1..=levels), graph.places([levels])], ascending);
    let quantiles = (levels > 0).then(sorted);
    quantiles.iter().for_each(|&quantiles| emit("quantiles", quantiles, Some(levels), outer));
    let Some(calibration) = regression.calibration else { return };
    let constant = regression.responses[0].tube.as_ref().map_or(0.0, |tube| tube.constant);
    let distances = match quantiles.filter(|_| calibration.shape == Shape::Quantiles) {
        Some(quantiles) => (quantiles.columns([0, levels - 1]) - centre) * vec![-1.0, 1.0],
        None => half_width.unwrap_or_else(|| graph.vector(values.kind, [constant])),
    };
    let reach = ((distances + calibration.floor) * calibration.scale).with("Max", 0.0);
    emit("interval", centre + reach * vec![-1.0, 1.0], Some(2), outer);
}
