//! The migration from format 1, which release 0.1.0 wrote to its files and its pickles.
//!
//! That format has a flat header, and arrays under scikit-learn's names. The caller checks the result.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::archive::Archive;
use super::damaged;
use crate::data::tensor::Stored;
use crate::data::{Csr, Label, Points};
use crate::fit::{Estimator, Model, Report};
use crate::kernel::Kernel;
use crate::predictor::tube::Bumps;
use crate::predictor::{
    Basis, Calibration, Encoder, Expansion, FittedTube, Output, Predictor, Votes, consistent,
};
use crate::runtime::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    #[serde(rename = "version")]
    _version: u64,
    estimator: Map<String, Value>,
    features: usize,
    feature_names: Option<Vec<String>>,
    encoder: Option<Encoder>,
    gamma: f64,
    output: OldOutput,
    tube: Option<OldTube>,
    calibration: Option<Calibration>,
    report: Report,
    notes: Value,
}

/// The parameters that prediction depends on.
#[derive(Deserialize)]
struct Parameters {
    #[serde(flatten)]
    kernel: Kernel,
    #[serde(default)]
    basis: Basis,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldOutput {
    Value,
    Label(Vec<Label>),
    Inlier,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OldTube {
    constant: f64,
    mean: f64,
    coefficients: Vec<f64>,
    bumps: Option<OldBumps>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OldBumps {
    bandwidth: f64,
    reach: f64,
    far: f64,
}

fn unreadable(error: serde_json::Error) -> crate::runtime::error::Error {
    damaged(format!("its header is damaged: {error}"))
}

pub(super) fn migrate(archive: Archive) -> Result<Model> {
    let header: Header = serde_json::from_str(&archive.header).map_err(unreadable)?;
    let estimator = Estimator::deserialize(&header.estimator).map_err(unreadable)?;
    let terms = archive.expansion(&header)?.into();
    let tube = header.tube.map(|tube| archive.tube(tube, header.features)).transpose()?;
    let output = match header.output {
        OldOutput::Value => Output::value(tube, None),
        OldOutput::Label(classes) => Output::Votes(Votes::new(classes)),
        OldOutput::Inlier => Output::Inlier,
    };
    let mut report = header.report;
    (report.multipliers, report.tube_support) =
        (archive.array("multipliers")?, archive.array("tube_support")?);
    let notes = Option::deserialize(header.notes).map_err(|_| damaged("its notes are damaged"))?;
    let predictor = Predictor { feature_names: header.feature_names, encoder: header.encoder, terms, output };
    let model = Model { predictor, estimator, report, notes: notes.unwrap_or_default() };
    match header.calibration {
        Some(calibration) => model.with_calibration(calibration).map_err(damaged),
        None => Ok(model),
    }
}

impl Archive {
    fn expansion(&self, header: &Header) -> Result<Expansion> {
        let (name, parameters) =
            header.estimator.iter().next().ok_or_else(|| damaged("it has no estimator"))?;
        let Parameters { kernel, basis } = Parameters::deserialize(parameters).map_err(unreadable)?;
        let function = kernel.function(header.gamma).map_err(damaged)?;
        let sums_to_zero = matches!(name.as_str(), "NearestPointSVC" | "SVC" | "NuSVC" | "SVR" | "NuSVR");
        Ok(Expansion {
            support: self.array("support")?,
            counts: self.array("n_support")?,
            vectors: self.points("support_vectors", header.features)?,
            coefficients: self.array("dual_coef")?,
            intercepts: self.array("intercept")?,
            basis,
            basis_coef: self.array("basis_coef")?,
            ..Expansion::empty(
                if sums_to_zero { function.balanced() } else { function },
                header.gamma,
                header.features,
            )
        })
    }

    fn tube(
        &self,
        OldTube { constant, mean, coefficients, bumps }: OldTube,
        features: usize,
    ) -> Result<FittedTube> {
        let centres = self.points("tube_centres", features)?;
        consistent(centres.is_some() == bumps.is_some(), "tube")?;
        let bumps = (bumps.zip(centres)).map(|(OldBumps { bandwidth, reach, far }, centres)| Bumps {
            centres,
            bandwidth,
            reach,
            far,
        });
        Ok(FittedTube { constant, mean, coefficients, bumps })
    }

    fn array<A: Stored>(&self, name: &str) -> Result<A> {
        let array = self.tensors.get(name).and_then(|tensor| A::from_array(tensor.to_array()?));
        array.ok_or_else(|| damaged(format!("it has no array {name} of the right type")))
    }

    fn points(&self, name: &str, columns: usize) -> Result<Option<Points>> {
        if self.tensors.contains_key(name) {
            return Ok(Some(Points::Dense(self.array(name)?)));
        }
        let [starts, indices, values] = ["indptr", "indices", "data"].map(|part| format!("{name}.{part}"));
        if !self.tensors.contains_key(&values) {
            return Ok(None);
        }
        let (starts, indices): (Vec<usize>, Vec<usize>) = (self.array(&starts)?, self.array(&indices)?);
        let rows = Csr::new(columns, &starts, &indices, &self.array::<Vec<f64>>(&values)?);
        Ok(Some(Points::Sparse(rows.map_err(damaged)?)))
    }
}
