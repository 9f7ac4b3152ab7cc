//! Numeric arrays that a model file keeps as tensors, outside its header.
//!
//! Mark a `Vec` or an `ndarray` field with `#[serde(with = "crate::data::tensor")]`. It then
//! serialises as one [`Tensor`], which the file stores under the field's path. In JSON, a vector
//! stays a plain list.

use ciborium::Value;
use ndarray::{Array, ArrayD, ArrayViewD, Dimension};
use safetensors::Dtype;
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An array as little-endian bytes, in row-major order.
pub(crate) struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// A number that a tensor can hold.
pub(crate) trait Element: Copy + Serialize + DeserializeOwned {
    const DTYPE: Dtype;
    fn write(values: &[Self]) -> Vec<u8>;
    /// `None` if a stored value is out of this type's range.
    fn read(bytes: &[u8]) -> Option<Vec<Self>>;
}

macro_rules! elements {
    ($($type:ty => $stored:ty, $dtype:ident;)*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn write(values: &[Self]) -> Vec<u8> {
                values.iter().map(|&value| (value as $stored).to_le_bytes()).collect::<Vec<_>>().into_flattened()
            }

            fn read(bytes: &[u8]) -> Option<Vec<Self>> {
                bytes.as_chunks().0.iter().map(|&word| <$stored>::from_le_bytes(word).try_into().ok()).collect()
            }
        }
    )*};
}

elements! {
    f64 => f64, F64;
    f32 => f32, F32;
    usize => i64, I64;
    i64 => i64, I64;
    i32 => i32, I32;
    u32 => u32, U32;
    u16 => u16, U16;
    u8 => u8, U8;
}

/// A container that is stored as a tensor.
pub(crate) trait Stored: Sized {
    type Element: Element;
    fn as_array(&self) -> ArrayViewD<'_, Self::Element>;
    /// `None` if the array has another number of dimensions.
    fn from_array(array: ArrayD<Self::Element>) -> Option<Self>;
}

impl<T: Element> Stored for Vec<T> {
    type Element = T;

    fn as_array(&self) -> ArrayViewD<'_, T> {
        ndarray::aview1(self).into_dyn()
    }

    fn from_array(array: ArrayD<T>) -> Option<Self> {
        (array.ndim() == 1).then(|| array.into_raw_vec_and_offset().0)
    }
}

impl<T: Element, D: Dimension> Stored for Array<T, D> {
    type Element = T;

    fn as_array(&self) -> ArrayViewD<'_, T> {
        self.view().into_dyn()
    }

    fn from_array(array: ArrayD<T>) -> Option<Self> {
        array.into_dimensionality().ok()
    }
}

impl Tensor {
    pub(crate) fn new<T: Element>(array: ArrayViewD<T>) -> Self {
        let bytes = match array.as_slice() {
            Some(values) => T::write(values),
            None => T::write(&array.iter().copied().collect::<Vec<_>>()),
        };
        Self { dtype: T::DTYPE, shape: array.shape().to_vec(), bytes }
    }

    /// `None` if the tensor holds another type.
    pub(crate) fn to_array<T: Element>(&self) -> Option<ArrayD<T>> {
        let values = (self.dtype == T::DTYPE).then(|| T::read(&self.bytes))??;
        ArrayD::from_shape_vec(self.shape.as_slice(), values).ok()
    }

    /// The node that stands for the tensor in a serialised tree: its bytes, then their type and shape.
    pub(crate) fn into_node(self) -> Result<Value, ciborium::value::Error> {
        Ok(Value::Array(vec![Value::Bytes(self.bytes), Value::serialized(&(self.dtype, self.shape))?]))
    }

    /// The tensor that a node stands for, whose bytes are moved out of it.
    pub(crate) fn take(node: &mut Value) -> Option<Self> {
        let [Value::Bytes(bytes), layout] = node.as_array_mut()?.as_mut_slice() else { return None };
        let (dtype, shape) = layout.deserialized().ok()?;
        Some(Self { dtype, shape, bytes: std::mem::take(bytes) })
    }
}

pub(crate) fn serialize<A: Stored, S: Serializer>(array: &A, serializer: S) -> Result<S::Ok, S::Error> {
    let array = array.as_array();
    if array.ndim() == 1 && (array.is_empty() || serializer.is_human_readable()) {
        return serializer.collect_seq(array);
    }
    Tensor::new(array).into_node().map_err(S::Error::custom)?.serialize(serializer)
}

pub(crate) fn deserialize<'de, A: Stored, D: Deserializer<'de>>(deserializer: D) -> Result<A, D::Error> {
    let mut node = Value::deserialize(deserializer)?;
    let array = match Tensor::take(&mut node) {
        Some(tensor) => tensor.to_array(),
        None => node.deserialized::<Vec<A::Element>>().ok().map(|values| Array::from(values).into_dyn()),
    };
    array.and_then(A::from_array).ok_or_else(|| {
        D::Error::custom(format!("an array of {} has the wrong type, shape or values", A::Element::DTYPE))
    })
}
