//! Named columns of numbers, text and times.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::runtime::error::{Result, invalid, require_rows};

/// One value of a categorical column.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "each variant is its type")]
pub enum Category {
    Gap,
    Number(f64),
    Text(String),
}

/// A column that stores each value once. Optional strings collect into it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dictionary {
    pub(crate) entries: Vec<Category>,
    pub(crate) codes: Vec<u32>,
}

impl Dictionary {
    /// Row i holds `entries[codes[i]]`. Entries may repeat or be unused.
    pub fn new(entries: Vec<Category>, codes: Vec<u32>) -> Result<Self> {
        match codes.iter().max().filter(|&&code| code as usize >= entries.len()) {
            Some(code) => Err(invalid("codes", format!("has {code}, for {} entries", entries.len()))),
            None => Ok(Self { entries, codes }),
        }
    }

    /// How many rows hold each entry.
    pub(crate) fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.entries.len()];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        counts
    }
}

impl<S: Into<String> + Clone + Eq + Hash> FromIterator<Option<S>> for Dictionary {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let (mut entries, mut seen) = (Vec::new(), FxHashMap::default());
        let code = |cell: Option<S>| {
            *seen.entry(cell).or_insert_with_key(|cell| {
                entries.push(cell.clone().map_or(Category::Gap, |text| Category::Text(text.into())));
                entries.len() as u32 - 1
            })
        };
        let codes = cells.into_iter().map(code).collect();
        Self { entries, codes }
    }
}

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Numbers. NaN is a gap.
    Numbers(Vec<f64>),
    /// Text, which may turn out to spell numbers or dates.
    Text(Dictionary),
    /// Categories, even if they look like numbers or dates.
    Categories(Dictionary),
    /// Categories that all count, however rare.
    Levels(Dictionary),
    /// Dates and times.
    Times {
        /// Since the start of 1970, on the local clock. NaN is a gap.
        seconds: Vec<f64>,
        /// The clock's time zone. It is kept with a model, so that callers can convert to it.
        zone: Option<String>,
    },
}

impl Values {
    /// The number of cells.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Times { seconds: values, .. } => values.len(),
            Self::Text(text) | Self::Categories(text) | Self::Levels(text) => text.codes.len(),
        }
    }

    fn take(&self, rows: &[usize]) -> Self {
        let numbers = |values: &[f64]| rows.iter().map(|&i| values[i]).collect();
        let coded = |Dictionary { entries, codes }: &Dictionary| Dictionary {
            entries: entries.clone(),
            codes: rows.iter().map(|&i| codes[i]).collect(),
        };
        match self {
            Self::Numbers(values) => Self::Numbers(numbers(values)),
            Self::Text(text) => Self::Text(coded(text)),
            Self::Categories(text) => Self::Categories(coded(text)),
            Self::Levels(text) => Self::Levels(coded(text)),
            Self::Times { seconds, zone } => Self::Times { seconds: numbers(seconds), zone: zone.clone() },
        }
    }
}

/// Named columns of equal length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Each column's name and cells.
    pub columns: Vec<(String, Values)>,
}

impl Table {
    /// The table with one more column.
    pub fn column(mut self, name: &str, values: Values) -> Self {
        self.columns.push((name.into(), values));
        self
    }

    /// The table with one more column of numbers.
    pub fn numbers(self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.column(name, Values::Numbers(values.into_iter().collect()))
    }

    /// The table with one more column of text that has no gaps.
    pub fn text(self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.column(name, Values::Text(values.into_iter().map(|value| Some(value.into())).collect()))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.1.rows())
    }

    /// A copy of some rows.
    pub fn take(&self, rows: &[usize]) -> Result<Self> {
        self.by_name()?;
        if let Some(row) = rows.iter().find(|&&row| row >= self.rows()) {
            return Err(invalid("rows", format!("has {row}, but the table has {} rows", self.rows())));
        }
        let taken = |(name, values): &(String, Values)| (name.clone(), values.take(rows));
        Ok(Self { columns: self.columns.iter().map(taken).collect() })
    }

    /// The columns, once it is checked that their names differ and their lengths agree.
    pub(crate) fn by_name(&self) -> Result<FxHashMap<&str, &Values>> {
        let mut columns = FxHashMap::with_capacity_and_hasher(self.columns.len(), Default::default());
        for (name, values) in &self.columns {
            require_rows(name, values.rows(), self.rows())?;
            if columns.insert(name.as_str(), values).is_some() {
                return Err(invalid("X", format!("has two columns of the same name, {name:?}")));
            }
        }
        Ok(columns)
    }
}
