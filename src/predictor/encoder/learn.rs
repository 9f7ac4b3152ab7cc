//! Learning what a table's columns are, and which features they make.
//!
//! Every choice rests on counts and sorted values, so the order of the rows changes nothing.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::reading::{Cell, Cells, find_order};
use super::{Encoder, Part, Reading, Reason, Scaling, Step};
use crate::data::{Category, Dictionary, Table, Values};
use crate::runtime::error::{Result, invalid};
use crate::runtime::{Context, Runtime};

/// A category needs this many rows, or a tenth of the rows if that is fewer.
const FEWEST_ROWS: usize = 3;
/// In a column whose values hardly repeat, chance alone makes small groups, so more rows are needed.
const FEWEST_ROWS_AMONG_KEYS: usize = 12;
const MOST_CATEGORIES: usize = 1024;
/// Words are gaps in a column that has this many distinct numbers or dates for each distinct word.
/// That admits "unknown" among amounts, and leaves 1, 2, "3+" as categories.
const VALUES_PER_WORD: usize = 15;

/// The features that a model wants.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Coded,
    Scaled,
}

impl Encoder {
    /// Learns one feature for each column, and several for a time: numbers in their own units, with
    /// NaN for a gap, and categories as codes.
    pub fn learn_coded(table: &Table, context: &Context) -> Result<Self> {
        learn(&Runtime::start(context)?, table, Form::Coded)
    }

    /// Learns the same columns for a kernel with one length scale: numbers standardised, with the
    /// median for a gap, and an indicator for each category.
    pub fn learn_scaled(table: &Table, context: &Context) -> Result<Self> {
        learn(&Runtime::start(context)?, table, Form::Scaled)
    }
}

fn learn(runtime: &Runtime, table: &Table, form: Form) -> Result<Encoder> {
    table.by_name()?;
    let mut learned = vec![(Reading::Category, Vec::new()); table.columns.len()];
    let nanoseconds = 10.0 * (table.rows() * learned.len()) as f64;
    runtime.each(learned.iter_mut().enumerate(), nanoseconds, |(column, out)| {
        let (name, values) = &table.columns[column];
        *out = Column { column, name, values, form }.learn()?;
        Ok(())
    })?;
    let (readings, steps): (_, Vec<_>) = learned.into_iter().unzip();
    let columns = table.columns.iter().map(|column| column.0.clone()).collect();
    Ok(Encoder { columns, readings, steps: steps.into_iter().flatten().collect() })
}

struct Column<'a> {
    column: usize,
    name: &'a str,
    values: &'a Values,
    form: Form,
}

