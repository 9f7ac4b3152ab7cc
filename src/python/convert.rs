//! NumPy arrays and JSON, to and from the crate's types.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::de::DeserializeOwned;

use crate::io::{Record, Tensor};
use crate::runtime::error::invalid;
use crate::{Callable, Csr, Input};

pub(super) type PyRecord<'py> = (String, Bound<'py, PyDict>);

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

pub(super) fn record(header: String, arrays: &Bound<PyDict>) -> PyResult<Record> {
    let mut record = Record { header, tensors: Default::default() };
    for (name, array) in arrays {
        let tensor = match array.extract::<PyReadonlyArrayDyn<f64>>() {
            Ok(values) => Tensor::Real(values.as_array().to_owned()),
            Err(_) => Tensor::Index(array.extract::<PyReadonlyArrayDyn<i64>>()?.as_array().to_owned()),
        };
        record.tensors.insert(name.extract()?, tensor);
    }
    Ok(record)
}

pub(super) fn to_python(py: Python, record: Record) -> PyResult<PyRecord> {
    let arrays = PyDict::new(py);
    for (name, tensor) in record.tensors {
        match tensor {
            Tensor::Real(values) => arrays.set_item(name, values.into_pyarray(py))?,
            Tensor::Index(values) => arrays.set_item(name, values.into_pyarray(py))?,
        }
    }
    Ok((record.header, arrays))
}
