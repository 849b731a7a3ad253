//! Updating a dataset from runs.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use smart_dataset::traffic::Summary;
use smart_dataset::{
    Dataset, Draft, Manifest, RunEntry, Setup, Setups, commit_with, drop_damaged_versions,
    is_sound, lost_runs,
};
use smart_ingest::{Run, RunOptions};
use timely::worker::Worker;

use crate::gather::{agree, decide};
use crate::plan::digest;
use crate::run::{self, Stored};
use crate::target::Target;
use crate::{Error, Network, Outcome, Report, Request, RunReport};

/// How an update treats what is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdatePolicy {
    /// A run becomes whatever its files now hold.
    Follow,
    /// A run that would lose samples, jobs or iterations fails.
    Keep,
    /// As `Follow`, but it trusts nothing stored: it reads every part of the runs, rebuilds those
    /// that are damaged or have no checksums, and gets past manifests that are lost.
    Overwrite,
}

/// Brings a dataset up to date with the runs, and commits one version.
///
/// A run with bad input is reported as [`Outcome::Failed`], and the others are stored.
pub fn update(network: Network, request: Request) -> Result<Report, Error> {
    update_with(network, request, UpdatePolicy::Follow)
}

/// [`update`], with a choice of how to treat what is stored.
pub fn update_with(
    network: Network,
    request: Request,
    policy: UpdatePolicy,
) -> Result<Report, Error> {
    let mut names = BTreeMap::new();
    for run in &request.runs {
        if let Some(other) = names.insert(run.run_name(), &run.path) {
            let cause = format!(
                "its name, {}, is also that of {other}; give one a `name` in the config's [[runs]]",
                run.run_name()
            );
            return Err(smart_ingest::Error::new(&run.path, cause).into());
        }
    }
    let shared = request.clone();
    let Work { is_first, start, done } =
        network.execute(move |worker| work(worker, &shared, policy))??;
    let Start { base, draft, lost } = start;
    let store = &request.store;
    if !is_first || request.dry_run {
        let version = base.filter(|_| is_first).map(|manifest| manifest.version);
        return Ok(Report { version, runs: done?.reports });
    }

    // Committing waits for the dataflow's end, which shows that every process came through.
    let Done { entries, setups, reports } = done.inspect_err(|_| drop(draft.discard(store)))?;
    let newest = commit_with(store, &draft, base, entries, setups)?;
    if let Some(newest) =
        newest.as_ref().filter(|_| policy == UpdatePolicy::Overwrite || !lost.is_empty())
    {
        drop_damaged_versions(store, newest, policy == UpdatePolicy::Overwrite)?;
    }
    Ok(Report { version: newest.map(|manifest| manifest.version), runs: reports })
}

struct Work {
    is_first: bool,
    start: Start,
    done: Result<Done, Error>,
}

/// The dataset as an update finds it.
#[derive(Clone, Serialize, Deserialize)]
struct Start {
    base: Option<Manifest>,
    draft: Draft,
    /// The runs whose files cannot be used again.
    lost: Vec<String>,
}

struct Done {
    entries: Vec<RunEntry>,
    /// Of the runs that were read anew.
    setups: Setups,
    reports: Vec<RunReport>,
}

impl Start {
    fn find(request: &Request, policy: UpdatePolicy) -> Result<Self, Error> {
        let store = &request.store;
        let (base, draft) = if policy == UpdatePolicy::Overwrite {
            Dataset::salvage(store)?
        } else {
            let base = Dataset::find(store)?.map(|dataset| dataset.manifest);
            let draft = Draft::after(base.as_ref());
            (base, draft)
        };
        let mut lost = base.as_ref().map_or(Ok(Vec::new()), |base| lost_runs(store, base))?;
        if let Some(base) = base.as_ref().filter(|_| policy == UpdatePolicy::Overwrite) {
            for run in request.runs.iter().filter_map(|options| base.run(&options.run_name())) {
                lost.extend((!is_sound(store, run)?).then(|| run.name.clone()));
            }
        }
        let is_asked = |name: &String| request.runs.iter().any(|run| run.run_name() == *name);
        for name in lost.iter().filter(|name| !is_asked(name)) {
            log::warn!("{store}: files of run {name} are missing or cut; name it to rebuild it");
        }
        Ok(Self { base, draft, lost })
    }
}

fn work(worker: &mut Worker, request: &Request, policy: UpdatePolicy) -> Result<Work, Error> {
    let start = decide(worker, || Start::find(request, policy))?;
    let done = Update { request, policy, start: &start }.all_runs(worker);
    Ok(Work { is_first: worker.index() == 0, start, done })
}

struct Update<'a> {
    request: &'a Request,
    policy: UpdatePolicy,
    start: &'a Start,
}

