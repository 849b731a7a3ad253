//! One run's way into the dataset. Every worker takes these steps together.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_core::iterations::Window;
use smart_core::marks::RankMarks;
use smart_core::{Error, Rank, RouterId};
use smart_dataset::tables::{iterations, links};
use smart_dataset::{InputRecord, JobEntry, Location, Part, RunEntry, Sampling};
use smart_ingest::{Run, SampleKind, Samples};
use timely::worker::Worker;
use xxhash_rust::xxh3::Xxh3;

use crate::assemble::{Areas, put_areas};
use crate::bounds::{self, JobWindows};
use crate::gather::{agree, all_gather, decide, exchange};
use crate::marks::Marks;
use crate::pass::{Pass, sampled};
use crate::plan::{self, Cut, Span, Survey};
use crate::router::MAX_IDLE_SAMPLES;
use crate::target::Target;
use crate::{Outcome, Request, RunReport, loss};

const ITERATION_ROWS: usize = 128 * 1024;

/// What the dataset has of a run.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    /// Its entry, if its files may be used again.
    pub(crate) reusable: Option<&'a RunEntry>,
    /// Its entry, unless the update may drop some of it.
    pub(crate) guarded: Option<&'a RunEntry>,
    /// Whether the config names the counters, and so may drop some.
    pub(crate) chooses_counters: bool,
}

/// A run as it is to be stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Built {
    pub(crate) entry: RunEntry,
    /// Its new files of the tables `groups` and `routers`.
    pub(crate) areas: Vec<String>,
}

/// Brings a run's entry up to date.
pub(crate) fn update(
    worker: &mut Worker,
    request: &Request,
    target: &Target<'_>,
    (run, fingerprint): (Run, String),
    Stored { reusable: before, guarded, chooses_counters }: Stored<'_>,
    report: &mut RunReport,
) -> Result<Built, Error> {
    let run = Rc::new(run);
    let mut warnings = run.warnings.clone();
    let (jobs, entries) = read_marks(worker, request, target, &run, before, &mut warnings)?;
    let source = absolute(&run.source);
    let labels = match guarded {
        // A run that is named without its config must not lose the user's notes.
        Some(old)
            if run.labels.is_empty()
                && Location::spelling(&old.source) == Location::spelling(&source) =>
        {
            old.labels.clone()
        }
        _ => run.labels.clone(),
    };
    let mut entry = RunEntry {
        name: run.name.clone(),
        source,
        labels,
        fingerprint,
        ports: run.topology.as_ref().map_or(0, |topology| topology.links().len()),
        links: None,
        sampling: None,
        jobs: entries,
        warnings,
        communication: Default::default(),
        names: run.names.clone(),
    };
    guarded.map_or(Ok(()), |old| loss::check_marks(old, &entry, sampled(&run).is_some()))?;
    if let Some(topology) = run.topology.as_ref().filter(|_| !request.dry_run) {
        entry.links = Some(decide(worker, || {
            let stored = before.and_then(|before| before.links.clone());
            let is_same = |path: &String| {
                links::read(target.store, path).is_ok_and(|l| l == topology.links())
            };
            if let Some(path) = stored.filter(is_same) {
                return Ok(path);
            }
            let encode =
                |store: &_, path: &_| links::encode(store, path, target.run, topology.links());
            target.put(&target.named("links", ""), encode)
        })?);
    }
    let mut areas = Vec::new();
    if let Some((samples, _)) = sampled(&run) {
        check_interval(&run, samples, &jobs)?;
        let cut = Cut::of(&jobs, entry.ports, request.runs.len() > 1);
        let spans = plan::spans(&jobs, entry.ports, cut, request.newest_windows);
        let windows = Windows { target, run: &run, samples, jobs: &jobs, spans, cut };
        areas = windows.update(worker, request.dry_run, before, &mut entry, report)?;
    }
    guarded.map_or(Ok(()), |old| loss::check_samples(old, &entry, chooses_counters))?;
    report.outcome = if before.is_some() { Outcome::Updated } else { Outcome::Built };
    Ok(Built { entry, areas })
}

/// A dataset outlives the working folder, from which `run` may later be another simulation.
fn absolute(source: &str) -> String {
    let location = Location::parse(source).ok();
    let full = location.and_then(|location| std::path::absolute(location.path()?).ok());
    full.map_or_else(|| source.to_owned(), |path| path.display().to_string())
}

