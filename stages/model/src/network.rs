//! A model's branches, and the linear head that fuses them.

use burn::tensor::backend::Backend;

use crate::language::{Frozen, Language, Words};
use crate::layers::{Linear, WIDTH, pick};
use crate::recurrent::{Dcrnn, HIDDEN, Lstm};
use crate::spatial::Spatial;
use crate::weights::{Matrix, Source, matrix};
use crate::{Config, Example, Kind, RegionUse};

/// Everything that shapes a network. No part of it depends on the number of ranks or ports.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The settings.
    pub config: Config,
    /// Features of a port.
    pub features: usize,
    /// The application's name, for the prompt.
    pub workload: Option<String>,
    /// How it communicates, for the prompt.
    pub communication: Option<String>,
    /// How the graph branch uses regions.
    pub regions: RegionUse,
    /// The usual size of the log error that is left to the network: the unit of its output.
    pub spread: f32,
}

/// What a branch hands the head. Ranks may share a row.
pub(crate) struct Embedding<B: Backend> {
    pub(crate) rows: Matrix<B>,
    /// By example, how many of the rows are its own.
    pub(crate) counts: Vec<usize>,
    /// By example and rank, its row.
    pub(crate) of_rank: Vec<usize>,
    /// `[example][rank][feature]`: what each rank keeps for itself.
    pub(crate) own: Vec<f32>,
}

enum Branch<B: Backend> {
    Graph(Box<Spatial<B>>),
    Language(Box<Language<B>>),
    Lstm(Box<Lstm<B>>),
    Dcrnn(Box<Dcrnn<B>>),
}

/// A linear head over concatenated embeddings is a sum over the branches. Kept apart, each
/// branch's share can be weighed.
pub(crate) struct Network<B: Backend> {
    branches: Vec<(Branch<B>, [Linear<B>; 2])>,
}

impl<B: Backend> Network<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, spec: &Spec, words: Option<&Words>) -> Self {
        let (config, kind) = (&spec.config, spec.config.kind);
        let mut bodies = Vec::new();
        if matches!(kind, Kind::Smart | Kind::Gnn) {
            let own = spec.features * if spec.regions == RegionUse::None { 1 } else { 3 };
            bodies.push((Branch::Graph(Spatial::new(source, spec).into()), WIDTH, own));
        }
        if kind.has_language() {
            let language = Language::new(source, config, words);
            bodies.push((Branch::Language(language.into()), WIDTH, config.t_in_llm));
        }
        if kind == Kind::Lstm {
            bodies.push((Branch::Lstm(Lstm::new(source).into()), HIDDEN, config.t_in_llm));
        }
        if kind == Kind::Dcrnn {
            bodies.push((Branch::Dcrnn(Dcrnn::new(source, spec).into()), HIDDEN, spec.features));
        }
        let with_head =
            bodies.into_iter().zip(kind.branches()).map(|((body, shared, own), name)| {
                // At zero, the model starts as the linear predictor.
                let head = [("shared", shared), ("own", own)].map(|(part, inputs)| {
                    Linear::new(
                        source,
                        &format!("head.{name}.{part}"),
                        [inputs, config.horizon],
                        0.0,
                    )
                });
                (body, head)
            });
        Self { branches: with_head.collect() }
    }

    /// By branch, what it adds to the log of each forecast, as `[example · rank, horizon]`.
    pub(crate) fn forward(
        &self,
        examples: &[Example],
        spec: &Spec,
        frozen: Option<&Frozen<B>>,
        device: &B::Device,
    ) -> Vec<Matrix<B>> {
        let of_branch = |(at, (body, [shared, own])): (usize, &(Branch<B>, [Linear<B>; 2]))| {
            let embedding = match body {
                Branch::Graph(body) => body.embed(examples, spec, device),
                Branch::Language(body) => body.embed(examples, &spec.config, frozen, device),
                Branch::Lstm(body) => body.embed(examples, spec, device),
                Branch::Dcrnn(body) => body.embed(examples, spec, device),
            };
            let width = embedding.rows.dims()[1];
            let masks = examples.iter().zip(&embedding.counts);
            let masks = masks.flat_map(|(example, &rows)| example.mask(at, width).repeat(rows));
            let rows = shared.forward(embedding.rows * matrix(masks.collect(), width, device));
            let features = embedding.own.len() / embedding.of_rank.len();
            let own = own.forward(matrix(embedding.own, features, device));
            (pick(rows, embedding.of_rank.into_iter()) + own) * spec.spread
        };
        self.branches.iter().enumerate().map(of_branch).collect()
    }
}
