//! Export as an ONNX graph of standard operators.

mod calendar;
mod classes;
mod distances;
mod features;
mod graph;
mod learned;
mod message;
mod output;
mod sums;

use super::plan::{Body, Plan};
use crate::predictor::Predictor;
use crate::runtime::error::{Result, invalid};
use crate::runtime::{Context, Runtime};
use graph::{Graph, Type};

/// Protocol buffers hold less than this.
const MOST_BYTES: usize = 1 << 31;

/// The choices for [`Predictor::to_onnx`].
#[derive(Clone, Default)]
pub struct OnnxOptions {
    /// Whether inputs and outputs are float32. So is the arithmetic between them, if that stays within
    /// 1e-4 of the predictions' spread.
    pub single: bool,
    /// Whether "decision" has a column for each pair of three or more classes, and not for each class.
    pub pairwise: bool,
    /// Limits and hooks.
    pub context: Context,
}

impl Predictor {
    /// The contents of an ONNX file that predicts as this does.
    pub fn to_onnx(&self, options: &OnnxOptions) -> Result<Vec<u8>> {
        let (plan, runtime) =
            (Plan::new(self, options.single, &options.context)?, Runtime::start(&options.context)?);
        let float = |single| if single { Type::Float } else { Type::Double };
        let (graph, outer) = (Graph::new(float(plan.is_single()), prefix(self)), float(options.single));
        let features = features::define(&graph, &plan.features, outer)?;
        let decisions = match &plan.body {
            Body::Sums(sums) => sums::decisions(features, sums, plan.precision, &runtime)?,
            Body::Learned(terms) => learned::decisions(features, terms, plan.precision),
        };
        let half_width = plan
            .bumps()
            .zip(self.tube())
            .map(|(bumps, tube)| sums::half_width(features, tube, bumps, &runtime));
        output::define(plan.output, decisions, half_width.transpose()?, outer, options.pairwise);
        Some(graph.into_model()).filter(|bytes| bytes.len() < MOST_BYTES).ok_or_else(too_large)
    }
}

fn too_large() -> crate::runtime::error::Error {
    invalid("model", "takes more than 2 GB with its support vectors dense, which ONNX cannot hold")
}

/// A start for the names of inner tensors that no column's name has.
fn prefix(predictor: &Predictor) -> String {
    let free = |prefix: &String| {
        !predictor.column_names().into_iter().flatten().any(|name| name.starts_with(prefix))
    };
    (0..).map(|number| format!("leansvm{number}:")).find(free).unwrap_or_default()
}
