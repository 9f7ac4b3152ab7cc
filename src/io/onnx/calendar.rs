//! The parts of a time, in whole-number arithmetic.
//!
//! Days are counted from 1 March of year 0, so that a leap day ends its year, and 400 years are an era.

use super::graph::{Node, Type};
use crate::predictor::Part;

const DAY: f64 = 86_400.0;
/// 1 January 1970 in that count, which starts on a Wednesday.
const EPOCH: f64 = 719_468.0;
const ERA: f64 = 146_097.0;

/// A part of each of these seconds since 1970. A gap stays one.
pub(super) fn part(seconds: Node<'_>, part: Part) -> Node<'_> {
    let count = || ((seconds.or_unless(seconds.is_present(), 0.0) + EPOCH * DAY) / DAY).cast(Type::Integer);
    let date = || {
        let day = count().with("Mod", ERA);
        let year = (day - day / 1460.0 + day / 36_524.0 - day / (ERA - 1.0)) / 365.0;
        let day = day - (year * 365.0 + year / 4.0 - year / 100.0);
        (year, (day * 5.0 + 2.0) / 153.0, day)
    };
    let whole = match part {
        Part::Cell => return seconds,
        Part::Days => return seconds / DAY,
        Part::TimeOfDay => return (seconds - (count().cast(Type::Double) - EPOCH) * DAY) / 3600.0,
        Part::Weekday => (count() + 2.0).with("Mod", 7.0),
        Part::Month => (date().1 + 2.0).with("Mod", 12.0) + 1.0,
        Part::DayOfMonth => {
            let (_, month, day) = date();
            day - (month * 153.0 + 2.0) / 5.0 + 1.0
        }
        Part::DayOfYear => {
            let (year, month, day) = date();
            let divides = |period: f64| year.with("Mod", period).is("Equal", 0.0).cast(Type::Integer);
            let leap = divides(4.0) - divides(100.0) + divides(400.0);
            (day + leap + 60.0).or_unless(month.is("Less", 10.0), day - 305.0)
        }
    };
    whole.cast(Type::Double).or_unless(seconds.is_present(), seconds)
}
