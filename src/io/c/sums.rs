//! A kernel expansion in C: `decide(x, d)`, and `half_width(x)` for a kernel tube.

use super::text::Header;
use crate::data::{Input, Points};
use crate::io::plan::Sums;
use crate::kernel::KernelKind;
use crate::predictor::FittedTube;
use crate::predictor::tube::Bumps;
use crate::runtime::error::{Result, invalid};

/// More features than this are computed where they are used, and not kept on the stack.
const MOST_ON_STACK: usize = 2048;

/// Declares what lets a function read the features, and returns the expression for feature `k`.
fn features(header: &mut Header, count: usize) -> &'static str {
    if count > MOST_ON_STACK {
        return "$feature(x, k)";
    }
    header.line(format!(
        "    $real f[{count}];\n    for (long k = 0; k < {count}; k++) f[k] = $feature(x, k);"
    ));
    "f[k]"
}

/// Declares the centres. Returns the statements that set `s` to the features' squared distance from
/// centre `j`, or else to their product with it.
fn compare(header: &mut Header, centres: &Points, feature: &str, distance: bool) -> String {
    let count = Input::from(centres).columns();
    let add = |centre: &str| match distance {
        true => format!("$real e = {feature} - {centre};\n            s += e * e;"),
        false => format!("s += {feature} * {centre};"),
    };
    let rows = match centres {
        Points::Dense(rows) => {
            header.matrix("centre", rows.view());
            let add = add("centre[j][k]");
            return format!(
                "        $real s = 0;\n        for (long k = 0; k < {count}; k++) {{\n            {add}\n        }}"
            );
        }
        Points::Sparse(rows) => rows,
    };
    header.places("start", rows.starts.iter().copied());
    header.places("index", rows.indices.iter().copied());
    header.reals("entry", rows.values.iter().copied());
    let (mut before, mut inside, mut after) = ("", String::new(), "");
    if distance {
        header.line(format!(
            "    $real norm = 0;\n    for (long k = 0; k < {count}; k++) norm += {feature} * {feature};"
        ));
        inside = format!("\n            shared += {feature} * {feature};");
        (before, after) = (", shared = 0", "\n        if (norm > shared) s += norm - shared;");
    }
    format!(
        "        $real s = 0{before};
        for (long i = start[j]; i < start[j + 1]; i++) {{
            long k = index[i];
            {}{inside}
        }}{after}",
        add("entry[i]")
    )
}

/// The kernel's value, from `s`.
fn kernel(header: &Header, sums: &Sums) -> String {
    let (gamma, kernel) = (header.real(sums.gamma), sums.kernel);
    let argument = format!("{gamma} * s + {}", header.real(kernel.coef0));
    match kernel.kind {
        KernelKind::Rbf => format!("exp~(-{gamma} * s)"),
        KernelKind::PowerExponential if kernel.power == 1.0 => format!("exp~(-{gamma} * sqrt~(s))"),
        KernelKind::PowerExponential => {
            format!("exp~(-{gamma} * pow~(s, {}))", header.real(kernel.power / 2.0))
        }
        KernelKind::Poly => format!("pow~({argument}, {})", header.real(kernel.degree.into())),
        KernelKind::Sigmoid => format!("tanh~({argument})"),
        KernelKind::Linear | KernelKind::Precomputed => "s".into(),
    }
}

pub(super) fn define(header: &mut Header, sums: &Sums, count: usize) -> Result<()> {
    let Some(centres) = &sums.centres else {
        return Err(invalid("model", "has a precomputed kernel, which C cannot evaluate: export it to ONNX"));
    };
    let outputs = sums.intercepts.len();
    header.function("The decision values of the row x.", "void $decide(const @FLOAT *x, $real *d)");
    let is_constant = sums.groups.is_empty() && sums.linear.is_none();
    let feature = if is_constant { "" } else { features(header, count) };
    header.line(format!("    for (long o = 0; o < {outputs}; o++) d[o] = 0;"));
    if !sums.groups.is_empty() {
        terms(header, sums, centres, feature);
    }
    if let Some(linear) = &sums.linear {
        header.matrix("linear", linear.view());
        header.line(format!(
            "    for (long o = 0; o < {outputs}; o++)\n        for (long k = 0; k < {count}; k++) d[o] += linear[o][k] * {feature};"
        ));
    }
    header.reals("intercept", sums.intercepts.iter().copied());
    header.line(format!("    for (long o = 0; o < {outputs}; o++) d[o] += intercept[o];"));
    header.line(if is_constant { "    (void)x;\n}" } else { "}" });
    Ok(())
}

fn terms(header: &mut Header, sums: &Sums, centres: &Points, feature: &str) {
    let ((rows, terms), classes) = (sums.coefficients.dim(), sums.groups.len());
    let compare = compare(header, centres, feature, sums.is_distance());
    header.matrix("weight", sums.coefficients.t());
    let mut add = format!("        for (long o = 0; o < {rows}; o++) d[o] += weight[j][o] * s;");
    if classes > 1 {
        header.places("end", sums.groups.iter().map(|group| group.end));
        header.line("    long own = 0;");
        add = format!(
            "        /* A term of the class `own` has a weight in each pair (a, b) with another. */
        while (j >= end[own]) own++;
        for (long o = 0; o < {rows}; o++) {{
            long a = o < own ? o : own, b = o < own ? own : o + 1;
            d[a * ({} - a) / 2 + b - a - 1] += weight[j][o] * s;
        }}",
            2 * classes - 1
        );
    }
    let value = Some(kernel(header, sums)).filter(|value| value != "s");
    let apply = value.map_or(String::new(), |value| format!("        s = {value};\n"));
    header.line(format!("    for (long j = 0; j < {terms}; j++) {{\n{compare}\n{apply}{add}\n    }}"));
}

pub(super) fn half_width(header: &mut Header, tube: &FittedTube, bumps: &Bumps) {
    header.function("The half-width of the tube at the row x.", "$real $half_width(const @FLOAT *x)");
    let feature = features(header, Input::from(&bumps.centres).columns());
    let (compare, count) = (compare(header, &bumps.centres, feature, true), tube.coefficients.len());
    header.reals("weight", tube.coefficients.iter().copied());
    let [constant, bandwidth, reach, far] =
        [tube.constant, bumps.bandwidth, bumps.reach, bumps.far].map(|value| header.real(value));
    header.line(format!(
        "    $real nearest = ($real)INFINITY, total = 0, weighted = 0;
    for (long j = 0; j < {count}; j++) {{
{compare}
        /* Heights are relative to the nearest bump so far. */
        $real ratio = exp~(-fabs~(s - nearest) / {bandwidth});
        if (s < nearest) {{
            nearest = s;
            total = total * ratio + 1;
            weighted = weighted * ratio + weight[j];
        }} else {{
            total += ratio;
            weighted += weight[j] * ratio;
        }}
    }}
    $real width = {constant} + weighted / total, beyond = nearest / {reach} - 1;
    if (beyond >= 1) return width > {far} ? width : {far};
    return beyond > 0 && width < {far} ? width + beyond * ({far} - width) : width;
}}"
    ));
}
