//! Which windows an update must compute, and which chunks they need.

use std::collections::HashSet;
use std::ops::Range;

use smart_core::iterations::Window;
use smart_core::{Nanos, TerminalId};
use smart_dataset::{Clock, InputRecord, Part, RunEntry, Sampling};
use smart_ingest::{Run, SampleFile, SampleKind, Samples};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::bounds::JobWindows;
use crate::router::REACH;

/// About the rows of a part: large enough for Parquet, and small enough to recompute nightly.
const PART_ROWS: usize = 32 * 1024;

/// A run with at most so many rows is recomputed in a moment.
const SMALL_RUN_ROWS: usize = 8 * PART_ROWS;

/// How a run's windows are cut into files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cut {
    /// At fixed iteration numbers, so that a longer run keeps its earlier parts.
    Parts,
    /// Each job has one part, and all share their files of `groups` and `routers`. A campaign of small
    /// runs would otherwise have thousands of files, and file systems and S3 charge for each.
    Jobs,
}

impl Cut {
    pub(crate) fn of(jobs: &[JobWindows], ports: usize, is_in_campaign: bool) -> Self {
        let windows: usize = jobs.iter().map(|job| job.windows.len()).sum();
        if is_in_campaign && windows * ports <= SMALL_RUN_ROWS { Self::Jobs } else { Self::Parts }
    }
}

/// A range of one job's windows.
#[derive(Clone)]
pub(crate) struct Span {
    /// The job's position among the run's.
    pub(crate) job: usize,
    /// Positions among the job's windows.
    pub(crate) range: Range<usize>,
}

impl Span {
    pub(crate) fn windows<'a>(&self, jobs: &'a [JobWindows]) -> &'a [Window] {
        &jobs[self.job].windows[self.range.clone()]
    }

    /// The times whose samples can change these windows.
    pub(crate) fn reach(&self, jobs: &[JobWindows], samples: &Samples) -> (Nanos, Nanos) {
        let windows = self.windows(jobs);
        let margin = (REACH + 1.0) * samples.interval_ns;
        (windows[0].start - margin, windows[windows.len() - 1].end + margin)
    }

    /// Changes with everything that the windows are made from.
    fn fingerprint(&self, jobs: &[JobWindows], samples: &Samples, survey: &Survey) -> String {
        let reach = self.reach(jobs, samples);
        let mut hash = Xxh3::new();
        hash.update(survey.settings.as_bytes());

        for TerminalId(id) in &jobs[self.job].terminals {
            hash.update(&id.to_le_bytes());
        }
        for window in self.windows(jobs) {
            for number in [f64::from(window.iteration), window.start, window.end] {
                hash.update(&number.to_le_bytes());
            }
        }

        for input in &survey.inputs {
            if samples.kind == SampleKind::SparseLog {
                // Idle samples are made up as far as the file goes.
                hash.update(&input.end_ns().min(reach.1).to_le_bytes());
            }
            for block in input.blocks.iter().filter(|block| overlap(block.span, reach)) {
                hash.update(input.layout.as_bytes());
                hash.update(&block.hash.to_le_bytes());
            }
        }
        format!("{:032x}", hash.digest128())
    }
}

/// The jobs' parts, in the order in which their samples end.
pub(crate) fn spans(
    jobs: &[JobWindows],
    ports: usize,
    cut: Cut,
    newest: Option<usize>,
) -> Vec<Span> {
    let length = if cut == Cut::Jobs { u32::MAX } else { (PART_ROWS / ports).max(1) as u32 };
    let mut spans = Vec::new();
    for (job, JobWindows { windows, .. }) in jobs.iter().enumerate() {
        let mut first = newest.map_or(0, |newest| windows.len().saturating_sub(newest));
        for part in windows[first..].chunk_by(|a, b| a.iteration / length == b.iteration / length) {
            spans.push(Span { job, range: first..first + part.len() });
            first += part.len();
        }
    }
    let end = |span: &Span| jobs[span.job].windows[span.range.end - 1].end;
    spans.sort_by(|a, b| end(a).total_cmp(&end(b)));
    spans
}

