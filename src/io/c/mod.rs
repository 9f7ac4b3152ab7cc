//! Export as one C99 header, which also compiles as C++.

mod classes;
mod columns;
mod features;
mod learned;
mod output;
mod sums;
mod text;

use super::plan::{Body, Plan};
use crate::predictor::Predictor;
use crate::runtime::Context;
use crate::runtime::error::{Result, require};
use text::Header;

/// The header's own upper-case names, which no column, category or class may take.
const RESERVED: [&str; 9] = [
    "LEANSVM_H",
    "FLOAT",
    "FEATURES",
    "UNKNOWN",
    "CLASSES",
    "DECISIONS",
    "RESPONSES",
    "QUANTILES",
    "COVERAGE",
];

impl Predictor {
    /// The text of a C header that predicts as this does, with every name starting with `name`.
    ///
    /// It has only `static const` data, allocates nothing and includes only `<math.h>`. It computes in
    /// `float` if that stays within 1e-4 of the predictions' spread, and else in `double`.
    pub fn to_c(&self, name: &str, context: &Context) -> Result<String> {
        let identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        require(
            identifier,
            "name",
            "an ASCII letter followed by letters, digits and _",
            format!("{name:?}"),
        )?;
        let plan = Plan::new(self, true, context)?;
        let mut text = Header::new(name, plan.is_single(), &RESERVED);
        let header = &mut text;
        header.line(preamble(&plan, self.n_terms()));
        columns::declare(header, &plan.features);
        features::define(header, &plan.features);
        match &plan.body {
            Body::Sums(sums) => sums::define(header, sums, plan.features.rules.len())?,
            Body::Learned(terms) => learned::define(header, terms),
        }
        output::define(header, &plan);
        header.line("\n#endif");
        Ok(text.finish())
    }
}

fn preamble(plan: &Plan, terms: usize) -> String {
    let (version, real) = (env!("CARGO_PKG_VERSION"), if plan.is_single() { "float" } else { "double" });
    format!(
        "/* A model with {terms} terms, exported by leansvm {version}. It computes in {real}.
 *
 * Call the functions at the end of this file. Each takes a row x of @FEATURES values, in which NAN
 * is a gap. For a row that the model refuses, every value is NAN and a class is -1.
 * Link with -lm, and do not compile with -ffast-math, which breaks the tests for NAN. */
#ifndef @LEANSVM_H
#define @LEANSVM_H

#include <math.h>

/* The type of x and of the results. Define it as double if they need more than seven digits. */
#ifndef @FLOAT
#define @FLOAT float
#endif

#define @FEATURES {}

typedef {real} $real;",
        plan.features.columns.len()
    )
}
