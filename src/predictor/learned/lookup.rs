//! All the curves of one feature in one table, so that a row needs one search for each feature.

use super::{Curve, LearnedKernel};

#[derive(Debug)]
pub(super) struct Lookup {
    pub feature: usize,
    /// The kernel and the place in u of each curve.
    pub places: Vec<(usize, usize)>,
    /// The knots of all the curves. A category has none.
    knots: Vec<f64>,
    /// Each curve's value and slope, for each code or else for each piece: below the knots, from each
    /// knot on, and a gap.
    table: Vec<[f64; 2]>,
    pieces: usize,
}

impl Lookup {
    /// The lookups of all features that the kernels read, in the order of the features.
    pub(super) fn all(kernels: &[LearnedKernel]) -> Vec<Self> {
        let mut curves = Vec::new();
        for (number, kernel) in kernels.iter().enumerate() {
            let each = kernel.curves.iter().enumerate();
            curves.extend(each.map(|(place, curve)| (curve, kernel.curves.extrapolate, (number, place))));
        }
        let key = |(curve, ..): &(Curve, _, _)| (curve.feature, curve.knots.is_empty());
        curves.sort_by_key(key);
        curves.chunk_by(|a, b| key(a) == key(b)).map(Self::new).collect()
    }

    fn new(curves: &[(Curve, bool, (usize, usize))]) -> Self {
        let mut knots: Vec<f64> = curves.iter().flat_map(|(curve, ..)| curve.knots).copied().collect();
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        let codes = curves.iter().map(|(curve, ..)| curve.values.len()).max().unwrap_or(1);
        let pieces = if knots.is_empty() { codes } else { knots.len() + 2 };
        let entry = |piece: usize, &(curve, extrapolate, _): &(Curve, bool, _)| match piece {
            code if knots.is_empty() => [f64::from(*curve.values.get(code).unwrap_or(&curve.values[0])), 0.0],
            0 => line(curve, extrapolate, 0, knots[0]),
            _ if piece > knots.len() => [f64::from(curve.values[curve.knots.len()]), 0.0],
            _ => line(
                curve,
                extrapolate,
                curve.knots.partition_point(|knot| *knot <= knots[piece - 1]),
                knots[piece - 1],
            ),
        };
        let table = curves.iter().flat_map(|curve| (0..pieces).map(move |piece| (piece, curve)));
        let table = table.map(|(piece, curve)| entry(piece, curve)).collect();
        Self {
            feature: curves[0].0.feature,
            places: curves.iter().map(|curve| curve.2).collect(),
            knots,
            table,
            pieces,
        }
    }

    /// The piece or the code that `x` falls in, and its distance from that piece's start.
    #[inline(always)]
    pub(super) fn locate(&self, x: f64) -> (usize, f64) {
        if self.knots.is_empty() {
            (Some(x as usize).filter(|&code| code < self.pieces).unwrap_or(0), 0.0)
        } else if x.is_nan() {
            (self.pieces - 1, 0.0)
        } else {
            let piece = self.knots.partition_point(|knot| *knot <= x);
            (piece, x - self.knots[piece.saturating_sub(1)])
        }
    }

    /// Each curve, as a function of what [`Self::locate`] returns.
    #[inline(always)]
    pub(super) fn curves(&self) -> impl Iterator<Item = impl Fn((usize, f64)) -> f64> {
        self.table
            .chunks_exact(self.pieces)
            .map(|lines| move |(piece, run): (usize, f64)| lines[piece][0] + lines[piece][1] * run)
    }

    /// Each curve's value at `x`.
    pub(super) fn at(&self, x: f64) -> impl Iterator<Item = f64> {
        let spot = self.locate(x);
        self.curves().map(move |curve| curve(spot))
    }
}

/// The value at `x`, and the slope, of the curve's piece that has `below` of its knots under it.
fn line(Curve { knots, values, .. }: Curve, extrapolate: bool, below: usize, x: f64) -> [f64; 2] {
    let value = |k: usize| f64::from(values[k]);
    if knots.len() == 1 || (!extrapolate && (below == 0 || below == knots.len())) {
        return [value(below.saturating_sub(1)), 0.0];
    }
    let k = below.clamp(1, knots.len() - 1) - 1;
    let slope = (value(k + 1) - value(k)) / (knots[k + 1] - knots[k]);
    [value(k) + slope * (x - knots[k]), slope]
}
