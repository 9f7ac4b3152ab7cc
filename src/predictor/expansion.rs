//! The fitted kernel expansion f(x) = Σ αⱼ k(xⱼ, x) + b, or one for each pair of classes.
//!
//! With three classes or more the layout is libsvm's. Terms are grouped by class. In the pair
//! (i, j), i < j, class i's coefficients are in row j − 1 and class j's in row i, and a positive
//! value votes for i. With two classes, a positive value stands for the second.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2};

use crate::data::{Csr, Input, Points};
use crate::kernel::{Centres, Function, Layout, Source};
use crate::linalg::axpy;
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// Rows that are predicted together: their decision values stay in cache.
const BATCH: usize = 256;
/// Sparse rows share an index of their features, and callables have a cost for each call.
const LARGE_BATCH: usize = 2048;

#[derive(Clone)]
pub(crate) struct Expansion {
    pub function: Function,
    pub gamma: f64,
    /// The columns of X: features, or the training rows if the kernel is precomputed.
    pub features: usize,
    pub support: Vec<usize>,
    /// The terms of each class, or nothing if there are no classes.
    pub counts: Vec<usize>,
    pub vectors: Option<Points>,
    pub coefficients: Array2<f64>,
    pub intercepts: Vec<f64>,
    pub prepared: Arc<OnceLock<Prepared>>,
}

impl fmt::Debug for Expansion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?} with {} terms", self.function, self.support.len())
    }
}

/// The terms, packed once for every later prediction.
pub(crate) struct Prepared {
    layout: Option<Arc<Layout>>,
    groups: Vec<Centres<f64>>,
    intercepts: Vec<f64>,
}

/// The pairs (i, j), i < j, in the order of their decision functions.
pub(crate) fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |i| (i + 1..classes).map(move |j| (i, j)))
}

impl Expansion {
    /// The terms of each class that has decision functions of its own.
    fn spans(&self) -> Vec<std::ops::Range<usize>> {
        let counts = if self.counts.len() > 2 { self.counts.clone() } else { vec![self.support.len()] };
        counts.into_iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)..*end)).collect()
    }

    /// Σ αⱼ k(xⱼ, x) at the rows `index`, with one row of the result for each decision function.
    fn sums(
        &self,
        runtime: &Runtime,
        source: &Source,
        groups: &[Centres<f64>],
        index: &[usize],
    ) -> Result<Array2<f64>> {
        let mut sums = Array2::zeros((self.intercepts.len(), index.len()));
        let mut outputs: Vec<Option<&mut [f64]>> =
            sums.rows_mut().into_iter().map(|row| row.into_slice()).collect();
        let (targets, classes) = (source.targets::<f64>(runtime, index)?, groups.len());
        for (class, (span, centres)) in self.spans().into_iter().zip(groups).enumerate() {
            let rows = self.coefficients.rows().into_iter();
            let weights: Vec<&[f64]> = rows.filter_map(|row| Some(&row.to_slice()?[span.clone()])).collect();
            let pair = |row: usize| {
                let (i, j) = if row < class { (row, class) } else { (class, row + 1) };
                i * (2 * classes - i - 1) / 2 + j - i - 1
            };
            let mut taken: Vec<&mut [f64]> =
                (0..weights.len()).filter_map(|row| outputs[pair(row)].take()).collect();
            source.products(
                runtime,
                &targets,
                centres,
                &weights,
                taken.iter_mut().map(|sums| &mut **sums).collect(),
            )?;
            taken.into_iter().enumerate().for_each(|(row, sums)| outputs[pair(row)] = Some(sums));
        }
        Ok(sums)
    }

    fn groups(&self, runtime: &Runtime, source: &Source, index: &[usize]) -> Result<Vec<Centres<f64>>> {
        self.spans().into_iter().map(|span| source.centres(runtime, &index[span])).collect()
    }

    /// The sums at x = 0, which are all that a centred linear kernel changes.
    fn sums_at_origin(&self, runtime: &Runtime, source: &Source, index: &[usize]) -> Result<Vec<f64>> {
        if self.function != Function::CentredLinear {
            return Ok(vec![0.0; self.intercepts.len()]);
        }
        let mut origin = Csr::empty(self.features);
        origin.push([]);
        let source = source.with_targets((&origin).into());
        Ok(self.sums(runtime, &source, &self.groups(runtime, &source, index)?, &[0])?.into_iter().collect())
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
        let layout = self
            .vectors
            .as_ref()
            .map(|vectors| Layout::new(self.function, vectors.into()).map(Arc::new))
            .transpose()?;
        let source = self.source(&layout, x)?;
        let index = if layout.is_some() { (0..self.support.len()).collect() } else { self.support.clone() };
        let mut intercepts = self.intercepts.clone();
        axpy(&mut intercepts, -1.0, &self.sums_at_origin(runtime, &source, &index)?);
        let groups = self.groups(runtime, &source, &index)?;
        Ok(self.prepared.get_or_init(|| Prepared { layout, groups, intercepts }))
    }

    fn source<'a>(&'a self, layout: &Option<Arc<Layout>>, x: Input<'a>) -> Result<Source<'a>> {
        match layout.clone().zip(self.vectors.as_ref()) {
            Some((layout, vectors)) => Source::in_layout(layout, x, vectors.into()),
            None => Source::given(x, 0.0),
        }
    }

    /// Evaluates every row of `x`. `emit` turns a batch of decision values, with one row for each
    /// function, into `width` outputs for each row of the batch.
    pub(crate) fn map<T: Default + Clone + Send>(
        &self,
        runtime: &Runtime,
        x: Input,
        width: usize,
        emit: impl Fn(ArrayView2<f64>, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        if x.columns() != self.features {
            return Err(invalid(
                "X",
                format!(
                    "has {} features, but the model is expecting {} features as input",
                    x.columns(),
                    self.features
                ),
            ));
        }
        let prepared = self.prepare(runtime, x)?;
        let source = self.source(&prepared.layout, x)?;
        let large = source.is_callable() || matches!(self.vectors, Some(Points::Sparse(_)));
        let batch = if large { LARGE_BATCH } else { BATCH }.min(((1 << 22) / self.intercepts.len()).max(8));
        runtime.reserve::<T>("the predictions", x.rows(), width)?;
        let mut outputs = vec![T::default(); x.rows() * width];
        let nanoseconds = (x.rows() * (self.support.len() + 30)) as f64 * source.nanoseconds::<f64>();
        let tasks = outputs.chunks_mut(batch * width).enumerate();
        runtime.each(tasks, if source.is_callable() { 0.0 } else { nanoseconds }, |(number, outputs)| {
            let rows = number * batch..number * batch + outputs.len() / width;
            x.validate_rows("X", rows.clone())?;
            let mut sums = self.sums(runtime, &source, &prepared.groups, &rows.collect::<Vec<_>>())?;
            sums.rows_mut()
                .into_iter()
                .zip(&prepared.intercepts)
                .for_each(|(mut sums, &intercept)| sums += intercept);
            if !sums.fold(true, |finite, sum| finite & sum.is_finite()) {
                return Err(invalid("X", "has rows at which the kernel's magnitude overflows"));
            }
            emit(sums.view(), outputs);
            Ok(())
        })?;
        Ok(outputs)
    }
}
