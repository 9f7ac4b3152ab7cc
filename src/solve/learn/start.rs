//! The parameters from which learning starts.

use nalgebra::DMatrix;

use super::Recipe;
use super::channels::Channels;
use super::loss::{Loss, Targets};
use super::parameters::*;
use super::random::Random;
use crate::linalg::Panel;

/// Rows from which the first metric is estimated.
const SAMPLE: usize = 1024;
/// Steps of subspace iteration towards the principal directions.
const POWER_STEPS: usize = 2;
/// Added to each direction's variance, so that whitening does not blow up an empty one.
const LEAST_VARIANCE: f32 = 0.1;
/// The metric's steps shrink once the inputs vary more than this along one direction.
const COHERENT: f32 = 6.0;
/// The linear part moves this much more slowly than the metric.
const LINEAR_STEP: f32 = 0.7;
/// The size of a unit coefficient. Logits must grow much larger than standardised values.
const VALUE_STEP: f32 = 1.4;
const LOGIT_STEP: f32 = 10.0;

/// Centres sit on the first of `rows`, which are in random order, and every coefficient is 0.
pub(super) fn start<'a>(
    curves: &'a Channels,
    loss: &Loss,
    rows: &[usize],
    recipe: &Recipe,
    random: &mut Random,
) -> (Architecture<'a>, Parameters) {
    let (channels, outputs, rank, terms) = (curves.channels.len(), loss.outputs(), recipe.rank, recipe.terms);
    let mut values = vec![0.0; curves.nodes()];
    curves.evaluate(&vec![0.0; curves.nodes()], &mut values);
    let sample = &rows[..rows.len().min(SAMPLE.max(terms))];
    let inputs = DMatrix::from_fn(sample.len(), channels, |i, k| curves.row(sample[i])[k].read(&values));
    let targets = match &loss.targets {
        Targets::Values { values, columns, .. } => {
            DMatrix::from_fn(sample.len(), *columns, |i, c| values[sample[i] * columns + c])
        }
        Targets::Classes { index, count } => {
            DMatrix::from_fn(sample.len(), *count, |i, c| f32::from(index[sample[i]] == c))
        }
    };
    let metric = metric(&inputs, &targets, rank, random);
    let (mut first_map, mut map_steps) =
        (Panel::new(channels, rank + outputs), Panel::new(1, rank + outputs));
    (0..channels).for_each(|k| (0..rank).for_each(|r| first_map.row_mut(k)[r] = metric[(k, r)]));
    // Adam moves every entry alike, so a step moves z further the more channels there are and move together.
    let step = recipe.metric_step
        * (4.0 / (channels as f32).sqrt()).min(1.0)
        * (COHERENT / largest_variance(&inputs, random)).sqrt().min(1.0);
    map_steps[..rank].fill(step);
    map_steps[rank..rank + outputs].fill(LINEAR_STEP * step);
    let classes = matches!(loss.targets, Targets::Classes { .. });
    let architecture = Architecture {
        curves,
        rank,
        terms,
        outputs,
        first_map,
        map_steps,
        log_sharpness: (recipe.sharpness * (terms as f32).sqrt() / rank as f32).ln(),
        coefficient_step: if classes { LOGIT_STEP } else { VALUE_STEP },
    };
    let mut parameters = architecture.zeros();
    let mapped = &inputs * &metric;
    for j in 0..terms {
        (0..rank).for_each(|r| {
            parameters[CENTRE].row_mut(r)[j] = mapped[(j % sample.len(), r)] + 0.05 * random.normal()
        });
    }
    parameters[INTERCEPT][..outputs].copy_from_slice(&loss.baseline);
    (architecture, parameters)
}

/// The inputs' variance along their first principal direction, roughly.
fn largest_variance(inputs: &DMatrix<f32>, random: &mut Random) -> f32 {
    let mut direction = DMatrix::from_fn(inputs.ncols(), 1, |_, _| random.normal());
    for _ in 0..2 * POWER_STEPS {
        direction = inputs.tr_mul(&(inputs * &direction)) / direction.norm().max(f32::MIN_POSITIVE);
    }
    direction.norm() / inputs.nrows() as f32
}

/// Half whitening. With few channels it keeps their axes, and adds random directions. With many,
/// it is on their principal directions and those in which the targets rise.
fn metric(inputs: &DMatrix<f32>, targets: &DMatrix<f32>, rank: usize, random: &mut Random) -> DMatrix<f32> {
    let (rows, channels) = inputs.shape();
    let mut directions = DMatrix::from_fn(channels, rank, |_, _| random.normal() / (channels as f32).sqrt());
    let transposed = inputs.transpose();
    if channels > rank {
        let centred = targets - DMatrix::from_element(rows, 1, 1.0) * targets.row_mean();
        let rising = &transposed * centred;
        let (spread, rise) = (inputs.norm_squared().max(1e-20), rising.norm_squared().max(1e-20));
        for _ in 0..POWER_STEPS {
            directions = (&transposed * (inputs * &directions) / spread
                + &rising * rising.tr_mul(&directions) / rise
                + &directions * 1e-4)
                .qr()
                .q();
        }
    } else {
        directions.view_mut((0, 0), (channels, channels)).fill_with_identity();
    }
    let own = rank.min(channels);
    let mapped = inputs * directions.columns(0, own);
    let mut eigen = (mapped.tr_mul(&mapped) / rows as f32).symmetric_eigen();
    eigen.eigenvalues.apply(|value| *value = (value.max(0.0) + LEAST_VARIANCE).powf(-0.25));
    let whitened = directions.columns(0, own) * eigen.recompose();
    if own < rank {
        directions = &whitened * directions;
    } else {
        directions = whitened;
    }
    let size = ((inputs * &directions).norm_squared() / (rows * rank) as f32).sqrt();
    directions / size.max(0.3)
}
