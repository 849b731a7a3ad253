//! The small parts of every network. Sequences are flattened to `[sequence · step, width]`, since
//! one large matrix product is several times faster than many small ones.

use burn::tensor::activation::{relu, softmax};
use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor, TensorData};

use crate::batching::Batching;
use crate::tensors::{Init, Matrix, Source};

/// The width of the embeddings.
pub(crate) const WIDTH: usize = 128;
const HEADS: usize = 8;
const MANY_ROWS: usize = 512;
/// A slice of a product has at least so many rows, and all slices' gradients have at most so many values.
const SLICE_ROWS: usize = 256;
const SLICED_WEIGHTS: usize = 128 * WIDTH * WIDTH;
const FEWEST_SLICES: usize = 4;
const EPSILON: f32 = 1e-5;

/// A matrix product. A test can have it rounded as a GPU's is.
pub(crate) fn multiply<B: Backend, const D: usize>(
    a: Tensor<B, D>,
    b: Tensor<B, D>,
) -> Tensor<B, D> {
    #[cfg(test)]
    let [a, b] = [a, b].map(crate::rounding::rounded);
    a.matmul(b)
}

/// An affine map.
pub(crate) struct Linear<B: Backend> {
    weight: Matrix<B>,
    bias: Matrix<B>,
    batching: Batching,
}

impl<B: Backend> Linear<B> {
    /// Inputs of unit variance give outputs of that spread at first.
    pub(crate) fn new(
        source: &mut Source<'_, B>,
        name: &str,
        shape: [usize; 2],
        spread: f32,
    ) -> Self {
        let init = Init::Spread(spread / (shape[0] as f32).sqrt() / gain(shape[0]));
        Self {
            weight: source.get(format!("{name}.weight"), shape, init),
            bias: source.get(format!("{name}.bias"), [1, shape[1]], Init::Zero),
            batching: source.batching,
        }
    }

    pub(crate) fn forward(&self, input: Matrix<B>) -> Matrix<B> {
        let gain = gain(input.dims()[1]);
        let product = self.product(input);
        by_row(if gain < 1.0 { product * gain } else { product }, self.bias.clone(), Tensor::add)
    }

    /// The weights' gradient is a product over all rows, and a device does not split a product along its
    /// inner dimension. For 128 × 128 weights it would so keep four of its multiprocessors busy. With
    /// the rows in slices, each slice has a product of its own, and those are added up.
    fn product(&self, input: Matrix<B>) -> Matrix<B> {
        let (rows, [inputs, outputs]) = (input.dims()[0], self.weight.dims());
        let most = (rows / SLICE_ROWS).min(SLICED_WEIGHTS / (inputs * outputs).max(WIDTH * WIDTH));
        let slices = 1 << rows.trailing_zeros().min(most.max(1).ilog2());
        let is_on_device = matches!(self.batching, Batching::Device { .. });
        if slices < FEWEST_SLICES || !is_on_device || !B::ad_enabled(&input.device()) {
            return multiply(input, self.weight.clone());
        }
        let sliced = input.reshape([slices, rows / slices, inputs]);
        multiply(sliced, self.weight.clone().unsqueeze()).reshape([rows, outputs])
    }
}

/// Combines each of `rows` with one trained `row`.
///
/// Its gradient is a sum over all rows, which a GPU leaves to one thread for each column. With
/// many rows laid side by side, that is two short sums.
fn by_row<B: Backend>(
    rows: Matrix<B>,
    row: Matrix<B>,
    combine: fn(Matrix<B>, Matrix<B>) -> Matrix<B>,
) -> Matrix<B> {
    let [count, width] = rows.dims();
    if count < MANY_ROWS || !count.is_multiple_of(8) || !B::ad_enabled(&row.device()) {
        return combine(rows, row);
    }
    let abreast = 1 << count.trailing_zeros().min(count.ilog2() / 2);
    let repeated = row.repeat_dim(0, abreast).reshape([1, abreast * width]);
    combine(rows.reshape([count / abreast, abreast * width]), repeated).reshape([count, width])
}

