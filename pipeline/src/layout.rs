//! The names within a config's `out`.

use std::path::Path;

use smart_core::Setup;
use smart_dataset::{Location, RunEntry, Store};
use smart_ingest::{Case, Reading, Run, RunOptions};
use smart_train::JobChoice;

pub(crate) const DATASET: &str = "dataset";
pub(crate) const MODELS: &str = "models";
pub(crate) const NIGHTLY: &str = "nightly";
pub(crate) const SWEEP: &str = "sweep";
pub(crate) const LEADERBOARD: &str = "leaderboard.json";
pub(crate) const LEADERBOARD_REMEDY: &str = "`smart sweep --step collect` writes it again";
/// The page on a folder's results.
pub const REPORT: &str = "report.html";

/// The folder of a job's model.
pub(crate) fn job_folder(job: &JobChoice) -> String {
    match job {
        JobChoice::Workload(name) => escaped(name, b""),
        JobChoice::Number(number) | JobChoice::Like(number, _) => format!("job-{number}"),
    }
}

/// A user's text as part of a folder's name. Different texts stay different.
pub(crate) fn escaped(text: &str, also_plain: &[u8]) -> String {
    let is_plain = |byte: u8| {
        byte.is_ascii_alphanumeric() || b"-_".contains(&byte) || also_plain.contains(&byte)
    };
    let escape = |byte: u8| {
        if is_plain(byte) { char::from(byte).to_string() } else { format!("+{byte:02x}") }
    };
    text.bytes().map(escape).collect()
}

/// A trial's job lies this many levels below the folder that has its dataset.
const DEEPEST_RESULTS: usize = 4;

/// Where the dataset of a folder of results may be, which was at `recorded` when they were made.
/// It may have been moved along with them.
pub(crate) fn datasets_of(folder: &Store, recorded: &str) -> Vec<Store> {
    let own_name = recorded.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let mut places = places_of(folder, recorded);
    places.extend(places_of(folder, own_name));
    places.extend(places_of(folder, DATASET));
    places.dedup();
    places.iter().filter_map(|place| Store::at(place).ok()).collect()
}

/// The folder of a stored run, if it is on disk still.
pub(crate) fn folder_of(dataset: &Store, run: &RunEntry) -> Option<String> {
    let mut places = places_of(dataset, &run.source).into_iter();
    places.find(|place| place.path().is_some_and(Path::is_dir)).map(String::from)
}

/// What a path that is stored in `folder` may mean. A relative one was typed in that folder or in
/// one above it. The working folder of today says nothing about that.
fn places_of(folder: &Store, recorded: &str) -> Vec<Location> {
    let mut places = Vec::new();
    let mut above = folder.local_path().map(Location::Path).or_else(|| folder.location().cloned());
    for _ in 0..=DEEPEST_RESULTS {
        let Some(folder) = above else { break };
        places.extend(folder.resolve(recorded));
        above = folder.split().map(|(parent, _)| parent);
    }
    places.dedup();
    places
}

/// The setup of a run whose dataset lacks it, from the run's folder, while that is there.
pub(crate) fn setup_in_folder(dataset: &Store, run: &RunEntry) -> Option<Setup> {
    let options = RunOptions {
        path: folder_of(dataset, run)?,
        samples: Some(Vec::new()),
        ..RunOptions::default()
    };
    // With its marks, the jobs get their terminals too.
    let opened = Run::open_with_case(&options, Reading::default()).map(|(_, case)| case);
    Some(opened.or_else(|_| Case::read(&options)).ok()?.setup)
}