/// The jobs, and their entries with the `iterations` table written.
fn read_marks(
    worker: &mut Worker,
    request: &Request,
    target: &Target<'_>,
    run: &Rc<Run>,
    before: Option<&RunEntry>,
    warnings: &mut Vec<String>,
) -> Result<(Vec<JobWindows>, Vec<JobEntry>), Error> {
    let marks = Marks::read(worker, run, target.workers);
    let noted = marks.as_ref().map(|marks| marks.warnings.clone()).map_err(Error::clone);
    let mut cuts = agree(worker, noted)?.concat();
    cuts.sort();
    warnings.extend(cuts);
    let marks = marks?;
    let jobs = bounds::jobs(worker, run, &marks, warnings);
    agree(worker, jobs.as_ref().map(drop).map_err(Error::clone))?;
    let jobs = jobs?;
    if jobs.is_empty() {
        return Err(run.no_iterations());
    }
    let mut entries = Vec::new();
    for job in &jobs {
        let hashes = marks.of_job(job.id).map(|(rank, series)| {
            let mut hash = Xxh3::new();
            for row in job.windows.iter().filter_map(|window| series.row(rank, window.iteration)) {
                let ids = [rank.0, row.node, row.terminal.0, row.iteration].map(u32::to_le_bytes);
                hash.update(ids.as_flattened());
                hash.update([row.end_ns, row.duration_ns].map(f64::to_le_bytes).as_flattened());
            }
            hash.digest128()
        });
        // A sum does not depend on how the ranks are sharded.
        let sums = all_gather(worker, hashes.fold(0, u128::wrapping_add));
        let fingerprint = format!("{:032x}", sums.into_iter().fold(0, u128::wrapping_add));

        let mut stored = before.iter().flat_map(|before| &before.jobs);
        let files = match stored.find(|old| old.job == job.id && old.fingerprint == fingerprint) {
            Some(old) => old.files.clone(),
            None if request.dry_run => Vec::new(),
            None => write_iterations(worker, target, job, marks.of_job(job.id))?,
        };
        entries.push(JobEntry {
            job: job.id,
            workload: run.workloads.get(&job.id).map(|workload| workload.name.clone()),
            ranks: job.terminals.len(),
            iterations: job.windows.len(),
            last_iteration: job.finished,
            numbering: run.numbering(job.id),
            restarts: run.restarts(job.id).map(<[u32]>::to_vec),
            fingerprint,
            files,
            parts: Vec::new(),
        });
    }
    Ok((jobs, entries))
}

/// Writes a job's files of the `iterations` table. Each file's rows meet on one worker.
fn write_iterations<'a>(
    worker: &mut Worker,
    target: &Target<'_>,
    job: &JobWindows,
    ranks: impl Iterator<Item = (Rank, &'a RankMarks)> + Clone,
) -> Result<Vec<String>, Error> {
    let length = (ITERATION_ROWS / job.terminals.len()).max(1);
    let mut files = Vec::new();
    for turn in job.windows.chunks(length * worker.peers()) {
        let rows_of = |window: &Window| {
            let iteration = window.iteration;
            ranks.clone().filter_map(move |(rank, series)| series.row(rank, iteration))
        };
        let shares =
            turn.chunks(length).map(|windows| Vec::from_iter(windows.iter().flat_map(rows_of)));
        let mut rows = exchange(worker, shares.enumerate().collect()).concat();
        rows.sort_unstable_by_key(|row| (row.iteration, row.rank));
        let written = rows.first().map(|first| {
            let encode =
                |store: &_, path: &_| iterations::encode(store, path, target.run, job.id, &rows);
            target.put(&target.path("iterations", job.id, first.iteration), encode)
        });
        files.extend(agree(worker, written.transpose())?.into_iter().flatten());
    }
    Ok(files)
}

/// Idle ports' samples are made up, so their number must be bounded.
fn check_interval(run: &Run, samples: &Samples, jobs: &[JobWindows]) -> Result<(), Error> {
    let lengths = jobs.iter().flat_map(|job| &job.windows).map(|window| window.end - window.start);
    let most = lengths.fold(0.0, f64::max) / samples.interval_ns;
    if samples.kind == SampleKind::SparseLog && most > MAX_IDLE_SAMPLES {
        let cause = format!(
            "an iteration lasts over {MAX_IDLE_SAMPLES} sampling intervals of {} ns; if that \
             interval is wrong, give the run's `interval_ns`",
            samples.interval_ns
        );
        return Err(Error::bad_input(cause).at(&run.source));
    }
    Ok(())
}

/// The windows that a run should have.
struct Windows<'a> {
    target: &'a Target<'a>,
    run: &'a Rc<Run>,
    samples: &'a Samples,
    jobs: &'a [JobWindows],
    spans: Vec<Span>,
    cut: Cut,
}

