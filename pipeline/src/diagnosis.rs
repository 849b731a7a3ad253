//! `compare` and `explain`: from runs, datasets or traces to an answer and its page.

use smart_aggregate::{Micro, Options, Overview};
use smart_core::{Error, NANOS_PER_MILLI, Setups, usable_bytes};
use smart_dataset::{Dataset, Location, Outputs, RunEntry, Store};
use smart_diagnose::{
    Comparison, Explanation, MachineMap, RunSummary, Series, StoredRun, TraceComparison,
};
use smart_ingest::traces::{Choice, Trace};
use smart_ingest::{Run, RunOptions};
use smart_report::{ExplainedJob, RunPictures};
use smart_windows::Slicing;

use crate::outputs::add_picture;
use crate::pipeline::Pipeline;
use crate::warnings::Warnings;
use crate::{campaign, choice, layout, runs};

const COMPARISON: &str = "compare.html";
const EXPLANATION: &str = "explain.html";
const PICTURED_RUNS: usize = 4;
const TRACE_SLICES: usize = 100;

/// What `smart compare` is asked.
#[derive(Clone, Debug, Default)]
pub struct CompareRequest {
    /// Runs, folders of runs and datasets; or two traces.
    pub sources: Vec<String>,
    /// Which of a dataset's runs, in order; none for all.
    pub runs: Vec<String>,
    /// The labels by which to group the runs.
    pub by: Vec<String>,
    /// A table of further labels.
    pub labels: Option<String>,
    /// Which of the traces' states count.
    pub choice: Choice,
    /// Where the page goes.
    pub out: Option<String>,
}

/// What `smart explain` is asked.
#[derive(Clone, Debug, Default)]
pub struct ExplainRequest {
    /// A run or a dataset.
    pub source: String,
    /// A dataset's run; none for the only one.
    pub run: Option<String>,
    /// A job's number or workload; none for the only one.
    pub job: Option<String>,
    /// Where the page goes.
    pub out: Option<String>,
}

/// An answer, and where its page is.
pub struct Answer<T> {
    /// The answer.
    pub value: T,
    /// None without `out`.
    pub page: Option<String>,
}

/// What was compared.
pub enum Compared {
    /// Simulations, and why each of the others could not be read.
    Runs(Comparison, Vec<String>),
    /// Two traces.
    Traces(Box<TraceComparison>),
}

/// A run that is yet to be read.
enum Source<'a> {
    Stored(&'a Stored, &'a RunEntry),
    Folder(Box<RunOptions>),
}

/// A dataset with its runs' setups.
struct Stored {
    dataset: Dataset,
    setups: Setups,
}

