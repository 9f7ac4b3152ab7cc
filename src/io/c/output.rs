//! The functions that a C program calls.

use super::sums;
use super::text::Header;
use crate::data::Label;
use crate::io::plan::{Body, Plan};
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
        Output::Votes(votes) => {
            declare_classes(header, &votes.classes);
            vote(header, plan.outputs, votes.classes.len());
            classify(header, votes.classes.len());
        }
        Output::Softmax(classes) => {
            declare_classes(header, classes);
            header.function("Each class's logit.", "void $scores(const @FLOAT *x, $real *score)");
            header.line(format!(
                "    score[0] = 0;\n    $evaluate(x, score + {});\n}}",
                classes.len() - plan.outputs
            ));
            classify(header, classes.len());
            softmax(header);
        }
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
fn writer(header: &mut Header, name: &str, comment: &str) {
    header.function(comment, &format!("void ${name}(const @FLOAT *x, @FLOAT *out)"));
}

fn decision(header: &mut Header, comment: &str) {
    header.line("\n#define @DECISIONS 1");
    writer(header, "decision_function", &format!("Writes one value. {comment}"));
    header.line("    $real d;\n    $evaluate(x, &d);\n    out[0] = (@FLOAT)d;\n}");
}

fn regress(header: &mut Header, plan: &Plan, regression: &Regression) {
    let (responses, levels, outputs) = (regression.responses.len(), regression.quantiles.len(), plan.outputs);
    header.function("The predictions, then the quantiles.", "void $values(const @FLOAT *x, $real *d)");
    header.line("    $evaluate(x, d);");
    for o in 0..outputs {
        if let Some([least, greatest]) = regression.responses[o.min(responses - 1)].clip {
            let (least, greatest) = (header.real(least), header.real(greatest));
            header.line(format!("    if (d[{o}] < {least}) d[{o}] = {least};\n    if (d[{o}] > {greatest}) d[{o}] = {greatest};"));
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
    let distances = match (calibration.shape, tube, &plan.body) {
        (Shape::Quantiles, ..) => {
            format!("below = d[0] - d[1], above = d[{}] - d[0]", regression.quantiles.len())
        }
        (Shape::Tube, Some(tube), Body::Sums(crate::io::plan::Sums { bumps: Some(bumps), .. })) => {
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

fn declare_classes(header: &mut Header, classes: &[Label]) {
    let labels: Vec<String> = classes.iter().map(ToString::to_string).collect();
    header.line(format!("\n#define @CLASSES {}", classes.len()));
    let names = labels.iter().map(|label| header.identifier(&["class", label])).collect();
    header.enumeration("Each class's index.", names);
    header.function("The label of a class in UTF-8, or null.", "const char *$label(int index)");
    header.strings("labels", labels);
    header.line("    return index >= 0 && index < @CLASSES ? labels[index] : 0;\n}");
}

fn vote(header: &mut Header, pairs: usize, classes: usize) {
    header.function(
        "Each class's votes, and a fraction that breaks ties.",
        "void $scores(const @FLOAT *x, $real *score)",
    );
    if classes == 2 {
        return header.line("    score[0] = 0;\n    $evaluate(x, score + 1);\n}");
    }
    header.line(format!(
        "    $real d[{pairs}], sum[@CLASSES];
    long pair = 0;
    $evaluate(x, d);
    for (int a = 0; a < @CLASSES; a++) score[a] = sum[a] = 0;
    for (int a = 0; a < @CLASSES; a++)
        for (int b = a + 1; b < @CLASSES; b++, pair++) {{
            score[d[pair] >= 0 ? a : b] += 1;
            sum[a] += d[pair];
            sum[b] -= d[pair];
        }}
    for (int a = 0; a < @CLASSES; a++) score[a] += sum[a] / (3 * (fabs~(sum[a]) + 1));
}}"
    ));
}

const SCORES: &str = "    $real score[@CLASSES];\n    $scores(x, score);";

fn classify(header: &mut Header, classes: usize) {
    if classes == 2 {
        decision(header, "It is positive for the second class.");
    } else {
        header.line("\n#define @DECISIONS @CLASSES");
        writer(header, "decision_function", "Writes a score for each class.");
        header
            .line(format!("{SCORES}\n    for (int a = 0; a < @CLASSES; a++) out[a] = (@FLOAT)score[a];\n}}"));
    }
    header.function("The index of the class with the highest score.", "int $predict(const @FLOAT *x)");
    header.line(format!(
        "{SCORES}
    int best = 0;
    for (int a = 1; a < @CLASSES; a++)
        if (score[a] > score[best]) best = a;
    return isnan(score[1]) ? -1 : best;
}}"
    ));
}

fn softmax(header: &mut Header) {
    writer(header, "predict_proba", "Writes the probability of each class.");
    header.line(format!(
        "{SCORES}
    $real highest = score[0], total = 0;
    for (int a = 1; a < @CLASSES; a++)
        if (score[a] > highest) highest = score[a];
    for (int a = 0; a < @CLASSES; a++) total += score[a] = exp~(score[a] - highest);
    for (int a = 0; a < @CLASSES; a++) out[a] = (@FLOAT)(score[a] / total);
}}"
    ));
}