impl Windows<'_> {
    /// Reuses the parts of `before` that still hold, and computes the others. Returns their files of
    /// `groups` and `routers`.
    fn update(
        &self,
        worker: &mut Worker,
        dry_run: bool,
        before: Option<&RunEntry>,
        entry: &mut RunEntry,
        report: &mut RunReport,
    ) -> Result<Vec<String>, Error> {
        let &Self { target, run, samples, jobs, cut, .. } = self;
        let is_sparse = samples.kind == SampleKind::SparseLog;
        let mut survey = Survey::blank(run, samples);
        let mut base = before.and_then(|before| Some((before, before.sampling.as_ref()?)));
        base = base.filter(|(_, old)| old.settings == survey.settings);
        let mut clocks = Vec::new();
        if let Some((_, old)) = base {
            survey.refresh(worker, run, &old.inputs)?;
            match survey.clocks(old) {
                Some(kept) => clocks = kept,
                None if is_sparse => base = None,
                None => {}
            }
        }

        let mut reused: Vec<Option<Part>> = vec![None; self.spans.len()];
        if let Some((before, _)) = base {
            let fingerprints = plan::fingerprints(&self.spans, cut, jobs, samples, &survey);
            for ((part, span), own) in reused.iter_mut().zip(&self.spans).zip(fingerprints) {
                *part = plan::stored(before, &jobs[span.job], &own).cloned();
            }
        }
        let due = self.spans.iter().zip(&reused).filter(|(_, part)| part.is_none());
        let due: Vec<Span> = due.map(|(span, _)| span.clone()).collect();
        let count = |spans: &[Span]| spans.iter().map(|span| span.range.len()).sum::<usize>();
        report.computed = count(&due);
        report.reused = count(&self.spans) - count(&due);
        if dry_run {
            return Ok(Vec::new());
        }

        let wanted = match base {
            Some((_, old)) => {
                survey.chunks(&due, jobs, samples, &old.inputs).into_iter().map(Some).collect()
            }
            None => vec![None; samples.files.len()],
        };

        let pass = Pass { target, run, jobs, spans: &due, cut, wanted, clocks: &clocks };
        let made = match pass.by_time(worker, &mut survey)? {
            Some(made) => made,
            None => pass.by_router(worker, &mut survey)?,
        };
        report.samples_read = made.rows();
        report.warnings.extend(made.warning);

        let mut written = made.written.into_values();
        let mut areas = Vec::new();
        let mut shared = Vec::new();
        let fingerprints = plan::fingerprints(&self.spans, cut, jobs, samples, &survey);
        for ((span, part), fingerprint) in self.spans.iter().zip(reused).zip(fingerprints) {
            let part = part.unwrap_or_else(|| {
                let files = written.next().expect("a pass writes each of its parts");
                match files.areas {
                    Areas::Files(names) => areas.extend(names),
                    Areas::Rows(rows) => shared.push(*rows),
                }
                let windows = span.windows(jobs);
                Part {
                    first: windows[0].iteration,
                    last: windows[windows.len() - 1].iteration,
                    fingerprint,
                    uncovered: files.uncovered,
                    windows: vec![files.windows],
                    aggregates: vec![files.aggregates],
                }
            });
            entry.jobs[span.job].parts.push(part);
        }

        if !shared.is_empty() {
            let first = &self.spans[0];
            let part = (jobs[first.job].id, first.windows(jobs)[0].iteration);
            areas.extend(decide(worker, || put_areas(target, part, &samples.counters, shared))?);
        }

        entry.warnings.extend(survey.inputs.iter().filter_map(|input| input.cut.clone()));
        let end_ns = survey.inputs.iter().map(InputRecord::end_ns).fold(0.0, f64::max);
        let has_ports =
            |router| sampled(run).is_some_and(|(_, all)| !all.ports(RouterId(router)).is_empty());
        let silent = (0..)
            .zip(&made.clocks)
            .filter(|(router, clock)| clock.is_none() && has_ports(*router))
            .count();
        if is_sparse && silent > 0 {
            let note = "routers have no row, and count as idle; is a file missing?";
            entry.warnings.push(format!("{}: {silent} {note}", run.source));
        }
        for job_entry in &entry.jobs {
            let JobEntry { job, iterations, .. } = job_entry;
            let uncovered = job_entry.uncovered();
            entry.warnings.extend((uncovered > 0).then(|| {
                format!(
                    "{}: sampling (until {end_ns} ns) does not cover {uncovered} of job {job}'s \
                     {iterations} windows; their features are null",
                    run.source
                )
            }));
        }

        entry.sampling = Some(Sampling {
            counters: samples.counters.clone(),
            interval_ns: samples.interval_ns,
            end_ns,
            bandwidths: run.bandwidths,
            settings: survey.settings,
            inputs: survey.inputs,
            clocks: if is_sparse { made.clocks } else { Vec::new() },
        });
        Ok(areas)
    }
}