/// Adam moves every weight equally far, so a map with many inputs would outrun the others.
/// Its weights are stored larger, and its product is scaled down by this.
fn gain(inputs: usize) -> f32 {
    (WIDTH as f32 / inputs as f32).min(1.0)
}

/// Gives each row zero mean and unit variance.
pub(crate) fn standardise<B: Backend>(rows: Matrix<B>, epsilon: f32) -> Matrix<B> {
    let centred = rows.clone() - rows.mean_dim(1);
    let variance = (centred.clone() * centred.clone()).mean_dim(1);
    centred * (variance + epsilon).sqrt().recip()
}

/// Layer normalisation. Its scale is stored as the difference from 1.
pub(crate) struct Norm<B: Backend> {
    scale: Matrix<B>,
    shift: Matrix<B>,
}

impl<B: Backend> Norm<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, name: &str) -> Self {
        let mut row = |part: &str| source.get(format!("{name}.{part}"), [1, WIDTH], Init::Zero);
        Self { scale: row("scale"), shift: row("shift") }
    }

    pub(crate) fn forward(&self, rows: Matrix<B>) -> Matrix<B> {
        let scaled = by_row(standardise(rows, EPSILON), self.scale.clone() + 1.0, Tensor::mul);
        by_row(scaled, self.shift.clone(), Tensor::add)
    }
}

/// Scaled dot-product attention on `[sequence · step, width]`. `mask` is `[query, key]`, and is
/// added to the scores.
///
/// The keys and values come in segments that follow each other, each as `[sequence, step · width]`,
/// or with one row for all sequences. Kept apart, a frozen segment costs no gradient.
pub(crate) fn attend<B: Backend>(
    queries: Matrix<B>,
    segments: Vec<[Matrix<B>; 2]>,
    [sequences, heads]: [usize; 2],
    mask: Option<Matrix<B>>,
) -> Matrix<B> {
    let [rows, width] = queries.dims();
    let by_head = |all: Matrix<B>| {
        let [sequences, length] = all.dims();
        all.reshape([sequences, length / width, heads, width / heads]).swap_dims(1, 2)
    };
    let queries = queries / ((width / heads) as f32).sqrt();
    let queries = by_head(queries.reshape([sequences as i32, -1]));
    let (keys, values): (Vec<_>, Vec<_>) =
        segments.into_iter().map(|pair| <(_, _)>::from(pair.map(by_head))).unzip();
    let scores = keys.into_iter().map(|keys| multiply(queries.clone(), keys.swap_dims(2, 3)));
    let scores = scores.reduce(|a, b| Tensor::cat(vec![a, b], 3)).expect("there are keys");
    let weights = softmax(mask.into_iter().fold(scores, |sum, mask| sum + mask.unsqueeze()), 3);

    let is_whole = values.len() == 1;
    let mut end = 0;
    let mixed = values.into_iter().map(|values| {
        let steps = values.dims()[2];
        end += steps;
        let segment =
            if is_whole { weights.clone() } else { weights.clone().narrow(3, end - steps, steps) };
        multiply(segment, values)
    });
    mixed.reduce(|a, b| a + b).expect("there are values").swap_dims(1, 2).reshape([rows, width])
}

