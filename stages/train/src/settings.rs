//! The `[train]`, `[online]`, `[aggregate]` and `[split]` sections of the config.

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_forecast::Online;
use smart_learner::Branch;
use smart_model::Device;

use crate::data::split::Split;
use crate::folder::has_earlier_networks;

/// The fewest windows that a job must give to train on.
const MIN_WINDOWS: usize = 4;

/// How a network is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The most passes over the training windows.
    pub epochs: usize,
    /// See [`Patience`].
    pub patience: Patience,
    /// Windows in one step, over all processes.
    pub batch: usize,
    /// With several GPUs, a step has at least so many windows for each, if there are enough.
    pub batch_per_gpu: usize,
    /// The peak of the schedule.
    pub learning_rate: f64,
    /// AdamW's weight decay.
    pub weight_decay: f64,
    /// The longest gradient.
    pub clip: f64,
    /// The share of each embedding that is dropped.
    pub dropout: f64,
    /// The noise on the inputs of training windows, as a multiple of their usual size of error.
    pub noise: f64,
    /// Decides the first weights, the order of windows, the noise and the dropout masks.
    pub seed: u64,
    /// Where to compute.
    pub device: Device,
    /// Port features that one process keeps in memory. The rest is read again when it is needed.
    pub memory_mb: usize,
    /// The time between checkpoints within an epoch. Each epoch also ends with one.
    pub checkpoint_seconds: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            epochs: 60,
            patience: Patience::Auto,
            batch: 16,
            batch_per_gpu: 16,
            learning_rate: 2e-3,
            weight_decay: 0.01,
            clip: 5.0,
            dropout: 0.1,
            noise: 1.0,
            seed: 0,
            device: Device::Auto,
            memory_mb: 2048,
            checkpoint_seconds: 300.0,
        }
    }
}

/// How long training goes on without a better validation error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub enum Patience {
    /// A few epochs, and more where an epoch has few steps.
    Auto,
    /// So many epochs; 0 never stops early.
    Epochs(usize),
}

impl TryFrom<serde_json::Value> for Patience {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match (value.as_str(), value.as_u64()) {
            (Some("auto"), _) => Ok(Self::Auto),
            (_, Some(epochs)) => Ok(Self::Epochs(epochs as usize)),
            _ => Err(format!("expected `auto` or a number of epochs, found {value}")),
        }
    }
}

impl From<Patience> for serde_json::Value {
    fn from(patience: Patience) -> Self {
        match patience {
            Patience::Auto => "auto".into(),
            Patience::Epochs(epochs) => epochs.into(),
        }
    }
}

/// How the ports are merged into regions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Aggregate {
    /// The weight of gain against loss: 0 merges only what is equal, and 1 everything.
    pub p: f64,
    /// Whether the GCN runs on the regions, in place of the ports.
    pub coarsen: bool,
}

impl Default for Aggregate {
    fn default() -> Self {
        Self { p: 0.5, coarsen: false }
    }
}

/// Which runs are kept from training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HeldOut {
    /// The runs that are the test, whole. If there are any, the others only train and validate.
    pub test_runs: Vec<String>,
}

/// Everything that decides a result, besides the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// `[model]`.
    pub model: smart_learner::Config,
    /// `[train]`.
    pub train: Config,
    /// `[online]`.
    pub online: Online,
    /// `[aggregate]`.
    pub aggregate: Aggregate,
    /// `[split]`.
    pub split: HeldOut,
    /// The keys that the user gave, such as `train.epochs`. They are not stored.
    #[serde(skip)]
    pub given: Vec<String>,
}

impl Settings {
    /// How each job is split that is not held out.
    pub fn split(&self) -> Split {
        if self.split.test_runs.is_empty() { Split::default() } else { Split::WITHOUT_TEST }
    }

    pub(crate) fn holds_out(&self, run: &str) -> bool {
        self.split.test_runs.iter().any(|name| name == run)
    }

    /// The iterations that a training window needs before it.
    pub(crate) fn history(&self) -> usize {
        let model = &self.model;
        let windows = if model.kind.needs_ports() { model.t_in_gnn } else { 0 };
        if model.kind.learns() { model.t_in_llm.max(windows) } else { 0 }
    }

    /// The length of the shortest job that can be trained on.
    pub(crate) fn fewest_iterations(&self) -> usize {
        self.split().shortest_with(self.history() + MIN_WINDOWS + self.model.horizon)
    }

    /// The fewest iterations that the job of a run needs, which are far fewer if it is held out.
    pub(crate) fn fewest_iterations_in(&self, run: &str) -> usize {
        if self.holds_out(run) { self.model.horizon + 2 } else { self.fewest_iterations() }
    }

