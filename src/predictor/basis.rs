//! Unpenalised basis functions beside the kernel expansion (Smola, Schölkopf and Rätsch, section 7).

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::data::Input;
use crate::runtime::error::{Result, invalid, require, require_finite, require_rows};

/// The unpenalised part of a regression function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected None, \"linear\", a callable or a transformer")]
pub enum Basis {
    /// The features themselves, which carry a trend beyond the data. The trend is fitted first, and
    /// the kernel terms to what it leaves.
    Linear,
    /// Values that the caller supplies, in [`FitOptions`](crate::FitOptions) and in each
    /// [`Query`](crate::Query). They are fitted in one programme with the kernel terms.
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
    /// The basis functions at `x`, from the caller's `values` if they are given.
    pub(crate) fn values<'a>(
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
