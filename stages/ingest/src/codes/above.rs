//! An experiment's settings, one folder above its runs.
//!
//! The scripts of codes-org/experiments write one workload file and allocation for an experiment. Each
//! variant gets a folder of output, and beside that a network config whose name ends in the folder's.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use smart_core::Error;
use smart_dataset::{Location, Store};

use crate::error::of_input;
use crate::files::{Folder, InputFile};

/// Where a folder has marks of its own, its settings are not those of the runs below it.
const MARKS: &str = "iteration-logs";
const EXTENSIONS: [&str; 5] = ["conf", "yaml", "yml", "load", "alloc"];
/// File systems keep a folder's time coarsely, so a listing serves only this long.
const FRESH: Duration = Duration::from_secs(1);

/// The last listing. Each run of a campaign would otherwise go through the names of all the others.
static LISTED: Mutex<Option<Listing>> = Mutex::new(None);

struct Listing {
    folder: PathBuf,
    modified: Option<SystemTime>,
    made: Instant,
    names: Vec<String>,
}

/// The run's own name, and the files beside its folder that may be settings.
pub(crate) fn settings(run: &Folder) -> Result<(String, Vec<InputFile>), Error> {
    let location = Location::parse(&Location::spelling(&run.location.to_string()));
    let Some((parent, own)) = location.ok().and_then(|location| location.split()) else {
        return Ok(Default::default());
    };
    let names = match parent.path() {
        Some(path) => on_disk(path),
        None => Store::at(&parent).and_then(|store| store.names_at_top()).map_err(of_input)?,
    };
    let mut files = Vec::new();
    if !names.iter().any(|name| name == MARKS) {
        for name in names.iter().filter(|name| may_be_setting(name)) {
            files.extend(run.get(&parent.join(name).to_string())?);
        }
    }
    Ok((own, files))
}

/// Keeps the one config whose name ends in that of a run's folder, if there is one.
pub(crate) fn keep_config_of(run: &str, configs: &mut Vec<InputFile>) {
    let fits = |file: &&InputFile| {
        let stem = file.base_name().rsplit_once('.').map_or("", |(stem, _)| stem);
        let start = stem.strip_suffix(run).filter(|_| !run.is_empty());
        start.is_some_and(|start| start.is_empty() || start.ends_with(['-', '_', '.']))
    };
    // Of `x-surrogate` and `x-app-surrogate`, the folder `surrogate` has the first.
    if let Some(best) = configs.iter().filter(fits).min_by_key(|file| file.base_name().len()) {
        *configs = vec![best.clone()];
    }
}

fn may_be_setting(name: &str) -> bool {
    let name = name.to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, end)| end);
    let is_named = ["workload", "alloc"].iter().any(|word| name.contains(word));
    !name.starts_with('.')
        && (EXTENSIONS.contains(&extension) || is_named && ["", "txt"].contains(&extension))
}

/// A folder that cannot be read has no settings for this user.
fn on_disk(folder: &Path) -> Vec<String> {
    let modified = folder.metadata().and_then(|metadata| metadata.modified()).ok();
    let mut listed = LISTED.lock().unwrap_or_else(PoisonError::into_inner);
    listed.take_if(|old| {
        old.folder != folder || old.modified != modified || old.made.elapsed() > FRESH
    });
    let listing = listed.get_or_insert_with(|| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
        names.retain(|name| name == MARKS || may_be_setting(name));
        names.sort();
        Listing { folder: folder.to_owned(), modified, made: Instant::now(), names }
    });
    listing.names.clone()
}
