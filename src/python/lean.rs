//! The lean models' fit, which takes tables and several columns of y, and its passes over partitions.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::context::Resources;
use super::convert::{Matrix, parse};
use super::model::PyModel;
use super::table::{PyEncoder, PyTable};
use crate::fit::lean::partitioned::{self, Part, Partitions};
use crate::fit::lean::{self, Census};
use crate::runtime::error::invalid;
use crate::solve::finish::remote;
use crate::{Encoder, Error, Estimator, FitOptions, Labels, Rows};

/// What a fit takes beside X. For a classifier, y's one column holds places in `classes`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Data<'py> {
    y: PyReadonlyArray2<'py, f64>,
    classes: String,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    /// If the rows are only a sample: each class's rows and weight, and the function that runs a pass.
    partitions: Option<(Vec<usize>, Vec<f64>, Py<PyAny>)>,
}

/// Runs `work` on a table or a matrix.
fn with_rows<T>(x: &Bound<PyAny>, work: impl FnOnce(Rows) -> PyResult<T>) -> PyResult<T> {
    match x.cast::<PyTable>() {
        Ok(table) => work(Rows::Table(&table.get().0)),
        Err(_) => work(Rows::Numbers(x.extract::<Matrix>()?.prepare()?.input())),
    }
}

#[pyfunction]
fn fit_lean(
    name: &str,
    params: &str,
    x: &Bound<PyAny>,
    data: Data,
    resources: Resources,
) -> PyResult<PyModel> {
    let estimator: Estimator = parse(&format!("{{\"{name}\": {params}}}"))?;
    let (py, session) = (x.py(), resources.start()?);
    let weights = data.weights.as_ref().map(|weights| weights.as_array());
    let options = &FitOptions { weights, context: session.context.clone(), ..FitOptions::default() };
    let (y, classes) = (data.y.as_array(), parse(&data.classes)?);
    let labels = || Labels { classes, index: y.iter().map(|&place| place as usize).collect() };
    let remote = data.partitions.map(|(rows, weights, run)| {
        let exchange = move |encoder: Option<&Encoder>, design: &[u8], queries: &[u8]| {
            let arguments = (encoder.cloned().map(PyEncoder), design, queries);
            let answer = Python::attach(|py| run.bind(py).call1(arguments)?.extract::<Vec<u8>>());
            answer.map_err(|raised| Error::Callback(raised.into()))
        };
        (Census { rows, weights }, exchange)
    });
    let partitions = remote.as_ref().map(|(census, exchange)| Partitions { census, exchange });
    with_rows(x, |x| {
        let fit = || match (&estimator, &partitions) {
            (Estimator::LeanRegressor(params), None) => params.fit_columns(x, y, options),
            (Estimator::LeanRegressor(params), Some(all)) => all.fit_regressor(params, x, y, options),
            (Estimator::LeanClassifier(params), None) => params.fit_rows(x, labels(), options),
            (Estimator::LeanClassifier(params), Some(all)) => {
                all.fit_classifier(params, x, labels(), options)
            }
            _ => Err(invalid(name, "is not a lean model")),
        };
        session.run(py, fit).map(PyModel)
    })
}

#[pyfunction]
fn sample_ranks(py: Python, classes: Vec<usize>, cells: usize, seed: u64) -> Vec<Bound<PyArray1<i64>>> {
    let array =
        |ranks: Vec<usize>| ranks.into_iter().map(|rank| rank as i64).collect::<Vec<_>>().into_pyarray(py);
    lean::sample_ranks(&classes, cells, seed).into_iter().map(array).collect()
}

/// The answer to a pass's queries from the partition of this `number`.
#[pyfunction]
fn answer(
    design: &[u8],
    queries: &[u8],
    number: u64,
    x: &Bound<PyAny>,
    y: PyReadonlyArray2<f64>,
    weights: PyReadonlyArray1<f64>,
    resources: Resources,
) -> PyResult<Vec<u8>> {
    let (py, session, y, weights) = (x.py(), resources.start()?, y.as_array(), weights.as_array());
    with_rows(x, |x| {
        let part = Part { number, x, y: y.view(), weights: weights.view() };
        session.run(py, || partitioned::answer(design, queries, &part, &session.context))
    })
}

#[pyfunction]
fn add_answers(py: Python, answers: Vec<pyo3::pybacked::PyBackedBytes>) -> PyResult<Vec<u8>> {
    Ok(py.detach(|| remote::add(&answers.iter().map(|answer| &answer[..]).collect::<Vec<_>>()))?)
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_lean, module)?)?;
    module.add_function(wrap_pyfunction!(sample_ranks, module)?)?;
    module.add_function(wrap_pyfunction!(answer, module)?)?;
    module.add_function(wrap_pyfunction!(add_answers, module)?)
}
