//! What predicts: transform → terms → output.

pub(crate) mod basis;
mod encoder;
pub(crate) mod expansion;
mod query;
pub(crate) mod tube;

pub use basis::Basis;
pub use encoder::{Encoder, Feature, Order, Part, Reading, Reason, Scaling, Step};
pub(crate) use expansion::Expansion;
pub use query::Query;
pub(crate) use tube::FittedTube;
pub use tube::Tube;
