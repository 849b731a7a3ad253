//! The dataset's side of an update: what is stored, what is finished, and the commits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Instant;

use smart_core::Error;
use smart_core::traffic::Summary;
use smart_dataset::{
    Additions, Dataset, Draft, Manifest, RunEntry, commit, drop_damaged_versions, forget_version,
    is_sound, lost_runs,
};
use smart_ingest::RunOptions;

use crate::one_run::{Done, Known, unchanged};
use crate::{Outcome, Request, RunReport, UpdateOptions, UpdatePolicy};

pub(crate) struct ManifestWriter<'a> {
    request: &'a Request,
    options: UpdateOptions,
    /// The names of the request's runs, in order.
    names: Vec<String>,
    /// The newest version.
    base: Option<Manifest>,
    /// Whether this update has committed that.
    is_own: bool,
    committed: Instant,
    draft: Draft,
    /// The runs whose files cannot be used again.
    lost: HashSet<String>,
    /// The runs whose parts lack a table.
    outdated: HashSet<String>,
    /// The stored runs that the request does not name.
    unasked: Vec<String>,
    /// What the next version will have, by name.
    entries: BTreeMap<String, RunEntry>,
    additions: Additions,
    /// By position in the request.
    reports: BTreeMap<usize, RunReport>,
}

impl<'a> ManifestWriter<'a> {
    pub(crate) fn open(request: &'a Request, options: UpdateOptions) -> Result<Self, Error> {
        let store = &request.store;
        let is_overwriting = options.policy == UpdatePolicy::Overwrite;
        let (base, draft) = if is_overwriting {
            Dataset::salvage(store)?
        } else {
            Dataset::check_folder(store)?;
            let base = Dataset::find(store)?.map(|dataset| dataset.manifest);
            let draft = Draft::after(base.as_ref());
            (base, draft)
        };
        let names: Vec<String> = request.runs.iter().map(RunOptions::run_name).collect();
        let asked: HashSet<&String> = names.iter().collect();

        let mut lost = base.as_ref().map_or(Ok(Vec::new()), |base| lost_runs(store, base))?;
        for name in lost.iter().filter(|name| !asked.contains(name)) {
            log::warn!("{store}: files of run {name} are missing or cut; name it to rebuild it");
        }
        for (run, files) in base.iter().filter(|_| is_overwriting).flat_map(Manifest::files_by_run)
        {
            if asked.contains(&run.name) && !is_sound(store, files)? {
                lost.push(run.name.clone());
            }
        }

        let runs = base.iter().flat_map(|base| &base.runs);
        let entries: BTreeMap<_, _> = runs.map(|run| (run.name.clone(), run.clone())).collect();
        let outdated = base.iter().flat_map(Manifest::runs_without_areas);
        Ok(Self {
            outdated: outdated.map(|run| run.name.clone()).collect(),
            unasked: entries.keys().filter(|name| !asked.contains(name)).cloned().collect(),
            lost: lost.into_iter().collect(),
            is_own: false,
            committed: Instant::now(),
            additions: Additions::default(),
            reports: BTreeMap::new(),
            request,
            options,
            names,
            base,
            draft,
            entries,
        })
    }

    /// Where the parts of the next commit go.
    pub(crate) fn draft(&self) -> Draft {
        self.draft.clone()
    }

    /// By run of the request, the fingerprint with which it needs no work.
    pub(crate) fn fingerprints(&self) -> Vec<Option<String>> {
        let stored = |name| self.entries.get(name).filter(|_| !self.lost.contains(name));
        self.names.iter().map(|name| Some(stored(name)?.fingerprint.clone())).collect()
    }

    pub(crate) fn known(&self, number: usize) -> Known {
        let name = &self.names[number];
        let mut entry = self.entries.get(name).cloned();
        // No such part is used again, so that a run has each table whole or not at all.
        let outdated = entry.iter_mut().filter(|_| self.outdated.contains(name));
        let parts = outdated.flat_map(|entry| &mut entry.jobs).flat_map(|job| &mut job.parts);
        parts.for_each(|part| part.fingerprint.clear());
        Known { entry, is_lost: self.lost.contains(name) }
    }

    /// Takes a run as it is stored.
    pub(crate) fn keep(&mut self, number: usize) {
        let report = unchanged(&self.entries[&self.names[number]]);
        self.add(Done { number, report, new: None });
    }

