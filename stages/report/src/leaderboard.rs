//! A sweep's result, as it is stored.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use smart_tables::{Estimate, Summary};

/// `leaderboard.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaderboard {
    /// The version of the file's format.
    pub format_version: u32,
    /// The release that wrote it.
    pub program_version: String,
    /// The keys that were swept.
    pub keys: Vec<String>,
    /// By job, and then by validation error.
    pub trials: Vec<Entry>,
    /// The combinations that were not tried, each with the reason.
    pub skipped: Vec<String>,
    /// The test errors by model and workload, where the sweep compares kinds of model.
    #[serde(default)]
    pub summary: Option<Summary>,
}

/// One trial on one job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The job, as its folder is named.
    pub job: String,
    /// Its place among the job's finished settings, from 1. Their seeds share one.
    pub rank: Option<u32>,
    /// The trial's folder.
    pub trial: String,
    /// By key. It is empty for a key that the trial's kind of model ignores.
    pub values: Vec<String>,
    /// How it ended.
    pub status: Status,
    /// In percent. It decides the rank.
    pub validation_mape: Option<f64>,
    /// In percent.
    pub test_mape: Option<f64>,
    /// The least test MAPE of `mean` and `last`.
    pub baseline_mape: Option<f64>,
    /// The test MAPE of `ridge`, `mean` and `last`, where they were scored beside it.
    #[serde(default)]
    pub baselines: BTreeMap<String, f64>,
    /// How likely so large a difference from the best setting's validation error is by chance,
    /// with Holm's correction for the number of settings. The best has none.
    #[serde(default)]
    pub p_value: Option<f64>,
    /// The version of the dataset that it was trained on.
    pub dataset_version: Option<u64>,
    /// The runs that it was scored on.
    pub runs: Vec<String>,
    /// Why it has no result or no rank, or that an earlier release trained it.
    pub error: Option<String>,
}

/// See [`Entry::status`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has results for the current data and config.
    Done,
    /// It ended with an error.
    Failed,
    /// The job is too short for its settings.
    Skipped,
    /// It has not run to its end.
    Missing,
}

impl Status {
    /// As in the leaderboard's files.
    pub fn name(self) -> &'static str {
        ["done", "failed", "skipped", "missing"][self as usize]
    }
}

/// The finished trials of one job that differ in their seed alone, or any other trial.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    /// The first of them, with their mean errors, and all seeds as its value of that key.
    #[serde(flatten)]
    pub entry: Entry,
    /// Their positions in [`Leaderboard::trials`].
    #[serde(skip)]
    pub places: Vec<usize>,
    /// How many they are.
    pub seeds: usize,
    /// The sample standard deviation of their validation errors; none of one seed.
    pub validation_mape_sd: Option<f64>,
    /// The standard deviation of their test errors.
    pub test_mape_sd: Option<f64>,
}

impl Entry {
    /// Whether its validation error cannot be told from the best one's; none if it was not tested.
    pub fn is_within_noise(&self) -> Option<bool> {
        self.p_value.map(|p| p >= smart_tables::Cell::SIGNIFICANT)
    }

    /// How the setting compares with the best, in words.
    pub fn verdict(&self) -> &'static str {
        match self.is_within_noise() {
            Some(true) => "within noise",
            Some(false) => "clearly worse",
            None => "",
        }
    }

    /// Its value of the key at that position; empty for none.
    pub(crate) fn value(&self, key: Option<usize>) -> &str {
        key.and_then(|key| self.values.get(key)).map_or("", String::as_str)
    }
}

impl Setting {
    /// Its validation and its test error, in words.
    pub fn errors(&self) -> [Option<String>; 2] {
        let Entry { validation_mape, test_mape, .. } = self.entry;
        [(validation_mape, self.validation_mape_sd), (test_mape, self.test_mape_sd)].map(
            |(mean, sd)| {
                Some(format!(
                    "{:.3}{}",
                    mean?,
                    sd.map(|sd| format!(" ± {sd:.3}")).unwrap_or_default()
                ))
            },
        )
    }
}

impl Leaderboard {
    /// The trials with their seeds folded, in the order of each setting's first trial.
    pub fn settings(&self) -> Vec<Setting> {
        let seed = self.keys.iter().position(|key| key == "train.seed");
        let mut numbers = HashMap::new();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (place, entry) in self.trials.iter().enumerate() {
            let is_kept = |at: &usize| Some(*at) != seed || entry.validation_mape.is_none();
            let values =
                Vec::from_iter((0..entry.values.len()).filter(is_kept).map(|at| &entry.values[at]));
            let number = *numbers.entry((&entry.job, &entry.runs, values)).or_insert(groups.len());
            groups.resize(groups.len().max(number + 1), Vec::new());
            groups[number].push(place);
        }
        groups.into_iter().map(|places| self.folded(places, seed)).collect()
    }

    fn folded(&self, places: Vec<usize>, seed: Option<usize>) -> Setting {
        let trials = || places.iter().map(|&place| &self.trials[place]);
        let estimate = |error: fn(&Entry) -> Option<f64>| {
            let estimate = Estimate::of(trials().map(error));
            (estimate.map(|found| found.mean), estimate.and_then(|found| found.deviation))
        };
        let (validation_mape, validation_mape_sd) = estimate(|entry| entry.validation_mape);
        let (test_mape, test_mape_sd) = estimate(|entry| entry.test_mape);
        let mut entry = Entry { validation_mape, test_mape, ..self.trials[places[0]].clone() };
        if let Some((at, value)) = seed.and_then(|at| Some((at, entry.values.get_mut(at)?))) {
            *value = Vec::from_iter(trials().map(|trial| trial.values[at].as_str())).join(" ");
        }
        Setting { entry, seeds: places.len(), places, validation_mape_sd, test_mape_sd }
    }

    /// The version of the format that this program writes, and the newest that it reads.
    pub const FORMAT_VERSION: u32 = 1;
}
