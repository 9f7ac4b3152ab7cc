//! From a table's columns to a model's features.
//!
//! A column has a [`Reading`], which turns its cells into numbers, times or categories, and any number
//! of [`Step`]s, which turn those into features.

mod apply;
mod dates;
mod learn;
mod reading;
mod step;

use serde::{Deserialize, Serialize};

use crate::data::{Category, Input, Points, Table};
use crate::runtime::error::{Result, invalid, require};
use crate::runtime::{Context, Runtime};
pub use dates::{Order, Part};
pub use reading::{Reading, Reason};
pub use step::{Scaling, Step};

/// The steps that turn a table's columns into a model's features, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    /// The names of the input columns.
    pub columns: Vec<String>,
    /// What each column was found to be. If there are none, all cells are taken as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Reading>,
    /// Each adds its features after those of the steps before it.
    #[serde(with = "crate::data::records")]
    pub steps: Vec<Step>,
}

/// One of an encoder's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    /// Its column's place in [`Encoder::columns`].
    pub column: usize,
    /// What it takes from that column.
    pub part: Part,
    /// `Some(count)` for a category's code in `0..count`, and `None` for a number.
    pub codes: Option<usize>,
}

impl Encoder {
    pub(crate) fn identity(names: &[String]) -> Self {
        let step = |column| Step::Number { column, part: Part::Cell, fill: None, scaling: Scaling::NONE };
        Self { columns: names.to_vec(), readings: Vec::new(), steps: (0..names.len()).map(step).collect() }
    }

    /// The features of a table's rows. Columns are matched by name, and others are ignored.
    pub fn transform_table(&self, table: &Table, context: &Context) -> Result<Points> {
        self.check(None)?;
        self.encode_table(&Runtime::start(context)?, table)
    }

    /// The features of numeric rows whose columns are in the order of [`Self::columns`].
    pub fn transform<'a>(&self, x: impl Into<Input<'a>>, context: &Context) -> Result<Points> {
        self.check(None)?;
        self.encode_numbers(&Runtime::start(context)?, x.into())
    }

    /// Where each feature comes from, and what it holds.
    pub fn features(&self) -> Vec<Feature> {
        let features = self.steps.iter().flat_map(|step| {
            let (column, part) = step.source();
            let codes =
                if let Step::Code { categories, .. } = step { Some(categories.len() + 1) } else { None };
            step.scalings().map(move |_| Feature { column, part, codes })
        });
        features.collect()
    }

    /// A name for each feature, such as `size`, `colour_red` or `sold_weekday_6`.
    pub fn feature_names(&self) -> Vec<String> {
        let names = self.steps.iter().flat_map(|step| {
            let (column, part) = step.source();
            let name = format!("{}{}", self.columns[column], part.name());
            let Step::OneHot { categories, .. } = step else { return vec![name] };
            let indicator = |(category, _): &(Category, _)| match category {
                Category::Gap => format!("{name}_nan"),
                Category::Number(value) => format!("{name}_{value}"),
                Category::Text(text) => format!("{name}_{text}"),
            };
            categories.iter().filter(|category| category.1.is_some()).map(indicator).collect()
        });
        names.collect()
    }

    /// The columns that learning left out, and why.
    pub fn left_out(&self) -> Vec<(&str, Reason)> {
        let columns = self.columns.iter().zip(&self.readings);
        let left_out = columns.filter_map(|(name, reading)| match reading {
            Reading::LeftOut(reason) => Some((name.as_str(), *reason)),
            _ => None,
        });
        left_out.collect()
    }

    /// The encoder with only these steps, and the codes for which `keeps_code(step, code)` holds.
    ///
    /// After [`Self::learn_coded`], step k makes feature k. The codes that stay are numbered from 1
    /// in their old order, and the others become 0. A column with no step left need not be supplied.
    pub fn keep(&self, steps: &[usize], keeps_code: impl Fn(usize, usize) -> bool) -> Self {
        let kept = steps.iter().filter_map(|&place| {
            let mut step = self.steps.get(place)?.clone();
            if let Step::Code { categories, .. } = &mut step {
                let mut codes = 1..;
                categories.retain(|_| codes.next().is_some_and(|code| keeps_code(place, code)));
            }
            Some(step)
        });
        Self { columns: self.columns.clone(), readings: self.readings.clone(), steps: kept.collect() }
    }

    pub(crate) fn check(&self, features: Option<usize>) -> Result<()> {
        let scalings = || self.steps.iter().flat_map(Step::scalings);
        let sound =
            |scaling: Scaling| scaling.offset.is_finite() && scaling.scale != 0.0 && !scaling.scale.is_nan();
        let fits = |(column, part): (usize, Part)| {
            let is_time = matches!(self.readings.get(column), Some(Reading::Time { .. }));
            column < self.columns.len() && is_time != part.is_cell()
        };
        if !scalings().all(sound) || !self.steps.iter().map(Step::source).all(fits) {
            return Err(invalid("encoder", "has a step with an unknown column or an unusable scaling"));
        }
        if ![0, self.columns.len()].contains(&self.readings.len()) {
            return Err(invalid("encoder", "must have a reading for each column, or none"));
        }
        let (made, expected) = (scalings().count(), features.unwrap_or_else(|| scalings().count()));
        require(made == expected, "encoder", &format!("one that makes {expected} features"), made)
    }
}
