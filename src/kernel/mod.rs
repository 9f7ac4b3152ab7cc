//! The kernel engine. Solvers and models see data only through a [`Source`]: blocks of the kernel
//! matrix, and products with it that never store it.

mod dense;
mod function;
mod layout;
mod params;
mod source;
mod store;
mod tail;
#[cfg(test)]
mod tests;
mod tiles;

pub(crate) use function::Function;
pub(crate) use layout::Layout;
pub use params::{Gamma, Kernel, KernelKind};
pub(crate) use source::{Centres, PackedRows, Source};
pub(crate) use store::Store;
