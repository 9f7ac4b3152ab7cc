//! Any serde value as an archive, and back. Each [`Tensor`] in it is stored under its path, such as
//! `predictor.terms.kernel.dual_coef`, and the rest is the JSON header.

use ciborium::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::archive::Archive;
use super::damaged;
use crate::data::tensor::Tensor;
use crate::runtime::error::{Error, Result};

fn failed(ciborium::value::Error::Custom(problem): ciborium::value::Error) -> Error {
    damaged(format!("its header is damaged: {problem}"))
}

fn join(path: &str, step: impl std::fmt::Display) -> String {
    if path.is_empty() { step.to_string() } else { format!("{path}.{step}") }
}

impl Archive {
    pub(super) fn of(value: &impl Serialize) -> Result<Self> {
        let (mut tree, mut archive) = (Value::serialized(value).map_err(failed)?, Self::default());
        archive.write(&mut tree, "")?;
        Ok(archive)
    }

    /// Appends a node to the header. A tensor leaves a null there. So does a NaN or an infinity,
    /// which JSON lacks: it becomes a tensor with no dimensions.
    fn write(&mut self, node: &mut Value, path: &str) -> Result<()> {
        let unwritable = node.as_float().filter(|number| !number.is_finite());
        let scalar = unwritable.map(|number| Tensor::new(ndarray::aview0(&number).into_dyn()));
        if let Some(tensor) = Tensor::take(node).or(scalar) {
            self.tensors.insert(path.into(), tensor);
            *node = Value::Null;
        }
        match node {
            Value::Array(items) => {
                self.header.push('[');
                for (k, item) in items.iter_mut().enumerate() {
                    self.header.extend((k > 0).then_some(','));
                    self.write(item, &join(path, k))?;
                }
                self.header.push(']');
            }
            Value::Map(fields) => {
                self.header.push('{');
                for (k, (name, field)) in fields.iter_mut().enumerate() {
                    self.header.extend((k > 0).then_some(','));
                    self.write(name, path)?;
                    self.header.push(':');
                    self.write(field, &join(path, name.as_text().unwrap_or_default()))?;
                }
                self.header.push('}');
            }
            // `Value` itself would print some doubles with the digits of a single.
            Value::Float(number) => self.header += &serde_json::to_string(number).map_err(damaged)?,
            other => self.header += &serde_json::to_string(other).map_err(damaged)?,
        }
        Ok(())
    }

    /// Reads the value. A field or a tensor that it has no place for is an error.
    pub(super) fn into_value<T: Serialize + DeserializeOwned>(self) -> Result<T> {
        let mut tree: Value = serde_json::from_str(&self.header)
            .map_err(|error| damaged(format!("its header is damaged: {error}")))?;
        for (name, tensor) in self.tensors {
            let place = name.split('.').try_fold(&mut tree, child).filter(|place| place.is_null());
            let place = place.ok_or_else(|| damaged(format!("it has the unknown array {name}")))?;
            let scalar = tensor.shape.is_empty().then(|| tensor.to_array::<f64>()).flatten();
            *place = match scalar {
                Some(scalar) => Value::Float(scalar[[].as_slice()]),
                None => tensor.into_node().map_err(failed)?,
            };
        }
        let value: T = tree.deserialized().map_err(failed)?;
        // serde cannot refuse unknown fields beside flattened ones, so what was read is written again.
        match unknown_field(&tree, &Value::serialized(&value).map_err(failed)?) {
            Some(path) => Err(damaged(format!("it has the unknown field {path}: upgrade leansvm"))),
            None => Ok(value),
        }
    }
}

fn child<'a>(node: &'a mut Value, step: &str) -> Option<&'a mut Value> {
    match node {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Value::Map(fields) => {
            fields.iter_mut().find(|field| field.0.as_text() == Some(step)).map(|field| &mut field.1)
        }
        _ => None,
    }
}

/// The path of a field that `found` has and `known` lacks.
fn unknown_field(found: &Value, known: &Value) -> Option<String> {
    match (found, known) {
        (Value::Array(found), Value::Array(known)) => (found.iter().zip(known).enumerate())
            .find_map(|(k, (found, known))| Some(format!("{k}.{}", unknown_field(found, known)?))),
        (Value::Map(found), Value::Map(known)) => found.iter().find_map(|(key, found)| {
            let name = key.as_text().unwrap_or_default();
            match known.iter().find(|field| field.0 == *key) {
                Some((_, known)) => Some(format!("{name}.{}", unknown_field(found, known)?)),
                None => Some(name.into()),
            }
        }),
        _ => None,
    }
}
