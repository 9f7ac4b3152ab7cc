//! How a C program finds each column's place in x, and each category's code.

use super::text::Header;
use crate::data::Category;
use crate::io::plan::{Column, Features};

/// The categories of a column that takes their codes, which are their places here.
pub(super) fn coded<'a>(column: &'a Column) -> &'a [&'a Category] {
    match column {
        Column::Text(categories) | Column::Identifier(categories) => categories,
        Column::Number | Column::Time => &[],
    }
}

pub(super) fn declare(header: &mut Header, features: &Features) {
    let Some(names) = features.names else { return };
    let places: Vec<String> = names.iter().map(|name| header.identifier(&["column", name])).collect();
    header.enumeration("Each column's place in x.", places.clone());
    for ((column, name), place) in features.columns.iter().zip(names).zip(&places) {
        if *column == Column::Time {
            header.line(format!("\n/* x[{place}] is in seconds since 1970, on the local clock. */"));
        } else if !coded(column).is_empty() {
            let codes = coded(column)
                .iter()
                .map(|category| header.identifier(&[name, &category.spelling()]))
                .collect();
            header.enumeration(&format!("The codes for x[{place}]."), codes);
        }
    }
    header.function("The name of a column, or null.", "const char *$column_name(long column)");
    header.strings("names", names.iter().cloned());
    header.line("    return column >= 0 && column < @FEATURES ? names[column] : 0;\n}");
    if features.columns.iter().any(|column| !coded(column).is_empty()) {
        look_up(header, &features.columns);
    }
}

fn look_up(header: &mut Header, columns: &[Column]) {
    header.line("\n/* The code for any other category. */\n#define @UNKNOWN (-1)");
    header.function(
        "The code of a column's category, from its text in UTF-8.",
        "long $code(long column, const char *text)",
    );
    // A null inside a text would end it early, and make it match another.
    let texts = columns.iter().flat_map(coded).map(|category| category.spelling());
    header.strings("texts", texts.map(|text| text.replace('\0', "\u{fffd}")));
    header.ends("first", columns.iter().map(|column| coded(column).len()));
    header.line(
        "    if (column < 0 || column >= @FEATURES) return @UNKNOWN;
    for (long k = first[column]; k < first[column + 1]; k++) {
        long i = 0;
        while (text[i] && text[i] == texts[k][i]) i++;
        if (text[i] == texts[k][i]) return k - first[column];
    }
    return @UNKNOWN;
}",
    );
}
