//! Tables and encoders, for `_bridge/tables.py`.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};

use super::context::Resources;
use super::convert::{Matrix, parse};
use crate::runtime::error::invalid;
use crate::{Category, Dictionary, Encoder, Points, Reading, Step, Table, Values};

/// Numbers, `(seconds, zone)`, or `(kind, entries, codes)`.
#[derive(FromPyObject)]
enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Times(PyReadonlyArray1<'py, f64>, Option<String>),
    Coded(String, Vec<Bound<'py, PyAny>>, PyReadonlyArray1<'py, u32>),
}

impl Column<'_> {
    fn into_values(self) -> PyResult<Values> {
        let category = |entry: &Bound<PyAny>| match entry.cast::<PyString>() {
            Ok(text) => Ok(Category::Text(text.to_string_lossy().into())),
            Err(_) => {
                entry.extract::<Option<f64>>().map(|value| value.map_or(Category::Gap, Category::Number))
            }
        };
        Ok(match self {
            Self::Numbers(values) => Values::Numbers(values.as_array().to_vec()),
            Self::Times(seconds, zone) => Values::Times { seconds: seconds.as_array().to_vec(), zone },
            Self::Coded(kind, entries, codes) => {
                let entries = entries.iter().map(category).collect::<PyResult<_>>()?;
                let dictionary = Dictionary::new(entries, codes.as_array().to_vec())?;
                match kind.as_str() {
                    "categories" => Values::Categories(dictionary),
                    "levels" => Values::Levels(dictionary),
                    _ => Values::Text(dictionary),
                }
            }
        })
    }
}

/// A copy of a table's columns, which needs no interpreter lock.
#[pyclass(frozen, name = "Table", module = "leansvm._core")]
pub(super) struct PyTable(pub Table);

#[pymethods]
impl PyTable {
    #[new]
    fn new(columns: Vec<(String, Column)>) -> PyResult<Self> {
        let columns = columns.into_iter().map(|(name, column)| Ok((name, column.into_values()?)));
        Ok(Self(Table { columns: columns.collect::<PyResult<_>>()? }))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.rows(), self.0.columns.len())
    }
}

/// The step from columns to features.
#[pyclass(frozen, name = "Encoder", module = "leansvm._core")]
pub(super) struct PyEncoder(pub Encoder);

#[pymethods]
impl PyEncoder {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let encoder: Encoder = parse(json)?;
        encoder.check(None)?;
        Ok(Self(encoder))
    }

    #[staticmethod]
    fn learn(py: Python, table: &PyTable, coded: bool, resources: Resources) -> PyResult<Self> {
        let (session, learn) =
            (resources.start()?, if coded { Encoder::learn_coded } else { Encoder::learn_scaled });
        session.run(py, || learn(&table.0, &session.context)).map(Self)
    }

    fn json(&self) -> PyResult<String> {
        Ok(serde_json::to_string(&self.0).map_err(|error| invalid("encoder", error))?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (String,))> {
        Ok((py.get_type::<Self>(), (self.json()?,)))
    }

    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.0.columns.iter().map(String::as_str).collect()
    }

    /// The place of each column that a step reads, with its time zone.
    fn needs(&self) -> Vec<(usize, Option<&str>)> {
        let mut used: Vec<_> = self.0.steps.iter().map(|step| step.source().0).collect();
        used.sort_unstable();
        used.dedup();
        let zone = |column: usize| match self.0.readings.get(column) {
            Some(Reading::Time { zone, .. }) => zone.as_deref(),
            _ => None,
        };
        used.into_iter().map(|column| (column, zone(column))).collect()
    }

    /// The columns that have a one-hot category of this text.
    fn columns_with(&self, text: String) -> Vec<&str> {
        let wanted = Category::Text(text);
        let has = |step: &&Step| matches!(step, Step::OneHot { categories, .. } if categories.iter().any(|known| known.0 == wanted));
        self.0.steps.iter().filter(has).map(|step| self.0.columns[step.source().0].as_str()).collect()
    }

    fn feature_names(&self) -> Vec<String> {
        self.0.feature_names()
    }

    /// Each column that was left out, with "empty", "constant" or "identifier".
    fn left_out(&self) -> Vec<(&str, String)> {
        let reasons = self.0.left_out().into_iter();
        reasons.map(|(name, reason)| (name, format!("{reason:?}").to_lowercase())).collect()
    }

    /// An array, or `(columns, indptr, indices, data)`.
    fn transform<'py>(&self, x: &Bound<'py, PyAny>, resources: Resources) -> PyResult<Bound<'py, PyAny>> {
        let (py, session) = (x.py(), resources.start()?);
        let features = if let Ok(table) = x.cast::<PyTable>() {
            let table = &table.get().0;
            session.run(py, || self.0.transform_table(table, &session.context))?
        } else {
            let x: Matrix = x.extract()?;
            let x = x.prepare()?;
            let x = x.input();
            session.run(py, || self.0.transform(x, &session.context))?
        };
        Ok(match features {
            Points::Dense(x) => x.into_pyarray(py).into_any(),
            Points::Sparse(x) => {
                let (columns, starts, indices) = (x.columns(), x.starts, x.indices);
                (columns, starts.into_pyarray(py), indices.into_pyarray(py), x.values.into_pyarray(py))
                    .into_pyobject(py)?
                    .into_any()
            }
        })
    }
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyTable>()?;
    module.add_class::<PyEncoder>()
}
