//! A network's trained numbers: one flat buffer, and the matrices that it is cut into.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use smart_core::Error;

/// The trained parameters, without the pretrained model's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    /// Each matrix's name and shape, in the order of the values.
    pub layout: Vec<(String, [usize; 2])>,
    /// The matrices' values, row by row.
    pub values: Vec<f32>,
}

impl Weights {
    /// The number of parameters.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// The content of a safetensors file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut rest: &[u8] = bytemuck::cast_slice(&self.values);
        let views = self.layout.iter().map(|(name, shape)| {
            let bytes = rest.split_off(..4 * shape[0] * shape[1]).unwrap_or_default();
            (name, TensorView::new(Dtype::F32, shape.to_vec(), bytes).expect("the layout fits"))
        });
        safetensors::serialize(views, None).expect("the header is small")
    }

    /// Replaces the values by those of a safetensors file with the same matrices.
    pub fn read(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|e| Error::damaged(format!("cut or damaged: {e}")))?;
        let mut values = Vec::with_capacity(self.values.len());
        for (name, shape) in &self.layout {
            values.extend(numbers(&file, name, shape)?);
        }
        self.values = values;
        Ok(())
    }
}

/// The finite values of a tensor that must have this shape.
pub(crate) fn numbers(
    file: &SafeTensors<'_>,
    name: &str,
    shape: &[usize],
) -> Result<Vec<f32>, Error> {
    let view = file.tensor(name).ok();
    let view = view.filter(|view| view.dtype() == Dtype::F32 && view.shape() == shape);
    let view =
        view.ok_or_else(|| Error::damaged(format!("it has no f32 tensor {name} of {shape:?}")))?;
    let values =
        Vec::from_iter(view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(values),
        false => Err(Error::damaged("it holds a weight that is not a number")),
    }
}
