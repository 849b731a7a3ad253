//! A model's branches, and the linear head that fuses them.

use burn::tensor::backend::Backend;
use smart_learner::{Branch, Design, Example, RegionUse, Spec};

use crate::embedding::Embedding;
use crate::language::{Language, Words};
use crate::layers::{Linear, WIDTH};
use crate::mlp::Mlp;
use crate::pass::Pass;
use crate::prompt::Frozen;
use crate::recurrent::{Dcrnn, HIDDEN, Lstm};
use crate::spatial::Spatial;
use crate::tensors::{Matrix, Source};

/// The layers of one [`Branch`].
enum Body<B: Backend> {
    Graph(Box<Spatial<B>>),
    Language(Box<Language<B>>),
    Lstm(Box<Lstm<B>>),
    Dcrnn(Box<Dcrnn<B>>),
    Mlp(Box<Mlp<B>>),
}

impl<B: Backend> Body<B> {
    fn new(source: &mut Source<'_, B>, branch: Branch, spec: &Spec, words: Option<&Words>) -> Self {
        match branch {
            Branch::Graph => Self::Graph(Box::new(Spatial::new(source, spec))),
            Branch::Language => {
                Self::Language(Box::new(Language::new(source, &spec.config, words)))
            }
            Branch::Lstm => Self::Lstm(Box::new(Lstm::new(source))),
            Branch::Dcrnn => Self::Dcrnn(Box::new(Dcrnn::new(source, spec))),
            Branch::Mlp => Self::Mlp(Box::new(Mlp::new(source))),
        }
    }

    fn embed(&self, pass: &Pass<'_, B>, frozen: Option<&Frozen<B>>) -> Embedding<B> {
        match self {
            Self::Graph(body) => body.embed(pass),
            Self::Language(body) => body.embed(pass, frozen),
            Self::Lstm(body) => body.embed(pass),
            Self::Dcrnn(body) => body.embed(pass),
            Self::Mlp(body) => body.embed(pass),
        }
    }
}

/// One branch's share of the linear head.
struct Head<B: Backend> {
    /// Reads [`Embedding::rows`].
    shared: Linear<B>,
    /// Reads [`Embedding::rank_features`].
    per_rank: Linear<B>,
}

impl<B: Backend> Head<B> {
    fn new(source: &mut Source<'_, B>, branch: Branch, spec: &Spec) -> Self {
        let width = match branch {
            Branch::Graph | Branch::Language => WIDTH,
            Branch::Lstm | Branch::Dcrnn | Branch::Mlp => HIDDEN,
        };
        let mut rank_features = match branch {
            // The rank's port, its region, and the regions of its router's links.
            Branch::Graph if spec.regions != RegionUse::None => 3 * spec.features,
            Branch::Graph | Branch::Dcrnn => spec.features,
            Branch::Language | Branch::Lstm | Branch::Mlp => spec.config.t_in_llm,
        };
        if branch == Branch::Graph && spec.design == Design::Current {
            rank_features += Example::LINKS;
        }

        // At zero, the model starts as the linear predictor. The names are those of stored models.
        let name = branch.name();
        let horizon = spec.config.horizon;
        let shared = Linear::new(source, &format!("head.{name}.shared"), [width, horizon], 0.0);
        let per_rank =
            Linear::new(source, &format!("head.{name}.own"), [rank_features, horizon], 0.0);
        Self { shared, per_rank }
    }
}

/// A linear head over concatenated embeddings is a sum over the branches. Kept apart, each
/// branch's share can be weighed.
pub(crate) struct Network<B: Backend> {
    /// By branch.
    bodies: Vec<Body<B>>,
    /// By branch.
    heads: Vec<Head<B>>,
}

impl<B: Backend> Network<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, spec: &Spec, words: Option<&Words>) -> Self {
        let branches = spec.config.network();

        // Seeds and checkpoints depend on this order: all bodies, then all heads.
        let mut bodies = Vec::new();
        for &branch in &branches {
            bodies.push(Body::new(source, branch, spec, words));
        }
        let mut heads = Vec::new();
        for &branch in &branches {
            heads.push(Head::new(source, branch, spec));
        }
        Self { bodies, heads }
    }

    /// By branch, what it adds to the log of each forecast, as `[example · rank, horizon]`.
    pub(crate) fn forward(&self, pass: &Pass<'_, B>, frozen: Option<&Frozen<B>>) -> Vec<Matrix<B>> {
        let mut outputs = Vec::new();
        for (branch, (body, head)) in self.bodies.iter().zip(&self.heads).enumerate() {
            let Embedding { rows, counts, of_rank, rank_features } = body.embed(pass, frozen);

            let width = rows.dims()[1];
            let mut masks: Vec<f32> = Vec::new();
            for (example, &count) in pass.examples.iter().zip(&counts) {
                masks.extend(example.mask(branch, width).repeat(count));
            }
            let shared = head.shared.forward(rows * pass.matrix(masks, [1, width]));

            let features = rank_features.len() / of_rank.len();
            let per_rank = head.per_rank.forward(pass.matrix(rank_features, [1, features]));

            outputs.push((pass.pick(shared, of_rank) + per_rank) * pass.spec.spread);
        }
        outputs
    }
}
