//! Applying an encoder to rows, a block at a time.
//!
//! Each step first makes one number of each row. One-hot steps are then spread into their indicators.

use ndarray::{Array2, ArrayViewMut1, ArrayViewMut2, Axis};

use super::reading::{Cell, Cells};
use super::step::{Lookup, NO_INDICATOR};
use super::{Encoder, Reading, Step};
use crate::data::{Category, Csr, Input, Points, Table, Values};
use crate::runtime::Runtime;
use crate::runtime::error::{Error, Result, invalid, require};

/// With more indicators than this, the features are made sparse where that changes no value.
const MOST_DENSE_INDICATORS: usize = 512;
/// A block of this many features stays in the cache while its columns are written.
const BLOCK_CELLS: usize = 8192;
const NANOSECONDS_PER_CELL: f64 = 3.0;

/// Where a step finds its cells.
enum Source<'a> {
    Numbers(&'a [f64]),
    /// What the step makes of each entry, and each row's entry.
    Coded(Vec<Option<f64>>, &'a [u32]),
}

impl Encoder {
    pub(crate) fn encode_table(&self, runtime: &Runtime, table: &Table) -> Result<Points> {
        let by_name = table.by_name()?;
        let mut plans = Vec::with_capacity(self.steps.len());
        for steps in self.steps.chunk_by(|a, b| a.source().0 == b.source().0) {
            let column = steps[0].source().0;
            let name = &self.columns[column];
            let values = *by_name
                .get(name.as_str())
                .ok_or_else(|| invalid("X", format!("has no column {name:?}, which the model needs")))?;
            let cells = Cells::read(name, values, self.readings.get(column))?;
            plans.extend(steps.iter().map(|step| match &cells {
                Cells::Numbers(cells) => (self.lookup(step, cells.len()), Source::Numbers(cells), values),
                Cells::Coded { entries, codes } => {
                    let lookup = self.lookup(step, entries.len());
                    let made = entries.iter().map(|&cell| lookup.apply(cell)).collect();
                    (lookup, Source::Coded(made, codes), values)
                }
            }));
            runtime.check()?;
        }
        self.encode(runtime, table.rows(), |first, mut block| {
            for ((lookup, source, values), out) in plans.iter().zip(block.columns_mut()) {
                match source {
                    Source::Numbers(cells) => fill(out, |i| lookup.apply(Cell::number(cells[first + i]))),
                    Source::Coded(made, codes) => fill(out, |i| made[codes[first + i] as usize]),
                }
                .map_err(|i| self.refusal(lookup.step, first + i, cell_at(values, first + i)))?;
            }
            Ok(())
        })
    }

    pub(crate) fn encode_numbers(&self, runtime: &Runtime, x: Input) -> Result<Points> {
        if matches!(x, Input::Callable(_)) {
            return Err(invalid("X", "is a kernel function, but an encoder needs columns"));
        }
        let width = self.columns.len();
        require(x.columns() == width, "X", &format!("{width} columns wide"), x.columns())?;
        if let Some((column, _)) = self.steps.iter().map(Step::source).find(|source| !source.1.is_cell()) {
            let name = &self.columns[column];
            return Err(invalid("X", format!("has numbers in column {name:?}, where the fit had dates")));
        }
        if let Some(scaled) = self.scale_sparse(x) {
            return Ok(Points::Sparse(scaled));
        }
        let lookups: Vec<_> = self.steps.iter().map(|step| self.lookup(step, x.rows())).collect();
        self.encode(runtime, x.rows(), |first, mut block| {
            let mut cells = vec![0.0; width];
            for (i, out) in (first..).zip(block.rows_mut()) {
                cells.fill(0.0);
                x.for_each_nonzero(i, |j, value| cells[j] = value);
                let cell = |k: usize| cells[self.steps[k].source().0];
                fill(out, |k| lookups[k].apply(Cell::number(cell(k))))
                    .map_err(|k| self.refusal(&self.steps[k], i, Category::Number(cell(k))))?;
            }
            Ok(())
        })
    }

    /// Sparse rows stay sparse if each column is only divided by a scale.
    fn scale_sparse(&self, x: Input) -> Option<Csr> {
        let Input::Sparse(x) = x else { return None };
        let scale = |(place, step): (usize, &Step)| match step {
            Step::Number { column, scaling, .. } if *column == place && scaling.offset == 0.0 => {
                Some(scaling.scale)
            }
            _ => None,
        };
        let scales: Vec<f64> = self.steps.iter().enumerate().map(scale).collect::<Option<_>>()?;
        (scales.len() == x.columns() && !x.values.iter().any(|value| value.is_nan())).then(|| {
            let mut scaled = x.clone();
            scaled.values.iter_mut().zip(&x.indices).for_each(|(value, &j)| *value /= scales[j]);
            scaled
        })
    }

    fn lookup<'a>(&self, step: &'a Step, cells: usize) -> Lookup<'a> {
        Lookup::new(step, cells, self.readings.get(step.source().0) == Some(&Reading::Category))
    }

    /// `make(first, block)` writes each step's number for the rows from `first` on.
    fn encode(
        &self,
        runtime: &Runtime,
        rows: usize,
        make: impl Fn(usize, ArrayViewMut2<f64>) -> Result<()> + Sync,
    ) -> Result<Points> {
        let made = by_blocks(runtime, rows, self.steps.len(), make)?;
        let one_hot = |step: &&Step| matches!(step, Step::OneHot { .. });
        if !self.steps.iter().any(|step| one_hot(&step)) {
            return Ok(Points::Dense(made));
        }
        let scalings: Vec<_> = self.steps.iter().flat_map(Step::scalings).collect();
        let mut firsts = vec![0];
        self.steps.iter().for_each(|step| firsts.push(firsts[firsts.len() - 1] + step.scalings().count()));
        let entries = |i: usize| {
            let entry = |((step, &first), &value): ((&Step, &usize), &f64)| match step {
                Step::OneHot { .. } if value == NO_INDICATOR => None,
                Step::OneHot { .. } => {
                    Some((first + value as usize, scalings[first + value as usize].apply(1.0)))
                }
                _ => Some((first, value)),
            };
            self.steps.iter().zip(&firsts).zip(made.row(i)).filter_map(entry)
        };
        let indicators = || self.steps.iter().filter(one_hot).flat_map(Step::scalings);
        if indicators().count() > MOST_DENSE_INDICATORS && indicators().all(|scaling| scaling.offset == 0.0) {
            runtime.reserve::<f64>("the encoded features", rows, 2 * self.steps.len())?;
            let mut sparse = Csr::empty(scalings.len());
            for i in 0..rows {
                runtime.check()?;
                sparse.push(entries(i));
            }
            return Ok(Points::Sparse(sparse));
        }
        let unset: ndarray::Array1<f64> = scalings.iter().map(|scaling| scaling.apply(0.0)).collect();
        let spread = |first: usize, mut block: ArrayViewMut2<f64>| {
            for (i, mut row) in (first..).zip(block.rows_mut()) {
                row.assign(&unset);
                entries(i).for_each(|(feature, value)| row[feature] = value);
            }
            Ok(())
        };
        by_blocks(runtime, rows, scalings.len(), spread).map(Points::Dense)
    }

    fn refusal(&self, step: &Step, row: usize, cell: Category) -> Error {
        let (column, part) = step.source();
        let found = match Cell::of(&cell) {
            Cell::Text(text) => format!("{text:?}"),
            Cell::Number(bits) if f64::from_bits(bits).is_infinite() => "infinity".into(),
            Cell::Number(bits) => f64::from_bits(bits).to_string(),
            _ => "a gap (NaN)".into(),
        };
        let needed = match step {
            _ if !part.is_cell() => "a date",
            Step::Number { .. } | Step::Raw { .. } => "a number",
            Step::OneHot { .. } | Step::Code { .. } => "a known category",
        };
        let name = &self.columns[column];
        invalid("X", format!("has {found} in column {name:?}, row {row}, where {needed} is needed"))
    }
}

