//! The container: a safetensors file, whose metadata has a JSON header under the key "leansvm".

use std::collections::{BTreeMap, HashMap};

use safetensors::SafeTensors;
use safetensors::tensor::TensorView;

use super::damaged;
use crate::data::tensor::Tensor;
use crate::runtime::error::{Error, Result, invalid};

const KEY: &str = "leansvm";
const CHECKSUM: &str = "checksum";

#[derive(Default)]
pub(crate) struct Archive {
    pub header: String,
    pub tensors: BTreeMap<String, Tensor>,
}

fn unreadable(error: impl std::fmt::Debug) -> Error {
    damaged(format!("the file is cut short, damaged or not a leansvm model ({error:?})"))
}

impl Archive {
    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let header = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY));
        let own = |(name, view): (&str, TensorView)| {
            (
                name.into(),
                Tensor { dtype: view.dtype(), shape: view.shape().into(), bytes: view.data().into() },
            )
        };
        Ok(Self {
            header: header.ok_or_else(|| unreadable("no header"))?.clone(),
            tensors: SafeTensors::deserialize(bytes).map_err(unreadable)?.iter().map(own).collect(),
        })
    }

    /// The file's contents, with a checksum.
    pub(super) fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.tensors.insert(CHECKSUM.into(), self.checksum());
        let views = self
            .tensors
            .values()
            .map(|tensor| TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes));
        let metadata = HashMap::from([(KEY.to_string(), self.header)]);
        views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(self.tensors.keys().zip(views), Some(metadata)))
            .map_err(|error| invalid("model", format!("cannot be written: {error}")))
    }

    /// Takes the checksum out, and checks the rest against it.
    pub(super) fn verify(&mut self) -> Result<()> {
        let (stored, due) = (self.tensors.remove(CHECKSUM), self.checksum());
        if stored.is_some_and(|stored| stored.to_array::<u32>() == due.to_array()) {
            Ok(())
        } else {
            Err(damaged("the file is damaged: its checksum does not match"))
        }
    }

    /// The CRC-32 of the header, then of each tensor's name, type, shape and bytes, by name.
    fn checksum(&self) -> Tensor {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.header.as_bytes());
        for (name, Tensor { dtype, shape, bytes }) in &self.tensors {
            hasher.update(format!("{name}{dtype}{shape:?}").as_bytes());
            hasher.update(bytes);
        }
        Tensor::new(ndarray::aview1(&[hasher.finalize()]).into_dyn())
    }
}
