//! Decision values for many small classes, or for a callable kernel: one block of kernel values, then
//! each pair's own few terms. A product for each class would spend its time on setting up.

use ndarray::Array2;

use crate::data::Csr;
use crate::kernel::{Centres, Source};
use crate::linalg::Real;
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Classes of fewer terms than this, on average, are small.
pub(super) const FEW_TERMS: usize = 32;
/// A batch has at most this many kernel values.
pub(super) const MOST_VALUES: usize = 1 << 22;

/// `coefficients`·K[index, centres]ᵀ, with one row of the result for each decision function.
pub(super) fn sums<T: Real>(
    runtime: &Runtime,
    source: &Source,
    centres: &Centres<T>,
    coefficients: &Csr,
    index: &[usize],
) -> Result<Array2<f64>> {
    let count = index.len();
    let mut values = vec![T::default(); coefficients.columns() * count];
    source.block(
        runtime,
        &source.rows(runtime, index)?,
        centres,
        values.chunks_exact_mut(count).collect(),
    )?;
    let mut sums = vec![0.0; coefficients.rows() * count];
    for (decision, sums) in sums.chunks_exact_mut(count).enumerate() {
        let terms = coefficients.entries(decision);
        if let [sum] = sums {
            *sum = terms.fold(0.0, |sum, (term, coefficient)| sum + coefficient * values[term].wide());
        } else {
            for (term, coefficient) in terms {
                sums.iter_mut()
                    .zip(&values[term * count..])
                    .for_each(|(sum, value)| *sum += coefficient * value.wide());
            }
        }
    }
    Ok(Array2::from_shape_vec((coefficients.rows(), count), sums).expect("a sum for each decision and row"))
}
