//! The transform in C: `feature(x, k)` and `accepts(x)`. A table that changes nothing is left out.

use rustc_hash::FxHashMap;

use super::columns::coded;
use super::text::{Header, literal};
use crate::data::Category;
use crate::io::plan::{Column, Features, Rule};
use crate::predictor::Part;

/// Days are counted from 1 March of year 0, so that a leap day ends its year, and 400 years are an era.
const CALENDAR: &str = "    double days = floor(seconds / 86400);
    if (!(fabs(days) < 7e5 + 2e6 * (days > 0))) return isnan(days) ? days : (double)INFINITY;
    long day = ((long)days + 719468) % 146097;
    long year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= 365 * year + year / 4 - year / 100;
    long month = (5 * day + 2) / 153;
    int leap = year % 4 == 0 && (year % 100 != 0 || year == 0);
    switch (part) {
    case 1: return seconds / 86400;
    case 2: return (double)(month < 10 ? day + 60 + leap : day - 305);
    case 3: return (double)(day - (153 * month + 2) / 5 + 1);
    case 4: return (double)(((long)days + 719470) % 7);
    case 5: return (double)(month < 10 ? month + 3 : month - 9);
    default: return (seconds - 86400 * days) / 3600;
    }
}";

/// The case of `CALENDAR` that computes a part, or 0 for the cell itself.
fn case(part: Part) -> usize {
    match part {
        Part::Cell => 0,
        Part::Days => 1,
        Part::DayOfYear => 2,
        Part::DayOfMonth => 3,
        Part::Weekday => 4,
        Part::Month => 5,
        Part::TimeOfDay => 6,
    }
}

pub(super) fn define(header: &mut Header, features: &Features) {
    let has_times = features.columns.contains(&Column::Time);
    if has_times {
        header
            .function("A part of a time, such as its weekday.", "double $calendar(double seconds, int part)");
        header.line(CALENDAR);
    }
    header.function(
        "Feature k of the row x. Infinity refuses the row.",
        "$real $feature(const @FLOAT *x, long k)",
    );
    if features.all().next().is_none() {
        header.line("    return ($real)x[k];\n}");
    } else {
        feature(header, features, has_times);
    }
    let (count, guards) = (features.rules.len(), features.guards.len());
    header.function("Whether the model can predict the row x.", "int $accepts(const @FLOAT *x)");
    header.line(format!(
        "    for (long k = 0; k < {count}; k++)\n        if (isinf($feature(x, k))) return 0;"
    ));
    if guards > 0 {
        header.line(format!(
            "    for (long k = {count}; k < {}; k++)\n        if ($feature(x, k) < 1) return 0;",
            count + guards
        ));
    }
    header.line("    return 1;\n}");
}

fn feature(header: &mut Header, features: &Features, has_times: bool) {
    let rules = || features.all();
    let mut steps = Vec::new();
    let in_order = rules().enumerate().all(|(k, rule)| rule.column == k);
    if !in_order {
        header.places("column", rules().map(|rule| rule.column));
    }
    let (kind, place) = (
        if has_times || !header.single { "double" } else { "@FLOAT" },
        if in_order { "k" } else { "column[k]" },
    );
    steps.push(format!("{kind} cell = ({kind})x[{place}];"));
    if has_times {
        header.places("part", rules().map(|rule| case(rule.part)));
        steps.push("if (part[k]) cell = $calendar(cell, part[k]);".into());
    }
    let gaps: Vec<String> = rules().map(|rule| header.real(rule.filled())).collect();
    if gaps.iter().all(|gap| *gap == gaps[0]) {
        steps.push(format!("if (isnan(cell)) return ($real){};", gaps[0]));
    } else {
        header.array("$real gap[]", gaps);
        steps.push("if (isnan(cell)) return gap[k];".into());
    }
    if rules().any(|rule| rule.keys.is_some()) {
        keys(header, features);
        steps.push(format!(
            "if (first[k] < first[k + 1] && !isinf(cell)) {{
        long place = first[k + 1] - first[k];
        while (place > 0 && cell != ({kind})keys[first[k] + place - 1]) place--;
        cell = ({kind})place;
    }}"
        ));
    }
    let mut value = String::from("($real)cell");
    if rules().any(|rule| rule.scaling.offset != 0.0) {
        header.reals("offset", rules().map(|rule| rule.scaling.offset));
        value = format!("($real)(cell - ({kind})offset[k])");
    }
    if rules().any(|rule| rule.scaling.scale != 1.0) {
        header.reals("scale", rules().map(|rule| rule.scaling.scale));
        value += " / scale[k]";
    }
    header.line(format!("    {}\n    return {value};\n}}", steps.join("\n    ")));
}

/// The values of x that stand for each rule's keys. NAN matches nothing.
fn keys(header: &mut Header, features: &Features) {
    let places = |(column, kind)| {
        coded(kind).iter().enumerate().map(move |(code, key)| ((column, format!("{key:?}")), code))
    };
    let codes: FxHashMap<_, _> = features.columns.iter().enumerate().flat_map(places).collect();
    let value = |rule: &Rule, key: &Category| match (codes.get(&(rule.column, format!("{key:?}"))), key) {
        (Some(&code), _) => code as f64,
        (None, Category::Number(value)) => *value,
        _ => f64::NAN,
    };
    let (mut values, mut first) = (Vec::new(), vec![0]);
    for rule in features.all() {
        match &rule.keys {
            Some(keys) if keys.is_empty() => values.push(f64::NAN),
            keys => values.extend(keys.iter().flatten().map(|key| value(rule, key))),
        }
        first.push(values.len());
    }
    header.array("@FLOAT keys[]", values.into_iter().map(|value| literal(value, false)));
    header.places("first", first);
}
