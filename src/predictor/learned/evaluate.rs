//! The values of learned terms at some rows, in f64 and a tile of rows at a time.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use ndarray::Array2;

use super::lookup::Lookup;
use super::{LearnedKernel, LearnedTerms};
use crate::data::Input;
use crate::linalg::{Panel, axpy, dot, raise};
use crate::predictor::terms::Evaluator;
use crate::runtime::error::{Result, invalid};

/// Rows whose kernel values stay in cache together.
const TILE: usize = 32;

/// The terms in the layout of the products, made once for every later prediction.
#[derive(Debug)]
pub(super) struct Packed {
    lookups: Vec<Lookup>,
    kernels: Vec<PackedKernel>,
}

#[derive(Debug)]
struct PackedKernel {
    /// For each curve, its row of W and then of v.
    map: Panel<f64>,
    /// z and the linear parts at x = 0, from which a sparse row differs in few curves.
    origin: Vec<f64>,
    /// The coefficients of (z, z², 1) in each term's exponent, to the base 2.
    polynomials: Panel<f64>,
}

impl PackedKernel {
    fn new(kernel: &LearnedKernel) -> Self {
        let (rank, (outputs, curves)) = (kernel.rank(), kernel.linear.dim());
        let mut map = Panel::new(curves, rank + outputs);
        for k in 0..curves {
            let entries = kernel
                .metric
                .row(k)
                .into_iter()
                .map(|&w| f64::from(w))
                .chain(kernel.linear.column(k).into_iter().copied());
            map.row_mut(k).iter_mut().zip(entries).for_each(|(out, entry)| *out = entry);
        }
        let mut polynomials = Panel::new(2 * rank + 1, kernel.n_terms());
        for ((j, r), &centre) in kernel.centres.indexed_iter() {
            let (s, c) = (LOG2_E * f64::from(kernel.sharpness[[j, r]]), f64::from(centre));
            (polynomials.row_mut(r)[j], polynomials.row_mut(rank + r)[j]) = (2.0 * s * c, -s);
            polynomials.row_mut(2 * rank)[j] -= s * c * c;
        }
        Self { origin: vec![0.0; map.stride], map, polynomials }
    }
}

impl Packed {
    fn new(kernels: &[LearnedKernel]) -> Self {
        let (lookups, mut kernels) =
            (Lookup::all(kernels), kernels.iter().map(PackedKernel::new).collect::<Vec<_>>());
        for (&(number, place), value) in
            lookups.iter().flat_map(|lookup| lookup.places.iter().zip(lookup.at(0.0)))
        {
            let PackedKernel { origin, map, .. } = &mut kernels[number];
            axpy(origin, value, map.row(place));
        }
        Self { lookups, kernels }
    }
}

/// One kernel's intermediate values for a tile.
struct Scratch {
    inputs: Panel<f64>,
    mapped: Panel<f64>,
    monomials: Panel<f64>,
    kernel: Panel<f64>,
}

impl LearnedTerms {
    pub(in crate::predictor) fn evaluator<'a>(&'a self, x: Input<'a>) -> Evaluator<'a> {
        let products = |kernel: &LearnedKernel| {
            let (rank, (outputs, curves)) = (kernel.rank(), kernel.linear.dim());
            curves * (20 + rank + outputs) + kernel.n_terms() * (20 + 2 * rank + outputs)
        };
        let nanoseconds = 20.0 + self.kernels.iter().map(products).sum::<usize>() as f64 / 16.0;
        Evaluator::new(nanoseconds, move |rows| self.decisions(x, rows))
    }

    /// The decision values, with a column for each of `rows`.
    pub(crate) fn decisions(&self, x: Input, rows: Range<usize>) -> Result<Array2<f64>> {
        let count = rows.len();
        let mut sums: Vec<f64> =
            self.intercepts.iter().flat_map(|&intercept| std::iter::repeat_n(intercept, count)).collect();
        self.visit(x, rows, |number, i, linear, values| {
            let coefficients = self.kernels[number].coefficients.as_slice().unwrap_or_default();
            for (output, linear) in linear.iter().enumerate() {
                sums[output * count + i] +=
                    linear + dot(&coefficients[output * values.len()..][..values.len()], values);
            }
        })?;
        Ok(Array2::from_shape_vec((self.intercepts.len(), count), sums)
            .expect("a value for each output and row"))
    }

    /// Writes each of the [columns](Self::columns) at `rows`, one after another.
    pub(crate) fn fill_columns(&self, x: Input, rows: Range<usize>, out: &mut [f64]) -> Result<()> {
        let (count, outputs) = (rows.len(), self.intercepts.len());
        out[..count].fill(1.0);
        out[count..(1 + outputs) * count].fill(0.0);
        let before = |number: usize| self.kernels[..number].iter().map(LearnedKernel::n_terms).sum::<usize>();
        let firsts: Vec<usize> = (0..self.kernels.len()).map(|number| 1 + outputs + before(number)).collect();
        self.visit(x, rows, |number, i, linear, values| {
            linear.iter().zip(1..).for_each(|(value, column)| out[column * count + i] += value);
            values.iter().zip(firsts[number]..).for_each(|(value, column)| out[column * count + i] = *value);
        })
    }

