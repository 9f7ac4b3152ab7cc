//! `_core.Model`: a fitted model's queries, its typed accessors and its file.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArrayDyn, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::calibration::PyCalibration;
use super::context::Resources;
use super::convert::{Columns, Matrix, attributes, parse, plain, points, sparse};
use super::table::{PyEncoder, PyTable};
use crate::data::tensor::Tensor;
use crate::io::{Archive, replace};
use crate::runtime::error::invalid;
use crate::{Model, OnnxOptions, Output, Query};

type Object<'py> = PyResult<Bound<'py, PyAny>>;
type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Writes a file as a model is saved: in one step, and only over a regular file.
#[pyfunction]
pub(super) fn replace_file(py: Python, path: PathBuf, contents: &[u8]) -> PyResult<()> {
    Ok(py.detach(|| replace(&path, contents))?)
}

/// A fitted model. Its accessors return copies.
#[pyclass(frozen, name = "Model", module = "leansvm._core")]
pub(super) struct PyModel(pub Model);

#[pymethods]
impl PyModel {
    /// The model in a file, and the file's format.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<(Self, u64)> {
        let (model, version) = py.detach(|| Model::load_versioned(&path))?;
        Ok((Self(model), version))
    }

    fn save(&self, py: Python, path: PathBuf, certificate: bool) -> PyResult<()> {
        Ok(py.detach(|| if certificate { self.0.save_with_certificate(path) } else { self.0.save(path) })?)
    }

    /// The whole model, for a pickle.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &py.detach(|| self.0.to_whole_bytes())?))
    }

    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> PyResult<Self> {
        Ok(Self(py.detach(|| Model::from_bytes(data))?))
    }

    fn to_c(&self, py: Python, name: &str, resources: Resources) -> PyResult<String> {
        let session = resources.start()?;
        session.run(py, || self.0.to_c(name, &session.context))
    }

    fn to_onnx(&self, py: Python, single: bool, pairwise: bool, resources: Resources) -> PyResult<Vec<u8>> {
        let session = resources.start()?;
        session
            .run(py, || self.0.to_onnx(&OnnxOptions { single, pairwise, context: session.context.clone() }))
    }

    /// The model of a format 1 header and its arrays, which the pickles of release 0.1.0 hold.
    #[staticmethod]
    fn from_format_1(header: String, arrays: &Bound<PyDict>) -> PyResult<Self> {
        let mut archive = Archive { header, ..Archive::default() };
        for (name, array) in arrays {
            let tensor = match array.extract::<PyReadonlyArrayDyn<f64>>() {
                Ok(values) => Tensor::new(values.as_array()),
                Err(_) => Tensor::new(array.extract::<PyReadonlyArrayDyn<i64>>()?.as_array()),
            };
            archive.tensors.insert(name.extract()?, tensor);
        }
        Ok(Self(Model::from_archive(archive)?.0))
    }

    /// The same terms and report, between another input step and another calibration.
    fn framed(
        &self,
        encoder: Option<&PyEncoder>,
        feature_names: Option<Vec<String>>,
        calibration: Option<&PyCalibration>,
        notes: &str,
    ) -> PyResult<Self> {
        let mut model = Model { notes: parse(notes)?, ..self.0.clone() };
        (model.predictor.encoder, model.predictor.feature_names) = (None, feature_names);
        if let Output::Values(regression) = &mut model.predictor.output {
            regression.calibration = None;
        }
        if let Some(encoder) = encoder {
            model = model.with_encoder(encoder.0.clone())?;
        }
        if let Some(calibration) = calibration {
            model = model.with_calibration(calibration.0)?;
        }
        model.check()?;
        Ok(Self(model))
    }

    fn query<'py>(
        &self,
        what: &str,
        x: &Bound<'py, PyAny>,
        basis: Columns,
        tube: Columns,
        resources: Resources,
    ) -> Object<'py> {
        let (py, session, matrix, prepared) = (x.py(), resources.start()?, &mut None, &mut None);
        let mut query = match x.cast::<PyTable>() {
            Ok(table) => self.0.query_table(&table.get().0),
            Err(_) => self
                .0
                .query(prepared.insert(Option::<Matrix>::insert(matrix, x.extract()?).prepare()?).input()),
        };
        query.basis = basis.as_ref().map(|basis| basis.as_array());
        query.tube = tube.as_ref().map(|tube| tube.as_array());
        query.context = session.context.clone();
        let matrix_of = match what {
            "values" => return Ok(session.run(py, || query.values())?.into_pyarray(py).into_any()),
            "classes" => return Ok(session.run(py, || query.class_indices())?.into_pyarray(py).into_any()),
            "responses" => Query::responses,
            "quantiles" => Query::quantiles,
            "tube" => Query::tube,
            "interval" => Query::interval,
            "value_and_interval" => Query::value_and_interval,
            "decisions" => Query::decisions,
            "scores" => Query::scores,
            "probabilities" => Query::probabilities,
            _ => return Err(invalid("query", format!("{what:?} is unknown")).into()),
        };
        Ok(session.run(py, || matrix_of(&query))?.into_pyarray(py).into_any())
    }

    /// The estimator's name, and its parameters.
    #[getter]
    fn estimator<'py>(&self, py: Python<'py>) -> Object<'py> {
        plain(py, &self.0.estimator)?.call_method0("popitem")
    }

    #[getter]
    fn report<'py>(&self, py: Python<'py>) -> Object<'py> {
        attributes(py, &self.0.report)
    }

    #[getter]
    fn notes<'py>(&self, py: Python<'py>) -> Object<'py> {
        plain(py, &self.0.notes)
    }

    #[getter]
    fn encoder(&self) -> Option<PyEncoder> {
        self.0.encoder().cloned().map(PyEncoder)
    }

    #[getter]
    fn column_names(&self) -> Option<&[String]> {
        self.0.column_names()
    }

    #[getter]
    fn n_columns(&self) -> usize {
        self.0.n_columns()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.terms().features()
    }

    #[getter]
    fn n_terms(&self) -> usize {
        self.0.n_terms()
    }

    #[getter]
    fn task(&self) -> &str {
        match self.0.output() {
            Output::Values(_) => "regression",
            Output::Votes(_) | Output::Softmax(_) => "classification",
            Output::Inlier => "novelty",
        }
    }

    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> Object<'py> {
        plain(py, &self.0.classes())
    }

    #[getter]
    fn has_probabilities(&self) -> bool {
        self.0.output().has_probabilities()
    }

    /// For each response, its tube's mean half-width.
    #[getter]
    fn epsilons(&self) -> Vec<Option<f64>> {
        self.0.responses().iter().map(|response| response.epsilon()).collect()
    }

    /// For each response, the range that it is held to.
    #[getter]
    fn clips(&self) -> Vec<Option<(f64, f64)>> {
        self.0.responses().iter().map(|response| response.clip.map(Into::into)).collect()
    }

    #[getter]
    fn quantiles(&self) -> &[f64] {
        self.0.regression().map_or(&[], |regression| &regression.quantiles)
    }

    #[getter]
    fn calibration(&self) -> Option<PyCalibration> {
        self.0.calibration().map(PyCalibration)
    }

    /// The tube's constant, then its other coefficients.
    #[getter]
    fn tube_coef<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        let coefficients = self.0.tube().map(|tube| [&[tube.constant][..], &tube.coefficients].concat());
        coefficients.unwrap_or_else(|| vec![0.0]).into_pyarray(py)
    }

    #[getter]
    fn kernel<'py>(&self, py: Python<'py>) -> Object<'py> {
        plain(py, &self.0.terms().expansion().map(|expansion| expansion.kernel().kind))
    }

    #[getter]
    fn gamma(&self) -> f64 {
        self.0.gamma()
    }

    #[getter]
    fn scales<'py>(&self, py: Python<'py>) -> Option<Vector<'py, f64>> {
        Some(self.0.terms().expansion()?.scales()?.to_pyarray(py))
    }

    #[getter]
    fn support<'py>(&self, py: Python<'py>) -> Vector<'py, usize> {
        self.0.support().to_pyarray(py)
    }

    /// The terms of each class, or nothing if there are no classes.
    #[getter]
    fn counts(&self) -> &[usize] {
        self.0.terms().expansion().map_or(&[], |expansion| &expansion.counts)
    }

    #[getter]
    fn support_vectors<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.support_vectors().map(|vectors| points(py, vectors)).transpose()
    }

    #[getter]
    fn dual_coef<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        self.0.dual_coef().to_pyarray(py)
    }

    /// A sparse row for each decision function, with a column for each term.
    #[getter]
    fn coefficients_by_decision<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0
            .terms()
            .expansion()
            .map(|expansion| sparse(py, &expansion.coefficients_by_decision()))
            .transpose()
    }

    #[getter]
    fn intercept<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        self.0.intercept().to_pyarray(py)
    }

    #[getter]
    fn basis_coef<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        self.0.basis_coef().to_pyarray(py)
    }
}
