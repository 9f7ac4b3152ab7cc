//! The kernel engine. Solvers and models see data only through a [`Source`]: blocks of the kernel
//! matrix, and products with it that never store it.

mod checks;
mod dense;
mod function;
mod given;
mod layout;
mod one_row;
mod packed;
mod params;
mod products;
mod rounding;
mod source;
mod sparse;
mod square;
mod store;
mod symmetric;
#[cfg(test)]
mod tests;
mod tiles;
mod transpose;
mod whole;

pub(crate) use checks::{Asymmetry, inspect_matrix, try_callable};
pub(crate) use function::Function;
pub(crate) use layout::Layout;
pub(crate) use packed::{Centres, PackedRows};
pub use params::{Gamma, Kernel, KernelKind};
pub(crate) use source::Source;
pub(crate) use square::Square;
pub(crate) use store::Store;