impl Pipeline<'_> {
    /// Sets runs, or two traces, side by side.
    pub fn compare(&self, request: &CompareRequest) -> Result<Answer<Compared>, Error> {
        self.check_alone("a comparison takes a moment once the dataset exists; start it")?;
        let out = open_out(request.out.as_deref())?;
        let inputs =
            Vec::from_iter(request.sources.iter().map(|source| Location::spelling(source)));
        let mut outputs = Outputs::of_input("compare", inputs.join(" and "));
        let value = match &request.sources[..] {
            [first, second] if is_trace(first) || is_trace(second) => {
                if !request.by.is_empty() || request.labels.is_some() {
                    return Err(Error::bad_input("--by and --labels are for runs, not for traces"));
                }
                let compared = self.compare_traces([first, second], &request.choice)?;
                if out.is_some() {
                    outputs.add(COMPARISON, smart_report::traces_page(&compared));
                }
                Compared::Traces(Box::new(compared))
            }
            _ => self.compare_runs(request, out.as_ref(), &mut outputs)?,
        };
        Ok(Answer { value, page: self.put_page(out, outputs, COMPARISON)? })
    }

    /// Finds a job's slow episodes and their suspects.
    pub fn explain(&self, request: &ExplainRequest) -> Result<Answer<Explanation>, Error> {
        self.check_alone("an explanation takes a moment once the dataset exists; start it")?;
        let out = open_out(request.out.as_deref())?;
        let stored = Stored::find(&request.source)?;
        check_run_flag(request.run.is_some(), stored.is_some())?;
        let sources = self.sources(&request.source, stored.as_ref(), request.run.as_slice())?;
        let [source] = &sources[..] else {
            let advice =
                if stored.is_some() { "choose one with --run" } else { "name one's folder" };
            let names = Vec::from_iter(sources.iter().map(Source::name));
            let cause = format!("it has several runs; {advice}: {}", choice::listed(&names));
            return Err(Error::bad_input(cause).at(&request.source));
        };
        let mut warnings = Warnings::default();
        let run = self.read(source, &mut warnings)?;
        warnings.log();
        let job = chosen_job(&run, request.job.as_deref())?;
        if out.is_none() {
            return Ok(Answer { value: smart_diagnose::explain(&run, job)?, page: None });
        }

        let explained = ExplainedJob::of(&run, job)?;
        let html = smart_report::explanation_page(&explained, network(&run, None).as_ref());
        let input = format!(
            "{}, run {} job {}",
            Location::spelling(&request.source),
            run.entry.name,
            job.entry.job
        );
        let mut outputs = Outputs::of_input("explain", input);
        outputs.add(EXPLANATION, html);
        Ok(Answer { value: explained.explanation, page: self.put_page(out, outputs, EXPLANATION)? })
    }

    /// Writes the outputs if there is a folder for them, and returns where their `page` is.
    fn put_page(
        &self,
        out: Option<Store>,
        outputs: Outputs,
        page: &str,
    ) -> Result<Option<String>, Error> {
        let Some(out) = out else { return Ok(None) };
        outputs.write(&out, self.foreign())?;
        Ok(Some(out.url_of(page)))
    }

    /// With a folder `out`, it adds the page and the tables to the `outputs`.
    fn compare_runs(
        &self,
        request: &CompareRequest,
        out: Option<&Store>,
        outputs: &mut Outputs,
    ) -> Result<Compared, Error> {
        let has_pictures = out.is_some() && request.by.is_empty();
        let mut warnings = Warnings::default();
        let stored = request.sources.iter().map(|source| Stored::find(source));
        let stored: Vec<_> = stored.collect::<Result<_, _>>()?;
        check_run_flag(!request.runs.is_empty(), stored.iter().any(Option::is_some))?;
        let mut sources = Vec::new();
        for (given, stored) in request.sources.iter().zip(&stored) {
            sources.extend(self.sources(given, stored.as_ref(), &request.runs)?);
        }
        let names = Vec::from_iter(sources.iter().map(Source::name));

        let (mut summaries, mut pictured, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for (source, name) in sources.iter().zip(&names) {
            let summarised = self.read(source, &mut warnings).and_then(|mut run| {
                if names.iter().filter(|other| *other == name).count() > 1 {
                    run.entry.name = source.path();
                }
                Ok((RunSummary::of(&run)?, run))
            });
            let (summary, run) = match summarised {
                // Without the first run, the others would be set against another base.
                Err(error)
                    if error.is_bad_input() && !summaries.is_empty() && sources.len() > 2 =>
                {
                    log::error!("{error}");
                    skipped.push(error.to_string());
                    continue;
                }
                read => read?,
            };
            summaries.push(summary);
            if has_pictures && pictured.len() < PICTURED_RUNS {
                let machine = MachineMap::of(&run, &run.jobs[0], &[])?;
                pictured.push(RunPictures { network: None, machine, run });
            }
        }
        let ends_ns = pictured.iter().flat_map(|of| &of.run.jobs).map(Series::end_ns);
        let end_ms = ends_ns.fold(0.0, f64::max) / NANOS_PER_MILLI;
        for pictures in &mut pictured {
            pictures.network = network(&pictures.run, Some(end_ms));
        }
        warnings.log();

        let mut comparison = smart_diagnose::compare(&summaries);
        let (labels, by) = campaign::labels(&comparison, request.labels.as_deref(), &request.by)?;
        comparison.grouping = (!by.is_empty()).then(|| comparison.grouped(&by, &labels));
        if let Some(out) = out {
            campaign::add_tidy_table(&comparison, &labels, out, outputs)?;
            match &comparison.grouping {
                None => {
                    outputs.add(COMPARISON, smart_report::comparison_page(&comparison, &pictured))
                }
                Some(grouping) => {
                    outputs.add(COMPARISON, smart_report::groups_page(grouping));
                    add_picture(outputs, "groups", smart_report::groups_figure(grouping));
                }
            }
        }
        Ok(Compared::Runs(comparison, skipped))
    }

    /// The runs that one argument stands for. `wanted` chooses among a dataset's.
    fn sources<'a>(
        &self,
        given: &str,
        stored: Option<&'a Stored>,
        wanted: &[String],
    ) -> Result<Vec<Source<'a>>, Error> {
        let Some(stored) = stored else {
            let found = runs::resolve(self.config, &[given.to_owned()])?;
            return Ok(found
                .into_iter()
                .map(|options| Source::Folder(Box::new(options)))
                .collect());
        };
        let Dataset { store, manifest } = &stored.dataset;
        let all = Vec::from_iter(manifest.runs.iter().map(|run| run.name.clone()));
        let mut names = if wanted.is_empty() { all.clone() } else { Vec::new() };
        for value in wanted {
            names.extend(choice::run_names(&stored.dataset, value)?);
        }
        let source = |name: &String| {
            let lacking = || format!("there is no run {name}; it has {}", choice::listed(&all));
            let entry = manifest.run(name).ok_or_else(|| Error::bad_input(lacking()).at(store))?;
            Ok(Source::Stored(stored, entry))
        };
        names.iter().map(source).collect()
    }

    fn read(&self, source: &Source<'_>, warnings: &mut Warnings) -> Result<StoredRun, Error> {
        match source {
            Source::Stored(stored, entry) => stored.read(entry),
            Source::Folder(options) => {
                let dataset = self.read_in_memory((**options).clone(), usize::MAX)?;
                let stored = Stored { setups: dataset.setups()?, dataset };
                let entry = &stored.dataset.manifest.runs[0];
                warnings.add(&options.path, &entry.warnings);
                let mut run = stored.read(entry)?;
                add_link_totals(&mut run, &options.path);
                Ok(run)
            }
        }
    }

    fn compare_traces(
        &self,
        traces: [&String; 2],
        choice: &Choice,
    ) -> Result<TraceComparison, Error> {
        let options = Options { likeness: None, phases: 1, limit_bytes: usable_bytes() / 4 };
        let slice = |trace: &String, span: [Option<f64>; 2]| -> Result<Micro, Error> {
            let slicing = Slicing {
                location: trace.clone(),
                choice: Choice { keep_idle: true, ..choice.clone() },
                span,
                slices: Some(TRACE_SLICES),
                default_slices: TRACE_SLICES,
                limit_bytes: options.limit_bytes,
            };
            let sliced = smart_windows::slice_to_aggregate(self.network()?, slicing, options)?;
            Ok(sliced.micro.expect("the only process is the first"))
        };
        let mut micros = [slice(traces[0], [None; 2])?, slice(traces[1], [None; 2])?];
        let [first, second] = micros.each_ref().map(|micro| &micro.axis);
        if first.unit != second.unit {
            let cause = format!(
                "its times are in {}, and those of {} in {}",
                second.unit, traces[0], first.unit
            );
            return Err(Error::bad_input(cause).at(traces[1]));
        }

        // The shorter one is sliced again, on the longer one's axis.
        let durations = [first, second].map(|axis| axis.end - axis.start);
        let shorter = usize::from(durations[1] < durations[0]);
        let start = micros[shorter].axis.start;
        if durations[0] != durations[1] {
            micros[shorter] =
                slice(traces[shorter], [start, start + durations[1 - shorter]].map(Some))?;
        }
        smart_diagnose::compare_traces(traces.map(String::clone), &micros, durations, options)
    }
}

