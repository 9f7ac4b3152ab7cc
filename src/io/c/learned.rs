//! Learned terms in C: `curve(x, k)` and `decide(x, d)`. The arrays of all kernels lie end to end.

use half::f16;
use rustc_hash::FxHashMap;

use super::text::{Header, literal};
use crate::io::plan::{Learned, Line};

/// How the numbers that shape a kernel are stored: in two bytes each if that holds them exactly.
#[derive(Clone, Copy)]
struct Storage {
    halves: bool,
}

impl Storage {
    /// Defines the type `stored`, and `load`, which reads one.
    fn define(header: &mut Header, mut values: impl Iterator<Item = f32>) -> Self {
        let halves = values.all(|value| f16::from_f32(value).to_f32() == value);
        header.line(format!("\ntypedef {} $stored;", if halves { "unsigned short" } else { "float" }));
        let comment =
            if halves { "The value of an IEEE 754 half-precision number." } else { "A stored number." };
        header.function(comment, "$real $load($stored number)");
        header.line(match halves {
            true => {
                "    int exponent = number >> 10 & 31, digits = (number & 1023) + (exponent ? 1024 : 0);
    return ($real)(number >> 15 ? -digits : digits) * ($real)(1L << (exponent ? exponent : 1)) / 33554432;
}"
            }
            false => "    return ($real)number;\n}",
        });
        Self { halves }
    }

    fn array(self, header: &mut Header, name: &str, values: impl Iterator<Item = f32>) {
        let item = |value: f32| match self.halves {
            true => format!("{:#06x}", f16::from_f32(value).to_bits()),
            false => literal(value.into(), true),
        };
        header.array(format!("$stored {name}[]"), values.map(item));
    }
}

/// For each kernel: a row of the metric for each curve, then each term's centre and sharpness in turn.
fn shapes<'a>(learned: &'a Learned) -> impl Iterator<Item = f32> + 'a {
    learned.kernels.iter().flat_map(|(kernel, _)| {
        let terms = kernel.centres.iter().zip(&kernel.sharpness).flat_map(|(&c, &s)| [c, s]);
        kernel.metric.iter().copied().chain(terms)
    })
}

pub(super) fn define(header: &mut Header, learned: &Learned) {
    let (outputs, kernels) = (learned.intercepts.len(), || learned.kernels.iter().map(|kernel| kernel.0));
    let has_curves = learned.lines().next().is_some();
    let values = learned.lines().flat_map(|line| line.values).copied();
    let storage = has_curves.then(|| Storage::define(header, shapes(learned).chain(values)));
    storage.iter().for_each(|&storage| curve(header, learned, storage));
    header.function("The decision values of the row x.", "void $decide(const @FLOAT *x, $real *d)");
    header.line(format!("    for (long o = 0; o < {outputs}; o++) d[o] = 0;"));
    if let Some(storage) = storage {
        let curves = header.by_kernel("curves", learned.kernels.iter().map(|kernel| kernel.1.len()));
        let rank = header.by_kernel("rank", kernels().map(|kernel| kernel.rank()));
        let terms = header.by_kernel("terms", kernels().map(|kernel| kernel.n_terms()));
        header.line("    /* For each kernel: a row of the metric for each curve, then each term's centre and sharpness in turn. */");
        storage.array(header, "shapes", shapes(learned));
        header.line("    /* For each kernel: the weights of each curve, then those of each term. */");
        header.reals(
            "weights",
            kernels()
                .flat_map(|kernel| kernel.linear.t().into_iter().chain(kernel.coefficients.t()))
                .copied(),
        );
        let (count, longest) =
            (learned.kernels.len(), kernels().map(|kernel| kernel.rank()).fold(1, usize::max));
        header.line(format!(
            "    const $stored *shape = shapes;
    const $real *weight = weights;
    for (long m = 0, k = 0; m < {count}; m++) {{
        $real z[{longest}];
        for (long r = 0; r < {longest}; r++) z[r] = 0;
        for (long j = 0; j < {curves}; j++) {{
            $real u = $curve(x, k++);
            for (long r = 0; r < {rank}; r++) z[r] += $load(*shape++) * u;
            for (long o = 0; o < {outputs}; o++) d[o] += *weight++ * u;
        }}
        for (long j = 0; j < {terms}; j++) {{
            $real s = 0;
            for (long r = 0; r < {rank}; r++, shape += 2) {{
                $real e = z[r] - $load(shape[0]);
                s += $load(shape[1]) * e * e;
            }}
            s = exp~(-s);
            for (long o = 0; o < {outputs}; o++) d[o] += *weight++ * s;
        }}
    }}"
        ));
    }
    header.reals("intercept", learned.intercepts.iter().copied());
    header.line(format!("    for (long o = 0; o < {outputs}; o++) d[o] += intercept[o];"));
    header.line(if has_curves { "}" } else { "    (void)x;\n}" });
}