    /// Calls `visit(kernel, place in rows, linear parts, kernel values)` for each kernel at each row.
    fn visit(
        &self,
        x: Input,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, usize, &[f64], &[f64]),
    ) -> Result<()> {
        let (packed, outputs) =
            (self.packed.get_or_init(|| Packed::new(&self.kernels)), self.intercepts.len());
        let height = TILE.min(rows.len());
        let scratch = |kernel: &LearnedKernel| Scratch {
            inputs: Panel::new(if matches!(x, Input::Sparse(_)) { 0 } else { height }, kernel.linear.ncols()),
            mapped: Panel::new(height, kernel.rank() + outputs),
            monomials: Panel::new(height, 2 * kernel.rank() + 1),
            kernel: Panel::new(height, kernel.n_terms()),
        };
        let mut scratches: Vec<Scratch> = self.kernels.iter().map(scratch).collect();
        for first in rows.clone().step_by(TILE) {
            let tile = first..rows.end.min(first + TILE);
            packed.map_rows(x, tile.clone(), &mut scratches)?;
            for (number, scratch) in scratches.iter_mut().enumerate() {
                let (rank, terms) = (self.kernels[number].rank(), self.kernels[number].n_terms());
                if terms > 0 {
                    scratch.raise_terms(&packed.kernels[number].polynomials, rank, tile.len());
                }
                for i in 0..tile.len() {
                    visit(
                        number,
                        first - rows.start + i,
                        &scratch.mapped.row(i)[rank..][..outputs],
                        &scratch.kernel.row(i)[..terms],
                    );
                }
            }
        }
        Ok(())
    }
}

impl Packed {
    /// From the rows to each kernel's z and linear parts.
    fn map_rows(&self, x: Input, rows: Range<usize>, scratches: &mut [Scratch]) -> Result<()> {
        check_rows(x, rows.clone())?;
        match x {
            Input::Dense(x) => self.map_dense(rows, scratches, |row, feature| x[[row, feature]]),
            Input::Single(x) => self.map_dense(rows, scratches, |row, feature| x[[row, feature]].into()),
            _ => rows.enumerate().for_each(|(i, row)| self.map_sparse(x, row, i, scratches)),
        }
        Ok(())
    }

    fn map_dense(&self, rows: Range<usize>, scratches: &mut [Scratch], cell: impl Fn(usize, usize) -> f64) {
        let spots = &mut [(0, 0.0); TILE][..rows.len()];
        for lookup in &self.lookups {
            spots
                .iter_mut()
                .zip(rows.clone())
                .for_each(|(spot, row)| *spot = lookup.locate(cell(row, lookup.feature)));
            for (&(number, place), curve) in lookup.places.iter().zip(lookup.curves()) {
                let inputs = &mut scratches[number].inputs;
                let stride = inputs.stride;
                inputs
                    .chunks_exact_mut(stride)
                    .zip(&*spots)
                    .for_each(|(inputs, &spot)| inputs[place] = curve(spot));
            }
        }
        for (scratch, kernel) in scratches.iter_mut().zip(&self.kernels) {
            scratch.mapped.set_product(
                &scratch.inputs,
                &kernel.map,
                rows.len(),
                kernel.map.len() / kernel.map.stride,
            );
        }
    }

    fn map_sparse(&self, x: Input, row: usize, i: usize, scratches: &mut [Scratch]) {
        for (scratch, kernel) in scratches.iter_mut().zip(&self.kernels) {
            scratch.mapped.row_mut(i).copy_from_slice(&kernel.origin);
        }
        x.for_each_nonzero(row, |feature, value| {
            let from = self.lookups.partition_point(|lookup| lookup.feature < feature);
            for lookup in self.lookups[from..].iter().take_while(|lookup| lookup.feature == feature) {
                for (&(number, place), (value, zero)) in
                    lookup.places.iter().zip(lookup.at(value).zip(lookup.at(0.0)))
                {
                    axpy(
                        scratches[number].mapped.row_mut(i),
                        value - zero,
                        self.kernels[number].map.row(place),
                    );
                }
            }
        });
    }
}

impl Scratch {
    /// From z to the kernel values.
    fn raise_terms(&mut self, polynomials: &Panel<f64>, rank: usize, rows: usize) {
        for i in 0..rows {
            let (z, (linear, rest)) = (self.mapped.row(i), self.monomials.row_mut(i).split_at_mut(rank));
            linear
                .iter_mut()
                .zip(&mut *rest)
                .zip(z)
                .for_each(|((linear, square), z)| (*linear, *square) = (*z, z * z));
            rest[rank] = 1.0;
        }
        self.kernel.set_product(&self.monomials, polynomials, rows, 2 * rank + 1);
        let length = rows * self.kernel.stride;
        raise(&mut self.kernel[..length]);
    }
}

/// Learned terms take features in which NaN is a gap, and nothing is infinite.
pub(crate) fn check_rows(x: Input, rows: Range<usize>) -> Result<()> {
    if matches!(x, Input::Callable(_)) {
        return Err(invalid("X", "must hold features: a lean model learns its own kernel"));
    }
    let mut values = Vec::new();
    for row in rows {
        x.stored(row, &mut values);
        if values.iter().fold(false, |found, value| found | value.is_infinite()) {
            return Err(invalid("X", format!("contains infinity, in row {row}. A gap is NaN")));
        }
    }
    Ok(())
}