impl Update<'_> {
    fn all_runs(&self, worker: &mut Worker) -> Result<Done, Error> {
        let mut entries = self.start.base.as_ref().map_or_else(Vec::new, |base| base.runs.clone());
        let mut setups = Setups::new();
        let mut reports = Vec::new();
        for (number, options) in self.request.runs.iter().enumerate() {
            let name = options.run_name();
            let mut report = RunReport { name: name.clone(), ..RunReport::default() };
            match self.one_run(worker, number, options, &mut report) {
                Ok(Some((entry, setup))) => {
                    let is_asked =
                        |name: &str| self.request.runs.iter().any(|run| run.run_name() == name);
                    let is_renamed =
                        |old: &mut RunEntry| is_former_name(old, &entry) && !is_asked(&old.name);
                    for old in entries.extract_if(.., is_renamed) {
                        report
                            .warnings
                            .push(format!("{}: was stored as run {}", entry.source, old.name));
                    }
                    entries.retain(|old| old.name != name);
                    entries.push(entry);
                    setups.insert(name, setup);
                }
                Ok(None) => {}
                Err(Error::Input(error)) if error.kind().is_bad_input() => {
                    let error = Some(error.to_string());
                    report = RunReport { name, error, ..RunReport::default() };
                }
                Err(other) => return Err(other),
            }
            let entry = entries.iter_mut().find(|entry| entry.name == report.name);
            if let Some((entry, known)) = entry.zip(self.request.communication.get(&report.name)) {
                describe(entry, known, &mut report);
            }
            reports.push(report);
        }
        point_out_copies(&entries, &mut reports);
        Ok(Done { entries, setups, reports })
    }

    /// The run's new entry and its setup; none if it is unchanged.
    fn one_run(
        &self,
        worker: &mut Worker,
        number: usize,
        options: &RunOptions,
        report: &mut RunReport,
    ) -> Result<Option<(RunEntry, Setup)>, Error> {
        let &Self { request, policy, start: Start { base, draft, lost } } = self;
        let name = &options.run_name();
        let before = base.as_ref().and_then(|base| base.run(name));
        let stored = Stored {
            reusable: before.filter(|_| !lost.contains(name)),
            guarded: before.filter(|_| policy == UpdatePolicy::Keep),
            chooses_counters: options.counters.is_some(),
        };
        let changed = decide(worker, || {
            let is_new = |(run, _): &(Run, Setup)| {
                stored.reusable.is_none_or(|old| old.fingerprint != digest(run))
            };
            Ok(Some(Run::open_with_setup(options)?).filter(is_new))
        });

        let (store, progress) = (&request.store.writing_behind(), &*request.progress);
        let target = Target { store, draft, run: name, number, worker: worker.index(), progress };
        let update =
            |(run, setup)| Ok((run::update(worker, request, &target, run, stored, report)?, setup));
        let updated = changed.and_then(|run| run.map(update).transpose());
        agree(worker, store.flush().map_err(Error::from))?;

        let Some((entry, setup)) = updated? else {
            let before = before.expect("only a stored run can be unchanged");
            let windows = before.jobs.iter().filter(|job| !job.parts.is_empty());
            report.reused = windows.map(|job| job.iterations).sum();
            (report.outcome, report.warnings) = (Outcome::Unchanged, before.warnings.clone());
            return Ok(None);
        };
        report.warnings.clone_from(&entry.warnings);
        report.warnings.extend(lost.contains(name).then(|| {
            format!(
                "{store}: files of run {name} were missing, damaged or without checksums; rebuilt"
            )
        }));
        let replaced = before.filter(|old| old.source != entry.source);
        report.warnings.extend(
            replaced.map(|old| format!("{}: replaces the run from {}", entry.source, old.source)),
        );
        Ok(Some((entry, setup)))
    }
}

/// A folder with one run below it is stored under the folder's name, until a second run comes.
fn is_former_name(old: &RunEntry, new: &RunEntry) -> bool {
    let Some(child) = new.source.strip_prefix(&format!("{}/", old.source)) else { return false };
    let mut inputs = old.sampling.iter().flat_map(|sampling| &sampling.inputs);
    let marks = |run: &RunEntry| Vec::from_iter(run.jobs.iter().map(|job| job.fingerprint.clone()));
    marks(old) == marks(new) || inputs.any(|input| input.name.starts_with(&format!("{child}/")))
}

/// A simulation that is there twice counts twice in training, and may be tested on itself.
fn point_out_copies(entries: &[RunEntry], reports: &mut [RunReport]) {
    let mut by_marks = HashMap::<Vec<&str>, Vec<&RunEntry>>::new();
    for entry in entries {
        let marks = entry.jobs.iter().map(|job| job.fingerprint.as_str());
        by_marks.entry(marks.collect()).or_default().push(entry);
    }
    for mut copies in by_marks.into_values().filter(|copies| copies.len() > 1) {
        copies.sort_by_key(|entry| &entry.name);
        for report in reports.iter_mut() {
            let Some(at) = copies.iter().position(|copy| copy.name == report.name) else {
                continue;
            };
            let other = copies[usize::from(at == 0)];
            report.warnings.push(format!(
                "{}: has the same marks as run {}, from {}; is it a copy?",
                copies[at].source, other.name, other.source
            ));
        }
    }
}

/// Stores how a run's jobs communicate.
fn describe(entry: &mut RunEntry, known: &BTreeMap<String, Summary>, report: &mut RunReport) {
    if report.outcome == Outcome::Unchanged && entry.communication != *known {
        report.outcome = Outcome::Updated;
    }
    entry.communication.clone_from(known);
    for key in known.keys().filter(|key| !entry.jobs.iter().any(|job| job.is_called(key))) {
        report
            .warnings
            .push(format!("{}: `communication` names {key}, which is no job", entry.source));
    }
}
