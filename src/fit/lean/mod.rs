//! The lean models. A fit has two halves:
//!
//! 1. On a [`sample`] of the rows, a [`search`] learns a few kernels and keeps the smallest average
//!    of them that is about as good as any on held-out rows. That is the [`Draft`](draft::Draft).
//! 2. With the kernels fixed, [`regression`] or [`classification`] solves for the coefficients on all
//!    rows, which it sees only through passes over a [`design`].

mod census;
mod choice;
mod classification;
mod columns;
mod design;
mod draft;
mod family;
mod linear;
mod params;
#[cfg(feature = "python")]
pub(crate) mod partitioned;
mod regression;
mod sample;
mod scales;
mod screen;
mod search;
mod splits;
mod trend;
mod weights;

#[cfg(feature = "python")]
pub(crate) use census::{Census, sample_ranks};
pub use draft::LeanReport;
pub use params::{LeanClassifier, LeanLoss, LeanRegressor, MaxTerms};
pub use sample::Rows;
