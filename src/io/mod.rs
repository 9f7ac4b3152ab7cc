//! The model file.

mod file;
mod record;

#[cfg(feature = "python")]
pub(crate) use record::{Record, Tensor};
