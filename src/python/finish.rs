//! The lean models' finish on a design that is given as an array, so that the tests can compare it
//! with other solvers on designs that no learned kernel would give.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2, Axis};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde::Deserialize;

use super::context::Resources;
use super::convert::parse;
use crate::Result;
use crate::runtime::Runtime;
use crate::solve::finish::{self, Design, Linear, Loss, Moments, Partition, Softmax, Solution};

struct Stored<'a> {
    features: ArrayView2<'a, f64>,
    targets: ArrayView2<'a, f64>,
    weights: ArrayView1<'a, f64>,
}

impl Design for Stored<'_> {
    fn rows(&self) -> usize {
        self.features.nrows()
    }

    fn columns(&self) -> usize {
        self.features.ncols()
    }

    fn outputs(&self) -> usize {
        self.targets.ncols()
    }

    fn fill(
        &self,
        rows: Range<usize>,
        features: &mut [f64],
        targets: &mut [f64],
        weights: &mut [f64],
    ) -> Result<()> {
        let column = self.weights.insert_axis(Axis(1));
        for (from, to) in
            [(self.features.view(), features), (self.targets.view(), targets), (column.view(), weights)]
        {
            let mut to =
                ArrayViewMut2::from_shape((from.ncols(), rows.len()), to).expect("a tile has this shape");
            to.assign(&from.slice_axis(Axis(0), rows.clone().into()).t());
        }
        Ok(())
    }
}

/// With `classes`, the softmax. Otherwise the `losses`, or squared error if there are none.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    classes: Option<usize>,
    losses: Vec<Loss>,
    /// p or λ
    penalties: Vec<f64>,
    prior: Vec<f64>,
    start: Vec<f64>,
    eps: f64,
    cost: f64,
    tol: f64,
}

impl Request {
    fn solve(&self, runtime: &Runtime, design: &Stored) -> Result<Vec<Solution>> {
        let (Self { penalties, prior, start, .. }, rows) = (self, &Partition::new(runtime, design)?);
        if let Some(classes) = self.classes {
            let problem = Softmax { classes, ridge: penalties, prior, start };
            return Ok(vec![finish::softmax(runtime, rows, &problem, self.tol)?]);
        }
        let moments = Moments::measure(rows, start)?;
        if self.losses.is_empty() {
            return Ok(vec![moments.ridge(runtime, penalties, prior)?]);
        }
        let problem = |&loss| Linear { output: 0, loss, cost: self.cost, penalties, start, eps: self.eps };
        finish::linear(
            runtime,
            rows,
            &moments,
            &self.losses.iter().map(problem).collect::<Vec<_>>(),
            self.tol,
        )
    }
}

#[pyfunction]
pub(super) fn finish_design(
    py: Python,
    request: &str,
    features: PyReadonlyArray2<f64>,
    targets: PyReadonlyArray2<f64>,
    weights: PyReadonlyArray1<f64>,
    resources: Resources,
) -> PyResult<String> {
    let (request, session) = (parse::<Request>(request)?, resources.start()?);
    let design =
        Stored { features: features.as_array(), targets: targets.as_array(), weights: weights.as_array() };
    let solutions = session.run(py, || request.solve(&Runtime::start(&session.context)?, &design))?;
    Ok(serde_json::json!(solutions).to_string())
}
