//! The width functions of ν-LPR's tube at the programme's rows: the constant first, then any others.

use super::rows::Rows;
use crate::fit::FitOptions;
use crate::fit::training::Training;
use crate::linalg::{dot, quantile};
use crate::predictor::Tube;
use crate::predictor::tube::{Bumps, FittedTube, given_widths};
use crate::runtime::error::Result;
use crate::solve::lp::Extra;

/// The default has no functions, as a fixed tube or a quantile needs.
#[derive(Default)]
pub(super) struct Widths {
    /// What each function was divided by, to make its largest value 1.
    pub sizes: Vec<f64>,
    bumps: Option<Bumps>,
}

impl Widths {
    /// The widths, and their columns of the programme.
    pub(super) fn new(
        training: &Training,
        rows: &Rows,
        nu: f64,
        tube: Tube,
        options: &FitOptions,
    ) -> Result<(Self, Vec<Extra>)> {
        let (mut functions, mut bumps) = (vec![vec![1.0; rows.len()]], None);
        match tube {
            Tube::Constant => {}
            // There will be no step to give the bumps a width.
            Tube::Kernel if training.runtime.out_of_time() => {}
            Tube::Kernel => {
                // Where the fit knows nothing, the tube is that of a constant model.
                let far =
                    quantile(&rows.distances().collect::<Vec<_>>(), &rows.weights, 1.0 - nu).max(rows.spread);
                let (placed, values) =
                    Bumps::place(&training.runtime, training.scaled, &rows.index, &rows.weights, far)?;
                functions.extend(values.rows().into_iter().map(|row| row.to_vec()));
                bumps = Some(placed);
            }
            Tube::Given => {
                let values = given_widths(options.tube, training.x.rows(), None)?;
                let columns = values.columns().into_iter();
                functions.extend(columns.map(|column| rows.index.iter().map(|&row| column[row]).collect()));
            }
        }
        let sizes: Vec<f64> =
            functions.iter().map(|values| values.iter().copied().fold(f64::MIN_POSITIVE, f64::max)).collect();
        let column = |(values, size): (Vec<f64>, &f64)| Extra {
            values: values.into_iter().map(|value| value / size).collect(),
            widens: true,
        };
        let columns = functions.into_iter().zip(&sizes).map(column).collect();
        Ok((Self { sizes, bumps }, columns))
    }

    /// The tube in which the programme's width `columns` have these coefficients.
    pub(super) fn tube(&self, rows: &Rows, columns: &[Extra], values: &[f64]) -> FittedTube {
        let values: Vec<f64> = values.iter().map(|value| value.max(0.0)).collect();
        let (constant, others) = (values[0], &values[1..]);
        let varying =
            columns[1..].iter().zip(others).map(|(column, value)| value * dot(&column.values, &rows.weights));
        let mean = constant + varying.sum::<f64>() / rows.total_weight();
        let coefficients = others.iter().zip(&self.sizes[1..]).map(|(value, size)| value / size).collect();
        let widest = constant + others.iter().copied().fold(0.0, f64::max);
        let bumps = self.bumps.clone().map(|bumps| Bumps { far: bumps.far.max(widest), ..bumps });
        FittedTube { constant, mean, coefficients, bumps }
    }
}
