//! The sample cut into rows to learn from and rows to judge on, several times over if it is small.

use super::sample::Sample;
use super::screen::screen;
use crate::runtime::Runtime;
use crate::runtime::error::Result;
use crate::solve::learn::{Channels, Feature, Loss, Random, Targets};

/// One row in this many is held out, of a small sample and of a large one.
const FOLDS: (usize, usize) = (5, 8);
const LARGE: usize = 2_500;
const MOST_HELD: usize = 8_000;
/// A sample smaller than this, or with about one row for each class, is judged on the rows that it learns from.
const LEAST_ROWS: usize = 8;
/// The curves of all features together have about this many segments at most.
const MOST_SEGMENTS: usize = 12_000;
/// Up to this many features get two curves each.
const MOST_DOUBLED: usize = 80;

/// The most rows and features on which second-order steps are quick.
const MOST_REFINED: (usize, usize) = (2_000, 32);

pub(super) struct Split {
    pub train: Vec<usize>,
    pub held: Vec<usize>,
    /// The curves of the features that the training rows chose, at every row of the sample.
    pub channels: Channels,
    pub features: usize,
    /// The same features as straight lines, if the sample is small enough to be refined.
    pub straight: Option<Channels>,
}

/// As many splits as hold out `wanted` rows in all, or every row once.
pub(super) fn split(
    runtime: &Runtime,
    sample: &Sample,
    loss: &Loss,
    wanted: usize,
    seed: u64,
) -> Result<Vec<Split>> {
    let (count, mut random) = (loss.rows.len(), Random::new(seed, 1));
    let folds = if count < LARGE { FOLDS.0 } else { FOLDS.1.max(count / MOST_HELD) };
    // Neighbours in the order of the targets go to different folds, so every fold is like the whole.
    let key = |row: usize| match &loss.targets {
        Targets::Values { values, columns, .. } => values[row * columns],
        Targets::Classes { index, .. } => index[row] as f32,
    };
    let mut order = loss.rows.clone();
    random.shuffle(&mut order);
    order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
    order.chunks_mut(folds).for_each(|neighbours| random.shuffle(neighbours));
    let is_too_few = count < LEAST_ROWS || (loss.classifies() && 2 * count < 3 * loss.outputs());
    let used = if is_too_few { 1 } else { (wanted * folds).div_ceil(count).min(folds) };
    let split = |fold: usize| {
        let part = |held: bool| -> Vec<usize> {
            (0..count)
                .filter(|place| is_too_few || (place % folds == fold) == held)
                .map(|place| order[place])
                .collect()
        };
        let (train, held) = (part(false), part(true));
        let features = features(runtime, sample, &screen(sample, loss, &train))?;
        let copies = if features.len() <= MOST_DOUBLED { 2 } else { 1 };
        let channels = Channels::new(
            runtime,
            &features,
            segments(&features, copies),
            copies,
            &mut Random::new(seed, 2),
        )?;
        let is_small = count <= MOST_REFINED.0
            && features.len() <= MOST_REFINED.1
            && loss.outputs() == 1
            && !loss.classifies();
        let straight = is_small
            .then(|| Channels::new(runtime, &features, 1, 1, &mut Random::new(seed, 2)))
            .transpose()?;
        Ok(Split { train, held, channels, straight, features: features.len() })
    };
    (0..used).map(split).collect()
}

fn features(runtime: &Runtime, sample: &Sample, kept: &[usize]) -> Result<Vec<Feature>> {
    let (x, count) = (sample.input(), sample.rows.len());
    runtime.reserve::<f64>("the learner's copy of the sample", 3 * count, kept.len())?;
    let feature = |&place: &usize| Feature { place, codes: sample.codes[place], values: vec![0.0; count] };
    let (mut features, mut places): (Vec<Feature>, _) =
        (kept.iter().map(feature).collect(), vec![None; x.columns()]);
    kept.iter().enumerate().for_each(|(k, &place)| places[place] = Some(k));
    for row in 0..count {
        runtime.check()?;
        x.for_each_nonzero(row, |j, value| places[j].iter().for_each(|&k| features[k].values[row] = value));
    }
    Ok(features)
}

/// The segments of a curve: about √rows, shared out if many features need curves.
fn segments(features: &[Feature], copies: usize) -> usize {
    let rows = features.first().map_or(0, |feature| feature.values.len());
    let is_indicator = |feature: &&Feature| feature.values.iter().all(|&value| value == 0.0 || value == 1.0);
    let curves = copies * (features.len() - features.iter().filter(is_indicator).count());
    ((0.133 * (rows as f64).powf(0.7)) as usize).min(MOST_SEGMENTS / curves.max(1)).clamp(4, 256)
}
