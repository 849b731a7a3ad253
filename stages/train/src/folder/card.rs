//! `model.json`.

use serde::{Deserialize, Serialize};

use crate::data::provenance::Provenance;
use crate::settings::Settings;

pub(crate) const CARD: &str = "model.json";

/// What a model is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelCard {
    /// The version of the model's files.
    pub format_version: u32,
    /// What it was trained on.
    pub provenance: Provenance,
    /// How.
    pub settings: Settings,
    /// The port counters that it reads.
    pub counters: Vec<String>,
    /// The network's trained numbers.
    pub parameters: usize,
    /// The weight of the roll-ups in a forecast, and then of each branch.
    pub blend: Vec<f64>,
    /// The mean relative error in training without a network.
    pub spread: f64,
    /// The root mean square of the training durations' log ratios to their centre: the unit of a
    /// network's inputs. None for a network that was begun in format 1 or 2.
    #[serde(default)]
    pub unit: Option<f64>,
    /// By step of the horizon, the log ratio that 90 % of the validation errors stay within.
    pub margins: Vec<f64>,
    /// The margins that the training errors give without a neural network, until there are others.
    pub first_margins: Vec<f64>,
}

impl ModelCard {
    /// Its kind does not tell, since `auto` keeps a network only where that gains.
    pub fn has_network(&self) -> bool {
        self.blend.len() > 1
    }
}
