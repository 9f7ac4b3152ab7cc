//! Dense linear algebra and statistics: thin helpers over faer and fearless_simd.

mod cholesky;
mod math;
mod panel;
mod product;
mod select;
mod simd;
mod stats;
mod tableau;

pub(crate) use cholesky::Factor;
pub(crate) use math::{exp2, exp2_each, log2, splat};
pub(crate) use panel::{PADDING, Panel, padded, raise};
pub(crate) use product::{add_gram, add_product, column, column_mut, times, transposed_times, zeros};
pub(crate) use select::{Smallest, gather, nonzero, scramble, smallest, spread_sample};
pub use simd::Real;
pub(crate) use simd::{Aligned, Lanes, aligned, axpy, dot, dot_lanes, level, padded_dot, vector_bytes};
pub(crate) use stats::{careful_sum, quantile, spread};
pub(crate) use tableau::Tableau;