impl Source<'_> {
    fn name(&self) -> String {
        match self {
            Self::Stored(_, entry) => entry.name.clone(),
            Self::Folder(options) => options.run_name(),
        }
    }

    /// What tells it from another run of its name.
    fn path(&self) -> String {
        match self {
            Self::Stored(_, entry) => entry.source.clone(),
            Self::Folder(options) => options.path.trim_end_matches('/').to_owned(),
        }
    }
}

impl Stored {
    fn find(url: &str) -> Result<Option<Self>, Error> {
        // A file is no store.
        let found = Store::open(url).ok().map(|store| Dataset::find(&store)).transpose()?;
        let with_setups = |dataset: Dataset| Ok(Self { setups: dataset.setups()?, dataset });
        found.flatten().map(with_setups).transpose()
    }

    fn read(&self, entry: &RunEntry) -> Result<StoredRun, Error> {
        stored_run(&self.dataset.store, entry, &self.setups)
    }
}

/// A setup that the dataset lacks is read from the run's folder, while that is there.
pub(crate) fn stored_run(
    store: &Store,
    entry: &RunEntry,
    setups: &Setups,
) -> Result<StoredRun, Error> {
    let setup = setups.get(&entry.name).cloned().or_else(|| layout::setup_in_folder(store, entry));
    let mut run = StoredRun::read(store, entry, setup)?;
    if let Some(folder) = layout::folder_of(store, entry) {
        add_link_totals(&mut run, &folder);
    }
    Ok(run)
}

