//! The middle of a predictor: from a row of features to its decision values, a batch at a time.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::{Expansion, LearnedTerms};
use crate::data::Input;
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// Rows that are predicted together: their decision values stay in cache.
const BATCH: usize = 256;
/// A batch shrinks until it has at most this many decision values, or `LEAST_BATCH` rows.
const MOST_DECISIONS: usize = 1 << 19;
pub(super) const LEAST_BATCH: usize = 8;

/// What a prediction takes from the decision values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Values,
    /// Only the winner of their votes, or the sign of the one value.
    Signs,
}

/// The weighted sums of kernel terms that give a predictor its decision values.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a model has only one")]
pub enum Terms {
    /// One kernel, centred on training rows.
    Kernel(Expansion),
    /// A few learned kernels, whose terms have centres and shapes of their own.
    Learned(LearnedTerms),
}

impl From<Expansion> for Terms {
    fn from(terms: Expansion) -> Self {
        Self::Kernel(terms)
    }
}

type Decide<'a> = dyn Fn(Range<usize>) -> Result<Array2<f64>> + Sync + 'a;

/// Terms that are ready for the rows of one input.
pub(crate) struct Evaluator<'a> {
    /// The rows to take at a time.
    pub batch: usize,
    /// One core's rough time for a row. 0 keeps the work on the calling thread.
    nanoseconds: f64,
    decide: Box<Decide<'a>>,
}

impl<'a> Evaluator<'a> {
    /// `decide(rows)` checks those rows, and returns a column of decision values for each.
    pub(crate) fn new(
        nanoseconds: f64,
        decide: impl Fn(Range<usize>) -> Result<Array2<f64>> + Sync + 'a,
    ) -> Self {
        Self { batch: BATCH, nanoseconds, decide: Box::new(decide) }
    }
}

impl Terms {
    /// The number of features in a row.
    pub fn features(&self) -> usize {
        match self {
            Self::Kernel(terms) => terms.features,
            Self::Learned(terms) => terms.features,
        }
    }

    /// The number of decision values for a row.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Kernel(terms) => terms.intercepts.len(),
            Self::Learned(terms) => terms.intercepts.len(),
        }
    }

    /// The number of terms.
    pub fn n_terms(&self) -> usize {
        match self {
            Self::Kernel(terms) => terms.support.len(),
            Self::Learned(terms) => terms.n_terms(),
        }
    }

    /// The terms, if they are centred on training rows.
    pub fn expansion(&self) -> Option<&Expansion> {
        match self {
            Self::Kernel(terms) => Some(terms),
            Self::Learned(_) => None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Kernel(terms) => terms.check(),
            Self::Learned(terms) => terms.check(),
        }
    }

    fn evaluator<'a>(
        &'a self,
        runtime: &'a Runtime,
        x: Input<'a>,
        basis: Option<ArrayView2<f64>>,
        need: Need,
    ) -> Result<Evaluator<'a>> {
        match self {
            Self::Kernel(terms) => terms.evaluator(runtime, x, basis, need),
            Self::Learned(terms) => Ok(terms.evaluator(x)),
        }
    }

    /// Evaluates every row of `x`. `emit` turns a batch of decision values, with a column for each
    /// row, into `count` results for each row.
    pub(super) fn map<T: Default + Clone + Send>(
        &self,
        runtime: &Runtime,
        x: Input,
        basis: Option<ArrayView2<f64>>,
        need: Need,
        count: usize,
        emit: &(dyn Fn(ArrayView2<f64>, &mut [T]) + Sync),
    ) -> Result<Vec<T>> {
        let (found, expected) = (x.columns(), self.features());
        if found != expected {
            let problem =
                format!("has {found} features, but the model is expecting {expected} features as input");
            return Err(invalid("X", problem));
        }
        let evaluator = self.evaluator(runtime, x, basis, need)?;
        let batch = evaluator.batch.min((MOST_DECISIONS / self.outputs() + 1).next_multiple_of(LEAST_BATCH));
        runtime.reserve::<T>("the predictions", x.rows(), count)?;
        let mut results = vec![T::default(); x.rows() * count];
        let tasks = results.chunks_mut(batch * count).enumerate();
        runtime.each(tasks, x.rows() as f64 * evaluator.nanoseconds, |(number, results)| {
            let decisions = (evaluator.decide)(number * batch..number * batch + results.len() / count)?;
            if !decisions.fold(true, |finite, value| finite & value.is_finite()) {
                return Err(invalid("X", "has rows at which the kernel's magnitude overflows"));
            }
            emit(decisions.view(), results);
            Ok(())
        })?;
        Ok(results)
    }
}
