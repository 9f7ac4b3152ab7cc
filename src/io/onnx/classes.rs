//! A classifier's scores and labels as graph nodes.

use ndarray::array;

use super::graph::{Attribute, Node, Type};
use crate::data::Label;
use crate::predictor::expansion::decision_of;
use crate::predictor::log_odds::{LARGEST_LOG_ODDS, LogOdds, PIECES};
use crate::predictor::{Output, Votes};

/// A column for each class. The first of the highest wins.
pub(super) fn scores<'g>(output: &Output, decisions: Node<'g>) -> Node<'g> {
    let classes = output.classes().len();
    match output {
        Output::Votes(Votes { log_odds: Some(curves), .. }) => {
            let odds = log_odds(decisions, curves);
            let contests = Contests::new(if classes == 2 { odds.map("Neg") } else { odds }, classes);
            (contests.sum(contests.margins().map("Neg").map("Exp")) + 1.0).map("Log").map("Neg")
        }
        // The first of two classes has the score 0.
        _ if classes == 2 => decisions.times(array![[0.0, 1.0]].view()),
        Output::Votes(_) => {
            let contests = Contests::new(decisions, classes);
            let wins = contests.values.is("GreaterOrEqual", 0.0).with("Xor", contests.second);
            let sums = contests.sum(contests.margins());
            contests.sum(wins.cast(decisions.kind)) + sums / ((sums.map("Abs") + 1.0) * 3.0)
        }
        _ => decisions,
    }
}

fn log_odds<'g>(decisions: Node<'g>, curves: &LogOdds) -> Node<'g> {
    let knots = |k: usize| curves.knots.column(k).to_vec();
    let piece = |k: usize| {
        let (mut run, mut start) = (decisions, vec![0.0; curves.knots.nrows()]);
        if k > 0 {
            (run, start) =
                (run.with("Max", knots(k - 1)), knots(k - 1).iter().map(|knot| knot.max(0.0)).collect());
        }
        if k + 1 < PIECES {
            run = run.with("Min", knots(k));
            start.iter_mut().zip(knots(k)).for_each(|(start, knot)| *start = knot.min(*start));
        }
        (run - start) * curves.slopes.column(k).to_vec()
    };
    (1..PIECES)
        .fold(piece(0), |sum, k| sum + piece(k))
        .with("Max", -LARGEST_LOG_ODDS)
        .with("Min", LARGEST_LOG_ODDS)
}

/// Each class's pairs in turn, with a column for each other class.
struct Contests<'g> {
    /// The pair's value, which is positive for its first class.
    values: Node<'g>,
    /// Whether the class is the second of that pair.
    second: Node<'g>,
    classes: i64,
}

impl<'g> Contests<'g> {
    fn new(by_pair: Node<'g>, classes: usize) -> Self {
        let rivals = || (0..classes).flat_map(|class| (0..classes - 1).map(move |row| (class, row)));
        Self {
            values: by_pair.columns(rivals().map(|(class, row)| decision_of(classes, class, row))),
            second: by_pair.graph.vector(Type::Bool, rivals().map(|(class, row)| f64::from(row < class))),
            classes: classes as i64,
        }
    }

    /// The values, positive for the class whose turn it is.
    fn margins(&self) -> Node<'g> {
        self.values.map("Neg").or_unless(self.second, self.values)
    }

    /// The total of each class's columns.
    fn sum(&self, values: Node<'g>) -> Node<'g> {
        let graph = values.graph;
        let values = values.with("Reshape", graph.integers(&[-1, self.classes, self.classes - 1]));
        graph.call(
            "ReduceSum",
            values.kind,
            &[values, graph.integers(&[2])],
            vec![Attribute::Integer("keepdims", 0)],
        )
    }
}

pub(super) fn labels<'g>(places: Node<'g>, classes: &[Label]) -> Node<'g> {
    let graph = places.graph;
    let flag = |label: &Label| if let Label::Bool(value) = label { Some(f64::from(*value)) } else { None };
    let whole = |label: &Label| if let Label::Integer(value) = label { Some(*value) } else { None };
    let real = |label: &Label| {
        if let Label::Real(value) = label { Some(*value) } else { Some(whole(label)? as f64) }
    };
    let table = if let Some(flags) = classes.iter().map(flag).collect::<Option<Vec<_>>>() {
        graph.vector(Type::Bool, flags)
    } else if let Some(integers) = classes.iter().map(whole).collect::<Option<Vec<_>>>() {
        graph.integers(&integers)
    } else if let Some(reals) = classes.iter().map(real).collect::<Option<Vec<_>>>() {
        graph.vector(Type::Double, reals)
    } else {
        graph.texts(&classes.iter().map(ToString::to_string).collect::<Vec<_>>())
    };
    table.at(places)
}