    pub(crate) fn add(&mut self, Done { number, mut report, new }: Done) {
        if let Some((built, setup)) = new {
            let entry = built.entry;
            let is_renamed = |old: &mut String| is_former_name(&self.entries[old], &entry);
            for old in Vec::from_iter(self.unasked.extract_if(.., is_renamed)) {
                report.warnings.push(format!("{}: was stored as run {old}", entry.source));
                self.entries.remove(&old);
            }
            self.additions.setups.insert(entry.name.clone(), setup);
            self.additions.areas.extend(built.areas);
            self.entries.insert(entry.name.clone(), entry);
        }
        let entry = self.entries.get_mut(&report.name);
        if let Some((entry, known)) = entry.zip(self.request.communication.get(&report.name)) {
            describe(entry, known, &mut report);
        }
        self.reports.insert(number, report);
    }

    /// The share of the runs that is done, with some `more` than it has been given.
    pub(crate) fn share_done(&self, more: usize) -> f64 {
        ((self.reports.len() + more) as f64 / self.names.len() as f64).min(1.0)
    }

    pub(crate) fn commit_if_due(&mut self) -> Result<(), Error> {
        let is_due = self.committed.elapsed().as_secs_f64() >= self.options.commit_seconds;
        if is_due && !self.additions.setups.is_empty() && !self.request.dry_run {
            self.commit()?;
            log::info!("{}", self.standing());
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.commit()?;
        let is_overwriting = self.options.policy == UpdatePolicy::Overwrite;
        let has_repaired = !self.request.dry_run && (is_overwriting || !self.lost.is_empty());
        if let Some(newest) = self.base.as_ref().filter(|_| has_repaired) {
            drop_damaged_versions(&self.request.store, newest, is_overwriting)?;
        }
        Ok(())
    }

    /// Commits what is finished, and gives the error to end with.
    pub(crate) fn stop(&mut self) -> Error {
        self.commit().err().unwrap_or_else(|| {
            let standing = self.standing();
            Error::machine(format!("stopped by a signal; {standing}; the same command goes on"))
        })
    }

    /// Removes what is not committed, and gives the error back.
    pub(crate) fn abandon(&self, error: Error) -> Error {
        if !self.request.dry_run {
            let _ = self.draft.discard(&self.request.store);
        }
        error
    }

    /// The newest version, and what became of each run.
    pub(crate) fn into_report(self) -> (Option<u64>, Vec<RunReport>) {
        let mut reports: Vec<RunReport> = self.reports.into_values().collect();
        point_out_copies(&self.entries, &mut reports);
        (self.base.map(|base| base.version), reports)
    }

    fn standing(&self) -> String {
        let stored = self.reports.values().filter(|report| report.error.is_none()).count();
        format!("{} has {stored} of the {} runs", self.request.store, self.names.len())
    }

    fn commit(&mut self) -> Result<(), Error> {
        if self.request.dry_run {
            return Ok(());
        }
        let store = &self.request.store;
        let before = self.base.as_ref().map(|base| base.version);
        let runs = self.entries.values().cloned().collect();
        let additions = std::mem::take(&mut self.additions);
        self.base = commit(store, &self.draft, self.base.take(), runs, additions)?;

        if self.base.as_ref().map(|base| base.version) != before {
            // An update takes one of the places that --prune keeps, however often it commits.
            before.filter(|_| self.is_own).map_or(Ok(()), |own| forget_version(store, own))?;
            self.is_own = true;
            self.draft = Draft::after(self.base.as_ref());
        }
        self.committed = Instant::now();
        Ok(())
    }
}

/// A folder with one run below it is stored under the folder's name, until a second run comes.
fn is_former_name(old: &RunEntry, new: &RunEntry) -> bool {
    let below = new.source.strip_prefix(&old.source).and_then(|rest| rest.strip_prefix('/'));
    let Some(child) = below else { return false };
    let mut inputs = old.sampling.iter().flat_map(|sampling| &sampling.inputs);
    marks(old) == marks(new) || inputs.any(|input| input.name.starts_with(&format!("{child}/")))
}

fn marks(run: &RunEntry) -> Vec<&str> {
    run.jobs.iter().map(|job| job.fingerprint.as_str()).collect()
}

/// A simulation that is there twice counts twice in training, and may be tested on itself.
fn point_out_copies(entries: &BTreeMap<String, RunEntry>, reports: &mut [RunReport]) {
    let mut by_marks = HashMap::<Vec<&str>, Vec<&RunEntry>>::new();
    entries.values().for_each(|entry| by_marks.entry(marks(entry)).or_default().push(entry));
    for report in reports {
        let Some(entry) = entries.get(&report.name) else { continue };
        if let Some(other) = by_marks[&marks(entry)].iter().find(|other| other.name != entry.name) {
            report.warnings.push(format!(
                "{}: has the same marks as run {}, from {}; is it a copy?",
                entry.source, other.name, other.source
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