    /// The key that adds most to [`Self::fewest_iterations`], if one can be lowered.
    pub(crate) fn longest_key(&self) -> Option<&'static str> {
        let model = &self.model;
        let (key, length) = match self.history() {
            history if model.horizon >= history => ("model.horizon", model.horizon),
            history if model.t_in_llm == history => ("model.t_in_llm", history),
            history => ("model.t_in_gnn", history),
        };
        (length > 1).then_some(key)
    }

    /// What the same config meant to the release that stored `old` in that format. A default that
    /// has changed since must not make a model or a checkpoint another config's.
    pub(crate) fn as_read_by(&self, format: u32, old: &Self) -> Self {
        let mut settings = self.clone();
        if !has_earlier_networks(format) {
            return settings;
        }
        let today = Self::default();
        let is_open = |key: &str| !self.given.iter().any(|given| given == key);
        let (train, model) = (&self.train, &self.model);
        if is_open("train.epochs") && train.epochs == today.train.epochs && old.train.epochs == 6 {
            settings.train.epochs = old.train.epochs;
        }
        if is_open("train.patience")
            && train.patience == today.train.patience
            && old.train.patience == Patience::Epochs(3)
        {
            settings.train.patience = old.train.patience;
        }
        if is_open("model.llm_layers")
            && model.llm_layers == today.model.llm_layers
            && old.model.llm_layers == 6
        {
            settings.model.llm_layers = old.model.llm_layers;
        }
        if is_open("online.learning_rate")
            && self.online.learning_rate == today.online.learning_rate
            && old.online.learning_rate == 2e-4
        {
            settings.online.learning_rate = old.online.learning_rate;
        }
        settings
    }

    /// A setting that changes results and that `old` has otherwise, in words.
    pub(crate) fn difference(&self, old: &Self) -> Option<String> {
        let [new, old] = [self, old].map(|all| toml::Table::try_from(all).unwrap_or_default());
        let sections = old.iter().filter_map(|(section, keys)| Some((section, keys.as_table()?)));
        let mut keys =
            sections.flat_map(|(section, keys)| keys.iter().map(move |key| (section, key)));
        keys.find_map(|(section, (key, value))| {
            let wanted = new.get(section)?.get(key)?;
            let matters =
                !["device", "memory_mb", "pass_mb", "checkpoint_seconds"].contains(&key.as_str());
            (matters && wanted != value).then(|| format!("{section}.{key} = {value}, not {wanted}"))
        })
    }

    /// Whether the value of a key, such as `model.patch_len`, can change a forecast.
    pub fn reads(&self, key: &str) -> bool {
        let (model, kind) = (&self.model, self.model.kind);
        let has_network = !kind.network().is_empty();
        let reads_counters = kind.needs_ports() || kind.reads_roll_ups_alone();
        match key.split_once('.').unwrap_or_default() {
            ("model", "kind" | "horizon") | ("split", _) => true,
            ("model", "t_in_llm") | ("online", "every") => kind.learns(),
            ("model", "t_in_gnn") | ("dataset", _) => reads_counters,
            ("model", "patch_len" | "backbone" | "rank_groups") => kind.has_language(),
            ("model", "llm" | "llm_layers" | "llm_precision") => model.uses_gpt2(),
            ("model", "features") => has_network && !kind.network().contains(&Branch::Mlp),
            ("aggregate", _) => kind.network().contains(&Branch::Graph),
            _ => has_network,
        }
    }

    /// Refuses values that make no sense.
    pub fn check(&self) -> Result<(), Error> {
        self.model.check()?;
        if self.model.uses_gpt2() {
            smart_model::check_layers(&self.model.llm, self.model.llm_layers)?;
        }
        let (train, positive) = (&self.train, f64::MIN_POSITIVE..f64::MAX);
        for (key, value, range, words) in [
            ("train.epochs", train.epochs as f64, 0.0..1e6, "below a million"),
            ("train.batch", train.batch as f64, 1.0..65537.0, "from 1 to 65536"),
            ("train.batch_per_gpu", train.batch_per_gpu as f64, 0.0..65537.0, "at most 65536"),
            ("train.learning_rate", train.learning_rate, positive.clone(), "above 0"),
            ("train.weight_decay", train.weight_decay, 0.0..f64::MAX, "0 or more"),
            ("train.clip", train.clip, positive, "above 0"),
            ("train.dropout", train.dropout, 0.0..1.0, "at least 0 and below 1"),
            ("train.noise", train.noise, 0.0..10.0, "at least 0 and below 10"),
            ("train.checkpoint_seconds", train.checkpoint_seconds, 0.0..f64::MAX, "0 or more"),
            ("aggregate.p", self.aggregate.p, 0.0..1f64.next_up(), "from 0 to 1"),
            ("online.learning_rate", self.online.learning_rate, 0.0..f64::MAX, "0 or more"),
        ] {
            if !range.contains(&value) {
                return Err(Error::unfit(format!("{key} is {value}, but must be {words}")));
            }
        }
        Ok(())
    }
}