impl Column<'_> {
    fn learn(&self) -> Result<(Reading, Vec<Step>)> {
        let reading = match self.values {
            Values::Numbers(_) => Reading::Number { words_are_gaps: false },
            Values::Times { zone, .. } => {
                Reading::Time { words_are_gaps: false, order: None, zone: zone.clone() }
            }
            Values::Text(text) => self.recognise(text)?,
            Values::Categories(_) | Values::Levels(_) => Reading::Category,
        };
        let steps = match Cells::read(self.name, self.values, Some(&reading))? {
            Cells::Numbers(values) => self.quantities(&reading, values)?,
            Cells::Coded { entries, codes } if reading == Reading::Category => {
                let mut counts = vec![0; entries.len()];
                codes.iter().for_each(|&code| counts[code as usize] += 1);
                self.categories(Part::Cell, entries.into_iter().zip(counts)).map(|step| vec![step])
            }
            Cells::Coded { entries, codes } => {
                let value = |&code: &u32| match entries[code as usize] {
                    Cell::Number(bits) => f64::from_bits(bits),
                    _ => f64::NAN,
                };
                self.quantities(&reading, &codes.iter().map(value).collect::<Vec<_>>())?
            }
        };
        Ok(steps.map_or_else(|reason| (Reading::LeftOut(reason), Vec::new()), |steps| (reading, steps)))
    }

    /// Whether text spells numbers, times or neither.
    fn recognise(&self, text: &Dictionary) -> Result<Reading> {
        let used = text.entries.iter().zip(text.counts()).filter(|entry| entry.1 > 0);
        let used: Vec<_> = used.map(|entry| Cell::of(entry.0)).collect();
        // `Some(words_are_gaps)` if enough entries can be read. Hopeless columns are left early.
        let readable = |read: for<'c> fn(Cell<'c>) -> Cell<'c>| {
            let (mut values, mut words) = (0, 0);
            for &cell in &used {
                match read(cell) {
                    Cell::Gap => {}
                    Cell::Number(_) => values += 1,
                    _ if words * VALUES_PER_WORD > used.len() => return None,
                    _ => words += 1,
                }
            }
            (values > 0 && values >= words * VALUES_PER_WORD).then_some(words > 0)
        };
        if let Some(words_are_gaps) = readable(|cell| cell.as_number()) {
            return Ok(Reading::Number { words_are_gaps });
        }
        let Some(words_are_gaps) = readable(|cell| match cell.as_times() {
            [Cell::NotATime, time] | [time, _] => time,
        }) else {
            return Ok(Reading::Category);
        };
        let times: Vec<_> = text.entries.iter().map(|entry| Cell::of(entry).as_times()).collect();
        Ok(Reading::Time { words_are_gaps, order: find_order(self.name, text, &times, None)?, zone: None })
    }

    /// The steps of a column of numbers or times.
    fn quantities(&self, reading: &Reading, values: &[f64]) -> Result<Steps> {
        if let Some(row) = values.iter().position(|value| value.is_infinite()) {
            return Err(invalid("X", format!("contains infinity, in column {:?}, row {row}", self.name)));
        }
        let varies = |part: Part| {
            let mut filled = values.iter().map(|&value| part.of(value)).filter(|value| !value.is_nan());
            filled.next().map(|first| filled.any(|value| value != first))
        };
        let parts = if matches!(reading, Reading::Time { .. }) { &Part::OF_TIMES[..] } else { &[Part::Cell] };
        Ok(match varies(parts[0]) {
            None => Err(Reason::Empty),
            Some(false) if !values.iter().any(|value| value.is_nan()) => Err(Reason::Constant),
            // Only the gaps tell the rows apart, and a median would hide them.
            Some(false) if self.form == Form::Scaled => Ok(vec![self.coded(parts[0], vec![Category::Gap])]),
            Some(false) => Ok(vec![self.number(parts[0], values)]),
            Some(true) => {
                let step = |&part: &Part| match part {
                    Part::Weekday | Part::Month => {
                        let cells = values.iter().map(|&value| (Cell::number(part.of(value)), 1));
                        self.categories(part, cells).ok()
                    }
                    _ => Some(self.number(part, values)),
                };
                Ok(parts.iter().filter(|&&part| varies(part) == Some(true)).filter_map(step).collect())
            }
        })
    }

    fn number(&self, part: Part, values: &[f64]) -> Step {
        if self.form == Form::Coded {
            return Step::Raw { column: self.column, part };
        }
        let mut sorted: Vec<f64> = values.iter().map(|&value| part.of(value)).collect();
        sorted.retain(|value| !value.is_nan());
        sorted.sort_unstable_by(f64::total_cmp);
        let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        // Moments about the median, where the filled gaps add nothing, in units that cannot overflow.
        let unit = (sorted[sorted.len() - 1] / 2.0 - sorted[0] / 2.0).max(f64::MIN_POSITIVE);
        let moment = |power| {
            let terms = sorted.iter().map(|value| ((value / 2.0 - median / 2.0) / unit).powi(power));
            terms.sum::<f64>() / values.len() as f64
        };
        let (mean, square) = (moment(1), moment(2));
        let scaling = Scaling {
            offset: median + 2.0 * mean * unit,
            scale: (2.0 * (square - mean * mean).sqrt() * unit).max(f64::MIN_POSITIVE),
        };
        Step::Number { column: self.column, part, fill: Some(median), scaling }
    }

    /// The step for the categories that are common enough, given cells with their numbers of rows.
    fn categories<'c>(
        &self,
        part: Part,
        cells: impl Iterator<Item = (Cell<'c>, usize)>,
    ) -> std::result::Result<Step, Reason> {
        let mut counts = FxHashMap::<Cell, usize>::default();
        cells.filter(|cell| cell.1 > 0).for_each(|(cell, count)| *counts.entry(cell).or_default() += count);
        let (rows, gaps) = (self.values.rows(), counts.get(&Cell::Gap).copied().unwrap_or(0));
        let (filled, distinct) = (rows - gaps, counts.len() - usize::from(gaps > 0));
        // A lean model switches off a column that is only noise, and an exact one cannot.
        let is_diffuse = distinct > 50 && 4 * distinct > filled && matches!(self.form, Form::Scaled);
        let keys = (distinct > 10 && 10 * distinct > 9 * filled) || is_diffuse;
        let fewest = match self.values {
            Values::Levels(_) => 1,
            _ if keys => FEWEST_ROWS_AMONG_KEYS,
            _ => FEWEST_ROWS.min(rows / 10),
        };
        let common = counts.into_iter().filter(|cell| cell.1 >= fewest);
        let mut common: Vec<_> = common.map(|(cell, count)| (count, cell.to_category())).collect();
        common.sort_unstable_by(|a, b| b.0.cmp(&a.0).then_with(|| by_value(&a.1, &b.1)));
        common.truncate(MOST_CATEGORIES);
        // The rare values together make one more category.
        let rare = rows - common.iter().map(|category| category.0).sum::<usize>();
        if common.len() + usize::from(rare >= fewest.max(1)) < 2 {
            return Err(match distinct {
                0 => Reason::Empty,
                _ if keys || common.is_empty() => Reason::Identifier,
                _ => Reason::Constant,
            });
        }
        let mut categories: Vec<_> = common.into_iter().map(|category| category.1).collect();
        categories.sort_unstable_by(by_value);
        Ok(self.coded(part, categories))
    }

    fn coded(&self, part: Part, categories: Vec<Category>) -> Step {
        let column = self.column;
        if self.form == Form::Coded {
            return Step::Code { column, part, categories };
        }
        let categories = categories.into_iter().map(|category| (category, Some(Scaling::NONE))).collect();
        Step::OneHot { column, part, fill: Category::Gap, categories, refuse_unknown: false }
    }
}

/// A column's steps, or why it has none.
type Steps = std::result::Result<Vec<Step>, Reason>;

/// Text is first compared without the spaces around it, which depend on how a file was saved.
fn by_value(a: &Category, b: &Category) -> Ordering {
    match (a, b) {
        (Category::Text(a), Category::Text(b)) => (a.trim(), a).cmp(&(b.trim(), b)),
        _ => a.partial_cmp(b).unwrap_or(Ordering::Equal),
    }
}
