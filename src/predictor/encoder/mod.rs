//! From raw columns to features: gaps filled, categories one-hot encoded, everything scaled.

mod apply;

use serde::{Deserialize, Serialize};

use crate::data::{Input, Points};
use crate::runtime::error::{Result, invalid, require};
use crate::runtime::{Context, Runtime};

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Numbers. NaN is a gap.
    Numbers(Vec<f64>),
    /// Text. `None` is a gap.
    Text(Vec<Option<String>>),
}

/// Named columns of equal length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Each column's name and cells.
    pub columns: Vec<(String, Values)>,
}

impl Table {
    /// The table with one more column of numbers.
    pub fn numbers(mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.columns.push((name.into(), Values::Numbers(values.into_iter().collect())));
        self
    }

    /// The table with one more column of text that has no gaps.
    pub fn text(mut self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns
            .push((name.into(), Values::Text(values.into_iter().map(|value| Some(value.into())).collect())));
        self
    }
}

/// One value of a categorical column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "each variant is its type")]
pub enum Category {
    Gap,
    Number(f64),
    Text(String),
}

/// feature = (value − offset) / scale
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the formula defines them")]
pub struct Scaling {
    pub offset: f64,
    pub scale: f64,
}

/// How one column becomes features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// One feature.
    Number {
        /// The column's place in [`Encoder::columns`].
        column: usize,
        /// Stands in for a gap. Without it a gap is an error.
        fill: Option<f64>,
        /// Applied after the fill.
        scaling: Scaling,
    },
    /// An indicator for each category that has a scaling.
    OneHot {
        /// The column's place in [`Encoder::columns`].
        column: usize,
        /// Stands in for a gap.
        fill: Category,
        /// The known categories. One without a scaling was dropped: all its indicators are 0.
        categories: Vec<(Category, Option<Scaling>)>,
        /// Whether an unknown category is an error. If not, all its indicators are 0.
        refuse_unknown: bool,
    },
}

/// The steps that turn a table's columns into a model's features, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    /// The names of the input columns.
    pub columns: Vec<String>,
    /// Each adds its features after those of the steps before it.
    pub steps: Vec<Step>,
}

impl Step {
    fn column(&self) -> usize {
        let (Self::Number { column, .. } | Self::OneHot { column, .. }) = self;
        *column
    }

    fn scalings(&self) -> Vec<Scaling> {
        match self {
            Self::Number { scaling, .. } => vec![*scaling],
            Self::OneHot { categories, .. } => categories.iter().filter_map(|category| category.1).collect(),
        }
    }
}

impl Encoder {
    pub(crate) fn identity(names: &[String]) -> Self {
        let step = |column| Step::Number { column, fill: None, scaling: Scaling { offset: 0.0, scale: 1.0 } };
        Self { columns: names.to_vec(), steps: (0..names.len()).map(step).collect() }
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

    fn scalings(&self) -> Vec<Scaling> {
        self.steps.iter().flat_map(Step::scalings).collect()
    }

    pub(crate) fn check(&self, features: Option<usize>) -> Result<()> {
        let scalings = self.scalings();
        let sound =
            |scaling: &Scaling| scaling.offset.is_finite() && scaling.scale != 0.0 && !scaling.scale.is_nan();
        if !scalings.iter().all(sound) || self.steps.iter().any(|step| step.column() >= self.columns.len()) {
            return Err(invalid("encoder", "has a step with an unknown column or an unusable scaling"));
        }
        let expected = features.unwrap_or(scalings.len());
        require(
            scalings.len() == expected,
            "encoder",
            &format!("one that makes {expected} features"),
            scalings.len(),
        )
    }
}
