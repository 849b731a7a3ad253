//! One simulation: what its files say, short of the marks and samples themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::iterations::Windows;
use smart_core::marks::Predicted;
use smart_core::{Error, ErrorKind, JobId, Link, Names, Numbering, Setup};
use smart_dataset::Location;

use crate::codes::case::Case;
use crate::codes::config::Config;
use crate::codes::{dragonfly, hybrid, lp_groups, odd_jobs};
use crate::discover::{Found, discover};
use crate::error::of_input;
use crate::files::{Folder, Origin, has_intervals, share_origin};
use crate::reading::{Reading, Tables};
use crate::recorded::{LoggedSteps, Naming};
use crate::wiring::Wiring;
use crate::{InputFile, MarkFile, Placement, RunOptions, SampleKind, Samples, Topology};

/// A run as it was when it was opened. It is small, and can be sent to other processes.
///
/// Datasets store a hash of its JSON, so a new field must be left out of that where it is empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Its name.
    pub name: String,
    /// Its folder.
    pub source: String,
    /// The user's notes.
    pub labels: BTreeMap<String, String>,
    /// The files with marks; at least one.
    pub marks: Vec<MarkFile>,
    /// The port samples. A run that has them has a topology too.
    pub samples: Option<Samples>,
    /// The machine's ports.
    pub topology: Option<Topology>,
    /// Where the workload slots sit.
    pub placement: Placement,
    /// Bytes per nanosecond of local, global and terminal links.
    pub bandwidths: Option<[f64; 3]>,
    /// What is known of the jobs.
    pub workloads: BTreeMap<JobId, Workload>,
    /// What a surrogate predicted, beyond what the marks say themselves.
    pub predicted: Predicted,
    /// What was guessed or left out.
    pub warnings: Vec<String>,
    /// Those of the warnings that say how the marks were understood.
    #[serde(skip)]
    pub notes_on_marks: Vec<String>,
    /// The names behind the numbers of routers, ports and terminals.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub names: Names,
    /// The ports that have no sample at all, by router and port.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsampled: Vec<Link>,
    /// By job, how its logged steps became iterations, if its marks were converted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub steps: BTreeMap<JobId, LoggedSteps>,
}

/// What a job is called, by the workload file or by the user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    /// Its name.
    pub name: String,
    /// Its size, where the workload file gives it.
    pub ranks: Option<usize>,
}

impl Run {
    /// Finds the run's files, and reads all but the marks and samples.
    pub fn open(options: &RunOptions) -> Result<Self, Error> {
        Ok(Self::open_with_case(options, Reading::default())?.0)
    }

    /// About how many bytes its marks and samples have, once they are unpacked.
    pub fn content_bytes(&self) -> u64 {
        const USUAL_PACKING: u64 = 8;
        let samples = self.samples.iter().flat_map(|samples| &samples.files).map(|one| &one.file);
        let files = self.marks.iter().map(|marks| &marks.file).chain(samples);
        let is_packed = |file: &InputFile| file.is_compressed() || file.is_parquet();
        files.map(|file| file.size * if is_packed(file) { USUAL_PACKING } else { 1 }).sum()
    }

