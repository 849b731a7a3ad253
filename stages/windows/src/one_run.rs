//! One run of an update: whether it has changed, and what the report says of it.

use serde::{Deserialize, Serialize};
use smart_core::{Error, ErrorKind, Setup};
use smart_dataset::{Draft, Location, RunEntry, Store};
use smart_ingest::{Reading, Run};
use timely::worker::Worker;

use crate::gather::{Json, decide};
use crate::plan::digest;
use crate::run::{self, Built, Stored};
use crate::target::Target;
use crate::{Outcome, Request, RunReport, UpdateOptions, UpdatePolicy};

/// What the dataset has of a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Known {
    pub(crate) entry: Option<RunEntry>,
    /// Whether its files cannot be used again.
    pub(crate) is_lost: bool,
}

/// What became of a run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Done {
    /// Its position in the request.
    pub(crate) number: usize,
    pub(crate) report: RunReport,
    /// None if it is unchanged, or has failed.
    pub(crate) new: Option<(Built, Setup)>,
}

/// A run to bring up to date.
pub(crate) struct Task<'a> {
    pub(crate) request: &'a Request,
    pub(crate) options: UpdateOptions,
    /// The request's store, which writes behind. The caller flushes it.
    pub(crate) store: &'a Store,
    pub(crate) draft: &'a Draft,
    /// Its position in the request.
    pub(crate) number: usize,
    /// Whether this worker tells the user how the run is going.
    pub(crate) speaks: bool,
    /// How many share this node's memory.
    pub(crate) workers: usize,
}

impl Task<'_> {
    /// Bad input is no error here: the report has it.
    pub(crate) fn perform(&self, worker: &mut Worker, known: &Known) -> Result<Done, Error> {
        let name = self.request.runs[self.number].run_name();
        let mut report = RunReport { name: name.clone(), ..RunReport::default() };
        let new = match self.update(worker, known, &name, &mut report) {
            // The other kinds are the dataset's or the machine's fault, and so would hit every run.
            Err(error) if error.kind == ErrorKind::BadInput => {
                report = RunReport { name, error: Some(error.to_string()), ..RunReport::default() };
                None
            }
            other => other?,
        };
        Ok(Done { number: self.number, report, new })
    }

    fn update(
        &self,
        worker: &mut Worker,
        known: &Known,
        name: &str,
        report: &mut RunReport,
    ) -> Result<Option<(Built, Setup)>, Error> {
        let &Self { request, options, store, draft, number, speaks, workers } = self;
        let run_options = &request.runs[number];
        let before = known.entry.as_ref();
        let stored = Stored {
            reusable: before.filter(|_| !known.is_lost),
            guarded: before.filter(|_| options.policy == UpdatePolicy::Keep),
            chooses_counters: run_options.counters.is_some(),
        };
        let progress = speaks.then_some(&request.progress);
        let is_stopped = options.is_stopped;
        let target = Target { store, draft, run: name, number, workers, progress, is_stopped };

        // The stored fingerprint is that of the first reading, which the next update starts with too.
        let mut fingerprint = None;
        let updated = Reading::until_right(|reading| {
            let changed = decide(worker, || {
                target.check_not_stopped()?;
                let (run, case) = Run::open_with_case(run_options, reading)?;
                let own = fingerprint.clone().unwrap_or_else(|| digest(&run));
                let is_new = stored.reusable.is_none_or(|old| old.fingerprint != own);
                Ok(is_new.then_some((Json(run), case.setup, own)))
            });
            changed.and_then(|changed| {
                let Some((Json(run), setup, own)) = changed else { return Ok(None) };
                fingerprint = Some(own.clone());
                Ok(Some((
                    run::update(worker, request, &target, (run, own), stored, report)?,
                    setup,
                )))
            })
        });

        let Some((built, setup)) = updated? else {
            *report = unchanged(before.expect("only a stored run can be unchanged"));
            return Ok(None);
        };
        let entry = &built.entry;
        report.warnings.extend_from_slice(&entry.warnings);
        report.warnings.extend(known.is_lost.then(|| {
            format!(
                "{store}: files of run {name} were missing, damaged or without checksums; rebuilt"
            )
        }));
        let replaced = before.filter(|old| {
            Location::spelling(&old.source) != Location::spelling(&entry.source)
                && old.source != run_options.path
        });
        report.warnings.extend(
            replaced.map(|old| format!("{}: replaces the run from {}", entry.source, old.source)),
        );
        Ok(Some((built, setup)))
    }
}

/// The report on a run that is as it was stored.
pub(crate) fn unchanged(entry: &RunEntry) -> RunReport {
    let with_windows = entry.jobs.iter().filter(|job| !job.parts.is_empty());
    RunReport {
        name: entry.name.clone(),
        outcome: Outcome::Unchanged,
        reused: with_windows.map(|job| job.iterations).sum(),
        warnings: entry.warnings.clone(),
        ..RunReport::default()
    }
}
