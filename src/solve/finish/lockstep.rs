//! Several solvers that share their passes.
//!
//! Each solver is an `async` function that awaits its answers. Once all are waiting, one pass over
//! the rows serves them together. Nothing runs concurrently, and no executor is needed.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use super::pass::{Passes, Query, Sums};
use crate::runtime::error::Result;

/// One solver's access to the rows.
#[derive(Default)]
pub(super) struct Rows {
    query: Cell<Option<Query>>,
    answer: Cell<Option<Sums>>,
}

impl Rows {
    pub(super) async fn ask(&self, query: Query) -> Sums {
        self.query.set(Some(query));
        poll_fn(|_| self.answer.take().map_or(Poll::Pending, Poll::Ready)).await
    }
}

/// Runs `solve` on every problem, and returns the results in order.
pub(super) fn together<P, T>(
    passes: &dyn Passes,
    problems: &[P],
    solve: impl AsyncFn(&P, &Rows) -> Result<T>,
) -> Result<Vec<T>> {
    let rows: Vec<Rows> = problems.iter().map(|_| Rows::default()).collect();
    let mut solvers: Vec<_> =
        problems.iter().zip(&rows).map(|(problem, rows)| Box::pin(solve(problem, rows))).collect();
    let mut results: Vec<Option<T>> = problems.iter().map(|_| None).collect();
    loop {
        for (solver, result) in solvers.iter_mut().zip(&mut results).filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(ended) = solver.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                *result = Some(ended?);
            }
        }
        let (waiting, queries): (Vec<&Rows>, Vec<Query>) =
            rows.iter().filter_map(|rows| Some((rows, rows.query.take()?))).unzip();
        if queries.is_empty() {
            return Ok(results.into_iter().flatten().collect());
        }
        waiting.into_iter().zip(passes.run(&queries)?).for_each(|(rows, sums)| rows.answer.set(Some(sums)));
    }
}
