//! Dates and times: reading them from text, and their calendar parts.
//!
//! A time is a count of seconds since the start of 1970, on the local clock. An offset from UTC in the
//! text is passed over, since the hour and the weekday that matter are the local ones.

use std::sync::LazyLock;

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveDate, ParseResult, Timelike, Weekday};
use serde::{Deserialize, Serialize};

const DAY: f64 = 86_400.0;

/// How to read a date such as 03/04/2020.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The third of April.
    DayFirst,
    /// The fourth of March.
    MonthFirst,
}

/// What a step takes from its column's cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The cell itself. The other parts are for times.
    #[default]
    Cell,
    /// Days since the start of 1970, with their fraction.
    Days,
    /// 1 to 366.
    DayOfYear,
    /// 1 to 31.
    DayOfMonth,
    /// 0 for Monday to 6 for Sunday.
    Weekday,
    /// 1 to 12.
    Month,
    /// Hours since midnight, with their fraction.
    TimeOfDay,
}

impl Part {
    pub(super) const OF_TIMES: [Self; 6] =
        [Self::Days, Self::DayOfYear, Self::DayOfMonth, Self::Weekday, Self::Month, Self::TimeOfDay];

    /// This part of a number or a time. NaN for a time beyond the calendar.
    #[inline]
    pub fn of(self, value: f64) -> f64 {
        let calendar = |part: fn(&NaiveDate) -> u32| {
            let date = NaiveDate::from_epoch_days((value / DAY).floor() as i32);
            date.filter(|_| !value.is_nan()).map_or(f64::NAN, |date| part(&date).into())
        };
        match self {
            Self::Cell => value,
            Self::Days => value / DAY,
            Self::DayOfYear => calendar(NaiveDate::ordinal),
            Self::DayOfMonth => calendar(NaiveDate::day),
            Self::Weekday => calendar(|date| date.weekday().num_days_from_monday()),
            Self::Month => calendar(NaiveDate::month),
            Self::TimeOfDay => value.rem_euclid(DAY) / 3600.0,
        }
    }

    pub(super) fn is_cell(&self) -> bool {
        *self == Self::Cell
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cell => "",
            Self::Days => "_days",
            Self::DayOfYear => "_day_of_year",
            Self::DayOfMonth => "_day_of_month",
            Self::Weekday => "_weekday",
            Self::Month => "_month",
            Self::TimeOfDay => "_time_of_day",
        }
    }
}

type Formats = LazyLock<Vec<Vec<Item<'static>>>>;

fn compile(formats: &[&'static str]) -> Vec<Vec<Item<'static>>> {
    formats.iter().map(|format| StrftimeItems::new(format).collect()).collect()
}

/// The forms that can be read in one way only. `%B` takes a month's name, short or long.
static CLEAR: Formats = LazyLock::new(|| {
    let named = ["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y", "%d%B%Y", "%B %Y", "%B-%Y"];
    let periods = ["%Y-%m", "%Y %B", "%Y Q%q", "%Y-Q%q", "Q%q %Y", "%G W%V", "%G-W%V"];
    compile(&[&["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"][..], &named, &periods].concat())
});
static DAY_FIRST: Formats = LazyLock::new(|| compile(&["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"]));
static MONTH_FIRST: Formats = LazyLock::new(|| compile(&["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]));
static CLOCK: Formats = LazyLock::new(|| compile(&["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"]));
static OFFSET: Formats = LazyLock::new(|| compile(&["%#z"]));

/// The first result that `finish` makes of a format's fields and the text after them.
fn parse<T>(text: &str, formats: &Formats, finish: impl Fn(&mut Parsed, &str) -> Option<T>) -> Option<T> {
    formats.iter().find_map(|format| {
        let mut fields = Parsed::new();
        let rest = parse_and_remainder(&mut fields, text, format.iter()).ok()?;
        finish(&mut fields, rest)
    })
}

/// A time of day, such as 13:45 or 1:45 PM, in seconds since midnight.
pub(super) fn clock(text: &str) -> Option<f64> {
    parse(text, &CLOCK, |fields, rest| {
        let rest = rest.trim_start();
        let ends = ["", "UTC", "GMT"].contains(&rest)
            || parse(rest, &OFFSET, |_, rest| rest.is_empty().then_some(())).is_some();
        let time = fields.to_naive_time().ok().filter(|_| ends)?;
        Some(f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9)
    })
}

/// A week, a month or a quarter stands for its first day.
fn start_period(fields: &mut Parsed) -> ParseResult<()> {
    if fields.isoweek().is_some() {
        return fields.set_weekday(Weekday::Mon);
    }
    if let Some(quarter) = fields.quarter() {
        fields.set_month((3 * quarter - 2).into())?;
    }
    fields.set_day(fields.day().unwrap_or(1).into())
}

/// The time that the text spells if the day comes first, and if the month does.
pub(super) fn time(text: &str) -> [Option<f64>; 2] {
    let read = |formats| {
        parse(text.trim(), formats, |fields, rest| {
            // `%Y` would take the 20 of 1/2/20 for a year.
            if fields.year().or(fields.isoyear()).is_some_and(|year| !(1000..=9999).contains(&year)) {
                return None;
            }
            let since_midnight = match rest {
                "" => 0.0,
                _ => clock(rest.strip_prefix(['T', ' ', ','])?.trim_start())?,
            };
            start_period(fields).ok()?;
            Some(f64::from(fields.to_naive_date().ok()?.to_epoch_days()) * DAY + since_midnight)
        })
    };
    match read(&CLEAR) {
        None => [read(&DAY_FIRST), read(&MONTH_FIRST)],
        clear => [clear; 2],
    }
}
