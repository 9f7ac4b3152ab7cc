//! The graph's inputs, and the transform that turns them into features.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::Array2;

use super::calendar;
use super::graph::{Graph, Node, Type};
use crate::data::Category;
use crate::io::plan::{Column, Features, Rule};
use crate::predictor::Part;
use crate::runtime::error::{Result, invalid};

/// One matrix "X" if every column has the same type, and else an input for each column that is used.
enum Inputs<'g> {
    Matrix(Node<'g>),
    Columns(BTreeMap<usize, Node<'g>>),
}

impl<'g> Inputs<'g> {
    fn new(graph: &'g Graph, features: &Features, outer: Type) -> Self {
        let kind = |column: &Column| match column {
            Column::Number => outer,
            Column::Time | Column::Identifier(_) => Type::Double,
            Column::Text(_) => Type::Text,
        };
        let is_plain = |column: &Column| kind(column) == outer && *column != Column::Time;
        if features.all().all(|rule| is_plain(&features.columns[rule.column])) {
            return Self::Matrix(graph.input(Some("X"), outer, &[None, Some(features.columns.len())]));
        }
        let used: BTreeSet<usize> = features.all().map(|rule| rule.column).collect();
        let input = |j: usize| {
            (j, graph.input(Some(&features.name(j)), kind(&features.columns[j]), &[None, Some(1)]))
        };
        Self::Columns(used.into_iter().map(input).collect())
    }

    fn first(&self) -> Node<'g> {
        match self {
            Self::Matrix(matrix) => *matrix,
            Self::Columns(columns) => {
                *columns.values().next().expect("a rule reads a column that is not a plain number")
            }
        }
    }

    fn cells(&self, rule: &Rule) -> Node<'g> {
        match self {
            Self::Matrix(matrix) => matrix.columns([rule.column]),
            Self::Columns(columns) => calendar::part(columns[&rule.column], rule.part),
        }
    }
}

/// The matrix of features, which has a column of zeros if there are none.
pub(super) fn define<'g>(graph: &'g Graph, features: &Features, outer: Type) -> Result<Node<'g>> {
    check_gaps(features)?;
    let inputs = Inputs::new(graph, features, outer);
    // Numbers of a matrix go together, and so do the indicators of one column.
    let together = |a: &Rule, b: &Rule| match (&a.keys, &b.keys) {
        (None, None) => matches!(inputs, Inputs::Matrix(_)),
        (Some(first), Some(second)) => {
            (a.column, a.part, first.len(), second.len()) == (b.column, b.part, 1, 1)
        }
        _ => false,
    };
    let mut parts: Vec<Node> =
        features.rules.chunk_by(together).map(|rules| apply(&inputs, rules, features)).collect();
    if parts.is_empty() {
        parts.push(inputs.first().zeros(1));
    }
    let mut matrix = graph.concat(&parts);
    for guard in &features.guards {
        // A graph cannot raise an error, but an index out of range makes the runtime do so.
        let unknown =
            apply(&inputs, std::slice::from_ref(guard), features).is("Less", 1.0).cast(Type::Integer);
        matrix = matrix + graph.vector(graph.real, [0.0]).at(unknown);
    }
    Ok(matrix)
}

fn apply<'g>(inputs: &Inputs<'g>, rules: &[Rule], features: &Features) -> Node<'g> {
    let in_order =
        rules.len() == features.columns.len() && rules.iter().enumerate().all(|(k, rule)| rule.column == k);
    let cells = match (inputs, &rules[0].keys) {
        (Inputs::Matrix(matrix), None) if in_order => *matrix,
        (Inputs::Matrix(matrix), None) => matrix.columns(rules.iter().map(|rule| rule.column)),
        _ => inputs.cells(&rules[0]),
    };
    let (graph, each) = (cells.graph, |value: fn(&Rule) -> f64| rules.iter().map(value).collect::<Vec<_>>());
    let mut values = match rules[0].keys {
        Some(_) => codes(cells, rules),
        None if cells.kind == Type::Double => cells,
        None => cells.cast(graph.real),
    };
    let empty_is_text = has_empty_text(&features.columns[rules[0].column]);
    if rules.iter().any(|rule| rule.gap.is_finite()) && !empty_is_text {
        let present = match cells.kind {
            Type::Text => cells.is("Equal", graph.texts(&[String::new()])).map("Not"),
            _ => cells.is_present(),
        };
        values =
            values.or_unless(present, each(|rule| if rule.gap.is_finite() { rule.gap } else { f64::NAN }));
    }
    if rules.iter().any(|rule| rule.scaling.offset != 0.0) {
        values = values - each(|rule| rule.scaling.offset);
    }
    if rules.iter().any(|rule| rule.scaling.scale != 1.0) {
        values = values / each(|rule| rule.scaling.scale);
    }
    values.cast(graph.real)
}

/// For each rule, the place of the key that a cell matches, counted from 1.
fn codes<'g>(cells: Node<'g>, rules: &[Rule]) -> Node<'g> {
    let mut keys: Vec<&Category> =
        rules.iter().flat_map(|rule| rule.keys.iter().flatten().copied()).collect();
    if keys.is_empty() {
        keys.push(&Category::Gap);
    }
    let (graph, number) =
        (cells.graph, |key: &&Category| if let Category::Number(value) = key { *value } else { f64::NAN });
    let constants = match cells.kind {
        Type::Text => graph.texts(&keys.iter().map(|key| key.spelling()).collect::<Vec<_>>()),
        kind => graph.vector(kind, keys.iter().map(number)),
    };
    let matches = cells.is("Equal", constants).cast(graph.real);
    if keys.len() == rules.len() {
        return matches;
    }
    matches.times(Array2::from_shape_fn((keys.len(), 1), |(place, _)| place as f64 + 1.0).view())
}

fn is_empty_text(category: &Category) -> bool {
    matches!(category, Category::Text(text) if text.is_empty())
}

fn has_empty_text(column: &Column) -> bool {
    matches!(column, Column::Text(categories) if categories.iter().copied().any(is_empty_text))
}

/// The empty string is the only gap that a text input has. It cannot also be a category of its own.
fn check_gaps(features: &Features) -> Result<()> {
    let differs = |rule: &&Rule| {
        let key = rule
            .keys
            .as_ref()
            .filter(|_| rule.gap > 0.0 && rule.part == Part::Cell)
            .map(|keys| keys[rule.gap as usize - 1]);
        key.is_some_and(|key| !is_empty_text(key) && has_empty_text(&features.columns[rule.column]))
    };
    features.all().find(differs).map_or(Ok(()), |rule| {
        let name = features.name(rule.column);
        let problem = format!(
            "has a OneHotEncoder that tells \"\" from a gap in the column {name:?}, and ONNX cannot: make them one before the fit"
        );
        Err(invalid("model", problem))
    })
}
