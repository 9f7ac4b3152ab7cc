//! The model file: a safetensors file whose metadata has the header under the key "leansvm".

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use ndarray::ArrayD;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::record::{Record, Tensor};
use crate::fit::{Estimator, Model, NuLpr};
use crate::predictor::{Basis, Tube};
use crate::runtime::error::{Error, Result, invalid};

const KEY: &str = "leansvm";

fn unreadable(error: impl std::fmt::Debug) -> Error {
    Error::Format(format!("the file is cut short, damaged or not a leansvm model ({error:?})"))
}

impl Model {
    /// Writes the model. The file at `path` is replaced in one step, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = self.to_bytes()?;
        // Through a symbolic link, it is the link's target that is replaced.
        let path = fs::canonicalize(&path).unwrap_or_else(|_| path.as_ref().into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(old) = fs::metadata(&path).ok().filter(fs::Metadata::is_file) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(&bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// Reads a model that Rust, Python or the command line saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&fs::read(path)?)
    }

    /// The contents of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        if self.estimator.basis() == Basis::Given
            || matches!(self.estimator, Estimator::NuLpr(NuLpr { tube: Tube::Given, .. }))
        {
            return Err(invalid(
                "model",
                "has a basis or tube that is the caller's own function, which a file cannot hold",
            ));
        }
        let Record { header, tensors } = self.clone().into_record()?;
        let encode = |tensor: &Tensor| match tensor {
            Tensor::Real(values) => (
                Dtype::F64,
                values.shape().to_vec(),
                values.iter().flat_map(|value| value.to_le_bytes()).collect(),
            ),
            Tensor::Index(values) => (
                Dtype::I64,
                values.shape().to_vec(),
                values.iter().flat_map(|value| value.to_le_bytes()).collect(),
            ),
        };
        let encoded: Vec<(_, _, Vec<u8>)> = tensors.values().map(encode).collect();
        let views = encoded.iter().map(|(dtype, shape, bytes)| TensorView::new(*dtype, shape.clone(), bytes));
        let metadata = HashMap::from([(KEY.to_string(), header)]);
        let written = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(tensors.keys().zip(views), Some(metadata)));
        written.map_err(|error| invalid("model", format!("cannot be written: {error}")))
    }

    /// Reads the contents of a model's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let header = metadata
            .metadata()
            .as_ref()
            .and_then(|entries| entries.get(KEY))
            .ok_or_else(|| unreadable("no header"))?;
        let mut record = Record { header: header.clone(), tensors: Default::default() };
        for (name, view) in SafeTensors::deserialize(bytes).map_err(unreadable)?.iter() {
            let words = view.data().as_chunks::<8>().0.iter().copied();
            let tensor = match view.dtype() {
                Dtype::F64 => ArrayD::from_shape_vec(view.shape(), words.map(f64::from_le_bytes).collect())
                    .map(Tensor::Real),
                Dtype::I64 => ArrayD::from_shape_vec(view.shape(), words.map(i64::from_le_bytes).collect())
                    .map(Tensor::Index),
                _ => continue,
            };
            record.tensors.insert(name.into(), tensor.map_err(unreadable)?);
        }
        Self::from_record(record)
    }
}
