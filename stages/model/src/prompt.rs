//! The prompt before the patches, kept as keys and values.
//!
//! Attention is causal and GPT-2 is frozen, so a prompt's keys and values depend on its own words
//! alone, and need no gradient. It ends in three numbers, of one token each.
//!
//! A CPU keeps the keys and values of the numbers too. Gathering those would cost a device more
//! launches than all the rest, so there the numbers run with the patches.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use smart_core::Error;
use smart_learner::Spec;

use crate::batching::Batching;
use crate::gpt2::{Gpt2, Past};
use crate::layers::pick;
use crate::loaded::Loaded;
use crate::pretrained::Pretrained;
use crate::tensors::{Matrix, matrix};

const CACHE_BYTES: usize = 128 << 20;
/// Prompts that run through GPT-2 together.
const BATCH: usize = 64;

/// A series' minimum, maximum and median, in percent of its mean.
pub(crate) type Statistics = [u32; 3];

/// The text before the numbers.
pub(crate) fn text(spec: &Spec) -> String {
    let workload: String =
        spec.workload.as_deref().unwrap_or("an MPI job").chars().take(64).collect();
    let communication = spec
        .communication
        .as_ref()
        .map(|text| format!(" Communication: {}.", String::from_iter(text.chars().take(200))));
    let communication = communication.unwrap_or_default();
    format!(
        "Iteration times of {workload} on a Dragonfly network.{communication} Forecast the next from the last {}. \
         Min, max and median, in percent of the mean:",
        spec.config.t_in_llm
    )
}

/// GPT-2, and the prompts of one pass's sequences.
pub(crate) struct Frozen<B: Backend> {
    gpt2: Gpt2<B>,
    past: Past<B>,
    /// The tokens of the prompts that are not in `past`, as `[sequence, token · width]`.
    unread: Option<Matrix<B>>,
}

impl<B: Backend> Frozen<B> {
    /// The final states of the tokens after the prompts, which come as `[sequence · token, width]`.
    pub(crate) fn states(&self, tokens: Matrix<B>, sequences: usize) -> Matrix<B> {
        let Some(unread) = &self.unread else {
            return self.gpt2.forward(tokens, sequences, &self.past).0;
        };
        let [rows, width] = tokens.dims();
        let length = rows / sequences * width;
        let all = Tensor::cat(vec![unread.clone(), tokens.reshape([sequences, length])], 1);
        let states = self.gpt2.forward(all.reshape([-1, width as i32]), sequences, &self.past).0;
        states.reshape([sequences as i32, -1]).narrow(1, unread.dims()[1], length)
    }
}

/// GPT-2 and the prompts that it has read.
pub(crate) struct Prompts<B: Backend> {
    loaded: Arc<Loaded<B>>,
    fixed: Past<B>,
    cache: HashMap<Statistics, Past<B>>,
}

impl<B: Backend> Prompts<B> {
    pub(crate) fn new(files: &Pretrained, spec: &Spec, device: &B::Device) -> Result<Self, Error> {
        let loaded = Loaded::of(files, &spec.config, device)?;
        let words = loaded.tokens(files, &text(spec))?;
        if words.len() + 3 + spec.config.patches() > files.shape.n_positions {
            let folder = files.folder.display();
            let most = files.shape.n_positions;
            return Err(Error::unfit(format!(
                "model.t_in_llm is too long for the {most} tokens of {folder}"
            )));
        }

        let embedded = matrix(files.words(words.into_iter())?, files.shape.n_embd, device);
        let fixed = loaded.gpt2.forward(embedded, 1, &Past::new()).1;
        Ok(Self { loaded, fixed, cache: HashMap::new() })
    }

    /// Reads the prompts that are not in the cache. A full cache keeps only the wanted ones.
    pub(crate) fn prepare(&mut self, wanted: impl Iterator<Item = Statistics>) {
        let wanted: BTreeSet<Statistics> = wanted.collect();
        let entry_bytes = self.fixed.len() * 2 * 3 * self.loaded.embeddings.dims()[1] * 4;
        if self.cache.len() * entry_bytes > CACHE_BYTES {
            self.cache.retain(|key, _| wanted.contains(key));
        }

        let new: Vec<Statistics> =
            wanted.into_iter().filter(|key| !self.cache.contains_key(key)).collect();
        for keys in new.chunks(BATCH) {
            let tokens = self.tokens(keys);
            let repeat =
                |pair: &[Matrix<B>; 2]| pair.clone().map(|row| row.repeat_dim(0, keys.len()));
            let past = self.fixed.iter().map(repeat).collect();
            let present = self.loaded.gpt2.forward(tokens, keys.len(), &past).1;
            for (at, key) in keys.iter().enumerate() {
                // A copy, since a view would keep the whole batch alive.
                let copy_row =
                    |pair: &[Matrix<B>; 2]| pair.clone().map(|rows| pick(rows, [at].into_iter()));
                self.cache.insert(*key, present.iter().map(copy_row).collect());
            }
        }
    }

    /// For one sequence for each of `keys`, on a back end that wraps this one. For a CPU, the keys
    /// must be prepared.
    pub(crate) fn frozen<T: Backend>(
        &self,
        mut keys: Vec<Statistics>,
        batching: Batching,
        lift: fn(Matrix<B>) -> Matrix<T>,
    ) -> Frozen<T> {
        keys.resize(batching.padded(keys.len()), Statistics::default());
        let (past, unread) = match batching {
            Batching::Cache => (self.past(&keys), None),
            Batching::Device { .. } => {
                (self.fixed.clone(), Some(self.tokens(&keys).reshape([keys.len() as i32, -1])))
            }
        };
        let past = past.into_iter().map(|pair| pair.map(lift)).collect();
        Frozen { gpt2: self.loaded.gpt2.lift(lift), past, unread: unread.map(lift) }
    }

    /// The embeddings of the nearest numbers that are one token, as `[key · number, width]`.
    fn tokens(&self, keys: &[Statistics]) -> Matrix<B> {
        let numbers = &self.loaded.numbers;
        let nearest = |&wanted: &u32| {
            let above = numbers.partition_point(|&number| number < wanted).min(numbers.len() - 1);
            let around = [above.saturating_sub(1), above].into_iter();
            around.min_by_key(|&at| numbers[at].abs_diff(wanted)).unwrap_or(above)
        };
        pick(self.loaded.embeddings.clone(), keys.as_flattened().iter().map(nearest))
    }

    fn past(&self, keys: &[Statistics]) -> Past<B> {
        let of_layer = |(layer, fixed): (usize, &[Matrix<B>; 2])| {
            [0, 1].map(|at| {
                let parts = keys.iter().flat_map(|key| [&fixed[at], &self.cache[key][layer][at]]);
                Tensor::cat(parts.cloned().collect(), 1).reshape([keys.len() as i32, -1])
            })
        };
        self.fixed.iter().enumerate().map(of_layer).collect()
    }
}
