//! The language branch, after Time-LLM: patches of a history become tokens of a frozen model.

use burn::tensor::backend::Backend;
use smart_core::Error;
use smart_learner::Config;

use crate::embedding::Embedding;
use crate::layers::{Attention, Layer, Linear, WIDTH, with_positions};
use crate::pass::Pass;
use crate::pretrained::Pretrained;
use crate::prompt::Frozen;
use crate::tensors::{Init, Matrix, Source};

const PROTOTYPES: usize = 1000;
/// How the names of the weights begin that come before GPT-2.
pub(crate) const BEFORE_GPT2: [&str; 4] =
    ["language.patch", "language.prototypes", "language.reprogram", "language.widen"];

/// Word embeddings from all over the vocabulary, scaled to unit variance.
pub(crate) struct Words {
    values: Vec<f32>,
    pub(crate) width: usize,
}

impl Words {
    pub(crate) fn read(files: &Pretrained) -> Result<Self, Error> {
        let vocabulary = files.shape.vocab_size;
        let values = files.words((0..PROTOTYPES).map(|at| at * vocabulary / PROTOTYPES))?;
        let spread = (values.iter().map(|v| v * v).sum::<f32>() / values.len() as f32).sqrt();
        let values = values.iter().map(|value| value / spread.max(f32::MIN_POSITIVE)).collect();
        Ok(Self { values, width: files.shape.n_embd })
    }
}

enum Body<B: Backend> {
    /// A learned map from the vocabulary can reach any matrix, so the prototypes are learned as one.
    Reprogrammed {
        prototypes: Matrix<B>,
        attention: Box<Attention<B>>,
        widen: Linear<B>,
    },
    Attention {
        positions: Matrix<B>,
        layer: Box<Layer<B>>,
    },
}

pub(crate) struct Language<B: Backend> {
    patch: Linear<B>,
    body: Body<B>,
    narrow: Linear<B>,
}

impl<B: Backend> Language<B> {
    /// Without `words`, a small attention layer stands in for GPT-2.
    pub(crate) fn new(source: &mut Source<'_, B>, config: &Config, words: Option<&Words>) -> Self {
        let patch = Linear::new(source, "language.patch", [config.patch_len, WIDTH], 1.0);
        let body = match words {
            Some(&Words { ref values, width }) => Body::Reprogrammed {
                prototypes: source.get(
                    "language.prototypes".into(),
                    [PROTOTYPES, width],
                    Init::Given(values),
                ),
                // Flat scores would give every patch the prototypes' mean, and faint tokens would
                // drown in what GPT-2's layers add.
                attention: Box::new(Attention::new(source, "language.reprogram", width, 3.0)),
                widen: Linear::new(source, "language.widen", [WIDTH, width], 2.0),
            },
            None => Body::Attention {
                positions: source.get(
                    "language.positions".into(),
                    [config.patches(), WIDTH],
                    Init::Spread(0.5),
                ),
                layer: Box::new(Layer::new(source, "language.layer")),
            },
        };
        let states = config.patches() * words.map_or(WIDTH, |words| words.width);
        Self { patch, body, narrow: Linear::new(source, "language.narrow", [states, WIDTH], 1.0) }
    }

    pub(crate) fn embed(&self, pass: &Pass<'_, B>, frozen: Option<&Frozen<B>>) -> Embedding<B> {
        let (examples, config) = (pass.examples, &pass.spec.config);
        let groups = examples.iter().flat_map(|example| &example.groups);
        let patches = groups.flat_map(|group| group.series.windows(config.patch_len)).flatten();
        let patches = pass.matrix(patches.copied().collect(), [config.patches(), config.patch_len]);
        let patches = self.patch.forward(patches);
        let sequences = patches.dims()[0] / config.patches();
        let states = match &self.body {
            Body::Reprogrammed { prototypes, attention, widen } => {
                let frozen = frozen.expect("prototypes come with GPT-2");
                let words = attention.forward(patches.clone(), prototypes.clone(), 1);
                let states = frozen.states(widen.forward(patches + words), sequences);
                match pass.cut {
                    Some(cut) => cut.at(states),
                    None => states,
                }
            }
            Body::Attention { positions, layer } => {
                let patches = with_positions(patches, positions.clone());
                layer.forward(patches.clone(), patches, sequences)
            }
        };

        let mut of_rank = Vec::new();
        let mut first = 0;
        for example in examples {
            of_rank.extend(example.group_of.iter().map(|group| first + group));
            first += example.groups.len();
        }
        let rows = self.narrow.forward(states.reshape([sequences as i32, -1]));
        Embedding {
            rows,
            counts: examples.iter().map(|e| e.groups.len()).collect(),
            of_rank,
            rank_features: pass.histories(),
        }
    }
}
