//! The functions that a C program calls.

use super::text::Header;
use super::{classes, sums};
use crate::io::plan::Plan;
use crate::predictor::{Calibration, Output, Regression, Shape};

pub(super) fn define(header: &mut Header, plan: &Plan) {
    header.function(
        "As `decide`, with NAN for a row that is refused.",
        "void $evaluate(const @FLOAT *x, $real *d)",
    );
    header.line(format!(
        "    if ($accepts(x)) $decide(x, d);\n    else for (long o = 0; o < {}; o++) d[o] = ($real)NAN;\n}}",
        plan.outputs
    ));
    match plan.output {
        Output::Values(regression) => regress(header, plan, regression),
        Output::Votes(_) | Output::Softmax(_) => classes::define(header, plan),
        Output::Inlier => {
            decision(header, "Negative for an outlier.");
            header.function(
                "1 for an inlier, -1 for an outlier, and 0 for a row that is refused.",
                "int $predict(const @FLOAT *x)",
            );
            header.line("    $real d;\n    $evaluate(x, &d);\n    return (d >= 0) - (d < 0);\n}");
        }
    }
}

/// Starts a function that writes its results to `out`.
pub(super) fn writer(header: &mut Header, name: &str, comment: &str) {
    header.function(comment, &format!("void ${name}(const @FLOAT *x, @FLOAT *out)"));
}

pub(super) fn decision(header: &mut Header, comment: &str) {
    header.line("\n#define @DECISIONS 1");
    writer(header, "decision_function", &format!("Writes one value. {comment}"));
    header.line("    $real d;\n    $evaluate(x, &d);\n    out[0] = (@FLOAT)d;\n}");
}

fn regress(header: &mut Header, plan: &Plan, regression: &Regression) {
    let (responses, levels, outputs) = (regression.responses.len(), regression.quantiles.len(), plan.outputs);
    header.function("The predictions, then the quantiles.", "void $values(const @FLOAT *x, $real *d)");
    header.line("    $evaluate(x, d);");
    for o in 0..outputs {
        let ends = regression.responses[o.min(responses - 1)].clip.into_iter().flatten().zip(['<', '>']);
        for (end, beyond) in ends.map(|(end, beyond)| (header.real(end), beyond)).collect::<Vec<_>>() {
            if !end.contains("INFINITY") {
                header.line(format!("    if (d[{o}] {beyond} {end}) d[{o}] = {end};"));
            }
        }
    }
    if levels > 1 {
        header.line(format!(
            "    for (long i = 2; i < {outputs}; i++)
        for (long o = i; o > 1 && d[o] < d[o - 1]; o--) {{
            $real lower = d[o];
            d[o] = d[o - 1];
            d[o - 1] = lower;
        }}"
        ));
    }
    header.line("}");
    let values = format!("    $real d[{outputs}];\n    $values(x, d);");
    if responses == 1 {
        header.function("The prediction.", "@FLOAT $predict(const @FLOAT *x)");
        header.line(format!("{values}\n    return (@FLOAT)d[0];\n}}"));
    } else {
        header.line(format!("\n#define @RESPONSES {responses}"));
        writer(header, "predict", "Writes a prediction for each of the @RESPONSES columns of y.");
        header
            .line(format!("{values}\n    for (long o = 0; o < @RESPONSES; o++) out[o] = (@FLOAT)d[o];\n}}"));
    }
    if levels > 0 {
        header.line(format!("\n#define @QUANTILES {levels}"));
        writer(header, "predict_quantiles", &format!("Writes the quantiles {:?}.", regression.quantiles));
        header.line(format!(
            "{values}\n    for (long o = 0; o < @QUANTILES; o++) out[o] = (@FLOAT)d[o + 1];\n}}"
        ));
    }
    if let Some(calibration) = regression.calibration {
        interval(header, plan, regression, calibration, &values);
    }
}

fn interval(
    header: &mut Header,
    plan: &Plan,
    regression: &Regression,
    calibration: Calibration,
    values: &str,
) {
    let tube = regression.responses[0].tube.as_ref();
    let distances = match (calibration.shape, tube, plan.bumps()) {
        (Shape::Quantiles, ..) => {
            format!("below = d[0] - d[1], above = d[{}] - d[0]", regression.quantiles.len())
        }
        (Shape::Tube, Some(tube), Some(bumps)) => {
            sums::half_width(header, tube, bumps);
            "below = $half_width(x), above = below".into()
        }
        (Shape::Tube, ..) => {
            format!("below = {}, above = below", header.real(tube.map_or(0.0, |tube| tube.constant)))
        }
    };
    let (scale, floor) = (header.real(calibration.scale), header.real(calibration.floor));
    header.line(format!("\n#define @COVERAGE {:?}", calibration.coverage));
    writer(
        header,
        "predict_interval",
        "Writes the two ends of an interval that holds y with probability @COVERAGE.",
    );
    header.line(format!(
        "{values}
    $real {distances};
    below = {scale} * (below + {floor});
    above = {scale} * (above + {floor});
    out[0] = (@FLOAT)(below > 0 ? d[0] - below : d[0]);
    out[1] = (@FLOAT)(above > 0 ? d[0] + above : d[0]);
}}"
    ));
}
