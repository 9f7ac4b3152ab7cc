//! How a column's cells are understood: as numbers, times or categories.

use serde::{Deserialize, Serialize};

use super::dates::{self, Order};
use crate::data::{Category, Dictionary, Values};
use crate::runtime::error::{Result, invalid};

/// Among numbers or dates these are gaps, in any case. Elsewhere they could be categories.
const GAPS: [&str; 19] = [
    "", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "–", "—", ".", "#div/0!",
    "#value!", "#num!", "#ref!",
];

/// What a column was found to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// Numbers. Text that spells a number, a truth value or a time of day is read as one.
    Number {
        /// Whether other text is a gap. If not, it is an error.
        words_are_gaps: bool,
    },
    /// Times. Text that spells a date is read as one.
    Time {
        /// Whether other text is a gap. If not, it is an error.
        words_are_gaps: bool,
        /// The order of day and month, if the training rows showed one.
        order: Option<Order>,
        /// The time zone of the training rows.
        zone: Option<String>,
    },
    /// Categories. Empty text is a gap, and a number matches the text that spells it.
    Category,
    /// The column makes no feature.
    LeftOut(Reason),
}

/// Why a column was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Every cell is a gap.
    Empty,
    /// Every cell is the same, or nearly every one of a column of categories.
    Constant,
    /// No value repeats often enough to learn from, as with names and keys.
    Identifier,
}

/// A cell, in a form that can be looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell<'a> {
    Gap,
    Number(u64),
    Text(&'a str),
    /// In a column of times, what is not one.
    NotATime,
}

impl<'a> Cell<'a> {
    #[inline]
    pub(super) fn number(value: f64) -> Self {
        if value.is_nan() { Self::Gap } else { Self::Number((value + 0.0).to_bits()) }
    }

    pub(super) fn of(category: &'a Category) -> Self {
        match category {
            Category::Gap => Self::Gap,
            Category::Number(value) => Self::number(*value),
            Category::Text(text) => Self::Text(text),
        }
    }

    pub(super) fn to_category(self) -> Category {
        match self {
            Self::Gap | Self::NotATime => Category::Gap,
            Self::Number(bits) => Category::Number(f64::from_bits(bits)),
            Self::Text(text) => Category::Text(text.into()),
        }
    }

    /// The number or the gap that text spells, and otherwise the cell as it is.
    pub(super) fn as_number(self) -> Self {
        let Self::Text(text) = self else { return self };
        let text = text.trim();
        let truth = || ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text));
        // Keys such as 5e91234 would overflow to infinity.
        let plain = text.parse().ok().filter(|value: &f64| value.is_finite());
        match plain.or_else(|| Some(truth()? as f64)).or_else(|| dates::clock(text)) {
            Some(value) => Self::number(value),
            None if is_gap(text) => Self::Gap,
            None => self,
        }
    }

    /// The cell as a time if the day comes first, and if the month does.
    pub(super) fn as_times(self) -> [Self; 2] {
        match self {
            Self::Gap => [self; 2],
            Self::Text(text) if is_gap(text.trim()) => [Self::Gap; 2],
            Self::Text(text) => dates::time(text).map(|time| time.map_or(Self::NotATime, Self::number)),
            _ => [Self::NotATime; 2],
        }
    }
}

fn is_gap(text: &str) -> bool {
    GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text))
}

/// A column as its reading understands it.
pub(super) enum Cells<'a> {
    Numbers(&'a [f64]),
    Coded { entries: Vec<Cell<'a>>, codes: &'a [u32] },
}

impl<'a> Cells<'a> {
    /// Without a reading, the cells are taken as they are.
    pub(super) fn read(name: &str, values: &'a Values, reading: Option<&Reading>) -> Result<Self> {
        let wants_times = matches!(reading, Some(Reading::Time { .. }));
        let text = match values {
            Values::Text(text) | Values::Categories(text) | Values::Levels(text) => text,
            Values::Numbers(cells) | Values::Times { seconds: cells, .. } => {
                let has_times = matches!(values, Values::Times { .. });
                if has_times == wants_times || cells.iter().all(|cell| cell.is_nan()) {
                    return Ok(Self::Numbers(cells));
                }
                let (found, then) = if has_times { ("dates", "none") } else { ("numbers", "dates") };
                return Err(invalid(
                    "X",
                    format!("has {found} in column {name:?}, where the fit had {then}"),
                ));
            }
        };
        let cells = text.entries.iter().map(Cell::of);
        let forgive = |words_are_gaps: bool, cell| match cell {
            Cell::Text(_) | Cell::NotATime if words_are_gaps => Cell::Gap,
            _ => cell,
        };
        let entries = match reading {
            None | Some(Reading::LeftOut(_)) => cells.collect(),
            Some(Reading::Category) => {
                cells.map(|cell| if cell == Cell::Text("") { Cell::Gap } else { cell }).collect()
            }
            Some(Reading::Number { words_are_gaps }) => {
                cells.map(|cell| forgive(*words_are_gaps, cell.as_number())).collect()
            }
            Some(Reading::Time { words_are_gaps, order, .. }) => {
                let times: Vec<_> = cells.map(Cell::as_times).collect();
                let place = usize::from(find_order(name, text, &times, *order)? == Some(Order::MonthFirst));
                times.iter().map(|either| forgive(*words_are_gaps, either[place])).collect()
            }
        };
        Ok(Self::Coded { entries, codes: &text.codes })
    }
}

/// The order of day and month that the dates in use show, or `None` if it makes no difference.
/// `usual` settles dates that could be read either way, unless another one contradicts it.
pub(super) fn find_order(
    name: &str,
    text: &Dictionary,
    times: &[[Cell; 2]],
    usual: Option<Order>,
) -> Result<Option<Order>> {
    if times.iter().all(|[first, second]| first == second) {
        return Ok(usual);
    }
    let (mut day_first, mut month_first, mut either) = (None, None, None);
    for ((entry, times), count) in text.entries.iter().zip(times).zip(text.counts()) {
        let Category::Text(entry) = entry else { continue };
        match times {
            [first, second] if first == second || count == 0 => {}
            [_, Cell::NotATime] => day_first = day_first.or(Some(entry)),
            [Cell::NotATime, _] => month_first = month_first.or(Some(entry)),
            _ => either = either.or(Some(entry)),
        }
    }
    let refuse = |problem: String| {
        Err(invalid(
            "X",
            format!("has in column {name:?} {problem}: write the dates year first, as 2020-04-03"),
        ))
    };
    match (day_first, month_first, either, usual) {
        (Some(day), Some(month), ..) => {
            refuse(format!("both {day:?}, with the day first, and {month:?}, with the month first"))
        }
        (Some(_), ..) => Ok(Some(Order::DayFirst)),
        (_, Some(_), ..) => Ok(Some(Order::MonthFirst)),
        (.., Some(date), None) => refuse(format!("{date:?}, which could have the day or the month first")),
        _ => Ok(usual),
    }
}
