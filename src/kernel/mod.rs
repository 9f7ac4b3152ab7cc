//! The kernel engine. Solvers and models see data only through a [`Source`]: blocks of the kernel
//! matrix, and products with it that never store it.

mod csr;
mod dense;
mod frame;
mod function;
mod input;
mod math;
mod params;
mod source;
mod store;
mod tail;
#[cfg(test)]
mod tests;
mod tiles;

pub use csr::Csr;
pub(crate) use frame::Frame;
pub(crate) use function::Function;
pub use input::{Callable, Input, Points};
pub use params::{Gamma, Kernel, KernelKind};
pub(crate) use source::{Centres, Source, Targets};
pub(crate) use store::Store;
