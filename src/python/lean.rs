//! The lean models' fit, which takes tables and several columns of y.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::context::Resources;
use super::convert::{Matrix, parse};
use super::model::PyModel;
use super::table::PyTable;
use crate::runtime::error::invalid;
use crate::{Estimator, FitOptions, Labels, Rows};

/// What a fit takes beside X. For a classifier, y's one column holds places in `classes`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Data<'py> {
    y: PyReadonlyArray2<'py, f64>,
    classes: String,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

#[pyfunction]
pub(super) fn fit_lean(
    name: &str,
    params: &str,
    x: &Bound<PyAny>,
    data: Data,
    resources: Resources,
) -> PyResult<PyModel> {
    let estimator: Estimator = parse(&format!("{{\"{name}\": {params}}}"))?;
    let (py, session, matrix, prepared) = (x.py(), resources.start()?, &mut None, &mut None);
    let x = match x.cast::<PyTable>() {
        Ok(table) => Rows::Table(&table.get().0),
        Err(_) => {
            Rows::Numbers(prepared.insert(Option::<Matrix>::insert(matrix, x.extract()?).prepare()?).input())
        }
    };
    let weights = data.weights.as_ref().map(|weights| weights.as_array());
    let options = FitOptions { weights, context: session.context.clone(), ..FitOptions::default() };
    let (y, classes) = (data.y.as_array(), parse(&data.classes)?);
    let fit = || match &estimator {
        Estimator::LeanRegressor(params) => params.fit_columns(x, y, &options),
        Estimator::LeanClassifier(params) => params.fit_rows(
            x,
            Labels { classes, index: y.iter().map(|&place| place as usize).collect() },
            &options,
        ),
        _ => Err(invalid(name, "is not a lean model")),
    };
    session.run(py, fit).map(PyModel)
}