/// Multi-head attention.
pub(crate) struct Attention<B: Backend> {
    query: Linear<B>,
    key: Linear<B>,
    value: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Attention<B> {
    /// It reads a memory of width `memory`. At first its scores have the spread `sharpness`.
    pub(crate) fn new(
        source: &mut Source<'_, B>,
        name: &str,
        memory: usize,
        sharpness: f32,
    ) -> Self {
        let mut map = |part: &str, inputs, spread| {
            Linear::new(source, &format!("{name}.{part}"), [inputs, WIDTH], spread)
        };
        Self {
            query: map("query", WIDTH, sharpness),
            key: map("key", memory, 1.0),
            value: map("value", memory, 1.0),
            output: map("output", WIDTH, 1.0),
        }
    }

    pub(crate) fn forward(
        &self,
        input: Matrix<B>,
        memory: Matrix<B>,
        sequences: usize,
    ) -> Matrix<B> {
        let segment = [&self.key, &self.value]
            .map(|map| map.forward(memory.clone()).reshape([sequences as i32, -1]));
        let queries = self.query.forward(input);
        self.output.forward(attend(queries, vec![segment], [sequences, HEADS], None))
    }
}

/// Attention and a feed-forward block, each followed by a residual sum and a norm.
pub(crate) struct Layer<B: Backend> {
    attention: Attention<B>,
    attended: Norm<B>,
    expand: Linear<B>,
    contract: Linear<B>,
    fed: Norm<B>,
}

impl<B: Backend> Layer<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, name: &str) -> Self {
        Self {
            attention: Attention::new(source, &format!("{name}.attention"), WIDTH, 1.0),
            attended: Norm::new(source, &format!("{name}.attended")),
            expand: Linear::new(source, &format!("{name}.expand"), [WIDTH, 4 * WIDTH], 1.0),
            contract: Linear::new(source, &format!("{name}.contract"), [4 * WIDTH, WIDTH], 0.5),
            fed: Norm::new(source, &format!("{name}.fed")),
        }
    }

    pub(crate) fn forward(
        &self,
        input: Matrix<B>,
        memory: Matrix<B>,
        sequences: usize,
    ) -> Matrix<B> {
        let attended = self.attention.forward(input.clone(), memory, sequences);
        let attended = self.attended.forward(input + attended);
        let fed = self.contract.forward(relu(self.expand.forward(attended.clone())));
        self.fed.forward(attended + fed)
    }
}

/// Adds `[step, width]` to every sequence.
pub(crate) fn with_positions<B: Backend>(sequences: Matrix<B>, positions: Matrix<B>) -> Matrix<B> {
    let ([rows, width], steps) = (sequences.dims(), positions.dims()[0]);
    let sum =
        sequences.reshape([rows / steps, steps * width]) + positions.reshape([1, steps * width]);
    sum.reshape([rows, width])
}

/// The rows at those positions.
pub(crate) fn pick<B: Backend>(
    rows: Matrix<B>,
    positions: impl Iterator<Item = usize>,
) -> Matrix<B> {
    let positions = indices(positions, &rows.device());
    rows.select(0, positions)
}

/// [`pick`] for rows that are trained.
///
/// A device adds up the gradient of a pick with one thread for each column, row by row. So there each
/// row is repeated as often as any is picked, and no copy is picked twice. Its gradient is then a
/// scatter and a sum, both with a thread for each value.
pub(crate) fn pick_trained<B: Backend>(
    rows: Matrix<B>,
    positions: Vec<usize>,
    batching: Batching,
) -> Matrix<B> {
    if matches!(batching, Batching::Cache) || !B::ad_enabled(&rows.device()) {
        return pick(rows, positions.into_iter());
    }
    let [count, width] = rows.dims();
    let mut picks = vec![0usize; count];
    let mut earlier = Vec::new();
    for &position in &positions {
        earlier.push(picks[position]);
        picks[position] += 1;
    }
    // Few different sizes need few kernels.
    let copies = picks.into_iter().max().unwrap_or(1).next_power_of_two();
    let places = positions.iter().zip(earlier).map(|(position, copy)| copy * count + position);
    let places = indices::<B>(places, &rows.device()).reshape([positions.len(), 1]);
    let all =
        if copies == 1 { rows } else { rows.reshape([1, count * width]).repeat_dim(0, copies) };
    all.reshape([copies * count, width]).gather_nd(places)
}

pub(crate) fn indices<B: Backend>(
    positions: impl Iterator<Item = usize>,
    device: &B::Device,
) -> Tensor<B, 1, Int> {
    let positions: Vec<i32> = positions.map(|at| at as i32).collect();
    let shape = [positions.len()];
    Tensor::from_data(TensorData::new(positions, shape), device)
}
