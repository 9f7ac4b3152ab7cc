//! Class labels and class weights.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::runtime::error::{Result, invalid, require_non_negative};

/// The name of a class.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "each variant is its type")]
pub enum Label {
    Bool(bool),
    Integer(i64),
    Real(f64),
    Text(String),
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(out),
            Self::Integer(value) => value.fmt(out),
            Self::Real(value) => value.fmt(out),
            Self::Text(value) => value.fmt(out),
        }
    }
}

macro_rules! label_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Label {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

label_from! {
    bool => Bool,
    u8 => Integer,
    i32 => Integer,
    u32 => Integer,
    i64 => Integer,
    f64 => Real,
    &str => Text,
    String => Text,
}

/// A label for each row. References to slices, vectors and arrays of labels convert into it.
#[derive(Clone, Debug)]
pub struct Labels {
    /// The distinct labels, in order.
    pub(crate) classes: Vec<Label>,
    /// Each row's place in `classes`.
    pub(crate) index: Vec<usize>,
}

impl<'a, L: Clone + Into<Label> + 'a, I: IntoIterator<Item = &'a L>> From<I> for Labels {
    fn from(labels: I) -> Self {
        let labels: Vec<Label> = labels.into_iter().map(|label| label.clone().into()).collect();
        let order = |a: &Label, b: &Label| match (a, b) {
            (Label::Real(a), Label::Real(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            _ => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        };
        let mut classes = labels.clone();
        classes.sort_unstable_by(order);
        classes.dedup();
        let index =
            labels.iter().map(|label| classes.partition_point(|class| order(class, label).is_lt())).collect();
        Self { classes, index }
    }
}

/// Factors on the sample weights of each class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "snake_case",
    expecting = "expected None, \"balanced\" or a finite weight for each class"
)]
pub enum ClassWeight {
    /// Gives every class the same total weight.
    Balanced,
    /// 1 for every class.
    #[default]
    #[serde(untagged)]
    Equal,
    /// These factors, and 1 for the other classes.
    #[serde(untagged)]
    Given(Vec<(Label, f64)>),
}

impl ClassWeight {
    pub(crate) fn factors(&self, labels: &Labels, weights: &[f64]) -> Result<Vec<f64>> {
        let mut factors = vec![1.0; labels.classes.len()];
        match self {
            Self::Equal => {}
            Self::Balanced => {
                let mut totals = vec![0.0; factors.len()];
                labels.index.iter().zip(weights).for_each(|(&class, weight)| totals[class] += weight);
                let share =
                    totals.iter().sum::<f64>() / totals.iter().filter(|total| **total > 0.0).count() as f64;
                factors
                    .iter_mut()
                    .zip(totals)
                    .filter(|(_, total)| *total > 0.0)
                    .for_each(|(factor, total)| *factor = share / total);
            }
            Self::Given(given) => {
                let (mut named, mut stranger) = (0, None);
                for (label, factor) in given {
                    require_non_negative("class_weight", *factor)?;
                    match labels.classes.iter().position(|class| class == label) {
                        Some(class) => (factors[class], named) = (*factor, named + 1),
                        None => stranger = Some(label),
                    }
                }
                // A fold may lack a rare class. But a strange label beside an unnamed class is a slip.
                if let Some(label) = stranger.filter(|_| named < factors.len()) {
                    return Err(invalid(
                        "class_weight",
                        format!("names the class {label}, which is not in y"),
                    ));
                }
            }
        }
        Ok(factors)
    }
}
