//! The forms that rows and labels take.

pub(crate) mod compact;
mod csr;
mod input;
mod label;
pub(crate) mod records;
mod table;
pub(crate) mod tensor;

pub use csr::Csr;
pub(crate) use input::checked_norm;
pub use input::{Callable, Input, Points};
pub use label::{ClassWeight, Label, Labels};
pub use table::{Category, Dictionary, Table, Values};