/// A dataset does not keep the link statistics, which are the only evidence of a run without samples.
fn add_link_totals(run: &mut StoredRun, folder: &str) {
    if run.entry.sampling.is_none() && run.totals.is_empty() {
        match smart_ingest::link_totals(folder) {
            Ok(totals) => run.totals = totals,
            Err(error) => log::warn!("{error}; the link statistics are not used"),
        }
    }
}

fn check_run_flag(is_given: bool, has_dataset: bool) -> Result<(), Error> {
    if is_given && !has_dataset {
        return Err(Error::bad_input(
            "--run chooses among a dataset's runs, and no dataset is given",
        ));
    }
    Ok(())
}

/// A file can be nothing else. A folder is one if it is no run.
fn is_trace(source: &str) -> bool {
    let options =
        RunOptions { path: source.to_owned(), samples: Some(Vec::new()), ..RunOptions::default() };
    Location::parse(source).is_ok_and(|location| location.path().is_some_and(|path| path.is_file()))
        || Run::open(&options).is_err() && Trace::open(source).is_ok()
}

fn chosen_job<'a>(run: &'a StoredRun, wanted: Option<&str>) -> Result<&'a Series, Error> {
    let is_wanted = |job: &&Series| wanted.is_none_or(|name| job.entry.is_called(name));
    if let [job] = run.jobs.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        return Ok(job);
    }
    let names = run.jobs.iter().map(|job| match job.entry.workload {
        Some(_) => format!("{} ({})", job.entry.job, job.label()),
        None => job.entry.job.to_string(),
    });
    let cause = format!(
        "choose one of its jobs with marks by --job: {}",
        choice::listed(&Vec::from_iter(names))
    );
    Err(Error::bad_input(cause).at(&run.entry.source))
}

fn network(run: &StoredRun, end_ms: Option<f64>) -> Option<Result<Overview, Error>> {
    run.entry.sampling.as_ref().map(|_| Overview::until(&run.store, &run.entry, end_ms))
}

fn open_out(url: Option<&str>) -> Result<Option<Store>, Error> {
    let out = url.map(Store::open).transpose()?;
    out.iter().try_for_each(Store::check_writable)?;
    Ok(out)
}
