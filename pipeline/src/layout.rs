//! The names within a config's `out`.

use smart_dataset::{Location, Store};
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

/// Where a dataset would be that was moved along with a folder of results.
pub(crate) fn datasets_above(folder: &Store) -> Vec<Store> {
    let parent = |location: &Location| Some(location.split()?.0);
    let above = std::iter::successors(folder.location().and_then(parent), parent);
    above.take(DEEPEST_RESULTS).filter_map(|above| Store::at(&above.join(DATASET)).ok()).collect()
}
