//! Unpenalised basis functions beside the kernel expansion (the paper's section 7).

use nalgebra::{DMatrix, DVector};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::data::Input;
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid, require, require_finite, require_rows};

/// The decomposition takes rows × functions² time.
const MOST_FUNCTIONS: usize = 1000;
/// A combination of the standardised functions that is smaller than this is taken to be 0.
const DEPENDENT: f64 = 1e-10;

/// The unpenalised part of a regression function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected None, \"linear\", a callable or a transformer")]
pub enum Basis {
    /// The features themselves, which carry a trend beyond the data.
    Linear,
    /// Values that the caller supplies, in [`FitOptions`](crate::FitOptions) and in each
    /// [`Query`](crate::Query).
    Given,
    /// The intercept alone.
    #[default]
    #[serde(untagged)]
    None,
}

/// Checks values that the caller supplies for each row, and for `columns` functions if known.
pub(crate) fn given<'a>(
    name: &str,
    values: Option<ArrayView2<'a, f64>>,
    rows: usize,
    columns: Option<usize>,
) -> Result<ArrayView2<'a, f64>> {
    let values = values.ok_or_else(|| invalid(name, "is given by the caller, so its values are needed"))?;
    require_rows(name, values.nrows(), rows)?;
    let expected = columns.unwrap_or(values.ncols());
    require(
        values.ncols() == expected,
        name,
        &format!("{expected} functions, as in the fit"),
        values.ncols(),
    )?;
    require_finite(name, values.iter().copied())?;
    Ok(values)
}

impl Basis {
    fn values<'a>(
        self,
        x: Input<'a>,
        values: Option<ArrayView2<'a, f64>>,
        columns: Option<usize>,
    ) -> Result<Option<Input<'a>>> {
        Ok(match self {
            Self::None => None,
            Self::Linear => Some(x),
            Self::Given => Some(given("basis", values, x.rows(), columns)?.into()),
        })
    }

    /// Adds the basis part of the fit to `out`.
    pub(crate) fn add(
        self,
        x: Input,
        values: Option<ArrayView2<f64>>,
        coefficients: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        if let Some(values) = self.values(x, values, Some(coefficients.len()))? {
            out.iter_mut()
                .enumerate()
                .for_each(|(i, out)| values.for_each_nonzero(i, |j, value| *out += coefficients[j] * value));
        }
        Ok(())
    }
}

/// The basis at the training rows, centred and orthogonal, so that neither the scale of its
/// functions nor a dependence among them reaches the solver.
pub(crate) struct Design {
    /// Each has mean 0 and mean square 1.
    pub columns: Vec<Vec<f64>>,
    means: DVector<f64>,
    /// From the coefficients of `columns` to those of the user's functions, and back.
    to_user: DMatrix<f64>,
    from_user: DMatrix<f64>,
}

impl Design {
    pub(crate) fn new(
        runtime: &Runtime,
        basis: Basis,
        x: Input,
        values: Option<ArrayView2<f64>>,
        rows: &[usize],
    ) -> Result<Self> {
        let (count, empty) = (rows.len(), DMatrix::zeros(0, 0));
        let Some(values) = basis.values(x, values, None)?.filter(|values| values.columns() > 0) else {
            return Ok(Self {
                columns: Vec::new(),
                means: DVector::zeros(0),
                to_user: empty.clone(),
                from_user: empty,
            });
        };
        let functions = values.columns();
        require(functions <= MOST_FUNCTIONS, "basis", "at most 1,000 functions", functions)?;
        runtime.reserve::<f64>("the basis", 4 * count, functions)?;
        let values = values.dense_rows(runtime, rows)?;
        let mut matrix = DMatrix::from_fn(count, functions, |i, j| values[[i, j]]);
        let (mut means, mut sizes, mut noise) =
            (DVector::zeros(functions), DVector::zeros(functions), 0.0f64);
        for (j, mut column) in matrix.column_iter_mut().enumerate() {
            means[j] = column[0] + column.add_scalar(-column[0]).mean();
            column.add_scalar_mut(-means[j]);
            let (size, rounding) = (column.amax(), 8.0 * f64::EPSILON * means[j].abs());
            sizes[j] = if size > rounding { size } else { f64::INFINITY };
            noise = noise.max(rounding / sizes[j]);
            column /= sizes[j];
        }
        // The small triangle of a QR decomposition has the same singular values and directions.
        let triangle = matrix.clone().qr().r();
        runtime.check()?;
        let decomposition = triangle.try_svd(false, true, f64::EPSILON, 100 * functions + 1000);
        let Some((singular, Some(directions))) = decomposition.map(|svd| (svd.singular_values, svd.v_t))
        else {
            return Err(invalid("basis", "could not be decomposed"));
        };
        let root = (count as f64).sqrt();
        let rank = singular
            .iter()
            .filter(|&&value| value > (DEPENDENT * singular[0]).max(noise.min(1e-3) * root))
            .count();
        let whiten = DMatrix::from_fn(functions, rank, |j, k| directions[(k, j)] * root / singular[k]);
        Ok(Self {
            columns: (&matrix * &whiten)
                .column_iter()
                .map(|column| column.iter().copied().collect())
                .collect(),
            to_user: DMatrix::from_fn(functions, rank, |j, k| whiten[(j, k)] / sizes[j]),
            from_user: DMatrix::from_fn(rank, functions, |k, j| {
                if sizes[j].is_finite() { directions[(k, j)] * sizes[j] * singular[k] / root } else { 0.0 }
            }),
            means,
        })
    }

    /// The user's coefficients and the intercept that give this combination of the columns.
    pub(crate) fn to_user(&self, coefficients: &[f64]) -> (Vec<f64>, f64) {
        let user = &self.to_user * DVector::from_column_slice(coefficients);
        (user.as_slice().to_vec(), -user.dot(&self.means))
    }

    /// The inverse of [`Self::to_user`], or `None` for another number of functions.
    pub(crate) fn of_user(&self, user: &[f64]) -> Option<(Vec<f64>, f64)> {
        let user = (user.len() == self.means.len()).then(|| DVector::from_column_slice(user))?;
        Some(((&self.from_user * &user).as_slice().to_vec(), user.dot(&self.means)))
    }
}
