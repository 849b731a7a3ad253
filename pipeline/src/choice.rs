//! What `--run` and `--job` name in a dataset.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use smart_core::Error;
use smart_dataset::Dataset;
use smart_train::Selection;

/// Names that a message lists.
const LISTED: usize = 12;

/// The selection that the user means: its `runs` may be globs, and lists with commas.
///
/// A run that is not named outright is left out if it lacks the job, and that is logged.
pub(crate) fn selection(dataset: &Dataset, given: &Selection) -> Result<Selection, Error> {
    let Runs { named, matched } = Runs::find(dataset, &given.runs)?;
    let having = |name: &&str| {
        let alone = Selection { job: given.job.clone(), runs: vec![(*name).to_owned()] };
        given.job.is_none() || !alone.entries(dataset).is_empty()
    };
    let (mut runs, left_out): (Vec<&str>, Vec<&str>) = matched.iter().copied().partition(having);
    match &given.job {
        // The error will say which jobs they have.
        Some(_) if runs.is_empty() && named.is_empty() => runs = left_out,
        Some(job) if !left_out.is_empty() => {
            log::warn!("left out, since they have no job {job}: {}", listed(&left_out));
        }
        _ => {}
    }
    let runs = BTreeSet::from_iter(named.iter().map(String::as_str).chain(runs));
    Ok(Selection { job: given.job.clone(), runs: runs.into_iter().map(str::to_owned).collect() })
}

/// The names that one value of `--run` stands for, whether the dataset has them or not.
pub(crate) fn run_names(dataset: &Dataset, value: &str) -> Result<Vec<String>, Error> {
    let Runs { mut named, matched } = Runs::find(dataset, &[value.to_owned()])?;
    named.extend(matched.into_iter().map(str::to_owned));
    Ok(named)
}

struct Runs<'a> {
    named: Vec<String>,
    /// By a glob, or because no run was named.
    matched: BTreeSet<&'a str>,
}

impl<'a> Runs<'a> {
    fn find(dataset: &'a Dataset, values: &[String]) -> Result<Self, Error> {
        let all = || dataset.manifest.runs.iter().map(|run| run.name.as_str());
        let mut runs =
            Self { named: Vec::new(), matched: all().filter(|_| values.is_empty()).collect() };
        let is_run = |name: &str| dataset.manifest.run(name).is_some();
        for word in values.iter().flat_map(|value| words(value, is_run)) {
            let is_glob = !is_run(&word) && word.contains(['*', '?', '[']);
            let Some(glob) = glob::Pattern::new(&word).ok().filter(|_| is_glob) else {
                runs.named.push(word);
                continue;
            };
            if !all().any(|name| glob.matches(name)) {
                let cause =
                    format!("no run matches {word}; it has {}", listed(&Vec::from_iter(all())));
                return Err(Error::bad_input(cause).at(&dataset.store));
            }
            runs.matched.extend(all().filter(|name| glob.matches(name)));
        }
        runs.matched.retain(|name| runs.named.iter().all(|named| named != name));
        Ok(runs)
    }
}

/// Cuts a list at its commas, but for those within a run's name. The longest name wins.
fn words(list: &str, is_run: impl Fn(&str) -> bool) -> Vec<String> {
    let mut words = Vec::new();
    let mut pieces = &Vec::from_iter(list.split(','))[..];
    while !pieces.is_empty() {
        let count =
            (2..=pieces.len()).rfind(|&count| is_run(&pieces[..count].join(","))).unwrap_or(1);
        words.push(pieces[..count].join(","));
        pieces = &pieces[count..];
    }
    words
}

/// The first few of some names.
pub(crate) fn listed(names: &[impl Borrow<str>]) -> String {
    let more = (names.len() > LISTED).then(|| format!(" and {} more", names.len() - LISTED));
    names[..names.len().min(LISTED)].join(", ") + &more.unwrap_or_default()
}
