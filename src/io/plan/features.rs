//! The transform as one rule for each feature.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::Category;
use crate::predictor::{Part, Predictor, Scaling, Step};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// How a cell becomes a feature.
///
/// A gap gives `gap`. Any other cell gives its own value or, if there are `keys`, k + 1 for the key at
/// place k and 0 for none. `scaling` comes last.
#[derive(Clone)]
pub(in crate::io) struct Rule<'a> {
    pub column: usize,
    pub part: Part,
    pub keys: Option<Vec<&'a Category>>,
    /// NaN if a gap stays one, and infinite if it is refused.
    pub gap: f64,
    pub scaling: Scaling,
}

/// What the caller supplies for a column.
#[derive(Clone, PartialEq)]
pub(in crate::io) enum Column<'a> {
    Number,
    /// Seconds since 1970, on the local clock.
    Time,
    /// One of these categories, of which some are text.
    Text(Vec<&'a Category>),
    /// One of these numbers, which a float cannot tell apart.
    Identifier(Vec<&'a Category>),
}

pub(in crate::io) struct Features<'a> {
    pub names: Option<&'a [String]>,
    pub columns: Vec<Column<'a>>,
    pub rules: Vec<Rule<'a>>,
    /// A row is refused if one of these gives 0.
    pub guards: Vec<Rule<'a>>,
}

impl Category {
    /// The text that stands for the category in an export. A gap's is empty.
    pub(in crate::io) fn spelling(&self) -> String {
        match self {
            Self::Gap => String::new(),
            Self::Number(value) => value.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

impl<'a> Rule<'a> {
    /// The feature for a gap.
    pub(in crate::io) fn filled(&self) -> f64 {
        if self.gap.is_finite() { (self.gap - self.scaling.offset) / self.scaling.scale } else { self.gap }
    }

    /// Moves the feature's zero to about `origin`, at an offset that a float holds exactly. Returns how
    /// far it moved.
    pub(super) fn centre(&mut self, origin: f64) -> f64 {
        let Scaling { offset, scale } = self.scaling;
        self.scaling.offset = f64::from((offset + origin * scale) as f32);
        (self.scaling.offset - offset) / scale
    }

    fn keyed(
        (column, part): (usize, Part),
        keys: Vec<&'a Category>,
        fill: &Category,
        scaling: Scaling,
    ) -> Self {
        let gap = keys.iter().position(|key| *key == fill).map_or(0.0, |place| place as f64 + 1.0);
        Self { column, part, keys: Some(keys), gap, scaling }
    }
}

impl<'a> Features<'a> {
    pub(super) fn of(predictor: &'a Predictor, runtime: &Runtime) -> Result<Self> {
        let count = predictor.n_columns();
        runtime.reserve::<Rule>("the exported features", count.max(predictor.terms().features()), 2)?;
        let number = |(column, part), gap, scaling| Rule { column, part, keys: None, gap, scaling };
        // Only terms that are centred on training rows cannot take a gap.
        let open = if predictor.terms().expansion().is_some() { f64::INFINITY } else { f64::NAN };
        let (mut rules, mut guards) = (Vec::new(), Vec::new());
        let Some(encoder) = predictor.encoder() else {
            rules.extend((0..count).map(|column| number((column, Part::Cell), open, Scaling::NONE)));
            return Ok(Self {
                names: predictor.column_names(),
                columns: vec![Column::Number; count],
                rules,
                guards,
            });
        };
        for step in &encoder.steps {
            let source = step.source();
            match step {
                Step::Number { fill, scaling, .. } => {
                    rules.push(number(source, fill.unwrap_or(f64::INFINITY), *scaling))
                }
                Step::Raw { .. } => rules.push(number(source, open, Scaling::NONE)),
                Step::Code { categories, .. } => rules.push(Rule::keyed(
                    source,
                    categories.iter().collect(),
                    &Category::Gap,
                    Scaling::NONE,
                )),
                Step::OneHot { fill, categories, refuse_unknown, .. } => {
                    let indicator = |(key, scaling): &'a (_, Option<_>)| {
                        Some(Rule::keyed(source, vec![key], fill, (*scaling)?))
                    };
                    rules.extend(categories.iter().filter_map(indicator));
                    let known = || categories.iter().map(|category| &category.0).collect();
                    guards.extend(refuse_unknown.then(|| Rule::keyed(source, known(), fill, Scaling::NONE)));
                }
            }
        }
        let columns = columns(&encoder.steps, count);
        let has_codes =
            |rule: &&Rule| matches!(columns[rule.column], Column::Text(_) | Column::Identifier(_));
        if let Some(rule) = rules.iter().filter(has_codes).find(|rule| rule.keys.is_none()) {
            let name = &encoder.columns[rule.column];
            return Err(invalid(
                "model",
                format!("reads the column {name:?} both as numbers and as categories"),
            ));
        }
        Ok(Self { names: predictor.column_names(), columns, rules, guards })
    }

    /// The rules, then the guards.
    pub(in crate::io) fn all(&self) -> impl Iterator<Item = &Rule<'a>> + Clone {
        self.rules.iter().chain(&self.guards)
    }

    /// The column's name, or one that stands for it.
    pub(in crate::io) fn name(&self, column: usize) -> String {
        self.names.map_or_else(|| format!("x{column}"), |names| names[column].clone())
    }
}

fn columns(steps: &[Step], count: usize) -> Vec<Column<'_>> {
    let (mut columns, mut known) =
        (vec![Column::Number; count], FxHashMap::<usize, Vec<&Category>>::default());
    for step in steps {
        match (step, step.source()) {
            (_, (column, part)) if part != Part::Cell => columns[column] = Column::Time,
            (Step::Code { categories, .. }, (column, _)) => {
                known.entry(column).or_default().extend(categories)
            }
            (Step::OneHot { categories, .. }, (column, _)) => {
                known.entry(column).or_default().extend(categories.iter().map(|category| &category.0))
            }
            _ => {}
        }
    }
    for (column, mut categories) in known {
        let mut seen = FxHashSet::default();
        categories.retain(|category| **category != Category::Gap && seen.insert(format!("{category:?}")));
        let rounded = |category: &&Category| match category {
            Category::Number(value) => {
                Some(*value as f32).filter(|value| value.is_finite()).map(f32::to_bits)
            }
            _ => None,
        };
        if categories.iter().any(|category| matches!(category, Category::Text(_))) {
            columns[column] = Column::Text(categories);
        } else if categories.iter().filter_map(rounded).collect::<FxHashSet<_>>().len() < categories.len() {
            columns[column] = Column::Identifier(categories);
        }
    }
    columns
}
