//! An expansion's decision values, by the kernel engine.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2, aview1};

use super::{Expansion, by_pair, decision_of};
use crate::data::{Csr, Input, Points};
use crate::kernel::{Centres, Function, Layout, Source};
use crate::linalg::{Real, axpy, gather};
use crate::predictor::Basis;
use crate::predictor::terms::{Evaluator, LEAST_BATCH, Need};
use crate::runtime::error::Result;
use crate::runtime::{Runtime, get_or_try};

/// Sparse rows share an index of their features, and callables have a cost for each call.
const LARGE_BATCH: usize = 2048;
/// Very wide rows are packed about this many values at a time, but in whole cache lines of rows.
const MOST_PACKED: usize = 1 << 20;
/// Checking and packing a row takes as long as this many terms.
const TERMS_PER_ROW: usize = 30;

/// The terms, packed once for every later prediction.
pub(crate) struct Prepared {
    /// The support vectors over the scales, if there are scales.
    scaled: Option<Points>,
    layout: Option<Arc<Layout>>,
    /// The centres' places in the source.
    index: Vec<usize>,
    double: OnceLock<Packed<f64>>,
    single: OnceLock<Packed<f32>>,
    intercepts: Vec<f64>,
    /// Filled by the first prediction of labels.
    doubt: OnceLock<Option<f64>>,
}

enum Packed<T> {
    /// The centres of each group, for a product with each.
    ByGroup(Vec<Centres<T>>),
    /// All centres, with each decision function's coefficients.
    ByPair(Box<Centres<T>>, Csr),
}

/// The kernel matrix between `x` and the centres, which `x` itself is if there are none.
fn source<'a>(layout: &Option<Arc<Layout>>, centres: Option<&'a Points>, x: Input<'a>) -> Result<Source<'a>> {
    match layout.clone().zip(centres) {
        Some((layout, centres)) => Source::in_layout(layout, x, centres.into()),
        None => Source::given(x, 0.0),
    }
}

impl Expansion {
    /// Σ αⱼ k(xⱼ, x) at the rows `index`, with one row of the result for each decision function.
    fn sums<T: Real>(
        &self,
        runtime: &Runtime,
        source: &Source,
        packed: &Packed<T>,
        index: &[usize],
    ) -> Result<Array2<f64>> {
        let groups = match packed {
            Packed::ByGroup(groups) => groups,
            Packed::ByPair(centres, coefficients) => {
                return by_pair::sums(runtime, source, centres, coefficients, index);
            }
        };
        let mut sums = Array2::zeros((self.intercepts.len(), index.len()));
        let mut outputs: Vec<Option<&mut [f64]>> =
            sums.rows_mut().into_iter().map(|row| row.into_slice()).collect();
        let packed = source.rows::<T>(runtime, index)?;
        for (group, (span, centres)) in self.groups().into_iter().zip(groups).enumerate() {
            let rows = self.coefficients.rows().into_iter();
            let weights: Vec<&[f64]> = rows.filter_map(|row| Some(&row.to_slice()?[span.clone()])).collect();
            let decision = |row: usize| decision_of(groups.len(), group, row);
            let mut taken: Vec<&mut [f64]> =
                (0..weights.len()).filter_map(|row| outputs[decision(row)].take()).collect();
            let out = taken.iter_mut().map(|sums| &mut **sums).collect();
            source.products(runtime, &packed, centres, &weights, out)?;
            taken.into_iter().enumerate().for_each(|(row, sums)| outputs[decision(row)] = Some(sums));
        }
        Ok(sums)
    }

    fn goes_by_pair(&self, source: &Source) -> bool {
        let groups = self.counts.len();
        groups > 2 && (source.is_callable() || self.support.len() < by_pair::FEW_TERMS * groups)
    }

