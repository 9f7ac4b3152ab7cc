//! How one column becomes features.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Part;
use super::reading::Cell;
use crate::data::Category;

/// For up to this many cells, searching the categories is quicker than building a hash table.
const MOST_SEARCHES: usize = 8;
/// What a one-hot step makes of a cell that sets none of its indicators.
pub(super) const NO_INDICATOR: f64 = -1.0;

/// feature = (value − offset) / scale
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the formula defines them")]
pub struct Scaling {
    pub offset: f64,
    pub scale: f64,
}

impl Scaling {
    pub(crate) const NONE: Self = Self { offset: 0.0, scale: 1.0 };

    #[inline]
    pub(super) fn apply(self, value: f64) -> f64 {
        (value - self.offset) / self.scale
    }
}

/// How one column becomes features. `column` is its place in
/// [`Encoder::columns`](super::Encoder::columns), and `part` what is taken from its cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "`column` and `part` mean the same in every step")]
pub enum Step {
    /// One scaled feature.
    Number {
        column: usize,
        #[serde(default, skip_serializing_if = "Part::is_cell")]
        part: Part,
        /// Stands in for a gap. NaN keeps the gap, and without a fill a gap is an error.
        #[serde(with = "fill")]
        fill: Option<f64>,
        /// Applied after the fill.
        scaling: Scaling,
    },
    /// An indicator for each category that has a scaling.
    OneHot {
        column: usize,
        #[serde(default, skip_serializing_if = "Part::is_cell")]
        part: Part,
        /// Stands in for a gap.
        fill: Category,
        /// The known categories. One without a scaling was dropped: all its indicators are 0.
        categories: Vec<(Category, Option<Scaling>)>,
        /// Whether an unknown category is an error. If not, all its indicators are 0.
        refuse_unknown: bool,
    },
    /// One feature: the number as it is, or NaN for a gap.
    Raw {
        column: usize,
        #[serde(default, skip_serializing_if = "Part::is_cell")]
        part: Part,
    },
    /// One feature: k + 1 for the category at place k, and 0 for any other.
    Code {
        column: usize,
        #[serde(default, skip_serializing_if = "Part::is_cell")]
        part: Part,
        /// The known categories. A gap may be one.
        categories: Vec<Category>,
    },
}

/// JSON has no NaN, so the fill that keeps a gap is the text "gap".
mod fill {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case", expecting = "expected a number")]
    enum Fill {
        Gap,
        #[serde(untagged)]
        Number(f64),
    }

    pub(super) fn serialize<S: Serializer>(fill: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        fill.map(|fill| if fill.is_nan() { Fill::Gap } else { Fill::Number(fill) }).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
        let number = |fill| if let Fill::Number(value) = fill { value } else { f64::NAN };
        Ok(Option::deserialize(deserializer)?.map(number))
    }
}

impl Step {
    /// The step's column, and the part that it takes.
    pub fn source(&self) -> (usize, Part) {
        let (Self::Number { column, part, .. }
        | Self::OneHot { column, part, .. }
        | Self::Raw { column, part }
        | Self::Code { column, part, .. }) = self;
        (*column, *part)
    }

    /// The scaling of each of the step's features.
    pub(super) fn scalings(&self) -> impl Iterator<Item = Scaling> {
        let (single, categories) = match self {
            Self::Number { scaling, .. } => (Some(*scaling), &[][..]),
            Self::OneHot { categories, .. } => (None, &categories[..]),
            Self::Raw { .. } | Self::Code { .. } => (Some(Scaling::NONE), &[][..]),
        };
        single.into_iter().chain(categories.iter().filter_map(|category| category.1))
    }

    /// Each known category, with its code or the place of its indicator.
    fn known(&self) -> Vec<(Cell<'_>, f64)> {
        let mut places = (0u32..).map(f64::from);
        match self {
            Self::Number { .. } | Self::Raw { .. } => Vec::new(),
            Self::Code { categories, .. } => categories.iter().map(Cell::of).zip(places.skip(1)).collect(),
            Self::OneHot { categories, .. } => {
                let mut place = |kept: &Option<_>| kept.and_then(|_| places.next()).unwrap_or(NO_INDICATOR);
                categories.iter().map(|(category, scaling)| (Cell::of(category), place(scaling))).collect()
            }
        }
    }
}

/// A step that is ready to be applied.
pub(super) struct Lookup<'a> {
    pub(super) step: &'a Step,
    known: Vec<(Cell<'a>, f64)>,
    hashed: Option<FxHashMap<Cell<'a>, f64>>,
    /// The categories by the numbers that they spell, if a number may match text.
    spelled: Option<OnceLock<FxHashMap<Cell<'a>, f64>>>,
}

impl<'a> Lookup<'a> {
    /// Prepares to look up about this many cells.
    pub(super) fn new(step: &'a Step, cells: usize, numbers_match_text: bool) -> Self {
        let known = step.known();
        let hashed = (cells > MOST_SEARCHES).then(|| known.iter().copied().collect());
        Self { step, known, hashed, spelled: numbers_match_text.then(OnceLock::new) }
    }

    /// The feature, or for a one-hot step the place of its indicator. `None` refuses the cell.
    #[inline]
    pub(super) fn apply(&self, cell: Cell) -> Option<f64> {
        let cell = match cell {
            Cell::Number(bits) if f64::from_bits(bits).is_infinite() => return None,
            Cell::Number(bits) => Cell::number(self.step.source().1.of(f64::from_bits(bits))),
            Cell::NotATime => return None,
            _ => cell,
        };
        match (self.step, cell) {
            (Step::Raw { .. }, Cell::Number(bits)) => Some(f64::from_bits(bits)),
            (Step::Raw { .. }, Cell::Gap) => Some(f64::NAN),
            (Step::Number { scaling, .. }, Cell::Number(bits)) => Some(scaling.apply(f64::from_bits(bits))),
            (Step::Number { scaling, fill, .. }, Cell::Gap) => fill.map(|fill| scaling.apply(fill)),
            (Step::Raw { .. } | Step::Number { .. }, _) => None,
            (Step::Code { .. }, _) => self.find(cell).or(Some(0.0)),
            (Step::OneHot { fill, refuse_unknown, .. }, _) => self
                .find(if cell == Cell::Gap { Cell::of(fill) } else { cell })
                .or((!refuse_unknown).then_some(NO_INDICATOR)),
        }
    }

    fn find(&self, cell: Cell) -> Option<f64> {
        let exact = match &self.hashed {
            Some(hashed) => hashed.get(&cell).copied(),
            None => self.known.iter().find(|known| known.0 == cell).map(|known| known.1),
        };
        // A reader types a column by the cells that it sees, so "7" in one file can be 7 in the next.
        exact.or_else(|| {
            let (spelled, number @ Cell::Number(_)) = (self.spelled.as_ref()?, cell.as_number()) else {
                return None;
            };
            let spell = || self.known.iter().rev().map(|known| (known.0.as_number(), known.1)).collect();
            spelled.get_or_init(spell).get(&number).copied()
        })
    }
}
