//! Arrays of floats that a model file keeps in the narrowest type that holds all their values exactly.
//!
//! Mark a field with `#[serde(with = "crate::data::compact")]` in place of [`tensor`].

use half::f16;
use ndarray::ArrayD;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tensor::{self, Stored, Tensor};
use crate::linalg::Real;

/// The nearest number that takes two bytes, or the value itself if it is too large for that.
pub(crate) fn rounded<T: Real>(value: T) -> T {
    Some(f16::from_f64(value.wide()))
        .filter(|half| half.is_finite())
        .map_or(value, |half| T::of(half.to_f64()))
}

pub(crate) fn serialize<A: Stored<Element: Real>, S: Serializer>(
    array: &A,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let values = array.as_array().mapv(Real::wide);
    let narrow = if values.is_empty() || serializer.is_human_readable() {
        None
    } else if values.iter().all(|&value| f16::from_f64(value).to_f64() == value) {
        Some(Tensor {
            dtype: safetensors::Dtype::F16,
            ..Tensor::new(values.mapv(|value| f16::from_f64(value).to_bits()).view())
        })
    } else {
        values
            .iter()
            .all(|&value| f64::from(value as f32) == value)
            .then(|| Tensor::new(values.mapv(|value| value as f32).view()))
    };
    match narrow {
        Some(narrow) => narrow.into_node().map_err(serde::ser::Error::custom)?.serialize(serializer),
        None => tensor::serialize(array, serializer),
    }
}

pub(crate) fn deserialize<'de, A: Stored<Element: Real>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<A, D::Error> {
    let mut node = ciborium::Value::deserialize(deserializer)?;
    let values: Option<ArrayD<f64>> = match Tensor::take(&mut node) {
        Some(halves) if halves.dtype == safetensors::Dtype::F16 => {
            let bits = Tensor { dtype: safetensors::Dtype::U16, ..halves }.to_array();
            bits.map(|bits| bits.mapv(|bits| f16::from_bits(bits).to_f64()))
        }
        Some(wider) => {
            wider.to_array::<f32>().map(|values| values.mapv(f64::from)).or_else(|| wider.to_array())
        }
        None => node.deserialized::<Vec<f64>>().ok().map(|values| ndarray::Array::from(values).into_dyn()),
    };
    let array = values.and_then(|values| A::from_array(values.mapv(A::Element::of)));
    array.ok_or_else(|| D::Error::custom("an array of floats has the wrong type or shape"))
}
