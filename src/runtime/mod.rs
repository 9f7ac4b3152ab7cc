//! What a call may use (threads, memory, time), and how it reports progress, status and errors.

mod context;
pub(crate) mod error;
mod memory;
mod status;
mod workers;

pub use context::Context;
pub(crate) use context::Runtime;
pub use status::{Progress, Stage, Status};
pub use workers::default_threads;
