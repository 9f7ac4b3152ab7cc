//! The private extension module `leansvm._core`: arrays and parameters in, models and arrays out.

mod calibration;
mod context;
mod convert;
mod finish;
mod lean;
mod model;
mod table;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::{Classifier, Estimator, FitOptions, HullDistance, Kernel, Labels, Regressor};
use context::{NotSeparableError, Resources};
use convert::{Columns, Matrix, parse};
use model::PyModel;

/// What a fit takes beside X. For a classifier `y` holds places in `classes`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Data<'py> {
    y: PyReadonlyArray1<'py, f64>,
    classes: String,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    basis: Columns<'py>,
    tube: Columns<'py>,
    start: Option<Bound<'py, PyModel>>,
}

#[pyfunction]
fn fit(
    py: Python,
    name: &str,
    params: &str,
    x: Matrix,
    data: Data,
    resources: Resources,
) -> PyResult<PyModel> {
    // The kernel is read alone first, because errors in flattened fields lose their names.
    parse::<Kernel>(params)?;
    let estimator: Estimator = parse(&format!("{{\"{name}\": {params}}}"))?;
    let (prepared, session) = (x.prepare()?, resources.start()?);
    let options = FitOptions {
        weights: data.weights.as_ref().map(|weights| weights.as_array()),
        basis: data.basis.as_ref().map(|basis| basis.as_array()),
        tube: data.tube.as_ref().map(|tube| tube.as_array()),
        warm_start: data.start.as_ref().map(|start| &start.get().0),
        context: session.context.clone(),
    };
    let (x, y, classes) = (prepared.input(), data.y.as_array(), parse(&data.classes)?);
    let labels = || Labels { classes, index: y.iter().map(|&place| place as usize).collect() };
    let fit = || match &estimator {
        Estimator::NuLpr(params) => params.fit_with(x, y, &options),
        Estimator::Lpr(params) => params.fit_with(x, y, &options),
        Estimator::QuantileLpr(params) => params.fit_with(x, y, &options),
        Estimator::Svr(params) => params.fit_with(x, y, &options),
        Estimator::NuSvr(params) => params.fit_with(x, y, &options),
        Estimator::NearestPointSvc(params) => params.fit_with(x, labels(), &options),
        Estimator::Svc(params) => params.fit_with(x, labels(), &options),
        Estimator::NuSvc(params) => params.fit_with(x, labels(), &options),
        Estimator::OneClassSvm(params) => params.fit_with(x, &options),
        Estimator::LeanRegressor(params) => params.fit_with(x, y, &options),
        Estimator::LeanClassifier(params) => params.fit_with(x, labels(), &options),
    };
    session.run(py, fit).map(PyModel)
}

#[pyfunction]
fn kernel_matrix<'py>(
    py: Python<'py>,
    params: &str,
    x: Matrix,
    z: Matrix,
    single: bool,
    resources: Resources,
) -> PyResult<Bound<'py, PyAny>> {
    let (kernel, x, z, session) = (parse::<Kernel>(params)?, x.prepare()?, z.prepare()?, resources.start()?);
    let (x, z, context) = (x.input(), z.input(), &session.context);
    Ok(match single {
        true => session.run(py, || kernel.matrix::<f32>(x, z, context))?.into_pyarray(py).into_any(),
        false => session.run(py, || kernel.matrix::<f64>(x, z, context))?.into_pyarray(py).into_any(),
    })
}

/// Without `b`, the hulls are those of the first `split` rows of `a` and of the rest.
#[pyfunction]
fn hull_distance(
    py: Python,
    params: &str,
    a: Matrix,
    b: Option<Matrix>,
    split: usize,
    resources: Resources,
) -> PyResult<String> {
    parse::<Kernel>(params)?;
    let (params, session) = (parse::<HullDistance>(params)?, resources.start()?);
    let (a, b) = (a.prepare()?, b.as_ref().map(Matrix::prepare).transpose()?);
    let (a, b) = (a.input(), b.as_ref().map(|b| b.input()));
    let found = session.run(py, || match b {
        Some(b) => params.between(a, b, &session.context),
        None => params.within(a, split, &session.context),
    })?;
    Ok(serde_json::json!(found).to_string())
}

#[pyfunction]
fn thread_count(n_jobs: Option<isize>) -> PyResult<usize> {
    context::threads(n_jobs)
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("NotSeparableError", module.py().get_type::<NotSeparableError>())?;
    module.add_class::<PyModel>()?;
    module.add_class::<calibration::PyCalibration>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(model::replace_file, module)?)?;
    module.add_function(wrap_pyfunction!(finish::finish_design, module)?)?;
    lean::register(module)?;
    table::register(module)?;
    module.add_function(wrap_pyfunction!(kernel_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(hull_distance, module)?)?;
    module.add_function(wrap_pyfunction!(thread_count, module)?)
}
