//! A model as a JSON header and named arrays. The model file stores this, and Python's fitted
//! attributes are these arrays. Reading checks everything that prediction relies on.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, ArrayD, Ix1, Ix2};
use serde::{Deserialize, Serialize};

use crate::data::{Csr, Input, Points};
use crate::fit::{Calibration, Estimator, Model, Output, Report};
use crate::kernel::Function;
use crate::predictor::{Basis, Encoder, Expansion, FittedTube};
use crate::runtime::error::{Error, Result};

/// The newest format that this release reads, and the one that it writes.
const VERSION: u64 = 1;

pub(crate) enum Tensor {
    Real(ArrayD<f64>),
    Index(ArrayD<i64>),
}

pub(crate) struct Record {
    pub header: String,
    pub tensors: BTreeMap<String, Tensor>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    estimator: Estimator,
    features: usize,
    feature_names: Option<Vec<String>>,
    encoder: Option<Encoder>,
    gamma: f64,
    output: Output,
    tube: Option<FittedTube>,
    calibration: Option<Calibration>,
    report: Report,
    notes: serde_json::Value,
}

fn damaged(problem: impl std::fmt::Display) -> Error {
    Error::Format(problem.to_string())
}

fn inconsistent(what: &str) -> Error {
    damaged(format!("it has inconsistent shapes or values in {what}"))
}

fn ensure(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(inconsistent(what)) }
}

impl Record {
    fn put_reals(&mut self, name: &str, values: Vec<f64>) {
        self.tensors.insert(name.into(), Tensor::Real(Array1::from(values).into_dyn()));
    }

    fn put_indices(&mut self, name: &str, values: &[usize]) {
        let values: Array1<i64> = values.iter().map(|&value| value as i64).collect();
        self.tensors.insert(name.into(), Tensor::Index(values.into_dyn()));
    }

    pub(crate) fn put_points(&mut self, name: &str, points: Option<Points>) {
        match points {
            Some(Points::Dense(rows)) => _ = self.tensors.insert(name.into(), Tensor::Real(rows.into_dyn())),
            Some(Points::Sparse(rows)) => {
                self.put_indices(&format!("{name}.indptr"), &rows.starts);
                self.put_indices(&format!("{name}.indices"), &rows.indices);
                self.put_reals(&format!("{name}.data"), rows.values);
            }
            None => {}
        }
    }

    fn array<D: ndarray::Dimension>(&mut self, name: &str) -> Result<ndarray::Array<f64, D>> {
        let Some(Tensor::Real(values)) = self.tensors.remove(name) else {
            return Err(damaged(format!("it has no array {name} of 64-bit floats")));
        };
        ensure(values.iter().all(|value| value.is_finite()), name)?;
        values.into_dimensionality().map_err(|_| inconsistent(name))
    }

    fn reals(&mut self, name: &str) -> Result<Vec<f64>> {
        Ok(self.array::<Ix1>(name)?.to_vec())
    }

    fn indices(&mut self, name: &str) -> Result<Vec<usize>> {
        let Some(Tensor::Index(values)) = self.tensors.remove(name) else {
            return Err(damaged(format!("it has no array {name} of 64-bit integers")));
        };
        ensure(values.ndim() == 1 && values.iter().all(|&value| value >= 0), name)?;
        Ok(values.iter().map(|&value| value as usize).collect())
    }

    fn points(&mut self, name: &str, rows: usize, columns: usize) -> Result<Points> {
        let points = if self.tensors.contains_key(name) {
            Points::Dense(self.array::<Ix2>(name)?)
        } else {
            let (starts, indices) =
                (self.indices(&format!("{name}.indptr"))?, self.indices(&format!("{name}.indices"))?);
            Points::Sparse(
                Csr::new(columns, &starts, &indices, &self.reals(&format!("{name}.data"))?)
                    .map_err(damaged)?,
            )
        };
        let input = Input::from(&points);
        ensure((input.rows(), input.columns()) == (rows, columns), name)?;
        Ok(points)
    }
}

