//! From a narrow zone to a certified vertex: gather a block, solve it, and check the vertex in a pass
//! that also gathers the sides that it misplaces.

use faer::Mat;

use super::Programme;
use super::certificate::Certificate;
use super::gather::{GatherQuery, Gathered};
use super::smoothing::Smoothing;
use crate::linalg::{axpy, dot, gather, times};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, Stage};
use crate::solve::finish::lockstep::Rows;
use crate::solve::finish::pass::Query;
use crate::solve::lp::block::Block;
use crate::solve::lp::{Log, interior_point, simplex};

/// Blocks that are solved around one smoothed point.
const MOST_ROUNDS: usize = 8;
/// Each block may be this many times the one before, until it holds this many entries.
const GROWTH: usize = 4;
const BLOCK_ENTRIES: usize = 4 << 20;
/// A block's entries are held as sides, as a matrix and as the simplex's tableau.
const COPIES: usize = 3;
/// A gap this small shows that any misplaced side is a tie.
const EXACT: f64 = 1e-11;

/// Which sides to gather around the smoothed point.
pub(super) struct Search<'a> {
    pub runtime: &'a Runtime,
    pub programme: &'a Programme,
    pub smoothing: &'a Smoothing,
    pub radius: f64,
    pub margin: f64,
    /// The most sides in the first block.
    pub first_sides: usize,
}

impl Search<'_> {
    /// True if no further approach can improve the certificate.
    pub(super) async fn run(&self, rows: &Rows, certificate: &mut Certificate<'_>) -> Result<bool> {
        let (runtime, order) = (self.runtime, self.smoothing.theta.len());
        let (mut theta, mut edges, mut vertices) = (self.smoothing.theta.clone(), Vec::new(), Vec::new());
        let (mut most_sides, mut discount, mut excess, mut idle) = (self.first_sides, 0.0, 0.0, 0);
        let room = BLOCK_ENTRIES.min(runtime.memory_limit() / (COPIES * size_of::<f64>()));
        let largest = self.first_sides.max(room / order);
        for round in 0..=MOST_ROUNDS {
            let (smoothing, radius, margin) = (self.smoothing.clone(), self.radius, self.margin);
            let query = GatherQuery { smoothing, radius, margin, vertices: vertices.clone(), most_sides };
            let sums = rows.ask(Query::Gather(query)).await;
            let (misplaced, gathered, best) = (sums.numbers[1], sums.gathered, certificate.upper());
            let objective = certificate.offer_primal(runtime, Stage::Vertex, &theta, sums.numbers[0]);
            let gap = certificate.gap();
            if gap <= self.programme.tol && (misplaced == 0.0 && round > 0 || gap <= EXACT)
                || runtime.out_of_time()
            {
                return Ok(true);
            }
            let wild = objective > best && misplaced > most_sides as f64;
            let full = misplaced == 0.0 && gathered.sides.len() >= largest;
            if round == MOST_ROUNDS || round > 1 && (wild || full) {
                break;
            }
            if wild {
                (theta, edges) = (self.smoothing.theta.clone(), Vec::new());
            }
            if round > 0 && misplaced == 0.0 && gathered.sides.len() < most_sides {
                // Only rounding errors are left. Where they push prices past the penalties, the
                // penalties are lowered, which costs little if the coefficients are small.
                discount = if f64::is_finite(excess) {
                    f64::min(2.0 * discount + 4.0 * excess, 0.5)
                } else {
                    discount
                };
                idle += 1;
            }
            most_sides = (GROWTH * gathered.sides.len() + order).min(largest);
            let block = self.block(&gathered, discount)?;
            let mut seated: Vec<usize> =
                edges.iter().filter_map(|id| block.sides.iter().position(|side| side == id)).collect();
            // The interior-point method does not depend on the start, so it gets past a bad basis.
            if idle == 2 {
                let multipliers;
                (theta, multipliers) = interior_point::solve(&block, &mut Log::new(runtime, None))?;
                seated = (0..multipliers.len())
                    .filter(|&t| multipliers[t] > 0.0 && multipliers[t] < block.costs[t])
                    .collect();
            }
            let vertex = simplex::solve(runtime, &block, &theta, &seated)?;
            if !vertex.bounded || !vertex.theta.iter().all(|value| value.is_finite()) {
                break;
            }
            let mut prices = times(&block.matrix, &vertex.multipliers);
            axpy(&mut prices, 1.0, &block.pinned);
            let value = gathered.value + dot(&block.offsets, &vertex.multipliers);
            excess = certificate.offer_dual(
                &prices,
                value,
                gathered.total + vertex.multipliers.iter().sum::<f64>(),
            );
            (theta, edges) = (vertex.theta, gather(&block.sides, &vertex.edges));
            theta[order - 1] = theta[order - 1].max(0.0);
            vertices.extend(&theta);
        }
        Ok(certificate.gap() <= self.programme.tol)
    }

    fn block(&self, gathered: &Gathered, discount: f64) -> Result<Block> {
        let (sides, order) = (&gathered.sides, gathered.prices.len());
        self.runtime.reserve::<f64>("the rows near an edge", COPIES * sides.len(), order)?;
        let mut penalties = self.programme.penalties.clone();
        penalties.iter_mut().for_each(|penalty| *penalty *= 1.0 - discount);
        Ok(Block {
            sides: sides.iter().map(|side| side.id as usize).collect(),
            matrix: Mat::from_fn(order, sides.len(), |j, t| sides[t].entries[j]),
            offsets: sides.iter().map(|side| side.offset).collect(),
            costs: sides.iter().map(|side| side.weight).collect(),
            penalties,
            pinned: gathered.prices.clone(),
        })
    }
}