    fn pack<T: Real>(&self, runtime: &Runtime, source: &Source, index: &[usize]) -> Result<Packed<T>> {
        if source.collapses() && (1..index.len()).contains(&self.intercepts.len()) {
            // Each decision function of the linear kernel has one centre, its weight vector.
            let (coefficients, mut identity) =
                (self.coefficients_by_decision(), Csr::empty(self.intercepts.len()));
            let sets = (0..coefficients.rows()).map(|decision| {
                identity.push([(decision, 1.0)]);
                let mut weights = vec![0.0; index.len()];
                coefficients.entries(decision).for_each(|(term, coefficient)| weights[term] = coefficient);
                weights
            });
            let centres = source.centres(runtime, index)?.weighted_sums(sets);
            return Ok(Packed::ByPair(centres.into(), identity));
        }
        if self.goes_by_pair(source) {
            return Ok(Packed::ByPair(
                source.centres(runtime, index)?.into(),
                self.coefficients_by_decision(),
            ));
        }
        self.groups()
            .into_iter()
            .map(|span| source.centres(runtime, &index[span]))
            .collect::<Result<_>>()
            .map(Packed::ByGroup)
    }

    /// The sums at x = 0, which are all that a centred linear kernel changes.
    fn sums_at_origin(&self, runtime: &Runtime, source: &Source, index: &[usize]) -> Result<Vec<f64>> {
        if self.function != Function::CentredLinear {
            return Ok(vec![0.0; self.intercepts.len()]);
        }
        let mut origin = Csr::empty(self.features);
        origin.push([]);
        let source = source.with_rows((&origin).into());
        Ok(self
            .sums(runtime, &source, &self.pack::<f64>(runtime, &source, index)?, &[0])?
            .into_iter()
            .collect())
    }

    /// Turns intercepts that suit the training `source` into those of the plain kernel.
    pub(crate) fn uncentre(&mut self, runtime: &Runtime, source: &Source) -> Result<()> {
        let shifts = self.sums_at_origin(runtime, source, &self.support)?;
        axpy(&mut self.intercepts, 1.0, &shifts);
        Ok(())
    }

    fn prepare(&self, runtime: &Runtime, x: Input) -> Result<Prepared> {
        let scaled = self.scales().and_then(|scales| Some(self.vectors.clone()?.over(scales)));
        let centres = scaled.as_ref().or(self.vectors.as_ref());
        let layout =
            centres.map(|centres| Layout::new(self.function, centres.into()).map(Arc::new)).transpose()?;
        let source = source(&layout, centres, x)?;
        let index = if layout.is_some() { (0..self.support.len()).collect() } else { self.support.clone() };
        let mut intercepts = self.intercepts.clone();
        axpy(&mut intercepts, -1.0, &self.sums_at_origin(runtime, &source, &index)?);
        let (double, single, doubt) = Default::default();
        Ok(Prepared { scaled, layout, index, double, single, intercepts, doubt })
    }

    pub(in crate::predictor) fn evaluator<'a>(
        &'a self,
        runtime: &'a Runtime,
        x: Input<'a>,
        basis: Option<ArrayView2<f64>>,
        need: Need,
    ) -> Result<Evaluator<'a>> {
        let prepared = get_or_try(&self.prepared, || self.prepare(runtime, x))?;
        let centres = prepared.scaled.as_ref().or(self.vectors.as_ref());
        let source = source(&prepared.layout, centres, x)?;
        let mut trend = vec![0.0; if self.basis == Basis::None { 0 } else { x.rows() }];
        self.basis.add(x, basis, &self.basis_coef, &mut trend)?;
        let (callable, by_pair) = (source.is_callable(), self.goes_by_pair(&source));
        let nanoseconds = (self.support.len() + TERMS_PER_ROW) as f64 * source.nanoseconds::<f64>()
            + self.intercepts.len() as f64;
        let single = self.single && matches!(x, Input::Single(_));
        let screens = need == Need::Signs && !single && !by_pair && self.basis == Basis::None;
        let doubt = centres.filter(|_| screens).and_then(|centres| {
            *prepared.doubt.get_or_init(|| self.doubt(&source.with_rows(centres.into()), &prepared.index))
        });
        let batches = Batches {
            expansion: self,
            prepared,
            runtime,
            source,
            x,
            single: single || doubt.is_some(),
            doubt,
        };
        // Packing comes before the threads share out the rows, or each of them would do it.
        match batches.single {
            true => batches.packed(&prepared.single).map(drop)?,
            false => batches.packed(&prepared.double).map(drop)?,
        }
        let mut evaluator = Evaluator::new(if callable { 0.0 } else { nanoseconds }, move |rows| {
            let mut decisions = batches.decide(rows.clone())?;
            if !trend.is_empty() {
                decisions += &aview1(&trend[rows]);
            }
            Ok(decisions)
        });
        if callable || matches!(self.vectors, Some(Points::Sparse(_))) {
            evaluator.batch = LARGE_BATCH;
        } else if self.vectors.is_some() {
            evaluator.batch =
                evaluator.batch.min((MOST_PACKED / self.features + 1).next_multiple_of(LEAST_BATCH));
        }
        if by_pair {
            evaluator.batch = evaluator.batch.min(1 + by_pair::MOST_VALUES / self.support.len().max(1));
        }
        Ok(evaluator)
    }
}

