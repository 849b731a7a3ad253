//! The `[model]` section of the config.

use serde::{Deserialize, Serialize};
use smart_core::Error;

const MAX_HISTORY: usize = 512;
const MAX_STEPS: usize = 64;
const MAX_PRETRAIN: usize = 10_000;

/// What predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The graph branch and the language branch.
    Smart,
    /// The graph branch alone.
    Gnn,
    /// The language branch alone.
    Llm,
    /// Diffusion convolution in a GRU.
    Dcrnn,
    /// An LSTM on each rank's history.
    Lstm,
    /// The linear predictor that every network starts from.
    Ridge,
    /// The mean of a rank's last durations.
    Mean,
    /// A rank's last duration.
    Last,
    /// Extremely randomised trees on the ridge's inputs.
    Trees,
    /// A perceptron on the ridge's inputs.
    Mlp,
    /// The usual level, the ridge and the trees, weighed by their recent errors. The perceptron joins
    /// them where validation shows a gain.
    Auto,
}

impl Kind {
    /// The value of `model.kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Smart => "smart",
            Self::Gnn => "gnn",
            Self::Llm => "llm",
            Self::Dcrnn => "dcrnn",
            Self::Lstm => "lstm",
            Self::Ridge => "ridge",
            Self::Mean => "mean",
            Self::Last => "last",
            Self::Trees => "trees",
            Self::Mlp => "mlp",
            Self::Auto => "auto",
        }
    }

    /// What a paper calls it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Smart => "SMART",
            Self::Gnn => "SMART without the LLM",
            Self::Llm => "SMART without the GNN",
            Self::Dcrnn => "DCRNN",
            Self::Lstm => "LSTM",
            Self::Ridge => "Ridge",
            Self::Mean => "MEAN",
            Self::Last => "LAST",
            Self::Trees => "Trees",
            Self::Mlp => "MLP",
            Self::Auto => "Ridge and trees",
        }
    }

    /// Whether it needs port features.
    pub fn needs_ports(self) -> bool {
        self.network().iter().any(|branch| branch.reads_ports())
    }

    /// Whether it has the language branch.
    pub fn has_language(self) -> bool {
        self.network().contains(&Branch::Language)
    }

    /// Whether it is fitted to a job, and not a fixed rule.
    pub fn learns(self) -> bool {
        !matches!(self, Self::Mean | Self::Last)
    }

    /// Whether it reads the counters by class of link, of whichever runs have them.
    pub fn reads_roll_ups_alone(self) -> bool {
        matches!(self, Self::Ridge | Self::Trees | Self::Mlp | Self::Auto)
    }

    /// Its network's branches; none if it has no network.
    pub fn network(self) -> &'static [Branch] {
        match self {
            Self::Smart => &[Branch::Graph, Branch::Language],
            Self::Gnn => &[Branch::Graph],
            Self::Llm => &[Branch::Language],
            Self::Dcrnn => &[Branch::Dcrnn],
            Self::Lstm => &[Branch::Lstm],
            Self::Mlp | Self::Auto => &[Branch::Mlp],
            Self::Ridge | Self::Trees | Self::Mean | Self::Last => &[],
        }
    }

    /// The names of the branches of [`Self::network`].
    pub fn branches(self) -> &'static [&'static str] {
        match self {
            Self::Smart => &["graph", "language"],
            Self::Gnn => &["graph"],
            Self::Llm => &["language"],
            Self::Dcrnn => &["dcrnn"],
            Self::Lstm => &["lstm"],
            Self::Mlp | Self::Auto => &["mlp"],
            Self::Ridge | Self::Trees | Self::Mean | Self::Last => &[],
        }
    }
}

/// A part of a network that adds to the forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    /// A GCN over the ports, and a transformer over their windows.
    Graph,
    /// Patches of the history, through the frozen language model.
    Language,
    /// Diffusion convolution in a GRU.
    Dcrnn,
    /// An LSTM on each rank's history.
    Lstm,
    /// A perceptron on the ridge's inputs.
    Mlp,
}

impl Branch {
    /// As in a model's weights and in its blend.
    pub fn name(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Language => "language",
            Self::Dcrnn => "dcrnn",
            Self::Lstm => "lstm",
            Self::Mlp => "mlp",
        }
    }

    /// Whether it reads port features.
    pub fn reads_ports(self) -> bool {
        matches!(self, Self::Graph | Self::Dcrnn)
    }
}

/// What the language branch runs its patches through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backbone {
    /// The frozen pretrained model, behind a prompt.
    Gpt2,
    /// One small trained attention layer.
    Attention,
}

/// The numbers that GPT-2's weights are kept and multiplied in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// As they were published.
    F32,
    /// Half as wide, for a GPU's tensor cores.
    Bf16,
}

/// What a network adds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StartFrom {
    /// The ridge's forecast. Each branch is weighed by how it has done.
    Ridge,
    /// The median of its history, and every branch counts in full: the plain network of the papers.
    None,
}

