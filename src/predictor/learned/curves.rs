//! The curves through which a learned kernel sees its features.

use serde::{Deserialize, Serialize};

use crate::data::{compact, tensor};
use crate::predictor::consistent;
use crate::runtime::error::Result;

/// A function of one feature.
///
/// A number's curve has rising knots, a value at each, and a last value for a gap. It is linear
/// between the knots. A category's curve has no knots, and a value for each code; any other input
/// counts as code 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the type's description defines them")]
pub struct Curve<'a> {
    pub feature: usize,
    pub knots: &'a [f64],
    pub values: &'a [f32],
}

/// A kernel's curves, stored end to end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curves {
    /// Whether the curves continue their end segments beyond their knots. If not, they are flat there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub extrapolate: bool,
    /// Three numbers for each curve: its feature, and where its knots and its values end.
    #[serde(with = "tensor")]
    index: Vec<u32>,
    #[serde(with = "compact")]
    knots: Vec<f64>,
    #[serde(with = "compact")]
    values: Vec<f32>,
}

impl Curves {
    pub(crate) fn push(&mut self, curve: Curve) {
        self.knots.extend(curve.knots);
        self.values.extend(curve.values);
        self.index.extend([curve.feature, self.knots.len(), self.values.len()].map(|number| number as u32));
    }

    /// The curves, in the order of u.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Curve<'_>> {
        let index = self.index.as_chunks::<3>().0;
        index.iter().enumerate().map(|(k, entry)| {
            let [_, knots, values] =
                k.checked_sub(1).map_or([0; 3], |before| index[before]).map(|end| end as usize);
            let [feature, knots_end, values_end] = entry.map(|number| number as usize);
            Curve { feature, knots: &self.knots[knots..knots_end], values: &self.values[values..values_end] }
        })
    }

    /// Makes each curve read the feature `place(feature)`.
    pub(crate) fn renumber(&mut self, place: impl Fn(usize) -> usize) {
        self.index.iter_mut().step_by(3).for_each(|feature| *feature = place(*feature as usize) as u32);
    }

    pub(super) fn check(&self, features: usize) -> Result<()> {
        let (index, rest) = self.index.as_chunks::<3>();
        let cover = |part: usize, length: usize| {
            index.is_sorted_by_key(|entry| entry[part])
                && index.last().map_or(0, |entry| entry[part] as usize) == length
        };
        consistent(rest.is_empty() && cover(1, self.knots.len()) && cover(2, self.values.len()), "curves")?;
        let sound = |Curve { feature, knots, values }| {
            feature < features
                && if knots.is_empty() { !values.is_empty() } else { values.len() == knots.len() + 1 }
                && knots.is_sorted_by(|a, b| a < b)
                && knots.iter().all(|knot| knot.is_finite())
                && values.iter().all(|value| value.is_finite())
        };
        consistent(self.iter().all(sound), "curves")
    }
}
