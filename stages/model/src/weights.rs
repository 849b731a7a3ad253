//! A network's trained numbers: one flat buffer, and the matrices that it is cut into.

use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// `[rows, columns]`.
pub(crate) type Matrix<B> = Tensor<B, 2>;

/// Host values as a matrix with so many columns.
pub(crate) fn matrix<B: Backend>(
    values: Vec<f32>,
    columns: usize,
    device: &B::Device,
) -> Matrix<B> {
    let rows = values.len() / columns;
    Tensor::from_data(TensorData::new(values, [rows, columns]), device)
}

/// Host values as one flat tensor.
pub(crate) fn vector<B: Backend>(values: Vec<f32>, device: &B::Device) -> Tensor<B, 1> {
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// A tensor's values on the host.
pub(crate) fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    // A device reports here what went wrong in any kernel since the last read.
    let data = tensor.try_into_data().unwrap_or_else(|error| panic!("{error}"));
    data.into_vec().expect("every tensor here is f32")
}

/// How a matrix starts.
pub(crate) enum Init<'a> {
    Zero,
    /// Uniform, with this standard deviation.
    Spread(f32),
    Given(&'a [f32]),
}

/// Hands a network its matrices, by name and shape. A network asks in the same order every time.
pub(crate) type Source<'a, B> = dyn FnMut(String, [usize; 2], Init<'_>) -> Matrix<B> + 'a;

/// The trained parameters, without the pretrained model's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    pub(crate) layout: Vec<(String, [usize; 2])>,
    pub(crate) values: Vec<f32>,
}

impl Weights {
    /// Draws the matrices that `build` asks for.
    pub(crate) fn draw<B: Backend>(
        seed: u64,
        device: &B::Device,
        build: impl FnOnce(&mut Source<'_, B>),
    ) -> Self {
        let mut weights = Self::default();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        build(&mut |name, shape, init| {
            weights.values.extend((0..shape[0] * shape[1]).map(|at| match init {
                Init::Zero => 0.0,
                Init::Spread(spread) => spread * 3f32.sqrt() * random.random_range(-1.0..1.0),
                Init::Given(values) => values[at],
            }));
            weights.layout.push((name, shape));
            Tensor::empty(shape, device)
        });
        weights
    }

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
    pub fn read(&mut self, bytes: &[u8]) -> Result<(), String> {
        let file = SafeTensors::deserialize(bytes).map_err(|e| format!("cut or damaged: {e}"))?;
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
) -> Result<Vec<f32>, String> {
    let view = file.tensor(name).ok();
    let view = view.filter(|view| view.dtype() == Dtype::F32 && view.shape() == shape);
    let view = view.ok_or_else(|| format!("it has no f32 tensor {name} of {shape:?}"))?;
    let values =
        Vec::from_iter(view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(values),
        false => Err("it holds a weight that is not a number".to_owned()),
    }
}
