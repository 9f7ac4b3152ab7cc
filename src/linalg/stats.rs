//! Weighted order statistics, and an accurate sum.

/// Values that differ by less than this fraction of a large distance are ties, up to rounding.
const TIED: f64 = 1e-12;

/// The smallest value with at least the fraction `level` of the weight at or below it.
pub(crate) fn quantile(values: &[f64], weights: &[f64], level: f64) -> f64 {
    let mut pairs: Vec<_> = values.iter().copied().zip(weights.iter().copied()).collect();
    let mut wanted = level * weights.iter().sum::<f64>();
    let mut rest = pairs.as_mut_slice();
    while rest.len() > 1 {
        let middle = rest.len() / 2;
        rest.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (below, above) = rest.split_at_mut(middle);
        let weight: f64 = below.iter().map(|pair| pair.1).sum();
        (rest, wanted) = if weight >= wanted { (below, wanted) } else { (above, wanted - weight) };
    }
    rest.first().map_or(0.0, |pair| pair.0)
}

/// The median, and a typical distance from it that outliers and ties do not spoil: the median of
/// the distances that are not ties. That is zero only if all values are equal.
pub(crate) fn spread(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let median = quantile(values, weights, 0.5);
    let quantile_above = |floor: f64, level: f64| {
        let distances = values.iter().map(|value| (value - median).abs()).zip(weights.iter().copied());
        let (distances, weights): (Vec<f64>, Vec<f64>) = distances.filter(|pair| pair.0 > floor).unzip();
        quantile(&distances, &weights, level)
    };
    (median, quantile_above(TIED * quantile_above(0.0, 0.9), 0.5))
}

/// The sum to one rounding of itself, however large the partial sums (Neumaier's method).
pub(crate) fn careful_sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, lost) = values.into_iter().fold((0.0f64, 0.0), |(sum, lost), value| {
        let next = sum + value;
        (next, lost + if sum.abs() >= value.abs() { (sum - next) + value } else { (value - next) + sum })
    });
    sum + lost
}
