//! Long lists of small records, whose numbers a model file keeps in one tensor.
//!
//! Mark a `Vec` of records with `#[serde(with = "crate::data::records")]`. Each record is split into
//! its numbers and a template, which is the record with zeros in their place. A run of records that
//! share a template stores it once. In JSON the list stays as it is.

use ciborium::Value;
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Default, Serialize, Deserialize)]
struct Runs {
    /// Each run's length and template.
    runs: Vec<(usize, Value)>,
    #[serde(with = "super::tensor")]
    numbers: Vec<f64>,
}

/// Visits the numbers in a record, in the order of its fields.
fn each_number(node: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match node {
        Value::Float(_) | Value::Integer(_) => visit(node),
        Value::Array(items) => items.iter_mut().for_each(|item| each_number(item, visit)),
        Value::Map(fields) => fields.iter_mut().for_each(|(_, field)| each_number(field, visit)),
        _ => {}
    }
}

impl Runs {
    fn push(&mut self, mut record: Value) {
        each_number(&mut record, &mut |number| {
            let whole = number.as_integer().map(|whole| i128::from(whole) as f64);
            self.numbers.extend(whole.or(number.as_float()));
            *number = if whole.is_some() { 0.into() } else { 0.0.into() };
        });
        match self.runs.last_mut() {
            Some((length, template)) if *template == record => *length += 1,
            _ => self.runs.push((1, record)),
        }
    }

    fn records<T: DeserializeOwned>(self) -> Result<Vec<T>, String> {
        let (mut numbers, mut records) = (self.numbers.into_iter(), Vec::new());
        for (length, mut record) in self.runs {
            let mut slots = 0usize;
            each_number(&mut record, &mut |_| slots += 1);
            if length.saturating_mul(slots.max(1)) > numbers.len() {
                return Err("a list of records has too few numbers".into());
            }
            for _ in 0..length {
                each_number(&mut record, &mut |slot| {
                    let number = numbers.next().unwrap_or_default();
                    *slot = if slot.is_integer() { (number as i64).into() } else { number.into() };
                });
                records.push(record.deserialized().map_err(|ciborium::value::Error::Custom(error)| error)?);
            }
        }
        if numbers.len() == 0 { Ok(records) } else { Err("a list of records has too many numbers".into()) }
    }
}

/// Every record must hold a number, and its integers must be below 2⁵³.
pub(crate) fn serialize<T: Serialize, S: Serializer>(
    records: &[T],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if records.is_empty() || serializer.is_human_readable() {
        return records.serialize(serializer);
    }
    let mut runs = Runs::default();
    for record in records {
        runs.push(Value::serialized(record).map_err(S::Error::custom)?);
    }
    runs.serialize(serializer)
}

pub(crate) fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    if deserializer.is_human_readable() {
        return Vec::deserialize(deserializer);
    }
    let node = Value::deserialize(deserializer)?;
    if node.is_array() {
        return node.deserialized().map_err(D::Error::custom);
    }
    node.deserialized::<Runs>().map_err(D::Error::custom)?.records().map_err(D::Error::custom)
}
