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

/// The cell's value, made by `make` if there is none yet. A failure leaves the cell empty.
pub(crate) fn get_or_try<T>(
    cell: &std::sync::OnceLock<T>,
    make: impl FnOnce() -> error::Result<T>,
) -> error::Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
