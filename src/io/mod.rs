//! The model file, and the exports to C and ONNX.

mod archive;
mod c;
mod disk;
mod file;
mod format1;
mod onnx;
mod plan;
mod tree;

pub use onnx::OnnxOptions;
#[cfg(feature = "python")]
pub(crate) use {archive::Archive, disk::replace};

use crate::runtime::error::Error;

fn damaged(problem: impl std::fmt::Display) -> Error {
    Error::Format(problem.to_string())
}