    /// Refuses a run with so many `jobs` and with samples, unless its marks say where each rank is.
    /// Every job would be given the ports of the first terminals.
    pub fn check_placed(&self, jobs: usize) -> Result<(), Error> {
        match self.marks.iter().find(|marks| !marks.places_ranks()) {
            Some(marks) if jobs > 1 && self.samples.is_some() => Err(marks.file.error(format!(
                "the run has {jobs} jobs, and nothing says which ports are whose; add the column \
                 `terminal`, or give the run `samples = []` in the config to use its marks alone"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether its marks come from a table or a text log, as a real machine's do, and not from CODES.
    pub fn is_measured(&self) -> bool {
        self.marks[0].is_table()
    }

    /// Which of its steps each of a job's iterations holds.
    pub fn numbering(&self, job: JobId) -> Numbering {
        self.steps.get(&job).map(|steps| steps.numbering).unwrap_or_default()
    }

    /// On a real machine, the iterations in which a job was restarted. None for a simulated job.
    pub fn restarts(&self, job: JobId) -> Option<&[u32]> {
        let restarts = self.steps.get(&job).map_or(&[][..], |steps| &steps.restarts);
        self.is_measured().then_some(restarts)
    }

    /// The error for a run in which no job has a complete iteration.
    pub fn no_iterations(&self) -> Error {
        let marks = &self.marks[0];
        let mut cause = "there is no iteration that every rank of a job has finished".to_owned();
        for (id, job) in &marks.odd_jobs {
            cause.extend(job.warning().map(|words| format!("; job {id} {words}")));
        }
        marks.file.error(cause)
    }

    /// Fails if the run's marks are a table that has not been converted, and must be.
    pub fn check_regular(&self, windows: &Windows) -> Result<(), Error> {
        let file = &self.marks[0].file;
        if self.is_measured() && !file.is_converted() && !windows.are_regular() {
            let cause =
                "its steps do not count from 0 without gaps, on a clock that starts with them";
            return Err(file.error(cause).with_kind(ErrorKind::IrregularMarks));
        }
        Ok(())
    }

    /// Opens the run, and also returns its case. An allocation that cannot be read is left out with a
    /// warning, since the marks place their own jobs.
    pub fn open_with_case(options: &RunOptions, reading: Reading) -> Result<(Self, Case), Error> {
        options.check()?;
        let naming = Naming::of(options)?;
        let folder = Folder::list(Location::parse(&options.path).map_err(of_input)?)?;
        let mut found = discover(&folder, options)?;
        if found.marks.is_empty() && found.steps.is_empty() {
            let cause = match options.pattern {
                Some(_) => "no iteration marks here: no file has a line that matches the pattern",
                None => {
                    "no iteration marks here: expected iteration-logs, the simulator's output \
                         with MARK_ lines, or a marks table"
                }
            };
            return Err(found.almost_marks.unwrap_or(Error::bad_input(cause).at(&folder.location)));
        }
        let dates = count_dates_from_start(&mut found)?;
        note_intervals(&mut found)?;
        let mut case = Case::of(&found, &folder, options)?;
        let config = case.config.as_ref();
        let mut warnings = found.warnings;
        if let Some(file) = found.almost_links.filter(|_| config.is_none()) {
            let cause = "if this is the links table, it needs the columns router, port and kind";
            return Err(file.error_in_line(0, cause));
        }
        let named = options.links.is_some();
        let wiring = Wiring { folder: &folder, config, links: found.links, named, naming: &naming };
        let (topology, names) = match found.samples {
            Some(_) => Some(wiring.topology(&mut warnings)?),
            None => wiring.if_present(&mut warnings)?,
        }
        .unzip();

        let mut run = Self {
            name: options.run_name(),
            source: folder.location.to_string(),
            labels: options.labels.clone(),
            marks: found.marks,
            samples: None,
            topology,
            placement: Placement::one_to_one(),
            bandwidths: config.map_or(Ok(None), dragonfly::bandwidths)?,
            workloads: named_workloads(&case.setup, options)?,
            predicted: predicted(config, options)?,
            warnings,
            notes_on_marks: Vec::new(),
            names: names.unwrap_or_default(),
            unsampled: Vec::new(),
            steps: BTreeMap::new(),
        };
        let origin = run.open_tables(found.steps, found.samples, options, &naming, reading)?;

        // What is said of the whole run makes one warning.
        let mut notes = Vec::new();
        if run.samples.is_none() && options.samples.is_none() {
            notes.push("no port samples, so only history-only models can use this run".to_owned());
        }
        notes.extend(run.place_slots(config)?);
        let origin = origin.or(dates);
        notes.extend(origin.clone());
        if !notes.is_empty() {
            run.warnings.push(format!("{}: {}", folder.location, notes.join("; ")));
        }
        if !case.setup.jobs.is_empty() {
            match case.allocate(&folder, &run.placement) {
                Err(error) if !error.is_bad_input() => return Err(error),
                Err(error) => {
                    run.warnings.push(format!("{error}; jobs without marks are not placed"))
                }
                Ok(()) => {}
            }
        }
        run.note_odd_jobs(&case.setup, reading);
        run.warnings.extend(run.notes_on_marks.iter().cloned());
        run.notes_on_marks.extend(origin.map(|words| format!("{}: {words}", run.source)));
        Ok((run, case))
    }

    /// Opens the samples, and converts the tables that need it. Returns the words for a new origin of
    /// the times.
    fn open_tables(
        &mut self,
        mut steps: Vec<InputFile>,
        samples: Option<(SampleKind, Vec<InputFile>)>,
        options: &RunOptions,
        naming: &Naming,
        reading: Reading,
    ) -> Result<Option<String>, Error> {
        let tables = Tables { options, naming, names: &self.names, reading };
        let is_table = self.marks.first().is_some_and(MarkFile::is_table);
        if is_table && (reading.whole_marks || !self.names.terminals.is_empty()) {
            steps.extend(self.marks.drain(..).map(|marks| marks.file));
        }
        let mut origin = None;
        if !steps.is_empty() {
            let sample_tables = samples.as_ref().map(|(_, files)| &files[..]);
            let converted = tables.marks(steps, sample_tables, &mut self.notes_on_marks)?;
            (self.marks, self.steps, origin) =
                (vec![converted.file], converted.steps, converted.origin);
            for (job, name) in converted.job_names {
                self.workloads.entry(job).or_insert(Workload { name, ranks: None });
            }
        }
        if let Some((samples, topology)) = samples.zip(self.topology.as_ref()) {
            let origin_ns = origin.as_ref().map_or(0.0, |(origin_ns, _)| *origin_ns);
            let opened = tables.samples(samples, topology, origin_ns, &mut self.warnings)?;
            if let Some(first) = opened.unsampled.first() {
                self.warnings.push(format!(
                    "{}: {} of {} ports {} no samples, the first being {}; their features are null",
                    opened.samples.files[0].file,
                    opened.unsampled.len(),
                    topology.links().len(),
                    if opened.unsampled.len() == 1 { "has" } else { "have" },
                    self.names.router_and_port(first.router, first.port)
                ));
            }
            (self.samples, self.unsampled) = (Some(opened.samples), opened.unsampled);
        }
        Ok(origin.map(|(_, words)| words))
    }

    /// Finds the terminals of the marks' workload slots. Returns a note if nothing gives them.
    fn place_slots(&mut self, config: Option<&Config>) -> Result<Option<String>, Error> {
        let mut note = None;
        let placement = match config {
            // A marks table names terminals, not slots.
            _ if self.is_measured() => Placement::one_to_one(),
            Some(config) => {
                let slots = lp_groups::slots(config)?;
                if slots.is_guess && self.samples.is_some() {
                    return Err(config.file.error(
                        "LPGROUPS has no nw-lp, and several types of LP that could run the workload, \
                         so it is unknown which ports are a job's; rename the right one to nw-lp",
                    ));
                }
                self.warnings
                    .extend(slots.warning.map(|warning| format!("{}: {warning}", config.file)));
                slots.placement
            }
            None => {
                note =
                    Some("no network config, so the marks' workload slots are taken for terminals");
                Placement::one_to_one()
            }
        };
        self.placement = placement.within(self.topology.as_ref());
        Ok(note.map(str::to_owned))
    }

    /// Tells the files of CODES's marks which jobs write other marks than one for each iteration.
    fn note_odd_jobs(&mut self, setup: &Setup, reading: Reading) {
        if self.is_measured() {
            return;
        }
        let mut odd = odd_jobs::of_setup(setup);
        if reading.whole_marks {
            odd.extend(odd_jobs::that_repeat(&self.marks, &self.placement));
        }
        for (&id, job) in &odd {
            let workload = self.workloads.get_mut(&id);
            let name = id.name(workload.as_ref().map(|workload| workload.name.as_str()));
            self.notes_on_marks
                .extend(job.warning().map(|words| format!("{}: {name} {words}", self.source)));
            if let Some((workload, ranks)) = workload.zip(job.ranks.as_ref()) {
                workload.ranks = Some(ranks.len());
            }
        }
        for marks in &mut self.marks {
            marks.odd_jobs.clone_from(&odd);
        }
    }
}

/// Gives the timestamps of marks and samples one origin. Returns what the user should know of it.
fn count_dates_from_start(found: &mut Found) -> Result<Option<String>, Error> {
    let marks = found.marks.iter_mut().map(|marks| (&mut marks.file, "end_ns"));
    let marks = marks.chain(found.steps.iter_mut().map(|file| (file, "end_ns")));
    let samples = found.samples.iter_mut().flat_map(|(_, files)| files);
    Ok(match share_origin(marks.chain(samples.map(|file| (file, "time_ns"))).collect())? {
        Origin::Unmoved => None,
        Origin::Moved(date) => {
            Some(format!("times are dates, and count from {date}, where iteration 0 starts"))
        }
        Origin::Mixed => Some(
            "only some of the times are dates, so they count from 1970, in steps of about 256 ns"
                .to_owned(),
        ),
    })
}

/// Parquet's intervals have lost what is below a millisecond, which may be a whole iteration.
fn note_intervals(found: &mut Found) -> Result<(), Error> {
    let marks = found.marks.first().map(|marks| (&marks.file, "end_ns"));
    let samples = found.samples.iter().filter_map(|(_, files)| Some((files.first()?, "time_ns")));
    for (file, column) in marks.into_iter().chain(samples) {
        if has_intervals(file, column)? {
            found.warnings.push(format!(
                "{file}: {column} is an INTERVAL, of which Parquet keeps whole milliseconds; for \
                 finer times, write nanoseconds as integers"
            ));
        }
    }
    Ok(())
}

fn named_workloads(
    setup: &Setup,
    options: &RunOptions,
) -> Result<BTreeMap<JobId, Workload>, Error> {
    let mut workloads = BTreeMap::new();
    for job in &setup.jobs {
        workloads.insert(job.job, Workload { name: job.workload.clone(), ranks: Some(job.ranks) });
    }
    for (job, name) in &options.workloads {
        let cause = |_| {
            Error::bad_input(format!("`workloads` has the key {job:?}, not a job number"))
                .at(&options.path)
        };
        let unnamed = Workload { name: String::new(), ranks: None };
        name.clone_into(
            &mut workloads.entry(JobId(job.parse().map_err(cause)?)).or_insert(unnamed).name,
        );
    }
    Ok(workloads)
}

fn predicted(config: Option<&Config>, options: &RunOptions) -> Result<Predicted, Error> {
    let iterations = match (&options.predicted_iterations, config) {
        (None, Some(config)) if options.predicted_ns.is_none() => {
            hybrid::predicted_iterations(config)?
        }
        (given, _) => given.clone().unwrap_or_default(),
    };
    Ok(Predicted { iterations, times: options.predicted_ns.clone().unwrap_or_default() })
}
