//! `_core.Calibration`: conformal intervals about any estimator's predictions.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use super::convert::{parse, plain};
use crate::{Band, Calibration, Shape};

type Vector<'py> = PyReadonlyArray1<'py, f64>;

/// `(lower edge, prediction, upper edge)`. A prediction of `None` lies midway.
#[derive(FromPyObject)]
struct Edges<'py>(Vector<'py>, Option<Vector<'py>>, Vector<'py>);

impl Edges<'_> {
    fn band(&self) -> crate::Result<Band> {
        Band::between(self.0.as_array(), self.1.as_ref().map(|centre| centre.as_array()), self.2.as_array())
    }
}

fn shape_named(name: &str) -> crate::Result<Shape> {
    parse(&format!("{name:?}"))
}

/// What stretches a band into a prediction interval.
#[pyclass(frozen, name = "Calibration", module = "leansvm._core")]
pub(super) struct PyCalibration(pub Calibration);

#[pymethods]
impl PyCalibration {
    #[new]
    fn new(coverage: f64, shape: &str, scale: f64, floor: f64) -> PyResult<Self> {
        Ok(Self(Calibration { coverage, scale, floor, shape: shape_named(shape)? }))
    }

    #[staticmethod]
    fn fit(coverage: f64, shape: &str, band: Edges, y: Vector, residuals: Option<Vector>) -> PyResult<Self> {
        let residuals = residuals.as_ref().map(|residuals| residuals.as_array());
        Ok(Self(Calibration::fit(coverage, shape_named(shape)?, &band.band()?, y.as_array(), residuals)?))
    }

    fn interval<'py>(&self, py: Python<'py>, band: Edges) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(self.0.interval(&band.band()?)?.into_pyarray(py))
    }

    #[getter]
    fn coverage(&self) -> f64 {
        self.0.coverage
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.shape)
    }

    #[getter]
    fn scale(&self) -> f64 {
        self.0.scale
    }

    #[getter]
    fn floor(&self) -> f64 {
        self.0.floor
    }
}
