//! NumPy arrays and JSON, to and from the crate's types.

use ciborium::Value;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::data::tensor::Tensor;
use crate::runtime::error::invalid;
use crate::{Callable, Csr, Input, Points};

/// The values of the caller's basis or width functions.
pub(super) type Columns<'py> = Option<PyReadonlyArray2<'py, f64>>;

/// Reads JSON. An error names the field that is wrong.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> crate::Result<T> {
    let value: serde_json::Value =
        serde_json::from_str(json).map_err(|error| invalid("parameters", error))?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let name = error.path().iter().next_back().map_or("parameters".into(), ToString::to_string);
        let problem = error.inner().to_string().replace("f64", "a finite number");
        let problem =
            problem.replace("usize", "a whole number, 0 or more").replace("u32", "a whole number, 0 or more");
        invalid(&name, format!("is not valid: {problem}"))
    })
}

/// An array, `(columns, indptr, indices, data)`, or `(rows, columns, block function)`.
#[derive(FromPyObject)]
pub(super) enum Matrix<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
    Sparse(usize, PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, f64>),
    Callable(usize, usize, Py<PyAny>),
}

/// A matrix that no longer needs the interpreter lock.
pub(super) enum Prepared<'a> {
    View(Input<'a>),
    Sparse(Csr),
    Callable(Callable<'a>),
}

impl Matrix<'_> {
    pub(super) fn prepare(&self) -> PyResult<Prepared<'_>> {
        Ok(match self {
            Self::Double(x) => Prepared::View(x.as_array().into()),
            Self::Single(x) => Prepared::View(x.as_array().into()),
            Self::Sparse(columns, starts, indices, values) => Prepared::Sparse(Csr::new(
                *columns,
                starts.as_slice()?,
                indices.as_slice()?,
                values.as_slice()?,
            )?),
            Self::Callable(rows, columns, function) => {
                Prepared::Callable(Callable::new((*rows, *columns), move |rows, columns| {
                    let block = Python::attach(|py| {
                        let index = |index: &[usize]| {
                            index.iter().map(|&i| i as isize).collect::<Vec<_>>().into_pyarray(py)
                        };
                        let block = function.bind(py).call1((index(rows), index(columns)))?;
                        PyResult::Ok(block.extract::<PyReadonlyArray2<f64>>()?.as_array().to_owned())
                    });
                    Ok(block?)
                }))
            }
        })
    }
}

impl Prepared<'_> {
    pub(super) fn input(&self) -> Input<'_> {
        match self {
            Self::View(x) => *x,
            Self::Sparse(x) => x.into(),
            Self::Callable(x) => x.into(),
        }
    }
}

/// A copy of the rows, as an array or a SciPy matrix.
pub(super) fn points<'py>(py: Python<'py>, rows: &Points) -> PyResult<Bound<'py, PyAny>> {
    match rows {
        Points::Dense(rows) => Ok(rows.to_pyarray(py).into_any()),
        Points::Sparse(rows) => sparse(py, rows),
    }
}

pub(super) fn sparse<'py>(py: Python<'py>, rows: &Csr) -> PyResult<Bound<'py, PyAny>> {
    let index = |index: &[usize]| index.iter().map(|&i| i as i64).collect::<Vec<_>>().into_pyarray(py);
    let parts = (rows.values.to_pyarray(py), index(&rows.indices), index(&rows.starts));
    py.import("scipy.sparse")?.call_method1("csr_matrix", (parts, (rows.rows(), rows.columns())))
}

/// A value as dictionaries, lists and arrays.
pub(super) fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    object(py, Value::serialized(value).map_err(|error| invalid("model", error))?)
}

/// A struct as an object that has its fields as attributes.
pub(super) fn attributes<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import("types")?.call_method("SimpleNamespace", (), Some(plain(py, value)?.cast()?))
}

fn object(py: Python, mut node: Value) -> PyResult<Bound<PyAny>> {
    if let Some(tensor) = Tensor::take(&mut node) {
        let reals = || Some(tensor.to_array::<f64>()?.into_pyarray(py).into_any());
        let integers = || Some(tensor.to_array::<i64>()?.into_pyarray(py).into_any());
        return Ok(reals()
            .or_else(|| Some(tensor.to_array::<f32>()?.into_pyarray(py).into_any()))
            .or_else(integers)
            .ok_or_else(|| invalid("model", "has an array of another type"))?);
    }
    match node {
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Integer(value) => i128::from(value).into_bound_py_any(py),
        Value::Float(value) => value.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Array(items) => {
            let items = items.into_iter().map(|item| object(py, item)).collect::<PyResult<Vec<_>>>()?;
            Ok(PyList::new(py, items)?.into_any())
        }
        Value::Map(fields) => {
            let dictionary = PyDict::new(py);
            for (name, field) in fields {
                dictionary.set_item(object(py, name)?, object(py, field)?)?;
            }
            Ok(dictionary.into_any())
        }
        _ => Ok(py.None().into_bound(py)),
    }
}
