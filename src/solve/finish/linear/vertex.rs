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
use crate::solve::lp::simplex::{self, Vertex};
use crate::solve::lp::{Log, interior_point};

/// Blocks that are solved around one smoothed point.
const MOST_ROUNDS: usize = 8;
/// Each block may be this many times the one before, until it holds this many entries.
const GROWTH: usize = 4;
const BLOCK_ENTRIES: usize = 4 << 20;
/// A block's entries are held as sides, as a matrix and as the simplex's tableau.
const COPIES: usize = 3;
/// A gap this small shows that any misplaced side is a tie.
const EXACT: f64 = 1e-11;
/// After this many rounds that only rounding errors called for, the basis is chosen afresh.
const IDLE_ROUNDS: usize = 2;

/// Which sides to gather around the smoothed point.
pub(super) struct Search<'a> {
    pub runtime: &'a Runtime,
    pub programme: &'a Programme<'a>,
    pub smoothing: &'a Smoothing,
    pub radius: f64,
    pub margin: f64,
    /// The most sides in the first block.
    pub first_sides: usize,
}

impl Search<'_> {
    /// True if no further approach can improve the certificate.
    pub(super) async fn run(&self, rows: &Rows, certificate: &mut Certificate<'_>) -> Result<bool> {
        let (runtime, order, tol) = (self.runtime, self.smoothing.theta.len(), self.programme.tol);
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
            let (gap, placed) = (certificate.gap(), round > 0 && misplaced == 0.0);
            if gap <= tol && (placed || gap <= EXACT) || runtime.out_of_time() {
                return Ok(true);
            }
            // A wild vertex shows that the block was too narrow to hold the step.
            let wild = objective > best && misplaced > most_sides as f64;
            if round == MOST_ROUNDS || round > 1 && (wild || placed && gathered.sides.len() >= largest) {
                break;
            }
            if wild {
                (theta, edges) = (self.smoothing.theta.clone(), Vec::new());
            } else if placed && gathered.sides.len() < most_sides {
                // Only rounding errors are left. Where they push prices past the penalties, the
                // penalties are lowered, which costs little if the coefficients are small.
                discount = f64::min(2.0 * discount + 4.0 * excess, 0.5);
                idle += 1;
            }
            most_sides = (GROWTH * gathered.sides.len() + order).min(largest);
            let block = self.block(&gathered, discount)?;
            let Some(vertex) = self.solve(&block, &theta, &edges, idle == IDLE_ROUNDS)? else { break };
            let mut prices = times(&block.matrix, &vertex.multipliers);
            axpy(&mut prices, 1.0, &block.pinned);
            let value = gathered.value + dot(&block.offsets, &vertex.multipliers);
            let total = gathered.total + vertex.multipliers.iter().sum::<f64>();
            excess = certificate.offer_dual(&prices, value, total);
            (theta, edges) = (vertex.theta, gather(&block.sides, &vertex.edges));
            theta[order - 1] = theta[order - 1].max(0.0);
            vertices.extend(&theta);
        }
        Ok(certificate.gap() <= tol)
    }

    fn block(&self, gathered: &Gathered, discount: f64) -> Result<Block> {
        let (sides, order) = (&gathered.sides, gathered.prices.len());
        self.runtime.reserve::<f64>("the rows near an edge", COPIES * sides.len(), order)?;
        Ok(Block {
            sides: sides.iter().map(|side| side.id as usize).collect(),
            matrix: Mat::from_fn(order, sides.len(), |j, t| sides[t].entries[j]),
            offsets: sides.iter().map(|side| side.offset).collect(),
            costs: sides.iter().map(|side| side.weight).collect(),
            penalties: self.programme.penalties.iter().map(|penalty| penalty * (1.0 - discount)).collect(),
            pinned: gathered.prices.clone(),
        })
    }

    /// The block's optimum, unless it is unbounded. `edges` holds the sides of the vertex θ, if any.
    fn solve(&self, block: &Block, theta: &[f64], edges: &[usize], afresh: bool) -> Result<Option<Vertex>> {
        let sides = 0..block.sides.len();
        let vertex = if afresh {
            // The interior-point method does not depend on the start, so it gets past a bad basis.
            let (theta, multipliers) = interior_point::solve(block, &mut Log::new(self.runtime, None))?;
            let free = sides.filter(|&t| multipliers[t] > 0.0 && multipliers[t] < block.costs[t]);
            simplex::solve(self.runtime, block, &theta, &free.collect::<Vec<_>>())?
        } else {
            let seated: Vec<usize> = sides.filter(|&t| edges.contains(&block.sides[t])).collect();
            simplex::solve(self.runtime, block, theta, &seated)?
        };
        if vertex.bounded && vertex.theta.iter().all(|value| value.is_finite()) {
            return Ok(Some(vertex));
        }
        // A block of every side is bounded, so only its basis can be at fault.
        if self.radius.is_infinite() && !afresh { self.solve(block, theta, edges, true) } else { Ok(None) }
    }
}