impl Header {
    /// The expression for a size of kernel `m`: a number if all kernels agree, and else a table's entry.
    fn by_kernel(&mut self, name: &str, sizes: impl Iterator<Item = usize>) -> String {
        let sizes: Vec<usize> = sizes.collect();
        if sizes.iter().all(|&size| size == sizes[0]) {
            return sizes[0].to_string();
        }
        self.places(name, sizes);
        format!("{name}[m]")
    }
}

fn curve(header: &mut Header, learned: &Learned, storage: Storage) {
    header.function(
        "Curve k at the row x. It is linear between its knots.",
        "$real $curve(const @FLOAT *x, long k)",
    );
    let (mut knots, mut stored) = (Vec::new(), FxHashMap::<Vec<u64>, usize>::default());
    // Curves that have the same knots share them.
    let place = |line: &Line| {
        *stored.entry(line.knots.iter().map(|knot| knot.to_bits()).collect()).or_insert_with(|| {
            knots.extend(&line.knots);
            knots.len() - line.knots.len()
        })
    };
    let lines = || learned.lines();
    header.places("first_knot", lines().map(place));
    header.places("knot_count", lines().map(|line| line.knots.len()));
    header.reals("knots", knots);
    header.ends("first_value", lines().map(|line| line.values.len()));
    storage.array(header, "values", lines().flat_map(|line| line.values).copied());
    header.places("feature", lines().map(|line| line.feature));
    let mut special = String::new();
    if lines().any(|line| line.knots.is_empty()) {
        special += "\n    if (high < 0) return $load(value[t >= 1 && t < ($real)(first_value[k + 1] - first_value[k]) ? (long)t : 0]);";
    }
    special += "\n    if (isnan(t)) return $load(value[high + 1]);";
    if lines().any(|line| line.knots.len() == 1) {
        special += "\n    if (high == 0) return $load(value[0]);";
    }
    let held = "t = t < 0 ? 0 : t > 1 ? 1 : t;";
    let beyond = match (lines().any(|line| line.extrapolates), lines().any(|line| !line.extrapolates)) {
        (true, true) => {
            header.places("flat_ends", lines().map(|line| usize::from(!line.extrapolates)));
            format!("\n    if (flat_ends[k]) {held}")
        }
        (true, false) => String::new(),
        _ => format!("\n    {held}"),
    };
    header.line(format!(
        "    const $real *knot = knots + first_knot[k];
    const $stored *value = values + first_value[k];
    long low = 0, high = knot_count[k] - 1;
    $real t = $feature(x, feature[k]);{special}
    while (high - low > 1) {{
        long middle = (low + high) / 2;
        if (knot[middle] <= t) low = middle;
        else high = middle;
    }}
    t = (t - knot[low]) / (knot[high] - knot[low]);{beyond}
    return $load(value[low]) + t * ($load(value[high]) - $load(value[low]));
}}"
    ));
}
