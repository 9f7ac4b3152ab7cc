//! The model file.

mod archive;
mod disk;
mod file;
mod format1;
mod tree;

#[cfg(feature = "python")]
pub(crate) use archive::Archive;

use crate::runtime::error::Error;

fn damaged(problem: impl std::fmt::Display) -> Error {
    Error::Format(problem.to_string())
}