/// Each part's fingerprint. Parts that share files can be reused only together.
pub(crate) fn fingerprints(
    spans: &[Span],
    cut: Cut,
    jobs: &[JobWindows],
    samples: &Samples,
    survey: &Survey,
) -> Vec<String> {
    let own = Vec::from_iter(spans.iter().map(|span| span.fingerprint(jobs, samples, survey)));
    if cut == Cut::Parts || spans.len() == 1 {
        return own;
    }
    let all = digest(&(&own, Vec::from_iter(jobs.iter().map(|job| job.id))));
    own.iter().map(|own| digest(&(own, &all))).collect()
}

/// What is known of the sample files' content.
#[derive(Clone)]
pub(crate) struct Survey {
    /// Changes with what every window depends on.
    pub(crate) settings: String,
    /// By file.
    pub(crate) inputs: Vec<InputRecord>,
}

impl Survey {
    /// The files, with no block known yet.
    pub(crate) fn blank(run: &Run, samples: &Samples) -> Self {
        let record = |source @ SampleFile { file, .. }: &SampleFile| InputRecord {
            name: file.name.clone(),
            size: file.size,
            stamp: file.stamp.clone(),
            layout: digest(&source.layout()),
            blocks: Vec::new(),
            cut: None,
        };
        let mut settings =
            digest(&(samples.kind, &samples.counters, samples.interval_ns, &run.topology));
        if !run.unsampled.is_empty() {
            settings = digest(&(settings, &run.unsampled));
        }
        Self { settings, inputs: samples.files.iter().map(record).collect() }
    }

    /// The routers' clocks that still hold, if the files are the earlier ones with at most their
    /// last blocks changed. A change before that could move any clock.
    pub(crate) fn clocks(&self, before: &Sampling) -> Option<Vec<Option<Clock>>> {
        let settled_until = |(old, new): (&InputRecord, &InputRecord)| match old.blocks.split_last()
        {
            _ if (&old.name, &old.layout) != (&new.name, &new.layout) => None,
            _ if old.blocks == new.blocks => Some(u64::MAX),
            Some((last, settled)) => new.blocks.starts_with(settled).then_some(last.offset),
            None => Some(0),
        };
        let ends: Option<Vec<u64>> =
            before.inputs.iter().zip(&self.inputs).map(settled_until).collect();
        let ends = ends.filter(|_| before.inputs.len() == self.inputs.len())?;
        let holds = |clock: &Clock| ends.get(clock.file).is_some_and(|&end| clock.offset < end);
        Some(before.clocks.iter().map(|clock| clock.filter(holds)).collect())
    }

    /// By file, the chunks that `spans` need. New chunks and those before them are among them,
    /// so that every record is checked against its router's previous one.
    pub(crate) fn chunks(
        &self,
        spans: &[Span],
        jobs: &[JobWindows],
        samples: &Samples,
        before: &[InputRecord],
    ) -> Vec<Vec<(u32, u64)>> {
        let reaches: Vec<_> = spans.iter().map(|span| span.reach(jobs, samples)).collect();
        let known: HashSet<u64> = before.iter().flat_map(|i| &i.blocks).map(|b| b.hash).collect();
        let of_file = |input: &InputRecord| {
            let blocks = &input.blocks;
            let is_new = |at: usize| blocks.get(at).is_some_and(|b| !known.contains(&b.hash));
            let needed = |at: usize| reaches.iter().any(|&reach| overlap(blocks[at].span, reach));
            let wanted = (0..blocks.len()).filter(|&at| is_new(at) || is_new(at + 1) || needed(at));
            wanted.map(|at| (at as u32, blocks[at].offset)).collect()
        };
        self.inputs.iter().map(of_file).collect()
    }
}

/// The job's stored part with that fingerprint.
pub(crate) fn stored<'a>(
    before: &'a RunEntry,
    job: &JobWindows,
    fingerprint: &str,
) -> Option<&'a Part> {
    let entry = before.jobs.iter().find(|entry| entry.job == job.id)?;
    entry.parts.iter().find(|part| part.fingerprint == fingerprint)
}

/// A hash of a value and of this release, whose successor may compute differently.
pub(crate) fn digest(value: &impl serde::Serialize) -> String {
    let text = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), value)).expect("keys are text");
    format!("{:032x}", xxh3_128(&text))
}

fn overlap(span: Option<(Nanos, Nanos)>, (from, to): (Nanos, Nanos)) -> bool {
    span.is_some_and(|(first, last)| first <= to && from <= last)
}
