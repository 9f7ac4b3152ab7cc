//! Where a number's curve bends, and the shape from which it starts.

/// The share of the first curve that is logarithmic in the tails. The rest is linear, softly clipped.
const LOGARITHMIC: f32 = 0.75;
/// That clip, in standard deviations.
const SOFT_CLIP: f64 = 3.0;
/// A curve of one segment runs on for this share of the range beyond each end of it.
const MARGIN: f64 = 0.1;
/// The two values of an indicator start at most this far apart.
const INDICATOR_RANGE: f64 = 1.5;

/// Every distinct value if there are few, else quantiles in which no tie counts for more than a segment.
pub(super) fn knots(values: &[f64], segments: usize) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let runs: Vec<(f64, usize)> = sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    let mut share = sorted.len().div_ceil(segments);
    while let total = runs.iter().map(|run| run.1.min(share)).sum::<usize>()
        && total.div_ceil(segments) < share
    {
        share = total.div_ceil(segments);
    }
    if let ([(low, _), _, .., (high, _)], 1) = (&runs[..], segments) {
        return vec![low - MARGIN * (high - low), high + MARGIN * (high - low)];
    }
    if runs.len() <= segments + 1 {
        return runs.into_iter().map(|run| run.0).collect();
    }
    let (mut knots, mut since) = (Vec::new(), share);
    for (k, &(value, count)) in runs.iter().enumerate() {
        since += count;
        // The far tails get a knot of their own, so that an outlier does not flatten a whole segment.
        let tail = share > 8 && (k == share / 4 || k + 1 + share / 4 == runs.len());
        if since >= share || tail || k + 1 == runs.len() {
            knots.push(value);
            since = 0;
        }
    }
    knots
}

/// The node at or below `x` among a channel's `size` nodes, and the fraction of the way to the next.
pub(super) fn locate(knots: &[f64], size: usize, x: f64) -> (usize, f64) {
    if knots.is_empty() || x.is_nan() {
        return (if x.is_nan() { size - 1 } else { (x as usize).min(size - 1) }, 0.0);
    }
    let below = knots.partition_point(|knot| *knot <= x).max(1) - 1;
    let fraction = knots.get(below + 1).map_or(0.0, |next| (x - knots[below]) / (next - knots[below]));
    (below, fraction.clamp(0.0, 1.0))
}

/// A smooth rising function of the knots: partly the number, softly clipped, and partly its logarithm.
pub(super) fn axis(knots: &[f64], counts: &[f32]) -> Vec<f32> {
    if knots.len() < 2 {
        return vec![0.0; knots.len()];
    }
    let size = knots[knots.len() - 1] - knots[0];
    let standard = standardised(knots.iter().map(|knot| (knot - knots[0]) / size).collect(), counts);
    let clipped =
        centred(standard.iter().map(|x| x / (1.0 + (x / SOFT_CLIP).powi(2)).sqrt()).collect(), counts);
    let (mut below, half) = (0.0, counts.iter().sum::<f32>() / 2.0);
    let middle = counts
        .iter()
        .position(|count| {
            below += count;
            below >= half
        })
        .unwrap_or(0);
    let reach = knots.len().div_ceil(4);
    let spread =
        (standard[(middle + reach).min(knots.len() - 1)] - standard[middle.saturating_sub(reach)]).max(1e-12);
    let logarithm =
        centred(standard.iter().map(|x| ((x - standard[middle]) / spread).asinh()).collect(), counts);
    clipped
        .iter()
        .zip(logarithm)
        .map(|(x, logarithm)| (1.0 - LOGARITHMIC) * x + LOGARITHMIC * logarithm)
        .collect()
}

fn standardised(mut values: Vec<f64>, counts: &[f32]) -> Vec<f64> {
    let total: f64 = counts.iter().map(|&count| f64::from(count)).sum();
    let mean = |values: &[f64], power: i32| {
        values.iter().zip(counts).map(|(value, &count)| value.powi(power) * f64::from(count)).sum::<f64>()
            / total
    };
    let centre = mean(&values, 1);
    values.iter_mut().for_each(|value| *value -= centre);
    let deviation = mean(&values, 2).sqrt().max(f64::MIN_POSITIVE);
    values.iter().map(|value| value / deviation).collect()
}

/// Standardised, except that a rare indicator is not blown up to unit variance.
pub(super) fn centred(values: Vec<f64>, counts: &[f32]) -> Vec<f32> {
    let values = standardised(values, counts);
    let seen = || values.iter().zip(counts).filter(|(_, count)| **count > 0.0).map(|(value, _)| *value);
    let range = seen().fold(f64::MIN, f64::max) - seen().fold(f64::MAX, f64::min);
    let shrink = ((if seen().count() == 2 { INDICATOR_RANGE } else { 2.0 * SOFT_CLIP }) / range).min(1.0);
    values
        .iter()
        .zip(counts)
        .map(|(value, &count)| if count > 0.0 { (value * shrink) as f32 } else { 0.0 })
        .collect()
}