/// A matrix whose blocks of rows are written by `make(first row, block)`.
fn by_blocks(
    runtime: &Runtime,
    rows: usize,
    width: usize,
    make: impl Fn(usize, ArrayViewMut2<f64>) -> Result<()> + Sync,
) -> Result<Array2<f64>> {
    runtime.reserve::<f64>("the encoded features", rows, width)?;
    let (mut matrix, height) = (Array2::zeros((rows, width)), (BLOCK_CELLS / width.max(1)).max(8));
    let blocks = matrix.axis_chunks_iter_mut(Axis(0), height).enumerate();
    runtime
        .each(blocks, NANOSECONDS_PER_CELL * (rows * width) as f64, |(k, block)| make(k * height, block))?;
    Ok(matrix)
}

/// Fails with the first place that `value` refuses.
#[inline]
fn fill(mut out: ArrayViewMut1<f64>, value: impl Fn(usize) -> Option<f64>) -> std::result::Result<(), usize> {
    for place in 0..out.len() {
        out[place] = value(place).ok_or(place)?;
    }
    Ok(())
}

fn cell_at(values: &Values, row: usize) -> Category {
    match values {
        Values::Numbers(cells) | Values::Times { seconds: cells, .. } => Category::Number(cells[row]),
        Values::Text(text) | Values::Categories(text) | Values::Levels(text) => {
            text.entries[text.codes[row] as usize].clone()
        }
    }
}
