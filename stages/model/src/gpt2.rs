//! The frozen pretrained transformer.

use burn::tensor::activation::sigmoid;
use burn::tensor::backend::Backend;
use burn::tensor::{DType, Tensor, TensorData};
use smart_core::Error;
use smart_learner::{Config, Precision};

use crate::layers::{attend, multiply, standardise, with_positions};
use crate::pretrained::Pretrained;
use crate::tensors::{Matrix, matrix};

/// A layer's maps, with their inputs and outputs in multiples of the width. Norms have no inputs.
pub(crate) const MAPS: [(&str, usize, usize); 6] = [
    ("ln_1", 0, 1),
    ("attn.c_attn", 1, 3),
    ("attn.c_proj", 1, 1),
    ("ln_2", 0, 1),
    ("mlp.c_fc", 1, 4),
    ("mlp.c_proj", 4, 1),
];

/// By layer, the keys and the values of earlier tokens, each as `[sequence, token · width]`.
/// One row may stand for all sequences.
pub(crate) type Past<B> = Vec<[Matrix<B>; 2]>;

/// The first layers of GPT-2.
pub(crate) struct Gpt2<B: Backend> {
    /// `[layer][map]`, each a weight and a bias.
    layers: Vec<Vec<[Matrix<B>; 2]>>,
    positions: Matrix<B>,
    heads: usize,
    epsilon: f32,
}

impl<B: Backend> Gpt2<B> {
    pub(crate) fn load(
        files: &Pretrained,
        config: &Config,
        device: &B::Device,
    ) -> Result<Self, Error> {
        let (shape, layers) = (&files.shape, config.llm_layers);
        let width = shape.n_embd;
        if layers > shape.n_layer {
            let folder = files.folder.display();
            let most = shape.n_layer;
            return Err(Error::unfit(format!(
                "model.llm_layers is {layers}, but {folder} has {most}"
            )));
        }

        let read =
            |name: &str, size: [usize; 2]| Ok(matrix(files.tensor(name, size)?, size[1], device));
        let map = |layer: usize, (name, inputs, outputs): (&str, usize, usize)| {
            let size = [(inputs * width).max(1), outputs * width];
            let weight =
                TensorData::new(files.tensor(&format!("h.{layer}.{name}.weight"), size)?, size);
            let is_halved = inputs > 0 && config.llm_precision == Precision::Bf16;
            let weight = Tensor::from_data(
                weight,
                (device, if is_halved { DType::BF16 } else { DType::F32 }),
            );
            Ok([weight, read(&format!("h.{layer}.{name}.bias"), [1, outputs * width])?])
        };
        let layers =
            (0..layers).map(|layer| MAPS.into_iter().map(|named| map(layer, named)).collect());
        Ok(Self {
            layers: layers.collect::<Result<_, Error>>()?,
            positions: read("wpe.weight", [shape.n_positions, width])?,
            heads: shape.n_head,
            epsilon: shape.layer_norm_epsilon,
        })
    }

    /// Puts the weights on a back end that wraps this one. Nothing is copied.
    pub(crate) fn lift<T: Backend>(&self, lift: fn(Matrix<B>) -> Matrix<T>) -> Gpt2<T> {
        let layer =
            |maps: &Vec<[Matrix<B>; 2]>| maps.iter().map(|map| map.clone().map(lift)).collect();
        Gpt2 {
            layers: self.layers.iter().map(layer).collect(),
            positions: lift(self.positions.clone()),
            heads: self.heads,
            epsilon: self.epsilon,
        }
    }

    /// Runs embeddings, `[sequence · token, width]`, that follow the tokens of `past`.
    ///
    /// Returns their standardised final states, and their own keys and values. The final norm's
    /// scale and shift are left out: the trained map that follows absorbs them.
    pub(crate) fn forward(
        &self,
        tokens: Matrix<B>,
        sequences: usize,
        past: &Past<B>,
    ) -> (Matrix<B>, Past<B>) {
        let [rows, width] = tokens.dims();
        let length = rows / sequences;
        let before = past.first().map_or(0, |[keys, _]| keys.dims()[1] / width);

        let hidden = |at: usize| at % (before + length) > before + at / (before + length);
        let mask = (0..length * (before + length)).map(|at| if hidden(at) { -1e30 } else { 0.0 });
        let mask = matrix(mask.collect(), before + length, &tokens.device());

        let mut states = with_positions(tokens, self.positions.clone().narrow(0, before, length));
        let mut present = Past::new();
        for (layer, maps) in self.layers.iter().enumerate() {
            let norm = |at: usize, x| {
                standardise(x, self.epsilon) * maps[at][0].clone() + maps[at][1].clone()
            };
            let map = |at: usize, x: Matrix<B>| product(x, &maps[at][0]) + maps[at][1].clone();

            let all = map(1, norm(0, states.clone()));
            let part = |at: usize| all.clone().narrow(1, at * width, width);
            let keys_and_values = [1, 2].map(|at| part(at).reshape([sequences, length * width]));
            let segments = past.get(layer).into_iter().chain([&keys_and_values]).cloned().collect();
            let attended = attend(part(0), segments, [sequences, self.heads], Some(mask.clone()));
            present.push(keys_and_values);
            states = states + map(2, attended);
            states = states.clone() + map(5, gelu(map(4, norm(3, states))));
        }
        (standardise(states, self.epsilon), present)
    }
}

/// The product is taken in the precision of the weights. Sums, norms and attention stay in f32.
fn product<B: Backend>(input: Matrix<B>, weights: &Matrix<B>) -> Matrix<B> {
    match weights.dtype() {
        DType::F32 => multiply(input, weights.clone()),
        narrow => input.cast(narrow).matmul(weights.clone()).cast(DType::F32),
    }
}

/// GPT-2's tanh form of GELU, written with the sigmoid, which is the faster of the two here.
fn gelu<B: Backend>(x: Matrix<B>) -> Matrix<B> {
    const SLOPE: f32 = 1.595_769;
    let factor = x.clone() * x.clone() * (SLOPE * 0.044_715) + SLOPE;
    x.clone() * sigmoid(x * factor)
}