/// What the batches of one prediction share.
struct Batches<'a> {
    expansion: &'a Expansion,
    prepared: &'a Prepared,
    runtime: &'a Runtime,
    source: Source<'a>,
    x: Input<'a>,
    /// Whether rows are tried in f32 and, if only their signs count, the doubt about those.
    single: bool,
    doubt: Option<f64>,
}

impl Batches<'_> {
    /// The centres in one precision, which its first prediction packs.
    fn packed<'p, T: Real>(&self, cell: &'p OnceLock<Packed<T>>) -> Result<&'p Packed<T>> {
        get_or_try(cell, || self.expansion.pack(self.runtime, &self.source, &self.prepared.index))
    }

    /// The decision values of the rows `index`, less the basis, in the precision of `cell`.
    fn decisions<T: Real>(&self, cell: &OnceLock<Packed<T>>, index: &[usize]) -> Result<Array2<f64>> {
        let (Self { expansion, runtime, source, .. }, packed) = (self, self.packed(cell)?);
        let mut sums = match expansion.scales() {
            None => expansion.sums(runtime, source, packed, index)?,
            Some(scales) => {
                let (scaled, all) =
                    (self.x.select(runtime, index)?.over(scales), Vec::from_iter(0..index.len()));
                expansion.sums(runtime, &source.with_rows((&scaled).into()), packed, &all)?
            }
        };
        let by_decision = sums.as_slice_mut().expect("made in row order").chunks_exact_mut(index.len());
        by_decision
            .zip(&self.prepared.intercepts)
            .for_each(|(sums, intercept)| sums.iter_mut().for_each(|sum| *sum += intercept));
        Ok(sums)
    }

    /// Checks some rows and computes them, in f64 wherever f32 will not do.
    fn decide(&self, rows: Range<usize>) -> Result<Array2<f64>> {
        let (norm, index) = (self.x.validate_rows("X", rows.clone())?, Vec::from_iter(rows));
        if !self.single {
            return self.decisions(&self.prepared.double, &index);
        }
        let mut decisions = self.decisions(&self.prepared.single, &index)?;
        let settled = self.doubt.map(|doubt| self.expansion.settled(decisions.view(), doubt));
        let (largest_norm, mut again) = (self.expansion.largest_single_norm(), Vec::new());
        for (k, &i) in index.iter().enumerate() {
            let overflows = norm > largest_norm && self.x.validate_rows("X", i..i + 1)? > largest_norm;
            if overflows || settled.as_ref().is_some_and(|settled| !settled[k]) {
                again.push(k);
            }
        }
        if !again.is_empty() {
            let exact = self.decisions(&self.prepared.double, &gather(&index, &again))?;
            again.iter().zip(exact.columns()).for_each(|(&k, exact)| decisions.column_mut(k).assign(&exact));
        }
        Ok(decisions)
    }
}
