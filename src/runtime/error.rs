//! Bad input and refused work. How a solve ended is a [`Status`](crate::Status), not an error.

use std::fmt::Display;

/// The result of any fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused or abandoned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is out of range, has the wrong shape or is not finite.
    #[error("{name} {problem}")]
    Invalid {
        /// The argument.
        name: String,
        /// What is wrong with it, with the offending value.
        problem: String,
    },
    /// A hard margin was asked for, and the hulls of two classes meet.
    #[error(
        "classes {first} and {second} cannot be separated with this kernel: their convex hulls \
         meet. Use a finite C for a soft margin, or a narrower kernel"
    )]
    NotSeparable {
        /// One class.
        first: String,
        /// The other class.
        second: String,
    },
    /// The work needs more memory than the limit allows or the system gives.
    #[error("{what} needs {} MB, {reason}", bytes.div_ceil(1 << 20))]
    Memory {
        /// What the memory was for.
        what: &'static str,
        /// How much was needed.
        bytes: usize,
        /// Which bound was in the way.
        reason: String,
    },
    /// The context's `cancel` function returned true.
    #[error("interrupted")]
    Interrupted,
    /// A caller's kernel function failed.
    #[error("the kernel function failed: {0}")]
    Callback(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A model file is damaged or comes from a newer release.
    #[error("cannot read the model: {0}")]
    Format(String),
    /// The file system refused a read or a write.
    #[error("{}: {source}", path.display())]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// Any other input or output failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(crate) fn invalid(name: &str, problem: impl Display) -> Error {
    Error::Invalid { name: name.into(), problem: problem.to_string() }
}

/// Checks a parameter. Write `holds` as a positive test, so that NaN fails it.
pub(crate) fn require(holds: bool, name: &str, range: &str, value: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(name, format!("must be {range}, got {value}"))) }
}

pub(crate) fn require_positive(name: &str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), name, "a finite number above 0", value)
}

pub(crate) fn require_non_negative(name: &str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, "a finite number, 0 or more", value)
}

pub(crate) fn require_fraction(name: &str, value: f64) -> Result<()> {
    require(value > 0.0 && value <= 1.0, name, "in (0, 1]", value)
}

pub(crate) fn require_finite(name: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
    match values.into_iter().find(|value| !value.is_finite()) {
        None => Ok(()),
        Some(value) if value.is_nan() => Err(invalid(name, "contains NaN")),
        Some(_) => Err(invalid(name, "contains infinity")),
    }
}

pub(crate) fn require_rows(name: &str, found: usize, rows: usize) -> Result<()> {
    if found == rows { Ok(()) } else { Err(invalid(name, format!("has {found} rows, but X has {rows}"))) }
}
