//! What a solver may ask of the rows, and the answers, which add up over partitions.

use serde::{Deserialize, Serialize};

use super::linear::{GatherQuery, Gathered, NewtonQuery};
use super::moments::MomentsQuery;
use super::softmax::SoftmaxQuery;
use super::tile::Tile;
use crate::linalg::axpy;
use crate::runtime::error::Result;

/// All the rows of a design, wherever they are.
pub(crate) trait Passes {
    /// The columns of Φ.
    fn columns(&self) -> usize;

    /// Answers every query in one pass over the rows.
    fn run(&self, queries: &[Query]) -> Result<Vec<Sums>>;

    fn ask(&self, query: Query) -> Result<Sums> {
        Ok(self.run(&[query])?.remove(0))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    Moments(MomentsQuery),
    Newton(NewtonQuery),
    Gather(GatherQuery),
    Softmax(SoftmaxQuery),
}

/// One kind of query.
pub(super) trait Question {
    /// The lengths of the answer's numbers, vectors and matrices.
    fn lengths(&self, columns: usize) -> [usize; 3];

    /// Adds a tile's rows to the answer. `scratch` is kept from tile to tile.
    fn add(&self, tile: &Tile, sums: &mut Sums, scratch: &mut Vec<f64>);
}

impl Query {
    pub(super) fn question(&self) -> &dyn Question {
        match self {
            Self::Moments(query) => query,
            Self::Newton(query) => query,
            Self::Gather(query) => query,
            Self::Softmax(query) => query,
        }
    }

    /// The answer for no rows.
    pub(super) fn zero(&self, columns: usize) -> Sums {
        let [numbers, vectors, matrices] = self.question().lengths(columns).map(|length| vec![0.0; length]);
        let gathered = if let Self::Gather(query) = self { query.nothing() } else { Gathered::default() };
        Sums { numbers, vectors, matrices, gathered }
    }
}

/// The answer to a query, which says what each entry is.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    pub(super) numbers: Vec<f64>,
    pub(super) vectors: Vec<f64>,
    /// Square and stored by columns, with only the lower triangles filled.
    pub(super) matrices: Vec<f64>,
    pub(super) gathered: Gathered,
}

impl Sums {
    /// Adds the answers for other rows to the same queries.
    pub(crate) fn merge(totals: &mut [Self], others: Vec<Self>) {
        for (total, other) in totals.iter_mut().zip(others) {
            axpy(&mut total.numbers, 1.0, &other.numbers);
            axpy(&mut total.vectors, 1.0, &other.vectors);
            axpy(&mut total.matrices, 1.0, &other.matrices);
            total.gathered.merge(other.gathered);
        }
    }
}
