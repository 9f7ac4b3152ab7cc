//! A fit whose rows are in partitions elsewhere. The caller draws the sample and carries each pass
//! to the partitions, which [`answer`] it from a copy of the draft.

use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::census::Census;
use super::design::{Fixed, Truth};
use super::draft::Draft;
use super::sample::Rows;
use super::scales::Scales;
use super::{LeanClassifier, LeanRegressor};
use crate::data::{Input, Labels};
use crate::fit::{FitOptions, Model};
use crate::predictor::Encoder;
use crate::runtime::error::{Result, invalid, require, require_rows};
use crate::runtime::{Context, Runtime};
use crate::solve::finish::{Partition, Passes, remote};

/// Takes the encoder, the design and the queries, and returns the sum of all partitions' answers.
pub(crate) type Exchange<'a> = dyn Fn(Option<&Encoder>, &[u8], &[u8]) -> Result<Vec<u8>> + Sync + 'a;

pub(crate) struct Partitions<'a> {
    pub census: &'a Census,
    pub exchange: &'a Exchange<'a>,
}

/// What turns any rows into a design.
#[derive(Serialize, Deserialize)]
struct Blueprint<D, S> {
    draft: D,
    /// For a regressor.
    scales: Option<S>,
    /// For a classifier, the factor on each class's weights.
    factors: Vec<f64>,
}

impl Partitions<'_> {
    fn passes(&self, blueprint: Blueprint<&Draft, &Scales>) -> Result<impl Passes> {
        let (draft, design) = (blueprint.draft, remote::encode(&blueprint)?);
        let exchange = move |queries: &[u8]| (self.exchange)(draft.encoder.as_ref(), &design, queries);
        Ok(remote::Remote { columns: draft.terms.columns(), exchange })
    }

    /// `x` and `y` are the rows that [`sample_ranks`](super::sample_ranks) chose.
    pub(crate) fn fit_regressor(
        &self,
        params: &LeanRegressor,
        x: Rows,
        y: ArrayView2<f64>,
        options: &FitOptions,
    ) -> Result<Model> {
        let runtime = &Runtime::start(&options.context)?;
        let drafted = params.draft(runtime, x, y, options, Some(self.census))?;
        let blueprint =
            Blueprint { draft: &drafted.draft, scales: Some(&drafted.scales), factors: Vec::new() };
        params.finish(runtime, &drafted, &self.passes(blueprint)?)
    }

    pub(crate) fn fit_classifier(
        &self,
        params: &LeanClassifier,
        x: Rows,
        labels: Labels,
        options: &FitOptions,
    ) -> Result<Model> {
        let runtime = &Runtime::start(&options.context)?;
        let drafted = params.draft(runtime, x, &labels, options, Some(self.census))?;
        let blueprint = Blueprint { draft: &drafted.draft, scales: None, factors: drafted.factors.clone() };
        params.finish(runtime, &drafted, &self.passes(blueprint)?, labels.classes)
    }
}

/// One partition's rows. For a classifier, y's one column holds the classes' numbers.
pub(crate) struct Part<'a> {
    pub number: u64,
    pub x: Rows<'a>,
    pub y: ArrayView2<'a, f64>,
    pub weights: ArrayView1<'a, f64>,
}

pub(crate) fn answer(design: &[u8], queries: &[u8], part: &Part, context: &Context) -> Result<Vec<u8>> {
    let Blueprint::<Draft, Scales> { draft, scales, factors } = remote::decode(design)?;
    let (runtime, encoded, Part { y, weights, .. }) = (&Runtime::start(context)?, &mut None, part);
    let x: Input = match (part.x, &draft.encoder) {
        (Rows::Table(table), Some(encoder)) => {
            (&*encoded.insert(encoder.encode_table(runtime, table)?)).into()
        }
        (Rows::Numbers(x), None) => x,
        _ => return Err(invalid("X", "must be a table in every partition or in none")),
    };
    require(x.columns() == draft.terms.features, "X", "as wide as in the other partitions", x.columns())?;
    require_rows("y", y.nrows(), x.rows())?;
    require_rows("sample_weight", weights.len(), x.rows())?;
    let outputs = scales.as_ref().map_or(1, |scales| scales.0.len());
    require(y.ncols() == outputs, "y", "as wide as in the other partitions", y.ncols())?;
    let classes: Vec<usize> = y.iter().filter(|_| scales.is_none()).map(|&class| class as usize).collect();
    let truth = scales.as_ref().map_or(Truth::Classes(&classes), |scales| Truth::Values(y.view(), scales));
    let weight = |row: usize| weights[row] * classes.get(row).map_or(1.0, |&class| factors[class]);
    let design = Fixed::new(&draft, x, truth, &weight);
    remote::answer(&Partition::numbered(runtime, &design, part.number), queries)
}
