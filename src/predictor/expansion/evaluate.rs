//! An expansion's decision values, by the kernel engine.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2, aview1};

use super::{Expansion, by_pair, decision_of};
use crate::data::{Csr, Input, Points};
use crate::kernel::{Centres, Function, Layout, Source};
use crate::linalg::{Real, axpy};
use crate::predictor::Basis;
use crate::predictor::terms::Evaluator;
use crate::runtime::Runtime;
use crate::runtime::error::Result;

/// Sparse rows share an index of their features, and callables have a cost for each call.
const LARGE_BATCH: usize = 2048;
/// Very wide rows are packed about this many values at a time, but in whole cache lines of rows.
const MOST_PACKED: usize = 1 << 20;
const LEAST_BATCH: usize = 8;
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

    fn prepare(&self, runtime: &Runtime, x: Input) -> Result<&Prepared> {
        if let Some(prepared) = self.prepared.get() {
            return Ok(prepared);
        }
        let scaled = self.scales().and_then(|scales| Some(self.vectors.clone()?.over(scales)));
        let centres = scaled.as_ref().or(self.vectors.as_ref());
        let layout =
            centres.map(|centres| Layout::new(self.function, centres.into()).map(Arc::new)).transpose()?;
        let source = source(&layout, centres, x)?;
        let index = if layout.is_some() { (0..self.support.len()).collect() } else { self.support.clone() };
        let mut intercepts = self.intercepts.clone();
        axpy(&mut intercepts, -1.0, &self.sums_at_origin(runtime, &source, &index)?);
        let (double, single) = Default::default();
        Ok(self.prepared.get_or_init(|| Prepared { scaled, layout, index, double, single, intercepts }))
    }

    /// The centres in one precision, which its first prediction packs.
    fn packed<'p, T: Real>(
        &self,
        (runtime, source): (&Runtime, &Source),
        prepared: &Prepared,
        cell: &'p OnceLock<Packed<T>>,
    ) -> Result<&'p Packed<T>> {
        if let Some(packed) = cell.get() {
            return Ok(packed);
        }
        let packed = self.pack(runtime, source, &prepared.index)?;
        Ok(cell.get_or_init(|| packed))
    }

    /// [`Self::sums`] for some rows of `x`, each over the scales.
    fn scaled_sums<T: Real>(
        &self,
        (runtime, source): (&Runtime, &Source),
        packed: &Packed<T>,
        x: Input,
        rows: Range<usize>,
    ) -> Result<Array2<f64>> {
        let index: Vec<usize> = rows.collect();
        let Some(scales) = self.scales() else { return self.sums(runtime, source, packed, &index) };
        let (scaled, all) = (x.select(runtime, &index)?.over(scales), Vec::from_iter(0..index.len()));
        self.sums(runtime, &source.with_rows((&scaled).into()), packed, &all)
    }

    pub(in crate::predictor) fn evaluator<'a>(
        &'a self,
        runtime: &'a Runtime,
        x: Input<'a>,
        basis: Option<ArrayView2<f64>>,
    ) -> Result<Evaluator<'a>> {
        let prepared = self.prepare(runtime, x)?;
        let source = source(&prepared.layout, prepared.scaled.as_ref().or(self.vectors.as_ref()), x)?;
        let mut trend = vec![0.0; if self.basis == Basis::None { 0 } else { x.rows() }];
        self.basis.add(x, basis, &self.basis_coef, &mut trend)?;
        let callable = source.is_callable();
        let nanoseconds = (self.support.len() + TERMS_PER_ROW) as f64 * source.nanoseconds::<f64>()
            + self.intercepts.len() as f64;
        let (by_pair, single) = (self.goes_by_pair(&source), self.single && matches!(x, Input::Single(_)));
        let single =
            single.then(|| self.packed((runtime, &source), prepared, &prepared.single)).transpose()?;
        if single.is_none() {
            self.packed((runtime, &source), prepared, &prepared.double)?;
        }
        let largest_norm = if single.is_some() { self.largest_single_norm() } else { 0.0 };
        let mut evaluator = Evaluator::new(if callable { 0.0 } else { nanoseconds }, move |rows| {
            let (engine, norm) = ((runtime, &source), x.validate_rows("X", rows.clone())?);
            let in_double =
                |rows| self.scaled_sums(engine, self.packed(engine, prepared, &prepared.double)?, x, rows);
            let mut sums = match single {
                Some(packed) => self.scaled_sums(engine, packed, x, rows.clone())?,
                None => in_double(rows.clone())?,
            };
            if single.is_some() && norm > largest_norm {
                for (k, i) in rows.clone().enumerate() {
                    if x.validate_rows("X", i..i + 1)? > largest_norm {
                        sums.column_mut(k).assign(&in_double(i..i + 1)?.column(0));
                    }
                }
            }
            let by_decision = sums.as_slice_mut().expect("made in row order").chunks_exact_mut(rows.len());
            by_decision
                .zip(&prepared.intercepts)
                .for_each(|(sums, intercept)| sums.iter_mut().for_each(|sum| *sum += intercept));
            if !trend.is_empty() {
                sums += &aview1(&trend[rows]);
            }
            Ok(sums)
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