/// How many passes through the language model a job's ranks share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub enum RankGroups {
    /// As few as keep every rank near its group.
    Auto,
    /// At most so many.
    Count(usize),
    /// One for every rank.
    Each,
}

impl TryFrom<serde_json::Value> for RankGroups {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match (value.as_str(), value.as_u64()) {
            (Some("auto"), _) => Ok(Self::Auto),
            (Some("each"), _) => Ok(Self::Each),
            (_, Some(count @ 1..)) => Ok(Self::Count(count as usize)),
            _ => Err(format!("expected `auto`, `each` or a number from 1, found {value}")),
        }
    }
}

impl From<RankGroups> for serde_json::Value {
    fn from(groups: RankGroups) -> Self {
        match groups {
            RankGroups::Auto => "auto".into(),
            RankGroups::Count(count) => count.into(),
            RankGroups::Each => "each".into(),
        }
    }
}

/// A model's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What predicts.
    pub kind: Kind,
    /// Windows of port features that a forecast sees.
    pub t_in_gnn: usize,
    /// Durations that a forecast sees.
    pub t_in_llm: usize,
    /// Durations in one token.
    pub patch_len: usize,
    /// Iterations that are forecast at once.
    pub horizon: usize,
    /// GPT-2's name on the Hugging Face hub, or its folder.
    pub llm: String,
    /// How many of its layers run.
    pub llm_layers: usize,
    /// See [`Precision`].
    pub llm_precision: Precision,
    /// GPT-2, or its small stand-in.
    pub backbone: Backbone,
    /// See [`RankGroups`].
    pub rank_groups: RankGroups,
    /// See [`StartFrom`].
    pub start: StartFrom,
    /// Whether a network gets the ridge's inputs too, through the branch of [`Kind::Mlp`].
    pub features: bool,
    /// The synthetic jobs that a network is trained on first.
    pub pretrain: usize,
    /// About how much of a GPU's memory one pass may fill; 0 is a quarter of it.
    pub pass_mb: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            kind: Kind::Smart,
            t_in_gnn: 2,
            t_in_llm: 16,
            patch_len: 2,
            horizon: 1,
            llm: "openai-community/gpt2".to_owned(),
            llm_layers: 2,
            llm_precision: Precision::F32,
            backbone: Backbone::Gpt2,
            rank_groups: RankGroups::Auto,
            start: StartFrom::Ridge,
            features: false,
            pretrain: 0,
            pass_mb: 0,
        }
    }
}

impl Config {
    /// Refuses settings that no model can have.
    pub fn check(&self) -> Result<(), Error> {
        for (key, value, most) in [
            ("t_in_gnn", self.t_in_gnn, MAX_STEPS),
            ("t_in_llm", self.t_in_llm, MAX_HISTORY),
            ("patch_len", self.patch_len, MAX_HISTORY),
            ("horizon", self.horizon, MAX_STEPS),
            ("llm_layers", self.llm_layers, MAX_STEPS),
        ] {
            if !(1..=most).contains(&value) {
                return Err(Error::unfit(format!("model.{key} is {value}, not from 1 to {most}")));
            }
        }
        if self.kind.has_language() && self.patch_len > self.t_in_llm {
            return Err(Error::unfit(format!(
                "model.patch_len is {}, longer than model.t_in_llm ({})",
                self.patch_len, self.t_in_llm
            )));
        }
        if self.kind == Kind::Auto && self.start == StartFrom::None {
            let cause = "model.start is none, but the neural network of model.kind=auto only adds to its \
                         blend; for that network alone, use model.kind=mlp";
            return Err(Error::unfit(cause.to_owned()));
        }
        if self.pretrain > MAX_PRETRAIN {
            return Err(Error::unfit(format!(
                "model.pretrain is {}, not from 0 to {MAX_PRETRAIN}",
                self.pretrain
            )));
        }
        if self.pretrain > 0 && self.kind.needs_ports() {
            return Err(Error::unfit(format!(
                "model.pretrain is {}, but model.kind={} reads ports, which synthetic jobs lack; \
                 use model.kind=llm, lstm or mlp",
                self.pretrain,
                self.kind.name()
            )));
        }
        Ok(())
    }

    /// The branches of its network; none if it has no network.
    pub fn network(&self) -> Vec<Branch> {
        let mut branches = self.kind.network().to_vec();
        if self.features && !branches.is_empty() && !branches.contains(&Branch::Mlp) {
            branches.push(Branch::Mlp);
        }
        branches
    }

    /// Whether the pretrained model is needed.
    pub fn uses_gpt2(&self) -> bool {
        self.kind.has_language() && self.backbone == Backbone::Gpt2
    }

    /// How many patches a history is cut into.
    pub fn patches(&self) -> usize {
        self.t_in_llm + 1 - self.patch_len
    }
}
