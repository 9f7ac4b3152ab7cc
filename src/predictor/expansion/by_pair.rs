//! Decision values for many small classes, or for a callable kernel: one block of kernel values, then
//! each pair's own few terms. A product for each class would spend its time on setting up.

use fearless_simd::dispatch;
use ndarray::Array2;

use crate::data::Csr;
use crate::kernel::{Centres, Source};
use crate::linalg::{Real, level};
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Classes of fewer terms than this, on average, are small.
pub(super) const FEW_TERMS: usize = 32;
/// A batch has at most this many kernel values.
pub(super) const MOST_VALUES: usize = 1 << 22;
/// Rows that are summed together.
const LANES: usize = 8;

/// `coefficients`·K[index, centres]ᵀ, with one row of the result for each decision function.
pub(super) fn sums<T: Real>(
    runtime: &Runtime,
    source: &Source,
    centres: &Centres<T>,
    coefficients: &Csr,
    index: &[usize],
) -> Result<Array2<f64>> {
    let count = index.len();
    let stride = if count == 1 { 1 } else { count.next_multiple_of(LANES) };
    let mut values = vec![T::default(); coefficients.columns() * stride];
    source.block(
        runtime,
        &source.rows(runtime, index)?,
        centres,
        values.chunks_exact_mut(stride).collect(),
    )?;
    let mut sums = Vec::with_capacity(coefficients.rows() * count);
    if count == 1 {
        let add = |sum: f64, (term, weight): (usize, f64)| sum + weight * values[term].wide();
        sums.extend((0..coefficients.rows()).map(|decision| coefficients.entries(decision).fold(0.0, add)));
    } else {
        dispatch!(level(), _simd => combine(coefficients, &values, (count, stride), &mut sums));
    }
    Ok(Array2::from_shape_vec((coefficients.rows(), count), sums).expect("a sum for each decision and row"))
}

/// Appends each decision function's sums for `count` rows, whose values for each term are `stride` apart.
#[inline(always)]
fn combine<T: Real>(coefficients: &Csr, values: &[T], (count, stride): (usize, usize), out: &mut Vec<f64>) {
    let (values, stride) = (values.as_chunks::<LANES>().0, stride / LANES);
    for ends in coefficients.starts.windows(2) {
        let (terms, weights) =
            (&coefficients.indices[ends[0]..ends[1]], &coefficients.values[ends[0]..ends[1]]);
        for chunk in 0..stride {
            let mut sums = [0.0; LANES];
            for (term, weight) in terms.iter().zip(weights) {
                let values = &values[term * stride + chunk];
                (0..LANES).for_each(|lane| sums[lane] += weight * values[lane].wide());
            }
            match count - chunk * LANES {
                left if left < LANES => out.extend_from_slice(&sums[..left]),
                _ => out.extend_from_slice(&sums),
            }
        }
    }
}
