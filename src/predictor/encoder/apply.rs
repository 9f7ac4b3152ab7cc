//! Applying an encoder to rows.

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::{Category, Encoder, Step, Table, Values};
use crate::data::{Csr, Input, Points};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid, require, require_rows};

/// With more indicators than this, the features are made sparse where that changes no value.
const MOST_DENSE_INDICATORS: usize = 512;

/// A cell, in a form that can be looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cell<'a> {
    Gap,
    Number(u64),
    Text(&'a str),
}

impl<'a> Cell<'a> {
    fn number(value: f64) -> Self {
        if value.is_nan() { Self::Gap } else { Self::Number((value + 0.0).to_bits()) }
    }

    fn of(category: &'a Category) -> Self {
        match category {
            Category::Gap => Self::Gap,
            Category::Number(value) => Self::number(*value),
            Category::Text(text) => Self::Text(text),
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Gap => "a gap (NaN)".into(),
            Self::Number(bits) => f64::from_bits(bits).to_string(),
            Self::Text(text) => format!("{text:?}"),
        }
    }
}

impl Encoder {
    pub(crate) fn encode_table(&self, runtime: &Runtime, table: &Table) -> Result<Points> {
        let length = |values: &Values| match values {
            Values::Numbers(values) => values.len(),
            Values::Text(values) => values.len(),
        };
        let rows = table.columns.first().map_or(0, |column| length(&column.1));
        let by_name: FxHashMap<&str, &Values> =
            table.columns.iter().map(|(name, values)| (name.as_str(), values)).collect();
        if by_name.len() < table.columns.len() {
            return Err(invalid("X", "has two columns of the same name"));
        }
        let mut columns = vec![None; self.columns.len()];
        for column in self.steps.iter().map(Step::column) {
            let name = &self.columns[column];
            let values = by_name
                .get(name.as_str())
                .ok_or_else(|| invalid("X", format!("has no column {name:?}, which the model needs")))?;
            require_rows(name, length(values), rows)?;
            columns[column] = Some(*values);
        }
        self.encode(runtime, rows, |i, cells| {
            for (cell, values) in cells.iter_mut().zip(&columns) {
                *cell = match values {
                    Some(Values::Numbers(values)) => Cell::number(values[i]),
                    Some(Values::Text(values)) => values[i].as_deref().map_or(Cell::Gap, Cell::Text),
                    None => Cell::Gap,
                };
            }
        })
    }

    pub(crate) fn encode_numbers(&self, runtime: &Runtime, x: Input) -> Result<Points> {
        require(
            x.columns() == self.columns.len(),
            "X",
            &format!("{} columns wide", self.columns.len()),
            x.columns(),
        )?;
        let only_scales = |(place, step): (usize, &Step)| matches!(step, Step::Number { column, scaling, .. } if *column == place && scaling.offset == 0.0);
        if let Input::Sparse(x) = x
            && self.steps.len() == x.columns()
            && self.steps.iter().enumerate().all(only_scales)
            && !x.values.iter().any(|value| value.is_nan())
        {
            let (mut scaled, scalings) = (x.clone(), self.scalings());
            scaled.values.iter_mut().zip(&x.indices).for_each(|(value, &j)| *value /= scalings[j].scale);
            return Ok(Points::Sparse(scaled));
        }
        self.encode(runtime, x.rows(), |i, cells| {
            cells.fill(Cell::number(0.0));
            x.for_each_nonzero(i, |j, value| cells[j] = Cell::number(value));
        })
    }

    /// `read(i, cells)` fills in row i.
    fn encode<'a>(
        &'a self,
        runtime: &Runtime,
        rows: usize,
        read: impl Fn(usize, &mut [Cell<'a>]),
    ) -> Result<Points> {
        // For each step, its first feature, and the feature of each of its categories.
        let (mut layout, mut width, mut indicators, mut shifted) = (Vec::new(), 0, 0, false);
        for step in &self.steps {
            let (first, mut features) = (width, FxHashMap::default());
            width += step.scalings().len();
            if let Step::OneHot { categories, .. } = step {
                let mut next = first..;
                features.extend(
                    categories
                        .iter()
                        .map(|(category, scaling)| (Cell::of(category), scaling.and_then(|_| next.next()))),
                );
                indicators += width - first;
                shifted |= step.scalings().iter().any(|scaling| scaling.offset != 0.0);
            }
            layout.push((first, features));
        }
        let (sparse, scalings) = (indicators > MOST_DENSE_INDICATORS && !shifted, self.scalings());
        runtime.reserve::<f64>(
            "the encoded features",
            rows,
            if sparse { 2 * self.steps.len() } else { width },
        )?;
        let scaled = |feature: usize, value: f64| {
            (feature, (value - scalings[feature].offset) / scalings[feature].scale)
        };
        let mut dense = Array2::from_shape_fn((if sparse { 0 } else { rows }, width), |(_, feature)| {
            scaled(feature, 0.0).1
        });
        let (mut compressed, mut cells, mut entries) =
            (Csr::empty(width), vec![Cell::Gap; self.columns.len()], Vec::new());
        for i in 0..rows {
            read(i, &mut cells);
            for (step, (first, features)) in self.steps.iter().zip(&layout) {
                let cell = cells[step.column()];
                let refuse = |expected: &str| {
                    invalid(
                        "X",
                        format!(
                            "has {} in column {:?}, row {i}, where {expected} is needed",
                            cell.describe(),
                            self.columns[step.column()]
                        ),
                    )
                };
                match (step, cell) {
                    (Step::Number { .. }, Cell::Number(bits)) => {
                        entries.push(scaled(*first, f64::from_bits(bits)))
                    }
                    (Step::Number { fill: Some(fill), .. }, Cell::Gap) => entries.push(scaled(*first, *fill)),
                    (Step::Number { .. }, _) => return Err(refuse("a number")),
                    (Step::OneHot { fill, refuse_unknown, .. }, _) => {
                        match features.get(&if cell == Cell::Gap { Cell::of(fill) } else { cell }) {
                            None if *refuse_unknown => return Err(refuse("a known category")),
                            feature => {
                                entries.extend(feature.copied().flatten().map(|feature| scaled(feature, 1.0)))
                            }
                        }
                    }
                }
            }
            if sparse {
                compressed.push(entries.drain(..));
            }
            entries.drain(..).for_each(|(feature, value)| dense[[i, feature]] = value);
        }
        Ok(if sparse { Points::Sparse(compressed) } else { Points::Dense(dense) })
    }
}