impl Model {
    pub(crate) fn into_record(self) -> Result<Record> {
        let Self {
            estimator,
            encoder,
            feature_names,
            expansion,
            output,
            basis_coef,
            mut tube,
            calibration,
            mut report,
            notes,
        } = self;
        let mut record = Record { header: String::new(), tensors: BTreeMap::new() };
        record.put_indices("support", &expansion.support);
        record.put_indices("n_support", &expansion.counts);
        record.put_points("support_vectors", expansion.vectors);
        record.put_points("dual_coef", Some(Points::Dense(expansion.coefficients)));
        record.put_reals("intercept", expansion.intercepts);
        record.put_reals("basis_coef", basis_coef);
        record.put_points("tube_centres", tube.as_mut().and_then(|tube| tube.bumps.as_mut()?.centres.take()));
        record.put_reals("multipliers", std::mem::take(&mut report.multipliers));
        record.put_indices("tube_support", &report.tube_support);
        let (features, gamma) = (expansion.features, expansion.gamma);
        let header = Header {
            version: VERSION,
            estimator,
            features,
            feature_names,
            encoder,
            gamma,
            output,
            tube,
            calibration,
            report,
            notes,
        };
        record.header = serde_json::to_string(&header).map_err(damaged)?;
        Ok(record)
    }

    pub(crate) fn from_record(mut record: Record) -> Result<Self> {
        let Header {
            estimator,
            features,
            feature_names,
            encoder,
            gamma,
            output,
            mut tube,
            calibration,
            mut report,
            notes,
            ..
        } = read_header(&record.header)?;
        let function = estimator.kernel().function(gamma).map_err(damaged)?;
        let function = if estimator.is_balanced() { function.balanced() } else { function };
        let (support, counts) = (record.indices("support")?, record.indices("n_support")?);
        let classes = if let Output::Label(classes) = &output { classes.len() } else { 0 };
        let classifies =
            matches!(estimator, Estimator::Svc(_) | Estimator::NuSvc(_) | Estimator::NearestPointSvc(_));
        ensure(
            (classes >= 2) == classifies
                && (output == Output::Inlier) == matches!(estimator, Estimator::OneClassSvm(_)),
            "output",
        )?;
        let counted = counts.iter().try_fold(0usize, |sum, &count| sum.checked_add(count));
        ensure(counts.len() == classes && (classes == 0 || counted == Some(support.len())), "n_support")?;
        ensure(support.iter().all(|&row| row < report.rows), "support")?;
        ensure(
            (1..1 << 48).contains(&features) && (function != Function::Given || features == report.rows),
            "features",
        )?;
        let vectors = (function != Function::Given)
            .then(|| record.points("support_vectors", support.len(), features))
            .transpose()?;
        let (coefficients, intercepts): (Array2<f64>, _) =
            (record.array("dual_coef")?, record.reals("intercept")?);
        ensure(coefficients.dim() == (classes.max(2) - 1, support.len()), "dual_coef")?;
        ensure(intercepts.len() == classes.max(2) * (classes.max(2) - 1) / 2, "intercept")?;
        ensure(
            report.objective.len() == intercepts.len() && report.iterations.len() == intercepts.len(),
            "report",
        )?;
        let basis_coef = record.reals("basis_coef")?;
        ensure(estimator.basis() != Basis::Linear || basis_coef.len() == features, "basis_coef")?;
        if let Some(FittedTube { bumps: Some(bumps), coefficients, .. }) = &mut tube {
            ensure(!coefficients.is_empty() && bumps.bandwidth > 0.0 && bumps.reach > 0.0, "tube")?;
            bumps.centres = Some(record.points("tube_centres", coefficients.len(), features)?);
        }
        (report.multipliers, report.tube_support) =
            (record.reals("multipliers")?, record.indices("tube_support")?);
        ensure(report.multipliers.len() == if report.c.is_some() { report.rows } else { 0 }, "multipliers")?;
        ensure(feature_names.as_ref().is_none_or(|names| names.len() == features), "feature_names")?;
        encoder.iter().try_for_each(|encoder| encoder.check(Some(features))).map_err(damaged)?;
        let coefficients = coefficients.as_standard_layout().into_owned();
        let expansion = Expansion {
            function,
            gamma,
            features,
            support,
            counts,
            vectors,
            coefficients,
            intercepts,
            prepared: Default::default(),
        };
        Ok(Self {
            estimator,
            encoder,
            feature_names,
            expansion,
            output,
            basis_coef,
            tube,
            calibration,
            report,
            notes,
        })
    }
}

fn read_header(text: &str) -> Result<Header> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let unreadable = |error| damaged(format!("its header is damaged: {error}"));
    match serde_json::from_str::<Versioned>(text).map_err(unreadable)?.version {
        VERSION => serde_json::from_str(text).map_err(unreadable),
        newer if newer > VERSION => Err(damaged(format!(
            "it has the newer format {newer}, and this release reads up to {VERSION}: upgrade leansvm"
        ))),
        unknown => Err(damaged(format!("it has the unknown format {unknown}"))),
    }
}
