//! What a sweep says of one job: the best setting, how much each key matters, and what is noise.

use serde::Serialize;

use crate::page::percent;
use crate::{Entry, Leaderboard, Setting};

/// A sweep's answer for one job.
#[derive(Debug, Serialize)]
pub struct Findings {
    /// The job, as its folder is named.
    pub job: String,
    /// The best setting's values, as `KEY=VALUE`, of the keys that took several.
    pub best: Vec<String>,
    /// The keys that took several values, the one that matters most first.
    pub keys: Vec<KeyEffect>,
    /// How many other settings cannot be told from the best.
    pub within_noise: usize,
    /// How many are significantly worse.
    pub worse: usize,
    /// How many were not tested, such as for too few validation iterations.
    pub untested: usize,
    #[serde(skip)]
    winner: Setting,
}

/// How much one key matters.
#[derive(Debug, Serialize)]
pub struct KeyEffect {
    /// The key.
    pub key: String,
    /// Each value with the least validation MAPE that any setting reached with it, best first.
    pub values: Vec<(String, f64)>,
    /// The distance between the last of those errors and the first, in percentage points.
    pub effect: f64,
    /// The values with which every setting is significantly worse than the best.
    pub ruled_out: Vec<String>,
    /// Whether the best setting's kind of model ignores the key. No value is then ruled out.
    pub is_ignored: bool,
}

impl Leaderboard {
    /// One for each job that has a ranked setting.
    pub fn findings(&self) -> Vec<Findings> {
        let mut settings = self.settings();
        settings.retain(|setting| setting.entry.rank.is_some());
        let jobs = settings.chunk_by(|a, b| a.entry.job == b.entry.job);
        jobs.map(|ranked| self.findings_of(ranked)).collect()
    }

    /// The positions of the keys that take several values among these settings. Seeds are folded,
    /// so theirs is not among them.
    pub(crate) fn varied_keys(&self, settings: &[Setting]) -> Vec<usize> {
        let mut varied = Vec::new();
        for (at, key) in self.keys.iter().enumerate() {
            if key != "train.seed" && first_with_each_value(settings, at).len() > 1 {
                varied.push(at);
            }
        }
        varied
    }

    /// The keys that a table of these settings needs: those that vary, and the seeds.
    pub fn shown_keys(&self, settings: &[Setting]) -> Vec<usize> {
        let mut keys = self.varied_keys(settings);
        keys.extend(self.keys.iter().position(|key| key == "train.seed"));
        keys
    }

    /// `ranked` are one job's, best first.
    fn findings_of(&self, ranked: &[Setting]) -> Findings {
        let winner = ranked[0].clone();
        let mut best = Vec::new();
        let mut keys = Vec::new();
        for at in self.varied_keys(ranked) {
            let value = winner.entry.value(Some(at));
            if !value.is_empty() {
                best.push(format!("{}={value}", self.keys[at]));
            }
            keys.push(KeyEffect::of(&self.keys[at], at, ranked));
        }
        keys.sort_by(|a, b| b.effect.total_cmp(&a.effect));

        let count = |verdict| {
            ranked[1..].iter().filter(|one| one.entry.is_within_noise() == verdict).count()
        };
        Findings {
            job: winner.entry.job.clone(),
            within_noise: count(Some(true)),
            worse: count(Some(false)),
            untested: count(None),
            best,
            keys,
            winner,
        }
    }
}

/// For each value of a key, the first setting that has it.
fn first_with_each_value(settings: &[Setting], key: usize) -> Vec<&Entry> {
    let mut firsts: Vec<&Entry> = Vec::new();
    for Setting { entry, .. } in settings {
        let value = entry.value(Some(key));
        if !value.is_empty() && firsts.iter().all(|first| first.value(Some(key)) != value) {
            firsts.push(entry);
        }
    }
    firsts
}

impl KeyEffect {
    fn of(key: &str, at: usize, ranked: &[Setting]) -> Self {
        let mut values = Vec::new();
        let mut ruled_out = Vec::new();
        let is_ignored = ranked[0].entry.value(Some(at)).is_empty();
        for best in first_with_each_value(ranked, at) {
            let value = best.value(Some(at));
            values.push((value.to_owned(), best.validation_mape.unwrap_or(f64::NAN)));
            let mut with_value = ranked.iter().filter(|one| one.entry.value(Some(at)) == value);
            if !is_ignored && with_value.all(|one| one.entry.is_within_noise() == Some(false)) {
                ruled_out.push(value.to_owned());
            }
        }
        let effect = values[values.len() - 1].1 - values[0].1;
        Self { key: key.to_owned(), values, effect, ruled_out, is_ignored }
    }
}

impl Findings {
    /// The columns of [`Self::key_rows`].
    pub const KEY_COLUMNS: [&str; 4] =
        ["key", "least validation MAPE with each value", "clearly worse values", "effect, points"];

    /// The best setting and its errors, in two sentences.
    pub fn headline(&self) -> String {
        let Entry { validation_mape, test_mape, baseline_mape, .. } = self.winner.entry;
        let setting = match self.within_noise + self.worse + self.untested {
            0 => "only one setting has a result".to_owned(),
            _ if self.best.is_empty() => "the first row of the table is the best".to_owned(),
            _ => format!("the best setting is {}", self.best.join(", ")),
        };
        let seeds = match self.winner.seeds {
            1 => String::new(),
            seeds => format!(", as the mean of {seeds} seeds"),
        };
        let mut baselines = Vec::new();
        for (name, title) in [("ridge", "the ridge"), ("mean", "MEAN"), ("last", "LAST")] {
            if let Some(mape) = self.winner.entry.baselines.get(name) {
                baselines.push(format!("{mape:.2} % for {title}"));
            }
        }
        if baselines.is_empty() {
            baselines.push(format!("{} % for the better of MEAN and LAST", percent(baseline_mape)));
        }
        format!(
            "On {}, {setting}. Its error is {} % on validation and {} % on the test{seeds}, against {}.",
            self.job,
            percent(validation_mape),
            percent(test_mape),
            baselines.join(", ")
        )
    }

    /// How many settings differ from the best by more than noise; none if there is no other.
    pub fn noise(&self) -> Option<String> {
        let mut parts = Vec::new();
        for (count, words) in [
            (self.within_noise, "within noise of it"),
            (self.worse, "clearly worse"),
            (self.untested, "not tested against it"),
        ] {
            if count > 0 {
                parts.push(format!("{count} {} {words}", if count == 1 { "is" } else { "are" }));
            }
        }
        (!parts.is_empty()).then(|| format!("Of the other settings, {}.", parts.join(", and ")))
    }

    /// A row of text for each key.
    pub fn key_rows(&self) -> Vec<[String; 4]> {
        let mut rows = Vec::new();
        for KeyEffect { key, values, effect, ruled_out, is_ignored } in &self.keys {
            let errors = values.iter().map(|(value, mape)| format!("{value}: {mape:.2}"));
            let verdict = match (ruled_out.is_empty(), self.untested) {
                _ if *is_ignored => "the best model ignores this key".to_owned(),
                (false, _) => ruled_out.join(", "),
                (true, 0) => "none: within noise".to_owned(),
                (true, _) => "not known".to_owned(),
            };
            rows.push([
                key.clone(),
                Vec::from_iter(errors).join(";  "),
                verdict,
                format!("{effect:.2}"),
            ]);
        }
        rows
    }
}
