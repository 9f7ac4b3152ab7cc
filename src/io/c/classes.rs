//! A classifier in C: its labels, each class's score, the winner and the probabilities.

use super::output::{decision, writer};
use super::text::Header;
use crate::data::Label;
use crate::io::plan::Plan;
use crate::predictor::log_odds::{LARGEST_LOG_ODDS, LogOdds, PIECES};
use crate::predictor::{Output, Votes};

pub(super) fn define(header: &mut Header, plan: &Plan) {
    let classes = plan.output.classes().len();
    declare_classes(header, plan.output.classes());
    header.function(
        "Each class's score. The first of the highest wins.",
        "void $scores(const @FLOAT *x, $real *score)",
    );
    match plan.output {
        Output::Votes(Votes { log_odds: Some(curves), .. }) => odds(header, curves, classes),
        Output::Votes(_) if classes > 2 => vote(header, plan.outputs),
        // The first of two classes has the score 0.
        _ => header
            .line(format!("    score[0] = 0;\n    $evaluate(x, score + {});\n}}", classes - plan.outputs)),
    }
    classify(header, classes);
    if plan.output.has_probabilities() {
        softmax(header);
    }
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

/// Each pair's curve turns its decision value into log odds, which count against one class and for the other.
fn odds(header: &mut Header, curves: &LogOdds, classes: usize) {
    header.matrix("knot", curves.knots.view());
    header.matrix("slope", curves.slopes.view());
    let (pairs, last, largest) = (curves.knots.nrows(), PIECES - 1, header.real(LARGEST_LOG_ODDS));
    let (first, second) = if classes == 2 { ("odds", "1 / odds") } else { ("1 / odds", "odds") };
    header.line(format!(
        "    $real d[{pairs}];
    long pair = 0;
    $evaluate(x, d);
    for (int a = 0; a < @CLASSES; a++) score[a] = 0;
    for (int a = 0; a < @CLASSES; a++)
        for (int b = a + 1; b < @CLASSES; b++, pair++) {{
            $real odds = 0;
            for (int k = 0; k <= {last}; k++) {{
                $real from = 0, to = d[pair];
                if (k > 0 && from < knot[pair][k - 1]) from = knot[pair][k - 1];
                if (k > 0 && to < knot[pair][k - 1]) to = knot[pair][k - 1];
                if (k < {last} && from > knot[pair][k]) from = knot[pair][k];
                if (k < {last} && to > knot[pair][k]) to = knot[pair][k];
                odds += slope[pair][k] * (to - from);
            }}
            odds = exp~(odds < -{largest} ? -{largest} : odds > {largest} ? {largest} : odds);
            score[a] += {first};
            score[b] += {second};
        }}
    for (int a = 0; a < @CLASSES; a++) score[a] = -log1p~(score[a]);
}}"
    ));
}

/// Each class's votes, and a fraction that breaks ties.
fn vote(header: &mut Header, pairs: usize) {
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
