//! Updating a dataset from runs.

use std::collections::BTreeMap;

use smart_dataset::traffic::Summary;
use smart_dataset::{Dataset, Draft, Manifest, RunEntry, commit, lost_runs};
use smart_ingest::Run;
use timely::worker::Worker;

use crate::gather::{agree, decide};
use crate::plan::digest;
use crate::run;
use crate::target::Target;
use crate::{Error, Network, Outcome, Report, Request, RunReport};

/// Brings a dataset up to date with the runs, and commits one version.
///
/// A run with bad input is reported as [`Outcome::Failed`], and the others are stored.
pub fn update(network: Network, request: Request) -> Result<Report, Error> {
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
    let Work { is_first, base, draft, entries, runs } =
        network.execute(move |worker| work(worker, &shared))??;
    // Committing waits for the dataflow's end, which shows that every process came through.
    let newest = match is_first && !request.dry_run {
        true => commit(&request.store, &draft, base, entries)?,
        false => base.filter(|_| is_first),
    };
    Ok(Report { version: newest.map(|manifest| manifest.version), runs })
}

struct Work {
    is_first: bool,
    base: Option<Manifest>,
    draft: Draft,
    entries: Vec<RunEntry>,
    runs: Vec<RunReport>,
}

fn work(worker: &mut Worker, request: &Request) -> Result<Work, Error> {
    let (base, draft, lost) = decide(worker, || {
        let base = Dataset::find(&request.store)?.map(|dataset| dataset.manifest);
        let draft = Draft::after(base.as_ref());
        let lost = base.as_ref().map_or(Ok(Vec::new()), |base| lost_runs(&request.store, base))?;
        Ok((base, draft, lost))
    })?;
    let mut entries = base.as_ref().map_or_else(Vec::new, |base| base.runs.clone());
    let mut runs = Vec::new();
    for (number, options) in request.runs.iter().enumerate() {
        let name = options.run_name();
        let before =
            base.as_ref().and_then(|base| base.run(&name)).filter(|_| !lost.contains(&name));
        let mut report = RunReport { name: name.clone(), ..RunReport::default() };
        let changed = decide(worker, || {
            let run = Run::open(options)?;
            Ok(Some(run).filter(|run| before.is_none_or(|old| old.fingerprint != digest(run))))
        });
        let (store, progress) = (&request.store.writing_behind(), &*request.progress);
        let target =
            Target { store, draft: &draft, run: &name, number, worker: worker.index(), progress };
        let update = |run| run::update(worker, request, &target, run, before, &mut report);
        let updated = changed.and_then(|run| run.map(update).transpose());
        agree(worker, store.flush().map_err(Error::from))?;
        match updated {
            Ok(Some(entry)) => {
                report.warnings.clone_from(&entry.warnings);
                let rebuilt = || format!("{store}: files of run {name} were missing; rebuilt");
                report.warnings.extend(lost.contains(&name).then(rebuilt));
                if let Some(old) = before.filter(|old| old.source != entry.source) {
                    report
                        .warnings
                        .push(format!("{}: replaces the run from {}", entry.source, old.source));
                }
                entries.retain(|old| old.name != name);
                entries.push(entry);
            }
            Ok(None) => {
                let before = before.expect("only a stored run can be unchanged");
                let windows = before.jobs.iter().filter(|job| !job.parts.is_empty());
                report.reused = windows.map(|job| job.iterations).sum();
                (report.outcome, report.warnings) = (Outcome::Unchanged, before.warnings.clone());
            }
            Err(Error::Input(error)) => {
                report = RunReport { name, error: Some(error.to_string()), ..RunReport::default() };
            }
            Err(other) => return Err(other),
        }
        let entry = entries.iter_mut().find(|entry| entry.name == report.name);
        if let Some((entry, known)) = entry.zip(request.communication.get(&report.name)) {
            describe(entry, known, &mut report);
        }
        runs.push(report);
    }
    Ok(Work { is_first: worker.index() == 0, base, draft, entries, runs })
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
